//! What the learner made of a decision's options.

use crate::lang::runtime::Standing;
use crate::policy::learning::Exploration;

#[derive(Default)]
pub(in crate::policy) struct Estimates {
    /// One for each option. Empty unless the step has run.
    pub options: Vec<Estimate>,
    pub exploration: Option<Exploration>,
    /// The levels of the inputs that all options share, and then each option's own.
    pub levels: Vec<u32>,
    /// A buffer for the name of the input that is being read.
    pub name: String,
}

#[derive(Clone, Copy, Default)]
pub(in crate::policy) struct Estimate {
    /// What the scorers gave.
    pub score: f64,
    pub amount: f32,
    pub spread: f32,
}

impl Estimates {
    pub fn mean_score(&self) -> f64 {
        self.options.iter().map(|it| it.score / self.options.len() as f64).sum()
    }

    pub fn levels_of(&self, option: usize) -> &[u32] {
        let width = self.levels.len() / (1 + self.options.len());
        &self.levels[(1 + option) * width..][..width]
    }

    /// Each eligible option with a number in proportion to its chance. `None` unless the learner explores.
    pub fn weights(&self, standings: &[Standing]) -> Option<Vec<(usize, f64)>> {
        let exploration = self.exploration.filter(|_| !self.options.is_empty())?;
        let eligible = standings.iter().zip(&self.options).enumerate().filter(|(_, it)| it.0.is_eligible());
        let weights =
            exploration.weights(&Vec::from_iter(eligible.clone().map(|(_, it)| (it.0.score, it.1.spread))));
        Some(eligible.map(|(option, _)| option).zip(weights).collect())
    }
}
