//! The limits of counters. A policy declares none: its rules compare counters with any expression. So a limit is found
//! by deciding again with other values of one counter, until a rule steps in.

use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::flips::{MOST_OPERATIONS, OPERATIONS_PER_DECISION};
use crate::diagnostic::rounded;
use crate::policy::counters::CounterValues;
use crate::policy::{Decision, Policy, State};

/// A counter that is keyed by the option is shown for this many of the best options, and as many others that aren't at 0.
const MOST_OPTIONS: usize = 6;
/// The powers of ten that are tried as a counter's value.
const POWERS: std::ops::RangeInclusive<i32> = -3..=12;

/// A value that a decision read from a counter, and its limit if one was found.
#[derive(Serialize)]
pub(super) struct CounterLimit<'a> {
    name: &'a str,
    /// Set for a counter that is keyed by the option.
    option: Option<&'a str>,
    value: f64,
    /// The value at which `rule` steps in, with the state and the other counters as they are.
    limit: Option<f64>,
    rule: Option<String>,
}

/// Names the rule that holds a decision back, if one does.
type Obstacle<'a> = &'a dyn Fn(&Decision) -> Option<String>;

struct Search<'a> {
    policy: &'a Policy,
    values: &'a CounterValues,
    state: State,
    decision: Decision,
    operations: usize,
}

impl Policy {
    /// A limit is where a rule starts to veto the option: the counter's own, or else the leading one. If no value has
    /// that option vetoed, it is where a rule fires that doesn't at 0.
    pub(super) fn counter_limits<'a>(&self, state: &State, decision: &'a Decision) -> Vec<CounterLimit<'a>> {
        let (values, mut limits) = (decision.counters(), Vec::new());
        let mut search = Search {
            policy: self,
            values,
            state: state.clone(),
            decision: Decision::default(),
            operations: 0,
        };
        let mut leaders: Vec<&str> = decision.ranking().take(MOST_OPTIONS).map(|it| it.id).collect();
        leaders.dedup();
        for (name, read) in &values.0 {
            let is_per_option = self.counter(name).is_some_and(|counter| counter.info.is_per_option);
            // An option that its counter has vetoed may be far down the ranking.
            let counted = read.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            let counted = counted.filter(|id| !leaders.contains(id)).take(MOST_OPTIONS);
            let ids = leaders.iter().copied().chain(counted);
            let options = if is_per_option { ids.map(Some).collect() } else { vec![None] };
            for option in options {
                let value = option.and_then(|id| read.get(id)).unwrap_or(read).as_f64().unwrap_or(0.0);
                let (limit, rule) = search.limit((name, option), option.or(leaders.first().copied())).unzip();
                limits.push(CounterLimit { name, option, value, limit, rule });
            }
        }
        limits
    }
}

impl Search<'_> {
    fn limit(&mut self, counter: (&str, Option<&str>), subject: Option<&str>) -> Option<(f64, String)> {
        let veto = |decision: &Decision| {
            decision.full_ranking().find(|it| Some(it.id) == subject)?.vetoed_by.map(str::to_owned)
        };
        let at_zero = self.decide(counter, 0.0)?;
        let (is_vetoed, usual) =
            (veto(at_zero).is_some(), Vec::from_iter(at_zero.fired().map(str::to_owned)));
        let new_rule = |decision: &Decision| {
            decision.fired().find(|name| usual.iter().all(|it| it != name)).map(str::to_owned)
        };
        let by_veto = if is_vetoed { None } else { self.least(counter, &veto) };
        by_veto.or_else(|| self.least(counter, &new_rule))
    }

    /// The least value, to six digits, at which there is an obstacle.
    fn least(&mut self, counter: (&str, Option<&str>), obstacle: Obstacle<'_>) -> Option<(f64, String)> {
        let mut below = 0.0;
        let (mut above, mut rule) = POWERS.map(|power| rounded(10_f64.powi(power))).find_map(|value| {
            let rule = self.decide(counter, value).and_then(obstacle);
            below = if rule.is_none() { value } else { below };
            Some((value, rule?))
        })?;
        if below == 0.0 {
            return Some((0.0, rule));
        }
        while let Some(middle) = Some(rounded(below.midpoint(above))).filter(|it| below < *it && *it < above)
        {
            match obstacle(self.decide(counter, middle)?) {
                Some(name) => (above, rule) = (middle, name),
                None => below = middle,
            }
        }
        // A rule that tests `> 500` ends between 500 and 500.001, and the shorter is what its author wrote.
        Some((if below.to_string().len() < above.to_string().len() { below } else { above }, rule))
    }

    /// Decides with another value of one counter. `None` after a fault, or when the search has run for too long.
    fn decide(&mut self, (name, option): (&str, Option<&str>), value: f64) -> Option<&Decision> {
        if self.operations >= MOST_OPERATIONS {
            return None;
        }
        let mut values = self.values.clone();
        match (option, values.0.get_mut(name)?) {
            (Some(id), Json::Object(by_id)) => drop(by_id.insert(id.to_owned(), value.into())),
            (Some(id), all) => *all = json!({id: value}),
            (None, all) => *all = value.into(),
        }
        self.state.set_counters(Some(values));
        let result = self.policy.decide_reading(&self.state, &mut self.decision, None);
        self.operations += OPERATIONS_PER_DECISION + self.decision.arena.operations();
        (result.is_ok() && self.decision.error().is_none()).then_some(&self.decision)
    }
}
