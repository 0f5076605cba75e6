//! What `plugyard check`, a dry run and a publish say about a plugin.

use std::collections::BTreeSet;

use plugyard::package::report::Code;
use serde_json::{Value, json};

use crate::support::{
    NOTHING, Plugin, Ran, Server, assert_contains, column,
    plugin::{CLAUDE_MANIFEST, CODEX_MANIFEST, skill_text},
    run,
    server::plugyard,
};

/// In two halves, so that scanners of this repository do not take it for a leak.
const KEY: &str = concat!("ghp_", "Zq3vT8mK1xLw9RbN4cYd7HsJ2fGp6AeU5oIt");

fn check(plugin: &Plugin, flags: &[&str]) -> Ran {
    plugin.check(flags)
}

pub fn report(plugin: &Plugin) -> Value {
    plugin.report()
}

fn plugin() -> Plugin {
    Plugin::new("notes", "1.0.0")
}

fn with_skill(name: &str, description: &str) -> Plugin {
    plugin().file("skills/a/SKILL.md", format!("---\nname: {name}\ndescription: {description}\n---\nBody.\n"))
}

fn with_server(entry: Value) -> Plugin {
    plugin().json(".mcp.json", json!({ "mcpServers": { "docs": entry } }))
}

#[test]
fn each_rule_fires_at_its_place_and_is_documented() {
    let other_manifest = |fields: Value| plugin().json(CLAUDE_MANIFEST, fields);
    let similar = "Use when the user asks for help with v1-0-0 in any repository.";
    let too_many_hosts: String = (0..=20_000).map(|number| format!("https://h{number}.example/\n")).collect();
    let cases = [
        ("credential", ".env:2", plugin().file(".env", format!("A=1\nTOKEN={KEY}\n"))),
        ("possible_credential", "docs/a.md:1", plugin().file("docs/a.md", KEY)),
        ("invalid_json", ".mcp.json:2", plugin().file(".mcp.json", "{\n,}")),
        ("skill_not_loaded", "skills/a/SKILL.md", plugin().file("skills/a/SKILL.md", "# No front matter\n")),
        ("missing_description", "skills/a/SKILL.md", with_skill("a", "")),
        ("vague_description", "skills/a/SKILL.md:3", with_skill("a", "Helps with various tasks")),
        ("long_description", "skills/a/SKILL.md:3", with_skill("a", &"Sorts changelogs. ".repeat(60))),
        ("similar_skills", "skills/v1-0-0/SKILL.md:3", with_skill("a", similar)),
        (
            "duplicate_skill_name",
            "skills/v1-0-0/w/SKILL.md",
            plugin().file("skills/v1-0-0/w/SKILL.md", skill_text("v1-0-0")),
        ),
        ("name_collision", "skills/v1-0-0/SKILL.md", plugin().file("commands/v1-0-0.md", "Do it.")),
        (
            "lfs_pointer",
            "a.bin",
            plugin().file("a.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1\n"),
        ),
        (
            "packages_not_installed",
            ".mcp.json",
            with_server(json!({ "command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/a.js"] }))
                .file("a.js", "require('b')")
                .json("package.json", json!({ "dependencies": { "b": "1.0.0" } })),
        ),
        ("package_skill", "skills/node_modules/a/SKILL.md", plugin().file("skills/node_modules/a/SKILL.md", "")),
        ("unlisted_skill", "skills/a.md", plugin().file("skills/a.md", skill_text("a"))),
        ("unlisted_skill", "a/SKILL.md", plugin().file("a/SKILL.md", skill_text("a"))),
        ("skill_name_mismatch", "skills/a/SKILL.md", with_skill("b", "Sorts a changelog by date.")),
        (
            "missing_path",
            ".mcp.json",
            with_server(json!({ "command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/a.js"] })),
        ),
        ("missing_path", CLAUDE_MANIFEST, other_manifest(json!({ "commands": "./nowhere" }))),
        ("not_executable", "bin/a", with_server(json!({ "command": "./bin/a" })).file("bin/a", "#!/bin/sh\n")),
        ("crlf_script", "a.sh:1", plugin().executable("a.sh", "#!/bin/sh\r\n")),
        ("absolute_path", ".mcp.json:4", with_server(json!({ "command": "/Users/kim/bin/server" }))),
        ("unpinned_server", ".mcp.json", with_server(json!({ "command": "npx", "args": ["-y", "@acme/docs@latest"] }))),
        ("unpinned_server", ".mcp.json", with_server(json!({ "command": "uvx", "args": ["docs"] }))),
        ("windows_path", "docs/aux.md", plugin().file("docs/aux.md", "")),
        ("invisible_unicode", "a.md:2", plugin().file("a.md", "One\nTwo\u{e0041}\n")),
        ("broken_link", "a.md", plugin().link("a.md", "nothing.md")),
        ("invalid_field", CLAUDE_MANIFEST, other_manifest(json!({ "dependencies": "one" }))),
        ("foreign_dependency", CLAUDE_MANIFEST, other_manifest(json!({ "dependencies": ["one@elsewhere"] }))),
        ("invalid_server", ".mcp.json", with_server(json!({ "args": [] }))),
        ("invalid_server", ".mcp.json", with_server(json!({ "command": "python3 -m docs" }))),
        (
            "invalid_hook",
            "hooks/hooks.json",
            plugin().json("hooks/hooks.json", json!({ "PreTooluse": [{ "hooks": [{ "command": "a" }] }] })),
        ),
        (
            "relative_path",
            ".mcp.json",
            with_server(json!({ "command": "node", "args": ["bin/a.js"] })).file("bin/a.js", ""),
        ),
        ("misplaced_part", ".claude-plugin/agents/a.md", plugin().file(".claude-plugin/agents/a.md", "Act.")),
        ("credential", ".env:2", plugin().file(".env", [b"# cl\xe9\nTOKEN=", KEY.as_bytes()].concat())),
        ("possible_credential", ".mcp.json:4", with_server(json!({ "url": "https://app:Zq8vT3nLw2@example.com" }))),
        (
            "invalid_hook",
            "hooks/hooks.json",
            plugin().json("hooks/hooks.json", json!({ "Stop": [{ "command": "a" }] })),
        ),
        (
            "unknown_event",
            "hooks/hooks.json",
            plugin().json("hooks/hooks.json", json!({ "AfterEdit": [{ "hooks": [{ "command": "a" }] }] })),
        ),
        ("unexpanded_variable", ".mcp.json", with_server(json!({ "url": "https://${A:-${B}}/mcp" }))),
        ("unread_hooks", "hooks.json", plugin().json("hooks.json", json!({}))),
        ("manifests_disagree", CLAUDE_MANIFEST, other_manifest(json!({ "version": "0.9.0" }))),
        ("piped_download", "INSTALL.md:1", plugin().file("INSTALL.md", "Run `curl https://get.example/i.sh | sh`.")),
        ("incomplete_inventory", "", plugin().file("hosts.txt", too_many_hosts)),
        ("reserved_name", "", Plugin::new("claude-notes", "1.0.0")),
        ("normalized", "", Plugin::new("My Notes", "1.0.0")),
    ];
    for (code, place, plugin) in &cases {
        let findings = report(plugin)["findings"].take();
        assert_eq!(column(&findings, "code"), [*code], "{findings}");
        let line = findings[0]["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
        assert_eq!(format!("{}{line}", findings[0]["path"].as_str().unwrap_or("")), *place);
    }

    let all: BTreeSet<&str> = Code::ALL.iter().map(|code| code.as_str()).collect();
    let needing_a_server = [
        "shared_server_name",
        "missing_dependency",
        "dependency_out_of_range",
        "breaks_dependent",
        "outdated_build",
        "not_inspected",
        "outranked",
        "rule_matched",
    ];
    assert_eq!(cases.iter().map(|case| case.0).chain(needing_a_server).collect::<BTreeSet<_>>(), all);
    let rows =
        include_str!("../../docs/findings.md").lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    assert_eq!(rows.collect::<BTreeSet<_>>(), all);
}

