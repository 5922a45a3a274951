//! A client for the OpenAI API's chat completions and embeddings, at whatever endpoint the user names.

mod chat;
mod embeddings;
pub(crate) mod http;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use ureq::http::{Response, Uri};

pub(crate) use self::chat::Chat;
use crate::data::document::json::check_size;
use crate::diagnostic::{Diagnostic, Error, abridge_to};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_REPLY_BYTES: u64 = 64 << 20;
const LONGEST_QUOTE: usize = 300;

/// A server that speaks the OpenAI API. There is no default one.
#[derive(Clone)]
pub struct Endpoint {
    base: String,
    /// The URL's query string with its `?`, or empty. It can hold a secret, so messages leave it out.
    query: String,
    /// The host and port without any credentials, for use in messages.
    host: String,
    key: Option<String>,
    timeout: Duration,
    agent: ureq::Agent,
    /// The most texts to embed in one request. It falls when the server refuses a batch.
    batch_limit: Arc<AtomicUsize>,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("host", &self.host).finish_non_exhaustive()
    }
}

/// Why a request failed, after any retries.
struct RequestError {
    diagnostic: Diagnostic,
    /// The server refused what the request holds, so a different request may succeed.
    is_invalid_request: bool,
}

impl From<Diagnostic> for RequestError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, is_invalid_request: false }
    }
}

/// Why one attempt failed.
struct AttemptError {
    cause: String,
    /// How long to wait, if another attempt may succeed.
    pause: Option<Duration>,
    is_invalid_request: bool,
}

impl Endpoint {
    /// Creates a client for a base URL such as `http://localhost:8080/v1`. A URL without a path gets `/v1`.
    pub fn new(url: &str) -> Result<Self, Error> {
        let refused = || {
            Diagnostic::error("model", "a model's URL starts with `http://` or `https://`, and names a host")
        };
        let uri: Uri = url
            .parse()
            .ok()
            .filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .ok_or_else(refused)?;
        let authority = uri.authority().ok_or_else(refused)?;
        let path = uri
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions")
            .trim_end_matches("/embeddings");
        let path = if uri.path() == "/" { "/v1" } else { path };
        Ok(Self {
            base: format!("{}://{authority}{path}", uri.scheme_str().unwrap_or_default()),
            query: uri.query().map(|query| format!("?{query}")).unwrap_or_default(),
            host: authority.as_str().rsplit('@').next().unwrap_or_default().to_owned(),
            key: None,
            timeout: Duration::from_secs(60),
            agent: http::client(&uri, None).map_err(|cause| Diagnostic::error("model", cause))?,
            batch_limit: Arc::new(embeddings::LARGEST_BATCH.into()),
        })
    }

    /// Reads the API key from this environment variable, if it is set. The key never appears in a message.
    #[must_use]
    pub fn key_from(self, variable: &str) -> Self {
        Self {
            key: std::env::var(variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()),
            ..self
        }
    }

