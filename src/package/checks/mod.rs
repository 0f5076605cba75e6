//! Rules that look for what will go wrong on someone else's machine. Each is meant to be nearly
//! always right: a rule that cries wolf teaches authors to ignore the rest.

mod commands;
pub mod credentials;
pub mod descriptions;
mod files;
mod links;
mod packages;
mod prompts;
mod skills;
mod text;

use std::{collections::HashSet, io};

use super::{
    paths,
    report::{Code, Finding},
    source::{Source, skills::Skill},
    tree::{FileTree, MAX_TEXT},
};

pub fn run(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) -> io::Result<()> {
    descriptions::check(source, findings);
    commands::check(source, files, findings);
    prompts::check(source, findings);
    check_manifest(source, files, findings);
    check_places(source, files, findings);
    skills::check(source, files, findings)?;
    links::check(source, files, findings)?;
    packages::check(source, findings);
    let configuration: HashSet<&str> = source.parsed.iter().map(String::as_str).collect();
    for (path, &file) in &files.files {
        findings.extend(files::check_path(source.name.as_str(), path));
        if let Some(content) = files.text(path)? {
            findings.extend(files::check_pointer(path, &content));
            let is_configuration = configuration.contains(path.as_str());
            credentials::check(path, &content, is_configuration, findings);
            text::check(path, &content, is_configuration, files.spool.is_script(file)?, findings);
        } else if file.size <= MAX_TEXT {
            // One byte of another encoding must not hide the rest of a file.
            let content = String::from_utf8_lossy(&files.read(file)?).into_owned();
            credentials::check(path, &content, configuration.contains(path.as_str()), findings);
            if path.ends_with(".md") {
                text::check(path, &content, false, false, findings);
            }
        }
    }
    Ok(())
}

/// Parts that lie where their author expects a client to look, and none does.
fn check_places(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) {
    let prompts = source.parts.commands.iter().chain(&source.parts.agents).map(|prompt| prompt.path.clone());
    let read: HashSet<String> =
        prompts.chain(source.skills.all.iter().map(Skill::path)).chain(source.parsed.clone()).collect();
    for path in files.files.keys().filter(|path| !read.contains(*path)) {
        let right_place = match path.split('/').collect::<Vec<_>>()[..] {
            ["mcp.json"] if source.servers.all().next().is_none() => ".mcp.json".into(),
            [".claude-plugin" | ".codex-plugin", "commands" | "agents", name] if name.ends_with(".md") => {
                path[path.find('/').unwrap_or(0) + 1..].into()
            }
            [".claude-plugin" | ".codex-plugin", "skills", name, "SKILL.md"] => format!("skills/{name}/SKILL.md"),
            _ => continue,
        };
        if !files.has_file(&right_place) {
            findings
                .push(Code::MisplacedPart.at(path, format!("No client reads this here. It belongs at {right_place}.")));
        }
    }
}

fn check_manifest(source: &Source, files: &FileTree, findings: &mut Vec<Finding>) {
    let name = source.name.as_str();
    if ["claude", "anthropic", "anthropics", "cc-plugin"]
        .iter()
        .any(|word| name == *word || name.starts_with(&format!("{word}-")))
    {
        findings.push(Code::ReservedName.on_plugin(
            "`claude plugin validate` reserves this name for Anthropic's own plugins, though Claude Code installs it.",
        ));
    }
    let Some(manifest) = &source.manifests.codex else { return };
    for key in ["logo", "composerIcon"] {
        let written = manifest.fields.get("interface").and_then(|interface| interface.get(key)?.as_str());
        if let Some(raw) = written
            .filter(|raw| !raw.is_empty() && !paths::from_manifest(raw).is_some_and(|path| files.has_file(&path)))
        {
            findings.push(
                Code::MissingPath
                    .at(manifest.path, format!("`interface.{key}` names {raw:?}, which is not in the plugin.")),
            );
        }
    }
}

/// Counts lines only as far as it is asked to, and each only once.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1 }
    }

    /// Offsets must not decrease from call to call.
    fn at(&mut self, offset: usize) -> Option<usize> {
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        Some(self.line)
    }
}
