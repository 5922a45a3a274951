//! A full disk, a read-only store, a clock that has gone back, and damaged records, from the command and the server.

use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::postgres::Cluster;
use crate::served::{Served, eventually};
use crate::support::{Project, assert_has};

crate::postgres::also_on_postgres! {
    a_clock_that_has_gone_back_is_reported_once_and_costs_nothing,
    a_damaged_snapshot_is_fitted_again_to_the_same_model,
    a_damaged_head_or_example_does_not_stop_a_learner,
    a_damaged_counter_is_named_and_can_be_set,
}

const RULES: &str = r#"reward n { outcome.n } counter calls by state.tier over "1d" = 1;
    output calls = counters.calls;"#;
const DECIDE: &str = "decide policy.yaml --store s.db";

fn project(settings: &str) -> Project {
    Project::new(&format!("{OUTCOME}\n{settings}"), RULES)
}

/// Runs a statement on the project's store. `@` stands for the prefix of a table's name.
fn sql(project: &Project, statement: &str) {
    let store = project.path("s.db");
    match crate::postgres::current() {
        Some(cluster) => drop(cluster.sql(store.to_str().unwrap(), &statement.replace('@', "outweigh_"))),
        None => {
            rusqlite::Connection::open(store).unwrap().execute_batch(&statement.replace('@', "")).unwrap()
        }
    }
}

fn decide(server: &Served) -> crate::served::Response {
    server.post_with("decide", &[], json!({"state": {"text": "x".repeat(2000)}}))
}

/// The server takes requests again, and the journal and the counter hold `stored` decisions and that one.
#[track_caller]
fn assert_recovers(project: &Project, server: &Served, store: &str, stored: usize) {
    eventually(|| server.get("/readyz").status == 200);
    assert_eq!(decide(server).json["outputs"]["calls"], stored as f64);
    assert_eq!(project.run(&format!("log --store {store}"), "").succeeded().lines().len(), stored + 1);
    eventually(|| server.log.lock().unwrap().contains("the store works again"));
}

/// These use `prlimit` and `setpriv`, which come with util-linux.
#[cfg(target_os = "linux")]
mod on_sqlite {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::process::{Command, Stdio};

    use super::*;
    use crate::support::BINARY;

    fn shell(project: &Project, script: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .env("OUTWEIGH", BINARY)
            .current_dir(project.path(""))
            .stderr(Stdio::piped());
        command
    }

    /// A limit on the size of files stands in for a full disk, which only root could make.
    #[test]
    fn a_server_refuses_requests_while_its_file_cannot_grow_and_then_recovers() {
        let project = project("");
        let script =
            r#"trap '' XFSZ; ulimit -S -f 1000; exec "$OUTWEIGH" serve policy.yaml --port 0 --store s.db"#;
        let server = Served::start(&mut shell(&project, script));
        let stored = (0..5000).take_while(|_| decide(&server).status == 200).count();
        assert!((1..5000).contains(&stored), "{stored}");
        eventually(|| server.log.lock().unwrap().contains("disk"));
        let id = server.child.lock().unwrap().id();
        assert!(
            shell(&project, &format!("prlimit --pid {id} --fsize=unlimited")).status().unwrap().success()
        );
        assert_recovers(&project, &server, "s.db", stored);
    }

