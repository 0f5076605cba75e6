//! Cuts text into the words that are indexed and searched for.

use std::{borrow::Cow, iter, ops::Range};

use tantivy::tokenizer::{Language, Stemmer, StopWordFilter, TextAnalyzer, Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;

/// In bytes. What is longer is a hash or a key.
const LONGEST_WORD: usize = 40;

/// They say nothing of what is asked for, so they count only in names, and where there is no other word.
pub const STOP_WORDS: &str = "a an and are as at be but by can do does for from has have help how i if in into is it me my need no \
    not of on or our please such that the their then there these they this to want was we what will with you your";

/// So that full-width letters and decomposed accents are found as they are typed.
pub fn normalized(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect::<String>().into() }
}

/// In lowercase.
pub fn split(text: &str, with_single_characters: bool) -> Vec<String> {
    let words = places(text, with_single_characters).map(|at| text[at].to_lowercase());
    words.filter(|word| word.len() <= LONGEST_WORD).collect()
}

/// Where each word stands, in order.
///
/// Chinese, Japanese and Korean do not part their words by spaces, so each pair of characters counts as one. With
/// `with_single_characters`, each character does too, so that a word of one can be found.
pub fn places(text: &str, with_single_characters: bool) -> impl Iterator<Item = Range<usize>> {
    let runs = iter::successors(next_run(text, 0), |run| next_run(text, run.end));
    runs.flat_map(move |run| {
        let (word, pairs) = match text[run.clone()].starts_with(is_unspaced) {
            true => (None, character_pairs(text, run, with_single_characters)),
            false => (Some(run), Vec::new()),
        };
        word.into_iter().chain(pairs)
    })
}

/// The next letters and digits that are all of a spaced script, or all of an unspaced one.
fn next_run(text: &str, from: usize) -> Option<Range<usize>> {
    let (offset, first) = text[from..].char_indices().find(|(_, c)| c.is_alphanumeric())?;
    let start = from + offset;
    let is_same_kind = |c: char| c.is_alphanumeric() && is_unspaced(c) == is_unspaced(first);
    let end = text[start..].find(|c| !is_same_kind(c)).map_or(text.len(), |length| start + length);
    let sign = if is_unspaced(first) { "" } else { language_sign(&text[end..]) };
    Some(start..end + sign.len())
}

/// The end of `c#` or `c++`, but not what joins `page#anchor`.
fn language_sign(rest: &str) -> &'static str {
    let ends_word = |sign: &&str| {
        rest.strip_prefix(sign).is_some_and(|after| !after.starts_with(|c: char| c.is_ascii_alphabetic()))
    };
    ["#", "++"].into_iter().find(ends_word).unwrap_or("")
}

fn character_pairs(text: &str, run: Range<usize>, with_single_characters: bool) -> Vec<Range<usize>> {
    let edges: Vec<usize> = text[run.clone()].char_indices().map(|(at, _)| run.start + at).chain([run.end]).collect();
    let is_one_character = edges.len() == 2;
    let pairs = edges.windows(3).map(|edges| edges[0]..edges[2]);
    let singles =
        edges.windows(2).map(|edges| edges[0]..edges[1]).filter(|_| with_single_characters || is_one_character);
    let mut places = Vec::from_iter(pairs.chain(singles));
    places.sort_by_key(|at| at.start);
    places
}

pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3005}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

/// Gives a text's words as they are written.
pub fn plain_analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(WordTokenizer).build()
}

/// Gives their English stems.
pub fn stemming_analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(WordTokenizer).filter(Stemmer::new(Language::English)).build()
}

/// The same, without the stop words.
pub fn prose_analyzer() -> TextAnalyzer {
    let stop_words = StopWordFilter::remove(STOP_WORDS.split(' ').map(Into::into));
    TextAnalyzer::builder(WordTokenizer).filter(stop_words).filter(Stemmer::new(Language::English)).build()
}

/// Of one word, in lowercase however it is written.
pub fn stem(word: &str) -> String {
    let mut analyzer = stemming_analyzer();
    let mut stems = analyzer.token_stream(word);
    stems.next().map_or_else(|| word.into(), |token| token.text.clone())
}

#[derive(Clone)]
struct WordTokenizer;

struct WordStream {
    words: std::vec::IntoIter<String>,
    token: Token,
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream;

    fn token_stream(&mut self, text: &str) -> WordStream {
        WordStream { words: split(&normalized(text), true).into_iter(), token: Token::default() }
    }
}

impl TokenStream for WordStream {
    fn advance(&mut self) -> bool {
        let Some(word) = self.words.next() else { return false };
        self.token.text = word;
        self.token.position = self.token.position.wrapping_add(1);
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(text: &str) -> Vec<String> {
        split(&normalized(text), false)
    }

    #[test]
    fn names_of_languages_and_unspaced_scripts_are_words() {
        assert_eq!(
            words("Port the C# app to C++20, see page#top"),
            ["port", "the", "c#", "app", "to", "c++", "20", "see", "page", "top"]
        );
        assert_eq!(words("写周报ＰＤＦ、図"), ["写周", "周报", "pdf", "図"]);
        assert_eq!(["reviews", "c#", "周报"].map(stem), ["review", "c#", "周报"]);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn the_words_are_in_order_and_leave_out_no_letter(text in "[a-cİß#+ 周报ー\u{301}.]{0,20}") {
            let places = Vec::from_iter(places(&text, true));
            prop_assert!(places.is_sorted_by_key(|at| at.start));
            for (at, _) in text.char_indices().filter(|(_, c)| c.is_alphanumeric()) {
                prop_assert!(places.iter().any(|place| place.contains(&at)));
            }
            for at in places {
                prop_assert!(text[at].trim_end_matches(['#', '+']).chars().all(char::is_alphanumeric));
            }
        }
    }
}
