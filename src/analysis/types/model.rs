//! Types as both TypeScript and Python can write them.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

/// The names that a generated file always declares, imports or uses.
const RESERVED: &str = "State OptionId Outputs Outcome PolicyTypes Policy Decision \
    Any Literal NoReturn NotRequired TypeAlias TypedDict None True False";

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) enum Ty {
    Any,
    Null,
    Bool,
    Int,
    Float,
    Text,
    /// A string, an integer or a boolean.
    Literal(Json),
    Array(Box<Ty>),
    Tuple(Vec<Ty>),
    Map(Box<Ty>),
    Named(String),
    /// Without members, it is the type of no value.
    Union(Vec<Ty>),
}

impl Ty {
    pub const NEVER: Self = Self::Union(Vec::new());

    /// The union of some types, flattened and without repeats.
    pub fn union(types: impl IntoIterator<Item = Self>) -> Self {
        let members = |ty| if let Self::Union(members) = ty { members } else { vec![ty] };
        let mut seen = HashSet::new();
        let all: Vec<Self> =
            types.into_iter().flat_map(members).filter(|ty| seen.insert(ty.clone())).collect();
        match &all[..] {
            _ if seen.contains(&Self::Any) => Self::Any,
            [only] => only.clone(),
            _ => Self::Union(all),
        }
    }
}

pub(super) struct Field {
    pub key: String,
    pub description: Option<String>,
    pub ty: Ty,
    pub is_required: bool,
}

pub(super) enum Body {
    Alias(Ty),
    /// The fields, and the type under any other key if the schema gives one.
    Record(Vec<Field>, Option<Ty>),
}

pub(super) struct Declaration {
    pub name: String,
    pub description: Option<String>,
    pub body: Body,
}

#[derive(Default)]
pub(crate) struct Declarations {
    pub(super) list: Vec<Declaration>,
    /// How many times each name has been asked for.
    claims: HashMap<String, usize>,
}

impl Declarations {
    pub(super) fn add(&mut self, name: &str, description: Option<String>, body: Body) {
        self.list.push(Declaration { name: name.to_owned(), description, body });
    }

    /// Returns an identifier that is like `wanted`, and that nothing else has.
    pub(super) fn fresh_name(&mut self, wanted: &str) -> String {
        let mut name = pascal_case(wanted);
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            name.insert_str(0, "Type");
        }
        let is_reserved = RESERVED.split_whitespace().any(|it| it == name);
        let claims = self.claims.entry(name.clone()).or_insert(is_reserved.into());
        *claims += 1;
        // No name in Pascal case has an underscore, so a numbered one can't clash.
        if *claims == 1 { name } else { format!("{name}_{claims}") }
    }
}

/// Joins the runs of ASCII letters and digits, each with its first letter in upper case.
fn pascal_case(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter_map(|it| it.split_at_checked(1));
    words.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

pub(super) fn is_identifier(key: &str) -> bool {
    key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// A string literal, which both languages read as JSON does.
pub(super) fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

/// The lines of a description, without any control character that could end a comment.
pub(super) fn lines(description: Option<&str>) -> Vec<String> {
    let lines = description.unwrap_or_default().trim().lines();
    lines.map(|line| line.replace(char::is_control, " ").trim_end().to_owned()).collect()
}
