//! Version numbers: semver, read leniently.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::refusal::{Reason, Refusal};

const MAX_LEN: usize = 64;

/// Ordered as semver says, and then by build metadata, so `1.0.0 < 1.0.0+r.2 < 1.0.0+r.10`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct VersionNumber(Arc<semver::Version>);

impl VersionNumber {
    /// Also reads `v1.2` (as 1.2.0), `2026-01-05` (2026.1.5), `1.0rc1` (1.0.0-rc1) and `6.1.1.1` (6.1.1+1).
    pub fn parse(raw: &str) -> Result<Self, Refusal> {
        let text = raw.trim();
        (semver::Version::parse(text).ok())
            .or_else(|| coerce(text))
            .map(|version| Self(Arc::new(version)))
            .filter(Self::fits_urls_and_refs)
            .ok_or_else(|| {
                Reason::InvalidVersion.because(format!(
                    "{:?} cannot be a version. Use a number such as 1.2.0, of at most {MAX_LEN} characters and not \
                     ending in .lock or .git, in the manifest or with ?version= (--version).",
                    &raw[..raw.floor_char_boundary(80)]
                ))
            })
    }

    fn fits_urls_and_refs(&self) -> bool {
        let key = self.key();
        key.len() <= MAX_LEN && !key.ends_with(".lock") && !key.ends_with(".git")
    }

    /// Two numbers with one key would share a folder in Claude Code's cache.
    pub fn key(&self) -> String {
        self.to_string().to_ascii_lowercase().replace('+', "-")
    }

    /// Whether a client means this version by a name. Claude Code adds 12 digits of the commit to a dependency's.
    pub fn is_known_as(&self, name: &str) -> bool {
        let is_commit = |rest: &str| rest.len() == 12 && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let name = name.to_ascii_lowercase().replace('+', "-");
        name.strip_prefix(&self.key())
            .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('-').is_some_and(is_commit))
    }

    /// Major, minor and patch.
    pub fn parts(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// The number of a mirror's copy, where upstream changed the content and kept the number: `1.2.0+r.2`.
    pub fn with_revision(&self, revision: u32) -> Result<Self, Refusal> {
        Self::parse(&format!("{}{revision}", self.metadata_prefix('r')))
    }

    /// The number of a later build. Claude Code never takes one number twice.
    pub fn with_build(&self, build: usize) -> Result<Self, Refusal> {
        Self::parse(&format!("{}{build}", self.metadata_prefix('b')))
    }

    /// `N` if this is `base` with that revision, and 0 if it is `base` itself.
    pub fn revision_of(&self, base: &Self) -> Option<u32> {
        if self == base {
            return Some(0);
        }
        self.to_string().strip_prefix(&base.metadata_prefix('r'))?.parse().ok().filter(|&revision| revision < u32::MAX)
    }

    fn metadata_prefix(&self, letter: char) -> String {
        format!("{self}{}{letter}.", if self.0.build.is_empty() { '+' } else { '.' })
    }
}

fn coerce(text: &str) -> Option<semver::Version> {
    static LOOSE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[vV]?([0-9]+(?:\.[0-9]+)*)(?:(?:-|[._]?(?<letter>[A-Za-z]))(?<pre>[^+]*))?(?:\+(?<build>.+))?$")
            .expect("valid")
    });
    static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([0-9]{4})-([0-9]{2})-([0-9]{2})$").expect("valid"));
    // A commit's id has no order, so it must not pass for a number with a suffix.
    let is_commit =
        text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) && text.parse::<u128>().is_err();
    let text = DATE.replace(text, "$1.$2.$3");
    let parts = LOOSE.captures(&text).filter(|_| !is_commit)?;
    let part = |name| parts.name(name).map_or("", |found| found.as_str());
    let mut numbers = parts[1].split('.');
    let mut number = || numbers.next().unwrap_or("0").parse().ok();
    let mut version = semver::Version::new(number()?, number()?, number()?);
    version.pre = format!("{}{}", part("letter"), part("pre")).parse().ok()?;
    let build: Vec<&str> = numbers.chain([part("build")]).filter(|part| !part.is_empty()).collect();
    version.build = build.join(".").parse().ok()?;
    Some(version)
}

impl TryFrom<String> for VersionNumber {
    type Error = Refusal;

    fn try_from(raw: String) -> Result<Self, Refusal> {
        Self::parse(&raw)
    }
}

impl From<VersionNumber> for String {
    fn from(number: VersionNumber) -> Self {
        number.to_string()
    }
}

impl fmt::Display for VersionNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn number(raw: &str) -> VersionNumber {
        VersionNumber::parse(raw).unwrap()
    }

    #[test]
    fn loose_numbers_become_semver() {
        let cases = [
            ("v1.2", "1.2.0"),
            ("3", "3.0.0"),
            (" 1.2.3\n", "1.2.3"),
            ("2026.01.05", "2026.1.5"),
            ("2026-01-15", "2026.1.15"),
            ("20260115", "20260115.0.0"),
            ("1.0rc1", "1.0.0-rc1"),
            ("1.0.0.dev2", "1.0.0-dev2"),
            ("v2.0.0-beta.1+x", "2.0.0-beta.1+x"),
            ("6.1.1.1", "6.1.1+1"),
        ];
        for (raw, semver) in cases {
            assert_eq!(number(raw).to_string(), semver);
        }
    }

    #[test]
    fn what_is_no_number_or_breaks_a_url_is_refused() {
        for raw in ["", "latest", "3fa85f6", "1.0.0-a.lock", "1.0.0+x.GIT", "1.0.0/../2", "1.0.0-a b"] {
            assert!(VersionNumber::parse(raw).is_err(), "{raw}");
        }
    }

    #[test]
    fn revisions_sort_by_their_number() {
        let ascending = ["1.0.0-rc.1", "1.0.0", "1.0.0+r.2", "1.0.0+r.10", "1.0.1"].map(number);
        assert!(ascending.windows(2).all(|pair| pair[0] < pair[1]));
        assert_eq!(number("1.2.0+R2").key(), number("1.2.0-r2").key());
    }

    #[test]
    fn a_revision_knows_its_base() {
        for (base, second) in [("1.0.0", "1.0.0+r.2"), ("6.1.1.1", "6.1.1+1.r.2")] {
            assert_eq!(number(base).with_revision(2).unwrap(), number(second));
            assert_eq!(number(second).revision_of(&number(base)), Some(2));
            assert_eq!(number(second).revision_of(&number("1.0.1")), None);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn an_accepted_number_reads_back_and_makes_a_valid_tag(raw in "v?[0-9]{1,2}[0-9a-cklo.+_-]{0,12}") {
            if let Ok(parsed) = VersionNumber::parse(&raw) {
                prop_assert_eq!(&number(&parsed.to_string()), &parsed);
                let tag = format!("notes--v{parsed}");
                prop_assert!(gix_validate::tag::name(tag.as_str().into()).is_ok());
            }
        }
    }
}
