//! Codex loads a plugin from its cache in any trusted project whose settings enable it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Codex, moving::user_settings, project_risks};
use crate::{
    clients::{
        laptop::Driver,
        project::{LockedSet, Projects, is_marketplace_name},
    },
    package::{folder, source::manifests::Layout, version::VersionNumber},
    platform::{process::run, text_file::TextFile},
};

pub(super) const SETTINGS: &str = ".codex/config.toml";
/// The oldest that is known to read a project's plugins.
const OLDEST: &str = "0.177.0";

impl Projects for Codex {
    fn settings_path(&self) -> &'static str {
        SETTINGS
    }

    fn check_version(&self, driver: &Driver) -> Result<()> {
        let version = driver.version()?;
        ensure!(
            version >= VersionNumber::parse(OLDEST)?,
            "{version} does not read a project's plugins. Update it to {OLDEST} or later."
        );
        Ok(())
    }

    /// An MCP server's launcher spells out the plugin's folder and its data's.
    fn adapt(&self, plugin_folder: &Path, workspace: &str, marketplace: &str) -> Result<()> {
        let name = plugin_folder.file_name().expect("a plugin's name").display();
        for layout in [Layout::Codex, Layout::Root] {
            let mut file = TextFile::read(&plugin_folder.join(layout.manifest_path()))?;
            for start in ["$_plugins/cache/".to_owned(), format!("$_plugins/data/{name}-")] {
                file.set_text(file.text.replace(&format!("{start}{workspace}"), &format!("{start}{marketplace}")));
            }
            file.save()?;
        }
        Ok(())
    }

    fn merge(&self, file: &mut TextFile, set: &LockedSet) -> Result<()> {
        let mut settings = file.toml()?;
        let no_table = || format!("`plugins` in {} is not a table of tables", file.path.display());
        let plugins = table_in(settings.as_table_mut(), "plugins").with_context(no_table)?;
        let is_enabled = |entry: &Item| entry.get("enabled").and_then(Item::as_bool);
        let present: Vec<_> = plugins.iter().map(|(id, entry)| (id.to_owned(), is_enabled(entry))).collect();
        let switches = set.switches(&present);
        for id in &switches.remove {
            plugins.remove(id);
        }
        for (id, is_enabled) in switches.set {
            if !present.contains(&(id.clone(), Some(is_enabled))) {
                table_in(plugins, &id).with_context(no_table)?.insert("enabled", toml_edit::value(is_enabled));
            }
        }
        file.set_text(settings.to_string());
        Ok(())
    }

    /// `plugin add` would enable a plugin for every project, so it runs in a home of its own and only the files are kept.
    fn install_set(&self, driver: &Driver, set: &LockedSet) -> Result<()> {
        fs::create_dir_all(&driver.home)?;
        let scratch = tempfile::Builder::new().prefix(".plugyard").tempdir_in(&driver.home)?;
        let cache = driver.cache_of(set.marketplace);
        for (name, version) in &set.plugins {
            let source = set.folder_of(name);
            let place = cache.join(name.as_str());
            if folder::digest_of(&place.join(version)).ok() == Some(folder::digest_of(&source)?) {
                continue;
            }
            let mut add = driver.command(&["-c", &declaration(set), "plugin", "add", &set.id(name), "--json"])?;
            run(add.env("CODEX_HOME", scratch.path())).with_context(|| format!("cannot install {name}"))?;
            folder::remove(&place)?;
            fs::create_dir_all(&cache)?;
            fs::rename(scratch.path().join("plugins/cache").join(set.marketplace).join(name.as_str()), place)?;
        }
        Ok(())
    }

    fn activate(&self, driver: &Driver, set: &LockedSet, may_trust: bool) -> Result<bool> {
        refuse_outer_lock(set)?;
        if fault(driver, set)?.is_none() {
            return Ok(false);
        }

        let has_trusted = trust(driver, set.root, may_trust)?;
        match fault(driver, set)? {
            Some(fault) => bail!(fault),
            None => Ok(has_trusted),
        }
    }

    fn data_folder(&self, driver: &Driver) -> PathBuf {
        driver.home.join("plugins/data")
    }
}

