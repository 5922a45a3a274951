/// Arithmetic needs the larger model.
rule sums when digits(state.prompt) > 4 && state.prompt.is_question() { add("large", 1.0); }

output quoted = quotes(state.prompt);
