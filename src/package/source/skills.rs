//! Reads the skills that each client would find.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Object,
    dialect::PerDialect,
    front_matter::{self, Document},
    manifests::Manifests,
    parts::embedded_commands,
    reader::Reader,
    scalar,
    skill_folders::SkillFolders,
};
use crate::{
    package::{
        paths,
        refusal::Result,
        report::{Code, Finding},
    },
    platform::words::shorten,
};

pub const FILE: &str = "SKILL.md";
/// In a skill's folder: the requests that should bring it up.
pub const EVALS_FILE: &str = "evals/evals.json";
pub const DEFAULT_FOLDER: &str = "skills";
/// Codex cuts a description here.
pub const MAX_DESCRIPTION: usize = 1024;
pub const CODEX_MAX_NAME: usize = 64;

pub struct Skill {
    /// The folder that holds its SKILL.md; empty at the plugin's root.
    pub folder: String,
    /// From its front matter, or else its folder's.
    pub name: String,
    /// On one line, and cut as Codex cuts it.
    pub description: String,
    pub description_chars: usize,
    pub description_line: Option<usize>,
    pub fields: Object,
    pub body_bytes: u64,
    pub embedded_commands: Vec<String>,
    pub names_claude_variable: bool,
    /// From `agents/openai.yaml`.
    pub display_name: Option<String>,
    pub listed_by_codex: bool,
    /// Whether the client looks where it is.
    pub found_by: PerDialect<bool>,
    pub fault: Option<Fault>,
    /// Whether Claude Code gives its name to another skill or a command instead.
    pub is_shadowed: bool,
}

/// Why a client that finds a skill does not offer it to the model.
pub enum Fault {
    NotText,
    /// With what is wrong with it.
    FrontMatter(String),
    NoDescription,
    RepeatedKey,
    LongName,
    MetadataNotMapping,
    OtherProduct,
}

impl Fault {
    pub fn stops(&self) -> PerDialect<bool> {
        PerDialect { codex: true, claude: matches!(self, Self::NotText | Self::FrontMatter(_) | Self::NoDescription) }
    }

    /// For a verdict, which speaks of several skills at once.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotText => "they are not UTF-8 text",
            Self::FrontMatter(_) => "their front matter is missing or not valid",
            Self::NoDescription => "they have no description",
            Self::RepeatedKey => "their front matter repeats a key",
            Self::LongName => "their names are too long; shorten each to 64 characters",
            Self::MetadataNotMapping => "their `metadata` is not a mapping",
            Self::OtherProduct => "their agents/openai.yaml names only other products",
        }
    }

    pub(super) fn finding(&self, path: &str) -> Finding {
        let in_codex = |why: &str| Code::SkillNotLoaded.at(path, format!("Codex does not load this skill: {why}."));
        match self {
            Self::NotText => Code::SkillNotLoaded
                .at(path, "This is not UTF-8 text, so it does not load as a skill.")
                .with_fix("Save it as UTF-8."),
            Self::FrontMatter(why) => {
                Code::SkillNotLoaded.at(path, format!("No client offers this skill to the model: {why}."))
            }
            Self::NoDescription => {
                Code::MissingDescription.at(path, "Without a description, no client offers this skill to the model.")
            }
            Self::RepeatedKey => in_codex("its front matter repeats a key").with_fix("Write each key once."),
            Self::LongName => in_codex("its name is longer than 64 characters")
                .with_fix("Shorten the name to 64 characters. Without a `name`, the folder's name counts."),
            Self::MetadataNotMapping => in_codex("its `metadata` is not a mapping")
                .with_fix("Write indented `key: value` lines under `metadata:`, or remove it."),
            Self::OtherProduct => in_codex("`policy.products` in its agents/openai.yaml lacks `codex`")
                .with_fix("Add `codex` there, or remove the list."),
        }
    }
}

impl Skill {
    pub fn path(&self) -> String {
        paths::join(&self.folder, FILE)
    }

    pub fn loads_in(&self) -> PerDialect<bool> {
        let stopped = self.fault.as_ref().map(Fault::stops).unwrap_or_default();
        PerDialect {
            codex: self.found_by.codex && !stopped.codex,
            claude: self.found_by.claude && !stopped.claude && !self.is_shadowed,
        }
    }
}

pub struct Skills {
    pub all: Vec<Skill>,
    pub folders: SkillFolders,
}

