//! What the pages show and their forms do.

use reqwest::Method;
use serde_json::json;

use crate::support::{NOTHING, Plugin, Server, Visitor, api::send, assert_contains, column, plugin::noise};

#[test]
fn a_feeds_url_is_the_catalog_in_a_browser() {
    let server = Server::start();
    let browse = |path| send(server.anonymous().request(Method::GET, path).header("accept", "text/html,*/*"));
    assert_contains(browse("/acme").words(), "Nothing here is public");
    assert_eq!(["/", "/acme.git", "/acme/"].map(|path| browse(path).location().to_owned()), ["/acme"; 3]);
    assert_contains(browse("/nowhere/else").words(), "There is no such workspace");
    assert_contains(server.console().get("/nothing").words(), "There is no such page");
}

#[test]
fn a_destructive_form_says_who_is_affected_and_waits() {
    let server = Server::start();
    let ada = server.member("ada", &["lab"]);
    let bo = server.member("bo", &["lab"]);
    let console = server.console();
    server.admin.publish_for("member:bo@example.com", &Plugin::new("notes", "1.0.0"));
    server.admin.share("notes", "group:lab");
    server.admin.publish_for("public", &Plugin::new("open", "1.0.0"));
    let audited = server.admin.get("/audit").ok();
    let loses = "lose notes 1.0.0 · 1 member ada@example.com";
    for (path, fields, said) in [
        ("/plugins/notes/unshare", &[("from", "group:lab")][..], loses),
        ("/admin/groups/lab/delete", &[], loses),
        ("/admin/groups/lab/remove", &[("email", "ada@example.com")], loses),
        ("/admin/members/ada@example.com", &[("active", "false")], loses),
        ("/admin/access", &[("was", "notes group:lab")], loses),
        ("/admin/settings", &[("display_name", "acme")], "lose open 1.0.0 · 2 members, and the public"),
    ] {
        assert_contains(console.post(path, fields).words(), said);
    }
    assert_eq!(server.admin.get("/audit").ok(), audited);
    assert_eq!(ada.offers(), ["notes 1.0.0", "open 1.0.0"]);

    assert_contains(console.submit("/admin/groups/lab/delete", &[]), "The group lab is deleted");
    assert_eq!((ada.offers().len(), bo.offers().len()), (1, 2));
}

