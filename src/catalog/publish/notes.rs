//! A version's release notes: its publisher's, or its section of the changelog.

use pulldown_cmark::{Event, Parser, Tag};

use super::PublishOptions;
use crate::{
    catalog::prepare::Inspected,
    package::{checks::credentials::redact, version::VersionNumber},
    platform::error::Result,
};

/// They travel in a URL, which proxies limit.
pub const LONGEST: usize = 2000;
const LONGEST_SECTION: usize = 20_000;
const CHANGELOGS: [&str; 5] = ["changelog.md", "changes.md", "history.md", "release-notes.md", "release_notes.md"];

pub(super) fn of(options: &PublishOptions, inspected: &Inspected) -> Result<Option<String>> {
    let files = &inspected.served;
    let changelog = files.files.keys().find(|path| CHANGELOGS.contains(&path.to_lowercase().as_str()));
    let notes = match (&options.notes, changelog) {
        (Some(given), _) => Some(given.clone()),
        (None, Some(path)) => {
            files.text(path)?.and_then(|text| section(&text, &inspected.report.version, options.bump.is_some()))
        }
        (None, None) => None,
    };
    let notes = notes.map(|notes| {
        notes.replace("\r\n", "\n").replace('\0', "").trim().chars().take(LONGEST_SECTION).collect::<String>()
    });
    Ok(redact(notes.filter(|notes| !notes.is_empty()))?)
}

/// An author who leaves the number to the server cannot have written it, so then "Unreleased" will do.
fn section(changelog: &str, version: &VersionNumber, takes_unreleased: bool) -> Option<String> {
    let mut headings = Vec::new();
    for (event, place) in Parser::new(changelog).into_offset_iter() {
        if let Event::Start(Tag::Heading { level, .. }) = event {
            headings.push((level, place));
        }
    }
    let position = |is_wanted: &dyn Fn(&str) -> bool| {
        headings.iter().position(|(_, place)| {
            // A link's target, such as a comparison, names other versions too.
            let title = changelog[place.clone()].split("](").next().unwrap_or_default();
            title.split(|c: char| !c.is_alphanumeric() && !".-+".contains(c)).any(is_wanted)
        })
    };
    let number = version.to_string();
    let own = position(&|word| word.trim_start_matches(['v', 'V']) == number);
    let at = own.or_else(|| position(&|word| takes_unreleased && word.eq_ignore_ascii_case("unreleased")))?;
    let (level, heading) = &headings[at];
    let end =
        headings[at + 1..].iter().find(|(later, _)| later <= level).map_or(changelog.len(), |(_, place)| place.start);
    changelog.get(heading.end..end).map(Into::into)
}

#[test]
fn a_versions_section_is_found_as_changelogs_write_it() {
    let version = VersionNumber::parse("1.2.0").unwrap();
    let notes = |heading: &str, takes_unreleased| {
        let later = "## [1.2.0-rc.1](https://example.com/1.2.0)\nLater\n";
        let changelog = format!("# Changes\n{later}\n{heading}\n### Fixed\n```\n# It\n```\n## 1.1.0\nEarlier");
        section(&changelog, &version, takes_unreleased).map(|text| text.trim().to_owned())
    };
    for heading in ["## 1.2.0", "## [1.2.0] - 2030-01-31", "## v1.2.0 (2030-01-31)", "Version 1.2.0\n---"] {
        assert_eq!(notes(heading, false).as_deref(), Some("### Fixed\n```\n# It\n```"), "{heading}");
    }
    assert_eq!((notes("## Unreleased", false), notes("## [Unreleased]", true).is_some()), (None, true));
}
