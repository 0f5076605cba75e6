//! `plugyard sync`, with the real clients.

use std::fs;

use serde_json::json;

use crate::{
    for_copilot, for_each_client,
    support::{Actor, Client, Home, NOTHING, Plugin, Server, assert_contains, column, plugin::noise, run},
};

for_each_client!(
    a_recall_leaves_no_file_and_is_confirmed,
    what_the_person_disabled_or_removed_stays_so,
    another_marketplace_and_helper_are_untouched,
    a_failed_linked_download_is_tried_again,
    a_revoked_token_clears_the_machine,
);

for_copilot!(
    a_recall_leaves_no_file_and_is_confirmed,
    what_the_person_disabled_or_removed_stays_so,
    another_marketplace_and_helper_are_untouched,
    a_failed_linked_download_is_tried_again,
    a_revoked_token_clears_the_machine
);

/// A plugin that is `large` is linked.
fn server() -> (Server, Actor) {
    let server = Server::start_with(&["--inline-size", "20kB"]);
    let ada = server.member("ada", &["lab"]);
    (server, ada)
}

fn large(name: &str, version: &str) -> Plugin {
    Plugin::new(name, version).file("data.bin", noise(1, 40_000))
}

fn machine(client: Client, member: &Actor) -> Home {
    let home = Home::new().has_clients(&[client]).logged_in(member);
    home.plugyard(&["sync"]).ok();
    home
}

#[test]
fn login_and_sync_load_the_defaults_in_both_clients_and_then_start_neither() {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0"));
    server.admin.publish_default("group:lab", &large("atlas", "1.0.0"));
    server.admin.publish_for("everyone", &Plugin::new("optional", "1.0.0"));
    let home = Home::new().logged_in(&ada);
    assert_contains(home.plugyard(&["sync"]).ok(), "Claude Code: installed atlas@acme 1.0.0");

    for client in ["codex", "claude"] {
        fs::remove_file(home.path().join("bin").join(client)).unwrap();
        std::os::unix::fs::symlink("/bin/false", home.path().join("bin").join(client)).unwrap();
    }
    assert_eq!(home.plugyard(&["sync"]).ok(), "");
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&home), ["atlas:v1-0-0", "notes:v1-0-0"]);
    }
    let confirmed = |plugin: &str| {
        let holders = server.admin.get(&format!("/plugins/{plugin}/usage")).ok()["items"].take();
        holders.as_array().unwrap().iter().find(|holder| holder["member"] == ada.email).unwrap()["confirmed"].clone()
    };
    assert_eq!((confirmed("notes"), confirmed("optional")), (json!(["1.0.0"]), json!([])));
}

fn a_recall_leaves_no_file_and_is_confirmed(client: Client) {
    let (server, ada) = server();
    for (version, text) in [("1.0.0", "Fine"), ("2.0.0", "the-bad-bytes")] {
        for plugin in [Plugin::new("notes", version), large("atlas", version)] {
            server.admin.publish_default("everyone", &plugin.file("README.md", text));
        }
    }
    let home = machine(client, &ada);
    let _asleep = machine(client, &server.member("bo", &[]));
    assert!(!home.files_with("the-bad-bytes").is_empty());
    for plugin in ["notes", "atlas"] {
        server.admin.post(&format!("/plugins/{plugin}/versions/2.0.0/recall"), json!({ "reason": "It leaks" })).ok();
    }

    assert_contains(home.plugyard(&["sync"]).ok(), "moved atlas@acme from 2.0.0 to 1.0.0");
    assert_eq!(home.files_with("the-bad-bytes"), Vec::<std::path::PathBuf>::new());
    assert_eq!(client.loaded_skills(&home), ["atlas:v1-0-0", "notes:v1-0-0"]);
    for plugin in ["notes", "atlas"] {
        let page = server.console().read(&format!("/plugins/{plugin}/versions/2.0.0/recall"));
        let about = |member| page.split(member).nth(1).unwrap().split('@').next().unwrap();
        assert_contains(about("ada@"), "Confirmed: its files are gone");
        assert_contains(about("bo@"), "Had its files at the last sync");
    }
}

