//! The key that a counter's sums are kept under.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::data::document::json::to_text;
use crate::data::value::Kinds;
use crate::diagnostic::{Diagnostic, abridge, hex};
use crate::lang::runtime::Counter;

/// The field of the object that stands for a masked part of a key.
const HASH: &str = "sha256";

/// Text, an integer, a boolean or an array of them; null for a counter without `by`. A part that comes
/// from a masked field is shown as `{"sha256": …}`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(inline)]
pub(crate) struct Key(pub Json);

/// The first 16 bytes of the SHA-256 of a scalar's JSON.
fn digest(part: &Json) -> String {
    let hashed = part[HASH].as_str().map(str::to_owned);
    hashed.unwrap_or_else(|| hex(&Sha256::digest(to_text(part))[..16]))
}

impl Key {
    /// What identifies the key in a store. It is the same whether or not any part is masked, so adding
    /// or removing a mask doesn't reset a counter. This is a stored format.
    pub fn id(&self) -> String {
        match &self.0 {
            Json::Array(parts) => {
                hex(&Sha256::digest(parts.iter().map(digest).collect::<String>() + "]")[..16])
            }
            only => digest(only),
        }
    }

    /// Reads a key as a person types it: JSON, except that text needs no quotes.
    pub fn parse(text: &str, counter: &Counter) -> Self {
        let typed = serde_json::from_str(text)
            .ok()
            .map(Self)
            .filter(|key| counter.key_is_list || key.check(counter).is_ok());
        typed.unwrap_or_else(|| Self(text.into()))
    }

    /// Refuses a key that the counter could never have, since setting that would change nothing.
    pub fn check(&self, counter: &Counter) -> Result<(), Diagnostic> {
        if self.0.is_null() && !counter.key_parts.is_empty() {
            return Err(Diagnostic::error("schema", format!("the {} needs a key", counter.info.title())));
        }
        let fits = |part: &Json, kinds: Kinds| match part {
            Json::String(_) => kinds.overlaps(Kinds::TEXT),
            Json::Number(number) => number.is_i64() && kinds.overlaps(Kinds::INT),
            Json::Bool(_) => kinds.overlaps(Kinds::BOOL),
            Json::Array(_) => kinds.overlaps(Kinds::ARRAY),
            _ => part[HASH]
                .as_str()
                .is_some_and(|hash| hash.len() == 32 && hash.bytes().all(|it| it.is_ascii_hexdigit())),
        };
        let (is_valid, needs) = match (&counter.key_kinds[..], counter.key_is_list) {
            ([], false) => (self.0.is_null(), "no key".to_owned()),
            ([kinds], false) => (fits(&self.0, *kinds), format!("{kinds} as its key")),
            (all, _) => {
                let parts = self.0.as_array().filter(|parts| parts.len() == all.len());
                let is_valid =
                    parts.is_some_and(|parts| parts.iter().zip(all).all(|(part, kinds)| fits(part, *kinds)));
                let kinds: Vec<String> = all.iter().map(Kinds::to_string).collect();
                (is_valid, format!("[{}] as its key", kinds.join(", ")))
            }
        };
        let message =
            || format!("the {} has {needs}, not {}", counter.info.title(), abridge(&self.0.to_string()));
        if is_valid { Ok(()) } else { Err(Diagnostic::error("schema", message())) }
    }

    /// Replaces a part, or each item of one that is an array, with its hash.
    pub fn mask(part: &mut Json) {
        match part {
            Json::Array(items) => items.iter_mut().for_each(Self::mask),
            _ => *part = json!({HASH: digest(part)}),
        }
    }
}
