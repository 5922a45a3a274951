//! A program that was written against the first release with format 2.

use std::path::Path;

use outweigh::{Backend, Decision, DecisionRecord, Error, Journal, Loader, OutcomeRecord, Policy, RequestContext};
use serde_json::json;

/// 2026-03-31T21:00:00Z, the time of the stored decisions.
const TIME: f64 = 1_774_990_800.0;

/// `store` is a copy of this release's.
pub fn run(policy_file: &Path, store: &Path) -> Result<(), Error> {
    let policy: Policy = Loader::new(policy_file).backend(Backend::Bytecode).load()?;
    assert_eq!(policy.backend(), Backend::Bytecode);
    let state = json!({"tenant": "acme", "words": 5000, "call": {"kind": "question"}});

    let mut journal = Journal::open(&policy, store)?;
    let context = RequestContext::session("s0").at(TIME).seeded(1).idempotency_key("new");
    let decided: DecisionRecord = journal.decide(&state, &context)?;
    assert_eq!(decided.decision.then().and_then(Decision::choice), Some("large"));
    assert_eq!((decided.decision.output("spent"), decided.decision.output("turn")), (Some(json!(11.0)), Some(json!(8))));
    assert_eq!(journal.decide(&state, &context)?.id, decided.id);
    let mut text = Vec::new();
    decided.decision.write_json(&mut text);
    assert!(text.starts_with(br#"{"choice":"bot""#));

    let id = decided.id.unwrap_or_default();
    let attempts = [("bot", json!({"solved": false})), ("person", json!({"solved": true}))];
    let recorded: OutcomeRecord = journal.record_attempts(&id, attempts)?;
    assert_eq!((recorded.reward, &*recorded.attempts[1].option), (Some(1.0), "person"));
    assert_eq!(journal.amend(&id, &json!({"rating": 2}))?.reward, Some(1.5));
    let spent = &journal.counters(Some(TIME))?[0];
    assert_eq!((&*spent.name, &spent.key, spent.value), ("spent", &json!("acme"), 13.25));
    assert_eq!(journal.set_counter("spent", "initech", 3.0)?, 0.0);

    let sources = [("policy.yaml", "{format: 2, name: demo, state: {}, options: [only]}")];
    assert_eq!(Loader::from_sources("policy.yaml", sources).load()?.decide(&json!({}))?.choice(), Some("only"));
    Ok(())
}
