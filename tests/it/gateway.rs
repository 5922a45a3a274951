//! The shipped `gateway` policy, under simulated traffic.

use outweigh::{Journal, Loader, Policy, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, assert_has, repository};

/// 2030-01-15T00:00:00Z.
const START: f64 = 1_894_665_600.0;
const DAY: f64 = 86_400.0;

fn policy() -> Policy {
    Policy::load(repository("config/gateway.yaml")).unwrap()
}

fn request(tenant: &str) -> Value {
    json!({"tenant": tenant, "input_tokens": 1000})
}

fn at(second: impl Into<f64>) -> RequestContext {
    RequestContext::default().at(START + second.into())
}

/// A decision's id, and the models that may be tried in order.
struct Route {
    id: String,
    models: Vec<String>,
}

impl Route {
    fn choice(&self) -> &str {
        self.models.first().map_or("refused", String::as_str)
    }
}

/// A client that uses the policy as the guide says to.
struct Gateway(Journal);

impl Gateway {
    fn new() -> Self {
        Self(Journal::in_memory(&policy()).unwrap())
    }

    fn ask(&mut self, state: &Value, context: &RequestContext) -> Route {
        let record = self.0.decide(state, context).unwrap();
        let decision = serde_json::to_value(&record.decision).unwrap();
        let eligible = decision["ranking"].as_array().unwrap().iter().filter(|it| it["vetoed_by"].is_null());
        let models = eligible.map(|it| it["id"].as_str().unwrap().to_owned()).collect();
        Route { id: record.id.unwrap(), models }
    }

    /// Tries the models until one is up, reports the attempts, and returns whether one answered.
    fn call(&mut self, route: &Route, down: &[&str]) -> bool {
        let is_down = |model: &String| down.contains(&model.as_str());
        let answering = route.models.iter().position(|model| !is_down(model));
        let tried = &route.models[..answering.map_or(route.models.len(), |position| position + 1)];
        if !tried.is_empty() {
            let attempts = tried.iter().map(|model| (model.as_str(), json!({"failed": is_down(model)})));
            self.0.record_attempts(&route.id, attempts).unwrap();
        }
        answering.is_some()
    }

    /// Routes one request, calls its models, and returns the first choice.
    fn serve(&mut self, context: &RequestContext, down: &[&str]) -> String {
        let route = self.ask(&request("acme"), context);
        self.call(&route, down);
        route.choice().to_owned()
    }

    /// The choices for a burst of requests whose outcomes are never reported.
    fn burst(&mut self, tenant: &str, count: usize, context: &RequestContext) -> Vec<String> {
        (0..count).map(|_| self.ask(&request(tenant), context).choice().to_owned()).collect()
    }

    fn spent(&self) -> f64 {
        self.0.counters(Some(START)).unwrap().iter().find(|it| it.name == "spent").unwrap().value
    }
}

fn count(choices: &[String], model: &str) -> usize {
    choices.iter().filter(|choice| *choice == model).count()
}

#[test]
fn the_template_checks_cleanly_and_its_cases_fire_every_rule() {
    let project = Project::empty();
    project.run("init gw --template gateway", "").succeeded();
    assert_eq!(project.run("check gw/policy.yaml", "").succeeded().err, "");
    let tested = project.run("test gw/policy.yaml --states 500", "").succeeded().out;
    assert_has(&tested, " passed, 0 failed");
    assert!(!tested.contains("No case fired"), "{tested}");
}

#[test]
fn a_model_is_left_during_its_outage_and_used_again_after_it() {
    // There is one request a second. The outage outlasts the longest of the breaker's windows.
    let (mut gateway, outage) = (Gateway::new(), 60..660);
    let mut on_large = Vec::new();
    for second in 0..800 {
        let route = gateway.ask(&request("acme"), &at(second));
        let down: &[&str] = if outage.contains(&second) { &["large"] } else { &[] };
        assert!(gateway.call(&route, down), "the request at {second} s got no answer");
        if route.choice() == "large" {
            on_large.push(second);
        }
    }
    let (during, after): (Vec<i32>, Vec<i32>) = on_large[60..].iter().partition(|it| outage.contains(*it));
    assert_eq!(on_large[..60], Vec::from_iter(0..60));
    let left_after = during.iter().zip(outage.clone()).take_while(|(sent, second)| *sent == second).count();
    assert!((3..=4).contains(&left_after), "{during:?}");
    let probes = &during[left_after - 1..];
    assert!(probes.windows(2).all(|pair| (30..=31).contains(&(pair[1] - pair[0]))), "{during:?}");
    assert!(after[0] <= outage.end + 31, "{after:?}");
    assert_eq!(after, Vec::from_iter(after[0]..800));
}

#[test]
fn scattered_failures_leave_the_breaker_closed() {
    let mut gateway = Gateway::new();
    for turn in 0..400 {
        let down: &[&str] = if turn % 20 == 19 { &["large"] } else { &[] };
        assert_eq!(gateway.serve(&at(f64::from(turn) / 5.0), down), "large", "at request {turn}");
    }
}

#[test]
fn concurrent_requests_send_one_probe_and_a_lost_probe_is_replaced() {
    let (project, policy) = (Project::empty(), policy());
    let open = || Gateway(Journal::open(&policy, project.path("s.db")).unwrap());
    let mut gateway = open();
    for _ in 0..3 {
        gateway.serve(&at(0), &["large"]);
    }
    let choices: Vec<String> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..10).map(|_| scope.spawn(|| open().burst("acme", 5, &at(31)))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!((count(&choices, "large"), count(&choices, "medium")), (1, 49));

    assert_eq!(gateway.burst("acme", 1, &at(60)), ["medium"]);
    assert_eq!(gateway.serve(&at(62), &[]), "large");
    let second_probe = gateway.ask(&request("acme"), &at(63));
    assert_eq!(second_probe.choice(), "large");
    assert_eq!(gateway.burst("acme", 1, &at(63)), ["medium"]);
    gateway.call(&second_probe, &[]);
    assert_eq!(gateway.burst("acme", 50, &at(64)), ["large"; 50]);
}

