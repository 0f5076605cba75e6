//! Reads a list of people as it is pasted: from a mail's To line, from a spreadsheet, or typed.

use std::sync::LazyLock;

use email_address::{EmailAddress, Options};
use regex::Regex;

use super::names::Email;
use crate::platform::{
    error::{Code, Result},
    words::shorten,
};

const MOST_AT_ONCE: usize = 1000;
const MOST_NAMED: usize = 10;

/// Up to a separator outside quotes, or to the `>` that ends an address: a one-line field turns line ends into spaces.
static PIECE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|[^,;\t>])+>?"#).expect("valid"));

/// Each once. `is_account` says which bare words name a service account. If anything is not understood, the error names it.
pub fn addresses(pasted: &str, is_account: impl Fn(&str) -> bool) -> Result<Vec<Email>> {
    let mut found: Vec<Email> = Vec::new();
    let mut refused = Vec::new();
    for line in pasted.trim_start_matches('\u{feff}').lines() {
        let is_row = line.contains('\t') && line.contains('@');
        for piece in PIECE.find_iter(line).map(|piece| piece.as_str().trim()).filter(|piece| !piece.is_empty()) {
            let one = |text: &str| address(text).or_else(|| text.parse().ok().filter(|_| is_account(text)));
            let several = || piece.split_whitespace().map(one).collect::<Option<Vec<_>>>();
            match one(piece).map(|email| vec![email]).or_else(several) {
                Some(emails) => found.extend(emails),
                // A spreadsheet's column of names.
                None if is_row && !piece.contains(['@', '.']) => {}
                None => refused.push(format!("{:?}", shorten(piece, 80))),
            }
        }
    }
    if !refused.is_empty() {
        let more = if refused.len() > MOST_NAMED { ", and more" } else { "" };
        refused.truncate(MOST_NAMED);
        let named = refused.join(", ");
        return Err(Code::InvalidRequest
            .because(format!("This is no address: {named}{more}. Correct or remove it; nobody was added.")));
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|email| seen.insert(email.to_string()));
    match found.len() {
        0 => Err(Code::InvalidRequest.because("Paste at least one address.")),
        1..=MOST_AT_ONCE => Ok(found),
        _ => Err(Code::InvalidRequest.because(format!("Add at most {MOST_AT_ONCE} people at a time."))),
    }
}

fn address(written: &str) -> Option<Email> {
    let bare = written.trim_start_matches("mailto:").trim_matches(['\'', '"', '.']);
    // The library wants a name, and a space, before the bracket.
    let text = match written.rsplit_once('<') {
        Some((name, _)) if name.contains('@') && !name.trim_start().starts_with('"') && name.trim().contains(' ') => {
            return None;
        }
        Some((_, rest)) => format!("Name <{rest}"),
        None => bare.into(),
    };
    EmailAddress::parse_with_options(&text, Options::default()).ok()?.email().parse().ok()
}

#[test]
fn addresses_are_found_however_they_are_pasted_and_the_rest_is_named() {
    let read = |pasted| {
        addresses(pasted, |word| word == "ci-bot")
            .map(|found| Vec::from_iter(found.iter().map(Email::to_string)).join(" "))
    };
    for pasted in [
        "\u{feff}Ada@a.example, bo@a.example;\r\n\r\nci-bot\nada@a.example",
        "Ada L <ada@a.example> \"Young, Bo\" <bo@a.example> ci-bot",
        "Ada\t'ada@a.example'\n<bo@a.example>, ci-bot",
        "mailto:ada@a.example bo@a.example ci-bot",
    ] {
        assert_eq!(read(pasted).unwrap(), "ada@a.example bo@a.example ci-bot", "{pasted}");
    }
    for wrong in [
        "fay.example.com",
        "mary ann@example.com",
        "jo@example..com",
        "ada@@example.com",
        "cy@a.example Di <di@a.example>",
    ] {
        let message = addresses(&format!("ada@a.example, {wrong}"), |_| false).unwrap_err().message;
        assert!(message.contains(wrong), "{message}");
    }
}
