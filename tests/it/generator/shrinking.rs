//! Reduces a policy on which the back ends differ, and describes what is left.

use super::comparison::{Difference, compare};
use super::program::Program;
use super::states::Sample;

/// Drops the states, declarations and keys that the difference doesn't need, and returns a report of the rest.
pub fn report(mut program: Program, samples: &[Sample], mut difference: Difference) -> String {
    let mut samples = &samples[..difference.states];
    while let Some((smaller, found)) =
        smaller_programs(&program).find_map(|it| compare(&it, samples).err().map(|found| (it, found)))
    {
        (program, difference) = (smaller, found);
    }
    samples = &samples[..difference.states];
    // Earlier states matter if they add to a counter, or leave something behind in the reused decision.
    let mut endings = (1..samples.len()).rev().map(|start| &samples[start..]);
    if let Some((fewer, found)) = endings.find_map(|it| Some((it, compare(&program, it).err()?))) {
        (samples, difference) = (&fewer[..found.states], found);
    }
    let states: String = samples.iter().map(|sample| format!("{sample}\n")).collect();
    format!("{program}\n{states}--- {}", difference.description)
}

/// The program without one declaration or one key. Later declarations come first, since they use earlier ones.
fn smaller_programs(program: &Program) -> impl Iterator<Item = Program> + use<> {
    let (program, declarations) = (program.clone(), program.declarations.len());
    (0..declarations + program.keys.len()).rev().map(move |position| {
        let mut smaller = program.clone();
        match position.checked_sub(declarations) {
            Some(key) => smaller.keys.remove(key),
            None => smaller.declarations.remove(position),
        };
        smaller
    })
}
