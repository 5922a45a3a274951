//! policies/maps, by hand.
use crate::decision::{Decision, Policy, read_options};
use compiler_bench::read_json;
use foldhash::{HashMap, HashMapExt};
use serde::Deserialize;

#[derive(Deserialize)]
struct Task {
    resource: String,
    units: i64,
}

#[derive(Deserialize)]
pub struct State {
    tenant: String,
    region: String,
    labels: HashMap<String, String>,
    load: HashMap<String, f64>,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Cluster {
    id: String,
    zone: String,
    markup: f64,
    gpus: i64,
}

#[derive(Deserialize)]
struct Tenant {
    plan: String,
    home: String,
    discount: f64,
}

#[derive(Deserialize)]
struct Params {
    tenants: HashMap<String, Tenant>,
    default_tenant: Tenant,
    priorities: HashMap<String, f64>,
    prices: HashMap<String, f64>,
    load_limits: HashMap<String, f64>,
    latency_ms: HashMap<String, HashMap<String, f64>>,
}

pub struct Placement {
    clusters: Vec<Cluster>,
    params: Params,
}

impl Policy for Placement {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (clusters, ids) = read_options("data/maps");
        (Self { clusters, params: read_json("data/maps/params.json") }, ids)
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        let params = &self.params;
        let tenant = params.tenants.get(&s.tenant).unwrap_or(&params.default_tenant);
        let priority = s.labels.get("priority").map_or("normal", String::as_str);
        let urgency = params.priorities.get(priority).unwrap_or(&1.0);
        let mut units = HashMap::<&str, i64>::with_capacity(s.tasks.len());
        for task in &s.tasks {
            *units.entry(&task.resource).or_default() += task.units;
        }
        let list_price: f64 =
            units.iter().map(|(name, units)| *units as f64 * params.prices.get(*name).unwrap_or(&0.05)).sum();
        let gpus = units.get("gpu").copied().unwrap_or(0);
        let latencies = params.latency_ms.get(&s.region);
        let load_limit = params.load_limits.get(&tenant.plan).copied().unwrap_or(0.8);
        let (pinned, residency) = (s.labels.get("cluster"), s.labels.get("residency"));

        decision.choose(self.clusters.iter().map(|cluster| {
            let load = s.load.get(&cluster.id).copied().unwrap_or(0.5);
            let latency = latencies.and_then(|it| it.get(&cluster.id)).unwrap_or(&150.0);
            let mut score = -urgency * latency / 100.0
                - 0.1 * list_price * cluster.markup * (1.0 - tenant.discount)
                + (1.0 - load);
            if tenant.home == cluster.id {
                score += 0.3;
            }
            if pinned == Some(&cluster.id) {
                score += 1.0;
            }
            (
                score,
                residency.is_some_and(|zone| *zone != cluster.zone)
                    || load > load_limit
                    || gpus > cluster.gpus,
            )
        }));
    }
}
