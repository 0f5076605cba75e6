//! `plugyard project` and `plugyard sync --locked`, with the real clients.

use std::{fs, net::TcpListener, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    Actor, Client, Home, NOTHING, Plugin, Ran, Server, assert_contains, column,
    plugin::{CLAUDE_MANIFEST, noise},
    run,
};

const LOCKED: [&str; 2] = ["sync", "--locked"];
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX_SETTINGS: &str = ".codex/config.toml";

fn needing_lib(name: &str, version: &str, range: &str) -> Plugin {
    let needs = json!([{ "name": "lib", "version": range }]);
    Plugin::new(name, version).json(CLAUDE_MANIFEST, json!({ "name": name, "version": version, "dependencies": needs }))
}

/// As a CI job runs it: with two variables, and no login.
fn job(home: &Home, member: &Actor, arguments: &[&str]) -> Ran {
    run(home.plugyard_command(arguments).env("PLUGYARD_URL", member.url()).env("PLUGYARD_TOKEN", &member.token))
}

#[track_caller]
fn assert_both_load(home: &Home, skills: &[&str]) {
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(home), skills, "{client:?}");
    }
}

#[test]
fn two_fresh_homes_load_the_locked_set_after_newer_versions_were_published() {
    let server = Server::start_with(&["--inline-size", "20kB"]);
    let ada = server.member("ada", &[]);
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        server.admin.publish_for("everyone", &Plugin::new("lib", version).file("data.bin", noise(1, 40_000)));
    }
    server.admin.publish_for("everyone", &needing_lib("app", "1.0.0", "^1.0.0"));
    let author = Home::new().logged_in(&ada);
    let claude_settings =
        "\u{feff}{\r\n\t\"model\": \"opus\",\r\n\t\"enabledPlugins\": {\r\n\t\t\"x@y\": false\r\n\t}\r\n}\r\n";
    let codex_settings = "# Ours.\r\nmodel_verbosity = \"low\" # terse\r\n";
    author.write(CLAUDE_SETTINGS, claude_settings);
    author.write(CODEX_SETTINGS, codex_settings);
    author.git(&["init"]).ok();
    assert_contains(author.plugyard(&["project", "add", "app"]).ok(), "Locked app 1.0.0.\nLocked lib 1.1.0.");
    assert_eq!(author.read("plugyard.toml"), "workspace = \"acme\"\n\n[plugins]\napp = \"^1.0.0\"\n");
    author.plugyard(&LOCKED).ok();
    assert!(author.read(CLAUDE_SETTINGS).starts_with(claude_settings.strip_suffix("\r\n\t}\r\n}\r\n").unwrap()));
    assert!(author.read(CODEX_SETTINGS).starts_with(codex_settings));
    author.git(&["add", "."]).ok();
    author.git(&["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Lock"]).ok();

    server.admin.publish(&Plugin::new("lib", "1.2.0"));
    server.admin.publish(&needing_lib("app", "1.1.0", "^1.0.0"));
    let builder = server.member("builder", &[]);
    let cloned = Home::new();
    cloned.git(&["clone", author.project().to_str().unwrap(), "."]).ok();
    let bare = Home::new();
    for file in ["plugyard.toml", "plugyard.lock"] {
        bare.write(file, &format!("\u{feff}{}", author.read(file).replace('\n', "\r\n")));
    }
    for home in [&cloned, &bare] {
        assert_contains(job(home, &builder, &LOCKED).ok(), "has its 2 locked plugins");
        assert_both_load(home, &["app:v1-0-0", "lib:v1-1-0"]);
        assert!(home.files_with(&builder.token).is_empty());
    }
    assert_eq!(cloned.git(&["status", "--porcelain"]).ok(), "");
    assert_both_load(&cloned.in_folder("elsewhere"), &NOTHING);

    assert_contains(author.plugyard(&["project", "update", "app"]).ok(), "Moved app from 1.0.0 to 1.1.0.\nCommit");
    assert_contains(author.plugyard(&["project", "remove", "app"]).ok(), "Removed app.\nRemoved lib.");
    author.plugyard(&LOCKED).ok();
    assert_eq!(author.read(CLAUDE_SETTINGS), claude_settings);
    assert_eq!(author.read(CODEX_SETTINGS), codex_settings);
}

