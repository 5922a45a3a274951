//! What a policy has learned, and its reward over time beside an estimate of what it would have earned without that.

use std::fmt;

use maud::{Markup, html};
use serde::Serialize;

use super::cells::Rows;
use super::charts::{Plot, legend};
use super::markup::{numeric_table, section};
use crate::analysis::{Moments, attempts};
use crate::data::document::JsonRef;
use crate::diagnostic::table::{plain_table, printable, short};
use crate::engine::StoredLearner;
use crate::engine::store::{Store, Stored};
use crate::policy::history::levels_of;
use crate::policy::learning::{FitSettings, Summary};

/// When there are this many periods, they are merged in pairs.
const MOST_PERIODS: usize = 12;
/// The cap on an importance weight. A learner seldom tries what it has given up, so larger ones would add only noise.
const MOST_WEIGHT: f64 = 20.0;

#[derive(Default, Serialize)]
pub(crate) struct Learning {
    learners: Vec<Learner>,
    /// The decisions that had a `learned` step and an outcome, in periods of equal length.
    progress: Vec<Period>,
    /// The mean of the reward less the estimate without learning, with its 95% interval.
    #[serde(serialize_with = "with_interval")]
    gain: Moments,
}

#[derive(Serialize)]
struct Learner {
    /// The ids of the options that lead to its policy, if that is an inner one.
    within: Vec<String>,
    frozen: bool,
    #[serde(flatten)]
    summary: Summary,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Period {
    decisions: u64,
    reward: Moments,
    unlearned: Moments,
}

fn interval(moments: &Moments) -> Option<[f64; 3]> {
    let (mean, count) = (moments.mean().filter(|_| moments.count > 1)?, moments.count as f64);
    let margin = 1.96 * (moments.squared_deviations_from(mean) / (count * (count - 1.0))).sqrt();
    Some([mean, mean - margin, mean + margin])
}

fn with_interval<S: serde::Serializer>(moments: &Moments, serializer: S) -> Result<S::Ok, S::Error> {
    let json = |[value, low, high]: [f64; 3]| serde_json::json!({"value": value, "low": low, "high": high});
    interval(moments).map(json).serialize(serializer)
}

/// The reward of a line's outermost decision that learned, and a doubly robust estimate of what the choice without
/// learning would have earned.
fn rewards(line: JsonRef<'_>) -> Option<(f64, f64)> {
    let (beliefs, level, reward) = match line.get("learned") {
        Some(beliefs) => {
            let (option, first) = attempts(line).next()?;
            (beliefs, line, Some(first.at("reward")).filter(|_| option == line.at("choice").label())?)
        }
        None => {
            let inner = line.get("then_learned")?.items().zip(levels_of(line).skip(1));
            let mut inner = inner.zip(line.at("then_rewards").items());
            inner
                .find(|((beliefs, _), _)| beliefs.is_object())
                .map(|((beliefs, level), reward)| (beliefs, level, reward))?
        }
    };
    let (reward, mut expected) =
        (reward.as_f64()?, beliefs.at("expected").items().filter_map(JsonRef::as_f64));
    let (of_choice, of_unlearned) = expected.next().zip(expected.next())?;
    let is_same = beliefs.at("unlearned").label() == level.at("choice").label();
    let weight = if is_same { level.at("probability").as_f64()?.recip().min(MOST_WEIGHT) } else { 0.0 };
    Some((reward, of_unlearned + weight * (reward - of_choice)))
}

impl Learning {
    pub fn is_empty(&self) -> bool {
        self.learners.is_empty() && self.progress.is_empty()
    }

    /// Takes the next line of the log.
    pub fn take(&mut self, line: JsonRef<'_>) {
        let Some((reward, unlearned)) = rewards(line) else { return };
        let is_full = match &self.progress[..] {
            [first, .., last] => last.decisions == first.decisions,
            _ => true,
        };
        if is_full && self.progress.len() == MOST_PERIODS {
            self.progress = self.progress.chunks(2).map(|pair| pair[0].merged(pair[1])).collect();
        }
        self.progress.extend(is_full.then(Period::default));
        if let Some(period) = self.progress.last_mut() {
            period.decisions += 1;
            period.reward.add(reward);
            period.unlearned.add(unlearned);
        }
        self.gain.add(reward - unlearned);
    }

