//! The agent: each action by its effect, the model's client, and what holds of every run.

use std::time::Duration;

use fastrand::Rng;
use outweigh::agent::{Agent, Effects, Episode, Item, Task};
use outweigh::context::{Layer, Memory, Query};
use outweigh::{Journal, Loader, Policy, RequestContext};
use serde_json::{Value, json};

use crate::context::{prepared, records, text};
use crate::mock::{Mock, Reply, says};
use crate::support::{Project, Ran, assert_has, assert_near, repository};

fn policy(params: Value) -> Policy {
    Loader::new(repository("config/agent.yaml")).params(&params).load().unwrap()
}

fn memories() -> Vec<Value> {
    let day = 86_400;
    vec![
        json!({"id": "old", "content": "The launch was planned for February. Nobody minded.", "time": 0, "importance": 0.9}),
        json!({"id": "aside", "content": "Coffee break.", "time": 99 * day}),
        json!({"id": "new", "content": "The launch moved to March.", "time": 99 * day, "importance": 0.2}),
        json!({"id": "twin", "content": "The launch has moved to March!", "time": 99 * day, "importance": 0.6}),
        json!({"id": "idle", "content": "launch checklist", "layer": "working", "metadata": {"active": false}}),
        json!({"id": "busy", "content": "launch poster", "layer": "working"}),
        json!({"id": "ours", "content": "Launches need a licence.", "layer": "semantic", "team": "a"}),
        json!({"id": "theirs", "content": "Launches need a party.", "layer": "semantic", "team": "b"}),
        json!({"id": "linked", "content": "Certification takes six weeks.", "layer": "semantic", "team": "a"}),
        json!({"id": "shaky", "content": "A launch once failed.", "layer": "ltm", "metadata": {"stability": 0.1}}),
        json!({"id": "firm", "content": "Every launch slips.", "layer": "ltm"}),
        json!({"id": "deep", "content": "We rush each launch.", "layer": "reflective", "metadata": {"level": 2}}),
        json!({"id": "plain", "content": "A launch takes planning.", "layer": "reflective"}),
    ]
}

/// A store with those memories and a small graph, and the shipped policy.
fn stocked() -> Project {
    let project = Project::empty();
    project.run("init . --template agent", "").succeeded();
    project.run("agent remember --store s.db", json!(memories()).to_string()).succeeded();
    let nodes = json!([{"id": "a", "label": "launch"}, {"id": "b", "label": "provider", "memories": ["linked"]}, {"id": "c", "label": "orphan"}]);
    let graph = json!({"nodes": nodes, "edges": [{"source": "a", "relation": "needs", "target": "b"}]});
    project.run("graph import policy.yaml --store s.db", graph.to_string()).succeeded();
    project
}

impl Project {
    fn agent(&self, flags: &str) -> Ran {
        self.run(
            &format!("agent run policy.yaml --store s.db --query launch --time 8640000 --json {flags}"),
            "",
        )
    }

    /// The last line of a run that does only these actions, in the order in which they are offered.
    fn doing(&self, actions: &str, flags: &str) -> Value {
        self.agent(&format!("--set params.context.sparse_under=0 --set params.chores=[{actions}] {flags}"))
            .succeeded()
            .lines()
            .pop()
            .unwrap()
    }

    fn stored(&self, id: &str) -> Memory {
        Agent::open(&self.load(), self.path("s.db"), &Default::default())
            .unwrap()
            .memories()
            .get(id)
            .unwrap()
            .clone()
    }

    /// The state that the last run ended in.
    fn last_state(&self) -> Value {
        self.log().pop().unwrap()["state"].take()
    }
}

crate::postgres::also_on_postgres! {
    upkeep_changes_the_store_and_only_its_own_scope,
}

