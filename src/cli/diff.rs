//! `plugyard diff`.

use anyhow::Result;
use reqwest::Method;

use super::{
    output::{Output, Text},
    report,
};
use crate::{
    api_client::ApiClient,
    catalog::{
        browse::PluginView,
        diff::{Diff, DiffOptions},
    },
    package::version::VersionNumber,
    platform::words::wire_name,
};

#[derive(clap::Args)]
pub struct Compare {
    plugin: String,
    version: String,
    /// The version to compare with [default: the one before; or `none`, so that everything is new]
    #[arg(long, value_name = "VERSION")]
    since: Option<String>,
    /// A later build of the version, to compare with the one that is served
    #[arg(long, value_name = "NUMBER", conflicts_with = "since")]
    build: Option<String>,
    /// Only this file
    #[arg(long)]
    path: Option<String>,
}

impl Compare {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let since = match self.since {
            Some(since) => Some(since).filter(|since| since != "none"),
            None if self.build.is_some() => None,
            None => {
                let number = VersionNumber::parse(&self.version)?;
                let plugin: PluginView = client.call(Method::GET, &["plugins", &self.plugin])?;
                plugin.version_before(&number).map(ToString::to_string)
            }
        };
        let request = client.request(Method::GET, &["plugins", &self.plugin, "versions", &self.version, "diff"]);
        output.show(&client.send(request.query(&DiffOptions { since, build: self.build, path: self.path }))?, describe);
        Ok(())
    }
}

pub fn describe(text: &mut Text, diff: &Diff) {
    let since = diff.since.as_ref().map_or("nothing".into(), ToString::to_string);
    text.line(format!("{} against {since}", diff.version));
    report::all_power_changes(text, &diff.powers);
    let Some(files) = &diff.files else {
        return text.line("One of the two is recalled or blocked, so its files are not shown.");
    };
    for file in files.iter().filter(|file| !file.is_old_place()) {
        let mode = file.executable.map_or("", |now| if now { ", executable" } else { ", no longer executable" });
        text.line("");
        text.line(format!("=== {} ({}{mode})", file.path, wire_name(file.change)));
        file.remarks().iter().for_each(|remark| text.line(format!("note: {remark}")));
        file.omitted.iter().for_each(|omission| text.line(omission.in_words()));
        for hunk in &file.hunks {
            text.line(format!("@@ line {}", hunk.first().and_then(|line| line.new.or(line.old)).unwrap_or(1)));
            hunk.iter().for_each(|line| text.line(format!("{}{}", line.sign(), line.text.replace('\t', "    "))));
        }
    }
}
