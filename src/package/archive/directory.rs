//! Packs a folder on the author's machine, as git would see it.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use flate2::{Compression, write::GzEncoder};
use ignore::WalkBuilder;

use crate::package::paths;

pub enum Entry {
    File(PathBuf),
    /// A link that stays inside the plugin, for the server to resolve.
    Link(PathBuf),
    Generated(String),
}

/// What to pack, by path in the archive.
pub struct Listing {
    pub entries: BTreeMap<String, Entry>,
    plugin: PathBuf,
    boundary: PathBuf,
}

/// Past this, links to folders are leading in circles.
const MAX_LINK_DEPTH: usize = 8;

impl Listing {
    /// A link that leaves `folder` but stays within `boundary` is listed as a copy of its target.
    pub fn of(folder: &Path, boundary: &Path) -> Result<Self> {
        let folder = canonical(folder)?;
        let mut listing = Self { entries: BTreeMap::new(), plugin: folder.clone(), boundary: canonical(boundary)? };
        listing.add_folder(&folder, "", 0)?;
        Ok(listing)
    }

    /// Adds files that `.gitignore` names but git tracks, as far as they are still there.
    pub fn add_tracked<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        for name in names {
            let path = self.plugin.join(name);
            if path.is_symlink() {
                self.add_link(&path, name.into(), 0)?;
            } else if path.is_file() {
                self.entries.insert(name.into(), Entry::File(path));
            }
        }
        Ok(())
    }

    pub fn write_tar_gz(&self, out: impl Write) -> Result<()> {
        let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
        for (name, entry) in &self.entries {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(0);
            match entry {
                Entry::File(path) => {
                    let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                    let metadata = file.metadata()?;
                    header.set_size(metadata.len());
                    header.set_mode(mode(&metadata));
                    tar.append_data(&mut header, name, file.take(metadata.len()))?;
                }
                Entry::Link(target) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    tar.append_link(&mut header, name, target)?;
                }
                Entry::Generated(text) => {
                    header.set_size(text.len() as u64);
                    tar.append_data(&mut header, name, text.as_bytes())?;
                }
            }
        }
        Ok(tar.into_inner()?.finish()?.flush()?)
    }
}

/// The root of the git repository that holds `folder`, or `folder` itself outside one.
pub fn repository_of(folder: &Path) -> Result<PathBuf> {
    let folder = canonical(folder)?;
    Ok(folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(&folder).to_owned())
}

impl Listing {
    fn add_folder(&mut self, folder: &Path, prefix: &str, link_depth: usize) -> Result<()> {
        let in_repository = self.boundary.join(".git").exists();
        // Not the user's global ignore file: the same checkout must pack the same on every machine.
        let walk = WalkBuilder::new(folder)
            .standard_filters(false)
            .git_ignore(true)
            .git_exclude(true)
            .parents(in_repository)
            .require_git(in_repository)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        for entry in walk {
            let entry = entry?;
            let parts: Option<Vec<&str>> =
                entry.path().strip_prefix(folder)?.iter().map(|part| part.to_str()).collect();
            let name = paths::join(
                prefix,
                &parts
                    .with_context(|| format!("the name {} is not UTF-8; rename it", entry.path().display()))?
                    .join("/"),
            );
            match entry.file_type() {
                Some(kind) if kind.is_dir() => {}
                Some(kind) if kind.is_file() => drop(self.entries.insert(name, Entry::File(entry.into_path()))),
                Some(kind) if kind.is_symlink() => self.add_link(entry.path(), name, link_depth)?,
                _ => bail!(
                    "{} is a device, pipe or socket, which a plugin cannot hold; remove it or add it to .gitignore",
                    entry.path().display()
                ),
            }
        }
        Ok(())
    }

    fn add_link(&mut self, link: &Path, name: String, link_depth: usize) -> Result<()> {
        let up_to_root = || PathBuf::from("../".repeat(name.matches('/').count()));
        let Ok(target) = link.canonicalize() else {
            // Inspection reports a link to itself as broken, which this one is.
            self.entries.insert(name.clone(), Entry::Link(paths::file_name(&name).into()));
            return Ok(());
        };
        if let Ok(inside) = target.strip_prefix(&self.plugin) {
            self.entries.insert(name.clone(), Entry::Link(up_to_root().join(".").join(inside)));
        } else if !target.starts_with(&self.boundary) || target.iter().any(|part| part == ".git") {
            bail!(
                "the link {} leads outside the plugin and its repository's files; replace it with a copy or remove it",
                link.display()
            );
        } else if target.is_file() {
            self.entries.insert(name, Entry::File(target));
        } else if link_depth == MAX_LINK_DEPTH || link.starts_with(&target) {
            bail!("the link {} leads in a circle; remove it", link.display());
        } else {
            self.add_folder(&target, &name, link_depth + 1)?;
        }
        Ok(())
    }
}

fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot open {}", path.display()))
}

#[cfg(unix)]
fn mode(metadata: &fs::Metadata) -> u32 {
    use std::os::unix::fs::PermissionsExt;
    if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 }
}

/// No mode is known, so unpacking makes scripts executable.
#[cfg(not(unix))]
fn mode(_: &fs::Metadata) -> u32 {
    0o666
}