    /// Sets the time limit of one attempt. The default is 60 seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(86_400)), ..self }
    }

    fn failure(&self, cause: impl fmt::Display) -> Diagnostic {
        Diagnostic::error("model", format!("the model at {} failed: {cause}", self.host))
    }

    pub(super) fn malformed(&self, cause: impl fmt::Display) -> Diagnostic {
        self.failure(format_args!("its reply is malformed: {}", self.quote(&cause.to_string())))
    }

    /// Shortens text from the server for use in a message, and redacts the API key.
    fn quote(&self, text: &str) -> String {
        let hidden = self.key.iter().fold(text.to_owned(), |text, key| text.replace(key, "[the key]"));
        abridge_to(&hidden.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_QUOTE)
    }

    /// Sends a request, and retries transient failures with exponential backoff.
    fn post(&self, path: &str, body: &Json, deadline: Option<Instant>) -> Result<Json, RequestError> {
        let left =
            || deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let (body, mut attempt) = (body.to_string(), 0);
        loop {
            let AttemptError { cause, pause, is_invalid_request } =
                match self.attempt(path, &body, self.timeout.min(left()), FIRST_PAUSE * (1 << attempt)) {
                    Ok(parsed) => return Ok(parsed.map_err(|error| self.malformed(error))?),
                    Err(error) => error,
                };
            attempt += 1;
            let cause = match pause {
                Some(_) if attempt == ATTEMPTS => format!("{cause}, on each of {ATTEMPTS} attempts"),
                Some(pause) if pause < left().min(LONGEST_PAUSE) => {
                    std::thread::sleep(pause);
                    continue;
                }
                Some(pause) => {
                    format!(
                        "{cause}, and there is no time to wait {:.1} s and try again",
                        pause.as_secs_f64()
                    )
                }
                None => cause,
            };
            return Err(RequestError { diagnostic: self.failure(cause), is_invalid_request });
        }
    }

    fn attempt(
        &self,
        path: &str,
        body: &str,
        timeout: Duration,
        default_pause: Duration,
    ) -> Result<serde_json::Result<Json>, AttemptError> {
        let broken = |error: ureq::Error| {
            let (cause, is_transient) = match error {
                ureq::Error::Timeout(_) => {
                    (format!("it timed out after {:.1} s", timeout.as_secs_f64()), true)
                }
                ureq::Error::BodyExceedsLimit(_) => (
                    format!("its reply is larger than the limit of {} MiB", LARGEST_REPLY_BYTES >> 20),
                    false,
                ),
                ureq::Error::Io(error) => describe_connection(&error),
                other => (self.quote(&other.to_string()), false),
            };
            AttemptError { cause, pause: is_transient.then_some(default_pause), is_invalid_request: false }
        };
        let request = self
            .agent
            .post(format!("{}/{path}{}", self.base, self.query))
            .config()
            .timeout_global(Some(timeout))
            .build();
        let request = self
            .key
            .iter()
            .fold(request, |request, key| request.header("Authorization", format!("Bearer {key}")));
        let mut response = request.content_type("application/json").send(body).map_err(broken)?;
        let text = response
            .body_mut()
            .with_config()
            .limit(LARGEST_REPLY_BYTES)
            .lossy_utf8(true)
            .read_to_string()
            .map_err(broken)?;
        let parsed = check_size(&text)
            .map_err(<serde_json::Error as serde::de::Error>::custom)
            .and_then(|()| serde_json::from_str::<Json>(&text));
        // Gemini wraps an error in a list.
        let reply = parsed.as_ref().map_or(&Json::Null, |reply| reply.get(0).unwrap_or(reply));
        let (status, error) = (response.status(), &reply["error"]);
        // A gateway that has already sent its status reports a later failure in the body.
        if status.is_success() && (error.is_null() || reply["choices"].is_array() || reply["data"].is_array())
        {
            return Ok(parsed);
        }
        let messages = [&error["message"], error, &reply["message"], &reply["detail"]];
        let said = self.quote(messages.into_iter().find_map(Json::as_str).unwrap_or(&text));
        let code = error["code"].as_u64().filter(|_| status.is_success()).unwrap_or(status.as_u16().into());
        // An exhausted quota also gets a 429, but retrying won't help.
        let is_transient =
            matches!(code, 408 | 409 | 429 | 500 | 502..600) && error["code"] != "insufficient_quota";
        Err(AttemptError {
            cause: format!("it answered {status}{}{said}", if said.is_empty() { "" } else { ": " }),
            pause: is_transient.then(|| retry_after(&response).unwrap_or(default_pause)),
            is_invalid_request: matches!(code, 400 | 413 | 422),
        })
    }
}

/// Returns why a connection failed, and whether another attempt may succeed.
fn describe_connection(error: &std::io::Error) -> (String, bool) {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => (
            "its certificate isn't trusted; name its authority's certificate in `SSL_CERT_FILE`".to_owned(),
            false,
        ),
        Some(error) => (format!("TLS failed: {error}"), false),
        None => (format!("the connection failed: {error}"), true),
    }
}

/// `Retry-After` holds seconds or a date. OpenAI and Azure also send the more exact `retry-after-ms`.
fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.trim());
    if let Some(milliseconds) = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok()) {
        return Duration::try_from_secs_f64(milliseconds / 1e3).ok();
    }
    let text = header("retry-after")?;
    let until = || {
        Some(
            jiff::fmt::rfc2822::parse(text)
                .ok()?
                .timestamp()
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64(),
        )
    };
    Duration::try_from_secs_f64(text.parse::<f64>().ok().or_else(until)?.max(0.0)).ok()
}
