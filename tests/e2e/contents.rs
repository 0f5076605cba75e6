//! What a plugin's other files mean for its members: code that can run, packages, and files that do not arrive.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Client, Home, NOTHING, Plugin, Server, assert_contains, column, plugin::skill_text, run, write_program,
};

fn notes() -> Plugin {
    Plugin::new("notes", "1.0.0")
}

fn codes(plugin: &Plugin) -> Vec<String> {
    column(&plugin.report()["findings"], "code")
}

fn package() -> Value {
    json!({ "dependencies": { "helper": "1.0.0" } })
}

fn lock(resolved: &str) -> Value {
    let helper = json!({ "version": "1.0.0", "resolved": resolved });
    json!({ "lockfileVersion": 3, "packages": { "": package(), "node_modules/helper": helper } })
}

const TARBALL: &str = "http://127.0.0.1:1/helper/-/helper-1.0.0.tgz";

fn serving(command: &str, argument: &str) -> Plugin {
    let server = json!({ "command": command, "args": [format!("${{CLAUDE_PLUGIN_ROOT}}/{argument}")] });
    notes().json(".mcp.json", json!({ "mcpServers": { "docs": server } })).json("package.json", package())
}

#[test]
fn a_script_is_a_power_whatever_its_mode() {
    let plugin = notes()
        .file("skills/a/SKILL.md", skill_text("a") + "Run `go run ./main.go`.\n")
        .file("skills/a/main.go", "package main")
        .file("skills/a/sample.go", "package main")
        .file("skills/a/scripts/Find.PS1", "Get-Item .")
        .file("skills/a/scripts/Tool.cs", "")
        .file("skills/a/scripts/data.json", "{}")
        .file("skills/a/types.d.ts", "")
        .file("lint", "#!/usr/bin/env python3\n")
        .file("node_modules/a/index.js", "")
        .file("node_modules/b/index.js", "");
    let powers = plugin.report()["powers"].take();
    let scripts =
        ["lint", "node_modules/", "skills/a/main.go", "skills/a/scripts/Find.PS1", "skills/a/scripts/Tool.cs"];
    assert_eq!(column(&powers, "name"), scripts);
    assert_eq!(column(&powers, "kind"), ["script"; 5]);
}

#[test]
fn scripts_and_packages_do_not_pass_for_no_code() {
    let server = Server::start();
    let locked =
        Plugin::new("locked", "1.0.0").json("package.json", package()).json("package-lock.json", lock(TARBALL));
    for plugin in [notes(), locked, Plugin::new("scripted", "1.0.0").file("scripts/lint.py", "print()")] {
        server.admin.publish(&plugin);
    }
    assert_eq!(column(&server.admin.get("/plugins?no_code=true").ok()["items"], "name"), ["notes"]);
    let console = server.console();
    assert_contains(console.read("/plugins/notes"), "It starts nothing");
    for (name, power) in [("scripted", "Ships the script scripts/lint.py"), ("locked", "download the packages in")] {
        let page = console.read(&format!("/plugins/{name}"));
        assert_contains(&page, power);
        assert!(!page.contains("It starts nothing"), "{name}");
    }
}

