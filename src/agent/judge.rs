//! Asks a model how good an answer is.
//!
//! The instructions come only from the policy. The answer goes in the user message as a JSON string, as memories do.

use std::time::Instant;

use serde::Deserialize;
use serde_json::Value as Json;

use super::handlers::{Rates, unfenced};
use super::model::{Chat, Endpoint};
use super::state::Budget;
use crate::diagnostic::{Diagnostic, Error, abridge};

pub(super) struct Judge {
    endpoint: Endpoint,
    model: String,
    rates: Rates,
    settings: Settings,
}

/// The policy's `params.judge`.
#[derive(Deserialize)]
struct Settings {
    prompt: String,
    max_tokens: u64,
}

impl Judge {
    pub fn new(endpoint: Endpoint, model: &str, params: &Json) -> Result<Self, Diagnostic> {
        let settings = Settings::deserialize(&params["judge"]).map_err(|_| {
            Diagnostic::error("schema", "a judge needs `params.judge`, with a `prompt` and `max_tokens`")
                .with_hint("`outweigh init DIR --template agent` writes a policy that has them")
        })?;
        let rates = Rates::deserialize(&params["rates"][model]).map_err(|_| {
            Diagnostic::error("schema", format!("the judge's model `{}` has no rates", abridge(model)))
                .with_hint("add it to `params.rates`, or give `--judge-rates`")
        })?;
        Ok(Self { endpoint, model: model.to_owned(), rates, settings })
    }

    /// Returns the score, and what the call used whether or not it succeeded.
    pub fn score(&self, case: &Json) -> (Result<f64, Error>, Budget) {
        let Settings { prompt, max_tokens } = &self.settings;
        let user = case.to_string();
        let chat = Chat {
            model: &self.model,
            system: prompt,
            user: &user,
            max_tokens: *max_tokens,
            temperature: 0.0,
        };
        let (started, mut cost) = (Instant::now(), Budget { calls: 1, ..Budget::default() });
        let score = self.endpoint.chat(&chat, None).and_then(|reply| {
            cost.tokens = reply.input_tokens + reply.output_tokens;
            cost.usd = self.rates.usd(reply.input_tokens, reply.output_tokens);
            let text = reply.text?;
            read_score(&text)
                .ok_or_else(|| self.endpoint.malformed(format_args!("it has no `score` from 0 to 1: {text}")))
        });
        cost.latency_ms = started.elapsed().as_secs_f64() * 1e3;
        (score.map_err(Error::from), cost)
    }
}

/// Reads `{"score": 0.5}` or a bare number. A number within prose could mean anything, so it isn't looked for.
fn read_score(reply: &str) -> Option<f64> {
    let json: Json = serde_json::from_str(unfenced(reply)).ok()?;
    json.get("score").unwrap_or(&json).as_f64().filter(|score| (0.0..=1.0).contains(score))
}
