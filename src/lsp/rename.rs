//! Renames a declaration, a variable or a param in all the files that name it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use lsp_types::{PrepareRenameResponse, RenameParams, TextDocumentPositionParams, WorkspaceEdit};

use super::describe::field_type;
use super::diagnostics::check_all;
use super::documents::file_of;
use super::navigation::{Target, occurrences, target};
use super::positions::is_identifier;
use super::project::{Project, items};
use super::protocol::Answer;
use super::workspace::Workspace;
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::symbols::{ANY_KEY, Occurrence, Symbol};
use crate::policy::Host;

fn renamable(workspace: &mut Workspace, place: &TextDocumentPositionParams) -> Answer<Option<Target>> {
    let Some(target) = target(workspace, place) else { return Ok(None) };
    Err(match &target.occurrence.symbol {
        Symbol::Field(path) if path.len() > 1 && path[0] == "params" => match field_type(&target.project, path) {
            Some(_) => return Ok(Some(target)),
            None => "This param can't be renamed, because its schema doesn't give it a type, so its uses aren't known.",
        },
        Symbol::Declaration(keyword, _) if *keyword != "confidence" => return Ok(Some(target)),
        Symbol::Variable(_) => return Ok(Some(target)),
        Symbol::Field(path)
            if path.len() > 1 && ["state", "outcome", "observation", "option"].contains(&&*path[0]) =>
        {
            "A field can't be renamed here, because the policy's callers know it by its name."
        }
        Symbol::Option(_) => {
            "An option can't be renamed here, because the policy's callers know it by its id."
        }
        _ => "This name is a part of the language.",
    }
    .to_owned())
}

pub(super) fn prepare(
    workspace: &mut Workspace,
    place: &TextDocumentPositionParams,
) -> Answer<Option<PrepareRenameResponse>> {
    let target = renamable(workspace, place)?;
    Ok(target
        .map(|it| PrepareRenameResponse::Range(workspace.documents.locator().range(&it.occurrence.span))))
}

pub(super) fn rename(workspace: &mut Workspace, params: &RenameParams) -> Answer<Option<WorkspaceEdit>> {
    let Some(Target { occurrence, project, .. }) = renamable(workspace, &params.text_document_position)?
    else {
        return Ok(None);
    };
    let name = params.new_name.trim();
    if !is_identifier(name) {
        return Err(format!("`{name}` isn't a name. Use letters, digits and `_`, and start with a letter."));
    }
    let symbol = widest(workspace, &project, &occurrence.symbol);

    // A file can belong to several policies, whose other files then have to follow.
    let (mut files, mut policies) = (vec![file_of(&occurrence.span).to_owned()], BTreeSet::new());
    let mut spans = BTreeMap::<PathBuf, BTreeMap<usize, Span>>::new();
    while let Some(file) = files.pop() {
        policies.extend(workspace.owners(&file).into_iter().map(|(policy, _)| policy));
        for Occurrence { span, .. } in occurrences(workspace, &file, &symbol) {
            let file = file_of(&span).to_owned();
            files.extend((!spans.contains_key(&file)).then(|| file.clone()));
            spans.entry(file).or_default().insert(span.range().start, span);
        }
    }
    for project in workspace.projects(file_of(&occurrence.span)) {
        check_is_free(workspace, &project, &symbol, name)?;
    }
    check_edits(workspace, &policies, &spans, name)?;

    let mut locator = workspace.documents.locator();
    let edits = spans.iter().filter_map(|(file, spans)| {
        Some((workspace.documents.uri(file)?, spans.values().map(|span| locator.edit(span, name)).collect()))
    });
    Ok(Some(WorkspaceEdit::new(edits.collect::<HashMap<_, _>>())))
}

