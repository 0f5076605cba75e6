//! Checks an archive, a plugin's folder or a whole export against signed statements. It needs no server.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    clients::{ClientId, marketplace::folder},
    evidence::{
        attestation::{PREDICATE_TYPE, Predicate, Statement},
        envelope::{Envelope, PublicKey},
    },
    package::{digest, folder::digest_of, name::PluginName},
};

/// In an export, with a file for each plugin.
pub const ATTESTATIONS: &str = "attestations";
/// Any other key could add something to a plugin, past the files that are signed.
const ENTRY_KEYS: [&str; 8] =
    ["name", "source", "version", "description", "category", "keywords", "interface", "policy"];
const MARKETPLACE_KEYS: [&str; 6] =
    ["name", "owner", "description", "interface", "forceRemoveDeletedPlugins", "plugins"];

#[derive(Serialize)]
pub struct Verified {
    pub name: String,
    /// What is wrong, if anything.
    pub error: Option<String>,
    pub statement: Option<Predicate>,
}

impl Verified {
    fn new(name: &str, outcome: Result<Predicate>) -> Self {
        Self {
            name: name.into(),
            error: outcome.as_ref().err().map(|error| format!("{error:#}")),
            statement: outcome.ok(),
        }
    }
}

pub fn attestation_path(export: &Path, plugin: &PluginName) -> PathBuf {
    export.join(ATTESTATIONS).join(format!("{plugin}.json"))
}

/// Without an attestation, `path` is an export.
pub fn run(path: &Path, attestation: Option<&Path>, keys: &[PublicKey]) -> Result<Vec<Verified>> {
    match attestation {
        Some(attestation) => Ok(vec![Verified::new(&path.display().to_string(), one(path, attestation, keys))]),
        None => export(path, keys),
    }
}

fn one(path: &Path, attestation: &Path, keys: &[PublicKey]) -> Result<Predicate> {
    let envelope: Envelope = read_json(attestation)?;
    let statement: Statement =
        serde_json::from_slice(&envelope.open(keys)?).context("its statement is not Plugyard's")?;
    ensure!(statement.predicate_type == PREDICATE_TYPE, "its statement is not about a build");
    let is_signed = match path.is_dir() {
        true => statement.has_digest("dirHash", &digest_of(path)?),
        false => {
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            statement.has_digest("sha256", &digest::sha256(file)?)
        }
    };
    let Predicate { plugin, build, .. } = &statement.predicate;
    ensure!(is_signed, "its files are not those that were signed as {plugin} {build}");
    Ok(statement.predicate)
}

/// Every plugin that a client could install from it.
fn export(root: &Path, keys: &[PublicKey]) -> Result<Vec<Verified>> {
    let clients =
        Vec::from_iter(ClientId::ALL.into_iter().filter(|client| root.join(client.marketplace_path()).is_file()));
    ensure!(!clients.is_empty(), "{} is no export; for one archive or plugin, give --attestation FILE", root.display());
    let checked = ClientId::ALL.map(|client| client.marketplace_path());
    let mut others = ClientId::ALL.into_iter().flat_map(|client| client.other_marketplace_paths());
    if let Some(file) = others.find(|file| !checked.contains(file) && root.join(file).exists()) {
        bail!("it has {file}, which no export writes, and from which a client may offer other plugins");
    }
    let mut entries = BTreeMap::<PluginName, Vec<(ClientId, Value)>>::new();
    for client in clients {
        let marketplace: Value = read_json(&root.join(client.marketplace_path()))?;
        check_keys(&marketplace, &MARKETPLACE_KEYS, client.marketplace_path())?;
        for entry in marketplace["plugins"].as_array().context("a marketplace file in it lists no plugins")? {
            let name = serde_json::from_value(entry["name"].clone()).context("an entry in it has no plugin's name")?;
            entries.entry(name).or_default().push((client, entry.clone()));
        }
    }
    let verify = |name: &PluginName, entries: &[(ClientId, Value)]| {
        let signed = one(&root.join(folder(name)), &attestation_path(root, name), keys)?;
        ensure!(signed.plugin == *name, "its statement is about {}", signed.plugin);
        for (client, entry) in entries {
            let file = client.marketplace_path();
            ensure!(entry["source"] == client.local_source(&folder(name)), "{file} takes it from elsewhere");
            ensure!(entry["version"] == json!(signed.build), "{file} gives it another version than {}", signed.build);
            check_keys(entry, &ENTRY_KEYS, file)?;
        }
        Ok(signed)
    };
    Ok(entries.iter().map(|(name, entries)| Verified::new(name.as_str(), verify(name, entries))).collect())
}

fn check_keys(object: &Value, known: &[&str], file: &str) -> Result<()> {
    match object.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
        Some((key, _)) => bail!("{file} has {key:?}, which no export writes"),
        None => Ok(()),
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(path)?).0)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
