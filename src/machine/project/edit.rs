//! `plugyard project add`, `remove` and `update`. They write the two files, and install nothing.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{
    lock::{self, Lock, LockedPlugin},
    manifest::{self, Manifest, Range, Wanted},
    solver::{self, Demand},
    store,
};
use crate::{
    api_client::{ApiClient, is_refusal, login::Login},
    catalog::lockable::LockableVersion,
    package::{name::PluginName, version::VersionNumber},
    platform::error::Code,
};

pub enum Edit {
    Add(Vec<Wanted>),
    Remove(Vec<PluginName>),
    /// With no names, of all.
    Update(Vec<PluginName>),
}

#[derive(Serialize)]
pub struct Edited {
    pub path: PathBuf,
    /// Whether either file changed.
    pub written: bool,
    pub changes: Vec<LockChange>,
}

#[derive(Serialize)]
pub struct LockChange {
    pub name: PluginName,
    pub from: Option<VersionNumber>,
    pub to: Option<VersionNumber>,
}

impl Edit {
    /// Whether the plugin's version is chosen anew. All others stay if they can.
    fn frees(&self, name: &PluginName) -> bool {
        match self {
            Self::Add(wanted) => wanted.iter().any(|wanted| wanted.name == *name),
            Self::Remove(_) => false,
            Self::Update(names) => names.is_empty() || names.contains(name),
        }
    }
}

/// Nothing is written unless all of it can be locked.
pub fn apply(edit: &Edit) -> Result<Edited> {
    let root = super::find_root()?;
    let (mut manifest, mut manifest_file) = Manifest::read(&root)?;
    if !matches!(edit, Edit::Add(_)) {
        Manifest::must_exist(&manifest_file)?;
    }
    let mut lock_file = Lock::file(&root)?;
    let before = match Lock::parse(&lock_file) {
        // This is the way out of a merge conflict.
        Err(_) if matches!(edit, Edit::Update(names) if names.is_empty()) => Lock::default(),
        parsed => parsed?,
    };
    let ranges = ranges_after(edit, &manifest, &before)?;

    let login = super::login_for(manifest.workspace.as_deref())?;
    let server = login.client()?;
    let kept = |name: &PluginName| before.plugins.get(name).filter(|_| !edit.frees(name));
    let demand = |(name, range): (&PluginName, &Option<Range>)| Demand::of_project(name, range.clone());
    let solution = solver::solve(ranges.iter().map(demand).collect(), |name| versions_of(&server, name, kept(name)))?;
    let mut plugins = BTreeMap::new();
    for (name, chosen) in &solution {
        let same = kept(name).filter(|kept| kept.version == chosen.version).cloned();
        plugins.insert(name.clone(), same.map_or_else(|| lock_one(&login, name, chosen), Ok)?);
    }
    let after = Lock::new(plugins);

    manifest.plugins.clear();
    for (name, range) in ranges {
        let range = range.map_or_else(|| Range::compatible_with(&solution[&name].version), Ok)?;
        manifest.plugins.insert(name, range);
    }
    manifest.workspace = Some(login.address.name.clone());
    manifest.write_to(&mut manifest_file)?;
    after.write_to(&mut lock_file)?;
    let written = [lock_file.save()?, manifest_file.save()?].contains(&true);
    Ok(Edited { path: root, written, changes: changes(&before, &after) })
}

/// A plugin that is added with no range has none until its version is known.
fn ranges_after(edit: &Edit, manifest: &Manifest, lock: &Lock) -> Result<BTreeMap<PluginName, Option<Range>>> {
    let ranges = manifest.plugins.iter().map(|(name, range)| (name.clone(), Some(range.clone())));
    let mut ranges: BTreeMap<_, _> = ranges.collect();
    match edit {
        Edit::Add(wanted) => {
            for Wanted { name, range } in wanted {
                ranges.insert(name.clone(), range.clone().or_else(|| manifest.plugins.get(name).cloned()));
            }
        }
        Edit::Remove(names) => {
            for name in names {
                ensure!(manifest.plugins.contains_key(name), "{} does not name {name}", manifest::FILE);
                ranges.remove(name);
            }
        }
        Edit::Update(names) => {
            for name in names {
                let is_known = ranges.contains_key(name) || lock.plugins.contains_key(name);
                ensure!(is_known, "{} has no {name}; add it with: plugyard project add {name}", lock::FILE);
            }
        }
    }
    Ok(ranges)
}

/// The one to keep comes first.
fn versions_of(server: &ApiClient, name: &PluginName, kept: Option<&LockedPlugin>) -> Result<Vec<LockableVersion>> {
    let mut versions: Vec<LockableVersion> = match server.list(&["plugins", name.as_str(), "lockable"], &[]) {
        Err(error) if is_refusal(&error, Code::NotFound) => Vec::new(),
        page => page?.items,
    };
    versions.sort_by_key(|version| kept.is_none_or(|kept| kept.version != version.version));
    Ok(versions)
}

fn lock_one(login: &Login, name: &PluginName, chosen: &LockableVersion) -> Result<LockedPlugin> {
    let scratch = tempfile::tempdir()?;
    Ok(LockedPlugin {
        version: chosen.version.clone(),
        build: Some(chosen.build.clone()).filter(|build| *build != chosen.version),
        digest: store::download(login, name, &chosen.build, &scratch.path().join("plugin"))?,
    })
}

fn changes(before: &Lock, after: &Lock) -> Vec<LockChange> {
    let mut names: Vec<&PluginName> = before.plugins.keys().chain(after.plugins.keys()).collect();
    names.sort();
    names.dedup();
    names.retain(|name| before.plugins.get(*name) != after.plugins.get(*name));
    let version_in = |lock: &Lock, name: &PluginName| lock.plugins.get(name).map(|own| own.served_as().clone());
    let change = |name: &PluginName| LockChange {
        name: name.clone(),
        from: version_in(before, name),
        to: version_in(after, name),
    };
    names.into_iter().map(change).collect()
}
