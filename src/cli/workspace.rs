//! `plugyard workspace` and `plugyard audit`.

use std::io::{ErrorKind, Write, stdout};

use anyhow::Result;
use clap::builder::ArgPredicate;
use reqwest::Method;
use serde_json::json;

use super::{
    output::{Output, Text},
    time,
};
use crate::{
    api_client::ApiClient,
    audit::{self, AuditEntry, AuditFilter},
    identity::workspaces::{WorkspaceUpdate, WorkspaceView},
    platform::{
        paging::{MAX_SIZE, Page},
        words::wire_name,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the workspace and who you are in it, or change its settings
    Workspace(WorkspaceUpdate),
    /// Show the audit log, newest first
    Audit {
        #[command(flatten)]
        filter: AuditFilter,
        /// How many entries; an export has all unless this is given
        #[arg(long, default_value = "50", default_value_if("format", ArgPredicate::IsPresent, None))]
        limit: Option<usize>,
        /// Write them all to standard output, for a spreadsheet or a log system
        #[arg(long, conflicts_with = "json")]
        format: Option<ExportFormat>,
        /// Only entries before this one
        #[arg(long, value_name = "ID")]
        before: Option<i64>,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ExportFormat {
    Csv,
    /// One JSON object on each line
    Jsonl,
}

impl Command {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        match self {
            Self::Workspace(update) if json!(update) == json!({}) => {
                output.show(&client.call(Method::GET, &[])?, settings)
            }
            Self::Workspace(update) => output.show(&client.call_with(Method::PATCH, &[], &update)?, settings),
            Self::Audit { filter, limit, before, format } => {
                let read = |limit: usize, cursor: Option<String>| {
                    let request = client.request(Method::GET, &["audit"]).query(&filter);
                    client.send(request.query(&[("limit", limit)]).query(&[("cursor", cursor)]))
                };
                let cursor = before.map(|id| id.to_string());
                let limit = limit.unwrap_or(usize::MAX);
                match format {
                    Some(format) => export(format, limit, cursor, read)?,
                    None => output.show(&read(limit, cursor)?, audit_log),
                }
            }
        }
        Ok(())
    }
}

fn settings(text: &mut Text, workspace: &WorkspaceView) {
    text.line(format!("Workspace:       {} ({})", workspace.name, workspace.display_name));
    text.line(format!("Feed:            {}", workspace.feed_url));
    text.line(format!("Public sharing:  {}", workspace.public_sharing));
    text.line(format!("Force remove:    {}", workspace.force_remove_deleted_plugins));
    text.line(format!("Review:          {}", wire_name(workspace.review)));
    text.line(format!("Skill budget:    {}", workspace.skill_budget.in_words()));
    text.line(format!("Count uses:      {}", workspace.count_uses));
    text.line(format!("Members publish: {}", workspace.member_publishing));
    text.line(format!("Clients:         {}", workspace.clients.programs().join(", ")));
    if let Some(you) = &workspace.you {
        text.line(format!(
            "You:             {}, {}, with scope {}",
            you.email,
            wire_name(you.role),
            wire_name(you.scope)
        ));
    }
}

fn audit_log(text: &mut Text, page: &Page<AuditEntry>) {
    let rows = page.items.iter().map(|entry| {
        let actor = entry.actor.clone();
        let action = entry.action.clone();
        let subject = entry.subject.clone();
        [entry.id.to_string(), time::show(entry.at), actor, action, subject, entry.gist()]
    });
    text.table(["ID", "WHEN", "WHO", "ACTION", "SUBJECT", "DETAILS"], rows, "No entry matches.");
    if let Some(next) = &page.next {
        text.line(format!("For older entries, add --before {next}"));
    }
}

/// A page at a time, however long the log is.
fn export(
    format: ExportFormat,
    mut wanted: usize,
    mut cursor: Option<String>,
    read: impl Fn(usize, Option<String>) -> Result<Page<AuditEntry>>,
) -> Result<()> {
    let mut head = (format == ExportFormat::Csv).then(audit::csv_head);
    loop {
        let page = read(wanted.min(MAX_SIZE), cursor)?;
        wanted -= page.items.len();
        let lines = match format {
            ExportFormat::Csv => audit::csv_lines(page.items),
            ExportFormat::Jsonl => {
                page.items.iter().flat_map(|entry| format!("{}\n", json!(entry)).into_bytes()).collect()
            }
        };
        match stdout().write_all(&[head.take().unwrap_or_default(), lines].concat()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
        cursor = page.next;
        if cursor.is_none() || wanted == 0 {
            return Ok(());
        }
    }
}
