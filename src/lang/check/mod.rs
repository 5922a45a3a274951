//! The type checker. It reports all errors in one run, and lowers syntax trees to the typed IR.
//!
//! A feature or constant is checked when it is first read, which finds cycles and gives the order
//! to compute them in. A function is checked at each call, with the types of that call.

mod access;
mod body;
mod calls;
mod counters;
mod effects;
mod facts;
mod flow;
mod graphs;
pub(super) mod history_bounds;
mod lowered_locals;
mod lowering;
mod names;
mod narrowing;
mod natives;
mod offers;
mod operators;
mod pitfalls;
mod recorder;
mod suggestions;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::body::Body;
pub(super) use self::offers::Options;
pub(super) use self::recorder::Recorder;
use super::backend::evaluate_constant;
use super::ir::Checked;
use super::runtime::{Input, Reads, slot};
use super::syntax::{Module, Stage};
use super::{Backend, Environment, Inputs};
use crate::data::schema::Type;
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Span};

/// The limit on a chain of features that read each other. Each stores its transitive reads, so memory grows
/// with the square of the length.
const MAX_FEATURE_CHAIN: usize = 400;

/// A checked feature or constant: where its value is found, its type, and what it reads.
#[derive(Clone)]
struct Binding {
    input: Input,
    ty: Type,
    reads: Reads,
}

pub(super) struct Checker<'a> {
    module: &'a Arc<Module>,
    /// For each feature, the length of the longest chain of features that ends in it.
    depths: HashMap<String, usize>,
    env: &'a Environment<'a>,
    constants: &'a mut Arc<Constants>,
    pub diagnostics: Vec<Diagnostic>,
    /// In order of completion, so each feature or constant comes before the declarations that read it.
    pub checked: Vec<Checked>,
    pub inputs: Inputs,
    by_name: HashMap<(Stage, &'a str), usize>,
    bindings: HashMap<usize, Binding>,
    in_progress: Vec<usize>,
    called: HashSet<usize>,
    options: Option<Arc<Options>>,
    /// The first slot that no feature has.
    pub next_feature: usize,
    option_features: usize,
    /// Set when checking for an editor.
    pub recorder: Option<Recorder>,
}

impl<'a> Checker<'a> {
    pub fn new(module: &'a Arc<Module>, env: &'a Environment<'a>, constants: &'a mut Arc<Constants>) -> Self {
        Self {
            module,
            env,
            constants,
            diagnostics: Vec::new(),
            checked: Vec::new(),
            inputs: names::fixed_inputs(env),
            by_name: HashMap::new(),
            bindings: HashMap::new(),
            depths: HashMap::new(),
            in_progress: Vec::new(),
            called: HashSet::new(),
            options: None,
            next_feature: slot::FIRST_FEATURE,
            option_features: 0,
            recorder: None,
        }
    }

    pub fn check_all(&mut self) -> Arc<Options> {
        let module = self.module;
        self.index_names();
        for stage in Stage::ALL {
            for index in self.declared(stage) {
                match stage {
                    Stage::Const | Stage::Feature | Stage::Counter => {
                        drop(self.binding(index, &module.declarations[index].name.span))
                    }
                    // Offers are checked together, to give `option` its type.
                    Stage::Offer => drop(self.options()),
                    _ => self.check(index),
                }
            }
        }
        for function in 0..module.functions.len() {
            if !self.called.contains(&function) {
                let errors = Body::check_uncalled(self, function);
                self.diagnostics.extend(errors);
            }
        }
        let options = self.options().unwrap_or_default();
        self.lower_interpreted();
        options
    }

    fn declared(&self, stage: Stage) -> Vec<usize> {
        let declarations = self.module.declarations.iter().enumerate();
        declarations.filter(|(_, it)| it.stage == stage).map(|(index, _)| index).collect()
    }

    fn index_names(&mut self) {
        let module = self.module;
        let duplicate = |what: &str, again: &Span, first: &Span| {
            Diagnostic::error("duplicate", format!("{what} is declared twice"))
                .at(again)
                .with_note(format!("the first is at {first}"))
                .with_hint("rename or remove one")
        };
        for (index, declaration) in module.declarations.iter().enumerate() {
            if declaration.stage == Stage::CounterPart {
                continue;
            }
            // Rules and reviews share `fired` and `reasons`, so they share their names.
            let stage = if declaration.stage == Stage::Review { Stage::Rule } else { declaration.stage };
            let name = &declaration.name;
            let first = *self.by_name.entry((stage, &name.text)).or_insert(index);
            if first != index {
                let first = &module.declarations[first].name.span;
                self.diagnostics.push(duplicate(&format!("`{}`", name.text), &name.span, first));
            }
            if stage == Stage::Const && names::ROOTS.contains(&name.text.as_str()) {
                let message = format!("`{}` already has a meaning", name.text);
                self.diagnostics.push(Diagnostic::error("duplicate", message).at(&name.span));
            }
        }
        let mut functions = HashMap::new();
        for function in &module.functions {
            let name = &function.name;
            if let Some(first) = functions.insert((&name.text, function.parameters.len()), &name.span) {
                self.diagnostics.push(duplicate(&format!("the function `{}`", name.text), &name.span, first));
            }
        }
    }

