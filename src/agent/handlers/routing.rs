//! Answers with the model that a second policy, the router, picks.
//!
//! The agent's policy connects the two through its option's data: see "Routers" in `docs/agent.md`.

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::HandlerResult;
use super::calling::{Call, Rates, ask, user_message};
use crate::agent::{Effects, Failure, Task};
use crate::context::tokens_in;
use crate::data::schema::Type;
use crate::diagnostic::abridge;
use crate::policy::Policy;

/// The fields of the option that configure the action itself, and so aren't offered to the router.
const OWN_PARAMETERS: [&str; 8] =
    ["id", "estimate", "model", "rates", "max_tokens", "temperature", "system_prompt", "routing"];

#[derive(Deserialize)]
struct Parameters {
    routing: Option<Routing>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Routing {
    /// Fields that the router is always given. They replace facts of the same name.
    state: Option<Map<String, Json>>,
    /// A JSON pointer to the model's name in the router's decision.
    model: Option<String>,
    rates: Option<RatePointers>,
}

/// JSON pointers to the model's rates in the router's decision.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RatePointers {
    input: String,
    output: String,
}

pub(super) fn answer(task: &Task<'_>) -> HandlerResult {
    let router = task.router.ok_or("no router is configured")?;
    let routing = task.parameters::<Parameters>()?.routing.unwrap_or_default();
    let mut state = facts_for(router, task);
    state.extend(routing.state.unwrap_or_default());
    let decision = json!(router.decide(&state)?);
    let choice = decision["choice"].as_str().ok_or("the router chose no model")?;

    let (mut call, message) = (task.parameters::<Call>()?, user_message(task));
    call.model = match &routing.model {
        Some(pointer) => read(&decision, pointer, "model name", Json::as_str)?,
        None => decision["option"]["model"].as_str().unwrap_or(choice),
    }
    .to_owned();
    if let Some(pointers) = &routing.rates {
        let rate =
            |pointer| read(&decision, pointer, "rate of 0 or more", |it| it.as_f64().filter(|it| *it >= 0.0));
        let rates = Rates { input: rate(&pointers.input)?, output: rate(&pointers.output)? };
        check_budget(task, &call, &rates, &message)?;
        call.rates.insert(call.model.clone(), rates);
    }
    Ok(Effects { answer: Some(ask(task, &call, message)?), ..Effects::default() })
}

/// Returns the facts that the router's state schema names, or all of them if its state has no type.
///
/// The facts are a few measurements of the call, and whatever else the policy put in the option's data.
fn facts_for(router: &Policy, task: &Task<'_>) -> Map<String, Json> {
    let texts = task.items().iter().map(|item| item.content.as_str()).chain([task.query.text.as_str()]);
    let prompt = texts.flat_map(str::chars);
    let (chars, digits) = (prompt.clone().count(), prompt.filter(char::is_ascii_digit).count());
    let mut facts = Map::from_iter([
        ("prompt_chars".to_owned(), chars.into()),
        ("digit_share".to_owned(), (digits as f64 / chars.max(1) as f64).into()),
        ("budget".to_owned(), task.state.budget.usd.into()),
    ]);
    for (name, value) in task.option.as_object().into_iter().flatten() {
        if !value.is_null() && !OWN_PARAMETERS.contains(&name.as_str()) {
            facts.insert(name.clone(), value.clone());
        }
    }
    if let Type::Object(state) = router.state_type() {
        facts.retain(|name, _| state.fields.contains_key(name.as_str()));
    }
    facts
}

/// Reads the value at a pointer into the router's decision. `what` describes it in the error.
fn read<'a, T>(
    decision: &'a Json,
    pointer: &str,
    what: &str,
    convert: impl Fn(&'a Json) -> Option<T>,
) -> Result<T, Failure> {
    let missing = || format!("the router's decision has no {what} at `{}`", abridge(pointer)).into();
    decision.pointer(pointer).and_then(convert).ok_or_else(missing)
}

/// Fails if the longest reply would exceed the budget. The policy's estimate couldn't know the router's rates.
fn check_budget(task: &Task<'_>, call: &Call, rates: &Rates, message: &Json) -> Result<(), Failure> {
    let input_tokens = u64::from(tokens_in(&call.system_prompt)) + u64::from(tokens_in(&message.to_string()));
    let (usd, left) = (rates.usd(input_tokens, call.max_tokens), task.state.budget.usd);
    if usd <= left {
        return Ok(());
    }
    Err(format!("a call of `{}` could cost ${usd:.4}, and only ${left:.4} is left", abridge(&call.model))
        .into())
}
