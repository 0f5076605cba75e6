//! Reads the entries of a marketplace, in each format that it has.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde_json::Value;

use super::{
    checkout::Checkout,
    discovery,
    source::{self, Remote, Source},
};
use crate::{
    clients::marketplace::is_tombstone,
    package::{
        name::PluginName,
        source::{
            Object,
            manifests::{Layout, MARKETPLACE_FILES},
            scalar,
        },
        version::VersionNumber,
    },
    platform::input,
};

/// Far more than a marketplace of ten thousand plugins takes.
const LARGEST_JSON: ByteSize = ByteSize::mib(32);

#[derive(Default)]
pub struct Marketplace {
    /// What its files call it.
    pub names: Vec<String>,
    /// Each plugin once.
    pub entries: Vec<Entry>,
    /// From a former name to the next one, or to none for a plugin that was removed.
    renames: BTreeMap<String, Option<String>>,
}

pub struct Entry {
    pub name: String,
    /// False for a plugin that no marketplace file lists, whose manifest names it.
    pub is_listed: bool,
    /// Or why it cannot be followed.
    pub source: Result<Source, String>,
    pub fields: Object,
}

/// By the names under which they are published.
pub struct Rename {
    pub from: PluginName,
    /// `None` for a plugin that was removed.
    pub to: Option<PluginName>,
}

impl Entry {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || PluginName::lenient(&self.name).is_ok_and(|own| own.as_str() == name)
    }

    /// Whether its files are the marketplace's own.
    pub fn is_local(&self) -> bool {
        match self.source.as_ref().map(|source| &source.remote) {
            Ok(Some(Remote::Archive { url, .. })) => !url.contains(':'),
            Ok(remote) => remote.is_none(),
            Err(_) => true,
        }
    }

    /// Whether it names files that cannot change.
    pub fn is_pinned(&self) -> bool {
        match self.source.as_ref().ok().and_then(|source| source.remote.as_ref()) {
            Some(Remote::Git { revision: Some(id), .. }) => {
                id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
            }
            Some(Remote::Archive { sha256, .. }) => sha256.is_some(),
            _ => false,
        }
    }

    pub fn category(&self) -> Option<String> {
        let written = self.fields.get("category")?.as_str()?;
        input::label("category", written, 64).ok().map(Into::into)
    }

    pub fn version(&self) -> Option<VersionNumber> {
        VersionNumber::parse(&scalar(self.fields.get("version")?)?).ok()
    }

    /// Files that are at hand are better than a URL, which often points back at the same repository.
    /// Git comes next, so that a plugin keeps its origin when another file lists a package of it.
    fn rank(&self) -> u8 {
        match self.source.as_ref().map(|source| &source.remote) {
            Ok(None) => 3,
            Ok(Some(Remote::Git { .. })) => 2,
            Ok(Some(_)) => 1,
            Err(_) => 0,
        }
    }

    fn unlisted(folder: &Path, path: &str, fallback_name: &str) -> Self {
        let name_in = |layout: Layout| scalar(read_json(&folder.join(layout.manifest_path())).ok()?.get("name")?);
        let name = Layout::ALL.into_iter().find_map(name_in).unwrap_or_else(|| fallback_name.into());
        Self { name, is_listed: false, source: Ok(Source::local(path)), fields: Object::new() }
    }
}

impl Marketplace {
    /// A source without a marketplace file is one plugin, or a folder of them.
    pub fn read(source: &Checkout) -> Result<Self> {
        let mut marketplace = Self::default();
        let files: Vec<&str> = MARKETPLACE_FILES.into_iter().filter(|file| source.root.join(file).is_file()).collect();
        for file in &files {
            marketplace.add_file(&source.root, file).with_context(|| format!("cannot read {file}"))?;
        }
        if !files.is_empty() {
            return Ok(marketplace);
        }
        for folder in discovery::plugin_folders(source) {
            let path = folder.strip_prefix(&source.root)?.to_string_lossy();
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            marketplace.entries.push(Entry::unlisted(&folder, &path, &name));
        }
        if marketplace.entries.is_empty() {
            marketplace.entries.push(Entry::unlisted(&source.root, ".", &source.name));
        }
        Ok(marketplace)
    }

    /// The entry that a former name leads to, through any number of renames.
    pub fn successor_of(&self, former: &str) -> Option<&Entry> {
        let listed = |name: &str| self.entries.iter().find(|entry| entry.name == name);
        if listed(former).is_some() {
            return None;
        }
        self.later_names(former).find_map(|name| listed(name))
    }

    pub fn renames(&self) -> Vec<Rename> {
        let rename = |former: &String| {
            let from = PluginName::lenient(former).ok()?;
            if self.entries.iter().any(|entry| entry.is_called(from.as_str())) {
                return None;
            }
            let to = self.successor_of(former).and_then(|entry| PluginName::lenient(&entry.name).ok());
            Some(Rename { from, to })
        };
        self.renames.keys().filter_map(rename).collect()
    }

    fn later_names(&self, name: &str) -> impl Iterator<Item = &String> {
        let next = |name: &str| self.renames.get(name)?.as_ref();
        // Renames can run in a circle.
        std::iter::successors(next(name), move |name| next(name)).take(self.renames.len())
    }

    fn add_file(&mut self, root: &Path, file: &str) -> Result<()> {
        let document = read_json(&root.join(file))?;
        self.names.extend(document.get("name").and_then(scalar));
        for (former, next) in document["renames"].as_object().into_iter().flatten() {
            self.renames.entry(former.clone()).or_insert(scalar(next));
        }

        let plugin_root = document.pointer("/metadata/pluginRoot").and_then(Value::as_str);
        let plugins = document["plugins"].as_array().context("it has no list `plugins`")?;
        for (position, written) in plugins.iter().enumerate().filter(|(_, entry)| !is_tombstone(entry)) {
            let name = written.get("name").and_then(scalar);
            let source = match (&name, written["source"].as_str()) {
                (None, _) => Err("It has no name.".into()),
                (_, Some(path)) => Ok(source_at(root, plugin_root, path)),
                (_, None) => Source::parse(&written["source"]),
            };
            self.add(Entry {
                name: name.unwrap_or_else(|| format!("(entry {})", position + 1)),
                is_listed: true,
                source,
                fields: written.as_object().cloned().unwrap_or_default(),
            });
        }
        Ok(())
    }

    fn add(&mut self, entry: Entry) {
        match self.entries.iter_mut().find(|known| known.name == entry.name) {
            Some(known) if known.rank() < entry.rank() => known.source = entry.source,
            Some(_) => {}
            None => self.entries.push(entry),
        }
    }
}

/// Marketplaces write both `notes` and `./notes` below their `pluginRoot`, and `./plugins/notes` in spite of it.
fn source_at(root: &Path, plugin_root: Option<&str>, path: &str) -> Source {
    let is_folder = |path: &str| root.join(path).is_dir();
    let below_root = plugin_root.map(|plugin_root| format!("{plugin_root}/{path}"));
    let below_root = below_root.filter(|below| !path.starts_with('.') || (is_folder(below) && !is_folder(path)));
    let path = below_root.unwrap_or(path.into());
    if source::is_archive(&path) && !is_folder(&path) {
        return Source { remote: Some(Remote::Archive { url: path, sha256: None }), path: ".".into() };
    }
    Source::local(&path)
}

pub(super) fn read_json(path: &Path) -> Result<Value> {
    anyhow::ensure!(path.metadata()?.len() <= LARGEST_JSON.0, "it is larger than {LARGEST_JSON}");
    let bytes = fs::read(path)?;
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?)
}
