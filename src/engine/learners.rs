//! What policies have learned, in a store, with a cache of the models that have been read.
//!
//! A learner has a numbered list of examples, and a snapshot of its model as of one of them. Whichever process stores
//! the example that makes a fit due does that fit, and writes the snapshot. Every process applies the examples after
//! the snapshot in their order, so all have the same model. A damaged snapshot is fitted again from the examples.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::store::{Store, Stored, parse};
use crate::data::document::json::to_text;
use crate::diagnostic::{Diagnostic, count};
use crate::policy::learning::{Example, FitSettings, Learned, Model, latest_examples};
use crate::policy::{Policy, State};

/// Fits delete the examples that have left the window. Where none is due, as while a learner is frozen, an example is
/// deleted once this many windows of them have followed it.
const MOST_WINDOWS: u64 = 8;

type NumberedExample = (u64, Example);

/// This is a stored format.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
struct Head {
    /// The number of the last example.
    examples: u64,
    /// The number of the last example that the snapshot has taken in.
    in_snapshot: u64,
    /// How many snapshots there have been.
    snapshots: u64,
    is_frozen: bool,
    /// Of the snapshot's text. Earlier releases leave it out whenever they write the head.
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum: Option<u32>,
}

fn checksum(snapshot: &str) -> u32 {
    Sha256::digest(snapshot)[..4].iter().fold(0, |number, byte| number << 8 | u32::from(*byte))
}

#[derive(Default)]
struct Cached {
    head: Head,
    model: Arc<Model>,
    is_current: bool,
    /// The damage that has been found in the store, and not yet reported.
    warnings: Vec<Diagnostic>,
}

/// By the learner's name in the store.
#[derive(Default)]
pub(super) struct LearnerCache(HashMap<String, Cached>);

impl LearnerCache {
    /// Must be called when another writer has added to the store.
    pub fn expire(&mut self) {
        self.0.values_mut().for_each(|cached| cached.is_current = false);
    }

    pub fn take_warnings(&mut self) -> impl Iterator<Item = Diagnostic> {
        self.0.values_mut().flat_map(|cached| std::mem::take(&mut cached.warnings))
    }
}

/// One learner, within a transaction.
pub(crate) struct StoredLearner<'a> {
    store: &'a mut dyn Store,
    cached: &'a mut Cached,
    name: String,
}

/// The learners of one policy's name, within a transaction.
pub(super) struct Learners<'a> {
    pub store: &'a mut dyn Store,
    pub cache: &'a mut LearnerCache,
    pub policy: &'a str,
    /// Whether a snapshot that had to be fitted again may be written back.
    pub may_write: bool,
}

impl<'a> Learners<'a> {
    /// A learner is known by its policy's name, and by the ids of the options that lead to it if it is an inner one.
    pub fn open(self, path: &[String], settings: FitSettings) -> Stored<StoredLearner<'a>> {
        let name = format!("learner {}", to_text(&(self.policy, path)));
        let cached = self.cache.0.entry(name.clone()).or_default();
        let mut learner = StoredLearner { store: self.store, cached, name };
        if !learner.cached.is_current {
            learner.catch_up(settings, self.may_write)?;
        }
        Ok(learner)
    }

    /// Gives a state the model of its policy, and those of the policies inside that.
    pub fn give(self, policy: &Policy, state: &mut State) -> Stored {
        for (path, settings) in policy.learners() {
            let Cached { head, model, .. } =
                Learners { store: self.store, cache: self.cache, ..self }.open(&path, settings)?.cached;
            let learned = Learned::Model { model: Arc::clone(model), explores: !head.is_frozen };
            state.inner_mut(&path).set_learned(Some(learned));
        }
        Ok(())
    }
}

