//! Long commands show their progress on a terminal, and nowhere else.

#![cfg(unix)]

use std::fs::File;
use std::io::Read;

use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::support::{Project, assert_has};

/// Runs a command whose standard error is a terminal. Returns its standard output, and what the terminal got.
fn on_terminal(project: &Project, arguments: &str) -> (String, String) {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&controller, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&controller).and_then(|()| pty::unlockpt(&controller)).unwrap();
    let name = pty::ptsname(&controller, Vec::new()).unwrap().into_string().unwrap();
    let terminal = File::options().read(true).write(true).open(name).unwrap();
    let child = project
        .command(arguments)
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .stderr(terminal)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // On Linux, reading ends with an error once the command has closed its side.
    let _ = File::from(controller).read_to_end(&mut shown);
    (String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), String::from_utf8(shown).unwrap())
}

#[test]
fn long_commands_show_progress_only_on_a_terminal_and_clear_it() {
    let project = Project::new(
        "params: {lift: 0.0}\ntune: {lift: {min: 0, max: 2}}\nprofiles: {learning: {learn: {from: [state.tier]}}}",
        r#"rule lift { add("b", params.lift); } reward worth { outcome.worth }"#,
    );
    let line = |number: usize| {
        let choice = ["a", "b", "c"][number % 3];
        let outcome = json!({"worth": u8::from(choice == "b")});
        format!("{}\n", json!({"state": {}, "choice": choice, "probability": 1.0 / 3.0, "outcome": outcome}))
    };
    project.write("log.jsonl", (0..600).map(line).collect::<String>());
    project.write("graph.json", r#"{"nodes": [{"id": "a", "label": "A"}], "edges": []}"#);
    project.run("init knowledge --template knowledge-graph", "").succeeded();
    for (command, stage) in [
        ("replay policy.yaml log.jsonl --allow 600", "Reading the log"),
        ("tune policy.yaml log.jsonl --out tuned.json", "Tuning"),
        ("learn policy.yaml log.jsonl --profile learning --out model.json", "Fitting the model"),
        ("test policy.yaml", "Trying generated states"),
        ("graph import knowledge/policy.yaml graph.json --store graph.db", "Importing"),
    ] {
        let piped = project.run(command, "").succeeded();
        assert_eq!(piped.err, "", "{command}");
        let (out, shown) = on_terminal(&project, command);
        assert_eq!(out, piped.out, "{command}");
        assert_has(&shown, stage);
        let after_clearing = shown.rsplit_once("\x1b[2K").map(|(_, rest)| rest.trim());
        assert_eq!(after_clearing, Some(""), "{command}: {shown:?}");
    }
}
