//! Which files a hook, server or embedded command names: itself, or through the code that it names.
//!
//! This reads text and runs nothing, so it leans towards naming too much. A path that code computes
//! without spelling any part of it is missed.

use std::{collections::HashSet, io, sync::LazyLock};

use regex::Regex;

use super::{extension, is_manifest, is_prose_by_name};
use crate::package::{
    paths,
    powers::{Power, PowerKind},
    source::Source,
    tree::FileTree,
};

/// Of code that names code. Past this, every file counts as named.
const MOST_STEPS: usize = 12;
const MOST_MENTIONS: usize = 500_000;

pub fn named_by_what_runs<'a>(source: &Source, files: &'a FileTree, powers: &[Power]) -> io::Result<HashSet<&'a str>> {
    let mut mentions = Mentions::default();
    let is_started =
        |power: &&Power| power.runs_code() && !matches!(power.kind, PowerKind::Executable | PowerKind::Binary);
    powers.iter().filter(is_started).for_each(|power| mentions.read(&power.detail));
    source.servers.all().flat_map(|server| server.templates()).for_each(|text| mentions.read(text));

    let (mut named, all) = (HashSet::new(), || files.files.keys().map(String::as_str));
    for _ in 0..MOST_STEPS {
        let found: Vec<&str> = all().filter(|path| !named.contains(path) && mentions.cover(path)).collect();
        if found.is_empty() {
            return Ok(named);
        }
        for path in found {
            named.insert(path);
            if !is_prose_by_name(path) && !is_manifest(path) && mentions.words.len() < MOST_MENTIONS {
                mentions.read(&String::from_utf8_lossy(&files.read(files.files[path])?));
            }
        }
        if mentions.words.len() >= MOST_MENTIONS {
            break;
        }
    }
    Ok(all().collect())
}

#[derive(Default)]
struct Mentions {
    /// Each may be a file's name, or the end of its path.
    words: HashSet<String>,
    /// Those that are written as a path or a string, and so may be a folder.
    places: HashSet<String>,
    /// As in `*.md` or `$dir/$name.md`, which could be anywhere.
    extensions: HashSet<String>,
}

impl Mentions {
    fn read(&mut self, text: &str) {
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(["'`]?)([^\s"'`;&|()<>=,:\[\]]+)"#).expect("valid"));
        let is_open = |part: &&str| part.contains(['$', '*', '?', '{', '}', '%']);
        for found in WORD.captures_iter(&text.to_lowercase()).take(MOST_MENTIONS) {
            let parts: Vec<&str> = found[2].split(['/', '\\']).collect();
            let literal = parts.iter().copied().skip_while(|part| is_open(part) || matches!(*part, "" | "." | ".."));
            let path = literal.take_while(|part| !is_open(part) && !part.is_empty()).collect::<Vec<_>>().join("/");
            if path.is_empty() {
                self.extensions.extend(parts.last().map(|name| extension(name)).filter(|kind| !kind.is_empty()));
            } else if parts.len() > 1 || !found[1].is_empty() {
                self.places.insert(path.clone());
            }
            self.words.insert(path);
        }
    }

    fn cover(&self, path: &str) -> bool {
        // A name with a space in it was read as several words, of which the last has the extension.
        let path = path.to_lowercase();
        let starts = || [0].into_iter().chain(path.match_indices(['/', ' ']).map(|(at, _)| at + 1));
        let is_in_place = path.match_indices('/').any(|(end, _)| {
            starts().take_while(|&start| start < end).any(|start| self.places.contains(&path[start..end]))
        });
        // Code is imported without its extension.
        let stem = paths::file_name(&path)
            .split('.')
            .next()
            .filter(|stem| !stem.is_empty() && !is_prose_by_name(&path) && !is_manifest(&path));
        is_in_place
            || starts().any(|start| self.words.contains(&path[start..]))
            || stem.is_some_and(|stem| {
                self.words.contains(stem) || self.places.contains(&paths::join(paths::parent(&path), stem))
            })
            || self.extensions.contains(&extension(&path))
    }
}