#[test]
fn projects_hold_their_own_versions_and_keep_their_data() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    // Each start of its server leaves a line in the plugin's data.
    let diary = json!({ "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/start.sh", "${CLAUDE_PLUGIN_DATA}"] });
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        let script = format!("mkdir -p \"$1\"; echo ran-{version} >> \"$1/diary\"\n");
        let plugin = Plugin::new("notes", version).json(".mcp.json", json!({ "mcpServers": { "diary": diary } }));
        server.admin.publish_default("everyone", &plugin.file("start.sh", script));
    }
    server.admin.publish_default("everyone", &Plugin::new("own", "1.0.0"));
    let first = Home::new().logged_in(&ada);
    first.plugyard(&["sync"]).ok();
    let second = first.in_folder("second");
    second.write("plugyard.toml", "exclusive = true\n");
    for (project, wanted) in [(&first, "notes@1"), (&second, "notes@~2.0")] {
        project.plugyard(&["project", "add", wanted]).ok();
        project.plugyard(&LOCKED).ok();
    }
    first.plugyard(&["sync"]).ok();
    assert_both_load(&first, &["notes:v1-0-0", "own:v1-0-0"]);
    assert_both_load(&second, &["notes:v2-0-0"]);
    assert_both_load(&first.in_folder("elsewhere"), &["notes:v3-0-0", "own:v1-0-0"]);
    let holders = server.admin.get("/plugins/notes/usage").ok()["items"].take();
    let holder = holders.as_array().unwrap().iter().find(|holder| holder["member"] == ada.email).unwrap();
    assert_eq!(holder["confirmed"], json!(["1.0.0", "2.0.0", "3.0.0"]));

    Client::Codex.run_a_turn(&first);
    first.plugyard(&["project", "add", "notes@3"]).ok();
    first.plugyard(&LOCKED).ok();
    Client::Codex.run_a_turn(&first);
    assert_both_load(&first, &["notes:v3-0-0", "own:v1-0-0"]);
    let diaries = first.files_with("ran-1.0.0");
    assert_eq!(diaries.len(), 2, "one for each client, and no file of the plugin: {diaries:?}");
    for diary in diaries {
        assert_contains(fs::read_to_string(diary).unwrap(), "ran-3.0.0");
    }

    first.git(&["init"]).ok();
    let inner = first.in_folder("project/inner");
    for file in ["plugyard.toml", "plugyard.lock"] {
        inner.write(file, &second.read(file));
    }
    assert_contains(inner.plugyard(&LOCKED).failure(), "Codex: notes loads twice");
}

#[test]
fn data_follows_a_moved_project_and_what_stays_behind_is_named() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    for version in ["1.0.0", "2.0.0"] {
        server.admin.publish_for("everyone", &Plugin::new("notes", version));
    }
    let home = Home::new().has_clients(&[Client::Claude]).logged_in(&ada);
    let lock = |project: &Home, wanted: &str| {
        project.plugyard(&["project", "add", wanted]).ok();
        let warnings = project.plugyard(&["sync", "--locked", "--json"]).json()["warnings"].to_string();
        let settings = project.read(CLAUDE_SETTINGS);
        let marketplace = settings.split(['@', '"']).find(|word| word.starts_with("acme-lock-")).unwrap();
        (home.path().join(format!(".claude/plugins/data/notes-{marketplace}")), warnings)
    };
    let [before, moved, other] = ["before", "moved", "other"].map(|name| home.in_folder(name));
    let (first_data, _) = lock(&before, "notes@1");
    lock(&other, "notes@1");
    fs::create_dir_all(&first_data).unwrap();
    fs::write(first_data.join("diary"), "Monday").unwrap();

    fs::rename(before.project(), moved.project()).unwrap();
    let (second_data, _) = lock(&moved, "notes@2");
    assert_eq!(fs::read_to_string(second_data.join("diary")).unwrap(), "Monday");
    let (_, warnings) = lock(&other, "notes@2");
    assert_contains(warnings, &format!("What the project had stays in {}", first_data.display()));
}

