//! Turns checked declarations into the pipeline's extensions, by compiling or interpreting each one.

mod trace;

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use self::trace::ConditionTracer;
use super::Inputs;
use super::compile::{Assembler, Code, Compiler, Layout, Repr, SLOTS_PER_LOCAL, Tape, interrupt, take_fault};
use super::interpret::Script;
use super::ir::fold::Folder;
use super::ir::thresholds::{self, Comparison};
use super::ir::{Checked, Node, Site};
use super::runtime::{
    Change, Counter, EvalState, Extensions, Formula, Frame, Interruption, OptionTable, Row, Rule, Scorer,
};
use super::syntax::{Expr, Kind, Module, Stage};
use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, EvalError, Heaps, Kinds, Value};
use crate::diagnostic::Diagnostic;

/// Up to this many listed options, per-option code is compiled once for each, with its fields as constants.
const MAX_SPECIALISED_OPTIONS: usize = 16;

/// The parts of a loaded program that code generation needs.
#[derive(Clone)]
pub(super) struct Backend {
    pub module: Arc<Module>,
    pub inputs: Arc<Inputs>,
    pub option_table: Arc<OptionTable>,
    /// The compiled boolean features, each as its declaration index and its body before folding.
    pub bool_features: Arc<Vec<(usize, Node)>>,
    pub layout: Layout,
    pub interprets_all: bool,
}

/// The outputs that code generation adds to: constants, diagnostics, and the comparisons it finds.
pub(super) struct Build<'a> {
    pub constants: &'a mut Arc<Constants>,
    pub diagnostics: &'a mut Vec<Diagnostic>,
    pub comparisons: Vec<Comparison>,
}

impl Build<'_> {
    fn fold(&mut self, node: &Node, option: Option<Value>) -> Node {
        let folded = Folder::fold(node, option, self.constants, self.diagnostics);
        thresholds::collect(&folded, &mut self.comparisons);
        folded
    }
}

impl Backend {
    /// Creates a back end that can only evaluate `const` declarations, for use during type checking.
    pub fn for_constants(module: &Arc<Module>, inputs: &Inputs, interprets_all: bool) -> Self {
        let (module, inputs) = (Arc::clone(module), Arc::new(inputs.clone()));
        Self {
            module,
            inputs,
            option_table: Arc::default(),
            bool_features: Arc::default(),
            layout: Layout::default(),
            interprets_all,
        }
    }

    /// Evaluates a `const` declaration, and copies its value into `constants`.
    pub fn evaluate(&self, checked: &Checked, constants: &mut Arc<Constants>) -> Result<Value, Diagnostic> {
        let mut diagnostics = Vec::new();
        let formula = self.formula(
            checked,
            &mut Build { constants, diagnostics: &mut diagnostics, comparisons: Vec::new() },
        );
        diagnostics.pop().map_or(Ok(()), Err)?;
        let (mut arena, mut eval) = (Arena::default(), EvalState::default());
        let mut slots = vec![Value::Unit; SLOTS_PER_LOCAL * checked.locals];
        let mut frame =
            Frame::new(Heaps { constants, borrowed: &[], arena: &mut arena }, &mut slots, &mut eval);
        let value = formula.evaluate(&mut frame).and_then(|value| Ok(frame.heaps.keep(value)?));
        let value = value
            .map_err(|fault| if fault.span().is_some() { fault } else { fault.at(&checked.body.span) })?;
        Ok(Arc::make_mut(constants).adopt(value, arena.heap()))
    }

