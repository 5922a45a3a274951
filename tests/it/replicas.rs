//! Replicas that write to one PostgreSQL database at the same time.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::postgres::Cluster;
use crate::served::{Served, eventually};
use crate::support::{Project, assert_has};

/// Each choice depends on every decision and outcome in both views, so replay notices any that is out of order.
const RULES: &str = r#"
    fn weight(view) { view.len() + view.map(|it| it.outcome?.n ?? 0).sum() }
    rule odd when (weight(history.session) + weight(history.user)) % 2 == 1 { force("b"); }
    output seen = history.session.len();
    counter calls by state.text per "month" = 1 + (outcome?.n ?? 0);
    output calls = counters.calls;
    reward n { outcome.n }"#;
const SETTINGS: &str = "history: {session: 1000, by: {user: /count}}";
const TIME: f64 = 1_700_000_000.0;

struct Replicas {
    servers: [Served; 3],
    project: Project,
    url: String,
    cluster: Cluster,
}

impl Replicas {
    /// They have all written, and have seen each other do so.
    fn start(settings: &str, rules: &str) -> Self {
        let (cluster, project) = (
            Cluster::new(),
            Project::new(&format!("{OUTCOME}\n{SETTINGS}\n{settings}"), &format!("{RULES}\n{rules}")),
        );
        project.write("base.yaml", "{format: 1, name: base, state: {}, options: [c]}");
        let url = cluster.database();
        let servers = [(); 3].map(|()| project.serve(&format!("--store {url}")));
        let replicas = Self { servers, project, url, cluster };
        (0..6).for_each(|turn| drop(replicas.decide(turn, "first", "first", -1)));
        replicas
    }

    fn decide(&self, replica: usize, session: &str, tenant: &str, user: i64) -> Value {
        let body = json!({"state": {"text": tenant, "count": user}, "session": session, "time": TIME});
        self.servers[replica % 3].post("decide", body)
    }

    fn record(&self, replica: usize, decision: &Value, n: i64) -> Value {
        self.servers[replica % 3].post("outcomes", json!({"id": decision["id"], "outcome": {"n": n}}))
    }

    fn sql(&self, statement: &str) -> String {
        self.cluster.sql(&self.url, statement)
    }

    fn run(&self, command: &str) -> crate::support::Ran {
        self.project.run(&format!("{command} --store {}", self.url), "").succeeded()
    }

    /// Makes the decisions of the session `slow` wait in their transactions until [`Self::release`].
    fn hold_slow_session(&self) {
        self.sql(
            "CREATE TABLE released ();
            CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                WHILE NOT EXISTS (SELECT FROM released) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL;
            END $$;
            CREATE TRIGGER hold AFTER INSERT ON outweigh_decisions FOR EACH ROW
                WHEN ('session=slow' = ANY (NEW.keys)) EXECUTE FUNCTION hold()",
        );
    }

    fn release(&self) {
        self.sql("INSERT INTO released DEFAULT VALUES");
    }

    fn wait_until_waiting(&self, event: &str) {
        eventually(|| {
            self.sql(&format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'")) != "0"
        });
    }

    /// Returns the log, once it has been found to replay and to agree with the counters.
    fn checked_log(&self) -> Vec<Value> {
        let log = self.run("log").lines();
        let replayed = self.run("replay policy.yaml").out;
        assert_has(replayed, &format!("{} records: 0 changed, 0 unreplayable, 0 failed", log.len()));
        let (mut calls, mut turns) = (HashMap::new(), HashMap::new());
        for line in &log {
            *calls.entry(line["state"]["text"].clone()).or_insert(0.0) +=
                1.0 + line["outcome"]["n"].as_f64().unwrap_or(0.0);
            let turn = turns.entry(&line["session"]).or_insert(0);
            assert!(line["rolled_back"] == true || line["outputs"]["seen"] == *turn, "{line}");
            *turn += 1;
        }
        let listed = self.run(&format!("counters policy.yaml --time {TIME}")).lines();
        assert_eq!(
            HashMap::from_iter(listed.iter().map(|it| (it["key"].clone(), it["value"].as_f64().unwrap()))),
            calls
        );
        log
    }

    /// Twelve clients each decide 20 times through any replica, and report most outcomes through another.
    fn race(&self, keys: u64) {
        let client = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..20 {
                let [session, tenant, user] = [(); 3].map(|()| random.u64(..keys));
                let decision =
                    self.decide(random.usize(..3), &session.to_string(), &tenant.to_string(), user as i64);
                (random.u8(..4) > 0).then(|| self.record(random.usize(..3), &decision, random.i64(1..4)));
            }
        };
        std::thread::scope(|scope| (0..12).for_each(|seed| drop(scope.spawn(move || client(seed)))));
    }
}

