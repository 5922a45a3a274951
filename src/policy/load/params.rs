//! Params: their types, their values after every overlay, and warnings about them.

use std::sync::Arc;

use serde_json::Value as Json;

use super::definition::Definition;
use crate::data::document;
use crate::data::document::{Layers, Part, Path};
use crate::data::schema::{Schema, Type, with_base_values};
use crate::data::value::{Constants, Value};
use crate::diagnostic::{Diagnostic, Error, suggest};
use crate::lang::runtime::Reads;

#[derive(Debug)]
pub(in crate::policy) struct Params {
    pub layers: Layers,
    pub schema: Schema,
    pub value: Value,
}

impl Params {
    pub fn json(&self) -> &Json {
        &self.layers.json
    }

    pub fn new(
        definition: &mut Definition,
        base: Json,
        layers: Layers,
        constants: &mut Constants,
    ) -> Result<Self, Error> {
        let origin = definition.root.child("params");
        let file = Arc::clone(&definition.file);
        let stated = definition.schema("params_schema", file.params_schema.as_ref())?;
        let schema = match stated.clone() {
            Some((mut json, origin)) => {
                with_base_values(&mut json, &base);
                Schema::new(json, &origin, constants)?
            }
            None if base.as_object().is_some_and(|none| none.is_empty()) => Schema::new(
                serde_json::json!({"type": "object", "additionalProperties": false}),
                &origin,
                constants,
            )?,
            None => Schema::inferred(&[&base], &origin, constants)?,
        };
        let value = schema.constant(&layers.json, constants).map_err(|violations| {
            let report = violations.iter().map(|violation| {
                let found =
                    violation.diagnostic("`params`").at(&layers.at(&violation.path).span(violation.part));
                let is_retyped = stated.is_none() && violation.part == Part::Value;
                let note =
                    "a param has the type of its value in the policy, unless `params_schema` says otherwise";
                if is_retyped { found.with_note(note) } else { found }.within("in the params")
            });
            report.collect::<Vec<_>>()
        })?;
        Ok(Self { layers, schema, value })
    }

    /// Returns the number at a path such as `params.a.b`, and the path's steps after `params`. The error is a message
    /// and a hint.
    pub fn number(&self, path: &str, constants: &Constants) -> Result<(f64, Path), (String, Option<String>)> {
        let steps: Path = match path.strip_prefix('/') {
            Some(_) => document::pointer_path(path),
            None => path.strip_prefix("params.").unwrap_or(path).split('.').map(str::to_owned).collect(),
        };
        let view = constants.view();
        let value = steps.iter().try_fold(self.value, |map, step| {
            let found = view.entries(map).find(|(key, _)| key == step).map(|(_, value)| value);
            found.ok_or_else(|| {
                (format!("there is no param `{path}`"), suggest(step, view.entries(map).map(|it| it.0)))
            })
        })?;
        let number =
            value.number().ok_or_else(|| (format!("`{path}` is {}, not a number", value.kind()), None))?;
        Ok((number, steps))
    }

    /// Returns a warning for each deprecated param that is set, and for each other param that nothing reads.
    pub fn remarks(&self, reads: &Reads) -> Vec<Diagnostic> {
        let mut remarks = Vec::new();
        self.collect_warnings(
            &mut vec!["params"],
            (&self.layers.json, self.schema.json(), &self.schema.ty),
            reads,
            &mut remarks,
        );
        remarks
    }

    fn collect_warnings<'a>(
        &self,
        path: &mut Vec<&'a str>,
        (value, schema, ty): (&'a Json, &Json, &Type),
        reads: &Reads,
        remarks: &mut Vec<Diagnostic>,
    ) {
        // The keys of an open map are data, not params of their own.
        let (Some(entries), Type::Object(object)) = (value.as_object(), ty.present()) else { return };
        for (key, inner) in entries
            .iter()
            .filter(|(key, _)| object.rest.is_none() || object.fields.contains_key(key.as_str()))
        {
            path.push(key);
            let schema = &schema["properties"][key];
            let place = || self.layers.at(&path[1..]).span(Part::Key);
            let has_deprecated_parts =
                schema["properties"].as_object().is_some_and(|all| all.values().any(is_deprecated));
            if is_deprecated(schema) {
                let warning =
                    Diagnostic::warning("deprecated-param", format!("`{}` is deprecated", path.join(".")));
                remarks.push(
                    warning
                        .at(&place())
                        .with_optional_hint(schema["description"].as_str().map(str::to_owned)),
                );
            } else if !reads.overlaps(path) && !has_deprecated_parts {
                let warning =
                    Diagnostic::warning("unused-param", format!("nothing reads `{}`", path.join(".")));
                remarks.push(warning.at(&place()).with_hint("remove it, or check its spelling in the rules"));
            } else {
                let ty = object.fields.get(key.as_str()).unwrap_or(&Type::Dynamic);
                self.collect_warnings(path, (inner, schema, ty), reads, remarks);
            }
            path.pop();
        }
    }
}

fn is_deprecated(schema: &Json) -> bool {
    schema["deprecated"] == true
}
