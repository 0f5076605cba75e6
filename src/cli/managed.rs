//! `plugyard managed-settings`.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use reqwest::Method;

use super::{client::Client, output::Output};
use crate::{
    feed::managed::{SettingsFile, Wishes},
    platform::paging::Page,
};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    wishes: Wishes,
    /// Write the files under this folder, instead of printing them
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace files that are there, with whatever else they hold
    #[arg(long, requires = "out")]
    force: bool,
}

impl Export {
    pub fn run(self, client: &Client, output: Output) -> Result<()> {
        let request = client.request(Method::GET, &["managed-settings"]).query(&self.wishes);
        let mut files: Page<SettingsFile> = client.send(request)?;
        if let Some(folder) = &self.out {
            write(folder, &mut files.items, self.force)?;
        }
        output.show(&files, |text, files| {
            for SettingsFile { path, content, note } in &files.items {
                if self.out.is_some() {
                    text.line(format!("Wrote {path}. {note}"));
                } else {
                    text.line(format!("=== {path}: {note}"));
                    content.lines().chain([""]).for_each(|line| text.line(line));
                }
            }
        });
        Ok(())
    }
}

/// Each file's `path` becomes where it is written. All are checked before one is.
fn write(folder: &Path, files: &mut [SettingsFile], may_replace: bool) -> Result<()> {
    for file in &mut *files {
        let parts = Path::new(&file.path).components().filter(|part| matches!(part, Component::Normal(_)));
        file.path = folder.join(PathBuf::from_iter(parts)).display().to_string();
        ensure!(
            may_replace || !fs::read(&file.path).is_ok_and(|there| there != file.content.as_bytes()),
            "{} holds other settings; merge by hand what this prints without --out, or pass --force",
            file.path
        );
    }
    for SettingsFile { path, content, .. } in files {
        let written =
            fs::create_dir_all(Path::new(path).parent().unwrap_or(folder)).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}
