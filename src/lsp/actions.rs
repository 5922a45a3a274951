//! Quick fixes, and formatting.

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, DocumentFormattingParams, TextEdit,
    WorkspaceEdit,
};

use super::diagnostics::Diagnostics;
use super::documents::{file_of, is_rule_file, path_of};
use super::positions::meet;
use super::workspace::Workspace;
use crate::lang;

pub(super) fn quick_fixes(
    workspace: &Workspace,
    diagnostics: &Diagnostics,
    params: &CodeActionParams,
) -> Vec<CodeActionOrCommand> {
    let (mut locator, mut actions) = (workspace.documents.locator(), Vec::new());
    let all = diagnostics.in_file(&path_of(&params.text_document.uri));
    for (shown, found) in all.iter().filter(|(shown, _)| meet(shown.range, params.range)) {
        let fixes = found.fixes();
        for fix in &fixes {
            let Some(uri) = workspace.documents.uri(file_of(&fix.span)) else { continue };
            let mut title = fix.title.clone();
            title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            let action = CodeAction {
                title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![shown.clone()]),
                edit: Some(WorkspaceEdit::new([(uri, vec![locator.edit(&fix.span, &fix.text)])].into())),
                is_preferred: Some(fixes.len() == 1),
                ..CodeAction::default()
            };
            actions.push(action.into());
        }
    }
    actions
}

/// A file that doesn't parse is left as it is. Its diagnostics say why.
pub(super) fn format(workspace: &Workspace, params: &DocumentFormattingParams) -> Option<Vec<TextEdit>> {
    let path = Some(path_of(&params.text_document.uri)).filter(|path| is_rule_file(path))?;
    let source = workspace.documents.source(&path)?;
    let formatted = Some(lang::format(&source).ok()?).filter(|text| *text != source.text);
    let whole = source.span(0..source.text.len());
    Some(formatted.iter().map(|text| workspace.documents.locator().edit(&whole, text)).collect())
}
