//! Derives a [`Shape`] from a JSON Schema, and finds out whether the shape enforces all of the schema.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::check::Check;
use super::keywords::{ANNOTATIONS, Keywords, draft, enforces_formats, listed, text_format, unenforced};
use super::near_union::{ANY_STEP, NearUnion, Written};
use super::reader;
use super::shape::{Bounds, Field, Form, Others, Record, Shape, Union};
use super::union::{Unions, tag_field};
use crate::data::value::{Constants, EXACT_INTEGERS, Value};

/// References can multiply a schema's size. The parts of a schema beyond these limits get the dynamic type.
const MOST_SHAPES: usize = 200_000;
const DEEPEST_REFERENCE: usize = 32;

/// The key under which the gathered keywords hold the alternatives that may form a tagged union.
const ALTERNATIVES: &str = "anyOf";

/// The alternatives of a `oneOf` or an `anyOf`, with those of any that it lists in turn.
#[derive(Default)]
struct Alternatives {
    /// The keywords of each, and the references that were followed to reach it.
    records: Vec<(Keywords, Vec<String>)>,
    written: Vec<Written>,
    discriminators: Vec<String>,
    nullable: bool,
}

/// Derives shapes. A shape may accept more than its schema, and `complete` is then false.
pub(super) struct Shaper<'a> {
    root: &'a Json,
    constants: &'a mut Constants,
    /// The references being followed, to notice recursion.
    following: Vec<String>,
    shapes_made: usize,
    unions: Unions,
    /// Whether the schema has alternatives that may form a tagged union.
    pub has_alternatives: bool,
    /// Whether any alternatives turned out not to form a tagged union.
    pub has_untagged: bool,
    /// Collected only on request, because it takes shaping alternatives that are otherwise skipped.
    near_unions: Option<Vec<NearUnion>>,
    /// How many references weren't followed because they are recursive or too deep.
    recursions: usize,
    pub complete: bool,
    /// Whether any shape has a `Check`, without which it isn't complete.
    pub has_checks: bool,
    /// Fields whose `default` doesn't fit their own schema.
    pub bad_defaults: Vec<String>,
}

impl<'a> Shaper<'a> {
    pub fn new(root: &'a Json, unions: Unions, constants: &'a mut Constants) -> Self {
        // Older drafts give some of the same keywords other meanings.
        let complete = ["2020-12", "2019-09", "draft-07"].iter().any(|known| draft(root).contains(known));
        Self {
            root,
            constants,
            following: Vec::new(),
            shapes_made: 0,
            unions,
            has_alternatives: false,
            has_untagged: false,
            near_unions: None,
            recursions: 0,
            complete,
            has_checks: false,
            bad_defaults: Vec::new(),
        }
    }

    /// Finds the alternatives in a schema that are nearly tagged unions.
    pub fn near_unions(root: &Json) -> Vec<NearUnion> {
        let mut constants = Constants::default();
        let mut shaper = Shaper::new(root, Unions::Typed, &mut constants);
        shaper.near_unions = Some(Vec::new());
        shaper.shape(root);
        shaper.near_unions.unwrap_or_default()
    }

    /// Like [`Self::shape`], for the value that is one step further into the data.
    fn shape_under(&mut self, step: &str, schema: &Json) -> (Shape, Option<Json>) {
        let known = self.near_unions.as_ref().map_or(0, Vec::len);
        let shaped = self.shape(schema);
        for near in self.near_unions.iter_mut().flat_map(|all| &mut all[known..]) {
            near.path.insert(0, step.to_owned());
        }
        shaped
    }

