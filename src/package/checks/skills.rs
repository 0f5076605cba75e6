//! Rules about skills, commands and agents that a client does not load as their author expects.

use std::{collections::HashSet, io};

use crate::package::{
    paths,
    report::{Code, Finding},
    source::{
        Source, front_matter,
        names::{self, Collision, Kind},
        skills::{DEFAULT_FOLDER, FILE},
    },
    tree::FileTree,
};

pub(super) fn check(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) -> io::Result<()> {
    for collision in &source.collisions.claude {
        findings.extend(in_claude(collision));
    }
    for collision in &source.collisions.codex {
        findings.extend(in_codex(collision));
    }
    check_spelling(source, findings);
    check_borrowed(source, findings);
    check_unlisted(source, files, findings);
    check_flat(source, files, findings)
}

fn in_claude(Collision { name, parts }: &Collision) -> impl Iterator<Item = Finding> {
    let first = &parts[0];
    parts[1..].iter().map(move |part| {
        let both = format!("Claude Code names both this and {} {name:?}", first.path);
        if first.kind == Kind::Command && part.kind == Kind::Skill {
            return Code::NameCollision
                .at(&part.path, format!("{both}, and loads the command in place of this skill."))
                .with_fix("Remove or rename the command: a skill is a slash command too.");
        }
        let finding = Code::NameCollision.at(&part.path, format!("{both}, and loads only one of them."));
        match part.kind {
            Kind::Skill => finding.with_fix(
                "Give each skill a folder name and a `name` of its own, made of A-Z, a-z, 0-9, _ and -. \
                 Any other character becomes a hyphen.",
            ),
            Kind::Agent => finding.with_fix("Give each agent a `name` of its own."),
            Kind::Command => finding,
        }
    })
}

fn in_codex(Collision { name, parts }: &Collision) -> impl Iterator<Item = Finding> {
    let first = &parts[0];
    parts[1..].iter().filter(|part| part.kind == Kind::Command).map(move |part| {
        let lost = if first.kind == Kind::Command { "both" } else { "this command" };
        Code::NameCollision
            .at(&part.path, format!("Codex names both this and {} {name:?}, and drops {lost}.", first.path))
            .with_fix("Rename one. Codex keeps only the letters a-z and the digits of a command's path.")
    })
}

fn check_spelling(source: &Source, findings: &mut Vec<Finding>) {
    let colliding: HashSet<&String> = source.collisions.claude.iter().map(|collision| &collision.name).collect();
    for skill in source.skills.all.iter().filter(|skill| skill.loads_in().codex && skill.loads_in().claude) {
        let in_claude = names::skill_in_claude(source, skill);
        if in_claude == skill.name || colliding.contains(&in_claude) {
            continue;
        }
        let message = format!("Codex calls this skill {:?}, and Claude Code calls it {in_claude:?}.", skill.name);
        let mut finding = Code::SkillNameMismatch.at(&skill.path(), message);
        if in_claude != paths::file_name(&skill.folder) {
            finding = finding.with_fix("Name it and its folder with A-Z, a-z, 0-9, _ and - alone.");
        }
        findings.push(finding);
    }
}

/// Skills that came with someone else's code.
fn check_borrowed(source: &Source, findings: &mut Vec<Finding>) {
    let folders = &source.skills.folders;
    for folder in &folders.of_packages {
        findings.push(Code::PackageSkill.at(
            &paths::join(folder, FILE),
            "This belongs to an installed package. It is not served, since Codex would load it as a skill of the plugin.",
        ));
    }
    // Authors fill these folders by hand too, and may link to what is in them, so the file stays.
    let is_vendored = |folder: &str| {
        paths::ancestors(folder).any(|ancestor| {
            ["vendor", "third_party", "third-party"].contains(&paths::file_name(ancestor))
                && paths::ancestors(ancestor).any(|skill| folders.found.codex.contains(skill))
        })
    };
    for skill in source.skills.all.iter().filter(|skill| !skill.found_by.claude && is_vendored(&skill.folder)) {
        findings.push(
            Code::PackageSkill
                .at(&skill.path(), "This lies in vendored code, yet Codex loads it as a skill of the plugin."),
        );
    }
}

/// A SKILL.md that looks meant as a skill, and that neither client is pointed at.
fn check_unlisted(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) {
    let loaded: HashSet<&str> = source.skills.all.iter().map(|skill| skill.folder.as_str()).collect();
    for path in files.files.keys().filter(|path| paths::file_name(path) == FILE) {
        let folder = paths::parent(path);
        let is_loaded = loaded.contains(folder) || paths::ancestors(folder).any(|ancestor| loaded.contains(ancestor));
        let top = folder.split('/').next().unwrap_or_default();
        let looks_meant = top == folder || [DEFAULT_FOLDER, "skill"].contains(&top.to_lowercase().as_str());
        let is_command = top == "commands";
        if looks_meant && !is_loaded && !is_command && paths::packages_folder(path).is_none() {
            let name = if folder.is_empty() { source.name.as_str() } else { paths::file_name(folder) };
            findings.push(Code::UnlistedSkill.at(path, format!("No client loads the skill {name:?} from here.")));
        }
    }
}

/// `skills/NAME.md`, written as commands and agents are.
fn check_flat(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) -> io::Result<()> {
    let is_flat = |path: &&str| paths::parent(path) == DEFAULT_FOLDER && paths::file_name(path) != FILE;
    let prompts: HashSet<&str> =
        source.parts.commands.iter().chain(&source.parts.agents).map(|prompt| prompt.path.as_str()).collect();
    for path in files.paths_under(DEFAULT_FOLDER).filter(is_flat).filter(|path| !prompts.contains(path)) {
        let Some(folder) = path.strip_suffix(".md") else { continue };
        let text = files.text(path)?.unwrap_or_default();
        if front_matter::parse(&text).fields.is_ok_and(|fields| fields.contains_key("description")) {
            let finding = Code::UnlistedSkill.at(path, "No client loads a skill that has no folder of its own.");
            findings.push(finding.with_fix(format!("Move it to {folder}/{FILE}.")));
        }
    }
    Ok(())
}
