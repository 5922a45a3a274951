//! Holds counters to a naive model, which keeps every amount and adds up those that a window covers.

use fastrand::Rng;
use jiff::Timestamp;
use outweigh::{Journal, RequestContext};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

crate::postgres::also_on_postgres! {
    two_writers_agree_with_the_model_across_each_change_of_the_clocks,
}

const OUTCOME: &str = "outcome: {properties: {cost: {type: number}, failed: {type: boolean}}}";
const RULES: &str = r#"
    counter daily by state.text per "day" in "Europe/Berlin" = outcome?.cost ?? state.cost;
    counter hourly by [state.text, state.urgent] per "hour" in "Europe/Berlin" = outcome?.cost ?? state.cost;
    counter weekly per "week" when decision.choice != "a" = 1;
    counter monthly by state.text per "month" in "America/New_York" = outcome?.cost ?? state.cost;
    counter failures by option.id over "50m" when outcome?.failed ?? false = 1;
    counter recent by state.text over "50m" = outcome?.cost ?? state.cost;
    /// Each option's score shows its value of the counter.
    scorer failures { counters.failures }
    rule wanted { force(["a", "b", "c"][state.count]); }
    output read = #{daily: counters.daily, hourly: counters.hourly, weekly: counters.weekly,
        monthly: counters.monthly, recent: counters.recent};"#;
const WINDOW: i64 = 3000;
/// The hours before summer time begins in Berlin, when March ends too, and before it ends.
const STARTS: [&str; 2] = ["2030-03-30T20:00:00Z", "2030-10-26T20:00:00Z"];

