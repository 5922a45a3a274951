//! Logs to standard error, and traces by OTLP if the standard variables name a collector.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Request;
use axum::http;
use opentelemetry::KeyValue;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use percent_encoding::percent_decode_str;
use tracing::{Level, Metadata, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Layer, SubscriberExt};

use super::start_failure;
use crate::diagnostic::Diagnostic;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it sends the last traces.
pub(super) struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.take().map(|provider| provider.shutdown());
    }
}

#[derive(Debug)]
struct Collector(ureq::Agent);

#[async_trait::async_trait]
impl HttpClient for Collector {
    /// The exporter has a thread of its own, so this may block.
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let sent = self.0.run(request.map(Vec::from));
        let (head, mut body) =
            sent.inspect_err(|error| tracing::warn!(%error, "can't send traces"))?.into_parts();
        if !head.status.is_success() {
            tracing::warn!(status = head.status.as_u16(), "the collector refused traces");
        }
        Ok(http::Response::from_parts(head, body.read_to_vec()?.into()))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the name and value of an exporter's variable. The one for traces comes before the general one.
fn exporter_variable(suffix: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"), format!("OTEL_EXPORTER_OTLP_{suffix}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

fn is_disabled() -> bool {
    let is = |name, wanted| variable(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(wanted));
    is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none")
}

/// The SDK applies its timeout only to HTTP clients that it makes itself. A timeout of 0 means no limit.
fn timeout() -> Option<Duration> {
    let given = exporter_variable("TIMEOUT").and_then(|(_, value)| value.parse::<u32>().ok());
    Some(given.map_or(DEFAULT_TIMEOUT, |it| Duration::from_millis(it.into()))).filter(|it| !it.is_zero())
}

/// Later attributes replace earlier ones. The SDK doesn't percent-decode values, as the specification asks.
fn resource() -> Resource {
    let given = EnvResourceDetector::new().detect();
    let decoded = given.iter().map(|(key, value)| {
        KeyValue::new(key.clone(), percent_decode_str(&value.as_str()).decode_utf8_lossy().into_owned())
    });
    let name = variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name));
    Resource::builder().with_service_name("outweigh").with_attributes(decoded).with_attributes(name).build()
}

fn provider((name, endpoint): (String, String)) -> Result<SdkTracerProvider, Diagnostic> {
    let uri = endpoint.parse().map_err(|_| start_failure(format!("`{name}` isn't a URL")))?;
    let client = crate::agent::model::http::client(&uri, timeout()).map_err(start_failure)?;
    let exporter = SpanExporter::builder().with_http().with_http_client(Collector(client)).build();
    let builder = SdkTracerProvider::builder().with_resource(resource());
    Ok(builder.with_batch_exporter(exporter.map_err(start_failure)?).build())
}

/// The specification asks for a warning, not a failure, when a variable has a value that can't be followed.
fn warn_of_ignored_variables() {
    let general = |name: &str| variable(name).map(|value| (name.to_owned(), value));
    let lacks = |wanted: &'static str| {
        move |(_, list): &(String, String)| list.split(',').all(|it| it.trim() != wanted)
    };
    let ignored = [
        exporter_variable("PROTOCOL").filter(lacks("http/protobuf")),
        exporter_variable("TIMEOUT").filter(|(_, value)| value.parse::<u32>().is_err()),
        exporter_variable("COMPRESSION").filter(lacks("none")),
        exporter_variable("CERTIFICATE"),
        exporter_variable("CLIENT_CERTIFICATE"),
        general("OTEL_TRACES_EXPORTER").filter(lacks("otlp")),
        general("OTEL_PROPAGATORS").filter(lacks("tracecontext")),
    ];
    for (name, value) in ignored.into_iter().flatten() {
        tracing::warn!("`{name}` is ignored, because `{value}` isn't supported");
    }
}

pub(super) fn start() -> Result<Telemetry, Diagnostic> {
    let is_ours = |it: &Metadata<'_>| it.target().starts_with("outweigh") && *it.level() <= Level::INFO;
    let provider = exporter_variable("ENDPOINT").filter(|_| !is_disabled()).map(provider).transpose()?;
    let wants_spans = provider.is_some();
    let traces = provider.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("outweigh"));
        layer.with_location(false).with_threads(false).with_filter(filter_fn(|it| it.is_span()))
    });
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let subscriber = tracing_subscriber::registry()
        .with(filter_fn(move |it| is_ours(it) && (it.is_event() || wants_spans)))
        .with(logs.with_filter(filter_fn(|it| it.is_event())))
        .with(traces);
    // A program that embeds the command may have its own already.
    let _ = tracing::subscriber::set_global_default(subscriber);
    if wants_spans {
        warn_of_ignored_variables();
    }
    Ok(Telemetry(provider))
}

/// It goes on with the caller's trace.
pub(super) fn span(request: &Request, route: &str) -> Span {
    if !route.starts_with("/v1/") {
        return Span::none();
    }
    let span = tracing::info_span!(
        "request",
        otel.name = format!("{} {route}", request.method()),
        otel.kind = "server",
        http.request.method = request.method().as_str(),
        http.route = route,
        http.response.status_code = tracing::field::Empty,
    );
    if !span.is_disabled() {
        let header =
            |name: &str| Some((name.to_owned(), request.headers().get(name)?.to_str().ok()?.to_owned()));
        let given: HashMap<String, String> =
            ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
        let _ = span.set_parent(TraceContextPropagator::new().extract(&given));
    }
    span
}
