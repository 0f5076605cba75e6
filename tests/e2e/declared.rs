//! `plugyard dump` and `plugyard apply`.

use std::{fs, process::Output};

use serde_json::json;

use crate::support::{
    Actor, Home, Plugin, Server, assert_contains, column,
    git_host::{CREDENTIAL, GitHost, marketplace, plugin_saying},
    input,
    receiver::Receiver,
    run,
    server::cleared,
};

const VALIDATE: &str = "\
import json, sys, tomllib, jsonschema
jsonschema.Draft202012Validator(json.loads(sys.argv[1])).validate(tomllib.loads(sys.stdin.read()))";

/// The exit status, and both outputs.
fn apply(caller: &Actor, file: &str, flags: &[&str], variables: &[(&str, &str)]) -> (i32, String) {
    let home = Home::new();
    fs::write(home.project().join("acme.toml"), file).unwrap();
    let mut command = caller.cli(&["apply", "acme.toml"]);
    let Output { status, stdout, stderr } =
        command.args(flags).envs(variables.iter().copied()).current_dir(home.project()).output().unwrap();
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[track_caller]
fn applied(caller: &Actor, file: &str, flags: &[&str]) -> String {
    let (status, said) = apply(caller, file, flags, &[]);
    assert_eq!(status, 0, "{said}");
    said
}

fn dump(caller: &Actor, flags: &[&str]) -> String {
    run(caller.cli(&["dump"]).args(flags)).ok()
}

fn publish_all(admin: &Actor) {
    for name in ["lint", "notes", "vault"] {
        for version in ["1.0.0", "1.1.0", "2.0.0"] {
            admin.publish(
                &Plugin::new(name, version).file("README.md", format!("See https://{name}.v{}.example", &version[..1])),
            );
        }
    }
}

#[test]
fn a_workspace_is_rebuilt_from_its_dump_and_its_plugins() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    publish_all(admin);
    let people = [("ada", &["R&D (EU)"][..]), ("bo", &["pilot"]), ("cy", &[]), ("gone", &["pilot"])];
    people.iter().for_each(|(name, groups)| drop(server.member(name, groups)));
    admin.add_member("ci-bot", "guest", "install");
    let host = GitHost::start();
    let url = host.commit("private", "Begin", &marketplace(&[("setup", plugin_saying("setup", "Hi."))]));
    admin.mirror(json!({ "url": url, "only": ["setup"], "collection": "basics", "credential": CREDENTIAL }));
    let receiver = Receiver::start();
    receiver.subscribe(&server, "/hidden-path", &["--event", "recall"]);
    let until = "2999-01-01T00:00:00Z";
    for (path, body) in [
        ("/plugins/notes/channels/beta", json!({ "version": "2.0.0" })),
        ("/plugins/notes/channels/stable", json!({ "version": "1.1.0" })),
        ("/plugins/notes/grants/everyone", json!({ "default": true })),
        ("/plugins/notes/grants/group:pilot", json!({ "channel": "beta", "expires_at": until })),
        ("/plugins/notes/grants/public", json!({})),
        ("/plugins/vault/grants/member:ada@example.com", json!({ "version": "1.0.0" })),
        ("/plugins/vault/grants/member:gone@example.com", json!({})),
        ("/plugins/vault/maintainers/group:pilot", json!({})),
        ("/collections/basics/plugins/lint", json!({})),
        ("/collections/basics/grants/group:R&D (EU)", json!({})),
        ("/duties/reviewer/group:pilot", json!({})),
        ("/rules/no-v2", json!({ "action": "block", "host": "v2.example", "reason": "It says \"no\"" })),
        ("/rules/no-v2/exceptions/notes", json!({ "reason": "Piloted", "expires_at": until })),
    ] {
        admin.put(path, body).ok();
    }
    for holder in ["notes", "member:ci-bot"] {
        admin
            .post(&format!("/trust/{holder}"), json!({ "provider": "github", "repository": "acme/notes" }))
            .expect(201);
    }
    admin.patch("/trust/notes", json!({ "required": true })).ok();
    admin.patch("", json!({ "display_name": "Acme", "public_sharing": false, "count_uses": true })).ok();
    admin.delete("/members/gone@example.com").ok();

    let file = dump(admin, &["--channels"]);
    assert!(!file.contains("open-sesame") && !file.contains("hidden-path") && !file.contains("whsec_"), "{file}");
    let schema = server.anonymous().fetch("/api/workspace.schema.json").text();
    let validate = |file: &str| run(cleared("python3").args(["-c", VALIDATE, &schema]).stdin(input(file)));
    validate(&file).ok();
    validate(&file.replace("default = true", "defualt = true")).failure();

    // Here it changes nothing, also as Windows saves it, and with no secret at hand.
    let audited = admin.get("/audit?limit=1").ok();
    assert_contains(
        applied(admin, &format!("\u{feff}{}", file.replace('\n', "\r\n")), &["--prune"]),
        "nothing to change",
    );
    assert_eq!(admin.get("/audit?limit=1").ok(), audited);

    let only_beta = "[channels.notes]\nbeta = \"2.0.0\"\n";
    assert_contains(applied(admin, only_beta, &["--prune"]), "though the file lacks it: channel stable of notes");

    let second = Server::start_calling_loopback();
    publish_all(&second.admin);
    assert_contains(apply(&second.admin, &file, &[], &[]).1, "MIRROR_UP_CREDENTIAL is not set");
    let secret = fs::read_to_string(&receiver.secret).unwrap();
    let hook = format!("{}/hidden-path", receiver.daemon.origin());
    let secrets = [("MIRROR_UP_CREDENTIAL", CREDENTIAL), ("WEBHOOK_1_URL", &hook), ("WEBHOOK_1_SECRET", &secret)];

    // What a preview showed is what its confirmation does.
    let body = json!({ "file": file, "secrets": std::collections::BTreeMap::from(secrets) });
    let preview = second.admin.post("/configuration/apply?dry_run=true", &body).ok();
    assert_contains(preview["impact"]["moves"].to_string(), "bo@example.com");
    assert_eq!(preview["waiting"], json!(["setup in collection basics", "channel stable of setup"]));
    let made = second
        .admin
        .post(&format!("/configuration/apply?fingerprint={}", preview["fingerprint"].as_str().unwrap()), &body)
        .ok();
    assert!(!made.to_string().contains("open-sesame") && !second.log().contains("open-sesame"));
    second.admin.mirror_at_rest();
    assert_eq!(apply(&second.admin, &file, &["--check", "--prune"], &secrets).0, 0);
    assert_eq!(dump(&second.admin, &["--channels"]).replace(&second.origin, &server.origin), file);

    let gets =
        |admin: &Actor, name: &str| admin.token_for(&format!("{name}@example.com"), json!({ "name": "new" })).offers();
    assert_eq!(gets(admin, "ada"), ["lint 1.1.0", "notes 1.1.0", "setup 1.0.0", "vault 1.0.0"]);
    for name in ["ada", "bo", "cy"] {
        assert_eq!(gets(&second.admin, name), gets(admin, name));
    }
    second.admin.post("/plugins/lint/versions/1.0.0/yank", ()).ok();
    assert_eq!(receiver.received(1)[0]["verified"], true);
}

