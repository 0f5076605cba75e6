//! What inspection says about a version. It is stored as JSON beside the version, so a field added
//! later needs a default.

mod findings;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::findings::{Code, Finding, Severity, tidy};
use super::{name::PluginName, powers::Power, source::manifests::Layout, version::VersionNumber};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub name: PluginName,
    pub version: VersionNumber,
    #[serde(flatten)]
    pub about: About,
    /// The manifests that the author wrote.
    pub layouts: Vec<Layout>,
    pub verdicts: PerClient<Verdict>,
    pub contents: Contents,
    pub powers: Vec<Power>,
    pub findings: Vec<Finding>,
    /// How the served files differ from the author's.
    pub changes: Vec<Repair>,
    /// How many files are served.
    pub files: u64,
    pub bytes: u64,
}

impl Report {
    /// Of a version with no files.
    pub fn blank(name: PluginName, version: VersionNumber, description: &str) -> Self {
        let verdict = Verdict { status: Status::DoesNotLoad, left_out: Vec::new(), notes: Vec::new() };
        let about = About { display_name: name.to_string(), description: description.into(), ..About::default() };
        let (layouts, contents, powers, findings, changes, files, bytes) = Default::default();
        let verdicts = PerClient { codex: verdict.clone(), claude: verdict };
        Self { name, version, about, layouts, verdicts, contents, powers, findings, changes, files, bytes }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct About {
    pub description: String,
    pub display_name: String,
    pub short_description: String,
    pub keywords: Vec<String>,
    pub category: Option<String>,
    pub author: Option<String>,
    pub homepage: Option<String>,
    pub repository: Option<String>,
    pub license: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PerClient<T> {
    pub codex: T,
    pub claude: T,
}

impl<T> PerClient<T> {
    /// Each value with its client's name as people know it.
    pub fn named(&self) -> [(&'static str, &T); 2] {
        [("Codex", &self.codex), ("Claude Code", &self.claude)]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    pub status: Status,
    /// The parts that this client does not get, each with its reason.
    pub left_out: Vec<String>,
    /// What behaves differently in this client.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Works,
    WorksInPart,
    DoesNotLoad,
}

impl Status {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Works => "works",
            Self::WorksInPart => "works in part",
            Self::DoesNotLoad => "does not load",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Contents {
    pub skills: Vec<SkillSummary>,
    pub commands: Vec<String>,
    pub agents: Vec<String>,
    /// The events that have a hook.
    pub hooks: Vec<String>,
    pub mcp_servers: Vec<String>,
    pub apps: Vec<String>,
    /// The plugins that it needs, as `NAME` or `NAME@MARKETPLACE`.
    pub dependencies: Vec<String>,
    pub icon: Option<String>,
    pub readme: Option<String>,
    pub license_file: Option<String>,
}

impl Contents {
    /// Its dependencies in this marketplace.
    pub fn needs_in<'a>(&'a self, marketplace: &'a str) -> impl Iterator<Item = &'a str> {
        self.dependencies.iter().filter_map(move |needed| match needed.split_once('@') {
            Some((name, elsewhere)) => (elsewhere == marketplace).then_some(name),
            None => Some(needed),
        })
    }

    pub fn list_tokens(&self, with_descriptions: bool) -> u64 {
        self.skills.iter().map(|skill| if with_descriptions { skill.list_tokens } else { skill.list_tokens_bare }).sum()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    pub path: String,
    /// From `agents/openai.yaml`.
    pub display_name: Option<String>,
    pub loads_in: PerClient<bool>,
    /// What its line in Codex's skill list costs; 0 if it is not listed there.
    pub list_tokens: u64,
    /// The same where Codex leaves descriptions out, as 0.177 does by default.
    pub list_tokens_bare: u64,
    /// What is read when the skill is used.
    pub body_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Repair {
    pub path: String,
    pub kind: RepairKind,
}

impl Repair {
    pub fn new(path: &str, kind: RepairKind) -> Self {
        Self { path: path.into(), kind }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RepairKind {
    Generated,
    Rewritten,
    LinkCopied,
    Reencoded,
    Renamed,
    LineEndsFixed,
    MadeExecutable,
    LeftOut,
}

impl RepairKind {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Generated => "generated",
            Self::Rewritten => "rewritten for the client that reads it",
            Self::LinkCopied => "a link, served as a copy",
            Self::Reencoded => "served as UTF-8 without a byte-order mark",
            Self::Renamed => "renamed to SKILL.md",
            Self::LineEndsFixed => "served with LF line ends",
            Self::MadeExecutable => "made executable",
            Self::LeftOut => "left out",
        }
    }
}

/// The name under which a unit variant is serialised.
pub fn wire_name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(Into::into)).unwrap_or_default()
}

/// At most `limit` characters on one line, ending in `...` where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit {
        return line;
    }
    line.chars().take(limit - 3).chain("...".chars()).collect()
}
