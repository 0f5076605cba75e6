//! The Connect page's paste, on machines that are not new.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::{Client, Home, Plugin, Server, Visitor, assert_contains, run, visitor::Fields, write_program};

#[test]
fn a_paste_replaces_the_public_feed_installs_defaults_and_works_again_later() {
    let server = Server::start();
    let admin = &server.admin;
    let clients = [Client::Codex, Client::Claude, Client::Copilot];
    let home = Home::new().has_clients(&clients);
    server.member("ada", &[]);
    let ada = Visitor::joining(&server.console().link_for("ada@example.com"));
    admin.publish_for("public", &Plugin::new("open", "1.0.0"));
    admin.publish(&Plugin::new("handbook", "1.0.0"));
    admin.put("/plugins/handbook/grants/everyone", json!({ "default": true })).ok();
    clients.iter().for_each(|client| client.add_marketplace(&home, &format!("{}/acme/public.git", server.origin)));

    assert_contains(home.paste("sh", &ada.paste("")).ok(), "plugyard sync --schedule");
    admin.publish_for("everyone", &Plugin::new("later", "1.0.0"));
    home.paste("sh", &ada.paste("later")).ok();
    for client in clients {
        assert_eq!(client.loaded_skills(&home), ["handbook:v1-0-0", "later:v1-0-0"], "{client:?}");
    }
    for folder in [".claude", ".copilot"] {
        let settings = fs::read_to_string(home.path().join(folder).join("settings.json")).unwrap();
        assert_eq!(settings.matches("autoUpdate").count(), 1, "{settings}");
        assert_eq!(
            serde_json::from_str::<Value>(&settings).unwrap()["extraKnownMarketplaces"]["acme"]["autoUpdate"],
            true
        );
    }
    Client::Claude.start(&home);
    let known = fs::read_to_string(home.path().join(".claude/plugins/known_marketplaces.json")).unwrap();
    assert_contains(known, r#""autoUpdate": true"#);
}

#[test]
fn a_posix_paste_ends_on_the_client_that_failed() {
    a_paste_ends_on_the_client_that_failed("sh", Visitor::paste_with);
}

#[test]
fn a_powershell_paste_ends_on_the_client_that_failed() {
    a_paste_ends_on_the_client_that_failed("pwsh", Visitor::powershell_paste_with);
}

fn a_paste_ends_on_the_client_that_failed(shell: &str, script: fn(&Visitor, Fields) -> String) {
    let shell = which::which(shell).expect("scripts/test installs what the tests need");
    let server = Server::start();
    server.admin.publish_default("everyone", &Plugin::new("handbook", "1.0.0"));
    let console = server.console();
    let home = Home::new().has_clients(&[Client::Claude]);
    let codex = home.path().join("bin/codex");
    // It has the public feed, and fails at the first step, which is to remove that.
    let public_feed = format!("{}/acme/public.git", server.origin);
    write_program(
        &codex,
        &format!("#!/bin/sh\n[ $3 = list ] && echo {public_feed} && exit\necho broken >&2; exit 1\n"),
    );
    // Nor is there a plugyard to schedule.
    let pasted = home.paste(&shell, &script(&console, &[("schedule", "true")]));
    assert!(!pasted.succeeded);
    assert_contains(pasted.stderr.rsplit("broken").next().unwrap(), "Not set up: codex plugyard.");
    assert_eq!(Client::Claude.loaded_skills(&home), ["handbook:v1-0-0"]);

    fs::remove_file(&codex).unwrap();
    symlink(Client::Codex.program(), codex).unwrap();
    home.paste(&shell, &script(&console, &[])).ok();
    assert_eq!(Client::Codex.loaded_skills(&home), ["handbook:v1-0-0"]);
    assert_contains(fs::read_to_string(home.path().join(".claude/settings.json")).unwrap(), r#""autoUpdate": true"#);
}

/// No user's systemd runs in a test, so `true` takes its commands.
#[test]
fn a_paste_can_download_plugyard_and_schedule_it_and_keeps_a_no_to_updates() {
    let downloads = tempfile::tempdir().unwrap();
    let server = Server::start_with(&["--downloads-dir", downloads.path().to_str().unwrap()]);
    let console = server.console();
    let home = Home::new().has_clients(&[Client::Claude]);
    symlink("/bin/true", home.path().join("bin/systemctl")).unwrap();
    let paste = || home.paste("bash", &console.paste_with(&[("schedule", "true")]));
    assert_contains(paste().failure(), "Nothing is scheduled");

    let settings = home.path().join(".claude/settings.json");
    let turned_off = fs::read_to_string(&settings).unwrap().replace(r#""autoUpdate": true"#, r#""autoUpdate": false"#);
    fs::write(&settings, turned_off).unwrap();
    let launcher = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_plugyard"));
    let system = if cfg!(target_os = "macos") { "macos" } else { "linux" };
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" };
    fs::write(downloads.path().join(format!("plugyard-{system}-{processor}")), launcher).unwrap();
    assert_contains(paste().ok(), "It runs every 15 minutes");
    assert!(home.path().join(".local/bin/plugyard").exists());
    assert_contains(home.plugyard(&["status"]).ok(), "Sync runs on a schedule");
    assert!(!fs::read_to_string(settings).unwrap().contains(r#""autoUpdate": true"#));
}

#[test]
fn the_page_offers_the_operators_binaries_and_nothing_else_of_their_folder() {
    let folder = tempfile::tempdir().unwrap();
    Plugin::default().file("plugyard-linux-x86_64", "program").file("notes.txt", "private").write_to(folder.path());
    let server = Server::start_with(&["--downloads-dir", folder.path().to_str().unwrap()]);
    let page = Visitor::new(&server.origin, "acme").get("/connect");
    assert!(!page.text().contains("notes.txt"));
    assert_eq!(server.anonymous().fetch(&page.find(r#"href="(/-/downloads/[^"]+)"#)).text(), "program");
    for hidden in ["notes.txt", "plugyard-linux-x86_64%2F..%2Fnotes.txt"] {
        server.anonymous().fetch(&format!("/-/downloads/{hidden}")).refused(404, "not_found");
    }
}

#[test]
fn a_paste_or_login_revokes_the_token_that_was_made_for_the_machine_and_no_other() {
    let server = Server::start();
    let console = server.console();
    let home = Home::new().has_clients(&[]);
    let given = server.admin.token_for("me", json!({ "name": "given" }));
    let working = || server.sql("select string_agg(id::text, ' ' order by id) from tokens where revoked_at is null");
    let paste = || {
        let pasted = home.paste("sh", &console.paste(""));
        assert_eq!(pasted.stderr, "");
        pasted.ok();
    };
    home.try_login(&given.url(), &given.token).ok();
    paste();
    assert_eq!(working(), "1 2 3");
    paste();
    assert_eq!(working(), "1 2 4");
    home.clone(&server.feed_url());
    assert_eq!(server.sql("select successor_id from tokens where id = 3"), "4", "the reports follow the machine");

    home.paste("sh", &run(&mut server.admin.cli(&["token", "create", "laptop", "--git-setup"])).ok()).ok();
    assert_eq!(working(), "1 2 5");
    paste();
    home.try_login(&given.url(), &given.token).ok();
    assert_eq!(working(), "1 2 5");
}

#[test]
fn the_account_page_makes_no_wider_token_than_was_chosen() {
    let server = Server::start();
    let console = server.console();
    let fields = |scope| [("token_name", "ci"), ("scope", scope), ("token_plugins", "notes")];
    assert_contains(console.submit("/members/me/tokens", &fields("install")), "give it the scope publish");
    assert_eq!(server.sql("select count(*) from tokens where name = 'ci'"), "0");
    assert_contains(console.post("/members/me/tokens", &fields("publish")).words(), "plugyard_");
}
