//! Working out the reward of each attempt of a decision, with the history that it should see.

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::engine::deployment::Role;
use crate::engine::history::History;
use crate::policy::history::{Attempt, Cutoff, Entry};
use crate::policy::{Assessment, Phase};

/// Runs the rewards of the history's primary policy on the attempts from position `first` on, and sets
/// their `reward`. Each sees the attempts before it, and itself, at the end of its history.
///
/// This leaves the history holding the entry without the last attempt's reward, so the caller must update
/// the history or clear it.
pub(crate) fn assess_attempts(
    history: &mut impl History,
    entry: &Entry,
    attempts: &mut [Attempt],
    first: usize,
    (cutoff, rolled_back): (Cutoff, bool),
) -> Result<Vec<Assessment>, Diagnostic> {
    let (policy, count) = (history.policies().primary.clone(), attempts.len());
    let assess = |position: usize| {
        attempts[position].reward = None;
        let so_far = Arc::new(entry.clone().with_attempts(attempts[..=position].to_vec()));
        let views =
            history.views((Role::Primary, Phase::Reward), (&*so_far).into(), cutoff, Some(&so_far))?;
        let assessment = policy.assess(&so_far, views.heaps, rolled_back)?;
        attempts[position].reward = assessment.reward;
        Ok(assessment)
    };
    (first..count).map(assess).collect()
}
