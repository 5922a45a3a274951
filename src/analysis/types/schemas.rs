//! Declares the types that a JSON Schema describes. Keywords that no type can express, such as `pattern`, are ignored.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value as Json;

use super::constraints::{Constraints, Identity};
use super::model::{Body, Declarations, Field, Ty};
use crate::data::schema::FILE_PREFIX;
use crate::data::schema::reference::{last_segment, resolve};

/// References and alternatives can multiply a schema's size. The parts beyond these limits allow any value.
const MOST_TYPES: usize = 200_000;
const DEEPEST_UNNAMED: usize = 32;

struct Converter<'a> {
    root: &'a Json,
    all: &'a mut Declarations,
    names: HashMap<Identity, String>,
    /// What has a name and no declaration yet. Converting it later is what ends a recursive schema.
    pending: VecDeque<(String, Option<String>, Constraints<'a>)>,
    types_made: usize,
    depth: usize,
}

/// Declares a schema's type under `name`, and then the types that it refers to.
pub(super) fn declare(all: &mut Declarations, name: &str, root: &Json) {
    let constraints = Constraints::default().and(root, &[root]);
    let names = HashMap::from([(constraints.identity(), name.to_owned())]);
    let pending = VecDeque::from([(name.to_owned(), description(&[root]), constraints)]);
    let mut converter = Converter { root, all, names, pending, types_made: 0, depth: 0 };
    while let Some((name, description, constraints)) = converter.pending.pop_front() {
        let body = if is_record(&constraints) {
            converter.record(&constraints, &name)
        } else {
            Body::Alias(converter.unnamed(&constraints, &name))
        };
        converter.all.add(&name, description, body);
    }
}

fn description(schemas: &[&Json]) -> Option<String> {
    schemas.iter().find_map(|schema| schema["description"].as_str()).map(str::to_owned)
}

fn is_record(constraints: &Constraints<'_>) -> bool {
    constraints.split().is_none()
        && constraints.values().is_none()
        && constraints.types().is_some_and(|types| types == ["object"])
        && !constraints.keys().is_empty()
}

/// The JSON type of a listed value, and the narrowest type that both languages have for it.
fn literal(value: &Json) -> (&'static str, Ty) {
    match value {
        Json::Null => ("null", Ty::Null),
        Json::Bool(_) => ("boolean", Ty::Literal(value.clone())),
        Json::String(_) => ("string", Ty::Literal(value.clone())),
        Json::Number(number) if !number.is_f64() => ("integer", Ty::Literal(value.clone())),
        Json::Number(_) => ("number", Ty::Float),
        Json::Array(_) => ("array", Ty::Array(Ty::Any.into())),
        Json::Object(_) => ("object", Ty::Map(Ty::Any.into())),
    }
}

impl<'a> Converter<'a> {
    /// The type of a value that satisfies all the schemas. `name` is for a record that has no name of its own.
    fn convert(&mut self, schemas: &[&'a Json], name: &str) -> Ty {
        self.convert_beside(Constraints::default(), schemas, name)
    }

    fn convert_beside(&mut self, beside: Constraints<'a>, schemas: &[&'a Json], name: &str) -> Ty {
        self.types_made += 1;
        if self.types_made > MOST_TYPES || self.depth == DEEPEST_UNNAMED {
            return Ty::Any;
        }
        let constraints = beside.and(self.root, schemas);
        if constraints.split().is_none() {
            match constraints.types() {
                Some(types) if types.is_empty() => return Ty::NEVER,
                None if constraints.values().is_none() => return Ty::Any,
                _ => {}
            }
        }
        if let Some(known) = self.names.get(&constraints.identity()) {
            return Ty::Named(known.clone());
        }
        let (name, description) = match self.referred(schemas) {
            Some((own, target)) => (self.all.fresh_name(own.unwrap_or(name)), description(&[target])),
            None if is_record(&constraints) => (self.all.fresh_name(name), description(schemas)),
            None => {
                self.depth += 1;
                let ty = self.unnamed(&constraints, name);
                self.depth -= 1;
                return ty;
            }
        };
        self.names.insert(constraints.identity(), name.clone());
        self.pending.push_back((name.clone(), description, constraints));
        Ty::Named(name)
    }