    /// Returns the schema's shape and its default.
    pub fn shape(&mut self, schema: &Json) -> (Shape, Option<Json>) {
        let depth = self.following.len();
        let mut keywords = Keywords::new();
        let or_null = self.gather(schema, &mut keywords);
        let union = if keywords.contains_key(ALTERNATIVES) { self.union(&keywords) } else { Err(None) };
        let mut shape = union.unwrap_or_else(|near| {
            let shape = self.shape_of(&keywords, std::ptr::eq(schema, self.root));
            // Rules are still checked if the `properties` beside the alternatives list the tag's words.
            let near = near.filter(|near| {
                !tag_field(&shape, &near.tag).is_some_and(|tag| matches!(tag.shape.form, Form::Enum(_)))
                    || matches!(shape.form, Form::Object(Record { others: Others::Kept(_), .. }))
            });
            if let Some(all) = &mut self.near_unions {
                all.extend(near);
            }
            shape
        });
        shape.nullable |= or_null;
        self.following.truncate(depth);
        (shape, keywords.remove("default"))
    }

    /// Returns the shape of a tagged union, if the alternatives among the keywords form one. If they nearly do, the
    /// error says why not.
    fn union(&mut self, keywords: &Keywords) -> Result<Shape, Option<NearUnion>> {
        let (recursions, near_unions) = (self.recursions, self.near_unions.as_ref().map(Vec::len));
        let (mut found, outer) = (Alternatives::default(), self.following.clone());
        let (bad_defaults, are_records) =
            (self.bad_defaults.len(), self.flatten(keywords.clone(), &mut found));
        // A recursive union has to be dynamic from some depth on, and its author can't mend that.
        let explains = near_unions.is_some() && self.recursions == recursions;
        let mut records = Vec::new();
        for (keywords, following) in found.records.into_iter().filter(|_| are_records || explains) {
            self.following = following;
            records.push(Shape { nullable: false, ..self.shape_of(&keywords, false) });
        }
        self.following = outer;
        let union = if are_records { Union::new(records, &found.discriminators) } else { Err(records) };
        union.map(|union| Shape { form: Form::Union(union), nullable: found.nullable, check: None }).map_err(
            |records| {
                self.has_untagged = true;
                self.bad_defaults.truncate(bad_defaults);
                self.near_unions.as_mut()?.truncate(near_unions?);
                NearUnion::new(&records, &found.written)
                    .filter(|_| explains && self.shapes_made < MOST_SHAPES)
            },
        )
    }

    /// Lists the alternatives, and theirs in turn, each with the keywords beside it. False if one isn't a record.
    fn flatten(&mut self, mut keywords: Keywords, found: &mut Alternatives) -> bool {
        let Some(Json::Array(branches)) = keywords.remove(ALTERNATIVES) else {
            let is_record = match keywords.get("type") {
                Some(Json::Array(types)) if types.len() == 2 && types.contains(&"null".into()) => {
                    (found.nullable, self.complete) = (true, false);
                    types.contains(&"object".into())
                }
                ty => ty.is_none_or(|ty| ty == "object"),
            };
            let is_record = is_record && keywords.contains_key("properties");
            found.records.push((keywords, self.following.clone()));
            return is_record;
        };
        let discriminator = keywords.get("discriminator").and_then(|it| it["propertyName"].as_str());
        found.discriminators.extend(discriminator.map(str::to_owned));
        let (branches, mut are_records) = (Rc::<[Json]>::from(branches), true);
        for (at, branch) in branches.iter().enumerate() {
            let (depth, mut own) = (self.following.len(), Keywords::new());
            if self.gather(branch, &mut own) {
                // A `oneOf` refuses null if several of its alternatives allow it, which only the validator knows.
                (found.nullable, self.complete) = (true, false);
            }
            keywords.iter().for_each(|(keyword, value)| self.merge(keyword, value, &mut own));
            are_records &= self.flatten(own, found);
            found.written.resize(found.records.len(), (Rc::clone(&branches), at));
            self.following.truncate(depth);
            if !are_records && self.near_unions.is_none() {
                break;
            }
        }
        are_records
    }

