//! Functions of what people write: sentences, phrases, and the words that carry meaning.

use std::fmt::Write;

use super::text::{TEXT, texts};
use super::{Builtin, PLAIN};
use crate::prose;
use crate::script::collections::pieces;
use crate::types::Type;
use crate::value::{Kinds, Value};

/// Finding a word's stem takes about as long as this many operations.
const OPERATIONS_PER_WORD: usize = 4;

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "sentences",
        parameters: &[TEXT],
        returns: texts,
        run: |memory, arguments| {
            pieces(memory, arguments[0], |text, piece| prose::sentences(text).for_each(piece))
        },
        summary: "The parts that end at a line break, or at `.`, `!` or `?` before white space",
        example: r#""It is 2.5! No?".sentences() == ["It is 2.5!", "No?"]"#,
        ..PLAIN
    },
    Builtin {
        name: "content_words",
        parameters: &[TEXT],
        returns: texts,
        run: |memory, arguments| {
            let stems = prose::distinct_stems(memory.scan(arguments[0])?);
            memory.charge(OPERATIONS_PER_WORD * stems.len())?;
            let mut list = memory.list();
            for stem in stems {
                list.push(memory.text(&stem)?);
            }
            Ok(memory.array(list)?)
        },
        summary: "The distinct English stems of its words, in lower case and sorted, without words such as \"the\"",
        example: r#""The Enzymes and an enzyme work".content_words() == ["enzym", "work"]"#,
        ..PLAIN
    },
    Builtin {
        name: "phrases",
        parameters: &[("array", Kinds::ARRAY)],
        items: Kinds::TEXT,
        returns: |_| Type::Text,
        run: |memory, arguments| {
            memory.compose(|memory, pattern| {
                // The first branch matches nothing, so that no phrases do too.
                pattern.push_str(r"(?i)\b{start-half}(?:[^\s\S]");
                for phrase in memory.walk(arguments[0])? {
                    let words: Vec<String> =
                        memory.scan(*phrase)?.split_whitespace().map(regex::escape).collect();
                    let either = words.join(r"\s+").replace('’', "'").replace('\'', "['’]");
                    // Writing to a string can't fail.
                    let _ = write!(pattern, "{}{either}", if either.is_empty() { "" } else { "|" });
                    memory.text_fits(pattern.len())?;
                }
                pattern.push_str(r")\b{end-half}");
                Ok(())
            })
        },
        summary: "A pattern for any of these as whole words, in any letter case and with either apostrophe",
        example: r#""I DON’T  know.".matches(phrases(["don't know"])) && !"unsure".matches(phrases(["sure"]))"#,
        ..PLAIN
    },
    Builtin {
        name: "jaccard",
        parameters: &[("array", Kinds::ARRAY), ("other", Kinds::ARRAY)],
        items: Kinds::TEXT,
        returns: |_| Type::Float,
        run: |memory, arguments| {
            let mut sets = [memory.list_of(arguments[0]), memory.list_of(arguments[1])];
            let view = memory.view();
            if let Some(stray) = memory.walk(arguments[1])?.iter().find(|item| item.kind() != Kinds::TEXT) {
                return Err(crate::value::Trouble::other(format!(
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
            sets.into_iter().for_each(|set| memory.recycle(set));
            Ok(Value::Float(shared as f64 / either.max(1) as f64))
        },
        summary: "The share of the texts in either that are in both; 0 if both are empty",
        example: r#"jaccard(["a", "b", "c"], ["c", "b", "d"]) == 0.5"#,
        ..PLAIN
    },
];
