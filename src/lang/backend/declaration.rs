//! The code of single declarations. It words faults exactly, and gives explanations.

use std::sync::{Arc, OnceLock};

use super::trace::ConditionTracer;
use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, Heaps, Value, View};
use crate::diagnostic::{Diagnostic, Span};
use crate::lang::bytecode::Function;
use crate::lang::interpret::Script;
use crate::lang::ir::fold::Folder;
use crate::lang::ir::thresholds::{self, Comparison};
use crate::lang::ir::{Checked, Node, Op, Primitive, Site};
use crate::lang::runtime::{Code, EvalState, Frame, OptionTable};
use crate::lang::syntax::{Expr, Kind, Module, Stage};
use crate::lang::{Inputs, optimize, with_stack};

/// Up to this many listed options, per-option code is also folded once for each, with its fields as constants.
const MAX_SPECIALISED_OPTIONS: usize = 16;

/// What the code of all of a program's declarations refers to.
pub(in crate::lang) struct Shared {
    pub module: Arc<Module>,
    /// The same module with its calls of `debug`, if it has any.
    pub with_debug: Option<Module>,
    pub inputs: Inputs,
    /// The compiled boolean features, each as its declaration index and its body before folding.
    pub bool_features: Vec<(usize, Node)>,
}

/// Folds declarations, and collects what that finds.
pub(in crate::lang) struct Compiler<'a> {
    pub scope: (&'a Module, &'a Inputs),
    pub interprets_all: bool,
    pub constants: &'a mut Arc<Constants>,
    pub diagnostics: &'a mut Vec<Diagnostic>,
    pub comparisons: Vec<Comparison>,
}

impl Compiler<'_> {
    /// Returns a declaration's folded tree, and one for each listed option if that is worthwhile.
    pub fn trees(&mut self, checked: &Checked, options: &OptionTable) -> (Node, Vec<Node>) {
        let interprets = self.interprets_all || checked.foreign.is_some();
        let specialises =
            checked.is_per_option() && !interprets && options.listed.len() <= MAX_SPECIALISED_OPTIONS;
        let listed = options.listed.iter().filter(|_| specialises);
        let by_option = listed.map(|option| self.tree(checked, Some(option.record), false)).collect();
        (self.tree(checked, None, interprets), by_option)
    }

    fn tree(&mut self, checked: &Checked, option: Option<Value>, interprets: bool) -> Node {
        let declaration = &self.scope.0.declarations[checked.index];
        let mut part = |expr: &Expr, node: &Node, expected: Option<Type>| {
            // Folding also compiles regular expressions and loads time zones, so interpreted code needs it too.
            let mut folded = Folder::fold(node, option, self.constants, self.diagnostics);
            thresholds::collect(&folded, &mut self.comparisons);
            if interprets {
                let script = script(expr, self.scope).map_err(|error| self.diagnostics.push(error));
                folded = script.unwrap_or_else(|()| Node::unit(&expr.span));
            }
            match expected {
                Some(ty) if !folded.ty.guarantees(ty.kinds()) => expect(ty, folded, node),
                _ => folded,
            }
        };
        let condition = declaration.condition.as_ref().zip(checked.condition.as_ref());
        let condition = condition.map(|(expr, node)| part(expr, node, Some(Type::Bool)));
        let expected = match declaration.stage {
            Stage::Scorer => Some(Type::Number),
            stage => stage.asserts().then_some(Type::Bool),
        };
        let (body, span) = (part(&declaration.body, &checked.body, expected), &checked.body.span);
        match condition {
            _ if declaration.stage.acts() => {
                let rule = Op::Rule { actor: 0, is_per_option: checked.is_per_option() };
                Node::new(
                    rule,
                    vec![condition.unwrap_or_else(|| Node::truth(true, span)), body],
                    Type::Bool,
                    span,
                )
            }
            Some(condition) => Node::branch(condition, body, Node::unit(span)),
            None => body,
        }
    }
}

fn script(expr: &Expr, (module, inputs): (&Module, &Inputs)) -> Result<Node, Diagnostic> {
    Ok(Node::new(
        Op::Script(Arc::new(Script::new(expr, module, inputs)?)),
        Vec::new(),
        Type::Dynamic,
        &expr.span,
    ))
}

/// Makes code fail unless its value has the type. The fault points at the result in the `original`, if it has only one.
fn expect(ty: Type, code: Node, original: &Node) -> Node {
    let span = if let [only] = original.results().as_slice() { &only.span } else { &original.span };
    Node::new(Op::Apply(Primitive::Expect(ty.kinds()), Arc::new(Site::new(span, []))), vec![code], ty, span)
}

/// Evaluates a `const` declaration, and copies its value into `constants`.
pub(in crate::lang) fn evaluate_constant(
    checked: &Checked,
    scope: (&Module, &Inputs),
    interprets_all: bool,
    constants: &mut Arc<Constants>,
) -> Result<Value, Diagnostic> {
    let (mut diagnostics, mut eval) = (Vec::new(), EvalState::default());
    let mut compiler =
        Compiler { scope, interprets_all, constants, diagnostics: &mut diagnostics, comparisons: Vec::new() };
    let (tree, _) = compiler.trees(checked, &eval.option_table);
    diagnostics.pop().map_or(Ok(()), Err)?;
    if let Some(value) = tree.as_constant() {
        return Ok(value);
    }
    let mut arena = Arena::default();
    let mut frame = Frame::at_load(Heaps { constants, borrowed: &[], arena: &mut arena }, &mut eval);
    let value = run(&compile(tree, &frame), &mut frame).and_then(|value| Ok(frame.heaps.keep(value)?));
    let value =
        value.map_err(|fault| if fault.span().is_some() { fault } else { fault.at(&checked.body.span) })?;
    Ok(Arc::make_mut(constants).adopt(value, arena.heap()))
}

