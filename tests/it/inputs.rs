//! Files and streams of states.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

/// Each record's `count`, or its error's number and message.
fn counts(name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    let project = Project::new("", "output n = state.count;");
    let ran = project.write(name, content).run(&format!("decide policy.yaml {name}"), "");
    let lines = ran.lines();
    assert_eq!(ran.code, Some(i32::from(lines.iter().any(|line| line["error"].is_object()))), "{}", ran.err);
    lines.iter().map(|line| line.get("error").unwrap_or(&line["outputs"]["n"]).clone()).collect()
}

#[test]
fn every_layout_gives_the_same_records() {
    let utf16: Vec<u8> =
        "\u{feff}{\"count\": 1}\r\n{\"count\": 2}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content) in [
        ("lines.jsonl", "{\"count\": 1}\n\n{\"count\": 2}".as_bytes()),
        ("pretty.json", b"{\n  \"count\": 1\n}\n{\"text\": \"}\\n{\",\n\"count\": 2} "),
        ("joined.json", b"{\"count\": 1}{\"count\": 2}"),
        ("array.json", b"[\n{\"count\": 1},\n{\"count\": 2}\n]\n"),
        ("powershell.jsonl", &utf16),
        ("list.yaml", b"- count: 1\n- {count: 2}"),
        ("documents.yml", b"---\ncount: 1\n---\ncount: 2\n"),
        ("comma.csv", b"count,text\n1,\"a,\nb\"\n\n2,\n"),
        ("semicolon.CSV", b"\xef\xbb\xbftext; count;\r\na,b;1;\r\n;;\r\nc; 2.0 ;\r\n"),
        ("tab.tsv", b"text\tcount\na\t1\nb\t2"),
    ] {
        assert_eq!(counts(name, content), [1, 2], "{name}");
    }
}

#[test]
fn a_bad_record_gets_an_error_in_its_place_and_the_rest_go_on() {
    for (bad, cause) in [
        (&b"{\"count\": \"x\"}"[..], "in.jsonl:2:11: `count` must be an integer"),
        (b"{\"count\": ", "stops before it is complete"),
        (b"{\"text\": \"open", "in.jsonl:2:"),
        (b"not json at all", "isn't valid JSON"),
        (b"{\"count\": NaN}", "isn't valid JSON"),
        (b"{\"count\": 1, \"count\": 2}", "the key `count` appears twice"),
        (b"{\"extra\": {\"a\": 1, \"a\": 2}}", "the key `a` appears twice"),
        (b"{\"count\": 99999999999999999999}", "doesn't fit a 64-bit integer"),
        (b"{\"text\": \"caf\xe9\"}", "isn't UTF-8"),
        (b"{\n  \"count\": 1,,\n  \"user\": {\n  }\n}", "in.jsonl:3:14"),
        (b"17", "the state must be a map"),
    ] {
        let answers =
            counts("in.jsonl", [b"{\"count\": 1}\n", bad, b"\n{\"count\": 3}\n{\"count\": 4}\n"].concat());
        let [first, error, third, fourth] = answers.as_slice() else { panic!("{answers:?}") };
        assert_eq!([first, &error["record"], third, fourth], [1, 2, 3, 4]);
        assert_has(&error["message"], cause);
    }
}

#[test]
fn errors_in_other_formats_give_their_lines() {
    assert_has(
        &counts("in.yaml", "- count: 1\n- text: a\n  cuont: 2")[1],
        "in.yaml:3:3: `cuont` is an unknown key",
    );
    assert_has(&counts("in.csv", "count,cost\n1,2\n2,\"0,5,1\"")[1], "in.csv:3:1: `cost` must be a number");
    assert_has(&counts("in.csv", "count,cost\n3.000,1")[0], "`count` must be an integer");
    assert_has(&counts("in.csv", "count,cost\n1\n2,3")[0], "the row has 1 cell, and the header names 2");
    assert_has(&counts("in.json", "[{\"count\": 1},")[1], "before its array is closed");
}

#[test]
fn csv_cells_take_the_types_of_their_fields() {
    let project = Project::new(
        "",
        "output s = [state.text, state.urgent, state.spent, state.sizes, state.user, state.extra];",
    );
    project
        .write("in.csv", "text,urgent,spent,sizes,user.name,user.age,extra.n\n007,TRUE,,\"[1,2]\",12,40,5");
    let expected = json!(["007", true, null, [1, 2], {"age": 40, "name": "12"}, {"n": 5}]);
    assert_eq!(project.run("decide policy.yaml in.csv", "").succeeded().lines()[0]["outputs"]["s"], expected);
}

#[test]
fn a_pointer_finds_the_state_in_each_record() {
    let project = Project::new("", "output n = state.count;");
    let lines = project
        .run("decide policy.yaml --pointer /a~1b/0", "{\"a/b\": [{\"count\": 8}], \"c\": 1}\n{}")
        .lines();
    assert_eq!(lines[0]["outputs"]["n"], 8);
    assert_has(&lines[1]["error"]["message"], "the record has nothing at");
}

#[test]
fn a_large_file_keeps_its_order_and_its_record_numbers() {
    let line = |n: usize| {
        if n.is_multiple_of(7001) {
            "{oops\n".to_owned()
        } else {
            format!("{{\"count\": {n}, \"text\": \"{}\"}}\n", "x".repeat(n % 90))
        }
    };
    let answers = counts("big.jsonl", (1..=30_000).map(line).collect::<String>());
    assert_eq!(answers.len(), 30_000);
    for (number, answer) in (1..).zip(&answers) {
        assert_eq!(if number % 7001 == 0 { &answer["record"] } else { answer }, number);
    }
}

#[test]
fn a_pipe_is_answered_a_line_at_a_time() {
    let project = Project::new("", "output n = state.count;");
    let mut child = project.command("decide policy.yaml").spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (line, answer) in [
        ("{\"count\": 1}", "\"n\":1"),
        ("{\"count\": ", "\"record\":2"),
        ("junk", "\"record\":3"),
        ("{\"count\": 4}", "\"n\":4"),
    ] {
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
        assert_has(output.next().unwrap().unwrap(), answer);
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
