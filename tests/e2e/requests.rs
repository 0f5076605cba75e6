//! Finding a listed plugin, asking, and being answered.

use serde_json::json;

use crate::support::{
    Client, NOTHING, Plugin, Server, Visitor, assert_contains, column,
    git_host::{GitHost, marketplace, plugin_saying},
    receiver::Receiver,
    run,
};

#[test]
fn a_member_finds_a_listed_plugin_asks_and_loads_it_once_approved() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    let receiver = Receiver::start();
    receiver.subscribe(&server, "/", &["--event", "request"]);
    let [ada, bo] = ["ada", "bo"].map(|name| server.member(name, &[]));
    let guest = admin.add_member("guest", "guest", "install");
    admin.add_member("mia@example.com", "publisher", "install");
    let mia = server.operator_token("acme", "mia@example.com", "publish");
    mia.publish(&Plugin::new("ledger", "3.1.4").skill_about("zebra", "Use to count zebras.", "Stripes."));
    mia.publish(&Plugin::new("skunkworks", "1.0.0"));
    run(&mut mia.cli(&["edit", "ledger", "--listed", "true"])).ok();

    // Its name, description and maintainers, and nothing else.
    let listed =
        json!([{ "name": "ledger", "description": "All about ledger.", "maintainers": ["member:mia@example.com"] }]);
    assert_eq!(ada.get("/plugins?q=ledger").ok(), json!({ "items": [], "next": null, "listed": listed }));
    assert_eq!([&ada.get("/plugins?q=zebra").ok()["listed"], &guest.get("/plugins").ok()["listed"]], [&json!(null); 2]);
    assert_eq!(ada.finds("zebras"), NOTHING);
    ada.get("/plugins/ledger/versions/3.1.4").refused(404, "not_found");
    let ask = |name: &str| ada.post("/requests", json!({ "plugin": name, "reason": "Why" })).refused(404, "not_found");
    assert_eq!(ask("skunkworks"), ask("absent"));
    let console = server.console();
    let [adas_browser, mias_browser] = [&ada, &mia].map(|member| Visitor::joining(&console.link_for(&member.email)));
    assert_contains(adas_browser.read(""), "You can ask for these 1 ledger");
    assert!(!adas_browser.read("/plugins/ledger").contains("3.1.4"));

    assert_contains(run(&mut ada.cli(&["list"])).ok(), "ledger: All about ledger.");
    for _ in 0..2 {
        assert_contains(
            run(&mut ada.cli(&["ask", "ledger", "--reason", "For the audit"])).ok(),
            "Request 1 for ledger is open.",
        );
    }
    assert_contains(receiver.received(1)[0]["body"].to_string(), "For the audit");
    assert_contains(mias_browser.read(""), "Requests (1)");
    assert_eq!(bo.get("/requests").ok()["items"], json!([]));
    ada.post("/requests/1/approve", ()).refused(403, "forbidden");

    mias_browser.submit("/requests/1", &[("verb", "approve"), ("note", "Enjoy")]);
    mia.post("/requests/1/decline", ()).refused(409, "request_closed");
    assert_eq!(column(&admin.get("/audit?action=grant.put").ok()["items"], "actor"), ["mia@example.com"]);
    assert_contains(adas_browser.read(""), "Requests (1)");
    assert_contains(adas_browser.read("/requests"), "Approved by mia@example.com: Enjoy");
    assert!(!adas_browser.read("").contains("Requests (1)"));
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(
            client.loaded_skills(&client.installed_by(&ada, &server, "ledger")),
            ["ledger:v3-1-4", "ledger:zebra"]
        );
    }

    bo.post("/requests", json!({ "plugin": "ledger", "reason": "Curious" })).expect(201);
    run(&mut mia.cli(&["request", "decline", "2", "--reason", "Finance only"])).ok();
    assert_contains(run(&mut bo.cli(&["request", "list"])).ok(), "declined by mia@example.com: Finance only");
    assert_eq!(bo.offers(), NOTHING);
}

#[test]
fn a_request_for_a_repository_becomes_a_mirror_in_one_step() {
    let server = Server::start_calling_loopback();
    let admin = &server.admin;
    let [ada, bo] = ["ada", "bo"].map(|name| server.member(name, &[]));
    let host = GitHost::start();
    let url =
        host.commit("up", "Begin", &marketplace(&["lint", "notes"].map(|name| (name, plugin_saying(name, "Hi.")))));
    ada.post("/requests", json!({ "url": url.replace("://", "://me:secret@"), "reason": "Why" }))
        .refused(400, "invalid_request");
    run(&mut ada.cli(&["ask", &url, "--only", "notes", "--reason", "For minutes"])).ok();
    assert_eq!(host.daemon.log(), "");

    run(&mut admin.cli(&["request", "approve", "1"])).ok();
    admin.mirror_at_rest();
    assert_eq!((ada.offers(), bo.offers()), (vec!["notes 1.0.0".into()], vec![]));
}

#[test]
fn an_approval_that_would_give_nothing_is_refused() {
    let server = Server::start();
    let admin = &server.admin;
    admin.publish(&Plugin::new("ledger", "1.0.0"));
    run(&mut admin.cli(&["edit", "ledger", "--listed", "true"])).ok();
    server.member("ada", &[]).post("/requests", json!({ "plugin": "ledger", "reason": "Why" })).expect(201);
    admin.post("/plugins/ledger/versions/1.0.0/recall", json!({ "reason": "Bad" })).ok();
    admin.post("/requests/1/approve", ()).refused(409, "version_unavailable");
    admin.publish(&Plugin::new("ledger", "1.0.1"));
    admin.post("/requests/1/approve", ()).ok();
}
