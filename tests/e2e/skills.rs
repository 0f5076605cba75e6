//! Every skill, command and agent either loads in the real clients, or is named as lost.

use serde_json::{Value, json};

use crate::support::{
    Client, Home, NOTHING, Plugin, Server, assert_contains, column,
    plugin::{CLAUDE_MANIFEST, CODEX_MANIFEST, skill_text},
};

crate::for_each_client!(category_folders_load_and_packages_stay_out, verdicts_match_what_loads_when_names_collide);

fn for_claude(fields: Value) -> Plugin {
    let mut manifest = json!({ "name": "notes", "version": "1.0.0", "description": "Takes notes." });
    manifest.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Plugin::default().json(CLAUDE_MANIFEST, manifest).skill("one")
}

fn notes() -> Plugin {
    for_claude(json!({}))
}

fn with_skills(plugin: Plugin, folders: &[&str]) -> Plugin {
    let add = |plugin: Plugin, folder: &&str| {
        plugin.file(&format!("{folder}/SKILL.md"), skill_text(folder.rsplit('/').next().unwrap()))
    };
    folders.iter().fold(plugin, add)
}

const COMMAND: &str = "---\ndescription: Ships the release.\n---\nShip it.\n";

fn statuses(report: &Value) -> [&str; 2] {
    ["codex", "claude"].map(|client| report["verdicts"][client]["status"].as_str().unwrap())
}

fn category_folders_load_and_packages_stay_out(client: Client) {
    let folders = [
        "skills/finance/two",
        "skills/finance/tax/three",
        "extra/legal/four",
        "skills/one/node_modules/@acme/stranger",
        "skills/one/env/lib/site-packages/snake",
    ];
    let server = Server::start();
    let published = server.admin.upload("", with_skills(for_claude(json!({ "skills": "./extra" })), &folders).tar_gz());
    let published = published.expect(201);
    assert_eq!(statuses(&published), ["works", "works"]);
    assert_eq!(column(&published["findings"], "code"), ["package_skill", "package_skill"]);
    let home = client.installed_by(&server.admin, &server, "notes");
    assert_eq!(client.loaded_skills(&home), ["notes:four", "notes:one", "notes:three", "notes:two"]);
}

fn verdicts_match_what_loads_when_names_collide(client: Client) {
    let agent = "---\nname: critic\ndescription: Finds faults.\n---\nBe exact.\n";
    let plugin = with_skills(notes(), &["skills/周报", "skills/月报", "skills/a.b", "skills/a-b", "skills/x/one"])
        .file("skills/x/one/SKILL.md", skill_text("other"))
        .file("commands/git/push.md", COMMAND)
        .file("commands/git-push.md", COMMAND)
        .file("commands/ship.md", COMMAND)
        .file("agents/a.md", agent)
        .file("agents/b.md", agent)
        .file("agents/team/a.md", agent);
    let server = Server::start();
    let verdicts = server.admin.upload("", plugin.tar_gz()).expect(201)["verdicts"].take();
    let home: Home = client.installed_by(&server.admin, &server, "notes");
    let loaded = client.loaded_skills(&home);
    let loaded: Vec<&str> = loaded.iter().map(|skill| &skill["notes:".len()..]).collect();
    if client == Client::Claude {
        assert_eq!(loaded, ["--", "a-b", "one", "other"]);
        let agents = client.start(&home)["agents"].take();
        let own: Vec<_> = agents.as_array().unwrap().iter().filter(|name| name.to_string().contains(':')).collect();
        assert_eq!(own, ["notes:critic", "notes:team:critic"]);
        let left_out = [
            "agents (a, b): Claude Code names each \"critic\", and loads only one",
            "skills (a-b, a.b): Claude Code names each \"a-b\", and loads only one",
            "skills (周报, 月报): Claude Code names each \"--\", and loads only one",
        ];
        assert_eq!(verdicts["claude"]["left_out"], json!(left_out));
    } else {
        assert_eq!(loaded, ["a-b", "a.b", "one", "other", "source-command-ship", "周报", "月报"]);
        assert_contains(verdicts["codex"]["left_out"].to_string(), "commands (git-push, push): ");
    }
}

