//! `plugyard ask` and `plugyard request`.

use anyhow::Result;
use reqwest::Method;

use super::{
    confirm::Confirm,
    output::{Output, Text},
    time,
};
use crate::{
    api_client::ApiClient,
    catalog::lifecycle::Decision,
    platform::{
        paging::Page,
        words::{shorten, wire_name},
    },
    requests::{RequestView, asking::NewRequest},
};

#[derive(clap::Args)]
pub struct Ask {
    /// A listed plugin, or the URL of a git repository that is not here yet
    #[arg(value_name = "PLUGIN_OR_URL")]
    wish: String,
    /// What you need it for
    #[arg(long)]
    reason: String,
    /// Ask to share your own plugin with everyone, or with group:NAME
    #[arg(long = "for", value_name = "AUDIENCE")]
    audience: Option<String>,
    /// Only these plugins of the repository
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your requests with their answers, and those that are yours to answer
    List {
        /// Only those without an answer
        #[arg(long)]
        open: bool,
    },
    /// Make the grant, or the mirror, that one asks for
    Approve {
        id: i64,
        /// A note for the asker
        #[arg(long)]
        reason: Option<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Turn one down
    Decline {
        id: i64,
        /// A note for the asker
        #[arg(long)]
        reason: Option<String>,
    },
    /// Take back one of your own
    Withdraw { id: i64 },
}

impl Ask {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let new = NewRequest::for_wish(&self.wish, self.audience, self.only, self.reason);
        output.show(&client.call_with(Method::POST, &["requests"], &new)?, |text, request| {
            text.line(standing(request));
            text.line("See the answer with: plugyard request list");
        });
        Ok(())
    }
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let request = match self {
            Self::List { open } => {
                output.show(&client.list(&["requests"], if open { &[("state", "open")] } else { &[] })?, table);
                return Ok(());
            }
            Self::Approve { id, reason, confirm } => {
                let request = client.request(Method::POST, &["requests", &id.to_string(), "approve"]);
                return confirm.send(client, output, request.json(&Decision { reason }), standing);
            }
            Self::Decline { id, reason } => {
                client.call_with(Method::POST, &["requests", &id.to_string(), "decline"], &Decision { reason })?
            }
            Self::Withdraw { id } => client.call(Method::DELETE, &["requests", &id.to_string()])?,
        };
        output.show(&request, |text, request| text.line(standing(request)));
        Ok(())
    }
}

fn standing(request: &RequestView) -> String {
    format!("Request {} for {} is {}.", request.id, request.what(), wire_name(request.state))
}

fn table(text: &mut Text, page: &Page<RequestView>) {
    let rows = page.items.iter().map(|request| {
        let state = match &request.answered_by {
            Some(by) => format!(
                "{} by {by}{}",
                wire_name(request.state),
                request.answer.as_ref().map(|answer| format!(": {answer}")).unwrap_or_default()
            ),
            None => wire_name(request.state),
        };
        [
            request.id.to_string(),
            time::show(request.asked_at),
            request.asked_by.clone(),
            request.what(),
            shorten(&request.reason, 60),
            state,
        ]
    });
    text.table(["ID", "WHEN", "WHO", "FOR", "WHY", "STATE"], rows, "There are no requests.");
}
