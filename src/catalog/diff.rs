//! How two versions differ: in powers, and in what is served, line by line.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};

use super::{
    browse,
    files::{Content, Files},
};
use crate::{
    access::{Caller, Registry, model::Version, not_found},
    git::stored::IndexedFile,
    package::{
        powers::{self, PowerChanges},
        version::VersionNumber,
    },
    platform::error::{Error, Result},
};

/// Past any of the first three, a file is listed without its lines, to be asked for alone.
const MOST_FILES_SHOWN: usize = 100;
const MOST_LINES_SHOWN: usize = 3000;
const MOST_BYTES_SHOWN: usize = 1 << 20;
const MOST_LINES_OF_A_FILE: usize = 20_000;

/// Anyone can ask for a public plugin's diff, and comparing must leave cores for the feeds.
static COMPARING: Semaphore = Semaphore::const_new(2);

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffOptions {
    /// The version to compare with. Without it, everything is new.
    pub since: Option<String>,
    /// A later build of the version, to compare with the one that is served.
    pub build: Option<String>,
    /// Only this file.
    pub path: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diff {
    pub since: Option<VersionNumber>,
    pub version: VersionNumber,
    pub powers: PowerChanges,
    /// Null where either version is recalled, since its files are served to nobody.
    pub files: Option<Vec<FileDiff>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FileDiff {
    pub path: String,
    pub change: FileChange,
    /// Whether it is executable now, if that changed or the file is new and is.
    pub executable: Option<bool>,
    /// For a file that was added or removed: the other path, if the same content has moved.
    #[serde(default)]
    pub moved: Option<String>,
    /// Whether the registry wrote or changed it, so that it is not as the author has it.
    #[serde(default)]
    pub generated: bool,
    /// Whether lines differ in how they end, which no line shows.
    #[serde(default)]
    pub line_ends: bool,
    /// Why there are no hunks.
    pub omitted: Option<Omission>,
    pub hunks: Vec<Vec<Line>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Binary,
    TooLarge,
    /// The diff is long. Ask with `path`.
    AskAlone,
}

impl Omission {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Binary => "It is not a text file.",
            Self::TooLarge => "It is too large to compare here. Read it in the archive.",
            Self::AskAlone => "The diff is long. Ask for this file by its path.",
        }
    }
}

/// One that was added has no `old` number, and one that was removed no `new`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: String,
}

impl FileDiff {
    /// A move is shown once, at its new place.
    pub fn is_old_place(&self) -> bool {
        self.moved.is_some() && self.change == FileChange::Removed
    }

    pub fn remarks(&self) -> Vec<String> {
        let remarks = [
            self.moved.as_ref().map(|from| format!("moved from {from}")),
            self.generated.then(|| "written by the registry".into()),
            self.line_ends.then(|| "its line ends differ: CRLF against LF, or the last line's".into()),
        ];
        remarks.into_iter().flatten().collect()
    }
}

impl Line {
    pub fn sign(&self) -> char {
        match (self.old, self.new) {
            (None, _) => '+',
            (_, None) => '-',
            _ => ' ',
        }
    }
}

pub async fn between(
    registry: &Registry,
    caller: &Caller,
    name: &str,
    number: &str,
    options: &DiffOptions,
) -> Result<Diff> {
    let plugin = caller.plugin(name)?;
    let new = caller.version(plugin, number)?;
    let old = options.since.as_ref().map(|since| caller.version(plugin, &since.replace(' ', "+"))).transpose()?;
    if let Some(build) = &options.build {
        return of_build(registry, caller, name, new, &build.replace(' ', "+"), options.path.as_deref()).await;
    }
    let may_download =
        [Some(new), old].into_iter().flatten().all(|version| caller.resolver().downloads(plugin, version));

    let mut old_powers = Vec::new();
    let mut files = None;
    if let Some(old) = old {
        old_powers = browse::powers_of(&registry.db, old).await?;
    }
    if may_download {
        let before = match old {
            Some(old) => Files::of(registry, &old.build).await?,
            None => Files::default(),
        };
        files = Some(of_files(&before, &Files::of(registry, &new.build).await?, options.path.as_deref()).await?);
        let repairs = browse::report_of(&registry.db, new).await?.changes;
        for file in files.iter_mut().flatten() {
            file.generated = repairs.iter().any(|repair| repair.path == file.path);
        }
    }
    Ok(Diff {
        since: old.map(|old| old.number.clone()),
        version: new.number.clone(),
        powers: powers::difference(&old_powers, &browse::powers_of(&registry.db, new).await?),
        files,
    })
}