/// The package managers are stand-ins that note their call, so nothing is downloaded.
#[test]
fn packages_are_a_power_exactly_where_claude_code_installs_them() {
    let bun = json!({
        "lockfileVersion": 1,
        "workspaces": { "": package() },
        "packages": { "helper": ["helper@1.0.0", "", {}, format!("sha512-{}==", "A".repeat(86))] },
    });
    let cases = [
        (true, "package-lock.json", lock(TARBALL)),
        (true, "npm-shrinkwrap.json", lock(TARBALL)),
        (true, "bun.lock", bun),
        (false, "yarn.lock", json!({})),
        (false, "bun.lockb", json!({})),
        (false, "server/package-lock.json", lock(TARBALL)),
        (false, "package-lock.json", json!({ "lockfileVersion": 1, "dependencies": {} })),
        (false, "package-lock.json", json!({ "lockfileVersion": 3, "packages": { "": {} } })),
        (false, "package-lock.json", lock("git+http://127.0.0.1:1/helper.git")),
    ];
    let server = Server::start();
    for (number, (is_installed, path, content)) in cases.iter().enumerate() {
        let plugin =
            Plugin::new(&format!("p{number}"), "1.0.0").json("package.json", package()).json(path, content.clone());
        let power = json!({ "kind": "packages", "name": path, "detail": "helper@1.0.0", "variables": [] });
        let expected = if *is_installed { json!([power]) } else { json!([]) };
        assert_eq!(server.admin.upload("", plugin.tar_gz()).expect(201)["powers"], expected, "case {number}");
    }

    let home = Home::of(&server.admin);
    let programs = home.path().join("stand-ins");
    let mark = home.path().join("called");
    fs::create_dir(&programs).unwrap();
    for name in ["npm", "bun", "yarn"] {
        write_program(&programs.join(name), &format!("#!/bin/sh\ntouch '{}'\n", mark.display()));
    }
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    Client::Claude.add_marketplace(&home, &server.feed_url());
    for (number, (is_installed, ..)) in cases.iter().enumerate() {
        run(Client::Claude.command(&home).env("PATH", &path).args(["plugin", "install", &format!("p{number}@acme")]))
            .ok();
        assert_eq!(fs::remove_file(&mark).is_ok(), *is_installed, "case {number}");
    }
}

#[test]
fn a_server_whose_packages_are_not_installed_does_not_count_as_working() {
    let direct = serving("node", "server.js").file("server.js", "require('helper');\n");
    let nested = serving("sh", "start.sh")
        .file("start.sh", "exec node \"$(dirname \"$0\")/dist/main.mjs\"\n")
        .file("dist/main.mjs", "import fs from 'fs';\nimport './tools.mjs';\n")
        .file("dist/tools.mjs", "import {\n  a,\n} from \"helper/a.js\";\n");
    for (plugin, said, in_claude) in [
        (direct.clone(), "has no lockfile", "works_in_part"),
        (nested, "has no lockfile", "works_in_part"),
        (direct.clone().file("pnpm-lock.yaml", ""), "does not read pnpm-lock.yaml", "works_in_part"),
        (direct.clone().json("package-lock.json", lock(TARBALL)), "cannot start in Codex", "works"),
    ] {
        let report = plugin.report();
        assert_eq!(column(&report["findings"], "code"), ["packages_not_installed"], "{said}");
        assert_contains(report["findings"][0]["message"].to_string(), said);
        assert_eq!(report["verdicts"]["codex"]["status"], "works_in_part");
        assert_eq!(report["verdicts"]["claude"]["status"], in_claude);
    }
    let python =
        serving("python3", "server.py").file("server.py", "import yaml\n").file("requirements.txt", "PyYAML>=6");
    assert_eq!(codes(&python), ["packages_not_installed"]);

    for plugin in [
        direct.clone().file("node_modules/helper/index.js", ""),
        direct.file("server.js", "const fs = require('fs');\ntry {\n  require('helper');\n} catch {}\n"),
        serving("bun", "server.js").file("server.js", "require('helper');\n"),
        serving("sh", "start.sh")
            .file("start.sh", "npm ci && node server.js")
            .file("server.js", "require('helper');\n"),
    ] {
        assert_eq!(codes(&plugin), NOTHING);
    }
}

#[test]
fn a_pointer_in_place_of_a_file_is_a_finding() {
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 123\n", "ab".repeat(32));
    for text in [pointer.clone(), pointer.replace('\n', "\r\n"), "/annex/objects/SHA256E-s1--ab.xlsx\n".into()] {
        assert_eq!(codes(&notes().file("template.xlsx", text)), ["lfs_pointer"]);
    }
    assert_eq!(codes(&notes().file("lfs.md", format!("A pointer looks like this:\n\n{pointer}"))), NOTHING);
}

#[test]
fn a_path_is_too_long_for_windows_from_171_bytes_with_the_plugins_name() {
    let with_path = |bytes: usize| notes().file(&"a".repeat(bytes - "notes/".len()), "");
    assert_eq!(codes(&with_path(170)), NOTHING);
    let findings = with_path(171).report()["findings"].take();
    assert_eq!(column(&findings, "code"), ["windows_path"]);
    assert_contains(findings[0]["fix"].to_string(), "Shorten");
}
