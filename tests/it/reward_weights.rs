//! `tune --reward`, on simulated feedback whose true weights are planted.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Project, Ran, assert_has, assert_near, repository};

const SETTINGS: &str = "
options: [a, b]
outcome:
  properties: {solved: {type: boolean}, usd: {type: number}, seconds: {type: number}}
  required: [solved, usd, seconds]
params: {per_dollar: 1.0, per_second: 0.001}";
const RULES: &str = "
reward solved { if outcome.solved { 1.0 } else { 0.0 } }
reward cost { -params.per_dollar * outcome.usd }
reward wait { -params.per_second * outcome.seconds }";
/// The planted weights of `cost` and `wait`.
const PLANTED: [f64; 2] = [4.0, 0.03];

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// A simulated log, with what each decision was worth to its user.
struct Simulation {
    log: Vec<Value>,
    worth: Vec<f64>,
    random: Rng,
}

impl Simulation {
    /// A session has its own typical cost and wait, and its user has a mood, so its records are correlated.
    fn new(seed: u64, sessions: usize, length: usize, mood: f64) -> Self {
        let (mut random, mut log, mut worth) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        for session in 0..sessions {
            let (dear, slow, mood) = (random.f64(), random.f64(), mood * normal(&mut random));
            for _ in 0..length {
                let usd = 0.2 * dear + 0.1 * random.f64();
                let (solved, seconds) =
                    (random.f64() < 0.4 + usd, 20.0 * slow + 10.0 * random.f64() + 30.0 * usd);
                let outcome = json!({"solved": solved, "usd": usd, "seconds": seconds});
                let id = format!("d{}", log.len());
                log.push(
                    json!({"id": id, "session": format!("s{session}"), "choice": "a", "outcome": outcome}),
                );
                worth.push(f64::from(u8::from(solved)) - PLANTED[0] * usd - PLANTED[1] * seconds + mood);
            }
        }
        Self { log, worth, random }
    }

    /// The log, with ratings on a scale and an offset of their own.
    fn rated(mut self, noise: f64) -> Vec<Value> {
        for (record, worth) in self.log.iter_mut().zip(&self.worth) {
            record["outcome"]["rating"] = (60.0 + 25.0 * (worth + noise * normal(&mut self.random))).into();
        }
        self.log
    }

    /// Pairs of random decisions, which follow the Bradley-Terry model.
    fn pairs(&mut self, count: usize, sharpness: f64) -> Vec<Value> {
        let pair = |_| {
            let (first, length) = (self.random.usize(..self.log.len()), self.log.len());
            let second = (first + self.random.usize(1..length)) % length;
            let chance = 1.0 / (1.0 + (sharpness * (self.worth[second] - self.worth[first])).exp());
            let [preferred, other] =
                if self.random.f64() < chance { [first, second] } else { [second, first] };
            json!({"preferred": self.log[preferred]["id"], "other": self.log[other]["id"]})
        };
        (0..count).map(pair).collect()
    }
}

fn ratings() -> Vec<Value> {
    Simulation::new(1, 200, 1, 0.0).rated(0.1)
}

fn changed(mut log: Vec<Value>, mut change: impl FnMut(usize, &mut Value)) -> Vec<Value> {
    log.iter_mut().enumerate().for_each(|(number, record)| change(number, &mut record["outcome"]));
    log
}

fn fit(project: &Project, flags: &str, log: &[Value]) -> Ran {
    project.run(&format!("tune policy.yaml --reward --json {flags}"), lines(log))
}

fn result(ran: Ran) -> Value {
    ran.succeeded().lines().remove(0)
}

fn covers(weight: &Value, truth: f64) -> bool {
    weight["low"].as_f64().is_none_or(|low| low <= truth)
        && weight["high"].as_f64().is_none_or(|high| truth <= high)
}

#[track_caller]
fn assert_within(actual: &Value, expected: f64, share: f64) {
    assert!((actual.as_f64().unwrap() / expected - 1.0).abs() < share, "{actual} isn't near {expected}");
}

#[track_caller]
fn assert_planted(result: &Value, share: f64) {
    assert_within(&result["params"]["per_dollar"], PLANTED[0], share);
    assert_within(&result["params"]["per_second"], PLANTED[1], share);
}

