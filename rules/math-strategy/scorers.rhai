/// How good the strategy is when nothing else is known.
scorer base { option.base }

/// The strategy is made for this kind of task.
scorer task { if state.task_type in option.tasks { params.task_bonus } else { 0.0 } }

/// The memory's entropy is high, and the strategy lowers it.
scorer disorder {
    let is_disordered = (state.memory_entropy ?? 0.0) > params.disordered_over;
    if option.orders_memory && is_disordered { params.disorder_bonus } else { 0.0 }
}
