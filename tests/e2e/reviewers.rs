//! Reviewers and auditors who are no admins, and deciding on several versions at once.

use serde_json::{Value, json};

use crate::support::{NOTHING, Plugin, Server, Visitor, assert_contains, column, receiver::Receiver, run};

#[test]
fn a_group_reviews_several_at_once_and_gains_nothing_else() {
    let server = Server::start();
    let admin = &server.admin;
    admin.add_member("rae@example.com", "publisher", "install");
    let rae = server.operator_token("acme", "rae@example.com", "publish");
    admin.put("/groups/security", ()).ok();
    admin.put("/groups/security/members/rae@example.com", ()).ok();
    run(&mut admin.cli(&["duty", "add", "reviewer", "group:security"])).ok();
    admin.publish(&Plugin::new("quiet", "1.0.0"));
    admin.patch("", json!({ "review": "all" })).ok();
    for (name, version) in [("lint", "1.0.0"), ("lint", "1.1.0"), ("notes", "1.0.0"), ("spam", "1.0.0")] {
        admin.publish(&Plugin::new(name, version));
    }
    rae.publish(&Plugin::new("own", "1.0.0"));
    let queue = || column(&rae.get("/reviews").ok()["items"], "plugin");
    rae.get("/plugins/quiet").refused(404, "not_found");
    rae.get("/audit").refused(403, "forbidden");
    rae.put("/plugins/lint/grants/everyone", ()).refused(403, "forbidden");

    // One that cannot be decided stops them all.
    assert_contains(
        run(&mut rae.cli(&["review", "approve", "lint", "1.1.0", "own", "1.0.0"])).failure(),
        "another admin",
    );
    assert_eq!(queue(), ["lint", "lint", "notes", "spam", "own"]);
    run(&mut rae.cli(&["review", "approve", "lint", "1.1.0", "notes", "1.0.0"])).ok();
    assert_eq!(queue(), ["spam", "own"]);
    assert_eq!(admin.get("/plugins/lint/versions/1.0.0").ok()["state"], "superseded");
    assert_eq!(admin.offers(), ["lint 1.1.0", "notes 1.0.0", "quiet 1.0.0"]);

    let browser = Visitor::joining(&server.console().link_for(&rae.email));
    assert_contains(browser.read(""), "Review (2)");
    assert_contains(browser.read("/plugins/spam/versions/1.0.0/review"), "Approve");
    browser.submit("/admin/review", &[("version", "spam 1.0.0"), ("reason", "Not needed")]);
    assert_eq!(queue(), ["own"]);
    admin.delete("/groups/security/members/rae@example.com").ok();
    rae.get("/reviews").refused(403, "forbidden");
}

#[test]
fn the_audit_log_leaves_as_csv_as_json_lines_and_by_webhook() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    let receiver = Receiver::start();
    receiver.subscribe(&server, "/", &["--event", "audit"]);
    let auditor = server.member("aud", &[]);
    admin.put("/duties/auditor/member:aud@example.com", ()).ok();
    admin.put("/groups/crew", ()).ok();

    let lines = run(&mut auditor.cli(&["audit", "--format", "jsonl"])).ok();
    let entries: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(json!(entries), admin.get("/audit").ok()["items"]);
    let file = run(&mut auditor.cli(&["audit", "--format", "csv"])).ok();
    assert_contains(&file, "admin@example.com,1,duty.add,member:aud@example.com,");
    assert_eq!(file.lines().count(), entries.len() + 1);

    let sent = json!(receiver.received(5)).to_string();
    for action in ["member.add", "token.create", "duty.add", "group.create"] {
        assert_contains(&sent, action);
    }
    assert_eq!(auditor.offers(), NOTHING);
}