/// Both builds are of the same files, so they have the same powers.
async fn of_build(
    registry: &Registry,
    caller: &Caller,
    name: &str,
    version: &Version,
    number: &str,
    only: Option<&str>,
) -> Result<Diff> {
    let (own, build) = caller.download_build(name, number)?;
    if own.id != version.id {
        return Err(not_found(format_args!("such build of {name} {}", version.number)));
    }
    let served = Files::of(registry, &version.build).await?;
    Ok(Diff {
        since: Some(version.build.number.clone()),
        version: build.number.clone(),
        powers: PowerChanges::default(),
        files: Some(of_files(&served, &Files::of(registry, build).await?, only).await?),
    })
}

async fn of_files(before: &Files, after: &Files, only: Option<&str>) -> Result<Vec<FileDiff>> {
    let paths: BTreeSet<&str> = before.all().iter().chain(after.all()).map(|file| file.path.as_str()).collect();
    let _turn = COMPARING.acquire().await.map_err(Error::internal)?;
    let mut diffs = Vec::new();
    let mut moves = moves(before, after);
    let mut lines_shown = 0;
    let mut bytes_shown = 0;
    for path in paths {
        let old = before.get(path);
        let new = after.get(path);
        let identity = |files: &Files, file: Option<&IndexedFile>| file.map(|file| (files.id(file), file.executable));
        if only.is_some_and(|only| only != path) || identity(before, old) == identity(after, new) {
            continue;
        }
        let change = match (old, new) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Removed,
            _ => FileChange::Changed,
        };
        let executable = new.map(|new| new.executable).filter(|&now| now != old.is_some_and(|old| old.executable));
        let mut diff = FileDiff {
            path: path.into(),
            change,
            executable,
            moved: moves.remove(path),
            generated: false,
            line_ends: false,
            omitted: None,
            hunks: Vec::new(),
        };
        if diffs.len() >= MOST_FILES_SHOWN || lines_shown >= MOST_LINES_SHOWN || bytes_shown >= MOST_BYTES_SHOWN {
            diff.omitted = Some(Omission::AskAlone);
        } else {
            match (content(before, old).await?, content(after, new).await?) {
                (Content::Text(old), Content::Text(new))
                    if old.lines().count().max(new.lines().count()) > MOST_LINES_OF_A_FILE =>
                {
                    diff.omitted = Some(Omission::TooLarge);
                }
                (Content::Text(old), Content::Text(new)) => {
                    let ends = |text: &str| (text.contains("\r\n"), text.ends_with('\n'));
                    diff.line_ends = change == FileChange::Changed && ends(&old) != ends(&new);
                    diff.hunks = tokio::task::spawn_blocking(move || hunks(&old, &new)).await?;
                }
                (Content::TooLarge, _) | (_, Content::TooLarge) => diff.omitted = Some(Omission::TooLarge),
                _ => diff.omitted = Some(Omission::Binary),
            }
        }
        lines_shown += diff.hunks.iter().map(Vec::len).sum::<usize>();
        bytes_shown += diff.hunks.iter().flatten().map(|line| line.text.len()).sum::<usize>();
        diffs.push(diff);
    }
    Ok(diffs)
}

/// Each path of a file that has moved, with its other one.
fn moves(before: &Files, after: &Files) -> HashMap<String, String> {
    let removed = before.all().iter().filter(|file| file.size > 0 && after.get(&file.path).is_none());
    let mut removed: HashMap<_, _> = removed.map(|file| (before.id(file), &file.path)).collect();
    let added = after.all().iter().filter(|file| before.get(&file.path).is_none());
    let pairs = added.filter_map(|file| Some((removed.remove(&after.id(file))?, &file.path)));
    pairs.flat_map(|(from, to)| [(from.clone(), to.clone()), (to.clone(), from.clone())]).collect()
}

async fn content(files: &Files, file: Option<&IndexedFile>) -> Result<Content> {
    match file {
        Some(file) => files.content(file).await,
        None => Ok(Content::Text(String::new())),
    }
}

fn hunks(old: &str, new: &str) -> Vec<Vec<Line>> {
    // Out of time, the diff is still right, only longer than it need be.
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(old, new);
    let line = |change: similar::Change<&str>| Line {
        old: change.old_index().filter(|_| change.tag() != ChangeTag::Insert).map(|index| index + 1),
        new: change.new_index().filter(|_| change.tag() != ChangeTag::Delete).map(|index| index + 1),
        text: change.value().trim_end_matches(['\r', '\n']).into(),
    };
    let hunk = |steps: Vec<_>| steps.iter().flat_map(|step| diff.iter_changes(step)).map(line).collect();
    diff.grouped_ops(3).into_iter().map(hunk).collect()
}
