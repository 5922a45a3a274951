//! Turns the validator's errors into messages for the person who wrote the data.

use std::collections::BTreeSet;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value as Json;

use super::shape::{Shape, Union};
use crate::data::document;
use crate::data::document::{Node, Part, Path};
use crate::diagnostic::{Diagnostic, Error, abridge, abridge_to, closest, count, list, suggest};

/// One way in which data fails its schema.
#[derive(Debug)]
pub(crate) struct Violation {
    pub path: Path,
    pub part: Part,
    /// What is wrong, to follow the name of the value: "must be at least 0".
    complaint: String,
    hint: Option<String>,
}

impl Violation {
    pub(super) fn whole(complaint: String) -> Self {
        Self { path: Path::new(), part: Part::Value, complaint, hint: None }
    }

    pub(super) fn unusable(path: Vec<String>, cause: &str) -> Self {
        Self { path, ..Self::whole(format!("can't be used: {cause}")) }
    }

    /// Returns a diagnostic without a position. `subject` is its name for the data as a whole.
    pub fn diagnostic(&self, subject: &str) -> Diagnostic {
        let mut name = String::new();
        for step in &self.path {
            name += &match step.parse::<usize>() {
                Ok(index) => format!("[{index}]"),
                Err(_) if name.is_empty() => abridge(step),
                Err(_) => format!(".{}", abridge(step)),
            };
        }
        let name = if name.is_empty() { subject.to_owned() } else { format!("`{name}`") };
        Diagnostic::error("schema", format!("{name} {}", self.complaint))
            .with_optional_hint(self.hint.clone())
    }

    /// Returns a diagnostic with its position in the data that was validated.
    pub fn in_node(&self, subject: &str, data: &Node) -> Diagnostic {
        self.diagnostic(subject).at(&data.descendant(&self.path).span(self.part))
    }
}

/// Turns violations into an error with positions in `data`.
pub(crate) fn report(violations: Vec<Violation>, subject: &str, data: &Node) -> Error {
    violations.iter().map(|violation| violation.in_node(subject, data)).collect::<Vec<_>>().into()
}

/// What was validated, and against what.
#[derive(Clone, Copy)]
pub(super) struct Validation<'a> {
    pub schema: &'a Json,
    /// The schema's shape, in which the tagged unions are found.
    pub shape: &'a Shape,
    pub data: &'a Json,
}

impl Validation<'_> {
    /// Describes an error of the validator. A violation inside a union names the variant that the tags select.
    pub fn violations(self, error: &ValidationError<'_>) -> Vec<Violation> {
        let mut violations = explain(error, self);
        for violation in &mut violations {
            let mut unions = self.shape.unions_along(self.data, &violation.path).into_iter().rev();
            let tag = unions.find_map(|(_, union, data)| {
                let tag = &union.tags[union.variant_of_json(data)?.words.last()?.0];
                Some((tag.join("."), document::descend(data, tag)?))
            });
            if let Some((tag, word)) = tag {
                violation.complaint += &format!(", where `{tag}` is {word}");
            }
        }
        violations
    }
}

