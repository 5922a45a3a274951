//! Holds the reader of text to `serde_json` and to the full validator, on generated JSON.

use fastrand::Rng;
use serde::de::DeserializeSeed;
use serde_json::{Value as Json, json};

use super::reader::Reader;
use super::shaper::Shaper;
use super::text_reader::{self, Checks};
use super::{Schema, Unions};
use crate::data::document::Document;
use crate::data::document::tests::{CASES, Generator};
use crate::data::value::{Constants, Heap, Space};

fn schemas() -> Vec<Json> {
    let variant = |tag: &str, field: Json| json!({"properties": {"kind": {"const": tag}, "a": field}, "required": ["kind"]});
    let record = |fields: Json| json!({"type": "object", "properties": fields});
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    vec![
        json!({}),
        json!({"type": "object", "additionalProperties": false, "required": ["a"], "properties": {
            "b": {"type": "integer", "minimum": 1},
            "a": {"type": ["number", "null"], "exclusiveMaximum": 500},
            "é": {"enum": ["a", "b", "é"], "default": "b"},
            "id": {"type": "string", "minLength": 2, "maxLength": 12},
        }}),
        record(json!({
            "a": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}, "maxItems": 2},
            "b": {"properties": {"a": {"type": "boolean"}}},
            "c": {"type": ["number", "string"]},
            "id": {},
        })),
        json!({"type": "object", "properties": {"a": {"type": "integer", "default": 1}},
            "additionalProperties": {"type": "object", "additionalProperties": {"type": "string"}}}),
        record(
            json!({"a": {"oneOf": [variant("a", json!({"type": "number"})), variant("b", json!({"type": "string"}))]}}),
        ),
        record(
            json!({"a": {"oneOf": [variant("a", json!({"type": "integer", "multipleOf": 2})), variant("b", json!({}))]}}),
        ),
        record(json!({
            "a": {"type": ["string", "null"], "pattern": "^[ab]"},
            "b": {"type": "number", "multipleOf": 0.5},
            "c": {"type": "array", "items": {"type": "integer"}, "uniqueItems": true},
            "id": {"anyOf": [{"enum": [1, 2, 3]}, {"type": "null"}]},
        })),
        record(
            json!({"a": {"type": ["integer", "null"], "enum": [1, 2], "const": null}, "b": {"enum": ["a", "b"], "pattern": "a"}}),
        ),
        json!({"$schema": draft_7, "type": "object", "properties": {"a": {"type": "string", "format": "regex"}}}),
    ]
}

/// Writes a value that is likely to fit a schema.
fn near(schema: &Json, generator: &mut Generator) -> String {
    if generator.one_in(15) {
        return generator.value(2);
    }
    let mut choice = |all: &Json| all.as_array().and_then(|all| generator.0.choice(all)).cloned();
    if let Some(word) = choice(&schema["enum"]).or(schema.get("const").cloned()) {
        return word.to_string();
    }
    if let Some(branch) = choice(&schema["oneOf"]).or(choice(&schema["anyOf"])) {
        return near(&branch, generator);
    }
    match choice(&schema["type"]).as_ref().unwrap_or(&schema["type"]).as_str() {
        Some("integer" | "number") => generator.number(),
        Some("string") => generator.text(),
        Some("null") => "null".to_owned(),
        Some("array") => generator.array(|generator| near(&schema["items"], generator)),
        None if schema.get("properties").is_none() => generator.value(3),
        Some("boolean") => generator.0.bool().to_string(),
        _ => {
            let mut entries = Vec::new();
            for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                entries.extend((!generator.one_in(4)).then(|| (key.as_str(), near(field, generator))));
            }
            while generator.one_in(5) {
                let key = generator.pick(&["a", r"\u0061", "other", "z", r"\ud83d"]);
                entries.push((key, near(&schema["additionalProperties"], generator)));
            }
            if generator.one_in(3) {
                generator.0.shuffle(&mut entries);
            }
            generator.object(&entries)
        }
    }
}

fn compiled(json: &Json) -> Schema {
    let origin = Document::from_json("schema", json.clone()).into();
    Schema::with_unions(json.clone(), Unions::Typed, &origin, &mut Constants::default()).unwrap()
}

#[test]
fn text_is_read_as_serde_json_and_the_validator_would_have_it() {
    let (mut generator, count) = (Generator(Rng::with_seed(3)), CASES / 5);
    for json in schemas() {
        let (shape, _) = Shaper::new(&json, Unions::Typed, &mut Constants::default()).shape(&json);
        let (schema, validator) = (compiled(&json), jsonschema::options().offline().build(&json).unwrap());
        let mut accepted = 0;
        for _ in 0..count {
            let text = near(&json, &mut generator);
            let text = generator.mutated(text);
            let [mut ours, mut theirs] = [(); 2].map(|()| Heap::new(Space::STATE));
            let mut parser = serde_json::Deserializer::from_str(&text);
            let expected = Reader { shape: &shape, heap: &mut theirs }.deserialize(&mut parser).ok();
            let expected = expected.filter(|_| parser.end().is_ok());
            let read = text_reader::read(&shape, &text, Checks::Skip, &mut ours);
            // The debug form tells -0.0 from 0.0.
            assert_eq!(
                format!("{:?}", read.zip(Some(&ours))),
                format!("{:?}", expected.zip(Some(&theirs))),
                "{text}"
            );

            let is_valid = expected.is_some() && validator.is_valid(&serde_json::from_str(&text).unwrap());
            assert_eq!(schema.read_text(&text, &mut ours).is_some(), is_valid, "{text} under {json}");
            accepted += usize::from(is_valid);
        }
        assert!((count / 20..count * 19 / 20).contains(&accepted), "{accepted} of {count} under {json}");
    }
}

#[test]
fn reading_into_a_used_heap_allocates_nothing() {
    let schema = compiled(&json!({"type": "object", "properties": {
        "name": {"type": "string", "pattern": "^a"},
        "rows": {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
        "labels": {"type": "object"},
    }}));
    let text = r#"{"rows": [[1, 2.5], []], "name": "a\n\u00e9", "labels": {"b": [1], "a": {"c": null}}, "x": ["\t"]}"#;
    let mut heap = Heap::new(Space::STATE);
    let mut read = || {
        heap.clear();
        schema.read_text(text, &mut heap).unwrap();
    };
    read();
    assert_eq!(allocation_counter::measure(read).count_total, 0);
}
