//! Fields of a deserialized struct that hold a document of their own, such as a schema or a state.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, Deserializer, IgnoredAny};

use super::Node;

/// A value that stays in its document, so that errors inside it have positions. Its schema is that of `T`.
#[derive(Debug, Default)]
pub(crate) struct Embedded<T> {
    is_written: bool,
    schema: PhantomData<T>,
}

impl<T> Embedded<T> {
    /// Whether the field is in the document, even as null.
    pub fn is_written(&self) -> bool {
        self.is_written
    }

    /// Accepts only a map, so that an untagged enum can tell this variant from others.
    pub fn deserialize_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = BTreeMap::<String, IgnoredAny>::deserialize(deserializer);
        map.map(|_| Self { is_written: true, schema: PhantomData })
    }

    /// Returns the value as a node, given its position. The node is null if the field was left out.
    pub fn node(&self, position: Node) -> Node {
        debug_assert!(self.is_written || position.json().is_null(), "this is another field's position");
        position
    }
}

impl<'de, T> Deserialize<'de> for Embedded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self { is_written: true, schema: PhantomData })
    }
}

impl<T: JsonSchema> JsonSchema for Embedded<T> {
    fn inline_schema() -> bool {
        T::inline_schema()
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