#[test]
fn each_retrieval_and_each_edit_leaves_the_context_that_it_should() {
    let project = stocked();
    let all = "--set params.retrieve.window_days=1000";
    for (actions, flags, context) in [
        ("retrieve_episodic", "", json!(["twin", "new"])),
        ("retrieve_episodic", "--set params.retrieve.k=1", json!(["twin"])),
        ("retrieve_working", "", json!(["busy"])),
        ("retrieve_semantic", "--set params.retrieve.filters.team=a", json!(["linked", "ours"])),
        ("retrieve_semantic", "--set params.retrieve.use_graph=false", json!(["ours", "theirs"])),
        ("retrieve_ltm", "", json!(["firm"])),
        ("retrieve_reflective", "--set params.retrieve.level=2", json!(["deep"])),
        ("traverse_graph", "", json!(["linked"])),
        (
            "retrieve_semantic,traverse_graph",
            "--set params.retrieve.filters.team=a",
            json!(["linked", "ours"]),
        ),
        ("retrieve_episodic,expand_context", "", json!(["twin", "new", "idle", "aside"])),
        ("retrieve_episodic,retrieve_working,rerank_context", "", json!(["busy", "twin", "new"])),
        (
            "retrieve_episodic,prune_context",
            &format!("{all} --set params.prune.by=importance --set params.prune.target=0"),
            json!(["old"]),
        ),
        (
            "retrieve_episodic,prune_context",
            &format!("{all} --set params.prune.by=recency --set params.prune.target=13"),
            json!(["twin", "new"]),
        ),
    ] {
        assert_eq!(project.doing(actions, flags)["context"], context, "{actions} {flags}");
    }
    project.doing("retrieve_episodic,summarize_context", &format!("{all} --set params.summarize.ratio=1.0"));
    assert_eq!(
        project.last_state()["context"]["items"][2]["content"],
        "The launch was planned for February."
    );
    let hybrid = |weight: f64| {
        project.doing("retrieve_hybrid", &format!("--set params.retrieve.graph_weight={weight:?}"))["context"]
            .clone()
    };
    assert!(hybrid(9.0)[0] == "linked" && !hybrid(0.0).to_string().contains("linked"));
    assert_eq!(project.stored("firm").metadata["accesses"], 1);
}

