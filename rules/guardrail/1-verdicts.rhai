/// The first force of an eligible option wins, so the call goes to a person if a limit vetoes `allow`.
fn allow() {
    force("allow");
    force("ask");
}

fn ask(reason) {
    veto("allow");
    force("ask");
    because(reason);
}

/// Nothing overrides a veto, so no other rule can let the call through.
fn deny(reason) {
    veto("allow");
    veto("ask");
    because(reason);
}

rule unknown_tool when state.call.tool == "other" {
    deny(`the tool ${state.call.name} isn't known`);
}
