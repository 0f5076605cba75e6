//! Drives a stock client through its own commands, for one marketplace. The only files of a client's that are
//! touched directly here are those in that marketplace's plugin cache.

use std::{
    collections::BTreeSet,
    fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use super::{ClientId, ClientInfo, PerClient, address::Address, git_auth};
use crate::{
    package::version::VersionNumber,
    platform::{environment, process::run},
};

/// How a client is driven on a member's machine.
pub trait Laptop {
    /// Its clone of the marketplace, and the folder of that marketplace's installed plugins.
    fn places(&self, home: &Path, marketplace: &str) -> [PathBuf; 2];
    /// Fails rather than replace another marketplace of the name.
    fn add_marketplace(&self, driver: &Driver) -> Result<()>;
    fn refresh(&self, driver: &Driver) -> Result<()>;
    fn list(&self, driver: &Driver) -> Result<Vec<Installed>>;
    /// Every folder that holds a version's files.
    fn cached(&self, driver: &Driver) -> Vec<CachedFolder> {
        let mut cached = Vec::new();
        for (name, plugin) in folders_in(&driver.cache) {
            for (version, path) in folders_in(&plugin) {
                cached.push(CachedFolder { name: name.clone(), version, path });
            }
        }
        cached
    }

    /// For the user, and enabled.
    fn install(&self, driver: &Driver, plugin: &str) -> Result<()>;
    /// Whether it can be updated without being enabled.
    fn can_update(&self, installed: &Installed) -> bool;
    fn update(&self, driver: &Driver, installed: &Installed) -> Result<()>;
    fn remove_marketplace(&self, driver: &Driver) -> Result<()>;
    /// Whether the user's settings say no to a plugin that may never have been installed.
    fn is_switched_off(&self, driver: &Driver, plugin: &str) -> bool;

    /// What starts it with that plugin loaded, and changes none of the user's settings.
    fn trial_command(&self, trial: &Trial) -> Result<Command> {
        let mut command = Command::new(&trial.program);
        command.arg("--plugin-dir").arg(trial.plugin_folder());
        Ok(command)
    }

    /// The folders that it may make for that plugin, outside the trial's own.
    fn trial_leftovers(&self, _trial: &Trial) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a folder of its cache is what a tombstone left.
    fn is_tombstone_folder(&self, _folder: &Path) -> bool {
        false
    }

    /// A file, with its path in a skill's folder, that makes the client pass over that copy of a plugin's skill.
    fn skill_veto(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// Whether it would load a plugin's skill a second time from this folder, whatever is written there.
    fn doubles_skills_in(&self, _driver: &Driver, _folder: &Path) -> bool {
        false
    }

    /// The ids of the plugins whose hooks do not run until the user approves them. Asking may refresh the feed.
    fn with_unapproved_hooks(&self, _driver: &Driver, _listed: &[Installed]) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }
}

/// A plugin that is loaded for one run of a client.
pub struct Trial<'a> {
    pub program: PathBuf,
    /// The client's own folder.
    pub home: PathBuf,
    /// It is removed afterwards.
    pub folder: &'a Path,
    pub plugin: &'a crate::package::name::PluginName,
    pub marketplace: &'a str,
}

impl Trial<'_> {
    pub fn plugin_folder(&self) -> PathBuf {
        self.folder.join(super::marketplace::folder(self.plugin))
    }
}

pub fn home_of(client: ClientId) -> Result<PathBuf> {
    let info = client.info();
    match environment::variable(info.variables[0]) {
        Some(moved) => Ok(path::absolute(moved)?),
        None => Ok(environment::home()?.join(info.home_folder)),
    }
}

#[derive(Clone)]
pub struct Installed {
    pub name: String,
    pub version: String,
    pub is_enabled: bool,
    /// It may be missing, after a failed download or a withdrawal.
    pub folder: PathBuf,
    /// As Claude Code names it.
    pub scope: String,
    /// If it is installed for one project only.
    pub project: Option<PathBuf>,
    /// Why the client does not load it.
    pub errors: Vec<String>,
}

impl Installed {
    pub fn is_at(&self, version: &VersionNumber) -> bool {
        version.is_known_as(&self.version) && self.folder.exists()
    }
}

/// What a client has under the marketplace's name.
#[derive(Debug, PartialEq)]
pub enum Feed {
    Absent,
    Ours { commit: String },
    Public,
    Foreign,
}

pub struct CachedFolder {
    pub name: String,
    pub version: String,
    pub path: PathBuf,
}

pub struct Driver<'a> {
    pub client: ClientId,
    pub info: &'static ClientInfo,
    /// `None` if it is not on the PATH.
    pub program: Option<PathBuf>,
    token: &'a str,
    /// The login's address, and the server's own if that differs, as on a build network.
    addresses: Vec<Address>,
    pub(super) home: PathBuf,

    pub(super) cache: PathBuf,
}

impl<'a> Driver<'a> {
    pub fn all(address: &Address, public: Option<Address>, token: &'a str) -> Result<Vec<Self>> {
        let addresses: Vec<Address> = [address.clone()].into_iter().chain(public).collect();
        let driver = |client: ClientId| {
            let info = client.info();
            let home = home_of(client)?;
            let [_, cache] = client.places(&home, &address.name);
            let program = which::which(info.program).ok().map(path::absolute).transpose()?;
            let program = program.filter(|program| home.exists() || is_the_client(program, info));
            Ok(Self { client, info, program, token, addresses: addresses.clone(), home, cache })
        };
        ClientId::ALL.into_iter().map(driver).collect()
    }

