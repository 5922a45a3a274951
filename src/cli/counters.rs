//! `outweigh counters`.

use std::path::PathBuf;

use clap::Args;

use super::args::PolicyArgs;
use super::output::{self, CliResult};
use crate::data::time::parse_time;
use crate::engine::{Correction, CounterQuery, Engine};
use crate::policy::counters::Key;

#[derive(Args)]
pub(super) struct Counters {
    /// The policy file
    policy: PathBuf,
    /// The store that holds the counters
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    /// Only this counter
    #[arg(long, value_name = "COUNTER")]
    name: Option<String>,
    /// Only this key: text as it is, or JSON such as `["acme", "small"]`
    #[arg(long, allow_negative_numbers = true)]
    key: Option<String>,
    /// The time to take the values at: Unix seconds, or `2030-01-31T09:00:00Z`; the present if left out
    #[arg(long, value_parser = parse_time, allow_negative_numbers = true)]
    time: Option<f64>,
    /// Set the key to this value, and journal the correction
    #[arg(long, value_name = "VALUE", requires = "name", allow_negative_numbers = true)]
    set_to: Option<f64>,
    /// Why it is set, which is kept with the correction
    #[arg(long, value_name = "TEXT", requires = "set_to")]
    reason: Option<String>,
    /// List the corrections that have been made, the oldest first
    #[arg(long, conflicts_with_all = ["name", "key", "time", "set_to"])]
    corrections: bool,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Counters {
    pub fn run(self) -> CliResult {
        let Self { policy, store, name, key, time, set_to, reason, corrections, options } = self;
        let engine = Engine::on_existing_store(&options.load(&policy)?, &store)?;
        if corrections {
            return engine.corrections()?.iter().try_for_each(output::print_json);
        }
        let Some((name, value)) = name.clone().zip(set_to) else {
            let values = engine.counters(&CounterQuery { name, key, time, limit: None })?;
            return values.iter().try_for_each(output::print_json);
        };
        let deployment = engine.deployment();
        let counter = deployment.counter(&name)?;
        let key = key.map_or_else(Key::default, |key| Key::parse(&key, counter));
        let correction = Correction { time, reason, ..Correction::new(name, key.0, value) };
        output::print_json(&engine.transaction(|batch| batch.correct(&correction))??)
    }
}