    #[test]
    fn a_read_only_file_is_named_as_such_can_be_read_and_is_used_again_once_it_is_writable() {
        let project = project("");
        project.store("", "{}");
        project.write("state.json", "{}");
        let set_mode = |mode: u32| {
            for file in
                ["s.db", "s.db-wal", "s.db-shm"].map(|it| project.path(it)).iter().filter(|it| it.exists())
            {
                std::fs::set_permissions(file, PermissionsExt::from_mode(mode)).unwrap();
            }
        };
        // Root ignores a file's mode unless it gives up that capability.
        let is_root = project.path("").metadata().unwrap().uid() == 0;
        let prefix =
            if is_root { "setpriv --inh-caps=-dac_override --bounding-set=-dac_override" } else { "" };
        let command = |arguments: &str| shell(&project, &format!(r#"exec {prefix} "$OUTWEIGH" {arguments}"#));

        set_mode(0o444);
        let refused = command(&format!("{DECIDE} state.json")).output().unwrap();
        assert_eq!((refused.status.code(), &*refused.stdout), (Some(1), &[][..]));
        assert_has(String::from_utf8_lossy(&refused.stderr), "it is read-only");
        assert_has(String::from_utf8_lossy(&command("log --store s.db").output().unwrap().stdout), "\"id\"");
        let server = Served::start(&mut command("serve policy.yaml --port 0 --store s.db"));
        decide(&server).refused(503, "it is read-only");
        assert_eq!(server.get("/readyz").status, 503);
        set_mode(0o644);
        assert_recovers(&project, &server, "s.db", 1);
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs OUTWEIGH_POSTGRES")]
fn a_database_that_is_read_only_or_full_is_named_as_such_and_is_used_again() {
    let cluster = Cluster::new();
    let read_only = |value: &str| {
        format!(
            "SET transaction_read_only = off; ALTER ROLE test SET default_transaction_read_only = {value};
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'outweigh'"
        )
    };
    // Triggers simulate a full disk, with the error that PostgreSQL gives for one.
    let fill = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON outweigh_decisions EXECUTE FUNCTION refuse();
        CREATE TRIGGER refuse BEFORE INSERT ON outweigh_facts EXECUTE FUNCTION refuse()";
    for (fault, cause, remedy) in [
        (&*read_only("on"), "it is read-only", &*read_only("off")),
        (fill, "its disk is full", "DROP FUNCTION refuse CASCADE"),
    ] {
        let (project, url) = (project(""), cluster.database());
        let server = project.serve(&format!("--store {url}"));
        assert_eq!(decide(&server).status, 200);
        cluster.sql(&url, fault);
        assert_eq!(
            project.run(&format!("decide policy.yaml --store {url}"), "{}").failed_with(cause).out,
            ""
        );
        eventually(|| decide(&server).refused(503, "can't use the store").text.contains(cause));
        // A read-only database is first met as a lost connection, so its cause is the second to be logged.
        eventually(|| server.log.lock().unwrap().contains(cause));
        (0..20).for_each(|_| assert_eq!(server.get("/readyz").status, 503));
        assert_eq!(project.run(&format!("log --store {url}"), "").succeeded().lines().len(), 1);
        cluster.sql(&url, remedy);
        assert_recovers(&project, &server, &url, 1);
    }
}

/// Moving the stored times ahead simulates a clock that has gone back.
#[test]
fn a_clock_that_has_gone_back_is_reported_once_and_costs_nothing() {
    let project = project("journal: {keep_days: 0.01}");
    project.store("", "{}");
    sql(&project, "UPDATE @decisions SET time = time + 8640; UPDATE @buckets SET start = start + 8640000000");
    let ran = project.run(DECIDE, "{}").succeeded();
    assert_has(&ran.err, "seconds behind");
    assert_eq!(ran.lines()[0]["outputs"]["calls"], 1.0);
    assert_eq!(project.run(DECIDE, "{}").succeeded().err, "");

    sql(&project, "UPDATE @decisions SET time = time + 7200");
    let server = project.serve("--store s.db");
    assert_eq!([3.0, 4.0].map(|_| decide(&server).json["outputs"]["calls"].clone()), [3.0, 4.0]);
    eventually(|| server.log.lock().unwrap().matches("seconds behind").count() == 1);
    assert_eq!(project.log().len(), 5);
}

fn taught() -> Project {
    let project = project("learn: {}");
    let report = |it: &Value| {
        json!({"id": it["id"], "outcome": {"n": i32::from(it["choice"] == "b")}}).to_string() + "\n"
    };
    let reports: String = project.store("", &"{}\n".repeat(150)).iter().map(report).collect();
    project.run("record policy.yaml --store s.db", reports).succeeded();
    project
}

/// The model's file, and the command's warnings.
fn model(project: &Project) -> (String, String) {
    let ran = project.run("learned policy.yaml --store s.db --export model.json", "").succeeded();
    (project.read("model.json"), ran.err)
}

#[test]
fn a_damaged_snapshot_is_fitted_again_to_the_same_model() {
    let project = taught();
    let intact = model(&project);
    for (round, damage) in [
        "UPDATE @facts SET value = substr(value, 1, 50)",
        r#"UPDATE @facts SET value = replace(value, '"pending":0', '"pending":7')"#,
        "DELETE FROM @facts",
    ]
    .iter()
    .enumerate()
    {
        sql(&project, &format!("{damage} WHERE name LIKE 'model of %'"));
        let (refitted, warnings) = model(&project);
        assert_has(warnings, "fitted again");
        assert_eq!(refitted, intact.0);
        if round == 0 {
            let server = project.serve("--store s.db");
            assert_eq!(decide(&server).status, 200);
            eventually(|| server.log.lock().unwrap().contains("fitted again"));
        } else {
            assert_has(project.run(DECIDE, "{}").succeeded().err, "fitted again");
        }
        assert_eq!(model(&project), intact);
    }
}

#[test]
fn a_damaged_head_or_example_does_not_stop_a_learner() {
    let project = taught();
    let outcomes = || {
        let ran = project.run("learned policy.yaml --store s.db --json", "").succeeded();
        (ran.lines()[0]["learners"][0]["outcomes"].clone(), ran.err)
    };
    sql(&project, "UPDATE @facts SET value = 'x' WHERE name LIKE 'learner %'");
    assert_has(project.run(DECIDE, "{}").succeeded().err, "freeze it again");
    assert_eq!(outcomes(), (json!(150), String::new()));
    sql(&project, "UPDATE @parts SET part = '{' WHERE number = 7");
    assert_has(
        project.run("learned policy.yaml --store s.db --unfreeze", "").succeeded().err,
        "1 damaged example",
    );
    assert_eq!(outcomes(), (json!(149), String::new()));
}

#[test]
fn a_damaged_counter_is_named_and_can_be_set() {
    let project = project("");
    project.store("", "{}\n{}");
    sql(&project, "UPDATE @buckets SET sum = 'x'");
    assert_has(project.run(DECIDE, "{}").failed_with("the counter `calls` is damaged").err, "\"free\"");
    let server = project.serve("--store s.db");
    decide(&server).refused(503, "the counter `calls` is damaged");
    project.run("counters policy.yaml --store s.db --name calls --key free --set-to 2", "").succeeded();
    assert_recovers(&project, &server, "s.db", 2);
}
