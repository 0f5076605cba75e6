//! SIGKILL under publishes, grants, a mirror's runs and rebuilds. `KILLS=1000` makes a soak of it.

use std::{env, fs, thread, time::Duration};

use nix::sys::signal::{Signal, kill};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Actor, Dice, Home, Installation, Plugin, Server, assert_contains,
    git_host::{GitHost, marketplace, plugin_saying},
    traffic, wait_until,
};

/// There are several, so that no number of builds grows long.
const REBUILT_PLUGINS: usize = 10;

fn count(server: &Server, rows: &str) -> usize {
    server.sql(&format!("select count(*) from {rows}")).parse().unwrap()
}

fn mirrored(server: &Server) -> usize {
    count(server, "versions where mirror is not null")
}

fn release_upstream(host: &GitHost, round: usize) -> String {
    host.commit("up", "Change", &marketplace(&[("mirrored", plugin_saying("mirrored", &format!("Round {round}.")))]))
}

/// As an upgrade to a better translator would.
fn mark_outdated(server: &Server, plugin: &str) {
    server.sql(&format!(
        r#"update inspections set difference = '{{"mends": [], "files": []}}' where build_id = (
               select max(b.id) from builds b join plugins p on p.id = plugin_id where name = '{plugin}'
           )"#
    ));
}

/// Spares the half minute for which a killed server keeps its jobs.
fn end_leases(server: &Server) {
    server.sql("update jobs set leased_until = now() where leased_until > now()");
}

/// Starts the mirror's run too. Returns the build, if the server lived to name it.
fn rebuild(admin: &Actor, plugin: &str) -> Option<String> {
    admin.api(Method::POST, "/mirrors/up/run").send().ok()?;
    let answer: Value = admin.api(Method::POST, &format!("/rebuild?plugin={plugin}")).send().ok()?.json().ok()?;
    Some(format!("{plugin}|{}", answer["items"][0]["build"].as_str()?))
}

#[test]
fn no_acknowledged_write_is_lost_and_none_is_left_half_made() {
    let kills: usize = env::var("KILLS").map_or(50, |count| count.parse().unwrap());
    let temporary = TempDir::new().unwrap();
    let variables = [("PLUGYARD_ALLOWED_TARGETS", "127.0.0.1"), ("TMPDIR", temporary.path().to_str().unwrap())];
    let mut server = Installation::new().with(variables).start(&[]);
    let mut dice = Dice(9);
    let ada = server.member("ada", &["load"]);
    let admin = server.admin.clone();
    let host = GitHost::start();
    admin.mirror(json!({ "url": release_upstream(&host, 0) }));
    let rebuilt_plugins = Vec::from_iter((0..REBUILT_PLUGINS).map(|number| format!("rebuilt-{number}")));
    for name in &rebuilt_plugins {
        admin.publish_for("everyone", &Plugin::new(name, "1.0.0"));
    }

    let mut rebuilds = Vec::new();
    let acknowledged = traffic::during(&admin, || {
        for round in 1..=kills {
            let plugin = &rebuilt_plugins[round % REBUILT_PLUGINS];
            let before = mirrored(&server);
            mark_outdated(&server, plugin);
            release_upstream(&host, round);
            thread::scope(|threads| {
                let rebuilding = threads.spawn(|| rebuild(&admin, plugin));
                // On a busy machine, half a second may not be enough for any write.
                if round % 10 == 2 {
                    wait_until("a mirror's run gets through", || {
                        mirrored(&server) > before && rebuilding.is_finished()
                    });
                }
                thread::sleep(Duration::from_millis(dice.below(500) as u64));
                if round % 5 == 4 {
                    kill(server.postgres_process().unwrap(), Signal::SIGKILL).unwrap();
                }
                server.stop(Signal::SIGKILL);
                rebuilds.extend(rebuilding.join().unwrap());
            });
            server.start_again();
            end_leases(&server);
        }
    });
    let mirrored = mirrored(&server);
    let versions = acknowledged.versions.len();
    println!("{kills} kills; {versions} publishes, {} rebuilds, {mirrored} mirrored versions", rebuilds.len());
    assert!(versions >= 10 && acknowledged.unanswered >= 10 && !rebuilds.is_empty(), "the kills met no traffic");

    assert_eq!(admin.run_mirror()["error"], Value::Null);
    admin.share("mirrored", "everyone");
    let served = admin.use_tool("load_skill", json!({ "skill": "mirrored:guide" })).unwrap();
    assert_contains(served, &format!("Round {kills}."));
    let builds = server.sql("select name, number from builds join plugins p on p.id = plugin_id");
    for build in &rebuilds {
        assert!(builds.lines().any(|line| line == build), "{build} is lost");
    }
    let audited = count(&server, "audit_entries where action = 'version.rebuild'");
    assert_eq!(count(&server, "builds"), count(&server, "versions") + audited);
    acknowledged.assert_is_in(&server);
    traffic::assert_whole(&server);
    Home::of(&ada).clone(&server.feed_url());

    server.sql("update loose_objects set collect_after = now()");
    wait_until("all is collected", || {
        server.installation.operate(&["collect"]).ok();
        count(&server, "loose_objects") == 0
    });
    assert_eq!(server.stored_files().len(), count(&server, "versions") + count(&server, "builds"));
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0, "a kill left something outside the data directory");
}