    /// Adds what these learners of a policy believe at present.
    pub fn read(
        &mut self,
        store: &mut dyn Store,
        policy: &str,
        learners: Vec<(Vec<String>, FitSettings)>,
    ) -> Stored {
        for (within, settings) in learners {
            let (model, examples, frozen) = StoredLearner::read(store, policy, &within, settings)?;
            self.learners.push(Learner { within, frozen, summary: model.summary(&examples) });
        }
        Ok(())
    }

    /// A last period that has only begun would be mostly noise, so it joins the one before it.
    fn periods(&self) -> Vec<Period> {
        match &self.progress[..] {
            [earlier @ .., before, last] if 2 * last.decisions < before.decisions => {
                [earlier, &[before.merged(*last)]].concat()
            }
            all => all.to_vec(),
        }
    }

    fn progress_title(&self) -> String {
        let gain = |[gain, low, high]: [f64; 3]| {
            format!(": learning gained {} a decision ({} to {})", short(gain), short(low), short(high))
        };
        format!("Reward over time{}", interval(&self.gain).map(gain).unwrap_or_default())
    }

    fn belief_tables(&self) -> Vec<(String, Rows)> {
        let tables = |learner: &Learner| {
            let mut tables = learner.summary.tables();
            if tables.is_empty() {
                tables.push(("Nothing has been learned yet".to_owned(), Vec::new()));
            }
            if learner.frozen {
                tables[0].0 += ", and frozen";
            }
            for (title, _) in tables.iter_mut().filter(|_| !learner.within.is_empty()) {
                *title = format!("Within {}: {title}", learner.within.join("/"));
            }
            tables
        };
        self.learners.iter().flat_map(tables).collect()
    }

    /// Each table with its title.
    fn tables(&self) -> Vec<(String, Rows)> {
        let heading = ["decisions", "reward", "without learning, estimated"].map(str::to_owned).into();
        let mean = |moments: Moments| moments.mean().map(short).unwrap_or_default();
        let rows = self.periods().into_iter().scan(0, |end, period| {
            *end += period.decisions;
            let span = format!("{} to {end}", *end + 1 - period.decisions);
            Some(vec![span, mean(period.reward), mean(period.unlearned)])
        });
        let progress = (self.progress_title(), [heading].into_iter().chain(rows).collect());
        self.belief_tables().into_iter().chain((!self.progress.is_empty()).then_some(progress)).collect()
    }

    pub(super) fn sections(&self) -> Markup {
        let series = |mean: fn(&Period) -> Moments| {
            let points = self.periods().into_iter().scan(0.0, |end, period| {
                let length = period.decisions as f64 / self.gain.count as f64;
                *end += length;
                Some((*end - length / 2.0, mean(&period).mean()?))
            });
            Vec::from_iter(points)
        };
        let lines = [series(|it| it.reward), series(|it| it.unlearned)];
        let values = lines.iter().flatten().map(|(_, value)| *value);
        let plot = Plot::new((
            values.clone().fold(f64::INFINITY, f64::min),
            values.fold(f64::NEG_INFINITY, f64::max),
        ));
        let content = html! {
            @for (points, class) in lines.into_iter().zip(["trend c0", "trend c1"]) { (plot.line(points, class)) }
        };
        let chart = html! {
            (legend(["as logged", "without learning, estimated"]))
            (plot.render(["decision 1", &format!("decision {}", self.gain.count)], content))
        };
        html! {
            @if !self.progress.is_empty() { (section(&self.progress_title(), chart)) }
            @for (title, rows) in self.belief_tables() { (section(&title, numeric_table(&rows))) }
        }
    }
}

impl Period {
    fn merged(mut self, next: Self) -> Self {
        self.decisions += next.decisions;
        self.reward.merge(next.reward);
        self.unlearned.merge(next.unlearned);
        self
    }
}

impl fmt::Display for Learning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table =
            |(title, rows): (String, Rows)| format!("{}\n{}", printable(&title), plain_table(&rows, 1));
        f.write_str(self.tables().into_iter().map(table).collect::<Vec<_>>().join("\n\n").trim_end())
    }
}
