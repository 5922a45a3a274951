//! Turns a policy's JSON Schema into OpenAPI components.
//!
//! Client generators expect a reference to name a component, and take `$defs` for a property of the data.
//! So each subschema that is referred to becomes a component of its own.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use super::{SCHEMAS, identifier, unique};
use crate::data::schema::reference::{last_segment, resolve};

/// The values of these keywords are data, in which a `$ref` is not a reference.
const DATA: [&str; 5] = ["const", "default", "enum", "example", "examples"];
/// The values of these keywords are maps from any name to a schema.
const MAPS: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "dependencies"];
/// These keywords identify schemas or hold them for references, and mean nothing once those are rewritten.
const REMOVED: [&str; 6] = ["$id", "$schema", "$anchor", "$defs", "definitions", "components"];

struct Splitter<'a> {
    components: &'a mut Map<String, Json>,
    name: &'a str,
    root: &'a Json,
    /// The name of the component for each subschema that has one, by the subschema's address.
    names: HashMap<*const Json, String>,
    /// The subschemas that have a name and haven't been rewritten yet.
    pending: Vec<(String, &'a Json)>,
}

/// Adds a schema as the component `name`, and each schema that it refers to as `name.Other`.
pub(super) fn add(components: &mut Map<String, Json>, name: &str, root: &Json) {
    let names = HashMap::from([(std::ptr::from_ref(root), name.to_owned())]);
    let mut splitter = Splitter { components, name, root, names, pending: vec![(name.to_owned(), root)] };
    while let Some((name, schema)) = splitter.pending.pop() {
        let mut schema = schema.clone();
        splitter.rewrite(&mut schema);
        splitter.components.insert(name, schema);
    }
}

impl<'a> Splitter<'a> {
    fn rewrite(&mut self, schema: &mut Json) {
        if let Json::Array(items) = schema {
            return items.iter_mut().for_each(|item| self.rewrite(item));
        }
        let mapping = self.mapping(schema);
        let Json::Object(keywords) = schema else { return };
        keywords.retain(|keyword, _| {
            !REMOVED.contains(&keyword.as_str()) && (keyword != "discriminator" || mapping.is_some())
        });
        // JSON Schema allows other properties unless it says otherwise, but generators assume none.
        let limits_properties = [
            "properties",
            "additionalProperties",
            "unevaluatedProperties",
            "oneOf",
            "anyOf",
            "allOf",
            "$ref",
        ];
        if keywords.get("type").is_some_and(|it| it == "object")
            && !limits_properties.iter().any(|keyword| keywords.contains_key(*keyword))
        {
            keywords.insert("additionalProperties".to_owned(), true.into());
        }
        for (keyword, value) in keywords {
            match (keyword.as_str(), &mut *value) {
                ("$ref", Json::String(reference)) => {
                    if let Some(component) = self.component(reference) {
                        *reference = component;
                    }
                }
                ("discriminator", Json::Object(discriminator)) => {
                    discriminator.insert("mapping".to_owned(), json!(mapping));
                }
                (keyword, Json::Object(schemas)) if MAPS.contains(&keyword) => {
                    schemas.values_mut().for_each(|schema| self.rewrite(schema));
                }
                (keyword, _) if DATA.contains(&keyword) => {}
                _ => self.rewrite(value),
            }
        }
    }

    /// Returns a discriminator's mapping with references to components, if it covers exactly the variants.
    ///
    /// Any other variant would be known by its component's name, which the data doesn't hold. A discriminator
    /// plays no part in validation, so such a one can be left out.
    fn mapping(&mut self, schema: &Json) -> Option<Map<String, Json>> {
        let given = schema["discriminator"]["mapping"].as_object()?;
        let variants = schema["oneOf"].as_array().or(schema["anyOf"].as_array())?;
        let variants: Vec<&str> = variants.iter().map(|it| it["$ref"].as_str()).collect::<Option<_>>()?;
        let mut mapping = Map::new();
        for (tag, target) in given {
            // A target may be a bare name, or a reference into the file that the schema was bundled from.
            let target = target.as_str()?;
            let named = || variants.iter().find(|variant| last_segment(variant) == last_segment(target));
            let variant = variants.iter().find(|variant| **variant == target).or_else(named)?;
            mapping.insert(tag.clone(), self.component(variant)?.into());
        }
        let mut components = variants.iter().map(|variant| self.component(variant));
        components
            .all(|it| mapping.values().any(|target| target.as_str() == it.as_deref()))
            .then_some(mapping)
    }

    /// Returns a reference to the component for a reference's target, which is queued if it is new.
    fn component(&mut self, reference: &str) -> Option<String> {
        let target = resolve(self.root, reference)?;
        let name = self.names.entry(target).or_insert_with(|| {
            let wanted = format!("{}.{}", self.name, identifier(last_segment(reference)));
            let name = unique(&wanted, |name| self.components.contains_key(name));
            self.components.insert(name.clone(), Json::Null);
            self.pending.push((name.clone(), target));
            name
        });
        Some(format!("{SCHEMAS}/{name}"))
    }
}
