/// A semicolon or a comment counts even inside quotes, because databases disagree on where a quote ends.
fn is_one_statement(query) { query.matches(#"^[^;]+;?\s*$"#) && !query.matches("--|/\\*|#") }

/// A token is simple quoted text, a word, or any other character.
fn tokens(query) { query.to_lower().find_all(#"'[\w %@.:-]*'|\w+|\S"#) }

/// `into`, `for update` and functions with side effects aren't listed, so a SELECT that has them isn't allowed.
fn is_listed(token) {
    token in params.sql.keywords
        || token in params.sql.names
        || token.matches("^('.*'|[0-9]+|[,.()*=<>!;])$")
}

rule sql when state.call.tool == "sql" {
    let tokens = tokens(state.call.query);
    let verb = tokens.first() ?? "";
    if !is_one_statement(state.call.query) {
        deny("it isn't one statement without comments");
    } else if verb == "select" && tokens.all(|token| is_listed(token)) {
        allow();
    } else if verb in ["select", "with", "insert", "update", "delete"] {
        ask("the statement may write, or has a word that isn't listed");
    } else {
        deny("the kind of statement isn't listed");
    }
}