/// If rules read `params.models[id].price`, one model's `price` can only be renamed together with the others'.
fn widest(workspace: &Workspace, project: &Project, symbol: &Symbol) -> Symbol {
    let computed_keys = |it: &Symbol| {
        if let Symbol::Field(path) = it { path.iter().filter(|key| *key == ANY_KEY).count() } else { 0 }
    };
    let matching = project.occurrences_where(&project.indexes(&workspace.documents), |it| it.matches(symbol));
    matching
        .into_iter()
        .map(|it| it.symbol)
        .chain([symbol.clone()])
        .max_by_key(computed_keys)
        .unwrap_or(symbol.clone())
}

/// Refuses the mistakes that would still load: a name that hides another, and a key that rules compute.
fn check_is_free(workspace: &Workspace, project: &Project, symbol: &Symbol, name: &str) -> Answer<()> {
    let indexes = project.indexes(&workspace.documents);
    let with_key =
        |path: &[String], key: &str| Symbol::Field([&path[..path.len() - 1], &[key.to_owned()]].concat());
    let is_bare = |it: &Symbol| match it {
        Symbol::Variable(span) => span.text() == name,
        Symbol::Declaration("const" | "fn", other) | Symbol::Builtin(other) => other == name,
        Symbol::Field(path) => *path == [name],
        _ => false,
    };
    let mut taken = match symbol {
        Symbol::Field(path) => {
            if let Some(computed) =
                project.occurrences_where(&indexes, |it| it.matches(&with_key(path, ANY_KEY))).first()
            {
                return Err(format!(
                    "This key can't be renamed, because a rule computes keys of its map at {}.",
                    computed.span
                ));
            }
            project.occurrences_where(&indexes, |it| it.matches(&with_key(path, name)))
        }
        Symbol::Declaration("const" | "fn", _) | Symbol::Variable(_) => {
            project.occurrences_where(&indexes, is_bare)
        }
        Symbol::Declaration(keyword, _) => {
            project.occurrences_where(&indexes, |it| *it == Symbol::declaration(keyword, name))
        }
        _ => Vec::new(),
    };
    if let Symbol::Variable(declared) = symbol {
        let holds = |outer: &Span, inner: &Span| {
            file_of(outer) == file_of(inner) && outer.range().contains(&inner.range().start)
        };
        let scope = items(&indexes).find(|item| holds(&item.source, declared));
        taken.retain(|it| scope.is_some_and(|scope| holds(&scope.source, &it.span)));
    }
    let is_other = |it: &&Occurrence| !it.symbol.matches(symbol) && (it.is_definition || is_bare(&it.symbol));
    taken
        .iter()
        .find(is_other)
        .map_or(Ok(()), |it| Err(format!("The name `{name}` is in use already, at {}.", it.span)))
}

/// Checks each policy with the edits made, and refuses them if they add a mistake.
fn check_edits(
    workspace: &Workspace,
    policies: &BTreeSet<PathBuf>,
    spans: &BTreeMap<PathBuf, BTreeMap<usize, Span>>,
    name: &str,
) -> Answer<()> {
    let mut edited = workspace.documents.clone();
    for (file, spans) in spans {
        let Some(mut text) = spans.values().next().map(|span| span.source().text.clone()) else { continue };
        if workspace.documents.source(file).is_none_or(|current| current.text != text) {
            return Err(format!(
                "Nothing can be renamed until the policy of `{}` loads again.",
                file.display()
            ));
        }
        spans.values().rev().for_each(|span| text.replace_range(span.range(), name));
        edited.replace(file, &text);
    }
    for policy in policies {
        let host = workspace.host(policy);
        let before = check_all(&host, policy);
        if let Some(broken) = before.iter().find(|it| it.code() == "syntax") {
            return Err(format!(
                "Nothing can be renamed in a policy that doesn't parse: {}",
                broken.one_line()
            ));
        }
        let after = check_all(&Host { world: Arc::new(edited.clone()), ..host }, policy);
        let count =
            |all: &[Diagnostic], like: &Diagnostic| all.iter().filter(|it| it.code() == like.code()).count();
        if let Some(new) = after.iter().find(|it| count(&after, it) > count(&before, it)) {
            return Err(format!("This rename would break the policy: {}", new.one_line()));
        }
    }
    Ok(())
}