fn compile(tree: Node, frame: &Frame<'_>) -> Function {
    optimize::declaration(tree, frame.heaps.constants, &frame.eval.option_table)
}

fn run(function: &Function, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
    let mut registers = std::mem::take(&mut frame.eval.registers);
    let result = function.run(&mut registers, frame);
    frame.eval.registers = registers;
    result
}

impl Shared {
    /// Returns the code for a declaration's folded tree.
    pub fn code(self: &Arc<Self>, checked: &Checked, tree: Node) -> Box<dyn Code> {
        let asserts = self.module.declarations[checked.index].stage.asserts();
        Box::new(Declaration {
            tree,
            function: OnceLock::new(),
            with_debug: OnceLock::new(),
            condition: if asserts { Some(checked.body.clone()) } else { checked.condition.clone() },
            shared: Arc::clone(self),
            index: checked.index,
            is_foreign: checked.foreign.is_some(),
        })
    }
}

struct Declaration {
    tree: Node,
    /// It is compiled when it first runs, since most decisions need only the pipeline.
    function: OnceLock<Function>,
    /// The condition, if any, and the body, with their calls of `debug`. It is empty if they have none.
    with_debug: OnceLock<Vec<Script>>,
    /// The condition before folding, which still has a node for each subexpression in the source.
    condition: Option<Node>,
    shared: Arc<Shared>,
    index: usize,
    is_foreign: bool,
}

impl Declaration {
    /// Evaluates one subexpression for a trace. Returns `None` if it fails.
    fn value_of(&self, part: &Expr, frame: &mut Frame<'_>) -> Option<Value> {
        let Shared { module, inputs, bool_features, .. } = &*self.shared;
        let tree = if self.is_foreign {
            script(part, (module, inputs)).ok()?
        } else {
            let mut found = None;
            for root in self.condition.iter().chain(bool_features.iter().map(|(_, body)| body)) {
                root.walk(&mut |node| found = found.or((node.span == part.span).then_some(node)));
            }
            found?.clone()
        };
        frame.heaps.reset_operations();
        match tree.op {
            Op::Read(input) => Some(frame.read(input)),
            _ => run(&compile(tree, frame), frame).ok(),
        }
    }

    fn scripts_with_debug(&self, module: &Module) -> Option<Vec<Script>> {
        let declaration = &module.declarations[self.index];
        let script = |expr| Some(Script::new(expr, module, &self.shared.inputs).ok()?.without_effects());
        let parts = declaration.condition.iter().chain([&declaration.body]);
        let scripts: Vec<Script> = with_stack(|| parts.map(script).collect::<Option<_>>())?;
        scripts.iter().any(Script::calls_debug).then_some(scripts)
    }
}

impl Code for Declaration {
    fn run(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        match self.tree.op {
            Op::Read(input) => Ok(frame.read(input)),
            _ => run(self.function.get_or_init(|| compile(self.tree.clone(), frame)), frame),
        }
    }

    fn trace(&self, frame: &mut Frame<'_>) -> Option<String> {
        let Shared { module, bool_features, .. } = &*self.shared;
        let declaration = &module.declarations[self.index];
        let names_params = declaration.stage == Stage::Require;
        let condition =
            if declaration.stage.asserts() { &declaration.body } else { declaration.condition.as_ref()? };
        let evaluate = |part: &Expr, frame: &mut Frame<'_>| self.value_of(part, frame);
        frame.with_copy_of_arena(|frame| {
            let bool_features = |name: &str| {
                let mut bool_features = bool_features.iter().map(|(index, _)| &module.declarations[*index]);
                let body = &bool_features.find(|flag| flag.name.text == name)?.body;
                matches!(body.kind, Kind::Binary(..) | Kind::And(_) | Kind::Or(_) | Kind::Unary(..))
                    .then_some(body)
            };
            let mut tracer =
                ConditionTracer { frame, evaluate: &evaluate, names_params, bool_features: &bool_features };
            Some(tracer.trace(condition, 0))
        })
    }

    fn debug(&self, frame: &mut Frame<'_>, show: &mut dyn FnMut(Span, View<'_>, Value)) {
        let Some(module) = &self.shared.with_debug else { return };
        let scripts = self.with_debug.get_or_init(|| self.scripts_with_debug(module).unwrap_or_default());
        if scripts.is_empty() {
            return;
        }
        frame.with_copy_of_arena(|frame| {
            frame.heaps.reset_operations();
            // A fault only ends the values here. The real run meets it too, and reports it.
            for script in scripts {
                if script.run(frame).ok() != Some(Value::Bool(true)) {
                    break;
                }
            }
            frame.eval.debug_values.drain(..).for_each(|(call, value)| show(call, frame.heaps.view(), value));
        });
    }
}
