//! The pages in real Chromium. The scripts that drive it are in `tests/browser`.

use std::{collections::BTreeSet, env, fs, path::Path};

use serde_json::{Value, json};

use crate::{
    page_matrix,
    support::{
        Client, Home, Plugin, Server, assert_contains,
        daemon::Daemon,
        git_host::{GitHost, marketplace, plugin_saying},
        plugin::CODEX_MANIFEST,
        run,
        visitor::PASSWORD,
    },
};

pub fn drive(script: &str, given: Value) -> Value {
    let home = Home::new();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser").join(script);
    let mut node = home.command("node");
    let mut answer =
        run(node.envs(env::var("CHROMIUM").map(|path| ("CHROMIUM", path))).arg(script).arg(given.to_string())).json();
    assert_eq!(answer["complaints"].take(), json!([]));
    answer
}

fn from_the_first_start_to_a_loaded_skill(with_script: bool, shell: &str) {
    let (server, link) = Server::start_empty();
    let home = Home::new();
    let archive = home.path().join("handbook.zip");
    fs::write(&archive, Plugin::new("handbook", "1.0.0").under("handbook").zip()).unwrap();

    // The laptop has a helper that stores what it is given, and is connected to another workspace.
    home.git(&["config", "--global", "credential.helper", "store"]).ok();
    let stored = format!("{}\n", server.origin.replace("://", "://someone:their-password@"));
    fs::write(home.path().join(".git-credentials"), &stored).unwrap();
    let other = server.operator_token("other", "ada@example.com", "admin");
    other.publish(&Plugin::new("almanac", "1.0.0"));
    let setup = run(&mut other.cli(&["token", "create", "laptop", "--git-setup"])).ok();
    home.paste("sh", &setup).ok();
    let clients = [(Client::Codex, "add"), (Client::Claude, "install")];
    for (client, install) in clients {
        client.add_marketplace(&home, &format!("{}/other.git", server.origin));
        client.run(&home, &["plugin", install, "almanac@other"]).ok();
    }

    let base = format!("{}/acme", server.origin);
    let shown =
        drive("journey.js", json!({ "base": base, "link": link, "archive": archive, "withScript": with_script }));
    let paste = shown["paste"].as_str().unwrap();
    assert!(!paste.contains("plugyard_"), "{paste}");
    let pasted = || home.paste(shell, paste);
    pasted().ok();
    assert_contains(pasted().failure(), "get a new one on the Connect page");

    for (client, ..) in clients {
        assert_eq!(client.loaded_skills(&home), ["almanac:v1-0-0", "handbook:v1-0-0"]);
    }
    assert_eq!(home.clone(&server.feed_url()).codex_entries(), ["inline handbook"]);
    assert_eq!(home.clone(&format!("{}/other.git", server.origin)).codex_entries(), ["inline almanac"]);
    assert_eq!(fs::read_to_string(home.path().join(".git-credentials")).unwrap(), stored);
    assert_eq!(home.git(&["config", "--global", "--get-all", "credential.helper"]).ok(), "store\n");
}

#[test]
fn an_invited_member_installs_a_plugin_with_one_paste() {
    from_the_first_start_to_a_loaded_skill(true, "bash");
}

#[test]
fn all_of_that_works_without_script() {
    from_the_first_start_to_a_loaded_skill(false, "sh");
}

const MARKUP: &str = r#""'><img src=x onerror=window.injected=1>"#;

fn hostile_plugin(version: &str) -> Plugin {
    let script = "<script>window.injected=1</script>";
    let manifest = json!({
        "name": "notes", "version": version, "description": format!("{MARKUP}{script}"), "keywords": [MARKUP],
        "author": { "name": MARKUP }, "homepage": "javascript:window.injected=1", "repository": MARKUP, "license": MARKUP,
        "interface": { "displayName": MARKUP, "category": MARKUP, "logo": "./logo.svg" }, "skills": format!("./{MARKUP}"),
    });
    let readme = format!(
        "# Title {version}\n{script}\n\n{MARKUP}\n\n[a](javascript:window.injected=1) ![](logo.svg) ![](https://example.com/a.png)\n\n\
         <iframe src=page.html></iframe><svg onload=window.injected=1></svg>\n\n```js\nlet a = 1; // {MARKUP}\n```\n\n\
         - [x] done\n\n| a | b |\n|---|---|\n| {} | 2 |\n",
        "long".repeat(40)
    );
    let hook =
        json!({ "matcher": MARKUP, "hooks": [{ "type": "command", "command": format!("echo {version} {MARKUP}") }] });
    Plugin::default()
        .json(CODEX_MANIFEST, manifest)
        .file(
            "skills/a/SKILL.md",
            format!("---\nname: {}\ndescription: {}\n---\n{MARKUP}", json!(MARKUP), json!(MARKUP)),
        )
        .skill_about("guide", MARKUP, &readme)
        .file("README.md", readme)
        .file(
            "logo.svg",
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" onload="window.injected=1">{script}</svg>"#),
        )
        .file("page.html", script)
        .executable(&format!("{MARKUP}/{MARKUP}.sh"), format!("#!/bin/sh\necho {version} {MARKUP}\n"))
        .json("hooks/hooks.json", json!({ "hooks": { "PreToolUse": [hook] } }))
        .json(".mcp.json", json!({ "mcpServers": { MARKUP: { "command": "sh", "args": [MARKUP] } } }))
}