#[test]
fn upkeep_changes_the_store_and_only_its_own_scope() {
    let project = stocked();
    project.doing(
        "consolidate_memories,cluster_memories,update_graph",
        "--set params.consolidate.least_importance=0.1",
    );
    assert_eq!(
        [project.stored("twin").layer, project.stored("new").layer],
        [Layer::Working, Layer::Episodic]
    );
    assert_eq!(
        [&project.stored("new").metadata["consolidated_into"], &project.stored("twin").metadata["cluster"]],
        ["twin", "new"]
    );
    assert_eq!(project.last_state()["graph"]["nodes"], 2);
    assert_near(&project.log()[2]["terms"]["quality"], 0.6);
    assert_eq!(project.agent("--tenant other").succeeded().lines().pop().unwrap()["context"], json!([]));
    assert_has(
        project
            .run("agent remember policy.yaml - --store s.db", r#"{"id": "new", "content": "Cancelled."}"#)
            .succeeded()
            .out,
        "0 added, 1 replaced",
    );
    assert!(!project.agent("").succeeded().out.contains("\"new\""));
}

#[test]
fn the_model_answers_at_its_real_usage_and_the_steps_go_to_the_journal() {
    let (project, mock) = (stocked(), Mock::new(|_, _| says("In March.")));
    let flags =
        format!("--model-url {} --model big-1.5 --rates 2,10 --set params.chores=[update_memory]", mock.url);
    let last = project.agent(&flags).succeeded().lines().pop().unwrap();
    assert_eq!(
        json!([last["answer"], last["steps"][1]["action"], last["steps"][1]["cost"]["tokens"]]),
        json!(["In March.", "call_llm", 133])
    );
    assert_near(&last["metrics"]["usd"], (111.0 * 2.0 + 22.0 * 10.0) / 1e6);
    assert_near(&last["steps"][1]["terms"]["quality"], 0.6);
    let body = &mock.requests()[0].body;
    let data: Value = serde_json::from_str(body["messages"][1]["content"].as_str().unwrap()).unwrap();
    assert!(
        body["model"] == "big-1.5"
            && data["memories"][0]["id"] == last["context"][0]
            && !body["messages"][0].to_string().contains("launch")
    );
    assert_eq!(project.last_state()["memory"]["working"]["count"], 3);

    assert_has(
        project
            .run("replay policy.yaml --store s.db --set params.chores=[update_memory] --allow 0", "")
            .succeeded()
            .out,
        "4 records: 0 changed",
    );
    assert_has(
        project
            .run(&format!("explain --store s.db --id {}", last["steps"][1]["id"].as_str().unwrap()), "")
            .succeeded()
            .out,
        "Chose call_llm",
    );
    assert_has(project.run("report --store s.db", "").succeeded().out, "mean quality");
    let metrics: Value =
        serde_json::from_str(&project.run("agent metrics policy.yaml --store s.db", "").succeeded().out)
            .unwrap();
    assert_eq!(metrics["total"], last["metrics"]);
    project.agent(&format!("--model-url {} --model unpriced", mock.url)).failed_with("the_model_has_rates");
}

#[test]
fn the_models_other_actions_have_their_effects() {
    let mock = Mock::new(|_, body| match body["messages"][0]["content"].as_str().unwrap() {
        asked if asked.contains("edges") => says(
            "```json\n{\"edges\": [{\"source\": \"Launch\", \"relation\": \"in\", \"target\": \"March\", \"memory\": \"new\"}]}\n```",
        ),
        _ => says("It slips."),
    });
    let project = stocked();
    project.write("router.yaml", "{format: 1, name: r, state: {properties: {prompt_chars: {type: integer}}, additionalProperties: false}, options: {x: {model: routed}}}");
    let doing =
        |actions: &str, flags: &str| project.doing(actions, &format!("--model-url {} {flags}", mock.url));
    doing("retrieve_episodic,extract_graph", "");
    assert_has(project.run("graph walk policy.yaml --store s.db March", "").succeeded().out, "new");
    doing("retrieve_episodic,summarize_context", "--set params.summarize.by_model=true");
    assert_eq!(project.last_state()["context"]["items"][0]["content"], "It slips.");
    doing("generate_reflection", "--set params.reflect.cluster_size=3 --set params.reflect.most=6");
    assert_eq!(project.last_state()["memory"]["reflective"]["count"], 4);
    doing(
        "retrieve_episodic",
        "--router router.yaml --set params.rates.routed.input=1 --set params.rates.routed.output=1",
    );
    assert_eq!(mock.requests().pop().unwrap().body["model"], "routed");
    doing(
        "retrieve_episodic",
        &format!("--router {}", crate::support::repository("config/model-router.yaml").display()),
    );
    assert_eq!(mock.requests().pop().unwrap().body["model"], "cheap");
}

#[test]
fn the_agents_policy_connects_a_router_with_fields_of_its_own() {
    let (mock, project) = (Mock::new(|_, _| says("In March.")), stocked());
    project.write(
        "router.yaml",
        "format: 1
name: tiers
state:
  properties: {question: {type: string}, plan: {type: string}}
  required: [question, plan]
  additionalProperties: false
options:
  small: {deployment: s-1, price: {read: 1, write: 2}}
  large: {deployment: l-1, price: {read: 10, write: 50}}
rules: [router.rhai]",
    );
    project.write(
        "router.rhai",
        r#"rule paid when (option.id == "large") == (state.plan == "pro" && state.question == "launch") { force(); }"#,
    );
    let actions = project.read("rules/agent/1-actions.rhai");
    project.write(
        "rules/agent/1-actions.rhai",
        actions.replace("subject: params.subject", "question: state.identity.query"),
    );
    let run = |plan: &str, model: &str, usd: f64| {
        let rates = json!({"input": "/option/price/read", "output": "/option/price/write"});
        let routing = json!({"state": {"plan": plan}, "model": model, "rates": rates});
        project.write("routing.json", json!({"routing": routing, "budget": {"usd": usd}}).to_string());
        project.agent(&format!("--model-url {} --router router.yaml --params routing.json", mock.url))
    };
    // The mock reports 111 tokens read and 22 written.
    for (plan, model, usd) in [("pro", "l-1", 0.00221), ("free", "s-1", 0.000155)] {
        let episode = run(plan, "/option/deployment", 1.0).succeeded().lines().pop().unwrap();
        assert_eq!(mock.requests().pop().unwrap().body["model"], model);
        assert_eq!(episode["metrics"]["usd"], usd);
    }
    let calls = mock.requests().len();
    run("pro", "/option/name", 1.0).failed_with("no model name at `/option/name`");
    run("pro", "/option/deployment", 0.01).failed_with("only $0.0100 is left");
    assert_eq!(mock.requests().len(), calls);
}

#[test]
fn a_policy_without_routing_gives_the_shipped_router_its_subject() {
    let (mock, project) = (Mock::new(|_, _| says("In March.")), stocked());
    let actions = project.read("rules/agent/1-actions.rhai");
    assert_has(&actions, ", routing: params.routing");
    project.write("rules/agent/1-actions.rhai", actions.replace(", routing: params.routing", ""));
    let router = repository("config/model-router.yaml");
    project.agent(&format!("--model-url {} --router {}", mock.url, router.display())).succeeded();
    assert_eq!(mock.requests().pop().unwrap().body["model"], "cheap");
}

#[test]
fn a_graph_from_the_model_is_checked_before_it_changes_anything() {
    let project = stocked();
    let edge = |target: &str, memory: &str| json!({"source": "a", "relation": "r", "target": target, "memory": memory});
    for (reply, cause) in [
        (json!("Sure! Here you go."), "can't be used"),
        (json!({"edges": [edge("b", "new"), edge(" ", "new")]}), "is blank"),
        (json!({"edges": [edge(&"b".repeat(201), "new")]}), "over 200 characters"),
        (json!({"edges": [edge("b", "firm")]}), "which it wasn't shown"),
        (json!({"edges": [], "remove": ["launch"]}), "unknown field"),
    ] {
        let mock = Mock::new(move |_, _| says(&reply.to_string()));
        let flags = format!(
            "--model-url {} --set params.context.sparse_under=0 --set params.chores=[retrieve_episodic,extract_graph]",
            mock.url
        );
        let steps = project.agent(&flags).failed_with(cause).lines();
        assert_eq!(
            json!([steps[2]["cost"]["tokens"], project.last_state()["graph"]["nodes"]]),
            json!([133, 3])
        );
    }
}

#[test]
fn the_client_retries_within_bounds_honours_retry_after_and_never_shows_the_key() {
    let project = stocked();
    let run = |flags: &str, answer: fn(usize) -> Reply| {
        let mock = Mock::new(move |number, _| answer(number));
        let mut command = project.command(&format!(
            "agent run policy.yaml --store s.db --query launch --model-url {} {flags}",
            mock.url
        ));
        let output = command.env("OPENAI_API_KEY", "sk-secret").output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            !said.contains("sk-secret") && mock.requests()[0].head.contains("Bearer sk-secret"),
            "{said}"
        );
        (output.status.success(), said, mock.requests())
    };
    let (succeeded, _, requests) =
        run(
            "",
            |number| {
                if number == 0 { Some(("429 Slow\r\nRetry-After: 1", String::new())) } else { says("Yes.") }
            },
        );
    assert!(succeeded && requests[1].at - requests[0].at >= Duration::from_secs(1));
    let (succeeded, _, requests) = run("", |number| {
        if number == 0 { Some(("400 Bad", "use max_completion_tokens".into())) } else { says("Yes.") }
    });
    assert!(succeeded && requests[1].body["max_completion_tokens"] == 400);
    type Case = (&'static str, fn(usize) -> Reply, &'static str, usize);
    let cases: [Case; 8] = [
        ("", |_| Some(("503 Busy", "{}".into())), "on each of 4 attempts", 4),
        (
            "",
            |_| Some(("429 Slow\r\nRetry-After: Wed, 21 Oct 2099 07:28:00 GMT", String::new())),
            "no time to wait",
            1,
        ),
        (
            "",
            |_| Some(("401 No", json!({"error": {"message": "sk-secret is wrong"}}).to_string())),
            "[the key] is wrong",
            1,
        ),
        ("", |_| Some(("307 Moved\r\nLocation: /elsewhere", String::new())), "307", 1),
        ("", |_| Some(("200 OK", "<html>".into())), "malformed", 1),
        (
            "",
            |_| Some(("200 OK", json!({"choices": [{"message": {"refusal": "I won't."}}]}).to_string())),
            "it refused: I won't.",
            1,
        ),
        ("--timeout 0.3", |_| None, "timed out", 4),
        (
            "--set params.budget.latency_ms=2500 --set params.call.max_tokens=1",
            |_| None,
            "a budget is exhausted",
            1,
        ),
    ];
    for (flags, answer, cause, attempts) in cases {
        let (succeeded, said, requests) = run(flags, answer);
        assert_has(&said, cause);
        assert_eq!((succeeded, requests.len()), (false, attempts), "{cause}");
    }
    assert!(!project.run("log --store s.db", "").out.contains("sk-secret"));
}

