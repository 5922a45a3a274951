//! Fits a model to a window of examples by backfitting: each table in turn is fitted to what the others leave.
//!
//! The priors in this file were chosen on the streams of `benches/learning`.

use std::collections::BTreeMap;

use super::beliefs::Exploration;
use super::column::{Column, Levels};
use super::example::Example;
use super::model::Model;
use super::rewards::{FitSettings, RewardScale, Target};
use super::smoothing::{Observed, Prior, Shape, Smoothed, smooth};
use super::term::{Layout, Term};

const SWEEPS: usize = 5;
/// A table that isn't needed for exploring is dropped once the logarithm of its odds falls below this.
const LEAST_LOG_ODDS: f64 = -2.0;
/// Such a table isn't tried if it would have more cells than this.
const MOST_CELLS: usize = 1 << 16;
/// Only this many inputs, those with the most evidence on their own, are tried in pairs.
const MOST_PAIRED: usize = 12;
/// The author's scores are trusted less and less over about this many outcomes: first on how the options compare, and
/// then on the details and on whether they still hold.
const TRUSTED_OUTCOMES: [f64; 2] = [250.0, 1000.0];
const LEAST_DOUBT: f64 = 0.05;
/// The latest period of time has this many examples, and each earlier one has more, by the second number.
const LATEST_PERIOD: (f64, f64) = (16.0, 1.4);
/// The share of decisions that goes to unlikely options, so that a change in them is noticed: always, and at first.
const SPARE: (f64, f64) = (0.003, 0.006);

/// A table that is being fitted.
#[derive(Clone)]
struct Table {
    layout: Layout,
    shape: Shape,
    prior: Prior,
    /// Whether it stays without evidence, because its variance is the reason to explore.
    is_needed: bool,
    /// The key of each row.
    keys: Vec<u64>,
    /// Each example's cell. One with a missing input has a position past the end.
    positions: Vec<u32>,
    smoothed: Smoothed,
}

struct Fit<'a> {
    targets: &'a [Target<'a>],
    /// The last one is the time.
    columns: Vec<Column>,
    /// Each example's level in each column.
    levels: Vec<Vec<u32>>,
    residuals: Vec<f64>,
    noise: f64,
    tables: Vec<Table>,
    /// For each of `TRUSTED_OUTCOMES`, near 0 while the scores are trusted, and 1 once only the evidence counts.
    doubt: [f64; 2],
}

impl Model {
    /// Takes examples in the order of their decisions.
    pub fn fit(examples: &[Example], settings: FitSettings) -> Self {
        let (targets, bounds) = settings.targets(examples);
        let mut model = Self::blank(settings);
        if targets.is_empty() {
            return model;
        }
        let (scale, guessed) = RewardScale::of(&targets, bounds);
        let weight: f64 = targets.iter().map(|it| it.weight).sum();
        model.columns = Column::all(targets.iter().map(|it| it.example));
        let (headroom, experience) = headroom_and_experience(&targets, scale);
        let has_preferences = targets.iter().any(|it| it.example.scores.differ);
        let doubt = TRUSTED_OUTCOMES.map(|outcomes| (experience / outcomes).powi(2).clamp(LEAST_DOUBT, 1.0));
        let mut fit = Fit::new(&targets, &model, scale, if has_preferences { doubt } else { [1.0; 2] });

        // These are the points of score in a standard deviation of the reward. At first the scorers' usual lead is
        // taken to be worth about one, so that scorers and rules keep the balance that their author gave them. As the
        // evidence takes over, a point comes to be a unit of reward, unless the scores are far wider than that.
        let lead = targets.iter().map(|it| it.weight * it.example.scores.lead).sum::<f64>() / weight;
        let at_first = (lead > 1e-100).then(|| scale.deviation.max(lead).min(2.0 * lead));
        let (at_last, progress) =
            (scale.deviation.max(lead / 4.0), (doubt[0] - LEAST_DOUBT) / (1.0 - LEAST_DOUBT));
        let points = at_first.map_or(at_last, |at_first| at_first * (at_last / at_first).powf(progress));
        model.slopes = fit.run(at_first.map(f64::recip), guessed);

        let early = SPARE.1 * headroom / 0.6 / (1.0 + targets.len() as f64 / 1000.0).powi(2);
        model.exploration = Exploration::new(points, SPARE.0 + if has_preferences { early } else { 0.0 });
        (model.scale, model.noise) = (Some(scale), fit.noise);
        model.terms = fit.into_terms();
        targets.iter().for_each(|target| model.count(target.example));
        model.start_schedule(weight, examples.last().map_or(0.0, |last| last.time));
        model
    }
}