#[test]
fn the_share_page_sets_terms_and_says_why() {
    let server = Server::start();
    let ada = server.member("ada", &["Lab"]);
    let console = server.console();
    server.member("bo", &[]);
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    server.admin.publish(&Plugin::new("notes", "2.0.0"));
    let page = console
        .submit("/plugins/notes/share", &[("audience", "lab"), ("target", "version:1.0.0"), ("expires", "2999-01-31")]);
    assert_contains(&page, "ada@example.com1.0.0group:Lab pinned to 1.0.0, until 2999-01-31");
    assert_contains(&page, "bo@example.com2.0.0everyone follows stable");
    assert_eq!(ada.offers(), ["notes 1.0.0"]);

    assert_contains(
        console.post("/plugins/notes/share", &[("audience", "lab")]).words(),
        "That replaces: Shared with group:Lab, pinned to 1.0.0",
    );
    console.post("/plugins/notes/share", &[("audience", "typo@example.com")]);
    let page = console.get("/plugins/notes/share");
    assert_contains(page.words(), "There is no member");
    assert_contains(page.text(), r#"name="audience" value="typo@example.com""#);
    assert!(!console.read("/plugins/notes/share").contains("There is no member"));
}

#[test]
fn the_matrix_changes_only_the_boxes_that_were_changed_and_all_or_none() {
    let server = Server::start();
    let ada = server.member("ada", &["Tech writers"]);
    let console = server.console();
    let admin = &server.admin;
    for name in ["a", "b", "c"] {
        admin.publish(&Plugin::new(name, "1.0.0"));
    }
    admin.put("/plugins/a/grants/everyone", json!({ "version": "1.0.0" })).ok();
    admin.share("b", "everyone");
    let boxes = [("was", "a everyone"), ("is", "a everyone"), ("was", "b everyone"), ("is", "c group:Tech writers")];
    assert_contains(console.submit("/admin/access", &[&boxes[..], &[("is", "c group:gone")]].concat()), "no group");
    assert_eq!(ada.offers(), ["a 1.0.0", "b 1.0.0"]);

    console.submit("/admin/access", &boxes);
    assert_eq!(ada.offers(), ["a 1.0.0", "c 1.0.0"]);
    assert_eq!(admin.get("/plugins/a/grants").ok()["items"][0]["version"], "1.0.0");
    assert_eq!(column(&admin.get("/audit?limit=2").ok()["items"], "action"), ["grant.remove", "grant.put"]);
}

#[test]
fn inviting_adds_everyone_or_nobody() {
    let server = Server::start();
    let console = server.console();
    server.admin.put("/groups/lab", ()).ok();
    let invite = |emails| console.post("/admin/invite", &[("emails", emails), ("role", "guest"), ("group", "lab")]);
    invite("ada@example.com\r\nbo.example.com");
    assert_contains(console.read("/admin/members"), "ada@example.com bo.example.com");
    assert_eq!(server.admin.get("/groups/lab").ok()["members"], json!([]));

    let page = invite("Ada <ada@example.com>; admin@example.com");
    assert_contains(page.words(), "keep the role that they have: admin@example.com");
    assert_contains(
        Visitor::joining(&page.find(r"(http\S+code=\w+)")).read("/account"),
        "Your role is guest. You are in lab.",
    );
}

#[test]
fn an_upload_waits_for_its_confirmation_on_any_server() {
    let server = Server::start();
    let console = server.console();
    let replica = server.replica();
    let refused = console.upload(b"not an archive");
    assert_eq!(refused.status, 422);
    server.assert_nothing_is_published();

    let form = console.stage(&Plugin::default().skill("lone").file("big", noise(1, 3 << 20)).under("lone").zip());
    assert_contains(console.get(&form).words(), "It cannot be published like this");
    let checked = console.post(&form, &[("version", "1.0.0")]).find(r#"name="publish" value="([^"]+)"#);
    let renamed = console.post(&form, &[("version", "1.0.0"), ("name", "oops"), ("publish", &checked)]);
    assert_contains(renamed.words(), "Nothing is published yet");
    assert_eq!(server.admin.offers(), NOTHING);

    let published = console.at(&replica.origin).post(&form, &[("version", "1.0.0"), ("publish", &checked)]);
    assert_contains(console.read(published.location().strip_prefix("/acme").unwrap()), "lone 1.0.0 is published");
    assert_eq!(server.stored_files().len(), 2);
    assert_eq!(console.post(&form, &[("publish", "true")]).status, 404);
}

#[test]
fn an_upload_past_the_limit_is_refused_with_a_page() {
    let server = Server::start_with(&["--max-archive", "1MiB"]);
    let refused = server.console().upload(&noise(1, 9 << 20));
    assert_contains(refused.words(), "The archive is larger than 1.0 MiB");
    server.assert_nothing_is_published();
}

#[test]
fn a_diff_has_new_powers_first_and_shows_what_is_invisible() {
    let server = Server::start();
    let hook = json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "make clean" }] }] } });
    server
        .admin
        .publish(&Plugin::new("notes", "1.0.0").file("a.txt", "one\ntwo\n").file("same.txt", "same").file("run", "x"));
    let later = Plugin::new("notes", "1.1.0")
        .file("a.txt", "one\nt\u{200b}wo\n")
        .file("same.txt", "same")
        .executable("run", "x");
    server.admin.publish(&later.json("hooks/hooks.json", hook).file("blob", [0, 1]));

    let page = server.console().read("/plugins/notes/diff?since=1.0.0&version=1.1.0");
    let parts = [
        "New powers Runs a hook on Stop each time the model finishes make clean",
        "1 one 2-two 2+tU+200Bwo",
        "blob added It is not a text file",
        "run changed executable",
    ];
    let places = parts.map(|part| page.find(part).unwrap_or_else(|| panic!("no {part:?} in {page}")));
    assert!(places.is_sorted() && !page.contains("same.txt"));
    assert_eq!(server.console().read("/plugins/notes/diff?version=1.1.0"), page);
    assert_contains(server.console().read("/plugins/notes/diff?version=1.1.0&since="), "same.txt added");

    let diff = server.admin.get("/plugins/notes/versions/1.0.0/diff?since=1.1.0&path=a.txt").ok();
    assert_eq!(column(&diff["powers"]["removed"], "kind"), ["hook", "executable"]);
    server.admin.publish(&Plugin::new("notes", "2.0.0").file("a.txt", "1\n".repeat(400_000)));
    assert_eq!(
        server.admin.get("/plugins/notes/versions/2.0.0/diff?path=a.txt").ok()["files"][0]["omitted"],
        "too_large"
    );
    assert_eq!(diff["files"][0]["hunks"][0][2], json!({ "old": null, "new": 2, "text": "two" }));
}

