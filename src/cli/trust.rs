//! `plugyard trust`.

use anyhow::Result;
use reqwest::Method;

use super::output::Output;
use crate::{
    api_client::ApiClient,
    identity::trust::{NewJob, Provider, Trust, TrustUpdate, TrustedJob},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Trust the jobs of a repository, or any whose identity token has some claims
    Add {
        /// A plugin; 'acme-*' for all whose names start so, now and later; or member:NAME for a service account
        holder: String,
        #[arg(long, required_unless_present = "issuer", requires = "repository")]
        provider: Option<Provider>,
        /// As OWNER/NAME, or a GitLab project's path
        #[arg(long)]
        repository: Option<String>,
        /// Its file, such as release.yml
        #[arg(long)]
        workflow: Option<String>,
        /// As refs/heads/main or refs/tags/v*
        #[arg(long = "ref")]
        git_ref: Option<String>,
        #[arg(long)]
        environment: Option<String>,
        /// Of your own GitHub or GitLab server, or of any other CI
        #[arg(long, value_name = "URL")]
        issuer: Option<String>,
        /// A claim to match, whose value may end in *; can be repeated
        #[arg(long = "claim", value_name = "NAME=VALUE", value_parser = |raw: &str| pair(raw.split_once('=')))]
        claims: Vec<(String, String)>,
    },
    /// List the trusted jobs
    List { holder: String },
    /// Stop trusting one
    Remove { holder: String, id: i64 },
    /// Let only its trusted jobs publish a plugin
    Require {
        plugin: String,
        /// Let its maintainers publish again
        #[arg(long)]
        undo: bool,
    },
}

pub fn pair(halves: Option<(&str, &str)>) -> Result<(String, String), &'static str> {
    halves.map(|(left, right)| (left.into(), right.into())).ok_or("it needs a =")
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::Add { holder, provider, repository, workflow, git_ref, environment, issuer, claims } => {
                let claims = claims.into_iter().collect();
                let new = NewJob { provider, repository, workflow, r#ref: git_ref, environment, issuer, claims };
                output.show(&client.call_with(Method::POST, &["trust", &holder], &new)?, |text, job: &TrustedJob| {
                    text.line(format!("{holder} trusts jobs of {} with {}.", job.issuer, claims_of(job)));
                });
            }
            Self::List { holder } => {
                output.show(&client.call(Method::GET, &["trust", &holder])?, |text, trust: &Trust| {
                    let rows = trust.items.iter().map(|job| [job.id.to_string(), job.issuer.clone(), claims_of(job)]);
                    text.table(["ID", "ISSUER", "CLAIMS"], rows, "It trusts no job. Name one with: plugyard trust add");
                    trust
                        .patterns
                        .iter()
                        .for_each(|pattern| text.line(format!("The jobs of {pattern} may publish it too.")));
                    if trust.required {
                        text.line("Nobody else may publish it.");
                    }
                })
            }
            Self::Remove { holder, id } => {
                output.show_removal(
                    client.delete(&["trust", &holder, &id.to_string()]),
                    "That job is no longer trusted.",
                )?;
                let trust: Trust = client.call(Method::GET, &["trust", &holder])?;
                super::output::warn(&Vec::from_iter(trust.lockout_warning(0).map(String::from)));
            }
            Self::Require { plugin, undo } => {
                let update: TrustUpdate =
                    client.call_with(Method::PATCH, &["trust", &plugin], &TrustUpdate { required: !undo })?;
                let who = if undo { "Its maintainers and trusted jobs" } else { "Only its trusted jobs" };
                output.show(&update, |text, _| text.line(format!("{who} may publish {plugin}.")));
            }
        }
        Ok(())
    }
}

fn claims_of(job: &TrustedJob) -> String {
    Vec::from_iter(job.claims.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
}
