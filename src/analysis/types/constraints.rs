//! Gathers the keywords that apply to one value, through `$ref` and `allOf`.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::data::schema::reference::resolve;

const OF_OBJECTS: [&str; 4] = ["properties", "required", "additionalProperties", "patternProperties"];
const OF_ARRAYS: [&str; 2] = ["items", "prefixItems"];
const OF_ALL: [&str; 3] = ["type", "enum", "const"];
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
/// Each further list of alternatives would multiply the types. Ignoring one only makes the result wider.
const MOST_CHOICES: usize = 2;

/// What a value must satisfy: the own keywords of all the `schemas`, and one branch of each of the `choices`.
#[derive(Clone, Default)]
pub(super) struct Constraints<'a> {
    schemas: Vec<&'a Json>,
    choices: Vec<&'a [Json]>,
}

impl<'a> Constraints<'a> {
    /// Adds some schemas, whose references start at `root`.
    pub fn and(mut self, root: &'a Json, schemas: &[&'a Json]) -> Self {
        let (mut pending, mut seen) = (Vec::from_iter(schemas.iter().rev().copied()), HashSet::new());
        while let Some(schema) = pending.pop() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            let mut typing = OF_ALL.iter().chain(&OF_OBJECTS).chain(&OF_ARRAYS);
            if *schema == false || typing.any(|keyword| schema.get(keyword).is_some()) {
                self.schemas.push(schema);
            }
            let choices = ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
            self.choices.extend(choices.map(Vec::as_slice));
            pending.extend(schema["allOf"].as_array().into_iter().flatten().rev());
            pending.extend(schema["$ref"].as_str().and_then(|reference| resolve(root, reference)));
        }
        self.choices.truncate(MOST_CHOICES);
        self
    }

    /// It is the same for constraints that come from the same places in the schema.
    pub fn identity(&self) -> Identity {
        let mut schemas: Vec<_> = self.schemas.iter().map(|it| std::ptr::from_ref(*it)).collect();
        schemas.sort_unstable();
        schemas.dedup();
        (schemas, self.choices.iter().map(|it| it.as_ptr()).collect())
    }

    /// Returns the branches of the first choice, and the constraints that hold beside them.
    pub fn split(&self) -> Option<(&'a [Json], Self)> {
        let (first, others) = self.choices.split_first()?;
        Some((first, Self { schemas: self.schemas.clone(), choices: others.to_vec() }))
    }

    /// The value of a keyword in each schema that has it.
    pub fn each(&self, keyword: &str) -> Vec<&'a Json> {
        self.schemas.iter().filter_map(|schema| schema.get(keyword)).collect()
    }

    /// The JSON types that all the schemas allow. `None` if no keyword suggests any.
    pub fn types(&self) -> Option<Vec<&'static str>> {
        if self.schemas.iter().any(|schema| **schema == false) {
            return Some(Vec::new());
        }
        let declared = self.each("type");
        if declared.is_empty() {
            let has = |keywords: &[&str]| keywords.iter().any(|keyword| !self.each(keyword).is_empty());
            let implied = has(&OF_OBJECTS).then_some("object").or(has(&OF_ARRAYS).then_some("array"));
            return implied.map(|it| vec![it]);
        }
        let lists = |declared: &Json, ty| {
            *declared == ty || declared.as_array().is_some_and(|all| all.iter().any(|it| *it == ty))
        };
        let allowed = |ty: &&'static str| {
            declared.iter().all(|it| lists(it, *ty) || *ty == "integer" && lists(it, "number"))
        };
        Some(TYPES.into_iter().filter(allowed).collect())
    }

    /// The values that every `enum` and `const` allows. `None` if there is neither.
    pub fn values(&self) -> Option<Vec<&'a Json>> {
        let enums = self.each("enum").into_iter().filter_map(Json::as_array).map(|it| it.iter().collect());
        let lists = self.each("const").into_iter().map(|it| vec![it]).chain(enums);
        lists.reduce(|kept, other| {
            let other: HashSet<_> = other.into_iter().collect();
            kept.into_iter().filter(|it| other.contains(it)).collect()
        })
    }

    /// The keys that the schemas require.
    pub fn required(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.each("required").into_iter().filter_map(Json::as_array).flatten().filter_map(Json::as_str)
    }

    /// The keys that the schemas describe or require, in the order in which they are written.
    pub fn keys(&self) -> Vec<&'a str> {
        let described =
            self.each("properties").into_iter().filter_map(Json::as_object).flat_map(|it| it.keys());
        let mut seen = HashSet::new();
        described.map(String::as_str).chain(self.required()).filter(|key| seen.insert(*key)).collect()
    }

    /// The schemas of the value under a key.
    pub fn under(&self, key: &str) -> Vec<&'a Json> {
        let own = |schema: &&'a Json| {
            let other =
                schema.get("additionalProperties").filter(|_| schema.get("patternProperties").is_none());
            schema["properties"].get(key).or(other)
        };
        self.schemas.iter().filter_map(own).collect()
    }
}

pub(super) type Identity = (Vec<*const Json>, Vec<*const Json>);
