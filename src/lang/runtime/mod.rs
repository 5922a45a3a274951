//! The interface between the pipeline and its extensions. Scripts and plugins implement these traits, and the
//! pipeline uses them through nothing else.

mod counter;
mod edits;
mod eval_state;
mod native;
mod option_table;
mod registers;

use std::any::Any;
use std::collections::BTreeSet;

pub(crate) use self::counter::{Counter, KEY_KINDS};
pub(crate) use self::edits::Edit;
pub(crate) use self::eval_state::{Change, Effect, EvalState, Force, Reason, Step, Target};
pub(crate) use self::native::{ExpectedType, Native, NativeCode};
pub(crate) use self::option_table::{OptionTable, ScoredOption};
pub(crate) use self::registers::{Registers, Test};

use crate::data::value::{Heaps, Slice, Value};
use crate::diagnostic::{Diagnostic, Span};

/// Computes one value: a feature, an offer, the confidence, an output, a reward term or a measure.
pub(crate) trait Formula: Any + Send + Sync {
    fn evaluate(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic>;

    /// Stores the value in a slot. An implementation that knows its type can override this with a faster version.
    fn fill(&self, frame: &mut Frame<'_>, slot: usize) -> Result<(), Diagnostic> {
        self.evaluate(frame).map(|value| frame.set(slot, value))
    }
}

/// Computes a score for each option.
pub(crate) trait Scorer: Send + Sync {
    /// Scores every option. After an error, `frame.option` is the option that failed.
    fn score_all(&self, frame: &mut Frame<'_>, weight: f64) -> Result<(), Diagnostic>;
}

/// One entry of a rule's outline: an effect, and the tests that must all pass for it to apply.
#[derive(Clone, Default)]
pub(crate) struct Row {
    pub tests: Vec<Test>,
    /// If this is `None`, the rule must be called when the tests pass, and it has no other rows.
    pub plain: Option<StaticEffect>,
}

/// An effect whose target and amount are known at load.
#[derive(Clone)]
pub(crate) struct StaticEffect {
    pub option: usize,
    pub change: Change,
    /// The option that a per-option rule is running for.
    pub own: Option<usize>,
    pub span: Span,
}

/// Applies effects when its condition holds.
pub(crate) trait Rule: Send + Sync {
    /// Runs the rule, and returns whether its condition held.
    fn apply(&self, frame: &mut Frame<'_>) -> Result<bool, Diagnostic>;

    /// Describes the rule as rows, so that the scheduler can skip most calls. A rule that can never fire has no rows.
    fn outline(&self) -> &[Row];

    /// Renders the condition with its values, or only the failing clause if it is false. This has no side effects.
    fn trace(&self, frame: &mut Frame<'_>) -> Option<String>;
}

/// A policy's extensions, each list in the order in which it runs.
#[derive(Default)]
pub(crate) struct Extensions {
    pub requires: Vec<Declared<dyn Rule>>,
    /// The features that are computed once per decision, each with its slot.
    pub features: Vec<(usize, Declared<dyn Formula>)>,
    /// Computes in one call the features that can't fail and that read only other such features.
    pub plain_features: Option<Box<dyn Formula>>,
    /// The positions in `features` of those that `plain_features` doesn't compute.
    pub other_features: Vec<usize>,
    pub offers: Vec<Declared<dyn Formula>>,
    /// The per-option features, each with its row in `EvalState::features`.
    pub option_features: Vec<(usize, Declared<dyn Formula>)>,
    pub scorers: Vec<Declared<dyn Scorer>>,
    pub rules: Vec<Declared<dyn Rule>>,
    pub confidence: Option<Declared<dyn Formula>>,
    pub reviews: Vec<Declared<dyn Rule>>,
    pub outputs: Vec<Declared<dyn Formula>>,
    pub counters: Vec<Counter>,
    pub rewards: Vec<Declared<dyn Formula>>,
    pub measures: Vec<Declared<dyn Formula>>,
    pub alerts: Vec<Declared<dyn Rule>>,
    pub actions: Vec<Declared<dyn Rule>>,
    /// The alerts that read `graph`. They run after observations instead of after outcomes.
    pub graph_alerts: Vec<Declared<dyn Rule>>,
    pub invariants: Vec<Declared<dyn Rule>>,
    /// The invariants that read `graph`.
    pub graph_invariants: Vec<Declared<dyn Rule>>,
}

impl Extensions {
    /// Every declaration that runs in a decision.
    pub fn deciding(&self) -> impl Iterator<Item = &DeclarationInfo> {
        let features = self.features.iter().chain(&self.option_features).map(|(_, feature)| feature);
        let formulas =
            features.chain(&self.offers).chain(&self.confidence).chain(&self.outputs).map(|it| &it.info);
        let rules = self.rules.iter().chain(&self.reviews).map(|it| &it.info);
        formulas.chain(rules).chain(self.scorers.iter().map(|it| &it.info))
    }

    /// What is needed to make a decision again. Counters' values are stored with it, so the fields that only
    /// their keys and amounts read aren't needed. The history that those read is loaded with the rest.
    pub fn decision_reads(&self) -> Reads {
        let mut reads = Reads::of(self.deciding().filter(|info| info.keyword != Counter::KEYWORD));
        let by_counters = Reads::of(self.counters.iter().flat_map(Counter::formulas)).paths;
        reads.paths.extend(by_counters.into_iter().filter(|path| path.starts_with(&["history".to_owned()])));
        reads
    }
}

/// An extension's code, with the description of its declaration.
pub(crate) struct Declared<T: ?Sized> {
    pub info: DeclarationInfo,
    pub code: Box<T>,
}

#[derive(Clone, Debug)]
pub(crate) struct DeclarationInfo {
    pub keyword: &'static str,
    pub name: String,
    pub description: String,
    /// The span of the declaration's name.
    pub span: Span,
    /// The span of the whole declaration.
    pub source: Span,
    pub is_per_option: bool,
    pub reads: Reads,
    pub vetoes: Vetoes,
}

impl DeclarationInfo {
    /// Returns a label for messages, such as "rule `name`".
    pub fn title(&self) -> String {
        if self.name == self.keyword {
            self.name.clone()
        } else {
            format!("{} `{}`", self.keyword, self.name)
        }
    }

    /// Adds this declaration's title to an error, and its position if the error has none.
    pub fn annotate(&self, fault: Diagnostic) -> Diagnostic {
        let placed = if fault.span().is_none() { fault.at(&self.span) } else { fault };
        placed.within(format_args!("{} failed", self.title()))
    }
}

/// The paths that a declaration reads, directly or through functions, constants and features.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// Paths such as `["state", "user", "tier"]`. Each ends at the last key that is known at load.
    pub paths: BTreeSet<Vec<String>>,
}

impl Reads {
    /// Whether anything at, above or below `path` is read.
    pub fn overlaps(&self, path: &[&str]) -> bool {
        self.paths.iter().any(|read| read.iter().zip(path).all(|(read, step)| read == step))
    }

