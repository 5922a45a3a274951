//! Passing decisions and outcomes on to the learners.

use super::writer::JournalWriter;
use crate::engine::learners::Learners;
use crate::engine::store::Stored;
use crate::policy::history::Entry;
use crate::policy::learning::Beliefs;

impl JournalWriter {
    pub(in crate::engine) fn learners(&mut self) -> Learners<'_> {
        Learners {
            store: &mut *self.cache.store,
            cache: &mut self.learner_cache,
            policy: self.deployment.name(),
            may_write: true,
        }
    }

    /// Teaches each level of a decision its attempts, from the one at position `first` on. A candidate on trial shares
    /// the primary's learners, whose settings are the primary's if that has them.
    pub(super) fn teach(
        &mut self,
        id: &str,
        entry: &Entry,
        beliefs: &[Option<Beliefs>],
        first: usize,
    ) -> Stored {
        let (deployment, mut taught) = (std::sync::Arc::clone(&self.deployment), Vec::new());
        for policy in deployment.policies.all().filter(|policy| policy.learns()) {
            let learners =
                Vec::from_iter(policy.learners().into_iter().filter(|(path, _)| !taught.contains(path)));
            for (path, example) in policy.examples(id, entry, beliefs, first) {
                if let Some((_, settings)) = learners.iter().find(|(known, _)| *known == path) {
                    self.learners().open(&path, *settings)?.add(&example, *settings)?;
                }
            }
            taught.extend(learners.into_iter().map(|(path, _)| path));
        }
        Ok(())
    }

    /// Lets an operator change a learner. The change takes a sequence number, so that other writers notice it.
    #[cfg(feature = "cli")]
    pub(in crate::engine) fn change_learner(
        &mut self,
        path: &[String],
        settings: crate::policy::learning::FitSettings,
        change: impl FnOnce(&mut crate::engine::learners::StoredLearner<'_>) -> Stored,
    ) -> Stored {
        change(&mut self.learners().open(path, settings)?)?;
        self.sequence = self.next_sequence();
        Ok(())
    }
}
