//! What a feed holds: tombstones, inline and linked entries, and the JSON form.

use std::{fs, thread};

use reqwest::Method;
use serde_json::json;

use crate::{
    for_each_client,
    support::{
        Client, Home, Lock, NOTHING, Plugin, Server,
        api::send,
        column,
        plugin::{CLAUDE_MANIFEST, CODEX_MANIFEST},
    },
};

for_each_client!(no_odd_plugin_breaks_the_feed);

fn no_odd_plugin_breaks_the_feed(client: Client) {
    let server = Server::start();
    let ill_typed = json!({
        "name": "ill-typed", "version": 1, "description": "\u{1} \"quotes\" \\ </script> \u{2028} 🙂",
        "category": 7, "keywords": "one", "author": "Someone", "homepage": "not a url", "policy": null,
        "interface": { "displayName": ["a"], "category": { "a": 1 }, "defaultPrompt": 3, "logo": "../../etc/passwd" },
        "dependencies": {}, "agents": "./nowhere", "skills": "skills",
    });
    let odd = [
        Plugin::default().json(CODEX_MANIFEST, ill_typed.clone()).skill("odd"),
        Plugin::default().json(CLAUDE_MANIFEST, json!({ "name": "Dotted.Name_here", "version": "v2" })).skill("odd"),
        Plugin::new("con", "1.0.0"),
        Plugin::new("withdrawn", "1.0.0"),
        Plugin::new("claude-helper", "1.0.0"),
        Plugin::new("not-on-windows", "1.0.0").file("what?.txt", "").file("a\\b", "").file("new\nline", ""),
        Plugin::new("nested", "1.0.0")
            .json(".claude-plugin/marketplace.json", json!(7))
            .file(".gitmodules", "[submodule \"../x\"]"),
    ];
    let mut names: Vec<String> = odd
        .iter()
        .map(|plugin| server.admin.publish_for("everyone", plugin)["name"].as_str().unwrap().into())
        .collect();
    names.sort();

    let home = Home::of(&server.member("ada", &[]));
    let entries = home.clone(&server.feed_url()).codex_entries();
    assert_eq!(
        entries.iter().filter(|entry| entry.starts_with("linked")).collect::<Vec<_>>(),
        ["linked con", "linked not-on-windows"]
    );
    client.add_marketplace(&home, &server.feed_url());
    assert_eq!(client.available(&home), names);
    names.iter().for_each(|name| client.install(&home, name));
    let loaded: Vec<String> =
        client.loaded_skills(&home).iter().map(|skill| skill.split(':').next().unwrap().into()).collect();
    assert_eq!(loaded, names);
}

#[test]
fn claude_code_validates_the_feed_strictly() {
    let server = Server::start_with(&["--inline-files", "4"]);
    for name in ["far", "near"] {
        let manifest = json!({ "name": name, "version": "1.0.0", "description": "Notes.", "author": { "name": "Acme" }, "keywords": ["a"] });
        server.admin.publish(&Plugin::default().json(CLAUDE_MANIFEST, manifest).skill("notes"));
    }
    server.admin.patch("", json!({ "force_remove_deleted_plugins": true, "display_name": "Acme & Co" })).ok();
    let home = Home::of(&server.admin);
    let clone = home.clone(&server.feed_url());
    assert_eq!(clone.codex_entries(), ["inline far", "linked near"]);
    assert_eq!(clone.json(".claude-plugin/marketplace.json")["forceRemoveDeletedPlugins"], true);
    Client::Claude.run(&home, &["plugin", "validate", "--strict", clone.path.to_str().unwrap()]).ok();
}

#[test]
fn the_smallest_plugins_are_inline() {
    let server = Server::start_with(&["--inline-size", "10KiB"]);
    for (name, size) in [("a", 6000), ("b", 1000), ("c", 20_000), ("d", 3000)] {
        server.admin.publish(&Plugin::new(name, "1.0.0").file("data", vec![0; size]));
    }
    let clone = Home::of(&server.admin).clone(&server.feed_url());
    assert_eq!(clone.codex_entries(), ["linked a", "inline b", "linked c", "inline d"]);
}

#[test]
fn tombstones_name_only_what_was_sent_or_public() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    let bo = server.member("bo", &[]);
    let admin = &server.admin;
    let entries = |member| Home::of(member).clone(&server.feed_url()).codex_entries();
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    assert_eq!(entries(&ada), ["inline notes"]);
    admin.publish_for("public", &Plugin::new("open", "1.0.0"));
    for grant in ["notes/grants/everyone", "open/grants/public"] {
        admin.delete(&format!("/plugins/{grant}")).ok();
    }

    assert_eq!(entries(&ada), ["tombstone notes", "tombstone open"]);
    assert_eq!(entries(&bo), ["tombstone open"]);
    assert_eq!(Home::new().clone(&format!("{}/acme/public.git", server.origin)).codex_entries(), ["tombstone open"]);
    assert_eq!(Home::of(&ada).clone(&server.feed_url()).json(".claude-plugin/marketplace.json")["plugins"], json!([]));
}

