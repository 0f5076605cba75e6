//! `plugyard review`.

use anyhow::{Result, ensure};
use reqwest::Method;
use serde::Serialize;

use super::{
    diff,
    output::{Output, Text},
    report,
    rollout::Release,
    time,
};
use crate::{
    api_client::ApiClient,
    catalog::{
        diff::{Diff, DiffOptions},
        lifecycle::Decision,
        review::{
            PendingReview,
            decision::{Batch, Decisions, HeldVersion},
            details::ReviewDetails,
        },
    },
    platform::words::shorten,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the versions that wait for a review
    List,
    /// Show why one of them waits, and how it differs from what is released
    Show { plugin: String, version: String },
    /// Release one, or several at once
    Approve {
        #[command(flatten)]
        versions: Versions,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Turn one down, or several at once
    Reject {
        #[command(flatten)]
        versions: Versions,
        #[arg(long)]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Versions {
    #[command(flatten)]
    first: Release,
    /// Further ones; all are decided, or none
    #[arg(value_name = "PLUGIN VERSION")]
    more: Vec<String>,
}

#[derive(Serialize)]
struct Review {
    #[serde(flatten)]
    diff: Diff,
    review: ReviewDetails,
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::List => output.show(&client.list(&["reviews"], &[])?, |text, page| queue(text, &page.items)),
            Self::Show { plugin, version } => {
                let review: ReviewDetails =
                    client.call(Method::GET, &["plugins", &plugin, "versions", &version, "review"])?;
                let PendingReview { since, build, .. } = &review.pending;
                let options = DiffOptions {
                    since: since.clone().map(String::from),
                    build: build.clone().map(String::from),
                    path: None,
                };
                let request = client.request(Method::GET, &["plugins", &plugin, "versions", &version, "diff"]);
                output.show(&Review { diff: client.send(request.query(&options))?, review }, describe);
            }
            Self::Approve { versions, reason } => versions.decide(client, output, "approve", reason)?,
            Self::Reject { versions, reason } => versions.decide(client, output, "reject", Some(reason))?,
        }
        Ok(())
    }
}

impl Versions {
    fn decide(self, client: &ApiClient, output: Output, verb: &str, reason: Option<String>) -> Result<()> {
        if self.more.is_empty() {
            return self.first.decide(client, output, Method::POST, verb, &Decision { reason });
        }
        let (pairs, rest) = self.more.as_chunks::<2>();
        ensure!(rest.is_empty(), "give each plugin with its version, as in: lint 1.2.0 deploy 3.0.1");
        let Release { plugin, version, confirm } = self.first;
        let all = [[plugin, version]].into_iter().chain(pairs.iter().cloned());
        let versions = all.map(|[plugin, version]| HeldVersion { plugin, version }).collect();
        let request = client.request(Method::POST, &["reviews", verb]).json(&Batch { versions, reason });
        confirm.send(client, output, request, Decisions::in_words)
    }
}

fn queue(text: &mut Text, queue: &[PendingReview]) {
    let rows = queue.iter().map(|row| {
        let why = shorten(&row.held_because.join(" "), 80);
        [row.plugin.to_string(), row.version.to_string(), row.published_by.clone(), time::show(row.published_at), why]
    });
    text.table(["PLUGIN", "VERSION", "BY", "WHEN", "WHY"], rows, "Nothing waits for a review.");
}

fn describe(text: &mut Text, Review { diff, review }: &Review) {
    review.pending.held_because.iter().for_each(|reason| text.line(format!("Held: {reason}")));
    for recall in &review.recalls {
        text.line(format!("warning: {} was recalled at {}: {}", recall.version, time::show(recall.at), recall.reason));
    }
    review.rules.iter().for_each(|matched| text.line(matched.in_words()));
    let gained = review.gained.iter().map(|fact| format!("{} ({})", fact.value, fact.place()));
    report::section(text, "New hosts, packages and images", gained);
    let commits = review.commits.iter().map(|commit| {
        format!("{:.10} {}: {}", commit.id, commit.author, commit.message.lines().next().unwrap_or_default())
    });
    report::section(text, "Upstream's commits", commits);
    text.line("");
    report::findings(text, "", &review.findings);
    diff::describe(text, diff);
}
