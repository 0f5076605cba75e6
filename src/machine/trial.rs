//! Runs a client with a plugin that is neither published nor installed.

use std::{
    path::PathBuf,
    process::{Command, ExitStatus},
};

use anyhow::{Context, Result, ensure};
use tokio::runtime;

use crate::{
    clients::{
        ClientId,
        laptop::{Trial, home_of},
        verdict::Status,
    },
    platform::environment,
    translator::{Package, report::Report},
};

pub const MARKETPLACE: &str = "trial";

pub fn choose(report: &Report, asked: Option<ClientId>) -> Result<ClientId> {
    let loads = |client: &ClientId| report.verdicts[*client].status != Status::DoesNotLoad;
    if let Some(client) = asked {
        ensure!(loads(&client), "{} does not load this plugin; `plugyard check` says why", client.info().label);
        return program_of(client).and(Ok(client));
    }
    let mut present = ClientId::ALL.into_iter().filter(|&client| program_of(client).is_ok());
    present.find(loads).context("no client that loads this plugin is on the PATH")
}

fn program_of(client: ClientId) -> Result<PathBuf> {
    let name = client.info().program;
    which::which(name).ok().with_context(|| format!("{name} is not on the PATH"))
}

pub fn run(client: ClientId, package: &Package, arguments: &[String]) -> Result<ExitStatus> {
    let program = program_of(client)?;
    // Codex holds back some of its features in the system's temporary folder.
    let folder = tempfile::Builder::new().prefix(".plugyard-trial-").tempdir_in(environment::home()?)?;
    let report = &package.report;
    let trial = Trial {
        program,
        home: home_of(client)?,
        folder: folder.path(),
        plugin: &report.name,
        marketplace: MARKETPLACE,
    };
    package.served.write_to(&trial.plugin_folder())?;
    let leftovers: Vec<_> = client.trial_leftovers(&trial).into_iter().filter(|path| !path.exists()).collect();
    let status = client.trial_command(&trial).and_then(|mut command| {
        command.args(arguments);
        wait_for(command)
    });
    for leftover in leftovers {
        let _ = std::fs::remove_dir_all(leftover);
    }
    status
}

/// A signal that ended this process would leave the plugin's files behind.
fn wait_for(command: Command) -> Result<ExitStatus> {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // The terminal sends Ctrl-C to the client too, which decides what it means.
        let _interrupts = tokio::spawn(async { while tokio::signal::ctrl_c().await.is_ok() {} });
        let program = command.get_program().display().to_string();
        let child = tokio::process::Command::from(command).spawn();
        let mut child = child.with_context(|| format!("cannot start {program}; check that it runs by itself"))?;
        tokio::select! {
            status = child.wait() => return Ok(status?),
            stopped = asked_to_stop() => stopped?,
        }
        child.kill().await?;
        Ok(child.wait().await?)
    })
}

#[cfg(unix)]
async fn asked_to_stop() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminations = signal(SignalKind::terminate())?;
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = terminations.recv() => Ok(()),
        _ = hangups.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn asked_to_stop() -> std::io::Result<()> {
    std::future::pending().await
}
