feature tenant = params.tenants[state.tenant] ?? params.default_tenant;
feature urgency = params.priorities[state.labels["priority"] ?? "normal"] ?? 1.0;

feature units = {
    let units = #{};
    for task in state.tasks {
        units[task.resource] = (units[task.resource] ?? 0) + task.units;
    }
    units
};
feature list_price =
    features.units.keys().map(|name| features.units[name] * (params.prices[name] ?? 0.05)).sum();
feature load = state.load[option.id] ?? 0.5;

scorer near { -features.urgency * (params.latency_ms[state.region]?[option.id] ?? 150) / 100.0 }
scorer thrift { -0.1 * features.list_price * option.markup * (1.0 - features.tenant.discount) }
scorer spare { 1.0 - features.load }

rule home when features.tenant.home == option.id { add(0.3); }
rule pinned when (state.labels["cluster"] ?? "") == option.id { add(1.0); }
rule residency when "residency" in state.labels && state.labels["residency"] != option.zone {
    veto();
}
rule full when features.load > (params.load_limits[features.tenant.plan] ?? 0.8) { veto(); }
rule gpus when (features.units["gpu"] ?? 0) > option.gpus { veto(); }
