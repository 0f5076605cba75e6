//! From what someone typed to the terms that are looked for.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use regex::Regex;
use tantivy::{Term, schema::Field, termdict::TermDictionary};

use super::{
    schema::{self, FIELDS},
    spelling,
    view::View,
    words,
};
use crate::platform::error::{Code, Result};

pub const LONGEST_QUERY: usize = 2000;
/// Up to this many words are keywords, each of which is meant. More are a request, in which some are not.
const MOST_KEYWORDS: usize = 4;
/// In a longer text, an unknown word is more often a name than a typo.
const MOST_WORDS_CORRECTED: usize = 8;
/// A single letter is completed only from names.
const SHORTEST_PREFIX_IN_TEXT: usize = 2;
const MOST_COMPLETIONS_FROM_TEXT: usize = 12;
const MOST_COMPLETIONS_FROM_NAMES: usize = 200;
/// Of a word that only begins as typed, against one that is just so.
const COMPLETION_WEIGHT: f32 = 0.4;

/// As in `I'm`, whose `m` is no word.
static CONTRACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\b['’](?:m|s|t|d|re|ve|ll)\b").expect("valid"));

pub struct Query {
    pub words: Vec<QueryWord>,
    /// The whole text, as a name.
    pub name: String,
    /// The words that are looked for, if a typo was corrected.
    pub corrected: Option<String>,
}

pub struct QueryWord {
    pub stem: String,
    /// The stems of the words that begin with it.
    pub completions: Vec<String>,
}

pub fn check(text: &str) -> Result<()> {
    if text.chars().count() > LONGEST_QUERY {
        return Err(Code::InvalidRequest.because(format!("Give `q` in at most {LONGEST_QUERY} characters.")));
    }
    Ok(())
}

impl Query {
    pub fn new(text: &str, view: &View) -> Result<Self> {
        let normalized = words::normalized(text);
        let mut typed: Vec<String> = words::split(&CONTRACTION.replace_all(&normalized, ""), false);
        let is_telling = |word: &String| words::STOP_WORDS.split(' ').all(|stop_word| stop_word != word);
        if typed.iter().any(is_telling) {
            typed.retain(is_telling);
        }
        let mut seen = HashSet::new();
        typed.retain(|word| seen.insert(words::stem(word)));

        let count = typed.len();
        let mut query_words = Vec::new();
        let mut has_corrected = false;
        for word in &mut typed {
            let mut stem = words::stem(word);
            let mut completions = if count <= MOST_KEYWORDS { completions(view, word)? } else { Vec::new() };
            completions.retain(|completion| *completion != stem);
            if count <= MOST_WORDS_CORRECTED
                && completions.is_empty()
                && !is_known(view, &stem)?
                && let Some(meant) = spelling::correct(view, word)?
            {
                stem = words::stem(&meant);
                *word = meant;
                has_corrected = true;
            }
            query_words.push(QueryWord { stem, completions });
        }
        Ok(Self {
            words: query_words,
            name: schema::exact_name(text.trim()),
            corrected: has_corrected.then(|| typed.join(" ")),
        })
    }

    pub fn is_keywords(&self) -> bool {
        self.words.len() <= MOST_KEYWORDS
    }

    /// Which of its words a word of a text is.
    pub fn position_of(&self, word: &str) -> Option<usize> {
        // Stemming is slow, and keeps a word's first letter.
        let first = word.chars().next()?.to_lowercase().next()?;
        self.words.iter().find(|own| own.stem.starts_with(first))?;
        let stem = words::stem(word);
        self.words.iter().position(|own| own.stem == stem || own.completions.contains(&stem))
    }
}

impl QueryWord {
    /// Each group of stems is scored as if it were one word.
    pub fn alternatives(&self) -> [(&[String], f32); 2] {
        [(std::slice::from_ref(&self.stem), 1.0), (&self.completions, COMPLETION_WEIGHT)]
    }
}

fn is_known(view: &View, stem: &str) -> Result<bool> {
    for ranked in &FIELDS.ranked {
        if view.has(&Term::from_field_text(ranked.field, stem))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn completions(view: &View, prefix: &str) -> Result<Vec<String>> {
    if prefix.starts_with(words::is_unspaced) {
        return Ok(Vec::new());
    }
    let mut stems = completions_in(view, FIELDS.name_spellings, prefix, MOST_COMPLETIONS_FROM_NAMES)?;
    if prefix.chars().count() >= SHORTEST_PREFIX_IN_TEXT {
        stems.extend(completions_in(view, FIELDS.spellings, prefix, MOST_COMPLETIONS_FROM_TEXT)?);
    }
    Ok(stems.into_iter().collect())
}

/// The stems of the caller's words that begin so: of the shortest, if there are too many.
fn completions_in(view: &View, field: Field, prefix: &str, most: usize) -> Result<BTreeSet<String>> {
    let mut spellings = BTreeSet::new();
    for segment in &view.segments {
        beginning_with(segment.segment.reader.inverted_index(field)?.terms(), prefix, &mut spellings)?;
    }
    let mut stems = BTreeSet::new();
    for (_, spelling) in spellings {
        if view.has(&Term::from_field_text(field, &spelling))? {
            stems.insert(words::stem(&spelling));
        }
        if stems.len() == most {
            break;
        }
    }
    Ok(stems)
}

fn beginning_with(terms: &TermDictionary, prefix: &str, found: &mut BTreeSet<(usize, String)>) -> Result<()> {
    let mut stream = terms.range().gt(prefix).lt(format!("{prefix}{}", char::MAX)).into_stream()?;
    while stream.advance() {
        found.insert((stream.key().len(), String::from_utf8_lossy(stream.key()).into()));
    }
    Ok(())
}
