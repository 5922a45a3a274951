//! Hover, going to a definition, references and the outline.

use std::rc::Rc;

use lsp_types::{
    DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, GotoDefinitionParams,
    GotoDefinitionResponse, Hover, HoverContents, HoverParams, Location, Range, ReferenceParams, SymbolKind,
    TextDocumentPositionParams,
};

use super::describe::{describe, markup, type_text};
use super::discovery::{Role, resolve};
use super::documents::{file_of, is_rule_file, path_of};
use super::project::{Project, items};
use super::workspace::Workspace;
use super::yaml::{self, Meaning, meaning, own_schemas};
use crate::data::document::{Document, Node, Part, Path};
use crate::diagnostic::Span;
use crate::lang::editor::Index;
use crate::lang::symbols::{Item, Occurrence, Symbol};

/// A name at the cursor, and the first policy that knows it.
pub(super) struct Target {
    pub occurrence: Occurrence,
    pub project: Rc<Project>,
    indexes: Vec<Rc<Index>>,
}

pub(super) fn target(workspace: &mut Workspace, place: &TextDocumentPositionParams) -> Option<Target> {
    let cursor = workspace.documents.cursor(&place.text_document.uri, place.position)?;
    workspace.projects(file_of(&cursor)).into_iter().find_map(|project| {
        let indexes = project.indexes_for(&workspace.documents, file_of(&cursor));
        Some(Target { occurrence: project.occurrence_at(&indexes, &cursor)?, project, indexes })
    })
}

/// A key or a text at the cursor, in a YAML or JSON file.
struct Entry {
    project: Rc<Project>,
    role: Role,
    path: Path,
    part: Part,
    span: Span,
}

fn entry(workspace: &mut Workspace, place: &TextDocumentPositionParams) -> Option<Entry> {
    let cursor = workspace.documents.cursor(&place.text_document.uri, place.position)?;
    let (policy, role) =
        workspace.owners(file_of(&cursor)).into_iter().find(|(_, role)| *role != Role::Rules)?;
    let mut found = None;
    for root in Document::parse_all(cursor.source()).ok()?.into_iter().map(Node::from) {
        yaml::walk(&root, root.json(), &mut Vec::new(), &mut |node, path, part, _| {
            let span = node.span(part);
            if (span.range().start..=span.range().end).contains(&cursor.range().start) {
                found = Some((path.iter().map(|step| (*step).to_owned()).collect(), part, span.unquoted()));
            }
        });
    }
    found.map(|(path, part, span)| Entry { project: workspace.project(&policy), role, path, part, span })
}

impl Entry {
    fn steps(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }
}

pub(super) fn hover(workspace: &mut Workspace, params: &HoverParams) -> Option<Hover> {
    let place = &params.text_document_position_params;
    let (text, span) = if let Some(Target { occurrence, project, indexes }) = target(workspace, place) {
        (describe(&project, &indexes, &occurrence.symbol, occurrence.ty.as_ref()).markdown(), occurrence.span)
    } else {
        let entry = entry(workspace, place).filter(|entry| entry.part == Part::Key)?;
        let schemas = &entry.project.schemas;
        let description =
            schemas.keyword(&own_schemas(schemas, entry.role, &entry.steps()), "description")?;
        (description.as_str()?.to_owned(), entry.span)
    };
    let range = Some(workspace.documents.locator().range(&span));
    (!text.is_empty()).then(|| Hover { contents: HoverContents::Markup(markup(text)), range })
}

/// The locations of the occurrences, without duplicates.
fn locations(workspace: &Workspace, mut occurrences: Vec<Occurrence>) -> Vec<Location> {
    occurrences.retain(|it| !it.span.range().is_empty());
    let (mut locator, mut seen) = (workspace.documents.locator(), std::collections::HashSet::new());
    occurrences.retain(|it| seen.insert((it.span.source().name.clone(), it.span.range())));
    occurrences.iter().filter_map(|it| locator.location(&it.span)).collect()
}