#[test]
fn a_hosts_handler_replaces_ours_and_its_failure_leaves_only_its_charge() {
    let own = |_: &Task<'_>| {
        let mut effects = Effects::default();
        effects.found.push(Item::new("From our own database.", 1.0));
        Ok(effects)
    };
    let unsound = |task: &Task<'_>| {
        let (mut effects, mut memory) = (Effects::default(), Memory::new("x", "y"));
        task.charge(40, 0.5);
        memory.importance = 7.0;
        (effects.context, effects.memories) = (Some(Vec::new()), vec![Memory::new("fine", "z"), memory]);
        Ok(effects)
    };
    let agent = Agent::new(&policy(json!({})), prepared(&memories()))
        .unwrap()
        .handler("retrieve_hybrid", own)
        .handler("call_llm", unsound);
    let (mut agent, mut states) =
        (agent.feedback(|action, _| (action == "retrieve_hybrid").then_some(0.25)), Vec::new());
    let Episode { steps, .. } =
        agent.run(&Query::new("launch"), |_, state| states.push(state.clone())).unwrap();
    assert_eq!(
        (&steps[0].terms["quality"], steps[1].error.is_some(), agent.memories().len()),
        (&json!(0.25), true, 13)
    );
    let change = states[1].since(&states[0]);
    assert_eq!((change.tokens, change.usd, change.context_tokens), (40, 0.5, 0));
}

