//! From an author's archive to the tree that clients install, and the report on it. No database, no network.
//!
//! One tree serves every client: each writes its own files into it, and those keep it from reading another's, so that
//! each server and hook starts once.

mod contents;
pub mod report;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Seek};

use self::report::Report;
use crate::{
    clients::{
        PerClient,
        verdict::{Correction, Status, VerdictBuilder},
    },
    package::{
        Options, archive, checks,
        inventory::Inventory,
        limits::Limits,
        paths, powers,
        prose::ActiveParts,
        refusal::{Failure, Reason, Refusal, Result},
        report::tidy,
        served::{self, Writer},
        source::Source,
        tree::{FileTree, Spool},
    },
};

/// Raise it with every change to what is served or reported. Servers then inspect what they have stored again, and
/// `plugyard rebuild` offers the new translation.
pub const REVISION: u32 = 3;
pub const FIRST_WITH_INVENTORY: u32 = 3;

pub struct Package {
    /// The author's files.
    pub source: FileTree,
    /// What clients install.
    pub served: FileTree,
    pub report: Report,
    pub active_parts: ActiveParts,
    pub inventory: Inventory,
    pub corrections: PerClient<Vec<Correction>>,
}

/// The one function behind publishing, dry runs and `plugyard check`.
pub fn inspect(archive: impl Read + Seek, spool: Spool, options: &Options, limits: &Limits) -> Result<Package> {
    examine(archive, spool, options, limits).or_else(|failure| {
        let Failure::Refused(refusal) = failure else { return Err(failure) };
        let (message, findings) = checks::credentials::redact((refusal.message, refusal.findings))?;
        Err(Refusal { message, findings, ..refusal }.into())
    })
}

fn examine(archive: impl Read + Seek, spool: Spool, options: &Options, limits: &Limits) -> Result<Package> {
    let archive::Unpacked { tree: author_files, mut repairs, mut findings } = archive::unpack(archive, spool, limits)?;
    let mut tree = author_files.clone();
    served::repair_files(&mut tree, &mut repairs)?;
    let source = Source::read(&tree, options, limits, &mut findings)?;
    checks::run(&source, &author_files, &mut findings)?;
    let verdicts = translate(&source, &mut Writer { tree: &mut tree, repairs: &mut repairs }, &options.marketplace)?;
    let corrections = checks::credentials::redact(PerClient::from_fn(|client| verdicts[client].corrections.clone()))?;
    let verdicts = verdicts.map(VerdictBuilder::finish);
    paths::check_collisions(tree.files.keys())?;
    if verdicts.iter().all(|(_, verdict)| verdict.status == Status::DoesNotLoad) {
        return Err(source.nothing_to_load(findings).into());
    }

    let mut powers = powers::of(&source, &tree)?;
    let inventory = Inventory::of(&source, &author_files, &powers, &mut findings)?;
    let active_parts = ActiveParts::of(&source, &author_files, &powers, &inventory)?;
    powers.extend(inventory.powers());
    powers.sort_by_key(|power| power.kind);
    let findings = tidy(findings);
    let report = checks::credentials::redact(Report {
        contents: contents::of(&source, &tree)?,
        powers,
        layouts: source.manifests.layouts(),
        name: source.name,
        version: source.version,
        about: source.about,
        verdicts,
        findings,
        changes: repairs,
        files: tree.files.len() as u64,
        bytes: tree.size(),
    })?;
    if !options.allow_credentials
        && let Some(first) = report.findings.iter().find(|finding| finding.blocks_publishing())
    {
        let mut refusal = Reason::Credential.because(format!(
            "{}: {} Revoke it and read it from an environment variable instead. If it is meant to be shared, \
             publish with ?allow_credentials=true (--allow-credentials).",
            first.place(),
            first.message
        ));
        refusal.findings = report.findings;
        return Err(refusal.into());
    }
    Ok(Package { source: author_files, served: tree, report, active_parts, inventory, corrections })
}

fn translate(source: &Source, writer: &mut Writer, marketplace: &str) -> io::Result<PerClient<VerdictBuilder>> {
    // A client's parser might accept what ours did not, and run what the report does not show.
    for path in &source.unreadable {
        writer.remove(path);
    }
    let verdicts = PerClient::try_from_fn(|client| client.translate(source, writer, marketplace))?;

    let skill_files =
        source.skills.all.iter().flat_map(|skill| [skill.path(), paths::join(&skill.folder, "agents/openai.yaml")]);
    let prompts = source.parts.commands.iter().chain(&source.parts.agents).map(|prompt| prompt.path.clone());
    for path in skill_files.chain(prompts).chain(source.parsed.iter().cloned()) {
        writer.reencode(&path)?;
    }
    Ok(verdicts)
}