struct Decided {
    id: String,
    time: i64,
    state: Value,
    /// Each option that ran, with its outcome. Until one is recorded, this is the choice with null.
    attempts: Vec<(&'static str, Value)>,
    /// The attempts as they were first reported.
    reported: Option<Vec<(&'static str, Value)>>,
}

fn calendar(time: i64, zone: &str, format: &str) -> String {
    Timestamp::from_second(time).unwrap().in_tz(zone).unwrap().strftime(format).to_string()
}

/// Checks the values that a decision read against the decisions before it.
fn check(earlier: &[Decided], time: i64, state: &Value, read: &Value) {
    let sum = |covers: &dyn Fn(&Decided) -> bool, amount: &dyn Fn(&Decided, &str, &Value) -> f64| -> f64 {
        let amounts = |it| Vec::from_iter(Decided::amounts(it, amount));
        earlier.iter().filter(|it| covers(it)).flat_map(amounts).sum()
    };
    let cost = |it: &Decided, _: &str, outcome: &Value| {
        outcome["cost"].as_f64().or(it.state["cost"].as_f64()).unwrap()
    };
    let shares = |it: &Decided, field: &str| it.state[field] == state[field];
    let within = |it: &Decided, zone, format| calendar(it.time, zone, format) == calendar(time, zone, format);
    let expected = json!({
        "daily": sum(&|it| shares(it, "text") && within(it, "Europe/Berlin", "%F"), &cost),
        "hourly": sum(&|it| shares(it, "text") && shares(it, "urgent") && within(it, "Europe/Berlin", "%F %H %z"), &cost),
        "weekly": sum(&|it| within(it, "UTC", "%G %V"), &|_, option, _| f64::from(option != "a")),
        "monthly": sum(&|it| shares(it, "text") && within(it, "America/New_York", "%Y %m"), &cost),
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(read[name].as_f64(), value.as_f64(), "{name} at {time}");
    }
    // A sliding window holds all of its duration, and at most 1% more at either end.
    let slides = |name: &str, value: &Value, amount: &dyn Fn(&Decided, &str, &Value) -> f64| {
        let [least, most] = [0, WINDOW / 100]
            .map(|slack| sum(&|it| (time - WINDOW - slack..=time + slack).contains(&it.time), amount));
        assert!(
            (least..=most).contains(&value.as_f64().unwrap_or(0.0)),
            "{name} at {time}: {value}, not {least} to {most}"
        );
    };
    slides("recent", &read["recent"], &|it, option, outcome| {
        f64::from(shares(it, "text")) * cost(it, option, outcome)
    });
    for id in ["a", "b", "c"] {
        slides("failures", &read["failures"][id], &|_, option, outcome| {
            f64::from(option == id && outcome["failed"] == true)
        });
    }
}

impl Decided {
    fn amounts(&self, amount: impl Fn(&Self, &str, &Value) -> f64) -> impl Iterator<Item = f64> {
        self.attempts.iter().map(move |(option, outcome)| amount(self, option, outcome))
    }
}

/// Amounts are multiples of 1/8, which floats add exactly.
fn outcome(random: &mut Rng) -> Value {
    let (cost, failed) = (f64::from(random.u8(..24)) / 8.0, random.bool());
    random
        .choice([json!({"cost": cost, "failed": failed}), json!({"failed": failed}), json!({"cost": cost})])
        .unwrap()
}

/// Records, repeats or amends the outcome of a decision.
fn report(journal: &mut Journal, decided: &mut Decided, random: &mut Rng) {
    let Some(reported) = &decided.reported else {
        decided.attempts[0].1 = outcome(random);
        for _ in 0..random.usize(..3) {
            decided.attempts.push((random.choice(["a", "b", "c"]).unwrap(), outcome(random)));
        }
        match &decided.attempts[..] {
            [(_, only)] => journal.record(&decided.id, only, None).unwrap(),
            all => journal.record_attempts(&decided.id, all.to_vec()).unwrap(),
        };
        decided.reported = Some(decided.attempts.clone());
        return;
    };
    if random.bool() {
        assert!(journal.record_attempts(&decided.id, reported.clone()).unwrap().duplicate);
        return;
    }
    let fields = outcome(random);
    journal.amend(&decided.id, &fields).unwrap();
    decided
        .attempts
        .last_mut()
        .unwrap()
        .1
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
}

fn simulate(journals: &mut [Journal], start: &str, seed: u64, steps: usize) {
    let (mut random, mut all) = (Rng::with_seed(seed), Vec::<Decided>::new());
    let mut clock = start.parse::<Timestamp>().unwrap().as_second();
    for _ in 0..steps {
        let journal = &mut journals[random.usize(..journals.len())];
        if !all.is_empty() && random.bool() {
            let oldest = if random.bool() { 0 } else { all.len().saturating_sub(5) };
            let position = random.usize(oldest..all.len());
            report(journal, &mut all[position], &mut random);
            continue;
        }
        // The decisions span about 36 hours, and a third of them come with a time up to an hour old.
        clock += random.i64(0..36 * 3600 * 4 / steps as i64);
        let time = clock - if random.u8(..3) == 0 { random.i64(0..3500) } else { 0 };
        let (count, cost) = (random.usize(..3), f64::from(random.u8(..16)) / 8.0);
        let state =
            json!({"text": random.choice(["x", "y"]), "urgent": random.bool(), "count": count, "cost": cost});
        let record = journal.decide(&state, &RequestContext::default().at(time as f64)).unwrap();
        let mut read = record.decision.output("read").unwrap();
        read["failures"] = record.decision.ranking().map(|it| (it.id, it.score)).collect();
        check(&all, time, &state, &read);
        let attempts = vec![(["a", "b", "c"][count], Value::Null)];
        all.push(Decided { id: record.id.unwrap(), time, state, attempts, reported: None });
    }
}

#[test]
fn a_journal_in_memory_agrees_with_the_model() {
    let policy = Project::new(OUTCOME, RULES).load();
    for seed in 0..12 {
        simulate(&mut [Journal::in_memory(&policy).unwrap()], STARTS[seed % 2], seed as u64, 300);
    }
}

#[test]
fn two_writers_agree_with_the_model_across_each_change_of_the_clocks() {
    let project = Project::new(OUTCOME, RULES);
    let mut journals = [(); 2].map(|()| Journal::open(&project.load(), project.path("s.db")).unwrap());
    for (seed, start) in STARTS.into_iter().enumerate() {
        simulate(&mut journals, start, 100 + seed as u64, 400);
    }
    assert_has(
        project.run("replay policy.yaml --store s.db", "").succeeded().out,
        "0 changed, 0 unreplayable, 0 failed",
    );
}