#[test]
fn other_collisions_are_found() {
    let two_folders = for_claude(json!({ "commands": ["./a", "./b"] }));
    for (place, plugin) in [
        ("skills/one/SKILL.md", notes().file("commands/one.md", COMMAND)),
        ("b/ship.md", two_folders.file("a/ship.md", COMMAND).file("b/ship.md", COMMAND)),
        ("skills/😀/SKILL.md", with_skills(notes(), &["skills/да", "skills/😀"])),
        ("skills/b/two/SKILL.md", with_skills(notes(), &["skills/a/two", "skills/b/two"])),
        ("skills/a/one/SKILL.md", with_skills(notes(), &["skills/a/one"])),
    ] {
        let report = plugin.report();
        assert_eq!(statuses(&report)[1], "works_in_part", "{place}");
        let mut findings = report["findings"].as_array().unwrap().iter();
        assert_eq!(findings.find(|finding| finding["code"] == "name_collision").unwrap()["path"], place);
    }
    let for_the_user = notes().file("commands/one.md", "---\ndisable-model-invocation: true\n---\nUse the skill.\n");
    assert_eq!(statuses(&for_the_user.report())[1], "works");
    assert_eq!(statuses(&notes().file("commands/README.md", COMMAND).report())[0], "works_in_part");
}

#[test]
fn a_manifest_that_picks_its_skills_is_followed_and_the_rest_are_named() {
    let picked = for_claude(json!({ "skills": ["./skills/finance/two"] }));
    let report = with_skills(picked, &["skills/finance/two", "skills/drafts/three", "tests/fixtures/four"]).report();
    assert_eq!(column(&report["contents"]["skills"], "name"), ["two", "one"]);
    assert_eq!(column(&report["findings"], "path"), ["skills/drafts/three/SKILL.md"]);

    let both = with_skills(notes().json(CODEX_MANIFEST, json!({ "skills": "./skills/" })), &["skills/finance/two"]);
    assert_eq!(statuses(&both.report()), ["works", "works"]);
}

#[test]
fn a_skill_that_names_a_file_which_is_not_installed_has_a_finding() {
    let places = |body: &str| {
        let plugin = notes().file("skills/one/SKILL.md", skill_text("one") + body).file("skills/one/docs/a b.md", "");
        let findings = plugin.report()["findings"].take();
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|found| format!("{} {}", found["code"], found["line"]))
            .collect::<Vec<_>>()
    };
    for body in [
        "Read [this](${CLAUDE_PLUGIN_ROOT}/../../common/flow.md).",
        "Run `sh \"$CLAUDE_PLUGIN_ROOT\"/../other/run.sh`.",
        "Read ${CLAUDE_SKILL_DIR}/../../../flow.md.",
        "Read [../../../flow.md](../../../flow.md#top).",
        "See ![it][1].\n\n[1]: ../../../flow.png",
        "Read `../../../common/flow.md`.",
        "Follow @../../../flow.md",
        "Read [this](docs/gone.md).",
        "Read [this](references/gone.md).",
        "Run ${CLAUDE_SKILL_DIR}/docs/gone.py.",
    ] {
        assert_eq!(places(body), ["\"missing_path\" 6"], "{body}");
    }
    for body in [
        "Read [this](docs/a%20b.md#top), [that](https://example.com/../../../a.md) and [me](../one/SKILL.md).",
        "Read ${CLAUDE_SKILL_DIR}/../../skills/one/SKILL.md.",
        "Write [title](url) and [report](out/report.md).",
        "```md\n[up](../../../README.md)\n```",
    ] {
        assert_eq!(places(body), NOTHING, "{body}");
    }
    let page = notes().file("skills/one/docs/a.md", "See [that](../../../../flow.md).");
    assert_eq!(column(&page.report()["findings"], "path"), ["skills/one/docs/a.md"]);
}

#[test]
fn a_long_name_is_to_be_shortened() {
    let long = "n".repeat(65);
    for plugin in [
        notes().file("skills/two/SKILL.md", skill_text(&long)),
        notes().file(&format!("skills/{long}/SKILL.md"), COMMAND),
    ] {
        let report = plugin.report();
        assert_eq!(statuses(&report), ["works_in_part", "works"]);
        assert_contains(report["findings"][0]["fix"].to_string(), "Shorten the name");
        assert_contains(report["verdicts"]["codex"]["left_out"].to_string(), "shorten each to 64 characters");
    }
}

#[test]
fn a_lone_skill_has_its_version_wherever_it_is_written() {
    let lone = |fields: &str| {
        Plugin::default().file("SKILL.md", format!("---\nname: lone\ndescription: Sorts a changelog.\n{fields}\n---\n"))
    };
    for (fields, version) in [
        ("version: 0.1.0", "0.1.0"),
        ("version: 1.10", "1.10.0"),
        ("version: v2", "2.0.0"),
        ("version: 1.0.0\nmetadata:\n  version: 3.0.0", "3.0.0"),
    ] {
        assert_eq!(with_skills(lone(fields), &["references/inner"]).report()["version"], version);
    }
    assert_eq!(lone("").report()["version"], "0.1.0", "as `publish` would first number it");
    let unreadable = lone("version: 1.0.0").edited(|text| text.replace('\n', "\r").into());
    assert_contains(unreadable.check(&[]).failure(), "does not open with a front matter block");
}
