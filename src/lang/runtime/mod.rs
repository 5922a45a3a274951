//! The interface between the pipeline and the code that it runs. The pipeline knows nothing else of the language.

mod apply;
mod call_log;
mod counter;
mod edits;
mod effect;
mod eval_state;
mod frame;
mod native;
mod option_table;

use std::collections::BTreeSet;
use std::fmt;

pub(crate) use self::counter::{Counter, KEY_KINDS};
pub(crate) use self::effect::{Edit, Effect};
pub(crate) use self::eval_state::{Change, EvalState, Force, Reason, Registers, Standing, Step, Target};
pub(crate) use self::frame::{Frame, Input, slot};
pub(crate) use self::native::{ExpectedType, Native, NativeCode};
pub(crate) use self::option_table::{Candidate, OptionTable};
use crate::data::value::{Value, View};
use crate::diagnostic::{Diagnostic, Span};

/// One declaration, or a part of one, ready to run.
pub(crate) trait Code: Send + Sync {
    /// Returns the declaration's value. For one with effects, that is whether its condition held.
    fn run(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic>;

    /// Renders the condition with its values, or only the failing clause if it is false. This has no side effects.
    fn trace(&self, _: &mut Frame<'_>) -> Option<String> {
        None
    }

    /// Runs the declaration without its effects, and gives `show` each call of `debug` with its value.
    fn debug(&self, _: &mut Frame<'_>, _show: &mut dyn FnMut(Span, View<'_>, Value)) {}
}

impl fmt::Debug for dyn Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Code")
    }
}

/// The work within a decision that the compiled pipeline leaves to its [`Driver`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    /// Reads the counter at this position in `Extensions::features`.
    ReadCounter(usize),
    /// Reads the counter at this position in `Extensions::option_features`, for every option.
    ReadOptionCounter(usize),
    /// Adds the options that the offer at this position has given.
    Offer(usize),
    /// Adds what has been learned to the scores.
    AddLearned,
    /// Finds the leader, obeys the rules' forces, and fills the slots of `ranking` and `decision`.
    Rank,
    /// Takes the confidence from its slot, obeys the reviews' forces, and explores.
    Conclude,
}

/// What compiled code runs within.
pub(crate) trait Driver<'a> {
    fn frame(&mut self) -> &mut Frame<'a>;

    fn perform(&mut self, task: Task, argument: Value) -> Result<(), Diagnostic>;
}

/// A single declaration needs nothing but its frame.
impl<'a> Driver<'a> for Frame<'a> {
    fn frame(&mut self) -> &mut Self {
        self
    }

    fn perform(&mut self, task: Task, _: Value) -> Result<(), Diagnostic> {
        Err(Diagnostic::error("fault", format!("{task:?} needs a whole decision")))
    }
}

/// A policy's extensions, each list in the order in which it runs.
#[derive(Default)]
pub(crate) struct Extensions {
    pub requires: Vec<Declared>,
    /// The features that are computed once per decision, each with its slot.
    pub features: Vec<(usize, Declared)>,
    pub offers: Vec<Declared>,
    /// The per-option features, each with its row in `EvalState::features`.
    pub option_features: Vec<(usize, Declared)>,
    pub scorers: Vec<Declared>,
    pub rules: Vec<Declared>,
    pub confidence: Option<Declared>,
    pub reviews: Vec<Declared>,
    pub outputs: Vec<Declared>,
    pub counters: Vec<Counter>,
    pub rewards: Vec<Declared>,
    pub measures: Vec<Declared>,
    pub alerts: Vec<Declared>,
    pub actions: Vec<Declared>,
    /// The alerts that read `graph`. They run after observations instead of after outcomes.
    pub graph_alerts: Vec<Declared>,
    pub invariants: Vec<Declared>,
    /// The invariants that read `graph`.
    pub graph_invariants: Vec<Declared>,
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

    /// How many flags `EvalState::fired` needs. Alerts and actions are numbered apart from a decision's actors.
    pub fn most_actors(&self) -> usize {
        let deciding = self.scorers.len() + self.rules.len() + self.reviews.len();
        [&self.alerts, &self.actions, &self.graph_alerts].map(Vec::len).into_iter().fold(deciding, usize::max)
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
pub(crate) struct Declared {
    pub info: DeclarationInfo,
    pub code: Box<dyn Code>,
}

impl Declared {
    /// Runs a declaration that has effects or asserts something, and returns whether its condition held.
    pub fn holds(&self, frame: &mut Frame<'_>) -> Result<bool, Diagnostic> {
        Ok(self.code.run(frame)? == Value::Bool(true))
    }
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

/// The fields of an entry of history, sorted as a record's keys are.
pub(crate) const HISTORY_FIELDS: [&str; 7] =
    ["choice", "confidence", "option", "outcome", "reward", "state", "time"];
