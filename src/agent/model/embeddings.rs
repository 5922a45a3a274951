//! Embeddings, in batches of a size that the server accepts.

use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use serde_json::json;

use super::{Endpoint, RequestError};
use crate::diagnostic::{Diagnostic, Error, count};

pub(super) const LARGEST_BATCH: usize = 64;
/// OpenAI embeds up to 300,000 tokens in one request, and a token has at least a byte.
const BYTES_AT_ONCE: usize = 300_000;

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedded>,
}

#[derive(Deserialize)]
struct Embedded {
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl Endpoint {
    /// Returns one embedding for each text, in order.
    pub fn embed(&self, model: &str, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        let mut all = Vec::new();
        while all.len() < texts.len() {
            all.extend(self.embed_some(model, &texts[all.len()..])?);
        }
        Ok(all)
    }

    /// Embeds as many of the first texts as the server takes in one request.
    ///
    /// Servers limit the texts or the tokens in a request, and each words its refusal differently. So any
    /// batch that is refused as invalid is halved, and later batches keep the size that worked.
    pub(crate) fn embed_some(&self, model: &str, texts: &[&str]) -> Result<Vec<Vec<f32>>, Diagnostic> {
        let mut limit = self.batch_limit.load(Relaxed);
        let longest = texts.iter().take(limit).map(|text| text.len()).max().unwrap_or(0);
        let mut size = (BYTES_AT_ONCE / longest.max(1)).clamp(1, limit).min(texts.len());
        loop {
            match self.embed_batch(model, &texts[..size]) {
                Err(error) if error.is_invalid_request && size > 1 => {
                    size = size.div_ceil(2);
                    limit = size;
                }
                Err(error) => return Err(error.diagnostic),
                Ok(embeddings) => {
                    self.batch_limit.store(limit, Relaxed);
                    return Ok(embeddings);
                }
            }
        }
    }

    fn embed_batch(&self, model: &str, texts: &[&str]) -> Result<Vec<Vec<f32>>, RequestError> {
        // The API refuses an empty text.
        let input: Vec<&str> = texts.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
        let request = json!({"model": model, "input": input, "encoding_format": "float"});
        let reply = self.post("embeddings", &request, None)?;
        let Embeddings { mut data } = serde_json::from_value(reply).map_err(|error| self.malformed(error))?;
        data.sort_by_key(|embedded| embedded.index);
        let is_misplaced =
            |(at, embedded): (usize, &Embedded)| embedded.index.is_some_and(|index| index != at);
        if data.len() != texts.len() || data.iter().enumerate().any(is_misplaced) {
            let wanted = count(texts.len(), "text");
            return Err(self.malformed(format_args!("it hasn't one embedding for each of {wanted}")).into());
        }
        Ok(data.into_iter().map(|embedded| embedded.embedding).collect())
    }
}
