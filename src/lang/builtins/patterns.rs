//! Regular expressions, which match in time linear in the text.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};

use super::natural_language::SegmentedText;
use super::text::{TEXT, texts};
use super::{Builtin, DEFAULTS};
use crate::data::schema::Type;
use crate::data::value::{Constants, EvalError, Heaps, Kinds, Value};
use crate::lang::ops::collections::pieces_with;

const PATTERN: (&str, Kinds) = ("pattern", Kinds::TEXT);
const MAX_PATTERN_BYTES: usize = 2 << 20;
/// The operations charged for compiling a pattern that wasn't known at load.
const OPERATIONS_TO_COMPILE: usize = 50_000;

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "matches",
        parameters: &[TEXT, PATTERN],
        returns: |_| Type::Bool,
        run: |heaps, arguments| {
            let (pattern, text) = (pattern(heaps, arguments[1])?, heaps.scan(arguments[0])?);
            let segmented = SegmentedText::for_phrases(&pattern, text);
            Ok(Value::Bool(pattern.is_match(segmented.as_ref().map_or(text, |it| &it.text))))
        },
        prepare: Some(prepare),
        summary: "Whether the pattern matches anywhere",
        example: r#""Error 42".matches("(?i)^error \\d+$")"#,
        ..DEFAULTS
    },
    Builtin {
        name: "find_all",
        parameters: &[TEXT, PATTERN],
        returns: texts,
        run: |heaps, arguments| {
            pieces_with(heaps, arguments[0], |heaps, text, piece| {
                let pattern = pattern(heaps, arguments[1])?;
                match SegmentedText::for_phrases(&pattern, text) {
                    Some(it) => {
                        pattern.find_iter(&it.text).for_each(|found| piece(&text[it.original(found.range())]))
                    }
                    None => pattern.find_iter(text).for_each(|found| piece(found.as_str())),
                }
                Ok(())
            })
        },
        prepare: Some(prepare),
        summary: "Every match, none overlapping",
        example: r#""1 and 23".find_all("[0-9]+") == ["1", "23"]"#,
        ..DEFAULTS
    },
];

fn compile(pattern: &str) -> Result<Regex, EvalError> {
    RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build().map_err(|error| {
        if matches!(error, regex::Error::CompiledTooBig(_)) {
            let limit = MAX_PATTERN_BYTES >> 20;
            return EvalError::other(format!("this pattern compiles to more than the limit of {limit} MiB"));
        }
        // The `regex` crate's message shows the pattern first, and gives the cause on its last line.
        let drawing = error.to_string();
        let cause = drawing.lines().last().unwrap_or_default().trim_start_matches("error: ");
        EvalError::other(format!("this isn't a regular expression: {cause}"))
    })
}

fn prepare(constants: &mut Constants, pattern: &str) -> Result<(), EvalError> {
    if !constants.patterns.contains_key(pattern) {
        constants.patterns.insert(pattern.to_owned(), compile(pattern)?);
    }
    Ok(())
}

fn pattern<'a>(heaps: &'a Heaps<'_>, pattern: Value) -> Result<Cow<'a, Regex>, EvalError> {
    let pattern = heaps.scan(pattern)?;
    if let Some(prepared) = heaps.constants.patterns.get(pattern) {
        return Ok(Cow::Borrowed(prepared));
    }
    heaps.charge(OPERATIONS_TO_COMPILE)?;
    compile(pattern).map(Cow::Owned)
}
