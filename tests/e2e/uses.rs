//! Counting which skills are used, and pruning the defaults that are not.

use std::{fs, time::Duration};

use nix::sys::signal::Signal;
use regex::Regex;
use reqwest::Method;
use serde_json::json;

use crate::support::{
    Actor, Client, Home, Installation, Lock, NOTHING, Plugin, Server, api::send, assert_contains, column,
    model::ToolCall, plugin::skill_text, run,
};

const PRIVATE: &str = "a-private-argument";

fn counting_server() -> (Server, Actor) {
    let server = Server::start();
    run(&mut server.admin.cli(&["workspace", "--count-uses", "true"])).ok();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0").skill("one").skill("two"));
    server.admin.post("/companion", json!({ "share": ["everyone"] })).ok();
    let ada = server.member("ada", &[]);
    (server, ada)
}

fn machine(client: Client, member: &Actor) -> Home {
    let home = Home::new().has_clients(&[client]).logged_in(member);
    home.plugyard(&["sync"]).ok();
    home
}

/// Each as `PLUGIN:SKILL USES`.
fn totals(caller: &Actor) -> Vec<String> {
    let items = caller.get("/uses").ok()["items"].take();
    let row = |row: &serde_json::Value| format!("{}:{} {}", row["plugin"], row["skill"], row["uses"]).replace('"', "");
    items.as_array().unwrap().iter().map(row).collect()
}

fn load(member: &Actor, skill: &str) {
    member.use_tool("load_skill", json!({ "skill": skill })).unwrap();
}

fn an_installed_skills_use_is_counted(client: Client) {
    let (mut server, ada) = counting_server();
    let home = machine(client, &ada);
    let turn = || {
        let (prompt, call) = if client == Client::Claude {
            ("/notes:one", ToolCall { tool: "Skill".into(), input: json!({ "skill": "notes:two", "args": PRIVATE }) })
        } else {
            let skill = home.path().join(".codex/plugins/cache/acme/notes/1.0.0/skills/two/SKILL.md");
            ("$notes:one", ToolCall { tool: "exec_command".into(), input: json!({ "cmd": format!("cat {skill:?}") }) })
        };
        client.converse(&home, &format!("{prompt} {PRIVATE}"), vec![call])
    };
    let revision = server.sql("select revision from workspaces");
    turn();
    assert_eq!(totals(&ada), ["notes:one 1", "notes:two 1"]);
    assert!(Regex::new(r"notes:one +1 +1").unwrap().is_match(&home.plugyard(&["uses"]).ok()));
    assert_eq!(server.sql("select revision from workspaces"), revision);
    assert!(!server.log().contains(PRIVATE));

    server.stop(Signal::SIGTERM);
    let model = turn();
    assert_contains(model.first_request(), "Do it well.");
    assert_eq!(model.results().len(), 1);
}

#[test]
fn claude_code_reports_by_the_companions_hook() {
    an_installed_skills_use_is_counted(Client::Claude);
}

#[test]
fn codex_reports_by_its_metrics() {
    an_installed_skills_use_is_counted(Client::Codex);
}

#[test]
fn a_locked_plugins_use_is_counted() {
    let (_server, ada) = counting_server();
    let home = machine(Client::Codex, &ada);
    home.plugyard(&["project", "add", "notes"]).ok();
    home.plugyard(&["sync", "--locked"]).ok();
    Client::Codex.converse(&home, "$notes:one", Vec::new());
    assert_eq!(totals(&ada), ["notes:one 1"]);
}

#[test]
fn a_use_counts_under_whatever_name_the_client_has_for_it() {
    let (server, ada) = counting_server();
    let command = "---\ndescription: Ships the release to production.\n---\nShip it.";
    let plugin = Plugin::new("odd", "1.0.0")
        .file("skills/folder/SKILL.md", skill_text("named"))
        .file("commands/git/ship.md", command);
    server.admin.publish_default("everyone", &plugin);
    let calls =
        ["odd:folder", "odd:git:ship"].map(|skill| ToolCall { tool: "Skill".into(), input: json!({ "skill": skill }) });
    Client::Claude.converse(&machine(Client::Claude, &ada), "hi", calls.into());
    Client::Codex.converse(&machine(Client::Codex, &ada), "$odd:named and $odd:source-command-git-ship", Vec::new());
    assert_eq!(totals(&ada), ["odd:git:ship 2", "odd:named 2"]);
}

