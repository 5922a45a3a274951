//! The policies that a policy's options ask.

use super::{HistoryView, Policy};

impl Policy {
    /// Whether any of its options asks another policy.
    #[inline]
    pub(crate) fn is_nesting(&self) -> bool {
        !self.0.inner.is_empty()
    }

    /// Each option that asks a policy, with that policy. Options that name the same file share one.
    pub(crate) fn inner_policies(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.0.inner.iter().filter_map(|(option, inner)| Some((&*self.0.listed.get(*option)?.id, inner)))
    }

    /// The policy that the option with this id asks.
    pub(crate) fn inner(&self, id: &str) -> Option<&Self> {
        self.0.inner.get(self.0.program.option_table.positions.get(&self.0.constants.symbol(id)?)?)
    }

    /// This policy and those inside it at any depth, each with the ids of the options that lead to it.
    pub(crate) fn with_all_inner(&self) -> Vec<(Vec<&str>, &Self)> {
        let mut all = vec![(Vec::new(), self)];
        for (id, inner) in self.inner_policies() {
            let below = inner.with_all_inner().into_iter();
            all.extend(below.map(|(path, policy)| ([vec![id], path].concat(), policy)));
        }
        all
    }

    /// Its own views of history, and then those of the policies inside it.
    pub(crate) fn all_views(&self) -> impl Iterator<Item = &HistoryView> {
        self.0.views.iter().chain(&self.0.inner_views)
    }

    /// The name of the policy's file, for messages.
    pub(in crate::policy) fn file_name(&self) -> &str {
        &self.0.definition.root.source().name
    }
}
