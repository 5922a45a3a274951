//! Tables as spreadsheets, pandas and R save them.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

/// Returns each row's `[text, cost]`, or its error.
fn rows(name: &str, table: &str) -> Vec<Value> {
    let project = Project::new("", "output row = [state.text, state.cost];");
    let lines = project.write(name, table).run(&format!("decide policy.yaml {name}"), "").lines();
    lines.iter().map(|line| line.get("error").unwrap_or(&line["outputs"]["row"]).clone()).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for table in [
        ",text,cost\n0,bolt,5\n1,nut,7.5\n",
        "Unnamed: 0,text,cost\n0,bolt,5\n1,nut,7.5\n",
        "\"\",\"text\",\"cost\"\n\"1\",\"bolt\",5\n\"2\",\"nut\",7.5\n",
        "Text, COST\nbolt, 5\nnut, 7.5\n",
        "cost, text\n5, \"bolt\"\n7.5, \"nut\"\n",
        "text;cost\r\nbolt;5\r\n;\r\nnut;7,5\r\n",
        "text,cost\rbolt,5\rnut,\"7,5\"\r",
        "sep=;\ntext;cost\nbolt;5\nnut;7,5",
        "Parts, by price\n\ntext;cost\nbolt;5\nnut;7,5\n",
        "Cost,\nSaved on Monday,\n,\ntext,cost\nbolt,5\nnut,7.5\n",
        "text|cost\nbolt|5\ntext|cost\nnut|7.5\n",
    ] {
        assert_eq!(rows("t.csv", table), [json!(["bolt", 5.0]), json!(["nut", 7.5])], "{table}");
    }
}

#[test]
fn a_header_that_is_in_doubt_is_refused() {
    let project =
        Project::new("state: {properties: {unit_cost: {type: number}, unitCost: {type: number}, n: {}}}", "");
    for (table, cause) in [
        ("Unit cost\n1\n", "the column `Unit cost` could be"),
        ("N,N \n1,2\n", "the column `n` twice"),
        ("1,2\nn,unit_cost\n3,4\n", "its first row, `1, 2`, names no field"),
    ] {
        project.write("t.csv", table).run("decide policy.yaml t.csv", "").failed_with(cause);
    }
    assert_has(&rows("t.csv", "text,,cost\nbolt,x,5\n")[0], "column 2, which has no name");
}

#[test]
fn an_error_has_the_line_and_the_number_of_its_row() {
    for end in ["\n", "\r\n", "\r"] {
        let table = ["text,cost", "\"two", "lines\",5", "", ",", "", "nut,many", ""].join(end);
        let error = &rows("t.csv", &table)[1];
        assert_has(&error["message"], "t.csv:7:");
        assert_eq!(error["record"], 3);
    }
    let long = format!("text,cost\r\n{}nut,many\r\n", "\"a bolt\",5\r\n\r\n".repeat(6000));
    assert_has(&rows("t.csv", &long)[6000]["message"], "t.csv:12002:");
}

#[test]
fn quotes_are_never_lost_and_never_join_rows() {
    let read = |table: &str| json!(rows("t.tsv", &format!("text\tcost\n{table}")));
    assert_eq!(read("\"Big\" bolt\t5\n\"nut\"\t7\n"), json!([["\"Big\" bolt", 5.0], ["\"nut\"", 7.0]]));
    assert_eq!(read("\"Big bolt\t5\n2\" nut\t7\n"), json!([["\"Big bolt", 5.0], ["2\" nut", 7.0]]));
    assert_eq!(read("\"\"\"Big\"\"\tbolt\nset\"\t5\n"), json!([["\"Big\"\tbolt\nset", 5.0]]));
    assert_has(read("\"Big bolt\t5\nnut 2\"\t7\n"), "looks like a row of its own");
    for table in ["text,cost\n\"Big\" bolt,5\n", "text,cost\n\"Big bolt,5\n2\" nut,7\n"] {
        assert_has(&rows("t.csv", table)[0], "goes on after its closing quote");
    }
}