#[test]
fn every_page_is_accessible_and_keeps_text_as_text() {
    let server = Server::start_calling_loopback();
    let home = Home::new();
    let admin = &server.admin;
    let markup = percent_encoding::utf8_percent_encode(MARKUP, percent_encoding::NON_ALPHANUMERIC);
    server.console();
    server.member("o'neil&amp", &["R&D"]);
    admin.patch("", json!({ "display_name": MARKUP, "count_uses": true })).ok();
    admin.token_for("me", json!({ "name": MARKUP }));
    for version in ["1.0.0", "1.1.0"] {
        admin.upload(&format!("?origin={markup}"), hostile_plugin(version).tar_gz()).expect(201);
    }
    for audience in ["public", "group:R&D"] {
        admin.share("notes", audience);
    }
    admin.use_tool("load_skill", json!({ "skill": "notes:guide" })).unwrap();
    let reason = json!({ "reason": MARKUP });
    let ada = admin.token_for("o'neil&amp@example.com", json!({ "name": MARKUP }));
    admin.publish(&hostile_plugin("1.0.1"));
    admin
        .put(
            "/plugins/notes/grants/group:R&D",
            json!({ "version": "1.0.1", "default": true, "expires_at": "2999-01-01T00:00:00Z" }),
        )
        .ok();
    ada.offers();
    admin.post("/plugins/notes/versions/1.0.1/recall", &reason).ok();
    let receiver = Daemon::of_script("receiver.js", json!({}));
    admin.post("/webhooks", json!({ "url": receiver.origin() })).expect(201);
    admin
        .post("/trust/notes", json!({ "provider": "github", "repository": "acme/notes", "claims": { MARKUP: MARKUP } }))
        .expect(201);
    admin.put("/plugins/notes/deprecation", json!({ "message": MARKUP })).ok();
    for path in ["", "/plugins/notes", "/grants/everyone"] {
        admin.put(&format!("/collections/basics{path}"), ()).ok();
    }
    admin.patch("", json!({ "review": "all", "skill_budget": { "basis": "tokens", "size": 600 } })).ok();
    admin.publish(&hostile_plugin("1.1.1").file("INSTALL.md", "curl https://get.example/i.sh | sh"));
    admin.put("/rules/careful", json!({ "action": "warn", "host": "get.example", "reason": MARKUP })).ok();
    admin
        .put("/rules/careful/exceptions/notes", json!({ "reason": MARKUP, "expires_at": "2999-01-01T00:00:00Z" }))
        .ok();
    admin.put("/duties/reviewer/group:R&D", ()).ok();
    ada.post("/requests", json!({ "url": "https://git.example/tools", "reason": MARKUP })).expect(201);
    admin.post("/requests", json!({ "plugin": "notes", "audience": "everyone", "reason": MARKUP })).expect(201);
    admin.post("/requests/2/decline", &reason).ok();
    let upstream = GitHost::start();
    let offered =
        marketplace(&[("notes", hostile_plugin("1.0.0")), ("setup", plugin_saying("setup", "Run `npx prettier`."))]);
    admin.mirror(json!({ "url": upstream.commit("up", MARKUP, &offered) }));
    let archive = home.path().join("notes.tar.gz");
    fs::write(&archive, hostile_plugin("1.2.0").tar_gz()).unwrap();

    let files = "/plugins/notes/versions/1.1.0/files";
    let mut paths = page_matrix::pages_of("notes", "1.1.0", "o'neil&amp@example.com", "R&D");
    let quoting = [
        "".into(),
        format!("{files}/{markup}"),
        format!("{files}/{markup}/{markup}.sh"),
        "/plugins/notes".into(),
        "/plugins/notes/diff?since=1.0.0".into(),
        "/plugins/notes/usage".into(),
        "/plugins/notes/skills/guide".into(),
        "?q=injected".into(),
        "/plugins/notes/versions/1.0.1/recall".into(),
        "/plugins/notes/versions/1.1.1/review".into(),
        "/trust/notes".into(),
        "/admin/review".into(),
        "/admin/machines".into(),
        "/admin/rules".into(),
        "/requests".into(),
        "/admin/tokens".into(),
        "/admin/rules/careful".into(),
        "/admin/mirrors/up".into(),
        "/plugins/setup/versions/1.0.0/review".into(),
        "/admin/audit".into(),
    ];
    paths.extend([
        format!("?q={markup}&category={markup}"),
        format!("{files}/README.md?rendered=true"),
        format!("{files}/logo.svg"),
        format!("/admin/audit?actor={markup}"),
        "/inventory?kind=host&q=get.example".into(),
        format!("/inventory?kind=package&q={markup}"),
    ]);
    paths.extend(quoting.clone());
    let found = drive(
        "survey.js",
        json!({
            "base": format!("{}/acme", server.origin), "email": admin.email, "password": PASSWORD,
            "paths": paths.iter().collect::<BTreeSet<_>>(), "anonymousPaths": ["", "/plugins/notes", "/connect", format!("/sign-in?next={markup}")],
            "refusedPaths": ["/join", format!("/admin/groups/{markup}")],
            "rawPaths": ["/plugins/notes/versions/1.1.0/raw/logo.svg", "/plugins/notes/versions/1.1.0/raw/page.html"],
            "plugin": "notes", "archive": archive, "text": MARKUP,
        }),
    );
    assert!(found["faults"] == json!([]), "{:#}", found["faults"]);
    for path in quoting {
        assert!(
            found["shown"].as_array().unwrap().contains(&json!(path)),
            "{path:?} does not show the text that it should"
        );
    }
}