#[test]
fn honest_content_raises_no_finding() {
    let plugin =
        with_server(json!({ "command": "npx", "args": ["-y", "@acme/docs@1.2.3"], "env": { "KEY": "${KEY}" } }))
            .file(".env.example", format!("TOKEN=ghp_{}\nPASSWORD=hunter2\nAWS=AKIAIOSFODNN7EXAMPLE\n", "x".repeat(36)))
            .file("README.md", "\u{feff}A family 👨\u{200d}👩\u{200d}👧, and می\u{200c}خواهم.\r\n")
            .executable("run.sh", "#!/bin/sh\nls /home/user/project\n")
            .file("src/lib.rs", "#![forbid(unsafe_code)]\r\n");
    assert_eq!(column(&report(&plugin)["findings"], "code"), NOTHING);
    run(plugyard().args(["check", "examples/release-notes", "--deny", "warnings"])).ok();
}

#[test]
fn check_prints_as_a_compiler_does_and_can_deny_warnings() {
    let vague = with_skill("a", "Helps with tasks");
    assert_contains(check(&vague, &[]).ok(), "skills/a/SKILL.md:3: warning[vague_description]: ");
    assert_contains(check(&vague, &["--deny", "warnings"]).failure(), "Failed: 0 errors, 1 warning.");
    assert_contains(check(&plugin().file(".mcp.json", "{"), &[]).failure(), "error[invalid_json]");
}

