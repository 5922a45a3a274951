//! Reports comparisons of a history count with a limit that the bounded view can never reach.

use std::collections::HashMap;
use std::sync::Arc;

use crate::data::value::{Constants, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::ir::fold::Folder;
use crate::lang::ir::{Checked, Locals, Node, Op, Primitive};
use crate::lang::ops::Binary;
use crate::lang::ops::each::Each;
use crate::lang::runtime::{Input, OptionTable};
use crate::lang::syntax::{Module, Stage};
use crate::lang::{Environment, Inputs};

/// How many listed options are substituted into a per-option comparison, such as `count >= option.cap`.
const MAX_OPTIONS: usize = 16;

/// In `checked`, each feature must come before the declarations that read it.
pub(in crate::lang) fn check(
    checked: &[Checked],
    (module, inputs): (&Module, &Inputs),
    (env, option_table): (&Environment<'_>, &OptionTable),
    constants: &mut Arc<Constants>,
) -> Vec<Diagnostic> {
    let mut search = Search { env, features: Vec::new(), locals: HashMap::new(), found: Vec::new() };
    for declaration in checked.iter().filter(|it| it.is_sound && it.reads.overlaps(&["history"])) {
        let written = &module.declarations[declaration.index];
        // An invariant may deliberately assert that history stays within its bound.
        if written.stage == Stage::Invariant {
            continue;
        }
        let tried = if declaration.is_per_option() { MAX_OPTIONS } else { 0 };
        for option in option_table.listed.iter().take(tried).map(|it| Some(it.record)).chain([None]) {
            let mut view = None;
            for node in declaration.condition.iter().chain([&declaration.body]) {
                view = search.visit(&Folder::fold(node, option, constants, &mut Vec::new()));
            }
            if written.stage == Stage::Feature && option.is_none() {
                search
                    .features
                    .extend(inputs.get(&format!("features.{}", written.name.text)).copied().zip(view));
            }
        }
    }
    search.found
}

struct Search<'a> {
    env: &'a Environment<'a>,
    /// The features whose value is limited by a view's bound, each with the index of that view.
    features: Vec<(Input, usize)>,
    locals: HashMap<usize, usize>,
    found: Vec<Diagnostic>,
}

impl Search<'_> {
    fn visit(&mut self, root: &Node) -> Option<usize> {
        let locals = Locals::of(root);
        self.locals.clear();
        root.walk(&mut |node| match (&node.op, node.args.as_slice()) {
            (Op::Set(local), [value]) if locals.is_immutable(*local) => {
                self.locals.extend(self.limiting_view(value).map(|view| (*local, view)));
            }
            (Op::Apply(Primitive::Binary(operator), _), [left, right]) => {
                self.compare(node, left, right, matches!(operator, Binary::Greater | Binary::LessOrEqual));
                self.compare(node, right, left, matches!(operator, Binary::Less | Binary::GreaterOrEqual));
            }
            _ => {}
        });
        self.limiting_view(root)
    }

    /// Returns the index of the view whose bound limits `node`, which is an array or a count.
    fn limiting_view(&self, node: &Node) -> Option<usize> {
        match (&node.op, node.args.as_slice()) {
            (Op::Read(Input::History(view)), _) => Some(*view),
            (Op::Read(input), _) => self.features.iter().find(|(it, _)| it == input).map(|(_, view)| *view),
            (Op::Local(local), _) => self.locals.get(local).copied(),
            (Op::Block | Op::Body, [.., last]) => self.limiting_view(last),
            (Op::Each { each: Each::Count | Each::Filter | Each::Map | Each::SortedBy, .. }, [array, ..]) => {
                self.limiting_view(array)
            }
            (Op::Apply(Primitive::Access { .. }, _), [array, key]) if key.span.text() == "len" => {
                self.limiting_view(array)
            }
            (Op::Apply(Primitive::Call(builtin), _), [array, rest @ ..]) => {
                let view = self.limiting_view(array)?;
                let is_limited = match (builtin.name, rest) {
                    ("len" | "present" | "reverse" | "to_float" | "unique", []) => true,
                    ("first" | "last", [count]) => constant(count)? > self.env.views[view].1 as f64,
                    _ => false,
                };
                is_limited.then_some(view)
            }
            _ => None,
        }
    }

    /// `must_exceed` means that the comparison's result changes only when the count is greater than the limit.
    fn compare(&mut self, comparison: &Node, count: &Node, limit: &Node, must_exceed: bool) {
        let (Some(view), Some(limit)) = (self.limiting_view(count), constant(limit)) else { return };
        let (name, bound) = &self.env.views[view];
        let needed = if must_exceed { limit.floor() + 1.0 } else { limit.ceil() };
        let is_comparison = matches!(comparison.op, Op::Apply(Primitive::Binary(it), _) if it.is_ordering() || it.is_equality());
        if is_comparison && needed > *bound as f64 {
            let message = format!(
                "this count never reaches {needed}, because `history.{name}` holds at most {bound} decisions"
            );
            let key = if name == "all" { "all" } else { "session" };
            let hint = format!("set `history: {{{key}: {needed}}}` in the policy file, or lower the limit");
            self.found.push(
                Diagnostic::error_from(2, "history-bound", message).at(&comparison.span).with_hint(hint),
            );
        }
    }
}

fn constant(node: &Node) -> Option<f64> {
    node.as_constant().and_then(Value::number)
}