/// The first is how far the best rewards lie above the mean, in standard deviations, since little room means little to
/// gain by exploring. The second counts the outcomes, for more with much room, and for less if nearly all are equal.
fn headroom_and_experience(targets: &[Target<'_>], scale: RewardScale) -> (f64, f64) {
    let mut rewards: Vec<f64> = targets.iter().map(|it| it.reward).collect();
    rewards.sort_unstable_by(f64::total_cmp);
    let (median, high) = (rewards[rewards.len() / 2], rewards[(rewards.len() - 1) * 19 / 20]);
    let headroom =
        if high == rewards[0] && high <= 0.0 { 2.0 } else { scale.standardize(high).clamp(0.6, 2.0) };
    let unusual = rewards.iter().filter(|reward| **reward != median).count();
    (headroom, (rewards.len() as f64 * headroom * headroom).min(12.0 * unusual as f64))
}

/// Cuts the examples' positions into periods, which are short near the present so that a change is found soon.
fn periods(count: usize) -> Vec<f64> {
    let (count, (shortest, growth)) = (count as f64, LATEST_PERIOD);
    let (mut cuts, mut age, mut length) = (Vec::new(), shortest, shortest);
    while age + length / 2.0 < count {
        cuts.insert(0, count - age);
        length = (length * growth).min(shortest.max(count / 16.0));
        age += length;
    }
    cuts
}

impl<'a> Fit<'a> {
    fn new(targets: &'a [Target<'a>], model: &Model, scale: RewardScale, doubt: [f64; 2]) -> Self {
        let time = Column {
            name: String::new(),
            is_per_option: false,
            levels: Levels::Cuts(periods(targets.len())),
        };
        let levels = |(position, target): (usize, &Target<'_>)| {
            let mut levels = model.levels(target.example);
            levels.push(time.level(super::Datum::Number(position as f64)));
            levels
        };
        Self {
            targets,
            levels: targets.iter().enumerate().map(levels).collect(),
            columns: model.columns.iter().cloned().chain([time]).collect(),
            residuals: targets.iter().map(|it| scale.standardize(it.reward)).collect(),
            noise: 1.0,
            tables: Vec::new(),
            doubt,
        }
    }

    /// Returns the slopes on the option's score above the mean, and on that mean. `slope` is the prior for the first.
    fn run(&mut self, slope: Option<f64>, least_noise: f64) -> [f64; 2] {
        let above_mean = |it: &Example| it.score - it.scores.mean;
        let mut slopes = [slope.unwrap_or(0.0), 0.0];
        for (residual, target) in self.residuals.iter_mut().zip(self.targets) {
            *residual -= slopes[0] * above_mean(target.example);
        }
        self.add_single_inputs();
        for sweep in 0..SWEEPS {
            if sweep == 1 {
                self.add_time_and_pairs();
            }
            let explained = self.sweep();
            if let Some(slope) = slope {
                self.regress(&mut slopes[0], above_mean, slope, self.doubt[0] * slope * slope);
                self.regress(&mut slopes[1], |it| it.scores.mean, 0.0, slope * slope);
            }
            let (mut squares, mut weight) = (explained * self.noise + 4.0, 4.0);
            for (residual, target) in self.residuals.iter().zip(self.targets) {
                (squares, weight) = (squares + target.weight * residual * residual, weight + target.weight);
            }
            self.noise = (squares / weight).max(least_noise).clamp(1e-4, 1.0);
        }
        slopes
    }

    /// The columns, apart from the id and the time, that differ by option or that don't.
    fn inputs(&self, is_per_option: bool) -> Vec<usize> {
        (1..self.columns.len() - 1).filter(|it| self.columns[*it].is_per_option == is_per_option).collect()
    }

    /// What options share comes first, then what their data explains, and only the rest is put down to their ids.
    fn add_single_inputs(&mut self) {
        let (shared, own, [doubt, late_doubt]) = (self.inputs(false), self.inputs(true), self.doubt);
        let (each, each_own) = (1.0 / shared.len().max(1) as f64, doubt / own.len().max(1) as f64);
        self.add(&[], Prior { odds: 1e9, size: 1.0 }, 0.0, true);
        for &input in &shared {
            self.add(&[input], Prior { odds: 1.0, size: 0.03 }, 0.05, false);
        }
        for &datum in &own {
            self.add(&[datum], Prior { odds: each_own, size: 0.1 }, 0.1 * each_own, false);
        }
        self.add(&[Column::OPTION], Prior { odds: 10.0 * doubt, size: 0.1 }, 0.0, true);
        for &input in &shared {
            for &datum in &own {
                self.add(&[datum, input], Prior { odds: 0.5 * each * each_own, size: 0.03 }, 0.0, false);
            }
            let prior = Prior { odds: (2.0 * doubt + 8.0 * doubt * late_doubt) * each, size: 0.025 };
            self.add(&[Column::OPTION, input], prior, 0.3 * doubt * each, true);
        }
    }

    fn add_time_and_pairs(&mut self) {
        let (time, mut shared, [doubt, late_doubt]) =
            (self.columns.len() - 1, self.inputs(false), self.doubt);
        let evidence = |input: &usize| {
            let tables = self.tables.iter().filter(|table| table.layout.columns().any(|it| it == *input));
            tables.map(|table| table.smoothed.log_odds).fold(f64::NEG_INFINITY, f64::max)
        };
        shared.sort_by(|left, right| evidence(right).total_cmp(&evidence(left)));
        shared.truncate(MOST_PAIRED);
        let each = 1.0 / shared.len().max(1) as f64;
        let prior = |odds: f64| Prior { odds, size: 0.02 };
        self.add(&[Column::OPTION, time], prior(0.1 * doubt), 0.1 * doubt, true);
        // An option that is seldom tried may have changed unseen, and this table's variance has it tried again.
        if let Some(last) = self.tables.last().filter(|last| last.layout.along == Some(time)) {
            let (shape, smoothed) = (Shape::OwnSteps, Smoothed::default());
            self.tables.push(Table {
                shape,
                prior: prior(0.5 * doubt * late_doubt),
                smoothed,
                ..last.clone()
            });
        }
        for (position, &input) in shared.iter().enumerate() {
            self.add(&[Column::OPTION, input, time], prior(0.1 * each), 0.3 * each, false);
            for &other in &shared[..position] {
                self.add(&[other, input], prior(0.5 * each), 0.0, false);
                self.add(&[Column::OPTION, other, input], prior(each * each), 0.2 * each * each, false);
            }
        }
        // This comes last, or a fall in the only option in use would be taken for a fall in all of them.
        self.add(&[time], prior(0.02), 0.0, false);
    }

    /// Adds a table over these columns, and a step if one of them holds numbers and `step_odds` isn't 0.
    fn add(&mut self, used: &[usize], prior: Prior, step_odds: f64, is_needed: bool) {
        let is_constant = |column: &usize| {
            self.columns[*column].ranges() == Some(1) && self.levels.iter().all(|levels| levels[*column] == 0)
        };
        if used.iter().any(is_constant) {
            return;
        }
        let (layout, mut keys) = (Layout::new(used, &self.columns), Vec::new());
        let mut rows = foldhash::HashMap::<u64, usize>::default();
        let mut position = |levels: &Vec<u32>| {
            let (key, position) = layout.locate(&self.columns, levels)?;
            let row = *rows.entry(key).or_insert_with(|| {
                keys.push(key);
                keys.len() - 1
            });
            u32::try_from(row * layout.width + position).ok()
        };
        let positions: Vec<u32> = self.levels.iter().map(|it| position(it).unwrap_or(u32::MAX)).collect();
        let is_small = keys.len() * layout.width <= MOST_CELLS;
        let step = (Shape::Step, Prior { odds: step_odds, ..prior }, false);
        let step = Some(step).filter(|_| step_odds > 0.0 && layout.width > 1 && is_small);
        let curve = Some((Shape::Curve, prior, is_needed)).filter(|_| is_needed || is_small);
        for (shape, prior, is_needed) in step.into_iter().chain(curve) {
            let (layout, keys, positions) = (layout.clone(), keys.clone(), positions.clone());
            self.tables.push(Table {
                layout,
                shape,
                prior,
                is_needed,
                keys,
                positions,
                smoothed: Smoothed::default(),
            });
        }
    }

    /// Fits each table once. Returns how many degrees of freedom they take.
    fn sweep(&mut self) -> f64 {
        let Self { targets, residuals, noise, tables, columns, .. } = self;
        let (mut freedom, mut shared_sizes) = (0.0, vec![0.0; columns.len()]);
        tables.retain_mut(|table| {
            let mut observed = vec![Observed::default(); table.keys.len() * table.layout.width];
            for ((position, residual), target) in table.positions.iter().zip(&mut *residuals).zip(*targets) {
                let Some(cell) = observed.get_mut(*position as usize) else { continue };
                *residual += table.smoothed.cells.get(*position as usize).map_or(0.0, |cell| cell.mean);
                let precision = target.weight / *noise;
                *cell =
                    Observed { precision: cell.precision + precision, sum: cell.sum + precision * *residual };
            }
            let (used, mut prior) = (Vec::from_iter(table.layout.columns()), table.prior);
            // Where only one option has been tried, what an input does to that option looks as if all shared it.
            if let ([Column::OPTION, input], Shape::Curve) = (&used[..], table.shape) {
                let size: f64 = shared_sizes[*input];
                prior = Prior { odds: prior.odds * (1.0 + 100.0 * size), size: prior.size.max(size) };
            }
            table.smoothed = smooth(table.shape, &observed, table.layout.width, prior);
            let Smoothed { cells, prior_variance, log_odds } = &table.smoothed;
            if !table.is_needed && *log_odds < LEAST_LOG_ODDS {
                return false;
            }
            if let [input] = used[..] {
                shared_sizes[input] += prior_variance;
            }
            freedom +=
                cells.iter().zip(&observed).map(|(cell, seen)| cell.variance * seen.precision).sum::<f64>();
            for (position, residual) in table.positions.iter().zip(&mut *residuals) {
                *residual -= cells.get(*position as usize).map_or(0.0, |cell| cell.mean);
            }
            true
        });
        freedom
    }

    /// Fits a slope, given its prior's mean and variance. The first table is the intercept, which moves with it.
    fn regress(&mut self, slope: &mut f64, value: impl Fn(&Example) -> f64, expected: f64, variance: f64) {
        let total: f64 = self.targets.iter().map(|it| it.weight).sum();
        let centre = self.targets.iter().map(|it| it.weight * value(it.example)).sum::<f64>() / total;
        let (mut precision, mut sum) = (1.0 / variance, expected / variance);
        for (target, residual) in self.targets.iter().zip(&self.residuals) {
            let (distance, weight) = (value(target.example) - centre, target.weight / self.noise);
            precision += weight * distance * distance;
            sum += weight * distance * (residual + *slope * distance);
        }
        let Some(change) = Some(sum / precision - *slope).filter(|change| change.is_finite()) else { return };
        for (target, residual) in self.targets.iter().zip(&mut self.residuals) {
            *residual -= change * (value(target.example) - centre);
        }
        self.tables[0].smoothed.cells[0].mean -= change * centre;
        *slope += change;
    }

    /// Of a table that runs along time, only the present is kept.
    fn into_terms(self) -> Vec<Term> {
        let term = |Table { layout, keys, smoothed, .. }: Table| {
            let (is_recent, width) = (layout.along == Some(self.columns.len() - 1), layout.width);
            let layout = if is_recent { Layout { along: None, width: 1, ..layout } } else { layout };
            let rows = smoothed.cells.chunks(width).map(|row| row[width - layout.width..].to_vec());
            let rows: BTreeMap<_, _> = keys.into_iter().zip(rows).collect();
            let is_per_option = layout.columns().any(|column| self.columns[column].is_per_option);
            Term { layout, is_per_option, prior_variance: smoothed.prior_variance, rows }
        };
        self.tables.into_iter().map(term).collect()
    }
}
