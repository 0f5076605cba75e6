//! The commands that keep this machine in step.

use std::{
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;

use super::{
    login::{Login, Logout},
    output::{Output, Text, to_stderr, warn},
};
use crate::{
    access::model::Scope,
    api_client::{ci, login},
    clients::address::Address,
    machine::{
        doctor::{self, Diagnosis},
        export, schedule, selection,
        sync::{
            self, SkillsDir,
            outcome::{Action, Change, Outcome},
            requirement::Requirement,
        },
    },
    package::name::PluginName,
    platform::words::{count, wire_name},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign this machine in, through a browser or with a token on standard input
    Login(Login),
    /// Undo a login
    Logout(Logout),
    /// Bring every client in step with what you are given
    Sync(Sync),
    /// Install plugins in every client, and keep them there
    Install(Plugins),
    /// Remove plugins from every client, even defaults
    Uninstall(Plugins),
    /// Show who you are, what is installed, and what is stale
    Status,
    /// Explain why a plugin is not showing up
    Doctor(Doctor),
    /// What git runs to get the token
    #[command(hide = true)]
    GitCredential { address: Address, operation: String },
}

#[derive(clap::Args)]
pub struct Sync {
    /// Install and enable this plugin too, or fail. Can be repeated
    #[arg(long, value_name = "NAME[@VERSION]")]
    require: Vec<Requirement>,
    /// Also run every so many minutes from now on [default: 15]
    #[arg(long, value_name = "MINUTES", num_args = 0..=1, default_missing_value = "15",
        value_parser = clap::value_parser!(u32).range(1..=1440))]
    schedule: Option<u32>,
    /// Also keep your plugins' skills in this folder from now on, such as ~/.agents/skills for Gemini CLI and OpenCode
    #[arg(long, value_name = "DIR", conflicts_with_all = ["unschedule", "locked"])]
    skills_dir: Option<PathBuf>,
    /// Only remove them from that folder, and forget it
    #[arg(long, conflicts_with_all = ["skills_dir", "require", "schedule", "unschedule", "locked"])]
    no_skills_dir: bool,
    /// Only remove that schedule
    #[arg(long, conflicts_with_all = ["schedule", "require"])]
    unschedule: bool,
    /// Instead, make the clients load exactly plugyard.lock in this project, or fail
    #[arg(long, conflicts_with_all = ["require", "schedule", "unschedule"])]
    locked: bool,
    /// With --locked, have Codex trust the project even if its settings there can run programs
    #[arg(long, requires = "locked")]
    trust: bool,
    /// What the schedule runs
    #[arg(long, hide = true, exclusive = true)]
    scheduled: bool,
}

#[derive(clap::Args)]
pub struct Plugins {
    /// Without the marketplace's name
    #[arg(required = true, value_name = "NAME", value_parser = PluginName::lenient)]
    names: Vec<PluginName>,
}

#[derive(clap::Args)]
pub struct Doctor {
    /// The plugin that you miss [default: those that are installed, and your defaults]
    #[arg(value_parser = |raw: &str| PluginName::lenient(raw.split('@').next().unwrap_or(raw)))]
    plugin: Option<PluginName>,
}

#[derive(clap::Args)]
pub struct Export {
    /// A folder that is empty, or not there yet
    dir: PathBuf,
}

