//! The text that a hover or a completion shows for a symbol.

use std::rc::Rc;

use lsp_types::{MarkupContent, MarkupKind};
use serde_json::Value as Json;

use super::project::{Project, items};
use crate::data::document::descend;
use crate::data::schema::Type;
use crate::diagnostic::abridge_to;
use crate::lang::editor::Index;
use crate::lang::help;
use crate::lang::symbols::{ANY_KEY, Item, Symbol};

/// A longer list of fields or of an enum's values is cut short.
const MOST_LISTED: usize = 12;
const LONGEST_VALUE: usize = 200;

#[derive(Default)]
pub(super) struct Description {
    /// What it is called and of what type it is, or each way to call it.
    pub headings: Vec<String>,
    /// Paragraphs of Markdown.
    pub paragraphs: Vec<String>,
}

impl Description {
    pub fn markdown(&self) -> String {
        let heading =
            (!self.headings.is_empty()).then(|| format!("```rhai\n{}\n```", self.headings.join("\n")));
        heading.into_iter().chain(self.paragraphs.iter().cloned()).collect::<Vec<_>>().join("\n\n")
    }
}

pub(super) fn markup(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}

/// Keeps a user's text from becoming HTML, a link or an image. Code in backticks stays as it is.
pub(super) fn escape(text: &str) -> String {
    let keeps_code =
        !text.contains("``") && !text.contains(['\n', '\\']) && text.matches('`').count().is_multiple_of(2);
    let (mut escaped, mut in_code) = (String::new(), false);
    for character in text.trim().chars() {
        in_code ^= keeps_code && character == '`';
        if !in_code && (matches!(character, '\\' | '<' | '[') || character == '`' && !keeps_code) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A value as a code span. JSON can spell a backtick without one.
fn code(value: &Json) -> String {
    format!("`{}`", abridge_to(&value.to_string().replace('`', "\\u0060"), LONGEST_VALUE))
}

fn shortened(parts: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = (parts.len() > MOST_LISTED).then(|| "…".to_owned());
    parts.take(MOST_LISTED).chain(more).collect::<Vec<_>>().join(separator)
}

/// Writes a type out. The records inside a record show none of their fields.
pub(super) fn type_text(ty: &Type) -> String {
    nested_type_text(ty, true)
}

fn nested_type_text(ty: &Type, shows_fields: bool) -> String {
    match ty {
        Type::Never | Type::Dynamic => "any".to_owned(),
        Type::Unit => "()".to_owned(),
        Type::Bool => "boolean".to_owned(),
        Type::Int => "integer".to_owned(),
        Type::Float => "float".to_owned(),
        Type::Number => "number".to_owned(),
        Type::Text | Type::Formatted => "text".to_owned(),
        Type::Enum(words) => shortened(words.words.iter().map(|word| Json::from(&**word).to_string()), " | "),
        Type::Array(item) => format!("[{}]", nested_type_text(item, shows_fields)),
        Type::Optional(inner) => format!("{} | ()", nested_type_text(inner, shows_fields)),
        Type::Lookup(inner) => nested_type_text(inner, shows_fields),
        Type::Object(_) if !shows_fields => "#{…}".to_owned(),
        Type::Object(object) => {
            let fields = object.fields.iter().map(|(name, ty)| (&**name, ty));
            let all: Vec<_> = fields.chain(object.rest.iter().map(|ty| (ANY_KEY, ty))).collect();
            let entry = |(name, ty): (&str, &Type)| {
                format!("{}: {}", name.escape_debug(), nested_type_text(ty, false))
            };
            format!("#{{{}}}", shortened(all.into_iter().map(entry), ", "))
        }
    }
}

/// The type of a field that the policy's files define.
pub(super) fn field_type(project: &Project, path: &[String]) -> Option<Type> {
    let (global, keys) = path.split_first()?;
    let step = |ty: Type, key: &String| match ty.present() {
        Type::Array(_) | Type::Object(_) if key == ANY_KEY => Some(ty.item()),
        Type::Object(object) => object.fields.get(key.as_str()).or(object.rest.as_ref()).cloned(),
        _ => None,
    };
    keys.iter().try_fold(project.drafts.first()?.type_of(global)?.clone(), step)
}

/// Describes a symbol. `ty` is its type at the place that is asked about, if that is known.
pub(super) fn describe(
    project: &Project,
    indexes: &[Rc<Index>],
    symbol: &Symbol,
    ty: Option<&Type>,
) -> Description {
    let typed = |name: String, ty: Option<&Type>| match ty.filter(|ty| **ty != Type::Never) {
        Some(ty) => format!("{name}: {}", type_text(ty)),
        None => name,
    };
    let mut it = Description::default();
    match symbol {
        Symbol::Field(path) => {
            let name = path.join(".").replace(".*", "[…]").escape_debug().to_string();
            it.headings.push(typed(name, ty.cloned().or_else(|| field_type(project, path)).as_ref()));
            it.paragraphs = field_paragraphs(project, path);
        }
        Symbol::Declaration(_, name) => {
            let is_named = |item: &&Item| item.name == *name && item.symbol() == *symbol;
            let Some(item) = items(indexes).find(is_named) else { return it };
            let heading = match item.keyword {
                "fn" | "rule" | "review" | "alert" | "action" => {
                    // These are known by their parameters or their condition.
                    let header = item.source.text().split(" {").next().unwrap_or_default();
                    abridge_to(&header.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_VALUE)
                }
                keyword => typed(format!("{keyword} {name}"), ty.or(item.ty.as_ref())),
            };
            it.headings.push(heading);
            it.paragraphs.extend((!item.description.is_empty()).then(|| escape(&item.description)));
            it.paragraphs.extend(item.is_per_option.then(|| "It is worked out for each option.".to_owned()));
        }
        Symbol::Variable(name) => {
            let mut uses =
                indexes.iter().flat_map(|index| &index.occurrences).filter(|it| it.symbol == *symbol);
            it.headings.push(typed(
                format!("let {}", name.text()),
                ty.or_else(|| uses.find_map(|it| it.ty.as_ref())),
            ));
        }
        Symbol::Builtin(name) => {
            for usage in help::usages(name) {
                it.headings.push(usage.signature);
                let example = usage.example.map(|it| format!(" For example, ``{it}``.")).unwrap_or_default();
                it.paragraphs.push(format!("{}.{example}", usage.summary));
            }
        }
        Symbol::Option(id) => {
            it.headings.push(format!("option {}", Json::from(id.as_str())));
            let data = project.drafts.iter().find_map(|draft| draft.options().find(|(known, _)| known == id));
            it.paragraphs.extend(data.map(|(_, data)| code(data)).filter(|text| text != "`{}`"));
        }
    }
    it
}

fn field_paragraphs(project: &Project, path: &[String]) -> Vec<String> {
    let (schemas, steps) = (project.schemas_of(path), path.iter().map(String::as_str).collect::<Vec<_>>());
    let keyword = |name: &str| project.schemas.keyword(&schemas, name);
    let description = keyword("description").and_then(|it| it.as_str().map(escape));
    let mut paragraphs: Vec<String> =
        description.or(help::describe_global(&steps).map(str::to_owned)).into_iter().collect();
    let bounds = ["default", "minimum", "maximum", "format"]
        .map(|name| Some(format!("{name} {}", code(&keyword(name)?))));
    let bounds: Vec<String> = bounds.into_iter().flatten().collect();
    paragraphs.extend((!bounds.is_empty()).then(|| format!("Its schema has {}.", bounds.join(", "))));

    let values: Vec<(Option<&str>, &Json)> = match steps.as_slice() {
        ["params", keys @ ..] if !keys.is_empty() => project
            .drafts
            .iter()
            .filter_map(|it| Some((it.profile(), descend(&it.params().json, keys)?)))
            .collect(),
        ["option", keys @ ..] if !keys.is_empty() => {
            let options = project.drafts.iter().take(1).flat_map(|draft| draft.options());
            options
                .filter_map(|(id, data)| Some((Some(id), descend(data, keys)?)))
                .take(MOST_LISTED + 1)
                .collect()
        }
        _ => Vec::new(),
    };
    match values.as_slice() {
        [] => {}
        [(None, only)] => paragraphs.push(format!("Its value is {}.", code(only))),
        all => {
            let line = |(name, value): &(Option<&str>, &Json)| {
                format!("- {}: {}", name.map_or("without a profile".to_owned(), escape), code(value))
            };
            let lines = all.iter().map(line);
            paragraphs.push(if steps[0] == "params" {
                lines.collect::<Vec<_>>().join("\n")
            } else {
                shortened(lines, "\n")
            });
        }
    }
    paragraphs
}
