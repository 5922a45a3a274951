//! Reads what a case gives a single decision: its state, time, seed, history and counters.

use serde_json::value::to_raw_value;

use super::case::TestCase;
use super::counters;
use crate::data::document::Node;
use crate::data::value::Heap;
use crate::diagnostic::{Diagnostic, Error, suggest};
use crate::policy::history::Entry;
use crate::policy::learning::Learned;
use crate::policy::{Policy, State};

pub(super) fn read_state(policy: &Policy, case: &TestCase) -> Result<State, Error> {
    let mut state = State::blank(case.time()?);
    state.set_draw(policy.draw_for_test(case.seed()));
    policy.read_node(&case.state(), &mut state)?;
    read_history(policy, case, &mut state)?;
    // A case tests what the author wrote, which exploring would hide.
    policy
        .learners()
        .iter()
        .for_each(|(path, _)| state.inner_mut(path).set_learned(Some(Learned::nothing())));
    state.set_counters(Some(counters::read(policy, &case.counters())?));
    Ok(state)
}

/// Reads a case's history into each view of the policy, and of those inside it.
fn read_history(policy: &Policy, case: &TestCase, state: &mut State) -> Result<(), Error> {
    let written = case.history();
    let names = || policy.all_views().map(|view| view.name.as_str());
    if let Some(unknown) =
        written.json().as_object().and_then(|all| all.keys().find(|key| names().all(|it| it != *key)))
    {
        let mistake = written.child(unknown).error("unknown-field", format!("there is no view `{unknown}`"));
        return Err(mistake.with_optional_hint(suggest(unknown, names())).into());
    }
    let entry = |(number, node): (usize, &Node)| -> Result<Entry, Error> {
        let state = if node.json().get("state").is_some() { node.child("state") } else { case.state() };
        policy.read_node(&state, &mut State::blank(0.0))?;
        if !node.json()["outcome"].is_null() {
            policy.check_outcome(&node.child("outcome"))?;
        }
        let entry = Entry { state: to_raw_value(state.json()).ok(), ..Entry::from_line(node.json(), number) };
        check_inner_choices(policy, node)?;
        let known =
            policy.layout().option(&entry, entry.used.as_deref(), &mut Heap::default()).map(|_| entry);
        Ok(known
            .ok_or_else(|| node.child("choice").error("unknown-option", "the policy has no such option"))?)
    };
    policy.give_history(state, |view| {
        let nodes =
            if written.json().is_object() { written.child(&view.name).items() } else { written.items() };
        nodes.iter().enumerate().map(entry).collect()
    })
}

/// Refuses a `then` in an entry of history that no inner policy could have decided, since views would leave it out.
fn check_inner_choices(policy: &Policy, entry: &Node) -> Result<(), Diagnostic> {
    let then = entry.child("then");
    if !policy.is_nesting() || then.json().is_null() {
        return Ok(());
    }
    let inner = entry.json()["choice"].as_str().and_then(|id| policy.inner(id));
    let inner = inner.ok_or_else(|| then.error("unknown-option", "this entry's choice asks no policy"))?;
    if let Some(id) = then.json()["choice"].as_str() {
        inner.check_id(id).map_err(|error| then.child("choice").annotate(error))?;
    }
    check_inner_choices(inner, &then)
}