#[test]
fn sync_gives_codex_a_key_that_only_reports_and_displaces_no_exporter() {
    let (server, ada) = counting_server();
    let home = machine(Client::Codex, &ada);
    let path = home.path().join(".codex/config.toml");
    let settings = || fs::read_to_string(&path).unwrap();
    assert!(!settings().contains(&ada.token));
    let key = Regex::new(r#"Bearer ([^"]+)"#).unwrap().captures(&settings()).unwrap()[1].to_owned();
    let reporter = Actor::new(&server.origin, "acme", "", &key);
    let report = || send(reporter.request(Method::POST, "/acme/otlp/v1/metrics")).status;
    assert_eq!(report(), 200);
    assert_eq!(reporter.get("/plugins").status, 401);
    assert_eq!(send(reporter.request(Method::POST, "/acme/mcp")).status, 401);

    server.admin.patch("", json!({ "count_uses": false })).ok();
    home.plugyard(&["sync"]).ok();
    assert!(!settings().contains("otel"), "{}", settings());

    server.admin.patch("", json!({ "count_uses": true })).ok();
    let own = "\n# Ours.\n[otel]\nmetrics_exporter = \"none\"\n";
    fs::write(&path, settings() + own).unwrap();
    home.plugyard(&["sync"]).ok();
    assert_contains(settings(), own);

    server.admin.revoke_token_of(&ada);
    assert_eq!(report(), 403);
}

#[test]
fn the_managed_settings_allow_the_tools_and_set_an_exporter_unless_one_is_kept() {
    let (server, _) = counting_server();
    let settings = server.admin.get("/managed-settings").text();
    assert_contains(&settings, "mcp__plugin_plugyard_plugyard");
    assert_contains(&settings, "/acme/otlp/v1/metrics");
    assert!(!server.admin.get("/managed-settings?keep_exporter=true").text().contains("otlp"));
}

#[test]
fn only_skill_member_day_and_count_are_kept_and_only_once_it_is_turned_on() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &["lab"]);
    let bo = server.member("bo", &[]);
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0").skill("one"));
    admin.publish_for("group:lab", &Plugin::new("secret", "1.0.0").skill("plan"));
    load(&ada, "notes:one");
    assert_eq!(totals(admin), NOTHING);
    assert_contains(run(&mut ada.cli(&["uses"])).ok(), "Uses are not counted");

    admin.patch("", json!({ "count_uses": true })).ok();
    assert_contains(admin.get("/audit?limit=1").text(), "count_uses");
    for (member, skill) in [(&ada, "notes:one"), (&ada, "notes:one"), (&bo, "notes:one"), (&ada, "secret:plan")] {
        load(member, skill);
    }
    bo.use_tool("search_skills", json!({ "query": PRIVATE })).unwrap();
    bo.finds(PRIVATE);
    for unknown in [PRIVATE, &format!("notes:{PRIVATE}"), "secret:plan"] {
        assert_eq!(bo.use_tool("count_use", json!({ "skill": unknown })), Ok(String::new()));
    }
    assert_eq!(totals(admin), ["notes:one 3", "secret:plan 1"]);
    assert_eq!(totals(&bo), ["notes:one 3"]);
    assert_eq!(server.sql("select count(*) from skill_uses"), "3");
    assert!(!server.log().contains(PRIVATE));
    assert_eq!(bo.get("/uses/mine").ok()["items"][0]["uses"], 1);
    assert_eq!(admin.get("/uses/mine").ok()["items"], json!([]));
    assert_eq!(column(&admin.get("/plugins?sort=uses").ok()["items"], "name"), ["notes", "secret"]);
    (0..3).for_each(|_| load(&ada, "secret:plan"));
    assert_eq!(totals(admin), ["secret:plan 4", "notes:one 3"]);
    assert_eq!(column(&admin.get("/plugins?sort=uses").ok()["items"], "name"), ["secret", "notes"]);

    let page = server.console().read("/plugins/notes/uses");
    assert!(page.contains("3 uses") && page.contains("lower bound") && !page.contains("ada@"), "{page}");
}

