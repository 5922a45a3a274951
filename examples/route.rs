//! Picks a model for each of a few prompts. Run it with `cargo run --example route`.

use outweigh::{Decision, Error, Loader};
use serde::Serialize;

#[derive(Serialize)]
struct Request {
    prompt_chars: usize,
    budget: Option<f64>,
}

fn main() -> Result<(), Error> {
    let policy =
        Loader::new(concat!(env!("CARGO_MANIFEST_DIR"), "/config/starter.yaml")).profile("night").load()?;

    let decision = policy.decide(&Request { prompt_chars: 3100, budget: None })?;
    println!("{:?} with {:?}", decision.choice(), decision.output("max_tokens"));

    // In a hot loop, one decision lends its memory to the next.
    let mut decision = Decision::default();
    for prompt_chars in [40, 900] {
        policy.decide_into(&policy.prepare(&Request { prompt_chars, budget: None })?, &mut decision)?;
        println!("{prompt_chars} characters: {:?}", decision.choice());
    }

    let state = policy.prepare(&Request { prompt_chars: 3100, budget: Some(1.0) })?;
    println!("\n{}", policy.explain(&state)?);
    Ok(())
}
