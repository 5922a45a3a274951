//! The rule language and its compiler.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | Parses source into syntax trees. |
//! | `format` | Rewrites source in the standard style. |
//! | `debug` | Removes the calls of `debug` from the trees. |
//! | `check` | Checks types, and turns the trees into the IR. It calls `backend` to evaluate each `const`. |
//! | `dead_code` | Finds the rules, forces and features that can't affect a decision. |
//! | `ir` | Defines the typed IR, folds its constants and prints it. |
//! | `optimize` | Joins the declarations into one tree for the whole decision, and improves that. |
//! | `lower` | Turns the IR into bytecode. |
//! | `bytecode` | Defines bytecode, and interprets it. |
//! | `native` | Turns bytecode into machine code. |
//! | `interpret` | Runs a syntax tree on Rhai's engine. |
//! | `sandbox` | Sets up Rhai's engine with its library, for `interpret` and for `builtins`. |
//! | `program` | Holds a policy's compiled declarations and its pipeline. |
//! | `backend` | Makes the results runnable, and picks among them. |
//! | `ops`, `builtins` | Implement the operators and the functions, for all the stages. |
//! | `editor`, `symbols`, `help` | Tell an editor what each name stands for, and what can be written at its cursor. |
//! | `runtime` | Defines the interface through which the pipeline runs the result. |

mod backend;
mod builtins;
mod bytecode;
mod check;
pub(crate) mod dead_code;
mod debug;
pub(crate) mod editor;
mod format;
pub(crate) mod help;
mod interpret;
mod ir;
mod lower;
#[cfg_attr(not(native), path = "no_native.rs")]
mod native;
mod ops;
mod optimize;
mod program;
pub(crate) mod runtime;
mod sandbox;
mod stack;
pub(crate) mod symbols;
mod syntax;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

pub use self::backend::Backend;
pub(crate) use self::backend::Pipeline;
use self::backend::{Compiler, Shared};
use self::check::{Checker, Options, history_bounds};
pub(crate) use self::format::format;
use self::ir::Checked;
use self::ir::thresholds::Thresholds;
use self::optimize::Part;
pub(crate) use self::program::Program;
use self::runtime::{
    Candidate, Counter, DeclarationInfo, Declared, Extensions, Input, Native, OptionTable, Reads,
};
use self::syntax::{CounterSyntax, Cursor, Module, Stage};
use crate::data::period::Period;
use crate::data::schema::Type;
use crate::data::value::{Arena, Constants, Heaps, Value};
use crate::diagnostic::{Diagnostic, Error, Source};

/// What rule files are checked against.
pub(crate) struct Environment<'a> {
    pub state: &'a Type,
    pub params: Value,
    pub params_type: Type,
    /// The id and the data of each listed option.
    pub listed: &'a [(String, Value)],
    pub option_data: Type,
    /// Whether the policy has an `on_error` choice. Outputs may then run without a confidence.
    pub has_fallback: bool,
    /// The name and the bound of each view under `history`.
    pub views: Vec<(String, usize)>,
    /// The type of the states in history.
    pub past_state: Type,
    pub outcome: Type,
    pub observation: Option<Type>,
    pub natives: &'a [Arc<Native>],
    /// The policy's `format`, which decides whether the newer checks give warnings or errors.
    pub format: u32,
    pub has_baseline: bool,
    pub backend: Backend,
}

impl Environment<'_> {
    /// The number of state fields that are read by their position, which is 0 unless the state has a fixed layout.
    pub fn state_fields(&self) -> usize {
        if let Type::Object(state) = self.state
            && state.fixed
        {
            state.fields.len()
        } else {
            0
        }
    }
}

/// Maps each global name, such as `state` or `features.long`, to where its value is found.
type Inputs = HashMap<String, Input>;

