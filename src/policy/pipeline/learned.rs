//! The `learned` step, which comes between the scorers and the rules, and the record of what it read.

use std::sync::LazyLock;

use super::decision::{Decision, Verdict};
use super::evaluation::Evaluation;
use super::state::State;
use super::{Step, ranking};
use crate::data::value::{Value, View};
use crate::lang::runtime::{Change, EvalState, Input, Standing};
use crate::policy::config::file::Combine;
use crate::policy::learner::Learner;
use crate::policy::learning::{Belief, Beliefs, Evidence, Exploration, Inputs, Learned, Model, Scores};

/// Evidence names at most this many inputs.
const MOST_MATTERED: usize = 3;

static BLANK: LazyLock<Model> = LazyLock::new(Model::default);

/// What the learner made of a decision's options.
#[derive(Default)]
pub(in crate::policy) struct Estimates {
    /// One for each option. Empty unless the step has run.
    pub options: Vec<Estimate>,
    pub exploration: Option<Exploration>,
    /// The levels of the inputs that all options share, and then each option's own.
    levels: Vec<u32>,
    name: String,
}

#[derive(Clone, Copy, Default)]
pub(in crate::policy) struct Estimate {
    /// What the scorers gave.
    score: f64,
    amount: f32,
    pub spread: f32,
}

/// Which options a record of beliefs covers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// Those that a replay needs, with the evidence for the choice and the leader.
    Journal,
    Full,
}

fn input_value(input: Input, slots: &[Value], eval: &EvalState, option: usize) -> Value {
    let found = match input {
        Input::Slot(slot) => slots.get(slot).copied(),
        Input::OptionFeature(row) => eval.features.get(eval.feature_at(row, option)).copied(),
        _ => eval.option(option).map(|option| option.record),
    };
    found.unwrap_or_default()
}

impl Learner {
    /// The model that decides for a state, and whether it explores. `Err` holds recorded beliefs.
    fn model<'a>(&'a self, state: &'a State) -> Result<(&'a Model, bool), &'a Beliefs> {
        match (&self.fixed, &state.learned) {
            (Some(fixed), _) => Ok((fixed, false)),
            (None, Some(Learned::Model { model, explores })) => Ok((model, *explores)),
            (None, Some(Learned::Recorded(beliefs))) => Err(beliefs),
            (None, None) => Ok((&BLANK, true)),
        }
    }
}

impl Estimates {
    fn mean_score(&self) -> f64 {
        self.options.iter().map(|it| it.score / self.options.len() as f64).sum()
    }

    fn levels_of(&self, option: usize) -> &[u32] {
        let width = self.levels.len() / (1 + self.options.len());
        &self.levels[(1 + option) * width..][..width]
    }
}

impl Evaluation<'_> {
    /// Adds what has been learned to each option's score.
    #[inline(never)]
    pub(super) fn add_learned(&mut self) -> Step {
        let Some(learner) = &self.policy.learner else { return Ok(()) };
        let scored =
            self.frame.eval.standings.iter().map(|it| Estimate { score: it.score, ..Estimate::default() });
        self.verdict.estimates.options.extend(scored);
        match learner.model(self.state) {
            Ok((model, explores)) => {
                let exploration = Exploration { factor: learner.exploration, ..model.exploration };
                self.verdict.estimates.exploration = explores.then_some(exploration);
                self.estimate(learner, model);
            }
            Err(beliefs) => self.restore(beliefs),
        }
        self.frame.eval.actor = self.policy.learned_actor();
        for (option, estimate) in self.verdict.estimates.options.iter().enumerate() {
            let added = self.frame.eval.change(option, Change::Added(estimate.amount.into()));
            added.map_err(|error| learner.info.annotate(error.into()))?;
        }
        Ok(())
    }

    /// The amounts add up to 0, so that scores stay at the level that the policy's rules and reviews were written for.
    fn estimate(&mut self, learner: &Learner, model: &Model) {
        let (view, slots, eval) = (self.frame.heaps.view(), &*self.frame.slots, &*self.frame.eval);
        let mean_score = self.verdict.estimates.mean_score();
        let Estimates { options, levels, name, .. } = &mut self.verdict.estimates;
        levels.clear();
        if model.is_blank() {
            return;
        }
        let mut read = |levels: &mut [u32], is_per_option: bool, option: usize| {
            for source in learner.sources.iter().filter(|source| source.is_per_option() == is_per_option) {
                let value = input_value(source.input, slots, eval, option);
                source.read(view, value, name, &mut |name, value| model.set_input(levels, name, value));
            }
        };
        levels.extend(model.no_levels());
        read(levels, false, 0);
        let (width, deviation) = (levels.len(), f64::from(model.exploration.deviation));
        let (has_option_inputs, count, mut mean) = (model.has_option_inputs(), options.len() as f64, 0.0);
        for (option, estimate) in options.iter_mut().enumerate() {
            levels.extend_from_within(..width);
            let own = &mut levels[(1 + option) * width..];
            model.set_option(own, view.text(eval.id(option)));
            if has_option_inputs {
                read(own, true, option);
            }
            let above_mean = estimate.score - mean_score;
            let advantage = model.advantage(own, above_mean);
            estimate.amount = Exploration::round(deviation * advantage.mean - above_mean);
            estimate.spread = Exploration::round(deviation * advantage.variance.sqrt());
            mean += f64::from(estimate.amount) / count;
        }
        // A product's scores can't be negative, or a rule that scales one down would raise it.
        if self.policy.combine == Combine::Product {
            mean = options.iter().map(|it| it.score + f64::from(it.amount)).fold(mean, f64::min);
        }
        options.iter_mut().for_each(|it| it.amount = Exploration::round(f64::from(it.amount) - mean));
    }

    fn restore(&mut self, beliefs: &Beliefs) {
        let (view, eval, estimates) =
            (self.frame.heaps.view(), &*self.frame.eval, &mut self.verdict.estimates);
        let found = beliefs.about((0..eval.standings.len()).map(|option| view.text(eval.id(option))));
        for (estimate, belief) in estimates.options.iter_mut().zip(found) {
            (estimate.amount, estimate.spread) =
                belief.map_or((beliefs.rest.unwrap_or(0.0), 0.0), |it| (it.amount, it.spread));
        }
        estimates.exploration = beliefs.exploration;
    }
}

