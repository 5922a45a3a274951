//! Splits text into words and sentences, and finds the stems of the words that carry meaning.
//!
//! Chinese, Japanese and Thai have no spaces between words, and only a dictionary could find those words.
//! Such text is split by Unicode's default rules, mostly into single characters, and is matched by pairs of characters.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

pub(crate) const APOSTROPHES: [char; 2] = ['\'', '’'];
/// Longer runs of letters aren't words, and aren't stemmed.
const LONGEST_STEMMED: usize = 40;

/// Words that say little of what a text is about.
const FUNCTION_WORDS: &str = "\
    a about above after again against all also am an and any anything are aren't as at be because been before being below \
    between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down during each else few for \
    from further had hadn't has hasn't have haven't having he her here hers herself him himself his how i i'd i'll i'm i've if \
    in into is isn't it it's its itself just let's me might more most much must my myself no nor not of off on once only or \
    other our ours ourselves out over own really same she should shouldn't so some something such than that that's the their \
    theirs them themselves then there there's these they they're this those through to too under until up us very was wasn't \
    we we'd we'll we're we've were weren't what what's when where which while who whom why will with won't would wouldn't \
    you you'd you'll you're you've your yours yourself yourselves \
    的 了 是 在 我 你 他 她 它 们 們 吗 嗎 呢 吧 和 也 都 就 这 這 那 什 么 麼 什么 什麼 我们 我們 \
    です ます でし まし した して てい いる いま すか たか から ない ませ せん ある あり こと この その これ それ";

/// Korean writes these at the end of a noun, without a space.
const KOREAN_PARTICLES: &str = "\
    은 는 이 가 을 를 의 에 와 과 도 만 로 으로 에서 에게 한테 께 께서 부터 까지 보다 처럼 이나 나 랑 이랑 하고 이란 란 \
    에는 에도 에서는 에서도 에게는 로는 으로는 와는 과는 이다 입니다 이에요 예요 인가요 야 이야";

/// Returns the characters in Unicode's composed form (NFC), so that accents match however they were typed.
pub(crate) fn composed(text: &str) -> impl Iterator<Item = char> {
    let (plain, other) = if text.is_ascii() { (text, None) } else { ("", Some(text.nfc())) };
    plain.chars().chain(other.into_iter().flatten())
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric()
        || APOSTROPHES.contains(&character)
        || !character.is_ascii() && is_combining_mark(character)
}

/// How a script marks where its words end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Script {
    /// Each word has spaces or punctuation around it.
    Spaced,
    /// Korean, which has spaces but joins particles and endings to its words.
    Hangul,
    /// Chinese, Japanese, Thai, Lao, Khmer and Burmese.
    Unspaced,
}

impl Script {
    pub fn of(character: char) -> Self {
        match u32::from(character) {
            0x1100..=0x11ff | 0x3130..=0x318f | 0xac00..=0xd7ff => Self::Hangul,
            0x0e00..=0x0eff | 0x1000..=0x109f | 0x1780..=0x17ff => Self::Unspaced,
            0x3005..=0x312f | 0x31f0..=0x31ff | 0xff66..=0xff9f => Self::Unspaced,
            _ if is_ideograph(character) => Self::Unspaced,
            _ => Self::Spaced,
        }
    }

    /// Returns the script of the first character.
    pub fn starting(text: &str) -> Self {
        text.chars().next().map_or(Self::Spaced, Self::of)
    }
}

fn is_ideograph(character: char) -> bool {
    matches!(u32::from(character), 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

/// Replaces full-width Latin letters and half-width katakana, such as `ＡＰＩ` and `ﾃﾞｰﾀ`, with their usual forms.
pub(crate) fn usual_width(text: &str) -> Cow<'_, str> {
    let is_variant = |character: char| ('\u{ff01}'..='\u{ffee}').contains(&character);
    if text.is_ascii() || !text.contains(is_variant) {
        return text.into();
    }
    let usual = |it: &str| if it.starts_with(is_variant) { it.nfkc().collect() } else { it.to_owned() };
    text.graphemes(true).map(usual).collect::<String>().into()
}

/// Returns the runs of letters and digits of one [`Script`], with the apostrophes inside them.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    let mut position = 0;
    std::iter::from_fn(move || {
        // Most text is ASCII, which is scanned by bytes. Characters are decoded only where that stops short.
        let bytes = text.as_bytes();
        let mut start = position
            + bytes[position..].iter().position(|it| it.is_ascii_alphanumeric() || !it.is_ascii())?;
        let mut end = start;
        while end < bytes.len() && (bytes[end].is_ascii_alphanumeric() || bytes[end] == b'\'') {
            end += 1;
        }
        if bytes.get(end).is_some_and(|it| !it.is_ascii()) {
            start += text[start..].find(|it| is_in_word(it) && !APOSTROPHES.contains(&it))?;
            let script = Script::starting(&text[start..]);
            let continues = |it| is_combining_mark(it) || is_in_word(it) && Script::of(it) == script;
            end = text[start..].find(|it| !continues(it)).map_or(text.len(), |length| start + length);
        }
        let run = text[start..end].trim_end_matches(APOSTROPHES);
        position = start + run.len();
        if !matches!(bytes.get(position), Some(b'+' | b'#')) && !bytes[..start].ends_with(b".") {
            return Some(run);
        }
        let (before, after) = signs_of_name(&text[..start], run, &text[position..]);
        position += after;
        Some(&text[start - before..position])
    })
}

