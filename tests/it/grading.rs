//! Where the quality of the agent's answers comes from, with mocks of the model and the judge.

use outweigh::agent::{Agent, Effects, Endpoint, Task};
use outweigh::context::Query;
use outweigh::{Journal, Policy, RequestContext};
use serde_json::{Value, json};

use crate::context::prepared;
use crate::mock::{Mock, says};
use crate::support::{Project, Ran, assert_has, assert_near, repository};

const QUESTION: &str = "When is the launch?";

fn memories() -> Vec<Value> {
    vec![
        json!({"id": "a", "content": "The launch moved to March."}),
        json!({"id": "b", "content": "Lunch was late."}),
    ]
}

fn project() -> Project {
    let project = Project::empty();
    project.run("init . --template agent", "").succeeded();
    project.write("m.json", json!(memories()).to_string());
    project
}

fn ask(project: &Project, model: &Mock, flags: &str, reference: Value) -> Ran {
    let command =
        format!("agent run policy.yaml --memories m.json --queries - --model-url {} {flags}", model.url);
    project.run(&command, json!({"query": QUESTION, "reference": reference}).to_string())
}

fn answering_step(ran: &Ran) -> Value {
    ran.lines().into_iter().find(|line| line["action"] == "call_llm").unwrap()
}

/// An agent with the shipped policy, whose model always gives this answer.
fn saying(answer: &'static str) -> Agent {
    let model = move |_: &Task<'_>| {
        let mut effects = Effects::default();
        effects.answer = Some(answer.to_owned());
        Ok(effects)
    };
    let policy = Policy::load(repository("config/agent.yaml")).unwrap();
    Agent::new(&policy, prepared(&memories())).unwrap().handler("call_llm", model)
}

#[test]
fn a_good_answer_is_worth_its_cost_and_a_wrong_one_is_not() {
    let policy = Policy::load(repository("config/agent.yaml")).unwrap();
    let mut states = Vec::new();
    saying("In March.").run(&Query::new(QUESTION), |_, state| states.push(state.clone())).unwrap();
    let mut journal = Journal::in_memory(&policy).unwrap();
    // This is the dearest call that the shipped budget allows: a full context and the whole of the time.
    let mut reward = |characters: u64, feedback: Option<f64>| {
        let record = journal.decide(&states[0], &RequestContext::default()).unwrap();
        assert_eq!(record.decision.choice(), Some("call_llm"));
        let outcome =
            json!({"tokens": 2500, "latency_ms": 30_000, "written_chars": characters, "feedback": feedback});
        journal.record(&record.id.unwrap(), &outcome, None).unwrap().reward.unwrap()
    };
    assert!(reward(9, Some(1.0)) > 0.6 && reward(9, Some(0.0)) < 0.0);
    assert!(reward(9, None) > 0.0 && reward(9, None) == reward(5000, None));
}

#[test]
fn an_answer_is_scored_by_the_words_that_it_shares_with_the_closest_reference() {
    let cases: [(&str, &[&str], f64); 9] = [
        ("The launch is in March.", &["March"], 1.0),
        ("The launch is in May.", &["The launch is in March."], 0.0),
        ("It moved to March.", &["March"], 5.0 / 6.0),
        ("January, February, March, April, June or July", &["March"], 0.5),
        ("March", &["3 March", "march"], 1.0),
        ("It isn't planned.", &["It is not planned"], 1.0),
        ("Yes.", &["No."], 0.0),
        ("At launch.", &["launch"], 1.0),
        ("", &["March"], 0.0),
    ];
    for (answer, references, expected) in cases {
        let episode = saying(answer).run_against(&Query::new(QUESTION), references, |_, _| {}).unwrap();
        assert_near(&episode.steps[1].terms["quality"], expected);
        assert!(episode.steps[0].grades.is_none() && episode.steps[2].grades.is_none());
    }
    let refusal = saying("x").run_against(&Query::new(QUESTION), &[" ?"], |_, _| {}).unwrap_err();
    assert_has(refusal, "has no words");
}

#[test]
fn a_reference_comes_from_a_flag_or_a_query_and_the_model_never_sees_it() {
    let (project, model) = (project(), Mock::new(|_, _| says("In week 12.")));
    let flagged = format!("agent run policy.yaml --memories m.json --query launch --model-url {}", model.url);
    let text = project.run(&format!("{flagged} --reference Tuesday"), "").succeeded().out;
    assert_has(text, "graded 0.00 against the reference");
    assert_has(project.run(&flagged, "").succeeded().out, "not graded, so the answer's quality is assumed");
    for (reference, expected) in
        [(json!(12), 5.0 / 6.0), (json!(["Tuesday", "week 12"]), 1.0), (json!(null), 0.6)]
    {
        let step = answering_step(&ask(&project, &model, "--json", reference).succeeded());
        assert_near(&step["terms"]["quality"], expected);
    }
    assert!(model.requests().iter().all(|request| !request.body.to_string().contains("Tuesday")));
    ask(&project, &model, "", json!({"text": "x"})).failed_with("`reference` is text");
}

