//! A borrowed JSON value, which reads the same whether it was parsed as a tree or as a flat list.

use std::borrow::Cow;

use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};

use super::flat::{Kind, Parsed};

/// Its methods mean what those of `serde_json::Value` do.
#[derive(Clone, Copy)]
pub(crate) enum JsonRef<'a> {
    Tree(&'a Json),
    /// The value at a position.
    Flat(&'a Parsed<'a>, u32),
}

impl<'a> From<&'a Json> for JsonRef<'a> {
    fn from(json: &'a Json) -> Self {
        Self::Tree(json)
    }
}

impl<'a> From<&'a Parsed<'a>> for JsonRef<'a> {
    fn from(parsed: &'a Parsed<'a>) -> Self {
        Self::Flat(parsed, parsed.root)
    }
}

impl<'a> JsonRef<'a> {
    const NULL: Self = Self::Tree(&Json::Null);

    #[inline(always)]
    pub fn get(self, key: &str) -> Option<Self> {
        match self {
            Self::Tree(json) => json.get(key).map(Self::Tree),
            Self::Flat(parsed, at) => parsed.find(at, key).map(|at| Self::Flat(parsed, at)),
        }
    }

    /// Returns the value under a key, or null if there is none.
    #[inline(always)]
    pub fn at(self, key: &str) -> Self {
        self.get(key).unwrap_or(Self::NULL)
    }

    /// Follows a path of keys and indexes.
    pub fn descend(self, path: &[impl AsRef<str>]) -> Option<Self> {
        let mut value = self;
        for step in path.iter().map(AsRef::as_ref) {
            value =
                if value.is_array() { value.items().nth(step.parse().ok()?)? } else { value.get(step)? };
        }
        Some(value)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        match self {
            Self::Tree(json) => json.is_null(),
            Self::Flat(parsed, at) => matches!(parsed.kind(at), Kind::Null),
        }
    }

    #[inline]
    pub fn is_number(self) -> bool {
        match self {
            Self::Tree(json) => json.is_number(),
            Self::Flat(parsed, at) => matches!(parsed.kind(at), Kind::Number(_)),
        }
    }

    #[inline]
    pub fn is_array(self) -> bool {
        match self {
            Self::Tree(json) => json.is_array(),
            Self::Flat(parsed, at) => matches!(parsed.kind(at), Kind::Array),
        }
    }

    #[inline]
    pub fn is_object(self) -> bool {
        match self {
            Self::Tree(json) => json.is_object(),
            Self::Flat(parsed, at) => matches!(parsed.kind(at), Kind::Object(_)),
        }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.as_bool() == Some(true)
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        match self {
            Self::Tree(json) => json.as_bool(),
            Self::Flat(parsed, at) if let Kind::Bool(truth) = parsed.kind(at) => Some(truth),
            Self::Flat(..) => None,
        }
    }

    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Tree(json) => json.as_f64(),
            Self::Flat(parsed, at) => parsed.float(at),
        }
    }

    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        match self {
            Self::Tree(json) => json.as_u64(),
            Self::Flat(parsed, at) => parsed.written(at).parse().ok(),
        }
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::Tree(json) => json.as_str(),
            Self::Flat(parsed, at) => parsed.string(at),
        }
    }

    /// Returns an id as text, whether it was written as text or as a number.
    #[inline]
    pub fn label(self) -> Option<Cow<'a, str>> {
        (!self.is_null()).then(|| self.as_str().map_or_else(|| self.to_json().to_string().into(), Cow::from))
    }

    /// The items of an array. Any other value has none.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        let children = match self {
            Self::Tree(Json::Array(items)) => Children::Items(items.iter()),
            Self::Flat(parsed, at) if self.is_array() => Children::Flat(parsed, at + 1, parsed.after(at)),
            _ => Children::None,
        };
        children.map(|(_, item)| item)
    }

    /// The keys and values of an object. Any other value has none.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        match self {
            Self::Tree(Json::Object(entries)) => Children::Entries(entries.iter()),
            Self::Flat(parsed, at) if self.is_object() => Children::Flat(parsed, at + 1, parsed.after(at)),
            _ => Children::None,
        }
    }

    pub fn to_json(self) -> Json {
        let (parsed, at) = match self {
            Self::Tree(json) => return json.clone(),
            Self::Flat(parsed, at) => (parsed, at),
        };
        match parsed.kind(at) {
            Kind::Null => Json::Null,
            Kind::Bool(truth) => truth.into(),
            Kind::Number(_) => parsed.written(at).parse().map_or(Json::Null, Json::Number),
            Kind::Text(_) => parsed.string(at).into(),
            Kind::Array => self.items().map(Self::to_json).collect(),
            Kind::Object(_) => self.entries().map(|(key, value)| (key, value.to_json())).collect(),
        }
    }

    /// Returns JSON text that has this value, though its spacing and spelling may vary.
    pub fn to_text(self) -> Cow<'a, str> {
        match self {
            Self::Tree(json) => json.to_string().into(),
            Self::Flat(parsed, at) => parsed.written(at).into(),
        }
    }

    pub fn to_raw(self) -> Option<Box<RawValue>> {
        match self {
            Self::Tree(json) => to_raw_value(json).ok(),
            Self::Flat(..) => RawValue::from_string(self.to_text().into_owned()).ok(),
        }
    }
}

/// The values directly within another, each with its key. That of an array's item is empty.
enum Children<'a> {
    None,
    Items(std::slice::Iter<'a, Json>),
    Entries(serde_json::map::Iter<'a>),
    /// With the positions of the next value and of the end.
    Flat(&'a Parsed<'a>, u32, u32),
}

impl<'a> Iterator for Children<'a> {
    type Item = (&'a str, JsonRef<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::None => None,
            Self::Items(items) => items.next().map(|item| ("", item.into())),
            Self::Entries(entries) => entries.next().map(|(key, value)| (key.as_str(), value.into())),
            Self::Flat(parsed, next, end) => (next < end).then(|| {
                let at = std::mem::replace(next, parsed.after(*next));
                (parsed.key(at), JsonRef::Flat(parsed, at))
            }),
        }
    }
}
