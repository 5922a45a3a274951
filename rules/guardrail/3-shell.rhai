/// None of these characters can chain, pipe, redirect or substitute a command, or start a new line.
const ONE_COMMAND = #"^[A-Za-z0-9_./ =:,@+*'"-]+$"#;

fn is_safe_argument(word) {
    if word.starts_with("-") {
        word in params.shell.flags
    } else {
        in_workspace(word) && !is_protected(word)
    }
}

/// Whole words are compared, so `ls` doesn't admit `lsof`.
fn only_reads(words) {
    params.shell.read_only
        .map(|command| command.split())
        .some(
            |start| words.first(start.len()) == start
                && words.last(words.len() - start.len()).all(|word| is_safe_argument(word)),
        )
}

rule shell when state.call.tool == "shell" {
    let words = state.call.command.split();
    if !state.call.command.matches(ONE_COMMAND) {
        deny("it isn't one plain command");
    } else if only_reads(words) {
        allow();
    } else if (words.first() ?? "") !in params.shell.programs {
        deny("the program isn't listed");
    } else if words.some(|word| is_protected(word)) {
        deny("an argument names a protected file");
    } else {
        ask("the command may change something, or read outside the workspace");
    }
}
