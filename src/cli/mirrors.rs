//! `plugyard mirror`.

use std::{io::stdin, thread, time::Duration};

use anyhow::{Context, Result, bail};
use reqwest::Method;

use super::{
    output::{Output, Text},
    time,
};
use crate::{
    access::model::ReviewPolicy,
    api_client::{ApiClient, is_refusal},
    clients::verdict::Status,
    mirrors::{offers::Summary, settings::MirrorTerms, status::MirrorView},
    platform::{
        error::Code,
        paging::Page,
        span::Span,
        words::{count, shorten, wire_name},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the mirrors
    List,
    /// Show a mirror's last run, and what upstream offers
    Show { mirror: String },
    /// Add a mirror, or change the settings that you give
    Set(Settings),
    /// Have the server look at upstream now
    Run {
        mirror: String,
        /// Wait for the run's end, and fail if it does
        #[arg(long)]
        wait: bool,
    },
    /// Stop following an upstream; its plugins stay
    Remove { mirror: String },
}

#[derive(clap::Args)]
pub struct Settings {
    /// A name of your choice, such as acme-tools
    mirror: String,
    /// Of a git repository, over https
    url: Option<String>,
    /// A branch, tag or commit; empty for the default branch
    #[arg(long = "ref", value_name = "REF")]
    revision: Option<String>,
    /// Take only these plugins; with no name, only look at what is on offer
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 0..)]
    only: Option<Vec<String>>,
    /// Take all that upstream offers, now and later, as a new mirror does without --only
    #[arg(long, conflicts_with = "only")]
    all: bool,
    /// How often to look, as 30m or 6h [default: 1h]
    #[arg(long, value_name = "TIME")]
    every: Option<Span>,
    /// How long a release waits before it is taken, as 3d; 0 for not at all
    #[arg(long, value_name = "TIME")]
    cooldown: Option<Span>,
    /// Its own review policy
    #[arg(long)]
    review: Option<ReviewPolicy>,
    /// Use the workspace's review policy, as a new mirror does without --review
    #[arg(long, conflicts_with = "review")]
    workspace_review: bool,
    /// The collection that its plugins join; empty for none
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,
    /// Read TOKEN or USER:TOKEN for a private upstream from standard input; an empty line removes it
    #[arg(long)]
    credential_stdin: bool,
    /// Wait for the run's end, and fail if it does
    #[arg(long)]
    wait: bool,
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::List => output.show(&client.list(&["mirrors"], &[])?, table),
            Self::Show { mirror } => output.show(&client.call(Method::GET, &["mirrors", &mirror])?, details),
            Self::Set(settings) => {
                let saved = client.call_with(Method::PUT, &["mirrors", &settings.mirror], &settings.terms(client)?)?;
                show_run(client, output, saved, settings.wait)?;
            }
            Self::Run { mirror, wait } => {
                show_run(client, output, client.call(Method::POST, &["mirrors", &mirror, "run"])?, wait)?
            }
            Self::Remove { mirror } => {
                output.show_removal(client.delete(&["mirrors", &mirror]), "The mirror is removed. Its plugins stay.")?
            }
        }
        Ok(())
    }
}

impl Settings {
    /// Those that the mirror has, with the given ones in their place.
    fn terms(&self, client: &ApiClient) -> Result<MirrorTerms> {
        let stored = match client.call::<MirrorView>(Method::GET, &["mirrors", &self.mirror]) {
            Ok(mirror) => Some(mirror.terms),
            Err(error) if is_refusal(&error, Code::NotFound) => None,
            Err(error) => return Err(error),
        };
        let url = self.url.clone().or(stored.as_ref().map(|stored| stored.url.clone()));
        let stored = stored.unwrap_or_default();
        let only = self.only.as_ref().map(|names| names.iter().filter(|name| !name.is_empty()).cloned().collect());
        Ok(MirrorTerms {
            url: url.with_context(|| format!("there is no mirror {} yet; give its URL too", self.mirror))?,
            revision: self.revision.clone().or(stored.revision).filter(|revision| !revision.is_empty()),
            only: only.or(stored.only).filter(|_| !self.all),
            every: self.every.or(stored.every),
            cooldown: self.cooldown.or(stored.cooldown),
            review: self.review.or(stored.review).filter(|_| !self.workspace_review),
            collection: self.collection.clone().or(stored.collection).filter(|name| !name.is_empty()),
            credential: self.credential_stdin.then(|| std::io::read_to_string(stdin())).transpose()?,
        })
    }
}

