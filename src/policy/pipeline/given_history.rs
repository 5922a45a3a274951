//! States with a history that the caller gives, so that a benchmark can time rules that read it without a journal.

use crate::data::document::{Document, Node};
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::policy::Policy;
use crate::policy::history::{Cutoff, Entry, Window};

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
        let everything = Cutoff { epoch: 0, decisions: u64::MAX, outcomes: u64::MAX };
        let views = self.views().iter().enumerate().map(|(position, view)| {
            Window::new(position, view.bound, entries.iter().cloned()).heap(self.layout(), everything)
        });
        state.set_history(views.collect());
        Ok(state)
    }
}
