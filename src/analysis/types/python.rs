//! Prints declarations as a Python module of `TypedDict`s and aliases.

use serde_json::Value as Json;

use super::MARKER;
use super::model::{Body, Declaration, Declarations, Field, Ty, is_identifier, lines, quoted};

/// Python 3.11 has both names too, but pydantic refuses its `TypedDict`.
const IMPORTS: &str = "# ruff: noqa
# fmt: off

import sys
from typing import Any, Literal, NoReturn, TypeAlias

import outweigh

if sys.version_info >= (3, 12):
    from typing import NotRequired, TypedDict
else:
    from typing_extensions import NotRequired, TypedDict
";

const POLICY_TYPES: &str = "

Decision: TypeAlias = outweigh.Decision[OptionId, Outputs]
Policy: TypeAlias = outweigh.Policy[State, OptionId, Outputs, Outcome]
";

/// Python's keywords, and the types that a field of the same name would hide in a class.
const NOT_ATTRIBUTES: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield \
    bool dict float int list str tuple";

pub(crate) fn print(all: &Declarations) -> String {
    format!("# {MARKER}\n{IMPORTS}{}{POLICY_TYPES}", all.list.iter().map(declaration).collect::<String>())
}

/// A name in upper case could hide a declared type, and one with two leading underscores would be mangled.
fn is_attribute(key: &str) -> bool {
    is_identifier(key)
        && !key.starts_with("__")
        && !key.starts_with(char::is_uppercase)
        && !NOT_ATTRIBUTES.split_whitespace().any(|it| it == key)
}

fn declaration(Declaration { name, description, body }: &Declaration) -> String {
    let description = description.as_deref();
    let statement = match body {
        Body::Alias(ty) => format!("{name}: TypeAlias = {}", annotation(ty)),
        Body::Record(fields, _) if fields.is_empty() => format!("{name} = TypedDict(\"{name}\", {{}})"),
        Body::Record(fields, _) if fields.iter().all(|field| is_attribute(&field.key)) => {
            let attributes: String = fields.iter().map(attribute).collect();
            return format!("\n\nclass {name}(TypedDict):\n{}{attributes}", docstring(description, "    "));
        }
        Body::Record(fields, _) => {
            format!("{name} = TypedDict(\"{name}\", {{\n{}}})", fields.iter().map(entry).collect::<String>())
        }
    };
    format!("\n\n{statement}\n{}", docstring(description, ""))
}

fn attribute(field: &Field) -> String {
    format!("    {}: {}\n{}", field.key, field_type(field), docstring(field.description.as_deref(), "    "))
}

fn entry(field: &Field) -> String {
    // The colon keeps a description from being read as a `type:` or `mypy:` directive.
    let comment: String =
        lines(field.description.as_deref()).iter().map(|it| format!("    #: {it}\n")).collect();
    format!("{comment}    {}: {},\n", quoted(&field.key), field_type(field))
}

fn field_type(field: &Field) -> String {
    let ty = annotation(&field.ty);
    if field.is_required { ty } else { format!("NotRequired[{ty}]") }
}

fn docstring(description: Option<&str>, indent: &str) -> String {
    let text = lines(description).join(&format!("\n{indent}")).replace('\\', "\\\\").replace('"', "\\\"");
    if text.is_empty() { text } else { format!("{indent}\"\"\"{text}\"\"\"\n") }
}

/// A type that names a declaration is quoted, since that may come later in the file.
fn annotation(ty: &Ty) -> String {
    if has_names(ty) { quoted(&expression(ty)) } else { expression(ty) }
}

fn has_names(ty: &Ty) -> bool {
    match ty {
        Ty::Named(_) => true,
        Ty::Array(inner) | Ty::Map(inner) => has_names(inner),
        Ty::Tuple(all) | Ty::Union(all) => all.iter().any(has_names),
        _ => false,
    }
}

fn expression(ty: &Ty) -> String {
    match ty {
        Ty::Any => "Any".to_owned(),
        Ty::Null => "None".to_owned(),
        Ty::Bool => "bool".to_owned(),
        Ty::Int => "int".to_owned(),
        Ty::Float => "float".to_owned(),
        Ty::Text => "str".to_owned(),
        Ty::Literal(_) => union(std::slice::from_ref(ty)),
        Ty::Array(item) => format!("list[{}]", expression(item)),
        Ty::Tuple(items) if items.is_empty() => "tuple[()]".to_owned(),
        Ty::Tuple(items) => format!("tuple[{}]", items.iter().map(expression).collect::<Vec<_>>().join(", ")),
        Ty::Map(value) => format!("dict[str, {}]", expression(value)),
        Ty::Named(name) => name.clone(),
        Ty::Union(members) if members.is_empty() => "NoReturn".to_owned(),
        Ty::Union(members) => union(members),
    }
}

/// The literals among the members share one `Literal`.
fn union(members: &[Ty]) -> String {
    let (mut literals, mut others) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Ty::Literal(Json::Bool(truth)) => literals.push(if *truth { "True" } else { "False" }.to_owned()),
            Ty::Literal(value) => literals.push(value.to_string()),
            other => others.push(expression(other)),
        }
    }
    if !literals.is_empty() {
        others.insert(0, format!("Literal[{}]", literals.join(", ")));
    }
    others.join(" | ")
}
