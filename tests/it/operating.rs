//! A server through edits, trials, crashes and outages.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::postgres::Cluster;
use crate::served::{Served, eventually};
use crate::server::{RULES, project};
use crate::support::{Project, assert_has};

crate::postgres::also_on_postgres! {
    killing_a_busy_server_loses_no_decision_that_it_gave,
    a_candidates_share_sticks_as_it_grows_and_compare_takes_the_arms,
}

fn choice(server: &Served) -> Value {
    server.post("decide", json!({"state": {"count": 9}}))["choice"].clone()
}

/// Ends the load even if the test fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn edits_load_under_load_and_broken_ones_leave_the_last_good_policy() {
    let project = project("rules: [rules]");
    project.write("rules/1.rhai", RULES).write("more.yaml", "most: 6");
    let (server, is_done) = (project.serve("--store s.db --params more.yaml"), AtomicBool::new(false));
    let problem = || server.get("/v1/policies").json["policies"][0]["problem"].to_string();
    std::thread::scope(|scope| {
        let _done = Raise(&is_done);
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                assert!(choice(&server).is_string());
            }
        });
        for (file, text, cause) in
            [("rules/1.rhai", "", "has become empty"), ("rules/1.rhai", &RULES[..40], "1.rhai:1")]
        {
            project.write(file, text);
            eventually(|| problem().contains(cause));
            assert_eq!(choice(&server), "b");
        }
        assert_has(server.get("/metrics").text, "outweigh_policy_stale{policy=\"test\"} 1");
        project.write("rules/1.rhai", RULES.replace("\"b\"", "\"c\""));
        eventually(|| choice(&server) == "c" && problem() == "null");
        project.write("more.yaml", "most: 100");
        eventually(|| choice(&server) == "a");
        project.write("rules/new/2.rhai", "rule never { veto(\"a\"); }");
        eventually(|| choice(&server) == "b");
        project.write("policy.yaml", project.read("policy.yaml").replace("name: test", "name: other"));
        eventually(|| problem().contains("has been renamed"));
    });
    assert_has(server.log.lock().unwrap(), "the last good policy serves");
    let log = project.log();
    assert_eq!(log.iter().map(|line| line["policy"].to_string()).collect::<HashSet<_>>().len(), 4);
    assert_has(
        project.run(&format!("explain --store s.db --id {}", log[0]["id"].as_str().unwrap()), "").out,
        "Chose b",
    );
}

fn with_candidate(rules: &str) -> Project {
    let project = project("");
    project
        .write("next.yaml", project.read("policy.yaml").replace("rules.rhai", "next.rhai"))
        .write("next.rhai", rules);
    project
}

#[test]
fn a_candidates_share_sticks_as_it_grows_and_compare_takes_the_arms() {
    let project = with_candidate("rule always { force(\"c\"); } output seen = history.session.len();");
    let requests: Vec<Value> =
        (0..400).map(|session| json!({"state": {}, "session": session.to_string()})).collect();
    let mut earlier = HashSet::new();
    for (round, (share, sessions)) in
        [("10", 20..60), ("50%", 160..240), ("100", 400..401)].into_iter().enumerate()
    {
        let server = project.serve(&format!("--store s.db --candidate next.yaml --share {share}"));
        let decisions =
            server.post("batch", json!({"requests": requests}))["decisions"].as_array().unwrap().clone();
        assert!(
            decisions
                .iter()
                .all(|it| (it["arm"] == "candidate") == (it["choice"] == "c")
                    && it["outputs"]["seen"] == round)
        );
        let tried: HashSet<usize> = (0..400).filter(|at| decisions[*at]["choice"] == "c").collect();
        assert!(sessions.contains(&tried.len()) && tried.is_superset(&earlier), "{}", tried.len());
        for (at, decision) in decisions.iter().enumerate().take(60) {
            server.post("outcomes", json!({"id": decision["id"], "outcome": {"n": at % 2 + 10 * usize::from(tried.contains(&at))}}));
        }
        earlier = tried;
    }
    assert_has(project.run("compare --store s.db", "").succeeded().out, "B's reward is higher than A's");
    let last = project.log().pop().unwrap();
    assert_has(
        project.run(&format!("explain --store s.db --id {}", last["id"].as_str().unwrap()), "").out,
        "Chose c",
    );
}