#[test]
fn planted_weights_are_recovered_from_stars_and_written_for_params() {
    let project = Project::new(SETTINGS, RULES);
    let log = changed(Simulation::new(1, 500, 4, 0.1).rated(0.2), |number, outcome| {
        let stars = (outcome["rating"].as_f64().unwrap() / 20.0 + 1.0).round().clamp(1.0, 5.0);
        outcome["rating"] = json!((number % 10 > 0).then_some(stars));
    });
    let result = result(fit(&project, "--out weights.json", &log));
    assert_planted(&result, 0.1);
    assert_eq!(
        json!([result["anchor"], result["used"], result["skipped"], result["within_noise"]]),
        json!(["solved", 1800, 200, false])
    );
    assert!(result["after"]["low"].as_f64() > result["before"]["high"].as_f64());
    let record = json!({"choice": "a", "outcome": {"solved": true, "usd": 1, "seconds": 0}});
    let rewarded = project.run("reward policy.yaml --params weights.json", record.to_string()).succeeded();
    assert_within(&rewarded.lines()[0]["terms"]["cost"], -PLANTED[0], 0.1);
    // The fitted weights leave nothing to gain.
    assert_eq!(self::result(fit(&project, "--params weights.json", &log))["within_noise"], true);
}

#[test]
fn planted_weights_are_recovered_from_pairs() {
    let (project, mut simulation) = (Project::new(SETTINGS, RULES), Simulation::new(2, 500, 2, 0.0));
    project.write("pairs.jsonl", lines(&simulation.pairs(4000, 4.0)));
    let noisy = result(fit(&project, "--pairs pairs.jsonl", &simulation.log));
    assert_planted(&noisy, 0.1);
    assert!(noisy["in_order"]["after"].as_f64() > noisy["in_order"]["before"].as_f64());
    assert_eq!(noisy["within_noise"], false);

    // Preferences without noise have no maximum of the likelihood.
    let row = |pair: &Value| format!("{},{}\n", pair["other"], pair["preferred"]);
    let rows: String = simulation.pairs(500, 1e9).iter().map(row).collect();
    project.write("pairs.csv", format!("other,preferred\n{rows}"));
    let exact = result(fit(&project, "--pairs pairs.csv", &simulation.log));
    assert_planted(&exact, 0.05);
    assert!(covers(&exact["weights"][1], PLANTED[0]) && covers(&exact["weights"][2], PLANTED[1]));
}

