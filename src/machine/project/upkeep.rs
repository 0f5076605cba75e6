//! What every sync does for the projects on this machine. It only takes away, and never touches a project's files.

use std::collections::BTreeSet;

use anyhow::Result;
use reqwest::Method;

use super::{
    index::{self, Index},
    store::Store,
};
use crate::{
    access::model::VersionState,
    api_client::ApiClient,
    catalog::lockable::{LockCheck, LockStatus, LockedBuild, REVOKED, UNREADABLE, WITHDRAWN},
    clients::{address::Address, laptop::Driver},
    machine::sync::outcome::Outcome,
    platform::{paging::Page, words::wire_name},
    reports::sync::LocalCopy,
};

/// Returns what the workspace's projects hold afterwards.
pub fn run(
    server: &ApiClient,
    address: &Address,
    drivers: &[Driver],
    outcome: &mut Outcome,
) -> Result<BTreeSet<LocalCopy>> {
    let Some(mut index) = Index::open_existing()? else { return Ok(BTreeSet::new()) };
    // Whatever happens here, the member's own plugins must still be seen to.
    if let Err(error) = tend(&mut index, server, address, drivers, outcome) {
        outcome.problems.push(format!("{address}: cannot see to its projects: {error:#}"));
    }
    Ok(index.copies(address))
}

pub(super) fn tend(
    index: &mut Index,
    server: &ApiClient,
    address: &Address,
    drivers: &[Driver],
    outcome: &mut Outcome,
) -> Result<()> {
    let count = index.projects.len();
    index.projects.retain(|project| project.root.exists());
    if index.projects.len() < count {
        index.save()?;
    }
    for status in check(server, index.builds(address))? {
        // A yank says that a version should not be chosen, not that it must go.
        let is_yanked = status.obstacle == Some(wire_name(VersionState::Yanked));
        let Some(complaint) = complaint(&status).filter(|_| !is_yanked) else { continue };
        let locked = LockedBuild { name: status.name, build: status.build };
        for project in index.projects.iter_mut().filter(|own| own.is_of(address) && own.plugins.contains(&locked)) {
            Store::named(&project.marketplace)?.take_out(&locked.name, drivers)?;
            project.plugins.remove(&locked);
            project.taken_out.insert(locked.name.clone(), complaint.clone());
            outcome.warnings.push(format!("Taken out of the project {}: {complaint}", project.root.display()));
        }
        index.save()?;
    }
    remove_unused(index, drivers)
}

pub(super) fn check(server: &ApiClient, plugins: BTreeSet<LockedBuild>) -> Result<Vec<LockStatus>> {
    if plugins.is_empty() {
        return Ok(Vec::new());
    }
    let page: Page<LockStatus> = server.call_briefly(Method::POST, &["sync", "lock"], &LockCheck { plugins })?;
    Ok(page.items)
}

/// Why a locked version cannot be had, and what mends that.
pub(super) fn complaint(status: &LockStatus) -> Option<String> {
    let LockStatus { name, build, .. } = status;
    let update = format!("plugyard project update {name}");
    let cause = match status.obstacle.as_deref()? {
        REVOKED => return Some(format!("{name} {build} needs a token, and yours is revoked. Run: plugyard login")),
        WITHDRAWN => {
            return Some(format!(
                "{name} {build} is withdrawn. Run `{update}` once there is a fix, or: plugyard project remove {name}"
            ));
        }
        UNREADABLE => "is not shared with you, or does not exist. Ask its maintainers for it".to_owned(),
        "blocked" => "is blocked by a rule. Ask an admin about that".into(),
        "held" => "is held for review. Wait for that".into(),
        state => return Some(format!("{name} {build} was {state}. To lock another version, run: {update}")),
    };
    Some(format!("{name} {build} {cause}, or lock another version with: {update}"))
}

pub(super) fn remove_unused(index: &Index, drivers: &[Driver]) -> Result<()> {
    Store::all()?.iter().filter(|store| !index.uses(&store.name)).try_for_each(|store| store.remove(drivers))
}

/// Removes the plugins of all the workspace's projects.
pub fn uninstall(address: &Address, drivers: &[Driver]) -> Result<()> {
    let Some(mut index) = Index::open_existing()? else { return Ok(()) };
    index.projects.retain(|project| !project.is_of(address));
    index.save()?;
    remove_unused(&index, drivers)
}

/// Those that projects were set up from.
pub fn addresses() -> Vec<Address> {
    index::read().into_iter().flatten().filter_map(|project| project.address.parse().ok()).collect()
}

pub fn follow_move(former: &Address, address: &Address) -> Result<()> {
    let Some(mut index) = Index::open_existing()? else { return Ok(()) };
    for project in index.projects.iter_mut().filter(|project| project.is_of(former)) {
        project.address = address.to_string();
    }
    index.save()
}

/// For each plugin that a project lacks: its name, what is wrong, and why with what to do.
pub fn gaps(address: &Address) -> Result<Vec<(String, String, String)>> {
    let mut gaps = Vec::new();
    for project in index::read()?.into_iter().filter(|project| project.is_of(address)) {
        for (name, complaint) in project.taken_out {
            let gap = format!("{name} was taken out of the project {}.", project.root.display());
            gaps.push((name.to_string(), gap, complaint));
        }
    }
    Ok(gaps)
}
