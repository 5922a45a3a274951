//! A fitted model: its predictions, and its updates between fits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::beliefs::Exploration;
use super::column::{Column, Datum, MISSING, UNSEEN};
use super::example::Example;
use super::rewards::{FitSettings, HalfLife, RewardScale};
use super::smoothing::Normal;
use super::term::Term;

/// It is fitted again once the examples have grown by one part in this many, so an outcome's share of the work is
/// constant. After a surprise it takes only the second number.
const GROWTH_PARTS: (f64, f64) = (12.0, 200.0);
/// It waits for this many outcomes before it follows a change in its settings, or in the time.
const LEAST_PENDING: u64 = 16;
/// A surprise is a run of errors in one direction, which adds up to the second number after each has lost the first.
const SURPRISE: (f64, f64) = (0.25, 10.0);

/// This is a stored format, in the store and in an exported file.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Model {
    #[serde(rename = "memory")]
    pub(super) settings: FitSettings,
    /// `None` until there is a reward to learn from. Everything else is in its standard deviations.
    pub(super) scale: Option<RewardScale>,
    /// The variance of a reward around its prediction.
    pub(super) noise: f64,
    /// The slopes on the option's score above the mean, and on that mean.
    pub(super) slopes: [f64; 2],
    pub(in crate::policy) exploration: Exploration,
    pub(super) columns: Vec<Column>,
    pub(super) terms: Vec<Term>,
    /// How many outcomes it rests on, by the level of the option.
    pub(super) outcomes: Vec<u64>,
    schedule: Schedule,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
struct Schedule {
    /// The total weight of the examples that it was fitted to, and the time of the last.
    weight: f64,
    time: f64,
    /// The outcomes since then.
    pending: u64,
    /// The runs of errors upward and downward, by the level of the option, and for all options under `MISSING`.
    runs: BTreeMap<u32, [f64; 2]>,
    is_surprised: bool,
}

impl Default for Model {
    fn default() -> Self {
        Self::blank(FitSettings::default())
    }
}

impl Model {
    pub(super) fn blank(settings: FitSettings) -> Self {
        let (columns, terms, outcomes, schedule) = Default::default();
        let exploration = Exploration::AT_FIRST;
        Self {
            settings,
            scale: None,
            noise: 1.0,
            slopes: [0.0; 2],
            exploration,
            columns,
            terms,
            outcomes,
            schedule,
        }
    }

    pub(super) fn start_schedule(&mut self, weight: f64, time: f64) {
        self.schedule = Schedule { weight, time, ..Schedule::default() };
    }

    pub fn is_blank(&self) -> bool {
        self.scale.is_none()
    }

    pub fn total_outcomes(&self) -> u64 {
        self.outcomes.iter().fold(0, |total, count| total.saturating_add(*count))
    }

    /// The levels of a decision in which every input is missing.
    pub(in crate::policy) fn no_levels(&self) -> impl ExactSizeIterator<Item = u32> + use<> {
        std::iter::repeat_n(MISSING, self.columns.len())
    }

    #[inline]
    pub(in crate::policy) fn set_option(&self, levels: &mut [u32], id: &str) {
        if let Some((column, level)) = self.columns.first().zip(levels.first_mut()) {
            *level = column.level(Datum::Text(id));
        }
    }

    #[inline]
    pub(in crate::policy) fn set_input(&self, levels: &mut [u32], name: &str, value: Datum<'_>) {
        if let Some((column, level)) = self.columns.iter().zip(levels).skip(1).find(|it| it.0.name == name) {
            *level = column.level(value);
        }
    }

    pub(in crate::policy) fn has_option_inputs(&self) -> bool {
        self.columns.iter().skip(1).any(|column| column.is_per_option)
    }

    pub(super) fn levels(&self, example: &Example) -> Vec<u32> {
        let mut levels = Vec::from_iter(self.no_levels());
        self.set_option(&mut levels, &example.option);
        for (name, value) in example.inputs.iter().chain(&example.option_inputs) {
            Datum::of(value).inspect(|value| self.set_input(&mut levels, name, *value));
        }
        levels
    }

    /// The part of the prediction that differs between options. `above_mean` is the option's score less the mean.
    #[inline]
    pub(in crate::policy) fn advantage(&self, levels: &[u32], above_mean: f64) -> Normal {
        let cells = self.terms.iter().filter(|it| it.is_per_option).map(|it| it.cell(&self.columns, levels));
        cells.fold(Normal { mean: self.slopes[0] * above_mean, variance: 0.0 }, |sum, cell| sum + cell)
    }

    pub(super) fn predict(&self, levels: &[u32], score: f64, mean_score: f64) -> Normal {
        let cells = self.terms.iter().filter(|it| !it.is_per_option).map(|it| it.cell(&self.columns, levels));
        let start =
            self.advantage(levels, score - mean_score) + Normal::from((self.slopes[1] * mean_score, 0.0));
        cells.fold(start, |sum, cell| sum + cell)
    }