impl Skills {
    pub(super) fn read(reader: &mut Reader, manifests: &Manifests) -> Result<Self> {
        let folders = SkillFolders::find(reader, manifests);
        let found = &folders.found;
        let mut all = Vec::new();
        for folder in found.codex.union(&found.claude) {
            let found_by = PerDialect { codex: found.codex.contains(folder), claude: found.claude.contains(folder) };
            all.push(read_skill(reader, folder, found_by)?);
        }
        Ok(Self { all, folders })
    }

    pub fn sole(&self) -> Option<&Skill> {
        self.all.first().filter(|_| self.all.len() == 1)
    }

    /// The skill that can name a plugin without a manifest: the only one, or the one that holds the others.
    pub fn main(&self) -> Option<&Skill> {
        self.sole().or(self.all.first().filter(|skill| skill.folder.is_empty()))
    }

    pub fn names_in<'a>(&'a self, folders: &'a BTreeSet<String>) -> impl Iterator<Item = &'a str> {
        self.all.iter().filter(|skill| folders.contains(&skill.folder)).map(|skill| skill.name.as_str())
    }
}

fn read_skill(reader: &mut Reader, folder: &str, found_by: PerDialect<bool>) -> Result<Skill> {
    let path = paths::join(folder, FILE);
    let content = reader.text(&path)?;
    let text = content.as_deref().unwrap_or_default();
    let document = front_matter::parse(text);
    let field = |key| document.fields.as_ref().ok()?.get(key).and_then(scalar).filter(|text| !text.trim().is_empty());
    let name = field("name").map_or_else(|| paths::file_name(folder).to_owned(), |name| shorten(&name, 200));
    // `description: [TODO]` is a list to YAML, and text to the clients.
    let bracketed = || {
        let written = text.lines().find_map(|line| line.strip_prefix("description:"))?.trim();
        (document.fields.is_ok() && written.starts_with('[')).then(|| written.to_owned())
    };
    let description = field("description").or_else(bracketed).unwrap_or_default();

    let openai =
        reader.text(&paths::join(folder, "agents/openai.yaml"))?.and_then(|text| front_matter::parse_yaml(&text));
    let openai = Value::Object(openai.unwrap_or_default());

    let fault = if content.is_some() { fault_of(&document, &name, &description) } else { Some(Fault::NotText) };
    let fault = fault.or(is_for_other_products(&openai).then_some(Fault::OtherProduct));
    if let Some(fault) = &fault {
        reader.note(fault.finding(&path));
    }

    let skill = Skill {
        folder: folder.into(),
        name,
        description_chars: description.trim().chars().count(),
        description_line: text.lines().position(|line| line.starts_with("description:")).map(|index| index + 1),
        description: shorten(&description, MAX_DESCRIPTION),
        body_bytes: document.body.len() as u64,
        embedded_commands: embedded_commands(document.body),
        names_claude_variable: ["${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_SKILL_DIR}", "${user_config."]
            .iter()
            .any(|name| document.body.contains(name)),
        display_name: openai.pointer("/interface/display_name").and_then(Value::as_str).map(|name| shorten(name, 100)),
        listed_by_codex: openai.pointer("/policy/allow_implicit_invocation") != Some(&Value::Bool(false)),
        found_by,
        fault,
        is_shadowed: false,
        fields: front_matter::retain_meaningful(document.fields.unwrap_or_default()),
    };
    reader.declare_markdown(&skill.fields, &skill.embedded_commands)?;
    Ok(skill)
}

/// An empty list means all.
fn is_for_other_products(openai: &Value) -> bool {
    let is_codex = |product: &Value| product.as_str().is_some_and(|name| name.eq_ignore_ascii_case("codex"));
    openai["policy"]["products"].as_array().is_some_and(|all| !all.is_empty() && !all.iter().any(is_codex))
}

fn fault_of(document: &Document, name: &str, description: &str) -> Option<Fault> {
    let fields = match &document.fields {
        Ok(fields) => fields,
        Err(why) => return Some(Fault::FrontMatter(why.clone())),
    };
    if description.is_empty() {
        Some(Fault::NoDescription)
    } else if document.repeats_a_key {
        Some(Fault::RepeatedKey)
    } else if name.chars().count() > CODEX_MAX_NAME {
        Some(Fault::LongName)
    } else if fields.get("metadata").is_some_and(|metadata| !metadata.is_object() && !metadata.is_null()) {
        Some(Fault::MetadataNotMapping)
    } else {
        None
    }
}
