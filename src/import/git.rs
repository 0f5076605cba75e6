//! Runs the user's own git, and so has their credentials.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, bail};
use url::Url;

use crate::platform::process::output_of;

/// `None` where git is missing or has no answer, as outside a repository.
pub fn answer(folder: &Path, arguments: &[&str]) -> Option<String> {
    // A repository's own settings could name a monitor, which git would run.
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder);
    let output = output_of(&mut git).ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}

/// An answer of one line.
pub fn line(folder: &Path, arguments: &[&str]) -> Option<String> {
    answer(folder, arguments).map(|answer| answer.trim().into())
}

/// For a repository that the import has made.
pub fn command(folder: &Path) -> Command {
    // The same commit must give the same files on every machine, or each would publish a revision of its own.
    let settings = ["core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.hooksPath=/dev/null"];
    let mut git = Command::new("git");
    git.args(settings.into_iter().flat_map(|setting| ["-c", setting])).current_dir(folder);
    // Only a plugin's own large files are fetched, once it is known which those are.
    git.env("GIT_LFS_SKIP_SMUDGE", "1");
    git
}

pub fn run(folder: &Path, arguments: &[&str]) -> Result<()> {
    let output = output_of(command(folder).args(arguments)).context("cannot run git; install it")?;
    if !output.status.success() {
        bail!(complaint(&output.stderr));
    }
    Ok(())
}

pub fn complaint(stderr: &[u8]) -> String {
    let said = String::from_utf8_lossy(stderr);
    said.lines().find_map(|line| line.strip_prefix("fatal: ")).unwrap_or(said.trim()).into()
}

pub const LINK_MODE: &str = "120000";
pub const SUBMODULE_MODE: &str = "160000";

/// The path and object id of everything with that mode that is tracked below `folder`.
pub fn tracked(folder: &Path, mode: &str) -> Vec<(String, String)> {
    let index = answer(folder, &["ls-files", "-z", "--stage"]).unwrap_or_default();
    let parse = |record: &str| {
        let (fields, path) = record.split_once('\t')?;
        let id = fields.strip_prefix(mode)?.split_whitespace().next()?;
        Some((path.to_owned(), id.to_owned()))
    };
    index.split_terminator('\0').filter_map(parse).collect()
}

/// Where a repository on this machine was cloned from, or else where it is.
pub fn remote_of(repository: &Path) -> String {
    match line(repository, &["config", "remote.origin.url"]) {
        Some(url) if url.contains(':') => url,
        Some(path) => repository.join(path).display().to_string(),
        None => repository.display().to_string(),
    }
}

pub fn is_on_network(url: &str) -> bool {
    match url.split_once("://") {
        Some((scheme, _)) => matches!(scheme, "https" | "http" | "ssh" | "git"),
        // `user@host:path`
        None => url
            .split_once(':')
            .is_some_and(|(host, path)| host.len() > 1 && !host.contains('/') && !path.starts_with(':')),
    }
}

pub fn without_credentials(raw: &str) -> String {
    let Some(mut url) = Url::parse(raw).ok().filter(Url::has_host) else { return raw.into() };
    let _ = url.set_password(None);
    if url.scheme() != "ssh" {
        let _ = url.set_username("");
    }
    url.into()
}
