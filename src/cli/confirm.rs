//! For commands that move members: show who, and at a terminal, ask first.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, ensure};
use reqwest::blocking::RequestBuilder;
use serde::{Serialize, de::DeserializeOwned};

use super::output::{Output, Text, to_stderr};
use crate::{access::impact::Impact, api::preview::Changed, api_client::ApiClient, platform::words::count};

#[derive(Clone, Copy, clap::Args)]
pub struct Confirm {
    /// Show whom it would move, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before moving anyone
    #[arg(long, short)]
    yes: bool,
    /// Ask even if nobody moves.
    #[arg(skip)]
    is_final: bool,
}

impl Confirm {
    pub fn for_what_is_final(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// For what loses data: it says so, and where nobody can be asked, it needs `--yes`.
    pub fn for_loss_of(self, what: &str, output: Output) -> Result<Self> {
        if !self.dry_run && !self.yes {
            ensure!(self.asks(output), "this deletes {what} for good; pass --yes to do that");
            to_stderr(format!("This deletes {what} for good."));
        }
        Ok(self.for_what_is_final())
    }

    pub fn asks(self, output: Output) -> bool {
        !self.yes && can_ask(output)
    }

    /// `outcome` says in a sentence what was done.
    pub fn send<T: Serialize + DeserializeOwned>(
        self,
        client: &ApiClient,
        output: Output,
        request: RequestBuilder,
        outcome: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        self.send_plan(client, output, request, |_, _| false, outcome)
    }

    /// For a change of several steps. `plan` lists them, and returns whether to ask even if nobody moves.
    pub fn send_plan<T: Serialize + DeserializeOwned>(
        self,
        client: &ApiClient,
        output: Output,
        request: RequestBuilder,
        plan: impl Fn(&mut Text, &T) -> bool,
        outcome: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let preview =
            || client.send::<Changed<T>>(request.try_clone().expect("it has no stream").query(&[("dry_run", true)]));
        if self.dry_run {
            output.show(&preview()?, |text, changed| {
                plan(text, &changed.result);
                describe(text, &changed.impact);
                text.line("This was a dry run: nothing changed.");
            });
            return Ok(());
        }
        let asks = self.asks(output);
        let mut fingerprint = None;
        if asks {
            let shown = preview()?;
            let mut text = Text::default();
            let is_grave = plan(&mut text, &shown.result);
            ask(text, &shown.impact, self.is_final || is_grave)?;
            fingerprint = shown.fingerprint;
        }
        let request = request.query(&[("fingerprint", fingerprint)]);
        output.show(&client.send::<Changed<T>>(request)?, |text, changed| {
            if !asks {
                plan(text, &changed.result);
            }
            text.line(outcome(&changed.result));
            if !asks {
                describe(text, &changed.impact);
            }
        });
        Ok(())
    }
}

pub fn can_ask(output: Output) -> bool {
    !output.json && stdin().is_terminal() && stderr().is_terminal()
}

fn ask(mut text: Text, impact: &Impact, is_final: bool) -> Result<()> {
    describe(&mut text, impact);
    text.print_to_stderr();
    if impact.moves.is_empty() && impact.warnings.is_empty() && !is_final {
        return Ok(());
    }
    go_on()
}

/// Fails unless the answer is yes.
pub fn go_on() -> Result<()> {
    write!(stderr(), "Go on? [y/N] ")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
    Ok(())
}

fn describe(text: &mut Text, impact: &Impact) {
    if impact.moves.is_empty() {
        text.line("Nobody's plugins change.");
    }
    for step in &impact.moves {
        let way = match (&step.from, &step.to) {
            (Some(from), Some(to)) => format!("from {from} to {to}"),
            (Some(from), None) => format!("from {from} to nothing"),
            (None, to) => format!("from nothing to {}", to.as_ref().map(ToString::to_string).unwrap_or_default()),
        };
        let public = if step.public { " and the public" } else { "" };
        text.line(format!("  {}: {}{public}, {way}", step.plugin, count(step.members, "member")));
    }
    warnings(text, &impact.warnings);
}

pub fn warnings(text: &mut Text, warnings: &[String]) {
    warnings.iter().for_each(|warning| text.line(format!("warning: {warning}")));
}