/// Describes a map that fits no variant of a tagged union, or several, by what its tags select.
fn explain_union(
    error: &ValidationError<'_>,
    branches: &[Vec<ValidationError<'static>>],
    validation: Validation<'_>,
) -> Option<Vec<Violation>> {
    let path = document::pointer_path(error.instance_path().as_str());
    let (depth, union, data) = validation.shape.unions_along(validation.data, &path).pop()?;
    if depth < path.len() || !data.is_object() {
        return None;
    }
    let Some(variant) = union.variant_of_json(data) else {
        return wrong_tag(union, data, &path).map(|violation| vec![violation]);
    };
    let tags: Vec<Path> =
        variant.words.iter().map(|(tag, _)| [&path[..], &union.tags[*tag]].concat()).collect();
    let selected = branches.iter().find(|errors| !is_other_variant(errors, &path, &tags))?;
    Some(selected.iter().flat_map(|error| explain(error, validation)).collect::<Vec<_>>())
        .filter(|it| !it.is_empty())
}

/// Whether a branch's errors show that it is for another kind of value, or for other words in the tags.
fn is_other_variant(errors: &[ValidationError<'static>], path: &Path, tags: &[Path]) -> bool {
    errors.iter().any(|error| {
        let place = document::pointer_path(error.instance_path().as_str());
        match error.kind() {
            Kind::Type { .. } => place == *path,
            Kind::Constant { .. } | Kind::Enum { .. } => tags.contains(&place),
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                context.iter().all(|errors| is_other_variant(errors, path, tags))
            }
            _ => false,
        }
    })
}

/// Describes the first tag that is missing or has an unknown word, and lists the words that it can have.
fn wrong_tag(union: &Union, data: &Json, path: &Path) -> Option<Violation> {
    let mut possible = Vec::from_iter(&union.variants);
    union.tags.iter().enumerate().find_map(|(position, tag)| {
        let words: BTreeSet<&str> =
            possible.iter().filter_map(|it| it.words_of(position)).flatten().map(|word| &**word).collect();
        let known = format!("`{}` can be {}", tag.join("."), list(&words, "or"));
        let (path, complaint, hint) = match document::descend(data, tag) {
            _ if words.is_empty() => return None,
            Some(Json::String(word)) if words.contains(word.as_str()) => {
                possible.retain(|it| it.words_of(position).is_none_or(|words| words.contains(word.as_str())));
                return None;
            }
            Some(given) => {
                let close = given.as_str().and_then(|word| closest(word, words.iter().copied()));
                let hint = close.map_or(known.clone(), |close| format!("did you mean `{close}`? {known}"));
                ([&path[..], tag].concat(), format!("can't be {}", abridge(&given.to_string())), hint)
            }
            None => (path.clone(), format!("lacks `{}`", tag.join(".")), known),
        };
        Some(Violation { path, part: Part::Value, complaint, hint: Some(hint) })
    })
}

fn explain(error: &ValidationError<'_>, validation: Validation<'_>) -> Vec<Violation> {
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } | Kind::OneOfMultipleValid { context } =
        error.kind()
        && let Some(violations) = explain_union(error, context, validation)
    {
        return violations;
    }
    let path = document::pointer_path(error.instance_path().as_str());
    let data: &Json = error.instance();
    let found = abridge(&data.to_string());
    let (complaint, hint) = match error.kind() {
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            return unexpected.iter().map(|key| unknown_key(&path, key, error, validation.schema)).collect();
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            match likeliest_branches(error, context)[..] {
                [] => not_among_alternatives(context, data),
                [branch] => return branch.iter().flat_map(|error| explain(error, validation)).collect(),
                ref branches => (fits_no_branch(branches, &path, validation), None),
            }
        }
        Kind::OneOfMultipleValid { .. } => ("fits more than one alternative of a `oneOf`".to_owned(), None),
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            let keys = data.as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
            (
                format!("lacks `{name}`"),
                closest(name, keys).map(|key| format!("is `{key}` meant to be `{name}`?")),
            )
        }
        Kind::Type { kind } => {
            (format!("must be {}, not {found}", type_names(kind).join(" or ")), quoting_hint(data))
        }
        Kind::Enum { options } => not_among(options.as_array().into_iter().flatten(), data),
        Kind::Constant { expected_value } => (format!("must be {expected_value}, not {found}"), None),
        Kind::Minimum { limit } => (format!("must be at least {limit}, not {found}"), None),
        Kind::Maximum { limit } => (format!("must be at most {limit}, not {found}"), None),
        Kind::ExclusiveMinimum { limit } => (format!("must be over {limit}, not {found}"), None),
        Kind::ExclusiveMaximum { limit } => (format!("must be under {limit}, not {found}"), None),
        Kind::MinLength { limit } => {
            (format!("must have at least {}", count(*limit as usize, "character")), None)
        }
        Kind::MaxLength { limit } => {
            (format!("must have at most {}", count(*limit as usize, "character")), None)
        }
        Kind::MinItems { limit } => (format!("must have at least {}", count(*limit as usize, "item")), None),
        Kind::MaxItems { limit } => (format!("must have at most {}", count(*limit as usize, "item")), None),
        Kind::MaxProperties { limit } => {
            (format!("must have at most {}", count(*limit as usize, "key")), None)
        }
        Kind::UniqueItems => ("has the same item twice".to_owned(), None),
        Kind::Pattern { pattern } => (format!("must match `{pattern}`, which {found} doesn't"), None),
        Kind::FalseSchema => ("isn't allowed".to_owned(), None),
        _ => (format!("doesn't fit the schema: {}", error.masked_with(found)), None),
    };
    vec![Violation { path, part: Part::Value, complaint, hint }]
}

