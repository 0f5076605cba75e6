//! Rules about a file's characters.

use std::sync::LazyLock;

use regex::Regex;

use super::Lines;
use crate::package::report::{Code, Finding};

pub(super) fn check(path: &str, text: &str, is_configuration: bool, is_script: bool, findings: &mut Vec<Finding>) {
    let mut report = |code: Code, offset: usize, message: String| {
        findings.push(code.at(path, message).on_line(Lines::of(text).at(offset)))
    };
    let is_prose =
        [".md", ".markdown", ".mdx", ".txt"].iter().any(|extension| path.to_lowercase().ends_with(extension));
    let is_shell = [".sh", ".bash", ".zsh"].iter().any(|extension| path.ends_with(extension));
    if let Some(offset) = text.find("\r\n").filter(|_| is_script || is_shell) {
        let outcome = if is_script { "It is served with LF" } else { "A shell will fail on them" };
        report(Code::CrlfScript, offset, format!("This script has CRLF line ends. {outcome}."));
    }
    if let Some((offset, character)) =
        first_invisible(text).filter(|_| is_configuration || is_script || is_shell || is_prose)
    {
        report(
            Code::InvisibleUnicode,
            offset,
            format!(
                "The invisible character U+{:04X} can hide text from a reviewer that the model still reads.",
                u32::from(character)
            ),
        );
    }
    if (is_configuration || is_script || is_shell || path.ends_with("SKILL.md"))
        && let Some(found) = first_home_path(text)
    {
        report(
            Code::AbsolutePath,
            found.start(),
            format!("The path {} exists only on its author's machine.", found.as_str()),
        );
    }
}

/// Joiners, direction marks and the tags of a flag have honest uses in emoji and in many scripts.
fn first_invisible(text: &str) -> Option<(usize, char)> {
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
        let flag = r"\x{1F3F4}[\x{E0030}-\x{E007A}]{4,7}\x{E007F}";
        let overrides_and_tags = r"[\x{202A}-\x{202E}\x{2066}-\x{2069}\x{E0000}-\x{E007F}]";
        let zero_width = r"[\x{AD}\x{34F}\x{61C}\x{180E}\x{200B}-\x{200F}\x{2060}-\x{2064}\x{FEFF}\x{FE00}-\x{FE0E}\x{E0100}-\x{E01EF}]";
        Regex::new(&format!("{flag}|({overrides_and_tags})|({zero_width}){{3}}|[A-Za-z]({zero_width})+[A-Za-z]"))
            .expect("valid")
    });
    let found = SUSPECT.captures_iter(text).find_map(|found| found.iter().skip(1).flatten().next())?;
    Some((found.start(), found.as_str().chars().next()?))
}

fn first_home_path(text: &str) -> Option<regex::Match<'_>> {
    static HOME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|[\s"'`=(])((?:/Users/|/home/|[A-Z]:(?:\\{1,2}|/)Users(?:\\{1,2}|/))([A-Za-z][\w.-]+))[/\\]"#)
            .expect("valid")
    });
    const ANYONE: [&str; 26] = [
        "user",
        "username",
        "users",
        "name",
        "you",
        "me",
        "yourname",
        "your-name",
        "your-username",
        "your_username",
        "example",
        "foo",
        "dev",
        "alice",
        "bob",
        "john",
        "jane",
        "shared",
        "public",
        "runner",
        "node",
        "ubuntu",
        "vscode",
        "linuxbrew",
        "claude",
        "app",
    ];
    HOME.captures_iter(text)
        // Instructions for a container name the programs in its user's .local.
        .filter(|found| !text[found.get_match().end()..].starts_with(".local/"))
        .find(|found| !ANYONE.contains(&found[2].to_lowercase().as_str()))
        .and_then(|found| found.get(1))
}