fn what_the_person_disabled_or_removed_stays_so(client: Client) {
    let (server, ada) = server();
    let publish = |version| {
        for name in ["disabled", "kept", "removed"] {
            server.admin.publish_default("everyone", &Plugin::new(name, version));
        }
    };
    publish("1.0.0");
    let home = machine(client, &ada);
    if !client.is_codex() {
        client.run(&home, &["plugin", "disable", "disabled@acme"]).ok();
        client.run(&home, &["plugin", "uninstall", "removed@acme"]).ok();
    } else {
        client.run(&home, &["plugin", "remove", "removed@acme"]).ok();
        let path = home.path().join(".codex/config.toml");
        let table = "\"disabled@acme\"]\nenabled = ";
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, config.replace(&format!("{table}true"), &format!("{table}false"))).unwrap();
    }
    publish("2.0.0");
    for _ in 0..2 {
        home.plugyard(&["sync"]).ok();
    }
    assert_eq!(client.loaded_skills(&home), ["kept:v2-0-0"]);
    home.plugyard(&["sync", "--require", "disabled"]).ok();
    assert_eq!(client.loaded_skills(&home), ["disabled:v2-0-0", "kept:v2-0-0"]);
}

fn another_marketplace_and_helper_are_untouched(client: Client) {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0"));
    let other = server.operator_token("other", "admin@example.com", "admin");
    other.publish(&Plugin::new("notes", "7.0.0"));
    let home = Home::of(&other).has_clients(&[client]);
    let verb = if client.is_codex() { "add" } else { "install" };
    client.add_marketplace(&home, &format!("{}.git", other.url()));
    client.run(&home, &["plugin", verb, "notes@other"]).ok();
    other.publish(&Plugin::new("notes", "8.0.0"));
    let state = || {
        let files = home.files_with("/other/").into_iter().filter(|file| file.to_string_lossy().contains("/other/"));
        let files: Vec<_> = files.map(|file| (fs::read(&file).unwrap(), file)).collect();
        (home.git(&["config", "--global", "--list"]).ok(), files)
    };
    let before = state();
    assert!(!before.1.is_empty());

    home.try_login(&ada.url(), &ada.token).ok();
    home.plugyard(&["sync"]).ok();
    assert_contains(home.git(&["ls-remote", &format!("{}.git", other.url())]).ok(), &other.feed_commit());
    assert_contains(home.git(&["ls-remote", &server.feed_url()]).ok(), &ada.feed_commit());
    home.plugyard(&["logout", "--uninstall"]).ok();
    assert!(state() == before);
    assert!(home.files_with(&ada.token).is_empty());
    assert_eq!(client.loaded_skills(&home), ["notes:v7-0-0"]);
    assert_eq!(server.sql("select count(*) from tokens where cardinality(on_disk_ids) > 0"), "0");
}

fn a_failed_linked_download_is_tried_again(client: Client) {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &large("atlas", "1.0.0"));
    let home = machine(client, &ada);
    server.admin.publish(&large("atlas", "2.0.0"));
    let key = server.sql("select storage_key from versions where number = '2.0.0'");
    let [stored, away] = ["objects", "away"].map(|end| server.data_dir().join(format!("objects/{key}.{end}")));
    fs::rename(&stored, &away).unwrap();
    assert_contains(home.plugyard(&["sync"]).failure(), "atlas@acme");
    fs::rename(&away, &stored).unwrap();
    home.plugyard(&["sync"]).ok();
    assert_eq!(client.loaded_skills(&home), ["atlas:v2-0-0"]);
}

fn a_revoked_token_clears_the_machine(client: Client) {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0").file("README.md", "the-private-bytes"));
    let home = machine(client, &ada);
    server.admin.revoke_token_of(&ada);
    assert_contains(home.plugyard(&["sync"]).failure(), "This token was revoked");
    assert!(home.files_with("the-private-bytes").is_empty());
    assert_eq!(client.loaded_skills(&home), NOTHING);
}

