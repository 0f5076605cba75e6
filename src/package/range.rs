//! Version ranges as npm writes them, which is how Claude Code reads them.

use std::sync::LazyLock;

use regex::Regex;

const MAX_LEN: usize = 200;

#[derive(Clone)]
pub struct VersionRange(nodejs_semver::Range);

impl VersionRange {
    pub fn parse(text: &str) -> Option<Self> {
        // The library skips what it cannot read, as npm's loose mode does. Claude Code refuses it.
        static STRICT: LazyLock<Regex> = LazyLock::new(|| {
            let number = r"(?:[xX*]|0|[1-9][0-9]*)";
            let labels = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*";
            let version = format!(r"v?{number}(?:\.{number}(?:\.{number}(?:-{labels})?)?)?(?:\+{labels})?");
            let comparator = format!(r"(?:[<>]=?|=|(?:~>?|\^)=?)? *{version}");
            let set = format!(r" *(?:{version} +- +{version}|{comparator}(?: +{comparator})*)? *");
            Regex::new(&format!(r"^{set}(?:\|\|{set})*$")).expect("valid")
        });
        if text.len() > MAX_LEN || !STRICT.is_match(&text.replace(['\t', '\n'], " ")) {
            return None;
        }
        nodejs_semver::Range::parse(text).ok().map(Self)
    }

    /// Build metadata, such as a mirror's `+r.1`, does not count.
    pub fn admits(&self, version: &str) -> bool {
        nodejs_semver::Version::parse(version).is_ok_and(|version| self.0.satisfies(&version))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_to_npm() {
        for (range, inside, outside) in [
            ("^1.0.0", "1.9.0+r.2", "2.0.0"),
            ("^1.0.0", "1.0.0", "1.1.0-rc.1"),
            ("^2.0.0-0", "2.0.0-beta.1", "3.0.0"),
            ("^0.2", "0.2.9", "0.3.0"),
            ("~2.1.0", "2.1.7", "2.2.0"),
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            (">=1.0.0 <2", "1.5.0", "2.0.0"),
            ("1.0 - 1.4", "1.4.9", "1.5.0"),
            ("v1.x || >= 3", "3.1.0", "2.0.0"),
            ("*", "0.0.0", "1.0.0-rc.1"),
        ] {
            let parsed = VersionRange::parse(range).unwrap();
            assert!(parsed.admits(inside), "{range} {inside}");
            assert!(!parsed.admits(outside), "{range} {outside}");
        }
        for invalid in ["latest", ">=1.0.0, <2.0.0", "1.0.0 banana", "1.2.3.4"] {
            assert!(VersionRange::parse(invalid).is_none(), "{invalid}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_revision_is_in_the_ranges_that_its_number_is_in(text in "([~^<>=]{0,2}[0-2x](\\.[0-2*]){0,2}( | - | \\|\\| )?){1,3}") {
            if let Some(range) = VersionRange::parse(&text) {
                prop_assert_eq!(range.admits("1.1.0"), range.admits("1.1.0+r.3"));
            }
        }
    }
}
