//! The editor's folders and documents, and the policies that have been loaded from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lsp_server::Notification;
use lsp_types::{InitializeParams, notification};

use super::discovery::{Discovery, Role};
use super::documents::{Documents, is_rule_file, path_of};
use super::project::Project;
use crate::diagnostic::Diagnostic;
use crate::engine::system::System;
use crate::plugin::Library;
use crate::policy::{Host, Libraries};

/// The code of the diagnostic for a plugin that was not loaded.
pub(super) const UNTRUSTED: &str = "untrusted";

pub(super) struct Workspace {
    pub documents: Documents,
    roots: Vec<PathBuf>,
    /// Whether the editor trusts its own folders.
    trusts_roots: bool,
    trusted: Vec<PathBuf>,
    discovery: Discovery,
    /// By policy file, each with whether a file other than its rules may have changed since it was loaded.
    projects: HashMap<PathBuf, (Rc<Project>, bool)>,
}

fn params<N: notification::Notification>(notification: &Notification) -> Option<N::Params> {
    (notification.method == N::METHOD).then(|| serde_json::from_value(notification.params.clone()).ok())?
}

impl Workspace {
    pub fn new(params: &InitializeParams, trusted: &[PathBuf]) -> Self {
        #[expect(deprecated, reason = "some editors send only this")]
        let root = params.root_uri.iter().filter(|_| params.workspace_folders.is_none());
        let folders = params.workspace_folders.iter().flatten().map(|folder| &folder.uri);
        Self {
            documents: Documents::default(),
            roots: folders.chain(root).map(path_of).collect(),
            trusts_roots: params.initialization_options.as_ref().is_some_and(|it| it["trusted"] == true),
            trusted: trusted.to_vec(),
            discovery: Discovery::default(),
            projects: HashMap::new(),
        }
    }

    /// Returns the files that the notification says have changed, or `None` if it is about something else.
    pub fn apply(&mut self, notification: &Notification) -> Option<Vec<PathBuf>> {
        let mut is_edit = false;
        let changed = if let Some(it) = params::<notification::DidChangeTextDocument>(notification) {
            let path = path_of(&it.text_document.uri);
            self.documents.change(&path, it.text_document.version, it.content_changes);
            is_edit = true;
            vec![path]
        } else if let Some(it) = params::<notification::DidOpenTextDocument>(notification) {
            let (path, document) = (path_of(&it.text_document.uri), it.text_document);
            self.documents.open(document.uri, document.version, &document.text);
            // Its policy may have been written since the last search, by an editor that doesn't report files.
            if is_rule_file(&path) && self.owners(&path).is_empty() {
                self.discovery.forget_searches();
            }
            vec![path]
        } else if let Some(it) = params::<notification::DidCloseTextDocument>(notification) {
            let path = path_of(&it.text_document.uri);
            self.documents.close(&path);
            vec![path]
        } else if let Some(it) = params::<notification::DidSaveTextDocument>(notification) {
            vec![path_of(&it.text_document.uri)]
        } else if let Some(it) = params::<notification::DidChangeWatchedFiles>(notification) {
            it.changes.iter().map(|change| path_of(&change.uri)).collect()
        } else {
            let event = params::<notification::DidChangeWorkspaceFolders>(notification)?.event;
            self.roots.retain(|root| event.removed.iter().all(|folder| path_of(&folder.uri) != *root));
            self.roots.extend(event.added.iter().map(|folder| path_of(&folder.uri)));
            self.documents.paths().cloned().collect()
        };
        changed.iter().for_each(|path| self.discovery.examine(&self.documents, path));
        let are_rules_edited = is_edit && changed.iter().all(|path| is_rule_file(path));
        for (project, is_stale) in self.projects.values_mut() {
            project.forget_indexes();
            *is_stale |= !are_rules_edited;
        }
        Some(changed)
    }

    /// The policies that a file belongs to, nearest first, each with what the file is to it.
    pub fn owners(&mut self, file: &Path) -> Vec<(PathBuf, Role)> {
        self.discovery.owners(&self.documents, &self.roots, file)
    }

    /// What loading this policy reads its files and its plugins from.
    pub fn host(&self, policy: &Path) -> Host {
        let roots = self.roots.iter().filter(|_| self.trusts_roots);
        let is_trusted = self.trusted.iter().chain(roots).any(|folder| policy.starts_with(folder));
        let libraries: Arc<dyn Libraries> = if is_trusted { Arc::new(System) } else { Arc::new(Untrusted) };
        Host { world: Arc::new(self.documents.clone()), libraries: Some(libraries) }
    }

    pub fn project(&mut self, policy: &Path) -> Rc<Project> {
        let project = match self.projects.remove(policy) {
            Some((project, false)) => project,
            earlier => {
                let earlier = earlier.map(|(project, _)| project);
                Rc::new(Project::load(
                    &self.host(policy),
                    policy,
                    self.discovery.named_by(policy),
                    earlier.as_deref(),
                ))
            }
        };
        self.projects.insert(policy.to_owned(), (Rc::clone(&project), false));
        project
    }

    /// The project of each policy that a file belongs to. A rule file without a policy gets an empty one.
    pub fn projects(&mut self, file: &Path) -> Vec<Rc<Project>> {
        let owners = self.owners(file);
        if owners.is_empty() && is_rule_file(file) {
            return vec![Rc::new(Project::without_policy(&self.host(file), file))];
        }
        owners.iter().map(|(policy, _)| self.project(policy)).collect()
    }
}

struct Untrusted;

impl Libraries for Untrusted {
    fn open(&self, _: &Path, _: Option<&str>) -> Result<Arc<Library>, Diagnostic> {
        Err(Diagnostic::warning(
            UNTRUSTED,
            "this plugin isn't loaded, because its policy's folder isn't trusted",
        )
        .with_note("the rules are checked only for syntax and types, and no case can be run")
        .with_hint("trust the folder in the editor, or start the server with `--trust FOLDER`"))
    }

    fn find(&self, _: &str) -> Option<Arc<Library>> {
        None
    }
}
