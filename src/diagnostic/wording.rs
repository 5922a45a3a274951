//! Phrases that many messages share.

const LONGEST_QUOTE: usize = 60;
const LONGEST_LIST: usize = 12;

/// Returns a hint that suggests a close spelling, or else lists the known words.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<&str> = known.into_iter().collect();
    match (closest(word, known.iter().copied()), known.as_slice()) {
        (Some(close), _) => Some(format!("did you mean `{close}`?")),
        (None, []) => None,
        (None, [only]) => Some(format!("there is only `{only}`")),
        (None, all) => Some(format!("there are {}", list(all.iter().copied(), "and"))),
    }
}

/// The words that a hint offers in place of a wrong one, as [`suggest`] words it.
pub(super) fn suggested(hint: &str) -> Vec<&str> {
    let is_list =
        ["there is only `", "there are `", "it can be `"].iter().any(|start| hint.starts_with(start));
    let most = if is_list { LONGEST_LIST } else { usize::from(hint.starts_with("did you mean `")) };
    hint.split('`').skip(1).step_by(2).take(most).collect()
}

/// The known word that `word` most likely misspells, if any is close.
pub(crate) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = word.chars().count() / 3;
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance && word.len() <= LONGEST_QUOTE)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Quotes and joins words, as in "`a`, `b` or `c`". A long list is cut short.
pub(crate) fn list(words: impl IntoIterator<Item = impl AsRef<str>>, conjunction: &str) -> String {
    let mut quoted: Vec<String> = words.into_iter().map(|word| format!("`{}`", word.as_ref())).collect();
    if quoted.len() > LONGEST_LIST {
        let more = quoted.split_off(LONGEST_LIST - 1).len();
        quoted.push(format!("{more} more"));
    }
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// Formats a count with its noun, as in "1 rule" and "2 rules".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Shortens text to a length that a message can quote.
pub(crate) fn abridge(text: &str) -> String {
    abridge_to(text, LONGEST_QUOTE)
}

pub(crate) fn abridge_to(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}

/// Rounds to the six significant digits that people are shown.
pub(crate) fn rounded(number: f64) -> f64 {
    to_digits(number, 6)
}

/// Rounds to a number of significant digits, which must be at least 1.
pub(crate) fn to_digits(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}

/// Formats bytes as lowercase hexadecimal.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}
