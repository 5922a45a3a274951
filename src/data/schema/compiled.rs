//! A JSON Schema that is ready to validate data and to read it into typed values.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use jsonschema::error::ValidationErrorKind;
use serde::de::{DeserializeSeed, Deserializer};
use serde_json::Value as Json;

use super::reader::{self, Reader};
use super::shape::Shape;
use super::shaper::Shaper;
use super::text_reader::{self, Checks};
use super::violation::Validation;
use super::{MaskedReader, Type, Unions, Violation, violation};
use crate::data::document::{self, Node, Part};
use crate::data::value::{Constants, Heap, Value, View};
use crate::diagnostic::{Diagnostic, Error};

/// Checks data against the whole of a JSON Schema, and describes each violation.
#[derive(Debug)]
pub(crate) struct Validator {
    json: Json,
    /// An inferred schema is valid and is seldom needed, so it is compiled only on first use.
    compiled: OnceLock<Option<jsonschema::Validator>>,
}

impl Validator {
    /// Returns a validator for the schema that schemars generates for `T`.
    pub fn of<T: schemars::JsonSchema>() -> Result<Self, Error> {
        let json = schemars::schema_for!(T).to_value();
        Self::new(json.clone(), &document::Document::from_json("a generated schema", json).into())
    }

    /// `origin` is where mistakes in the schema itself are reported.
    pub fn new(json: Json, origin: &Node) -> Result<Self, Error> {
        match jsonschema::options().offline().build(&json) {
            Ok(compiled) => Ok(Self { json, compiled: Some(compiled).into() }),
            Err(error) => Err(match error.kind() {
                ValidationErrorKind::Referencing(cause) => {
                    Diagnostic::error("schema", format!("a `$ref` leads nowhere: {cause}"))
                        .at(&origin.span(Part::Value))
                        .with_hint("refer to `#/$defs/NAME`, to a file, or to a part of one such as `api.yaml#/components/schemas/NAME`; nothing is fetched")
                        .into()
                }
                _ => {
                    let validation = Validation { schema: &Json::Null, shape: &Shape::ANY, data: &json };
                    violation::report(validation.violations(&error), "the schema", origin)
                    .map(|found| found.within("this isn't a valid schema"))}
            }),
        }
    }

    fn compiled(&self) -> Option<&jsonschema::Validator> {
        self.compiled.get_or_init(|| jsonschema::options().offline().build(&self.json).ok()).as_ref()
    }

    pub fn violations(&self, data: &Json) -> Vec<Violation> {
        self.violations_by_shape(data, &Shape::ANY)
    }

    fn violations_by_shape(&self, data: &Json, shape: &Shape) -> Vec<Violation> {
        const MOST_REPORTED: usize = 50;
        let errors = self.compiled().into_iter().flat_map(|compiled| compiled.iter_errors(data));
        let validation = Validation { schema: &self.json, shape, data };
        errors.flat_map(|error| validation.violations(&error)).take(MOST_REPORTED).collect()
    }

    /// `subject` is what messages call the data as a whole, such as "the state".
    pub fn check(&self, subject: &str, data: &Node) -> Result<(), Error> {
        match self.violations(data.json()) {
            none if none.is_empty() => Ok(()),
            violations => Err(violation::report(violations, subject, data)),
        }
    }
}

/// Returns the type that a schema implies, without checking the schema's defaults.
pub(crate) fn type_of(schema: &Json) -> Type {
    Shaper::new(schema, Unions::Dynamic, &mut Constants::default()).shape(schema).0.ty()
}

/// A compiled schema, with the static type that rules see for its values.
#[derive(Debug)]
pub(crate) struct Schema {
    validator: Validator,
    shape: Shape,
    unions: Unions,
    /// The shape with its unions typed, if `shape` leaves them dynamic. Generated data, flips and errors follow it.
    typed_shape: Option<Shape>,
    /// Whether the shape enforces the whole schema, so that valid data can skip the validator.
    complete: bool,
    /// Whether the shape and its checks together enforce the whole schema.
    complete_with_checks: bool,
    /// The readers that have been made, by their masks. Replay asks for one for each record.
    masked_readers: Mutex<HashMap<Vec<document::Path>, Result<MaskedReader, usize>>>,
    holds_graphs: bool,
    /// Whether any `oneOf` or `anyOf` isn't a tagged union.
    has_untagged: bool,
    pub ty: Type,
}

