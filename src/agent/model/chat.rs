//! Chat completions, and the ways in which servers' replies differ.

use std::time::Instant;

use serde_json::{Value as Json, json};

use super::Endpoint;
use crate::context::tokens_in;
use crate::diagnostic::Diagnostic;

/// A server that doesn't separate a model's reasoning leaves it at the start of the text, in these tags.
const REASONING_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thought>", "</thought>"), ("[THINK]", "[/THINK]")];

pub(crate) struct Chat<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub user: &'a str,
    pub max_tokens: u64,
    pub temperature: f64,
}

/// A model's reply. Its tokens are charged even if its text is an error.
pub(crate) struct Reply {
    pub text: Result<String, Diagnostic>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Endpoint {
    /// Requests a chat completion. Neither an attempt nor a pause between attempts runs past the deadline.
    pub(crate) fn chat(&self, chat: &Chat<'_>, deadline: Option<Instant>) -> Result<Reply, Diagnostic> {
        let reply = self.complete(chat, deadline)?;
        let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
        let content = content(&choice["message"]);
        let counted = |count: &Json| count.as_f64().map(|count| u64::from(count as u32));
        let (prompt, total) = (counted(&usage["prompt_tokens"]), counted(&usage["total_tokens"]));
        // Some servers leave reasoning out of `completion_tokens`, though they charge for it.
        let output = counted(&usage["completion_tokens"])
            .max(total.zip(prompt).map(|(total, prompt)| total.saturating_sub(prompt)))
            .max(counted(&usage["completion_tokens_details"]["reasoning_tokens"]));
        Ok(Reply {
            input_tokens: prompt.unwrap_or_else(|| estimate(chat.system) + estimate(chat.user)),
            output_tokens: output.unwrap_or_else(|| content.as_deref().map_or(0, estimate)),
            text: self.answer(choice, content.as_deref(), chat.max_tokens),
        })
    }

    /// Most servers know only `max_tokens`. OpenAI's reasoning models know only `max_completion_tokens`, and
    /// take no temperature, so the request is adjusted when a refusal names either.
    fn complete(&self, chat: &Chat<'_>, deadline: Option<Instant>) -> Result<Json, Diagnostic> {
        let mut request = json!({
            "model": chat.model,
            "messages": [{"role": "system", "content": chat.system}, {"role": "user", "content": chat.user}],
            "max_tokens": chat.max_tokens,
            "temperature": chat.temperature,
        });
        loop {
            let refusal = match self.post("chat/completions", &request, deadline) {
                Err(error) if error.is_invalid_request => error.diagnostic,
                other => return other.map_err(|error| error.diagnostic),
            };
            let mut drop_for = |word: &str, key: &str| {
                request.as_object_mut().filter(|_| refusal.message().contains(word))?.shift_remove(key)
            };
            if let Some(limit) = drop_for("max_completion_tokens", "max_tokens") {
                request["max_completion_tokens"] = limit;
            } else if drop_for("temperature", "temperature").is_none() {
                return Err(refusal);
            }
        }
    }

    /// Returns the text of a complete answer. Part of one could be taken for the whole, so it is an error.
    fn answer(&self, choice: &Json, text: Option<&str>, max_tokens: u64) -> Result<String, Diagnostic> {
        let message = &choice["message"];
        let refusal = message["refusal"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        if let Some(refusal) = refusal.or_else(|| parts(message, "refusal")) {
            return Err(self.failure(format_args!("it refused: {}", self.quote(&refusal))));
        }
        let has_reasoned = ["reasoning", "reasoning_content"]
            .iter()
            .any(|key| message[key].as_str().is_some_and(|reasoning| !reasoning.is_empty()));
        let answer = text.map(without_reasoning).unwrap_or_default();
        let (is_blank, has_reasoned) =
            (answer.trim().is_empty(), has_reasoned || text.is_some_and(|it| it != answer));
        let cause = match choice["finish_reason"].as_str().unwrap_or_default().to_lowercase().as_str() {
            reason if reason.starts_with("content_filter") => {
                "it refused: its content filter stopped the reply".to_owned()
            }
            "length" | "model_length" | "max_tokens" if is_blank => {
                format!("it used all its tokens before it answered; `max_tokens` was {max_tokens}")
            }
            "length" | "model_length" | "max_tokens" => {
                format!("its reply was cut short, with `max_tokens` at {max_tokens}: {}", self.quote(answer))
            }
            reason @ ("error" | "abort") => format!("its reply is incomplete: it ended with `{reason}`"),
            "tool_calls" | "function_call" if is_blank => "it called a tool instead of answering".to_owned(),
            _ if is_blank && has_reasoned => "it gave its reasoning, and no answer".to_owned(),
            _ if text.is_none() => {
                return Err(self.malformed("it has no text in `choices[0].message.content`"));
            }
            _ => return Ok(answer.to_owned()),
        };
        Err(self.failure(cause))
    }
}

fn estimate(text: &str) -> u64 {
    tokens_in(text).into()
}

/// A message's content is either text or a list of parts.
fn content(message: &Json) -> Option<String> {
    message["content"].as_str().map(str::to_owned).or_else(|| parts(message, "text"))
}

/// Joins the parts of this type, if there are any. Each holds its text under the name of its type.
fn parts(message: &Json, kind: &str) -> Option<String> {
    let wanted = message["content"].as_array()?.iter().filter(|part| part["type"] == kind);
    let texts: Vec<&str> = wanted.filter_map(|part| part[kind].as_str()).collect();
    (!texts.is_empty()).then(|| texts.concat())
}

fn without_reasoning(text: &str) -> &str {
    match REASONING_TAGS.iter().find(|(open, _)| text.trim_start().starts_with(open)) {
        Some((_, close)) => text.split_once(close).map_or("", |(_, answer)| answer.trim_start()),
        // Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
        None => (text.split_once("\n</think>\n"))
            .filter(|(reasoning, _)| !reasoning.contains("<think>"))
            .map_or(text, |(_, answer)| answer.trim_start()),
    }
}
