//! Writes down what a decision read from its learner, for the journal and for explanations.

use super::decision::Decision;
use super::estimates::Estimate;
use super::learned::input_value;
use super::state::State;
use super::{Step, ranking};
use crate::data::value::{Value, View};
use crate::lang::runtime::Input;
use crate::policy::learner::Learner;
use crate::policy::learning::{Belief, Beliefs, Evidence, Exploration, Inputs, Model, Scores};

/// Evidence names at most this many inputs.
const MOST_MATTERED: usize = 3;

/// Which options a record of beliefs covers.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::policy) enum Detail {
    /// Those that a replay needs, with the evidence for the choice and the leader.
    Journal,
    Full,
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
    pub(crate) fn journal_beliefs(&self, state: &State) -> Step<Vec<Option<Beliefs>>> {
        let Some(policy) = self.policy.as_ref().filter(|policy| policy.learns()) else {
            return Ok(Vec::new());
        };
        let mut all = vec![policy.live_learner().and_then(|_| self.beliefs(state, Detail::Journal))];
        if let Some((inner, (_, state))) = self.then().zip(self.inner_inputs(state)?) {
            all.extend(inner.journal_beliefs(&state)?);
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
        // Under softmax, every option's score has a part in the draw.
        let explore = self.decision.policy.as_ref().and_then(|policy| policy.explore.as_ref());
        let needs_all = detail == Detail::Full || explore.is_some_and(|it| it.softmax.is_some());
        let Some(top) = self.decision.top().filter(|_| !needs_all) else {
            return self.decision.order().to_vec();
        };
        let mut kept = ranking::order(&eval.standings, verdict.choice, top.saturating_add(2));
        let weights = verdict.estimates.weights(&eval.standings).unwrap_or_default();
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