#[test]
fn only_prune_removes_and_check_reports_drift() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &["old", "maintaining"]);
    admin.publish(&Plugin::new("notes", "1.0.0"));
    admin.publish_for("everyone", &Plugin::new("lint", "1.0.0"));
    admin.put("/plugins/lint/maintainers/group:maintaining", ()).ok();
    admin.put("/rules/kept", json!({ "action": "warn", "power": "hook", "reason": "Why" })).ok();
    let directory =
        Actor::new(&server.origin, "acme", "", admin.post("/scim", ()).expect(201)["token"].as_str().unwrap());
    let provision = |kind: &str, body| {
        crate::support::api::send(
            directory.request(reqwest::Method::POST, &format!("/scim/v2/acme/{kind}")).json(&body),
        )
        .expect(201)
    };
    let id = provision("Users", json!({ "userName": "dee@example.com" }))["id"].take();
    provision("Groups", json!({ "displayName": "Staff", "members": [{ "value": id }] }));
    let auditor = admin.add_member("watcher", "guest", "install");
    admin.put("/duties/auditor/member:watcher", ()).ok();
    server.member("leaver", &[]);

    let file = r#"
        members = { "Ada@example.com" = "member", watcher = "guest" }
        groups = { Pilot = ["ada@example.com"] }
        [grants.notes]
        "group:pilot" = { expires_at = 2999-01-01 }
        "group:staff" = {}
        everyone = { expires_at = 2001-01-01 }
    "#;
    let (status, said) = apply(&auditor, file, &["--check"], &[]);
    assert_eq!(status, 2, "{said}");
    assert_contains(said, "+ grant of notes to group:pilot: expires_at = \"2999-01-01T00:00:00Z\"");
    assert_contains(applied(admin, file, &["--dry-run"]), "notes: 2 members, from nothing to 1.0.0");
    assert_eq!(ada.offers(), ["lint 1.0.0"]);

    assert_contains(applied(admin, file, &[]), "stays without --prune: grant of lint to everyone");
    assert_eq!(ada.offers(), ["lint 1.0.0", "notes 1.0.0"]);
    assert_eq!(
        [apply(&auditor, file, &["--check"], &[]).0, apply(&auditor, file, &["--check", "--prune"], &[]).0],
        [0, 2]
    );

    applied(admin, file, &["--prune"]);
    assert_eq!(apply(admin, file, &["--check", "--prune"], &[]).0, 0);
    // The admin spared themself, and is not in the file.
    assert_contains(apply(&auditor, file, &["--check", "--prune"], &[]).1, "admin@example.com");
    assert_eq!(admin.get("/plugins/lint/grants").ok()["items"], json!([]));
    let groups = admin.get("/groups").ok()["items"].take();
    assert_eq!(column(&groups, "name"), ["maintaining", "Pilot", "Staff"]);
    assert_eq!(
        [&groups[0]["members"], &groups[2]["members"]],
        [&json!(["ada@example.com"]), &json!(["dee@example.com"])]
    );
    let is_active = |name: &str| admin.get(&format!("/members/{name}@example.com")).ok()["active"] == true;
    assert_eq!(["admin", "dee", "leaver"].map(is_active), [true, true, false]);
    admin.get("/rules/kept").ok();

    // An old file brings nobody back.
    assert_contains(applied(admin, "members.\"leaver@example.com\" = \"admin\"", &[]), "the member is deactivated");
    assert!(!is_active("leaver"));
}

