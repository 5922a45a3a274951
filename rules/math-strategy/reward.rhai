/// The level has set what the operation costs, so a strategy is judged only by how well it retrieves.
reward quality { if outcome.error_occurred || outcome.timed_out { 0.0 } else { outcome.mrr } }
