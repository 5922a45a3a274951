//! The OpenAPI document, as a generator of clients reads it.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::served::Served;
use crate::support::Project;

/// Collects the target of every reference and of every entry in a discriminator's mapping.
fn targets<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value["$ref"].as_str());
    let mapping = value["discriminator"]["mapping"].as_object();
    found.extend(mapping.into_iter().flat_map(|it| it.values()).map(|target| target.as_str().unwrap()));
    match value {
        Value::Array(items) => items.iter().for_each(|item| targets(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| targets(field, found)),
        _ => {}
    }
}

/// Returns the document for three policies, whose schemas refer to their parts in several ways.
fn document() -> Value {
    let variant =
        |kind| json!({"type": "object", "properties": {"kind": {"const": kind}}, "required": ["kind"]});
    let union = |discriminator| json!({"oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}], "discriminator": discriminator});
    let state = json!({
        "type": "object",
        "$defs": {"Cat": variant("cat"), "Dog": variant("dog")},
        "properties": {
            "pet": union(json!({"propertyName": "kind", "mapping": {"cat": "#/$defs/Cat", "dog": "Dog"}})),
            "stray": union(json!({"propertyName": "kind"})),
            "default": {"$ref": "#/properties/pet"},
            "definitions": {"type": "array", "items": {"$ref": "#"}},
        },
    });
    let project = Project::new("state: state.json", "");
    let outer = json!({"type": "object", "properties": {"inner": {"$ref": "state.json"}}});
    project.write("state.json", state.to_string()).write("outer.json", outer.to_string());
    for (file, name) in [("b.yaml", "a-b"), ("c.yaml", "a_b")] {
        project.write(file, format!("{{format: 1, name: {name}, state: outer.json, options: [x]}}"));
    }
    let server = Served::start(&mut project.command("serve policy.yaml b.yaml c.yaml --port 0 --store s.db"));
    server.get("/openapi.json").json
}

#[test]
fn every_reference_and_mapping_names_a_component() {
    let (document, mut found) = (document(), Vec::new());
    targets(&document, &mut found);
    let schemas = &document["components"]["schemas"];
    for target in found {
        let name = target.strip_prefix("#/components/schemas/").unwrap_or_else(|| panic!("{target}"));
        assert!(schemas[name].is_object(), "{target}");
    }
    let properties = &schemas["test.state"]["properties"];
    assert_eq!(properties["pet"]["discriminator"]["mapping"]["dog"], "#/components/schemas/test.state.Dog");
    assert!(properties["stray"].get("discriminator").is_none() && properties["definitions"].is_object());
    assert!(!document.to_string().contains("$defs"));
}

#[test]
fn every_operation_has_an_id_of_its_own() {
    let document = document();
    let operations =
        document["paths"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
    let ids: Vec<&str> = operations.map(|operation| operation["operationId"].as_str().unwrap()).collect();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    assert!(
        ["decide_test", "decide_a_b", "decide_a_b_2", "health"].iter().all(|id| ids.contains(id)),
        "{ids:?}"
    );
}
