//! Whether a log meets the targets in a policy file.

use serde::Serialize;

use crate::analysis::{Pairs, figure};
use crate::data::document::{JsonRef, Path};
use crate::diagnostic::table::brief;
use crate::policy::{Figure, Target};

pub(super) struct Tracker {
    target: Target,
    /// Where a line has each of the figures that the target is about.
    paths: Vec<Path>,
    samples: Pairs,
}

/// `value` and `met` are null where the log has nothing to measure.
#[derive(Serialize)]
pub(super) struct TargetResult {
    #[serde(flatten)]
    pub target: Target,
    pub value: Option<f64>,
    pub met: Option<bool>,
}

impl Tracker {
    pub fn new(target: &Target) -> Self {
        let paths = match &target.figure {
            Figure::Share | Figure::Churn => &[],
            Figure::Mean(path) => std::slice::from_ref(path),
            Figure::Ratio(paths) | Figure::Correlation(paths) => paths,
        };
        let paths = paths.iter().map(|path| path.split('.').map(str::to_owned).collect()).collect();
        Self { target: target.clone(), paths, samples: Pairs::default() }
    }

    pub fn take(&mut self, line: JsonRef<'_>, option: &str, switched: Option<f64>) {
        let is_selected = self.target.option.as_ref().is_none_or(|wanted| wanted == option);
        let at = |position: usize| figure(line.descend(&self.paths[position])?);
        let pair = match &self.target.figure {
            Figure::Share => Some((f64::from(u8::from(is_selected)), 0.0)),
            _ if !is_selected => None,
            Figure::Churn => switched.zip(Some(0.0)),
            Figure::Mean(_) => at(0).zip(Some(0.0)),
            Figure::Ratio(_) | Figure::Correlation(_) => at(0).and_then(|first| Some((first, at(1)?))),
        };
        pair.into_iter().for_each(|(first, second)| self.samples.add(first, second));
    }

    pub fn finish(self) -> TargetResult {
        let Self { target, samples, .. } = self;
        let value = match target.figure {
            Figure::Correlation(_) => samples.correlation(),
            Figure::Ratio(_) => {
                samples.first.mean().zip(samples.second.mean()).map(|(first, second)| first / second)
            }
            _ => samples.first.mean(),
        };
        let value = value.filter(|value| value.is_finite());
        let met = value
            .map(|value| target.over.is_none_or(|it| value > it) && target.under.is_none_or(|it| value < it));
        TargetResult { target, value, met }
    }
}

impl TargetResult {
    /// Returns the cells of a table row: the verdict, the name, the value and the bounds.
    pub fn cells(&self) -> Vec<String> {
        let bounds = [("over", self.target.over), ("under", self.target.under)];
        let aim: Vec<String> =
            bounds.iter().filter_map(|(word, bound)| Some(format!("{word} {}", brief((*bound)?)))).collect();
        let verdict = self.met.map_or("no data", |met| if met { "met" } else { "missed" });
        vec![
            verdict.to_owned(),
            self.target.name.clone(),
            super::cells::three_decimals(self.value),
            aim.join(", "),
        ]
    }
}
