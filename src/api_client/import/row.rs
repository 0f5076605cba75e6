//! What an import says of one plugin.

use serde::Serialize;

use crate::{
    access::model::VersionState,
    catalog::publish::{Outcome, Publication, UnmetDependency},
    clients::verdict,
    package::report::{Code, Finding, Severity},
    platform::words::{count, wire_name},
};

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub version: Option<String>,
    pub status: Status,
    pub message: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Published,
    Unchanged,
    Failed,
}

impl Row {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), version: None, status: Status::Failed, message: String::new(), warnings: Vec::new() }
    }

    pub(super) fn remark(&mut self, remark: impl AsRef<str>) {
        if !self.message.is_empty() {
            self.message.truncate(self.message.trim_end_matches('.').len());
            self.message += "; ";
        }
        self.message += remark.as_ref();
    }

    pub(super) fn fail(&mut self, reason: impl AsRef<str>) {
        self.status = Status::Failed;
        self.remark(reason);
    }

    pub(super) fn succeed(&mut self, publication: &Publication) {
        let Publication { outcome, report, channel, state, .. } = publication;
        self.name = report.name.to_string();
        self.version = Some(report.version.to_string());
        self.status = if *outcome == Outcome::Unchanged { Status::Unchanged } else { Status::Published };

        for (client, verdict) in report.verdicts.named().filter(|(_, each)| each.status != verdict::Status::Works) {
            self.remark(format!("{} in {client}", verdict.status.in_words()));
        }
        let is_foreign = |finding: &Finding| finding.code == Code::ForeignDependency.as_str();
        let is_unmet = |finding: &Finding| UnmetDependency::CODES.iter().any(|code| finding.code == code.as_str());
        let grave = report.findings.iter().filter(|finding| finding.severity < Severity::Note);
        let counted = grave.filter(|finding| !is_unmet(finding)).count();
        if counted > 0 {
            self.remark(count(counted, "finding"));
        }
        if *state != VersionState::Released {
            self.remark(wire_name(state));
        } else if *outcome != Outcome::Unchanged && channel.is_none() {
            self.remark(if report.version.is_prerelease() {
                "on no channel"
            } else {
                "stable stays on a higher version"
            });
        }
        publication.rules.iter().for_each(|matched| self.remark(matched.in_words()));
        for finding in report.findings.iter().filter(|finding| is_foreign(finding)) {
            self.remark(&finding.message);
        }
    }
}
