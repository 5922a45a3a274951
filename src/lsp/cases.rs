//! Test cases in the editor: running one, and showing its values beside the rules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lsp_types::{
    CodeActionOrCommand, CodeActionParams, CodeLens, CodeLensParams, Command, ExecuteCommandParams,
    InlayHint, InlayHintLabel, InlayHintParams, MessageType, Range, Uri,
};
use serde_json::{Value as Json, json};

use super::discovery::Role;
use super::documents::{file_of, path_of};
use super::positions::meet;
use super::protocol::{Answer, Client};
use super::workspace::Workspace;
use crate::analysis::testing::inspect::{self, CaseHeader, Inspection};
use crate::diagnostic::{Error, Span, abridge};
use crate::policy::{Definition, Overrides};

/// Takes a document's URI, and gives the cases of the policies that it belongs to.
pub(super) const LIST: &str = "outweigh.listCases";
/// Takes a policy's URI and a case's name, and shows whether the case passes.
pub(super) const RUN: &str = "outweigh.runCase";
/// Takes a policy's URI and a case's name or null, and shows that case's values as inlay hints.
pub(super) const SELECT: &str = "outweigh.selectCase";

/// A case's name, and how many earlier cases have the same one. Unlike its position, that outlasts most edits.
#[derive(Clone, PartialEq)]
struct CaseId(String, usize);

struct Case {
    policy: PathBuf,
    id: CaseId,
    span: Span,
}

#[derive(Default)]
pub(super) struct Cases {
    /// By policy file.
    selected: HashMap<PathBuf, CaseId>,
}

fn read(workspace: &Workspace, policy: &Path) -> Result<(Definition, Vec<Case>), Error> {
    let mut definition = Definition::open(&workspace.host(policy), policy)?;
    let mut counts = HashMap::<String, usize>::new();
    let case = |CaseHeader { name, span }| {
        let earlier = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        Case { policy: policy.to_owned(), id: CaseId(name, earlier), span }
    };
    let cases = inspect::cases(&mut definition)?.into_iter().map(case).collect();
    Ok((definition, cases))
}

fn run(workspace: &Workspace, policy: &Path, id: &CaseId) -> Answer<(Case, Inspection)> {
    let (mut definition, mut cases) = read(workspace, policy).map_err(|error| error.one_line())?;
    let index = cases
        .iter()
        .position(|case| case.id == *id)
        .ok_or_else(|| format!("There is no case `{}`.", id.0))?;
    let inspection =
        inspect::run(&mut definition, &Overrides::default(), index).map_err(|error| error.one_line())?;
    Ok((cases.swap_remove(index), inspection))
}

/// The cases of each policy that a file belongs to.
fn cases_for(workspace: &mut Workspace, file: &Path) -> Vec<Case> {
    let owners = workspace.owners(file);
    owners.iter().flat_map(|(policy, _)| read(workspace, policy)).flat_map(|(_, cases)| cases).collect()
}

fn verdict(inspection: &Inspection) -> String {
    let result = if inspection.failure.is_none() { "passes" } else { "fails" };
    inspection
        .choice
        .as_ref()
        .map_or(result.to_owned(), |id| format!("{result}, and chooses {}", abridge(id)))
}

/// A call of `debug` has its hint right after it. A name has it at the end of its line, where it splits no code.
fn hint_place(span: &Span) -> Span {
    let (text, end) = (&span.source().text, span.range().end);
    let rest = if span.text().ends_with(')') { "" } else { text[end..].lines().next().unwrap_or_default() };
    span.source().span(span.range().start..end + rest.len())
}

impl Cases {
    pub fn is_any_selected(&self) -> bool {
        !self.selected.is_empty()
    }

    fn is_selected(&self, case: &Case) -> bool {
        self.selected.get(&case.policy) == Some(&case.id)
    }

    /// The commands that a file offers, each with its place.
    fn commands(&self, workspace: &mut Workspace, file: &Path) -> Vec<(Range, Command)> {
        let owners = workspace.owners(file);
        let has_cases = owners.iter().any(|(_, role)| *role == Role::Tests);
        let cases = if has_cases { cases_for(workspace, file) } else { Vec::new() };
        let command = |title: String, name: &str, policy: &Path, id: Option<&CaseId>| {
            let policy_name =
                policy.file_name().filter(|_| owners.len() > 1).map(|it| format!(" ({})", it.display()));
            let mut arguments = vec![json!(workspace.documents.uri(policy)), json!(id.map(|id| &id.0))];
            arguments.extend(id.filter(|id| id.1 > 0).map(|id| json!(id.1)));
            Command::new(
                format!("{title}{}", policy_name.unwrap_or_default()),
                name.to_owned(),
                Some(arguments),
            )
        };
        let (mut locator, mut commands) = (workspace.documents.locator(), Vec::new());
        for case in cases.iter().filter(|case| file_of(&case.span) == file) {
            let (title, id) =
                if self.is_selected(case) { ("Hide values", None) } else { ("Show values", Some(&case.id)) };
            commands.push((
                locator.range(&case.span),
                command("Run case".to_owned(), RUN, &case.policy, Some(&case.id)),
            ));
            commands.push((locator.range(&case.span), command(title.to_owned(), SELECT, &case.policy, id)));
        }
        for (policy, _) in owners.iter().filter(|(_, role)| *role == Role::Rules) {
            let Some(id) = self.selected.get(policy) else { continue };
            let result =
                run(workspace, policy, id).map_or("can't be run now".to_owned(), |(_, it)| verdict(&it));
            commands.push((
                Range::default(),
                command(format!("“{}” {result}", abridge(&id.0)), RUN, policy, Some(id)),
            ));
            commands.push((Range::default(), command("Hide values".to_owned(), SELECT, policy, None)));
        }
        commands
    }