impl StoredLearner<'_> {
    fn snapshot_name(&self) -> String {
        format!("model of {}", self.name)
    }

    fn warn(&mut self, damage: String) {
        if self.cached.warnings.iter().all(|known| known.message() != damage) {
            self.cached.warnings.push(Diagnostic::warning("damaged", damage));
        }
    }

    fn catch_up(&mut self, settings: FitSettings, may_write: bool) -> Stored {
        let stored = self.store.get(&self.name)?.as_deref().map_or(Ok(Head::default()), parse).ok();
        let mut head = stored.map_or_else(|| self.rebuild_head(), Ok)?;
        let mut applied = self.cached.head.examples;
        if stored.is_none() || head.snapshots != self.cached.head.snapshots {
            let snapshot = stored.map(|head| self.read_snapshot(head)).transpose()?.flatten();
            let is_damaged = snapshot.is_none();
            self.cached.model = Arc::new(snapshot.map_or_else(|| self.refit(head, settings), Ok)?);
            if is_damaged && may_write {
                head = self.store_snapshot(head)?;
            }
            applied = head.in_snapshot;
        }
        if !head.is_frozen && applied < head.examples {
            for (_, example) in self.examples_from(applied + 1)?.0 {
                Arc::make_mut(&mut self.cached.model).update(&example);
            }
        }
        (self.cached.head, self.cached.is_current) = (head, true);
        Ok(())
    }

    /// `None` if it is missing, or isn't what was written.
    fn read_snapshot(&mut self, head: Head) -> Stored<Option<Model>> {
        let Some(text) = self.store.get(&self.snapshot_name())? else {
            return Ok((head.snapshots == 0).then(Model::default));
        };
        Ok(parse(&text).ok().filter(|_| head.checksum.is_none_or(|written| written == checksum(&text))))
    }

    /// A head for the examples that are stored, in place of one that is damaged.
    fn rebuild_head(&mut self) -> Stored<Head> {
        let (examples, damaged) = self.examples_from(0)?;
        let last = examples.iter().map(|it| it.0).chain(damaged).max().unwrap_or(0);
        self.warn(format!(
            "the value `{}` is damaged in the store; if it was frozen, freeze it again",
            self.name
        ));
        // The count of snapshots only has to differ from the one that other processes have cached.
        let snapshots = last + self.cached.head.snapshots + 1;
        Ok(Head { examples: last, in_snapshot: last, snapshots, ..Head::default() })
    }

    /// The model that a damaged snapshot held, from the examples that it had taken in.
    fn refit(&mut self, head: Head, settings: FitSettings) -> Stored<Model> {
        let mut stored = self.examples_from(0)?.0;
        stored.retain(|(number, _)| *number <= head.in_snapshot);
        let examples = latest_examples(stored, settings.window).0;
        let (name, examples_used) = (self.snapshot_name(), count(examples.len(), "example"));
        self.warn(format!(
            "the `{name}` is damaged in the store, so it was fitted again from {examples_used}"
        ));
        Ok(Model::fit(&examples, settings))
    }

    /// The examples from a number on, and the numbers of those that are damaged.
    fn examples_from(&mut self, first: u64) -> Stored<(Vec<NumberedExample>, Vec<u64>)> {
        let (mut examples, mut damaged) = (Vec::new(), Vec::new());
        self.store.each_part_from(&self.name, 0, first, &mut |number, example| {
            match parse(example) {
                Ok(example) => examples.push((number, example)),
                Err(_) => damaged.push(number),
            }
            Ok(())
        })?;
        if !damaged.is_empty() {
            let examples = count(damaged.len(), "damaged example");
            self.warn(format!("`{}` has {examples} in the store, and goes on with the others", self.name));
        }
        Ok((examples, damaged))
    }

    fn append(&mut self, example: &Example, settings: FitSettings) -> Stored {
        self.cached.head.examples += 1;
        let number = self.cached.head.examples;
        if let Some(oldest) = number.checked_sub(MOST_WINDOWS * settings.window as u64) {
            self.store.put_part(&self.name, 0, oldest, None)?;
        }
        self.store.put_part(&self.name, 0, number, Some(&to_text(example)))
    }

    /// A frozen learner keeps the example for when it is unfrozen.
    pub(super) fn add(&mut self, example: &Example, settings: FitSettings) -> Stored {
        self.append(example, settings)?;
        if !self.is_frozen() {
            let model = Arc::make_mut(&mut self.cached.model);
            model.update(example);
            if example.reward.is_some() && model.is_due(example.time, settings) {
                return self.fit(settings);
            }
        }
        self.store.put(&self.name, Some(&to_text(&self.cached.head)))
    }

    /// The examples that it remembers, in the order of their decisions, and the numbers of any others in the store.
    fn window(&mut self, size: usize) -> Stored<(Vec<Example>, Vec<u64>)> {
        let (stored, damaged) = self.examples_from(0)?;
        let (examples, dropped) = latest_examples(stored, size);
        Ok((examples, [dropped, damaged].concat()))
    }

    fn fit(&mut self, settings: FitSettings) -> Stored {
        let (examples, dropped) = self.window(settings.window)?;
        dropped.into_iter().try_for_each(|number| self.store.put_part(&self.name, 0, number, None))?;
        self.cached.model = Arc::new(Model::fit(&examples, settings));
        self.write_snapshot()
    }

    fn write_snapshot(&mut self) -> Stored {
        let head = self.cached.head;
        self.cached.head = self.store_snapshot(Head { in_snapshot: head.examples, ..head })?;
        Ok(())
    }

    /// Writes the cached model, and returns the head that was written with it.
    fn store_snapshot(&mut self, head: Head) -> Stored<Head> {
        let text = to_text(&*self.cached.model);
        let head = Head { snapshots: head.snapshots + 1, checksum: Some(checksum(&text)), ..head };
        self.store.put(&self.snapshot_name(), Some(&text))?;
        self.store.put(&self.name, Some(&to_text(&head))).map(|()| head)
    }

    pub fn is_frozen(&self) -> bool {
        self.cached.head.is_frozen
    }
}

