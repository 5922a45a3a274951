//! What policies have learned, in a store, with a cache of the models that have been read.
//!
//! A learner has a numbered list of examples, and a snapshot of its model as of one of them. Whichever process stores
//! the example that makes a fit due does that fit, and writes the snapshot. Every process applies the examples after
//! the snapshot in their order, so all have the same model.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::store::{Store, Stored, parse};
use crate::data::document::json::to_text;
use crate::policy::learning::{Example, FitSettings, Learned, Model, latest_examples};
use crate::policy::{Policy, State};

/// Fits delete the examples that have left the window. Where none is due, as while a learner is frozen, an example is
/// deleted once this many windows of them have followed it.
const MOST_WINDOWS: u64 = 8;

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
}

#[derive(Default)]
struct Cached {
    head: Head,
    model: Arc<Model>,
    is_current: bool,
}

/// By the learner's name in the store.
#[derive(Default)]
pub(super) struct LearnerCache(HashMap<String, Cached>);

impl LearnerCache {
    /// Must be called when another writer has added to the store.
    pub fn expire(&mut self) {
        self.0.values_mut().for_each(|cached| cached.is_current = false);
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
}

impl<'a> Learners<'a> {
    /// A learner is known by its policy's name, and by the ids of the options that lead to it if it is an inner one.
    pub fn open(self, path: &[String]) -> Stored<StoredLearner<'a>> {
        let name = format!("learner {}", to_text(&(self.policy, path)));
        let cached = self.cache.0.entry(name.clone()).or_default();
        let mut learner = StoredLearner { store: self.store, cached, name };
        if !learner.cached.is_current {
            learner.catch_up()?;
        }
        Ok(learner)
    }

    /// Gives a state the model of its policy, and those of the policies inside that.
    pub fn give(self, policy: &Policy, state: &mut State) -> Stored {
        for (path, _) in policy.learners() {
            let Cached { head, model, .. } =
                Learners { store: self.store, cache: self.cache, ..self }.open(&path)?.cached;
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

    fn catch_up(&mut self) -> Stored {
        let head: Head = self.store.get(&self.name)?.as_deref().map_or(Ok(Head::default()), parse)?;
        let mut applied = self.cached.head.examples;
        if head.snapshots != self.cached.head.snapshots {
            let snapshot = self.store.get(&self.snapshot_name())?;
            self.cached.model = Arc::new(snapshot.as_deref().map_or(Ok(Model::default()), parse)?);
            applied = head.in_snapshot;
        }
        if !head.is_frozen && applied < head.examples {
            let model = Arc::make_mut(&mut self.cached.model);
            self.store.each_part_from(&self.name, 0, applied + 1, &mut |_, example| {
                parse(example).map(|example| model.update(&example))
            })?;
        }
        (self.cached.head, self.cached.is_current) = (head, true);
        Ok(())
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
        let mut stored = Vec::new();
        self.store.each_part(&self.name, 0, &mut |number, example| {
            parse(example).map(|it| stored.push((number, it)))
        })?;
        Ok(latest_examples(stored, size))
    }

    fn fit(&mut self, settings: FitSettings) -> Stored {
        let (examples, dropped) = self.window(settings.window)?;
        dropped.into_iter().try_for_each(|number| self.store.put_part(&self.name, 0, number, None))?;
        self.cached.model = Arc::new(Model::fit(&examples, settings));
        self.write_snapshot()
    }

    fn write_snapshot(&mut self) -> Stored {
        let head = self.cached.head;
        self.cached.head = Head { in_snapshot: head.examples, snapshots: head.snapshots + 1, ..head };
        self.store.put(&self.snapshot_name(), Some(&to_text(&*self.cached.model)))?;
        self.store.put(&self.name, Some(&to_text(&self.cached.head)))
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
        store.begin_reading()?;
        let read = Learners { store, cache: &mut LearnerCache::default(), policy }.open(path).and_then(
            |mut learner| {
                Ok((
                    Arc::clone(&learner.cached.model),
                    learner.window(settings.window)?.0,
                    learner.is_frozen(),
                ))
            },
        );
        store.abandon();
        read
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
