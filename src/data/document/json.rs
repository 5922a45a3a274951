//! Parses JSON, refusing repeated keys, and finds the positions of values in it.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use super::Part;
use crate::diagnostic::{Diagnostic, Source, abridge};

/// This leaves room for the journal to nest a record inside its own, within the parser's limit of 128.
pub(crate) const DEEPEST: usize = 100;
pub(super) const MOST_VALUES: usize = 4_000_000;

pub(super) fn parse(source: &Arc<Source>) -> Result<Json, Diagnostic> {
    check_size(&source.text).map_err(|cause| Diagnostic::error("too-large", cause).at(&source.span(0..0)))?;
    serde_json::from_str(&source.text).map(|Strict(json)| json).map_err(|error| {
        let message = match cause(&error) {
            _ if error.is_eof() => "the JSON stops before it is complete".to_owned(),
            cause => format!("this isn't valid JSON: {cause}"),
        };
        Diagnostic::error("syntax", message).at(&source.span_at(error.line(), error.column()))
    })
}

/// The error's message without the position, which a diagnostic shows in its own way.
pub(crate) fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    match message.strip_suffix(&position).unwrap_or(&message) {
        // `serde_json` gives these two messages for either half of a pair.
        "unexpected end of hex escape" | "lone leading surrogate in hex escape" => {
            "a `\\u` escape is a lone surrogate: half of a character, as when text is cut in the middle of an emoji".to_owned()
        }
        cause => cause.to_owned(),
    }
}

/// Checks depth and size before parsing, because the parser doesn't limit the values that it skips, and a small value
/// takes far more memory than its text.
pub(crate) fn check_size(text: &str) -> Result<(), String> {
    if text.len() <= MOST_VALUES && opening_brackets(text) <= DEEPEST {
        return Ok(());
    }
    let (mut bytes, mut depth, mut values, mut in_text) = (text.bytes(), 0_usize, 1, false);
    while let Some(byte) = bytes.next() {
        match (byte, in_text) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => in_text = !in_text,
            (b'[' | b'{', false) => (depth, values) = (depth + 1, values + 1),
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            (b',', false) => values += 1,
            _ => {}
        }
        if depth > DEEPEST {
            return Err(format!("values nest more than {DEEPEST} deep"));
        }
    }
    if values > MOST_VALUES { Err(format!("there are more than {MOST_VALUES} values")) } else { Ok(()) }
}

/// Counting each stretch in a single byte lets the compiler count many bytes at once.
fn opening_brackets(text: &str) -> usize {
    let count =
        |bytes: &[u8]| bytes.iter().fold(0_u8, |count, byte| count + u8::from(matches!(byte, b'[' | b'{')));
    text.as_bytes().chunks(224).map(|stretch| usize::from(count(stretch))).sum()
}

/// The text of the value under one key or index, if there is exactly one.
pub(crate) fn child<'a>(text: &'a str, step: &str) -> Option<&'a str> {
    let raw = if text.trim_start().starts_with('[') {
        *serde_json::from_str::<Vec<&RawValue>>(text).ok()?.get(step.parse::<usize>().ok()?)?
    } else {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_map(Under(step)).ok().filter(|_| parser.end().is_ok())??
    };
    Some(raw.get())
}

struct Under<'a>(&'a str);

impl<'de> Visitor<'de> for Under<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            if key == self.0 && found.replace(value).is_some() {
                return Err(de::Error::custom("the key appears twice"));
            }
        }
        Ok(found)
    }
}

/// Caches the positions of the values in each map that has been searched, so that each map is parsed only once.
#[derive(Debug, Default)]
pub(super) struct Index(Mutex<HashMap<usize, HashMap<String, Range<usize>>>>);

impl Index {
    pub fn locate(&self, text: &str, path: &[impl AsRef<str>], part: Part) -> Range<usize> {
        let offset = |inner: &str| inner.as_ptr().addr() - text.as_ptr().addr();
        let mut maps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        locate_with(text, path, part, |holder, step| {
            if !holder.starts_with('{') {
                return child(holder, step);
            }
            let entries = maps.entry(offset(holder)).or_insert_with(|| {
                let entries: HashMap<String, &RawValue> = serde_json::from_str(holder).unwrap_or_default();
                let range = |value: &str| offset(value)..offset(value) + value.len();
                entries.into_iter().map(|(key, value)| (key, range(value.get()))).collect()
            });
            text.get(entries.get(step)?.clone())
        })
    }
}

pub(crate) fn locate(text: &str, path: &[impl AsRef<str>], part: Part) -> Range<usize> {
    Index::default().locate(text, path, part)
}

fn locate_with<'a>(
    text: &'a str,
    path: &[impl AsRef<str>],
    part: Part,
    mut child: impl FnMut(&'a str, &str) -> Option<&'a str>,
) -> Range<usize> {
    let mut value = text.trim();
    let mut key = None;
    for step in path {
        let Some(inner) = child(value, step.as_ref()) else { break };
        (value, key) = (inner, Some(step.as_ref()));
    }
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    if let (Some(key), Part::Key) = (key, part) {
        let quoted = Json::from(key).to_string();
        let before = text[..start].trim_end().trim_end_matches(':').trim_end();
        if before.ends_with(&quoted) {
            return before.len() - quoted.len()..before.len();
        }
    }
    start..start + value.len()
}

/// A JSON value that refuses a repeated key, where `serde_json` would keep the last.
pub(super) struct Strict(pub Json);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(number.into())
    }

    /// YAML gives an integer beyond 64 bits this way. It becomes a float, as it does in JSON.
    fn visit_i128<E>(self, number: i128) -> Result<Json, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Json, E> {
        Ok((number as f64).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = sequence.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if entries.contains_key(&key) {
                return Err(de::Error::custom(format!("the key `{}` appears twice", abridge(&key))));
            }
            entries.insert(key, map.next_value::<Strict>()?.0);
        }
        Ok(entries.into())
    }
}

/// Returns a form in which equal values serialize alike: keys are sorted, and `1.0` becomes `1`.
pub(crate) fn canonical(json: &Json) -> Json {
    match json {
        Json::Number(number) if number.is_f64() => {
            number.as_f64().and_then(crate::data::value::whole).map_or_else(|| json.clone(), Json::from)
        }
        Json::Array(items) => items.iter().map(canonical).collect(),
        Json::Object(fields) => {
            let mut sorted: serde_json::Map<_, _> =
                fields.iter().map(|(key, it)| (key.clone(), canonical(it))).collect();
            sorted.sort_keys();
            sorted.into()
        }
        _ => json.clone(),
    }
}

/// Writes one of Outweigh's own answers, which can't fail because every key in them is text.
pub fn to_text(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Makes the text of one JSON object from that of several, each of which has a key.
pub(crate) fn join_objects(objects: &[&str]) -> String {
    let mut joined = String::with_capacity(objects.iter().map(|object| object.len()).sum());
    for object in objects {
        let is_first = joined.pop().is_none();
        joined.extend([if is_first { "{" } else { "," }, object.strip_prefix('{').unwrap_or(object)]);
    }
    joined
}