#[test]
fn a_shadow_is_journalled_and_counted_but_never_answers_or_fails_a_request() {
    let project = with_candidate("rule r when 6 % state.count == 0 { force(\"c\"); }");
    for flags in ["", "--store s.db"] {
        let server = project.serve(&format!("--candidate next.yaml {flags}"));
        for count in [0, 1, 2, 4] {
            assert_eq!(server.post("decide", json!({"state": {"count": count}}))["choice"], "a");
        }
        assert_has(
            server.get("/metrics").text,
            "outweigh_shadow_decisions_total{policy=\"test\",result=\"different\"} 2",
        );
    }
    let compared = project.run("compare --store s.db --json", "").succeeded().lines().remove(0);
    assert_eq!(compared["shadow"], json!({"same": 1, "different": 2, "failed": 1}));
    assert_eq!((&compared["cost"]["a"], &compared["cost"]["b"]), (&json!(1.0), &json!(3.0)));
    project.write("next.yaml", project.read("next.yaml") + "journal: {mask: [/text]}");
    project.run("serve policy.yaml --candidate next.yaml", "").failed_with("the candidate masks a field");
}

#[test]
fn killing_a_busy_server_loses_no_decision_that_it_gave() {
    let (project, given) = (project(""), Mutex::new(Vec::new()));
    for round in 1..=3 {
        let server = project.serve("--store s.db");
        let send =
            || server.try_send("POST /v1/policies/test/decide", &[], r#"{"state": {}, "session": "s"}"#);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    std::iter::from_fn(send).for_each(|it| given.lock().unwrap().push(it.json["id"].clone()))
                });
            }
            eventually(|| given.lock().unwrap().len() > 300 * round);
            server.child.lock().unwrap().kill().unwrap();
        });
    }
    let stored: HashSet<Value> = project.log().iter().map(|line| line["id"].clone()).collect();
    assert!(given.into_inner().unwrap().iter().all(|id| stored.contains(id)));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn replicas_share_a_session_and_a_rollback_and_outlast_their_database() {
    let cluster = Cluster::new();
    let (project, url) = (project("rollback: {to: base.yaml}"), cluster.database());
    project.write("rules.rhai", format!("{RULES} alert bad when outcome.n < 0 {{ rollback(); }}"));
    project.write("base.yaml", "{format: 1, name: base, state: {}, options: [c]}");
    let start = || project.serve(&format!("--store {url}"));
    let replicas =
        std::thread::scope(|scope| [0, 1].map(|_| scope.spawn(start)).map(|it| it.join().unwrap()));
    assert_has(replicas[0].get("/metrics").text, "alert=\"bad\",event=\"raised\"} 0");
    let body = json!({"state": {}, "session": "s"});
    let decisions: Vec<Value> = (0..6).map(|turn| replicas[turn % 2].post("decide", body.clone())).collect();
    assert!(decisions.iter().enumerate().all(|(turn, it)| it["outputs"]["seen"] == turn));
    replicas[1].post("outcomes", json!({"id": decisions[0]["id"], "outcome": {"n": -1}}));
    assert_eq!(replicas.each_ref().map(choice), ["c", "c"]);

    project.write(
        "policy.yaml",
        project.read("policy.yaml").replace("name: test", "name: test\njournal: {on_failure: fail}"),
    );
    project
        .write("lenient.yaml", project.read("policy.yaml").replace("on_failure: fail", "on_failure: warn"));
    let lenient = Served::start(&mut project.command(&format!("serve lenient.yaml --port 0 --store {url}")));
    assert_eq!(choice(&lenient), "c");
    cluster.stop();
    for replica in &replicas {
        assert!(
            !replica
                .post_with("decide", &[], &body)
                .refused(503, "can't use the store")
                .text
                .contains("sesame")
        );
        assert_eq!([replica.get("/readyz").status, replica.get("/healthz").status], [503, 200]);
    }
    assert!(lenient.post("decide", body).get("id").is_none() && lenient.get("/readyz").status == 200);
    assert_eq!(choice(&lenient), "c");
    cluster.start();
    assert_eq!(replicas.each_ref().map(choice), ["c", "c"]);
    assert_has(replicas[0].get("/metrics").text, "outweigh_rolled_back{policy=\"test\"} 1");
    assert_eq!(replicas[1].get("/readyz").status, 200);
}