    pub fn lenses(&self, workspace: &mut Workspace, params: &CodeLensParams) -> Vec<CodeLens> {
        let commands = self.commands(workspace, &path_of(&params.text_document.uri));
        commands
            .into_iter()
            .map(|(range, command)| CodeLens { range, command: Some(command), data: None })
            .collect()
    }

    /// The lenses of the cursor's line as code actions, for editors that have no lenses.
    pub fn actions(&self, workspace: &mut Workspace, params: &CodeActionParams) -> Vec<CodeActionOrCommand> {
        let file = path_of(&params.text_document.uri);
        if params.context.only.is_some()
            || workspace.owners(&file).iter().all(|(_, role)| *role != Role::Tests)
        {
            return Vec::new();
        }
        let commands = self.commands(workspace, &file).into_iter();
        commands
            .filter(|(range, _)| range.start.line == params.range.start.line)
            .map(|(_, it)| it.into())
            .collect()
    }

    pub fn hints(&self, workspace: &mut Workspace, params: &InlayHintParams) -> Option<Vec<InlayHint>> {
        let file = path_of(&params.text_document.uri);
        let owners = workspace.owners(&file);
        let (policy, id) = owners.iter().find_map(|(policy, _)| self.selected.get_key_value(policy))?;
        let (case, inspection) = run(workspace, policy, id).ok()?;
        let own = (case.span, verdict(&inspection));
        let texts = inspection.annotations.into_iter().map(|it| (it.span, it.text)).chain([own]);
        let mut locator = workspace.documents.locator();
        let placed = texts
            .filter(|(span, _)| file_of(span) == file)
            .map(|(span, text)| (locator.range(&hint_place(&span)), text));
        let hint = |(range, text): (Range, String)| InlayHint {
            position: range.end,
            label: InlayHintLabel::String(text),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        };
        Some(placed.filter(|(range, _)| meet(*range, params.range)).map(hint).collect())
    }

    pub fn execute(
        &mut self,
        workspace: &mut Workspace,
        client: &Client,
        params: ExecuteCommandParams,
    ) -> Answer<Option<Json>> {
        let argument = |position: usize| params.arguments.get(position).unwrap_or(&Json::Null);
        let uri: Uri =
            argument(0).as_str().and_then(|it| it.parse().ok()).ok_or("The first argument must be a URI.")?;
        let file = path_of(&uri);
        let earlier = argument(2).as_u64().unwrap_or(0) as usize;
        match (params.command.as_str(), argument(1).as_str().map(|name| CaseId(name.to_owned(), earlier))) {
            (LIST, _) => {
                let cases = cases_for(workspace, &file);
                let entry = |case: &Case| {
                    let policy = workspace.documents.uri(&case.policy);
                    json!({"name": case.id.0, "policy": policy, "selected": self.is_selected(case)})
                };
                Ok(Some(cases.iter().map(entry).collect()))
            }
            (RUN, Some(id)) => {
                let (_, inspection) = run(workspace, &file, &id)?;
                let headline = format!("“{}” {}.", id.0, verdict(&inspection));
                match &inspection.failure {
                    None => client.show(MessageType::INFO, headline),
                    Some(failure) => client.show(MessageType::ERROR, format!("{headline}\n{failure}")),
                }
                let Inspection { failure, choice, .. } = inspection;
                Ok(Some(json!({"passed": failure.is_none(), "choice": choice, "failure": failure})))
            }
            (SELECT, id) => {
                let cases = read(workspace, &file).map(|(_, cases)| cases);
                match id {
                    Some(id) if cases.is_ok_and(|all| all.iter().all(|case| case.id != id)) => {
                        return Err(format!("There is no case `{}`.", id.0));
                    }
                    Some(id) => self.selected.insert(file, id),
                    None => self.selected.remove(&file),
                };
                client.refresh();
                Ok(None)
            }
            (RUN, None) => Err("The second argument must be the name of a case.".to_owned()),
            (other, _) => Err(format!("There is no command `{other}`.")),
        }
    }
}
