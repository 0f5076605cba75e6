//! The parts that only one client has: commands, agents, language servers and the like in Claude
//! Code, apps in Codex.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    Object,
    claude_manifest::{self, with_valid_paths},
    front_matter,
    manifests::{Manifest, Manifests},
    one_or_many,
    programs::Programs,
    reader::Reader,
    scalar,
};
use crate::{
    package::{paths, refusal::Result, report::Code, tree::FileTree},
    platform::words::shorten,
};

pub const APPS_FILE: &str = ".app.json";

/// A command or an agent: Markdown with optional front matter.
pub struct Prompt {
    pub name: String,
    pub path: String,
    pub has_description: bool,
    /// On one line.
    pub description: String,
    pub fields: Object,
    pub bytes: usize,
    /// It has placeholders or file references that the client fills in.
    pub is_template: bool,
    pub embedded_commands: Vec<String>,
}

#[derive(Default)]
pub struct Parts {
    pub commands: Vec<Prompt>,
    pub agents: Vec<Prompt>,
    pub programs: Programs,
    /// Output styles, workflows and themes, by those names.
    pub other_kinds: Vec<&'static str>,
    pub apps: Vec<String>,
    pub apps_file: Option<String>,
    /// Fields of the Claude manifest, without what would fail an install. Null removes a field.
    pub claude_paths: Object,
}

impl Parts {
    pub(super) fn read(reader: &mut Reader, manifests: &Manifests) -> Result<Self> {
        let absent = Manifest { path: "", fields: Object::new() };
        let claude = manifests.claude_dialect().unwrap_or(&absent);
        let mut parts = Self::default();
        parts.commands = parts.read_prompts(reader, claude, "commands")?;
        parts.agents = parts.read_prompts(reader, claude, "agents")?;

        parts.programs = Programs::read(reader, claude)?;
        parts.claude_paths.extend(parts.programs.manifest_fields.clone());
        for fault in claude_manifest::conform(reader.tree, &mut claude.fields.clone()) {
            reader.note(Code::InvalidField.at(claude.path, format!("Claude Code would not install this: {fault}.")));
        }

        for (kind, key, folder) in [
            ("output styles", "outputStyles", "output-styles"),
            ("workflows", "workflows", "workflows"),
            ("themes", "themes", "themes"),
        ] {
            if !reader.paths(claude, key).is_empty() || (manifests.claude.is_some() && reader.tree.has_folder(folder)) {
                parts.other_kinds.push(kind);
            }
        }

        for key in ["outputStyles", "workflows", "themes"] {
            parts
                .claude_paths
                .extend(claude.fields.get(key).map(|written| (key.into(), with_valid_paths(reader.tree, written))));
        }
        parts.read_apps(reader, manifests.codex.as_ref().unwrap_or(&absent))?;
        Ok(parts)
    }

    /// Paths under `key` replace the folder of that name.
    fn read_prompts(&mut self, reader: &mut Reader, manifest: &Manifest, key: &str) -> Result<Vec<Prompt>> {
        let tree = reader.tree;
        let mut prompts = Vec::new();
        let mut roots = reader.paths(manifest, key);
        if let Some(Value::Object(inline)) = manifest.fields.get(key).filter(|_| key == "commands") {
            for (name, entry) in inline {
                let file = entry
                    .get("source")
                    .and_then(Value::as_str)
                    .and_then(|raw| reader.existing_path(manifest.path, key, raw));
                let text = file.as_deref().map(|path| reader.text(path)).transpose()?.flatten();
                let content = text.as_deref().or(entry.get("content").and_then(Value::as_str)).unwrap_or_default();
                // Any number of them can name one file.
                reader.declare(content.len(), 1)?;
                let mut command = prompt(name, file.as_deref().unwrap_or(manifest.path), content);
                command.fields.extend(entry.get("allowedTools").map(|tools| ("allowed-tools".into(), tools.clone())));
                reader.declare_markdown(&command.fields, &command.embedded_commands)?;
                prompts.push(command);
            }
        } else if manifest.fields.get(key).is_some_and(Value::is_null) {
            self.claude_paths.insert(key.into(), Value::Null);
        } else if manifest.has(key) {
            // Claude Code fails the install if `agents` names a folder.
            let listed =
                if key == "agents" { markdown_files(tree, &roots).into_iter().collect() } else { roots.clone() };
            let is_emptied = listed.is_empty() && !one_or_many(manifest.fields.get(key)).is_empty();
            let listed = listed.iter().map(|path| format!("./{path}")).collect();
            self.claude_paths.insert(key.into(), if is_emptied { Value::Null } else { listed });
        }
        if roots.is_empty() {
            roots.push(key.into());
        }
        for path in markdown_files(tree, &roots) {
            let text = reader.text(&path)?.unwrap_or_default();
            let prompt = prompt(paths::file_name(&path).trim_end_matches(".md"), &path, &text);
            reader.declare_markdown(&prompt.fields, &prompt.embedded_commands)?;
            prompts.push(prompt);
        }
        Ok(prompts)
    }

    fn read_apps(&mut self, reader: &mut Reader, manifest: &Manifest) -> Result<()> {
        let path = reader.paths(manifest, "apps").pop().unwrap_or_else(|| APPS_FILE.into());
        if let Some(config) = reader.config(&path)? {
            self.apps = config
                .fields
                .get("apps")
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|apps| apps.keys().cloned())
                .collect();
            self.apps_file = Some(path);
        }
        Ok(())
    }
}

fn markdown_files(tree: &FileTree, roots: &[String]) -> BTreeSet<String> {
    let files =
        roots.iter().flat_map(|root| tree.paths_under(root).chain(tree.has_file(root).then_some(root.as_str())));
    files.filter(|path| path.ends_with(".md")).map(Into::into).collect()
}

fn prompt(name: &str, path: &str, text: &str) -> Prompt {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\$ARGUMENTS|\$[0-9]|\{\{.*\}\}|! ?`|(^|\s)@\S").expect("valid"));
    let document = front_matter::parse(text);
    let fields = document.fields.unwrap_or_default();
    Prompt {
        name: name.into(),
        path: path.into(),
        description: shorten(&fields.get("description").and_then(scalar).unwrap_or_default(), 1024),
        has_description: fields.get("description").and_then(scalar).is_some_and(|text| !text.trim().is_empty()),
        fields: front_matter::retain_meaningful(fields),
        bytes: text.len(),
        is_template: PLACEHOLDER.is_match(document.body),
        embedded_commands: embedded_commands(document.body),
    }
}

/// The shell commands that Claude Code runs when it reads this text: ``!`…` `` and fences opened by ` ```! `.
pub fn embedded_commands(body: &str) -> Vec<String> {
    static EMBEDDED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)```!\s*(.*?)\s*```|(?:^|\s)!`([^`]+)`").expect("valid"));
    EMBEDDED
        .captures_iter(body)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|command| command.as_str().into())
        .collect()
}
