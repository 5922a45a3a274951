//! Finding a stored decision, and making it again under the policy that made it.

use serde_json::Value as Json;

use super::{Deciders, Timeline, parse};
use crate::diagnostic::{Diagnostic, Error, abridge};
use crate::document::{self, Path};
use crate::history::{Entry, Moment};
use crate::policy::{Explanation, Phase, Policy, Recipe, State, reads_any};
use crate::store::{Range, Store, Stored};

/// The decision's line in the log.
pub(super) fn find(store: &mut dyn Store, id: &str) -> Stored<String> {
    let tag = store.get("tag")?.unwrap_or_default();
    let sequence = id
        .rsplit('-')
        .next()
        .and_then(|number| number.parse::<u64>().ok())
        .filter(|it| id == format!("{tag}-{it}"));
    let rows = sequence.map(|sequence| store.next(None, sequence.saturating_sub(1), 1)).transpose()?;
    rows.into_iter().flatten().find(|row| Some(row.sequence) == sequence).map(|row| row.line).ok_or_else(
        || {
            let hint = sequence.map_or(
                "an id is what `decide --store` printed, with this same store",
                |_| "it may have expired",
            );
            Diagnostic::error(
                "unknown-id",
                format!("the store has no decision with the id `{}`", abridge(id)),
            )
            .with_hint(hint)
        },
    )
}

/// The state of a logged decision, with the history that it had, for the policy that is to decide it.
///
/// The error's code is `unreplayable` where something that the policy reads was masked or has expired.
pub(crate) fn state_of(
    line: &Json,
    entry: &Entry,
    first_sequence: u64,
    timeline: &mut Timeline,
) -> Result<(Policy, State), Error> {
    let rolled_back = line["rolled_back"] == true && timeline.deciders.baseline().is_some();
    let policy = timeline.deciders.get(rolled_back).clone();
    let reads = policy.reads(Phase::Decision);
    let masked = line["masked"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let masked: Vec<Path> = masked.map(document::pointer_path).collect();
    let lost = |what: &str| {
        Err(Diagnostic::error("unreplayable", format!("the decision can't be made again: {what}")).into())
    };
    if reads_any(reads, &masked) {
        return lost("the policy reads a field that was masked");
    }
    if reads.touch(&["history"])
        && line["history_from"].as_u64().is_some_and(|oldest| oldest < first_sequence)
    {
        return lost("part of its history has expired");
    }
    let mut state = State::blank(entry.time);
    state.set_draw(line["seed"].as_u64().unwrap_or(0), entry.sequence);
    match (&entry.state, masked.is_empty()) {
        (Some(text), true) => policy.read_json(text.get(), &mut state)?,
        (None, true) => return lost("it has no state"),
        (text, false) => policy.read_masked(text.as_deref(), &masked, &mut state)?,
    }
    let before = entry.sequence.saturating_sub(1);
    let moment = Moment { epoch: line["epoch"].as_u64().unwrap_or(0), decisions: before, outcomes: before };
    state.remember(timeline.past((rolled_back, Phase::Decision), entry.into(), moment, None)?.heaps);
    Ok((policy, state))
}

/// The decision's line in the log, and its explanation.
pub(crate) fn explain(
    mut store: impl Store + 'static,
    id: &str,
    why_not: Option<&str>,
) -> Result<(Json, Explanation), Error> {
    let line: Json = parse(&find(&mut store, id)?)?;
    let (name, entry) = (line["name"].as_str().unwrap_or_default(), Entry::from_line(&line, 0));
    let first_sequence = store.next(Some(name), 0, 1)?.first().map_or(0, |row| row.sequence);
    let deciders = Deciders::new(&maker(&mut store, &line)?)?;
    let (policy, state) = state_of(&line, &entry, first_sequence, &mut Timeline::new(store, deciders, name))?;
    why_not.map(|id| policy.check_id(id)).transpose()?;
    Ok((line, policy.explain_fully(&state, why_not)?))
}

/// The policy that made the store's first decision that is still there, in its newest version,
/// unless it needs plugins.
pub(crate) fn latest_policy(store: &mut dyn Store) -> Result<Option<Policy>, Error> {
    let Some(first) = store.next(None, 0, 1)?.pop() else { return Ok(None) };
    let first: Json = parse(&first.line)?;
    let range =
        Range { policy: first["name"].as_str().unwrap_or_default(), key: None, after: 0, through: u64::MAX };
    match store.latest(&range, 1)?.pop().map(|last| maker(store, &parse(&last.line)?)).transpose() {
        Err(error) if error.diagnostics().iter().all(|found| found.code() == "plugin") => Ok(None),
        made => made,
    }
}

fn maker(store: &mut dyn Store, line: &Json) -> Result<Policy, Error> {
    let recipe = store.get(&format!("policy {}", line["policy"].as_str().unwrap_or_default()))?;
    parse::<Recipe>(&recipe.unwrap_or_default())?.make()
}
