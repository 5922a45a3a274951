//! The `learned` step, which comes between the scorers and the rules.

use std::sync::LazyLock;

use super::Step;
use super::estimates::{Estimate, Estimates};
use super::evaluation::Evaluation;
use super::state::State;
use crate::data::value::Value;
use crate::lang::runtime::{Change, EvalState, Input};
use crate::policy::config::file::Combine;
use crate::policy::learner::Learner;
use crate::policy::learning::{Beliefs, Exploration, Learned, Model};

static BLANK: LazyLock<Model> = LazyLock::new(Model::default);

pub(super) fn input_value(input: Input, slots: &[Value], eval: &EvalState, option: usize) -> Value {
    let found = match input {
        Input::Slot(slot) => slots.get(slot).copied(),
        Input::OptionFeature(row) => eval.features.get(eval.feature_at(row, option)).copied(),
        _ => eval.option(option).map(|option| option.record),
    };
    found.unwrap_or_default()
}

impl Learner {
    /// The model that decides for a state, and whether it explores. `Err` holds recorded beliefs.
    pub(super) fn model<'a>(&'a self, state: &'a State) -> Result<(&'a Model, bool), &'a Beliefs> {
        match (&self.fixed, &state.learned) {
            (Some(fixed), _) => Ok((fixed, false)),
            (None, Some(Learned::Model { model, explores })) => Ok((model, *explores)),
            (None, Some(Learned::Recorded(beliefs))) => Err(beliefs),
            (None, None) => Ok((&BLANK, true)),
        }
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
