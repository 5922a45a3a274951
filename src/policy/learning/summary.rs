//! What a model believes: each option's expected reward, overall and by the inputs that matter.

use std::collections::BTreeMap;

use serde::Serialize;

use super::column::{Column, Levels, MISSING};
use super::example::Example;
use super::model::Model;
use crate::diagnostic::table::short;
use crate::diagnostic::{abridge, count, to_digits};

/// Expectations are averages over the inputs of this many recent examples.
const SAMPLE: usize = 200;
const MOST_OPTIONS: usize = 50;
const MOST_VALUES: usize = 64;
/// An input is shown if it moves options apart by at least this many standard deviations of the reward.
const LEAST_EFFECT: f64 = 0.03;
/// A table for people has a column for this many options.
const SHOWN_OPTIONS: usize = 4;
const NORMAL_QUANTILE: f64 = 1.96;

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    pub outcomes: u64,
    /// The best first.
    options: Vec<Expectation>,
    /// The inputs that change how the options compare, the strongest first.
    inputs: Vec<Effect>,
    /// The inputs for which it has found no such effect.
    ignored: Vec<String>,
}

/// An option's expected reward, with its 95% interval.
#[derive(Clone, Serialize)]
struct Expectation {
    id: String,
    /// How many of the remembered outcomes are of this option, and have this value of the input if there is one.
    outcomes: u64,
    reward: f64,
    low: f64,
    high: f64,
}

#[derive(Serialize)]
struct Effect {
    name: String,
    /// The typical change in an option's reward, relative to the others.
    size: f64,
    values: Vec<Segment>,
}

/// A category or a range of an input.
#[derive(Serialize)]
struct Segment {
    value: String,
    best: String,
    options: Vec<Expectation>,
}