impl Command {
    pub fn run(self, output: Output) -> Result<ExitCode> {
        let is_well = match self {
            Self::Login(login) => login.run(output).map(|()| true)?,
            Self::Logout(logout) => logout.run(output).map(|()| true)?,
            Self::Sync(sync) => sync.run(output)?,
            Self::Install(Plugins { names }) => {
                let outcome = selection::install(only_login()?, &names)?;
                if outcome.changes.is_empty() && outcome.problems.is_empty() {
                    to_stderr("It is installed already, so nothing changed.");
                }
                report(&outcome, output)
            }
            Self::Uninstall(Plugins { names }) => report(&selection::uninstall(only_login()?, &names)?, output),
            Self::Status => super::status::run(output)?,
            Self::Doctor(Doctor { plugin }) => {
                let diagnosis = doctor::run(plugin.as_ref().map(PluginName::as_str));
                output.show(&diagnosis, describe_diagnosis);
                diagnosis.is_well()
            }
            Self::GitCredential { address, operation } => {
                // It only reads: git asks to erase a token at any 401, even a proxy's.
                if let Some(login) = login::Login::saved_for(&address).filter(|_| operation == "get") {
                    stdout().write_all(login.for_git().as_bytes())?;
                }
                true
            }
        };
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Sync {
    /// Returns whether all is in step.
    fn run(self, output: Output) -> Result<bool> {
        if self.scheduled {
            return schedule::run_sync();
        }
        if self.locked {
            return super::project::sync_locked(self.trust, output);
        }
        if self.unschedule {
            let removed = schedule::remove()?;
            output.show(&serde_json::json!({ "removed": removed }), |text, _| {
                text.line(if removed { "The schedule is removed." } else { "There is no schedule." });
            });
            return Ok(true);
        }
        let skills = match &self.skills_dir {
            Some(folder) => SkillsDir::At(folder),
            None if self.no_skills_dir => SkillsDir::Off,
            None => SkillsDir::AsRemembered,
        };
        Ok(report(&sync::run(&self.require, skills, self.schedule)?, output))
    }
}

impl Export {
    pub fn run(self, login: &login::Login, output: Output) -> Result<()> {
        output.show(&export::to_folder(login, &self.dir)?, |text, exported| {
            text.line(format!("Wrote {} to {}.", count(exported.items.len(), "plugin"), exported.path.display()));
            text.line("Any client can add it with `plugin marketplace add`, and `plugyard import` reads it.");
        });
        Ok(())
    }
}

fn only_login() -> Result<login::Login> {
    login::Login::only(ci::logins(Scope::Install)?)
}

/// Returns whether all is in step.
fn report(outcome: &Outcome, output: Output) -> bool {
    output.show(outcome, describe_sync);
    warn(&outcome.warnings);
    outcome.problems.iter().for_each(|problem| to_stderr(format!("error: {problem}")));
    outcome.problems.is_empty()
}

pub(super) fn describe_sync(text: &mut Text, outcome: &Outcome) {
    for Change { label, subject, action, .. } in &outcome.changes {
        text.line(match action {
            Action::AddedMarketplace => format!("{label}: added the marketplace {subject}"),
            Action::Installed { version } => format!("{label}: installed {subject} {version}"),
            Action::Updated { from, version } => format!("{label}: moved {subject} from {from} to {version}"),
            Action::Enabled => format!("{label}: enabled {subject}"),
            Action::Moved { from, to } => format!("{label}: moved the marketplace {subject} from {from} to {to}"),
            Action::Trusted => format!("{label}: now trusts {subject}, as it must to read a project's plugins"),
            Action::Uninstalled { version } => format!("{label}: uninstalled {subject} {version}"),
            Action::Withdrawn { version } => {
                format!("{label}: removed {subject} {version}, which you are no longer given")
            }
            Action::Cleared { version } => format!("{label}: deleted the files of {subject} {version}"),
        });
    }
    for release in &outcome.notes {
        text.line(format!("New in {} {}:", release.plugin, release.version));
        let lines: Vec<&str> = release.notes.lines().filter(|line| !line.trim().is_empty()).collect();
        lines.iter().take(10).for_each(|line| text.line(format!("  {line}")));
        if lines.len() > 10 {
            text.line(format!("  See the rest with: plugyard show {} {}", release.plugin, release.version));
        }
    }
    if !outcome.changes.is_empty() {
        text.line("A session that is running keeps what it loaded, until it is restarted.");
    }
    if let Some(minutes) = outcome.scheduled_minutes {
        let period = count(minutes as usize, "minute");
        text.line(format!("It runs every {period} from now on, until: plugyard sync --unschedule"));
    }
}

fn describe_diagnosis(text: &mut Text, diagnosis: &Diagnosis) {
    for check in &diagnosis.checks {
        text.line(format!("{:9}{}", wire_name(&check.status), check.message));
        check.fix.iter().for_each(|fix| text.line(format!("{:9}{fix}", "")));
    }
}
