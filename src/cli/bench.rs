//! The `bench` command, which times a policy's decisions.

use std::hint::black_box;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::args::StateArgs;
use super::output::{self, CliResult};
use crate::diagnostic::{Diagnostic, Error, count};
use crate::lang::Backend;
use crate::policy::{Decision, State};

const MOST_STATES: usize = 100_000;
const ROUNDS: usize = 11;
const ROUND: Duration = Duration::from_millis(30);

#[derive(Args)]
pub(super) struct Bench {
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    states: StateArgs,
}

impl Bench {
    pub fn run(mut self) -> CliResult {
        let started = Instant::now();
        self.states.load()?;
        let load_ms = started.elapsed().as_secs_f64() * 1e3;

        if self.states.options.backend == Backend::Auto {
            self.states.options.backend = Backend::Native;
        }
        let (policy, records) = self.states.open()?;
        let (mut batches, mut prepared) = (Vec::new(), Vec::new());
        for batch in records {
            let batch = batch?;
            for record in batch.records().take(MOST_STATES - prepared.len()) {
                let mut state = State::blank(0.0);
                self.states.read(&policy, &record, &mut state)?;
                prepared.push(state);
            }
            batches.push(batch);
            if prepared.len() >= MOST_STATES {
                break;
            }
        }
        if prepared.is_empty() {
            return Err(Diagnostic::error("empty", "the input has no states to time").into());
        }

        let (mut decision, mut state, mut line) = (Decision::default(), State::blank(0.0), Vec::new());
        let deciding = median_ns(prepared.len(), || {
            prepared
                .iter()
                .try_for_each(|state| policy.decide_into(black_box(state), black_box(&mut decision)))
        })?;
        let json_to_json = median_ns(prepared.len(), || {
            batches.iter().flat_map(|batch| batch.records()).take(prepared.len()).try_for_each(|record| {
                self.states.read(&policy, &record, &mut state)?;
                policy.decide_into(&state, &mut decision)?;
                line.clear();
                decision.write_json(black_box(&mut line));
                Ok(())
            })
        })?;

        let (states, backend) = (prepared.len(), format!("{:?}", policy.backend()).to_lowercase());
        if self.json {
            let figures = json!({"states": states, "ns_per_decision": deciding, "ns_json_to_json": json_to_json, "load_ms": load_ms, "backend": backend});
            return output::print(figures);
        }
        output::print(format_args!(
            "{}, the median of {ROUNDS} rounds on one core, with the back end `{backend}`\n  decision      {deciding:>9.0} ns\n  JSON to JSON  {json_to_json:>9.0} ns\n  loading       {load_ms:>9.1} ms",
            count(states, "state")
        ))
    }
}

/// Returns the median time per state, in nanoseconds. `pass` processes all the `states` once.
fn median_ns(states: usize, mut pass: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    let mut timed = |passes: u32| {
        let started = Instant::now();
        (0..passes).try_for_each(|_| pass()).map(|()| started.elapsed())
    };
    // Each round runs enough passes to make the cost of reading the clock negligible.
    let mut passes = 1;
    while timed(passes)? < ROUND {
        passes *= 2;
    }
    let mut rounds = (0..ROUNDS).map(|_| timed(passes)).collect::<Result<Vec<_>, _>>()?;
    rounds.sort();
    Ok(rounds[ROUNDS / 2].as_secs_f64() * 1e9 / (f64::from(passes) * states as f64))
}
