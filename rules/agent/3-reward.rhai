// A step's reward is its quality, from 0 to 1, less the price of its tokens and its time.

require costs_are_costs { params.reward.a_token >= 0.0 && params.reward.a_millisecond >= 0.0 }
require the_future_counts_less { params.discount >= 0.0 && params.discount <= 1.0 }

/// What is assumed of an answer that nothing has graded.
fn assumed_quality(characters) {
    let values = params.quality.answer;
    if characters == 0 {
        0.0
    } else if characters < values.short_under {
        values.short
    } else if characters > values.long_over {
        values.long
    } else {
        values.usual
    }
}

fn own_quality() {
    let values = params.quality;
    switch decision.choice {
        "call_llm" | "call_llm_with_routing" => assumed_quality(outcome.written_chars ?? 0),
        "generate_reflection" =>
            if outcome.stored == 0 { 0.0 } else { outcome.scores.mean() ?? values.reflection },
        "prune_context" => min(values.pruning * outcome.saved_share, 1.0),
        "update_graph" | "extract_graph" if outcome.growth > 0 => values.graph.grew,
        "update_graph" | "extract_graph" if outcome.growth < 0 => values.graph.shrank,
        "update_graph" | "extract_graph" => values.graph.unchanged,
        "stop" => 0.0,
        _ => if !decision.choice.starts_with("retrieve_") {
            values.other
        } else if outcome.found == 0 {
            0.0
        } else {
            values.retrieval.relevance * outcome.relevance
                + values.retrieval.count * min(outcome.found / values.retrieval.enough, 1.0)
        },
    }
}

fn quality() { outcome.feedback ?? if outcome.failed { 0.0 } else { own_quality() } }

reward quality { quality() }
reward tokens { -params.reward.a_token * outcome.tokens }
reward latency { -params.reward.a_millisecond * outcome.latency_ms }

/// Stopping does no work, so it has no part in the mean.
measure quality = if decision.choice != "stop" { quality() };
/// An assumed quality says nothing about the answers, so only graded ones count here.
measure answer_quality = if outcome.written_chars != () { outcome.feedback };
measure quality_per_dollar = if outcome.usd > 0.0 { quality() / outcome.usd };
measure relevance = outcome.selection?.relevance;
measure retention = outcome.selection?.retention;
measure relevance_per_token = outcome.selection?.relevance_per_token;
measure graph_converged = outcome.graph_converged;
