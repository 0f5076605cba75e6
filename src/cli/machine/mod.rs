//! The commands that keep one machine in step. All are optional: the stock clients work without them.

mod doctor;
pub mod git;
mod login;
mod logout;
mod schedule;
mod stock;
mod sync;

use std::process::ExitCode;

use anyhow::Result;

use super::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign this machine in, through a browser or with a token on standard input
    Login(login::Options),
    /// Undo a login
    Logout(logout::Options),
    /// Bring Codex and Claude Code in step with what you are given
    Sync(sync::Options),
    /// Explain why a plugin is not showing up
    Doctor(doctor::Options),
    /// What git runs to get the token
    #[command(hide = true)]
    GitCredential(git::Helper),
}

impl Command {
    pub fn run(self, output: Output) -> Result<ExitCode> {
        let is_well = match self {
            Self::Login(options) => options.run(output).map(|()| true)?,
            Self::Logout(options) => options.run(output).map(|()| true)?,
            Self::Sync(options) => options.run(output)?,
            Self::Doctor(options) => options.run(output),
            Self::GitCredential(helper) => helper.run().map(|()| true)?,
        };
        Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
