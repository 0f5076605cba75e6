//! The part of a text that shows why it matched.

use std::{collections::BTreeSet, ops::Range};

use super::{query::Query, words};

/// In bytes.
const BEFORE_FIRST_MATCH: usize = 50;
const FROM_FIRST_MATCH: usize = 150;
/// Of a longer text, only the beginning is looked through.
const MOST_READ: usize = 64 << 10;

pub struct Passage {
    /// Each piece with whether it is a word of the query.
    pub pieces: Vec<(String, bool)>,
    /// How many of the query's words it has.
    pub words: usize,
}

impl Passage {
    /// The stretch with the most of the query's words. `None` if the text has none.
    pub fn of(text: &str, query: &Query) -> Option<Self> {
        let text = words::normalized(&text[..text.floor_char_boundary(MOST_READ)]);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let matches = matches(&text, query);
        let stretch = |first: usize| {
            let end = matches[first].1.start + FROM_FIRST_MATCH;
            matches[first..].iter().take_while(move |(_, at)| at.end <= end)
        };
        let variety = |first: usize| stretch(first).map(|(position, _)| position).collect::<BTreeSet<_>>().len();
        let first = (0..matches.len()).rev().max_by_key(|&first| variety(first))?;

        let found = matches[first].1.start;
        let earliest = text.ceil_char_boundary(found.saturating_sub(BEFORE_FIRST_MATCH));
        let start = if earliest == 0 {
            0
        } else {
            text[earliest..found].find(' ').map_or(earliest, |space| earliest + space + 1)
        };
        let end = text.floor_char_boundary(found + FROM_FIRST_MATCH);
        let mut pieces = Vec::from_iter((start > 0).then(|| ("… ".into(), false)));
        let mut written = start;
        // Pairs of characters overlap.
        for (_, at) in stretch(first) {
            let from = at.start.max(written);
            if from < at.end {
                pieces.push((text[written..from].into(), false));
                pieces.push((text[from..at.end].into(), true));
                written = at.end;
            }
        }
        let rest = &text[written..end];
        let whole_words = rest.rsplit_once(' ').map_or(rest, |(whole_words, _)| whole_words);
        pieces.push((if end < text.len() { format!("{whole_words} …") } else { rest.into() }, false));
        Some(Self { pieces, words: variety(first) })
    }
}

/// Each with its position in the query. It ends after a stretch that has every word, since none can be better.
fn matches(text: &str, query: &Query) -> Vec<(usize, Range<usize>)> {
    let mut matches = Vec::new();
    let mut read_until = text.len();
    for at in words::places(text, true) {
        if at.start > read_until {
            break;
        }
        let Some(position) = query.position_of(&text[at.clone()]) else { continue };
        matches.push((position, at.clone()));
        let near = matches.iter().rev().take_while(|(_, earlier)| at.end <= earlier.start + FROM_FIRST_MATCH);
        if near.map(|(position, _)| position).collect::<BTreeSet<_>>().len() == query.words.len() {
            read_until = read_until.min(at.end + FROM_FIRST_MATCH);
        }
    }
    matches
}
