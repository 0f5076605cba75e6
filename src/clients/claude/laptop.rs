//! Claude Code's commands and folders.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::Claude;
use crate::{
    clients::laptop::{Driver, Installed, Laptop, Trial},
    platform::{environment::variable, process::run},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: String,
    version: String,
    scope: String,
    enabled: bool,
    #[serde(default)]
    install_path: PathBuf,
    project_path: Option<PathBuf>,
    #[serde(default)]
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Marketplace {
    name: String,
    #[serde(default)]
    url: String,
}

impl Laptop for Claude {
    fn places(&self, home: &Path, marketplace: &str) -> [PathBuf; 2] {
        let plugins = variable("CLAUDE_CODE_PLUGIN_CACHE_DIR").map_or(home.join("plugins"), PathBuf::from);
        ["marketplaces", "cache"].map(|folder| plugins.join(folder).join(marketplace))
    }

    fn add_marketplace(&self, driver: &Driver) -> Result<()> {
        let known: Vec<Marketplace> = driver.ask(&["plugin", "marketplace", "list", "--json"])?;
        let feed = driver.address().feed();
        match known.iter().find(|known| known.name == driver.marketplace()) {
            // Without `.git` it is the same feed as JSON, which git's token does not open.
            Some(known) => driver.refuse_foreign(known.url != feed).and_then(|()| self.refresh(driver)),
            None => driver.run(&["plugin", "marketplace", "add", &feed, "--json"]).map(drop),
        }
    }

    fn refresh(&self, driver: &Driver) -> Result<()> {
        driver.run(&["plugin", "marketplace", "update", driver.marketplace(), "--json"]).map(drop)
    }

    /// A withdrawn plugin stays listed. When it is given again, this command fetches its files.
    fn list(&self, driver: &Driver) -> Result<Vec<Installed>> {
        let entries: Vec<Value> = driver.ask(&["plugin", "list", "--json"])?;
        let suffix = driver.id("");
        let ours = entries.into_iter().filter(|entry| entry["id"].as_str().is_some_and(|id| id.ends_with(&suffix)));
        let installed = ours.map(|entry| {
            let entry: Entry = serde_json::from_value(entry)?;
            Ok(Installed {
                name: entry.id.trim_end_matches(&suffix).into(),
                version: entry.version,
                is_enabled: entry.enabled,
                folder: entry.install_path,
                scope: entry.scope,
                project: entry.project_path,
                errors: entry.errors,
            })
        });
        // What it has removed by force stays listed, though it is neither there nor switched off.
        let is_gone = |own: &Installed| {
            own.scope == "user" && !own.is_enabled && !own.folder.exists() && !self.is_switched_off(driver, &own.name)
        };
        installed.filter(|own| !own.as_ref().is_ok_and(is_gone)).collect()
    }

    fn install(&self, driver: &Driver, plugin: &str) -> Result<()> {
        driver.run(&["plugin", "install", &driver.id(plugin), "--json"]).map(drop)
    }

    fn can_update(&self, installed: &Installed) -> bool {
        installed.project.as_ref().is_none_or(|project| project.is_dir())
    }

    fn update(&self, driver: &Driver, installed: &Installed) -> Result<()> {
        let mut command = driver.command(&[
            "plugin",
            "update",
            &driver.id(&installed.name),
            "--scope",
            &installed.scope,
            "--json",
        ])?;
        if let Some(project) = &installed.project {
            command.current_dir(project);
        }
        run(&mut command).map(drop)
    }

    /// This uninstalls its plugins too.
    fn remove_marketplace(&self, driver: &Driver) -> Result<()> {
        driver.run(&["plugin", "marketplace", "remove", driver.marketplace(), "--json"]).map(drop)
    }

    fn trial_leftovers(&self, trial: &Trial) -> Vec<PathBuf> {
        vec![trial.home.join("plugins/data").join(format!("{}-inline", trial.plugin))]
    }

    /// Its own folder is often a link to a shared one.
    fn doubles_skills_in(&self, driver: &Driver, folder: &Path) -> bool {
        let own = driver.home.join("skills");
        let is_linked = own.canonicalize().is_ok_and(|own| folder.canonicalize().is_ok_and(|folder| own == folder));
        folder == own || folder.ends_with(".claude/skills") || is_linked
    }

    fn is_switched_off(&self, driver: &Driver, plugin: &str) -> bool {
        let bytes = fs::read(driver.home.join("settings.json")).unwrap_or_default();
        let settings = serde_json::from_str::<Value>(&encoding_rs::UTF_8.decode(&bytes).0);
        settings.is_ok_and(|settings| settings["enabledPlugins"][driver.id(plugin)] == false)
    }
}