/// Parses, checks and compiles a policy's rule files. The error lists every problem that was found.
pub(crate) fn load(
    sources: &[Arc<Source>],
    env: &Environment<'_>,
    constants: &mut Arc<Constants>,
) -> Result<Program, Error> {
    with_stack(|| {
        let mut found = Vec::new();
        let mut module = parse(sources, env, None, &mut found);
        let with_debug = debug::remove_calls(&mut module, || parse(sources, env, None, &mut Vec::new()));
        let module = Arc::new(module);
        let mut checker = Checker::new(&module, env, constants);
        let options = checker.check_all();
        let periods: Vec<_> = module.counters.iter().map(|counter| checker.check_counter(counter)).collect();
        let Checker { diagnostics, mut checked, inputs, next_feature, .. } = checker;
        found.extend(diagnostics);

        let option_table = Arc::new(option_table(env, &options, constants)?);
        found.extend(history_bounds::check(&checked, (&module, &inputs), (env, &option_table), constants));
        let is_bool_feature = |it: &&Checked| {
            module.declarations[it.index].stage == Stage::Feature
                && it.body.ty == Type::Bool
                && it.foreign.is_none()
        };
        let bool_features =
            checked.iter().filter(is_bool_feature).map(|it| (it.index, it.body.clone())).collect();
        let shared = Arc::new(Shared { module: Arc::clone(&module), with_debug, inputs, bool_features });
        checked.sort_by_key(|it| Reverse(module.declarations[it.index].priority));
        let (mut extensions, mut reads, mut thresholds) =
            (Extensions::default(), Reads::default(), Vec::new());
        let (mut counter_parts, mut parts, mut read_outside) = (HashMap::new(), Vec::new(), Reads::default());
        for declaration in checked.iter().filter(|it| it.is_sound) {
            let (written, info) =
                (&module.declarations[declaration.index], declaration_info(declaration, &module));
            reads.extend(&declaration.reads);
            if written.stage == Stage::Const {
                continue;
            }
            found.extend(interpreted_note(declaration, &info));
            let mut compiler = Compiler {
                scope: (&module, &shared.inputs),
                interprets_all: env.backend == Backend::Rhai,
                constants,
                diagnostics: &mut found,
                comparisons: Vec::new(),
            };
            let (tree, by_option) = compiler.trees(declaration, &option_table);
            if !written.stage.follows_outcome() {
                let feature = (written.stage == Stage::Feature).then(|| written.name.text.clone());
                let schema = (env.state, compiler.constants.view());
                thresholds.push(Thresholds::new(compiler.comparisons, feature, &declaration.reads, schema));
            }
            let runs_apart = matches!(written.stage, Stage::Counter | Stage::CounterPart | Stage::Invariant);
            if runs_apart || declaration.foreign.is_some() && !written.stage.follows_outcome() {
                read_outside.extend(&declaration.reads);
            }
            let (stage, is_per_option) = (written.stage, info.is_per_option);
            let place = shared.inputs.get(&format!("{}s.{}", info.keyword, info.name)).copied();
            if stage.decides() && env.backend != Backend::Rhai {
                parts.push(Part { stage, is_per_option, place, tree: tree.clone(), by_option });
            }
            let declared = Declared { info, code: shared.code(declaration, tree) };
            counter_parts
                .extend(install(declared, stage, place, &mut extensions).map(|it| (declaration.index, it)));
        }
        let found = found.into_iter().map(|it| it.under_format(env.format));
        let (errors, remarks): (Vec<_>, Vec<_>) = found.partition(Diagnostic::is_error);
        Error::unless_empty(errors)?;
        let assemble = |(syntax, period): (&CounterSyntax, Option<Period>)| {
            let find = |index: &usize| checked.iter().find(|it| it.index == *index);
            let (key, mut part) = (find(&syntax.key)?, |at: &usize| counter_parts.remove(at));
            Some(Counter {
                info: declaration_info(key, &module),
                period: period?,
                key_parts: syntax.key_parts.iter().map(&mut part).collect::<Option<_>>()?,
                key_kinds: syntax.key_parts.iter().filter_map(find).map(|it| it.body.ty.kinds()).collect(),
                key_is_list: syntax.key_is_list,
                reported: syntax.reported.as_ref().and_then(&mut part),
                amount: part(&syntax.amount)?,
            })
        };
        extensions.counters = module.counters.iter().zip(periods).filter_map(assemble).collect();
        let exported = read_outside.paths.iter().filter(|path| path[0] == "features");
        let exported =
            exported.filter_map(|path| shared.inputs.get(&path.get(..2)?.join(".")).copied()).collect();
        let outputs = checked.iter().filter(|it| module.declarations[it.index].stage == Stage::Output);
        Ok(Program {
            output_types: outputs.map(|it| it.body.ty.clone()).collect(),
            extensions,
            option_table,
            first_output: next_feature,
            reads,
            thresholds,
            remarks,
            pipeline: None,
            checked,
            parts,
            exported,
            shared,
        })
    })
}

