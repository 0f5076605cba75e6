//! From a host or a package to versions and members.

use serde_json::json;

use crate::support::{NOTHING, Plugin, Server, assert_contains, column, released, run, wait_until};

#[test]
fn a_package_is_found_in_configuration_scripts_and_prose_of_what_the_caller_reads() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    let servers =
        json!({ "mcpServers": { "fire": { "command": "npx", "args": ["-y", "firebase-tools@latest", "mcp"] } } });
    admin.publish_for("everyone", &Plugin::new("in-config", "1.0.0").json(".mcp.json", servers));
    admin
        .publish(&Plugin::new("in-script", "1.0.0").executable("go.sh", "#!/bin/sh\nnpm i -g firebase-tools@13.1.0\n"));
    admin.publish(&Plugin::new("in-prose", "1.0.0").skill_about(
        "go",
        "Use to deploy.",
        "Run `npx firebase-tools deploy`.",
    ));
    admin.publish(&Plugin::new("look-alike", "1.0.0").skill_about(
        "go",
        "Use to deploy.",
        "Run `npx firebase-tools-2`.",
    ));
    ada.offers();

    let found = admin.get("/inventory?package=firebase-tools").ok()["items"].take();
    assert_eq!(column(&found, "plugin"), ["in-config", "in-prose", "in-script"]);
    assert_eq!(column(&found, "path"), [".mcp.json", "skills/go/SKILL.md", "go.sh"]);
    assert_eq!([&found[2]["line"], &found[0]["members"], &found[0]["machines"]], [2, 2, 1]);
    let exact = admin.get("/inventory?package=pkg:npm/firebase-tools@13.1.0").ok();
    assert_eq!(exact["items"], found);
    let other = admin.get("/inventory?package=firebase-tools@13.2.0").ok();
    assert_eq!(column(&other["items"], "plugin"), ["in-config", "in-prose"]);
    let second = admin.get("/inventory?package=firebase-tools&limit=1&cursor=1").ok();
    assert_eq!((column(&second["items"], "plugin"), &second["next"]), (vec!["in-prose".into()], &json!("2")));

    let own = ada.get("/inventory?package=firebase-tools").ok()["items"].take();
    assert_eq!((column(&own, "plugin"), &own[0]["members"]), (vec!["in-config".into()], &json!(null)));
    assert_eq!(column(&ada.get("/inventory/recipients?package=firebase-tools").ok()["items"], "member"), NOTHING);
    assert_contains(run(&mut admin.cli(&["inventory", "--package", "firebase-tools", "--sent"])).ok(), &ada.email);
    assert_contains(run(&mut admin.cli(&["inventory", "--host", "nowhere.example"])).ok(), "escapes it");
    admin.get("/inventory").refused(400, "invalid_request");
}

#[test]
fn versions_from_before_the_inventory_get_one_and_meet_rules() {
    let (server, record) = released::restore();
    let admin = record.actor(&server, "admin");
    admin.put("/rules/unlicensed", json!({ "action": "warn", "license": "none", "reason": "Name one" })).ok();
    wait_until("every version is read", || admin.get("/inventory?host=com").ok()["unread"] == 0);
    assert_ne!(column(&admin.get("/inventory?host=com").ok()["items"], "plugin"), NOTHING);
    assert_ne!(admin.get("/rules/unlicensed").ok()["versions"], 0);
}

#[test]
fn prose_that_fetches_something_new_waits_and_other_prose_does_not() {
    let server = Server::start();
    let admin = &server.admin;
    let saying = |version, text| Plugin::new("notes", version).skill_about("go", "Use to deploy.", text);
    admin.publish(&saying("1.0.0", "Run `npx prettier`."));
    admin.patch("", json!({ "review": "new-powers" })).ok();
    assert_eq!(
        admin.publish(&saying("1.0.1", "See https://docs.example, then `npx prettier -w`."))["state"],
        "released"
    );
    let held = admin.publish(&saying("1.0.2", "Run `npx prettier` and `uvx left-pad`."));
    assert_eq!(held["held_because"], json!(["skills/go/SKILL.md:5 fetches and runs pkg:pypi/left-pad, which is new."]));
    let hidden = admin.publish(&saying("1.0.3", "Be \u{202e}kind."));
    assert_contains(hidden["findings"].to_string(), "invisible_unicode");
}
