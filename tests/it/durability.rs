//! The store under crashes, rivals, and files that aren't what they should be.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};

use outweigh::{Journal, RequestContext};
use serde_json::{Value, json};

use crate::journal::OUTCOME;
use crate::support::{BINARY, Project, assert_has};

/// Feeds lines to a command without pause, kills it after some answers, and gives every whole one.
pub fn killed(project: &Project, arguments: &str, lines: Vec<String>, answers: usize) -> Vec<Value> {
    let mut child = project.command(arguments).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let feeder = std::thread::spawn(move || {
        let pause = || std::thread::sleep(std::time::Duration::from_micros(100));
        lines.iter().try_for_each(|line| writeln!(input, "{line}").map(|()| pause())).map(|()| input)
    });
    let mut printed = String::new();
    (0..answers).for_each(|_| assert!(output.read_line(&mut printed).unwrap() > 0));
    child.kill().unwrap();
    output.read_to_string(&mut printed).unwrap();
    drop((child.wait(), feeder.join()));
    printed
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

crate::postgres::also_on_postgres! {
    killing_a_writer_loses_nothing_that_it_printed,
    four_writers_at_once_lose_nothing_and_share_one_history,
}

#[test]
fn killing_a_writer_loses_nothing_that_it_printed() {
    let project = Project::new(OUTCOME, "reward n { outcome.n }");
    let (mut decided, mut recorded) = (Vec::new(), Vec::new());
    for round in (0..50).step_by(5) {
        let decisions = killed(
            &project,
            "decide policy.yaml --store s.db --session s",
            vec!["{}".to_owned(); 5000],
            20 + round,
        );
        let reports =
            decisions.iter().map(|it| json!({"id": it["id"], "outcome": {"n": round}}).to_string()).collect();
        recorded.extend(killed(&project, "record policy.yaml --store s.db", reports, 1 + round / 5));
        decided.extend(decisions);
    }
    let log = project.log();
    let stored: HashSet<_> = log.iter().map(|line| line["id"].to_string()).collect();
    let rewarded: HashSet<_> = log.iter().map(|line| format!("{} {}", line["id"], line["reward"])).collect();
    assert!(decided.iter().all(|it| stored.contains(&it["id"].to_string())));
    assert!(
        recorded.iter().all(
            |it| it["reward"].is_number() && rewarded.contains(&format!("{} {}", it["id"], it["reward"]))
        )
    );
}

#[test]
fn four_writers_at_once_lose_nothing_and_share_one_history() {
    let project =
        Project::new("history: {session: 1}", "output before = history.session.last()?.state.count;");
    let write = |writer: usize| {
        let mut child = project.command("decide policy.yaml --store s.db --session s").spawn().unwrap();
        let (mut input, mut output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        for count in writer * 1000..writer * 1000 + 150 {
            input.write_all(format!("{{\"count\": {count}}}\n").as_bytes()).unwrap();
            assert_has(output.next().unwrap().unwrap(), "\"id\"");
        }
        drop(input);
        assert!(child.wait().unwrap().success());
    };
    std::thread::scope(|scope| (0..4).for_each(|writer| drop(scope.spawn(move || write(writer)))));
    let log = project.log();
    assert_eq!(log.iter().map(|line| line["state"]["count"].to_string()).collect::<HashSet<_>>().len(), 600);
    assert!(log.windows(2).all(|pair| pair[1]["outputs"]["before"] == pair[0]["state"]["count"]));
}

#[test]
fn a_file_that_is_not_this_versions_store_is_refused_and_left_alone() {
    let project = Project::new("", "");
    project
        .write("text.db", "these are my notes, and they are long enough to look like a header".repeat(9))
        .store("", "{}");
    let sql = |file: &str, statement: &str| {
        rusqlite::Connection::open(project.path(file)).unwrap().execute_batch(statement).unwrap()
    };
    sql("other.db", "CREATE TABLE mine (x)");
    sql("s.db", "PRAGMA user_version = 99");
    for (file, cause) in [
        ("text.db", "isn't an Outweigh store"),
        ("other.db", "isn't an Outweigh store"),
        ("s.db", "from a newer Outweigh"),
    ] {
        let before = std::fs::read(project.path(file)).unwrap();
        assert_eq!(
            project.run(&format!("decide policy.yaml --store {file}"), "{}").failed_with(cause).out,
            ""
        );
        assert_eq!(std::fs::read(project.path(file)).unwrap(), before);
    }
    project.run("log --store absent.db", "").failed_with("no such file");
    assert!(!project.path("absent.db").exists());
}

#[test]
fn a_locked_store_fails_the_decision() {
    let project = Project::new("", "");
    project.store("", "{}");
    let rival = rusqlite::Connection::open(project.path("s.db")).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(project.run("decide policy.yaml --store s.db", "{}").failed_with("kept it locked").out, "");
    assert_eq!(project.log().len(), 1);
}

#[test]
fn a_failing_store_can_be_only_a_warning() {
    let project = Project::new("journal: {on_failure: warn}", "");
    let ran = project.run("decide policy.yaml --store no/folder.db", "{}").succeeded();
    assert_eq!((&ran.lines()[0]["choice"], ran.lines()[0].get("id")), (&json!("a"), None));
    assert_has(ran.err, "aren't stored");
}

/// A limit on the size of files stands in for a full disk, which only root could make.
#[test]
#[cfg(unix)]
fn a_store_that_cannot_grow_fails_clearly_and_keeps_what_was_printed() {
    let project = Project::new("", "");
    project.write("in.jsonl", format!("{{\"text\": \"{}\"}}\n", "x".repeat(2000)).repeat(4000));
    let script =
        format!("trap '' XFSZ; ulimit -f 4000; exec '{BINARY}' decide policy.yaml in.jsonl --store s.db");
    let output = std::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(project.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(String::from_utf8_lossy(&output.stderr), "disk");
    let printed = output.stdout.lines().count();
    assert!(printed > 0 && project.log().len() == printed);
    project.store("", "{}");
}

#[test]
fn an_id_that_was_lost_with_the_stores_last_commits_never_names_a_new_decision() {
    let project = Project::new(OUTCOME, "reward n { outcome.n }");
    let kept = project.store("", "{}").remove(0);
    let before = std::fs::read(project.path("s.db")).unwrap();
    let lost = project.store("", "{}").remove(0);
    let new = project.write("s.db", before).store("", "{}").remove(0);
    assert_ne!(new["id"], lost["id"]);
    assert_has(project.record(&lost, json!({"n": 1})).out, "unknown-id");
    project.record(&kept, json!({"n": 2})).succeeded();
    let rewards: Vec<Value> = project.log().into_iter().map(|line| line["reward"].clone()).collect();
    assert_eq!(rewards, [json!(2.0), Value::Null]);
}

#[test]
fn a_journal_that_outlives_the_loss_of_its_commits_gives_new_ids_too() {
    let project = Project::new("", "");
    let mut journal = Journal::open(&project.load(), project.path("s.db")).unwrap();
    let mut decide = || journal.decide(&json!({}), &RequestContext::default()).unwrap().id.unwrap();
    let lost = decide();
    let undo = "DELETE FROM decisions; DELETE FROM facts WHERE name != 'tag'";
    rusqlite::Connection::open(project.path("s.db")).unwrap().execute_batch(undo).unwrap();
    let new = decide();
    assert_ne!(new, lost);
    assert_has(project.run(&format!("explain --store s.db --id {new}"), "").succeeded().out, "Chose a");
}

/// Closing any descriptor of a file drops all of the process's POSIX locks on it.
#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn reading_the_stores_files_in_the_process_that_writes_them_loses_nothing() {
    let project = Project::new("", "");
    let mut journal = Journal::open(&project.load(), project.path("s.db")).unwrap();
    for round in 1..=3 {
        journal.decide(&json!({}), &RequestContext::default()).unwrap();
        ["s.db", "s.db-shm"].iter().for_each(|file| drop(std::fs::read(project.path(file)).unwrap()));
        assert_eq!(project.log().len(), round);
    }
    drop(journal);
    assert!(!project.path("s.db-wal").exists(), "the last connection must still tidy up");
}

#[test]
fn a_backup_by_vacuum_into_finishes_while_a_server_writes_and_restores_in_wal_mode() {
    let project = Project::new("", "");
    let server = project.serve("--store s.db");
    let write = || server.post("batch", json!({"requests": vec![json!({"state": {}}); 100]}));
    (0..20).for_each(|_| drop(write()));
    std::thread::scope(|scope| {
        let backup = scope.spawn(|| {
            let store = rusqlite::Connection::open(project.path("s.db")).unwrap();
            store.execute("VACUUM INTO ?", [project.path("copy.db").to_str()]).unwrap();
        });
        crate::served::eventually(|| write().is_object() && backup.is_finished());
    });
    project.run("decide policy.yaml --store copy.db", "{}").succeeded();
    let restored = project.run("log --store copy.db", "").succeeded().lines().len();
    assert!(restored > 2000 && restored % 100 == 1, "{restored}");
    let copy = rusqlite::Connection::open(project.path("copy.db")).unwrap();
    assert_eq!(copy.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).unwrap(), "wal");
}
