//! What Prometheus scrapes. No label takes its value from a request, so the series stay few.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::engine::{Deployment, OutcomeRecord, Role, Shadow};
use crate::policy::Event;

type Labels<const N: usize> = [(&'static str, String); N];
type Timings = Family<Labels<1>, Histogram, fn() -> Histogram>;

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_seconds: Timings,
    decisions: Family<Labels<3>, Counter>,
    shadows: Family<Labels<2>, Counter>,
    outcomes: Family<Labels<1>, Counter>,
    reward: Family<Labels<1>, Gauge<f64, AtomicU64>>,
    counted: Family<Labels<2>, Gauge<f64, AtomicU64>>,
    alerts: Family<Labels<3>, Counter>,
    rolled_back: Family<Labels<1>, Gauge>,
    reloads: Family<Labels<2>, Counter>,
    stale: Family<Labels<1>, Gauge>,
    store_failures: Counter,
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.to_owned()))
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("outweigh");
        let request_seconds =
            Timings::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 10)));
        registry.register(
            "request_duration_seconds",
            "The time to answer, by route",
            request_seconds.clone(),
        );
        let all = &mut registry;
        Self {
            request_seconds,
            requests: add(all, "requests", "Requests, by route and status"),
            decisions: add(all, "decisions", "Decisions, by who made them and their choice"),
            shadows: add(all, "shadow_decisions", "A shadow's decisions, by whether they were the same"),
            outcomes: add(all, "outcomes", "Outcomes that were recorded"),
            reward: add(all, "reward", "The sum of their rewards"),
            counted: add(
                all,
                "counter_added",
                "What this server has added to each counter, over all its keys",
            ),
            alerts: add(all, "alerts", "Alerts' events"),
            rolled_back: add(all, "rolled_back", "Whether the baseline decides"),
            reloads: add(all, "reloads", "Edits, by whether they loaded"),
            stale: add(all, "policy_stale", "Whether the files hold an edit that doesn't load"),
            store_failures: add(all, "store_failures", "Transactions that the store failed"),
            registry,
        }
    }

    /// Starts the rare series at 0. Prometheus sees no rise in one that first appears at 1.
    pub fn initialize(&self, deployment: &Deployment) {
        let policy = ("policy", deployment.name());
        for alert in deployment.policies.primary.alerts() {
            for event in ["raised", "cleared", "rollback", "resume"] {
                drop(self.alerts.get_or_create(&labels([policy, ("alert", &alert.name), ("event", event)])));
            }
        }
        for result in ["same", "different", "failed"].into_iter().filter(|_| deployment.has_shadow()) {
            drop(self.shadows.get_or_create(&labels([policy, ("result", result)])));
        }
        for result in ["loaded", "refused"] {
            drop(self.reloads.get_or_create(&labels([policy, ("result", result)])));
        }
    }

    pub fn count_request(&self, route: &str, status: StatusCode, taken: Duration) {
        self.requests.get_or_create(&labels([("route", route), ("status", status.as_str())])).inc();
        self.request_seconds.get_or_create(&labels([("route", route)])).observe(taken.as_secs_f64());
    }

    pub fn count_decision(
        &self,
        deployment: &Deployment,
        role: Role,
        choice: Option<&str>,
        shadow: Option<&Shadow>,
    ) {
        let policy = ("policy", deployment.name());
        // An offer can take its id from the state, so unknown ids share one label value.
        let shown = choice
            .map_or("", |id| if deployment.policies.get(role).knows_option(id) { id } else { "(offered)" });
        self.decisions.get_or_create(&labels([policy, ("decider", role.name()), ("choice", shown)])).inc();
        if let Some(shadow) = shadow {
            let result = match shadow.error {
                Some(_) => "failed",
                None if shadow.agrees => "same",
                None => "different",
            };
            self.shadows.get_or_create(&labels([policy, ("result", result)])).inc();
        }
    }

    pub fn count_outcome(&self, policy: &str, recorded: &OutcomeRecord) {
        if !recorded.duplicate {
            // An amendment is no new outcome, and its reward takes the place of the earlier one.
            let added = recorded.reward.unwrap_or(0.0) - recorded.replaced_reward.unwrap_or(0.0);
            self.outcomes
                .get_or_create(&labels([("policy", policy)]))
                .inc_by(recorded.replaced_reward.is_none().into());
            self.reward.get_or_create(&labels([("policy", policy)])).inc_by(added);
            self.count_alerts(policy, &recorded.alerts);
        }
    }

    pub fn count_alerts(&self, policy: &str, events: &[Event]) {
        for event in events {
            self.alerts
                .get_or_create(&labels([("policy", policy), ("alert", &event.name), ("event", &event.event)]))
                .inc();
        }
    }

    pub fn set_counted(&self, policy: &str, counter: &str, added: f64) {
        self.counted.get_or_create(&labels([("policy", policy), ("counter", counter)])).set(added);
    }

    pub fn set_rolled_back(&self, policy: &str, is_rolled_back: bool) {
        self.rolled_back.get_or_create(&labels([("policy", policy)])).set(is_rolled_back.into());
    }

    pub fn count_reload(&self, policy: &str, result: &str) {
        self.reloads.get_or_create(&labels([("policy", policy), ("result", result)])).inc();
    }

    pub fn set_stale(&self, policy: &str, is_stale: bool) {
        self.stale.get_or_create(&labels([("policy", policy)])).set(is_stale.into());
    }

    pub fn set_store_failures(&self, count: u64) {
        self.store_failures.inner().store(count, Ordering::Relaxed);
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string can't fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
