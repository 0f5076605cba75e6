//! The repositories that Copilot CLI has cloned: marketplaces and linked plugins, side by side in one cache.
//!
//! A clone's folder is named for its URL, by a rule that it does not publish, so each is known by its origin.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::Copilot;
use crate::{
    clients::{laptop::folders_in, marketplace::Marketplace},
    package::source::manifests::MARKETPLACE_FILES,
    platform::environment::{self, variable},
};

pub struct CachedClone {
    pub path: PathBuf,
    pub origin: String,
}

/// What the URL of a linked plugin says.
pub struct Link<'a> {
    pub workspace_url: &'a str,
    pub plugin: &'a str,
    pub version: &'a str,
}

impl CachedClone {
    pub fn all(home: &Path) -> Vec<Self> {
        let folders = caches(home).into_iter().flat_map(|cache| folders_in(&cache.join("marketplaces")));
        folders.filter_map(|(_, path)| Self::at(path)).collect()
    }

    /// Of several with that name, the one that the user's settings point to.
    pub fn of_marketplace(home: &Path, name: &str) -> Option<Self> {
        let settings = fs::read_to_string(home.join("settings.json")).unwrap_or_default();
        let marketplaces = Self::all(home).into_iter().filter(|clone| clone.link().is_none());
        let named = marketplaces.filter(|clone| clone.marketplace()["name"] == name);
        named.min_by_key(|clone| !settings.contains(&clone.origin))
    }

    pub fn link(&self) -> Option<Link<'_>> {
        let (rest, version) = self.origin.strip_suffix(".git")?.rsplit_once('/')?;
        let (rest, plugin) = rest.rsplit_once('/')?;
        let is_version = version.contains('.');
        Some(Link { workspace_url: rest.strip_suffix("/plugins").filter(|_| is_version)?, plugin, version })
    }

    /// Null if it has none.
    pub fn marketplace(&self) -> Value {
        let mut files = [Copilot.marketplace_path()].into_iter().chain(MARKETPLACE_FILES);
        let bytes = files.find_map(|file| fs::read(self.path.join(file)).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// It reads git's file itself, since there is a clone for every version of every linked plugin.
    fn at(path: PathBuf) -> Option<Self> {
        let config = fs::read_to_string(path.join(".git/config")).ok()?;
        let (_, remote) = config.split_once("[remote \"origin\"]")?;
        let origin = remote.lines().find_map(|line| line.trim().strip_prefix("url = "))?.into();
        Some(Self { path, origin })
    }
}

/// Where the cache may be. On Linux it is the system's usual place, but below Copilot CLI's own home.
fn caches(home: &Path) -> Vec<PathBuf> {
    if let Some(cache) = variable("COPILOT_CACHE_HOME") {
        return vec![cache.into()];
    }
    if let Some(base) = variable("XDG_CACHE_HOME").filter(|_| cfg!(target_os = "linux")) {
        return vec![Path::new(&base).join("copilot")];
    }
    let homes = [home.to_owned()].into_iter().chain(environment::home());
    let bases = homes.flat_map(|home| [home.join(".cache"), home.join("Library/Caches")]);
    bases.chain(variable("LOCALAPPDATA").map(PathBuf::from)).map(|base| base.join("copilot")).collect()
}
