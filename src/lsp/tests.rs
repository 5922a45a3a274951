//! Half-typed text, in quantities that would take too long through a client. The other tests are in `editors/tests`.

use std::collections::HashSet;
use std::path::Path;

use crate::diagnostic::Source;
use crate::engine::system;
use crate::policy::{Definition, Draft};

/// Calls `visit` with each paragraph of each shipped rule file, and the policy that it is checked against.
fn each_paragraph(mut visit: impl FnMut(&Draft, &str)) {
    let mut seen = HashSet::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("config").read_dir().unwrap() {
        let Ok(mut definition) = Definition::open(&system::host(), &entry.unwrap().path()) else { continue };
        for profile in definition.variants() {
            let draft = definition.draft(profile).unwrap();
            for source in draft.sources().iter().filter(|source| seen.insert(source.name.clone())) {
                source.text.split_inclusive("\n\n").for_each(|paragraph| visit(&draft, paragraph));
            }
        }
    }
    assert!(seen.len() > 30, "only {seen:?}");
}

/// Checks the text, and completes it at its end. Returns whether there is a mistake, and whether there is a suggestion.
fn answer(draft: &Draft, text: &str) -> (bool, bool) {
    let sources = [Source::new("typed.rhai", text)];
    let diagnostics = draft.index(&sources, None).diagnostics;
    diagnostics.iter().for_each(|it| drop(it.fixes()));
    // A word is completed from its start, which an earlier prefix has tried.
    let cursor = (!text.ends_with(char::is_alphanumeric)).then(|| sources[0].span(text.len()..text.len()));
    let has_suggestions = cursor.is_some() && !draft.index(&sources, cursor).suggestions.is_empty();
    (diagnostics.iter().any(|it| it.code() == "syntax"), has_suggestions)
}

/// A file's earlier paragraphs are left out of each prefix, which keeps the work linear.
#[test]
fn every_prefix_of_the_shipped_rules_gets_an_answer() {
    each_paragraph(|draft, paragraph| {
        for (end, _) in paragraph.char_indices() {
            let (prefix, last_line) =
                (&paragraph[..end], paragraph[..end].lines().last().unwrap_or_default());
            let (_, has_suggestions) = answer(draft, prefix);
            assert!(has_suggestions || !prefix.ends_with(" params.") || last_line.contains("//"), "{prefix}");
        }
    });
}

#[test]
fn mangled_rules_get_an_answer() {
    let pieces = [
        "(", ")", "{", "}", "[", "]", "`", "\"", "'", ".", ",", ";", "|", "#{", "\\", "\n", "é", "${", "/*",
        "//", "?.", "#\"", " if ", " switch ", "\nrule ",
    ];
    let (mut random, mut broken) = (fastrand::Rng::with_seed(1), 0);
    each_paragraph(|draft, paragraph| {
        for _ in 0..20 {
            let mut text = paragraph.to_owned();
            for _ in 0..3 {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let end = text.floor_char_boundary(start + random.usize(..3));
                text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
            }
            broken += usize::from(answer(draft, &text).0);
        }
    });
    assert!(broken > 1000, "only {broken} had a syntax error");
}
