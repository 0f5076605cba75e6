//! A plain member's way from `init` to a colleague's client, and the loop of an author with many plugins.

use std::fs;

use serde_json::json;

use crate::support::{
    Client, Home, Plugin, Server, assert_contains, column,
    git_host::{marketplace, plugin_saying},
    plugin::skill_text,
    run,
    server::files_under,
    write_program,
};

#[test]
fn a_plain_member_goes_from_init_to_a_colleague_loading_their_skill() {
    let server = Server::start();
    let admin = &server.admin;
    let installer = server.member("ada", &["crew"]);
    let bo = server.member("bo", &["others"]);
    let laptop = Home::new().logged_in(&installer);
    laptop.plugyard(&["init", "recap"]).ok();
    assert_contains(laptop.plugyard(&["init", "recap"]).failure(), "already");
    assert_contains(laptop.plugyard(&["check", "recap", "--deny", "warnings"]).ok(), "Passed");
    let publish = ["publish", "recap", "--bump", "--share", "member:bo@example.com"];
    assert_contains(laptop.plugyard(&publish).failure(), "--scope publish");

    let publisher = server.operator_token("acme", &installer.email, "publish");
    laptop.try_login(&publisher.url(), &publisher.token).ok();
    assert_contains(laptop.plugyard(&publish).failure(), "let any member publish");
    admin.patch("", json!({ "member_publishing": true })).ok();
    assert_contains(laptop.plugyard(&publish).ok(), "Published recap 0.1.0");
    let again = laptop.plugyard(&publish).ok();
    assert!(again.contains("published already") && again.contains("plugyard show recap"), "{again}");
    assert_contains(laptop.plugyard(&["show", "recap"]).ok(), "stable");
    assert_contains(
        laptop.plugyard(&["publish", "recap", "--bump", "--channel=beta"]).ok(),
        "channel recap beta 0.1.0",
    );

    let colleague = Home::new().logged_in(&bo);
    colleague.plugyard(&["sync", "--require", "recap"]).ok();
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&colleague), ["recap:recap"]);
    }
    fs::write(
        laptop.project().join("recap/CHANGELOG.md"),
        "\u{feff}# Changes\r\n## Unreleased\r\n- It is **brief**.\r\n",
    )
    .unwrap();
    assert_contains(laptop.plugyard(&publish).ok(), "Published recap 0.1.1");
    assert_contains(colleague.plugyard(&["sync"]).ok(), "New in recap 0.1.1:\n  - It is **brief**.");
    let page = server.console().get("/plugins/recap");
    assert_contains(page.text(), "It is <strong>brief</strong>");
    assert_contains(page.text(), r#"href="mailto:ada@example.com""#);

    // Her own group is hers to share with, and the rest needs a request.
    laptop.plugyard(&["share", "recap", "group:crew"]).ok();
    for wider in ["grants/everyone", "grants/group:others", "maintainers/group:others"] {
        publisher.put(&format!("/plugins/recap/{wider}"), ()).refused(403, "request_needed");
    }
    laptop.plugyard(&["ask", "recap", "--for", "everyone", "--reason", "All want it"]).ok();
    publisher.post("/requests/1/approve", ()).refused(403, "forbidden");
    admin.post("/requests/1/approve", ()).ok();
    assert_eq!(server.member("cy", &[]).offers(), ["recap 0.1.1"]);

    // The machine's own token was never touched, and outlives the other.
    assert_eq!(laptop.files_with(&publisher.token).len(), 1);
    admin.revoke_token_of(&publisher);
    laptop.plugyard(&["sync"]).ok();
    assert_contains(laptop.plugyard(&["list"]).ok(), "recap");

    admin.delete("/members/ada@example.com").ok();
    assert_contains(run(&mut admin.cli(&["list", "--unmaintained"])).ok(), "recap   member:ada@example.com");
    let owners = column(&admin.get("/tokens").ok()["items"], "member");
    assert!(owners.contains(&bo.email) && !owners.contains(&installer.email), "{owners:?}");
}