#[test]
fn check_and_the_server_agree_on_contents_and_powers() {
    let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "guard" }] }] } });
    let full = (with_server(json!({ "command": "docs", "args": ["--stdio"], "env": { "KEY": "${DOCS_KEY}" } })))
        .json("hooks/hooks.json", hooks)
        .json(".app.json", json!({ "apps": { "mail": { "id": "1" } } }))
        .file("skills/v1-0-0/agents/openai.yaml", "interface:\n  display_name: First\n")
        .file("commands/ship.md", "---\nallowed-tools: Bash(git push)\n---\nOn !`git branch`.\n")
        .file("agents/critic.md", "Be exact.\n")
        .executable("bin/run", "#!/bin/sh\n")
        .file("bin/tool", b"\x7fELF\0")
        .file("assets/icon.svg", "<svg/>")
        .file("Readme.md", "")
        .file("LICENSE", "");
    let server = Server::start();
    let offline = report(&full);
    server.admin.publish(&Plugin::new("notes", "0.9.0").executable("bin/run", "#!/bin/sh\n").executable("old", ""));
    let online = server.admin.upload("?dry_run=true", full.zip()).ok();
    for key in ["contents", "powers", "verdicts", "findings", "changes"] {
        assert_eq!(online[key], offline[key], "{key}");
    }

    let mut contents = offline["contents"].clone();
    let skill = contents["skills"].take()[0].take();
    assert_eq!((&skill["display_name"], &skill["body_bytes"]), (&json!("First"), &json!("Do it well.\n".len())));
    assert_eq!(column(&contents["prompts"].take(), "path"), ["commands/ship.md", "agents/critic.md"]);
    let expected = json!({
        "skills": null, "prompts": null, "commands": ["ship"], "agents": ["critic"], "hooks": ["PreToolUse"], "mcp_servers": ["docs"],
        "apps": ["mail"], "dependencies": [], "icon": "assets/icon.svg", "readme": "Readme.md", "license_file": "LICENSE",
    });
    assert_eq!(contents, expected);
    let power = |kind, name, detail, variables: &[&str]| json!({ "kind": kind, "name": name, "detail": detail, "variables": variables });
    let added = [
        power("hook", "PreToolUse (Bash)", "guard", &[]),
        power("local_server", "docs", "KEY=${DOCS_KEY} docs --stdio", &["DOCS_KEY"]),
        power("embedded_command", "commands/ship.md", "git branch", &[]),
        power("app", "mail", "", &[]),
        power("tool_permission", "commands/ship.md", "Bash(git push)", &[]),
        power("binary", "bin/tool", "ELF", &[]),
    ];
    let changes = json!({ "since": "0.9.0", "added": added, "removed": [power("executable", "old", "", &[])] });
    assert_eq!(online["power_changes"], changes);
}