/// The marketplace as a setting for one command. A session needs only the cache.
fn declaration(set: &LockedSet) -> String {
    let source = InlineTable::from_iter([("source_type", "local"), ("source", &*set.folder.to_string_lossy())]);
    format!("marketplaces.{}={source}", set.marketplace)
}

/// How what Codex lists in the project differs from the set.
fn fault(driver: &Driver, set: &LockedSet) -> Result<Option<String>> {
    let listed = run(&mut driver.command_in(set.root, &["-c", &declaration(set), "plugin", "list", "--json"])?)?;
    let listed: Value = serde_json::from_str(&listed).context("codex does not list its plugins")?;
    let is_enabled = |id: &String| {
        let mut installed = listed["installed"].as_array().into_iter().flatten();
        installed.any(|entry| entry["pluginId"] == *id && entry["enabled"] == true)
    };
    let missing = set.plugins.iter().map(|(name, _)| set.id(name)).find(|id| !is_enabled(id));
    let twice = set.shadowed.iter().map(|name| set.own_id(name)).find(is_enabled);
    let fault = missing.map(|id| format!("{id} does not load here")).or(twice.map(|id| format!("{id} loads here too")));
    Ok(fault.map(|fault| format!("{fault}, whatever {SETTINGS} says. See if managed settings overrule that.")))
}

/// Those above the project, up to its repository's root.
pub(super) fn outer_folders(root: &Path) -> impl Iterator<Item = &Path> {
    let depth = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    root.ancestors().skip(1).take(depth)
}

/// It reads the settings of every folder from the repository's root down, so two locks' copies of a plugin would both load.
fn refuse_outer_lock(set: &LockedSet) -> Result<()> {
    for outer in outer_folders(set.root) {
        let settings = TextFile::read_within(outer, SETTINGS)?.toml()?;
        let plugins = settings.get("plugins").and_then(Item::as_table_like);
        for (id, _) in plugins.into_iter().flat_map(TableLike::iter) {
            let Some((name, from)) = id.split_once('@') else { continue };
            let is_locked_here = set.plugins.iter().any(|(own, _)| own.as_str() == name);
            if is_locked_here && is_marketplace_name(from) && from != set.marketplace {
                bail!(
                    "{name} loads twice, since {} locks it too. In one of the two, run: plugyard project remove {name}",
                    outer.display()
                );
            }
        }
    }
    Ok(())
}

/// Trust lets the repository's settings run programs, so it is given unasked only where they do nothing of the kind.
/// Returns whether it is new.
fn trust(driver: &Driver, root: &Path, may_trust: bool) -> Result<bool> {
    let mut file = user_settings(driver)?;
    let mut settings = file.toml()?;
    let decision = root.ancestors().find_map(|folder| Some((folder, trust_level(&settings, folder)?)));
    let advice = "If you trust the project, run: plugyard sync --locked --trust";
    match decision {
        Some((folder, "trusted")) if folder == root => return Ok(false),
        _ if may_trust => {}
        Some((folder, "untrusted")) => {
            bail!("It reads no plugins of a project that is not trusted, as you said of {}. {advice}", folder.display())
        }
        _ => {
            if let Some(risk) = project_risks::first_in(root)? {
                bail!("It reads a project's plugins only with all its settings, and this one has {risk}. {advice}");
            }
        }
    }
    let projects = table_in(settings.as_table_mut(), "projects");
    let project = projects.and_then(|projects| table_in(projects, &root.to_string_lossy()));
    let project = project.with_context(|| format!("`projects` in {} is no table", file.path.display()))?;
    project.insert("trust_level", toml_edit::value("trusted"));
    file.set_text(settings.to_string());
    file.save()
}

fn trust_level<'a>(settings: &'a DocumentMut, folder: &Path) -> Option<&'a str> {
    settings.get("projects")?.get(folder.to_str()?)?.get("trust_level")?.as_str()
}

/// It is made if need be, and gets no heading while it holds only tables.
fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}
