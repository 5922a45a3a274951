//! Warns of dead code across a policy's profiles.

use crate::diagnostic::Diagnostic;
use crate::lang::dead_code::{Variant, dead_code};
use crate::policy::Policy;

/// `policies` are one policy in some of its profiles, of which it has `profile_count`, counting the base.
pub(super) fn warnings(policies: &[Policy], profile_count: usize) -> Vec<Diagnostic> {
    let are_all_profiles = policies.len() == profile_count;
    let variants: Vec<_> = policies.iter().map(|policy| variant(policy, are_all_profiles)).collect();
    dead_code(&variants, are_all_profiles)
}

fn variant(Policy(loaded): &Policy, are_all_profiles: bool) -> Variant<'_> {
    let tuned = loaded
        .tunables
        .iter()
        .map(|it| ["params"].into_iter().chain(it.path.iter().map(String::as_str)).collect());
    Variant {
        program: &loaded.program,
        constants: &loaded.constants,
        state: &loaded.state,
        // A profile that isn't being checked may set any param.
        variable_params: if are_all_profiles { tuned.collect() } else { vec![vec!["params"]] },
        other_reads: loaded.learner.as_ref().map(|learner| &learner.info.reads),
    }
}