/// A decision that has just been made, with the model and the state that it was made from.
struct Reader<'a> {
    decision: &'a Decision,
    learner: &'a Learner,
    model: &'a Model,
    view: View<'a>,
}

impl Decision {
    /// What it read from its policy's learner. `state` must still be as it was given. `None` without a `learned` step.
    pub(in crate::policy) fn beliefs(&self, state: &State, detail: Detail) -> Option<Beliefs> {
        let learner =
            self.policy.as_ref()?.learner.as_ref().filter(|_| !self.verdict.estimates.options.is_empty())?;
        Some(match learner.model(state) {
            Ok((model, _)) => {
                let view = View { borrowed: &state.heaps, ..self.view()? };
                Reader { decision: self, learner, model, view }.beliefs(detail)
            }
            Err(recorded) => recorded.clone(),
        })
    }

    /// The beliefs of this decision and of each one inside it, for the policies that learn.
    pub(crate) fn all_beliefs(&self, state: &State, detail: Detail) -> Step<Vec<Option<Beliefs>>> {
        let Some(policy) = self.policy.as_ref().filter(|policy| policy.learns()) else {
            return Ok(Vec::new());
        };
        let mut all = vec![policy.memory().and_then(|_| self.beliefs(state, detail))];
        if let Some((inner, (_, state))) = self.then().zip(self.inner_inputs(state)?) {
            all.extend(inner.all_beliefs(&state, detail)?);
        }
        Ok(all)
    }
}

#[cfg(feature = "cli")]
impl crate::policy::Policy {
    /// The inputs and the scores that it has for a state, at each level of a decision that may be another policy's.
    pub(crate) fn unlearned_beliefs(
        &self,
        mut state: State,
        entry: &crate::policy::history::Entry,
    ) -> Step<Vec<Option<Beliefs>>> {
        let mut decision = Decision::default();
        state.learned = None;
        self.decide_reading(&state, &mut decision, None)?;
        let mut all = vec![decision.beliefs(&state, Detail::Full)];
        if let Some((id, inner)) = entry.choice.as_deref().and_then(|id| Some((id, self.inner(id)?)))
            && let Some(entry) = entry.inner()
        {
            all.extend(inner.unlearned_beliefs(state.for_inner(id, inner)?, &entry)?);
        }
        Ok(all)
    }
}