impl Schema {
    /// Values read later refer to the symbols and defaults that this adds to `constants`.
    pub fn new(json: Json, origin: &Node, constants: &mut Constants) -> Result<Self, Error> {
        Self::with_unions(json, Unions::Dynamic, origin, constants)
    }

    /// Like [`Self::new`], with a choice of how rules see tagged unions.
    pub fn with_unions(
        json: Json,
        unions: Unions,
        origin: &Node,
        constants: &mut Constants,
    ) -> Result<Self, Error> {
        Self::with_validator(Validator::new(json, origin)?, unions, origin, constants)
    }

    fn with_validator(
        validator: Validator,
        unions: Unions,
        origin: &Node,
        constants: &mut Constants,
    ) -> Result<Self, Error> {
        let mut shaper = Shaper::new(&validator.json, unions, constants);
        let (shape, _) = shaper.shape(&validator.json);
        let bad_default = |field: &String| {
            let path = path_of_default(origin.json(), field).unwrap_or_default();
            Diagnostic::error("schema", format!("the default of `{field}` doesn't fit its own schema"))
                .at(&origin.descendant(&path).span(Part::Value))
        };
        Error::unless_empty(shaper.bad_defaults.iter().map(bad_default).collect())?;
        let (complete, mut has_untagged) = (shaper.complete && !shaper.has_checks, shaper.has_untagged);
        // The variants of a union are read without their checks.
        let complete_with_checks = complete || shaper.complete && !shape.holds_unions();
        let typed_shape = (shaper.has_alternatives && unions == Unions::Dynamic)
            .then(|| {
                let mut shaper = Shaper::new(&validator.json, Unions::Typed, constants);
                let (shape, _) = shaper.shape(&validator.json);
                has_untagged = shaper.has_untagged;
                shape
            })
            .filter(Shape::holds_unions);
        Ok(Self {
            ty: shape.ty(),
            holds_graphs: shape.holds_graphs(),
            validator,
            shape,
            unions,
            typed_shape,
            has_untagged,
            complete,
            complete_with_checks,
            masked_readers: Mutex::default(),
        })
    }

    fn typed_shape(&self) -> &Shape {
        self.typed_shape.as_ref().unwrap_or(&self.shape)
    }

    /// Whether the schema has tagged unions that rules see as dynamic values.
    pub fn has_dynamic_unions(&self) -> bool {
        self.typed_shape.is_some()
    }

    /// Warns of the alternatives that are nearly tagged unions, where `is_read` is true of their path. `root` is the
    /// first step of each path, and `origin` is where the schema is written.
    pub fn near_unions(
        &self,
        root: &str,
        origin: &Node,
        is_read: impl Fn(&[&str]) -> bool,
    ) -> Vec<Diagnostic> {
        const MOST_REPORTED: usize = 20;
        let json = &self.validator.json;
        let found = if self.has_untagged { Shaper::near_unions(json) } else { Vec::new() };
        let read = found.iter().filter(|near| is_read(&near.fixed_path(root))).take(MOST_REPORTED);
        read.map(|near| near.warning(root, &near.place(json, origin))).collect()
    }

    /// The narrowest plain schema that all the samples fit.
    pub fn inferred(samples: &[&Json], origin: &Node, constants: &mut Constants) -> Result<Self, Error> {
        let validator = Validator { json: super::infer::infer_schema(samples), compiled: OnceLock::new() };
        Self::with_validator(validator, Unions::Dynamic, origin, constants)
    }

    /// Returns a reader for stored data with these fields masked. The error is the index of a mask that matches no
    /// field.
    pub fn masked_reader(&self, masked: &[document::Path]) -> Result<MaskedReader, usize> {
        const MOST_KEPT: usize = 64;
        let mut readers = self.masked_readers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = readers.get(masked) {
            return known.clone();
        }
        if readers.len() == MOST_KEPT {
            readers.clear();
        }
        readers.entry(masked.to_vec()).or_insert(MaskedReader::new(self.shape.clone(), masked)).clone()
    }

    pub fn json(&self) -> &Json {
        &self.validator.json
    }

    /// Returns the ways in which values of `other`, the schema of a caller's own type, could fail this schema.
    pub fn disagreements(&self, other: &Json) -> Vec<Diagnostic> {
        let (given, mut found) =
            (Shaper::new(other, self.unions, &mut Constants::default()).shape(other).0, Vec::new());
        super::agreement::compare(&self.shape, &given, "", &mut found);
        found
    }

