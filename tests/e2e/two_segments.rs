//! `/{ws}/feed.git`, with the real `skills` CLI and Microsoft's APM.

use std::{fs, path::PathBuf, process::Command};

use crate::support::{
    Home, Installation, Plugin, Server, assert_contains, clients::node_modules, project_path, proxy::Proxy, run,
};

fn notes(version: &str) -> Plugin {
    Plugin::new("notes", version).skill_about("write", "Use when writing notes.", &format!("Text of {version}"))
}

fn text(file: PathBuf) -> String {
    fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// It needs a newer Node.js than the rest, which `scripts/test` fetches unless the machine has one.
fn skills_cli(home: &Home) -> Command {
    let fetched = project_path("target/peers/node/bin/node");
    let mut node = home.command(if fetched.exists() { fetched } else { "node".into() });
    node.arg(node_modules().join("skills/bin/cli.mjs")).env("DISABLE_TELEMETRY", "1");
    node
}

#[test]
fn the_skills_cli_installs_and_updates_with_the_token_of_a_login() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    server.admin.publish_for("everyone", &notes("1.0.0"));
    let home = Home::new().has_clients(&[]).logged_in(&ada);
    let feed = format!("{}/feed.git", ada.url());
    assert_contains(home.git(&["ls-remote", &feed]).ok(), &ada.feed_commit());

    run(skills_cli(&home).args(["add", &feed, "-g", "-y", "-s", "write", "-a", "cursor"])).ok();
    let skill = home.path().join(".agents/skills/write/SKILL.md");
    assert_contains(text(skill.clone()), "Text of 1.0.0");
    server.admin.publish(&notes("2.0.0"));
    run(skills_cli(&home).args(["update", "-g", "-y"])).ok();
    assert_contains(text(skill), "Text of 2.0.0");
}

#[test]
fn apm_installs_and_updates_over_https() {
    let mut proxy = Proxy::new();
    let server: Server = Installation::new().start(&["--public-url", &proxy.origin]);
    proxy.start_before(&[&server]);
    server.admin.publish_for("everyone", &notes("1.0.0"));
    let home = Home::of(&server.member("ada", &[]));
    let authority = proxy.file("ca.pem");
    home.git(&["config", "--global", "http.sslCAInfo", authority.to_str().unwrap()]).ok();
    let apm = |arguments: &[&str]| {
        let mut apm = home.command("apm");
        run(apm.args(arguments).env("GIT_SSL_CAINFO", &authority).env("REQUESTS_CA_BUNDLE", &authority))
    };

    apm(&["marketplace", "add", &format!("{}/acme/feed.git", proxy.origin), "--name", "acme"]).ok();
    apm(&["install", "notes@acme", "--target", "claude"]).ok();
    let skill = home.project().join(".claude/skills/write/SKILL.md");
    assert_contains(text(skill.clone()), "Text of 1.0.0");
    server.admin.publish(&notes("2.0.0"));
    apm(&["update", "-y"]).ok();
    assert_contains(text(skill.clone()), "Text of 2.0.0");
    server.admin.delete("/plugins/notes/grants/everyone").ok();
    apm(&["update", "-y"]).failure();
    assert!(skill.exists(), "the docs say that APM keeps what is withdrawn");
}
