//! Claude Code loads a local marketplace's plugins where they lie, in any project whose settings enable them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Claude, moving::user_settings};
use crate::{
    clients::{
        laptop::Driver,
        project::{LockedSet, Projects},
    },
    package::source::{dependencies::Dependency, manifests::Layout},
    platform::{environment::write_private, process::run, text_file::TextFile},
};

/// With one of these, it downloads a plugin's packages, but not for a plugin that loads in place.
const NPM_LOCKS: [&str; 3] = ["bun.lock", "npm-shrinkwrap.json", "package-lock.json"];
const ENABLED: &str = "enabledPlugins";
const SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

impl Projects for Claude {
    fn settings_path(&self) -> &'static str {
        SETTINGS
    }

    /// A dependency that names no marketplace is looked for beside the plugin.
    fn adapt(&self, plugin_folder: &Path, workspace: &str, _marketplace: &str) -> Result<()> {
        let mut file = manifest(plugin_folder)?;
        let mut manifest = file.json()?;
        for entry in manifest.get_mut("dependencies").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(own) = Dependency::parse(entry).filter(|each| each.marketplace.as_deref() == Some(workspace)) {
                *entry = Dependency { marketplace: None, ..own }.to_entry();
            }
        }
        file.set_json(&manifest)?;
        file.save().map(drop)
    }

    fn merge(&self, file: &mut TextFile, set: &LockedSet) -> Result<()> {
        let mut settings = file.json()?;
        let plugins = settings.entry(ENABLED).or_insert(json!({})).as_object_mut();
        let plugins = plugins.with_context(|| format!("`{ENABLED}` in {} is no object", file.path.display()))?;
        let present: Vec<_> = plugins.iter().map(|(id, is_enabled)| (id.clone(), is_enabled.as_bool())).collect();
        let switches = set.switches(&present);
        plugins.retain(|id, _| !switches.remove.contains(id));
        plugins.extend(switches.set.into_iter().map(|(id, is_enabled)| (id, is_enabled.into())));
        file.set_json(&settings)
    }

    /// One that settings merely declare is not known to a headless run.
    fn install_set(&self, driver: &Driver, set: &LockedSet) -> Result<()> {
        run(driver.command(&["plugin", "marketplace", "add", "--json"])?.arg(set.folder)).map(drop)
    }

    /// No command lists a plugin that loads in place, so this looks for what would stop one.
    fn activate(&self, driver: &Driver, set: &LockedSet, _may_trust: bool) -> Result<bool> {
        let local = Value::from(TextFile::read_within(set.root, LOCAL_SETTINGS)?.json()?);
        let listed = list_with_shadows(driver, set)?;
        let is_enabled = |id: &str| listed.iter().any(|entry| entry["id"] == id && entry["enabled"] == true);
        for id in set.shadowed.iter().map(|name| set.own_id(name)) {
            ensure!(local[ENABLED][&id] != true, "{id} loads here beside the lock. Take it out of {LOCAL_SETTINGS}.");
            ensure!(
                !is_enabled(&id),
                "{id} loads here beside the lock, since managed settings enable it. Take it out of those, or of the project."
            );
        }
        let shared = Value::from(TextFile::read_within(set.root, SETTINGS)?.json()?);
        let is_enabled_here =
            |id: &str| local[ENABLED][id].as_bool().or(shared[ENABLED][id].as_bool()).unwrap_or(is_enabled(id));
        for (name, _) in &set.plugins {
            ensure!(local[ENABLED][set.id(name)] != false, "{name} is locked, but {LOCAL_SETTINGS} disables it.");
            let manifest = Value::from(manifest(&set.folder_of(name))?.json()?);
            for needed in manifest["dependencies"].as_array().into_iter().flatten().filter_map(Dependency::parse) {
                let is_met = match needed.marketplace {
                    Some(_) => is_enabled_here(&needed.id()),
                    None => set.plugins.iter().any(|(name, _)| name.as_str() == needed.name),
                };
                ensure!(is_met, "{name} does not load without {}, which the lock cannot give it.", needed.id());
            }
        }
        Ok(false)
    }

    fn caveat(&self, plugin_folder: &Path) -> Option<&'static str> {
        let has = |file: &str| plugin_folder.join(file).exists();
        let needs_packages = has("package.json") && NPM_LOCKS.into_iter().any(has) && !has("node_modules");
        needs_packages.then_some("gets no npm packages in a project, so it works only if its code is bundled")
    }

    fn data_folder(&self, driver: &Driver) -> PathBuf {
        driver.cache.parent().expect("the cache of all marketplaces").with_file_name("data")
    }

    fn carry_options(&self, driver: &Driver, set: &LockedSet, earlier: &str) -> Result<()> {
        let mut file = user_settings(driver)?;
        let mut settings = file.json()?;
        let Some(options) = settings.get_mut("pluginConfigs").and_then(Value::as_object_mut) else { return Ok(()) };
        for (name, _) in &set.plugins {
            if let Some(had) = options.get(&format!("{name}@{earlier}")).cloned() {
                options.entry(set.id(name)).or_insert(had);
            }
        }
        file.set_json(&settings)?;
        file.save().map(drop)
    }

    /// Removing a marketplace deletes the data of what was installed from it, so that is set aside meanwhile.
    fn forget_set(&self, driver: &Driver, marketplace: &str) -> Result<()> {
        let known: Vec<Value> = driver.ask(&["plugin", "marketplace", "list", "--json"])?;
        if !known.iter().any(|known| known["name"] == marketplace) {
            return Ok(());
        }
        let data = driver.data_of(marketplace);
        data.iter().try_for_each(|(_, path)| fs::rename(path, path.with_added_extension("kept")))?;
        let removed = driver.run(&["plugin", "marketplace", "remove", marketplace, "--json"]);
        data.iter().try_for_each(|(_, path)| fs::rename(path.with_added_extension("kept"), path))?;
        removed.map(drop)
    }
}

/// What it lists where settings switch off the member's own copies, and say nothing else. It is never started in the
/// project, whose settings can run programs and name marketplaces.
fn list_with_shadows(driver: &Driver, set: &LockedSet) -> Result<Vec<Value>> {
    let stand_in = tempfile::tempdir()?;
    let shadows: Value = set.shadowed.iter().map(|name| (set.own_id(name), false)).collect();
    write_private(&stand_in.path().join(SETTINGS), &json!({ ENABLED: shadows }).to_string())?;
    let listed = run(driver.command(&["plugin", "list", "--json"])?.current_dir(stand_in.path()))?;
    serde_json::from_str(&listed).context("claude does not list its plugins")
}

fn manifest(plugin_folder: &Path) -> Result<TextFile> {
    TextFile::read(&plugin_folder.join(Layout::Claude.manifest_path()))
}