/// `OUTWEIGH_SEEDS` sets the number of simulations of each kind.
#[test]
fn the_intervals_cover_the_planted_weights_about_95_times_in_100() {
    let seeds: u64 = std::env::var("OUTWEIGH_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let (project, mut all) = (Project::new(SETTINGS, RULES), Vec::new());
    for (name, sessions, length, mood, pairs) in [
        ("independent ratings", 100, 1, 0.0, 0),
        ("ratings in 25 sessions", 25, 6, 0.3, 0),
        ("independent pairs", 200, 1, 0.0, 200),
        ("pairs across 30 sessions", 30, 5, 0.2, 300),
    ] {
        let mut covered = Vec::new();
        for seed in 0..seeds {
            let mut simulation = Simulation::new(seed, sessions, length, mood);
            let ran = if pairs == 0 {
                fit(&project, "", &simulation.rated(0.3))
            } else {
                project.write("pairs.jsonl", lines(&simulation.pairs(pairs, 3.0)));
                fit(&project, "--pairs pairs.jsonl", &simulation.log)
            };
            let weights = result(ran)["weights"].take();
            covered.extend([1, 2].map(|term| covers(&weights[term], PLANTED[term - 1])));
        }
        let share = covered.iter().filter(|it| **it).count() as f64 / covered.len() as f64;
        println!("{name}: {:.1}% of {} intervals", 100.0 * share, covered.len());
        assert!(share > 0.87, "{name}: {share}");
        all.push(share);
    }
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    assert!((0.92..0.985).contains(&mean), "{mean}");
}

#[test]
fn the_scale_of_the_ratings_and_the_present_weights_make_no_difference() {
    let project = Project::new(SETTINGS, RULES);
    let exact = Simulation::new(3, 60, 1, 0.0).rated(0.0);
    let rescaled = changed(exact.clone(), |_, outcome| {
        outcome["survey"] = json!({"score": outcome["rating"].take().as_f64().unwrap() * 1e200 - 3e200});
    });
    for (flags, log) in [
        ("", &exact),
        ("--rating survey.score", &rescaled),
        ("--set params.per_dollar=0 --set params.per_second=-7", &exact),
        ("--set params.per_dollar=4 --set params.per_second=0.03 --out same.json", &exact),
        ("--set params.per_dollar=4 --anchor cost", &exact),
        ("--set params.per_dollar=4 --keep cost", &exact),
    ] {
        assert_planted(&result(fit(&project, flags, log)), 1e-5);
    }
    let by_cost = result(fit(&project, "--anchor cost", &exact));
    assert_within(&by_cost["weights"][0]["value"], 1.0 / PLANTED[0], 1e-5);
}

#[test]
fn ratings_that_were_amended_into_a_store_count_for_every_attempt() {
    let (project, log) = (Project::new(SETTINGS, RULES), Simulation::new(4, 50, 1, 0.0).rated(0.0));
    let decisions = project.run("decide policy.yaml --store s.db", "{}\n".repeat(log.len() + 1)).succeeded();
    let mut outcomes = Vec::new();
    for (decision, record) in decisions.lines().iter().zip(log) {
        let mut last = record["outcome"].clone();
        let first = json!({"solved": false, "usd": last["usd"], "seconds": 0});
        let rating = last["rating"].take();
        last["usd"] = 0.into();
        let attempts = json!([{"option": "a", "outcome": first}, {"option": "b", "outcome": last}]);
        outcomes.push(json!({"id": decision["id"], "attempts": attempts}));
        outcomes.push(json!({"id": decision["id"], "amend": true, "outcome": {"rating": rating}}));
    }
    project.run("record policy.yaml --store s.db", lines(&outcomes)).succeeded();
    let result = result(fit(&project, "--store s.db", &[]));
    assert_planted(&result, 1e-5);
    assert_eq!(result["skipped"], 1);
}

#[test]
fn a_term_that_reads_history_sees_the_unrated_records_too() {
    let rules = format!("{RULES}\nreward length {{ -params.per_turn * history.session.len() }}");
    let project = Project::new(&SETTINGS.replace("params: {", "params: {per_turn: 1.0, "), &rules);
    let log = changed(Simulation::new(5, 40, 4, 0.0).rated(0.0), |number, outcome| {
        let rating = outcome["rating"].as_f64().unwrap() - 25.0 * 0.1 * (number % 4) as f64;
        outcome["rating"] = json!((number % 3 > 0).then_some(rating));
    });
    assert_within(&result(fit(&project, "", &log))["params"]["per_turn"], 0.1, 1e-5);
}

#[test]
fn a_param_is_a_weight_only_if_it_scales_one_whole_term() {
    let settings = SETTINGS.replace("params: {", "params: {tax: 1.0, ");
    let with_cost =
        |cost: &str| Project::new(&settings, &RULES.replace("-params.per_dollar * outcome.usd", cost));
    for cost in [
        "-outcome.usd",
        "-min(params.per_dollar * outcome.usd, 5.0)",
        "-params.per_dollar * outcome.usd - 1.0",
    ] {
        let project = with_cost(cost);
        let ran = fit(&project, "--out weights.json", &ratings());
        assert_has(&ran.err, "the weight of `cost` isn't a param, so it wasn't written");
        let weight = result(ran)["weights"][1].take();
        assert_eq!(weight["param"], Value::Null);
        assert_within(&weight["value"], PLANTED[0], 0.1);
        assert!(!project.read("weights.json").contains("per_dollar"));
    }
    let shared = with_cost("-1000.0 * params.per_second * outcome.usd");
    fit(&shared, "--out weights.json", &ratings()).failed_with("no fitted weight is a param");

    let product = with_cost("-params.per_dollar * params.tax * outcome.usd");
    assert_has(fit(&product, "", &ratings()).succeeded().err, "could be `params.per_dollar` or `params.tax`");
    assert_within(&result(fit(&product, "--weight tax", &ratings()))["params"]["tax"], PLANTED[0], 0.1);
    fit(&product, "--weight params.tix", &ratings()).failed_with("did you mean `params.tax`?");
}

#[test]
fn weights_that_are_refused_unbounded_or_worse_are_not_written() {
    let capped = Project::new(SETTINGS, &format!("{RULES}\nrequire modest {{ params.per_dollar < 3.0 }}"));
    let whole = Project::new(&SETTINGS.replace("per_dollar: 1.0", "per_dollar: 1"), RULES);
    for (project, cause) in [(&capped, "modest"), (&whole, "per_dollar")] {
        fit(project, "--out w.json", &ratings()).failed_with("refuses the fitted weights").failed_with(cause);
        assert!(!project.path("w.json").exists());
    }
    for wild in [500.0, 1e300] {
        let (project, mut log) = (Project::new(SETTINGS, RULES), ratings());
        log[0]["outcome"]["usd"] = wild.into();
        let ran = fit(&project, "--out w.json", &log).failed_with("the weight of `cost` is unbounded");
        assert!(ran.lines()[0]["weights"][1]["low"].is_null() && !project.path("w.json").exists());
    }
    // Two sessions of the eight are held out, and the present weights are right only for one pair of them.
    let project = Project::new(SETTINGS, RULES);
    let mut refusals = 0;
    for pair in (0..8).flat_map(|first| (0..first).map(move |second| [first, second])) {
        let mut random = Rng::with_seed(1);
        let log = changed(Simulation::new(6, 8, 20, 0.0).log, |number, outcome| {
            let (solved, usd) = (f64::from(number as u8 % 2), (number % 20 / 2) as f64 / 30.0);
            let per_dollar = if pair.contains(&(number / 20)) { 1.0 } else { 6.0 };
            let rating = solved - per_dollar * (usd - 0.15) + 0.001 * random.f64();
            *outcome = json!({"solved": solved > 0.0, "usd": usd, "seconds": 1, "rating": rating});
        });
        let out = format!("{}-{}.json", pair[0], pair[1]);
        let ran = fit(&project, &format!("--out {out}"), &log);
        let did_worse = ran.lines()[0]["did_worse"] == true;
        assert_eq!((ran.code, project.path(&out).exists()), (Some(did_worse.into()), !did_worse));
        refusals += usize::from(did_worse);
    }
    assert_eq!(refusals, 1);
}

#[test]
fn what_limits_a_fit_is_said() {
    let project = Project::new(SETTINGS, RULES);
    let warns = |log: Vec<Value>, warning: &str| {
        let ran = fit(&project, "", &log);
        assert_has(&ran.err, warning);
        let result = result(ran);
        assert_has(&result["warnings"], warning);
        result
    };
    let steady = warns(
        changed(ratings(), |_, it| it["seconds"] = 3.into()),
        "`wait` is the same in every rated record",
    );
    assert_eq!(steady["weights"][2]["role"], "constant");
    assert_near(&steady["params"]["per_second"], 0.001);
    warns(
        changed(ratings(), |at, it| it["seconds"] = json!(if at == 7 { 9 } else { 0 })),
        "varies in only 1 rating",
    );
    warns(changed(ratings(), |at, it| it["seconds"] = (at % 7).into()), "doesn't show that `wait` matters");
    let with_seconds = |seconds: fn(usize, f64, f64) -> f64| {
        changed(ratings(), |at, it| {
            it["seconds"] = seconds(at, it["seconds"].as_f64().unwrap(), it["usd"].as_f64().unwrap()).into();
        })
    };
    warns(with_seconds(|_, seconds, _| 50.0 - seconds), "reverses the sign of `wait`");
    warns(with_seconds(|at, _, usd| 100.0 * usd + (at % 2) as f64), "blurs the weight of `cost` and `wait`");
    warns(Simulation::new(1, 3, 50, 0.0).rated(0.1), "on only 3 sessions");

    let collinear = with_seconds(|_, _, usd| 100.0 * usd + 2.0);
    fit(&project, "", &collinear).failed_with("`cost` and `wait` are collinear").failed_with("--keep wait");
    assert_eq!(result(fit(&project, "--keep wait", &collinear))["weights"][2]["role"], "kept");

    let circular = Project::new(
        &SETTINGS.replace("properties: {", "properties: {rating: {type: number, default: 0}, "),
        &format!("reward liked {{ outcome.rating }}{RULES}"),
    );
    let ran = fit(&circular, "", &ratings());
    assert_has(&ran.err, "`liked` reads the rating itself");
    assert_planted(&result(ran), 0.15);
}

#[test]
fn ratings_that_say_nothing_and_bad_input_are_refused() {
    let project = Project::new(SETTINGS, RULES);
    let rated = |rating: fn(usize, f64) -> Value| {
        changed(ratings(), |at, outcome| outcome["rating"] = rating(at, outcome["rating"].as_f64().unwrap()))
    };
    for (flags, log, cause) in [
        ("", Vec::new(), "no outcome in the log has a `rating`"),
        ("--rating ratings", ratings(), "did you mean `rating`?"),
        (
            "",
            rated(|at, it| json!((at < 39).then_some(it))),
            "needs 40 ratings, and has 39; it left out 161 records",
        ),
        ("", rated(|_, _| 5.into()), "every rating is the same"),
        ("", rated(|_, it| (-it).into()), "gets worse as `solved` rises"),
        ("", rated(|at, _| (at % 5).into()), "doesn't clearly rise with `solved`"),
        ("", rated(|at, it| if at == 2 { "good".into() } else { it.into() }), "<stdin>:3:"),
        ("", changed(ratings(), |_, it| it["usd"] = "free".into()), "`usd`"),
        ("--anchor solve", ratings(), "did you mean `solved`?"),
        ("--anchor cost --set params.per_dollar=0", ratings(), "`cost` can't set the scale"),
        ("--keep cost,wait", ratings(), "there is no weight to fit"),
        ("--out policy.yaml", ratings(), "`--out` names the policy"),
        ("--pairs -", ratings(), "can't both be on standard input"),
    ] {
        fit(&project, flags, &log).failed_with(cause);
    }
    fit(&Project::new("", "reward only { 1.0 }"), "", &[]).failed_with("the policy has 1 reward term");
    for flags in ["", "--out x --rating stars", "--reward --worth", "--reward --rating stars --pairs x"] {
        assert_eq!(project.run(&format!("tune policy.yaml {flags}"), "").code, Some(2), "{flags}");
    }
}

#[test]
fn pairs_are_checked_against_the_log() {
    let (project, mut simulation) = (Project::new(SETTINGS, RULES), Simulation::new(7, 100, 1, 0.0));
    let pairs = simulation.pairs(200, 4.0);
    simulation.log.push(json!({"id": 7, "choice": "a"}));
    let with = |pair: Value, log: &[Value]| {
        project.write("pairs.jsonl", lines(&[&[pair], &pairs[..]].concat()));
        fit(&project, "--pairs pairs.jsonl", log)
    };
    for (pair, cause) in [
        (json!({"preferred": "d1", "other": "nope"}), "the log has no decision with the id `nope`"),
        (json!({"preferred": "d1", "other": "d1"}), "compares a decision with itself"),
        (json!({"preferred": "d1"}), "needs the id of a decision in `other`"),
        (json!(["d1", "d2"]).to_string().into(), "needs the id of a decision in `preferred`"),
    ] {
        with(pair, &simulation.log).failed_with(cause).failed_with("pairs.jsonl:1:");
    }
    let pending = json!({"preferred": "d1", "other": 7});
    assert_has(
        with(pending.clone(), &simulation.log).succeeded().err,
        "left out 1 pair without both outcomes",
    );
    with(pending, &[&simulation.log[..], &simulation.log[1..2]].concat()).failed_with("has this id too");
    project.write("pairs.jsonl", lines(&pairs[..1]).repeat(50));
    fit(&project, "--pairs pairs.jsonl", &simulation.log).failed_with("needs 8 different pairs, and has 1");
}

#[test]
fn the_agents_prices_of_tokens_and_time_are_recovered() {
    let (project, mut random) = (Project::empty(), Rng::with_seed(8));
    project.run("init . --template agent", "").succeeded();
    let step = |_| {
        let (quality, tokens, latency) = (random.f64(), random.u32(200..3000), 500.0 + 9000.0 * random.f64());
        let rating =
            3.0 + 2.0 * (quality - 1e-4 * f64::from(tokens) - 5e-5 * latency) + 0.1 * normal(&mut random);
        let outcome = json!({"feedback": quality, "tokens": tokens, "latency_ms": latency, "rating": rating});
        json!({"choice": "call_llm", "outcome": outcome})
    };
    let result = result(fit(&project, "--out weights.json", &Vec::from_iter((0..300).map(step))));
    assert_within(&result["params"]["reward"]["a_token"], 1e-4, 0.1);
    assert_within(&result["params"]["reward"]["a_millisecond"], 5e-5, 0.1);
    project.run("check policy.yaml --params weights.json", "").succeeded();
}

#[test]
fn the_selectors_beta_is_recovered_from_ratings_of_its_selections() {
    let (project, mut random) = (Project::empty(), Rng::with_seed(9));
    project.write("m.json", json!(crate::context::records(&mut random, 60, false)).to_string());
    let queries = Vec::from_iter((0..80).map(|_| json!({"query": crate::context::text(&mut random)})));
    for method in ["bottleneck", "ranked"] {
        let select = format!("context select m.json --queries - --explain --beta 0.5 --method {method}");
        let mut log = Vec::new();
        for mut selection in project.run(&select, lines(&queries)).succeeded().lines() {
            let [benefit, size] = ["benefit", "size"].map(|key| selection[key].as_f64().unwrap());
            let why = selection["why"].as_array().into_iter().flatten();
            let scores: f64 = why.map(|memory| memory["score"].as_f64().unwrap()).sum();
            assert_near(&selection["benefit"], if method == "ranked" { scores + 0.5 * size } else { scores });
            selection["rating"] = (benefit - 1.6 * size + 0.002 * normal(&mut random)).into();
            log.push(json!({"choice": "select", "outcome": selection}));
        }
        let tune = format!("tune {} --reward --json", repository("config/context.yaml").display());
        assert_within(&result(project.run(&tune, lines(&log)))["params"]["beta"], 1.6, 0.15);
    }
}
