//! Compares Plugyard with Gitea, git http-backend and nginx, and prints a table. `scripts/benchmark` runs it;
//! `docs/performance.md` has the method.

mod codex;
mod content;
mod large;
mod peers;
mod process;
mod registry;
mod storage;
mod usual;
mod wire;

use std::{env, fs, os::unix::fs::PermissionsExt, thread, time::Duration};

use self::{
    peers::{Gitea, Nginx},
    registry::{LARGE, Registry, USUAL},
};

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Unset,
}

fn figure(value: f64) -> String {
    format!("{value:.*}", [100.0, 10.0].iter().filter(|&&bound| value < bound).count())
}

pub fn compare(work: &str, unit: &str, ours: f64, (peer, theirs): (&str, f64), target: Target) {
    let ratio = ours / theirs;
    let verdict = |holds| if holds { "met" } else { "**missed**" };
    let target = match target {
        Target::AtLeast(least) => format!("≥ {least}×, {}", verdict(ratio >= least)),
        Target::AtMost(most) => format!("≤ {most}×, {}", verdict(ratio <= most)),
        Target::Unset => String::new(),
    };
    let [ours, theirs, ratio] = [ours, theirs, ratio].map(figure);
    println!("| {work} | {ours}{unit} | {peer}: {theirs}{unit} | {ratio}× | {target} |");
}

/// Prints what search adds apart, and returns the rest.
fn idle_memory(registry: &Registry, work: &str, against: (&str, f64), target: Target, after_indexing: f64) -> f64 {
    registry.feed("member-0").poll(&mut wire::Connection::to(registry.port));
    // A server opens its index as it starts.
    thread::sleep(Duration::from_secs(2));
    let daemon = &registry.daemon;
    let index = daemon.mapped_mebibytes("/data/search/");
    let idle = daemon.mebibytes("VmRSS") - index;
    compare(work, " MiB", idle, against, target);
    compare(
        "Of that, not the program's mapped files",
        " MiB",
        daemon.mebibytes("RssAnon"),
        ("all", idle),
        Target::Unset,
    );
    compare("Beside it, the mapped search index", " MiB", index, ("idle", idle), Target::Unset);
    compare("All of a server that has just made that index", " MiB", after_indexing, ("idle", idle), Target::Unset);
    idle
}

fn main() {
    let parts: Vec<String> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|asked| asked == part);
    // Codex behaves differently under /tmp, and Postgres may run as another user.
    let work = tempfile::Builder::new().prefix("plugyard-benchmark").tempdir_in("/var/tmp").unwrap();
    fs::set_permissions(work.path(), fs::Permissions::from_mode(0o711)).unwrap();
    println!("| Work | Plugyard | Against | Ratio | Target |\n|---|---|---|---|---|");
    if wants("storage") {
        storage::cold_feed(&work.path().join("storage"));
    }
    if parts == ["storage"] {
        return;
    }
    let gitea = Gitea::start(&work.path().join("gitea"));
    let nginx = Nginx::start(&work.path().join("nginx"));

    let (usual, after_indexing) = Registry::seeded(&work.path().join("usual"), USUAL);
    let usual_idle = idle_memory(&usual, "Memory, idle", ("limit", 50.0), Target::AtMost(1.0), after_indexing);
    if wants("usual") {
        usual::polls_and_fetches(&usual, &gitea, &nginx);
        usual::publishing(&usual, &gitea);
    }
    if !["pages", "cold", "changes", "codex", "memory"].into_iter().any(wants) {
        return;
    }
    let (large, after_indexing) = Registry::seeded(&work.path().join("large"), LARGE);
    idle_memory(&large, "Memory, idle, large", ("usual size", usual_idle), Target::Unset, after_indexing);
    if wants("pages") {
        large::pages(&large, &usual);
    }
    if wants("cold") {
        large::cold_views(&large, &gitea);
    }
    if wants("changes") {
        large::polls_during_changes(&large);
    }
    if wants("codex") {
        codex::add_and_upgrade(&large, &nginx, work.path());
    }
    if wants("memory") {
        let peak = large::memory_under_load(&large);
        compare("Memory, peak, large: 200 fetches, 4 uploads", " MiB", peak, ("limit", 400.0), Target::AtMost(1.0));
    }
}
