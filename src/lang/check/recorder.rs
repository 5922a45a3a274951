//! Records what each name stands for, while the checker runs for an editor.

use std::collections::HashMap;
use std::sync::Arc;

use super::body::Body;
use super::names::{is_namespace, members_stage};
use crate::data::document::Path;
use crate::data::schema::{Object, Type};
use crate::diagnostic::Span;
use crate::lang::ir::Node;
use crate::lang::ir::resolve::{self, Callee};
use crate::lang::symbols::{ANY_KEY, Occurrence, Suggestion, Symbol};
use crate::lang::syntax::{Expr, Kind, Module, Stage, Variable};

#[derive(Default)]
pub(in crate::lang) struct Recorder {
    pub occurrences: Vec<Occurrence>,
    pub suggestions: Vec<Suggestion>,
    /// Where each variable is declared, by the address of its file and its number there.
    variables: HashMap<(usize, Variable), Span>,
    /// The path from which each record was last read, by [`Object::identity`]. A type is shared when its value passes
    /// through a variable, a function or a feature, so `it.price` is still known as a field of the state.
    /// The type is kept so that its address isn't used again.
    origins: HashMap<usize, (Path, Arc<Object>)>,
}

impl Recorder {
    pub fn new(module: &Module) -> Self {
        let entry = |(variable, name): &(Variable, Span)| ((file(name), *variable), name.clone());
        Self { variables: module.variables.iter().map(entry).collect(), ..Self::default() }
    }

    /// The path of a field of a value of this type, if it is known where the value comes from.
    pub(super) fn field_path(&self, holder: &Type, key: &str) -> Option<Path> {
        let Type::Object(object) = holder.present() else { return None };
        let (path, _) = self.origins.get(&Object::identity(object))?;
        Some([path.as_slice(), &[key.to_owned()]].concat())
    }

    fn add(&mut self, span: &Span, symbol: Symbol, ty: Option<&Type>) {
        self.occurrences.push(Occurrence {
            span: span.clone(),
            symbol,
            ty: ty.cloned(),
            is_definition: false,
        });
    }

    fn add_field(&mut self, span: &Span, path: Path, ty: &Type) {
        self.add(span, Symbol::Field(path.clone()), Some(ty));
        self.set_origin(path, ty);
    }

    fn set_origin(&mut self, mut path: Path, ty: &Type) {
        match ty.present() {
            Type::Array(item) => {
                path.push(ANY_KEY.to_owned());
                self.set_origin(path, item);
            }
            Type::Object(object) => {
                // `decision.option` is an option, and the `state` of an entry of history is a state.
                if matches!((path[0].as_str(), path.len()), ("decision", 2) | ("history", 4)) {
                    path.drain(..path.len() - 1);
                }
                self.origins.insert(Object::identity(object), (path, Arc::clone(object)));
            }
            _ => {}
        }
    }

    fn add_variable(&mut self, variable: Variable, start: &Span, ty: Option<&Type>) {
        // A variable that desugaring made has no name, and an assignment that it made doesn't start with one.
        let Some(name) = self.variables.get(&(file(start), variable)).cloned() else { return };
        if start.text().split(|it: char| !it.is_alphanumeric() && it != '_').next() == Some(name.text()) {
            self.add(&start.part(&start.text()[..name.text().len()]), Symbol::Variable(name), ty);
        }
    }
}

fn file(span: &Span) -> usize {
    Arc::as_ptr(span.source()).addr()
}

impl Body<'_, '_> {
    /// The second check reads the same names again, so it records nothing.
    pub fn recorder(&mut self) -> Option<&mut Recorder> {
        self.checker.recorder.as_mut().filter(|_| !self.lowers)
    }

    /// Records a name that is not a variable, with the `member` after it if it is a namespace.
    pub fn record_name(&mut self, (name, span): (&str, &Span), member: Option<&Expr>, node: &Node) {
        if self.recorder().is_none() {
            return;
        }
        let is_root = self.is_root(name);
        let keyword = if self.checker.by_name.contains_key(&(Stage::Const, name)) { "const" } else { "fn" };
        let Some(recorder) = self.recorder() else { return };
        if !is_root {
            // The span of `global::NAME` starts before the name.
            let written = span.text().rsplit([':', ' ']).next().unwrap_or_default();
            return recorder.add(&span.part(written), Symbol::declaration(keyword, name), Some(&node.ty));
        }
        if !is_namespace(name) {
            return recorder.add_field(span, vec![name.to_owned()], &node.ty);
        }
        recorder.add(span, Symbol::Field(vec![name.to_owned()]), None);
        let Some((key, place)) = member.and_then(|it| Some((it.text()?, it.span.unquoted()))) else { return };
        match members_stage(name) {
            Some(stage) => recorder.add(&place, Symbol::declaration(stage.keyword(), key), Some(&node.ty)),
            None => recorder.add_field(&place, vec![name.to_owned(), key.to_owned()], &node.ty),
        }
    }

    /// Records a variable, or a call.
    pub fn record(&mut self, expr: &Expr, node: &Node) {
        let module = self.checker.module;
        let Some(recorder) = self.recorder() else { return };
        match &expr.kind {
            Kind::Variable(variable) => recorder.add_variable(*variable, &expr.span, Some(&node.ty)),
            Kind::Assign { variable, .. } => recorder.add_variable(*variable, &expr.span, None),
            Kind::Call { name, arguments, style } => {
                let is_own = match resolve::callee(module, name, arguments, *style) {
                    Callee::Function(_) | Callee::Native(_) => true,
                    Callee::Foreign => module.functions.iter().any(|it| it.name.text == name.text),
                    _ => false,
                };
                let symbol = if is_own {
                    Symbol::declaration("fn", &name.text)
                } else {
                    Symbol::Builtin(name.text.clone())
                };
                recorder.add(&name.span, symbol, Some(&node.ty));
            }
            _ => {}
        }
    }

    /// Records that `node` reads `key` from a value of the type `holder`.
    pub fn record_field(&mut self, holder: &Type, key: &Expr, node: &Node) {
        let Some(recorder) = self.recorder() else { return };
        match recorder.field_path(holder, key.text().unwrap_or(ANY_KEY)) {
            Some(path) if key.text().is_some() => recorder.add_field(&key.span.unquoted(), path, &node.ty),
            // A computed key has no name to point at.
            Some(path) => recorder.add_field(&key.span.part(&key.span.text()[..0]), path, &node.ty),
            None => {}
        }
    }

    /// Notes that the value at `span` is meant to be of the type `wanted`. That says what can be written there, and
    /// whether a string literal is an option's id.
    pub fn record_expectation(&mut self, wanted: &Type, span: &Span) {
        let Some(Type::Enum(words)) = self.recorder().map(|_| wanted.present()) else { return };
        let are_ids = self.checker.options.as_ref().is_some_and(|options| options.id() == *wanted.present());
        if self.is_cursor(span) {
            return self.suggest_words(words.words.iter().map(|word| &**word), are_ids);
        }
        let id = span.unquoted();
        if let Some(recorder) =
            self.recorder().filter(|_| are_ids && id != *span && words.words.contains(id.text()))
        {
            recorder.add(&id, Symbol::Option(id.text().to_owned()), None);
        }
    }
}
