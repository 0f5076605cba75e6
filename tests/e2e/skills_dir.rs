//! `plugyard sync --skills-dir`, as the real Gemini CLI, OpenCode, Codex and Copilot CLI read it.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use regex::Regex;
use serde_json::json;

use crate::support::{
    Client, Home, NOTHING, Plugin, Server, assert_contains,
    clients::{node_modules, platform_build},
    column,
    plugin::skill_text,
    run,
    server::files_under,
};

fn folder(home: &Home) -> PathBuf {
    home.path().join(".agents/skills")
}

fn sync_into_folder(home: &Home) -> String {
    home.plugyard(&["sync", "--skills-dir", "~/.agents/skills"]).ok()
}

fn sorted(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

fn entries(home: &Home) -> Vec<String> {
    sorted(fs::read_dir(folder(home)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()))
}

fn in_gemini(home: &Home) -> Vec<String> {
    let mut gemini = home.command("node");
    gemini.arg(node_modules().join("@google/gemini-cli/bundle/gemini.js")).args(["skills", "list"]);
    let listed = run(gemini.env("GEMINI_API_KEY", "none").env("GEMINI_CLI_TRUST_WORKSPACE", "true")).ok();
    sorted(listed.lines().filter_map(|line| line.strip_suffix(" [Enabled]")).map(String::from))
}

fn in_opencode(home: &Home) -> Vec<String> {
    let listed =
        run(home.command(platform_build("", "opencode-").join("bin/opencode")).args(["debug", "skill"])).json();
    let own = listed.as_array().unwrap().iter().filter(|skill| skill["location"] != "<built-in>");
    sorted(column(&own.cloned().collect(), "name"))
}

#[test]
fn gemini_cli_and_opencode_load_each_skill_until_it_is_withdrawn() {
    let server = Server::start();
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    admin.publish_default("everyone", &Plugin::new("atlas", "1.0.0").skill("review").skill("mine"));
    let nameless = "---\r\ndescription: Use when there is no name.\r\n---\r\nText\r\n";
    admin
        .publish_for("everyone", &Plugin::new("notes", "2.0.0").skill("review").file("skills/bare/SKILL.md", nameless));
    admin.publish_for("everyone", &Plugin::new("unasked", "3.0.0"));
    let home = Home::new().has_clients(&[]).logged_in(&ada);
    Plugin::default().file("by-hand/SKILL.md", skill_text("mine")).write_to(&folder(&home));

    assert_contains(sync_into_folder(&home), "Skills folder: installed atlas@acme 1.0.0");
    home.plugyard(&["install", "notes"]).ok();
    let all = ["atlas-mine", "bare", "mine", "notes-review", "review", "v1-0-0", "v2-0-0"];
    assert_eq!(in_gemini(&home), all);
    assert_eq!(in_opencode(&home), all);
    assert_eq!(home.plugyard(&["sync"]).ok(), "");

    admin.delete("/plugins/atlas/grants/everyone").ok();
    assert_contains(home.plugyard(&["sync"]).ok(), "removed atlas@acme 1.0.0, which you are no longer given");
    let rest = ["bare", "mine", "review", "v2-0-0"];
    assert_eq!(in_gemini(&home), rest);
    assert_eq!(in_opencode(&home), rest);

    admin.revoke_token_of(&ada);
    home.plugyard(&["sync"]).failure();
    assert_eq!(entries(&home), ["by-hand"]);
}

#[test]
fn no_client_that_has_the_plugins_loads_a_skill_twice() {
    let server = Server::start();
    for name in ["atlas", "notes"] {
        let plugin = Plugin::default().skill("review").skill(&format!("{name}-only"));
        server
            .admin
            .publish_default("everyone", &plugin.json("plugin.json", json!({ "name": name, "version": "1.0.0" })));
    }
    let home = Home::new().has_clients(&[Client::Codex, Client::Claude, Client::Copilot]).logged_in(&server.admin);
    assert_contains(home.plugyard(&["sync", "--skills-dir", "~/.claude/skills"]).failure(), "each skill twice");
    sync_into_folder(&home);
    Plugin::default().file("by-hand/SKILL.md", skill_text("by-hand")).write_to(&folder(&home));

    let line = Regex::new(r"- (\S*(?:review|-only|by-hand)): ").unwrap();
    for codex in [Client::Codex, Client::OldestCodex] {
        let prompt = codex.run(&home, &["debug", "prompt-input"]).ok();
        let told = sorted(line.captures_iter(&prompt).map(|found| found[1].to_owned()));
        assert_eq!(told, ["atlas:atlas-only", "atlas:review", "by-hand", "notes:notes-only", "notes:review"]);
    }
    let listed = Client::Copilot.run(&home, &["skill", "list", "--json"]).json();
    let own = listed.as_array().unwrap().iter().filter(|skill| skill["source"] != "builtin");
    assert_eq!(
        sorted(column(&own.cloned().collect(), "name")),
        ["atlas-only", "by-hand", "notes-only", "notes-review", "review"]
    );
}

#[test]
fn it_changes_only_what_it_wrote_and_a_recall_is_confirmed() {
    let server = Server::start();
    let admin = &server.admin;
    let version = |number: &str| Plugin::new("notes", number).skill("write").executable("skills/write/bin/run", number);
    admin.publish_default("everyone", &version("1.0.0"));
    let home = Home::new().has_clients(&[]).logged_in(admin);
    let root = folder(&home);
    Plugin::default().file("v1-0-0", "a file in the way").write_to(&root);
    sync_into_folder(&home);
    assert_eq!(entries(&home), ["notes-v1-0-0", "v1-0-0", "write"]);
    assert_ne!(root.join("write/bin/run").metadata().unwrap().permissions().mode() & 0o100, 0);

    fs::remove_dir_all(root.join("notes-v1-0-0")).unwrap();
    home.plugyard(&["sync"]).ok();
    assert!(root.join("notes-v1-0-0/SKILL.md").exists());

    fs::write(root.join("write/my-notes.md"), "mine").unwrap();
    admin.publish(&version("2.0.0"));
    assert_contains(home.plugyard(&["sync"]).ok(), "moved notes@acme from 1.0.0 to 2.0.0");
    assert_eq!(fs::read_to_string(root.join("write/bin/run")).unwrap(), "2.0.0");

    // The bad version goes even though the good one cannot be fetched.
    let recall = "/plugins/notes/versions/2.0.0/recall";
    admin.post(recall, json!({ "reason": "It leaks" })).ok();
    let mut without_room = home.plugyard_command(&["sync"]);
    assert_contains(run(without_room.env("TMPDIR", home.path().join("absent"))).failure(), "Skills folder: notes@acme");
    assert_eq!(files_under(&root.join("write")), [root.join("write/my-notes.md")]);
    home.plugyard(&["sync"]).ok();
    assert_eq!(column(&admin.get(recall).ok()["items"], "progress"), ["confirmed"]);

    // A fork of a skill, and a link out of one, are the user's.
    run(home.command("cp").arg("-r").args([root.join("notes-write"), root.join("fork")])).ok();
    fs::remove_dir_all(root.join("notes-write/bin")).unwrap();
    symlink(root.join("fork/bin"), root.join("notes-write/bin")).unwrap();
    home.plugyard(&["sync", "--no-skills-dir"]).ok();
    assert_eq!(entries(&home), ["fork", "notes-write", "v1-0-0", "write"]);
    assert!(root.join("fork/bin/run").exists() && !root.join("notes-write/SKILL.md").exists());
}

#[test]
fn a_skill_at_a_plugins_root_is_no_plugin_in_the_folder_and_leaves_at_logout() {
    let server = Server::start();
    let lone = Plugin::default().file("SKILL.md", skill_text("lone")).file("reference.md", "More");
    server.admin.upload("?version=1.0.0", lone.tar_gz()).expect(201);
    server.admin.share("lone", "everyone");
    let home = Home::new().has_clients(&[]).logged_in(&server.admin);
    home.plugyard(&["sync", "--skills-dir", "~/.agents/skills", "--require", "lone"]).ok();
    let files = files_under(&folder(&home));
    let files = sorted(files.iter().map(|file| file.strip_prefix(folder(&home)).unwrap().display().to_string()));
    assert_eq!(files, ["lone/.plugyard.json", "lone/SKILL.md", "lone/agents/openai.yaml", "lone/reference.md"]);
    home.plugyard(&["logout", "--uninstall"]).ok();
    assert_eq!(entries(&home), NOTHING);
}
