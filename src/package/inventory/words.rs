//! The arguments after a program's name, in a command line or in a list of JSON, YAML, TOML or code.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// After `npx` in `"npx", "args": [`, in `["npx", ` and in YAML's `command: npx`.
static LIST_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:["']?,?\s{1,200}["']?args["']?\s{0,9}[:=]|["'],["']args["']:|["'],)\s{0,200}\[?"#));
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*(?:- +)?["']([^"'\n]*)["'][ \t]*(?:,|\r?\n|(\]))|^\s*- +(\S+)|^ *([\w@./=-]+)(?:,|(\]))"#)
});
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:[ \t]|\\\r?\n)+";
    let quoted = r#"\\?["']([^"'\\\n]*)\\?["'](?::[\w/:]+)?"#;
    let plain = r#"((?:="[^"\n]*"|='[^'\n]*'|\$\([^()\n]*\)|[^\s"'`\\|;&()<>\#])+)"#;
    pattern(&format!("^{gap}(?:{quoted}|{plain})"))
});

pub struct Words<'a> {
    text: &'a str,
    /// Where the last word ended.
    pub offset: usize,
    is_list: bool,
    has_ended: bool,
}

impl<'a> Words<'a> {
    pub fn after(text: &'a str, offset: usize) -> Self {
        let list_start = LIST_START.find(&text[offset..]);
        let offset = offset + list_start.map_or(0, |start| start.end());
        Self { text, offset, is_list: list_start.is_some(), has_ended: false }
    }
}

impl<'a> Iterator for Words<'a> {
    /// With its offset.
    type Item = (&'a str, usize);

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let found = if self.is_list { &LIST_ITEM } else { &WORD }.captures(&self.text[self.offset..])?;
        let word = found.iter().skip(1).flatten().next()?;
        let start = self.offset + word.start();
        self.offset += found.get_match().end();
        if self.is_list {
            self.has_ended = found[0].ends_with(']');
            return Some((word.as_str(), start));
        }
        // In prose, punctuation ends the command.
        let bare = word.as_str().trim_end_matches(['.', ',', ':', '*', '!', '?']);
        self.has_ended = bare.len() < word.len() && !bare.is_empty();
        Some((bare, start))
    }
}

/// Every run of the characters that names are made of, with its line.
pub fn with_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"@/._-".contains(c);
    let lines = text.lines().zip(1..);
    lines.flat_map(move |(text, line)| text.split(is_gap).map(move |word| (word.trim_start_matches('/'), line)))
}
