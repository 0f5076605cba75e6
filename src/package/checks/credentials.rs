//! Credentials, known by their vendors' formats. Generic patterns flag one real plugin in six.

use std::{collections::HashSet, io, sync::LazyLock};

use regex::{Captures, Regex};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::Lines;
use crate::package::{
    paths,
    report::{Code, Finding},
};

const FORMATS: [(&str, &str); 19] = [
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,}"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z2-7]{16}(?-u:\b)"),
    ("an Anthropic key", r"sk-ant-[a-z]{3,6}[0-9]{2}-[A-Za-z0-9_-]{40,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}"),
    ("a Slack token", r"xox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{20,}|xapp-1-[A-Za-z0-9-]{40,}"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T[A-Z0-9]{8,}/B[A-Z0-9]{8,}/[A-Za-z0-9]{24}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{24,}"),
    ("a Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    ("a Google OAuth secret", r"GOCSPX-[A-Za-z0-9_-]{28}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"pypi-AgEIcHlwaS5vcmc[A-Za-z0-9_-]{50,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34}(?-u:\b)"),
    ("a SendGrid key", r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}"),
    ("a Linear key", r"lin_api_[A-Za-z0-9]{40}"),
    ("a Sentry token", r"sntry[su]_[A-Za-z0-9+/=_]{60,}"),
    ("an Atlassian token", r"ATATT3[A-Za-z0-9_=-]{100,}"),
    ("a Plugyard token", r"plugyard_[0-9a-f]{64}"),
    ("a private key", r"BEGIN [A-Z ]*PRIVATE KEY-----(?:\\[rn]|\s)+[A-Za-z0-9+/]{60}(?:[A-Za-z0-9+/=\s]|\\[rn])*"),
];

/// One group for each format, in order.
static ANY_FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<String> = FORMATS.iter().map(|(_, pattern)| format!("({pattern})")).collect();
    Regex::new(&format!(r"(?-u:\b)(?:{})", groups.join("|"))).expect("valid")
});

/// No vendor's format, so it never blocks, and counts only in configuration.
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(://[^\s:/@"]+:)([^\s@/"${}<>]{8,})@"#).expect("valid"));

const MOST_PER_FILE: usize = 20;

pub(super) fn check(path: &str, text: &str, is_configuration: bool, findings: &mut Vec<Finding>) {
    let name = paths::file_name(path);
    let is_env_file = name == ".env" || name.starts_with(".env.") || name.ends_with(".env");
    let is_manifest = ["plugin.json", "mcp.json", ".mcp.json"].contains(&name);
    let code = if is_configuration || is_env_file || is_manifest { Code::Credential } else { Code::PossibleCredential };
    let is_real = |found: &Captures| looks_live(&found[2]) && found[2].contains(|c: char| c.is_ascii_digit());
    if code == Code::Credential
        && let Some(found) = URL_PASSWORD.captures_iter(text).find(is_real)
    {
        let finding = Code::PossibleCredential
            .at(path, "This URL holds a password, which everyone who gets the plugin could read.");
        findings.push(finding.on_line(Lines::of(text).at(found.get_match().start())));
    }
    let mut lines = Lines::of(text);
    for found in ANY_FORMAT.captures_iter(text).filter(|found| looks_live(&found[0])).take(MOST_PER_FILE) {
        let vendor = FORMATS.iter().zip(found.iter().skip(1)).find_map(|((vendor, _), group)| group.map(|_| *vendor));
        let message = format!(
            "This looks like {}, which everyone who gets the plugin could read.",
            vendor.unwrap_or("a credential")
        );
        findings.push(code.at(path, message).on_line(lines.at(found.get_match().start())));
    }
}

/// Documentation shows keys of the right shape, made of a word or of few characters.
fn looks_live(candidate: &str) -> bool {
    let lowercase = candidate.to_ascii_lowercase();
    let is_placeholder = candidate.len() < 200
        && ["example", "xxxxx", "your", "placeholder", "0000000", "a1b2c3"].iter().any(|word| lowercase.contains(word));
    let tail: HashSet<u8> = candidate.bytes().rev().take(32).collect();
    !is_placeholder && tail.len() > 7
}

/// A report quotes commands and URLs, which must not carry a credential into pages and logs.
pub fn redact<T: Serialize + DeserializeOwned>(report: T) -> io::Result<T> {
    fn walk(value: &mut Value) {
        match value {
            Value::String(text) => *text = redact_text(text),
            Value::Array(items) => items.iter_mut().for_each(walk),
            Value::Object(fields) => fields.values_mut().for_each(walk),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(report)?;
    walk(&mut value);
    Ok(serde_json::from_value(value)?)
}

fn redact_text(text: &str) -> String {
    // Lowercase and without brackets, so that a name or version that held one stays valid.
    ANY_FORMAT
        .replace_all(&URL_PASSWORD.replace_all(text, "${1}redacted@"), |found: &Captures| {
            if looks_live(&found[0]) { "redacted".into() } else { found[0].to_owned() }
        })
        .into_owned()
}
