//! The files that commands write.

use std::process::Command;

use crate::support::{BINARY, Project, assert_has};

#[test]
fn a_store_is_never_replaced() {
    let project = Project::new("", "");
    project.run("decide policy.yaml --store journal.db", "{}").succeeded();
    let ran = project.run("report --store journal.db --html journal.db", "");
    ran.failed_with("can't write `journal.db`: it is a database");
    assert_eq!(project.run("log --store journal.db", "").lines().len(), 1);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_the_earlier_file() {
    let project = Project::new("", "");
    project.run("bundle policy.yaml --out b.json --states 0", "").succeeded();
    let earlier = project.read("b.json");
    let script = "trap '' XFSZ; ulimit -f 0; exec \"$0\" bundle policy.yaml --out b.json --states 0";
    let ran = Command::new("sh").args(["-c", script, BINARY]).current_dir(project.path("")).output().unwrap();
    assert_has(String::from_utf8_lossy(&ran.stderr), "can't write `b.json`: File too large");
    assert_eq!(project.read("b.json"), earlier);
}
