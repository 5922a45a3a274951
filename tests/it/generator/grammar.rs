//! Reads the forms that policies are made of, from the files in `forms/`.
//!
//! A line `[I]` starts the forms of the sort `I`, and `[I with a b]` those that need `a` and `b` in scope. Each
//! other line holds forms, separated by ` ~ `. A line that starts with `? ` holds forms that often fault.
//!
//! In a form, `@I` is an operand of the sort `I`, and `@I<a b>` is one that also has `a` and `b` in scope. `@2`
//! repeats the text of the form's second operand, and `@S` is an operand of the form's own sort.
//!
//! The sorts of values are `I` integer, `F` float, `U` either of those, `O` optional float, `B` boolean, `T` text,
//! `A`, `R`, `W` and `L` arrays of integers, floats, text and records, `M` map and `D` dynamic. `X` is a statement,
//! and a lower-case sort is a token. The files describe the others.

use std::collections::HashMap;
use std::sync::LazyLock;

pub type Sort = char;

/// The sorts of values that fit the forms of `S`, and that can be repeated or kept in a feature.
pub const VALUES: &str = "IFUOBTARWLMD";

const FILES: [&str; 8] = [
    include_str!("forms/tokens.txt"),
    include_str!("forms/numbers.txt"),
    include_str!("forms/truths.txt"),
    include_str!("forms/text.txt"),
    include_str!("forms/collections.txt"),
    include_str!("forms/scopes.txt"),
    include_str!("forms/library.txt"),
    include_str!("forms/declarations.txt"),
];

/// The constants and functions that forms use, by name. None of them uses another.
pub const DEFINITIONS: [(&str, &str); 12] = [
    ("SEVEN", "const SEVEN = 3 + 4;"),
    ("RANKS", "const RANKS = #{a: 1, gold: params.level, abcdefgh: 8, abcdefghijklmnopq: -17};"),
    ("NAMES", r#"const NAMES = #{a: "gold", free: "", gold: params.word};"#),
    (
        "USUAL",
        r#"const USUAL = #{price: 1.5, size: 2, fast: false, label: "a", steps: [2], limits: #{free: 0, gold: 3}, mixed: 1};"#,
    ),
    ("same(", "fn same(x) { x }"),
    ("half(", "fn half(x) { x / 2.0 }"),
    ("finite(", "fn finite(x) { if is_finite(x) { x } else { 0.5 } }"),
    ("either(", "fn either(test, yes, no) { if test { return yes; } no }"),
    ("grown(", "fn grown(all, n) { all.push(n); all[0] = n; all }"),
    ("first_over(", "fn first_over(numbers, floor) { for n in numbers { if n > floor { return n; } } -1 }"),
    ("twice", "fn twice(n) { n * 2 }"),
    ("is_small", "fn is_small(n) { n < 3 }"),
];

pub struct Form {
    pub text: &'static str,
    /// What must be in scope.
    pub needs: Vec<&'static str>,
    pub often_faults: bool,
    /// Whether its only operands are tokens.
    pub is_leaf: bool,
}

pub fn forms(sort: Sort) -> &'static [Form] {
    static ALL: LazyLock<HashMap<Sort, Vec<Form>>> = LazyLock::new(read);
    &ALL[&sort]
}

fn read() -> HashMap<Sort, Vec<Form>> {
    let mut all = HashMap::<Sort, Vec<Form>>::new();
    let (mut sort, mut needs) = (' ', Vec::new());
    for line in FILES.iter().flat_map(|file| file.lines()) {
        if let Some(heading) = heading(line) {
            (sort, needs) = heading;
        } else if !line.is_empty() && !line.starts_with("//") {
            let form = |text: &'static str| Form {
                text,
                needs: needs.clone(),
                often_faults: line.starts_with("? "),
                is_leaf: text.split('@').skip(1).all(|operand| operand.starts_with(char::is_lowercase)),
            };
            all.entry(sort).or_default().extend(line.trim_start_matches("? ").split(" ~ ").map(form));
        }
    }
    all
}

fn heading(line: &'static str) -> Option<(Sort, Vec<&'static str>)> {
    let (sort, rest) = line.strip_prefix('[')?.strip_suffix(']')?.split_at_checked(1)?;
    let needs = if rest.is_empty() { rest } else { rest.strip_prefix(" with ")? };
    Some((sort.parse().ok()?, needs.split_whitespace().collect()))
}
