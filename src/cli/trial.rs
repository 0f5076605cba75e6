//! `plugyard try`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use super::{
    check::{self, archive_of, prefix_of},
    output::{Text, to_stderr},
    report,
};
use crate::{
    clients::ClientId,
    machine::trial,
    package::{Options, limits::Limits},
};

#[derive(clap::Args)]
pub struct Try {
    /// The plugin's folder, or a .tar.gz, .tar or .zip of it
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The client's command [default: the first on the PATH that loads the plugin]
    #[arg(long, value_parser = |raw: &str| ClientId::named(raw).ok_or("write codex, claude or copilot"))]
    client: Option<ClientId>,
    /// For the client, after --
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Try {
    /// Standard output is left to the client.
    pub fn run(self) -> Result<ExitCode> {
        let options =
            Options { name: None, version: None, allow_credentials: true, marketplace: trial::MARKETPLACE.into() };
        let package = check::inspect(&archive_of(&self.path)?, options, &Limits::default())?;
        let mut text = Text::default();
        report::findings(&mut text, &prefix_of(&self.path), &package.report.findings);
        text.print_to_stderr();
        let client = trial::choose(&package.report, self.client)?;
        let needs = &package.report.contents.dependencies;
        if !needs.is_empty() {
            to_stderr(format!("warning: it needs {}, which this does not install.", needs.join(", ")));
        }
        to_stderr(format!(
            "Starting {} with {}. It is gone again when you quit.",
            client.info().label,
            package.report.name
        ));
        let status = trial::run(client, &package, &self.arguments)?;
        Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    }
}
