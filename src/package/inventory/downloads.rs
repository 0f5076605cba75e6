//! Finds the commands that download something and run it.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use super::{Found, Name, hosts, pattern};
use crate::platform::words::shorten;

const DOWNLOADERS: &str = "curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring|git +clone";
const SHELLS: &str = "(?:ba|z|da|k|fi)?sh|pwsh|powershell|iex|invoke-expression";
const INTERPRETERS: &str = "python[0-9.]*|node|perl|ruby|php";
/// How far after a download the command that runs its file is looked for, in bytes.
const REACH: usize = 400;

/// A downloader with its arguments, which may go on over several lines.
static DOWNLOAD: LazyLock<Regex> = LazyLock::new(|| {
    let arguments = r#"(?:\\\r?\n|"[^"\n`|]*"|'[^'\n`|]*'|&\w+=|>&|&>|[^\n`;&|])*"#;
    pattern(&format!(r"(?i-u:\b(?:{DOWNLOADERS})\b){arguments}"))
});
/// An interpreter that is given a script of its own only reads the download as data.
static PIPE: LazyLock<Regex> = LazyLock::new(|| {
    let bar = r"\|&?\s*(?:\\\r?\n\s*)?";
    let wrappers = r"(?:(?:sudo|doas|env|exec|xargs|nohup|busybox|-[ug] +\S+|--?[\w-]+|\w+=\S*) +)*(?:\S*/)?";
    let runner = format!(
        r#"(?:{SHELLS}|"?\$\{{?SHELL)(?:[^\w.-]|\.\s|\.?$)|(?:{INTERPRETERS})(?: +-(?:\s|$)| *(?:[\r\n`"')]|$))"#
    );
    pattern(&format!(r"(?i)^(?:{bar}[^|\n`;]+)*?{bar}{wrappers}(?:{runner})"))
});
/// What stands before the downloader in `sh -c "$(curl …)"`, `bash <(curl …)` and `iex (irm …)`.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| {
    let posix = format!(r#"(?:{SHELLS}|{INTERPRETERS}|source|eval|\.) +(?:-\w+ +|<+ *)*\\?["']?[<$]\( *"#);
    let powershell = r"(?:iex|invoke-expression|scriptblock\]::create) *[($& ]+(?:new-object [\w.]+\)\.)?";
    pattern(&format!(r"(?i)(?:^|[^\w])(?:{posix}|{powershell})$"))
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r#"[^\s"'`\\)|]*"#;
    pattern(&format!(r#"(?i:https?|ftp)://{rest}|[ "']((?:[\w-]+\.)+[\w-]+(?:[:/]{rest})?|\$\{{?\w{rest})"#))
});
static OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?: -[a-zA-Z]*[oO] +|--output(?:-document)?[ =]|-OutFile +|> *)["']?([^\s"'`\\]+)"#));
static RUN: LazyLock<Regex> = LazyLock::new(|| {
    let runner = format!(r"(?:{SHELLS}|{INTERPRETERS}|source|chmod +\S+|dpkg -i) +(?:-\w+ +)*");
    pattern(&format!(r#"(?m)(?:(?-u:\b){runner}|(?:^|[;&` ])\./)["']?([^\s"'`;&]+)"#))
});

static UNPACK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\n`]*(?-u:\b)(?:tar|unzip)(?-u:\b)"));
/// After a clone or an unpacking, no file's name is known. So any script counts, within the same piece of code.
static RUN_OF_ANY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^[^`]*?(?:&&|;|\n) *(?:sudo +)?(?:\./\w|(?:{SHELLS}|{INTERPRETERS}) +\S+\.\w+|make(?-u:\b))"))
});

pub(super) fn read(text: &str, found: &mut Found) {
    for download in DOWNLOAD.find_iter(text) {
        let command = download.as_str();
        let output = OUTPUT.captures(command).map(|output| output.get(1).expect("it is not optional").as_str());
        let Some(address) = address_in(command, output) else { continue };
        let offset = download.start();
        let before = &text[text.floor_char_boundary(offset.saturating_sub(100))..offset];
        let after = &text[download.end()..text.floor_char_boundary(download.end() + REACH)];
        let is_piped = PIPE.is_match(after) || SUBSTITUTION.is_match(before);
        let saved_as = file_name(output.unwrap_or(address));
        let is_unpacked = UNPACK.is_match(after) || command.starts_with("git");
        let is_run = is_piped
            || RUN.captures_iter(after).any(|run| file_name(&run[1]) == saved_as)
            || (is_unpacked && RUN_OF_ANY.is_match(after));
        // Without a scheme, only what is run is surely an address.
        if let Some(host) = hosts::of_address(address).filter(|_| is_run || address.contains('/')) {
            found.name(Name::Host(host), offset);
        }
        if is_run {
            found.fetch(shown(address), offset);
        }
        if is_piped {
            super::keep_first(&mut found.piped, shown(address), offset);
        }
    }
}

/// One with a scheme, if there is one. `curl … | sh` in a warning has none at all.
fn address_in<'a>(command: &'a str, output: Option<&str>) -> Option<&'a str> {
    let all = ADDRESS.captures_iter(command).map(|found| found.get(1).unwrap_or(found.get_match()).as_str());
    let addresses = all.filter(|address| !address.ends_with("..."));
    addresses
        .filter(|address| address.contains("://") || Some(*address) != output)
        .min_by_key(|address| !address.contains("://"))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Without a password. A query can hold a secret, and can choose the script too, so a digest stands for it.
pub(super) fn shown(address: &str) -> String {
    static USER: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/@]*@"));
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let path = shorten(&USER.replace(path, "://"), 300);
    if query.is_empty() { path } else { format!("{path}?({})", hex::encode(&Sha256::digest(query)[..6])) }
}
