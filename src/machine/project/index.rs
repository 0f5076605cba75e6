//! The projects that `sync --locked` has set up on this machine. A later sync goes by this, never by their files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    catalog::lockable::LockedBuild, clients::address::Address, package::name::PluginName, platform::environment,
    reports::sync::LocalCopy,
};

/// While it exists, no other run changes a project's marketplace.
pub struct Index {
    pub projects: Vec<Project>,
    _turn: File,
}

#[derive(Serialize, Deserialize)]
pub struct Project {
    pub root: PathBuf,
    /// The workspace's.
    pub address: String,
    pub marketplace: String,
    pub plugins: BTreeSet<LockedBuild>,
    /// What was taken out since it was set up, each with why and what to do.
    pub taken_out: BTreeMap<PluginName, String>,
}

/// It holds the index, and each lock's marketplace.
pub fn folder() -> Result<PathBuf> {
    Ok(environment::config_folder()?.join("projects"))
}

fn path() -> Result<PathBuf> {
    Ok(folder()?.join("index.json"))
}

/// Without waiting for a turn.
pub fn read() -> Result<Vec<Project>> {
    let path = path()?;
    let advice =
        || format!("cannot read {}; delete it, and run plugyard sync --locked in each project", path.display());
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        bytes => serde_json::from_slice(&bytes.with_context(advice)?).with_context(advice),
    }
}

impl Index {
    pub fn open() -> Result<Self> {
        let folder = folder()?;
        let wait_for_turn = || {
            fs::create_dir_all(&folder)?;
            let file = File::create(folder.join("index.lock"))?;
            file.lock().map(|()| file)
        };
        let turn = wait_for_turn().with_context(|| format!("cannot lock {}", folder.display()))?;
        Ok(Self { projects: read()?, _turn: turn })
    }

    /// `None` on a machine that never had a project.
    pub fn open_existing() -> Result<Option<Self>> {
        folder()?.exists().then(Self::open).transpose()
    }

    pub fn save(&self) -> Result<()> {
        environment::write_private(&path()?, &serde_json::to_string_pretty(&self.projects)?)
    }

    /// Projects with the same lock share its files, so what is put back for one is back for all.
    pub fn restore(&mut self, marketplace: &str, plugins: &BTreeSet<LockedBuild>) -> Result<()> {
        for project in self.projects.iter_mut().filter(|project| project.marketplace == marketplace) {
            project.plugins = plugins.clone();
            project.taken_out.clear();
        }
        self.save()
    }

    pub fn uses(&self, marketplace: &str) -> bool {
        self.projects.iter().any(|project| project.marketplace == marketplace)
    }

    pub fn builds(&self, address: &Address) -> BTreeSet<LockedBuild> {
        self.projects.iter().filter(|project| project.is_of(address)).flat_map(|own| own.plugins.clone()).collect()
    }

    /// For the reports.
    pub fn copies(&self, address: &Address) -> BTreeSet<LocalCopy> {
        let copy = |LockedBuild { name, build }| LocalCopy { name: name.to_string(), version: build.to_string() };
        self.builds(address).into_iter().map(copy).collect()
    }
}

impl Project {
    pub fn is_of(&self, address: &Address) -> bool {
        self.address == address.to_string()
    }
}
