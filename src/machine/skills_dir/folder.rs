//! The folder on disk, which the user and other programs share. Each skill of ours has a marker that lists its files,
//! and nothing that no marker lists is changed.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::names::Placed;
use crate::{
    clients::{ClientId, address::Address},
    git::ATTRIBUTES_PATH,
    package::{
        folder::files_in,
        source::{front_matter, manifests::Layout, scalar, skills},
    },
    platform::environment::write_private,
    reports::sync::{LocalCopy, PlannedPlugin},
};

const MARKER: &str = ".plugyard.json";

/// A skill, as its plugin has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SkillSource {
    pub plugin: String,
    /// Of its folder in the plugin.
    pub path: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Marker {
    workspace: String,
    /// As it is served.
    pub version: String,
    /// Of the version, by which a missing one is noticed.
    pub skill_count: usize,
    pub skill: Placed,
    files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Contents {
    pub own: Vec<Marker>,
    /// In lower case: what every other entry is called.
    pub other_entries: BTreeSet<String>,
    /// In lower case: what the skills among them call themselves.
    pub other_names: BTreeSet<String>,
}

impl Contents {
    /// `addresses` are those that the workspace has had.
    pub fn read(root: &Path, addresses: &[String]) -> Result<Self> {
        let mut contents = Self::default();
        let entries = match fs::read_dir(root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(contents),
            entries => entries.with_context(|| format!("cannot read {}", root.display()))?,
        };
        for entry in entries {
            let path = entry?.path();
            let entry_name = path.file_name().unwrap_or_default().to_string_lossy();
            let marker =
                fs::read(path.join(MARKER)).ok().and_then(|bytes| serde_json::from_slice::<Marker>(&bytes).ok());
            // A copy under another name, or a link, is the user's.
            let is_ours = |marker: &Marker| {
                addresses.contains(&marker.workspace) && marker.skill.folder == entry_name && !path.is_symlink()
            };
            if let Some(marker) = marker.filter(is_ours) {
                contents.own.push(marker);
            } else {
                contents.other_entries.insert(entry_name.to_lowercase());
                contents.other_names.extend(
                    read_text(&path.join(skills::FILE))
                        .ok()
                        .and_then(|text| name_in(&text))
                        .map(|name| name.to_lowercase()),
                );
            }
        }
        Ok(contents)
    }

    pub fn of(&self, plugin: &str) -> Vec<&Marker> {
        self.own.iter().filter(|marker| marker.plugin() == plugin).collect()
    }
}

impl Marker {
    pub fn new(address: &Address, due: &PlannedPlugin, skill: Placed, skill_count: usize) -> Self {
        Self {
            workspace: address.to_string(),
            version: due.served_as().to_string(),
            skill_count,
            skill,
            files: Vec::new(),
        }
    }

    pub fn plugin(&self) -> &str {
        &self.skill.source.plugin
    }

    pub fn copy(&self) -> LocalCopy {
        LocalCopy { name: self.plugin().into(), version: self.version.clone() }
    }

    pub fn is_whole(&self, root: &Path) -> bool {
        self.files.iter().all(|file| root.join(&self.skill.folder).join(file).exists())
    }

    /// The marker goes last, so that a run that fails is finished by the next. Files that the user added stay.
    pub fn remove(&self, root: &Path) -> Result<()> {
        let folder = root.join(&self.skill.folder);
        for file in self.files.iter().rev().map(PathBuf::as_path).chain([Path::new(MARKER)]) {
            if !stays_within(&folder, file) {
                continue;
            }
            let path = folder.join(file);
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot delete {}", path.display()))?,
            }
            for parent in file.ancestors().skip(1) {
                // This removes only an empty one.
                let _ = fs::remove_dir(folder.join(parent));
            }
        }
        Ok(())
    }

    /// The marker comes first and SKILL.md last, so that no file goes unlisted and no client loads half a skill.
    /// `siblings` are all the skills of the plugin, whose files are in `checkout`.
    pub fn write(mut self, root: &Path, checkout: &Path, siblings: &[&Placed]) -> Result<()> {
        let folder = root.join(&self.skill.folder);
        let is_taken = [MARKER, skills::FILE].iter().any(|file| folder.join(file).exists());
        ensure!(!is_taken, "{} holds another skill; sync again", folder.display());
        ensure!(stays_within(checkout, Path::new(&self.skill.source.path)), "its skill lies outside the plugin");
        let source = checkout.join(&self.skill.source.path);
        let text = with_name(&read_text(&source.join(skills::FILE))?, &self.skill.name).with_context(|| {
            format!("the front matter of {} cannot be given the name {}", self.skill.source.name, self.skill.name)
        })?;
        let mut made: Vec<_> = ClientId::ALL.iter().filter_map(|client| client.skill_veto()).collect();
        made.push((skills::FILE, text.as_str()));

        let mut copied = files_in(&source)?;
        copied.retain(|file| file != Path::new(MARKER) && made.iter().all(|(path, _)| file != Path::new(path)));
        if self.skill.source.path.is_empty() {
            copied.retain(|file| belongs_to_root_skill(file, siblings));
        }
        let is_free = |file: &Path| stays_within(&folder, file) && folder.join(file).symlink_metadata().is_err();
        copied.retain(|file| is_free(file));
        made.retain(|(path, _)| is_free(Path::new(path)));
        self.files = copied.iter().cloned().chain(made.iter().map(|(path, _)| path.into())).collect();
        write_private(&folder.join(MARKER), &serde_json::to_string_pretty(&self)?)?;

        let place = |file: &Path| {
            let path = folder.join(file);
            fs::create_dir_all(path.parent().expect("a file")).map(|()| path)
        };
        let write_all = || -> io::Result<()> {
            for file in &copied {
                fs::copy(source.join(file), place(file)?)?;
            }
            made.iter().try_for_each(|(path, text)| fs::write(place(Path::new(path))?, text))
        };
        write_all().with_context(|| format!("cannot write to {}", folder.display()))
    }
}

/// A skill at the plugin's root leaves behind the other skills, and what would make its folder a plugin.
fn belongs_to_root_skill(file: &Path, siblings: &[&Placed]) -> bool {
    let others = siblings.iter().map(|sibling| sibling.source.path.as_str()).filter(|path| !path.is_empty());
    let mut left_behind =
        others.chain([Layout::Codex.manifest_path(), Layout::Claude.manifest_path(), ATTRIBUTES_PATH]);
    !left_behind.any(|path| file.starts_with(path))
}

/// Whether the path leads nowhere else, by its own words or through a link.
fn stays_within(folder: &Path, relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_)))
        && relative.ancestors().skip(1).all(|parent| parent.as_os_str().is_empty() || !folder.join(parent).is_symlink())
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn name_in(skill: &str) -> Option<String> {
    scalar(front_matter::parse(skill).fields.ok()?.get("name")?)
}

/// Clients know a skill by this field, and some skip one that lacks it.
fn with_name(skill: &str, name: &str) -> Option<String> {
    if name_in(skill).as_deref() == Some(name) {
        return Some(skill.into());
    }
    if front_matter::parse(skill).fields.ok()?.contains_key("name") {
        return front_matter::with_field(skill, "name", &name.into());
    }
    let (opening, rest) = skill.split_once('\n')?;
    let named = format!("{opening}\nname: {}\n{rest}", serde_json::Value::from(name));
    (name_in(&named).as_deref() == Some(name)).then_some(named)
}
