//! `plugyard import`: publishes a marketplace's plugins. Run again, it changes only what upstream changed.

mod assemble;
mod checkout;
mod marketplace;

use std::process::ExitCode;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde::Serialize;

use self::{checkout::Checkouts, marketplace::Entry};
use super::{
    client::Client,
    output::{Output, Text, aside, count, inert},
    packing,
    publish::{self, Sharing},
};
use crate::{
    access::model::{STABLE, VersionState},
    api::Problem,
    catalog::publish::{Outcome, Publication, PublishOptions},
    identity::workspaces::WorkspaceView,
    package::{
        refusal::Reason,
        report::{Severity, Status as Loads, wire_name},
    },
};

/// For a plugin that has no version anywhere. Its changes become `0.0.0+r.1` and so on.
const UNVERSIONED: &str = "0.0.0";

#[derive(clap::Args)]
pub struct Import {
    /// A folder or a git URL (URL#REF for a branch, tag or commit), of a marketplace or of one plugin
    source: String,
    #[command(flatten)]
    sharing: Sharing,
    /// Only these plugins; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Accept a credential in a manifest, MCP configuration or .env file
    #[arg(long)]
    allow_credentials: bool,
    /// Add versions also to plugins of the same name that came from elsewhere
    #[arg(long)]
    take_over: bool,
    /// Ask the server what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Imported {
    plugins: Vec<Row>,
    dry_run: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    version: Option<String>,
    status: Status,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Published,
    Unchanged,
    Failed,
}

impl Import {
    pub fn run(self, client: &Client, output: Output) -> Result<ExitCode> {
        // A wrong URL or token fails here, once, rather than for every plugin.
        client.call::<WorkspaceView>(Method::GET, &[])?;
        self.sharing.check(client)?;
        let mut checkouts = Checkouts::open(&self.source)?;
        let mut entries = marketplace::read(checkouts.source())?;
        entries.retain(|entry| self.only.is_empty() || self.only.iter().any(|name| entry.is_called(name)));

        let style = ProgressStyle::with_template("Importing {bar:30} {pos}/{len} {wide_msg}")?;
        let progress = ProgressBar::new(entries.len() as u64).with_style(style);
        let mut rows = Vec::new();
        for (done, entry) in entries.iter().enumerate() {
            progress.set_message(inert(&entry.name));
            if progress.is_hidden() && !output.json {
                aside(format!("[{}/{}] {}", done + 1, entries.len(), entry.name));
            }
            rows.push(self.import(client, &mut checkouts, entry, &rows));
            progress.inc(1);
        }
        progress.finish_and_clear();
        let unknown = self.only.iter().filter(|name| !entries.iter().any(|entry| entry.is_called(name)));
        rows.extend(unknown.map(|name| Row::failed(name, "The source has no plugin of this name.".into())));

        let has_failed = rows.iter().any(|row| row.status == Status::Failed);
        output.show(&Imported { plugins: rows, dry_run: self.dry_run }, table);
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn import(&self, client: &Client, checkouts: &mut Checkouts, entry: &Entry, earlier: &[Row]) -> Row {
        // Two spellings of one name would otherwise replace each other's content at every run.
        if let Some(twin) = earlier.iter().find(|row| row.status != Status::Failed && entry.is_called(&row.name)) {
            return Row::failed(&entry.name, format!("Another entry is published as {} already.", twin.name));
        }
        let mut row = match self.publish(client, checkouts, entry) {
            Ok(publication) => Row::of(&publication),
            Err(error) => return Row::failed(&entry.name, format!("{error:#}")),
        };
        match (!self.dry_run).then(|| self.sharing.share(client, &row.name, None)) {
            Some(Err(error)) => {
                (row.status, row.message) =
                    (Status::Failed, format!("It is published, but could not be shared: {error:#}"))
            }
            Some(Ok(shared)) if row.status == Status::Unchanged && !shared.anew.is_empty() => {
                row.message = format!("newly shared with {}; {}", shared.anew.join(", "), row.message)
                    .trim_end_matches("; ")
                    .into();
            }
            _ => {}
        }
        row
    }

    fn publish(&self, client: &Client, checkouts: &mut Checkouts, entry: &Entry) -> Result<Publication> {
        let (checkout, folder) =
            checkouts.locate(entry.source.as_ref().map_err(|reason| anyhow::anyhow!("{reason}"))?)?;
        let archive = packing::pack(&assemble::plugin(&folder, &checkout.boundary, entry)?)?;
        let mut options = PublishOptions {
            name: entry.is_listed.then(|| entry.name.clone()),
            // What a marketplace lists is what its users get, even if it is numbered as a pre-release.
            channel: Some(STABLE.into()),
            revise: true,
            take_over: self.take_over,
            origin: Some(checkout.origin.clone()),
            origin_commit: checkout.commit.clone(),
            allow_credentials: self.allow_credentials,
            dry_run: self.dry_run,
            version: None,
        };
        loop {
            let error = match publish::upload(client, &archive, &options, &ProgressBar::hidden()) {
                Ok(publication) => return Ok(publication),
                Err(error) => error,
            };
            let is =
                |reason: Reason| error.downcast_ref::<Problem>().is_some_and(|problem| problem.code == reason.code());
            if is(Reason::MissingName) && options.name.is_none() {
                options.name = Some(entry.name.clone());
            } else if (is(Reason::MissingVersion) || is(Reason::InvalidVersion)) && options.version.is_none() {
                options.version = Some(entry.version().map_or(UNVERSIONED.into(), String::from));
            } else {
                return Err(error);
            }
        }
    }
}

impl Row {
    fn of(Publication { outcome, report, channel, state, .. }: &Publication) -> Self {
        let limited = report.verdicts.named().into_iter().filter(|(_, verdict)| verdict.status != Loads::Works);
        let mut remarks: Vec<String> =
            limited.map(|(client, verdict)| format!("{} in {client}", verdict.status.in_words())).collect();
        let findings = report.findings.iter().filter(|finding| finding.severity < Severity::Note).count();
        remarks.extend((findings > 0).then(|| count(findings, "finding")));
        if *state != VersionState::Released {
            remarks.push(wire_name(state));
        } else if *outcome != Outcome::Unchanged && channel.is_none() {
            remarks.push("stable stays on a higher version".into());
        }
        let status = if *outcome == Outcome::Unchanged { Status::Unchanged } else { Status::Published };
        Self {
            name: report.name.to_string(),
            version: Some(report.version.to_string()),
            status,
            message: remarks.join("; "),
        }
    }

    fn failed(name: &str, message: String) -> Self {
        Self { name: name.into(), version: None, status: Status::Failed, message }
    }
}

fn table(text: &mut Text, Imported { plugins, dry_run }: &Imported) {
    let word = |status| if *dry_run && status == Status::Published { "to publish".into() } else { wire_name(status) };
    // Failures come last, where the eye ends up.
    let (failed, done): (Vec<&Row>, _) = plugins.iter().partition(|row| row.status == Status::Failed);
    let rows = (done.into_iter().chain(failed))
        .map(|row| [row.name.clone(), row.version.clone().unwrap_or_default(), word(row.status), row.message.clone()]);
    text.table(["PLUGIN", "VERSION", "STATUS", "REMARKS"], rows, "The marketplace lists no plugin.");
    let totals = [Status::Published, Status::Unchanged, Status::Failed]
        .map(|status| format!("{} {}", plugins.iter().filter(|row| row.status == status).count(), word(status)));
    text.line("");
    text.line(format!("{}.{}", totals.join(", "), if *dry_run { " This was a dry run: nothing changed." } else { "" }));
}
