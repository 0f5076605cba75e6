//! What `check` and `publish` do with a folder that holds several plugins.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{
    check::{self, Subject, Tally},
    output::{Output, Text},
    report,
};
use crate::{
    http::problem::Problem,
    import::{marketplace::Entry, packing, upstream::Upstream},
    package::{Options, limits::Limits, report::Finding, version::VersionNumber},
    platform::{paging::Page, words::count},
    translator::report::Report,
};

/// Whatever can be published as one plugin is one.
pub fn is_at(subject: &Subject) -> Result<bool> {
    let marketplace = subject.path.is_dir().then(|| open(subject)?.marketplace()).and_then(Result::ok);
    let is_below = |entry: &Entry| entry.is_local() && !["", "."].contains(&folder_of(entry));
    if !marketplace.is_some_and(|marketplace| marketplace.entries.iter().any(is_below)) {
        return Ok(false);
    }
    let as_one = packing::archive_of(&subject.path)
        .and_then(|packed| check::inspect(&packed.archive, subject.options(), &Limits::default()));
    let is_one = match as_one {
        Ok(_) => true,
        Err(error) => error
            .downcast_ref::<Problem>()
            .is_some_and(|problem| !SEVERAL.contains(&problem.code.as_str()) && problem.status != 413),
    };
    ensure!(
        is_one || (subject.name.is_none() && subject.version.is_none()),
        "--name and --version are for one plugin; name its folder"
    );
    Ok(!is_one)
}

/// The refusals that such a folder meets as a whole, beside those for its size.
const SEVERAL: [&str; 2] = ["several_plugins", "nothing_to_load"];

fn open(subject: &Subject) -> Result<Upstream> {
    Upstream::open(&source(subject)?)
}

/// In full, so that it is never taken for a URL.
pub fn source(subject: &Subject) -> Result<String> {
    Ok(subject.path.canonicalize()?.to_string_lossy().into())
}

fn folder_of(entry: &Entry) -> &str {
    entry.source.as_ref().map_or("", |source| source.path.trim_start_matches("./").trim_end_matches('/'))
}

#[derive(Serialize)]
struct Checked {
    name: String,
    folder: String,
    version: Option<VersionNumber>,
    findings: Vec<Finding>,
    passed: bool,
    /// Its numbers of errors and warnings, or why it cannot be published.
    message: String,
}

/// Each plugin whose files lie in the folder.
pub fn check(subject: &Subject, limits: &Limits, tally: impl Fn(&Report) -> Tally, output: Output) -> Result<ExitCode> {
    let mut upstream = open(subject)?;
    let marketplace = upstream.marketplace()?;
    let mut all = Vec::new();
    for entry in marketplace.entries.iter().filter(|entry| entry.is_local()) {
        let options = Options { name: Some(entry.name.clone()), ..subject.options() };
        let packaged = upstream.package(&marketplace, entry, &options.marketplace);
        let mut checked = Checked {
            name: entry.name.clone(),
            folder: folder_of(entry).into(),
            version: None,
            findings: Vec::new(),
            passed: false,
            message: String::new(),
        };
        match packaged.and_then(|(package, _)| check::inspect(&package.archive, options, limits)) {
            Ok(package) => {
                let Tally { errors, warnings, passed } = tally(&package.report);
                checked.passed = passed;
                checked.message = format!("{}, {}", count(errors, "error"), count(warnings, "warning"));
                checked.version = Some(package.report.version);
                checked.findings = package.report.findings;
            }
            Err(error) => {
                checked.message = format!("{error:#}");
                checked.findings = error.downcast::<Problem>().map(|problem| problem.findings).unwrap_or_default();
            }
        }
        all.push(checked);
    }
    let have_passed = all.iter().all(|checked| checked.passed);
    output.show(&Page::whole(all), |text, page| describe(text, subject, &page.items));
    Ok(if have_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(text: &mut Text, subject: &Subject, all: &[Checked]) {
    for checked in all {
        report::findings(text, &format!("{}{}/", check::prefix_of(&subject.path), checked.folder), &checked.findings);
    }
    let rows = all.iter().map(|checked| {
        let version = checked.version.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            checked.name.clone(),
            version,
            if checked.passed { "passed" } else { "failed" }.into(),
            checked.message.clone(),
        ]
    });
    text.table(["PLUGIN", "VERSION", "STATUS", "REMARKS"], rows, "");
}
