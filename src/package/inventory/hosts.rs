//! Finds the hosts in a text.

use std::sync::LazyLock;

use regex::Regex;
use url::Host;

use super::{Found, Name, pattern};

/// As JSON may write it too, with `\/`.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    let schemes = r"(?i-u:https?|wss?|ftps?|ssh|git|tcp|grpcs?|postgres(?:ql)?|mysql|rediss?|mongodb(?:\+srv)?)";
    let host = r#"\[[0-9a-fA-F:.]+\]|[^\x00-\x24\x26-\x2c/:-@\[-^`{-\x7f]+"#;
    pattern(&format!(r#"(?:{schemes}:(?:\\?/){{2}}(?:[^\s/@"'`<>]+@)?|git@|/dev/(?:tcp|udp)/)({host})"#))
});

/// Most dotted words are file names and code, so a bare name needs an ending that those rarely have.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"[a-z0-9][a-z0-9-]*\.";
    let plain = format!("(?:{label})+(?:com|net|org|edu|gov|xyz|example|internal)");
    let doubtful = format!("(?:{label}){{2,}}(?:io|ai|dev|app|co|cloud|ru|cn|uk|de|tech|site|top)");
    let with_path = format!("(?:{label})+(?:io|ai|dev|app|co|cloud|ru|cn|uk|de|tech|site|top|sh|ly|me|gg|so)/");
    pattern(&format!(r"(?-u)\b(?:{with_path}|(?:{plain}|{doubtful})\b)"))
});

pub(super) fn read(text: &str, found: &mut Found) {
    for url in IN_URL.captures_iter(text) {
        let host = url.get(1).expect("it is not optional");
        // Text in other scripts follows a URL without a space.
        let names = [host.as_str(), host.as_str().split(|c: char| !c.is_ascii()).next().unwrap_or_default()];
        if let Some(name) = names.into_iter().find_map(normalize) {
            found.name(Name::Host(name), host.start());
        }
    }
    for bare in BARE.find_iter(text) {
        let before = &text[..bare.start()];
        // An accented letter belongs to the name. Scripts without case put no space before one.
        let is_part_of_more = before.ends_with(['@', '.', '/', '%', '_'])
            || before.ends_with(|c: char| c.is_lowercase() || c.is_uppercase())
            || (!bare.as_str().ends_with('/') && continues(&text[bare.end()..]));
        if let Some(name) = normalize(bare.as_str().trim_end_matches('/')).filter(|_| !is_part_of_more) {
            found.name(Name::Host(name), bare.start());
        }
    }
}

fn continues(after: &str) -> bool {
    let has_further_label = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    has_further_label || after.starts_with(['(', '-'])
}

/// As a resolver would be asked for it: in lowercase and ASCII, and an address in its usual form.
pub fn normalize(written: &str) -> Option<String> {
    let written = written.trim_matches('.');
    if written.len() > 253 {
        return None;
    }
    match Host::parse(written).ok()? {
        Host::Domain(name) => {
            let is_label = |label: &str| {
                !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            };
            let is_valid = name.len() <= 253 && name.split('.').all(is_label);
            (is_valid && (name.contains('.') || name == "localhost")).then_some(name)
        }
        address => Some(address.to_string()),
    }
}

/// Of a URL, with or without its scheme.
pub(super) fn of_address(address: &str) -> Option<String> {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next()?;
    normalize(authority.rsplit('@').next()?.split(':').next()?)
}
