//! Whether each client has the feed, and loads what is due.

use anyhow::Result;

use super::Diagnosis;
use crate::{
    api_client::ApiClient,
    clients::{
        ClientId,
        laptop::{Driver, Feed, Installed},
    },
    machine::sync,
    package::version::VersionNumber,
    reports::sync::{LocalCopy, PlanRequest, PlannedPlugin},
};

const SYNC: &str = "Run: plugyard sync";

pub(super) fn examine(
    server: &ApiClient,
    drivers: &[Driver],
    has_skills_dir: bool,
    asked: Option<&str>,
    diagnosis: &mut Diagnosis,
) {
    let mut found = drivers.iter().filter(|driver| driver.program.is_some()).peekable();
    if found.peek().is_none() && !has_skills_dir {
        diagnosis.problem(
            "no_client",
            format!("There is no client: {}.", ClientId::none_on_path()),
            "Install one, or mend the PATH.",
        );
    }
    for driver in found {
        if let Err(error) = examine_one(server, driver, asked, diagnosis) {
            let message = format!("{}: {error:#}", driver.info.label);
            diagnosis.problem("client_failed", message, "Mend what it names, or update the client.");
        }
    }
}

fn examine_one(server: &ApiClient, driver: &Driver, asked: Option<&str>, diagnosis: &mut Diagnosis) -> Result<()> {
    let label = driver.info.label;
    if !driver.is_served_by(sync::ask(server, &PlanRequest::default())?.clients) {
        let message = format!("This workspace does not serve {label}, so sync leaves it alone.");
        diagnosis.warning("client_not_served", message, "Ask an admin to turn it on, under Admin, Settings.");
        return Ok(());
    }
    let version = driver.version()?;
    let oldest = driver.info.oldest_tested;
    if version < VersionNumber::parse(oldest)? {
        let message = format!("{label} {version} is older than {oldest}, the oldest that is known to work.");
        diagnosis.problem("client_too_old", message, format!("Update {label}."));
    }
    let commit = match driver.feed() {
        Feed::Ours { commit } => commit,
        Feed::Absent => {
            diagnosis.problem("no_marketplace", format!("{label} does not have the marketplace."), SYNC);
            return Ok(());
        }
        other => {
            diagnosis.problem(
                "other_marketplace",
                format!("{label} does not have your feed."),
                driver.conflict(&other),
            );
            return Ok(());
        }
    };
    let is_in_question = |name: &str| asked.is_none_or(|asked| asked == name);
    let mut listed = driver.client.list(driver)?;
    listed.retain(|installed| is_in_question(&installed.name));
    let names = listed.iter().map(|installed| installed.name.clone()).chain(asked.map(String::from)).collect();
    let copies = driver.cached().iter().map(LocalCopy::from).filter(|copy| is_in_question(&copy.name)).collect();
    let plan = sync::ask(server, &PlanRequest { names, copies })?;
    let is_current = commit == plan.commit;
    if is_current {
        diagnosis.ok("feed", format!("{label} {version} has your current feed."));
    } else {
        diagnosis.problem("stale_feed", format!("{label} {version} has an old feed."), SYNC);
    }

    for due in plan.plugins.iter().filter(|due| is_in_question(due.name.as_str())) {
        let own = listed.iter().filter(|installed| installed.name == due.name.as_str());
        examine_plugin(driver, due, own.min_by_key(|own| own.project.is_some()), asked.is_some(), diagnosis);
    }
    for copy in &plan.discard {
        let message = format!("{label} still has the files of {} {}, which was taken back.", copy.name, copy.version);
        diagnosis.problem("taken_back", message, SYNC);
    }
    // Asking starts the client, which would take a new feed behind the user's back.
    if is_current {
        let unapproved = driver.client.with_unapproved_hooks(driver, &listed)?;
        for Installed { name, .. } in listed.iter().filter(|installed| unapproved.contains(&driver.id(&installed.name)))
        {
            let message = format!("{label} does not run the hooks of {name} until you trust them.");
            let fix = format!("Start {}, and review them in /hooks.", driver.info.program);
            diagnosis.fault(asked.is_some(), "hook_not_trusted", message, fix);
        }
    }
    Ok(())
}

/// What the person chose is a problem only for a plugin that they asked about.
fn examine_plugin(
    driver: &Driver,
    due: &PlannedPlugin,
    own: Option<&Installed>,
    was_asked: bool,
    diagnosis: &mut Diagnosis,
) {
    let label = driver.info.label;
    let name = &due.name;
    let version = &due.version;
    let install = format!("Run: {} plugin {} {}", driver.info.program, driver.info.install, driver.id(name.as_str()));
    if !due.clients[driver.client] {
        let message = format!("{name} {version} has nothing that {label} can load.");
        return diagnosis.warning(
            "not_for_this_client",
            message,
            format!("See why with: plugyard show {name} {version}"),
        );
    }
    match own {
        None => {
            diagnosis.fault(was_asked, "not_installed", format!("{label} does not have {name} installed."), install)
        }
        Some(own) if !own.is_at(due.served_as()) => {
            let had = if own.folder.exists() { &own.version } else { "no files" };
            diagnosis.problem(
                "outdated",
                format!("{label} has {had} of {name}, and {} is due.", due.served_as()),
                SYNC,
            );
        }
        Some(Installed { project: Some(project), .. }) => {
            diagnosis.warning("one_project", format!("{label} has {name} only for {}.", project.display()), install);
        }
        Some(own) if !own.is_enabled => {
            diagnosis.fault(was_asked, "disabled", format!("{name} is disabled in {label}."), install);
        }
        Some(own) if !own.errors.is_empty() => {
            let message = format!("{label} does not load {name}: {}", own.errors.join(" "));
            diagnosis.problem(
                "does_not_load",
                message,
                "Run plugyard sync. If it still lacks a dependency, ask for that to be shared.",
            );
        }
        Some(_) => diagnosis.ok("installed", format!("{label} has {name} {version}.")),
    }
}
