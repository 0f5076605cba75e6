//! `plugyard managed-settings`.

use std::path::PathBuf;

use anyhow::Result;
use reqwest::Method;

use super::output::{Output, warn};
use crate::{
    api_client::ApiClient, clients::settings::SettingsFile, feed::managed::ManagedSettingsQuery,
    machine::managed_settings::write, platform::paging::Page,
};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    query: ManagedSettingsQuery,
    /// Write the files under this folder, instead of printing them
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace files that are there, with whatever else they hold
    #[arg(long, requires = "out")]
    force: bool,
}

impl Export {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let request = client.request(Method::GET, &["managed-settings"]).query(&self.query);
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
        if self.query.repository {
            warn(&[
                "a headless run may load nothing from these. For that, use plugyard project add and sync --locked."
                    .to_owned(),
            ]);
        }
        Ok(())
    }
}
