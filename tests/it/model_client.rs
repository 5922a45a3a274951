//! The model client, against local servers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::mock::{Mock, Reply, says};
use crate::support::{Project, Ran, assert_has};

impl Project {
    /// Runs the command with only these environment variables, and with the project as its home folder.
    pub fn run_with(&self, variables: &[(&str, &str)], arguments: &str) -> Ran {
        let mut command = self.command(arguments);
        command.env_clear().env("HOME", self.path("")).envs(variables.iter().copied());
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    fn ask(&self, mock: &Mock, flags: &str) -> Ran {
        self.run(
            &format!("agent run . --memories notes.json --query note --model-url {} {flags}", mock.url),
            "",
        )
    }

    fn remember(&self, variables: &[(&str, &str)], url: &str) -> Ran {
        self.run_with(variables, &format!("agent remember notes.json --store s.db --embed-url {url}"))
    }
}

fn with_notes(count: usize) -> Project {
    let project = Project::empty();
    let notes: Value = (0..count).map(|at| json!({"id": at, "content": format!("Note {at}")})).collect();
    project.write("notes.json", notes.to_string());
    project
}

fn agent() -> Project {
    let project = with_notes(1);
    project.run("init . --template agent", "").succeeded();
    project
}

fn replying(message: Value, finish_reason: &str, usage: Value) -> Mock {
    let reply = json!({"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage});
    Mock::new(move |_, _| Some(("200 OK", reply.to_string())))
}

fn inputs(body: &Value) -> &[Value] {
    body["input"].as_array().unwrap()
}

fn embeddings(_: usize, body: &Value) -> Reply {
    let data: Value = (0..inputs(body).len()).map(|at| json!({"index": at, "embedding": [1, at]})).collect();
    Some(("200 OK", json!({"data": data}).to_string()))
}

#[test]
fn an_answer_is_read_from_text_or_parts_without_the_models_reasoning() {
    let (project, text) = (agent(), |text: &str| json!({"type": "text", "text": text}));
    for message in [
        json!({"content": "In March.", "refusal": null, "reasoning_content": "Hm.", "tool_calls": []}),
        json!({"content": [text("In "), text("March.")]}),
        json!({"content": [{"type": "thinking", "thinking": [text("Hm.")]}, text("In March.")]}),
        json!({"content": "<think>\nHm.\n</think>\n\nIn March."}),
        json!({"content": "Hm.\n</think>\n\nIn March."}),
        json!({"content": "<thought>Hm.</thought>In March."}),
    ] {
        let ran = project.ask(&replying(message.clone(), "stop", Value::Null), "--json").succeeded();
        assert_eq!(ran.lines().pop().unwrap()["answer"], "In March.", "{message}");
    }
}

#[test]
fn a_reply_that_is_no_whole_answer_fails_its_step_and_is_charged() {
    let project = agent();
    for (message, reason, cause) in [
        (json!({"content": "It moved to"}), "length", "cut short, with `max_tokens` at 400: It moved to"),
        (json!({"content": "It moved to"}), "model_length", "cut short"),
        (json!({"content": "It moved to"}), "abort", "incomplete"),
        (json!({"content": "<think>Hm"}), "length", "used all its tokens before it answered"),
        (json!({"content": "", "reasoning": "Hm."}), "stop", "its reasoning, and no answer"),
        (json!({"content": [{"type": "refusal", "refusal": "No."}]}), "stop", "it refused: No."),
        (json!({"content": null}), "tool_calls", "called a tool"),
        (json!({"content": [{"type": "image_url"}]}), "stop", "malformed"),
    ] {
        let mock = replying(message, reason, json!({"prompt_tokens": 7, "completion_tokens": 2}));
        let last = project.ask(&mock, "--json").failed_with(cause).lines().pop().unwrap();
        assert_eq!(json!([last["answer"], last["steps"][1]["cost"]["tokens"]]), json!([null, 9]));
    }
}

#[test]
fn reasoning_is_charged_once_as_output_wherever_the_server_counts_it() {
    let (project, details) = (agent(), json!({"reasoning_tokens": 40}));
    for usage in [
        json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150, "completion_tokens_details": details}),
        json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 150, "completion_tokens_details": details}),
        json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 150}),
        json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 0}),
    ] {
        let mock = replying(json!({"content": "Yes."}), "stop", usage);
        let cost = &project.ask(&mock, "--json --model m --rates 0,1000").succeeded().lines()[1]["cost"];
        assert_eq!(json!([cost["tokens"], cost["usd"]]), json!([150, 0.05]));
    }
}