    /// Collects the keywords that apply, following `$ref`, `allOf`, `anyOf` and `oneOf`. Returns whether one of the
    /// alternatives is null.
    fn gather(&mut self, schema: &Json, into: &mut Keywords) -> bool {
        self.shapes_made += 1;
        let own = match schema {
            Json::Object(own) if self.shapes_made < MOST_SHAPES => own,
            _ => {
                self.complete &= *schema == Json::Bool(true);
                return false;
            }
        };
        // References inside a schema with an id of its own don't start at the root.
        if own.contains_key("$id") && !std::ptr::eq(schema, self.root) {
            self.complete = false;
            return false;
        }
        let is_indirect = |keyword: &str| matches!(keyword, "$ref" | "allOf" | "anyOf" | "oneOf");
        for (keyword, value) in own.iter().filter(|(keyword, _)| !is_indirect(keyword)) {
            self.merge(keyword, value, into);
        }
        let sources = own.keys().filter(|keyword| !ANNOTATIONS.contains(&keyword.as_str())).count();
        let mut or_null = false;
        for (keyword, value) in own.iter().filter(|(keyword, _)| is_indirect(keyword)) {
            let branches = value.as_array().map_or(&[][..], Vec::as_slice);
            self.complete &= sources == 1 && !(own.contains_key("format") && enforces_formats(self.root));
            or_null |= match keyword.as_str() {
                "$ref" => self.follow(value.as_str().unwrap_or_default(), into),
                "allOf" => {
                    self.complete &= branches.len() == 1;
                    branches.iter().fold(false, |or_null, branch| self.gather(branch, into) | or_null)
                }
                _ => self.gather_alternatives(branches, keyword == "oneOf", into),
            };
        }
        or_null
    }

    fn merge(&mut self, keyword: &str, value: &Json, into: &mut Keywords) {
        match (keyword, into.get_mut(keyword), value) {
            ("$defs" | "definitions", ..) => {}
            (_, None, _) => drop(into.insert(keyword.to_owned(), value.clone())),
            ("required", Some(Json::Array(names)), Json::Array(more)) => names.extend_from_slice(more),
            ("properties", Some(Json::Object(fields)), Json::Object(more)) => {
                for (name, schema) in more {
                    let both = fields.get(name).map(|first| serde_json::json!({"allOf": [first, schema]}));
                    fields.insert(name.clone(), both.unwrap_or_else(|| schema.clone()));
                }
            }
            // Two sources of one constraint have already made the shape incomplete.
            _ => {}
        }
    }

    fn follow(&mut self, reference: &str, into: &mut Keywords) -> bool {
        let root = self.root;
        let pointer =
            reference.strip_prefix('#').map(|pointer| percent_decode_str(pointer).decode_utf8_lossy());
        let recursive = self.following.iter().any(|followed| followed == reference);
        match pointer.and_then(|pointer| root.pointer(&pointer)) {
            Some(target) if !recursive && self.following.len() < DEEPEST_REFERENCE => {
                self.following.push(reference.to_owned());
                self.gather(target, into)
            }
            target => {
                self.recursions += usize::from(target.is_some());
                self.complete = false;
                false
            }
        }
    }

    fn gather_alternatives(&mut self, branches: &[Json], is_one_of: bool, into: &mut Keywords) -> bool {
        let is_null = |branch: &&Json| branch.get("type").is_some_and(|ty| ty == "null");
        let (nulls, others): (Vec<&Json>, Vec<&Json>) = branches.iter().partition(is_null);
        self.complete &=
            nulls.iter().all(|null| null.as_object().is_some_and(|keywords| keywords.len() == 1));
        if let [only] = others.as_slice() {
            self.complete &= !is_one_of;
            return self.gather(only, into) || !nulls.is_empty();
        }
        self.has_alternatives = true;
        if self.unions == Unions::Typed
            && others.len() > 1
            && nulls.len() < 2
            && !into.contains_key(ALTERNATIVES)
        {
            into.insert(ALTERNATIVES.to_owned(), others.iter().copied().cloned().collect());
        } else {
            self.complete = false;
        }
        let words: Option<Vec<Vec<Json>>> = others.iter().map(|branch| listed(branch.as_object()?)).collect();
        let types: Option<Vec<Json>> = others.iter().map(|branch| branch.get("type").cloned()).collect();
        match (words, types) {
            (Some(words), _) => self.merge("enum", &words.concat().into(), into),
            (_, Some(types)) if types.iter().all(|ty| ty.is_string() && ty != "object" && ty != "array") => {
                self.merge("type", &types.into(), into);
            }
            _ => {}
        }
        !nulls.is_empty()
    }

