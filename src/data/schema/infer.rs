//! Schemas for values that come without one, such as params and the data of options.

use serde_json::{Map, Value as Json, json};

pub(super) fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_i64() => "integer",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// The narrowest plain schema that all the samples fit. Integers beside floats become floats.
pub(super) fn infer_schema(samples: &[&Json]) -> Json {
    let mut types: Vec<&str> = samples.iter().map(|sample| type_name(sample)).collect();
    types.sort_unstable();
    types.dedup();
    let nullable = types.contains(&"null");
    types.retain(|ty| *ty != "null");
    let (ty, mut schema) = match types.as_slice() {
        ["array"] => {
            let items: Vec<&Json> = samples.iter().filter_map(|sample| sample.as_array()).flatten().collect();
            ("array", json!({"items": infer_schema(&items)}))
        }
        ["object"] => {
            ("object", infer_object(&samples.iter().filter_map(|it| it.as_object()).collect::<Vec<_>>()))
        }
        ["integer", "number"] => ("number", json!({})),
        [only] => (*only, json!({})),
        _ => return json!({}),
    };
    schema["type"] = if nullable { json!([ty, "null"]) } else { json!(ty) };
    schema
}

fn infer_object(samples: &[&Map<String, Json>]) -> Json {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for name in samples.iter().flat_map(|sample| sample.keys()) {
        if !properties.contains_key(name) {
            let values: Vec<&Json> = samples.iter().filter_map(|sample| sample.get(name)).collect();
            required.extend((values.len() == samples.len()).then_some(name));
            properties.insert(name.clone(), infer_schema(&values));
        }
    }
    if properties.is_empty() {
        return json!({});
    }
    json!({"properties": properties, "required": required, "additionalProperties": false})
}

/// Completes a params schema from the policy's own params, which overlays can change but not remove.
///
/// A param that the schema names becomes required, so rules need no guard for it. Unless the schema says how to treat
/// other keys, a param that it doesn't name gets an inferred type, and any further key is refused.
pub(crate) fn with_base_values(schema: &mut Json, base: &Json) {
    let (Some(schema), Some(base)) = (schema.as_object_mut(), base.as_object()) else { return };
    let speaks_of_others = ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];
    let silent_on_others = !speaks_of_others.iter().any(|keyword| schema.contains_key(*keyword));
    let Some(Json::Object(properties)) = schema.get_mut("properties") else { return };
    let mut present = Vec::new();
    for (name, value) in base {
        match properties.get_mut(name) {
            Some(inner) => with_base_values(inner, value),
            None if silent_on_others => drop(properties.insert(name.clone(), infer_schema(&[value]))),
            None => continue,
        }
        present.push(Json::from(name.as_str()));
    }
    if let Json::Array(required) = schema.entry("required").or_insert(json!([])) {
        present.retain(|name| !required.contains(name));
        required.extend(present);
    }
    if silent_on_others {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
}
