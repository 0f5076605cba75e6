//! A machine follows the server to a new `--public-url`, with the real clients.

use std::{fs, path::PathBuf};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    for_copilot, for_each_client,
    support::{Actor, Client, Home, Plugin, Server, assert_contains, column, plugin::noise},
};

for_each_client!(a_sync_follows_a_change_of_hostname);
for_copilot!(a_sync_follows_a_change_of_hostname);

const FLAGS: [&str; 2] = ["--inline-size", "20kB"];

fn linked(version: &str) -> Plugin {
    Plugin::new("atlas", version).file("data.bin", noise(1, 40_000))
}

fn server() -> (Server, Actor) {
    let server = Server::start_with(&FLAGS);
    let ada = server.member("ada", &[]);
    server.admin.publish_default("everyone", &linked("1.0.0"));
    (server, ada)
}

fn restart(server: &mut Server, listen: &str, flags: &[&str]) {
    server.stop(Signal::SIGTERM);
    *server = server.installation.serve(listen, &[&FLAGS, flags].concat(), &server.admin.token);
}

/// Writes where the client gives a plugin its data folder.
fn save_data(home: &Home, client: Client) -> PathBuf {
    let own = format!(".{}", client.name());
    let folder = home.path().join(own).join("plugins/data/atlas-acme");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("maps"), "precious").unwrap();
    folder.join("maps")
}

fn a_sync_follows_a_change_of_hostname(client: Client) {
    let (mut server, ada) = server();
    server.admin.publish_default("everyone", &Plugin::new("removed", "1.0.0"));
    server.admin.publish_for("everyone", &Plugin::new("chosen", "1.0.0"));
    let home = Home::new().has_clients(&[client]).logged_in(&ada);
    home.plugyard(&["sync", "--require", "chosen"]).ok();
    let verb = if client.is_codex() { "remove" } else { "uninstall" };
    client.run(&home, &["plugin", verb, "removed@acme"]).ok();
    let data = save_data(&home, client);

    let former = server.origin.clone();
    let new = former.replace("127.0.0.1", "localhost");
    restart(&mut server, &former["http://".len()..], &["--public-url", &new]);
    assert_contains(home.plugyard(&["doctor"]).failure(), &format!("{former}/acme is now at {new}/acme"));
    let synced = home.plugyard(&["sync"]).ok();
    assert_contains(synced, &format!("moved the marketplace acme from {former}/acme to {new}/acme"));
    assert_eq!(client.loaded_skills(&home), ["atlas:v1-0-0", "chosen:v1-0-0"]);
    home.plugyard(&["doctor"]).ok();
    assert!(!home.git(&["config", "--global", "--list"]).ok().contains(&former));

    // The client now gets a linked plugin by itself, with git's helper for the new name.
    server.admin.publish(&linked("2.0.0"));
    client.update(&home, "atlas");
    assert_eq!(client.loaded_skills(&home), ["atlas:v2-0-0", "chosen:v1-0-0"]);
    assert_eq!(fs::read_to_string(data).unwrap(), "precious");
}

#[test]
fn a_login_takes_a_machine_and_its_projects_over_from_an_address_that_is_gone() {
    let (mut server, ada) = server();
    let home = Home::new().logged_in(&ada);
    let project = home.in_folder("locked");
    home.plugyard(&["sync"]).ok();
    project.plugyard(&["project", "add", "atlas"]).ok();
    project.plugyard(&["sync", "--locked"]).ok();
    let data = [Client::Codex, Client::Claude].map(|client| save_data(&home, client));

    // As a release leaves it that kept no record.
    server.sql("delete from public_urls");
    let former = server.origin.clone();
    restart(&mut server, "127.0.0.2:0", &["--former-url", &former]);
    assert_contains(home.plugyard(&["sync"]).failure(), "If the server has moved, run plugyard login");
    server.admin.publish(&linked("2.0.0"));
    let second = server.admin.token_for(&ada.email, json!({ "name": "second" }));
    home.try_login(&second.url(), &second.token).ok();
    assert_contains(home.plugyard(&["doctor"]).failure(), &format!("This machine still uses {former}/acme"));
    home.plugyard(&["sync"]).ok();
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&home), ["atlas:v2-0-0"]);
        assert_eq!(client.loaded_skills(&project), ["atlas:v1-0-0"]);
    }
    assert!(data.iter().all(|file| file.exists()));
    assert!(home.files_with(&ada.token).is_empty());

    let recall = "/plugins/atlas/versions/1.0.0/recall";
    server.admin.post(recall, json!({ "reason": "It leaks" })).ok();
    assert_contains(home.plugyard(&["sync"]).stderr, "Taken out of the project");
    assert_eq!(column(&server.admin.get(recall).ok()["items"], "progress"), ["confirmed"]);
}

#[test]
fn another_server_gets_nothing_by_claiming_a_former_address() {
    let (mut server, ada) = server();
    let home = Home::new().has_clients(&[Client::Codex]).logged_in(&ada);
    home.plugyard(&["sync"]).ok();
    server.stop(Signal::SIGTERM);

    let other = Server::start_with(&["--former-url", &server.origin]);
    let home = home.logged_in(&other.member("ada", &[]));
    let refusal = home.plugyard(&["sync"]).failure();
    assert_contains(&refusal, "does not know your token");
    assert_contains(&refusal, "Removing it can delete the saved data of its plugins");
    assert!(!other.log().contains("handover"));
    assert_eq!(home.files_with(&ada.token).len(), 1);
    assert_eq!(Client::Codex.loaded_skills(&home), ["atlas:v1-0-0"]);
}