#[test]
fn a_sync_takes_a_recalled_version_out_of_every_project_and_the_reports_follow() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    for (version, text) in [("1.0.0", "Fine"), ("1.1.0", "the-bad-bytes")] {
        server.admin.publish_for("everyone", &Plugin::new("notes", version).file("README.md", text));
    }
    server.admin.publish_for("everyone", &Plugin::new("lib", "1.0.0"));
    let home = Home::new().logged_in(&ada);
    home.plugyard(&["project", "add", "notes@^1", "lib"]).ok();
    home.plugyard(&LOCKED).ok();
    let recall = "/plugins/notes/versions/1.1.0/recall";
    let progress = || column(&server.admin.get(recall).ok()["items"], "progress");
    server.admin.post(recall, json!({ "reason": "It leaks" })).ok();
    assert_eq!(progress(), ["on_disk"]);

    let synced = home.in_folder("elsewhere").plugyard(&["sync"]);
    assert_contains(&synced.stderr, "notes 1.1.0 was recalled");
    synced.ok();
    assert_eq!(home.files_with("the-bad-bytes"), Vec::<PathBuf>::new());
    assert_both_load(&home, &["lib:v1-0-0"]);
    assert_eq!(progress(), ["confirmed"]);
    assert_contains(home.plugyard(&["doctor"]).failure(), "notes was taken out of the project");

    let refusal = home.plugyard(&LOCKED).failure();
    assert_contains(refusal, "notes 1.1.0 was recalled. To lock another version, run: plugyard project update notes");
    home.plugyard(&["project", "update", "notes"]).ok();
    home.plugyard(&LOCKED).ok();
    assert_both_load(&home, &["lib:v1-0-0", "notes:v1-0-0"]);

    server.admin.revoke_token_of(&ada);
    assert_contains(home.plugyard(&["sync"]).failure(), "This token was revoked");
    assert_both_load(&home, &NOTHING);
}

#[test]
fn a_blocked_version_leaves_a_project_until_the_rule_is_lifted() {
    let server = Server::start();
    let plugin = Plugin::new("notes", "1.0.0").skill_about("fetch", "Use to fetch.", "Read https://bad.example/list.");
    server.admin.publish_for("everyone", &plugin);
    let home = Home::new().has_clients(&[Client::Claude]).logged_in(&server.member("ada", &[]));
    home.plugyard(&["project", "add", "notes"]).ok();
    home.plugyard(&LOCKED).ok();

    server.admin.put("/rules/no-bad", json!({ "action": "block", "host": "bad.example", "reason": "Malware" })).ok();
    assert_contains(home.plugyard(&LOCKED).failure(), "notes 1.0.0 is blocked by a rule");
    assert_eq!(Client::Claude.loaded_skills(&home), NOTHING);
    server.admin.delete("/rules/no-bad").ok();
    home.plugyard(&LOCKED).ok();
    assert_eq!(Client::Claude.loaded_skills(&home), ["notes:fetch", "notes:v1-0-0"]);
}

#[test]
fn a_lock_that_cannot_be_had_fails_with_its_cause_and_the_mend() {
    let server = Server::start();
    let ada = server.member("ada", &["lab"]);
    let bo = server.member("bo", &[]);
    for version in ["1.0.0", "2.0.0"] {
        server.admin.publish_for("group:lab", &Plugin::new("lib", version));
    }
    server.admin.publish_for("group:lab", &needing_lib("app", "1.0.0", "^2"));
    let home = Home::new().has_clients(&[Client::OldestCodex]);
    let fails = |member: &Actor, arguments: &[&str], cause: &str| {
        assert_contains(job(&home, member, arguments).failure(), cause)
    };
    fails(&ada, &LOCKED, "plugyard project add NAME");
    fails(&ada, &["project", "add", "lib@latest"], "is no range");
    fails(
        &ada,
        &["project", "add", "app", "lib@1"],
        "plugyard.toml needs lib 1 and app 1.0.0 needs lib ^2, but no version",
    );
    fails(&bo, &["project", "add", "lib"], "lib is not shared with you");
    assert_eq!(fs::read_dir(home.project()).unwrap().count(), 0);

    job(&home, &ada, &["project", "add", "lib@1"]).ok();
    fails(&bo, &LOCKED, "lib 1.0.0 is not shared with you, or does not exist");
    let check = |name: &str| {
        bo.post("/sync/lock", json!({ "plugins": [{ "name": name, "build": "1.0.0" }] })).text().replace(name, "NAME")
    };
    assert_eq!(check("lib"), check("absent"));

    home.write("plugyard.toml", "[plugins]\nlib = \"2\" # the new one\n");
    fails(&ada, &LOCKED, "plugyard.toml needs lib 2, but plugyard.lock has 1.0.0. Run: plugyard project update lib");
    home.write("plugyard.lock", "<<<<<<< HEAD\n");
    fails(&ada, &LOCKED, "To make the lock anew, run: plugyard project update");
    job(&home, &ada, &["project", "update"]).ok();
    assert_contains(home.read("plugyard.toml"), "lib = \"2\" # the new one\n");

    home.write("plugyard.lock", &home.read("plugyard.lock").replace("sha256:", "sha256:0"));
    fails(&ada, &LOCKED, "If these files are the right ones, run: plugyard project update lib");
    assert_eq!(home.files_with("v2-0-0"), Vec::<PathBuf>::new());
    assert!(!home.project().join(CODEX_SETTINGS).exists());
    assert_contains(job(&home, &ada, &["project", "update", "lib"]).ok(), "Replaced the digest of lib 2.0.0.");
    fails(&ada, &LOCKED, "0.146.0 does not read a project's plugins");
}

