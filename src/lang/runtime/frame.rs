//! What code can see and change while it runs.

use super::EvalState;
use crate::data::value::{Heaps, Slice, Value};

/// Everything that an extension can see and change while one decision is made.
pub(crate) struct Frame<'a> {
    pub heaps: Heaps<'a>,
    /// The top-level fields of a state with a fixed layout.
    pub state: &'a [Value],
    /// The values in [`slot`], then the features and the outputs.
    pub slots: &'a mut [Value],
    pub eval: &'a mut EvalState,
    /// The option that a per-option declaration is running for.
    pub option: usize,
}

impl<'a> Frame<'a> {
    /// Creates a frame without a state or slots, for code that runs at load.
    pub fn at_load(heaps: Heaps<'a>, eval: &'a mut EvalState) -> Self {
        Self { heaps, state: &[], slots: &mut [], eval, option: 0 }
    }

    /// Runs `work` on a copy of the arena, so that it doesn't count against the decision's limits.
    pub fn with_copy_of_arena<T>(&mut self, work: impl FnOnce(&mut Frame<'_>) -> T) -> T {
        let mut arena = self.heaps.arena.clone();
        let heaps =
            Heaps { constants: self.heaps.constants, borrowed: self.heaps.borrowed, arena: &mut arena };
        work(&mut Frame { heaps, state: self.state, slots: self.slots, eval: self.eval, option: self.option })
    }

    #[inline]
    pub fn read(&self, input: Input) -> Value {
        let found = match input {
            Input::Constant(value) => Some(value),
            Input::State(position) => self.state.get(position).copied(),
            Input::Slot(slot) => self.slots.get(slot).copied(),
            Input::History(view) => {
                let entries = self.heaps.borrowed.get(1 + view).map(|heap| heap.root);
                entries.filter(|entries| !entries.is_absent()).or(Some(Value::Array(Slice::default())))
            }
            Input::Option => self.eval.option(self.option).map(|option| option.record),
            Input::OptionFeature(row) => {
                self.eval.features.get(self.eval.feature_at(row, self.option)).copied()
            }
        };
        found.unwrap_or_default()
    }
}

/// Where a value that an extension reads is found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input {
    Constant(Value),
    /// A top-level field of a state with a fixed layout, by its position.
    State(usize),
    Slot(usize),
    Option,
    OptionFeature(usize),
    /// A view of history, by its position.
    History(usize),
}

/// The slots that every policy has.
pub(crate) mod slot {
    pub const STATE: usize = 0;
    pub const NOW: usize = 1;
    pub const BEST: usize = 2;
    pub const MARGIN: usize = 3;
    pub const FORCED: usize = 4;
    pub const CHOICE: usize = 5;
    pub const CHOSEN: usize = 6;
    pub const CONFIDENCE: usize = 7;
    pub const OUTCOME: usize = 8;
    pub const ROLLED_BACK: usize = 9;
    pub const OBSERVATION: usize = 10;
    pub const GRAPH: usize = 11;
    pub const FIRST_FEATURE: usize = 12;
}
