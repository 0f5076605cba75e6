//! Follows a plugin's way from the server into each client, and says where it ends.

mod clients;
mod connection;
mod moving;
mod sharing;

use serde::Serialize;

use super::{project, schedule, sync::state::SyncState};
use crate::{api_client::login::Login, clients::laptop::Driver};

#[derive(Default, Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    pub status: Status,
    /// Stable: match on this.
    pub code: &'static str,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Warning,
    Problem,
}

/// Of one plugin, or of those that are installed and the defaults.
pub fn run(plugin: Option<&str>) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    match Login::all() {
        Ok(logins) => logins.iter().for_each(|login| examine(login, plugin, &mut diagnosis)),
        Err(error) => diagnosis.problem("credential", "There is no token.", format!("To get one, {error:#}.")),
    }
    // With several logins, it is enough that one has the plugin.
    if !diagnosis.checks.iter().any(|check| check.code == "shared") {
        let unshared = diagnosis.checks.iter_mut().filter(|check| check.code == "not_shared");
        unshared.for_each(|check| check.status = Status::Problem);
    }
    if !Login::saved().is_empty() && !schedule::is_installed() {
        let message = "No schedule is set, so updates and recalls arrive only when a client asks.";
        diagnosis.warning("no_schedule", message, "Run: plugyard sync --schedule");
    }
    diagnosis
}

fn examine(login: &Login, plugin: Option<&str>, diagnosis: &mut Diagnosis) {
    let Some((server, public)) = connection::examine(login, diagnosis) else { return };
    let mut examine = || -> anyhow::Result<()> {
        if let Some(plugin) = plugin {
            sharing::examine(&server, &login.address, plugin, diagnosis)?;
        }
        let drivers = Driver::all(&login.address, public.clone(), &login.token)?;
        if !moving::examine(&server, login, public.as_ref(), &drivers, diagnosis)? {
            let has_skills_dir = SyncState::load(&login.address)?.selection.skills_dir.is_some();
            clients::examine(&server, &drivers, has_skills_dir, plugin, diagnosis);
        }
        for (name, gap, fix) in project::upkeep::gaps(&login.address)? {
            if plugin.is_none_or(|asked| asked == name) {
                diagnosis.problem("project_incomplete", gap, fix);
            }
        }
        Ok(())
    };
    if let Err(error) = examine() {
        diagnosis.problem("unexpected", format!("{error:#}"), "Try again.");
    }
}

impl Diagnosis {
    pub fn is_well(&self) -> bool {
        self.checks.iter().all(|check| check.status != Status::Problem)
    }

    fn ok(&mut self, code: &'static str, message: impl Into<String>) {
        self.checks.push(Check { status: Status::Ok, code, message: message.into(), fix: None });
    }

    fn warning(&mut self, code: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.fault(false, code, message, fix);
    }

    fn problem(&mut self, code: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.fault(true, code, message, fix);
    }

    fn fault(&mut self, is_problem: bool, code: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        let status = if is_problem { Status::Problem } else { Status::Warning };
        self.checks.push(Check { status, code, message: message.into(), fix: Some(fix.into()) });
    }
}