#[test]
fn a_revoked_token_learns_of_nothing_that_was_sent_later() {
    let server = Server::start();
    let stolen = server.member("ada", &[]);
    let admin = &server.admin;
    admin.publish_for("everyone", &Plugin::new("early", "1.0.0"));
    let earlier_feed = stolen.feed_commit();
    admin.revoke_token_of(&stolen);
    admin.publish_for("everyone", &Plugin::new("late", "1.0.0"));
    let renewed = admin.token_for(&stolen.email, json!({ "name": "new" }));
    assert_eq!(renewed.offers(), ["early 1.0.0", "late 1.0.0"]);

    assert_eq!(Home::of(&stolen).clone(&server.feed_url()).codex_entries(), ["tombstone early"]);
    for commit in [earlier_feed, renewed.feed_commit()] {
        assert!(!stolen.want("/acme.git", &commit).has_pack());
    }
}

#[test]
fn a_plugin_that_stops_loading_in_codex_gets_a_tombstone_there_alone() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    server.admin.publish_for("everyone", &Plugin::new("review", "1.0.0"));
    ada.feed_commit();
    let agent = "---\nname: critic\ndescription: Reviews a change before it is merged.\n---\nBe exact.\n";
    let manifest = json!({ "name": "review", "version": "2.0.0" });
    server.admin.publish(&Plugin::default().json(CLAUDE_MANIFEST, manifest).file("agents/critic.md", agent));

    assert_eq!(Home::of(&ada).clone(&server.feed_url()).codex_entries(), ["tombstone review"]);
    assert_eq!(ada.offers(), ["review 2.0.0"]);
}

#[test]
fn a_revocation_on_another_server_cannot_overtake_the_record_of_a_first_fetch() {
    let server = Server::start();
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let ada = server.member("ada", &[]);
    let replica = server.replica();

    // The first fetch resolves its view, and is held just as it records what it sends.
    let lock = Lock::hold(&server, "lock sent_plugins in share mode");
    thread::scope(|threads| {
        // Dropped by a failure in here, which frees the threads that the scope waits for.
        let lock = lock;
        let first_fetch = threads.spawn(|| ada.feed_commit());
        server.wait_for_blocked_queries(1);
        let revocation = threads.spawn(|| replica.admin.delete("/plugins/notes/grants/everyone").ok());
        server.wait_for_blocked_queries(2);
        drop(lock);
        revocation.join().unwrap();
        assert_ne!(first_fetch.join().unwrap(), ada.at(&replica.origin).feed_commit());
    });
    assert_eq!(Home::of(&ada).clone(&format!("{}/acme.git", replica.origin)).codex_entries(), ["tombstone notes"]);
}

#[test]
fn a_server_with_a_stale_snapshot_resolves_a_first_fetch_again() {
    let server = Server::start();
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let ada = server.member("ada", &[]);
    let replica = server.replica();
    server.admin.get("").ok();
    replica.admin.delete("/plugins/notes/grants/everyone").ok();
    assert_eq!(ada.offers(), NOTHING);
}

#[test]
fn the_json_feeds_link_every_entry_and_have_an_etag() {
    let server = Server::start_with(&["--public-url", "https://plugins.example.com/"]);
    server.admin.publish(&Plugin::new("notes", "1.0.0"));
    let commit = server.admin.get("/plugins/notes/versions/1.0.0").ok()["git_commit"].take();
    let linked =
        json!({ "source": "url", "url": "https://plugins.example.com/acme/plugins/notes/1.0.0.git", "sha": commit });
    let paths = ["/acme/.agents/plugins/marketplace.json", "/acme/.claude-plugin/marketplace.json"];
    let again = |path, tag| send(server.admin.request(Method::GET, path).header("if-none-match", tag));

    let tags = paths.map(|path| {
        let answer = send(server.admin.request(Method::GET, path).header("host", "elsewhere.example"));
        let tag = answer.headers["etag"].clone();
        assert!(answer.headers["cache-control"].to_str().unwrap().starts_with("private"));
        assert_eq!(answer.ok()["plugins"][0]["source"], linked);
        assert_eq!(again(path, tag.clone()).status, 304);
        tag
    });
    server.admin.publish(&Plugin::new("notes", "1.1.0"));
    for (path, tag) in paths.into_iter().zip(tags) {
        assert_eq!(column(&again(path, tag).ok()["plugins"], "version"), ["1.1.0"]);
    }
}

#[test]
fn a_warm_poll_reads_nothing_but_the_revision() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let commit = ada.feed_commit();
    for table in ["members", "tokens", "plugins", "versions", "sent_plugins", "feed_recipes"] {
        server.sql(&format!("alter table {table} rename to away_{table}"));
    }
    fs::remove_dir_all(server.data_dir().join("objects")).unwrap();
    assert_eq!(ada.feed_commit(), commit);
}

#[test]
fn a_missing_object_fails_the_fetch_rather_than_shorten_the_feed() {
    let server = Server::start();
    server.admin.publish(&Plugin::new("damaged", "1.0.0"));
    server.stored_files().iter().for_each(|file| fs::remove_file(file).unwrap());
    server.admin.publish(&Plugin::new("sound", "1.0.0"));
    assert_eq!(server.admin.want("/acme.git", &server.admin.feed_commit()).status, 500);
    server.admin.get("/plugins/damaged/versions/1.0.0/archive").refused(500, "damaged_object");
}