fn unknown_key(path: &Path, key: &str, error: &ValidationError<'_>, schema: &Json) -> Violation {
    let holder = error.schema_path().as_str().rsplit_once('/').and_then(|(holder, _)| schema.pointer(holder));
    let known = holder.and_then(|holder| holder.get("properties")?.as_object());
    Violation {
        path: [path.as_slice(), &[key.to_owned()]].concat(),
        part: Part::Key,
        complaint: "is an unknown key".to_owned(),
        hint: suggest(key, known.into_iter().flat_map(|known| known.keys().map(String::as_str))),
    }
}

/// The alternatives that the data may be meant for: those of the right type, with the fewest wrong tags.
fn likeliest_branches<'a>(
    error: &ValidationError<'_>,
    branches: &'a [Vec<ValidationError<'static>>],
) -> Vec<&'a [ValidationError<'static>]> {
    let is_tag =
        |inner: &&ValidationError<'_>| matches!(inner.kind(), Kind::Constant { .. } | Kind::Enum { .. });
    let rules_out = |inner: &ValidationError<'_>| {
        inner.instance_path() == error.instance_path()
            && (matches!(inner.kind(), Kind::Type { .. }) || is_tag(&inner))
    };
    let plausible = branches.iter().filter(|errors| !errors.iter().any(rules_out));
    let wrong_tags = |errors: &Vec<ValidationError<'static>>| errors.iter().filter(is_tag).count();
    let fewest = plausible.clone().map(wrong_tags).min();
    plausible.filter(|errors| Some(wrong_tags(errors)) == fewest).map(Vec::as_slice).collect()
}

/// Says what is wrong with the value at `path` under each alternative.
fn fits_no_branch(
    branches: &[&[ValidationError<'static>]],
    path: &Path,
    validation: Validation<'_>,
) -> String {
    const MOST_BRANCHES: usize = 12;
    const MOST_CAUSES: usize = 3;
    const LONGEST_CAUSE: usize = 300;
    let cause = |mut violation: Violation| {
        violation.path.drain(..path.len().min(violation.path.len()));
        abridge_to(violation.diagnostic("it").message(), LONGEST_CAUSE)
    };
    let describe = |(position, errors): (usize, &&[ValidationError<'static>])| {
        let causes = errors.iter().flat_map(|error| explain(error, validation)).take(MOST_CAUSES).map(cause);
        format!("({}) {}", position + 1, causes.collect::<Vec<_>>().join(", and "))
    };
    let mut parts: Vec<String> = branches.iter().take(MOST_BRANCHES).enumerate().map(describe).collect();
    parts.extend(
        (branches.len() > MOST_BRANCHES).then(|| format!("and {} more", branches.len() - MOST_BRANCHES)),
    );
    format!("fits none of its alternatives: {}", parts.join("; "))
}

fn not_among_alternatives(
    branches: &[Vec<ValidationError<'static>>],
    data: &Json,
) -> (String, Option<String>) {
    let (mut values, mut types) = (Vec::new(), Vec::new());
    for error in branches.iter().flatten() {
        match error.kind() {
            Kind::Constant { expected_value } => values.push(&**expected_value),
            Kind::Enum { options } => values.extend(options.as_array().into_iter().flatten()),
            Kind::Type { kind } => types.extend(type_names(kind)),
            _ => {}
        }
    }
    types.dedup();
    if values.is_empty() {
        let complaint = format!("must be {}, not {}", types.join(" or "), abridge(&data.to_string()));
        return (complaint, quoting_hint(data));
    }
    not_among(values, data)
}

fn not_among<'a>(values: impl IntoIterator<Item = &'a Json>, data: &Json) -> (String, Option<String>) {
    let plain = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let words: Vec<String> = values.into_iter().map(plain).collect();
    let hint = match closest(&plain(data), words.iter().map(String::as_str)) {
        Some(close) => format!("did you mean `{close}`?"),
        None => format!("it can be {}", list(&words, "or")),
    };
    (format!("can't be {}", abridge(&data.to_string())), Some(hint))
}

fn quoting_hint(data: &Json) -> Option<String> {
    let text = data.as_str()?;
    let unquoted = text.parse::<f64>().is_ok_and(f64::is_finite) || text.parse::<bool>().is_ok();
    unquoted.then(|| "this is text: remove the quotes".to_owned())
}

fn type_names(kind: &TypeKind) -> Vec<&'static str> {
    let name = |ty: JsonType| match ty {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => "text",
    };
    let mut names: Vec<&str> = match kind {
        TypeKind::Single(ty) => vec![name(*ty)],
        TypeKind::Multiple(types) => types.iter().map(name).collect(),
    };
    names.sort_by_key(|name| *name == "null");
    names
}
