//! The OpenAPI document, made from the types that requests are read into and from each policy's own schemas.

mod components;

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value as Json, json};

use super::paging::LARGEST_PAGE;
use super::reply;
use super::reply::ApiErrorJson;
use super::requests::{Batch, Decide, Explain, Observe};
use super::state::Server;
use crate::engine::{Correction, CounterValue, OutcomeRecord, OutcomeReport, ResponseJson};
use crate::policy::{ExplanationJson, Policy};

const SCHEMAS: &str = "#/components/schemas";

struct Description {
    answers: SchemaGenerator,
    schemas: Map<String, Json>,
    paths: Map<String, Json>,
    operation_ids: HashSet<String>,
}

/// `component` names the policy's schemas, which take the places that `T` keeps for them.
fn request<T: JsonSchema>(component: &str) -> Json {
    let schema = T::json_schema(&mut SchemaGenerator::default()).to_value().to_string();
    let schema = schema.replace(r##""$ref":"#/"##, &format!(r#""$ref":"{SCHEMAS}/{component}."#));
    let schema: Json = serde_json::from_str(&schema).unwrap_or_default();
    json!({"required": true, "content": {"application/json": {"schema": schema}}})
}

/// Returns the name, with a number after it if it is taken.
fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Generators make identifiers of names, so only ASCII letters and digits are kept.
fn identifier(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

fn parameter(place: &str, name: &str, schema: Json) -> Json {
    json!({"in": place, "name": name, "required": place == "path", "schema": schema})
}

/// Without `additionalProperties`, generators take an object with no listed properties to be empty.
fn any_object() -> Json {
    json!({"type": "object", "additionalProperties": true})
}

/// An object with one key, which holds a list.
fn listing(key: &str, item: Json) -> Json {
    json!({"type": "object", "properties": {key: {"type": "array", "items": item}}, "required": [key]})
}

impl Description {
    fn answer<T: JsonSchema>(&mut self) -> Json {
        self.answers.subschema_for::<T>().to_value()
    }

    /// `name` is for the `operationId`. `more` has any `requestBody`, which makes it a POST, and any `parameters`.
    fn route(&mut self, (path, name): (String, String), summary: &str, answer: Json, mut more: Json) {
        let reply = |info: &str, schema| json!({"description": info, "content": {"application/json": {"schema": schema}}});
        let id = unique(&name, |id| self.operation_ids.contains(id));
        self.operation_ids.insert(id.clone());
        more["operationId"] = id.into();
        more["summary"] = summary.into();
        more["responses"] = json!({"200": reply("Done", answer), "default": reply("Refused", self.answer::<ApiErrorJson<'_>>())});
        let method = if more["requestBody"].is_object() { "post" } else { "get" };
        self.paths.entry(path).or_insert(json!({}))[method] = more;
    }

    fn policy(&mut self, policy: &Policy, has_store: bool) {
        let encoded =
            utf8_percent_encode(policy.name(), const { &NON_ALPHANUMERIC.remove(b'-').remove(b'_') })
                .to_string();
        let (component, object) = (encoded.replace('%', "."), any_object());
        for (part, schema) in policy.schemas() {
            components::add(&mut self.schemas, &format!("{component}.{part}"), schema.unwrap_or(&json!({})));
        }
        let at = |route: &str, name: &str| {
            (format!("/v1/policies/{encoded}{route}"), format!("{name}_{}", identifier(policy.name())))
        };
        let key =
            [parameter("header", "Idempotency-Key", json!({"type": "string", "pattern": "^[!-~]{1,256}$"}))];
        let (decision, refused) = (self.answer::<ResponseJson<'_>>(), self.answer::<ApiErrorJson<'_>>());
        self.route(
            at("", "describe"),
            "The policy's schema, params and declarations",
            object.clone(),
            json!({"parameters": [parameter("query", "profile", json!({"type": "string"}))]}),
        );
        let body = json!({"requestBody": request::<Decide>(&component), "parameters": key});
        self.route(at("/decide", "decide"), "Decide for a state", decision.clone(), body);
        let body = json!({"requestBody": request::<Batch>(&component), "parameters": key});
        self.route(
            at("/batch", "batch"),
            "Decide for each of some states",
            listing("decisions", json!({"anyOf": [decision, refused]})),
            body,
        );
        let (answer, body) = (self.answer::<ExplanationJson<'_>>(), request::<Explain>(&component));
        self.route(
            at("/explain", "explain"),
            "Explain a decision, and store nothing",
            answer,
            json!({"requestBody": body}),
        );
        if !has_store {
            return;
        }
        let (answer, body) = (self.answer::<OutcomeRecord>(), request::<OutcomeReport>(&component));
        self.route(
            at("/outcomes", "record_outcome"),
            "Record a decision's outcome",
            answer,
            json!({"requestBody": body}),
        );
        if policy.observation().is_ok() {
            let body = json!({"requestBody": request::<Observe>(&component)});
            self.route(
                at("/observations", "observe"),
                "Apply an observation to a graph",
                object.clone(),
                body,
            );
        }
        let text = |place, name| parameter(place, name, json!({"type": "string"}));
        let count = |name, most: u64| {
            parameter("query", name, json!({"type": "integer", "minimum": 0, "maximum": most}))
        };
        let page = json!({"parameters": [count("limit", LARGEST_PAGE as u64), count("before", u64::MAX),
            count("after", u64::MAX), text("query", "session"), text("query", "search")]});
        self.route(
            at("/decisions", "list_decisions"),
            "Lines of the journal, the newest first",
            listing("decisions", object.clone()),
            page,
        );
        if !policy.counters().is_empty() {
            let (value, correction) = (self.answer::<CounterValue>(), self.answer::<Correction>());
            let parameters = [
                text("query", "name"),
                text("query", "key"),
                text("query", "time"),
                count("limit", LARGEST_PAGE as u64),
            ];
            self.route(
                at("/counters", "list_counters"),
                "Each counter's keys and values, the largest first",
                listing("counters", value),
                json!({"parameters": parameters}),
            );
            let body = json!({"requestBody": request::<Correction>(&component)});
            self.route(at("/counters", "set_counter"), "Set one key of a counter", correction.clone(), body);
            self.route(
                at("/corrections", "list_corrections"),
                "The values that counters were set to, the oldest first",
                listing("corrections", correction),
                json!({}),
            );
        }
        let id = json!({"parameters": [text("path", "id")]});
        self.route(at("/decisions/{id}", "get_decision"), "A past decision, explained", object.clone(), id);
        let scope = json!({"parameters": [text("query", "tenant"), text("query", "project")]});
        self.route(at("/report", "report"), "The workbench's report", object, scope);
    }
}

pub(super) async fn describe(State(server): State<Arc<Server>>) -> Response {
    let settings =
        SchemaSettings::draft2020_12().for_serialize().with(|it| it.definitions_path = SCHEMAS[1..].into());
    let mut all = Description {
        answers: settings.into_generator(),
        schemas: Map::new(),
        paths: Map::new(),
        operation_ids: HashSet::new(),
    };
    let object = any_object;
    all.route(("/healthz".into(), "health".into()), "The process is up", object(), json!({"security": []}));
    all.route(
        ("/readyz".into(), "readiness".into()),
        "The store can be written",
        object(),
        json!({"security": []}),
    );
    all.route(
        ("/v1/policies".into(), "list_policies".into()),
        "The policies that are served",
        object(),
        json!({}),
    );
    for service in &server.services {
        all.policy(&service.engine.deployment().policies.primary, service.engine.database().is_ok());
    }
    all.schemas.extend(all.answers.take_definitions(true));
    let security = if server.has_token { json!([{"token": []}]) } else { json!([]) };
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Outweigh", "version": env!("CARGO_PKG_VERSION")},
        "security": security,
        "paths": all.paths,
        "components": {"schemas": all.schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    });
    reply::json_text(document.to_string())
}
