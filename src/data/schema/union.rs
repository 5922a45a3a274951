//! The shape of a tagged union: which fields are its tags, and which variant a value's tags select.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::shape::{Field, Form, Others, Shape, Union, Variant};
use crate::data::document::descend;
use crate::data::value::{Value, View};

type Words = BTreeSet<Arc<str>>;

/// How rules see the tagged unions of a schema.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unions {
    Typed,
    /// As dynamic values, which policies of format 1 may rely on.
    Dynamic,
}

impl Union {
    /// Gives the records back unless tags tell all of them apart. A tag named in `discriminators` is preferred.
    pub fn new(records: Vec<Shape>, discriminators: &[String]) -> Result<Self, Vec<Shape>> {
        let everyone: Vec<usize> = (0..records.len()).collect();
        let variants = records.into_iter().map(|shape| Variant { shape, words: Vec::new() }).collect();
        let mut union = Self { tags: Vec::new(), variants };
        if union.split(&everyone, discriminators).is_none() {
            return Err(union.variants.into_iter().map(|variant| variant.shape).collect());
        }
        for Variant { shape, words } in &mut union.variants {
            words.iter().for_each(|(tag, _)| make_certain(shape, &union.tags[*tag]));
        }
        Ok(union)
    }

    /// Finds a tag that divides a group of variants, and then divides each part, until every variant is alone.
    fn split(&mut self, group: &[usize], discriminators: &[String]) -> Option<()> {
        let [first, _, ..] = group else { return Some(()) };
        let paths = tag_paths(&self.variants[*first].shape);
        let divisions = paths.into_iter().filter_map(|path| Some((self.divide(group, &path)?, path)));
        let (parts, path) = divisions.min_by_key(|(parts, path)| {
            let is_required = |at: &usize| {
                tag_field(&self.variants[*at].shape, path).is_some_and(|it| it.fallback.is_none())
            };
            let is_named = path.len() == 1 && discriminators.contains(&path[0]);
            let words: usize = parts.keys().map(Words::len).sum();
            (!is_named, words - parts.len(), !group.iter().all(is_required), path.len())
        })?;
        let tag = self.tags.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.tags.push(path);
            self.tags.len() - 1
        });
        for (words, part) in parts {
            part.iter().for_each(|at| self.variants[*at].words.push((tag, words.clone())));
            self.split(&part, discriminators)?;
        }
        Some(())
    }

    /// Groups variants by their words at `path`, if that gives several groups that share no word.
    fn divide(&self, group: &[usize], path: &[String]) -> Option<BTreeMap<Words, Vec<usize>>> {
        let mut parts = BTreeMap::<Words, Vec<usize>>::new();
        for &at in group {
            let field = tag_field(&self.variants[at].shape, path)?;
            let Form::Enum(words) = &field.shape.form else { return None };
            if words.is_empty() || words.len() > 1 && field.fallback == Some(Value::Unit) {
                return None;
            }
            parts.entry(words.keys().map(|word| Arc::from(&**word)).collect()).or_default().push(at);
        }
        let mut seen = BTreeSet::new();
        (parts.len() > 1 && parts.keys().flatten().all(|word| seen.insert(word))).then_some(parts)
    }

    /// The variant that a value's tags select. `word` gives the text at a path in the value.
    fn select<'a>(&self, word: impl Fn(&[String]) -> Option<&'a str>) -> Option<&Variant> {
        let given: Vec<Option<&str>> = self.tags.iter().map(|tag| word(tag)).collect();
        self.variants.iter().find(|variant| {
            variant.words.iter().all(|(tag, words)| given[*tag].is_some_and(|word| words.contains(word)))
        })
    }

    /// Every word that a tag can have.
    pub fn words_of(&self, tag: usize) -> Words {
        self.variants.iter().filter_map(|variant| variant.words_of(tag)).flatten().cloned().collect()
    }

    pub fn variant_of(&self, view: View<'_>, value: Value) -> Option<&Variant> {
        self.select(|tag| Some(view.text(tag.iter().try_fold(value, |map, key| view.field(map, key))?)))
    }

    pub fn variant_of_json(&self, data: &Json) -> Option<&Variant> {
        self.select(|tag| descend(data, tag)?.as_str())
    }
}

impl Variant {
    /// The words that this variant allows for a tag, if the tag helps to select it.
    pub fn words_of(&self, tag: usize) -> Option<&Words> {
        self.words.iter().find(|(known, _)| *known == tag).map(|(_, words)| words)
    }
}

impl Shape {
    /// Follows a path through data of this shape. Returns each union on the way, with the number of steps to it.
    pub(super) fn unions_along<'a>(
        &'a self,
        data: &'a Json,
        path: &[String],
    ) -> Vec<(usize, &'a Union, &'a Json)> {
        let (mut found, mut next) = (Vec::new(), Some((self, data)));
        for depth in 0..=path.len() {
            let Some((mut shape, data)) = next else { break };
            if let Form::Union(union) = &shape.form {
                found.push((depth, union, data));
                shape = union.variant_of_json(data).map_or(&Self::ANY, |variant| &variant.shape);
            }
            next = path.get(depth).and_then(|step| match (&shape.form, shape.field(step)) {
                (Form::Array { item, .. }, _) => Some((&**item, data.get(step.parse::<usize>().ok()?)?)),
                (_, Some(field)) => Some((&field.shape, data.get(step)?)),
                (Form::Object(record), None) if let Others::Kept(other) = &record.others => {
                    Some((&**other, data.get(step)?))
                }
                _ => None,
            });
        }
        found
    }
}

/// The paths at which a record may have a tag: its fields, and theirs.
pub(super) fn tag_paths(record: &Shape) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for outer in record.fields() {
        paths.push(vec![outer.name.to_string()]);
        paths.extend(outer.shape.fields().iter().map(|it| vec![outer.name.to_string(), it.name.to_string()]));
    }
    paths
}

/// The field at `path`, unless it may be null or the record that holds it may be absent.
pub(super) fn tag_field<'a>(shape: &'a Shape, path: &[String]) -> Option<&'a Field> {
    let (name, rest) = path.split_first()?;
    let field = shape.field(name).filter(|field| !field.shape.nullable)?;
    if rest.is_empty() {
        Some(field)
    } else {
        tag_field(&field.shape, rest).filter(|_| field.fallback.is_none())
    }
}

/// Makes sure that every value of a variant has its tag. A tag that may be left out gets its only word as a default.
fn make_certain(shape: &mut Shape, path: &[String]) {
    let (Form::Object(record), Some((name, rest))) = (&mut shape.form, path.split_first()) else { return };
    record.takes_any = false;
    let field = &mut record.fields[record.positions[name.as_str()]];
    match &field.shape.form {
        Form::Enum(words) if field.fallback == Some(Value::Unit) => {
            field.fallback = words.values().next().copied();
        }
        _ => make_certain(&mut field.shape, rest),
    }
}
