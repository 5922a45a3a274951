//! A policy's rule files once they are loaded.

use std::sync::Arc;

use super::backend::{Backend, Pipeline, Shared};
use super::ir::print::Printer;
use super::ir::thresholds::Thresholds;
use super::ir::{Checked, Node};
use super::lower::{Mode, lower};
use super::optimize::{self, Part, Plan};
use super::runtime::{Code, Extensions, Frame, Input, OptionTable, Reads};
use super::syntax::Stage;
use super::with_stack;
use crate::data::schema::Type;
use crate::data::value::{Constants, Value, View};
use crate::diagnostic::{Diagnostic, Source};

pub(crate) struct Program {
    /// Each declaration on its own.
    pub extensions: Extensions,
    pub option_table: Arc<OptionTable>,
    /// The slot in which the pipeline leaves the first output. The others follow it, and are the last slots.
    pub first_output: usize,
    /// The type of each of `extensions.outputs`.
    pub output_types: Vec<Type>,
    /// Every path that any declaration reads.
    pub reads: Reads,
    /// One entry for each declaration, except constants, rewards, measures and alerts.
    pub thresholds: Vec<Thresholds>,
    /// Warnings, and a note for each declaration that had to be interpreted.
    pub remarks: Vec<Diagnostic>,
    /// `None` before [`Self::compile`], and on Rhai's interpreter.
    pub pipeline: Option<Pipeline>,
    /// The declarations before their params were folded in, in order of priority.
    pub(super) checked: Vec<Checked>,
    /// What the pipeline is made from.
    pub(super) parts: Vec<Part>,
    /// The features that code outside the pipeline reads after it or during its tasks.
    pub(super) exported: Vec<Input>,
    pub(super) shared: Arc<Shared>,
}

/// The code of a rule that has been disabled.
struct Never;

impl Code for Never {
    fn run(&self, _: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        Ok(Value::Bool(false))
    }
}

impl Program {
    pub fn slots(&self) -> usize {
        self.first_output + self.extensions.outputs.len()
    }

    /// Keeps a rule or a review from firing. `position` counts the rules, and then the reviews.
    pub fn disable(&mut self, position: usize) {
        let Extensions { rules, reviews, .. } = &mut self.extensions;
        rules
            .iter_mut()
            .chain(reviews)
            .nth(position)
            .into_iter()
            .for_each(|rule| rule.code = Box::new(Never));
        self.parts.sort_by_key(|part| part.stage == Stage::Review);
        if let Some(part) = self.parts.iter_mut().filter(|part| part.stage.acts()).nth(position) {
            (part.tree, part.is_per_option) = (Node::unit(&part.tree.span), false);
        }
    }

    /// Compiles the whole decision, given the weight of each scorer and whether scores are multiplied. If it
    /// has a `learned` step, `learned_from` gives the inputs of that.
    pub fn compile(
        &mut self,
        weights: &[f64],
        multiplies: bool,
        learned_from: Option<Vec<Input>>,
        backend: Backend,
        constants: &mut Arc<Constants>,
    ) {
        if backend == Backend::Rhai {
            return;
        }
        let (options, span) = (&self.option_table, &Source::new("", "").span(0..0));
        let (learns, first_output) = (learned_from.is_some(), self.first_output);
        self.exported.extend(learned_from.into_iter().flatten());
        let plan = Plan { options, weights, exported: &self.exported, learns, first_output, span };
        self.pipeline = Some(with_stack(|| {
            let tree = optimize::pipeline(std::mem::take(&mut self.parts), &plan, constants);
            let function = lower(&tree, Mode::Pipeline { multiplies }, constants, options);
            Pipeline::new(tree, function, backend)
        }));
    }

    /// Prints the optimised IR of a whole decision. `state` is the type of the state.
    pub fn print_ir(&self, state: &Type, view: View<'_>) -> Option<String> {
        let Extensions { scorers, rules, reviews, outputs, .. } = &self.extensions;
        let input = |input: Input| match (input, state) {
            (Input::State(position), Type::Object(state)) => {
                format!("state.{}", state.names().nth(position).unwrap_or_default())
            }
            (Input::Slot(slot), _) if slot >= self.first_output => {
                format!("outputs.{}", outputs[slot - self.first_output].info.name)
            }
            _ => self
                .shared
                .inputs
                .iter()
                .find(|(_, it)| **it == input)
                .map(|(name, _)| name.clone())
                .unwrap_or_default(),
        };
        let actor = |number: usize| {
            let declared = scorers.iter().chain(rules).chain(reviews).nth(number);
            declared.map(|it| format!("{} {}", it.info.keyword, it.info.name)).unwrap_or_default()
        };
        Some(Printer { view, input: &input, actor: &actor }.print(&self.pipeline.as_ref()?.tree))
    }
}