    pub(super) fn address(&self) -> &Address {
        &self.addresses[0]
    }

    pub fn marketplace(&self) -> &str {
        &self.address().name
    }

    /// `PLUGIN@MARKETPLACE`.
    pub fn id(&self, plugin: &str) -> String {
        format!("{plugin}@{}", self.marketplace())
    }

    /// Read from its clone, since a client takes a second to start.
    pub fn feed(&self) -> Feed {
        let [checkout, _] = self.client.places(&self.home, self.marketplace());
        let git_folder = checkout.join(".git");
        let ask = |arguments: [&str; 2]| run(Command::new("git").arg("--git-dir").arg(&git_folder).args(arguments));
        let Ok(origin) = ask(["config", "remote.origin.url"]).and_then(|url| Ok(git_folder.metadata().map(|_| url)?))
        else {
            return Feed::Absent;
        };
        if self.is_ours(&origin) {
            Feed::Ours { commit: ask(["rev-parse", "HEAD"]).unwrap_or_default().trim().into() }
        } else if origin.trim().strip_suffix("/public.git").is_some_and(|rest| self.is_ours(rest)) {
            Feed::Public
        } else {
            Feed::Foreign
        }
    }

    /// A client that the workspace does not serve is left alone, unless its user has added the feed by hand.
    pub fn is_served_by(&self, clients: PerClient<bool>) -> bool {
        clients[self.client] || matches!(self.feed(), Feed::Ours { .. })
    }

    /// Why nothing is done for a feed that is not ours, and what to do.
    pub fn conflict(&self, feed: &Feed) -> String {
        let name = self.marketplace();
        let ClientInfo { program, remove_marketplace, .. } = self.info;
        let what = if *feed == Feed::Public { "the public feed, which is also" } else { "another marketplace" };
        let if_moved = match feed {
            Feed::Public => "",
            _ => {
                " If it is this workspace at a former address, keep it: sync moves it once the server has --former-url."
            }
        };
        format!(
            "It has {what} named {name}.{if_moved} To replace that, run `{program} plugin marketplace {remove_marketplace} {name}`, \
             and sync again. Removing it can delete the saved data of its plugins, so back up {} first.",
            self.home.display()
        )
    }

    /// Every version's folder, but for tombstones.
    pub fn cached(&self) -> Vec<CachedFolder> {
        let mut cached = self.client.cached(self);
        cached.retain(|folder| !self.client.is_tombstone_folder(&folder.path));
        cached
    }

    /// A tombstone's do not count.
    pub fn has_files(&self, installed: &Installed) -> bool {
        installed.folder.exists() && !self.client.is_tombstone_folder(&installed.folder)
    }

    /// What the user has installed for all projects.
    pub fn uninstall(&self, plugin: &str) -> Result<()> {
        self.run(&["plugin", self.info.uninstall, &self.id(plugin)]).map(drop)
    }

    pub fn version(&self) -> Result<VersionNumber> {
        let said = self.run(&["--version"])?;
        let version = said.split_whitespace().find_map(|word| VersionNumber::parse(word.trim_end_matches('.')).ok());
        version.with_context(|| format!("{} does not say its version", self.info.program))
    }

    pub fn remove_everything(&self) -> Result<()> {
        if matches!(self.feed(), Feed::Ours { .. }) {
            self.client.remove_marketplace(self)?;
            if self.cache.exists() {
                fs::remove_dir_all(&self.cache).with_context(|| format!("cannot remove {}", self.cache.display()))?;
            }
        }
        Ok(())
    }

    pub(super) fn is_ours(&self, url: &str) -> bool {
        let Ok(mut url) = url::Url::parse(url.trim()) else { return false };
        let _ = (url.set_username(""), url.set_password(None));
        url.as_str().parse().is_ok_and(|address| self.addresses.contains(&address))
    }

    /// It runs where no project's settings apply.
    pub(super) fn command(&self, arguments: &[&str]) -> Result<Command> {
        let program = self.info.program;
        let variable = self.info.variables[0];
        let neutral = environment::config_folder()?;
        let mut command = Command::new(self.program.as_ref().with_context(|| format!("{program} is not on the PATH"))?);
        fs::create_dir_all(&neutral)?;
        if environment::variable(variable).is_some() {
            fs::create_dir_all(&self.home)?;
            command.env(variable, &self.home);
        }
        git_auth::pass_token(command.args(arguments).current_dir(neutral), self.token, &self.addresses);
        Ok(command)
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        run(&mut self.command(arguments)?)
    }

    pub(super) fn ask<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        let unknown = || format!("{} answers in a form that this plugyard does not know", self.info.program);
        serde_json::from_str(&self.run(arguments)?).with_context(unknown)
    }

    pub(super) fn refuse_foreign(&self, is_foreign: bool) -> Result<()> {
        ensure!(!is_foreign, self.conflict(&Feed::Foreign));
        Ok(())
    }
}

/// For one that has never run here. Its name on the PATH may be another program's.
fn is_the_client(program: &Path, info: &ClientInfo) -> bool {
    info.version_mark
        .is_none_or(|mark| run(Command::new(program).arg("--version")).is_ok_and(|said| said.contains(mark)))
}

/// By name. Links are not followed, so that nothing outside the cache is ever deleted.
pub(super) fn folders_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut named: Vec<_> =
        folders.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect();
    named.sort();
    named
}
