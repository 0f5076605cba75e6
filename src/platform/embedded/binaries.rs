//! Finds this machine's Postgres programs, which most systems keep off the PATH.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::platform::database::OLDEST_POSTGRES;

/// A folder, and how the names of the installations in it start.
const USUAL_PLACES: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// The folder of the `required` major version, or else of the newest.
pub fn find(chosen: Option<&Path>, required: Option<u32>) -> Result<PathBuf> {
    let candidates = chosen.map_or_else(candidates, |folder| vec![folder.to_owned()]);
    let found = (candidates.into_iter())
        .filter(|folder| folder.join("initdb").is_file())
        .filter_map(|folder| Some((major_version(&folder)?, folder)))
        .filter(|&(major, _)| required.map_or(major >= OLDEST_POSTGRES, |required| major == required))
        .max();
    found.map(|(_, folder)| folder).with_context(|| match required {
        Some(major) => format!(
            "the data directory was made by Postgres {major}, whose programs are not here; install them \
             (Debian and Ubuntu: apt install postgresql-{major}) or name their folder with --postgres-bin"
        ),
        None => format!(
            "Postgres {OLDEST_POSTGRES} or later is not installed; install it (Debian and Ubuntu: apt install \
             postgresql), name its folder with --postgres-bin, or use another database with --database-url"
        ),
    })
}

fn candidates() -> Vec<PathBuf> {
    let installations = USUAL_PLACES.into_iter().flat_map(|(folder, prefix)| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
    });
    let path = env::var_os("PATH").unwrap_or_default();
    installations.map(|entry| entry.path().join("bin")).chain(env::split_paths(&path)).collect()
}

/// From `postgres (PostgreSQL) 15.18 (Debian …)`.
fn major_version(folder: &Path) -> Option<u32> {
    let output = Command::new(folder.join("postgres")).arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}
