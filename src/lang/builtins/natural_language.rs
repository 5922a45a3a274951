//! Functions of natural language: sentences, phrase matching, word stems and set similarity.

use std::ops::Range;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::text::{TEXT, texts};
use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::text::{Script, distinct_stems, sentences, usual_width};
use crate::data::value::{Kinds, Value};
use crate::lang::ops::collections::pieces;

/// Finding a word's stem takes about as long as this many operations.
const OPERATIONS_PER_WORD: usize = 4;
/// The first branch matches nothing, so that an empty list of phrases matches nothing too.
const PHRASES_START: &str = r"(?i)\b{start-half}(?:[^\s\S]";

/// Text with its character widths normalised and a space wherever the script changes: `ＡＰＩ错误` becomes `API 错误`.
///
/// A regular expression's word boundary can't see a change of script, so `phrases` are matched against this.
pub(super) struct SegmentedText {
    pub text: String,
    /// For each byte of `text` and for its end, the position in the original.
    positions: Vec<usize>,
}

impl SegmentedText {
    /// Returns `None` if the pattern wasn't made by `phrases`, or if the text needs no change.
    pub fn for_phrases(pattern: &Regex, original: &str) -> Option<Self> {
        let is_plain = || {
            original.chars().all(|it| Script::of(it) == Script::Spaced) && usual_width(original) == original
        };
        if !pattern.as_str().starts_with(PHRASES_START) || original.is_ascii() || is_plain() {
            return None;
        }
        let (mut text, mut positions, mut previous) = (String::new(), Vec::new(), None);
        for (position, character) in original.grapheme_indices(true) {
            let script = Script::starting(character);
            text.extend(previous.replace(script).is_some_and(|it| it != script).then_some(' '));
            text.push_str(&usual_width(character));
            positions.resize(text.len(), position);
        }
        positions.push(original.len());
        Some(Self { text, positions })
    }

    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        self.positions[range.start]..self.positions[range.end]
    }
}

/// Adds a branch for a phrase: to `whole_words` if it needs a word boundary at both ends, and otherwise to `others`.
fn add_phrase(phrase: &str, whole_words: &mut String, others: &mut String) {
    let Some(last) = phrase.chars().last() else { return };
    let (is_bounded_before, is_bounded_after) =
        (Script::starting(phrase) != Script::Unspaced, Script::of(last) == Script::Spaced);
    let mut branch = String::new();
    let (mut previous, mut follows_space) = (None, false);
    for character in phrase.chars() {
        if character.is_whitespace() {
            follows_space = true;
            continue;
        }
        let (script, is_spaced) = (Script::of(character), std::mem::take(&mut follows_space));
        // Writers differ on whether to put a space next to a script that doesn't need one.
        branch.push_str(match previous.replace(script) {
            Some(Script::Spaced) if script == Script::Spaced && is_spaced => r"\s+",
            Some(previous) if is_spaced || previous != script => r"\s*",
            _ => "",
        });
        match character {
            '\'' | '’' => branch.push_str("['’]"),
            _ => branch.push_str(&regex::escape(character.encode_utf8(&mut [0; 4]))),
        }
    }
    if is_bounded_before && is_bounded_after {
        whole_words.extend(["|", &branch]);
    } else {
        let start = if is_bounded_before { r"\b{start-half}" } else { "" };
        others.extend(["|", start, &branch, if is_bounded_after { r"\b{end-half}" } else { "" }]);
    }
}

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "sentences",
        parameters: &[TEXT],
        returns: texts,
        run: |heaps, arguments| pieces(heaps, arguments[0], |text, piece| sentences(text).for_each(piece)),
        summary: "The parts that end at a line break, at `.`, `!` or `?` before white space, or at `。`, `！` or `？`",
        example: r#""It is 2.5! No?".sentences() == ["It is 2.5!", "No?"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "content_words",
        parameters: &[TEXT],
        returns: texts,
        run: |heaps, arguments| {
            let stems = distinct_stems(heaps.scan(arguments[0])?);
            heaps.charge(OPERATIONS_PER_WORD * stems.len())?;
            let mut list = heaps.list();
            for stem in stems {
                list.push(heaps.text(&stem)?);
            }
            Ok(heaps.array(list)?)
        },
        summary: "The distinct English stems of its words, in lower case and sorted, without words such as \"the\". Chinese, Japanese, Korean and Thai give pairs of characters",
        example: r#""The Enzymes and an enzyme work".content_words() == ["enzym", "work"]"#,
        ..DEFAULTS
    },
    Builtin {
        name: "phrases",
        parameters: &[("array", Kinds::ARRAY)],
        items: Kinds::TEXT,
        returns: |_| Type::Text,
        run: |heaps, arguments| {
            heaps.compose(|heaps, pattern| {
                pattern.push_str(PHRASES_START);
                let mut others = String::new();
                for phrase in heaps.walk(arguments[0])? {
                    let phrase = heaps.scan(*phrase)?.trim();
                    let usual = usual_width(phrase);
                    add_phrase(phrase, pattern, &mut others);
                    if usual != phrase {
                        add_phrase(&usual, pattern, &mut others);
                    }
                    heaps.text_fits(pattern.len() + others.len())?;
                }
                pattern.push_str(r")\b{end-half}");
                pattern.push_str(&others);
                Ok(())
            })
        },
        summary: "A pattern for any of these as whole words, in any letter case and with either apostrophe. Chinese, Japanese and Thai match anywhere, and Korean with any ending",
        example: r#""I DON’T  know.".matches(phrases(["don't know"])) && !"unsure".matches(phrases(["sure"]))"#,
        ..DEFAULTS
    },
    Builtin {
        name: "jaccard",
        parameters: &[("array", Kinds::ARRAY), ("other", Kinds::ARRAY)],
        items: Kinds::TEXT,
        returns: |_| Type::Float,
        run: |heaps, arguments| {
            let mut sets = [heaps.list_of(arguments[0]), heaps.list_of(arguments[1])];
            let view = heaps.view();
            if let Some(stray) = heaps.walk(arguments[1])?.iter().find(|item| item.kind() != Kinds::TEXT) {
                return Err(crate::data::value::EvalError::other(format!(
                    "each item must be text, but one is {}",
                    stray.kind()
                )));
            }
            for set in sets
                .iter_mut()
                .filter(|set| !set.is_sorted_by(|left, right| view.text(*left) < view.text(*right)))
            {
                set.sort_unstable_by_key(|word| view.text(*word));
                set.dedup_by_key(|word| view.text(*word));
            }
            let is_shared = |word: &&Value| {
                sets[1].binary_search_by_key(&view.text(**word), |other| view.text(*other)).is_ok()
            };
            let shared = sets[0].iter().filter(is_shared).count();
            let either = sets[0].len() + sets[1].len() - shared;
            sets.into_iter().for_each(|set| heaps.recycle(set));
            Ok(Value::Float(shared as f64 / either.max(1) as f64))
        },
        summary: "The share of the texts in either that are in both; 0 if both are empty",
        example: r#"jaccard(["a", "b", "c"], ["c", "b", "d"]) == 0.5"#,
        ..DEFAULTS
    },
];