    /// `None` with a discount, since what it predicts is then the rest of a session.
    pub(in crate::policy) fn expected_reward(
        &self,
        levels: &[u32],
        score: f64,
        mean_score: f64,
    ) -> Option<f64> {
        let scale = self.scale.filter(|_| self.settings.discount == 0.0)?;
        Some(scale.mean + scale.deviation * self.predict(levels, score, mean_score).mean)
    }

    pub(in crate::policy) fn outcomes_of(&self, levels: &[u32]) -> u64 {
        levels.first().and_then(|level| self.outcomes.get(*level as usize)).copied().unwrap_or(0)
    }

    /// Calls `take` with each part of an option's advantage, and the position of the column that it is due to. A table
    /// over two inputs counts half for each, and one over none counts for the option's id.
    pub(in crate::policy) fn each_part(&self, levels: &[u32], mut take: impl FnMut(usize, f64)) {
        for term in self.terms.iter().filter(|term| term.is_per_option) {
            let inputs = term.layout.columns().filter(|column| *column != Column::OPTION);
            let (count, mean) = (inputs.clone().count(), term.cell(&self.columns, levels).mean);
            let columns = inputs.chain((count == 0).then_some(Column::OPTION));
            columns
                .filter(|column| *column < levels.len())
                .for_each(|column| take(column, mean / count.max(1) as f64));
        }
    }

    pub(in crate::policy) fn input_name(&self, column: usize) -> &str {
        self.columns.get(column).map_or("", |column| &column.name)
    }

    pub(super) fn count(&mut self, example: &Example) {
        let level =
            self.columns.first().map_or(UNSEEN, |ids| ids.level(Datum::Text(&example.option))) as usize;
        if level != UNSEEN as usize {
            self.outcomes.resize(self.outcomes.len().max(level + 1), 0);
            self.outcomes[level] += 1;
        }
    }

    /// Takes in one example, by moving each of its cells in proportion to how unsure that cell is.
    pub fn update(&mut self, example: &Example) {
        let Some(reward) = example.reward else { return };
        self.schedule.pending += 1;
        let Some(scale) = self.scale else { return };
        for (position, column) in self.columns.iter_mut().enumerate() {
            let given = || example.inputs.get(&column.name).or(example.option_inputs.get(&column.name));
            let id = (position == Column::OPTION).then_some(Datum::Text(&example.option));
            id.or_else(|| Datum::of(given()?)).inspect(|value| column.add(*value));
        }
        if example.replaces.is_none() {
            self.count(example);
        }
        // With a discount, an example's reward isn't known until its session has gone on.
        if self.settings.discount > 0.0 {
            return;
        }

        let mut levels = self.levels(example);
        levels.iter_mut().filter(|level| **level == UNSEEN).for_each(|level| *level = MISSING);
        let predicted = self.predict(&levels, example.score, example.scores.mean);
        let before = example.replaces.map_or(predicted.mean, |reward| scale.standardize(reward));
        let (error, variance) = (scale.standardize(reward) - before, predicted.variance + self.noise);
        if !error.is_finite() {
            return;
        }
        for cell in self.terms.iter_mut().filter_map(|term| term.cell_mut(&self.columns, &levels)) {
            let gain = cell.variance / variance;
            cell.mean += gain * error;
            cell.variance *= if example.replaces.is_none() { 1.0 - gain } else { 1.0 };
        }
        self.schedule.is_surprised |= !(scale.bounds.0..=scale.bounds.1).contains(&reward);
        if example.replaces.is_none() {
            self.schedule.note_error(levels.first().copied(), error / variance.sqrt());
        }
    }

    /// Whether it should be fitted again, at the time of the latest example and under these settings.
    pub fn is_due(&self, time: f64, settings: FitSettings) -> bool {
        let Schedule { weight, pending, is_surprised, .. } = self.schedule;
        let has_aged = matches!(
            settings.half_life,
            Some(HalfLife::Seconds(seconds)) if (time - self.schedule.time).abs() > seconds / 4.0
        );
        pending as f64 * if is_surprised { GROWTH_PARTS.1 } else { GROWTH_PARTS.0 } > weight
            || pending >= LEAST_PENDING && (has_aged || settings != self.settings)
    }
}

impl Schedule {
    /// A CUSUM test. `error` is in standard deviations of the prediction.
    fn note_error(&mut self, option: Option<u32>, error: f64) {
        let (slack, limit) = SURPRISE;
        for key in option.filter(|level| *level != MISSING).into_iter().chain([MISSING]) {
            for (run, sign) in self.runs.entry(key).or_default().iter_mut().zip([1.0, -1.0]) {
                *run = (*run + sign * error.clamp(-3.0, 3.0) - slack).max(0.0);
                self.is_surprised |= *run > limit;
            }
        }
    }
}
