//! `plugyard install`, `uninstall` and `status`, with all three clients at once.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::support::{Client, Home, Plugin, Server, assert_contains, plugin::CLAUDE_MANIFEST};

const CLIENTS: [Client; 3] = [Client::Codex, Client::Claude, Client::Copilot];

/// Each as `PLUGIN CLIENT STATE`.
fn states(home: &Home) -> Vec<String> {
    let status = home.plugyard(&["status", "--json"]).json();
    let plugins = status["workspaces"][0]["plugins"].as_array().unwrap();
    plugins
        .iter()
        .map(|plugin| ["name", "client", "state"].map(|key| plugin[key].as_str().unwrap()).join(" "))
        .collect()
}

fn in_each_client(plugins: &[(&str, &str)]) -> Vec<String> {
    plugins.iter().flat_map(|(name, state)| CLIENTS.map(|client| format!("{name} {} {state}", client.name()))).collect()
}

#[test]
fn a_choice_reaches_every_client_and_status_says_what_is_stale() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    admin.publish_default("everyone", &Plugin::new("handbook", "1.0.0"));
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    admin.publish(&Plugin::new("hidden", "1.0.0"));
    let home = Home::new().has_clients(&CLIENTS).logged_in(&ada);

    assert_contains(home.plugyard(&["install", "notes", "hidden"]).failure(), "hidden is not shared with you");
    assert_eq!(states(&home), in_each_client(&[("handbook", "missing")]));
    assert_contains(home.plugyard(&["install", "notes"]).ok(), "Copilot CLI: installed notes@acme 1.0.0");
    assert_contains(home.plugyard(&["uninstall", "handbook"]).ok(), "Codex: uninstalled handbook@acme 1.0.0");
    assert_contains(home.plugyard(&["uninstall", "hidden"]).failure(), "hidden is not installed");

    admin.publish(&Plugin::new("notes", "2.0.0"));
    assert_eq!(states(&home), in_each_client(&[("notes", "outdated")]));
    home.plugyard(&["sync"]).ok();
    for client in CLIENTS {
        assert_eq!(client.loaded_skills(&home), ["notes:v2-0-0"], "{client:?}");
    }
    let shown = home.plugyard(&["status"]).ok();
    assert!(shown.contains("ada@example.com, member") && !shown.contains("stale"), "{shown}");

    admin.delete("/plugins/notes/grants/everyone").ok();
    assert_eq!(states(&home), in_each_client(&[("notes", "taken_back")]));
    assert_contains(home.plugyard(&["sync"]).ok(), "Copilot CLI: removed notes@acme 2.0.0");
    assert_eq!(Client::Copilot.loaded_skills(&home), Vec::<String>::new());
}

#[test]
fn what_another_plugin_needs_is_not_uninstalled_and_another_copilot_is_no_client() {
    let server = Server::start();
    server.admin.publish_for("everyone", &Plugin::new("lib", "1.0.0"));
    let manifest = json!({ "name": "app", "version": "1.0.0", "dependencies": ["lib"] });
    server.admin.publish_for("everyone", &Plugin::new("app", "1.0.0").json(CLAUDE_MANIFEST, manifest));
    let home = Home::new().has_clients(&[Client::Claude]).logged_in(&server.admin);
    symlink("/bin/true", home.path().join("bin/copilot")).unwrap();

    home.plugyard(&["install", "app"]).ok();
    assert_contains(home.plugyard(&["uninstall", "lib"]).failure(), "plugyard uninstall app lib");
    home.plugyard(&["uninstall", "app", "lib"]).ok();
    assert!(Client::Claude.loaded_skills(&home).is_empty());
    assert!(!fs::exists(home.path().join(".copilot")).unwrap());
}
