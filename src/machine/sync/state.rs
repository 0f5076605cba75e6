//! What one sync leaves for the next. Losing it costs a slow run, and brings back defaults that were removed.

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
    reports::sync::{Inventory, Plan, PlanRequest},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncState {
    /// By the client's program.
    pub choices: BTreeMap<String, Choices>,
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
    for (client, choices) in SyncState::load(former)?.choices {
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
