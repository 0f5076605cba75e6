//! The real Copilot CLI by itself. `sync.rs` and `moving.rs` drive it through `plugyard sync`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    Client, Home, Installation, NOTHING, Plugin, Server, assert_contains, column,
    plugin::{CLAUDE_MANIFEST, noise},
    released, run,
};

const MARKETPLACE: &str = ".github/plugin/marketplace.json";

fn update_all(home: &Home) -> Vec<String> {
    Client::Copilot.run(home, &["plugin", "update", "--all"]).ok();
    Client::Copilot.loaded_skills(home)
}

#[test]
fn what_is_withdrawn_or_revoked_stops_loading_and_returns_when_shared_again() {
    let mut server = Installation::new().with([("PLUGYARD_INLINE_SIZE", "20kB")]).start(&[]);
    let admin = server.admin.clone();
    let ada = server.member("ada", &[]);
    admin.publish_for("everyone", &Plugin::new("atlas", "1.0.0").file("data.bin", noise(1, 40_000)));
    // Codex is not offered this one.
    let manifest = json!({ "name": "crew", "version": "1.0.0" });
    let agent = "---\nname: helper\ndescription: Helps.\n---\nHelp.\n";
    admin.publish_for("everyone", &Plugin::default().json(CLAUDE_MANIFEST, manifest).file("agents/helper.md", agent));
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let commit = ada.feed_commit();
    let home = Client::Copilot.installed_by(&ada, &server, "atlas");
    Client::Copilot.install(&home, "crew");
    Client::Copilot.install(&home, "notes");
    let agent_file = home.path().join(".copilot/installed-plugins/acme/crew/agents/helper.md");
    assert!(agent_file.exists());
    // A server that finds the plugins on record already builds the same feed.
    server.stop(Signal::SIGTERM);
    server.start_again();
    assert_eq!(ada.feed_commit(), commit);

    admin.publish(&Plugin::new("notes", "2.0.0"));
    admin.delete("/plugins/atlas/grants/everyone").ok();
    admin.delete("/plugins/crew/grants/everyone").ok();
    assert_eq!(update_all(&home), ["notes:v2-0-0"]);
    assert!(!agent_file.exists());
    admin.share("atlas", "everyone");
    assert_eq!(update_all(&home), ["atlas:v1-0-0", "notes:v2-0-0"]);
    admin.revoke_token_of(&ada);
    assert_eq!(update_all(&home), NOTHING);
}

#[test]
fn an_existing_workspace_keeps_its_feeds_until_an_admin_turns_it_on() {
    let (server, _) = released::restore_reachable();
    let admin = &server.admin;
    assert_eq!(admin.get("").ok()["clients"], json!({ "codex": true, "claude": true, "copilot": false }));
    let before = admin.feed_commit();
    let home = Home::new().has_clients(&[Client::Copilot]).logged_in(admin);
    assert_contains(home.plugyard(&["status"]).ok(), "is not served by this workspace");
    assert!(!home.clone(&server.feed_url()).path.join(MARKETPLACE).exists());
    assert!(!server.console().paste("").contains("copilot plugin"));

    let asked = server.console().post("/admin/settings", &[("display_name", "Acme"), ("copilot", "true")]);
    assert_contains(asked.words(), "Codex reinstalls its plugins once");
    assert_contains(run(&mut admin.cli(&["workspace", "--clients", "copilot"])).failure(), "codex and claude");
    assert_eq!(admin.feed_commit(), before);

    run(&mut admin.cli(&["workspace", "--clients", "codex,claude,copilot"])).ok();
    assert_eq!(
        admin.get("/audit").ok()["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["details"]["clients"].is_array())
            .count(),
        1
    );
    let listed = column(&home.clone(&server.feed_url()).json(MARKETPLACE)["plugins"], "name");
    assert!(listed.contains(&"handbook".into()), "a version from before the upgrade is offered: {listed:?}");
    home.plugyard(&["install", "handbook"]).ok();
    assert!(Client::Copilot.loaded_skills(&home).iter().any(|skill| skill.starts_with("handbook:")));
}

#[test]
fn the_verdict_names_what_does_not_load_and_nothing_uninspected_is_served() {
    let server = Server::start();
    let servers = |name: &str| json!({ "mcpServers": { name: { "command": "true" } } });
    let plugin = Plugin::default()
        .json(CLAUDE_MANIFEST, json!({ "name": "mixed", "version": "1.0.0", "skills": ["./listed"] }))
        .skill("usual")
        .skill("fine")
        .skill_about("wordy", &"Very long. ".repeat(100), "Text")
        .renamed(|path| path.replace("skills/fine", "listed/fine").replace("skills/wordy", "listed/wordy"))
        .file("listed/loose/SKILL.md", "---\nname: loose\ndescription: Use when: asked\n---\nText\n")
        .json(".mcp.json", servers("shown"))
        .json(".github/mcp.json", servers("unseen"))
        .json(".plugin/plugin.json", json!({ "name": "mixed", "mcpServers": servers("unseen")["mcpServers"] }));
    let report = server.admin.publish_for("everyone", &plugin);
    let left_out = [
        "skills (loose): their front matter is not strict YAML; quote each value that has a colon",
        "skills (usual): they lie where Copilot CLI does not look",
        "skills (wordy): their descriptions are longer than 1,024 characters",
    ];
    assert_eq!(report["verdicts"]["copilot"]["left_out"], json!(left_out));
    let skills = report["contents"]["skills"].as_array().unwrap();
    let loading: Value = skills.iter().filter(|skill| skill["loads_in"]["copilot"] == true).cloned().collect();
    assert_eq!(column(&loading, "name"), ["fine"]);

    let home = Client::Copilot.installed_by(&server.admin, &server, "mixed");
    assert_eq!(Client::Copilot.loaded_skills(&home), ["mixed:fine"]);
    let listed = Client::Copilot.run(&home, &["mcp", "list"]).ok();
    assert!(listed.contains("shown") && !listed.contains("unseen"), "{listed}");
}

#[test]
fn plain_and_grouped_skills_both_load_also_in_a_trial() {
    let server = Server::start();
    let grouped = "---\nname: tax\ndescription: Use for taxes.\n---\nAdd up.\n";
    let plugin = Plugin::new("books", "1.0.0").file("skills/finance/tax/SKILL.md", grouped);
    server.admin.publish_for("everyone", &plugin);
    for client in [Client::Copilot, Client::Claude] {
        let mut skills = client.loaded_skills(&client.installed_by(&server.admin, &server, "books"));
        skills.sort();
        assert_eq!(skills, ["books:tax", "books:v1-0-0"], "{client:?}");
    }

    let home = Home::new().has_clients(&[Client::Copilot]);
    plugin.write_to(&home.project());
    assert_contains(home.plugyard(&["try", ".", "--", "skill", "list"]).ok(), "Use for taxes.");
    assert_eq!(Client::Copilot.loaded_skills(&home), NOTHING);
}
