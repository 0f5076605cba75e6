//! `plugyard.lock`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::manifest;
use crate::{
    catalog::lockable::LockedBuild,
    clients::project::marketplace_name,
    package::{digest, name::PluginName, version::VersionNumber},
    platform::text_file::TextFile,
};

pub const FILE: &str = "plugyard.lock";
const HEADER: &str = "# Written by `plugyard project`. Commit it, and install it with `plugyard sync --locked`.\n";
const FORMAT: i64 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lock {
    format: i64,
    pub plugins: BTreeMap<PluginName, LockedPlugin>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPlugin {
    /// The author's.
    pub version: VersionNumber,
    /// What it is served as, if that is another number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<VersionNumber>,
    /// Of the served files, as `sha256:HEX`.
    pub digest: String,
}

impl Lock {
    pub fn new(plugins: BTreeMap<PluginName, LockedPlugin>) -> Self {
        Self { format: FORMAT, plugins }
    }

    /// It may not be there yet.
    pub fn file(root: &Path) -> Result<TextFile> {
        let file = TextFile::read_within(root, FILE)?;
        let format = file.toml().ok().and_then(|document| document.get("format")?.as_integer());
        ensure!(format.is_none_or(|format| format <= FORMAT), "a later plugyard wrote {FILE}; update this one");
        Ok(file)
    }

    pub fn parse(file: &TextFile) -> Result<Self> {
        manifest::parse(file).map_err(|error| anyhow!("{error}. To make the lock anew, run: plugyard project update"))
    }

    pub fn write_to(&self, file: &mut TextFile) -> Result<()> {
        file.set_text(HEADER.to_owned() + &toml::to_string(self).context("cannot write the lock")?);
        Ok(())
    }

    pub fn builds(&self) -> BTreeSet<LockedBuild> {
        let build = |(name, plugin): (&PluginName, &LockedPlugin)| LockedBuild {
            name: name.clone(),
            build: plugin.served_as().clone(),
        };
        self.plugins.iter().map(build).collect()
    }

    /// The same wherever the same plugins are locked.
    pub fn marketplace(&self, workspace: &str) -> String {
        let entries =
            self.plugins.iter().map(|(name, own)| (format!("{name} {}", own.served_as()), own.digest.clone()));
        marketplace_name(workspace, &digest::of_directory(&entries.collect()))
    }
}

impl LockedPlugin {
    pub fn served_as(&self) -> &VersionNumber {
        self.build.as_ref().unwrap_or(&self.version)
    }
}