#[test]
fn counts_add_up_across_replicas_and_survive_a_stop_and_a_restore() {
    let (server, ada) = counting_server();
    let mut replica = server.replica();
    load(&ada, "notes:one");
    load(&ada.at(&replica.origin), "notes:one");
    replica.stop(Signal::SIGTERM);
    assert_eq!(totals(&ada), ["notes:one 2"]);

    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().join("backup.tar").display().to_string();
    server.installation.operate(&["backup", &backup]).ok();
    let installation = Installation::new();
    installation.operate(&["restore", &backup]).ok();
    let restored = installation.serve("127.0.0.1:0", &[], &ada.token);
    load(&restored.admin, "notes:one");
    assert_eq!(totals(&restored.admin), ["notes:one 3"]);
}

#[test]
fn counts_survive_a_report_that_is_given_up_while_it_writes_them() {
    let (server, ada) = counting_server();
    let lock = Lock::hold(&server, "lock skill_uses");
    load(&ada, "notes:one");
    let report = ada.api(Method::GET, "/uses").timeout(Duration::from_secs(1)).send();
    assert!(report.unwrap_err().is_timeout());
    server.wait_for_blocked_queries(1);
    drop(lock);
    assert_eq!(totals(&ada), ["notes:one 1"]);
}

#[test]
fn an_unused_default_is_pruned_in_one_step_and_stays_within_reach() {
    let (server, ada) = counting_server();
    let admin = &server.admin;
    admin.publish_default("everyone", &Plugin::new("stale", "1.0.0").skill("old"));
    for name in ["bundled", "kept"] {
        admin.publish(&Plugin::new(name, "1.0.0"));
    }
    for path in ["", "/plugins/bundled", "/plugins/kept"] {
        admin.put(&format!("/collections/basics{path}"), ()).ok();
    }
    admin.put("/collections/basics/grants/everyone", json!({ "default": true })).ok();
    for skill in ["notes:one", "stale:old", "kept:v1-0-0"] {
        load(&ada, skill);
    }
    assert_eq!(totals(admin).len(), 3);
    server.sql("update skill_uses set day = day - 30 where skill = 'old'");

    let unused = || admin.get("/uses/unused-defaults").ok()["items"].take();
    assert_eq!(column(&unused(), "plugin"), ["stale", "bundled"]);
    assert_eq!(unused()[0]["members"], 2);
    let listed = Client::Codex.skill_lines(&machine(Client::Codex, &ada), &[]);
    let bytes: usize = listed.iter().filter(|line| line.starts_with("- stale:")).map(String::len).sum();
    let tokens = unused()[0]["tokens_bare"].as_u64().unwrap() as usize;
    assert!((bytes / 8..bytes / 2).contains(&tokens), "{tokens} tokens for {bytes} bytes");
    assert_contains(run(&mut admin.cli(&["uses", "--unused"])).ok(), "too early to say");

    assert_contains(server.console().submit("/admin/skills/default", &[("plugin", "stale")]), "no longer a default");
    let tomorrow = chrono::Utc::now() + chrono::TimeDelta::days(1);
    admin.put("/plugins/bundled/grants/everyone", json!({ "expires_at": tomorrow })).ok();
    assert_contains(admin.delete("/plugins/bundled/default").refused(400, "invalid_request"), "in several ways");
    admin.delete("/plugins/bundled/grants/everyone").ok();
    run(&mut admin.cli(&["undefault", "bundled", "--yes"])).ok();
    assert_eq!(unused(), json!([]));
    assert_contains(admin.get("/audit").text(), "grant.stop_default");
    let installed = Client::Codex.loaded_skills(&machine(Client::Codex, &ada));
    assert_eq!(installed, ["kept:v1-0-0", "notes:one", "notes:two", "notes:v1-0-0"]);
    load(&ada, "stale:old");
    load(&ada, "bundled:v1-0-0");
}
