//! Completion of keys and values in a policy file and its test files.

use std::rc::Rc;

use lsp_types::{CompletionItem, Documentation};
use serde_json::Value as Json;

use super::item;
use crate::data::document::{Node, Part};
use crate::data::schema::Type;
use crate::diagnostic::Span;
use crate::lang::editor::Index;
use crate::lang::symbols::{ANY_KEY, Suggestion, SuggestionKind as Kind, Symbol};
use crate::lsp::describe::{field_type, markup};
use crate::lsp::discovery::Role;
use crate::lsp::documents::file_of;
use crate::lsp::positions::is_identifier;
use crate::lsp::project::{Project, items};
use crate::lsp::workspace::Workspace;
use crate::lsp::yaml::{Meaning, Place, meaning, own_schemas, steps_of, symbol_at};

pub(super) fn complete(workspace: &mut Workspace, cursor: &Span) -> Option<Vec<CompletionItem>> {
    let (policy, role) = workspace.owners(file_of(cursor)).into_iter().next()?;
    let (project, place) = (workspace.project(&policy), Place::at(cursor)?);
    let indexes = project.indexes(&workspace.documents);
    let mut locator = workspace.documents.locator();
    let path: Vec<&str> = place.path.iter().map(String::as_str).collect();
    let mut places = vec![(path.clone(), place.part)];
    // The first key of a map in a list looks like a value until it has its colon.
    if place.part == Part::Value && path.last() == Some(&ANY_KEY) {
        places.push(([&path[..], &[""]].concat(), Part::Key));
    }

    let after = cursor.source().text[cursor.range().end..].lines().next().unwrap_or_default();
    let is_quoted = cursor.source().text[..place.typed.range().start].ends_with(['"', '\'']);
    let mut found = Vec::new();
    for (path, part) in places {
        let (meaning, mut typed) = (meaning(role, &path, part), place.typed.clone());
        let is_path = matches!(meaning, Some(Meaning::Path { .. }));
        let named = match meaning {
            Some(Meaning::Path { root }) => {
                let (mut parent, mut steps) = steps_of(root, place.typed.text());
                typed = typed.part(steps.pop().unwrap_or_default());
                parent.extend(steps.into_iter().map(str::to_owned));
                members(&project, &indexes, &parent)
            }
            Some(meaning) => names(&project, &indexes, meaning, part),
            None => Vec::new(),
        };
        let has_colon = after.trim_start_matches(|it: char| !" ,{}[]:".contains(it)).starts_with(':');
        let colon = if part == Part::Key && !is_path && !is_quoted && !has_colon { ": " } else { "" };
        for (suggestion, help) in
            named.into_iter().map(|it| (it, None)).chain(from_schema(&project, role, &path, part))
        {
            let text = &suggestion.text;
            let is_repeated = part == Part::Key && place.earlier_keys.contains(text);
            if !is_repeated {
                let is_plain = is_quoted || suggestion.kind == Kind::Keyword || is_plain_text(text);
                let written = format!(
                    "{}{colon}",
                    if is_plain { text.clone() } else { Json::from(text.as_str()).to_string() }
                );
                let mut item = item(&project, &indexes, &suggestion, (&typed, &written), &mut locator);
                item.documentation =
                    item.documentation.or(help.map(|it| Documentation::MarkupContent(markup(it))));
                found.push(item);
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|item| seen.insert(item.label.clone()));
    Some(found)
}

/// Whether YAML reads this as the same text without quotes.
fn is_plain_text(text: &str) -> bool {
    is_identifier(&text.replace(['-', '.', '/', '$'], "a"))
        && !text.starts_with(['-', '.'])
        && !["true", "false", "null"].contains(&&*text.to_lowercase())
}

fn names(project: &Project, indexes: &[Rc<Index>], meaning: Meaning, part: Part) -> Vec<Suggestion> {
    let text = |text: &str, symbol| Suggestion::new(Kind::Text, text, symbol);
    match meaning {
        Meaning::Field { path, .. } if part == Part::Key => {
            members(project, indexes, &path[..path.len() - 1])
        }
        Meaning::Field { path, .. } => match field_type(project, &path).as_ref().map(Type::present) {
            Some(Type::Enum(words)) => words.words.iter().map(|word| text(word, None)).collect(),
            Some(Type::Bool) => ["true", "false"].map(|it| Suggestion::new(Kind::Keyword, it, None)).into(),
            _ => Vec::new(),
        },
        Meaning::Declaration(keyword) => {
            let named = items(indexes).filter(|it| it.symbol() == Symbol::declaration(keyword, &it.name));
            named.map(|it| Suggestion::new(Kind::Field, &it.name, Some(it.symbol()))).collect()
        }
        Meaning::Option { .. } => {
            let ids = project.drafts.iter().flat_map(|draft| draft.options()).map(|(id, _)| id);
            let offers = items(indexes).filter(|it| it.keyword == "offer").map(|it| it.name.as_str());
            ids.chain(offers).map(|id| text(id, Some(Symbol::Option(id.to_owned())))).collect()
        }
        Meaning::Profile => {
            project.drafts.iter().filter_map(|it| it.profile()).map(|it| text(it, None)).collect()
        }
        Meaning::File | Meaning::Path { .. } => Vec::new(),
    }
}

/// What can follow a path that starts with a global name.
fn members(project: &Project, indexes: &[Rc<Index>], parent: &[String]) -> Vec<Suggestion> {
    let member = |name: &str| {
        let path = [parent, &[name.to_owned()]].concat();
        Suggestion::new(Kind::Field, name, Some(symbol_at(&path))).of_type(field_type(project, &path))
    };
    match field_type(project, parent).as_ref().map(Type::present) {
        Some(Type::Object(object)) => object.names().map(member).collect(),
        _ if parent.is_empty() => ["state", "features", "counters", "option"].map(member).into(),
        _ => {
            let declared = items(indexes).map(|item| (member(&item.name), item.symbol()));
            declared.filter(|(it, symbol)| it.symbol.as_ref() == Some(symbol)).map(|(it, _)| it).collect()
        }
    }
}

/// The keys or the values that the format of the file allows at a path, each with its description.
fn from_schema(
    project: &Project,
    role: Role,
    path: &[&str],
    part: Part,
) -> Vec<(Suggestion, Option<String>)> {
    let holder = if part == Part::Key { &path[..path.len() - 1] } else { path };
    let description = |schema: &Node| {
        project.schemas.keyword(std::slice::from_ref(schema), "description")?.as_str().map(str::to_owned)
    };
    let mut found = Vec::new();
    for schema in own_schemas(&project.schemas, role, holder)
        .into_iter()
        .flat_map(|it| project.schemas.alternatives(it))
    {
        if part == Part::Key {
            let keys = schema.json()["properties"].as_object().into_iter().flat_map(|it| it.keys());
            found.extend(keys.map(|key| {
                (
                    Suggestion::new(Kind::Field, key, None),
                    description(&schema.descendant(&["properties", key])),
                )
            }));
            continue;
        }
        for value in [schema.child("enum").items(), schema.child("const").items()].concat() {
            let suggestion = match value.json() {
                Json::Null => continue,
                Json::String(text) => Suggestion::new(Kind::Text, text, None),
                other => Suggestion::new(Kind::Keyword, &other.to_string(), None),
            };
            found.push((suggestion, description(&schema)));
        }
    }
    found
}