/// Returns how many bytes before and after a run belong to a name such as `.NET`, `C++` or `F#`.
fn signs_of_name(before: &str, run: &str, after: &str) -> (usize, usize) {
    let is_alphanumeric = |it: char| it.is_ascii_alphanumeric();
    match (run.as_bytes(), after.as_bytes()) {
        ([letter], [b'+', b'+', ..]) if letter.is_ascii_alphabetic() => (0, 2),
        ([letter], [b'#', ..])
            if letter.is_ascii_alphabetic() && !after[1..].starts_with(char::is_lowercase) =>
        {
            (0, 1)
        }
        // In lower case after a word, as in `example.net`, it is the end of an address.
        ([_, _, _], _)
            if run.eq_ignore_ascii_case("net")
                && let Some(earlier) = before.strip_suffix('.') =>
        {
            (usize::from(!earlier.ends_with('.') && (run == "NET" || !earlier.ends_with(is_alphanumeric))), 0)
        }
        _ => (0, 0),
    }
}

/// Returns the words of a text in order. Text without spaces is split at Unicode's default word boundaries.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut runs, mut parts) = (runs(text), None::<unicode_segmentation::UWordBounds<'_>>);
    std::iter::from_fn(move || {
        if let Some(part) = parts.as_mut().and_then(Iterator::next) {
            return Some(part);
        }
        let run = runs.next()?;
        if !run.as_bytes()[0].is_ascii() && Script::starting(run) == Script::Unspaced {
            parts.insert(run.split_word_bounds()).next()
        } else {
            Some(run)
        }
    })
}

/// Returns what a Korean word could be without a particle at its end.
pub(crate) fn without_particle(word: &str) -> impl Iterator<Item = &str> {
    let particles = if Script::starting(word) == Script::Hangul { KOREAN_PARTICLES } else { "" };
    particles
        .split_whitespace()
        .filter_map(|particle| word.strip_suffix(particle))
        .filter(|noun| !noun.is_empty())
}

pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    // These end a sentence without a space after them, unless a closing quote or bracket follows.
    let is_wide_stop = |character: char| matches!(character, '。' | '！' | '？' | '｡');
    let mut rest = Some(text);
    let next = move || {
        let (text, mut last) = (rest?, ' ');
        let end = text.find(|character: char| {
            let before = std::mem::replace(&mut last, character);
            if before.is_ascii() {
                return character == '\n' || matches!(before, '.' | '!' | '?') && character.is_whitespace();
            }
            character == '\n'
                || matches!(before, '…' | '।' | '؟') && character.is_whitespace()
                || is_wide_stop(before) && !is_wide_stop(character) && !"」』）)”’".contains(character)
        });
        rest = end.map(|end| text[end..].strip_prefix('\n').unwrap_or(&text[end..]));
        Some(&text[..end.unwrap_or(text.len())])
    };
    std::iter::from_fn(next).map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// Returns the terms that a text is searched by, in lower case and in order, without function words.
pub(crate) fn stems(text: &str) -> Vec<String> {
    static SKIPPED: LazyLock<HashSet<&str>> = LazyLock::new(|| FUNCTION_WORDS.split_whitespace().collect());
    let (stemmer, mut lower, mut stems) = (Stemmer::create(Algorithm::English), String::new(), Vec::new());
    for run in runs(&usual_width(text)) {
        lower.clear();
        lower.extend(composed(run).flat_map(char::to_lowercase).map(|it| if it == '’' { '\'' } else { it }));
        if Script::starting(run) != Script::Spaced {
            stems.extend(bigrams(&lower).filter(|it| !SKIPPED.contains(it)).map(str::to_owned));
        } else if !SKIPPED.contains(lower.as_str()) {
            stems.push(if lower.len() > LONGEST_STEMMED {
                lower.clone()
            } else {
                stemmer.stem(&lower).into_owned()
            });
        }
    }
    stems
}

/// Returns each pair of neighbouring characters, and each single character that may be a word by itself.
fn bigrams(run: &str) -> impl Iterator<Item = &str> {
    let characters = || run.grapheme_indices(true);
    let pairs =
        characters().zip(characters().skip(1)).map(|((start, _), (at, last))| &run[start..at + last.len()]);
    let is_word = move |&(start, character): &(usize, &str)| {
        character.starts_with(is_ideograph)
            || start == 0
                && (character == run && !is_particle(run)
                    || without_particle(run).any(|noun| noun == character))
    };
    pairs.chain(characters().filter(is_word).map(|(_, character)| character))
}

/// Whether a lone character is a grammatical particle, as after a Latin word or a number in Japanese or Korean.
fn is_particle(character: &str) -> bool {
    character.starts_with(|it| ('ぁ'..='ゖ').contains(&it))
        || KOREAN_PARTICLES.split_whitespace().any(|it| it == character)
}

/// Returns the [`stems`] of a text, sorted and without duplicates.
pub(crate) fn distinct_stems(text: &str) -> Vec<String> {
    let mut stems = stems(text);
    stems.sort_unstable();
    stems.dedup();
    stems
}