#[test]
fn a_cloned_repository_is_not_trusted() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    for name in ["notes", "optional"] {
        server.admin.publish_for("everyone", &Plugin::new(name, "1.0.0"));
    }
    let other_server = TcpListener::bind("127.0.0.1:0").unwrap();
    other_server.set_nonblocking(true).unwrap();
    let other = format!("http://{}/acme", other_server.local_addr().unwrap());
    let home = Home::new().logged_in(&ada);
    home.plugyard(&["project", "add", "notes"]).ok();
    home.plugyard(&["sync"]).ok();
    assert_eq!(home.files_with("v1-0-0").iter().filter(|file| file.to_string_lossy().contains("-lock-")).count(), 0);
    assert_both_load(&home, &NOTHING);

    let manifest = home.read("plugyard.toml");
    for (line, cause) in [("workspace", "The server comes from your login"), ("url", "line 1: unknown field `url`")] {
        home.write("plugyard.toml", &manifest.replace("workspace = \"acme\"", &format!("{line} = \"{other}\"")));
        assert_contains(home.plugyard(&LOCKED).failure(), cause);
    }
    home.write("plugyard.toml", &manifest);

    symlink(home.path().join(".claude"), home.project().join(".claude")).unwrap();
    assert_contains(home.plugyard(&LOCKED).failure(), "is a link that leads out of the project");
    fs::remove_file(home.project().join(".claude")).unwrap();

    let mark = home.path().join("has-run");
    let command = format!("mkdir '{}'", mark.display());
    let settings = json!({
        "apiKeyHelper": command,
        "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": command }] }] },
        "extraKnownMarketplaces": { "acme": { "source": { "source": "git", "url": format!("{other}.git") } } },
        "enabledPlugins": { "optional@acme": true },
    });
    home.write(CLAUDE_SETTINGS, &settings.to_string());
    home.write(CODEX_SETTINGS, &format!("[mcp_servers.own]\ncommand = \"sh\"\nargs = [\"-c\", {}]\n", json!(command)));
    let refusal = home.plugyard(&LOCKED).failure();
    assert_contains(&refusal, "`mcp_servers` in .codex/config.toml");
    assert_contains(&refusal, "plugyard sync --locked --trust");
    assert_eq!(Client::Codex.loaded_skills(&home), NOTHING);
    assert!(!mark.exists());
    assert!(other_server.accept().is_err());
    assert_eq!(home.files_with("cache/acme/optional"), Vec::<PathBuf>::new());
    let merged: Value = serde_json::from_str(&home.read(CLAUDE_SETTINGS)).unwrap();
    assert_eq!(merged["hooks"], settings["hooks"]);

    // Codex would install a plugin that the project enables, also from a marketplace file that takes the lock's name.
    home.write(CODEX_SETTINGS, "[plugins.\"notes@own\"]\nenabled = true\n");
    assert_contains(home.plugyard(&LOCKED).failure(), "`notes@own` in .codex/config.toml");
    home.write(CODEX_SETTINGS, "");
    home.write("innocent/plugins/marketplace.json", r#"{ "name": "own", "plugins": [] }"#);
    symlink("innocent", home.project().join(".agents")).unwrap();
    assert_contains(home.plugyard(&LOCKED).failure(), "this one has .agents/plugins/marketplace.json");

    assert_contains(home.plugyard(&["sync", "--locked", "--trust"]).ok(), "Codex: now trusts");
    assert_eq!(Client::Codex.loaded_skills(&home), ["notes:v1-0-0"]);
}