/// What an operator can do with a learner.
#[cfg(feature = "cli")]
impl<'a> StoredLearner<'a> {
    /// Reads a learner in a snapshot of a store, so that no writer is held up. Returns its model, the examples that it
    /// remembers, and whether it is frozen.
    pub fn read(
        store: &mut dyn Store,
        policy: &str,
        path: &[String],
        settings: FitSettings,
    ) -> Stored<(Arc<Model>, Vec<Example>, bool)> {
        Self::inspect(store, policy, path, settings, |learner| {
            Ok((Arc::clone(&learner.cached.model), learner.window(settings.window)?.0, learner.is_frozen()))
        })
    }

    /// The damage that reading a learner has to work around.
    pub fn damage(
        store: &mut dyn Store,
        policy: &str,
        path: &[String],
        settings: FitSettings,
    ) -> Stored<Vec<Diagnostic>> {
        Self::inspect(store, policy, path, settings, |it| Ok(std::mem::take(&mut it.cached.warnings)))
    }

    fn inspect<T>(
        store: &mut dyn Store,
        policy: &str,
        path: &[String],
        settings: FitSettings,
        look: impl FnOnce(&mut StoredLearner<'_>) -> Stored<T>,
    ) -> Stored<T> {
        store.begin_reading()?;
        let learners = Learners { store, cache: &mut LearnerCache::default(), policy, may_write: false };
        let seen = learners.open(path, settings).and_then(|mut learner| look(&mut learner));
        store.abandon();
        seen
    }

    /// Adds many examples, and fits the model once unless it is frozen.
    pub fn warm_up(&mut self, examples: &[Example], settings: FitSettings) -> Stored {
        examples.iter().try_for_each(|example| self.append(example, settings))?;
        if self.is_frozen() { self.write_snapshot() } else { self.fit(settings) }
    }

    pub fn freeze(&mut self) -> Stored {
        self.cached.head.is_frozen = true;
        self.write_snapshot()
    }

    pub fn unfreeze(&mut self, settings: FitSettings) -> Stored {
        self.cached.head.is_frozen = false;
        self.fit(settings)
    }

    pub fn reset(&mut self, settings: FitSettings) -> Stored {
        self.unfreeze(FitSettings { window: 0, ..settings })
    }
}
