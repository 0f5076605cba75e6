//! Pages tell the truth, keep what was typed, and can be read. The checks are in `tests/browser/pitfalls.js`.

use std::fs;

use serde_json::json;

use crate::{
    browser::drive,
    support::{Home, Plugin, Server, visitor::PASSWORD},
};

const README: &str = "\
> [!WARNING]
> Mind the gap.

See https://example.com/a, [again](#use-1) and [named](#Spot).[^why]

## Use

## Use

<a name=\"Spot\">Here</a>

[^why]: The source.
";

fn check(kind: &str) {
    let server = Server::start();
    let admin = &server.admin;
    server.console();
    admin.patch("", json!({ "public_sharing": true })).ok();
    admin.patch("", json!({ "public_sharing": false })).ok();

    let ada = admin.add_member("ada@example.com", "publisher", "install");
    server.member("gone", &["crew"]);
    admin.put("/groups/crew/members/ada@example.com", ()).ok();
    admin.delete("/members/gone@example.com").ok();
    let old = server.member("old", &[]);
    old.offers();
    admin.revoke_token_of(&old);
    admin.patch("/members/old@example.com", json!({ "email": "new@example.com" })).ok();
    admin.put("/groups/empty", ()).ok();

    server.operator_token("acme", &ada.email, "publish").publish(&Plugin::new("lint", "1.0.0"));
    admin.publish(&Plugin::new("lint", "1.1.0-beta.1"));
    for path in ["", "/plugins/lint", "/grants/group:crew"] {
        admin.put(&format!("/collections/basics{path}"), ()).ok();
    }
    let notes = |version, path, ends| {
        Plugin::new("notes", version).file("README.md", README).file(path, "Moves.").file("ends.txt", ends)
    };
    let recalled = notes("0.9.0", "old.txt", "a\n");
    admin.publish(&recalled);
    admin.publish(&notes("1.0.0", "old.txt", "a\n"));
    admin.publish_for("group:crew", &notes("1.1.0", "new.txt", "a\r\n"));
    admin.post("/plugins/notes/versions/0.9.0/recall", json!({ "reason": "Bad" })).ok();
    admin.patch("", json!({ "review": "new-powers" })).ok();
    admin.publish(&Plugin::new("notes", "2.0.0").executable("run.sh", "#!/bin/sh\n"));
    if kind == "truth" {
        admin.patch("", json!({ "review": "off" })).ok();
    }

    let home = Home::new();
    let save = |name: &str, plugin: Plugin| {
        let path = home.path().join(name);
        fs::write(&path, plugin.zip()).unwrap();
        path
    };
    let archives = json!({
        "anothers": save("anothers.zip", Plugin::new("lint", "3.0.0")),
        "recalled": save("recalled.zip", recalled),
        "prerelease": save("prerelease.zip", Plugin::new("draft", "0.1.0-beta.1")),
    });
    let base = admin.url();
    drive(
        "pitfalls.js",
        json!({ "base": base, "email": admin.email, "password": PASSWORD, "kind": kind, "archives": archives }),
    );
}

#[test]
fn pages_say_what_is_so() {
    check("truth");
}

#[test]
fn forms_keep_and_understand_what_was_typed() {
    check("input");
}

#[test]
fn readmes_diffs_and_errors_can_be_read() {
    check("reading");
}
