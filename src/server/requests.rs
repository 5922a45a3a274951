//! What requests hold, and reading them within the limits.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header;
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use super::reply::ApiError;
use super::service::{Operation, Service};
use super::state::Server;
use crate::data::document::json;
use crate::data::time::parse_time;
use crate::diagnostic::Error;
use crate::engine::graph::Scope;
use crate::engine::{self, RequestContext};
use crate::policy::{Policy, State};

pub(super) const LARGEST_BODY: usize = 8 << 20;
pub(super) const LARGEST_BATCH: usize = 1000;
const LONGEST_NAME: usize = 256;
const TO_SEND: Duration = Duration::from_secs(30);

/// A policy's own schema takes the place of each of these in the OpenAPI document.
fn state(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"$ref": "#/state"})
}

fn observation(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"$ref": "#/observation"})
}

/// A name of up to 256 bytes.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("maxLength" = LONGEST_NAME))]
pub(super) struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.len() > LONGEST_NAME {
            Err(format!("a name has at most {LONGEST_NAME} bytes"))
        } else {
            Ok(Self(name))
        }
    }
}

/// Unix seconds, or text such as `2030-01-31T09:00:00Z`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "WrittenTime")]
#[schemars(inline)]
pub(super) struct Time(f64);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a time is Unix seconds, or text such as `2030-01-31T09:00:00Z`")]
#[schemars(inline)]
enum WrittenTime {
    Seconds(f64),
    Text(#[schemars(extend("format" = "date-time"))] String),
}

impl TryFrom<WrittenTime> for Time {
    type Error = String;

    fn try_from(time: WrittenTime) -> Result<Self, String> {
        match time {
            WrittenTime::Seconds(seconds) => Ok(Self(seconds)),
            WrittenTime::Text(text) => parse_time(&text).map(Self),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `state`")]
#[schemars(inline)]
pub(super) struct Decide {
    #[schemars(schema_with = "state")]
    pub state: Box<RawValue>,
    /// Its earlier decisions are `history.session`.
    session: Option<Name>,
    /// What rules see as `now`.
    time: Option<Time>,
    /// What exploration draws from.
    #[schemars(range(max = u64::MAX))]
    seed: Option<u64>,
}

impl Decide {
    pub fn operation(self, idempotency_key: Option<String>) -> Operation {
        Operation::Decide(self.state, context(self.session, self.time, self.seed, idempotency_key))
    }
}

pub(super) fn context(
    session: Option<Name>,
    time: Option<Time>,
    seed: Option<u64>,
    idempotency_key: Option<String>,
) -> RequestContext {
    RequestContext {
        session: session.map(|name| name.0),
        time: time.map(|time| time.0),
        seed,
        idempotency_key,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `requests`")]
pub(super) struct Batch {
    #[schemars(length(max = LARGEST_BATCH))]
    pub requests: Vec<Decide>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `state`")]
pub(super) struct Explain {
    #[schemars(schema_with = "state")]
    pub state: Box<RawValue>,
    /// With a store, rules see its history as the next decision would.
    pub session: Option<Name>,
    pub time: Option<Time>,
    #[schemars(range(max = u64::MAX))]
    pub seed: Option<u64>,
    /// Laid over the policy's own, for this request alone.
    pub params: Option<Map<String, Json>>,
    /// Says what stands in the way of this option.
    pub why_not: Option<String>,
}

impl Explain {
    /// The served policy with the request's params, and the state as the next decision would get it.
    pub fn prepare(self, service: &Service) -> Result<(Policy, State), Error> {
        let served = service.engine.deployment().policies.primary.clone();
        let params = self.params.filter(|params| !params.is_empty());
        let policy = params.map_or(Ok(served.clone()), |params| served.with_params(&params))?;
        let context = context(self.session, self.time, self.seed, None);
        let state = service.engine.preview(&policy, &engine::Request::new(self.state.get(), &context))?;
        Ok((policy, state))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `observation`")]
pub(super) struct Observe {
    #[schemars(schema_with = "observation")]
    pub observation: Box<RawValue>,
    pub tenant: Option<Name>,
    pub project: Option<Name>,
}

pub(super) fn scope(tenant: Option<Name>, project: Option<Name>) -> Scope {
    let usual = Scope::default();
    Scope::new(tenant.map_or(usual.tenant, |name| name.0), project.map_or(usual.project, |name| name.0))
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new("request", format!("the request can't be read: {cause}"))
}

/// JSON text that is within the limits.
pub(super) struct Body(pub String);

impl Body {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        if !self.0.trim_start().starts_with('{') {
            return Err(malformed("its body must be a JSON object"));
        }
        serde_json::from_str(&self.0)
            .map_err(|error| malformed(crate::diagnostic::abridge_to(&error.to_string(), 300)))
    }
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        // An HTML form can't send this type, and another site's script would need a CORS preflight.
        let media =
            request.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()?.split(';').next());
        if !media.is_some_and(|media| media.trim().eq_ignore_ascii_case("application/json")) {
            return Err(ApiError::new("content-type", "a request needs `Content-Type: application/json`"));
        }
        let too_large =
            || ApiError::new("too-large", format!("a body has at most {} MiB", LARGEST_BODY >> 20));
        if request.body().size_hint().lower() > LARGEST_BODY as u64 {
            return Err(too_large());
        }
        let late =
            |_| ApiError::new("timeout", format!("the body took over {} seconds to come", TO_SEND.as_secs()));
        let read = tokio::time::timeout(TO_SEND, Limited::new(request.into_body(), LARGEST_BODY).collect());
        let read = read.await.map_err(late)?;
        let read = read
            .map_err(|error| if error.is::<LengthLimitError>() { too_large() } else { malformed(error) })?;
        let bytes = read.to_bytes();
        let text = std::str::from_utf8(&bytes).map_err(|_| malformed("it isn't UTF-8"))?;
        json::check_size(text).map_err(|cause| ApiError::new("too-large", cause))?;
        Ok(Self(text.trim_start_matches('\u{feff}').to_owned()))
    }
}

/// The policy that the path names, and any decision's id after it.
pub(super) struct Served(pub Arc<Service>, pub String);

impl FromRequestParts<Arc<Server>> for Served {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Steps {
            name: String,
            #[serde(default)]
            id: String,
        }
        let Path(Steps { name, id }) = Path::from_request_parts(parts, server).await.map_err(malformed)?;
        Ok(Self(Arc::clone(server.service(&name)?), id))
    }
}

pub(super) struct IdempotencyKey(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Some(given) = parts.headers.get("idempotency-key") else { return Ok(Self(None)) };
        let key = given.to_str().ok().filter(|key| (1..=LONGEST_NAME).contains(&key.len()));
        let key =
            key.ok_or_else(|| malformed(format_args!("a key has 1 to {LONGEST_NAME} ASCII characters")))?;
        Ok(Self(Some(key.to_owned())))
    }
}

pub(super) fn query<T: DeserializeOwned>(uri: &axum::http::Uri) -> Result<T, ApiError> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(malformed)
}
