//! An inspection's report, for a terminal.

use bytesize::ByteSize;

use super::output::Text;
use crate::{
    catalog::browse::PowersSince,
    package::{
        powers::{Power, PowerChanges},
        report::Finding,
    },
    platform::words::{count, shorten, wire_name},
    translator::report::{Contents, Report},
};

/// Of a list that a large plugin makes long. `--json` has all.
const MOST_SHOWN: usize = 20;

/// As compilers write them, so that editors and CI can link to the place. `folder` ends in a slash or is empty.
pub fn findings(text: &mut Text, folder: &str, findings: &[Finding]) {
    for finding in findings {
        let place = if finding.path.is_some() { format!("{folder}{}: ", finding.place()) } else { String::new() };
        text.line(format!("{place}{}[{}]: {}", wire_name(finding.severity), finding.code, finding.message));
        text.line(format!("  fix: {}", finding.fix));
    }
    if !findings.is_empty() {
        text.line("");
    }
}

/// What the plugin holds, what each client gets of it, and what it can do.
pub fn brief(text: &mut Text, report: &Report) {
    let size = format!("{}, {}", count(report.files as usize, "file"), ByteSize(report.bytes));
    text.line(format!("{} {}: {} ({size})", report.name, report.version, holdings(&report.contents)));
    for (client, verdict) in report.verdicts.named() {
        text.line(format!("  {:<12} {}", format!("{client}:"), verdict.status.in_words()));
        verdict.left_out.iter().for_each(|part| text.line(format!("    left out: {part}")));
        verdict.notes.iter().for_each(|note| text.line(format!("    note: {note}")));
    }
    section(text, "Powers", report.powers.iter().map(power));
}

pub fn full(text: &mut Text, report: &Report) {
    brief(text, report);
    let skills = report.contents.skills.iter().map(|skill| {
        let cost = match skill.list_tokens {
            0 => "not in Codex's skill list".into(),
            tokens => {
                format!("{tokens} tokens in Codex's skill list ({} without its description)", skill.list_tokens_bare)
            }
        };
        format!("{}: {cost}; {} when used", skill.name, ByteSize(skill.body_bytes))
    });
    section(text, "Skills", skills);
    let changes = report.changes.iter().map(|change| format!("{}: {}", change.path, change.kind.in_words()));
    section(text, "Served differently", changes);
}

pub fn power_changes(text: &mut Text, PowersSince { since, changes }: &PowersSince) {
    if changes.added.is_empty() && changes.removed.is_empty() {
        text.line("");
        return text.line(format!("Its powers are those of {since}."));
    }
    section(text, &format!("New since {since}"), changes.added.iter().map(power));
    section(text, &format!("Gone since {since}"), changes.removed.iter().map(power));
}

/// Nothing is cut short: a reviewer decides by this.
pub fn all_power_changes(text: &mut Text, changes: &PowerChanges) {
    for (title, powers) in [("New powers", &changes.added), ("Powers that are gone", &changes.removed)] {
        text.line(format!("{title}:{}", if powers.is_empty() { " none" } else { "" }));
        powers.iter().for_each(|each| text.line(format!("  {}", in_at_most(each, usize::MAX))));
    }
}

fn power(power: &Power) -> String {
    in_at_most(power, 200)
}

fn in_at_most(power: &Power, characters: usize) -> String {
    let mut line = power.in_words();
    if !power.detail.is_empty() {
        line += &format!(": {}", shorten(&power.detail, characters));
    }
    if !power.variables.is_empty() {
        line += &format!(" (reads {})", power.variables.join(", "));
    }
    line
}

fn holdings(contents: &Contents) -> String {
    let parts = [
        (contents.skills.len(), "skill"),
        (contents.commands.len(), "command"),
        (contents.agents.len(), "agent"),
        (contents.hooks.len(), "hook event"),
        (contents.mcp_servers.len(), "MCP server"),
        (contents.apps.len(), "app"),
    ];
    let held: Vec<String> =
        parts.into_iter().filter(|part| part.0 > 0).map(|(number, noun)| count(number, noun)).collect();
    if held.is_empty() { "client settings".into() } else { held.join(", ") }
}

pub fn section(text: &mut Text, title: &str, lines: impl ExactSizeIterator<Item = String>) {
    let total = lines.len();
    if total > 0 {
        text.line("");
        text.line(format!("{title}:"));
    }
    lines.take(MOST_SHOWN).for_each(|line| text.line(format!("  {line}")));
    if total > MOST_SHOWN {
        text.line(format!("  and {} more, which --json lists", total - MOST_SHOWN));
    }
}
