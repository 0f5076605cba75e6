//! `plugyard dump` and `plugyard apply`.

use std::{
    env, fs,
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use super::{
    confirm::Confirm,
    output::{Output, Text},
};
use crate::{
    api_client::ApiClient,
    declared::{
        apply::Application,
        mistakes,
        plan::{Plan, StepKind},
    },
    http::problem::Problem,
    platform::words::count,
};

/// As `terraform plan` and `diff` have it: 1 is for a failure.
const DRIFT: u8 = 2;

#[derive(clap::Args)]
pub struct Dump {
    /// With each channel's version, for rebuilding the workspace elsewhere
    #[arg(long)]
    channels: bool,
}

#[derive(clap::Args)]
pub struct Apply {
    /// As `plugyard dump` writes one
    file: PathBuf,
    /// Change nothing, and exit with 2 if applying it would
    #[arg(long, conflicts_with_all = ["dry_run", "yes"])]
    check: bool,
    /// Also remove what the file does not have, in the sections that it has
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    confirm: Confirm,
}

impl Dump {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let request = client.request(Method::GET, &["configuration"]).query(&[("channels", self.channels)]);
        let file = client.open(request)?.text()?;
        if output.json {
            output.show(&json!({ "file": file }), |_, _| {});
            return Ok(());
        }
        Ok(stdout().write_all(file.as_bytes())?)
    }
}

impl Apply {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<ExitCode> {
        self.send(client, output).map_err(|mut error| {
            let findings = error.downcast_mut::<Problem>().into_iter().flat_map(|problem| &mut problem.findings);
            findings.for_each(|finding| finding.path = Some(self.file.display().to_string()));
            error
        })
    }

    fn send(&self, client: &ApiClient, output: Output) -> Result<ExitCode> {
        let bytes = fs::read(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let file = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        let parsed = mistakes::parse(&file).map_err(Problem::from)?;
        // The file may come from a pull request, and must not send this command's own token anywhere.
        let variables = parsed.variables().into_iter().filter(|name| !name.to_uppercase().starts_with("PLUGYARD_"));
        // CI gives a secret that it lacks as empty.
        let given = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let secrets = variables.filter_map(|name| Some((name.into(), given(name)?))).collect();
        let application = Application { file, secrets, prune: self.prune };

        if self.check {
            let plan: Plan = client.call_with(Method::POST, &["configuration", "check"], &application)?;
            output.show(&plan, describe);
            return Ok(if plan.has_drift() { DRIFT.into() } else { ExitCode::SUCCESS });
        }
        let request = client.request(Method::POST, &["configuration", "apply"]).json(&application);
        let outcome = |plan: &Plan| format!("Made {}.", count(plan.changes.len(), "change"));
        self.confirm.send_plan(
            client,
            output,
            request,
            |text, plan: &Plan| {
                describe(text, plan);
                !plan.changes.is_empty()
            },
            outcome,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(text: &mut Text, plan: &Plan) {
    for change in &plan.changes {
        let sign = match change.action {
            StepKind::Add => '+',
            StepKind::Change => '~',
            StepKind::Remove => '-',
        };
        let colon = if change.detail.is_empty() { "" } else { ": " };
        text.line(format!("{sign} {}{colon}{}", change.item, change.detail));
    }
    plan.waiting
        .iter()
        .for_each(|item| text.line(format!("Waits for a mirror to bring the plugin, so apply again then: {item}.")));
    plan.extra.iter().for_each(|item| text.line(format!("Not in the file, and stays without --prune: {item}.")));
    plan.notes.iter().for_each(|note| text.line(note));
    if !plan.has_drift() {
        text.line("There is nothing to change.");
    }
}
