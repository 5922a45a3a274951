//! Loads the policies that a policy's options ask, and refuses what an inner policy can't use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::definition::{Definition, Overrides};
use crate::data::document::{Document, Node, Part, normalize};
use crate::diagnostic::{Diagnostic, Error, Span, abridge};
use crate::lang::Backend;
use crate::policy::config::file::PolicyFile;
use crate::policy::config::journal::EXPLORE_VIEW;
use crate::policy::{ListedOption, Loaded, Phase, Policy};

/// The most policies in one chain, with the outermost.
const DEEPEST: usize = 8;
/// The most chains of options that lead to an inner policy. Without a bound, a few small files could have billions.
const MOST_INNER: usize = 1000;

/// What the outermost policy imposes on all those inside it, and how far loading them has come.
struct Nest {
    file: Arc<PolicyFile>,
    root: Node,
    profile: Option<String>,
    backend: Backend,
    is_baseline: bool,
    /// The files from the outermost policy's to the one whose options are being read.
    chain: Vec<PathBuf>,
    inner_count: usize,
}

impl Definition {
    /// Completes a policy that has just been built from this definition. The inner policies' files become its own.
    pub(super) fn add_inner_policies(&mut self, policy: Policy) -> Result<Policy, Error> {
        let mut nest = Nest {
            file: Arc::clone(&self.file),
            root: self.root.clone(),
            profile: policy.0.profile.clone(),
            backend: policy.0.overrides.backend,
            is_baseline: policy.0.overrides.is_baseline,
            chain: Vec::new(),
            inner_count: 0,
        };
        nest.complete(self, policy)
    }

    /// Refuses a file that is missing or doesn't look like a policy. It doesn't become one of this policy's files,
    /// since that would change the hash of a policy for which its name is only data.
    fn check_is_policy(&self, path: &Path) -> Result<(), Diagnostic> {
        let source = self.files.clone().read(path)?;
        let is_policy = match Document::parse(&source).map(Node::from) {
            Ok(root) => ["format", "name"].iter().all(|key| root.json().get(key).is_some()),
            Err(_) => source.text.lines().any(|line| {
                line.starts_with("format:") || line.trim_start_matches([' ', '{']).starts_with("\"format\"")
            }),
        };
        let message = format!("`{}` isn't a policy, since it lacks a `format` or a `name`", source.name);
        if is_policy { Ok(()) } else { Err(Diagnostic::error("file", message)) }
    }
}

fn contents(policy: &mut Policy) -> Result<&mut Loaded, Diagnostic> {
    Arc::get_mut(&mut policy.0).ok_or_else(|| Diagnostic::error("fault", "the policy is in use already"))
}

impl Nest {
    fn complete(&mut self, definition: &mut Definition, mut policy: Policy) -> Result<Policy, Error> {
        if policy.0.named_files.is_empty() {
            return Ok(policy);
        }
        let loaded = contents(&mut policy)?;
        self.chain.push(normalize(&definition.path));
        let mut by_file = BTreeMap::<&str, Option<Policy>>::new();
        for (position, option) in loaded.listed.iter().enumerate() {
            let named = ListedOption::named_file(&option.data);
            let Some((file, place)) = named.and_then(|file| loaded.named_files.get_key_value(file)) else {
                continue;
            };
            let inner = match by_file.get(file.as_str()) {
                Some(known) => {
                    self.count(known.as_ref().map_or(0, |inner| inner.with_all_inner().len()), place)?;
                    known.clone()
                }
                None => self.load(definition, (&option.id, file, place), &mut loaded.program.remarks)?,
            };
            by_file.insert(file, inner.clone());
            loaded.inner.extend(inner.map(|inner| (position, inner)));
        }
        self.chain.pop();

        for inner in by_file.values().flatten() {
            loaded.inner_views.extend(inner.all_views().cloned());
            loaded.reads[Phase::Decision as usize].extend(inner.reads(Phase::Decision));
            loaded.keeps_state_json |=
                inner.0.keeps_state_json || inner.0.state_fingerprint != loaded.state_fingerprint;
        }
        loaded.definition.files = definition.files.snapshot();
        loaded.definition.libraries.clone_from(&definition.libraries);
        loaded.live_files = definition.files.clone();
        Ok(policy)
    }

