//! The inputs of a stored decision, written as those of a test case.

use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};

use crate::data::value::Heap;
use crate::engine::HistoryKey;
use crate::engine::store::{Range, Store, Stored, parse};
use crate::policy::history::Entry;
use crate::policy::{Phase, Policy, State};

const DECISION_KEYS: [&str; 4] = ["time", "choice", "confidence", "then"];
const OUTCOME_KEYS: [&str; 5] = ["outcome", "used", "reward", "attempts", "then_rewards"];

/// The state, the time, the counters and the history that a line's decision had, as far as `policy` reads them.
pub(crate) fn case_of_line(store: &mut dyn Store, policy: &Policy, line: &Json) -> Stored<Json> {
    let (state, sequence) = (line["state"].to_string(), line["sequence"].as_u64().unwrap_or(0));
    let (key, mut history) =
        (HistoryKey { session: line["session"].as_str(), state: Some(&state) }, Map::new());
    let mut views = Vec::from_iter(policy.all_views().filter(|view| view.is_read[Phase::Decision as usize]));
    // Inner policies may have views of the same name, and the longest serves them all.
    views.sort_by_key(|view| view.bound);
    for (view, key) in views.into_iter().filter_map(|view| Some((view, key.for_view(view)?))) {
        let (key, after) =
            if key.is_empty() { (None, line["epoch"].as_u64().unwrap_or(0)) } else { (Some(&*key), 0) };
        let range = Range { policy: policy.name(), key, after, through: sequence.saturating_sub(1) };
        let rows = store.latest(&range, view.bound)?;
        let entries = rows.iter().map(|row| Ok(entry(policy, &parse(&row.line)?, sequence)));
        let mut entries = entries.collect::<Stored<Vec<_>>>()?;
        entries.retain(|entry| is_readable(policy, entry));
        history.extend((!entries.is_empty()).then(|| (view.name.clone(), entries.into())));
    }
    let mut counters = line["counters"].as_object().cloned().unwrap_or_default();
    counters.retain(|name, _| policy.counter(name).is_some());
    let mut case = json!({"state": line["state"], "time": line["time"]});
    for (key, values) in [("counters", counters), ("history", history)] {
        if !values.is_empty() {
            case[key] = values.into();
        }
    }
    Ok(case)
}

/// History leaves out what a baseline or an earlier version decided with other options or another schema. A test case
/// would be refused for holding it.
fn is_readable(policy: &Policy, written: &Json) -> bool {
    let entry = Entry::from_line(written, 0);
    let is_valid = |state: &RawValue| policy.read_json(state.get(), &mut State::blank(0.0)).is_ok();
    policy.layout().option(&entry, entry.used.as_deref(), &mut Heap::default()).is_some()
        && entry.state.as_deref().is_none_or(is_valid)
}

/// An earlier line as the decision with this sequence number saw it, without outcomes and amendments that came later.
fn entry(policy: &Policy, line: &Json, sequence: u64) -> Json {
    let is_later = |number: &Json| number.as_u64().is_none_or(|it| it > sequence);
    let mut keys = Vec::from(DECISION_KEYS);
    // A masked state may not suit the schema. The entry then has the case's.
    keys.extend(line.get("masked").is_none().then_some("state"));
    keys.extend(policy.layout().has_offers.then_some("option"));
    keys.extend(OUTCOME_KEYS.into_iter().filter(|_| !is_later(&line["outcome_sequence"])));
    let mut entry = Json::from_iter(
        keys.into_iter().filter(|key| !line[key].is_null()).map(|key| (key, line[key].clone())),
    );
    for attempt in entry.get_mut("attempts").and_then(Json::as_array_mut).into_iter().flatten() {
        *attempt = Json::from_iter(["option", "outcome", "reward"].map(|key| (key, attempt[key].take())));
    }
    let superseded =
        line["superseded"].as_array().and_then(|all| all.iter().find(|old| is_later(&old["until"])));
    if let Some(old) = superseded.filter(|_| entry.get("outcome").is_some()) {
        let restore = |last: &mut Json| ["outcome", "reward"].map(|key| last[key] = old[key].clone());
        restore(&mut entry);
        entry.get_mut("attempts").and_then(|all| all.as_array_mut()?.last_mut()).map(restore);
        entry["then_rewards"] = old["then_rewards"].clone();
    }
    entry
}
