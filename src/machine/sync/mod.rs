//! Asks the server what this machine should have, brings each client in step, and reports back.

mod client_sync;
pub mod notes;
pub mod outcome;
pub mod requirement;
pub mod state;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use reqwest::Method;
use sha2::{Digest, Sha256};

use self::{
    client_sync::ClientSync,
    outcome::Outcome,
    requirement::Requirement,
    state::{LastRun, SyncState},
};
use super::{expiry, moving, project, schedule, skills_dir};
use crate::{
    access::model::Scope,
    api_client::{
        ApiClient, ci,
        login::{Login, named_address},
    },
    clients::{
        ClientId,
        laptop::{CachedFolder, Driver, Feed, Installed},
    },
    http::problem::Problem,
    reports::sync::{Inventory, LocalCopy, Plan, PlanRequest},
};

/// The feed can change while the clients take it.
const MOST_ROUNDS: usize = 3;

/// What to do about the folder in which skills are kept.
#[derive(Clone, Copy)]
pub enum SkillsDir<'a> {
    AsRemembered,
    At(&'a Path),
    Off,
}

/// For every login. With `schedule`, it then runs again every so many minutes.
pub fn run(required: &[Requirement], skills: SkillsDir, schedule: Option<u32>) -> Result<Outcome> {
    let logins = ci::logins(Scope::Install)?;
    let logins = if required.is_empty() { logins } else { vec![Login::only(logins)?] };
    let is_saved = |login: &Login| Login::saved_for(&login.address).is_some();
    ensure!(
        schedule.is_none() || logins.iter().all(is_saved),
        "a schedule does not keep PLUGYARD_TOKEN, so run plugyard login first"
    );

    let mut outcome = Outcome::default();
    for login in &logins {
        match skills {
            SkillsDir::AsRemembered => {}
            SkillsDir::At(folder) => skills_dir::choose(login, Some(folder), &mut outcome)?,
            SkillsDir::Off => skills_dir::choose(login, None, &mut outcome)?,
        }
    }

    if matches!(skills, SkillsDir::Off) {
        return Ok(outcome);
    }
    let mut outcome = run_for(&logins, required, outcome);
    match schedule.map(schedule::install).transpose() {
        Ok(_) => outcome.scheduled_minutes = schedule,
        Err(error) => outcome.problems.push(format!("{error:#}")),
    }
    Ok(outcome)
}

/// Adds to what has been done already.
pub fn run_for(logins: &[Login], required: &[Requirement], mut outcome: Outcome) -> Outcome {
    let is_saved = |login: &Login| Login::saved_for(&login.address).is_some();
    // One login's sync can end another's, which was for the same workspace at a former address.
    let is_gone = |login: &Login| login.is_saved && !is_saved(login);
    let mut failures = Vec::new();
    for login in logins.iter().filter(|login| !is_gone(login)) {
        match sync(login, required, &mut outcome) {
            Ok(Synced::Done) => {}
            Ok(Synced::MovedTo(moved)) => sync_after_move(&moved, required, &mut outcome),
            Err(error) => failures.push((login, error)),
        }
    }
    for (login, error) in failures.iter().filter(|(login, _)| !is_gone(login)) {
        outcome.problems.push(format!("{}: {error:#}", login.address));
    }
    outcome
}

pub fn ask(server: &ApiClient, request: &PlanRequest) -> Result<Plan> {
    server.call_briefly(Method::POST, &["sync", "plan"], request)
}

pub fn confirm(server: &ApiClient, inventory: &Inventory) -> Result<()> {
    server.call_briefly::<serde_json::Value>(Method::PUT, &["sync", "installed"], inventory).map(drop)
}

enum Synced {
    Done,
    /// Nothing was synced yet. This is the login for the workspace's new address.
    MovedTo(Login),
}

fn sync_after_move(login: &Login, required: &[Requirement], outcome: &mut Outcome) {
    let address = &login.address;
    match sync(login, required, outcome) {
        Ok(Synced::Done) => {}
        Ok(Synced::MovedTo(other)) => outcome.problems.push(format!(
            "{address} in turn gives its address as {}. Ask its operator to check --public-url.",
            other.address
        )),
        Err(error) => outcome.problems.push(format!("{address}: {error:#}")),
    }
    if named_address().is_ok_and(|named| named.is_some()) {
        outcome.warnings.push(format!("PLUGYARD_URL names a former address. Set it to {address}."));
    }
}

