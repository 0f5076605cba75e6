//! `plugyard status`.

use anyhow::Result;

use super::output::{Output, Text, to_stderr};
use crate::{
    access::model::Scope,
    api_client::ci,
    machine::status::{self, ClientStatus, FeedState, PluginStatus, Status, WorkspaceStatus},
    platform::words::{moment, wire_name},
};

/// Returns whether everything could be asked.
pub fn run(output: Output) -> Result<bool> {
    let status = status::run(&ci::logins(Scope::Install)?);
    output.show(&status, describe);
    status.problems.iter().for_each(|problem| to_stderr(format!("error: {problem}")));
    Ok(status.problems.is_empty())
}

fn describe(text: &mut Text, status: &Status) {
    for workspace in &status.workspaces {
        describe_workspace(text, workspace);
        text.line("");
    }
    if status.workspaces.iter().any(|workspace| workspace.stale) {
        text.line("Something is stale. Run: plugyard sync");
    }
    text.line(if status.scheduled {
        "Sync runs on a schedule."
    } else {
        "No schedule is set. Run: plugyard sync --schedule"
    });
}

fn describe_workspace(text: &mut Text, workspace: &WorkspaceStatus) {
    let mut field = |name: &str, value: String| text.line(format!("{:15}{value}", format!("{name}:")));
    field("Workspace", workspace.url.clone());
    if let Some(you) = &workspace.you {
        field("You", format!("{}, {}, with scope {}", you.email, wire_name(you.role), wire_name(you.scope)));
    }
    if let Some(reason) = &workspace.ended {
        field("Token", reason.clone());
    }
    if let Some(end) = workspace.expires_soon {
        field("Token", format!("expires on {}", moment(end)));
    }
    for ClientStatus { label, feed, .. } in &workspace.clients {
        let state = match feed {
            FeedState::Current => "has the current feed",
            FeedState::Stale => "has an old feed",
            FeedState::Absent => "does not have the feed",
            FeedState::Other => "has another marketplace of this name; see plugyard doctor",
            FeedState::NotServed => "is not served by this workspace",
        };
        field(label, state.into());
    }
    if let Some(folder) = &workspace.skills_dir {
        field("Skills folder", folder.display().to_string());
    }
    text.line("");
    let row = |plugin: &PluginStatus| {
        [
            plugin.name.clone(),
            plugin.label.into(),
            plugin.installed.clone().unwrap_or("-".into()),
            plugin.given.as_ref().map_or("-".into(), ToString::to_string),
            wire_name(plugin.state).replace('_', " "),
        ]
    };
    let head = ["PLUGIN", "IN", "INSTALLED", "GIVEN", "STATE"];
    text.table(head, workspace.plugins.iter().map(row), "No plugin is installed. Add one with: plugyard install NAME");
}
