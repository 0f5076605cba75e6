//! `plugyard status`: who this machine is to each workspace, what it has, and what is stale. It changes nothing.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Serialize;

use super::{
    schedule, skills_dir,
    sync::{self, state::SyncState},
};
use crate::{
    api_client::login::Login,
    clients::laptop::{Driver, Feed, Installed},
    identity::workspaces::{WorkspaceView, You},
    package::version::VersionNumber,
    reports::sync::{LocalCopy, Plan, PlanRequest, PlannedPlugin},
};

#[derive(Serialize)]
pub struct Status {
    pub workspaces: Vec<WorkspaceStatus>,
    pub scheduled: bool,
    /// What could not be asked. Any of these fails the command.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct WorkspaceStatus {
    pub url: String,
    /// `None` once the token is revoked.
    pub you: Option<You>,
    /// Why the token opens nothing any more, if so.
    pub ended: Option<String>,
    pub expires_soon: Option<DateTime<Utc>>,
    pub skills_dir: Option<PathBuf>,
    pub clients: Vec<ClientStatus>,
    pub plugins: Vec<PluginStatus>,
    /// Whether `sync` has something to do.
    pub stale: bool,
}

#[derive(Serialize)]
pub struct ClientStatus {
    pub client: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub feed: FeedState,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedState {
    Current,
    Stale,
    Absent,
    /// Another marketplace has the workspace's name.
    Other,
    /// The workspace does not serve this client.
    NotServed,
}

/// A plugin in one client, or in the skills folder.
#[derive(Serialize)]
pub struct PluginStatus {
    pub name: String,
    pub client: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub installed: Option<String>,
    /// The number under which the member is given it.
    pub given: Option<VersionNumber>,
    pub state: PluginState,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PluginState {
    Current,
    Disabled,
    Outdated,
    Missing,
    /// It was recalled or withdrawn, and is still there.
    TakenBack,
}

pub fn run(logins: &[Login]) -> Status {
    let mut status = Status { workspaces: Vec::new(), scheduled: schedule::is_installed(), problems: Vec::new() };
    for login in logins {
        match of_workspace(login, &mut status.problems) {
            Ok(workspace) => status.workspaces.push(workspace),
            Err(error) => status.problems.push(format!("{}: {error:#}", login.address)),
        }
    }
    status
}

fn of_workspace(login: &Login, problems: &mut Vec<String>) -> Result<WorkspaceStatus> {
    let address = &login.address;
    let server = login.client()?;
    let state = SyncState::load(address)?;
    let first = sync::ask(&server, &PlanRequest::default())?;
    let you = if first.ended.is_none() { server.call::<WorkspaceView>(Method::GET, &[])?.you } else { None };
    let drivers = Driver::all(address, first.feed_url.parse().ok(), &login.token)?;

    let mut clients = Vec::new();
    let mut listings = Vec::new();
    for driver in drivers.iter().filter(|driver| driver.program.is_some()) {
        let feed = feed_state(driver, &first);
        clients.push(ClientStatus { client: driver.info.program, label: driver.info.label, feed });
        match feed {
            FeedState::Current | FeedState::Stale => match driver.client.list(driver) {
                Ok(listed) => listings.push((driver, listed)),
                Err(error) => problems.push(format!("{}: {error:#}", driver.info.label)),
            },
            FeedState::Absent => listings.push((driver, Vec::new())),
            FeedState::Other | FeedState::NotServed => {}
        }
    }
    let in_folder = skills_dir::copies(address, &state.selection)?;
    let mut copies: BTreeSet<LocalCopy> = listings.iter().flat_map(|(_, listed)| listed).map(LocalCopy::from).collect();
    copies.extend(in_folder.iter().cloned());
    let names = copies.iter().map(|copy| copy.name.clone()).chain(state.selection.chosen.iter().cloned()).collect();
    let plan = sync::ask(&server, &PlanRequest { names, copies })?;

    let mut plugins: Vec<_> =
        listings.iter().flat_map(|(driver, listed)| in_client(driver, listed, &plan, &state)).collect();
    plugins.extend(in_folder.into_iter().map(|copy| judge(skills_dir::ID, skills_dir::LABEL, copy, &plan)));
    plugins.sort_by(|a, b| a.name.cmp(&b.name));
    let has_stale_feed = clients.iter().any(|client| matches!(client.feed, FeedState::Stale | FeedState::Absent));
    let has_stale_plugin =
        plugins.iter().any(|plugin| !matches!(plugin.state, PluginState::Current | PluginState::Disabled));
    Ok(WorkspaceStatus {
        url: address.to_string(),
        you,
        ended: plan.ended,
        expires_soon: plan.expires_soon,
        skills_dir: state.selection.skills_dir,
        clients,
        plugins,
        stale: has_stale_feed || has_stale_plugin,
    })
}

fn feed_state(driver: &Driver, plan: &Plan) -> FeedState {
    match driver.feed() {
        Feed::Ours { commit } if commit == plan.commit => FeedState::Current,
        Feed::Ours { .. } => FeedState::Stale,
        _ if !plan.clients[driver.client] => FeedState::NotServed,
        Feed::Absent => FeedState::Absent,
        Feed::Public | Feed::Foreign => FeedState::Other,
    }
}

fn in_client(driver: &Driver, listed: &[Installed], plan: &Plan, state: &SyncState) -> Vec<PluginStatus> {
    let client = driver.info.program;
    let label = driver.info.label;
    let mut plugins = Vec::new();
    for installed in listed.iter().filter(|installed| driver.has_files(installed)) {
        let mut plugin = judge(client, label, installed.into(), plan);
        if plugin.state == PluginState::Current && !installed.is_enabled {
            plugin.state = PluginState::Disabled;
        }
        plugins.push(plugin);
    }

    let is_expected = |due: &PlannedPlugin| {
        let name = due.name.as_str();
        let was_removed = state
            .choices
            .get(client)
            .is_some_and(|choices| choices.had.contains(name) || choices.removed.contains(name));
        listed.iter().any(|installed| installed.name == name)
            || (state.selection.wants(due) && !was_removed && !driver.client.is_switched_off(driver, name))
    };
    for due in plan.plugins.iter().filter(|due| due.clients[driver.client] && is_expected(due)) {
        if plugins.iter().all(|plugin| plugin.name != due.name.as_str()) {
            let given = Some(due.served_as().clone());
            plugins.push(PluginStatus {
                name: due.name.to_string(),
                client,
                label,
                installed: None,
                given,
                state: PluginState::Missing,
            });
        }
    }
    plugins
}

fn judge(client: &'static str, label: &'static str, copy: LocalCopy, plan: &Plan) -> PluginStatus {
    let given = plan.due(&copy.name).map(|due| due.served_as().clone());
    let state = match &given {
        Some(given) if given.is_known_as(&copy.version) => PluginState::Current,
        Some(_) if !plan.discard.contains(&copy) => PluginState::Outdated,
        _ => PluginState::TakenBack,
    };
    PluginStatus { name: copy.name, client, label, installed: Some(copy.version), given, state }
}