/// Each example with its levels, and the latest example of each option.
struct Describer<'a> {
    model: &'a Model,
    examples: Vec<(&'a Example, Vec<u32>)>,
    options: Vec<(&'a Example, Vec<u32>)>,
}

impl Model {
    /// Takes the examples that it has learned from, in the order of their decisions.
    pub fn summary(&self, examples: &[Example]) -> Summary {
        let is_used = |example: &&Example| example.reward.is_some() || self.settings.discount > 0.0;
        let examples: Vec<_> = examples.iter().filter(is_used).map(|it| (it, self.levels(it))).collect();
        let Some(scale) = self.scale.filter(|_| !examples.is_empty()) else { return Summary::default() };
        let latest: BTreeMap<&str, _> = examples.iter().map(|it| (&*it.0.option, it.clone())).collect();
        let mut options = Vec::from_iter(latest.into_values());
        options.sort_by_key(|(_, levels)| std::cmp::Reverse(self.outcomes_of(levels)));
        options.truncate(MOST_OPTIONS);

        let mut describer = Describer { model: self, examples, options };
        let overall = describer.expectations(None);
        let mut ranked = Vec::from_iter(overall.into_iter().zip(std::mem::take(&mut describer.options)));
        ranked.sort_by(|left, right| right.0.reward.total_cmp(&left.0.reward));
        let options;
        (options, describer.options) = ranked.into_iter().unzip();

        let (mut inputs, mut ignored) = (Vec::new(), Vec::new());
        for (position, column) in self.columns.iter().enumerate().filter(|(_, it)| !it.is_per_option) {
            let (name, size) = (column.name.clone(), describer.size(position));
            if size >= LEAST_EFFECT * scale.deviation {
                inputs.push(Effect { name, size, values: describer.segments(position, column) });
            } else {
                ignored.push(name);
            }
        }
        inputs.sort_by(|left, right| right.size.total_cmp(&left.size));
        Summary { outcomes: self.total_outcomes(), options, inputs, ignored }
    }
}

fn best(options: &[Expectation]) -> &str {
    options.iter().max_by(|left, right| left.reward.total_cmp(&right.reward)).map_or("", |best| &best.id)
}

impl Describer<'_> {
    /// The levels of one example's shared inputs, with those of another example's option.
    fn with_option(&self, shared: &[u32], own: &[u32]) -> Vec<u32> {
        let pick = |(at, column): (usize, &Column)| if column.is_per_option { own[at] } else { shared[at] };
        self.model.columns.iter().enumerate().map(pick).collect()
    }

    /// Each option's reward over recent inputs, among those that have one of some levels in a column if that is given.
    fn expectations(&self, within: Option<(usize, &[u32])>) -> Vec<Expectation> {
        let (model, scale) = (self.model, self.model.scale.unwrap_or_default());
        let is_within =
            |it: &&(&Example, Vec<u32>)| within.is_none_or(|(at, levels)| levels.contains(&it.1[at]));
        let all = Vec::from_iter(self.examples.iter().rev().filter(is_within));
        let sample = &all[..all.len().min(SAMPLE)];
        let expectation = |latest: &(&Example, Vec<u32>)| {
            // Examples hold only the score and the data of the option that ran, so the option's own stand in.
            let own = Vec::from_iter(all.iter().copied().filter(|it| it.0.option == latest.0.option));
            let known = if own.is_empty() { &[latest][..] } else { &own[..] };
            let (mut mean, mut cells) = (0.0, BTreeMap::<_, (f64, f64)>::new());
            for ((example, levels), (other, own_levels)) in sample.iter().zip(known.iter().cycle()) {
                let levels = self.with_option(levels, own_levels);
                let score = example.scores.mean + other.score - other.scores.mean;
                mean += model.predict(&levels, score, example.scores.mean).mean / sample.len() as f64;
                for (position, term) in model.terms.iter().enumerate() {
                    let cell =
                        cells.entry((position, term.layout.locate(&model.columns, &levels))).or_default();
                    *cell = (cell.0 + 1.0 / sample.len() as f64, term.cell(&model.columns, &levels).variance);
                }
            }
            let variance: f64 = cells.values().map(|(share, variance)| share * share * variance).sum();
            let (reward, margin) =
                (scale.mean + scale.deviation * mean, NORMAL_QUANTILE * scale.deviation * variance.sqrt());
            let (id, outcomes) = (latest.0.option.clone(), own.len() as u64);
            Expectation { id, outcomes, reward, low: reward - margin, high: reward + margin }
        };
        self.options.iter().map(expectation).collect()
    }

    fn segments(&self, position: usize, column: &Column) -> Vec<Segment> {
        let mut values = match &column.levels {
            Levels::Categories(all) => {
                let commonest = all.iter().filter(|(_, level)| (**level as usize) < MOST_VALUES);
                commonest.map(|(category, level)| (category.clone(), vec![*level])).collect()
            }
            Levels::Cuts(cuts) => self.ranges(position, cuts),
        };
        values.push(("(none)".to_owned(), vec![MISSING]));
        let segment = |(value, levels): (String, Vec<u32>)| {
            let options = self.expectations(Some((position, &levels)));
            Segment { value, best: best(&options).to_owned(), options }
        };
        values.into_iter().map(segment).filter(|it| it.options.iter().any(|it| it.outcomes > 0)).collect()
    }

    /// The root mean square of what an input adds, once the means of each option and of each example are taken out.
    fn size(&self, position: usize) -> f64 {
        let model = self.model;
        let parts = |(_, levels): &(&Example, Vec<u32>)| {
            let part_of = |(_, own): &(&Example, Vec<u32>)| {
                let (levels, mut total) = (self.with_option(levels, own), 0.0);
                model.each_part(&levels, |column, part| total += if column == position { part } else { 0.0 });
                total
            };
            let parts = Vec::from_iter(self.options.iter().map(part_of));
            let mean = parts.iter().sum::<f64>() / parts.len() as f64;
            Vec::from_iter(parts.iter().map(|part| part - mean))
        };
        let rows = Vec::from_iter(self.examples.iter().rev().take(SAMPLE).map(parts));
        let variance = |option: usize| {
            let mean = rows.iter().map(|row| row[option]).sum::<f64>() / rows.len() as f64;
            rows.iter().map(|row| (row[option] - mean).powi(2)).sum::<f64>() / rows.len() as f64
        };
        let variance = (0..self.options.len()).map(variance).sum::<f64>() / self.options.len() as f64;
        variance.sqrt() * model.scale.unwrap_or_default().deviation
    }

    /// Joins neighbouring ranges that have the same best option. If all have, it takes the lower and the upper half.
    fn ranges(&self, position: usize, cuts: &[f64]) -> Vec<(String, Vec<u32>)> {
        let levels = Vec::from_iter(0..=cuts.len() as u32);
        let bests = Vec::from_iter(levels.iter().map(|level| self.best_with(position, *level)));
        let mut runs =
            Vec::from_iter(levels.chunk_by(|left, right| bests[*left as usize] == bests[*right as usize]));
        if runs.len() == 1 {
            runs = levels.chunks(levels.len().div_ceil(2)).collect();
        }
        let name = |run: &[u32]| {
            let cut = |level: Option<u32>| show_cut(cuts, level? as usize);
            match (cut(run[0].checked_sub(1)), cut(run.last().copied())) {
                (Some(low), Some(high)) => format!("{low} to {high}"),
                (Some(low), None) => format!("from {low}"),
                (None, high) => high.map_or("any".to_owned(), |high| format!("under {high}")),
            }
        };
        runs.into_iter().map(|run| (name(run), run.to_vec())).collect()
    }

    /// The position of the option that would be best on average, if every recent example had this level.
    fn best_with(&self, position: usize, level: u32) -> Option<usize> {
        let total = |(latest, own): &(&Example, Vec<u32>)| {
            let advantage = |(_, levels): &(&Example, Vec<u32>)| {
                let mut levels = self.with_option(levels, own);
                levels[position] = level;
                self.model.advantage(&levels, latest.score - latest.scores.mean).mean
            };
            self.examples.iter().rev().take(SAMPLE).map(advantage).sum::<f64>()
        };
        self.options
            .iter()
            .map(total)
            .enumerate()
            .max_by(|left, right| left.1.total_cmp(&right.1))
            .map(|it| it.0)
    }
}