    fn check(&mut self, index: usize) {
        self.in_progress.push(index);
        // A long chain of features that read each other is checked as one deep recursion.
        let (checked, found) = super::with_stack(|| Body::check_declaration(self, index));
        self.in_progress.pop();
        self.diagnostics.extend(found);
        self.checked.push(checked);
    }

    /// Returns the feature or constant at `index`, checking it on first use. A cycle is reported at `reader`.
    fn binding(&mut self, index: usize, reader: &Span) -> Option<Binding> {
        if let Some(binding) = self.bindings.get(&index) {
            return Some(binding.clone());
        }
        if let Some(start) = self.in_progress.iter().position(|open| *open == index) {
            let name = |index: &usize| self.module.declarations[*index].name.text.as_str();
            let cycle: Vec<&str> = self.in_progress[start..].iter().chain([&index]).map(name).collect();
            let message = format!("`{}` depends on itself: {}", cycle[0], cycle.join(" -> "));
            let hint = "compute what they share in a feature of its own";
            self.diagnostics.push(Diagnostic::error("cycle", message).at(reader).with_hint(hint));
            return None;
        }
        self.check(index);
        let binding = self.bind()?;
        let declaration = &self.module.declarations[index];
        let prefix = match declaration.stage {
            Stage::Feature => "features.",
            Stage::Counter => "counters.",
            _ => "",
        };
        self.inputs.insert(format!("{prefix}{}", declaration.name.text), binding.input);
        self.bindings.insert(index, binding.clone());
        Some(binding)
    }

    /// Binds the declaration that was just checked: a feature gets a slot or a row, and a constant is evaluated.
    fn bind(&mut self) -> Option<Binding> {
        let checked = self.checked.last()?;
        let (mut ty, mut reads) = (checked.body.ty.clone(), checked.reads.clone());
        if self.module.declarations[checked.index].stage == Stage::Counter {
            // A rule that reads a counter gets a number, and learns nothing of the fields in its key.
            ty = if checked.is_sound { Type::Float } else { Type::Never };
            reads = Reads {
                paths: checked.is_per_option().then(|| vec!["option".to_owned()]).into_iter().collect(),
            };
        }
        let input = if self.module.declarations[checked.index].stage == Stage::Const {
            let scope = (&**self.module, &self.inputs);
            let interprets = self.env.backend == Backend::Rhai;
            let value =
                checked.is_sound.then(|| evaluate_constant(checked, scope, interprets, self.constants));
            let value = value.and_then(|value| value.map_err(|fault| self.diagnostics.push(fault)).ok());
            ty = if value.is_some() { ty } else { Type::Never };
            Input::Constant(value.unwrap_or_default())
        } else if checked.is_per_option() {
            self.option_features += 1;
            Input::OptionFeature(self.option_features - 1)
        } else {
            self.next_feature += 1;
            Input::Slot(self.next_feature - 1)
        };
        // A feature that chooses among string literals acts as a declared enum, so comparing it with any
        // other string is reported.
        if let (Type::Enum(words), false) = (&mut ty, matches!(input, Input::Constant(_)))
            && words.words.len() > 1
        {
            Arc::make_mut(words).declared = true;
        }
        let read =
            |path: &Vec<String>| self.depths.get(path.get(1).filter(|_| path[0] == "features")?).copied();
        let (depth, name) = (
            1 + reads.paths.iter().filter_map(read).max().unwrap_or(0),
            &self.module.declarations[checked.index].name,
        );
        if depth > MAX_FEATURE_CHAIN {
            let message = format!("`{}` ends a chain of more than {MAX_FEATURE_CHAIN} features", name.text);
            self.diagnostics.extend(
                (depth == MAX_FEATURE_CHAIN + 1).then(|| Diagnostic::error("limit", message).at(&name.span)),
            );
            ty = Type::Never;
        }
        self.depths.insert(name.text.clone(), depth);
        Some(Binding { input, ty, reads })
    }

    /// Whether a decision can end without a choice. This is valid only after the rules have been checked.
    fn may_choose_nothing(&self) -> bool {
        self.env.listed.is_empty() || self.checked.iter().any(|checked| checked.vetoes.any())
    }
}