#[test]
fn a_readmes_images_and_links_lead_to_its_files() {
    let server = Server::start();
    let readme = "\u{feff}# Notes\r\n![Chart](./art/a%20b.png) [More](docs/more.md)";
    let plugin = Plugin::new("notes", "1.0.0+b.1").file("README.md", readme).file("art/a b.png", noise(1, 99));
    server.admin.publish_for("public", &plugin.file("docs/more.md", "*Much* more"));
    let visitor = Visitor::new(&server.origin, "acme");
    let page = visitor.get("/plugins/notes");
    assert_contains(page.text(), r#"<h2 id="text-notes">Notes</h2>"#);
    let image = visitor.get(&page.find(r#"src="/acme([^"]+)" alt="Chart""#));
    assert_eq!((&image.headers["content-type"], &image.body), (&"image/png".parse().unwrap(), &noise(1, 99)));
    assert_contains(visitor.get(&page.find(r#"href="/acme([^"]+)"[^>]*>More"#)).text(), "<em>Much</em> more");
}

#[test]
fn viewing_as_a_member_shows_their_catalog_and_is_audited() {
    let server = Server::start();
    server.member("ada", &["lab"]);
    server.admin.publish_for("group:lab", &Plugin::new("notes", "1.0.0"));
    server.admin.publish(&Plugin::new("unshared", "1.0.0"));
    let console = server.console();
    let catalog = console.submit("/view-as", &[("email", "ada@example.com")]);
    assert!(
        catalog.contains("viewing as ada@example.com") && catalog.contains("notes") && !catalog.contains("unshared")
    );
    assert_eq!(server.admin.get("/audit?action=member.view_as").ok()["items"][0]["actor"], "admin@example.com");
    console.submit("/view-as", &[]);
    assert_contains(console.read(""), "unshared");
}

#[test]
fn the_audit_log_is_filtered_and_exported_whole() {
    let server = Server::start();
    let console = server.console();
    server.admin.put("/groups/lab", ()).ok();
    server.sql(
        "insert into audit_entries (workspace_id, at, actor, action, subject, details)
         select id, '2020-02-02 23:59Z', 'operator', 'old.thing', '=1+1', '{}' from workspaces, generate_series(1, 2345)",
    );
    let page = console.read("/admin/audit?actor=&action=group&subject=&from=2021-01-01&to=");
    assert!(page.contains("group:lab") && !page.contains("old.thing") && !page.contains("member.add"), "{page}");
    let file = console.get("/admin/audit.csv?from=2020-02-02&to=2020-02-02").text();
    assert_eq!(file.lines().count(), 2346);
    assert!(file.lines().skip(1).all(|line| line.ends_with(",operator,,old.thing,'=1+1,{}")));
}