#[test]
fn over_a_thousand_episodes_nothing_unaffordable_starts_the_state_stays_valid_and_each_ends() {
    let chores = [
        "retrieve_semantic",
        "retrieve_ltm",
        "expand_context",
        "prune_context",
        "summarize_context",
        "cluster_memories",
        "consolidate_memories",
        "update_memory",
    ];
    let batch = |seed: u64| {
        let mut random = Rng::with_seed(seed);
        let budget = json!({"tokens": 2 << random.u32(..14), "usd": 0.01 * random.f64() + 1e-6, "latency_ms": 10.0_f64.powf(2.0 + 3.0 * random.f64()), "calls": random.u32(1..6)});
        let rates = json!({"default": {"input": 5.0 * random.f64(), "output": 1.0}});
        let policy =
            policy(json!({"budget": budget, "rates": rates, "chores": random.choose_multiple(chores, 3)}));
        let count = random.usize(..14);
        // This model is now and then over its estimate, and now and then fails.
        let model = |task: &Task<'_>| {
            task.charge(task.state.context.tokens * 3, 0.001);
            if task.state.context.tokens.is_multiple_of(3) {
                Err("no luck".into())
            } else {
                Ok(Effects::default())
            }
        };
        let mut agent = Agent::new(&policy, prepared(&records(&mut random, count, false)))
            .unwrap()
            .handler("call_llm", model);
        let episode = |_| {
            let mut left: outweigh::agent::Budget = serde_json::from_value(budget.clone()).unwrap();
            let watch = |step: &outweigh::agent::Step, state: &outweigh::agent::AgentState| {
                assert!(!left.is_exhausted() && left.affords(&step.estimate), "{step:?}");
                assert!(state.is_valid() || state.budget.is_exhausted());
                assert_eq!(
                    state.context.tokens,
                    state.context.items.iter().map(|it| u64::from(it.tokens)).sum::<u64>()
                );
                assert_eq!(state.budget.tokens, left.tokens.saturating_sub(step.cost.tokens));
                left = state.budget;
            };
            agent.run(&Query::new(text(&mut random)), watch).unwrap().ended
        };
        (0..25).map(episode).collect::<Vec<_>>()
    };
    let endings: Vec<&str> = (0..40).flat_map(batch).collect();
    let [stopped, exhausted] = ["the policy stopped", "a budget is exhausted"]
        .map(|ending| endings.iter().filter(|it| **it == ending).count());
    assert!(stopped + exhausted == 1000 && stopped > 100 && exhausted > 100, "{stopped}, {exhausted}");
}

#[test]
fn reward_never_rises_with_cost() {
    let (policy, mut random, mut states) =
        (policy(json!({"chores": ["prune_context"]})), Rng::with_seed(1), Vec::new());
    let mut agent = Agent::new(&policy, prepared(&memories()))
        .unwrap()
        .handler("call_llm", |_: &Task<'_>| Ok(Effects::default()));
    agent.run(&Query::new("launch today"), |_, state| states.push(state.clone())).unwrap();
    let mut journal = Journal::in_memory(&policy).unwrap();
    for state in states.iter().cycle().take(200) {
        let cheap = json!({"tokens": random.u32(..5000), "latency_ms": 1000.0 * random.f64(), "usd": random.f64(), "found": random.u32(..30),
            "relevance": random.f64(), "written_chars": random.u32(..3000), "saved_share": random.f64(), "failed": random.bool()});
        let (mut dear, cost) = (cheap.clone(), ["tokens", "latency_ms", "usd"][random.usize(..3)]);
        dear[cost] = (cheap[cost].as_f64().unwrap() + f64::from(random.u32(..100))).into();
        let [cheap, dear] = [cheap, dear].map(|outcome| {
            let id = journal.decide(state, &RequestContext::default()).unwrap().id.unwrap();
            journal.record(&id, &outcome, None).unwrap().reward.unwrap()
        });
        assert!(dear <= cheap);
    }
}
