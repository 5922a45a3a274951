//! States with a history that the caller gives, for test cases and benchmarks that have no journal.

use crate::data::document::{Document, Node};
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::policy::history::{Cutoff, Entry, Window};
use crate::policy::{HistoryView, Policy};

use super::state::State;

impl Policy {
    /// Like [`Self::prepare_json`], and gives every view of history the entries of `log`.
    ///
    /// `log` is JSON Lines as `outweigh log` prints them, oldest first. As with a journal, a view keeps only as many
    /// as its bound allows, and leaves out those that don't fit this policy.
    #[doc(hidden)]
    pub fn prepare_with_history(&self, state_json: &str, log: &str) -> Result<State, Error> {
        let mut state = self.prepare_json(state_json)?;
        let entry = |(number, line): (usize, &str)| -> Result<Entry, Diagnostic> {
            let line = Document::parse_json(&Source::new("log", line))?;
            Ok(Entry::from_line(Node::from(line).json(), number))
        };
        let lines = log.lines().filter(|line| !line.trim().is_empty());
        let entries = lines.enumerate().map(entry).collect::<Result<Vec<_>, _>>()?;
        self.give_history(&mut state, |_| Ok(entries.clone()))?;
        Ok(state)
    }

    /// Fills each view of this policy, and of those inside it, from entries of this policy's decisions.
    pub(crate) fn give_history(
        &self,
        state: &mut State,
        entries: impl Fn(&HistoryView) -> Result<Vec<Entry>, Error>,
    ) -> Result<(), Error> {
        let everything = Cutoff { epoch: 0, decisions: u64::MAX, outcomes: u64::MAX };
        for (path, policy) in self.with_all_inner() {
            let views = policy.views().iter().enumerate().map(|(position, view)| {
                let mut window = Window::new(position, view.bound, entries(view)?).within(&path);
                Ok(window.heap(policy.layout(), everything))
            });
            state.inner_mut(&path).set_history(views.collect::<Result<_, Error>>()?);
        }
        Ok(())
    }
}
