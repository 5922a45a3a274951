//! Checks statically whether the values of a caller's own type fit a schema, by comparing their shapes.
//!
//! Bounds and patterns are checked only at each decision, since a caller's type seldom states them.

use std::collections::BTreeSet;

use super::shape::{Form, Others, Record, Shape, Union};
use super::union::tag_field;
use crate::diagnostic::{Diagnostic, closest, list};

/// Adds a diagnostic for each way in which `given` could fail `wanted`. `given` is the shape of the caller's type, in
/// which every field is always present.
pub(super) fn compare(wanted: &Shape, given: &Shape, path: &str, found: &mut Vec<Diagnostic>) {
    let place = if path.is_empty() { "it".to_owned() } else { format!("`{path}`") };
    let mut differ = |cause: String| found.push(Diagnostic::error("schema", format!("{place} {cause}")));
    if given.nullable && !wanted.nullable && !matches!(given.form, Form::Any) {
        differ("may be null, which the schema refuses".to_owned());
    }
    match (&wanted.form, &given.form) {
        (Form::Any, _)
        | (_, Form::Any | Form::NumberOrText)
        | (Form::Bool, Form::Bool)
        | (Form::Int(_) | Form::Float(_) | Form::NumberOrText, Form::Int(_))
        | (Form::Float(_) | Form::NumberOrText, Form::Float(_))
        | (Form::Text { .. } | Form::NumberOrText, Form::Text { .. } | Form::Enum(_))
        | (Form::Enum(_), Form::Text { .. }) => {}
        (Form::Enum(known), Form::Enum(words)) => {
            let mut unknown: Vec<_> = words.keys().filter(|word| !known.contains_key(*word)).collect();
            unknown.sort();
            if !unknown.is_empty() {
                differ(format!("may be {}, which the schema refuses", list(unknown, "or")));
            }
        }
        (Form::Array { item, .. }, Form::Array { item: given, .. }) => {
            compare(item, given, &format!("{path}[]"), found)
        }
        (Form::Object(record), Form::Object(given)) => compare_records(record, given, path, found),
        (_, Form::Union(given)) => {
            given.variants.iter().for_each(|variant| compare(wanted, &variant.shape, path, found))
        }
        (Form::Union(union), Form::Object(_)) => compare_variant(union, given, path, found),
        _ => differ(format!("is {}, where the schema has {}", given.ty(), wanted.ty())),
    }
}

/// Compares a record with the variant that its tags select.
fn compare_variant(union: &Union, given: &Shape, path: &str, found: &mut Vec<Diagnostic>) {
    let mut selected = Vec::from_iter(&union.variants);
    for (position, tag) in union.tags.iter().enumerate() {
        let known: BTreeSet<&str> =
            selected.iter().filter_map(|it| it.words_of(position)).flatten().map(|word| &**word).collect();
        if known.is_empty() {
            continue;
        }
        // A record whose tag can be any text may be any variant, so it is checked only at each decision.
        let Some(Form::Enum(words)) = tag_field(given, tag).map(|field| &field.shape.form) else { return };
        let unknown: BTreeSet<&str> = words.keys().map(|it| &**it).filter(|it| !known.contains(it)).collect();
        if !unknown.is_empty() {
            let name = format!("{path}.{}", tag.join("."));
            let (name, unknown) = (name.trim_start_matches('.'), list(unknown, "or"));
            found.push(Diagnostic::error(
                "schema",
                format!("`{name}` may be {unknown}, which the schema refuses"),
            ));
            return;
        }
        selected.retain(|it| {
            it.words_of(position).is_none_or(|all| all.iter().any(|it| words.contains_key(&**it)))
        });
    }
    if let [variant] = selected[..] {
        compare(&variant.shape, given, path, found);
    }
}

fn compare_records(wanted: &Record, given: &Record, path: &str, found: &mut Vec<Diagnostic>) {
    let at = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let absent = || wanted.fields.iter().filter(|field| !given.positions.contains_key(&*field.name));
    for field in &given.fields {
        let named = wanted.positions.get(&*field.name).map(|position| &wanted.fields[*position].shape);
        let meant = closest(&field.name, absent().map(|field| &*field.name));
        match (named, &wanted.others, meant) {
            (Some(shape), ..) => compare(shape, &field.shape, &at(&field.name), found),
            (None, Others::Kept(shape), None) => compare(shape, &field.shape, &at(&field.name), found),
            (None, Others::Ignored, None) => {}
            // A misspelled field would otherwise be ignored, and the default of the intended field used.
            _ => found.push(
                Diagnostic::error("unknown-field", format!("the schema has no field `{}`", at(&field.name)))
                    .with_optional_hint(meant.map(|meant| format!("did you mean `{meant}`?"))),
            ),
        }
    }
    match (&wanted.others, &given.others) {
        (Others::Kept(shape), Others::Kept(given)) => compare(shape, given, &at("*"), found),
        (_, Others::Kept(_)) => {}
        _ => found.extend((absent().filter(|field| field.fallback.is_none())).map(|field| {
            Diagnostic::error("schema", format!("it lacks `{}`, which is required", at(&field.name)))
        })),
    }
}
