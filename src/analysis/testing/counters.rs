//! The values of counters in tests: those that a case sets, and those that are generated.

use fastrand::Rng;
use serde_json::{Map, Value as Json};

use crate::data::document::{Node, Part};
use crate::data::schema::Hints;
use crate::diagnostic::{Diagnostic, abridge, suggest};
use crate::policy::Policy;
use crate::policy::counters::CounterValues;

/// A counter that is keyed by the option gets a value of its own for up to this many options.
const MOST_VARIED: usize = 8;

/// Reads a case's `counters`.
pub(super) fn read(policy: &Policy, written: &Node) -> Result<CounterValues, Diagnostic> {
    let values = written.json().as_object().cloned().unwrap_or_default();
    for (name, value) in &values {
        let (place, names) = (written.child(name), policy.counters().iter().map(|it| &*it.info.name));
        let counter = policy.counter(name).ok_or_else(|| {
            let error = Diagnostic::error("unknown-name", format!("there is no counter `{}`", abridge(name)));
            error.at(&place.span(Part::Key)).with_optional_hint(suggest(name, names))
        })?;
        if value.is_object() && !counter.info.is_per_option {
            let error =
                place.error("schema", format!("the {} isn't keyed by the option", counter.info.title()));
            return Err(error.with_hint("give one number: its value for the key of this case's state"));
        }
        for id in value.as_object().into_iter().flat_map(Map::keys) {
            policy.check_id(id).map_err(|unknown| unknown.at(&place.child(id).span(Part::Key)))?;
        }
    }
    Ok(CounterValues(values))
}

fn gather_numbers(json: &Json, numbers: &mut Vec<f64>) {
    match json {
        Json::Array(items) => items.iter().for_each(|item| gather_numbers(item, numbers)),
        Json::Object(fields) => fields.values().for_each(|field| gather_numbers(field, numbers)),
        other => numbers.extend(other.as_f64()),
    }
}

/// Draws values at and around the likely limits: the constants that a counter is compared with, and the
/// numbers in the state and the params.
pub(super) fn sample(policy: &Policy, state: &Json, hints: &Hints, random: &mut Rng) -> Map<String, Json> {
    let (mut numbers, mut values) = (Vec::new(), Map::new());
    for counter in policy.counters() {
        if numbers.is_empty() {
            [state, policy.params()].into_iter().for_each(|json| gather_numbers(json, &mut numbers));
            numbers.push(1.0);
        }
        let name = &counter.info.name;
        let compared = hints.get(&vec!["counters".to_owned(), name.clone()]).into_iter().flatten();
        let compared: Vec<f64> = compared.filter_map(Json::as_f64).collect();
        let draw = |random: &mut Rng| {
            let limits = if compared.is_empty() || random.u8(..4) == 0 { &numbers } else { &compared };
            let limit = limits[random.usize(..limits.len())];
            let near = [limit, limit - 1.0, limit + 1.0, limit * 0.999, limit * 0.5, limit * 2.0];
            // Most counters stay at 0, so that one limit doesn't hide every other rule.
            Json::from(near.get(random.usize(..near.len() * 3)).map_or(0.0, |value| value.max(0.0)))
        };
        let ids =
            if counter.info.is_per_option && random.u8(..4) > 0 { policy.option_ids() } else { Vec::new() };
        let by_option =
            random.choose_multiple(ids, MOST_VARIED).into_iter().map(|id| (id.to_owned(), draw(random)));
        let by_option: Map<String, Json> = by_option.filter(|(_, value)| *value != 0.0).collect();
        let value = if by_option.is_empty() { draw(random) } else { by_option.into() };
        values.extend((value != 0.0).then(|| (name.clone(), value)));
    }
    values
}