    fn shape_of(&mut self, keywords: &Keywords, is_root: bool) -> Shape {
        let shape = self.unchecked_shape(keywords, is_root);
        let unenforced = unenforced(keywords, &shape.form, self.root);
        if unenforced.is_empty() {
            return shape;
        }
        // Maps are left to the full validator, as are forms that may stand for values of other types.
        let is_plain =
            matches!(shape.form, Form::Text { .. } | Form::Int(_) | Form::Float(_) | Form::Array { .. });
        let check = Check::new(unenforced, self.root).filter(|_| is_plain).map(Arc::new);
        self.complete &= check.is_some();
        self.has_checks |= check.is_some();
        Shape { check, ..shape }
    }

    fn unchecked_shape(&mut self, keywords: &Keywords, is_root: bool) -> Shape {
        let listed = listed(keywords);
        let mut types: Vec<&str> = match (keywords.get("type"), &listed) {
            (Some(Json::Array(types)), _) => types.iter().filter_map(Json::as_str).collect(),
            (Some(ty), _) => ty.as_str().into_iter().collect(),
            (None, Some(values)) => values.iter().map(super::infer::type_name).collect(),
            (None, None) if keywords.contains_key("properties") => vec!["object"],
            (None, None) => Vec::new(),
        };
        let nullable = types.contains(&"null") && listed.as_ref().is_none_or(|all| all.contains(&Json::Null));
        types.retain(|ty| *ty != "null");
        types.sort_unstable();
        types.dedup();
        let form = match (types.as_slice(), &listed) {
            (["string"], Some(values)) => {
                let also = ["minLength", "maxLength"].iter().any(|keyword| keywords.contains_key(*keyword));
                self.complete &= !also && keywords.contains_key("enum") != keywords.contains_key("const");
                let words = values.iter().filter_map(Json::as_str);
                let words = words.map(|word| (word.into(), self.constants.text(word))).collect();
                return Shape { form: Form::Enum(words), nullable, check: None };
            }
            (["string"], None) => Form::Text {
                length: self.bounds(keywords, "minLength", "maxLength"),
                format: text_format(keywords),
            },
            (["boolean"], _) => Form::Bool,
            (["integer"], _) => Form::Int(self.number_bounds(keywords)),
            (["number"] | ["integer", "number"], _) => Form::Float(self.number_bounds(keywords)),
            (["array"], _) => {
                let items = keywords.get("items").filter(|_| !keywords.contains_key("prefixItems"));
                let item = Box::new(items.map_or(Shape::ANY, |items| self.shape_under(ANY_STEP, items).0));
                Form::Array { item, length: self.bounds(keywords, "minItems", "maxItems") }
            }
            (["object"], _) => {
                let takes_any = !is_root && !keywords.contains_key("type") && listed.is_none();
                let is_about_maps =
                    |keyword: &str| ["properties", "required", "additionalProperties"].contains(&keyword);
                self.complete &= !takes_any
                    || keywords.keys().all(|it| is_about_maps(it) || ANNOTATIONS.contains(&it.as_str()));
                Form::Object(Record { takes_any, ..self.record(keywords) })
            }
            (numbers @ ([_, "string"] | ["integer", "number", "string"]), None)
                if matches!(numbers[0], "integer" | "number") =>
            {
                self.complete &= numbers.contains(&"number")
                    && keywords.keys().all(|it| it == "type" || ANNOTATIONS.contains(&it.as_str()));
                Form::NumberOrText
            }
            _ => {
                self.complete &= keywords.keys().all(|keyword| ANNOTATIONS.contains(&keyword.as_str()));
                return Shape::ANY;
            }
        };
        Shape { form, nullable, check: None }
    }