#[test]
fn a_mistake_has_its_line_and_a_suggestion_and_changes_nothing() {
    let server = Server::start();
    let admin = &server.admin;
    admin.publish(&Plugin::new("notes", "1.0.0"));
    admin.put("/groups/old", ()).ok();
    let before = dump(admin, &[]);
    for (rest, line, advice) in [
        ("[grant.notes]", 3, "Did you mean \"grants\"?"),
        ("[grants.notes]\neveryone = { chanel = \"beta\" }", 4, "Did you mean \"channel\"?"),
        ("[grants.notes]\n\"group:platfrom\" = {}", 4, "Did you mean \"platform\"?"),
        ("[grants.notes]\n\"group:old\" = {}", 4, "Add it under [groups]"),
        ("[collections.a]\nplugins = [\n\"ntoes\",\n]", 5, "Did you mean \"notes\"?"),
        ("[grants.notes]\n\neveryone = { version = \"3.0.0\" }", 5, "version"),
        ("[grants.notes]\neveryone = { expires_at = \"soon\" }", 4, "2030-01-31"),
        ("[members]\n\"admin@example.com\" = \"member\"", 4, "your own role"),
        ("[rules.a]\naction = \"block\"\nreason = \"Why\"", 3, "exactly one of"),
        ("[webhooks.a]\nurl_env = \"PLUGYARD_TOKEN\"", 4, "not starting with PLUGYARD_"),
        ("[mirrors.a]\nurl = \"https://127.0.0.1:9/a\"", 3, "--allowed-targets"),
        ("= 1", 3, "fix:"),
    ] {
        let (status, said) = apply(admin, &format!("[groups]\nplatform = []\n{rest}\n"), &["--prune"], &[]);
        assert_eq!(status, 1, "{said}");
        assert_contains(&said, &format!("acme.toml:{line}: error"));
        assert_contains(&said, advice);
    }
    assert_eq!(dump(admin, &[]), before);
}

#[test]
fn more_grants_than_one_statement_takes_are_each_stored_audited_and_announced() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    let names = ["lint", "notes", "vault"];
    for name in names {
        admin.publish(&Plugin::new(name, "1.0.0"));
    }
    admin.share("vault", "everyone");
    let receiver = Receiver::start();
    receiver.subscribe(&server, "/hook", &["--event", "grant"]);
    let groups = || (0..340).map(|number| format!("team-{number:03}"));
    let mut file = String::from_iter(groups().map(|group| format!("groups.{group} = []\n")));
    for name in names {
        file.extend(groups().map(|group| format!("grants.{name}.\"group:{group}\" = {{}}\n")));
    }
    file += "grants.vault.everyone = { version = \"1.0.0\", default = true, expires_at = \"2999-01-01T00:00:00Z\" }\n";

    applied(admin, &file, &[]);
    assert_eq!(apply(admin, &file, &["--check"], &[]).0, 0);
    let announced = server.sql(
        "select topic, action, subject, details->>'audience'
         from webhook_deliveries d
         join audit_entries e on e.id = entry_id
         order by d.id",
    );
    let announced = Vec::from_iter(announced.lines());
    assert_eq!(announced.len(), 3 * 340 + 1);
    assert!(announced.is_sorted() && announced.iter().all(|line| line.starts_with("grant|grant.put|")));
    assert_contains(receiver.received(1)[0].to_string(), "group:team-000");
}
