//! Copilot CLI's commands and folders. It keeps one copy of a plugin, in a folder that names no version.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Copilot, clones::CachedClone};
use crate::{
    clients::{
        laptop::{CachedFolder, Driver, Feed, Installed, Laptop, folders_in},
        marketplace::Marketplace,
    },
    package::source::manifests::Layout,
};

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    marketplace: String,
    version: Option<String>,
    enabled: bool,
}

impl Laptop for Copilot {
    fn places(&self, home: &Path, marketplace: &str) -> [PathBuf; 2] {
        let clone = CachedClone::of_marketplace(home, marketplace);
        let checkout = clone.map_or_else(|| home.join("no-clone"), |clone| clone.path);
        [checkout, home.join("installed-plugins").join(marketplace)]
    }

    /// It refuses to add a marketplace that its settings declare; an update then makes the first clone.
    fn add_marketplace(&self, driver: &Driver) -> Result<()> {
        match driver.run(&["plugin", "marketplace", "add", &driver.address().feed()]) {
            Err(error) if error.to_string().contains("already registered") => {
                take_feed(driver)?;
                driver.refuse_foreign(!matches!(driver.feed(), Feed::Ours { .. }))
            }
            added => added.map(drop),
        }
    }

    /// A tombstone takes effect only when its plugin is updated.
    fn refresh(&self, driver: &Driver) -> Result<()> {
        take_feed(driver)?;
        let clone = CachedClone::of_marketplace(&driver.home, driver.marketplace());
        let marketplace = clone.map(|clone| clone.marketplace()).unwrap_or_default();
        let tombstones =
            marketplace["plugins"].as_array().into_iter().flatten().filter(|entry| self.is_tombstone(entry));
        for name in tombstones.filter_map(|entry| entry["name"].as_str()) {
            if served_version(&driver.cache.join(name)).is_some() {
                driver.run(&["plugin", "update", &driver.id(name)]).with_context(|| driver.id(name))?;
            }
        }
        Ok(())
    }

    fn list(&self, driver: &Driver) -> Result<Vec<Installed>> {
        let entries: Vec<Entry> = driver.ask(&["plugin", "list", "--json"])?;
        let ours = entries.into_iter().filter(|entry| entry.marketplace == driver.marketplace());
        let installed = ours.map(|entry| {
            let folder = driver.cache.join(&entry.name);
            Installed {
                name: entry.name,
                version: served_version(&folder).or(entry.version).unwrap_or_default(),
                is_enabled: entry.enabled,
                folder,
                scope: "user".into(),
                project: None,
                errors: Vec::new(),
            }
        });
        Ok(installed.collect())
    }

    /// With the clones of linked plugins, which outlast an update and an uninstall.
    fn cached(&self, driver: &Driver) -> Vec<CachedFolder> {
        let installed = folders_in(&driver.cache).into_iter();
        let installed =
            installed.filter_map(|(name, path)| Some(CachedFolder { name, version: served_version(&path)?, path }));
        let linked = CachedClone::all(&driver.home).into_iter().filter_map(|clone| {
            let link = clone.link().filter(|link| driver.is_ours(link.workspace_url))?;
            Some(CachedFolder { name: link.plugin.into(), version: link.version.into(), path: clone.path.clone() })
        });
        installed.chain(linked).collect()
    }

    fn install(&self, driver: &Driver, plugin: &str) -> Result<()> {
        driver.run(&["plugin", "install", &driver.id(plugin)]).map(drop)
    }

    fn can_update(&self, _installed: &Installed) -> bool {
        true
    }

    fn update(&self, driver: &Driver, installed: &Installed) -> Result<()> {
        driver.run(&["plugin", "update", &driver.id(&installed.name)]).map(drop)
    }

    /// This uninstalls its plugins too.
    fn remove_marketplace(&self, driver: &Driver) -> Result<()> {
        driver.run(&["plugin", "marketplace", "remove", "--force", driver.marketplace()])?;
        for folder in self.cached(driver) {
            fs::remove_dir_all(&folder.path).with_context(|| format!("cannot remove {}", folder.path.display()))?;
        }
        Ok(())
    }

    fn is_switched_off(&self, driver: &Driver, plugin: &str) -> bool {
        read_json(&driver.home.join("settings.json"))["enabledPlugins"][driver.id(plugin)] == false
    }

    fn is_tombstone_folder(&self, folder: &Path) -> bool {
        folder.join(".keep").exists() && served_version(folder).is_none()
    }
}

fn take_feed(driver: &Driver) -> Result<()> {
    driver.run(&["plugin", "marketplace", "update", driver.marketplace()]).map(drop)
}

/// Copilot CLI's own word may come from another manifest of the author's, whose number is not the registry's.
fn served_version(folder: &Path) -> Option<String> {
    read_json(&folder.join(Layout::Claude.manifest_path()))["version"].as_str().map(Into::into)
}

/// Null if there is none.
fn read_json(path: &Path) -> Value {
    let bytes = fs::read(path).unwrap_or_default();
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).unwrap_or_default()
}