    pub fn of<'a>(declarations: impl Iterator<Item = &'a DeclarationInfo>) -> Self {
        Self { paths: declarations.flat_map(|info| info.reads.paths.iter().cloned()).collect() }
    }

    pub fn extend(&mut self, other: &Self) {
        self.paths.extend(other.paths.iter().cloned());
    }
}

/// The options that a rule could veto.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vetoes {
    /// Whether the rule can veto the option that it is running for.
    pub own: bool,
    pub named: BTreeSet<String>,
    /// Whether the rule can veto an id that is computed at run time.
    pub computed: bool,
}

impl Vetoes {
    pub fn any(&self) -> bool {
        self.own || self.computed || !self.named.is_empty()
    }
}

/// Everything that an extension can see and change while one decision is made.
pub(crate) struct Frame<'a> {
    pub heaps: Heaps<'a>,
    /// The values in [`slot`], then the state's fields, the features and a script's variables.
    pub slots: &'a mut [Value],
    pub eval: &'a mut EvalState,
    /// The option that a per-option declaration is running for.
    pub option: usize,
    /// Why compiled code stopped early. Storing it here keeps return values small enough for CPU registers.
    pub interruption: Option<Interruption>,
}

impl<'a> Frame<'a> {
    pub fn new(heaps: Heaps<'a>, slots: &'a mut [Value], eval: &'a mut EvalState) -> Self {
        Self { heaps, slots, eval, option: 0, interruption: None }
    }

    /// Sets a slot, and its register if it has one.
    #[inline(always)]
    pub fn set(&mut self, slot: usize, value: Value) {
        self.slots[slot] = value;
        if let Some(register) = Registers::of_slot(slot) {
            self.eval.registers[register] = Registers::encode(value);
        }
    }

    #[inline]
    pub fn read(&self, input: Input) -> Value {
        let found = match input {
            Input::Constant(value) => Some(value),
            Input::Slot(slot) => self.slots.get(slot).copied(),
            Input::History(view) => {
                let entries = self.heaps.borrowed.get(1 + view).map(|heap| heap.root);
                entries.filter(|entries| !entries.is_absent()).or(Some(Value::Array(Slice::default())))
            }
            Input::Option => self.eval.options.get(self.option).map(|option| option.record),
            Input::OptionFeature(row) => {
                self.eval.features.get(row * self.eval.options.len() + self.option).copied()
            }
        };
        found.unwrap_or_default()
    }
}

/// Where a value that an extension reads is found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input {
    Constant(Value),
    Slot(usize),
    Option,
    OptionFeature(usize),
    /// A view of history, by its position.
    History(usize),
}

pub(crate) enum Interruption {
    Fault(Diagnostic),
    Break(Value),
    Continue,
    Return(Value),
}

/// The fields of an entry of history, sorted as a record's keys are.
pub(crate) const HISTORY_FIELDS: [&str; 7] =
    ["choice", "confidence", "option", "outcome", "reward", "state", "time"];

/// The slots that every policy has.
pub(crate) mod slot {
    pub const STATE: usize = 0;
    pub const NOW: usize = 1;
    pub const BEST: usize = 2;
    pub const MARGIN: usize = 3;
    pub const FORCED: usize = 4;
    pub const CHOICE: usize = 5;
    pub const CHOSEN: usize = 6;
    pub const CONFIDENCE: usize = 7;
    pub const OUTCOME: usize = 8;
    pub const ROLLED_BACK: usize = 9;
    pub const OBSERVATION: usize = 10;
    pub const GRAPH: usize = 11;
    /// The first field of a state with a fixed layout.
    pub const FIELDS: usize = 12;
}
