//! A lock's plugins on this machine, as a local marketplace outside the project.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{
    index,
    lock::{self, LockedPlugin},
    solver::Solution,
};
use crate::{
    api_client::login::Login,
    clients::{
        ClientId,
        laptop::Driver,
        marketplace::{self, Head},
        project::{Projects, is_marketplace_name},
    },
    git::ATTRIBUTES_PATH,
    machine::export::check_out,
    package::{folder, name::PluginName, version::VersionNumber},
    platform::environment::write_private,
};

pub struct Store {
    /// The marketplace's.
    pub name: String,
    pub folder: PathBuf,
}

/// Writes a build's served files there, and returns their digest as a lock has it.
pub fn download(login: &Login, name: &PluginName, build: &VersionNumber, place: &Path) -> Result<String> {
    check_out(login, &format!("{}/plugins/{name}/{build}.git", login.address), place)?;
    fs::remove_file(place.join(ATTRIBUTES_PATH))?;
    Ok(format!("sha256:{}", folder::digest_of(place)?))
}

fn clients() -> impl Iterator<Item = (ClientId, &'static dyn Projects)> {
    ClientId::ALL.into_iter().filter_map(|client| Some((client, client.projects()?)))
}

impl Store {
    pub fn named(name: &str) -> Result<Self> {
        Ok(Self { name: name.into(), folder: index::folder()?.join(name) })
    }

    pub fn all() -> Result<Vec<Self>> {
        let names = fs::read_dir(index::folder()?)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| is_marketplace_name(name)).map(|name| Self::named(&name)).collect()
    }

    /// Downloads what is missing or was changed. Returns whether there was any.
    pub fn fill(&self, login: &Login, plugins: &BTreeMap<PluginName, LockedPlugin>, set: &Solution) -> Result<bool> {
        fs::create_dir_all(self.folder.join("plugins"))?;
        let mut has_downloaded = false;
        for (name, locked) in plugins.iter().filter(|(name, _)| !self.has_intact(name)) {
            self.add(login, name, locked)?;
            has_downloaded = true;
        }
        for (client, _) in clients() {
            let workspace = &login.address.name;
            let mut document = client.head(&Head { name: &self.name, display_name: workspace, force_remove: false });
            let offered = set.iter().filter(|(_, version)| version.clients[client]);
            let entries = offered.map(|(name, version)| {
                let source = client.local_source(&marketplace::folder(name));
                json!({ "name": name, "source": source, "version": version.build })
            });
            document["plugins"] = entries.collect();
            write_private(&self.folder.join(client.marketplace_path()), &format!("{document:#}\n"))?;
        }
        Ok(has_downloaded)
    }

    fn add(&self, login: &Login, name: &PluginName, locked: &LockedPlugin) -> Result<()> {
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let draft = scratch.path().join(name.as_str());
        let digest = download(login, name, locked.served_as(), &draft)?;
        ensure!(
            digest == locked.digest,
            "{name} {} has the digest {digest} at {}, and {} has {}. A version's files never change, so the lock was \
             edited or made with another server. If these files are the right ones, run: plugyard project update {name}",
            locked.version,
            login.address,
            lock::FILE,
            locked.digest
        );
        for (_, projects) in clients() {
            projects.adapt(&draft, &login.address.name, &self.name)?;
        }
        write_private(&self.digest_file(name), &folder::digest_of(&draft)?)?;
        folder::remove(&self.place_of(name))?;
        Ok(fs::rename(draft, self.place_of(name))?)
    }

    fn has_intact(&self, name: &PluginName) -> bool {
        let recorded = fs::read_to_string(self.digest_file(name));
        recorded.is_ok_and(|recorded| folder::digest_of(&self.place_of(name)).is_ok_and(|found| found == recorded))
    }

    /// From the marketplace, and from every client's cache. No client needs to run.
    pub fn take_out(&self, name: &PluginName, drivers: &[Driver]) -> Result<()> {
        folder::remove(&self.place_of(name))?;
        for driver in drivers.iter().filter(|driver| driver.client.projects().is_some()) {
            folder::remove(&driver.cache_of(&self.name).join(name.as_str()))?;
            let path = self.folder.join(driver.client.marketplace_path());
            let Ok(bytes) = fs::read(&path) else { continue };
            let mut document: Value = serde_json::from_slice(&bytes)?;
            if let Some(entries) = document["plugins"].as_array_mut() {
                entries.retain(|entry| entry["name"] != name.as_str());
            }
            write_private(&path, &format!("{document:#}\n"))?;
        }
        Ok(())
    }

    /// The files go first, and the folder last, so that a client that fails is asked again by the next sync.
    pub fn remove(&self, drivers: &[Driver]) -> Result<()> {
        folder::remove(&self.folder.join("plugins"))?;
        let able = || drivers.iter().filter_map(|driver| Some((driver, driver.client.projects()?)));
        able().try_for_each(|(driver, _)| folder::remove(&driver.cache_of(&self.name)))?;
        for (driver, projects) in able().filter(|(driver, _)| driver.program.is_some()) {
            projects.forget_set(driver, &self.name)?;
        }
        Ok(folder::remove(&self.folder)?)
    }

    fn place_of(&self, name: &PluginName) -> PathBuf {
        self.folder.join(marketplace::folder(name))
    }

    /// It holds the digest that the copy had once it was checked and adapted.
    fn digest_file(&self, name: &PluginName) -> PathBuf {
        self.folder.join("digests").join(name.as_str())
    }
}
