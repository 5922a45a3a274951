//! A simulation: `config/interview.yaml` and its `legacy` profile interview three kinds of made-up respondent.
//!
//! The respondents answer from a few stock sentences, so this shows what the policy does, not how people react.

use std::collections::BTreeMap;

use fastrand::Rng;
use outweigh::{Error, Loader, Policy};
use serde_json::{Value, json};

const TURNS: usize = 20;
const LADDER: [&str; 4] = ["attribute", "functional_consequence", "psychosocial_consequence", "value"];
const QUALITIES: [&str; 8] = ["smooth", "cheap", "local", "quick", "light", "fresh", "steady", "proud"];
const THINGS: [&str; 9] =
    ["taste", "foam", "morning", "carton", "stomach", "habit", "family", "price", "routine"];
const UNKNOWN: &str = "enzyme";

/// How a respondent answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Respondent {
    /// At length, with new things to say.
    Forthcoming,
    /// Mostly in a word or two.
    Terse,
    /// At length, but knowing nothing of one topic.
    Ignorant,
}

/// What came of some interviews. The first three count those that broke an aim.
#[derive(Debug, Default)]
pub struct Figures {
    /// One strategy took 8 turns or more.
    pub dominated: usize,
    /// A template came twice within 6 turns.
    pub repeated_soon: usize,
    /// A focus came back after 2 admissions.
    pub badgered: usize,
    /// A template came twice at any distance.
    pub repeated_ever: usize,
    /// The policy had nothing left to ask.
    pub ended_early: usize,
    /// The mean, in bits.
    pub entropy: f64,
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().into_iter().for_each(|items| items.push(item.clone()));
}

/// Adds the answer's nodes and edges to the state, and gives its text and its momentum.
fn answer(
    state: &mut Value,
    decision: &Value,
    respondent: Respondent,
    random: &mut Rng,
) -> (String, &'static str) {
    if respondent == Respondent::Ignorant && decision["outputs"]["focus_labels"].to_string().contains(UNKNOWN)
    {
        return (format!("I don't know anything about an {UNKNOWN}, to be honest."), "low");
    }
    if respondent == Respondent::Terse && random.f64() < 0.7 {
        return (
            ["Yes.", "Not really.", "It is fine."][random.usize(..3)].to_owned(),
            ["low", "neutral"][random.usize(..2)],
        );
    }
    let (turn, focus) = (state["turns"].as_array().map_or(0, Vec::len) + 1, &decision["option"]["focus"][0]);
    let nodes = state["graph"]["nodes"].as_array().cloned().unwrap_or_default();
    let mut from = nodes.iter().find(|node| node["id"] == *focus).cloned();
    let mut text = "Well, when I think about it, a few things stand out.".to_owned();
    for number in nodes.len()..nodes.len() + random.usize(1..3) {
        let below = from.as_ref().and_then(|node| LADDER.iter().position(|rung| node["type"] == *rung));
        let rung =
            below.map_or(0, |below| (below + random.usize(..3)).saturating_sub(random.usize(..2)).min(3));
        let thing = if respondent == Respondent::Ignorant && random.f64() < 0.1 {
            UNKNOWN
        } else {
            THINGS[random.usize(..THINGS.len())]
        };
        let label = format!("{} {thing}", QUALITIES[random.usize(..QUALITIES.len())]);
        let node = json!({"id": format!("n{number}"), "label": label, "type": LADDER[rung], "properties": {"turn": turn, "ambiguous": random.f64() < 0.1}});
        if let Some(source) = from.filter(|_| random.f64() < 0.8) {
            let edge = json!({"source": source["id"], "target": node["id"], "relation": "leads_to", "properties": {"turn": turn}});
            push(&mut state["graph"]["edges"], edge);
        }
        text += &format!(" There is the {label}.");
        push(&mut state["graph"]["nodes"], node.clone());
        from = Some(node);
    }
    for element in
        state["elements"].as_array_mut().into_iter().flatten().filter(|element| element["id"] == *focus)
    {
        element["gap"] = (random.f64() < 0.3).into();
    }
    (text, ["high", "neutral", "neutral"][random.usize(..3)])
}

/// The turns of one interview.
fn interview(policy: &Policy, respondent: Respondent, seed: u64) -> Result<Vec<Value>, Error> {
    let topics = [
        ("insight", "plant milks taste thin"),
        ("promise", "naturally creamy"),
        ("proof", "made with an enzyme"),
    ];
    let elements: Value = topics.map(|(id, text)| json!({"id": id, "text": text, "gap": true})).into();
    let mut state = json!({"graph": {"nodes": [], "edges": []}, "elements": elements, "momentum": "neutral", "turns": []});
    let mut random = Rng::with_seed(seed);
    for _ in 0..TURNS {
        let decision = json!(policy.decide(&state)?);
        if decision["choice"].is_null() {
            break;
        }
        let (response, momentum) = answer(&mut state, &decision, respondent, &mut random);
        let (focus, question) = (&decision["option"]["focus"], &decision["outputs"]["question_template"]);
        let turn = json!({"strategy": decision["choice"], "focus": focus, "question": question, "response": response, "momentum": momentum});
        push(&mut state["turns"], turn);
        state["momentum"] = momentum.into();
    }
    Ok(state["turns"].as_array().cloned().unwrap_or_default())
}

/// Runs some seeded interviews, and judges each by its turns alone.
pub fn simulate(profile: Option<&str>, respondent: Respondent, interviews: u64) -> Result<Figures, Error> {
    let loader = Loader::new(concat!(env!("CARGO_MANIFEST_DIR"), "/config/interview.yaml"));
    let (policy, mut figures) =
        (profile.into_iter().fold(loader, Loader::profile).load()?, Figures::default());
    for seed in 0..interviews {
        let turns = interview(&policy, respondent, seed)?;
        let mut uses = BTreeMap::<String, usize>::new();
        turns.iter().for_each(|turn| *uses.entry(turn["strategy"].to_string()).or_default() += 1);
        let repeats_within = |distance: usize| {
            (0..turns.len()).any(|at| {
                turns[at.saturating_sub(distance)..at]
                    .iter()
                    .any(|earlier| earlier["question"] == turns[at]["question"])
            })
        };
        let admissions = |at: usize| {
            let same = turns[..at].iter().filter(|earlier| earlier["focus"] == turns[at]["focus"]);
            same.filter(|earlier| earlier["response"].to_string().contains("don't know")).count()
        };
        figures.dominated += usize::from(uses.values().any(|count| *count >= 8));
        figures.repeated_soon += usize::from(repeats_within(6));
        figures.repeated_ever += usize::from(repeats_within(TURNS));
        figures.badgered += usize::from((0..turns.len()).any(|at| admissions(at) >= 2));
        figures.ended_early += usize::from(turns.len() < TURNS);
        let shares = uses.values().map(|count| *count as f64 / turns.len() as f64);
        figures.entropy -= shares.map(|share| share * share.log2()).sum::<f64>() / interviews as f64;
    }
    Ok(figures)
}

#[allow(dead_code, reason = "a test includes this file, and has its own entry")]
fn main() -> Result<(), Error> {
    for respondent in [Respondent::Forthcoming, Respondent::Terse, Respondent::Ignorant] {
        for profile in [None, Some("legacy")] {
            println!(
                "{respondent:?}, {}: {:.2?}",
                profile.unwrap_or("default"),
                simulate(profile, respondent, 100)?
            );
        }
    }
    Ok(())
}
