//! After a restore, what was taken away since the backup is taken away again.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    scim::Directory,
    support::{Actor, Installation, Plugin, Server, assert_contains, column, daemon::Daemon, run, wait_until},
};

fn path_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).display().to_string()
}

fn restored_from(backup: &str) -> Installation {
    let installation = Installation::new();
    let said = installation.operate(&["restore", backup]).ok();
    assert_contains(&said, "recalled versions are served again");
    assert_contains(&said, "plugyard admin replay");
    installation
}

#[test]
fn a_later_backup_or_audit_log_repeats_what_was_taken_away() {
    let server = Server::start();
    let admin = &server.admin;
    let folder = tempfile::tempdir().unwrap();
    let [earlier, later, log] = ["earlier.tar", "later.tar", "log.json"].map(|name| path_in(&folder, name));
    let [ada, revoked, leaver, returner] = ["ada", "bo", "cy", "di"].map(|name| server.member(name, &["crew"]));
    for name in ["deleted", "recalled", "unshared", "unyanked", "withdrawn", "yanked"] {
        admin.publish(&Plugin::new(name, "1.0.0"));
        admin.publish_for("everyone", &Plugin::new(name, "2.0.0"));
    }
    admin.publish_for("group:crew", &Plugin::new("for-crew", "1.0.0"));
    server.installation.operate(&["backup", &earlier]).ok();

    let reason = r#"It reads "C:\keys""#;
    admin.post("/plugins/recalled/versions/2.0.0/recall", json!({ "reason": reason })).ok();
    admin.post("/plugins/withdrawn/versions/2.0.0/recall", json!({ "reason": "Bad", "withdraw": true })).ok();
    admin.delete("/plugins/deleted/versions/2.0.0").ok();
    admin.post("/plugins/yanked/versions/2.0.0/yank", ()).ok();
    admin.post("/plugins/unyanked/versions/2.0.0/yank", ()).ok();
    admin.delete("/plugins/unyanked/versions/2.0.0/yank").ok();
    admin.delete("/plugins/unshared/grants/everyone").ok();
    admin.patch("/groups/crew", json!({ "name": "team" })).ok();
    admin.delete("/groups/team/members/ada@example.com").ok();
    admin.revoke_token_of(&revoked);
    admin.patch("/members/cy@example.com", json!({ "email": "gone@example.com" })).ok();
    admin.delete("/members/gone@example.com").ok();
    admin.delete("/members/di@example.com").ok();
    admin.patch("/members/di@example.com", json!({ "active": true })).ok();
    let terms = json!({ "name": "laptop" });
    admin.revoke_token_of(&admin.token_for(&ada.email, terms.clone()));
    server.installation.operate(&["backup", &later]).ok();
    fs::write(&log, run(&mut admin.cli(&["audit", "--json", "--limit", "1000"])).ok()).unwrap();
    assert_contains(server.installation.operate(&["replay", &later]).failure(), "nothing was restored");

    for source in [&later, &log] {
        let installation = restored_from(&earlier);
        let restored = installation.serve("127.0.0.1:0", &[], &admin.token);
        let there = |actor: &Actor| actor.at(&restored.origin);
        // It gets the id, and has the name, of the token that was made and revoked after the backup.
        let namesake = restored.admin.token_for(&ada.email, terms.clone());
        let outcomes = |flags: &[&str]| {
            let replay = installation.operate(&[&["replay", source, "--json"], flags].concat()).json();
            assert_eq!(replay["not_repeated"]["group.rename"], 1);
            column(&replay["steps"], "outcome")
        };
        assert_eq!(outcomes(&["--dry-run"]), [&["would_apply"; 9][..], &["absent"]].concat());
        assert_eq!(outcomes(&[]), [&["applied"; 9][..], &["absent"]].concat());
        assert_eq!(outcomes(&[]), [&["unchanged"; 9][..], &["absent"]].concat());

        wait_until("the server has seen it", || there(&leaver).get("").status == 403);
        assert_eq!(there(&ada).offers(), ["deleted 1.0.0", "recalled 1.0.0", "unyanked 2.0.0", "yanked 1.0.0"]);
        there(&revoked).get("").refused(403, "token_revoked");
        there(&returner).get("").ok();
        namesake.get("").ok();
        assert_eq!(restored.admin.get("/plugins/recalled/versions/2.0.0").ok()["reason"], reason);
        assert_eq!(restored.admin.get("/plugins/deleted/versions/2.0.0").ok()["deleted"], true);
    }
}

#[test]
fn what_the_directory_took_away_is_repeated_too() {
    let server = Server::start();
    let folder = tempfile::tempdir().unwrap();
    let [earlier, later] = ["earlier.tar", "later.tar"].map(|name| path_in(&folder, name));
    let directory = Directory::of(&server);
    let ada = directory.create("/Users", json!({ "userName": "ada@example.com" }));
    let [left, deleted] = ["left", "deleted"]
        .map(|name| directory.create("/Groups", json!({ "displayName": name, "members": [{ "value": ada }] })));
    server.installation.operate(&["backup", &earlier]).ok();
    directory.patch(&format!("/Groups/{left}"), json!([{ "op": "remove", "path": "members" }]));
    directory.call(Method::DELETE, &format!("/Groups/{deleted}"), Value::Null);
    server.installation.operate(&["backup", &later]).ok();

    let installation = restored_from(&earlier);
    installation.operate(&["replay", &later]).ok();
    let groups = installation.serve("127.0.0.1:0", &[], &server.admin.token).admin.get("/groups").ok()["items"].take();
    assert_eq!(column(&groups, "name"), ["left"]);
    assert_eq!(groups[0]["members"], json!([]));
}

#[test]
fn webhook_messages_repeat_a_recall_but_not_of_what_was_published_since() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    let folder = tempfile::tempdir().unwrap();
    let [backup, messages] = ["backup.tar", "messages.json"].map(|name| path_in(&folder, name));
    admin.publish(&Plugin::new("notes", "1.0.0"));
    server.installation.operate(&["backup", &backup]).ok();
    let receiver = Daemon::of_script("receiver.js", json!({}));
    admin.post("/webhooks", json!({ "url": receiver.origin(), "events": ["recall"] })).expect(201);
    admin.publish(&Plugin::new("notes", "2.0.0"));
    for version in ["1.0.0", "2.0.0"] {
        admin.post(&format!("/plugins/notes/versions/{version}/recall"), json!({ "reason": "Bad" })).ok();
    }
    wait_until("both arrive", || receiver.log().matches('\n').count() == 2);
    let body = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["body"].to_string();
    fs::write(&messages, receiver.log().lines().map(body).collect::<Vec<_>>().join("\n")).unwrap();

    let installation = restored_from(&backup);
    let restored = installation.serve("127.0.0.1:0", &[], &admin.token);
    restored.admin.publish(&Plugin::new("notes", "2.0.0").skill("fixed"));
    assert_contains(installation.operate(&["replay", &messages]).failure(), "2.0.0 was published since the restore");
    assert_eq!(restored.sql("select string_agg(state, ' ' order by number) from versions"), "recalled released");

    let whole = fs::read(&backup).unwrap();
    for (bytes, cause) in
        [(&whole[..2048], "cut off or damaged"), (b"id,action", "give a backup"), (b"", "give a backup")]
    {
        fs::write(&messages, bytes).unwrap();
        assert_contains(installation.operate(&["replay", &messages]).failure(), cause);
    }
}
