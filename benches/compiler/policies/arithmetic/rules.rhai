feature demand = state.requests_per_second * state.work_ms / 1000.0;
feature memory_mb = {
    // Buffers come in blocks of 64 kB.
    let buffer_kb = state.payload_kb + (64 - state.payload_kb % 64) % 64;
    state.base_memory_mb + to_int(buffer_kb * (state.queue_depth + 1) / 1024.0)
};
feature backoff_ms = min(10 * state.retries * state.retries, 120);
feature is_peak = (state.hour + 16) % 24 < 10;

feature utilisation = features.demand / (option.cores * option.speed);
feature latency_ms = {
    let service = state.work_ms / option.speed;
    let busy = min(features.utilisation, 0.99);
    let variability = (1.0 + state.work_spread * state.work_spread) / 2.0;
    let wait = variability * service * busy / (1.0 - busy) / option.cores;
    let cold_start = option.cold_start_ms * exp(-state.requests_per_second / 20.0);
    service + wait + cold_start + features.backoff_ms
};
feature cost = option.price * if features.is_peak { 1.25 } else { 1.0 };

scorer on_time {
    1.0 / (1.0 + exp((features.latency_ms - state.deadline_ms) / (0.25 * state.deadline_ms)))
}
scorer thrift { -ln(1.0 + features.cost / state.hourly_budget) }
scorer reliability { -option.failure_rate * sqrt(1 + state.queue_depth) }
scorer headroom {
    clamp(to_float(option.memory_mb - features.memory_mb) / option.memory_mb, 0.0, 0.5)
}

rule out_of_memory when features.memory_mb > option.memory_mb { veto(); }
rule overloaded when features.utilisation > 0.95 { veto(); }
rule idle when features.utilisation < 0.1 { add(features.utilisation - 0.1); }
rule backlog when state.queue_depth > 20 * option.cores {
    add(-0.002 * (state.queue_depth - 20 * option.cores));
}

confidence { 1.0 - exp(-4.0 * ranking.margin) }
