//! Works out what an outcome is worth to the decisions inside a decision.

use crate::data::document::Document;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::Policy;
use crate::policy::history::{Attempt, Entry};

impl Policy {
    /// Each decision inside an entry, with the policy inside this one that can assess it. `None` if there is no such
    /// policy for one of them.
    fn inner_assessors(&self, entry: &Entry) -> Option<Vec<(&Self, Entry)>> {
        let Some(then) = entry.inner() else { return Some(Vec::new()) };
        let can_assess = |inner: &&Self| then.choice.as_deref().is_none_or(|id| inner.can_assess(id));
        let inner = self.inner(entry.choice.as_deref()?).filter(can_assess)?;
        let deeper = inner.inner_assessors(&then)?;
        Some([(inner, then)].into_iter().chain(deeper).collect())
    }

    /// Whether it has the inner policies and options that an entry names.
    pub(crate) fn can_assess_inner(&self, entry: &Entry) -> bool {
        self.inner_assessors(entry).is_some()
    }

    /// The reward of each decision inside an entry, the outermost first. `attempts` have their own rewards already.
    ///
    /// Only attempts of the chosen option count, because the inner choice played no part in any other.
    pub(crate) fn assess_inner(
        &self,
        entry: &Entry,
        attempts: &[Attempt],
        rolled_back: bool,
    ) -> Result<Vec<Option<f64>>, Error> {
        let levels = self.inner_assessors(entry).ok_or_else(|| {
            Diagnostic::error("unknown-option", "the policy lacks an inner policy or option of this decision")
        })?;
        let own = || attempts.iter().filter(|attempt| Some(&attempt.option) == entry.choice.as_ref());
        let (mut reward, mut rewards) = (total(own().map(|attempt| attempt.reward)), Vec::new());
        for (policy, decision) in levels {
            if decision.choice.is_none() {
                rewards.push(None);
                continue;
            }
            let assess = |attempt: &Attempt| {
                let entry = Entry { outcome: attempt.outcome.clone(), ..decision.clone() };
                policy
                    .assess_as_inner(&entry, rolled_back)
                    .map_err(|error| error.map(|it| policy.named_in(it)))
            };
            // Without terms of its own, a decision keeps the reward of the one around it.
            reward = total(own().map(assess).collect::<Result<Vec<_>, _>>()?).or(reward);
            rewards.push(reward);
        }
        Ok(rewards)
    }

    /// Checks an outcome by this inner policy's schema, and returns the sum of its own terms.
    fn assess_as_inner(&self, entry: &Entry, rolled_back: bool) -> Result<Option<f64>, Error> {
        let outcome = entry.outcome.as_deref().and_then(|it| serde_json::from_str(it.get()).ok());
        self.check_outcome(&Document::from_json("outcome", outcome.unwrap_or_default()).into())?;
        if self.0.program.extensions.rewards.is_empty() {
            return Ok(None);
        }
        Ok(self.assess(entry, Vec::new(), rolled_back)?.reward)
    }
}

fn total(rewards: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    rewards.into_iter().flatten().reduce(|sum, reward| sum + reward)
}
