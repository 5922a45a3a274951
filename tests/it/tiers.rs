//! The back ends against each other, on generated policies.
//!
//! `OUTWEIGH_FIRST_SEED`, `OUTWEIGH_PROGRAMS` and `OUTWEIGH_STATES` set the first policy's seed, the number of
//! policies and the states for each. Processes with different ranges of seeds can share a long run:
//!
//! ```text
//! export OUTWEIGH_FIRST_SEED=0 OUTWEIGH_PROGRAMS=26000 OUTWEIGH_STATES=200
//! cargo test --release --test it every_back_end -- --nocapture
//! ```

use std::ops::Range;

use crate::generator::{Pools, Totals, compare, generate, report};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

pub fn seeds(default_count: u64) -> Range<u64> {
    let first = setting("OUTWEIGH_FIRST_SEED", 0);
    first..first + setting("OUTWEIGH_PROGRAMS", default_count)
}

#[test]
fn every_back_end_gives_the_same_decisions_explanations_and_errors() {
    let (seeds, pools) = (seeds(300), Pools::new(setting("OUTWEIGH_STATES", 20) as usize));
    let (mut totals, mut differing) = (Totals::default(), Vec::new());
    for seed in seeds.clone() {
        let program = generate(seed);
        let samples = pools.states(program.format, seed);
        match compare(&program, samples) {
            Ok(agreed) => totals += agreed,
            Err(difference) => {
                println!("=== seed {seed}\n{}\n", report(program, samples, difference));
                differing.push(seed);
            }
        }
        if differing.len() == 10 {
            break;
        }
        if (seed + 1) % 1000 == 0 {
            println!("up to seed {seed}: {totals}");
        }
    }
    println!("seeds {seeds:?}: {totals}");
    assert!(differing.is_empty(), "the back ends differ for the seeds {differing:?}");
    // The shares vary too much among fewer policies.
    if seeds.count() >= 300 {
        assert!(totals.loaded >= 9 * totals.refused, "too many policies are refused");
        let share = 100 * totals.decided / totals.cases();
        assert!((60..=85).contains(&share), "{share}% of the cases decide");
        assert!(100 * totals.limited < totals.loaded, "too many policies reach a limit");
    }
}

/// Mangled programs reach the parser's and the checker's corners, where nothing may panic.
#[test]
fn a_damaged_program_is_refused_or_runs_alike() {
    let scraps = [
        "", "(", "}", "`", "${", "\"", "é", "..", "?.", "|", "this", "return", "fn", "/*", "'", "#", "=",
        "\n", "\\",
    ];
    let (seeds, pools, mut refused) = (seeds(300), Pools::new(1), 0);
    for seed in seeds.clone() {
        let (mut program, mut random) = (generate(seed), fastrand::Rng::with_seed(seed));
        let mut rules = program.rules();
        let start = rules.floor_char_boundary(random.usize(..=rules.len()));
        let end = rules.floor_char_boundary(start + random.usize(..4));
        rules.replace_range(start..end, scraps[random.usize(..scraps.len())]);
        program.declarations = vec![rules];
        // The weights would name scorers that the damage has removed, which is an error in the policy file.
        program.keys.retain(|key| !key.starts_with("weights:"));
        if let Err(error) = program.loader().load() {
            assert!(error.diagnostics().iter().all(|it| it.location().is_some()), "seed {seed}: {error}");
            assert!(error.to_string().contains("rules.rhai"), "seed {seed}: {error}");
            refused += 1;
        } else {
            let samples = pools.states(program.format, seed);
            if let Err(difference) = compare(&program, samples) {
                panic!("seed {seed}\n{}", report(program, samples, difference));
            }
        }
    }
    assert!(refused >= seeds.count() / 2);
}