    /// Loads the policy that an option names. Under format 1, gives `None` and a warning if the file is no policy.
    fn load(
        &mut self,
        outer: &mut Definition,
        (id, file, place): (&str, &str, &Span),
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Policy>, Error> {
        let path = normalize(&outer.resolve(file));
        if let Err(cause) = outer.check_is_policy(&path) {
            let found = (cause.within(format_args!("the option `{}` can't ask its `policy`", abridge(id))))
                .at(place)
                .with_hint("if this field is only data, give it another name")
                .error_only_from(2)
                .under_format(outer.format());
            if found.is_error() {
                return Err(found.into());
            }
            warnings.push(found.with_note("the field is taken as data, and no policy is asked"));
            return Ok(None);
        }
        self.check_chain(&path).map_err(|mistake| mistake.at(place))?;
        self.count(1, place)?;
        let note = format!("the option `{}` of `{}` asks this policy", abridge(id), outer.root.source().name);
        let placed = |mistake: Diagnostic| match mistake.span() {
            Some(_) => mistake.with_note(&note),
            None => mistake.at(place),
        };
        self.build(outer, path).map(Some).map_err(|error| error.map(placed))
    }

    fn check_chain(&self, next: &PathBuf) -> Result<(), Diagnostic> {
        let files = self.chain.iter().chain([next]).map(|path| format!("`{}`", path.display()));
        let chain = files.collect::<Vec<_>>().join(" -> ");
        if self.chain.contains(next) {
            Err(Diagnostic::error("cycle", format!("policies ask each other in a cycle: {chain}")))
        } else if self.chain.len() >= DEEPEST {
            Err(Diagnostic::error("limit", format!("policies are nested more than {DEEPEST} deep: {chain}")))
        } else {
            Ok(())
        }
    }

    fn count(&mut self, more: usize, place: &Span) -> Result<(), Diagnostic> {
        self.inner_count += more;
        if self.inner_count <= MOST_INNER {
            return Ok(());
        }
        let message = format!("more than {MOST_INNER} chains of options lead to an inner policy");
        Err(Diagnostic::error("limit", message).at(place))
    }

    fn build(&mut self, outer: &mut Definition, path: PathBuf) -> Result<Policy, Error> {
        let mut definition = Definition::from_files(outer.host.clone(), outer.files.clone(), path)?;
        definition.libraries.clone_from(&outer.libraries);
        let profile = self.profile.clone().filter(|name| definition.profiles().contains(&name.as_str()));
        let outer_masks = self.file.journal_config.journal.masks();
        let (backend, is_baseline) = (self.backend, self.is_baseline);
        let overrides = Overrides { profile, backend, outer_masks, is_baseline, ..Overrides::default() };
        let policy = definition.build_alone(&overrides)?;
        Error::unless_empty([unsupported(&policy), self.journal_conflicts(&policy)].concat())?;
        let policy = self.complete(&mut definition, policy)?;
        (outer.files, outer.libraries) = (definition.files, definition.libraries);
        Ok(policy)
    }

    /// The outermost policy's `journal` holds for the whole decision, so an inner one may only repeat it.
    fn journal_conflicts(&self, inner: &Policy) -> Vec<Diagnostic> {
        let (config, program) = (&self.file.journal_config, &inner.0.program);
        let mut mistakes = config.check(&self.root, &program.extensions, program.option_table.open);
        for view in
            inner.views().iter().filter(|it| it.field.as_ref().is_some_and(|it| config.journal.hides(it)))
        {
            let key = if view.name == EXPLORE_VIEW { "explore" } else { "history" };
            let message = "a view can't be keyed by a field that the outermost policy masks";
            mistakes.push(inner.0.definition.root.child(key).error("masked", message));
        }
        let written = inner.0.definition.root.child("journal");
        for (key, value) in written.json().as_object().into_iter().flatten() {
            let agrees = match key.as_str() {
                "mask" => inner.journal_config().journal.masks().iter().all(|it| config.journal.covers(it)),
                _ => self.root.json()["journal"][key] == *value,
            };
            let message =
                format!("an inner policy can't have a `journal.{key}` that the outermost one lacks");
            let hint = format!("`{}` stores the whole decision, so set it there", self.root.source().name);
            let mistake = Diagnostic::error("nesting", message).at(&written.child(key).span(Part::Key));
            mistakes.extend((!agrees).then(|| mistake.with_hint(hint)));
        }
        mistakes
    }
}

/// Returns an error for each thing in an inner policy that the journal keeps only for the outermost one.
fn unsupported(inner: &Policy) -> Vec<Diagnostic> {
    let extensions = &inner.0.program.extensions;
    let error = |what: String, place: &Span| {
        Diagnostic::error("nesting", format!("an inner policy can't {what}"))
            .at(place)
            .with_hint("only the outermost policy can, so move it there")
    };
    let declared =
        inner.counters().iter().map(|it| &it.info).chain(extensions.alerts.iter().map(|it| &it.info));
    let declared = declared.map(|info| error(format!("have the {}", info.title()), &info.span));
    let readers = (extensions.rewards.iter().chain(&extensions.measures).map(|it| &it.info))
        .filter(|info| info.reads.overlaps(&["history"]))
        .map(|info| error(format!("read `history` in the {}", info.title()), &info.span));
    let baseline = inner.journal_config().rollback.as_ref().map(|_| {
        error("have a `rollback`".to_owned(), &inner.0.definition.root.child("rollback").span(Part::Key))
    });
    declared.chain(readers).chain(baseline).collect()
}
