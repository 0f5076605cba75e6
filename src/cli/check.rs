//! `plugyard check`: the server's inspection, offline.

use std::{
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{
    monorepo,
    output::{Output, to_stderr},
    report,
};
use crate::{
    catalog::{browse::PowersSince, publish::bump::FIRST_VERSION},
    http::problem::Problem,
    import::packing::{self, Packed},
    package::{
        Options,
        limits::Limits,
        powers,
        refusal::{Failure, Reason},
        report::Severity,
        tree::Spool,
    },
    platform::{
        error::Error,
        words::{count, shorten},
    },
    server::DEFAULT_WORKSPACE,
    translator::{self, Package, report::Report},
};

/// The plugin, and what a publisher may say beside it.
#[derive(clap::Args)]
pub struct Subject {
    /// The plugin's folder, a .tar.gz, .tar or .zip of it, or a folder with several plugins
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// Instead of the manifest's name
    #[arg(long)]
    pub name: Option<String>,
    /// Instead of the manifest's version
    #[arg(long)]
    pub version: Option<String>,
    /// Accept a credential in a manifest, MCP configuration or .env file
    #[arg(long)]
    pub allow_credentials: bool,
}

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    subject: Subject,
    /// Fail on warnings too
    #[arg(long, value_parser = ["warnings"], value_name = "WHAT")]
    deny: Option<String>,
    /// Compare its powers with those of another version's folder or archive
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    report: Report,
    power_changes: Option<PowersSince>,
    passed: bool,
}

impl Check {
    pub fn run(self, output: Output) -> Result<ExitCode> {
        if monorepo::is_at(&self.subject)? {
            ensure!(self.against.is_none(), "--against compares one plugin; name its folder");
            return monorepo::check(&self.subject, &self.limits, |report| tally(report, self.deny.is_some()), output);
        }
        let report = self.inspect(&self.subject.path, self.subject.allow_credentials)?;
        let earlier = self.against.as_ref().map(|path| self.inspect(path, true).context("the plugin of --against"));
        let power_changes = earlier.transpose()?.map(|earlier| PowersSince {
            changes: powers::difference(&earlier.powers, &report.powers),
            since: earlier.version,
        });
        let Tally { errors, warnings, passed } = tally(&report, self.deny.is_some());
        output.show(&Checked { report, power_changes, passed }, |text, checked| {
            report::findings(text, &prefix_of(&self.subject.path), &checked.report.findings);
            report::full(text, &checked.report);
            checked.power_changes.iter().for_each(|changes| report::power_changes(text, changes));
            text.line("");
            let verdict = if passed { "Passed" } else { "Failed" };
            text.line(format!("{verdict}: {}, {}.", count(errors, "error"), count(warnings, "warning")));
        });
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn inspect(&self, path: &Path, allow_credentials: bool) -> Result<Report> {
        let options = Options { allow_credentials, ..self.subject.options() };
        Ok(inspect(&archive_of(path)?, options, &self.limits)?.report)
    }
}

impl Subject {
    pub fn options(&self) -> Options {
        Options {
            name: self.name.clone(),
            version: self.version.clone(),
            allow_credentials: self.allow_credentials,
            marketplace: DEFAULT_WORKSPACE.into(),
        }
    }
}

pub struct Tally {
    pub errors: usize,
    pub warnings: usize,
    pub passed: bool,
}

fn tally(report: &Report, denies_warnings: bool) -> Tally {
    // A credential that blocks publishing is still here only if it was allowed.
    let count = |severity| {
        report.findings.iter().filter(|finding| finding.severity == severity && !finding.blocks_publishing()).count()
    };
    let errors = count(Severity::Error);
    let warnings = count(Severity::Warning);
    Tally { errors, warnings, passed: errors == 0 && (warnings == 0 || !denies_warnings) }
}

/// As the server would. A plugin that has no version gets the one that `publish` would first give it.
pub fn inspect(mut archive: &File, options: Options, limits: &Limits) -> Result<Package> {
    archive.rewind()?;
    let within_limit = limits.check_archive(archive.metadata()?.len()).map_err(Failure::from);
    let spool = Spool::new(tempfile::tempfile()?);
    match within_limit.and_then(|()| translator::inspect(archive, spool, &options, limits)) {
        Ok(package) => Ok(package),
        Err(Failure::Refused(refusal)) if refusal.reason == Reason::MissingVersion && options.version.is_none() => {
            inspect(archive, Options { version: Some(FIRST_VERSION.into()), ..options }, limits)
        }
        Err(Failure::Refused(refusal)) => Err(Problem::from(Error::from(refusal)).into()),
        Err(Failure::Io(error)) => Err(error).context("cannot inspect the plugin"),
    }
}

/// What to put before a path inside the plugin, so that it leads there from the working directory.
pub fn prefix_of(path: &Path) -> String {
    if path.is_dir() && path != Path::new(".") { path.join("").display().to_string() } else { String::new() }
}

/// Says what it leaves out of a folder.
pub fn archive_of(path: &Path) -> Result<File> {
    let Packed { archive, ignored } = packing::archive_of(path)?;
    if !ignored.is_empty() {
        to_stderr(format!("Left out, as .gitignore says: {}", shorten(&ignored.join(", "), 200)));
    }
    Ok(archive)
}
