//! Answers as JSON, and errors as answers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::data::document::json::to_text;
use crate::diagnostic::{Diagnostic, DiagnosticJson, Error};

pub(super) type Reply = Result<Response, ApiError>;

pub(super) fn json(value: &impl Serialize) -> Response {
    json_text(to_text(value))
}

/// For an answer that has been serialized already.
pub(super) fn json_text(text: String) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response()
}

pub(super) struct ApiError(Error);

/// Why a request was refused.
#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Refusal")]
pub(super) struct ApiErrorJson<'a> {
    error: Cause<'a>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(inline)]
struct Cause<'a> {
    /// The code of the first diagnostic. Unlike messages, codes never change.
    code: &'a str,
    message: String,
    diagnostics: Vec<DiagnosticJson<'a>>,
}

impl ApiError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Diagnostic::error(code, message).into()
    }

    pub fn busy() -> Self {
        Self::new("busy", "the server has too much to do; try again shortly")
    }

    fn status(&self) -> StatusCode {
        match self.0.code() {
            "syntax" | "request" => StatusCode::BAD_REQUEST,
            "token" => StatusCode::UNAUTHORIZED,
            "origin" => StatusCode::FORBIDDEN,
            "unknown-route" | "unknown-policy" | "unknown-id" => StatusCode::NOT_FOUND,
            "method" => StatusCode::METHOD_NOT_ALLOWED,
            "timeout" => StatusCode::REQUEST_TIMEOUT,
            "conflict" | "no-store" => StatusCode::CONFLICT,
            "too-large" => StatusCode::PAYLOAD_TOO_LARGE,
            "content-type" => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "store" | "busy" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

impl Serialize for ApiError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let diagnostics = self.0.diagnostics().iter().map(Diagnostic::json).collect();
        let error = Cause { code: self.0.code(), message: self.0.one_line(), diagnostics };
        ApiErrorJson { error }.serialize(serializer)
    }
}

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let advice = match self.status() {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status(), advice, json(&self)).into_response()
    }
}