    pub fn formula(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Formula> {
        match checked.body.ty {
            _ if checked.condition.is_some() || self.interprets(checked) => {}
            Type::Float => {
                return Box::new(self.variants(checked, |option| self.value_tape(checked, option, build)));
            }
            Type::Bool => {
                return Box::new(BoolFormula(
                    self.variants(checked, |option| self.value_tape(checked, option, build)),
                ));
            }
            _ => {}
        }
        Box::new(self.variants(checked, |option| self.closures::<Value>(checked, None, option, build)))
    }

    pub fn scorer(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Scorer> {
        Box::new(self.variants(checked, |option| {
            if checked.body.ty.is_number() && !self.interprets(checked) {
                return self.value_tape(checked, option, build);
            }
            Tape::calling(self.closures(checked, Some(Kinds::NUMBER), option, build).body)
        }))
    }

    pub fn rule(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Rule> {
        let declaration = &self.module.declarations[checked.index];
        let asserts = declaration.stage.asserts();
        let always = Node::constant(Value::Bool(true), Type::Bool, &checked.body.span);
        let mut outlines = Vec::new();
        let variants = self.variants(checked, |option| match checked.condition.as_ref().unwrap_or(&always) {
            _ if asserts => {
                let condition = self.closures(checked, Some(Kinds::BOOL), option, build).body;
                Guarded { condition, body: Code::Constant(()) }.into()
            }
            condition if condition.ty == Type::Bool && !self.interprets(checked) => {
                let [condition, body] = [condition, &checked.body].map(|node| build.fold(node, option));
                let assembler = self.assembler(&[&condition, &body], build.constants);
                outlines.push(assembler.outline(&condition, &body, option.map(|_| outlines.len())));
                assembler.guarded(&condition, &body)
            }
            _ => self.closures::<()>(checked, None, option, build).into(),
        });
        let condition = if asserts { Some(checked.body.clone()) } else { checked.condition.clone() };
        let (outline, is_foreign) = (self.merge_outlines(checked, outlines), checked.foreign.is_some());
        Box::new(ScriptRule {
            variants,
            outline,
            condition,
            backend: self.clone(),
            index: checked.index,
            is_foreign,
        })
    }

    /// Merges the outlines of a rule's variants into one. The general variant's outline must be last.
    fn merge_outlines(&self, checked: &Checked, mut outlines: Vec<Vec<Row>>) -> Vec<Row> {
        let general = outlines.pop().unwrap_or_else(|| vec![Row::default()]);
        if !checked.is_per_option() {
            return general;
        }
        let covers_all = outlines.len() == self.option_table.listed.len()
            && !self.option_table.open
            && self.option_table.offered.is_empty();
        if covers_all && outlines.iter().flatten().all(|row| row.plain.is_some()) {
            return outlines.concat();
        }
        let shared = |first: &Row| {
            first
                .tests
                .iter()
                .copied()
                .filter(|it| general.iter().all(|row| row.tests.contains(it)))
                .collect()
        };
        general.first().map(|first| Row { tests: shared(first), plain: None }).into_iter().collect()
    }

    /// Calls `make` for each listed option if specialising is worthwhile, then with `None` for the general case.
    fn variants<T>(&self, checked: &Checked, mut make: impl FnMut(Option<Value>) -> T) -> Variants<T> {
        let listed = self.option_table.listed.as_slice();
        let specialises =
            checked.is_per_option() && !self.interprets(checked) && listed.len() <= MAX_SPECIALISED_OPTIONS;
        let by_option =
            listed.iter().filter(|_| specialises).map(|option| make(Some(option.record))).collect();
        Variants { general: make(None), by_option }
    }

    fn compiler<'a>(&'a self, nodes: &[&Node], constants: &'a Constants) -> Compiler<'a> {
        Compiler::new(nodes, constants, &self.option_table, self.layout)
    }

    fn value_tape(&self, checked: &Checked, option: Option<Value>, build: &mut Build<'_>) -> Tape {
        let body = build.fold(&checked.body, option);
        self.assembler(&[&body], build.constants).value(&body, checked.body.ty == Type::Bool)
    }

    fn assembler<'a>(&'a self, nodes: &[&Node], constants: &'a Constants) -> Assembler<'a> {
        Assembler::new(self.compiler(nodes, constants), nodes)
    }

    fn closures<T: Repr>(
        &self,
        checked: &Checked,
        expected: Option<Kinds>,
        option: Option<Value>,
        build: &mut Build<'_>,
    ) -> Guarded<T> {
        let declaration = &self.module.declarations[checked.index];
        Guarded {
            condition: match declaration.condition.as_ref().zip(checked.condition.as_ref()) {
                Some(condition) => self.code(checked, condition, Some(Kinds::BOOL), option, build),
                None => Code::Constant(true),
            },
            body: self.code(checked, (&declaration.body, &checked.body), expected, option, build),
        }
    }

    fn interprets(&self, checked: &Checked) -> bool {
        self.interprets_all || checked.foreign.is_some()
    }

    /// Builds the code for a condition or a body. The code fails if its result is not one of the kinds in `expected`.
    fn code<T: Repr>(
        &self,
        checked: &Checked,
        (expr, node): (&Expr, &Node),
        expected: Option<Kinds>,
        option: Option<Value>,
        build: &mut Build<'_>,
    ) -> Code<T> {
        // Folding also compiles regular expressions and loads time zones, so interpreted code needs it too.
        let folded = build.fold(node, option);
        let unchecked = if self.interprets(checked) {
            self.interpreted(expr)
                .map_err(|error| build.diagnostics.push(error))
                .unwrap_or(Code::Constant(Value::Unit))
        } else if expected.is_none() {
            return self.compiler(&[&folded], build.constants).code(&folded);
        } else {
            self.compiler(&[&folded], build.constants).code(&folded)
        };
        let results = node.results();
        let site = Site::new(if let [only] = results.as_slice() { &only.span } else { &node.span }, []);
        Code::new(move |frame| {
            let value = unchecked.run(frame)?;
            match expected.map(|kinds| EvalError::unless(0, kinds, value)) {
                Some(Err(error)) => Err(interrupt(frame, Interruption::Fault(site.fault(&error)))),
                _ => T::of(value),
            }
        })
    }

    fn interpreted(&self, expr: &Expr) -> Result<Code<Value>, Diagnostic> {
        let script = Script::new(expr, &self.module, &self.inputs)?;
        Ok(Code::new(move |frame| {
            script.run(frame).map_err(|fault| interrupt(frame, Interruption::Fault(fault)))
        }))
    }
}

/// A body, and the condition under which it runs.
struct Guarded<T> {
    condition: Code<bool>,
    body: Code<T>,
}

/// The tape returns 1 if the condition held, and 0 if not.
impl From<Guarded<()>> for Tape {
    fn from(Guarded { condition, body }: Guarded<()>) -> Self {
        Self::calling(Code::new(
            move |frame| if condition.run(frame)? { body.run(frame).map(|()| 1.0) } else { Ok(0.0) },
        ))
    }
}

/// Code for any option, and optionally a specialised copy for each listed option.
struct Variants<T> {
    general: T,
    by_option: Vec<T>,
}

impl<T> Variants<T> {
    #[inline(always)]
    fn pick(&self, frame: &Frame<'_>) -> &T {
        self.by_option.get(frame.option).unwrap_or(&self.general)
    }
}

impl Formula for Variants<Guarded<Value>> {
    fn evaluate(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        let Guarded { condition, body } = self.pick(frame);
        if condition.finish(frame)? { body.finish(frame) } else { Ok(Value::Unit) }
    }
}

impl Scorer for Variants<Tape> {
    fn score_all(&self, frame: &mut Frame<'_>, weight: f64) -> Result<(), Diagnostic> {
        for option in 0..frame.eval.options.len() {
            frame.option = option;
            let value = self.score(frame)?;
            frame.eval.change(option, Change::Scored { value, weight })?;
        }
        Ok(())
    }
}

impl Variants<Tape> {
    #[inline(always)]
    fn score(&self, frame: &mut Frame<'_>) -> Result<f64, Diagnostic> {
        self.pick(frame).run(frame).map_err(|_| take_fault(frame))
    }
}

impl Formula for Variants<Tape> {
    fn evaluate(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        self.score(frame).map(Value::Float)
    }

    fn fill(&self, frame: &mut Frame<'_>, slot: usize) -> Result<(), Diagnostic> {
        self.score(frame).map(|number| frame.set(slot, Value::Float(number)))
    }
}

/// A boolean formula, whose tape returns 0 or 1.
struct BoolFormula(Variants<Tape>);

impl Formula for BoolFormula {
    fn evaluate(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        self.0.score(frame).map(|truth| Value::Bool(truth != 0.0))
    }

    fn fill(&self, frame: &mut Frame<'_>, slot: usize) -> Result<(), Diagnostic> {
        self.0.score(frame).map(|truth| frame.set(slot, Value::Bool(truth != 0.0)))
    }
}

/// Joins into one tape the features that call no closures and read only other such features.
pub(super) fn join_features(extensions: &mut Extensions) {
    let (mut joined, mut names) = (Tape::default(), HashSet::new());
    for (position, (slot, feature)) in extensions.features.iter().enumerate() {
        let code: &dyn Any = &*feature.code;
        let variants = code.downcast_ref().or(code.downcast_ref().map(|BoolFormula(variants)| variants));
        let mut inputs = feature.info.reads.paths.iter().filter(|path| path[0] == "features");
        // A counter's formula gives its key, which the pipeline must turn into its value.
        let needs_pipeline =
            feature.info.keyword == Counter::KEYWORD || feature.info.reads.overlaps(&["counters"]);
        match variants
            .map(|it: &Variants<Tape>| &it.general)
            .filter(|tape| !tape.calls_closures() && !needs_pipeline)
        {
            Some(tape) if inputs.all(|path| path.get(1).is_some_and(|name| names.contains(name))) => {
                joined.append_feature(tape, *slot, code.is::<BoolFormula>());
                names.insert(&feature.info.name);
            }
            _ => extensions.other_features.push(position),
        }
    }
    extensions.plain_features = Some(Box::new(Variants { general: joined, by_option: Vec::new() }));
}

struct ScriptRule {
    variants: Variants<Tape>,
    outline: Vec<Row>,
    /// The condition before folding, which still has a node for each subexpression in the source.
    condition: Option<Node>,
    backend: Backend,
    index: usize,
    is_foreign: bool,
}

impl ScriptRule {
    /// Evaluates one subexpression for a trace. Returns `None` if it fails.
    fn value_of(&self, part: &Expr, frame: &mut Frame<'_>) -> Option<Value> {
        let bool_features = &self.backend.bool_features;
        let code = if self.is_foreign {
            self.backend.interpreted(part).ok()?
        } else {
            let mut found = None;
            for root in self.condition.iter().chain(bool_features.iter().map(|(_, body)| body)) {
                root.walk(&mut |node| found = found.or((node.span == part.span).then_some(node)));
            }
            self.backend.compiler(&[found?], frame.heaps.constants).code(found?)
        };
        frame.heaps.reset_operations();
        code.finish(frame).ok()
    }
}

impl Rule for ScriptRule {
    fn apply(&self, frame: &mut Frame<'_>) -> Result<bool, Diagnostic> {
        self.variants.score(frame).map(|held| held != 0.0)
    }

    fn outline(&self) -> &[Row] {
        &self.outline
    }

    fn trace(&self, frame: &mut Frame<'_>) -> Option<String> {
        let declaration = &self.backend.module.declarations[self.index];
        let names_params = declaration.stage == Stage::Require;
        let condition =
            if declaration.stage.asserts() { &declaration.body } else { declaration.condition.as_ref()? };
        // Tracing uses a copy of the arena, so it doesn't count against the decision's limits.
        let mut arena = frame.heaps.arena.clone();
        let heaps =
            Heaps { constants: frame.heaps.constants, borrowed: frame.heaps.borrowed, arena: &mut arena };
        let mut copy = Frame { option: frame.option, ..Frame::new(heaps, frame.slots, frame.eval) };
        let evaluate = |part: &Expr, frame: &mut Frame<'_>| self.value_of(part, frame);
        let bool_features = |name: &str| {
            let mut bool_features =
                self.backend.bool_features.iter().map(|(index, _)| &self.backend.module.declarations[*index]);
            let body = &bool_features.find(|flag| flag.name.text == name)?.body;
            matches!(body.kind, Kind::Binary(..) | Kind::And(_) | Kind::Or(_) | Kind::Unary(..))
                .then_some(body)
        };
        let mut tracer = ConditionTracer {
            frame: &mut copy,
            evaluate: &evaluate,
            names_params,
            bool_features: &bool_features,
        };
        Some(tracer.trace(condition, 0))
    }
}
