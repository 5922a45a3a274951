//! Prints declarations as a TypeScript module, which imports nothing.

use super::MARKER;
use super::model::{Body, Declaration, Declarations, Field, Ty, is_identifier, lines, quoted};

const POLICY_TYPES: &str = "
/** The type argument of the `outweigh` package's `Policy`. */
export type PolicyTypes = {
  state: State;
  option: OptionId;
  outputs: Outputs;
  outcome: Outcome;
};
";

pub(crate) fn print(all: &Declarations) -> String {
    format!("// {MARKER}\n{}{POLICY_TYPES}", all.list.iter().map(declaration).collect::<String>())
}

fn declaration(Declaration { name, description, body }: &Declaration) -> String {
    let body = match body {
        Body::Alias(ty) => expression(ty),
        Body::Record(fields, None) if fields.is_empty() => "{}".to_owned(),
        Body::Record(fields, rest) => {
            let rest = rest.as_ref().map(|rest| index_signature(fields, rest)).unwrap_or_default();
            format!("{{\n{}{rest}}}", fields.iter().map(property).collect::<String>())
        }
    };
    format!("\n{}export type {name} = {body};\n", comment(description.as_deref(), ""))
}

fn property(Field { key, description, ty, is_required }: &Field) -> String {
    let key = if is_identifier(key) { key.clone() } else { quoted(key) };
    let mark = if *is_required { "" } else { "?" };
    format!("{}  {key}{mark}: {};\n", comment(description.as_deref(), "  "), expression(ty))
}

/// TypeScript applies an index signature to the named properties too, so it has to allow their types.
fn index_signature(fields: &[Field], rest: &Ty) -> String {
    let ty = Ty::union([rest].into_iter().chain(fields.iter().map(|field| &field.ty)).cloned());
    let is_certain = ty == Ty::Any || fields.iter().all(|field| field.is_required);
    format!("  [key: string]: {}{};\n", expression(&ty), if is_certain { "" } else { " | undefined" })
}

fn comment(description: Option<&str>, indent: &str) -> String {
    let lines: Vec<_> = lines(description).iter().map(|line| line.replace("*/", "*\\/")).collect();
    match &lines[..] {
        [] => String::new(),
        [only] => format!("{indent}/** {only} */\n"),
        _ => {
            let lines = lines.iter().map(|line| format!("{indent} * {line}").trim_end().to_owned() + "\n");
            format!("{indent}/**\n{}{indent} */\n", lines.collect::<String>())
        }
    }
}

fn expression(ty: &Ty) -> String {
    let list = |types: &[Ty], separator| types.iter().map(expression).collect::<Vec<_>>().join(separator);
    match ty {
        Ty::Any => "unknown".to_owned(),
        Ty::Null => "null".to_owned(),
        Ty::Bool => "boolean".to_owned(),
        Ty::Int | Ty::Float => "number".to_owned(),
        Ty::Text => "string".to_owned(),
        Ty::Literal(value) => value.to_string(),
        Ty::Array(item) if matches!(**item, Ty::Union(_)) => format!("({})[]", expression(item)),
        Ty::Array(item) => format!("{}[]", expression(item)),
        Ty::Tuple(items) => format!("[{}]", list(items, ", ")),
        // A recursive alias can't refer to itself through `Record`.
        Ty::Map(value) => format!("{{ [key: string]: {} }}", expression(value)),
        Ty::Named(name) => name.clone(),
        Ty::Union(members) if members.is_empty() => "never".to_owned(),
        Ty::Union(members) => list(members, " | "),
    }
}
