//! The middleware that authenticates each request and limits how many are in flight.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::Instrument;

use super::metrics::Metrics;
use super::reply::ApiError;
use super::requests::LARGEST_BODY;
use super::telemetry;
use crate::diagnostic::Diagnostic;

/// A request in flight holds one permit, and one more for each 64 KiB of its body.
const PERMITS: usize = 4096;
const BYTES_PER_PERMIT: u64 = 64 << 10;
/// These routes need no token: they reveal nothing of a policy, and probes and the page that asks for
/// the token don't have one.
const PUBLIC: [&str; 3] = ["/", "/workbench/{file}", "/healthz"];

pub(super) struct Guard {
    /// Hashes are compared, so the time taken says nothing of the token.
    token_hash: Option<Vec<u8>>,
    permits: Semaphore,
    metrics: Arc<Metrics>,
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        authority.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    })
}

impl Guard {
    pub fn new(address: SocketAddr, token: Option<&str>, metrics: Arc<Metrics>) -> Result<Self, Diagnostic> {
        if token.is_none() && !address.ip().is_loopback() {
            let message = format!("other machines could reach {}, so it needs a bearer token", address.ip());
            return Err(
                Diagnostic::error("token", message).with_hint("set `OUTWEIGH_TOKEN` to a long random text")
            );
        }
        Ok(Self {
            token_hash: token.map(|token| Sha256::digest(token).to_vec()),
            permits: Semaphore::new(PERMITS),
            metrics,
        })
    }

    pub fn has_token(&self) -> bool {
        self.token_hash.is_some()
    }

    fn check_caller(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        if let Some(expected) = &self.token_hash {
            // A browser never adds the token by itself, so no other site's page has it.
            let given = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
            let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            return match given {
                Some((_, token)) if Sha256::digest(token.trim())[..] == expected[..] => Ok(()),
                _ => {
                    Err(ApiError::new("token", "this needs `Authorization: Bearer` with the server's token"))
                }
            };
        }
        let host = text(headers, header::HOST);
        let is_foreign = text(headers, header::ORIGIN)
            .is_some_and(|origin| origin.strip_prefix("http://") != host)
            || matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
        // With DNS rebinding, a site's page is same-origin with this server, so the host must be checked too.
        if is_foreign || host.is_some_and(|host| !is_loopback(host)) {
            let message = "without a token, only this machine's programs and the workbench are answered";
            let hint = "call it as `localhost` or `127.0.0.1`, or set `OUTWEIGH_TOKEN`";
            return Err(Diagnostic::error("origin", message).with_hint(hint).into());
        }
        Ok(())
    }

    fn enter(&self, request: &Request, route: &str) -> Result<Option<SemaphorePermit<'_>>, ApiError> {
        match route {
            // This route needs no token, but it needs a permit, because it queues for the store.
            "/readyz" => {}
            _ if PUBLIC.contains(&route) => return Ok(None),
            _ => self.check_caller(request.headers())?,
        }
        let bytes = request.body().size_hint().exact().unwrap_or(u64::MAX).min(LARGEST_BODY as u64);
        self.permits
            .try_acquire_many(1 + (bytes / BYTES_PER_PERMIT) as u32)
            .map(Some)
            .map_err(|_| ApiError::busy())
    }
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (started, matched) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    let span = telemetry::span(&request, route);
    let mut response = match guard.enter(&request, route) {
        Ok(_permits) => next.run(request).instrument(span.clone()).await,
        Err(refusal) => refusal.into_response(),
    };
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    guard.metrics.count_request(route, response.status(), started.elapsed());
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
