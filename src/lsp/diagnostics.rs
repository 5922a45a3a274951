//! Checks the policies of the open files as `check` does, and publishes what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lsp_types::notification::PublishDiagnostics;
use lsp_types::{DiagnosticSeverity, DiagnosticTag, NumberOrString, PublishDiagnosticsParams, Range};

use super::documents::{Locator, file_of, is_rule_file};
use super::protocol::Client;
use super::workspace::{UNTRUSTED, Workspace};
use crate::analysis::test_files::check_test_files;
use crate::diagnostic::{Diagnostic, Severity, in_order};
use crate::policy::{Definition, Host, Overrides};

/// An editor can't show more than this in one file usefully.
const MOST_IN_ONE_FILE: usize = 1000;

/// Returns the definition too if the policy has no errors.
fn check_rules(host: &Host, policy: &Path) -> (Vec<Diagnostic>, Option<Definition>) {
    let checked =
        Definition::open(host, policy).and_then(|mut it| Ok((it.check(&Overrides::default())?.1, Some(it))));
    checked.unwrap_or_else(|error| (error.into_iter().collect(), None))
}

fn check_tests(definition: &mut Definition) -> Vec<Diagnostic> {
    check_test_files(definition, &Overrides::default()).unwrap_or_else(|error| error.into_iter().collect())
}

/// All that `check` would report.
pub(super) fn check_all(host: &Host, policy: &Path) -> Vec<Diagnostic> {
    let (found, definition) = check_rules(host, policy);
    found.into_iter().chain(definition.into_iter().flat_map(|mut it| check_tests(&mut it))).collect()
}

#[derive(Default)]
struct Findings {
    in_policy: Vec<Diagnostic>,
    in_tests: Vec<Diagnostic>,
    /// Set until its test files have been checked. That builds the policy again for each case with its own params,
    /// so it waits for a pause in the typing.
    unchecked_tests: Option<Definition>,
    is_outdated: bool,
}

#[derive(Default)]
pub(super) struct Diagnostics {
    /// By policy file or, for a rule file that has no policy, by that file.
    findings: BTreeMap<PathBuf, Findings>,
    /// The files that have changed since the last check.
    changed: BTreeSet<PathBuf>,
    published: BTreeMap<PathBuf, Vec<(lsp_types::Diagnostic, Diagnostic)>>,
}

impl Diagnostics {
    pub fn invalidate(&mut self, changed: Vec<PathBuf>) {
        self.changed.extend(changed);
    }

    pub fn is_current(&self) -> bool {
        self.changed.is_empty()
            && self.findings.values().all(|it| it.unchecked_tests.is_none() && !it.is_outdated)
    }

    /// What was last published for a file.
    pub fn in_file(&self, file: &Path) -> &[(lsp_types::Diagnostic, Diagnostic)] {
        self.published.get(file).map_or(&[], Vec::as_slice)
    }

    /// Does the most urgent checking, and publishes the result. Returns false if there was nothing to do.
    pub fn step(&mut self, workspace: &mut Workspace, client: &Client) -> bool {
        if self.is_current() {
            return false;
        }
        let changed = std::mem::take(&mut self.changed);
        self.check_policies(workspace, &changed);
        if changed.is_empty() || !changed.iter().all(|file| is_rule_file(file)) {
            for findings in self.findings.values_mut() {
                if let Some(mut definition) = findings.unchecked_tests.take() {
                    findings.in_tests = check_tests(&mut definition);
                }
            }
        }
        self.publish(workspace, client, &changed);
        true
    }

    fn check_policies(&mut self, workspace: &mut Workspace, changed: &BTreeSet<PathBuf>) {
        let (mut earlier, open) =
            (std::mem::take(&mut self.findings), workspace.documents.paths().cloned().collect::<Vec<_>>());
        // A policy also depends on files that it doesn't name, such as those of the policies inside it. So the
        // policies that name the changed files go first, and the others are checked in the next step.
        let named: Vec<PathBuf> =
            changed.iter().flat_map(|file| workspace.owners(file)).map(|(policy, _)| policy).collect();
        for file in open {
            let owners = workspace.owners(&file);
            if owners.is_empty() && is_rule_file(&file) {
                self.findings.insert(
                    file.clone(),
                    Findings { in_policy: without_policy(workspace, &file), ..Findings::default() },
                );
            }
            for (policy, _) in owners {
                if self.findings.contains_key(&policy) {
                    continue;
                }
                let findings = match earlier.remove(&policy) {
                    Some(findings) if !changed.is_empty() && !named.contains(&policy) => {
                        Findings { is_outdated: true, ..findings }
                    }
                    Some(findings) if changed.is_empty() && !findings.is_outdated => findings,
                    outdated => {
                        Findings::new(workspace, &policy, outdated.map(|it| it.in_tests).unwrap_or_default())
                    }
                };
                self.findings.insert(policy, findings);
            }
        }
    }

