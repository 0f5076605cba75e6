//! The caller's feed as a folder, with every plugin in it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::verify;
use crate::{
    api_client::login::Login,
    clients::{
        ClientId, git_auth,
        marketplace::{TOMBSTONE_FILE, folder},
    },
    git::ATTRIBUTES_PATH,
    package::{name::PluginName, version::VersionNumber},
    platform::process::run,
};

/// Each plugin's version, with its commit if it is linked.
type Listed = BTreeMap<PluginName, (VersionNumber, Option<String>)>;

#[derive(Serialize)]
pub struct Exported {
    pub path: PathBuf,
    pub items: Vec<Item>,
}

#[derive(Serialize)]
pub struct Item {
    name: PluginName,
    version: VersionNumber,
}

pub fn to_folder(login: &Login, folder: &Path) -> Result<Exported> {
    let target = std::path::absolute(folder)?;
    let is_free = !target.exists() || fs::read_dir(&target).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{} is not an empty folder; name a new one", target.display());
    // With a revoked token git would succeed, and get no plugin.
    login.client()?.call::<Value>(Method::GET, &[])?;

    let parent = target.parent().context("name a folder below the root")?;
    fs::create_dir_all(parent)?;
    let work = tempfile::Builder::new().prefix(".plugyard-export").tempdir_in(parent)?;
    let draft = work.path().join("draft");
    let plugins = write(login, &draft)?;
    if target.exists() {
        for entry in fs::read_dir(&draft)?.collect::<Result<Vec<_>, _>>()? {
            fs::rename(entry.path(), target.join(entry.file_name()))?;
        }
    } else {
        fs::rename(&draft, &target)?;
    }

    let items = plugins.into_iter().map(|(name, (version, _))| Item { name, version }).collect();
    Ok(Exported { path: target, items })
}

fn write(login: &Login, root: &Path) -> Result<Listed> {
    check_out(login, &login.address.feed(), root)?;
    fs::remove_dir_all(root.join(TOMBSTONE_FILE).parent().expect("it is in a folder"))?;
    let mut plugins = Listed::new();
    // A workspace need not serve every client.
    for client in ClientId::ALL.into_iter().filter(|client| root.join(client.marketplace_path()).exists()) {
        make_local(root, client, &mut plugins)?;
    }
    for (name, (version, commit)) in plugins.iter().progress() {
        let Some(commit) = commit else { continue };
        let place = root.join(folder(name));
        let got = check_out(login, &format!("{}/plugins/{name}/{version}.git", login.address), &place)?;
        ensure!(got == *commit, "{name} {version} is not what the feed names");
        fs::remove_file(place.join(ATTRIBUTES_PATH))?;
    }
    add_attestations(login, root, &plugins)?;
    Ok(plugins)
}

fn add_attestations(login: &Login, root: &Path, plugins: &Listed) -> Result<()> {
    let client = login.client()?;
    fs::create_dir(root.join(verify::ATTESTATIONS))?;
    for (name, (version, _)) in plugins {
        let path = ["plugins", name.as_str(), "versions", &version.to_string(), "attestation"];
        let envelope: Value = client.call(Method::GET, &path)?;
        fs::write(verify::attestation_path(root, name), format!("{envelope}\n"))?;
    }
    Ok(())
}

/// Points every entry at its folder, and drops the tombstones.
fn make_local(root: &Path, client: ClientId, plugins: &mut Listed) -> Result<()> {
    let file = &root.join(client.marketplace_path());
    let mut marketplace: Value = serde_json::from_slice(&fs::read(file)?)?;
    let entries = marketplace["plugins"].as_array_mut().context("the feed lists no plugins")?;
    entries.retain(|entry| !client.is_tombstone(entry));
    for entry in entries {
        let (name, version, commit) =
            serde_json::from_value(json!([entry["name"], entry["version"], entry["source"]["sha"]]))?;
        entry["source"] = client.local_source(&folder(&name));
        plugins.insert(name, (version, commit));
    }
    Ok(fs::write(file, format!("{marketplace:#}\n"))?)
}

/// Leaves only the files. Returns their commit.
pub(super) fn check_out(login: &Login, url: &str, place: &Path) -> Result<String> {
    let mut clone = Command::new("git");
    git_auth::pass_token(&mut clone, &login.token, std::slice::from_ref(&login.address));
    run(clone.args(["clone", "--quiet", "--template=", "--", url]).arg(place))
        .with_context(|| format!("cannot fetch {url}; if the server failed, its log says why"))?;
    let commit = run(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(place))?;
    fs::remove_dir_all(place.join(".git"))?;
    Ok(commit.trim().into())
}
