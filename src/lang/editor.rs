//! Runs the checker for an editor: to find what each name stands for, and what can be written at the cursor.
//!
//! Neither fails. Code with mistakes gives as much as the checker could make of it.

use std::collections::HashMap;
use std::sync::Arc;

use super::check::{Checker, Recorder};
use super::ir::Checked;
use super::symbols::{Item, Occurrence, Suggestion, SuggestionKind, Symbol};
use super::syntax::{Cursor, Module, Stage};
use super::{Environment, parse, with_stack};
use crate::data::schema::Type;
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Source, Span};

/// What is known of a set of rule files.
#[derive(Default)]
pub(crate) struct Index {
    pub items: Vec<Item>,
    pub occurrences: Vec<Occurrence>,
    /// What the parser and the type checker found. Loading the policy may find more.
    pub diagnostics: Vec<Diagnostic>,
    /// What can be written at the cursor, if there is one.
    pub suggestions: Vec<Suggestion>,
    /// The offset of the opening quote, if the cursor is in a string literal.
    pub quote: Option<usize>,
}

/// Indexes rule files. `cursor` is the start of a word that is being typed, in one of `sources`. The rest of its
/// declaration is then ignored.
pub(crate) fn index(
    sources: &[Arc<Source>],
    env: &Environment<'_>,
    constants: &Constants,
    cursor: Option<Span>,
) -> Index {
    with_stack(|| {
        let mut found = Vec::new();
        let module = parse(sources, env, cursor.map(Cursor::new), &mut found);
        let (module, mut constants) = (Arc::new(module), Arc::new(constants.clone()));
        let mut checker = Checker::new(&module, env, &mut constants);
        checker.recorder = Some(Recorder::new(&module));
        checker.check_all();
        let Checker { diagnostics, checked, recorder, .. } = checker;
        let Recorder { mut occurrences, mut suggestions, .. } = recorder.unwrap_or_default();

        let items = items(&module, &checked);
        let definition =
            |span: &Span, symbol| Occurrence { span: span.clone(), symbol, ty: None, is_definition: true };
        occurrences.extend(items.iter().map(|item| definition(&item.name_span, item.symbol())));
        occurrences.extend(
            module.variables.iter().map(|(_, name)| definition(name, Symbol::Variable(name.clone()))),
        );
        // A plugin's declarations are generated, so there is no file to show for what they name.
        occurrences.retain(|it| sources.iter().any(|source| Arc::ptr_eq(source, it.span.source())));

        let keywords = module.cursor.iter().flat_map(|cursor| &cursor.keywords);
        suggestions.extend(keywords.map(|word| Suggestion::new(SuggestionKind::Keyword, word, None)));
        let quote = module.cursor.as_ref().and_then(|cursor| cursor.quote);
        suggestions.retain(|it| quote.is_none() || it.kind == SuggestionKind::Text);
        // A function is checked at each call, so what can be written in it is found several times.
        suggestions.sort_by(|left, right| (left.kind, &left.text).cmp(&(right.kind, &right.text)));
        suggestions.dedup_by(|left, right| left.kind == right.kind && left.text == right.text);

        let diagnostics =
            found.into_iter().chain(diagnostics).map(|it| it.under_format(env.format)).collect();
        Index { items, occurrences, diagnostics, suggestions, quote }
    })
}

fn items(module: &Module, checked: &[Checked]) -> Vec<Item> {
    let checked: HashMap<usize, &Checked> = checked.iter().map(|it| (it.index, it)).collect();
    let declarations = module.declarations.iter().enumerate().filter(|(_, it)| !it.is_part_of_counter());
    let declarations = declarations.map(|(index, it)| Item {
        keyword: it.stage.keyword(),
        name: it.name.text.clone(),
        name_span: it.name.span.clone(),
        source: it.source.clone(),
        description: it.description.clone(),
        ty: match it.stage {
            Stage::Counter => Some(Type::Float),
            Stage::Const | Stage::Feature | Stage::Output | Stage::Measure => {
                checked.get(&index).map(|it| it.body.ty.clone())
            }
            _ => None,
        },
        is_per_option: it.stage == Stage::Scorer || checked.get(&index).is_some_and(|it| it.is_per_option()),
    });
    let functions = module.functions.iter().map(|it| Item {
        keyword: "fn",
        name: it.name.text.clone(),
        name_span: it.name.span.clone(),
        source: it.source.clone(),
        description: it.description.clone(),
        ty: None,
        is_per_option: false,
    });
    declarations.chain(functions).collect()
}