    /// If a schema is a reference, returns its target with any name that the author has given that.
    fn referred(&self, schemas: &[&'a Json]) -> Option<(Option<&'a str>, &'a Json)> {
        let schema = *schemas.first()?;
        let schema =
            if let Some([only]) = schema["allOf"].as_array().map(Vec::as_slice) { only } else { schema };
        let reference = schema["$ref"].as_str()?;
        let target = resolve(self.root, reference)?;
        let name = Some(last_segment(reference)).filter(|it| !it.starts_with(FILE_PREFIX));
        Some((name.or(target["title"].as_str()), target))
    }

    fn unnamed(&mut self, constraints: &Constraints<'a>, name: &str) -> Ty {
        if let Some((branches, beside)) = constraints.split() {
            let variant =
                |branch| self.convert_beside(beside.clone(), &[branch], &variant_name(name, branch));
            return Ty::union(branches.iter().map(variant));
        }
        let types = constraints.types();
        if let Some(values) = constraints.values() {
            let is_allowed = |ty| types.as_ref().is_none_or(|types| types.contains(&ty));
            return Ty::union(values.into_iter().map(literal).filter(|it| is_allowed(it.0)).map(|it| it.1));
        }
        let Some(types) = types else { return Ty::Any };
        Ty::union(types.iter().map(|ty| match *ty {
            "object" => self.object(constraints, name),
            "array" => self.array(constraints, &format!("{name} item")),
            "string" => Ty::Text,
            "integer" if !types.contains(&"number") => Ty::Int,
            "integer" | "number" => Ty::Float,
            "boolean" => Ty::Bool,
            _ => Ty::Null,
        }))
    }

    /// The type of a map, or of a record whose schema allows other types too.
    fn object(&mut self, constraints: &Constraints<'a>, name: &str) -> Ty {
        if constraints.keys().is_empty() {
            return Ty::Map(self.other_values(constraints, name).unwrap_or(Ty::Any).into());
        }
        let (name, body) = (self.all.fresh_name(name), self.record(constraints, name));
        self.all.add(&name, None, body);
        Ty::Named(name)
    }

    fn record(&mut self, constraints: &Constraints<'a>, name: &str) -> Body {
        let required: HashSet<_> = constraints.required().collect();
        let field = |key: &str| {
            let schemas = constraints.under(key);
            let ty = self.convert(&schemas, &format!("{name} {key}"));
            Field {
                key: key.to_owned(),
                description: description(&schemas),
                ty,
                is_required: required.contains(key),
            }
        };
        let fields =
            constraints.keys().into_iter().map(field).filter(|it| it.is_required || it.ty != Ty::NEVER);
        Body::Record(fields.collect(), self.other_values(constraints, name).filter(|ty| *ty != Ty::NEVER))
    }

    /// The type under the keys that have no schema of their own. `None` if the schemas say nothing of them.
    fn other_values(&mut self, constraints: &Constraints<'a>, name: &str) -> Option<Ty> {
        let patterns = constraints.each("patternProperties").into_iter().filter_map(Json::as_object);
        let alternatives = patterns.flat_map(|it| it.values()).map(|schema| vec![schema]);
        let others = Some(constraints.each("additionalProperties")).filter(|it| !it.is_empty());
        let name = format!("{name} value");
        let types: Vec<_> = alternatives.chain(others).map(|it| self.convert(&it, &name)).collect();
        (!types.is_empty()).then(|| Ty::union(types))
    }

    fn array(&mut self, constraints: &Constraints<'a>, name: &str) -> Ty {
        // Before 2020-12, `items` listed a tuple's types, and `additionalItems` gave the rest.
        let (listed, mut rest): (Vec<_>, Vec<_>) =
            constraints.each("items").into_iter().partition(|it| it.is_array());
        let Some(first) = constraints.each("prefixItems").into_iter().chain(listed).find_map(Json::as_array)
        else {
            return Ty::Array(self.convert(&rest, name).into());
        };
        rest.extend(constraints.each("additionalItems"));
        let first: Vec<_> = first.iter().map(|schema| self.convert(&[schema], name)).collect();
        match if rest.is_empty() { Ty::NEVER } else { self.convert(&rest, name) } {
            rest if rest == Ty::NEVER => Ty::Tuple(first),
            rest => Ty::Array(Ty::union(first.into_iter().chain([rest])).into()),
        }
    }
}

/// A variant of a tagged union is named after its tag.
fn variant_name(union: &str, variant: &Json) -> String {
    let mut fields = variant["properties"].as_object().into_iter().flat_map(|it| it.values());
    let constant = fields.clone().find_map(|field| field["const"].as_str());
    let tag = constant.or_else(|| fields.find_map(|field| field["enum"][0].as_str()));
    format!("{union} {}", tag.unwrap_or_default())
}