#[test]
fn each_candidate_gets_its_own_sample_of_sessions_and_a_trial_from_release_0_1_keeps_its_own() {
    let requests: Vec<Value> = (0..600).map(|at| json!({"state": {}, "session": at.to_string()})).collect();
    let sample = |project: &Project| -> HashSet<usize> {
        let server = project.serve("--store s.db --candidate next.yaml --share 20");
        let answer = server.post("batch", json!({"requests": requests}));
        (0..600).filter(|at| answer["decisions"][at]["arm"] == "candidate").collect()
    };
    let project = with_candidate("rule first { force(\"c\"); }");
    let first = sample(&project);
    assert_eq!(sample(&project), first);
    let second = sample(project.write("next.rhai", "rule second { force(\"b\"); }"));
    assert!(first.len() > 90 && (10..45).contains(&first.intersection(&second).count()));

    // Release 0.1 stored no fact about a trial, and hashed only the policy's name and the session.
    let store = rusqlite::Connection::open(project.path("s.db")).unwrap();
    assert_eq!(store.execute("DELETE FROM facts WHERE name LIKE 'trial %'", []), Ok(2));
    let released = |session: &usize| {
        let digest = <sha2::Sha256 as sha2::Digest>::digest(format!("test{session}"));
        u64::from_be_bytes(digest[..8].try_into().unwrap()) % 10_000 < 2000
    };
    for _restart in 0..2 {
        assert_eq!(sample(&project), (0..600).filter(released).collect());
    }
}

#[test]
fn a_broken_edit_is_loaded_once_and_again_when_a_file_that_it_lacked_appears() {
    let project = project("tests: [cases.yaml]");
    let server = project.write("cases.yaml", "- {name: old, state: {}, expect: {choice: a}}").serve("");
    let refusals = || server.log.lock().unwrap().matches("the last good policy serves").count();
    project.write("policy.yaml", project.read("policy.yaml").replace("rules.rhai", "later/new.rhai"));
    eventually(|| refusals() == 1);
    // Several polls pass in this time, and each would log its attempt.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(refusals(), 1);
    project.write("later/new.rhai", "rule always { force(\"c\"); }");
    eventually(|| choice(&server) == "c");
    project.write("cases.yaml", "- {name: new, state: {}, expect: {choice: c}}");
    eventually(|| server.get("/v1/policies/test").json["examples"][0]["name"] == "new");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_server_starts_while_its_database_is_down_and_becomes_ready_when_it_is_up() {
    let cluster = Cluster::new();
    let url = cluster.database();
    project("").run(&format!("serve policy.yaml --port 0 --store {url}x"), "").failed_with("does not exist");
    cluster.stop();
    let projects = [project(""), project("journal: {on_failure: warn}")];
    let servers = projects.each_ref().map(|project| project.serve(&format!("--store {url}")));
    let decide = |server: &Served| server.post_with("decide", &[], json!({"state": {}}));
    assert_eq!(servers.each_ref().map(|server| server.get("/healthz").status), [200, 200]);
    assert_eq!(servers.each_ref().map(|server| server.get("/readyz").status), [503, 503]);
    assert_eq!(servers.each_ref().map(|server| decide(server).status), [503, 200]);
    cluster.start();
    for server in &servers {
        eventually(|| server.get("/readyz").status == 200 && decide(server).json["id"].is_string());
    }
}
