//! An input, and the levels that its values fall into.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::example::Example;

/// The level of an input that has no value. Terms that use the input then add nothing.
pub(super) const MISSING: u32 = u32::MAX;
/// The level of a category that the model hasn't seen. It is above every real level.
pub(super) const UNSEEN: u32 = (1 << LEVEL_BITS) - 1;
pub(super) const LEVEL_BITS: u32 = 20;

const MOST_CATEGORIES: usize = 10_000;
const MOST_RANGES: usize = 32;
const EXAMPLES_PER_RANGE: usize = 20;
/// How many inputs are kept: of those that all options share, and of those that differ by option.
const MOST_COLUMNS: [usize; 2] = [64, 16];

#[derive(Clone, Copy, Debug)]
pub(in crate::policy) enum Datum<'a> {
    Number(f64),
    Bool(bool),
    Text(&'a str),
}

impl<'a> Datum<'a> {
    pub fn of(json: &'a Json) -> Option<Self> {
        let text = || json.as_str().map(Self::Text);
        json.as_f64().map(Self::Number).or_else(text).or(json.as_bool().map(Self::Bool))
    }

    pub fn to_json(self) -> Json {
        match self {
            Self::Number(number) => number.into(),
            Self::Bool(truth) => truth.into(),
            Self::Text(text) => text.into(),
        }
    }

    fn category(self) -> Option<&'a str> {
        match self {
            Self::Number(_) => None,
            Self::Bool(truth) => Some(if truth { "true" } else { "false" }),
            Self::Text(text) => Some(text),
        }
    }
}

/// This is a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Column {
    pub name: String,
    pub is_per_option: bool,
    pub levels: Levels,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Levels {
    Categories(BTreeMap<String, u32>),
    /// The numbers at which one range ends and the next starts.
    Cuts(Vec<f64>),
}

impl Column {
    /// The position of the column that holds the option's id.
    pub const OPTION: usize = 0;

    /// The column of the option's id, and then one for each of the commonest inputs.
    pub fn all<'a>(examples: impl Iterator<Item = &'a Example>) -> Vec<Self> {
        let (mut ids, mut inputs) = (Vec::new(), [BTreeMap::<&str, Vec<Datum<'_>>>::new(), BTreeMap::new()]);
        for example in examples {
            ids.push(Datum::Text(&example.option));
            for (by_name, given) in inputs.iter_mut().zip([&example.inputs, &example.option_inputs]) {
                given
                    .iter()
                    .for_each(|(name, value)| by_name.entry(name).or_default().extend(Datum::of(value)));
            }
        }
        let mut columns = vec![Self::new("option", true, &ids)];
        for (by_name, is_per_option) in inputs.into_iter().zip([false, true]) {
            let mut commonest = Vec::from_iter(by_name);
            commonest.sort_by_key(|(_, values)| Reverse(values.len()));
            commonest.truncate(MOST_COLUMNS[usize::from(is_per_option)]);
            columns.extend(commonest.iter().map(|(name, values)| Self::new(name, is_per_option, values)));
        }
        columns
    }

    fn new(name: &str, is_per_option: bool, values: &[Datum<'_>]) -> Self {
        let number = |value: &Datum<'_>| if let Datum::Number(number) = value { Some(*number) } else { None };
        let numbers: Vec<f64> = values.iter().filter_map(number).collect();
        let levels = match 2 * numbers.len() > values.len() {
            true => Levels::Cuts(cuts(numbers, is_per_option)),
            false => Levels::Categories(commonest(values.iter().filter_map(|value| value.category()))),
        };
        Self { name: name.to_owned(), is_per_option, levels }
    }

    pub fn level(&self, value: Datum<'_>) -> u32 {
        match (&self.levels, value) {
            (Levels::Cuts(cuts), Datum::Number(number)) => cuts.partition_point(|cut| *cut <= number) as u32,
            (Levels::Cuts(_), _) => MISSING,
            (Levels::Categories(known), _) => {
                value.category().map_or(MISSING, |category| known.get(category).copied().unwrap_or(UNSEEN))
            }
        }
    }

    /// Gives a new category a level, if there is room for it.
    pub fn add(&mut self, value: Datum<'_>) {
        if let (Levels::Categories(known), Some(category)) = (&mut self.levels, value.category())
            && known.len() < MOST_CATEGORIES
            && !known.contains_key(category)
        {
            known.insert(category.to_owned(), known.len() as u32);
        }
    }

    /// The number of ranges, if its values are numbers.
    pub fn ranges(&self) -> Option<usize> {
        if let Levels::Cuts(cuts) = &self.levels { Some(cuts.len() + 1) } else { None }
    }
}

fn commonest<'a>(categories: impl Iterator<Item = &'a str>) -> BTreeMap<String, u32> {
    let mut counts = foldhash::HashMap::<&str, usize>::default();
    categories.for_each(|category| *counts.entry(category).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|(category, count)| (Reverse(*count), *category));
    counts.iter().take(MOST_CATEGORIES).zip(0..).map(|(it, level)| (it.0.to_owned(), level)).collect()
}

/// Cuts numbers into ranges that hold equally many of them, so their scale doesn't matter.
fn cuts(mut numbers: Vec<f64>, is_per_option: bool) -> Vec<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    let mut ranges = (numbers.len() / EXAMPLES_PER_RANGE).clamp(2, MOST_RANGES);
    let mut distinct = numbers.clone();
    distinct.dedup();
    // The favourite option's value would otherwise fill every range, as would the usual value among a few.
    if is_per_option || distinct.len() <= ranges {
        (numbers, ranges) = (distinct, MOST_RANGES);
    }
    let cut = |range: usize| {
        let first = numbers[range * numbers.len() / ranges];
        // A run of equal numbers is cut at its start, or at its end if it is the lowest.
        let after = numbers.partition_point(|it| *it < first || *it == numbers[0]);
        Some(numbers.get(after)?.midpoint(numbers[after - 1]))
    };
    let mut cuts: Vec<f64> = (1..ranges).filter_map(cut).collect();
    cuts.dedup();
    cuts
}
