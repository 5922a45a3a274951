//! The `Memory` type, and the estimate of a text's tokens.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use crate::data::time::optional_time;

const CHARACTERS_PER_TOKEN: usize = 4;

/// Something that an agent may need to recall.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// An id that is unique among the memories in its set.
    #[serde(deserialize_with = "name")]
    pub id: String,
    /// The memory's text.
    pub content: String,
    /// The text's embedding. A memory without one is matched by its words alone.
    #[serde(default, skip_serializing)]
    pub embedding: Option<Vec<f32>>,
    /// The memory's importance, from 0 to 1.
    #[serde(default = "default_importance")]
    pub importance: f64,
    /// The layer that the memory is in.
    #[serde(default)]
    pub layer: Layer,
    /// The text's token count. If absent, it is estimated as the number of characters ÷ 4.
    #[serde(default, deserialize_with = "optional_count", skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u32>,
    /// The memory's time, in Unix seconds.
    #[serde(default, deserialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    /// The conversation or document that the memory belongs to. Memories are neighbours only within a thread.
    #[serde(default, deserialize_with = "optional_name", skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// Any other data about the memory.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Json>,
}

/// A level of memory.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    /// What happened.
    #[default]
    Episodic,
    /// What is being worked on.
    Working,
    /// What is known.
    Semantic,
    /// What is kept for long.
    Ltm,
    /// What was concluded from other memories.
    Reflective,
}

fn default_importance() -> f64 {
    0.5
}

fn optional_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::Null => Ok(None),
        Json::String(text) => Ok(Some(text)),
        Json::Number(number) => Ok(Some(number.to_string())),
        _ => Err(D::Error::custom("a name is text or a number")),
    }
}

/// Accepts a whole float too, because data frames write an integer column with missing values as floats.
fn optional_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let count = |number: f64| u32::try_from(crate::data::value::whole(number)?).ok();
    let read = Option::deserialize(deserializer)?;
    read.map(|number| count(number).ok_or_else(|| D::Error::custom(format!("{number} isn't a count"))))
        .transpose()
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    optional_name(deserializer)?.ok_or_else(|| D::Error::custom("an `id` can't be null"))
}

/// Estimates the number of tokens in a text from its length.
pub(crate) fn tokens_in(text: &str) -> u32 {
    u32::try_from(text.chars().count() / CHARACTERS_PER_TOKEN).unwrap_or(u32::MAX).max(1)
}

impl Memory {
    /// Creates an episodic memory with an importance of 0.5.
    pub fn new(id: impl Into<String>, content: impl Into<String>) -> Self {
        let (id, content, importance, metadata) =
            (id.into(), content.into(), default_importance(), Map::new());
        Self {
            id,
            content,
            embedding: None,
            importance,
            layer: Layer::Episodic,
            tokens: None,
            time: None,
            thread: None,
            metadata,
        }
    }

    pub(crate) fn token_count(&self) -> u32 {
        self.tokens.unwrap_or_else(|| tokens_in(&self.content)).max(1)
    }

    /// Returns the number under a key of the metadata.
    pub(crate) fn metadata_number(&self, key: &str) -> Option<f64> {
        self.metadata.get(key)?.as_f64()
    }

    /// A memory is active unless its metadata has `active: false`.
    pub(crate) fn is_active(&self) -> bool {
        self.metadata.get("active") != Some(&Json::Bool(false))
    }
}
