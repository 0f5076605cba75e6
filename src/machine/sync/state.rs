//! What one sync leaves for the next. Losing it costs a slow run, brings back defaults that were removed,
//! and leaves the skills folder as it is until that is named again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    api_client::login,
    clients::address::Address,
    platform::environment,
    reports::sync::{Inventory, Plan, PlanRequest, PlannedPlugin},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncState {
    /// By the client's program.
    pub choices: BTreeMap<String, Choices>,
    pub selection: Selection,
    /// Of a run that left nothing to do.
    #[serde(rename = "settled")]
    pub last_run: Option<LastRun>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub had: BTreeSet<String>,
    /// What went missing while it was still given, which only the person does.
    pub removed: BTreeSet<String>,
}

/// What the person has asked of `plugyard` itself, for every client.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Installed by name.
    pub chosen: BTreeSet<String>,
    /// Uninstalled by name, which holds for a default too.
    pub declined: BTreeSet<String>,
    pub skills_dir: Option<PathBuf>,
    /// The skills in that folder may still bear one of these.
    former_addresses: Vec<String>,
}

impl Selection {
    pub fn choose(&mut self, plugin: &str) {
        self.declined.remove(plugin);
        self.chosen.insert(plugin.into());
    }

    pub fn decline(&mut self, plugin: &str) {
        self.chosen.remove(plugin);
        self.declined.insert(plugin.into());
    }

    pub fn wants(&self, due: &PlannedPlugin) -> bool {
        let name = due.name.as_str();
        (due.default || self.chosen.contains(name)) && !self.declined.contains(name)
    }

    /// All that the workspace has had.
    pub fn addresses(&self, current: &Address) -> Vec<String> {
        self.former_addresses.iter().cloned().chain([current.to_string()]).collect()
    }
}

/// While the disk and the plan stay as they are here, no client needs to be started.
#[derive(Serialize, Deserialize)]
pub struct LastRun {
    pub disk: String,
    #[serde(rename = "inquiry")]
    pub request: PlanRequest,
    pub plan: Plan,
    pub inventory: Inventory,
}

impl SyncState {
    /// The plugins that the person has besides the defaults, by `plugyard install` or in any client.
    pub fn wanted_names(&self) -> BTreeSet<String> {
        let in_clients = self.choices.values().flat_map(|choices| &choices.had);
        in_clients.chain(&self.selection.chosen).cloned().collect()
    }

    pub fn load(address: &Address) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path(address, "json")?).unwrap_or_default()).unwrap_or_default())
    }

    pub fn save(&self, address: &Address) -> Result<()> {
        environment::write_private(&path(address, "json")?, &serde_json::to_string(self)?)
    }
}

pub fn forget(address: &Address) -> Result<()> {
    SyncState::default().save(address)
}

/// Takes the member's choices along to the workspace's new address.
pub fn carry(former: &Address, address: &Address) -> Result<()> {
    let mut state = SyncState::load(address)?;
    let SyncState { choices, selection, .. } = SyncState::load(former)?;
    state.selection.former_addresses.extend(selection.addresses(former));
    state.selection.chosen.extend(selection.chosen);
    state.selection.declined.extend(selection.declined);
    state.selection.skills_dir = state.selection.skills_dir.or(selection.skills_dir);
    for (client, choices) in choices {
        state.choices.entry(client).or_insert(choices);
    }
    state.save(address)?;
    forget(former)
}

/// One run at a time for a workspace, until the file is dropped.
pub fn wait_for_turn(address: &Address) -> Result<File> {
    let path = path(address, "lock")?;
    let lock = || {
        fs::create_dir_all(path.parent().expect("a file"))?;
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}

fn path(address: &Address, extension: &str) -> Result<PathBuf> {
    let login = login::file_of(address)?;
    Ok(login.with_file_name("sync").join(login.file_name().expect("a file")).with_added_extension(extension))
}
