//! How a client is made to load a project's locked plugins.
//!
//! They form a local marketplace that is named for the lock's content. So two locks never share a client's cache, and
//! what a project's settings say is the same on every machine.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{
    laptop::{Driver, folders_in},
    marketplace,
};
use crate::{
    package::{
        folder,
        name::{PluginName, is_slug},
    },
    platform::text_file::TextFile,
};

const INFIX: &str = "-lock-";
const DIGITS: usize = 12;

pub trait Projects {
    /// Relative to a project's root.
    fn settings_path(&self) -> &'static str;
    /// Served files can name the workspace's marketplace. This points a copy at the project's.
    fn adapt(&self, plugin_folder: &Path, workspace: &str, marketplace: &str) -> Result<()>;
    /// Applies [`LockedSet::switches`] to a project's settings, and keeps the rest.
    fn merge(&self, settings: &mut TextFile, set: &LockedSet) -> Result<()>;
    /// Makes the plugins available on this machine, and enables them nowhere.
    fn install_set(&self, driver: &Driver, set: &LockedSet) -> Result<()>;
    /// Fails unless the client loads the set in the project. Returns whether it was told to trust the project for that.
    fn activate(&self, driver: &Driver, set: &LockedSet, may_trust: bool) -> Result<bool>;
    /// Where it keeps each plugin's data, in a folder `PLUGIN-MARKETPLACE`.
    fn data_folder(&self, driver: &Driver) -> PathBuf;

    /// Fails if the client on the PATH is too old for this.
    fn check_version(&self, _driver: &Driver) -> Result<()> {
        Ok(())
    }

    /// What a plugin lacks in a project that it has when installed from the feed, as the end of a sentence.
    fn caveat(&self, _plugin_folder: &Path) -> Option<&'static str> {
        None
    }

    /// Gives the plugins the options that they had in an earlier marketplace.
    fn carry_options(&self, _driver: &Driver, _set: &LockedSet, _earlier: &str) -> Result<()> {
        Ok(())
    }

    /// Undoes what [`Self::install_set`] did outside the cache. The plugins' data stays.
    fn forget_set(&self, _driver: &Driver, _marketplace: &str) -> Result<()> {
        Ok(())
    }
}

/// A lock, as one client is to load it.
pub struct LockedSet<'a> {
    /// The project's, canonical.
    pub root: &'a Path,
    pub workspace: &'a str,
    pub marketplace: &'a str,
    /// The marketplace's.
    pub folder: &'a Path,
    /// Each with the version that the client knows it as.
    pub plugins: Vec<(PluginName, String)>,
    /// The plugins of the member's own feed that must not load in the project.
    pub shadowed: Vec<String>,
}

/// What is to change in the list of plugins in a project's settings.
pub struct Switches {
    pub remove: Vec<String>,
    pub set: Vec<(String, bool)>,
}

/// `digest` is the lock's, in hex.
pub fn marketplace_name(workspace: &str, digest: &str) -> String {
    format!("{workspace}{INFIX}{}", &digest[..DIGITS])
}

/// `None` if the marketplace is not a lock's.
pub fn workspace_of(marketplace: &str) -> Option<&str> {
    let (workspace, digest) = marketplace.rsplit_once(INFIX)?;
    let is_digest = digest.len() == DIGITS && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_slug(workspace) && is_digest).then_some(workspace)
}

pub fn is_marketplace_name(name: &str) -> bool {
    workspace_of(name).is_some()
}

/// The marketplace of the first locked plugin that a project's settings name.
pub fn lock_named_in(settings: &TextFile) -> Option<String> {
    settings.text.split(['@', '"', '\'']).find(|word| is_marketplace_name(word)).map(Into::into)
}

impl LockedSet<'_> {
    pub fn folder_of(&self, plugin: &PluginName) -> PathBuf {
        self.folder.join(marketplace::folder(plugin))
    }

    pub fn id(&self, plugin: &PluginName) -> String {
        format!("{plugin}@{}", self.marketplace)
    }

    pub fn own_id(&self, plugin: &str) -> String {
        format!("{plugin}@{}", self.workspace)
    }

    /// `present` is what the settings say now. The entries of an earlier lock go, with those that shadowed for it.
    pub fn switches(&self, present: &[(String, Option<bool>)]) -> Switches {
        let enabled = self.plugins.iter().map(|(name, _)| (self.id(name), true));
        let set: Vec<_> = enabled.chain(self.shadowed.iter().map(|name| (self.own_id(name), false))).collect();
        let mut remove = Vec::new();
        for (id, _) in present {
            let Some((name, _)) = id.split_once('@').filter(|(_, from)| is_marketplace_name(from)) else { continue };
            remove.push(id.clone());
            if present.contains(&(self.own_id(name), Some(false))) {
                remove.push(self.own_id(name));
            }
        }
        remove.retain(|id| !set.iter().any(|(kept, _)| kept == id));
        Switches { remove, set }
    }
}

impl Driver<'_> {
    /// Its copies of a lock's plugins.
    pub fn cache_of(&self, marketplace: &str) -> PathBuf {
        let [_, cache] = self.client.places(&self.home, marketplace);
        cache
    }

    /// Whether the project's settings would be the user's own.
    pub fn has_home_in(&self, root: &Path) -> bool {
        self.home.canonicalize().unwrap_or(self.home.clone()) == root.join(self.info.home_folder)
    }

    /// The data folders of a marketplace's plugins, each with its plugin's name.
    pub(super) fn data_of(&self, marketplace: &str) -> Vec<(String, PathBuf)> {
        let folders = self.client.projects().map(|projects| folders_in(&projects.data_folder(self)));
        let suffix = format!("-{marketplace}");
        let own = |(name, path): (String, PathBuf)| Some((name.strip_suffix(&suffix)?.to_owned(), path));
        folders.into_iter().flatten().filter_map(own).collect()
    }

    /// Takes the plugins' data along from one lock to the next. It never replaces any, and returns each folder that
    /// stays behind, with the one that was in its way.
    pub fn carry_data(&self, earlier: &str, marketplace: &str, is_still_used: bool) -> Result<Vec<[PathBuf; 2]>> {
        let mut left_behind = Vec::new();
        for (plugin, from) in self.data_of(earlier) {
            let to = from.with_file_name(format!("{plugin}-{marketplace}"));
            // This removes only an empty one, as a client leaves when it merely starts.
            let _ = fs::remove_dir(&to);
            if !to.exists() {
                let carried = if is_still_used { folder::copy(&from, &to) } else { fs::rename(&from, &to) };
                carried.with_context(|| format!("cannot carry {} over", from.display()))?;
            } else if fs::read_dir(&from)?.next().is_some() {
                left_behind.push([from, to]);
            }
        }
        Ok(left_behind)
    }

    /// It runs under the project's settings, which are not trusted, and so without any token.
    pub(super) fn command_in(&self, root: &Path, arguments: &[&str]) -> Result<Command> {
        let mut command = self.command(arguments)?;
        for secret in ["PLUGYARD_GIT_TOKEN", "PLUGYARD_TOKEN", "PLUGYARD_ID_TOKEN"] {
            command.env_remove(secret);
        }
        command.current_dir(root);
        Ok(command)
    }
}