#[test]
fn each_servers_form_of_an_error_is_quoted() {
    let project = with_notes(1);
    for (status, body) in [
        ("404 No", json!({"error": "no such model"})),
        ("404 No", json!({"object": "error", "message": "no such model"})),
        ("404 No", json!([{"error": {"code": 404, "message": "no such model"}}])),
        ("404 No", json!({"detail": "no such model"})),
        ("501 No", json!({"error": {"message": "no such model"}})),
        ("200 OK", json!({"error": {"code": 404, "message": "no such model"}})),
    ] {
        let mock = Mock::new(move |_, _| Some((status, body.to_string())));
        project.remember(&[], &mock.url).failed_with(": no such model\n");
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn pauses_double_between_attempts_unless_the_server_names_one() {
    let mock = Mock::new(|number, body| match number {
        0 => Some(("", String::new())),
        1 => Some(("200 OK", json!({"error": {"code": 502, "message": "upstream"}}).to_string())),
        2 => Some(("429 Slow\r\nretry-after-ms: 1200\r\nRetry-After: 3600", String::new())),
        _ => embeddings(number, body),
    });
    with_notes(1).remember(&[], &mock.url).succeeded();
    let requests = mock.requests();
    assert_eq!(requests.len(), 4);
    for (pair, least) in requests.windows(2).zip([250, 500, 1200]) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(least));
    }
}

#[test]
fn a_refused_batch_is_halved_and_later_batches_keep_the_size() {
    for (status, limit, sizes) in
        [("413 Large", 32, vec![64, 32, 32, 6]), ("400 Bad", 20, vec![64, 32, 16, 16, 16, 16, 6])]
    {
        let mock = Mock::new(move |number, body| {
            if inputs(body).len() > limit {
                Some((status, "too many".into()))
            } else {
                embeddings(number, body)
            }
        });
        assert_has(with_notes(70).remember(&[], &mock.url).succeeded().out, "70 added");
        assert_eq!(mock.requests().iter().map(|it| inputs(&it.body).len()).collect::<Vec<_>>(), sizes);
    }
}

