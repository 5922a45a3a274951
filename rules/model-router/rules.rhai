/// The length that counts neither way.
const USUAL_CHARS = 300.0;

/// How much more the strong model earns on this subject.
scorer subject {
    if option.id == "strong" {
        params.subjects[state.subject] ?? params.subjects.other
    } else {
        0.0
    }
}

scorer length {
    if option.id == "strong" {
        params.length * log(max(state.prompt_chars, 1) / USUAL_CHARS, 2)
    } else {
        0.0
    }
}

scorer digits {
    if option.id == "strong" { params.digits * min(10.0 * state.digit_share, 1.0) } else { 0.0 }
}

reward correct { if outcome.correct { 1.0 } else { 0.0 } }
reward cost { -decision.option.cost }

/// Whatever the params are tuned to.
invariant every_prompt_is_routed { decision.choice in ["cheap", "strong"] }
