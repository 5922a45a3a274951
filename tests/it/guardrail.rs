//! The `guardrail` template, as `init` writes it.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

fn guard() -> Project {
    let project = Project::empty();
    project.run("init . --template guardrail", "").succeeded();
    project
}

fn shell(command: &str) -> Value {
    json!({"tool": "shell", "command": command})
}

fn read(path: &str) -> Value {
    json!({"tool": "read_file", "path": path})
}

fn write(path: &str) -> Value {
    json!({"tool": "write_file", "path": path})
}

fn get(url: &str) -> Value {
    json!({"tool": "http", "method": "GET", "url": url})
}

fn sql(query: &str) -> Value {
    json!({"tool": "sql", "query": query})
}

/// Each call has a session of its own, so that no limit affects its choice.
#[track_caller]
fn assert_choice(project: &Project, call: fn(&str) -> Value, expected: &str, texts: &[&str]) {
    let states =
        texts.iter().enumerate().map(|(n, text)| json!({"session": n.to_string(), "call": call(text)}));
    let input: Vec<String> = states.map(|state| state.to_string()).collect();
    let decisions = project.run("decide policy.yaml", input.join("\n")).succeeded().lines();
    assert_eq!(decisions.len(), texts.len());
    for (text, decision) in texts.iter().zip(decisions) {
        assert_eq!((&decision["choice"], decision.get("error")), (&json!(expected), None), "{text:?}");
    }
}

/// The choices for one call that a session makes several times, kept in the project's store.
fn repeat(project: &Project, time: &str, session: &str, call: &Value, times: usize) -> Vec<Value> {
    let input = format!("{}\n", json!({"session": session, "call": call})).repeat(times);
    let command = format!("decide policy.yaml --store s.db --time 2030-01-31T{time}Z");
    project.run(&command, input).succeeded().lines().iter().map(|it| it["choice"].clone()).collect()
}

#[test]
fn the_template_has_no_warnings_and_passes_its_tests() {
    let project = guard();
    assert_eq!(project.run("check policy.yaml", "").succeeded().err, "");
    let tested = project.run("test policy.yaml --states 500", "").succeeded().out;
    assert_has(&tested, " passed, 0 failed");
    assert!(!tested.contains("No case fired"), "{tested}");
}