impl Reader<'_> {
    fn beliefs(&self, detail: Detail) -> Beliefs {
        let Decision { verdict, eval, .. } = self.decision;
        let (estimates, kept) = (&verdict.estimates, self.kept(detail));
        let mean = estimates.mean_score();
        let unlearned_scores = (eval.standings.iter().zip(&estimates.options).enumerate())
            .filter(|(_, (standing, _))| standing.is_eligible())
            .map(|(option, (standing, it))| (option, standing.score - f64::from(it.amount), it.amount.abs()));
        // Taking an amount out again can leave a rounding error, which is no preference.
        let is_above = |left: (usize, f64, f32), right: (usize, f64, f32)| {
            left.1 - right.1 > 1e-9 * f64::from(left.2 + right.2)
        };
        let best =
            unlearned_scores.clone().reduce(|best, next| if is_above(next, best) { next } else { best });
        let differ = unlearned_scores.clone().any(|other| best.is_some_and(|best| is_above(best, other)));
        let unlearned = if verdict.forced_by.is_some() { verdict.choice } else { best.map(|best| best.0) };

        let scores = estimates.options.iter().map(|it| it.score);
        let (low, high) =
            (scores.clone().fold(f64::INFINITY, f64::min), scores.fold(f64::NEG_INFINITY, f64::max));
        let count = estimates.options.len() as f64;
        let lead = if high > low { ((high - mean) * count / (count - 1.0)).min(f64::MAX) } else { 0.0 };
        let expected = |option: Option<usize>| {
            let (levels, score) = (estimates.levels_of(option?), estimates.options[option?].score);
            self.model.expected_reward(levels, score, mean).map(Exploration::round)
        };
        let mut amounts = Vec::from_iter(estimates.options.iter().map(|it| Some(it.amount)));
        kept.iter().for_each(|option| amounts[*option] = None);
        let means = self.mean_parts();
        Beliefs {
            outcomes: self.model.total_outcomes(),
            exploration: estimates.exploration,
            inputs: self.inputs(None),
            scores: Scores { mean, lead, differ },
            unlearned: unlearned.map(|option| self.decision.id(option).to_owned()),
            expected: expected(verdict.choice).zip(expected(unlearned)).map(<[f32; 2]>::from),
            options: kept.into_iter().map(|option| self.belief(option, detail, &means)).collect(),
            rest: amounts.into_iter().flatten().reduce(f32::min),
        }
    }

    /// The options to record, the choice first. A replay needs the runner-up too, for the margin.
    fn kept(&self, detail: Detail) -> Vec<usize> {
        let Decision { verdict, eval, .. } = self.decision;
        let Some(top) = self.decision.top().filter(|_| detail == Detail::Journal) else {
            return self.decision.order().to_vec();
        };
        let mut kept = ranking::order(&eval.standings, verdict.choice, top.saturating_add(2));
        let weights = self.decision.verdict.learned_weights(&eval.standings).unwrap_or_default();
        let drawn = Vec::from_iter(
            weights.into_iter().filter(|(option, weight)| *weight > 0.0 && !kept.contains(option)),
        );
        kept.extend(drawn.into_iter().map(|(option, _)| option));
        kept
    }

    /// The inputs that all options share, or else those of one option.
    fn inputs(&self, option: Option<usize>) -> Inputs {
        let (Decision { slots, eval, .. }, mut inputs) = (self.decision, Inputs::new());
        let is_listed = || match option.map(|option| eval.id(option)) {
            Some(Value::Symbol(id)) => eval.option_table.only_position(id).is_some(),
            _ => false,
        };
        for source in self.learner.sources.iter().filter(|source| source.is_per_option() == option.is_some())
        {
            if source.input != Input::Option || !is_listed() {
                source.read_into(
                    self.view,
                    input_value(source.input, slots, eval, option.unwrap_or(0)),
                    &mut inputs,
                );
            }
        }
        inputs
    }

    /// What each input adds to the options on average.
    fn mean_parts(&self) -> Vec<f64> {
        let estimates = &self.decision.verdict.estimates;
        let (count, mut means) = (estimates.options.len(), vec![0.0; estimates.levels_of(0).len()]);
        for option in 0..count {
            self.model
                .each_part(estimates.levels_of(option), |column, part| means[column] += part / count as f64);
        }
        means
    }

    fn belief(&self, option: usize, detail: Detail, mean_parts: &[f64]) -> Belief {
        let verdict = &self.decision.verdict;
        let (Estimate { score, amount, spread }, levels) =
            (verdict.estimates.options[option], verdict.estimates.levels_of(option));
        let mut mattered = Vec::new();
        if detail == Detail::Full || [verdict.choice, verdict.leader].contains(&Some(option)) {
            let mut parts = Vec::from_iter(mean_parts.iter().map(|mean| -mean).enumerate());
            self.model.each_part(levels, |column, part| parts[column].1 += part);
            parts.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
            // A hundredth of a standard deviation of the reward is too little to name.
            let named = parts.into_iter().take(MOST_MATTERED).filter(|(_, part)| part.abs() >= 0.01);
            let in_scores =
                |part: f64| Exploration::round(part * f64::from(self.model.exploration.deviation));
            mattered.extend(
                named.map(|(column, part)| (self.model.input_name(column).to_owned(), in_scores(part))),
            );
        }
        let certain = f64::from(verdict.choice == Some(option));
        Belief {
            id: self.decision.id(option).to_owned(),
            position: option,
            score,
            amount,
            spread,
            probability: Exploration::round(verdict.probabilities.get(option).copied().unwrap_or(certain)),
            inputs: self.inputs(Some(option)),
            evidence: Evidence { outcomes: self.model.outcomes_of(levels), mattered },
        }
    }
}

impl Verdict {
    /// Each eligible option with a number in proportion to its chance. `None` unless the learner explores.
    pub(super) fn learned_weights(&self, standings: &[Standing]) -> Option<Vec<(usize, f64)>> {
        let exploration = self.estimates.exploration.filter(|_| !self.estimates.options.is_empty())?;
        let eligible =
            standings.iter().zip(&self.estimates.options).enumerate().filter(|(_, it)| it.0.is_eligible());
        let weights =
            exploration.weights(&Vec::from_iter(eligible.clone().map(|(_, it)| (it.0.score, it.1.spread))));
        Some(eligible.map(|(option, _)| option).zip(weights).collect())
    }
}
