//! The compiler against its oracle. `OUTWEIGH_PROGRAMS=20000 cargo test --release tiers` tries more.

use crate::generator::{Generator, SETTINGS};
use crate::support::{Project, as_json};

const STATES: u64 = 12;

#[test]
fn both_tiers_give_the_same_explanations_and_the_same_errors() {
    let programs: u64 = std::env::var("OUTWEIGH_PROGRAMS").map_or(600, |count| count.parse().unwrap());
    let project = Project::new(SETTINGS, "");
    let (mut decided, mut faulted) = (0, 0);
    for seed in 0..programs {
        let mut generator = Generator::new(seed);
        let program = generator.program();
        project.write("rules.rhai", &program);
        let (compiled, interpreted) = match [false, true].map(|tier| project.loader().interpret(tier).load())
        {
            [Ok(compiled), Ok(interpreted)] => (compiled, interpreted),
            [compiled, interpreted] => {
                assert_eq!(
                    as_json(compiled.map(drop)),
                    as_json(interpreted.map(drop)),
                    "seed {seed}:\n{program}"
                );
                continue;
            }
        };
        for _ in 0..STATES {
            let state = generator.state();
            let [first, second] =
                [&compiled, &interpreted].map(|it| as_json(it.explain(&it.prepare(&state).unwrap())));
            // Only deciding skips the rules whose first test fails.
            let explained = compiled.explain(&compiled.prepare(&state).unwrap());
            let explained = as_json(explained.as_ref().map(|it| it.decision()).map_err(Clone::clone));
            assert_eq!(as_json(compiled.decide(&state)), explained, "seed {seed}:\n{program}\n{state}");
            if first["code"] != "limit" && second["code"] != "limit" {
                // As text, so that 1 differs from 1.0, and 0.0 from -0.0.
                assert_eq!(first.to_string(), second.to_string(), "seed {seed}:\n{program}\n{state}");
                *(if first["failed"].is_null() { &mut decided } else { &mut faulted }) += 1;
            }
        }
    }
    println!("{programs} programs: {decided} decisions and {faulted} faults agree");
    assert!(
        decided > programs * STATES / 2 && faulted > programs * STATES / 20,
        "{decided} and {faulted} are too few"
    );
}

/// Mangled programs reach the parser's and the checker's corners, where nothing may panic.
#[test]
fn a_damaged_program_is_refused_or_runs_alike() {
    let programs: u64 = std::env::var("OUTWEIGH_PROGRAMS").map_or(400, |count| count.parse().unwrap());
    let project = Project::new(SETTINGS, "");
    let scraps = [
        "", "(", "}", "`", "${", "\"", "é", "..", "?.", "|", "this", "return", "fn", "/*", "'", "#", "=",
        "\n", "\\",
    ];
    let mut refused = 0;
    for seed in 0..programs {
        let (mut generator, mut random) = (Generator::new(seed), fastrand::Rng::with_seed(seed));
        let mut program = generator.program();
        let start = program.floor_char_boundary(random.usize(..program.len()));
        let end = program.floor_char_boundary(start + random.usize(..4));
        program.replace_range(start..end, scraps[random.usize(..scraps.len())]);
        match project.write("rules.rhai", &program).loader().load() {
            Ok(_) => drop(project.tiers().map(|policy| policy.decide(&generator.state()))),
            Err(error) => {
                assert!(error.diagnostics().iter().all(|it| it.location().is_some()), "{error}");
                assert!(error.to_string().contains("rules.rhai"), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > programs / 2);
}
