//! Who has what, and what it costs them.

use serde_json::json;

use crate::support::{Actor, Plugin, Server, assert_contains, column, run};

#[test]
fn members_are_counted_by_the_version_that_they_fetched() {
    let server = Server::start();
    let admin = &server.admin;
    let [ada, bo, _] = ["ada", "bo", "cy"].map(|name| server.member(name, &[]));
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let desktop = admin.token_for("ada@example.com", json!({ "name": "=desktop" }));
    let _ = [&ada, &bo, &desktop].map(Actor::offers);
    admin.publish(&Plugin::new("notes", "2.0.0"));
    ada.offers();

    let tally = [("2.0.0".into(), 1), (json!("1.0.0"), 2), (json!(null), 2)];
    let tally = tally.map(|(version, members)| json!({ "version": version, "members": members, "confirmed": 0 }));
    assert_eq!(admin.get("/plugins/notes/usage").ok()["versions"], json!(tally));
    assert_contains(run(&mut admin.cli(&["usage", "notes", "--csv"])).ok(), "ada@example.com,'=desktop,1.0.0,");
    assert_contains(
        server.console().read("/plugins/notes/usage"),
        "2.0.0 1 member 1.0.0 2 members Not fetched 2 members",
    );
}

#[test]
fn machines_are_stale_cut_off_or_never_connected() {
    let server = Server::start();
    let admin = &server.admin;
    let [ada, bo, cy, di] = ["ada", "bo", "cy", "di"].map(|name| server.member(name, &[]));
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let _ = [&ada, &bo, &cy, &di].map(Actor::offers);
    [&cy, &di].into_iter().for_each(|member| admin.revoke_token_of(member));
    di.offers();
    admin.get("/machines").ok();
    server.sql("update tokens set synced_at = now() - interval '15 days' from members m where m.id = member_id and email like 'bo@%'");

    let machines = admin.get("/machines").ok()["items"].take();
    assert_eq!(
        column(&machines, "member"),
        ["cy", "bo", "di", "admin", "ada"].map(|name| format!("{name}@example.com"))
    );
    assert_eq!(column(&machines, "health"), ["cut_off", "stale", "disconnected", "never_connected", "in_step"]);
    assert!(!run(&mut admin.cli(&["machines", "--stale-days", "20"])).ok().contains("Stale"));
}

#[test]
fn a_poll_writes_nothing_and_still_counts_as_a_sync() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    ada.offers();
    let last_sync = || server.admin.get("/members/ada@example.com/tokens").ok()["items"][0]["synced_at"].take();
    let next_transaction = || server.sql("select pg_snapshot_xmax(pg_current_snapshot())").parse::<u64>().unwrap();
    let synced = last_sync();
    let before = next_transaction();
    for _ in 0..50 {
        ada.feed_commit();
        ada.offers();
    }
    // A batch of last uses, or Postgres's own upkeep, may fall in between.
    assert!(next_transaction() - before < 20);
    assert_ne!(last_sync(), synced);
}

fn skilled(name: &str, description: &str) -> Plugin {
    Plugin::new(name, "1.0.0")
        .file("skills/a/SKILL.md", format!("---\nname: {name}\ndescription: {description}\n---\nGo."))
}

#[test]
fn the_budget_adds_up_ranks_and_warns_of_a_default_that_overfills_it() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &["lab"]);
    let console = server.console();
    let plugins = [
        skilled("large", &"Draws charts of quarterly sales figures. ".repeat(20)),
        skilled("medium", "Reviews a pull request for bugs, security problems and missing tests."),
        skilled("small", "Review pull requests for security problems and bugs."),
    ];
    let costs = plugins.map(|plugin| {
        let skills = admin.publish_for("group:lab", &plugin)["contents"]["skills"].take();
        skills.as_array().unwrap().iter().map(|skill| skill["list_tokens"].as_u64().unwrap()).sum::<u64>()
    });

    let budget = ada.get("/budget/member:me").ok();
    assert_eq!((&budget["limit"], &budget["total"]), (&json!(5440), &json!(620 + costs.iter().sum::<u64>())));
    assert_eq!(column(&budget["plugins"], "name"), ["large", "medium", "small"]);
    assert!(budget["overlaps"].as_array().unwrap().contains(&json!(["medium:medium", "small:small"])));
    assert!(!budget["overlaps"].to_string().contains("large:large"));
    assert_eq!(admin.get("/budget/group:lab").ok(), budget);
    assert_eq!(admin.get("/budget/group:lab?defaults=true").ok()["total"], 620);

    run(&mut admin.cli(&["workspace", "--skill-budget", &format!("tokens:{}", 620 + costs[0])])).ok();
    assert_eq!(
        admin.put("/plugins/large/grants/group:lab", json!({ "default": true })).ok()["impact"]["warnings"],
        json!([])
    );
    let question = console.post("/plugins/small/share", &[("audience", "lab"), ("default", "true")]).words();
    assert_contains(
        question,
        &format!("1 member (ada@example.com) would take up to {} tokens", 620 + costs[0] + costs[2]),
    );
    assert_contains(console.read("/budget/group:lab"), "Over the budget");
    assert_contains(run(&mut ada.cli(&["budget"])).ok(), "over the budget");
}
