//! The schemas of the files themselves, which say what keys each may have.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::analysis::testing::Cases;
use crate::data::document::{Document, Node};
use crate::lsp::discovery::{FILE_KEYS, Role};
use crate::lsp::schemas::Schemas;
use crate::policy::PolicyFile;

fn node(schema: impl Into<Json>) -> Node {
    Document::from_json("schema", schema.into()).into()
}

static POLICY: LazyLock<Node> = LazyLock::new(|| node(schemars::schema_for!(PolicyFile)));
static TESTS: LazyLock<Node> = LazyLock::new(|| node(schemars::schema_for!(Cases)));

/// The keywords of JSON Schema that give rules their types.
static SCHEMA: LazyLock<Node> = LazyLock::new(|| {
    let (schema, types) =
        (json!({"$ref": "#"}), ["object", "array", "string", "integer", "number", "boolean", "null"]);
    node(json!({"properties": {
        "type": {"enum": types, "items": {"enum": types}},
        "properties": {"additionalProperties": schema},
        "required": {"description": "The fields that can't be left out. Any other is optional, unless it has a `default`."},
        "additionalProperties": schema,
        "items": schema,
        "enum": {}, "const": {}, "default": {}, "description": {}, "minimum": {}, "maximum": {}, "format": {},
        "oneOf": {"items": schema},
        "anyOf": {"items": schema},
        "$ref": {},
        "$defs": {"additionalProperties": schema},
    }}))
});

/// The schemas of what a file may have at a path.
pub(in crate::lsp) fn own_schemas(schemas: &Schemas, role: Role, path: &[&str]) -> Vec<Node> {
    match (role, path) {
        (Role::Policy, [key, rest @ ..]) if FILE_KEYS.contains(&(*key, Role::Schema)) => {
            [schemas.at(&POLICY, path), schemas.at(&SCHEMA, rest)].concat()
        }
        (Role::Policy, _) => schemas.at(&POLICY, path),
        (Role::Tests, _) => schemas.at(&TESTS, path),
        (Role::Schema, _) => schemas.at(&SCHEMA, path),
        _ => Vec::new(),
    }
}