/// Formats a cut with enough digits to tell it from its neighbours.
fn show_cut(cuts: &[f64], position: usize) -> Option<String> {
    let cut = *cuts.get(position)?;
    let gaps = cuts.iter().map(|other| (other - cut).abs()).filter(|gap| *gap > 0.0);
    let slack = gaps.reduce(f64::min).unwrap_or(0.0) / 10.0;
    let mut rounded = (3..=16).map(|digits| to_digits(cut, digits));
    Some(rounded.find(|it| (it - cut).abs() <= slack.max(1e-12 * cut.abs())).unwrap_or(cut).to_string())
}

impl Summary {
    /// Tables for people, each with its title. The first row of each is its heading.
    pub fn tables(&self) -> Vec<(String, Vec<Vec<String>>)> {
        let row = |it: &Expectation| {
            let interval = format!("{} to {}", short(it.low), short(it.high));
            vec![abridge(&it.id), it.outcomes.to_string(), short(it.reward), interval]
        };
        let heading = ["", "outcomes", "reward", "95% interval"].map(str::to_owned).into();
        let overall = [heading].into_iter().chain(self.options.iter().map(row)).collect();
        let overall = (format!("Learned from {}", count(self.outcomes as usize, "outcome")), overall);
        let by_input = |effect: &Effect| {
            let is_shown = |position: &usize| {
                *position < SHOWN_OPTIONS
                    || effect.values.iter().any(|it| it.best == self.options[*position].id)
            };
            let shown = Vec::from_iter((0..self.options.len()).filter(is_shown));
            let ids = shown.iter().map(|position| abridge(&self.options[*position].id));
            let heading = [String::new(), "best".to_owned()].into_iter().chain(ids).collect();
            let row = |segment: &Segment| {
                let cell =
                    |it: &Expectation| format!("{} ± {}", short(it.reward), short(it.high - it.reward));
                let cells = shown.iter().map(|position| cell(&segment.options[*position]));
                [abridge(&segment.value), abridge(&segment.best)].into_iter().chain(cells).collect()
            };
            (
                format!("Reward by {}", effect.name),
                [heading].into_iter().chain(effect.values.iter().map(row)).collect(),
            )
        };
        let ignored = (
            "No effect was found of".to_owned(),
            Vec::from_iter(self.ignored.iter().map(|it| vec![it.clone()])),
        );
        let tables = [overall].into_iter().chain(self.inputs.iter().map(by_input)).chain([ignored]);
        tables.filter(|(_, rows)| self.outcomes > 0 && !rows.is_empty()).collect()
    }
}