fn show_run(client: &ApiClient, output: Output, mut mirror: MirrorView, wait: bool) -> Result<()> {
    if !wait {
        output.show(&mirror, |text, MirrorView { name, .. }| {
            text.line(format!("A run of {name} is queued. See how it went: plugyard mirror show {name}"))
        });
        return Ok(());
    }
    while mirror.running {
        thread::sleep(Duration::from_millis(500));
        mirror = client.call(Method::GET, &["mirrors", &mirror.name])?;
    }
    if let Some(error) = &mirror.error {
        bail!("the run of {} failed: {error}", mirror.name);
    }
    output.show(&mirror, details);
    Ok(())
}

fn last_run(mirror: &MirrorView) -> String {
    let outcome = if mirror.error.is_some() { ", failed" } else { "" };
    mirror.ran_at.map_or("none yet".into(), |at| format!("{}{outcome}", time::show(at)))
}

fn table(text: &mut Text, page: &Page<MirrorView>) {
    let rows = page
        .items
        .iter()
        .map(|mirror| [mirror.name.clone(), mirror.terms.url.clone(), last_run(mirror), mirror.lag_in_words()]);
    let empty = "There are no mirrors. Add one with: plugyard mirror set NAME URL --only";
    text.table(["MIRROR", "URL", "LAST RUN", "STATE"], rows, empty);
}

fn details(text: &mut Text, mirror: &MirrorView) {
    let terms = &mirror.terms;
    text.line(format!("Upstream:    {} {}", terms.url, terms.revision.as_deref().unwrap_or_default()));
    text.line(format!("Every:       {}", terms.interval()));
    text.line(format!("Cooldown:    {}", terms.cooldown.map_or("none".into(), String::from)));
    text.line(format!("Review:      {}", terms.review.map_or("as the workspace".into(), wire_name)));
    text.line(format!("Collection:  {}", terms.collection.as_deref().unwrap_or("none")));
    text.line(format!(
        "Last run:    {}{}",
        last_run(mirror),
        if mirror.running { "; another is under way" } else { "" }
    ));
    text.line(format!("State:       {}", mirror.lag_in_words()));
    mirror.error.iter().for_each(|error| text.line(format!("Error:       {error}")));
    text.line("");
    let rows = mirror.plugins.iter().map(|offer| {
        let summary = offer.summary.as_ref();
        let remark = offer.error.clone().or(summary.map(|summary| summary.description.clone()));
        [
            format!("{}{}", offer.name, if offer.new { " (new)" } else { "" }),
            offer.in_words(),
            summary.map(|summary| count(summary.power_count, "power")).unwrap_or_default(),
            summary.map(doubts).unwrap_or_default(),
            shorten(&remark.unwrap_or_default(), 50),
        ]
    });
    text.table(["PLUGIN", "STATE", "POWERS", "TO NOTE", "REMARKS"], rows, "Nothing is known to be on offer.");
}

fn doubts(summary: &Summary) -> String {
    let limited = summary.verdicts.named().filter(|(_, verdict)| verdict.status != Status::Works);
    let verdicts = limited.map(|(client, verdict)| format!("{} in {client}", verdict.status.in_words()));
    shorten(&Vec::from_iter(summary.findings.iter().cloned().chain(verdicts)).join(", "), 60)
}
