//! What clients read. Run with `INSTA_UPDATE=always` to accept a change, and read its diff.

use std::fmt::Write;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{
    Home, Plugin, Server,
    plugin::{CLAUDE_MANIFEST, CODEX_MANIFEST, ROOT_SCHEMA},
};

const PUBLIC_URL: &str = "https://plugins.example.com";
const MARKETPLACES: [(&str, &str); 2] =
    [("codex", ".agents/plugins/marketplace.json"), ("claude", ".claude-plugin/marketplace.json")];

fn on_start(command: &str) -> Value {
    json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": command }] }] } })
}

fn common_files() -> Plugin {
    Plugin::default()
        .skill("notes")
        .executable("bin/hook", "#!/bin/sh\necho hook\n")
        .executable("bin/server", "#!/bin/sh\necho server\n")
}

fn codex_layout() -> Plugin {
    let manifest = json!({
        "name": "for-codex",
        "version": "1.0.0",
        "description": "Written for Codex.",
        "mcpServers": "./.mcp.json",
        "hooks": "./hooks.json",
        "interface": { "displayName": "For Codex", "category": "Productivity" },
    });
    let servers = json!({
        "local": { "command": "./bin/server", "cwd": "./", "env_vars": ["KEY"] },
        "remote": { "url": "https://mcp.example.com/", "bearer_token_env_var": "TOKEN" },
    });
    common_files()
        .json(CODEX_MANIFEST, manifest)
        .json(".mcp.json", json!({ "mcpServers": servers }))
        .json("hooks.json", on_start("\"${PLUGIN_ROOT}/bin/hook\""))
}

fn claude_layout() -> Plugin {
    let manifest = json!({
        "name": "for-claude",
        "version": "1.0.0",
        "description": "Written for Claude Code.",
        "author": { "name": "Ada" },
        "license": "MIT",
        "keywords": ["changelog"],
        "dependencies": ["for-codex"],
    });
    let servers = json!({
        "local": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/server", "env": { "KEY": "${KEY}" } },
        "with-default": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/server", "args": ["${REGION:-eu}"] },
        "remote": { "type": "http", "url": "https://mcp.example.com/", "headers": { "X-Team": "${TEAM}" } },
    });
    common_files()
        .json(CLAUDE_MANIFEST, manifest)
        .json(".mcp.json", json!({ "mcpServers": servers }))
        .json("hooks/hooks.json", on_start("\"${CLAUDE_PLUGIN_ROOT}/bin/hook\""))
        .file("commands/tidy.md", "---\ndescription: Tidies the changelog.\n---\nSort it.\n")
        .file("agents/reviewer.md", "---\nname: reviewer\ndescription: Reviews a change.\n---\nRead it.\n")
}

fn root_layout() -> Plugin {
    let manifest = json!({ "$schema": ROOT_SCHEMA, "name": "at-root", "version": "1.0.0", "description": "For any." });
    let servers = json!({
        "$schema": ROOT_SCHEMA.replace("plugin.schema", "mcp.schema"),
        "mcpServers": { "local": { "type": "stdio", "command": "./bin/server", "args": ["${PLUGIN_ROOT}/skills"] } },
    });
    common_files().json("plugin.json", manifest).json("mcp.json", servers)
}

fn several_layouts() -> Plugin {
    let for_codex = json!({
        "name": "for-both",
        "version": "1.0.0",
        "description": "As Codex has it.",
        "mcpServers": { "local": { "command": "./bin/server", "args": ["codex"], "cwd": "./" } },
    });
    let for_claude = json!({
        "name": "for-both",
        "version": "1.0.0",
        "description": "As Claude Code has it.",
        "mcpServers": { "local": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/server", "args": ["claude"] } },
    });
    common_files()
        .json(CODEX_MANIFEST, for_codex)
        .json(CLAUDE_MANIFEST, for_claude)
        .json("hooks/hooks.json", on_start("\"${CLAUDE_PLUGIN_ROOT}/bin/hook\""))
}

fn no_manifest() -> Plugin {
    common_files()
        .json(".mcp.json", json!({ "local": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/server" } }))
        .json("hooks/hooks.json", on_start("./bin/hook"))
        .file(".gitignore", "target\n")
}

/// Each with its snapshot's name and its plugin's.
fn layouts() -> [(&'static str, &'static str, Plugin); 5] {
    [
        ("codex", "for-codex", codex_layout()),
        ("claude", "for-claude", claude_layout()),
        ("root", "at-root", root_layout()),
        ("several", "for-both", several_layouts()),
        ("none", "bare", no_manifest()),
    ]
}

fn server_with_every_layout() -> Server {
    let server = Server::start_with(&["--public-url", PUBLIC_URL, "--inline-files", "100"]);
    for (_, name, plugin) in layouts() {
        server.admin.upload(&format!("?name={name}&version=1.0.0"), plugin.tar_gz()).expect(201);
        server.admin.share(name, "everyone");
    }
    server
}

/// The mode, path and content of each file.
fn served_tree(home: &Home, url: &str) -> String {
    let checkout = home.clone(url);
    let listing = home.git(&["-C", checkout.path.to_str().unwrap(), "ls-files", "--stage"]).ok();
    let mut tree = String::new();
    for line in listing.lines() {
        let (mode, _) = line.split_once(' ').unwrap();
        let (_, path) = line.split_once('\t').unwrap();
        let content = String::from_utf8(checkout.read(path)).unwrap();
        writeln!(tree, "==> {mode} {path}\n{content}").unwrap();
    }
    tree
}

#[test]
fn the_served_tree_of_each_layout() {
    let server = server_with_every_layout();
    let home = Home::of(&server.admin);
    for (layout, name, _) in layouts() {
        let url = format!("{}/plugins/{name}/1.0.0.git", server.admin.url());
        assert_snapshot!(format!("tree_of_layout_{layout}"), served_tree(&home, &url));
    }
}

#[test]
fn the_marketplace_files_over_git_and_as_json() {
    let server = server_with_every_layout();
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    let mut linked = Plugin::new("linked", "2.0.0+r.1");
    for number in 0..100 {
        linked = linked.file(&format!("pages/{number}.md"), "A page.\n");
    }
    admin.publish_default("everyone", &linked);
    admin.put("/plugins/bare/deprecation", json!({ "message": "Unmaintained", "successor": "for-both" })).ok();
    admin.publish_for("everyone", &Plugin::new("withdrawn", "1.0.0"));
    ada.feed_commit();
    admin.delete("/plugins/withdrawn/grants/everyone").ok();

    let checkout = Home::of(&ada).clone(&server.feed_url());
    let for_copilot = String::from_utf8(checkout.read(".github/plugin/marketplace.json")).unwrap();
    assert_snapshot!("copilot_marketplace_over_git", for_copilot);
    for (client, path) in MARKETPLACES {
        assert_snapshot!(format!("{client}_marketplace_over_git"), String::from_utf8(checkout.read(path)).unwrap());
        assert_snapshot!(format!("{client}_marketplace_as_json"), ada.fetch(&format!("/acme/{path}")).text());
    }
}
