//! Warns of a `oneOf` or `anyOf` that is nearly a tagged union, since rules that read it aren't checked.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value as Json;

use super::shape::{Field, Form, Shape, Union};
use super::union::{tag_field, tag_paths};
use crate::data::document::{Node, Part, Path, descend};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, abridge};

/// The step of a path that stands for any item of an array or any value of a map.
pub(super) const ANY_STEP: &str = "*";

/// The alternatives of a `oneOf` or `anyOf` other than null, and the position of one of them.
pub(super) type Written = (Rc<[Json]>, usize);

/// Alternatives of which several have a tag, but which the tags don't all tell apart.
pub(super) struct NearUnion {
    /// The path of the value in the data.
    pub path: Path,
    pub tag: Path,
    /// The variant that keeps the alternatives from being a tagged union.
    variant: Written,
    cause: Cause,
}

enum Cause {
    NotAnObject,
    NoTag,
    UncertainTag,
    SharedWord(String),
}

impl NearUnion {
    /// Returns `None` if no field looks like a tag. `written` has an item for each variant.
    pub fn new(variants: &[Shape], written: &[Written]) -> Option<Self> {
        let paths: BTreeSet<Path> = variants.iter().flat_map(tag_paths).collect();
        let ranked = paths.into_iter().filter_map(|path| {
            let tagged: Vec<_> = variants.iter().filter_map(|variant| words(variant, &path)).collect();
            let distinct = BTreeSet::from_iter(&tagged).len();
            // An `enum` of several words that is the same in every variant is an ordinary field.
            let is_tag = tagged.len() > 1 && (distinct > 1 || tagged[0].len() == 1);
            is_tag.then_some(((distinct, tagged.len()), path))
        });
        let (_, tag) = ranked.max_by_key(|(rank, _)| *rank)?;
        let (at, cause) = without_tag(variants, &tag).or_else(|| with_shared_word(variants, &tag))?;
        Some(Self { path: Path::new(), tag, variant: written.get(at)?.clone(), cause })
    }

    /// The path from `root`, up to the first step that rules choose at run time.
    pub fn fixed_path<'a>(&'a self, root: &'a str) -> Vec<&'a str> {
        let steps = self.path.iter().map(String::as_str).take_while(|step| *step != ANY_STEP);
        [root].into_iter().chain(steps).collect()
    }

    /// Finds the variant in `origin`, of which `bundled` is the bundle. If the variant is in another file, this
    /// returns the nearest field that leads to it.
    pub fn place(&self, bundled: &Json, origin: &Node) -> Node {
        let mut copies = Vec::new();
        find_variant(bundled, &self.variant, &mut Path::new(), &mut copies);
        // Several fields may have the same alternatives, so the copy under this field's name is preferred.
        let copy = copies.into_iter().filter(|copy| descend(origin.json(), copy).is_some());
        let copy = copy.min_by_key(|copy| self.path.iter().filter(|step| !copy.contains(step)).count());
        let fields = self.path.iter().take_while(|step| *step != ANY_STEP);
        let fields = || fields.flat_map(|name| ["properties".to_owned(), name.clone()]).collect();
        origin.descendant(&copy.unwrap_or_else(fields))
    }

    /// `root` is what rules call the data as a whole, such as `state`.
    pub fn warning(&self, root: &str, place: &Node) -> Diagnostic {
        let steps = [root].into_iter().chain(self.path.iter().map(String::as_str));
        let (subject, tag) = (Vec::from_iter(steps).join("."), self.tag.join("."));
        let (cause, hint) = match &self.cause {
            Cause::NotAnObject => (
                "a variant isn't an object".to_owned(),
                format!("make it an object whose `{tag}` is a `const` of its own"),
            ),
            Cause::NoTag => (
                format!("a variant has no constant text in `{tag}`"),
                format!(
                    "give its `{tag}` a `const` of its own, such as `other` for a catch-all, or an `enum` of words"
                ),
            ),
            Cause::UncertainTag => (
                format!("a variant's `{tag}` may be null or absent"),
                format!("make `{tag}` required, and don't allow null for it"),
            ),
            Cause::SharedWord(word) => (
                format!("two variants allow \"{}\" in `{tag}`", abridge(word)),
                "give each variant its own words, or merge the two".to_owned(),
            ),
        };
        Diagnostic::warning("untyped-union", format!("`{subject}` isn't a tagged union, because {cause}"))
            .at(&place.span(Part::Value))
            .with_note(
                "rules aren't checked against its variants, so misspelled tags and fields aren't found",
            )
            .with_hint(hint)
    }
}

fn field_at<'a>(shape: &'a Shape, path: &[String]) -> Option<&'a Field> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(shape.field(first)?, |field, name| field.shape.field(name))
}

/// The words that a variant allows at `path`, if it lists them.
fn words<'a>(variant: &'a Shape, path: &[String]) -> Option<BTreeSet<&'a str>> {
    let Form::Enum(words) = &field_at(variant, path)?.shape.form else { return None };
    (!words.is_empty()).then(|| words.keys().map(|word| &**word).collect())
}

/// Finds the first variant whose values may lack a known word in the tag.
fn without_tag(variants: &[Shape], tag: &[String]) -> Option<(usize, Cause)> {
    variants.iter().enumerate().find_map(|(at, variant)| {
        let cause = match (&variant.form, words(variant, tag), tag_field(variant, tag)) {
            (Form::Object(_) | Form::Any, None, _) => Cause::NoTag,
            (_, None, _) => Cause::NotAnObject,
            (_, Some(words), Some(field)) if words.len() == 1 || field.fallback != Some(Value::Unit) => {
                return None;
            }
            _ => Cause::UncertainTag,
        };
        Some((at, cause))
    })
}

/// Finds a variant that shares a word with an earlier one, unless a second tag tells them apart.
fn with_shared_word(variants: &[Shape], tag: &[String]) -> Option<(usize, Cause)> {
    let mut groups = BTreeMap::<BTreeSet<&str>, Vec<usize>>::new();
    for (at, variant) in variants.iter().enumerate() {
        groups.entry(words(variant, tag)?).or_default().push(at);
    }
    let mut seen = BTreeMap::new();
    for (words, group) in groups {
        let (last, shared) = (*group.last()?, |word: &str| Cause::SharedWord(word.to_owned()));
        if let Some((other, word)) = words.iter().find_map(|word| Some((seen.insert(*word, last)?, word))) {
            return Some((last.max(other), shared(word)));
        }
        if Union::new(group.iter().map(|at| variants[*at].clone()).collect(), &[]).is_err() {
            return Some((last, shared(words.first()?)));
        }
    }
    None
}

/// Collects the path of the variant in each `oneOf` or `anyOf` that has the same alternatives.
fn find_variant(schema: &Json, variant: &Written, path: &mut Path, found: &mut Vec<Path>) {
    let children: Vec<(String, &Json)> = match schema {
        Json::Object(keywords) => keywords.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Json::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        _ => return,
    };
    if path.last().is_some_and(|keyword| keyword == "oneOf" || keyword == "anyOf") {
        let mut listed = children.iter().filter(|(_, branch)| branch["type"] != "null");
        if listed.clone().map(|(_, branch)| *branch).eq(variant.0.iter()) {
            found.extend(listed.nth(variant.1).map(|(at, _)| [&path[..], std::slice::from_ref(at)].concat()));
        }
    }
    for (step, child) in children {
        path.push(step);
        find_variant(child, variant, path, found);
        path.pop();
    }
}
