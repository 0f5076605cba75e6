//! Runs today's translator over a stored version, and compares the result with what is served.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io,
    sync::Arc,
};

use gix_object::Kind;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Inspection;
use crate::{
    access::{
        Registry,
        model::{Plugin, Version, Workspace},
    },
    catalog::{browse, diff::FileChange, files::Files, prepare, stored},
    clients::{
        ClientId, PerClient,
        verdict::{Correction, Status, Verdict},
    },
    git::{ObjectId, object},
    package::{
        Options,
        report::{Code, RepairKind, tidy},
        tree::FileTree,
        version::VersionNumber,
    },
    platform::{error::Result, words::shorten},
    policy::facts,
    translator::{Package, report::Report},
};

/// Only an upload shows these: the stored archive has no links, and its name and number are settled.
const FINDINGS_OF_THE_UPLOAD: [Code; 3] = [Code::BrokenLink, Code::Normalized, Code::ManifestsDisagree];

/// How a new build would differ from the one that is served.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// The known faults of the served build that it would mend, each after its client's name.
    pub mends: Vec<String>,
    /// By path. The new number in the manifests is not counted.
    pub files: Vec<ChangedFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChangedFile {
    pub path: String,
    pub change: FileChange,
}

/// A stored version, with its author's files at hand.
pub(super) struct StoredVersion<'a> {
    registry: &'a Registry,
    workspace: &'a Workspace,
    plugin: &'a Plugin,
    version: &'a Version,
    archive: Arc<File>,
    stored_report: Report,
}

impl<'a> StoredVersion<'a> {
    pub async fn open(
        registry: &'a Registry,
        workspace: &'a Workspace,
        plugin: &'a Plugin,
        version: &'a Version,
    ) -> Result<Self> {
        let archive = stored::spool(registry, stored::open_archive(registry, plugin, version).await?.content).await?;
        let stored_report = browse::report_of(&registry.db, version).await?;
        Ok(Self { registry, workspace, plugin, version, archive: Arc::new(archive), stored_report })
    }

    /// The number is stamped into the served files.
    pub async fn translate_as(&self, number: &VersionNumber) -> Result<Package> {
        let options = Options {
            name: Some(self.plugin.name.to_string()),
            version: Some(number.to_string()),
            // What was accepted once stays so. A credential is still a finding.
            allow_credentials: true,
            marketplace: self.workspace.name.clone(),
        };
        prepare::translate(self.registry, self.workspace.requester(), self.archive.clone(), options).await
    }

    /// Of a build that is just this package.
    pub fn inspection_of(&self, package: Package) -> Inspection {
        let mut report = Report { version: self.version.number.clone(), ..package.report };
        let is_of_upload = |code: &str| FINDINGS_OF_THE_UPLOAD.iter().any(|known| known.as_str() == code);
        report
            .findings
            .extend(self.stored_report.findings.iter().filter(|finding| is_of_upload(&finding.code)).cloned());
        report.findings = tidy(report.findings);
        let links = self.stored_report.changes.iter().filter(|change| change.kind == RepairKind::LinkCopied);
        report.changes.splice(..0, links.cloned());
        let facts = Some(facts::of(&report, &package.inventory));
        Inspection { report, facts, active_parts: package.active_parts, difference: None }
    }

    /// Of the build that is served, whichever translator made it.
    pub async fn inspect_served(&self) -> Result<Inspection> {
        let build = &self.version.build;
        let package = self.translate_as(&build.number).await?;
        let files =
            changed_files(self.workspace, &Files::of(self.registry, build).await?, package.served.clone()).await?;
        let built_by = sqlx::query_scalar!("select translator from builds where id = $1", build.id.0);
        let built_by = built_by.fetch_one(&self.registry.db).await? as u32;
        let faults = package.corrections.clone().map(|corrections| {
            let lacking = corrections.into_iter().filter(|correction| built_by < correction.since && !files.is_empty());
            lacking.map(|Correction { fault, .. }| fault).collect::<BTreeSet<String>>()
        });

        let mut inspection = self.inspection_of(package);
        let report = &mut inspection.report;
        report.verdicts = PerClient::from_fn(|client| match build.offered_to[client] {
            true => with_faults(report.verdicts[client].clone(), &faults[client]),
            false => self.stored_report.verdicts[client].clone(),
        });
        if !files.is_empty() {
            let mends = faults
                .named()
                .flat_map(|(client, faults)| faults.iter().map(move |fault| format!("{client}: {fault}")));
            let difference = Difference { mends: mends.collect(), files };
            self.describe_earlier_build(report, &difference);
            inspection.difference = Some(difference);
        }
        Ok(inspection)
    }

    /// Puts back what was true of the earlier build's own files.
    fn describe_earlier_build(&self, report: &mut Report, difference: &Difference) {
        let earlier = &self.stored_report;
        report.changes = earlier.changes.clone();
        report.files = earlier.files;
        report.bytes = earlier.bytes;
        let skills: BTreeMap<_, _> = earlier.contents.skills.iter().map(|skill| (&skill.path, skill)).collect();
        for skill in &mut report.contents.skills {
            let then = skills.get(&skill.path).map(|earlier| earlier.loads_in).unwrap_or_default();
            let now = skill.loads_in;
            // An earlier report says nothing of a client that came later.
            let is_in_earlier = |client: ClientId| {
                skills.values().any(|earlier| earlier.loads_in[client]) || !client.info().is_optional
            };
            skill.loads_in =
                PerClient::from_fn(|client| if is_in_earlier(client) { then[client] } else { now[client] });
        }
        let paths: Vec<&str> = difference.files.iter().map(|file| file.path.as_str()).collect();
        report.findings.push(Code::OutdatedBuild.on_plugin(format!(
            "An earlier Plugyard made what is served. This one would change {}.",
            shorten(&paths.join(", "), 300)
        )));
        report.findings = tidy(std::mem::take(&mut report.findings));
    }
}

fn with_faults(mut verdict: Verdict, faults: &BTreeSet<String>) -> Verdict {
    verdict.left_out.extend(faults.iter().map(|fault| format!("{fault} (until it is rebuilt)")));
    if verdict.status == Status::Works && !faults.is_empty() {
        verdict.status = Status::WorksInPart;
    }
    verdict
}

async fn changed_files(workspace: &Workspace, served: &Files, new: FileTree) -> Result<Vec<ChangedFile>> {
    let identify = move || {
        let identities = new.files.iter().map(|(path, &file)| {
            Ok((path.clone(), (object::hash(Kind::Blob, file.size, new.spool.open(file))?, file.executable)))
        });
        identities.collect::<io::Result<BTreeMap<String, (ObjectId, bool)>>>()
    };
    let new = prepare::WORKERS.take(workspace.requester()).await?.compute(identify).await??;
    let paths: BTreeSet<&String> = served.all().iter().map(|file| &file.path).chain(new.keys()).collect();
    let changed = paths.into_iter().filter_map(|path| {
        let change = match (served.get(path), new.get(path)) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Removed,
            (Some(old), Some(&new)) if (served.id(old), old.executable) != new => FileChange::Changed,
            _ => return None,
        };
        Some(ChangedFile { path: path.clone(), change })
    });
    Ok(changed.collect())
}