pub(super) fn definition(
    workspace: &mut Workspace,
    params: &GotoDefinitionParams,
) -> Option<GotoDefinitionResponse> {
    let place = &params.text_document_position_params;
    let Some(Target { occurrence, project, indexes }) = target(workspace, place) else {
        let entry = entry(workspace, place)?;
        let is_reference = entry.part == Part::Value && entry.path.last().is_some_and(|key| key == "$ref");
        let is_file =
            is_reference || matches!(meaning(entry.role, &entry.steps(), entry.part), Some(Meaning::File));
        let file = Some(resolve(file_of(&entry.span), entry.span.text()))
            .filter(|file| is_file && file.is_file())?;
        return Some(vec![Location::new(workspace.documents.uri(&file)?, Range::default())].into());
    };
    let mut found = project.occurrences(&indexes, &occurrence.symbol);
    found.retain(|it| it.is_definition);
    if let Symbol::Option(id) = &occurrence.symbol {
        found.extend(project.occurrences(&indexes, &Symbol::declaration("offer", id)));
    }
    Some(locations(workspace, found).into())
}

/// Every place that names the symbol, in all the policies that a file belongs to.
pub(super) fn occurrences(
    workspace: &mut Workspace,
    file: &std::path::Path,
    symbol: &Symbol,
) -> Vec<Occurrence> {
    let projects = workspace.projects(file);
    let in_project = |project: Rc<Project>| {
        let mut indexes = project.indexes(&workspace.documents);
        indexes.extend(project.indexes_for(&workspace.documents, file));
        project.occurrences(&indexes, symbol)
    };
    projects.into_iter().flat_map(in_project).collect()
}

pub(super) fn references(workspace: &mut Workspace, params: &ReferenceParams) -> Option<Vec<Location>> {
    let Occurrence { span, symbol, .. } = target(workspace, &params.text_document_position)?.occurrence;
    let mut found = occurrences(workspace, file_of(&span), &symbol);
    found.retain(|it| params.context.include_declaration || !it.is_definition);
    found.sort_by(|left, right| {
        (file_of(&left.span), left.span.range().start).cmp(&(file_of(&right.span), right.span.range().start))
    });
    Some(locations(workspace, found))
}

pub(super) fn outline(
    workspace: &mut Workspace,
    params: &DocumentSymbolParams,
) -> Option<DocumentSymbolResponse> {
    let file = Some(path_of(&params.text_document.uri)).filter(|file| is_rule_file(file))?;
    let indexes = workspace.projects(&file).first()?.indexes_for(&workspace.documents, &file);
    let mut own: Vec<&Item> = items(&indexes).filter(|item| file_of(&item.source) == file).collect();
    own.sort_by_key(|item| item.source.range().start);
    let mut locator = workspace.documents.locator();
    let symbol = |item: &Item| {
        let (whole, selection_range) = (locator.range(&item.source), locator.range(&item.name_span));
        let ty = item.ty.as_ref().map(|ty| format!(": {}", type_text(ty))).unwrap_or_default();
        #[expect(deprecated, reason = "the struct has no default")]
        DocumentSymbol {
            name: item.name.clone(),
            detail: Some(format!("{}{ty}", item.keyword)),
            kind: match item.keyword {
                "const" => SymbolKind::CONSTANT,
                "feature" | "counter" | "output" | "measure" => SymbolKind::VARIABLE,
                "fn" | "scorer" | "reward" | "confidence" | "offer" => SymbolKind::FUNCTION,
                "require" | "invariant" => SymbolKind::BOOLEAN,
                _ => SymbolKind::EVENT,
            },
            tags: None,
            deprecated: None,
            // A declaration that doesn't parse may end before its name.
            range: Range::new(whole.start, whole.end.max(selection_range.end)),
            selection_range,
            children: None,
        }
    };
    Some(DocumentSymbolResponse::Nested(own.into_iter().map(symbol).collect()))
}