    pub fn default_at(&self, path: &[String], view: View<'_>) -> Option<Json> {
        let (last, holders) = path.split_last()?;
        let holder = holders.iter().try_fold(&self.shape, |shape, key| Some(&shape.field(key)?.shape))?;
        let field = holder.field(last)?;
        Some(field.shape.json(view, field.fallback.filter(|value| !value.is_absent())?))
    }

    /// The scalar fields of a value, which for a union are those of its variant.
    pub fn leaves_of(&self, view: View<'_>, value: Value) -> Vec<super::Leaf> {
        let mut found = Vec::new();
        self.typed_shape().leaves(view, value, &[], &mut found);
        found
    }

    /// Converts a value back to JSON that this schema reads as the same value.
    pub fn json_of(&self, view: View<'_>, value: Value) -> Json {
        self.shape.json(view, value)
    }

    /// Generates data that is likely to be valid. `root` is the first step of the paths in the sampler's hints.
    #[cfg(feature = "cli")]
    pub fn sample(&self, sampler: &mut super::Sampler<'_>, root: &str, base: Option<&Json>) -> Json {
        sampler.value(self.typed_shape(), &mut vec![root.to_owned()], base)
    }

    /// Reads valid JSON text in one pass where the schema allows. `None` if anything is wrong with it.
    pub fn read_text(&self, text: &str, heap: &mut Heap) -> Option<Value> {
        if self.complete_with_checks {
            return text_reader::read(&self.shape, text, Checks::Run, heap);
        }
        let value = text_reader::read(&self.shape, text, Checks::Skip, heap)?;
        self.validator.compiled()?.is_valid(&serde_json::from_str(text).ok()?).then_some(value)
    }

    /// Like [`Self::read_text`], from any deserializer. Also returns `None` if the schema needs the full validator.
    pub fn read_direct<'de>(&self, data: impl Deserializer<'de>, heap: &mut Heap) -> Option<Value> {
        self.complete.then(|| Reader { shape: &self.shape, heap }.deserialize(data).ok())?
    }

    pub fn read(&self, data: &Json, heap: &mut Heap) -> Result<Value, Vec<Violation>> {
        self.confirm(data, Reader { shape: &self.shape, heap }.deserialize(data))
    }

    /// Calls `visit` with each graph within a valid value. Its error is a path in the graph, and a cause.
    #[inline]
    pub fn each_graph(
        &self,
        view: View<'_>,
        value: Value,
        visit: &mut dyn FnMut(Value) -> Result<(), (document::Path, String)>,
    ) -> Result<(), Violation> {
        if !self.holds_graphs {
            return Ok(());
        }
        self.shape.each_graph(view, value, visit).map_err(|(path, cause)| Violation::unusable(path, &cause))
    }

    /// Validates data and stores it among the constants.
    pub fn constant(&self, data: &Json, constants: &mut Constants) -> Result<Value, Vec<Violation>> {
        self.confirm(data, reader::constant(&self.shape, data, constants))
    }

    /// Completes a read by running the full validator, unless the read succeeded and enforced the whole schema.
    fn confirm(&self, data: &Json, read: serde_json::Result<Value>) -> Result<Value, Vec<Violation>> {
        let violations = if read.is_ok() && self.complete {
            Vec::new()
        } else {
            self.validator.violations_by_shape(data, self.typed_shape())
        };
        match read {
            _ if !violations.is_empty() => Err(violations),
            Ok(value) => Ok(value),
            Err(_) if !data.is_object() && matches!(self.ty, Type::Object(_)) => {
                Err(vec![Violation::whole("must be a map".to_owned())])
            }
            Err(error) => {
                Err(vec![Violation::whole(format!("can't be read: {}", document::json::cause(&error)))])
            }
        }
    }
}

fn path_of_default(schema: &Json, field: &str) -> Option<document::Path> {
    let direct = ["properties", field, "default"];
    if document::descend(schema, &direct).is_some() {
        return Some(direct.map(str::to_owned).into());
    }
    let mut inner = schema.as_object()?.iter();
    inner.find_map(|(key, inner)| Some([vec![key.clone()], path_of_default(inner, field)?].concat()))
}
