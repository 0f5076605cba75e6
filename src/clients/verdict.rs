//! Whether a plugin works in a client, and what that client does not get.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    package::source::{
        Source,
        dialect::PerDialect,
        imports::{Importer, Language, MissingPackages},
    },
    platform::words::shorten,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    pub status: Status,
    /// The parts that this client does not get, each with its reason.
    pub left_out: Vec<String>,
    /// What behaves differently in this client.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Works,
    WorksInPart,
    #[default]
    DoesNotLoad,
}

impl Status {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Works => "works",
            Self::WorksInPart => "works in part",
            Self::DoesNotLoad => "does not load",
        }
    }
}

/// A fault of earlier translations, which is how the verdict of a build that one of them made stays true.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Correction {
    /// The first revision of the translator without it.
    pub since: u32,
    /// As a line of [`Verdict::left_out`].
    pub fault: String,
}

/// What one client gets, gathered while its files are written.
#[derive(Default)]
pub struct VerdictBuilder {
    pub loaded: usize,
    pub left_out: Vec<String>,
    pub notes: Vec<String>,
    pub corrections: Vec<Correction>,
}

impl VerdictBuilder {
    /// Reports `names` as left out, as in "commands (a, b): why".
    pub fn leave_out<'a>(&mut self, kind: &str, names: impl IntoIterator<Item = &'a str>, why: &str) {
        self.left_out.extend(left_out_line(kind, names, why));
    }

    /// Notes that this translation mends a fault which builds by a translator older than `since` have.
    pub fn corrected(&mut self, since: u32, fault: impl Into<String>) {
        self.corrections.push(Correction { since, fault: fault.into() });
    }

    /// The same, with the fault in the form that [`Self::leave_out`] takes.
    pub fn corrected_for<'a>(&mut self, since: u32, kind: &str, names: impl IntoIterator<Item = &'a str>, why: &str) {
        if let Some(fault) = left_out_line(kind, names, why) {
            self.corrected(since, fault);
        }
    }

    pub fn count_skills(&mut self, source: &Source, of_client: impl Fn(PerDialect<bool>) -> bool) {
        let skills = &source.skills.all;
        self.loaded += skills.iter().filter(|skill| of_client(skill.loads_in())).count();
        let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
        for skill in skills.iter().filter(|skill| of_client(skill.found_by)) {
            if let Some(fault) = skill.fault.as_ref().filter(|fault| of_client(fault.stops())) {
                by_reason.entry(fault.reason()).or_default().push(&skill.name);
            }
        }
        for (reason, names) in by_reason {
            self.leave_out("skills", names, reason);
        }
        let unseen = skills.iter().filter(|skill| !of_client(skill.found_by));
        self.leave_out("skills", unseen.map(|skill| skill.name.as_str()), "they lie where only another client looks");
        self.leave_out("files", source.unreadable.iter().map(String::as_str), "they are not valid JSON");
        self.leave_out(
            "entries",
            source.malformed.iter().map(String::as_str),
            "they are not in a form that clients read",
        );
    }

    /// Reports hooks and servers whose packages this client does not install.
    pub fn lacks_packages<'a>(&mut self, all: impl Iterator<Item = &'a MissingPackages>) {
        for missing in all {
            let kind = match missing.importer {
                Importer::Hook => "hooks",
                Importer::Server => "MCP servers",
            };
            match missing.language {
                Language::JavaScript => {
                    self.leave_out(kind, [missing.name.as_str()], "they import npm packages that are not installed");
                }
                // Unlike Node.js, Python finds what the user has installed for all projects.
                Language::Python => self.notes.push(format!(
                    "Its {kind} start only where the user has installed the Python packages that they import."
                )),
            }
        }
    }

    pub fn finish(mut self) -> Verdict {
        let status = match (self.loaded, self.left_out.is_empty()) {
            (0, _) => Status::DoesNotLoad,
            (_, true) => Status::Works,
            (_, false) => Status::WorksInPart,
        };
        for lines in [&mut self.left_out, &mut self.notes] {
            lines.sort();
            lines.dedup();
        }
        Verdict { status, left_out: self.left_out, notes: self.notes }
    }
}

fn left_out_line<'a>(kind: &str, names: impl IntoIterator<Item = &'a str>, why: &str) -> Option<String> {
    let names: Vec<&str> = names.into_iter().collect();
    (!names.is_empty()).then(|| format!("{kind} ({}): {why}", shorten(&names.join(", "), 200)))
}
