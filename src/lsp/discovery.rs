//! Finds the policies that a file belongs to. A rule file doesn't name its policy, so policy files are searched for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::documents::{Documents, is_rule_file};
use crate::data::document::{Document, normalize};

/// How many folders above a file are searched, each with the folders directly in it.
const LEVELS_ABOVE: usize = 3;
/// A search of one of the editor's folders ends after this many files and folders, the shallowest first.
const MOST_ENTRIES: usize = 100_000;
const LARGEST_POLICY_BYTES: u64 = 4 << 20;
const SKIPPED_FOLDERS: [&str; 5] = ["node_modules", "site-packages", "target", "vendor", "venv"];

static FORMAT_KEY: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#"format["']?\s*:\s*[0-9]"#));

/// What a file is to a policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Policy,
    Rules,
    Tests,
    Params,
    Options,
    Schema,
}

/// The keys of a policy file or a profile that can name files.
pub(super) const FILE_KEYS: [(&str, Role); 8] = [
    ("rules", Role::Rules),
    ("tests", Role::Tests),
    ("params", Role::Params),
    ("options", Role::Options),
    ("state", Role::Schema),
    ("outcome", Role::Schema),
    ("observation", Role::Schema),
    ("params_schema", Role::Schema),
];

#[derive(Default)]
pub(super) struct Discovery {
    /// Each policy file, with the files and folders that it named when it last parsed.
    policies: BTreeMap<PathBuf, Vec<(Role, PathBuf)>>,
    /// The folders that have been searched, each with the depth of the search.
    searched: BTreeSet<(PathBuf, usize)>,
}

fn is_document(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known)))
}

impl Discovery {
    /// Makes the next question search the folders again.
    pub fn forget_searches(&mut self) {
        self.searched.clear();
    }

    /// The policies that name a file, nearest first, each with what the file is to it.
    pub fn owners(&mut self, documents: &Documents, roots: &[PathBuf], file: &Path) -> Vec<(PathBuf, Role)> {
        let above =
            file.ancestors().skip(1).take(LEVELS_ABOVE).filter(|it| it.parent().is_some()).map(|it| (it, 1));
        for (folder, depth) in roots.iter().map(|root| (root.as_path(), usize::MAX)).chain(above) {
            if self.searched.insert((folder.to_owned(), depth)) {
                self.search(documents, folder, depth);
            }
        }
        let owner = |policy: &PathBuf| Some((policy.clone(), self.role(policy, file)?));
        let mut owners: Vec<_> = self.policies.keys().filter_map(owner).collect();
        let shared = |policy: &Path| policy.iter().zip(file).take_while(|(own, other)| own == other).count();
        owners.sort_by_key(|(policy, _)| std::cmp::Reverse(shared(policy)));
        owners
    }

    fn role(&self, policy: &Path, file: &Path) -> Option<Role> {
        let holds = |(role, path): &&(Role, PathBuf)| match role {
            Role::Rules => file == path || file.starts_with(path) && is_rule_file(file),
            Role::Tests => file == path || file.starts_with(path) && is_document(file),
            _ => file == path,
        };
        self.named_by(policy).iter().find(holds).map(|(role, _)| *role)
    }

    /// The policy's own file, and the files and folders that it names.
    pub fn named_by(&self, policy: &Path) -> &[(Role, PathBuf)] {
        self.policies.get(policy).map_or(&[], Vec::as_slice)
    }

    fn search(&mut self, documents: &Documents, root: &Path, depth: usize) {
        let (mut folders, mut entries_left) = (VecDeque::from([(root.to_owned(), depth)]), MOST_ENTRIES);
        while let Some((folder, depth)) = folders.pop_front() {
            for entry in folder.read_dir().into_iter().flatten().flatten().take(entries_left) {
                entries_left -= 1;
                let (name, path) = (entry.file_name(), entry.path());
                if name.as_encoded_bytes().starts_with(b".") || SKIPPED_FOLDERS.iter().any(|it| name == *it) {
                    continue;
                }
                // The type of a link is not followed, so a search can't run in circles.
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.extend(depth.checked_sub(1).map(|depth| (path, depth)));
                } else if is_document(&path)
                    && path.metadata().is_ok_and(|it| it.len() <= LARGEST_POLICY_BYTES)
                {
                    self.examine(documents, &path);
                }
            }
        }
    }

    /// Notes whether a file is a policy, and what it names.
    pub fn examine(&mut self, documents: &Documents, path: &Path) {
        let source = is_document(path).then(|| documents.source(path)).flatten();
        // Most files are ruled out without being parsed.
        let Some(source) = source.filter(|it| FORMAT_KEY.as_ref().is_ok_and(|key| key.is_match(&it.text)))
        else {
            return drop(self.policies.remove(path));
        };
        let own = (Role::Policy, path.to_owned());
        let was_policy = self.policies.contains_key(path);
        match Document::parse(&source).map(|document| document.json) {
            Ok(root) if is_policy(&root) || was_policy && root.get("format").is_some() => {
                self.policies
                    .insert(path.to_owned(), [own].into_iter().chain(named_files(path, &root)).collect());
            }
            Ok(_) => drop(self.policies.remove(path)),
            Err(_) if !was_policy && source.text.lines().any(|it| it.starts_with("format:")) => {
                self.policies.insert(path.to_owned(), vec![own]);
            }
            Err(_) => {}
        }
    }
}

/// Other tools' files have a `format` and a `name` too, so a policy must also have one of its own keys.
fn is_policy(root: &Json) -> bool {
    root["format"].is_number()
        && ["state", "observation", "rules", "options"].iter().any(|key| root.get(key).is_some())
}

fn named_files(policy: &Path, root: &Json) -> Vec<(Role, PathBuf)> {
    let mut named = Vec::new();
    for settings in
        [root].into_iter().chain(root["profiles"].as_object().into_iter().flat_map(|it| it.values()))
    {
        for (key, role) in FILE_KEYS {
            let values = match &settings[key] {
                // A list of options holds their ids.
                Json::Array(items) if role != Role::Options => items.as_slice(),
                only => std::slice::from_ref(only),
            };
            named.extend(values.iter().filter_map(Json::as_str).map(|it| (role, resolve(policy, it))));
        }
    }
    named
}

/// The file that a path in another file stands for. A part such as `#/components` is dropped.
pub(super) fn resolve(from: &Path, path: &str) -> PathBuf {
    normalize(&from.with_file_name(path.split("#/").next().unwrap_or_default()))
}