#[test]
fn with_every_model_down_requests_are_refused_for_one_cool_down_and_cost_nothing() {
    let mut gateway = Gateway::new();
    let choices = [0, 1, 2, 3, 29].map(|second| gateway.serve(&at(second), &["small", "medium", "large"]));
    assert_eq!(choices, ["large", "large", "large", "refused", "refused"]);
    assert!(gateway.0.counters(Some(START + 29.0)).unwrap().iter().all(|it| it.name != "spent"));
    assert_eq!(gateway.serve(&at(33), &[]), "large");
}

#[test]
fn a_budget_steps_down_to_cheaper_models_and_starts_again_next_month() {
    let mut gateway = Gateway::new();
    assert_eq!(gateway.burst("trial", 5, &at(0)), ["large", "medium", "small", "small", "refused"]);
    assert_eq!(gateway.spent(), 0.048);
    assert_eq!(gateway.burst("acme", 1, &at(0)), ["large"]);
    assert_eq!(gateway.burst("trial", 1, &at(16.0 * DAY)), ["refused"]);
    assert_eq!(gateway.burst("trial", 1, &at(17.0 * DAY)), ["large"]);
}

#[test]
fn a_tenant_pays_for_the_model_that_answered_and_the_real_cost_replaces_the_estimate() {
    let mut gateway = Gateway::new();
    let route = gateway.ask(&request("trial"), &at(0));
    assert_eq!(gateway.spent(), 0.03);
    gateway.call(&route, &["large"]);
    assert_eq!(gateway.spent(), 0.012);
    let amended = gateway.0.amend(&route.id, &json!({"cost": 0.005})).unwrap();
    assert_eq!((gateway.spent(), amended.reward), (0.005, Some(1.975)));
}

#[test]
fn rate_limits_hold_for_each_tenant_and_each_model() {
    let mut gateway = Gateway::new();
    for unlisted in ["newcomer", "stranger"] {
        assert_eq!(count(&gateway.burst(unlisted, 25, &at(0)), "refused"), 5);
    }
    assert_eq!(gateway.burst("newcomer", 1, &at(59)), ["refused"]);
    assert_eq!(gateway.burst("newcomer", 1, &at(61)), ["large"]);

    let choices = gateway.burst("acme", 610, &at(200));
    assert_eq!(["large", "medium", "refused"].map(|model| count(&choices, model)), [500, 100, 10]);
}

#[test]
fn a_session_stays_with_the_model_that_answered_it() {
    let mut gateway = Gateway::new();
    let chat = |second: f64| RequestContext::session("chat").at(START + second);
    assert_eq!(gateway.serve(&chat(0.0), &["large"]), "large");
    assert_eq!(gateway.serve(&chat(1.0), &[]), "medium");
    assert_eq!(gateway.serve(&at(2), &[]), "large");

    let too_long = json!({"tenant": "acme", "input_tokens": 1_000_000});
    assert_eq!(gateway.ask(&too_long, &chat(3.0)).choice(), "refused");
    assert_eq!(gateway.burst("acme", 20, &chat(4.0)), ["medium"; 20]);

    let images = json!({"tenant": "acme", "input_tokens": 1000, "images": true});
    assert_eq!(gateway.ask(&images, &chat(5.0)).choice(), "large");
}

#[test]
fn a_rollout_reaches_its_share_of_users_and_keeps_them_as_it_grows() {
    let reached = |percent: u32| {
        let params = json!({"models": {"large-next": {"rollout": percent}}});
        let policy = Loader::new(repository("config/gateway.yaml")).params(&params).load().unwrap();
        let mut gateway = Gateway(Journal::in_memory(&policy).unwrap());
        let is_reached = |user: &i32| {
            let state = json!({"tenant": "acme", "user": format!("u{user}"), "input_tokens": 1000});
            gateway.ask(&state, &at(*user)).choice() == "large-next"
        };
        (0..1000).filter(is_reached).collect::<Vec<_>>()
    };
    let (tenth, half) = (reached(10), reached(50));
    assert!((70..=130).contains(&tenth.len()) && (450..=550).contains(&half.len()));
    assert!(tenth.iter().all(|user| half.contains(user)));
}

#[test]
fn a_large_catalogue_with_gaps_and_a_row_of_prose_is_usable() {
    let priced = json!({"input_cost_per_token": 1e-6, "output_cost_per_token": 0});
    let mut catalogue = json!({
        "sample_spec": {"max_input_tokens": "the most tokens", "max_output_tokens": "the same",
            "supports_vision": true, "supports_function_calling": true},
        "large": {"max_input_tokens": 200_000},
        "medium": priced,
    });
    for row in 0..2000 {
        catalogue[format!("vendor/model-{row}")] = if row % 2 == 0 { priced.clone() } else { json!({}) };
    }
    let project = Project::empty();
    project.run("init . --template gateway", "").succeeded();
    project.write("models.json", catalogue.to_string());
    let states = [4096, 4097].map(|tokens| json!({"tenant": "acme", "input_tokens": tokens}).to_string());
    let ran = project.run("decide policy.yaml --set options=models.json", states.join("\n")).succeeded();
    let choices: Vec<Value> = ran.lines().iter().map(|it| it["choice"].clone()).collect();
    assert_eq!(choices, [json!("medium"), Value::Null]);
    assert!(ran.out.len() < 2000, "{}", ran.out);
}
