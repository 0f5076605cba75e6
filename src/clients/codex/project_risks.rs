//! What trusting a project would switch on in Codex, other than the lock's plugins and the choice of a model.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml_edit::Item;

use super::{
    Codex,
    project::{SETTINGS, outer_folders},
};
use crate::{
    clients::{marketplace::Marketplace, project::is_marketplace_name},
    platform::text_file::TextFile,
};

/// The settings that run nothing, send nothing elsewhere and loosen no sandbox.
const HARMLESS: [&str; 5] =
    ["model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "personality"];

/// As the end of a sentence.
pub fn first_in(root: &Path) -> Result<Option<String>> {
    Ok(in_settings(root)?.or_else(|| in_files(root)))
}

fn in_settings(root: &Path) -> Result<Option<String>> {
    for (key, value) in TextFile::read_within(root, SETTINGS)?.toml()?.iter() {
        let risky = match value.as_table_like().filter(|_| key == "plugins") {
            Some(plugins) => plugins.iter().find(|(id, entry)| !is_harmless_switch(id, entry)).map(|(id, _)| id),
            None => Some(key).filter(|key| !HARMLESS.contains(key)),
        };
        if let Some(name) = risky {
            return Ok(Some(format!("`{}` in {SETTINGS}", name.escape_debug())));
        }
    }
    Ok(None)
}

fn is_harmless_switch(id: &str, entry: &Item) -> bool {
    let is_locked = id.split_once('@').is_some_and(|(_, marketplace)| is_marketplace_name(marketplace));
    let switch = entry.as_table_like().filter(|keys| keys.len() == 1).and_then(|keys| keys.get("enabled")?.as_bool());
    switch.is_some_and(|is_enabled| is_locked || !is_enabled)
}

/// Hooks and rules are files of their own, and a folder further down can have settings too.
fn in_files(root: &Path) -> Option<String> {
    let mut walk = ignore::WalkBuilder::new(root);
    let entries = walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build().flatten();
    let is_codexs = |path: &Path| {
        let is_ours = path == Path::new(SETTINGS) || (path == Path::new(".codex") && !root.join(path).is_symlink());
        !is_ours && path.iter().any(|part| part.eq_ignore_ascii_case(".codex"))
    };
    let inner = entries.map(ignore::DirEntry::into_path).find_map(|path| match path.strip_prefix(root) {
        Ok(relative) if is_codexs(relative) => Some(path),
        _ if path.is_dir() => marketplace_in(&path),
        _ => None,
    });
    let found = inner.or_else(|| outer_folders(root).find_map(marketplace_in))?;
    Some(found.strip_prefix(root).unwrap_or(&found).display().to_string())
}

/// Codex installs what a trusted project enables from a marketplace file of the project's own, even one that takes the
/// lock's name.
fn marketplace_in(folder: &Path) -> Option<PathBuf> {
    let paths = [Codex.marketplace_path()].into_iter().chain(Codex.other_marketplace_paths().iter().copied());
    paths.map(|path| folder.join(path)).find(|file| file.exists())
}