#[test]
fn memories_before_a_failure_are_stored_and_a_resumed_run_embeds_only_the_rest() {
    let project = with_notes(100);
    let failing = Mock::new(|number, body| match inputs(body).contains(&json!("Note 70")) {
        true => Some(("413 Large", "too long".into())),
        false => embeddings(number, body),
    });
    // Memories that were stored without embeddings must not pass for finished ones.
    project.run("agent remember notes.json --store s.db", "").succeeded();
    let ran = project.remember(&[], &failing.url).failed_with("stopped at the memory `70`");
    assert_has(ran.err, "the first 70 are stored");

    let mock = Mock::new(embeddings);
    project.write("notes.json", project.read("notes.json").replace("\"Note 3\"", "\"Changed\""));
    project.remember(&[], &format!("{} --resume", mock.url)).succeeded();
    let sent = inputs(&mock.requests()[0].body).to_vec();
    assert_eq!(json!([sent.len(), sent[0], sent[1]]), json!([31, "Changed", "Note 70"]));
    project.remember(&[], &format!("{} --resume", mock.url)).succeeded();
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn tls_trusts_the_named_roots_and_checks_the_host() {
    let project = with_notes(1);
    ["root", "other"].into_iter().for_each(|name| project.authority(name));
    project.certificate("right", "IP:127.0.0.1");
    project.certificate("wrong", "DNS:model.invalid");
    project.write("roots/root.pem", project.read("root.crt"));
    let [right, wrong] =
        ["right", "wrong"].map(|it| Mock::with_tls(Some(project.server_config(it)), embeddings));
    let trusting = |file, mock: &Mock| project.remember(&[("SSL_CERT_FILE", file)], &mock.url);

    trusting("root.crt", &right).succeeded();
    project.remember(&[("SSL_CERT_DIR", "roots")], &right.url).succeeded();
    assert!(!project.remember(&[], &right.url).failed_with("isn't trusted").err.contains("attempts"));
    trusting("other.crt", &right).failed_with("isn't trusted");
    trusting("root.crt", &wrong).failed_with("not valid for name");
    trusting("absent.crt", &right).failed_with("`SSL_CERT_FILE` names `absent.crt`");
    trusting("root.key", &right).failed_with("holds no PEM certificate");
    assert_eq!([right.requests().len(), wrong.requests().len()], [2, 0]);
}

#[test]
fn a_request_goes_through_the_proxy_for_its_scheme() {
    let (project, [plain, secure]) = (with_notes(1), [0, 1].map(|_| Mock::new(embeddings)));
    let with_password = plain.url.replace("://", "://me:pw@");
    let variables =
        [("HTTP_PROXY", &*with_password), ("HTTPS_PROXY", &secure.url), ("ALL_PROXY", &secure.url)];
    project.remember(&variables, "http://model.invalid").succeeded();
    assert_has(&plain.requests()[0].head, "CONNECT model.invalid:80 ");
    assert_has(&plain.requests()[0].head, "Basic bWU6cHc=");
    assert!(secure.requests().is_empty());
}

#[test]
fn the_proxy_is_chosen_by_scheme_and_no_proxy() {
    // With no memories nothing is sent. A SOCKS proxy is refused by name, which shows that it was chosen.
    let project = with_notes(0);
    for (variable, exemptions, url, is_chosen) in [
        ("HTTPS_PROXY", "", "https://a.invalid", true),
        ("https_proxy", "", "http://a.invalid", false),
        ("http_proxy", "", "https://a.invalid", false),
        ("ALL_PROXY", "", "https://a.invalid", true),
        ("ALL_PROXY", "", "http://localhost:1", false),
        ("ALL_PROXY", "*", "http://a.invalid", false),
        ("ALL_PROXY", "x.invalid, A.invalid", "http://b.a.invalid", false),
        ("ALL_PROXY", ".a.invalid", "http://a.invalid", false),
        ("ALL_PROXY", "a.invalid,", "http://ba.invalid", true),
        ("ALL_PROXY", "192.0.2.0/25", "http://192.0.2.127", false),
        ("ALL_PROXY", "192.0.2.0/25", "http://192.0.2.128", true),
        ("ALL_PROXY", "2001:db8::/32", "http://[2001:db8::1]", false),
    ] {
        let ran =
            project.remember(&[(variable, "socks5://me:sesame@127.0.0.1:1"), ("NO_PROXY", exemptions)], url);
        let outcome = (ran.code == Some(1), ran.err.contains(variable), ran.err.contains("sesame"));
        assert_eq!(outcome, (is_chosen, is_chosen, false), "{variable}, {exemptions}, {url}: {}", ran.err);
    }
}

#[test]
fn a_large_max_tokens_is_lowered_to_what_each_budget_covers() {
    let project = agent();
    for (flags, range) in [
        ("", 100..580),
        ("--set params.budget.latency_ms=1e9 --set params.budget.tokens=2000", 1800..1900),
        ("--set params.budget.usd=0.002 --model m --rates 0,10", 199..201),
    ] {
        let mock = Mock::new(|_, _| says("Yes."));
        project.ask(&mock, &format!("--set params.call.max_tokens=32000 {flags}")).succeeded();
        let asked = mock.requests()[0].body["max_tokens"].as_u64().unwrap();
        assert!(range.contains(&asked), "{flags}: {asked}");
    }
    let mock = Mock::new(|_, _| says("Yes."));
    let said = |flags| project.ask(&mock, flags).succeeded().out;
    assert_has(said("--set params.budget.latency_ms=3000"), "There is no answer: the budget doesn't cover");
    project.write("notes.json", json!([{"id": 1, "content": "A note of several tokens."}]).to_string());
    assert_has(said("--set params.budget.tokens=150"), "a budget that leaves 0 tokens for a context");
    assert!(mock.requests().is_empty());
}

#[test]
fn a_reflection_with_a_large_max_tokens_still_calls_the_model() {
    let (project, mock) = (with_notes(10), Mock::new(|_, _| says("Yes.")));
    project.run("init . --template agent", "").succeeded();
    let only_reflect = "--set params.context.sparse_under=0 --set params.chores=[generate_reflection]";
    project.ask(&mock, &format!("{only_reflect} --set params.reflect.max_tokens=32000")).succeeded();
    let asked: Vec<u64> = mock.requests().iter().map(|it| it.body["max_tokens"].as_u64().unwrap()).collect();
    assert!(asked.len() == 2 && asked.iter().all(|it| *it < 8000), "{asked:?}");
}

#[test]
fn a_reply_past_a_limit_is_refused_with_the_limit() {
    for (reply, cause) in [
        (format!("[0{}]", ",0".repeat(4_000_000)), "more than 4000000 values"),
        (" ".repeat(65 << 20), "larger than the limit of 64 MiB"),
    ] {
        agent().ask(&Mock::new(move |_, _| Some(("200 OK", reply.clone()))), "").failed_with(cause);
    }
}
