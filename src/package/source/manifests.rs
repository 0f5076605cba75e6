//! The three places where a plugin can have its manifest.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Object, reader::Reader};
use crate::package::{
    paths,
    refusal::{Reason, Refusal, Result},
    tree::FileTree,
};

const SCHEMA_PREFIX: &str = "https://agent-plugins.org/schemas/";
const SCHEMA_VERSION: &str = "1.0.0";
/// The fields that change nothing of what a client loads.
pub const DESCRIPTIVE: [&str; 11] = [
    "name",
    "version",
    "description",
    "displayName",
    "author",
    "homepage",
    "repository",
    "license",
    "keywords",
    "category",
    "interface",
];
/// Where a root manifest keeps what only Codex reads.
pub const CODEX_EXTENSION: &str = "com.openai";

pub const MARKETPLACE_FILES: [&str; 3] =
    [".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json", ".github/plugin/marketplace.json"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// The Agent Plugins layout.
    Root,
    Codex,
    Claude,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::Root, Self::Codex, Self::Claude];

    pub const fn manifest_path(self) -> &'static str {
        match self {
            Self::Root => "plugin.json",
            Self::Codex => ".codex-plugin/plugin.json",
            Self::Claude => ".claude-plugin/plugin.json",
        }
    }
}

#[derive(Clone)]
pub struct Manifest {
    pub path: &'static str,
    pub fields: Object,
}

impl Manifest {
    pub fn has(&self, key: &str) -> bool {
        self.fields.get(key).is_some_and(|value| !value.is_null())
    }
}

pub struct Manifests {
    pub root: Option<Manifest>,
    /// From `.codex-plugin`, or else from the root manifest's Codex extension.
    pub codex: Option<Manifest>,
    pub claude: Option<Manifest>,
}

impl Manifests {
    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        let codex = read_one(reader, Layout::Codex)?;
        let claude = read_one(reader, Layout::Claude)?;
        // Beside another manifest, a plugin.json that names no schema is some other program's file.
        let claims_schema =
            reader.tree.text(Layout::Root.manifest_path())?.is_some_and(|text| text.contains("agent-plugins.org"));
        let root =
            if claims_schema || (codex.is_none() && claude.is_none()) { read_one(reader, Layout::Root)? } else { None };

        if let (None, None, None, Some(finding)) =
            (&root, &codex, &claude, reader.findings.last().filter(|_| !reader.unreadable.is_empty()))
        {
            return Err(Reason::InvalidManifest
                .because(format!("{}: {} {}", finding.place(), finding.message, finding.fix))
                .into());
        }
        if let Some(version) = root.as_ref().and_then(schema_version).filter(|version| *version != SCHEMA_VERSION) {
            let message = format!(
                "plugin.json uses Agent Plugins schema {version:?}, which Codex cannot install. Set $schema to version {SCHEMA_VERSION}."
            );
            return Err(Reason::InvalidManifest.because(message).into());
        }
        let extension = root.as_ref().and_then(|root| {
            let fields = root.fields.get("extensions")?.get(CODEX_EXTENSION)?.as_object()?.clone();
            Some(Manifest { path: root.path, fields })
        });
        Ok(Self { codex: codex.or(extension), root, claude })
    }

    /// In the order in which they decide the descriptive fields.
    pub fn iter(&self) -> impl Iterator<Item = &Manifest> {
        [&self.root, &self.codex, &self.claude].into_iter().flatten()
    }

    pub fn layouts(&self) -> Vec<Layout> {
        Layout::ALL
            .into_iter()
            .filter(|layout| self.iter().any(|manifest| manifest.path == layout.manifest_path()))
            .collect()
    }

    /// The root manifest, if Codex would follow it instead of `.codex-plugin`.
    pub fn root_in_force(&self) -> Option<&Manifest> {
        self.root.as_ref().filter(|root| schema_version(root).is_some())
    }

    /// The manifest that speaks for Claude Code. A root one without a schema is written in its dialect.
    pub fn claude_dialect(&self) -> Option<&Manifest> {
        self.claude.as_ref().or(self.root.as_ref().filter(|root| schema_version(root).is_none()))
    }

    /// The first non-empty string at a JSON pointer such as `/interface/displayName`.
    pub fn text(&self, pointer: &str) -> Option<String> {
        self.values(pointer).filter_map(Value::as_str).map(str::trim).find(|text| !text.is_empty()).map(Into::into)
    }

    pub fn values<'a>(&'a self, pointer: &'a str) -> impl Iterator<Item = &'a Value> {
        let (key, rest) = pointer[1..].split_at(pointer[1..].find('/').unwrap_or(pointer.len() - 1));
        self.iter().filter_map(move |manifest| manifest.fields.get(key)?.pointer(rest))
    }
}

fn read_one(reader: &mut Reader, layout: Layout) -> Result<Option<Manifest>> {
    let path = layout.manifest_path();
    Ok(reader.config(path)?.map(|config| Manifest { path, fields: config.fields }))
}

fn schema_version(root: &Manifest) -> Option<&str> {
    root.fields.get("$schema")?.as_str()?.strip_prefix(SCHEMA_PREFIX)?.split('/').next()
}

/// For an archive without a manifest at its top: says so if it is really a marketplace, or no plugin.
pub(super) fn check_is_one_plugin(tree: &FileTree, has_parts: bool) -> Result<(), Refusal> {
    let mut nested: Vec<&str> = (tree.files.keys())
        .filter_map(|path| {
            [Layout::Codex, Layout::Claude, Layout::Root]
                .iter()
                .find_map(|layout| path.strip_suffix(layout.manifest_path()))
        })
        .filter_map(|folder| folder.strip_suffix('/'))
        .collect();
    nested.dedup();
    let is_marketplace = MARKETPLACE_FILES.iter().any(|path| tree.has_file(path));
    if !nested.is_empty() && (is_marketplace || !has_parts) {
        let more = if nested.len() > 5 { format!(" and {} more", nested.len() - 5) } else { String::new() };
        nested.truncate(5);
        return Err(Reason::SeveralPlugins.because(format!(
            "The archive has no plugin at its top, but has in {}{more}. Pack one of those folders, or publish them all with `plugyard import`.",
            nested.join(", ")
        )));
    }
    let stray_skill = tree.files.keys().find(|path| paths::file_name(path) == "SKILL.md");
    let has_config = [".mcp.json", "hooks/hooks.json", ".lsp.json", ".app.json"].iter().any(|path| tree.has_file(path));
    Reason::NothingToLoad.unless(has_parts || has_config, || match stray_skill {
        Some(path) => format!("The archive has no manifest, and no client looks for a skill at {path:?}. Put each skill in skills/NAME/."),
        None => "The archive holds no plugin. It needs .codex-plugin/plugin.json, .claude-plugin/plugin.json, plugin.json, skills/NAME/SKILL.md or SKILL.md at its top.".into(),
    })
}