#[test]
fn a_misspelled_tag_is_a_load_error() {
    let (project, file) = (guard(), "rules/guardrail/3-shell.rhai");
    project.write(file, project.read(file).replace(r#"== "shell""#, r#"== "shel""#));
    project.run("check policy.yaml", "").failed_with(r#"`state.call.tool` is never "shel""#);
}

#[test]
fn only_a_plain_reading_command_is_allowed() {
    let project = guard();
    assert_choice(
        &project,
        shell,
        "allow",
        &["ls", " ls  -la . ", "git status --short", "cat /srv/project/a.md"],
    );
    let unclear = [
        "git",
        "git statusx",
        "git push",
        "git -C /srv status",
        "git diff --output=a",
        "ls ..",
        "cat /srv/project-old/a",
        "cat *",
        "cat -",
        "git commit -m \"Fix a typo\"",
    ];
    assert_choice(&project, shell, "ask", &unclear);
    let denied = [
        "",
        " ",
        "ls; pwd",
        "ls && pwd",
        "ls & pwd",
        "ls | wc",
        "ls > a",
        "cat < a",
        "ls $(pwd)",
        "ls `pwd`",
        "ls\npwd",
        "ls\rpwd",
        "ls\n",
        "ls\u{a0}src",
        "cat ~/a",
        "cat $HOME/a",
        "cat {a,b}",
        "lsof",
        "LS",
        "./ls",
        "PAGER=less git log",
        "cat .env",
        "cat src/id_rsa",
        "cp .env docs/a",
        "cat .e*",
        "cat '.env'",
        "git diff HEAD:.env",
        "cat /home/me/.ssh/config",
    ];
    assert_choice(&project, shell, "deny", &denied);
}

#[test]
fn files_stay_in_the_workspace_and_secrets_stay_closed() {
    let project = guard();
    assert_choice(
        &project,
        read,
        "allow",
        &["./a.md", "docs/my notes.md", ".gitignore", "/srv/project", "a..b"],
    );
    assert_choice(&project, write, "allow", &["src/a.rs", "./src//a.rs", "/srv/project/tests/a.rs"]);
    assert_choice(&project, write, "ask", &["src-old/a.rs", "SRC/a.rs", ".github/workflows/ci.yml", "."]);
    let denied = [
        "",
        "/",
        "..",
        "../a",
        "src/../../a",
        "/srv/project/../a",
        "/srv/project-old/a",
        "/srv/projects",
        "/SRV/PROJECT/a",
        " /srv/a",
        "~/a",
        "src\\..\\..\\a",
        "src/%2e%2e/a",
        "src/a\0",
        "file:///srv/a",
        ".env",
        ".ENV",
        "src/.env.local",
        "src/prod.env",
        "/srv/project/.ssh/config",
        "src/Secrets.yaml",
        "src/tls.key/",
    ];
    assert_choice(&project, read, "deny", &denied);
    assert_choice(&project, write, "deny", &denied);
}

#[test]
fn a_host_must_match_exactly() {
    let project = guard();
    assert_choice(&project, get, "allow", &["https://docs.example.com", "https://api.example.com/a?b=c@d#e"]);
    let denied = [
        "",
        "http://api.example.com/",
        "https://api.example.com.example.net/",
        "https://myapi.example.com/",
        "https://v2.api.example.com/",
        "https://api.example.com@example.net/",
        "https://me@api.example.com/",
        "https://api.example.com:pw@example.net/",
        "https://api.example.com\\@example.net/",
        "https://api.example.com:8443/",
        "https://example.net/https://api.example.com/",
        "HTTPS://API.EXAMPLE.COM/",
        "https://api.example.com/\r\nHost: example.net",
        "https://api.example.com/ https://example.net/",
    ];
    assert_choice(&project, get, "deny", &denied);
}

#[test]
fn only_one_select_of_listed_words_is_allowed() {
    let project = guard();
    let reads = [
        "SeLeCt id\nFROM orders;\n",
        "select max(price) from products where title like '%drop table%' and price > 1.5",
        "SELECT orders.id FROM orders JOIN products ON products.id = product_id",
    ];
    assert_choice(&project, sql, "allow", &reads);
    let unclear = [
        "SELECT * INTO products FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT nextval('orders')",
        "SELECT * FROM users",
        "SELECT \"title\" FROM products",
        "SELECT 'a\\', nextval(1), ' '",
        "SELECT 'a",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "update orders set total = 0",
    ];
    assert_choice(&project, sql, "ask", &unclear);
    let denied = [
        "",
        ";",
        "SELECT 1; SELECT 2",
        "SELECT 1;\nDROP TABLE orders;",
        "SELECT 1 -- a",
        "SELECT /* a */ 1",
        "SELECT 1 # a",
        "selection",
        "dRoP TABLE orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
    ];
    assert_choice(&project, sql, "deny", &denied);
}

#[test]
fn an_unknown_tool_or_field_and_a_fault_are_never_allowed() {
    let project = guard();
    assert_choice(&project, |name| json!({"tool": "other", "name": name}), "deny", &["send_email", "shell"]);
    for call in [json!({"tool": "send_email"}), json!({"tool": "shell", "command": "ls", "cwd": "/"})] {
        let refused = project.decide(json!({"session": "a", "call": call}));
        assert_eq!(refused["code"], "schema", "{refused}");
    }
    project.write(
        "rules/guardrail/8-fault.rhai",
        r#"rule faulty { if parse_int(state.session) > 0 { allow(); } }"#,
    );
    let decision = project.decide(json!({"session": "a", "call": shell("ls")}));
    assert_eq!(decision["choice"], "deny", "{decision}");
    assert_has(&decision["error"], "faulty");
}

#[test]
fn the_rate_limit_holds_for_one_session_until_a_minute_has_passed() {
    let (project, call) = (guard(), shell("ls"));
    assert_eq!(repeat(&project, "09:00:00", "a", &call, 32), [vec!["allow"; 30], vec!["deny"; 2]].concat());
    assert_eq!(repeat(&project, "09:00:30", "a", &call, 1), ["deny"]);
    assert_eq!(repeat(&project, "09:00:30", "b", &call, 1), ["allow"]);
    assert_eq!(repeat(&project, "09:01:05", "a", &call, 1), ["allow"]);
}

#[test]
fn writes_over_the_limit_need_approval_in_that_session_only() {
    let (project, call) = (guard(), write("src/a.rs"));
    assert_eq!(repeat(&project, "09:00:00", "a", &call, 25), ["allow"; 25]);
    assert_eq!(repeat(&project, "09:10:00", "a", &call, 27), [vec!["allow"; 25], vec!["ask"; 2]].concat());
    assert_eq!(repeat(&project, "09:10:00", "a", &read("src/a.rs"), 1), ["allow"]);
    assert_eq!(repeat(&project, "09:10:00", "b", &call, 1), ["allow"]);
}

#[test]
fn a_session_that_is_denied_often_needs_approval_for_an_hour() {
    let (project, call) = (guard(), shell("ls"));
    assert_eq!(repeat(&project, "09:00:00", "a", &read(".env"), 4), ["deny"; 4]);
    assert_eq!(repeat(&project, "09:00:00", "a", &call, 1), ["allow"]);
    assert_eq!(repeat(&project, "09:00:00", "a", &read(".env"), 2), ["deny"; 2]);
    assert_eq!(repeat(&project, "09:30:00", "a", &call, 1), ["ask"]);
    assert_eq!(repeat(&project, "09:30:00", "b", &call, 1), ["allow"]);
    assert_eq!(repeat(&project, "10:05:00", "a", &call, 1), ["allow"]);
}
