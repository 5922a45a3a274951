//! Explains why a given option wasn't chosen, and what would get it chosen.

use std::collections::BTreeMap;

use super::explanation::{Explanation, WhyNot};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::table::brief;
use crate::lang::runtime::Change;
use crate::policy::config::file::Select;
use crate::policy::{Policy, State};

const MOST_GAPS: usize = 5;

impl Policy {
    /// Returns an explanation with its flips and, if `why_not` names an option, the reasons that it wasn't chosen.
    pub(crate) fn explain_fully(
        &self,
        state: &State,
        why_not: Option<&str>,
    ) -> Result<Explanation, Diagnostic> {
        why_not.map(|id| self.check_id(id)).transpose()?;
        let with_counters = self.with_memory_counters(state);
        let state = with_counters.as_ref().unwrap_or(state);
        let mut explanation = Explanation::record(&self.0, state, true)?;
        self.add_flips(state, &mut explanation)?;
        if let Some(id) = why_not {
            let is_chosen = explanation.decision.choice() == Some(id);
            let flips =
                if is_chosen { Vec::new() } else { self.flips_to(state, &|choice| choice == Some(id)) };
            explanation.why_not =
                Some(WhyNot { option: id.to_owned(), obstacles: explanation.obstacles(id), flips });
        }
        Ok(explanation)
    }

    /// An inner policy's flips are those of its own choice, as if it would be asked whatever changed.
    fn add_flips(&self, state: &State, explanation: &mut Explanation) -> Result<(), Diagnostic> {
        explanation.flips = Some(self.flips_to(state, &|choice| choice != explanation.decision.choice()));
        match explanation.decision.inner_inputs(state)?.zip(explanation.then.as_deref_mut()) {
            Some(((inner, state), then)) => inner.add_flips(&state, then),
            None => Ok(()),
        }
    }
}

impl Explanation {
    pub(super) fn obstacles(&self, id: &str) -> Vec<String> {
        let (decision, verdict) = (&self.decision, &self.decision.verdict);
        let option = match self.decision.order().iter().copied().find(|option| decision.id(*option) == id) {
            Some(option) if verdict.choice == Some(option) => {
                return vec!["nothing: it was chosen".to_owned()];
            }
            _ if verdict.fault.is_some() => return vec![self.summary()],
            Some(option) => option,
            None => return vec!["it wasn't offered".to_owned()],
        };
        let by_rule = |actor: usize, verb: String| {
            let trace = self
                .recording
                .conditions
                .iter()
                .filter(|it| it.actor == actor && it.held)
                .min_by_key(|it| it.option != Some(option));
            let clause = trace.and_then(|it| it.clause.as_ref()).map(|clause| format!(", because {clause}"));
            format!("the {} {verb}{}", self.policy.actor(actor).title(), clause.unwrap_or_default())
        };
        let vetoes = self.steps.iter().filter(|step| step.option == option && step.change == Change::Vetoed);
        let mut found: Vec<String> = vetoes.map(|step| by_rule(step.actor, "vetoes it".to_owned())).collect();
        found.extend(
            verdict
                .forced_by
                .map(|rule| by_rule(rule, format!("forces {}", decision.choice().unwrap_or_default()))),
        );
        let Some(leader) = verdict.leader.filter(|leader| *leader != option) else {
            found.extend(found.is_empty().then(|| "it leads, but exploration drew another".to_owned()));
            return found;
        };
        let (name, gap) = (
            decision.id(leader),
            decision.eval.standings[leader].score - decision.eval.standings[option].score,
        );
        if (self.policy.select == Select::First || gap == 0.0) && leader < option {
            found.push(format!(
                "{name} comes before it{}",
                if self.policy.select == Select::Best { ", and ties with it" } else { "" }
            ));
        } else if gap > 0.0 && self.policy.select == Select::Best {
            found.push(format!("it is {} behind {name}", brief(gap)));
            let gaps = self.gains(Some(leader), Some(option)).into_iter().take(MOST_GAPS);
            found.extend(gaps.map(|(actor, gain)| {
                format!("the {} favours {name} by {}", self.policy.actor(actor).title(), brief(gain))
            }));
        }
        found
    }

    /// Returns the scorers and rules that raised `favoured` relative to `other`, and by how much, largest first.
    pub(in crate::policy) fn gains(
        &self,
        favoured: Option<usize>,
        other: Option<usize>,
    ) -> Vec<(usize, f64)> {
        let (mut scores, mut gains) = ([self.decision.eval.start().score; 2], BTreeMap::<usize, f64>::new());
        for step in &self.steps {
            if let Some(side) = [favoured, other].iter().position(|option| *option == Some(step.option)) {
                let change = step.score - std::mem::replace(&mut scores[side], step.score);
                *gains.entry(step.actor).or_default() += if side == 0 { change } else { -change };
            }
        }
        let mut gains: Vec<(usize, f64)> = gains.into_iter().filter(|(_, gain)| *gain > 0.0).collect();
        gains.sort_by(|left, right| right.1.total_cmp(&left.1));
        gains
    }
}