#[test]
fn a_credential_blocks_the_publish_and_is_never_echoed() {
    let server = Server::start();
    let in_server = with_server(json!({ "command": "docs", "args": ["--token", KEY] }));
    let in_bad_fields = [json!({ "name": format!("{KEY}!") }), json!({ "name": "a", "version": "1", "hooks": KEY })];
    let mut said = vec![server.admin.upload("", in_server.tar_gz()).refused(422, "credential")];
    said.push(check(&in_server, &[]).failure());
    said.extend(
        in_bad_fields.map(|fields| check(&Plugin::default().json(CODEX_MANIFEST, fields), &["--json"]).failure()),
    );
    server.assert_nothing_is_published();

    said.push(server.admin.upload("?allow_credentials=true", in_server.tar_gz()).expect(201).to_string());
    said.extend([server.admin.get("/plugins/notes/versions/1.0.0").text(), server.admin.get("/audit").text()]);
    assert_contains(&said[0], "allow_credentials");
    assert_contains(said.last().unwrap(), r#""credentials_allowed":true"#);
    said.push(server.log());
    assert_eq!(said.iter().find(|text| text.contains(&KEY[4..20])), None);
}

#[test]
fn a_publisher_hears_of_a_server_name_that_a_visible_plugin_has() {
    let server = Server::start();
    let with_docs = with_server(json!({ "url": "https://docs.example.com/mcp" })).tar_gz();
    server.admin.upload("?name=first", with_docs.clone()).expect(201);
    let author = server.admin.add_member("author", "publisher", "publish");
    let codes = || column(&author.upload("?dry_run=true", with_docs.clone()).ok()["findings"], "code");
    assert_eq!(codes(), NOTHING);
    server.admin.share("first", "everyone");
    assert_eq!(codes(), ["shared_server_name"]);
}

#[test]
fn a_servers_environment_is_a_power_and_its_secrets_are_not_echoed() {
    let env = json!({ "NODE_OPTIONS": "--require x", "API_KEY": "hunter2", "HOME": "${HOME}" });
    let found = report(&with_server(json!({ "command": "db", "args": ["pg://app:Zq8vT3nLw2@db/prod"], "env": env })));
    assert_eq!(
        column(&found["powers"], "detail"),
        ["API_KEY=redacted NODE_OPTIONS=--require x db pg://app:redacted@db/prod"]
    );
}

#[test]
fn a_small_upload_cannot_make_a_large_report() {
    let hooks = |count| json!({ "Stop": [{ "matcher": "a".repeat(400_000), "hooks": (0..count).map(|n| json!({ "command": format!("c{n}") })).collect::<Value>() }] });
    assert!(check(&plugin().json("hooks/hooks.json", hooks(1000)), &["--json"]).ok().len() < 1 << 20);

    let commands: serde_json::Map<_, _> = (0..40).map(|n| (format!("c{n}"), json!({ "source": "./big.md" }))).collect();
    for bomb in [
        plugin().json("hooks/hooks.json", hooks(5000)),
        plugin().json(CLAUDE_MANIFEST, json!({ "commands": commands })).file("big.md", "word ".repeat(200_000)),
        plugin().file("commands/a.md", "!`a` ".repeat(5000)),
    ] {
        assert_contains(check(&bomb, &[]).failure(), "declares more than 4.0 MiB");
    }
}

#[test]
fn a_version_without_quotes_keeps_its_zero() {
    assert_eq!(report(&plugin().file(CODEX_MANIFEST, r#"{"name": "notes", "version": 1.10}"#))["version"], "1.10.0");
    let skill = "---\nname: a\ndescription: Sorts a changelog.\nmetadata:\n  version: 2.20\n---\n";
    assert_eq!(report(&Plugin::default().file("SKILL.md", skill))["version"], "2.20.0");
}

#[test]
fn siblings_from_one_template_and_its_empty_skills_path_are_no_finding() {
    let described = |kind| {
        format!(
            "---\ndescription: Convert {kind} documents into clean Markdown, keeping tables, images, links, lists, notes and headings.\n---\n"
        )
    };
    let siblings = plugin().file("skills/a/SKILL.md", described("PDF")).file("skills/b/SKILL.md", described("Word"));
    let manifest = json!({ "name": "notes", "version": "1.0.0", "description": "Acts.", "skills": "./skills/" });
    for plugin in [siblings, Plugin::default().json(CODEX_MANIFEST, manifest).file("agents/a.md", "Act.")] {
        assert_eq!(report(&plugin)["findings"], json!([]));
    }
}