fn sequence(decision: &Value) -> u64 {
    decision["id"].as_str().unwrap().rsplit('-').next().unwrap().parse().unwrap()
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_request_waits_only_for_one_that_shares_a_key_and_a_reader_skips_neither() {
    let replicas = Replicas::start("", "");
    replicas.hold_slow_session();
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| replicas.decide(0, "slow", "a", 1));
        replicas.wait_until_waiting("PgSleep");
        let other = replicas.decide(1, "other", "b", 2);
        replicas.record(2, &other, 1);
        assert!(!slow.is_finished());
        let log = scope.spawn(|| replicas.run("log").lines());
        replicas.wait_until_waiting("advisory");
        replicas.release();
        let (slow, log) = (slow.join().unwrap(), log.join().unwrap());
        assert!(sequence(&slow) < sequence(&other));
        assert_eq!([&log[6]["id"], &log[7]["id"]], [&slow["id"], &other["id"]]);
    });
    // The first shares the session, the second the counter's key, and the third the view by user.
    for (session, tenant, user) in [("slow", "c", 3), ("next", "a", 4), ("last", "d", 1)] {
        replicas.sql("DELETE FROM released");
        std::thread::scope(|scope| {
            scope.spawn(|| replicas.decide(0, "slow", "a", 1));
            replicas.wait_until_waiting("PgSleep");
            scope.spawn(|| replicas.decide(1, session, tenant, user));
            replicas.wait_until_waiting("advisory");
            replicas.release();
        });
    }
    assert_eq!(replicas.checked_log().len(), 14);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_page_and_the_live_report_wait_for_a_decision_that_commits_late() {
    let replicas = Replicas::start("", "");
    replicas.hold_slow_session();
    for (route, counted) in [("decisions?after=0", 8), ("decisions", 10), ("report", 12)] {
        replicas.sql("DELETE FROM released");
        let read = std::thread::scope(|scope| {
            scope.spawn(|| replicas.decide(0, "slow", "a", 1));
            replicas.wait_until_waiting("PgSleep");
            replicas.decide(1, "other", "b", 2);
            let read = scope.spawn(|| replicas.servers[2].get(&format!("/v1/policies/test/{route}")).json);
            replicas.wait_until_waiting("advisory");
            replicas.release();
            read.join().unwrap()
        });
        let count = read["decisions"].as_array().map_or(read["records"].clone(), |it| it.len().into());
        assert_eq!(count, counted, "{route}");
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn racing_replicas_keep_history_and_counters_exact_however_many_keys_they_share() {
    let replicas = Replicas::start(
        "",
        "alert high when history.session.len() > 0 && outcome.n == 3 { severity(\"low\"); }",
    );
    [4, 40, 4000].into_iter().for_each(|keys| replicas.race(keys));
    assert_eq!(replicas.checked_log().len(), 6 + 3 * 240);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn racing_replicas_learn_every_outcome_and_replay_through_rollbacks() {
    let alerts = "alert bad when !rolled_back && outcome.n == 3 { rollback(); } alert good when rolled_back { resume(); }";
    let replicas = Replicas::start("rollback: {to: base.yaml}", alerts);
    replicas.race(100);
    let log = replicas.checked_log();
    let mut switches = Vec::new();
    for line in &log {
        let events = line["alerts"].as_array().into_iter().flatten().map(|alert| &alert["event"]);
        let own = events.filter(|it| *it == "rollback" || *it == "resume");
        switches.extend(own.map(|it| (line["outcome_sequence"].as_u64(), it == "rollback")));
    }
    switches.sort_unstable();
    assert!(switches.len() > 10);
    for line in &log {
        let last = switches.iter().rfind(|(at, _)| *at < line["sequence"].as_u64());
        assert_eq!(line["rolled_back"] == true, last.is_some_and(|it| it.1), "{line}");
    }

    let replicas = Replicas::start("learn: {}", "");
    replicas.race(100);
    let outcomes = replicas.checked_log().iter().filter(|line| line["reward"].is_number()).count();
    assert_eq!(replicas.run("learned policy.yaml --json").lines()[0]["learners"][0]["outcomes"], outcomes);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_request_or_an_outcome_that_reaches_every_replica_at_once_counts_once() {
    let replicas = Replicas::start("", "");
    let on_all = |send: &(dyn Fn(usize) -> Value + Sync)| {
        std::thread::scope(|scope| {
            [0, 1, 2].map(|at| scope.spawn(move || send(at))).map(|it| it.join().unwrap())
        })
    };
    for round in 0..30 {
        let body = json!({"state": {"text": format!("{round}"), "count": round}, "session": format!("{round}"), "time": TIME});
        let key = format!("Idempotency-Key: {round}");
        let decisions = on_all(&|at| replicas.servers[at].post_with("decide", &[&key], &body).json);
        assert_eq!(decisions.iter().map(sequence).collect::<HashSet<_>>().len(), 1);
        let records = on_all(&|at| replicas.record(at, &decisions[0], 1));
        assert_eq!(records.iter().filter(|it| it["duplicate"] == true).count(), 2);
    }
    assert_eq!(replicas.checked_log().len(), 36);
}

/// Earlier releases lock the table, and take their numbers from its row `sequence`. This does the same in SQL.
#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_writer_of_an_earlier_release_still_has_the_store_to_itself() {
    let replicas = Replicas::start("", "");
    let write = "DO $$ DECLARE last bigint; BEGIN
        LOCK TABLE outweigh_facts IN EXCLUSIVE MODE;
        SELECT value INTO last FROM outweigh_facts WHERE name = 'sequence';
        PERFORM pg_sleep(0.05);
        ASSERT last >= (SELECT max(sequence) FROM outweigh_decisions);
        UPDATE outweigh_facts SET value = last + 1 WHERE name = 'sequence' AND value::bigint = last;
        ASSERT FOUND;
    END $$";
    std::thread::scope(|scope| {
        let race = scope.spawn(|| replicas.race(100));
        while !race.is_finished() {
            replicas.sql(write);
        }
    });
    assert_eq!(replicas.checked_log().len(), 246);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn replicas_that_share_transactions_still_delete_old_decisions() {
    let replicas = Replicas::start("journal: {keep_days: 1}", "");
    for turn in 0..6 {
        replicas.servers[turn % 3]
            .post("decide", json!({"state": {"count": turn}, "time": TIME + 2.0 * 86_400.0}));
    }
    assert_eq!(
        Vec::from_iter(replicas.run("log").lines().iter().map(|it| it["state"]["count"].clone())),
        [0, 1, 2, 3, 4, 5]
    );
}