    fn bound(&mut self, keywords: &Keywords, keyword: &str) -> Option<f64> {
        let bound = keywords.get(keyword)?.as_f64().filter(|bound| bound.abs() < EXACT_INTEGERS);
        self.complete &= bound.is_some();
        bound
    }

    fn bounds(&mut self, keywords: &Keywords, least: &str, most: &str) -> Bounds {
        let (least, most) = (self.bound(keywords, least), self.bound(keywords, most));
        Bounds(least.unwrap_or(Bounds::NONE.0), most.unwrap_or(Bounds::NONE.1))
    }

    fn number_bounds(&mut self, keywords: &Keywords) -> Bounds {
        let Bounds(least, most) = self.bounds(keywords, "minimum", "maximum");
        let Bounds(above, below) = self.bounds(keywords, "exclusiveMinimum", "exclusiveMaximum");
        Bounds(least.max(above.next_up()), most.min(below.next_down()))
    }

    fn record(&mut self, keywords: &Keywords) -> Record {
        let required = keywords.get("required").and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
        let required: std::collections::BTreeSet<&str> = required.iter().filter_map(Json::as_str).collect();
        let properties = keywords.get("properties").and_then(Json::as_object);
        let mut fields: Vec<Field> = properties
            .into_iter()
            .flatten()
            .map(|(name, schema)| self.field(name, schema, required.contains(name.as_str())))
            .collect();
        let others = match keywords.get("additionalProperties") {
            _ if keywords.contains_key("patternProperties") => Others::Kept(Box::new(Shape::ANY)),
            Some(Json::Bool(false)) => Others::Refused,
            Some(schema) => Others::Kept(Box::new(self.shape_under(ANY_STEP, schema).0)),
            None if fields.is_empty() => Others::Kept(Box::new(Shape::ANY)),
            None => Others::Ignored,
        };
        for name in
            required.into_iter().filter(|name| properties.is_none_or(|known| !known.contains_key(*name)))
        {
            self.complete = false;
            if let Others::Ignored = others {
                fields.push(Field::new(name, Shape::ANY, None));
            }
        }
        fields.sort_by(|left, right| left.name.cmp(&right.name));
        let positions: HashMap<Box<str>, usize> =
            fields.iter().enumerate().map(|(at, field)| (Box::from(&*field.name), at)).collect();
        let listed: Vec<usize> =
            properties.into_iter().flatten().map(|(name, _)| positions[name.as_str()]).collect();
        listed.windows(2).for_each(|pair| fields[pair[0]].next = pair[1]);
        Record {
            positions,
            first: listed.first().copied().unwrap_or_default(),
            keys: self.constants.keys(fields.iter().map(|field| &*field.name)),
            fields,
            others,
            takes_any: false,
            is_graph: keywords.get("format").is_some_and(|format| format == "graph"),
        }
    }

    fn field(&mut self, name: &str, schema: &Json, required: bool) -> Field {
        let (shape, default) = self.shape_under(name, schema);
        let fallback = match default.filter(|default| !default.is_null()) {
            _ if required => None,
            Some(default) => reader::constant(&shape, &default, self.constants).ok().or_else(|| {
                self.bad_defaults.push(name.to_owned());
                None
            }),
            None if matches!(shape.form, Form::Any) => Some(Value::Missing),
            None => Some(Value::Unit),
        };
        Field::new(name, shape, fallback)
    }
}