fn sync(login: &Login, required: &[Requirement], outcome: &mut Outcome) -> Result<Synced> {
    let server = login.client()?;
    let address = &login.address;
    let _turn = state::wait_for_turn(address)?;
    let mut state = SyncState::load(address)?;
    let last_run = state.last_run.take().filter(|_| required.is_empty());
    let plan = ask(&server, last_run.as_ref().map_or(&PlanRequest::default(), |last_run| &last_run.request));
    let mut plan = plan.map_err(|error| match login.is_saved && !error.is::<Problem>() {
        true => anyhow!("{error:#}. {}", moving::IF_MOVED),
        false => error,
    })?;
    if let Some(public) = plan.feed_url.parse().ok().filter(|public| public != address)
        && login.is_saved
        && plan.ended.is_none()
    {
        match moving::log_in_at(login, &public) {
            Ok(moved) => return Ok(Synced::MovedTo(moved)),
            Err(error) => outcome.warnings.push(format!("{address} gives its address as {public}, but {error:#}")),
        }
    }
    if let Some(end) = plan.expires_soon {
        outcome.warnings.push(format!("{} {}", expiry::warning(login, end), expiry::remedy(login)));
    }
    let mut drivers = Driver::all(address, plan.feed_url.parse().ok(), &login.token)?;
    drivers.retain(|driver| driver.is_served_by(plan.clients));
    if plan.ended.is_none() {
        moving::take_over(login, &drivers, outcome)?;
        state = SyncState { last_run: None, ..SyncState::load(address)? };
    }
    let in_projects = project::upkeep::run(&server, address, &drivers, outcome)?;
    for driver in drivers.iter().filter(|driver| driver.program.is_some()) {
        if let Err(error) = driver.client.set_up_metrics(driver, plan.reporting_key.as_deref())
            && plan.reporting_key.is_some()
        {
            outcome.warnings.push(format!("{}: its uses are not counted: {error:#}", driver.info.label));
        }
    }
    if let Some(last_run) =
        last_run.filter(|last_run| last_run.plan == plan && last_run.disk == digest_of_disk(&drivers))
    {
        let mut inventory = Inventory { in_projects, ..last_run.inventory };
        inventory.in_projects.extend(skills_dir::keep(login, &drivers, &state, outcome)?);
        return confirm(&server, &inventory).map(|()| Synced::Done);
    }

    // A client that is off the PATH may still hold files that have to go.
    let present =
        || drivers.iter().filter(|driver| driver.program.is_some() || matches!(driver.feed(), Feed::Ours { .. }));
    let has_skills_dir = state.selection.skills_dir.is_some();
    ensure!(
        present().next().is_some() || has_skills_dir,
        "{}. For other clients, pass --skills-dir",
        ClientId::none_on_path()
    );
    let changes_before = outcome.changes.len();
    let mut syncs = Vec::new();
    let mut request = PlanRequest::default();
    for _ in 0..MOST_ROUNDS {
        let commit = plan.commit.clone();
        syncs = present().map(|driver| ClientSync::begin(driver, &plan, &mut state)).collect();
        plan = ask(&server, &request_for(&syncs, &state, required))?;
        for due in plan.plugins.iter().filter(|due| required.iter().any(|required| required.is_met_by(due))) {
            state.selection.choose(due.name.as_str());
        }
        syncs.iter_mut().for_each(|client_sync| client_sync.install(&plan, required, &mut state));
        request = request_for(&syncs, &state, required);
        plan = ask(&server, &request)?;
        syncs.iter_mut().for_each(|client_sync| client_sync.finish(&plan, required, &mut outcome.changes));
        state.save(address)?;
        if plan.commit == commit {
            break;
        }
    }

    outcome.notes.extend(notes::of(&server, &plan, &outcome.changes[changes_before..]));
    let complaints_before = outcome.problems.len() + outcome.warnings.len();
    outcome.problems.extend(plan.ended.iter().map(|reason| format!("{address}: {reason}")));
    outcome.problems.extend(required.iter().filter_map(|required| required.obstacle(&plan, &drivers, has_skills_dir)));
    let mut inventory = Inventory { in_projects, ..Inventory::default() };
    for client_sync in &mut syncs {
        client_sync.add_to(&mut inventory);
        outcome.problems.append(&mut client_sync.problems);
        outcome.warnings.append(&mut client_sync.warnings);
    }
    inventory.cached = &inventory.cached - &inventory.installed;
    inventory.in_projects.extend(skills_dir::keep(login, &drivers, &state, outcome)?);
    // A client with an old feed could install from it again, so there is nothing to vouch for.
    if syncs.iter().all(|client_sync| client_sync.is_accounted_for(&plan)) {
        confirm(&server, &inventory)?;
    }
    if outcome.problems.len() + outcome.warnings.len() == complaints_before {
        request.copies.retain(|copy| !plan.discard.contains(copy));
        plan.discard.clear();
        state.last_run = Some(LastRun { disk: digest_of_disk(&drivers), request, plan, inventory });
        state.save(address)?;
    }
    Ok(Synced::Done)
}

/// It names only plugins of this marketplace.
fn request_for(syncs: &[ClientSync], state: &SyncState, required: &[Requirement]) -> PlanRequest {
    let installed = syncs.iter().flat_map(ClientSync::installed).map(|installed| installed.name.clone());
    PlanRequest {
        names: installed
            .chain(state.wanted_names())
            .chain(required.iter().map(|required| required.name.to_string()))
            .collect(),
        copies: syncs.iter().flat_map(ClientSync::cached).map(|folder| LocalCopy::from(&folder)).collect(),
    }
}

/// Changes whenever a client comes or goes, takes a feed, or installs or uninstalls a plugin.
fn digest_of_disk(drivers: &[Driver]) -> String {
    let stamp = |folder: CachedFolder| (folder.path.metadata().and_then(|about| about.modified()).ok(), folder.path);
    let of_client = |driver: &Driver| {
        (driver.program.is_some(), driver.feed(), Vec::from_iter(driver.cached().into_iter().map(stamp)))
    };
    let facts: Vec<_> = drivers.iter().map(of_client).collect();
    hex::encode(Sha256::digest(format!("{facts:?}")))
}

impl From<&CachedFolder> for LocalCopy {
    fn from(folder: &CachedFolder) -> Self {
        Self { name: folder.name.clone(), version: folder.version.clone() }
    }
}

impl From<&Installed> for LocalCopy {
    fn from(installed: &Installed) -> Self {
        Self { name: installed.name.clone(), version: installed.version.clone() }
    }
}
