//! What one sync leaves for the next. Losing it costs a slow run, and brings back defaults that were removed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    cli::{address::Address, credentials},
    usage::sync::{Inquiry, Inventory, Plan},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// By the client's program.
    pub choices: BTreeMap<String, Choices>,
    /// Of a run that left nothing to do.
    pub settled: Option<Settled>,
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
pub struct Settled {
    pub disk: String,
    pub inquiry: Inquiry,
    pub plan: Plan,
    pub inventory: Inventory,
}

impl Memory {
    pub fn load(address: &Address) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path(address, "json")?).unwrap_or_default()).unwrap_or_default())
    }

    pub fn save(&self, address: &Address) -> Result<()> {
        credentials::write_private(&path(address, "json")?, &serde_json::to_string(self)?)
    }
}

pub fn forget(address: &Address) -> Result<()> {
    Memory::default().save(address)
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
    let login = credentials::file_of(address)?;
    Ok(login.with_file_name("sync").join(login.file_name().expect("a file")).with_added_extension(extension))
}
