//! Completion, in rule files and in a policy's documents.

mod documents;

use std::rc::Rc;

use lsp_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionParams, CompletionResponse, Documentation,
};
use serde_json::Value as Json;

use super::describe::{describe, markup, type_text};
use super::documents::{Locator, file_of, is_rule_file};
use super::positions::{is_identifier, word_at};
use super::project::Project;
use super::workspace::Workspace;
use crate::diagnostic::Span;
use crate::lang::editor::Index;
use crate::lang::symbols::{Suggestion, SuggestionKind, Symbol};

pub(super) fn complete(workspace: &mut Workspace, params: &CompletionParams) -> Option<CompletionResponse> {
    let place = &params.text_document_position;
    let cursor = workspace.documents.cursor(&place.text_document.uri, place.position)?;
    let mut items = if is_rule_file(file_of(&cursor)) {
        in_rules(workspace, &cursor)
    } else {
        documents::complete(workspace, &cursor)
    }?;
    for (position, item) in items.iter_mut().enumerate() {
        item.sort_text = Some(format!("{position:05}"));
    }
    Some(items.into())
}

fn in_rules(workspace: &mut Workspace, cursor: &Span) -> Option<Vec<CompletionItem>> {
    let project = workspace.projects(file_of(cursor)).into_iter().next()?;
    let (source, start, end) = (cursor.source(), word_at(cursor).range().start, cursor.range().end);
    let indexes =
        [Rc::new(project.index_with(&workspace.documents, source, Some(source.span(start..start))))];
    let (mut locator, quote) = (workspace.documents.locator(), indexes[0].quote);
    let (before, after) = (&source.text[..start], source.text[end..].lines().next().unwrap_or_default());
    let complete = |suggestion: &Suggestion| {
        let literal = Json::from(suggestion.text.as_str()).to_string();
        // Rhai's string literals are written as JSON's are.
        let (from, text) = match (suggestion.kind, quote) {
            (SuggestionKind::Text, Some(quote)) => {
                (quote + 1, literal[1..literal.len() - usize::from(after.contains('"'))].to_owned())
            }
            (SuggestionKind::Text, None) => (start, literal),
            (SuggestionKind::Field, _) if !is_identifier(&suggestion.text) && before.ends_with('.') => {
                (start - 1, format!("[{literal}]"))
            }
            _ => (start, suggestion.text.clone()),
        };
        let mut item = item(&project, &indexes, suggestion, (&source.span(from..end), &text), &mut locator);
        item.filter_text = (from < start && quote.is_none()).then(|| format!(".{}", suggestion.text));
        item
    };
    Some(indexes[0].suggestions.iter().map(complete).collect())
}

/// An item that replaces `typed` with `text`.
fn item(
    project: &Project,
    indexes: &[Rc<Index>],
    suggestion: &Suggestion,
    (typed, text): (&Span, &str),
    locator: &mut Locator<'_>,
) -> CompletionItem {
    let Suggestion { symbol, ty, .. } = suggestion;
    let description =
        symbol.as_ref().map(|it| describe(project, indexes, it, ty.as_ref())).unwrap_or_default();
    let kind = match (suggestion.kind, symbol) {
        (SuggestionKind::Text, _) => Kind::ENUM_MEMBER,
        (SuggestionKind::Field, _) => Kind::FIELD,
        (SuggestionKind::Global, Some(Symbol::Declaration(..))) => Kind::CONSTANT,
        (SuggestionKind::Variable | SuggestionKind::Global, _) => Kind::VARIABLE,
        (SuggestionKind::Function, _) => Kind::FUNCTION,
        (SuggestionKind::Method, _) => Kind::METHOD,
        (SuggestionKind::Keyword, _) => Kind::KEYWORD,
    };
    let signatures = matches!(kind, Kind::FUNCTION | Kind::METHOD).then(|| description.headings.join(", "));
    let documentation = Some(description.paragraphs.join("\n\n")).filter(|text| !text.is_empty());
    CompletionItem {
        label: suggestion.text.clone(),
        kind: Some(kind),
        detail: ty.as_ref().map(type_text).or(signatures),
        documentation: documentation.map(|text| Documentation::MarkupContent(markup(text))),
        text_edit: Some(locator.edit(typed, text).into()),
        ..CompletionItem::default()
    }
}
