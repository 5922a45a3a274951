/// The length that counts neither way.
const USUAL_CHARS = 300.0;

fn if_strong(id, value) {
    if id == "strong" { value } else { 0.0 }
}

/// How much more the strong model earns on this subject.
scorer subject { if_strong(option.id, params.subjects[state.subject] ?? params.subjects.other) }

scorer length { if_strong(option.id, params.length * ln(max(state.prompt_chars, 1) / USUAL_CHARS) / ln(2.0)) }
scorer digits { if_strong(option.id, params.digits * min(10.0 * state.digit_share, 1.0)) }

reward correct { if outcome.correct { 1.0 } else { 0.0 } }
reward cost { -decision.option.cost }

/// Whatever the params are tuned to.
invariant every_prompt_is_routed { decision.choice in ["cheap", "strong"] }
