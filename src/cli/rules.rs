//! `plugyard rule`.

use anyhow::Result;
use chrono::{DateTime, Utc};
use reqwest::Method;

use super::{
    confirm::Confirm,
    output::{Output, Text},
    time,
};
use crate::{
    api::Removal,
    api_client::ApiClient,
    platform::{paging::Page, words::wire_name},
    policy::{
        exceptions::{Exception, ExceptionTerms},
        rules::{RuleTerms, RuleView},
    },
};

#[derive(clap::Args)]
pub struct Target {
    /// A name of your choice, such as no-bad-cdn
    rule: String,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the rules and their exceptions
    List,
    /// Make or replace a rule, for past and future versions
    Set {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        terms: RuleTerms,
    },
    /// Lift a rule, so that what it held or blocked is served again
    Remove(Target),
    /// Except one plugin from a rule, for a time
    Except {
        #[command(flatten)]
        target: Target,
        plugin: String,
        #[arg(long, required_unless_present = "undo")]
        reason: Option<String>,
        /// When the exception ends: 30d, or a date
        #[arg(long, value_name = "WHEN", value_parser = time::parse, required_unless_present = "undo")]
        until: Option<DateTime<Utc>>,
        /// End the exception now
        #[arg(long, conflicts_with_all = ["reason", "until"])]
        undo: bool,
    },
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::List => {
                output.show(&client.list(&["rules"], &[])?, table);
                Ok(())
            }
            Self::Set { target: Target { rule, confirm }, terms } => {
                let request = client.request(Method::PUT, &["rules", &rule]).json(&terms);
                let plan = |text: &mut Text, view: &RuleView| {
                    text.line(view.in_words());
                    false
                };
                confirm.send_plan(client, output, request, plan, |_| "It is in force.".into())
            }
            Self::Remove(Target { rule, confirm }) => {
                let request = client.request(Method::DELETE, &["rules", &rule]);
                confirm.send(client, output, request, |Removal { removed }| match removed {
                    true => format!("The rule {rule} is lifted."),
                    false => format!("There is no rule {rule}, so nothing changed."),
                })
            }
            Self::Except { target: Target { rule, confirm }, plugin, reason, until, .. } => {
                let path = ["rules", &rule, "exceptions", &plugin];
                let Some((reason, expires_at)) = reason.zip(until) else {
                    let request = client.request(Method::DELETE, &path);
                    return confirm.send(client, output, request, |_: &Removal| format!("{plugin} is not excepted."));
                };
                let request = client.request(Method::PUT, &path).json(&ExceptionTerms { reason, expires_at });
                confirm.send(client, output, request, Exception::in_words)
            }
        }
    }
}

fn table(text: &mut Text, page: &Page<RuleView>) {
    let rows = page.items.iter().map(|RuleView { name, terms, versions, .. }| {
        [name.clone(), wire_name(terms.action), terms.condition.in_words(), versions.to_string(), terms.reason.clone()]
    });
    let empty = "There are no rules. Make one with: plugyard rule set NAME block --host HOST --reason WHY";
    text.table(["RULE", "ACTION", "MATCHES", "VERSIONS", "REASON"], rows, empty);
    for rule in &page.items {
        for exception in &rule.exceptions {
            text.line(format!("{}: {} {}", rule.name, exception.in_words(), exception.reason));
        }
    }
}
