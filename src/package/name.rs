//! Plugin names that are safe in both clients, in URLs and in git tags.

use std::{borrow::Borrow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::refusal::{Reason, Refusal};

const MAX_LEN: usize = 64;

/// Lowercase letters and digits, in words joined by single hyphens (`--` separates a tag's parts).
pub fn is_slug(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    text.len() <= MAX_LEN && text.split('-').all(is_word)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String)]
pub struct PluginName(Arc<str>);

impl PluginName {
    /// Accepts the spellings that manifests really have: `My Plugin`, `my_plugin`, `example.com`.
    pub fn lenient(raw: &str) -> Result<Self, Refusal> {
        let lowercase = raw.to_ascii_lowercase();
        let words: Vec<&str> = lowercase.split([' ', '_', '.', '-']).filter(|word| !word.is_empty()).collect();
        let slug = words.join("-");
        if is_slug(&slug) { Ok(Self(slug.into())) } else { Err(invalid(raw)) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PluginName {
    type Error = Refusal;

    fn try_from(raw: String) -> Result<Self, Refusal> {
        if is_slug(&raw) { Ok(Self(raw.into())) } else { Err(invalid(&raw)) }
    }
}

fn invalid(raw: &str) -> Refusal {
    Reason::InvalidName.because(format!(
        "{:?} cannot name a plugin. Use 1 to {MAX_LEN} letters (a-z), digits and hyphens, in the manifest or with ?name= (--name).",
        &raw[..raw.floor_char_boundary(80)]
    ))
}

impl Borrow<str> for PluginName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PluginName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_become_slugs() {
        for (raw, slug) in
            [("My Plugin", "my-plugin"), ("a__b", "a-b"), ("example.com", "example-com"), ("a--b", "a-b")]
        {
            assert_eq!(PluginName::lenient(raw).unwrap().as_str(), slug);
        }
    }

    #[test]
    fn other_names_are_refused() {
        for raw in ["", "..", "a/b", "../a", "é", "@scope/a", "<b>", &"a".repeat(65)] {
            assert_eq!(PluginName::lenient(raw).unwrap_err().reason, Reason::InvalidName, "{raw}");
        }
    }
}
