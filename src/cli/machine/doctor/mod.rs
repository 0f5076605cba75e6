//! `plugyard doctor`: follows a plugin's way from the server into each client, and says where it ends.

mod clients;
mod connection;
mod sharing;

use serde::Serialize;

use super::{schedule, stock::Driver};
use crate::{
    cli::{
        credentials::Login,
        output::{Output, Text},
    },
    package::{name::PluginName, report::wire_name},
};

#[derive(clap::Args)]
pub struct Options {
    /// The plugin that you miss [default: those that are installed, and your defaults]
    #[arg(value_parser = |raw: &str| PluginName::lenient(raw.split('@').next().unwrap_or(raw)))]
    plugin: Option<PluginName>,
}

#[derive(Default, Serialize)]
struct Diagnosis {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    status: Status,
    /// Stable: match on this.
    code: &'static str,
    message: String,
    fix: Option<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Problem,
}

impl Options {
    /// Returns whether it found no problem.
    pub fn run(self, output: Output) -> bool {
        let mut diagnosis = Diagnosis::default();
        match Login::all() {
            Ok(logins) => logins.iter().for_each(|login| self.examine(login, &mut diagnosis)),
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
        output.show(&diagnosis, Diagnosis::describe);
        diagnosis.checks.iter().all(|check| check.status != Status::Problem)
    }

    fn examine(&self, login: &Login, diagnosis: &mut Diagnosis) {
        let Some((server, public)) = connection::examine(login, diagnosis) else { return };
        let mut examine = || -> anyhow::Result<()> {
            let plugin = self.plugin.as_ref().map(PluginName::as_str);
            if let Some(plugin) = plugin {
                sharing::examine(&server, &login.address, plugin, diagnosis)?;
            }
            clients::examine(&server, &Driver::all(login, public.clone())?, plugin, diagnosis);
            Ok(())
        };
        if let Err(error) = examine() {
            diagnosis.problem("unexpected", format!("{error:#}"), "Try again.");
        }
    }
}

impl Diagnosis {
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

    fn describe(text: &mut Text, diagnosis: &Self) {
        for check in &diagnosis.checks {
            text.line(format!("{:9}{}", wire_name(&check.status), check.message));
            check.fix.iter().for_each(|fix| text.line(format!("{:9}{fix}", "")));
        }
    }
}
