// These say what must hold without using the rules' functions, so that they catch a mistake in one.

fn allowed() { decision.choice == "allow" }

invariant every_call_gets_an_answer { decision.choice != () }

invariant unknown_tools_are_denied { state.call.tool != "other" || decision.choice == "deny" }

invariant no_shell_operator_is_allowed {
    !allowed()
        || [";", "&", "|", "<", ">", "$", "`", "\n"].all(
            |sign| sign !in (state.call?.command ?? ""),
        )
}

invariant no_parent_folder_is_allowed { !allowed() || ".." !in (state.call?.path ?? "").split("/") }

invariant only_listed_hosts_are_reached {
    state.call.tool != "http"
        || decision.choice == "deny"
        || (state.call.url.split("/").get(2) ?? "") in params.http.hosts
}

invariant only_a_select_is_allowed {
    state.call.tool != "sql"
        || !allowed()
        || state.call.query.to_lower().words().first() == "select"
}

invariant the_rate_limit_holds {
    counters.calls < params.limits.calls_per_minute || decision.choice == "deny"
}
