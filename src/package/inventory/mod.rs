//! The packages, hosts and images that a plugin names, in configuration, scripts and prose alike.
//!
//! It is read from text, so an address that code computes escapes it.

mod commands;
mod downloads;
mod hosts;
mod license;
mod lockfiles;
mod purl;
#[cfg(test)]
mod tests;
mod words;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    io,
    sync::LazyLock,
};

use regex::Regex;

pub use self::{
    hosts::normalize as normalize_host,
    purl::{Ecosystem, PackageUrl},
};
use super::{
    powers::{Power, PowerKind},
    prose,
    report::{Code, Finding},
    scripts,
    source::Source,
    tree::{File, FileTree, MAX_TEXT},
};

/// Far more than the largest lockfile has.
const MOST_NAMES: usize = 20_000;
/// A name is listed with its first line in each of this many files.
const MOST_PLACES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Host(String),
    /// A container image too.
    Package(PackageUrl),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub path: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub names: BTreeMap<Name, Vec<Place>>,
    /// The package URLs and addresses that its prose tells the model to fetch and run, each with its first place.
    pub fetched: BTreeMap<String, Place>,
    /// What the licence files at its top say, by their paths.
    pub licenses: BTreeMap<String, String>,
    is_cut_short: bool,
}

/// What the readers find in one text, by the offset at which it stands.
#[derive(Default)]
struct Found {
    names: BTreeMap<Name, usize>,
    fetched: BTreeMap<String, usize>,
    /// The addresses whose content goes straight into an interpreter.
    piped: BTreeMap<String, usize>,
}

impl Found {
    fn name(&mut self, name: Name, offset: usize) {
        keep_first(&mut self.names, name, offset);
    }

    fn fetch(&mut self, what: String, offset: usize) {
        keep_first(&mut self.fetched, what, offset);
    }

    fn package(&mut self, package: Option<PackageUrl>, offset: usize) {
        let Some(package) = package else { return };
        if let Some(registry) = package.registry.as_deref().and_then(hosts::of_address) {
            self.name(Name::Host(registry), offset);
        }
        self.name(Name::Package(package), offset);
    }

    fn in_text(path: &str, text: &str) -> Self {
        let mut found = Self::default();
        hosts::read(text, &mut found);
        commands::read(text, &mut found);
        downloads::read(text, &mut found);
        lockfiles::read(path, text, &mut found);
        found
    }
}

/// It takes one more than the limit, by which the inventory knows that it is cut short.
fn keep_first<K: Ord>(offsets: &mut BTreeMap<K, usize>, key: K, offset: usize) {
    if offsets.len() <= MOST_NAMES {
        offsets.entry(key).and_modify(|first| *first = offset.min(*first)).or_insert(offset);
    }
}

impl Inventory {
    pub fn of(source: &Source, files: &FileTree, powers: &[Power], findings: &mut Vec<Finding>) -> io::Result<Self> {
        let mut inventory = Self::default();
        for (path, &file) in &files.files {
            if let Some(text) = readable_text(files, path, file)? {
                inventory.add_file(path, &without_invisible(&text), findings);
            }
        }
        inventory.add_declared(source, files, powers)?;
        if inventory.is_cut_short {
            let message =
                format!("It names more than {MOST_NAMES} packages and hosts, so its inventory is incomplete.");
            findings.push(Code::IncompleteInventory.on_plugin(message));
        }
        Ok(inventory)
    }

    pub fn powers(&self) -> impl Iterator<Item = Power> {
        self.fetched.keys().map(|what| Power::new(PowerKind::FetchedCode, what, ""))
    }

    fn add_file(&mut self, path: &str, text: &str, findings: &mut Vec<Finding>) {
        let name = path.to_lowercase();
        if !path.contains('/') && ["license", "licence", "copying"].iter().any(|start| name.starts_with(start)) {
            self.licenses.insert(path.into(), license::of_text(text));
        }
        let found = Found::in_text(path, text);
        let offsets = found.names.values().chain(found.fetched.values()).chain(found.piped.values());
        let lines = line_numbers(text, offsets.copied().collect());
        let place = |offset: usize| Place { path: path.into(), line: lines[&offset] };
        for (name, offset) in found.names {
            self.add(name, place(offset));
        }
        for (address, offset) in found.piped {
            let message = format!("This runs whatever {address} serves at that moment, which nobody has reviewed.");
            findings.push(Code::PipedDownload.at(path, message).on_line(Some(lines[&offset])));
        }
        // Any change to another kind of file is reviewed anyway.
        for (what, offset) in found.fetched.into_iter().filter(|_| prose::is_prose_by_name(path)) {
            if self.fetched.len() < MOST_NAMES {
                self.fetched.entry(what).or_insert_with(|| place(offset));
            } else {
                self.is_cut_short = true;
            }
        }
    }

    /// JSON can escape any character, and put a command after its arguments. So what a client makes of it is read too.
    fn add_declared(&mut self, source: &Source, files: &FileTree, powers: &[Power]) -> io::Result<()> {
        let declared = powers.iter().flat_map(|power| Found::in_text("", &power.detail).names.into_keys());
        let missed: BTreeSet<Name> = declared.filter(|name| !self.names.contains_key(name)).take(MOST_NAMES).collect();
        if missed.is_empty() {
            return Ok(());
        }
        let mut first_places = BTreeMap::new();
        for path in &source.parsed {
            for (word, line) in words::with_lines(&files.text(path)?.unwrap_or_default()) {
                first_places.entry(word.to_owned()).or_insert_with(|| Place { path: path.clone(), line });
            }
        }
        let unknown = Place { path: source.parsed.last().cloned().unwrap_or_default(), line: 1 };
        for name in missed {
            let written = match &name {
                Name::Host(host) => host,
                Name::Package(package) => &package.name,
            };
            let nearest = first_places.range(written.clone()..).next().filter(|(word, _)| word.starts_with(written));
            self.add(name, nearest.map_or(&unknown, |(_, place)| place).clone());
        }
        Ok(())
    }

    fn add(&mut self, name: Name, place: Place) {
        if self.names.len() >= MOST_NAMES && !self.names.contains_key(&name) {
            self.is_cut_short = true;
            return;
        }
        let places = self.names.entry(name).or_default();
        if places.len() < MOST_PLACES {
            places.push(place);
        }
    }
}

/// A stray byte must not hide the rest of a file that is read or run.
fn readable_text(files: &FileTree, path: &str, file: File) -> io::Result<Option<String>> {
    let is_read =
        path.to_lowercase().ends_with(".md") || scripts::is_script_name(path) || files.spool.is_script(file)?;
    let is_binary = files.spool.head(file, 8000)?.contains(&0) && !is_read && file.size > MAX_TEXT;
    if is_binary {
        return Ok(None);
    }
    let bytes = files.read(file)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok((is_read || !text.contains('\0')).then(|| text.into_owned()))
}

/// A model reads across these, so they must not split a name.
fn without_invisible(text: &str) -> Cow<'_, str> {
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\x00\p{Default_Ignorable_Code_Point}]+"));
    INVISIBLE.replace_all(text, "")
}

fn line_numbers(text: &str, offsets: BTreeSet<usize>) -> BTreeMap<usize, usize> {
    let mut lines = BTreeMap::new();
    let mut line = 1;
    let mut counted = 0;
    for offset in offsets {
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        lines.insert(offset, line);
    }
    lines
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}