#[test]
fn a_bare_skill_gets_its_versions_and_meets_review() {
    let server = Server::start();
    let admin = &server.admin;
    admin.patch("", json!({ "member_publishing": true, "review": "new-powers" })).ok();
    let author = admin.add_member("author", "member", "publish");
    let home = Home::new();
    let folder = home.path().join(".claude/skills/foo");
    let publish = |text: &str, flags: &[&str]| {
        Plugin::default().file("SKILL.md", skill_text("foo") + text).write_to(&folder);
        run(author.cli(&["publish", "--json"]).arg(&folder).args(flags)).json()
    };
    assert_eq!(publish("", &[])["version"], "0.1.0");
    assert_eq!(publish("More.", &["--notes", "Longer"])["version"], "0.1.1");
    assert_eq!(author.get("/plugins/foo/versions/0.1.1").ok()["notes"], "Longer");
    let held = publish("Run `npx left-pad`.", &["--bump", "minor"]);
    assert_eq!([&held["version"], &held["state"]], ["0.2.0", "held"]);
}

#[test]
fn a_trial_loads_the_plugin_and_leaves_nothing_of_it() {
    for client in [Client::Codex, Client::Claude] {
        let home = Home::new().has_clients(&[client]);
        let elsewhere = Home::new();
        let hooks = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "true" }] }] } });
        Plugin::new("draft", "1.0.0")
            .skill("fresh-idea")
            .json("hooks/hooks.json", hooks)
            .write_to(&elsewhere.project());
        let settings = home.path().join(".codex/config.toml");
        fs::write(&settings, "model = \"mine\"\n").unwrap();
        let arguments: &[&str] = match client {
            Client::Claude => &["-p", "/usage", "--output-format", "stream-json", "--verbose"],
            _ => &["debug", "prompt-input"],
        };
        let said = run(home.plugyard_command(&["try"]).arg(elsewhere.project()).arg("--").args(arguments)).ok();
        assert_contains(said, "draft:fresh-idea");
        assert_eq!(client.loaded_skills(&home), [""; 0]);
        assert_eq!(fs::read_to_string(settings).unwrap(), "model = \"mine\"\n");
        let left = files_under(home.path()).into_iter().filter(|path| path.to_string_lossy().contains("draft"));
        assert_eq!(left.count(), 0);
        assert!(!home.path().join(".claude/plugins/data/draft-inline").exists());
    }
}

#[test]
fn a_trial_names_the_client_that_does_not_start() {
    let home = Home::new();
    Plugin::new("draft", "1.0.0").write_to(&home.project());
    let broken = home.path().join("claude");
    write_program(&broken, "#!/no/such/interpreter\n");
    let said = run(home.plugyard_command(&["try", ".", "--client", "claude"]).env("PATH", home.path())).failure();
    assert_contains(said, &format!("cannot start {}", broken.display()));
    let said = run(home.plugyard_command(&["try", ".", "--client", "codex"]).env("PATH", home.path())).failure();
    assert!(said.contains("codex is not on the PATH") && !said.contains("Starting"), "{said}");
}

#[test]
fn a_monorepo_is_checked_and_only_what_changed_is_published() {
    let server = Server::start();
    let home = Home::new();
    let write = |text| {
        marketplace(&[("lint", plugin_saying("lint", "Hi.")), ("notes", plugin_saying("notes", text))])
            .write_to(&home.project())
    };
    let cli = |arguments: &[&str]| run(server.admin.cli(arguments).current_dir(home.project()));
    let statuses = |flags: &[&str]| column(&cli(&[&["publish", "--json"], flags].concat()).json()["plugins"], "status");
    write("See /Users/ada/notes.");
    assert_contains(
        cli(&["check", "--deny", "warnings"]).failure(),
        "notes/skills/guide/SKILL.md:5: warning[absolute_path]",
    );
    assert_eq!(statuses(&[]), ["published", "published"]);

    write("Hello.");
    cli(&["check", "--deny", "warnings"]).ok();
    assert_contains(cli(&["publish"]).failure(), "--bump");
    assert_eq!(statuses(&["--bump", "--channel", "beta"]), ["unchanged", "published"]);
    assert_eq!(server.admin.get("/plugins/notes").ok()["channels"], json!({ "beta": "1.0.1", "stable": "1.0.0" }));
}