#[test]
fn a_job_needs_only_two_variables_and_fails_loudly() {
    let (server, ada) = server();
    server.admin.publish_for("everyone", &large("atlas", "1.0.0"));
    server.admin.publish(&Plugin::new("hidden", "1.0.0"));
    let home = Home::new();
    let job = |token: &str, required: &str| {
        let mut command = home.plugyard_command(&["sync", "--json", "--require", required]);
        run(command.env("PLUGYARD_URL", ada.url()).env("PLUGYARD_TOKEN", token))
    };
    assert_contains(job("plugyard_wrong", "atlas").failure(), "This token is not known");
    assert_contains(column(&job(&ada.token, "atlas@1.0.0").json()["changes"], "action").join(" "), "installed");
    assert_contains(job(&ada.token, "hidden").failure(), "hidden is required, but it is not shared with you");
    assert_contains(job(&ada.token, "atlas@2.0.0").failure(), "you are given 1.0.0");
    assert!(home.files_with(&ada.token).is_empty());
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&home), ["atlas:v1-0-0"]);
    }
}

#[test]
fn a_plan_tells_nothing_of_a_hidden_plugin() {
    let (server, ada) = server();
    server.admin.publish(&Plugin::new("hidden", "1.0.0"));
    let ask = |name: &str| {
        let inquiry = json!({ "names": [name], "copies": [{ "name": name, "version": "1.0.0" }] });
        ada.post("/sync/plan", inquiry).text().replace(name, "NAME")
    };
    assert_eq!(ask("hidden"), ask("absent"));
}

#[test]
fn a_dependency_that_an_update_brings_is_installed() {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("app", "1.0.0"));
    let home = machine(Client::Claude, &ada);
    server.admin.publish_for("everyone", &Plugin::new("lib", "1.0.0"));
    let manifest = json!({ "name": "app", "version": "1.1.0", "dependencies": ["lib"] });
    server.admin.publish(&Plugin::new("app", "1.1.0").json(".claude-plugin/plugin.json", manifest));
    home.plugyard(&["sync"]).ok();
    assert_eq!(Client::Claude.loaded_skills(&home), ["app:v1-1-0", "lib:v1-0-0"]);
    assert_contains(run(&mut server.admin.cli(&["managed-settings"])).ok(), r#""lib@acme": true"#);
}

#[test]
fn a_default_that_was_removed_by_force_returns_when_it_is_shared_again() {
    let (server, ada) = server();
    server.admin.patch("", json!({ "force_remove_deleted_plugins": true })).ok();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0"));
    let home = machine(Client::Claude, &ada);
    server.admin.delete("/plugins/notes/grants/everyone").ok();
    home.plugyard(&["sync"]).ok();
    assert_eq!(Client::Claude.loaded_skills(&home), NOTHING);
    server.admin.put("/plugins/notes/grants/everyone", json!({ "default": true })).ok();
    home.plugyard(&["sync"]).ok();
    assert_eq!(Client::Claude.loaded_skills(&home), ["notes:v1-0-0"]);
}

#[test]
fn the_reports_follow_a_machine_to_its_new_token() {
    let (server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0"));
    let home = machine(Client::Codex, &ada).logged_in(&ada.token_for("me", json!({ "name": "second" })));
    let recall = "/plugins/notes/versions/1.0.0/recall";
    let admin = &server.admin;
    admin.post(recall, json!({ "reason": "It leaks" })).ok();
    assert_eq!(column(&admin.get(recall).ok()["items"], "progress"), ["on_disk"]);
    home.plugyard(&["sync"]).ok();
    assert_eq!(column(&admin.get(recall).ok()["items"], "progress"), ["confirmed"]);
    assert_eq!(admin.post("/sync/handover", json!({ "former_token": ada.token })).ok()["added"], false);
}
