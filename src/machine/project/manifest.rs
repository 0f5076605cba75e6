//! `plugyard.toml`.

use std::{collections::BTreeMap, fmt, path::Path, str::FromStr};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use toml_edit::{DocumentMut, Item, TableLike};

use crate::{
    package::{
        name::{PluginName, is_slug},
        range::VersionRange,
        version::VersionNumber,
    },
    platform::text_file::TextFile,
};

pub const FILE: &str = "plugyard.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// Its name, never its address.
    pub workspace: Option<String>,
    /// Whether a member's other plugins of the workspace are switched off in the project.
    pub exclusive: bool,
    pub plugins: BTreeMap<PluginName, Range>,
}

/// A range, with the text that it was written as.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Range {
    text: String,
    parsed: VersionRange,
}

/// `NAME[@RANGE]`.
#[derive(Clone)]
pub struct Wanted {
    pub name: PluginName,
    pub range: Option<Range>,
}

impl Manifest {
    /// With its file, which may not be there yet.
    pub fn read(root: &Path) -> Result<(Self, TextFile)> {
        let file = TextFile::read_within(root, FILE)?;
        let manifest: Self = parse(&file)?;
        ensure!(
            manifest.workspace.as_deref().is_none_or(is_slug),
            "`workspace` in {FILE} must be a name, such as \"acme\". The server comes from your login, never from a project"
        );
        Ok((manifest, file))
    }

    pub fn must_exist(file: &TextFile) -> Result<()> {
        ensure!(file.path.exists(), "there is no {FILE} here; start one with: plugyard project add NAME");
        Ok(())
    }

    /// Changes only what differs, so comments and order stay.
    pub fn write_to(&self, file: &mut TextFile) -> Result<()> {
        let mut document: DocumentMut = file.toml()?;
        if let Some(workspace) = &self.workspace {
            document.entry("workspace").or_insert(toml_edit::value(workspace));
        }
        let plugins = document.entry("plugins").or_insert_with(toml_edit::table).as_table_like_mut();
        let plugins = plugins.context("`plugins` is no table")?;
        let present: Vec<String> = plugins.iter().map(|(name, _)| name.into()).collect();
        for name in present.iter().filter(|name| !self.plugins.contains_key(name.as_str())) {
            plugins.remove(name);
        }
        for (name, range) in &self.plugins {
            set(plugins, name.as_str(), &range.text);
        }
        file.set_text(document.to_string());
        Ok(())
    }
}

fn set(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(value) if value.as_str() == Some(text) => {}
        Some(value) => {
            let comment = value.decor().clone();
            *value = text.into();
            *value.decor_mut() = comment;
        }
        None => drop(table.insert(key, toml_edit::value(text))),
    }
}

pub fn parse<T: DeserializeOwned>(file: &TextFile) -> Result<T> {
    toml::from_str(&file.text)
        .map_err(|error| anyhow!("{}: {}", file.place_of(error.span().map(|span| span.start)), error.message().trim()))
}

impl Range {
    /// It admits this version, and those after it that should be compatible.
    pub fn compatible_with(version: &VersionNumber) -> Result<Self> {
        let number = version.to_string();
        let text = format!("^{}", number.split('+').next().unwrap_or(&number));
        Self::try_from(text.clone()).map_err(|_| anyhow!("{text} is no range; give one, as in NAME@RANGE"))
    }

    pub fn admits(&self, version: &VersionNumber) -> bool {
        self.parsed.admits(&version.to_string())
    }
}

impl TryFrom<String> for Range {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match VersionRange::parse(&text) {
            Some(parsed) => Ok(Self { text, parsed }),
            None => Err(format!("{text:?} is no range; write one such as ^1.2, ~1.2.3, 1.2.3 or *")),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(raw: &str) -> Result<Self, String> {
        let (name, range) = raw.split_once('@').map_or((raw, None), |(name, range)| (name, Some(range)));
        let name = PluginName::lenient(name).map_err(|_| "write notes, or notes@^1.2")?;
        let range = range.filter(|range| !range.is_empty()).map(|range| range.to_owned().try_into()).transpose()?;
        Ok(Self { name, range })
    }
}
