//! `plugyard install` and `plugyard uninstall`: a choice for every client of this machine, which `sync` then keeps.

use anyhow::{Result, bail};

use super::{
    skills_dir,
    sync::{
        self,
        outcome::{Action, Change, Outcome},
        requirement::Requirement,
        state::SyncState,
    },
};
use crate::{
    api_client::login::Login,
    clients::laptop::{Driver, Feed, Installed},
    package::name::PluginName,
    reports::sync::PlanRequest,
};

/// Nothing is installed unless all of them are given to the member.
pub fn install(login: Login, names: &[PluginName]) -> Result<Outcome> {
    let request = PlanRequest { names: names.iter().map(PluginName::to_string).collect(), ..PlanRequest::default() };
    let plan = sync::ask(&login.client()?, &request)?;
    if let Some(reason) = plan.ended {
        bail!(reason);
    }
    if let Some(name) = names.iter().find(|name| plan.due(name.as_str()).is_none()) {
        bail!("{name} is not shared with you, or does not exist. To find it, or ask for it: plugyard list {name}");
    }
    let required: Vec<Requirement> = names.iter().cloned().map(Requirement::any_version_of).collect();
    Ok(sync::run_for(&[login], &required, Outcome::default()))
}

pub fn uninstall(login: Login, names: &[PluginName]) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    remove(&login, names, &mut outcome)?;
    // This sees to the skills folder, and tells the server.
    Ok(sync::run_for(&[login], &[], outcome))
}

fn remove(login: &Login, names: &[PluginName], outcome: &mut Outcome) -> Result<()> {
    let address = &login.address;
    let _turn = sync::state::wait_for_turn(address)?;
    let mut state = SyncState::load(address)?;
    let feed_url = sync::ask(&login.client()?, &PlanRequest::default())?.feed_url;
    let drivers = Driver::all(address, feed_url.parse().ok(), &login.token)?;
    let mut copies: Vec<(&Driver, Installed)> = Vec::new();
    for driver in drivers.iter().filter(|driver| driver.program.is_some() && matches!(driver.feed(), Feed::Ours { .. }))
    {
        copies.extend(driver.client.list(driver)?.into_iter().map(|installed| (driver, installed)));
    }

    let mut present = state.selection.chosen.clone();
    present.extend(copies.iter().map(|(_, installed)| installed.name.clone()));
    present.extend(skills_dir::copies(address, &state.selection)?.into_iter().map(|copy| copy.name));
    if let Some(name) = names.iter().find(|name| !present.contains(name.as_str())) {
        bail!("{name} is not installed. See what is with: plugyard status");
    }
    let is_leaving = |name: &str| names.iter().any(|leaving| leaving.as_str() == name);
    let plan = sync::ask(&login.client()?, &PlanRequest { names: present.clone(), ..PlanRequest::default() })?;
    for due in plan.plugins.iter().filter(|due| present.contains(due.name.as_str()) && !is_leaving(due.name.as_str())) {
        if let Some(needed) = due.needs.iter().find(|needed| is_leaving(needed)) {
            let name = &due.name;
            bail!("{name} needs {needed}. To remove both, run: plugyard uninstall {name} {needed}");
        }
    }

    for name in names {
        state.selection.decline(name.as_str());
    }
    state.last_run = None;
    state.save(address)?;
    for (driver, installed) in copies.into_iter().filter(|(_, installed)| is_leaving(&installed.name)) {
        let label = driver.info.label;
        let subject = driver.id(&installed.name);
        if let Some(project) = &installed.project {
            outcome.warnings.push(format!("{label}: {subject} stays installed for {}.", project.display()));
        } else if let Err(error) = driver.uninstall(&installed.name) {
            outcome.problems.push(format!("{label}: {subject}: {error:#}"));
        } else {
            let action = Action::Uninstalled { version: installed.version };
            outcome.changes.push(Change { client: driver.info.program, label, subject, action });
        }
    }
    Ok(())
}