    /// A file that has changed is always published, so that the editor can tell that it is up to date.
    fn publish(&mut self, workspace: &Workspace, client: &Client, changed: &BTreeSet<PathBuf>) {
        let (documents, mut by_file) = (&workspace.documents, BTreeMap::<PathBuf, Vec<Diagnostic>>::new());
        for (policy, findings) in &self.findings {
            for found in findings.in_policy.iter().chain(&findings.in_tests) {
                let file = found.span().map(file_of).filter(|file| documents.uri(file).is_some());
                by_file.entry(file.unwrap_or(policy).to_owned()).or_default().push(found.clone());
            }
        }
        let mut locator = documents.locator();
        let convert_all = |(file, found): (PathBuf, Vec<Diagnostic>)| {
            let found = in_order(found).into_iter().take(MOST_IN_ONE_FILE);
            let converted = found.map(|it| (convert(&it, &file, &mut locator), it)).collect();
            (file, converted)
        };
        let earlier = std::mem::replace(&mut self.published, by_file.into_iter().map(convert_all).collect());
        let shown = |all: &[(lsp_types::Diagnostic, Diagnostic)]| {
            all.iter().map(|(it, _)| it.clone()).collect::<Vec<_>>()
        };
        let edited: Vec<&PathBuf> = changed.iter().filter(|file| documents.version(file).is_some()).collect();
        let others: BTreeSet<&PathBuf> = (earlier.keys().chain(self.published.keys()))
            .filter(|file| !edited.contains(file))
            .filter(|file| shown(earlier.get(*file).map_or(&[], Vec::as_slice)) != shown(self.in_file(file)))
            .collect();
        for file in edited.into_iter().chain(others) {
            if let Some(uri) = documents.uri(file) {
                let (diagnostics, version) = (shown(self.in_file(file)), documents.version(file));
                client.notify::<PublishDiagnostics>(PublishDiagnosticsParams { uri, diagnostics, version });
            }
        }
    }
}

impl Findings {
    /// `in_tests` are the earlier findings in the test files, which stand until those are checked again.
    fn new(workspace: &mut Workspace, policy: &Path, in_tests: Vec<Diagnostic>) -> Self {
        let (mut in_policy, definition) = check_rules(&workspace.host(policy), policy);
        if definition.is_some() {
            return Self { in_policy, in_tests, unchecked_tests: definition, is_outdated: false };
        }
        // If loading has stopped short of the rules, they are still checked as far as they can be.
        let (lacks_plugins, project) =
            (in_policy.iter().any(|it| it.code() == UNTRUSTED), workspace.project(policy));
        if lacks_plugins || !project.is_loaded {
            let is_certain = |it: &&Diagnostic| {
                if project.is_loaded { it.code() != "unknown-function" } else { it.code() == "syntax" }
            };
            let indexes = project.indexes(&workspace.documents);
            in_policy.extend(indexes.iter().flat_map(|index| &index.diagnostics).filter(is_certain).cloned());
        }
        Self { in_policy, ..Self::default() }
    }
}

fn without_policy(workspace: &mut Workspace, file: &Path) -> Vec<Diagnostic> {
    let note = Diagnostic::note("no-policy", "no policy lists this file, so only its syntax is checked")
        .with_hint("name it or its folder under `rules` in a policy file");
    let indexes: Vec<_> =
        workspace.projects(file).iter().flat_map(|it| it.indexes_for(&workspace.documents, file)).collect();
    let found = indexes.iter().flat_map(|index| &index.diagnostics).filter(|it| it.code() == "syntax");
    found.cloned().chain([note]).collect()
}

/// A diagnostic that has no place in `file` is shown at its start.
fn convert(found: &Diagnostic, file: &Path, locator: &mut Locator<'_>) -> lsp_types::Diagnostic {
    let notes = found.notes().iter().map(|note| format!("\nnote: {note}"));
    let details: String = notes.chain(found.hint().map(|hint| format!("\nhint: {hint}"))).collect();
    let tag = match found.code() {
        code if code.starts_with("unused-") => Some(DiagnosticTag::UNNECESSARY),
        code => code.starts_with("deprecated-").then_some(DiagnosticTag::DEPRECATED),
    };
    lsp_types::Diagnostic {
        range: found
            .span()
            .filter(|span| file_of(span) == file)
            .map_or(Range::default(), |span| locator.range(span)),
        severity: Some(match found.severity() {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::ErrorFrom(_) | Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Note => DiagnosticSeverity::INFORMATION,
        }),
        code: Some(NumberOrString::String(found.code().to_owned())),
        source: Some("outweigh".to_owned()),
        message: format!("{}{details}", found.message()),
        tags: tag.map(|tag| vec![tag]),
        ..lsp_types::Diagnostic::default()
    }
}
