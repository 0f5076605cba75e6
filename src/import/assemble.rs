//! Makes a plugin that stands alone out of a folder and what its marketplace says about it.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{
    checkouts::Location,
    collector::{Collector, Entries},
    marketplace::{Entry, Marketplace, read_json},
    outside_parts::OutsideParts,
};
use crate::package::{
    archive::directory::{self, Listing},
    paths,
    source::{
        Object,
        dependencies::Dependency,
        manifests::{DESCRIPTIVE, Layout},
        one_or_many,
    },
};

const COMPONENTS: [&str; 9] =
    ["skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles", "userConfig", "dependencies"];

/// A manifest that needs no change keeps its bytes, or the next import would publish a revision.
pub fn plugin(
    collector: &mut Collector,
    folder: &Location,
    entry: &Entry,
    marketplace: &Marketplace,
    workspace: &str,
) -> Result<Listing> {
    let mut listing = collector.folder(folder, "")?;
    let entries = &mut listing.entries;
    apply_entry(entries, &folder.path, entry)?;
    for layout in Layout::ALL {
        let path = layout.manifest_path();
        // Inspection says what is wrong with one that cannot be read.
        let Ok(Some(written)) = read_manifest(entries, &folder.path, path) else { continue };
        let mut manifest = written.clone();
        OutsideParts { collector, folder, entries }.bring_in(&mut manifest)?;
        rehome_dependencies(&mut manifest, marketplace, workspace);
        if manifest != written {
            write_manifest(entries, path, &manifest)?;
        }
    }
    Ok(listing)
}

/// Writes what the entry declares into Claude Code's manifest.
fn apply_entry(entries: &mut Entries, folder: &Path, entry: &Entry) -> Result<()> {
    let has_manifest = Layout::ALL.iter().any(|layout| entries.contains_key(layout.manifest_path()));
    let has_components = COMPONENTS.iter().any(|key| entry.fields.contains_key(*key));
    if !entry.is_listed || (has_manifest && !has_components) {
        return Ok(());
    }

    let path = Layout::Claude.manifest_path();
    let manifest = read_manifest(entries, folder, path).with_context(|| format!("cannot read {path}"))?;
    let mut manifest = manifest.unwrap_or_default();
    for (key, value) in &entry.fields {
        let is_component = COMPONENTS.contains(&key.as_str());
        match manifest.get_mut(key) {
            Some(own) if is_component => merge(own, value),
            None if is_component || DESCRIPTIVE.contains(&key.as_str()) => {
                manifest.insert(key.clone(), value.clone());
            }
            _ => {}
        }
    }
    if !has_manifest && entry.fields.contains_key("skills") {
        leave_out_unlisted_skills(entries, one_or_many(entry.fields.get("skills")));
    }
    write_manifest(entries, path, &manifest)
}

/// An entry's components come on top of the manifest's.
fn merge(own: &mut Value, more: &Value) {
    if own != more {
        let mut all = one_or_many(Some(own)).to_vec();
        all.extend(one_or_many(Some(more)).iter().filter(|item| !one_or_many(Some(own)).contains(item)).cloned());
        *own = all.into();
    }
}

/// Several entries can share one folder, each with its own skills. A manifest would load all of `skills/`.
fn leave_out_unlisted_skills(entries: &mut Entries, listed: &[Value]) {
    let listed: Vec<String> = listed.iter().filter_map(|path| paths::from_manifest(path.as_str()?)).collect();
    let is_within =
        |path: &str, folder: &str| folder.is_empty() || format!("{path}/").starts_with(&format!("{folder}/"));
    let unlisted: BTreeSet<String> = (entries.keys())
        .filter(|path| path.starts_with("skills/") && paths::file_name(path).eq_ignore_ascii_case("SKILL.md"))
        .map(|path| paths::parent(path).to_owned())
        .filter(|skill| !listed.iter().any(|folder| is_within(skill, folder) || is_within(folder, skill)))
        .collect();
    entries.retain(|path, _| !path.match_indices('/').any(|(end, _)| unlisted.contains(&path[..end])));
}

/// A dependency in the plugin's own marketplace is looked for in the workspace, under its present name.
fn rehome_dependencies(manifest: &mut Object, marketplace: &Marketplace, workspace: &str) {
    let Some(entries) = manifest.get_mut("dependencies").and_then(Value::as_array_mut) else { return };
    let is_upstream = |name: &String| marketplace.names.iter().any(|own| own.eq_ignore_ascii_case(name));
    for entry in entries {
        let Some(written) = Dependency::parse(entry) else { continue };
        if !written.marketplace.as_ref().is_none_or(is_upstream) {
            continue;
        }
        let mut dependency = written.clone();
        dependency.marketplace.take_if(|name| name.as_str() != workspace);
        if let Some(successor) = marketplace.successor_of(&dependency.name) {
            dependency.name = successor.name.clone();
        }
        if dependency != written {
            *entry = dependency.to_entry();
        }
    }
}

fn read_manifest(entries: &Entries, folder: &Path, path: &str) -> Result<Option<Object>> {
    let manifest = match entries.get(path) {
        None => return Ok(None),
        Some(directory::Entry::Generated(text)) => serde_json::from_str(text)?,
        Some(directory::Entry::File(file)) => read_json(file)?,
        Some(directory::Entry::Link(_)) => read_json(&folder.join(path))?,
    };
    Ok(Some(serde_json::from_value(manifest)?))
}

fn write_manifest(entries: &mut Entries, path: &str, manifest: &Object) -> Result<()> {
    entries.insert(path.into(), directory::Entry::Generated(serde_json::to_string_pretty(manifest)? + "\n"));
    Ok(())
}
