//! `plugyard duty`.

use anyhow::Result;
use reqwest::Method;

use super::output::Output;
use crate::{
    access::model::Duty, api::Addition, api_client::ApiClient, platform::words::wire_name, sharing::duties::DutyView,
};

#[derive(clap::Args)]
pub struct Assignment {
    duty: Duty,
    /// member:EMAIL or group:NAME
    who: String,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the reviewers and auditors
    List,
    /// Let a member or a group review, or read everything
    Add(Assignment),
    /// Take that away
    Remove(Assignment),
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::List => output.show(&client.list::<DutyView>(&["duties"], &[])?, |text, page| {
                let rows = page.items.iter().map(|row| [wire_name(row.duty), row.holder.clone()]);
                text.table(["DUTY", "WHO"], rows, "Only admins review and audit.");
            }),
            Self::Add(Assignment { duty, who }) => {
                let duty = wire_name(duty);
                let added: Addition = client.call(Method::PUT, &["duties", &duty, &who])?;
                output.show(&added, |text, _| text.line(format!("{who} is now among the {duty}s.")));
            }
            Self::Remove(Assignment { duty, who }) => {
                output.show_removal(client.delete(&["duties", &wire_name(duty), &who]), "The duty is taken away.")?
            }
        }
        Ok(())
    }
}