#[test]
fn a_number_is_read_with_the_decimal_mark_that_the_file_shows() {
    for (delimiter, cells, expected) in [
        (
            ";",
            &["1.250", "20,5", "1,250", "-1.234.567,5", "1\u{a0}250,5", "1,5E3"][..],
            &[1250.0, 20.5, 1.25, -1234567.5, 1250.5, 1500.0][..],
        ),
        (";", &["1.250", "0.5", "1'250.5"], &[1.25, 0.5, 1250.5]),
        ("\t", &["1.250", "980"], &[1.25, 980.0]),
        (
            ",",
            &["1.250", "\"1,250\"", "\"12,34,567.5\"", "−2", "(3.5)", "4-", "１２"],
            &[1.25, 1250.0, 1234567.5, -2.0, -3.5, -4.0, 12.0],
        ),
    ] {
        let table: String = cells.iter().map(|cell| format!("a{delimiter}{cell}\n")).collect();
        let costs: Vec<Value> = rows("t.csv", &format!("text{delimiter}cost\n{table}"))
            .iter()
            .map(|row| row[1].clone())
            .collect();
        assert_eq!(costs, expected, "{table}");
    }
    assert_eq!(rows("t.csv", "text;cost\n1.250;2,5\n"), [json!(["1.250", 2.5])]);
    for table in
        ["text;cost\na;980\nb;1.250\n", "text;cost\na;980\nb;1,250\n", "text,cost\na,980\nb,\"1,250\"\n"]
    {
        let error = &rows("t.csv", table)[1];
        assert_has(&error["message"], "t.csv:3:");
        assert_has(&error["message"], "250` in the column `cost` could mean");
    }
}

#[test]
fn a_column_without_a_type_keeps_text_that_only_resembles_a_number() {
    let project = Project::new("", "output x = state.extra.x;");
    project.write("t.csv", "count;extra.x\n1;2,5\n1;1.250\n1;10.100.200.250\n1;+49555\n1;555 123\n1;007\n");
    let lines = project.run("decide policy.yaml t.csv", "").succeeded().lines();
    let read: Value = lines.iter().map(|line| line["outputs"]["x"].clone()).collect();
    assert_eq!(read, json!([2.5, 1250, "10.100.200.250", "+49555", "555 123", "007"]));
}

#[test]
fn a_row_of_totals_is_refused_and_a_record_that_resembles_one_is_not() {
    for last in [
        "Total,12",
        "Grand total:,99",
        "Summe,12",
        "合計,12",
        "Total (2 parts),12",
        "sum,12",
        ",12",
        "Total,12\n,\n",
    ] {
        let read = rows("t.csv", &format!("text,cost\nbolt,5\nnut,7\n{last}"));
        assert_eq!(read[1], json!(["nut", 7.0]));
        assert_has(&read[2], "looks like the totals");
    }
    for last in ["screw,12", "Total,3\nShell,4", "Total Recall,3", "sum,3", ",3"] {
        assert!(
            rows("t.csv", &format!("text,cost\nbolt,5\nnut,7\n{last}")).iter().all(Value::is_array),
            "{last}"
        );
    }
}

#[test]
fn a_date_is_read_in_any_spelling_that_has_one_meaning() {
    let project = Project::empty();
    project.run("init . --template knowledge-graph", "").succeeded();
    let apply = |time: &str| {
        project.write("t.csv", format!("Time;Source;Relation;Target\n{time};Ada;knows;Bob\n"));
        project.run("graph apply policy.yaml t.csv --store s.db --dry-run --json", "")
    };
    let midnight = 1_896_048_000.0;
    for day in [
        "2030-01-31",
        "20300131",
        "2030/1/31",
        "31.01.2030",
        "31 Jan 2030",
        "31-Jan-2030",
        "January 31, 2030",
        "2030年1月31日",
    ] {
        assert_eq!(apply(day).succeeded().lines()[0]["time"], midnight, "{day}");
    }
    for time in [
        "2030/01/31 13:00",
        "2030-01-31 13:00:00 UTC",
        "2030-01-31 14:00:00 +0100",
        "Jan 31, 2030 1:00 PM",
        "Thu, 31 Jan 2030 13:00:00 GMT",
        "2030-01-31T14:00[Europe/Paris]",
    ] {
        assert_eq!(apply(time).succeeded().lines()[0]["time"], midnight + 13.0 * 3600.0, "{time}");
    }
    apply("01/02/2030").failed_with("put the year first");
    apply("30/01/31").failed_with("isn't a time");
    apply("47514").failed_with("a spreadsheet's day number");
    apply("47514,5").failed_with("a spreadsheet's day number");
}

#[test]
fn logs_and_memories_are_read_under_a_title_and_in_any_letter_case() {
    let project = Project::empty();
    project.write("clean.csv", "time,choice,reward,outcome.cost\n2030-01-31,a,0.5,2\n");
    project.write("saved.csv", "January\n\nTime;CHOICE;Reward;Outcome.Cost\n20300131;a;0,5;2\n");
    let report = |name: &str| project.run(&format!("report {name} --json"), "").succeeded().lines();
    assert_eq!(report("saved.csv"), report("clean.csv"));
    project.write("m.csv", "Notes\nID;Content;Tokens;Importance\nm1;tea;7;0,5\n");
    assert_eq!(project.run("context select m.csv --query tea", "").succeeded().lines()[0]["tokens"], 7);
}
