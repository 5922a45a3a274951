//! A simple model of each choice's reward in each state, which reduces the variance of off-policy estimates.
//!
//! It is a ridge regression on indicators: a category's value, or a number being over one of its quantiles.
//! Each has a weight that all choices share, and one for each choice.

use std::collections::{BTreeMap, HashMap};

use nalgebra::DVector;
use serde_json::Value as Json;

use super::sample::Sample;

const QUANTILES: usize = 12;
const MAX_FIELDS: usize = 40;
const MAX_CATEGORIES: usize = 1000;
const MAX_CHOICES: usize = 200;
/// Ridge penalties. An indicator that is 1 in this many records has its weight shrunk by half.
const CONSTANT_PENALTY: f64 = 1.0;
const CATEGORY_PENALTY: f64 = 80.0;
const STEP_PENALTY: f64 = 400.0;
const ITERATIONS: usize = 80;

/// The scalar fields of the samples' states.
#[derive(Default)]
pub(super) struct Features {
    count: usize,
    /// For each JSON pointer, the samples that have a number there, each with that number.
    numbers: BTreeMap<String, Vec<(usize, f64)>>,
    /// For each JSON pointer and each value, the samples that have the value there.
    categories: BTreeMap<String, HashMap<String, Vec<usize>>>,
}

impl Features {
    pub fn add(&mut self, state: &Json) {
        self.gather("", state);
        self.count += 1;
    }

    fn gather(&mut self, pointer: &str, json: &Json) {
        let is_known = self.numbers.contains_key(pointer) || self.categories.contains_key(pointer);
        match (json, json.as_f64().or(json.as_array().map(|items| items.len() as f64))) {
            (Json::Object(fields), _) => {
                fields.iter().for_each(|(key, inner)| self.gather(&format!("{pointer}/{key}"), inner))
            }
            _ if !is_known && self.numbers.len() + self.categories.len() >= MAX_FIELDS => {}
            (_, Some(number)) => {
                self.numbers.entry(pointer.to_owned()).or_default().push((self.count, number))
            }
            _ => {
                let (values, value) =
                    (self.categories.entry(pointer.to_owned()).or_default(), json.to_string());
                if values.len() < MAX_CATEGORIES || values.contains_key(&value) {
                    values.entry(value).or_default().push(self.count);
                }
            }
        }
    }

    /// Builds the indicators. They don't depend on rewards, so the same indicators serve whichever records a model is fitted to.
    pub fn indicators(&self) -> Indicators {
        let mut indicators =
            Indicators { rows: vec![vec![0]; self.count], penalties: vec![CONSTANT_PENALTY] };
        let mut add = |samples: &mut dyn Iterator<Item = usize>, penalty: f64| {
            samples.for_each(|sample| indicators.rows[sample].push(indicators.penalties.len() as u32));
            indicators.penalties.push(penalty);
        };
        for values in self.categories.values() {
            let repeated: BTreeMap<_, _> = values.iter().filter(|(_, samples)| samples.len() > 1).collect();
            repeated.values().for_each(|samples| add(&mut samples.iter().copied(), CATEGORY_PENALTY));
        }
        for values in self.numbers.values() {
            let mut sorted: Vec<f64> = values.iter().map(|(_, number)| *number).collect();
            sorted.sort_by(f64::total_cmp);
            let mut cuts: Vec<f64> =
                (1..QUANTILES).map(|part| sorted[part * sorted.len() / QUANTILES]).collect();
            cuts.dedup();
            for cut in cuts {
                add(
                    &mut values.iter().filter(|(_, number)| *number > cut).map(|(sample, _)| *sample),
                    STEP_PENALTY,
                );
            }
        }
        indicators
    }
}

/// The binary features of every sample, and the ridge penalty of each feature.
pub(super) struct Indicators {
    /// For each sample, the numbers of the indicators that are 1.
    rows: Vec<Vec<u32>>,
    penalties: Vec<f64>,
}

pub(super) struct RewardModel<'a> {
    indicators: &'a Indicators,
    mean: f64,
    /// The shared weights, then those of each choice.
    weights: Vec<f64>,
}

impl Indicators {
    /// Returns the indices of the weights that apply to a sample and a choice.
    fn active(&self, sample: usize, choice: Option<usize>) -> impl Iterator<Item = usize> {
        let own =
            choice.filter(|choice| *choice < MAX_CHOICES).map(|choice| (1 + choice) * self.penalties.len());
        [0].into_iter()
            .chain(own)
            .flat_map(move |first| self.rows[sample].iter().map(move |indicator| first + *indicator as usize))
    }

    /// Fits a model to the samples at these positions.
    pub fn fit(&self, samples: &[Sample], positions: &[usize]) -> RewardModel<'_> {
        let choices = samples.iter().map(|sample| sample.choice + 1).max().unwrap_or(0).min(MAX_CHOICES);
        let mean =
            positions.iter().map(|it| samples[*it].reward).sum::<f64>() / positions.len().max(1) as f64;
        let active = |position: usize| self.active(position, Some(samples[position].choice));
        let length = (1 + choices) * self.penalties.len();
        let penalties = DVector::from_iterator(length, self.penalties.iter().copied().cycle().take(length));
        let normal_matrix_times = |vector: &DVector<f64>| {
            let mut image = vector.component_mul(&penalties);
            let (vector, sums) = (vector.as_slice(), image.as_mut_slice());
            for &position in positions {
                let moved: f64 = active(position).map(|weight| vector[weight]).sum();
                active(position).for_each(|weight| sums[weight] += moved);
            }
            image
        };
        let mut target = vec![0.0; length];
        positions
            .iter()
            .for_each(|it| active(*it).for_each(|weight| target[weight] += samples[*it].reward - mean));
        let weights = conjugate_gradients(normal_matrix_times, target.into()).data.into();
        RewardModel { indicators: self, mean, weights }
    }
}

/// Solves a positive definite system, given only its matrix's product with a vector.
///
/// There can be 200 choices times thousands of indicators, so the matrix is too large to build and factorise.
fn conjugate_gradients(times: impl Fn(&DVector<f64>) -> DVector<f64>, target: DVector<f64>) -> DVector<f64> {
    let (mut solution, mut size) = (DVector::zeros(target.len()), target.norm_squared());
    let (mut direction, mut residual) = (target.clone(), target);
    for _ in 0..ITERATIONS {
        let image = times(&direction);
        let step = size / direction.dot(&image);
        if !step.is_finite() {
            break;
        }
        solution.axpy(step, &direction, 1.0);
        residual.axpy(-step, &image, 1.0);
        let before = std::mem::replace(&mut size, residual.norm_squared());
        direction.axpy(1.0, &residual, size / before);
    }
    solution
}

impl RewardModel<'_> {
    pub fn expected(&self, sample: usize, choice: Option<usize>) -> f64 {
        self.mean + self.indicators.active(sample, choice).map(|weight| self.weights[weight]).sum::<f64>()
    }
}
