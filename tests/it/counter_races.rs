//! 64 clients race for a budget that admits exactly 100 requests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, RwLock};

use serde_json::json;

use crate::served::{Served, eventually};
use crate::support::Project;

crate::postgres::also_on_postgres! {
    two_replicas_admit_exactly_the_budget,
    a_reload_and_a_kill_admit_no_more_and_no_fewer,
}

const CLIENTS: usize = 64;
const EACH: usize = 4;
const RULES: &str = r#"counter spent by state.text per "month" = 0.01;
    rule budget when counters.spent >= 1.0 && option.price > 0 { veto(); }"#;

/// Sends each client's requests at once, and counts those that are admitted.
fn race(is_admitted: impl Fn(usize, usize) -> bool + Sync) -> usize {
    let (start, is_admitted) = (&Barrier::new(CLIENTS), &is_admitted);
    std::thread::scope(|scope| {
        let client = |client| {
            scope.spawn(move || {
                start.wait();
                (0..EACH).filter(|request| is_admitted(client, *request)).count()
            })
        };
        (0..CLIENTS).map(client).collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).sum()
    })
}

/// `None` if no answer came, or the answer says to try again.
fn ask(served: &Served, key: &str) -> Option<bool> {
    let body = json!({"state": {"text": "acme"}, "time": "2030-01-15T00:00:00Z"}).to_string();
    let response =
        served.try_send("POST /v1/policies/test/decide", &[&format!("Idempotency-Key: {key}")], &body)?;
    assert!([200, 503].contains(&response.status), "{}", response.text);
    Some(response.json.get("choice")?.is_string())
}

fn assert_journal_agrees(project: &Project) {
    let log = project.run("log --store s.db", "").succeeded().lines();
    assert_eq!(
        (log.len(), log.iter().filter(|line| line["choice"].is_string()).count()),
        (CLIENTS * EACH, 100)
    );
    let listed = project.run("counters policy.yaml --store s.db --time 2030-01-15T00:00:00Z", "").succeeded();
    assert_eq!(listed.lines(), [json!({"name": "spent", "key": "acme", "value": 1.0})]);
}

#[test]
fn one_server_admits_exactly_the_budget_with_or_without_a_store() {
    let project = Project::new("", RULES);
    for flags in ["", "--store s.db"] {
        let served = project.serve(flags);
        assert_eq!(race(|client, request| ask(&served, &format!("{client}-{request}")).unwrap()), 100);
    }
    assert_journal_agrees(&project);
}

#[test]
fn threads_that_share_a_policy_admit_exactly_the_budget() {
    let policy = Project::new(
        "",
        r#"counter n over "1h" = 1; rule limit when counters.n >= 100 && option.price > 0 { veto(); }"#,
    )
    .load();
    assert_eq!(race(|_, _| policy.decide(&json!({})).unwrap().choice().is_some()), 100);
}

#[test]
fn processes_on_one_file_admit_exactly_the_budget() {
    let project = Project::new("", RULES);
    let decide = |_, _| {
        let ran =
            project.run("decide policy.yaml --store s.db --time 2030-01-15T00:00:00Z", r#"{"text": "acme"}"#);
        ran.succeeded().lines()[0]["choice"].is_string()
    };
    assert_eq!(race(decide), 100);
    assert_journal_agrees(&project);
}

#[test]
fn two_replicas_admit_exactly_the_budget() {
    let project = Project::new("", RULES);
    let replicas = [project.serve("--store s.db"), project.serve("--store s.db")];
    assert_eq!(
        race(|client, request| ask(&replicas[client % 2], &format!("{client}-{request}")).unwrap()),
        100
    );
    assert_journal_agrees(&project);
}

/// A client whose request was cut off sends it again under the same key, as a real one should.
#[test]
fn a_reload_and_a_kill_admit_no_more_and_no_fewer() {
    let project = Project::new("", RULES);
    let (served, other) = (RwLock::new(project.serve("--store s.db")), project.serve("--store s.db"));
    let (answered, allowed) = (AtomicUsize::new(0), AtomicUsize::new(30));
    let (sent, version) =
        (AtomicUsize::new(0), || served.read().unwrap().get("/v1/policies/test").json["policy"].take());
    let admitted = std::thread::scope(|scope| {
        scope.spawn(|| {
            let before = version();
            project.write("rules.rhai", format!("{RULES} output edited = true;"));
            eventually(|| version() != before);
            allowed.store(95, Ordering::SeqCst);
            while answered.load(Ordering::SeqCst) < 40 {
                std::thread::yield_now();
            }
            served.read().unwrap().child.lock().unwrap().kill().unwrap();
            *served.write().unwrap() = project.serve("--store s.db");
            allowed.store(usize::MAX, Ordering::SeqCst);
        });
        race(|client, request| {
            // Requests are let through in stages, so that the reload and the kill both come before the budget runs out.
            let turn = sent.fetch_add(1, Ordering::SeqCst);
            eventually(|| turn < allowed.load(Ordering::SeqCst));
            let (key, mut answer) = (format!("{client}-{request}"), None);
            eventually(|| {
                answer = if client % 4 == 0 { ask(&other, &key) } else { ask(&served.read().unwrap(), &key) };
                answer.is_some()
            });
            answered.fetch_add(1, Ordering::SeqCst);
            answer == Some(true)
        })
    });
    assert_eq!(admitted, 100);
    assert_journal_agrees(&project);
}
