//! What is wrong with a file, each with its line and a suggestion.

use serde_json::json;
use toml::de::{DeTable, DeValue};

use super::file::WorkspaceFile;
use crate::{
    package::report::{Finding, Severity},
    platform::{
        error::{Code, Error, Result},
        words::{count, shorten},
    },
};

const MOST_REPORTED: usize = 50;

/// The keys that lead to something in the file. The last can be an element of a list.
pub type KeyPath = Vec<String>;

pub struct Mistake {
    pub place: KeyPath,
    pub message: String,
    pub fix: Option<String>,
}

impl Mistake {
    pub fn of_refusal(place: &KeyPath, refusal: Error) -> Self {
        Self { place: place.clone(), message: refusal.message, fix: None }
    }
}

pub fn parse(text: &str) -> Result<WorkspaceFile> {
    toml::from_str(text).map_err(|error| {
        // Serde quotes the word that it does not know, and then those that it does.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let unknown = quoted.next().filter(|_| error.message().starts_with("unknown"));
        let fix = unknown.and_then(|unknown| suggestion(unknown, quoted));
        let line = error.span().map(|span| line_at(text, span.start));
        refusal(vec![finding(line, format!("{}.", shorten(error.message(), 500)), fix)], 1)
    })
}

pub fn report(text: &str, mistakes: Vec<Mistake>) -> Error {
    let document = DeTable::parse(text).ok().map(|table| DeValue::Table(table.into_inner()));
    let total = mistakes.len();
    let findings = mistakes.into_iter().take(MOST_REPORTED).map(|Mistake { place, message, fix }| {
        let offset = document.as_ref().and_then(|document| offset_of(document, &place));
        finding(offset.map(|offset| line_at(text, offset)), message, fix)
    });
    refusal(findings.collect(), total)
}

pub fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let likeness = known.into_iter().map(|known| (strsim::normalized_damerau_levenshtein(written, known), known));
    let (_, nearest) = likeness.filter(|(likeness, _)| *likeness >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("Did you mean {nearest:?}?"))
}

/// Of the deepest part of the path that is there.
fn offset_of(value: &DeValue, path: &[String]) -> Option<usize> {
    let (first, rest) = path.split_first()?;
    let (span, inner) = match value {
        DeValue::Table(table) => {
            table.iter().find(|(key, _)| key.get_ref() == first).map(|(key, inner)| (key.span(), inner))?
        }
        DeValue::Array(list) => {
            let named = list.iter().find(|element| element.get_ref().as_str() == Some(first));
            named.or_else(|| list.get(first.parse::<usize>().ok()?)).map(|element| (element.span(), element))?
        }
        _ => return None,
    };
    offset_of(inner.get_ref(), rest).or(Some(span.start))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

fn finding(line: Option<usize>, message: String, fix: Option<String>) -> Finding {
    let fix = fix.unwrap_or("Correct it. `plugyard dump` shows how the workspace is now.".into());
    Finding { code: Code::InvalidFile.as_str().into(), severity: Severity::Error, path: None, line, message, fix }
}

fn refusal(mut findings: Vec<Finding>, total: usize) -> Error {
    findings.sort_by_key(|finding| finding.line);
    let error = Code::InvalidFile.because(format!("The file has {}, so nothing was changed.", count(total, "mistake")));
    Error { findings: Some(Box::new(json!(findings))), ..error }
}
