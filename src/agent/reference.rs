//! Scores an answer by the words that it shares with a reference answer.

use std::collections::BTreeSet;

use crate::data::text::{composed, stems, words};

/// Recall counts this many times as much as precision, so a right answer in a full sentence loses little.
const RECALL_WEIGHT: f64 = 4.0;
/// Search skips these as function words, but they change what an answer says.
const NEGATIONS: [&str; 4] = ["no", "not", "nor", "cannot"];

type Words = BTreeSet<String>;

fn all_words(text: &str) -> Words {
    words(text).map(|word| composed(word).flat_map(char::to_lowercase).collect()).collect()
}

/// The stems of a text's content words, with `not` for any negation.
fn content_words(text: &str) -> Words {
    let negates =
        |word: &String| NEGATIONS.contains(&word.as_str()) || word.ends_with("n't") || word.ends_with("n’t");
    stems(text).into_iter().chain(all_words(text).iter().any(negates).then(|| "not".to_owned())).collect()
}

pub(super) fn has_words(reference: &str) -> bool {
    words(reference).next().is_some()
}

/// Returns the F2 score of the answer's words against the reference's, from 0 to 1.
///
/// Repeating the question earns nothing and costs nothing, so its words are left out. If that leaves nothing of
/// the reference they count after all, and so do function words if it has no others.
pub(super) fn overlap(question: &str, answer: &str, reference: &str) -> f64 {
    let asked = content_words(question);
    let new_words = |text: &str| &content_words(text) - &asked;
    let readings: [&dyn Fn(&str) -> Words; 3] = [&new_words, &content_words, &all_words];
    let Some(read) = readings.into_iter().find(|read| !read(reference).is_empty()) else { return 0.0 };
    let (given, wanted) = (read(answer), read(reference));
    let shared = given.intersection(&wanted).count() as f64;
    (1.0 + RECALL_WEIGHT) * shared / (RECALL_WEIGHT * wanted.len() as f64 + given.len() as f64)
}
