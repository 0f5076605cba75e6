//! `plugyard publish`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{
    check::{Subject, archive_of, prefix_of},
    confirm, monorepo,
    output::{Output, Text, warn},
    report,
};
use crate::{
    access::model::{VersionState, is_usual_channel},
    api_client::{
        ApiClient,
        import::Import,
        publish::{Shared, check_audiences, share, upload_own},
    },
    catalog::publish::{Outcome, Publication, PublishOptions, bump::Bump},
    platform::words::wire_name,
    policy::rules::Action,
    sharing::grants::GrantView,
};

#[derive(clap::Args)]
pub struct Publish {
    #[command(flatten)]
    subject: Subject,
    /// The one channel to advance [default: stable, unless it is a pre-release]
    #[arg(long)]
    channel: Option<String>,
    /// Take the next version after the highest, if anything has changed [default: patch]
    #[arg(long, value_name = "PART", num_args = 0..=1, default_missing_value = "patch", conflicts_with = "version")]
    bump: Option<Bump>,
    /// What is new [default: the version's section of CHANGELOG.md]
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
    #[command(flatten)]
    sharing: Sharing,
    /// Ask the server what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before making a new channel
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct Sharing {
    /// Share with public, everyone, group:NAME or member:EMAIL, unless they have a grant; can be repeated
    #[arg(long = "share", value_name = "AUDIENCE", value_parser = audience)]
    pub audiences: Vec<String>,
}

#[derive(Serialize)]
struct Published {
    #[serde(flatten)]
    publication: Publication,
    grants: Vec<GrantView>,
}

impl Publish {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<ExitCode> {
        let monorepo = monorepo::is_at(&self.subject)?.then(|| monorepo::source(&self.subject)).transpose()?;
        let Subject { path, name, version, allow_credentials } = self.subject;
        check_audiences(client, &self.sharing.audiences)?;
        let channel = self.channel.clone();
        let dry_run = self.dry_run;
        let options = PublishOptions {
            name,
            version,
            allow_credentials,
            channel,
            dry_run,
            bump: self.bump,
            notes: self.notes,
            ..Default::default()
        };
        if let Some(source) = monorepo {
            let audiences = self.sharing.audiences;
            let all = Import {
                source,
                audiences,
                only: Vec::new(),
                allow_credentials,
                take_over: false,
                dry_run,
                as_author: Some(options),
            };
            return super::import::run(&all, client, output);
        }
        let archive = archive_of(&path)?;

        let may_be_misspelt = self.channel.as_deref().is_some_and(|channel| !is_usual_channel(channel));
        let asks = may_be_misspelt && !dry_run && !self.yes && confirm::can_ask(output);
        if asks {
            let rehearsal = PublishOptions { dry_run: true, ..options.clone() };
            let warnings = upload_own(client, &archive, rehearsal, &ProgressBar::hidden())?.warnings;
            if !warnings.is_empty() {
                warn(&warnings);
                confirm::go_on()?;
            }
        }

        let style = ProgressStyle::with_template("Uploading {bar:30} {bytes} of {total_bytes}")?;
        let progress = ProgressBar::new(archive.metadata()?.len()).with_style(style);
        let publication = upload_own(client, &archive, options, &progress);
        progress.finish_and_clear();
        let publication = publication?;
        if !asks {
            warn(&publication.warnings);
        }

        let name = &publication.report.name;
        let version = &publication.report.version;
        let shared = if dry_run {
            Ok(Shared::default())
        } else {
            share(client, name.as_str(), &self.sharing.audiences, self.channel.clone())
        };
        let Shared { grants, warnings, .. } =
            shared.with_context(|| format!("{name} {version} is published, but could not be shared"))?;
        warn(&warnings);
        let is_blocked = publication.state == VersionState::Blocked;
        output.show(&Published { publication, grants }, |text, published| {
            report::findings(text, &prefix_of(&path), &published.publication.report.findings);
            describe(text, published, self.channel.as_deref());
        });
        Ok(if is_blocked { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn describe(text: &mut Text, Published { publication, grants }: &Published, asked_channel: Option<&str>) {
    let name = &publication.report.name;
    let version = &publication.report.version;
    report::brief(text, &publication.report);
    publication.power_changes.iter().for_each(|changes| report::power_changes(text, changes));
    text.line("");
    let verb = if publication.outcome == Outcome::Published { "Published" } else { "Would publish" };
    match (publication.outcome, &publication.channel) {
        _ if publication.state == VersionState::Blocked => {
            text.line(format!("{name} {version} is blocked, so nobody gets it:"));
            let blocks = publication.rules.iter().filter(|matched| matched.applies_as(Action::Block));
            blocks.for_each(|matched| text.line(format!("  {}", matched.in_words())));
        }
        (Outcome::Unchanged, _) if publication.state != VersionState::Released => {
            text.line(format!(
                "{name} {version} is here already, with this content, and is {}.",
                wire_name(publication.state)
            ));
            text.line(format!("See why with: plugyard show {name} {version}"));
        }
        (Outcome::Unchanged, _) => {
            text.line(format!("{name} {version} is published already, with this content."));
            text.line(match asked_channel {
                Some(channel) => {
                    format!("If {channel} is elsewhere, move it with: plugyard channel {name} {channel} {version}")
                }
                None => format!("Nothing changed. See which version each channel gives with: plugyard show {name}"),
            });
        }
        _ if publication.state == VersionState::Held => {
            text.line(format!("{verb} {name} {version}, held until a reviewer approves it:"));
            publication.held_because.iter().for_each(|reason| text.line(format!("  {reason}")));
        }
        (_, Some(channel)) => text.line(format!("{verb} {name} {version} to {channel}.")),
        (_, None) => {
            let reason = if version.is_prerelease() { "it is a pre-release" } else { "a higher version is there" };
            text.line(format!("{verb} {name} {version}, to no channel: {reason}."));
            text.line(format!("To deliver it: plugyard channel {name} stable {version}"));
        }
    }
    grants.iter().for_each(|grant| text.line(grant.in_words()));
}

fn audience(raw: &str) -> Result<String, &'static str> {
    let is_valid = matches!(raw, "public" | "everyone") || raw.starts_with("group:") || raw.starts_with("member:");
    is_valid.then(|| raw.into()).ok_or("write public, everyone, group:NAME or member:EMAIL")
}
