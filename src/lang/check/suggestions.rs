//! What can be written at an editor's cursor, given the types that the checker has when it gets there.

use super::body::Body;
use super::names::{ROOTS, members_stage, why_unreadable};
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::diagnostic::Span;
use crate::lang::builtins;
use crate::lang::ops::each::Each;
use crate::lang::runtime::{Effect, Input};
use crate::lang::symbols::{Suggestion, SuggestionKind as Kind, Symbol};
use crate::lang::syntax::Stage;

const KEYWORDS: [&str; 9] = ["else", "false", "for", "if", "in", "let", "return", "switch", "true"];

fn builtin(kind: Kind, name: &str) -> Suggestion {
    Suggestion::new(kind, name, Some(Symbol::Builtin(name.to_owned())))
}

fn declared(kind: Kind, keyword: &'static str, name: &str) -> Suggestion {
    Suggestion::new(kind, name, Some(Symbol::declaration(keyword, name)))
}

/// The methods that are worth offering on a value of this type.
fn methods(receiver: &Type) -> Vec<Suggestion> {
    let object = if let Type::Object(object) = receiver { Some(object) } else { None };
    let is_graph =
        object.is_some_and(|it| ["nodes", "edges"].iter().all(|name| it.fields.contains_key(*name)));
    // On a record, the methods of maps would only bury its fields.
    let is_record = object.is_some_and(|it| it.rest.is_none() && !it.fields.is_empty());
    let fits = |(name, kinds): &(&str, Kinds)| match *name {
        "graph" => is_graph,
        _ => !is_record && receiver.kinds().overlaps(*kinds),
    };
    let builtins = builtins::all().filter(|it| it.parameters.first().is_some_and(fits));
    let builtins = builtins.filter(|it| receiver.item().kinds().overlaps(it.items)).map(|it| it.name);
    let with_closures =
        Each::NAMES.into_iter().filter(|_| receiver.kinds().overlaps(Kinds::ARRAY)).map(|it| it.0);
    builtins.chain(with_closures).map(|name| builtin(Kind::Method, name)).collect()
}

impl Body<'_, '_> {
    pub fn is_cursor(&self, span: &Span) -> bool {
        self.checker.module.cursor.as_ref().is_some_and(|cursor| cursor.span == *span)
    }

    fn suggest(&mut self, suggestions: impl IntoIterator<Item = Suggestion>) {
        if let Some(recorder) = self.recorder() {
            recorder.suggestions.extend(suggestions);
        }
    }

    fn can_read(&self, root: &str) -> bool {
        self.stage.is_none_or(|stage| why_unreadable(root, stage).is_none())
    }

    pub fn suggest_words<'w>(&mut self, words: impl Iterator<Item = &'w str>, are_ids: bool) {
        self.suggest(
            words.map(|it| Suggestion::new(Kind::Text, it, are_ids.then(|| Symbol::Option(it.to_owned())))),
        );
    }

    /// Suggests what can start an expression or a statement.
    pub fn suggest_names(&mut self) {
        let (module, mut all) = (self.checker.module, Vec::new());
        for (name, variable) in module.cursor.iter().flat_map(|cursor| &cursor.variables).rev() {
            let ty = self.pass.variables.get(variable).map(|local| self.locals[*local].clone());
            all.push(Suggestion::new(Kind::Variable, name, None).of_type(ty));
        }
        let roots = ROOTS.into_iter().chain((!module.counters.is_empty()).then_some("counters"));
        let global =
            |root: &str| Suggestion::new(Kind::Global, root, Some(Symbol::Field(vec![root.to_owned()])));
        all.extend(roots.filter(|root| self.can_read(root)).map(global));
        let constants =
            module.declarations.iter().filter(|it| it.stage == Stage::Const && !it.is_part_of_counter());
        all.extend(constants.map(|it| declared(Kind::Global, "const", &it.name.text)));

        let natives = module.natives.iter().filter(|(_, source)| source.is_none()).map(|(it, _)| &it.name);
        let functions = module.functions.iter().map(|it| &it.name.text).chain(natives);
        all.extend(functions.map(|name| declared(Kind::Function, "fn", name)));
        let effects =
            Effect::NAMES.into_iter().filter(|(_, it)| self.why_not_allowed(*it).is_none()).map(|it| it.0);
        all.extend(
            effects.chain(builtins::all().map(|it| it.name)).map(|name| builtin(Kind::Function, name)),
        );
        all.extend(KEYWORDS.map(|word| Suggestion::new(Kind::Keyword, word, None)));
        self.suggest(all);
    }

    /// Suggests what can follow `features.` and the like.
    pub fn suggest_members(&mut self, namespace: &str) {
        if !self.can_read(namespace) {
            return;
        }
        let mut all = Vec::new();
        if let Some(stage) = members_stage(namespace) {
            for index in self.checker.declared(stage) {
                // A feature that is being checked would read itself.
                let name = &self.checker.module.declarations[index].name;
                let is_open = self.checker.in_progress.contains(&index);
                let Some(binding) = (!is_open).then(|| self.checker.binding(index, &name.span)).flatten()
                else {
                    continue;
                };
                if self.can_read("option") || !matches!(binding.input, Input::OptionFeature(_)) {
                    all.push(declared(Kind::Field, stage.keyword(), &name.text).of_type(Some(binding.ty)));
                }
            }
            return self.suggest(all);
        }
        for (path, input) in self.checker.inputs.clone() {
            if let Some((_, member)) = path.split_once('.').filter(|(root, _)| *root == namespace) {
                let symbol = Symbol::Field(vec![namespace.to_owned(), member.to_owned()]);
                all.push(Suggestion::new(Kind::Field, member, Some(symbol)).of_type(self.type_of(input)));
            }
        }
        self.suggest(all);
    }

    /// Suggests what can follow the `.` after a value of this type or, if `is_index`, the `[`.
    pub fn suggest_fields(&mut self, holder: &Type, is_index: bool) {
        let Some(recorder) = self.recorder() else { return };
        let mut all = Vec::new();
        if let Type::Object(object) = holder.present() {
            let kind = if is_index { Kind::Text } else { Kind::Field };
            all.extend(object.fields.iter().map(|(name, ty)| {
                let symbol = recorder.field_path(holder, name).map(Symbol::Field);
                Suggestion::new(kind, name, symbol).of_type(Some(ty.clone()))
            }));
        }
        if !is_index && *holder.present() != Type::Never {
            all.extend(methods(holder.present()));
        }
        self.suggest(all);
    }
}