fn parse(
    sources: &[Arc<Source>],
    env: &Environment<'_>,
    cursor: Option<Cursor>,
    found: &mut Vec<Diagnostic>,
) -> Module {
    let mut module = Module { cursor, ..Module::default() };
    syntax::parse(sources, &mut module, found);
    module.add_natives(env.natives, found);
    module
}

/// Runs `work` with a large stack. The passes recurse over trees whose depth limit is too high for a small one.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    const NEEDED: usize = if cfg!(debug_assertions) { 64 << 20 } else { 6 << 20 };
    stack::maybe_grow(NEEDED, 4 * NEEDED, work)
}

fn option_table(
    env: &Environment<'_>,
    options: &Options,
    constants: &mut Arc<Constants>,
) -> Result<OptionTable, Diagnostic> {
    let symbols = Arc::make_mut(constants);
    let mut option_table = OptionTable {
        listed: Vec::new(),
        positions: env
            .listed
            .iter()
            .enumerate()
            .map(|(position, (id, _))| (symbols.intern(id), position))
            .collect(),
        offered: options.offered.iter().map(|id| symbols.intern(id)).collect(),
        open: options.open,
        keys: symbols.keys(options.record.names()),
        keeps_other_keys: !options.record.fixed,
        id_key: symbols.text("id"),
    };
    let mut arena = Arena::default();
    for (id, data) in env.listed {
        arena.reset();
        let id = Arc::make_mut(constants).text(id);
        let option =
            option_table.candidate(&mut Heaps { constants, borrowed: &[], arena: &mut arena }, id, *data)?;
        option_table.listed.push(Candidate {
            record: Arc::make_mut(constants).adopt(option.record, arena.heap()),
            ..option
        });
    }
    Ok(option_table)
}

fn declaration_info(checked: &Checked, module: &Module) -> DeclarationInfo {
    let declaration = &module.declarations[checked.index];
    DeclarationInfo {
        keyword: declaration.stage.keyword(),
        name: declaration.name.text.clone(),
        description: declaration.description.clone(),
        span: declaration.name.span.clone(),
        source: declaration.source.clone(),
        is_per_option: checked.is_per_option(),
        reads: checked.reads.clone(),
        vetoes: checked.vetoes.clone(),
    }
}

fn interpreted_note(checked: &Checked, info: &DeclarationInfo) -> Option<Diagnostic> {
    let (what, span) = checked.foreign.as_ref()?;
    let message = format!("{} is interpreted, because it uses {what}", info.title());
    let hint = "the result is the same, but it takes many times as long as compiled code";
    Some(Diagnostic::note("interpreted", message).at(span).with_hint(hint))
}

/// Adds a declaration to the list for its stage. A part of a counter has no list of its own, so it is returned.
/// `place` is where a feature or a counter keeps its value.
fn install(
    declared: Declared,
    stage: Stage,
    place: Option<Input>,
    extensions: &mut Extensions,
) -> Option<Declared> {
    let reads_graph = declared.info.reads.overlaps(&["graph"]);
    match (stage, place) {
        (Stage::CounterPart, _) => return Some(declared),
        (Stage::Feature | Stage::Counter, Some(Input::Slot(slot))) => {
            extensions.features.push((slot, declared))
        }
        (Stage::Feature | Stage::Counter, Some(Input::OptionFeature(row))) => {
            extensions.option_features.push((row, declared))
        }
        (Stage::Const | Stage::Feature | Stage::Counter, _) => {}
        (Stage::Require, _) => extensions.requires.push(declared),
        (Stage::Offer, _) => extensions.offers.push(declared),
        (Stage::Scorer, _) => extensions.scorers.push(declared),
        (Stage::Rule, _) => extensions.rules.push(declared),
        (Stage::Confidence, _) => extensions.confidence = Some(declared),
        (Stage::Review, _) => extensions.reviews.push(declared),
        (Stage::Output, _) => extensions.outputs.push(declared),
        (Stage::Reward, _) => extensions.rewards.push(declared),
        (Stage::Measure, _) => extensions.measures.push(declared),
        (Stage::Alert, _) if reads_graph => extensions.graph_alerts.push(declared),
        (Stage::Alert, _) => extensions.alerts.push(declared),
        (Stage::Invariant, _) if reads_graph => extensions.graph_invariants.push(declared),
        (Stage::Invariant, _) => extensions.invariants.push(declared),
        (Stage::Action, _) => extensions.actions.push(declared),
    }
    None
}