#[test]
fn a_judge_grades_the_answer_at_a_cost_that_the_run_is_not_charged() {
    let (project, model) = (project(), Mock::new(|_, _| says("In March.")));
    let judge = Mock::new(|_, _| says("```json\n{\"reason\": \"Partly.\", \"score\": 0.75}\n```"));
    let flags =
        format!("--json --store s.db --judge-url {} --judge-model wise --judge-rates 2,10", judge.url);
    let ran = ask(&project, &model, &flags, json!("March")).succeeded();
    let step = answering_step(&ran);
    assert_eq!(json!([step["terms"]["quality"], step["grades"]["reference"]]), json!([0.75, 1.0]));
    // Each mock reports 111 tokens read and 22 written.
    assert_near(&step["grades"]["judge_cost"]["usd"], (111.0 * 2.0 + 22.0 * 10.0) / 1e6);
    assert_eq!(json!([step["cost"]["tokens"], step["cost"]["usd"]]), json!([133, 0.0]));

    let [request] = &judge.requests()[..] else { panic!("the judge wasn't asked once") };
    let case: Value = serde_json::from_str(request.body["messages"][1]["content"].as_str().unwrap()).unwrap();
    let memories = ["The launch moved to March."];
    assert_eq!(
        case,
        json!({"memories": memories, "question": QUESTION, "references": ["March"], "answer": "In March."})
    );
    assert!(request.body["model"] == "wise" && !request.body["messages"][0].to_string().contains("March"));
    assert_eq!(project.log()[1]["measures"]["answer_quality"], 0.75);

    let amendment = json!({"id": step["id"], "amend": true, "outcome": {"feedback": 0.1}});
    let amended = project.run("record policy.yaml --store s.db", amendment.to_string()).succeeded();
    assert_eq!(amended.lines()[0]["terms"]["quality"], 0.1);
    ask(&project, &model, "--judge-model unpriced", json!(null)).failed_with("`unpriced` has no rates");
}

#[test]
fn a_judge_shares_the_models_endpoint_or_has_its_own_key() {
    let project = project();
    let model = Mock::new(|_, body| says(if body["model"] == "strong" { "0.25" } else { "In March." }));
    let step = answering_step(&ask(&project, &model, "--json --judge-model strong", json!(null)).succeeded());
    assert_eq!(step["terms"]["quality"], 0.25);

    let judge = Mock::new(|_, _| says("1"));
    let mut command = project.command(&format!(
        "agent run policy.yaml --memories m.json --query launch --model-url {} --judge-url {} --judge-key-env OTHER",
        model.url, judge.url
    ));
    assert!(command.env("OPENAI_API_KEY", "first").env("OTHER", "second").output().unwrap().status.success());
    assert_has(&judge.requests()[0].head, "Bearer second");
    assert_has(&model.requests().pop().unwrap().head, "Bearer first");
}

#[test]
fn a_judge_that_fails_is_reported_and_the_answer_stands() {
    let (project, model) = (project(), Mock::new(|_, _| says("In March.")));
    for (reply, cause) in [
        (says("I'd give it 1 out of 10."), "no `score` from 0 to 1"),
        (says(r#"{"score": 7}"#), "no `score` from 0 to 1"),
        (Some(("401 No", String::new())), "401"),
    ] {
        let judge = Mock::new(move |_, _| reply.clone());
        let ran = ask(&project, &model, &format!("--json --judge-url {}", judge.url), json!("March"));
        let ran = ran.failed_with("the judge gave no score").failed_with(cause);
        assert_eq!(answering_step(&ran)["terms"]["quality"], 1.0);
        assert_eq!(ran.lines().pop().unwrap()["answer"], "In March.");
    }
}

#[test]
fn the_callers_score_comes_first_and_spares_the_judge() {
    let judge = Mock::new(|_, _| says("1"));
    let run = |score: f64| {
        let agent = saying("In March.").judge(Endpoint::new(&judge.url).unwrap(), "default").unwrap();
        let mut agent = agent.feedback(move |action, _| (action == "call_llm").then_some(score));
        agent.run_against(&Query::new(QUESTION), &["March"], |_, _| {})
    };
    assert_eq!(run(0.3).unwrap().steps[1].terms["quality"], 0.3);
    assert!(judge.requests().is_empty());
    assert_has(run(f64::NAN).unwrap_err(), "is NaN, not a score");
    assert_has(run(5.0).unwrap_err(), "feedback");
}

#[test]
fn the_agent_learns_whether_a_costly_retrieval_pays_in_the_answer() {
    // In this simulation, expanding the context costs a tenth of a right answer.
    let share_expanded = |is_needed: bool| {
        let extras = json!({"extras": ["expand_context"]});
        let loader = outweigh::Loader::new(repository("config/agent.yaml")).profile("learn");
        let policy = loader.load().unwrap().with_params(&extras).unwrap();
        let handler = |answer: Option<&'static str>, tokens: u64| {
            move |task: &Task<'_>| {
                let mut effects = Effects::default();
                effects.answer = answer.map(str::to_owned);
                task.charge(tokens, 0.0);
                Ok(effects)
            }
        };
        let mut agent = Agent::new(&policy, prepared(&memories()))
            .unwrap()
            .handler("call_llm", handler(Some("In March."), 100))
            .handler("expand_context", handler(None, 10_000))
            .feedback(move |action, state| {
                let has_expanded = json!(state)["progress"]["tried"].to_string().contains("expand_context");
                (action == "call_llm").then_some(if has_expanded || !is_needed { 1.0 } else { 0.2 })
            });
        let mut expands = |_| {
            json!(agent.run(&Query::new(QUESTION), |_, _| {}).unwrap().steps)
                .to_string()
                .contains("expand_context")
        };
        Vec::from_iter((0..400).map(&mut expands))[300..].iter().filter(|it| **it).count()
    };
    assert!(share_expanded(true) > 75);
    assert!(share_expanded(false) < 25);
}
