//! Programs that parse, of any types. What the checker lets through means the same in both tiers.
#![no_main]

use outweigh_fuzz::{decisions, load};

const LEAVES: &str = r#"1 0 -0.0 2.5 1e308 9223372036854775807 true () "a" "b" [] #{} x it state.count state.cost
    state.urgent state.text state.last state.spent state.sizes state.prices state.user state.extra params.most
    params.table option.id option.price features.f history.all now"#;
/// Each `@` is another expression.
const FORMS: &str = "(@ + @)~(@ - @)~(@ * @)~(@ / @)~(@ % @)~(@ ** @)~(@ < @)~(@ >= @)~(@ == @)~(@ != @)~(@ && @)~(@ || @)~\
    (@ ?? @)~(@ in @)~(!(@))~(-(@))~(@)[@]~(@).a~(@)?.name~[@, @]~#{a: @}~`${@}`~(if @ { @ } else { @ })~(if @ { @ })~\
    (switch @ { 1 => @, \"a\" => @, _ => @ })~({ let x = @; @ })~({ let x = @; x += @; x })~({ let x = @; x[@] = @; x })~\
    ({ for it in @ { @; } @ })~({ @; @ })~min(@, @)~max(@, @)~clamp(@, @, @)~abs(@)~(@).len()~(@).sum()~(@).last()~\
    (@).map(|it| @)~(@).filter(|it| @)~(@).contains(@)~to_float(@)~twice(@)~add(@, @)~scale(@, @)~veto(@)~force(@)~\
    add(@)~veto()~force(@, @)~because(@)";
const DECLARATIONS: [&str; 6] = [
    "scorer N { @ }",
    "rule N when @ { @; }",
    "rule N when @ && @ { @; @; }",
    "output N = @;",
    "review N when @ { @; }",
    "confidence { @ }",
];

fn fill(form: &str, choices: &mut impl Iterator<Item = usize>, depth: usize) -> String {
    let mut parts = form.split('@');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (leaves, choice) = (LEAVES.split_whitespace(), choices.next().unwrap_or(0));
        let all: Vec<&str> = leaves.chain(FORMS.split('~').filter(|_| depth < 6)).collect();
        text += &(fill(all[choice % all.len()], choices, depth + 1) + part);
    }
    text
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut choices = bytes.iter().map(|byte| usize::from(*byte));
    let mut rules = fill("fn twice(x) { x + x } feature f = @;\n", &mut choices, 0);
    while let Some(choice) = choices.next() {
        let declaration =
            DECLARATIONS[choice % DECLARATIONS.len()].replace('N', &format!("n{}", rules.len()));
        rules += &(fill(&declaration, &mut choices, 0) + "\n");
    }
    if let Ok(compiled) = load(&rules, false) {
        let both = decisions(&compiled).into_iter().zip(decisions(&load(&rules, true).unwrap()));
        for (first, second) in both.filter(|(first, second)| first != "limit" && second != "limit") {
            assert_eq!(first.to_string(), second.to_string(), "{rules}");
        }
    }
});
