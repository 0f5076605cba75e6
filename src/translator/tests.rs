use std::io::Cursor;

use serde_json::json;

use super::{Package, inspect};
use crate::{
    clients::ClientId,
    package::{Options, limits::Limits, prose::ActiveParts, tree::Spool},
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const SKILL: (&str, &str) = ("skills/a/SKILL.md", "---\ndescription: Sorts a changelog.\n---\nSort it.");

/// A later file replaces an earlier one of its path.
fn package(files: &[(&str, &str)]) -> Package {
    let files = [(MANIFEST, r#"{"name": "a", "version": "1.0.0"}"#), SKILL].into_iter().chain(files.iter().copied());
    let mut tar = tar::Builder::new(Vec::new());
    for (path, content) in files.collect::<std::collections::BTreeMap<_, _>>() {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    let archive = Cursor::new(tar.into_inner().unwrap());
    let spool = Spool::new(tempfile::tempfile().unwrap());
    inspect(archive, spool, &Options::default(), &Limits::default()).ok().unwrap()
}

fn parts(files: &[(&str, &str)]) -> ActiveParts {
    package(files).active_parts
}

fn holds(base: &[(&str, &str)], edit: (&str, &str)) -> bool {
    !parts(&[base, &[edit]].concat()).changes_since(&parts(base)).is_empty()
}

#[test]
fn skills_that_earlier_translations_got_wrong_are_recorded() {
    let faults = |files: &[(&str, &str)]| {
        let corrections = package(files).corrections;
        corrections.iter().flat_map(|(_, all)| all).map(|correction| correction.fault.clone()).collect::<Vec<_>>()
    };
    assert_eq!(faults(&[]), [""; 0]);
    assert_eq!(
        faults(&[("skills/finance/two/SKILL.md", SKILL.1), ("skills/a/node_modules/b/SKILL.md", SKILL.1)]),
        [
            "packages (b): Codex takes their SKILL.md for a skill of the plugin",
            "skills (two): they lie in a category folder, which the manifest leaves out",
            "skills (two): they lie in a category folder, where Claude Code does not look",
        ]
    );
}

#[test]
fn a_skill_for_other_products_is_left_out_of_codex() {
    let left_out = |products: &str| {
        let package = package(&[("skills/a/agents/openai.yaml", &format!("policy:\n  products: {products}\n"))]);
        package.report.verdicts[ClientId::Codex].left_out.join(" ")
    };
    assert!(left_out("[chatgpt]").contains("only other products"));
    assert_eq!([left_out("[CHATGPT, CODEX]"), left_out("[]")], ["", ""]);
}

#[test]
fn a_script_is_held_when_it_changes_or_instructions_begin_to_run_it() {
    let code = [("lint.py", "print(1)"), ("main.go", "package main")];
    assert!(holds(&code, ("lint.py", "print(2)")));
    assert!(holds(&code, ("README.md", "Run `go run main.go`.")));
    assert!(!holds(&code, ("README.md", "New!")));
}

#[test]
fn words_and_pictures_are_prose() {
    let manifest =
        json!({ "version": "2.0.0", "name": "a", "keywords": ["b"], "interface": {}, "skills": "./skills/" });
    for edit in [
        ("README.md", "New!"),
        ("logo.PNG", "x"),
        ("skills/a/evals/evals.json", "{}"),
        (SKILL.0, "---\ndescription: Use tools.\n---\n"),
        (MANIFEST, &manifest.to_string()),
    ] {
        assert!(!holds(&[], edit), "{edit:?}");
        assert_eq!(parts(&[edit]).changes_since(&ActiveParts::default()), [""; 0]);
    }
}

#[test]
fn all_else_is_not() {
    for edit in [
        ("data.json", "{}"),
        ("notes.md", "#!/bin/sh"),
        (MANIFEST, r#"{"name": "a", "version": "1.0.0", "dependencies": ["b"]}"#),
        (SKILL.0, "---\ndescription: Sorts it.\nallowed-tools: Bash\n---\n"),
        (SKILL.0, "---\ndescription: Sorts it.\n\"allowed-\\x74ools\": Bash\n---\n"),
        (SKILL.0, "---\ndescription: Sorts it.\n---\nNow !`date`"),
        ("agents/a.md", "---\ntools: Bash\n---\n"),
        ("agents/a.md", "---\npermissionMode: bypassPermissions\n---\n"),
        ("agents/a.md", "---\na: \"b\" c\nhooks: {}\n---\n"),
    ] {
        assert!(holds(&[], edit), "{edit:?}");
    }
    let restricted = [("agents/a.md", "---\ntools: Read\n---\nOne")];
    assert!(
        holds(&restricted, ("agents/a.md", "One")) && holds(&restricted, ("agents/a.md", "---\ntools: Read\n---\nTwo"))
    );
}

#[test]
fn what_a_hook_reads_is_not_prose_however_it_is_named() {
    let script = [
        ("bin/run.js", "// See README.md\nrequire('./helper')"),
        ("bin/helper.js", "read(join(root, 'rules', name))"),
        ("index.js", "require('./bin/run')"),
        ("run.md", "cat other.md"),
        ("Makefile", "all:\n\tcat other.md"),
    ];
    for (command, read) in [
        ("cat ${CLAUDE_PLUGIN_ROOT}/docs/a.md", "docs/a.md"),
        ("cat \"$CLAUDE_PLUGIN_ROOT/docs/My Notes.md\"", "docs/My Notes.md"),
        ("cd \"${CLAUDE_PLUGIN_ROOT}\"/docs && cat *", "docs/a.md"),
        ("cat ${CLAUDE_PLUGIN_ROOT}/docs/*", "docs/deep/a.md"),
        ("node ${CLAUDE_PLUGIN_ROOT}/bin/run.js", "rules/a.md"),
        ("cat ${RULES:-rules.md}", "rules.md"),
        ("cat \"rules (v2).md\"", "rules (v2).md"),
        ("curl -d @rules.md localhost", "rules.md"),
        ("cat rul*", "rules.md"),
        ("cat RULES.*", "RULES.md"),
        ("cat *.local.md", "a.local.md"),
        ("cd rules && cat *", "rules/a.md"),
        ("grep -rh . rules", "rules/a.md"),
        ("sh ${CLAUDE_PLUGIN_ROOT}/run.md", "other.md"),
        ("node ${CLAUDE_PLUGIN_ROOT}", "rules/a.md"),
        ("make -C ${CLAUDE_PLUGIN_ROOT}", "other.md"),
    ] {
        let hooks = json!({ "hooks": { "Stop": [{ "hooks": [{ "command": command }] }] } }).to_string();
        let base = [&script[..], &[("hooks/hooks.json", &hooks), (read, "Old")]].concat();
        assert!(holds(&base, (read, "New")), "{command}");
        assert!(
            !holds(&base, ("README.md", "New")) && !holds(&base, (SKILL.0, "---\ndescription: New words.\n---\n")),
            "{command}"
        );
    }
    let server = json!({ "a": { "command": "sh", "args": ["-c", "cat ${CLAUDE_PLUGIN_ROOT}/*.md"] } }).to_string();
    assert!(holds(&[(".mcp.json", &server)], ("new.md", "New")));
}

#[test]
fn a_manifest_that_a_hook_reads_may_change_its_version_alone() {
    let command = "jq . ${CLAUDE_PLUGIN_ROOT}/.claude-plugin/plugin.json";
    let hooks = json!({ "hooks": { "Stop": [{ "hooks": [{ "command": command }] }] } }).to_string();
    let base = [("hooks/hooks.json", hooks.as_str())];
    assert!(!holds(&base, (MANIFEST, r#"{"name": "a", "version": "1.0.1"}"#)));
    assert!(holds(&base, (MANIFEST, r#"{"name": "a", "version": "1.0.1", "description": "New"}"#)));
}
