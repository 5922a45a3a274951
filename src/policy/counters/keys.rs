//! Keys in the form that a decision builds and looks up, which needs no JSON and no allocation.

use serde_json::Value as Json;

use super::key::Key;
use crate::data::value::{Value, View};

// None of these bytes occurs in UTF-8, so text needs no escapes.
const TEXT_END: u8 = 0xFF;
const INTEGER: u8 = 0xFE;
const TRUE: u8 = 0xFD;
const FALSE: u8 = 0xFC;
const ARRAY: u8 = 0xFB;

/// A list of keys. Two have the same bytes only if they are the same [`Key`]. The bytes are never stored.
#[derive(Default)]
pub(crate) struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// Adds text, an integer, a boolean or an array of those. `()` is the key of a counter without `by`.
    #[inline]
    pub fn push(&mut self, view: View<'_>, key: Value) {
        if let Value::Array(_) = key {
            self.bytes.push(ARRAY);
            view.items(key).iter().for_each(|part| self.push_part(view, *part));
        } else if key != Value::Unit {
            self.push_part(view, key);
        }
        self.ends.push(self.bytes.len());
    }

    #[inline]
    fn push_part(&mut self, view: View<'_>, part: Value) {
        match part {
            Value::Int(number) => push_integer(&mut self.bytes, number),
            Value::Bool(truth) => self.bytes.push(if truth { TRUE } else { FALSE }),
            _ => push_text(&mut self.bytes, view.text(part)),
        }
    }

    #[inline]
    pub fn get(&self, position: usize) -> Option<&[u8]> {
        let end = *self.ends.get(position)?;
        self.bytes.get(position.checked_sub(1).map_or(0, |before| self.ends[before])..end)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }
}

fn push_integer(bytes: &mut Vec<u8>, number: i64) {
    bytes.push(INTEGER);
    bytes.extend(number.to_le_bytes());
}

#[inline]
fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend_from_slice(text.as_bytes());
    bytes.push(TEXT_END);
}

/// Takes one part off the front of a key's bytes.
fn take_part(bytes: &mut &[u8]) -> Option<Json> {
    let (part, length) = match *bytes.first()? {
        TRUE => (true.into(), 1),
        FALSE => (false.into(), 1),
        INTEGER => (i64::from_le_bytes(*bytes[1..].first_chunk()?).into(), 1 + size_of::<i64>()),
        _ => {
            let end = bytes.iter().position(|byte| *byte == TEXT_END)?;
            (str::from_utf8(&bytes[..end]).ok()?.into(), end + 1)
        }
    };
    *bytes = &bytes[length..];
    Some(part)
}

impl Key {
    /// Reads one of [`Keys`].
    pub fn from_bytes(mut bytes: &[u8]) -> Self {
        Self(match bytes.strip_prefix(&[ARRAY]) {
            Some(mut parts) => std::iter::from_fn(|| take_part(&mut parts)).collect(),
            None => take_part(&mut bytes).unwrap_or_default(),
        })
    }

    /// Its bytes in [`Keys`]. `None` if it has a part that a decision can't read a counter by.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let (mut bytes, parts) = match &self.0 {
            Json::Null => return Some(Vec::new()),
            Json::Array(parts) => (vec![ARRAY], parts.as_slice()),
            only => (Vec::new(), std::slice::from_ref(only)),
        };
        for part in parts {
            match part {
                Json::Bool(truth) => bytes.push(if *truth { TRUE } else { FALSE }),
                Json::String(text) => push_text(&mut bytes, text),
                _ => push_integer(&mut bytes, part.as_i64()?),
            }
        }
        Some(bytes)
    }
}
