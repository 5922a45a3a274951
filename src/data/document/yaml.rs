//! YAML 1.2, through serde-saphyr. No other module names that crate.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, Options, Spanned, UserMessageFormatter};

use super::Part;
use super::json::{MOST_VALUES, Strict};
use crate::diagnostic::{Diagnostic, Source};

const DEEPEST: usize = 64;
const MOST_TEXT_MIB: usize = 64;

fn options() -> Options {
    serde_saphyr::options! {
        strict_booleans: true,
        reject_unsupported_tags: true,
        allow_numeric_underscores: false,
        with_snippet: false,
        // The defaults suit a small settings file, not a file of states or test cases.
        budget: serde_saphyr::budget! {
            max_nodes: MOST_VALUES,
            max_events: 2 * MOST_VALUES,
            max_documents: MOST_VALUES,
            max_aliases: MOST_VALUES,
            max_anchors: MOST_VALUES,
            max_merge_keys: MOST_VALUES,
            max_depth: DEEPEST,
            max_total_scalar_bytes: MOST_TEXT_MIB << 20,
            enforce_alias_anchor_ratio: false,
        },
    }
}

pub(super) fn parse(source: &Arc<Source>) -> Result<Vec<Json>, Diagnostic> {
    let documents = serde_saphyr::from_str_multiple_with_options::<_, Vec<Strict>>(&source.text, options());
    documents.map(|all| all.into_iter().map(|Strict(json)| json).collect()).map_err(|error| {
        // A syntax error's offset is in characters, not bytes.
        let start =
            error.location().and_then(|at| source.text.char_indices().nth(at.span().offset() as usize));
        let last = source.text.trim_end().len().saturating_sub(1);
        let start = start.map_or(if error.location().is_some() { last } else { 0 }, |(byte, _)| byte);
        let span = source.span(start..start + 1);
        Diagnostic::error("syntax", cause(&error)).at(&span)
    })
}

fn cause(error: &Error) -> String {
    let too_deep = || format!("this YAML is past the limit of {DEEPEST} levels");
    match error.original_error() {
        Error::DuplicateMappingKey { key: Some(key), .. } => format!("the key `{key}` appears twice"),
        Error::NonFiniteFloat { value, .. } => format!("`{value}` isn't a finite number"),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => {
            format!(
                "this YAML is past the limit of {MOST_TEXT_MIB} MiB of text, counting what its aliases stand for"
            )
        }
        Error::Budget { breach: BudgetBreach::RecordedAnchorEvents { .. }, .. }
        | Error::AliasReplayLimitExceeded { .. } => {
            "this YAML is past the limit of anchors and aliases for 1000000 values".to_owned()
        }
        Error::Budget { .. } => format!("this YAML is past the limit of {MOST_VALUES} values"),
        other => {
            let message = other.render_with_formatter(&UserMessageFormatter);
            let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
            // The scanner reads ahead in brackets, so it can reach its own limit on depth first.
            if cause == "recursion limit exceeded" {
                too_deep()
            } else {
                format!("this YAML can't be read: {cause}")
            }
        }
    }
}

fn range(location: &Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or_default() as usize;
    start..start + span.byte_len().unwrap_or_default().max(1) as usize
}

/// The positions in each document of a text that has already parsed.
pub(super) fn outline(text: &str) -> Vec<Outline> {
    serde_saphyr::from_str_multiple_with_options(text, options()).unwrap_or_default()
}

/// Where a value and everything in it is written.
#[derive(Debug)]
pub(super) struct Outline {
    range: Range<usize>,
    children: Children,
}

#[derive(Debug)]
enum Children {
    None,
    Items(Vec<Outline>),
    /// By key: where the key is written, and its value.
    Entries(HashMap<String, (Range<usize>, Outline)>),
}

impl Outline {
    pub fn locate(&self, path: &[impl AsRef<str>], part: Part) -> Range<usize> {
        let (mut outline, mut key) = (self, None);
        for step in path.iter().map(AsRef::as_ref) {
            let found = match &outline.children {
                Children::None => None,
                Children::Items(items) => {
                    step.parse().ok().and_then(|at: usize| items.get(at)).map(|it| (it, None))
                }
                Children::Entries(entries) => entries.get(step).map(|(key, it)| (it, Some(key))),
            };
            let Some(found) = found else { break };
            (outline, key) = found;
        }
        match (key, &outline.children) {
            (Some(_), Children::None) if part == Part::Value => outline.range.clone(),
            // A map or a list has no short text to underline, so its key is underlined instead.
            (Some(key), _) => key.clone(),
            (None, _) => outline.range.clone(),
        }
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self { range: range(&defined), children: value })
    }
}

impl<'de> Deserialize<'de> for Children {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ChildrenVisitor)
    }
}

struct ChildrenVisitor;

macro_rules! scalars_have_no_children {
    ($($visit:ident($($scalar:ty)?))*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Children, E> {
            Ok(Children::None)
        }
    )*};
}

impl<'de> Visitor<'de> for ChildrenVisitor {
    type Value = Children;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars_have_no_children! {
        visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
        visit_f64(f64) visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Children, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Children::Items)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Children, A::Error> {
        let mut entries = HashMap::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Outline>()? {
            entries.entry(key.value).or_insert((range(&key.defined), value));
        }
        Ok(Children::Entries(entries))
    }
}
