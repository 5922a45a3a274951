//! The rule language: rule files are parsed, checked, folded, and then compiled or interpreted.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | Parses source into syntax trees. |
//! | `check` | Checks types, and lowers the trees to the IR. It calls `backend` to evaluate each `const`. |
//! | `ir` | Defines the typed IR, and folds its constants. |
//! | `backend` | Makes each declaration runnable, with `compile` or `interpret`. |
//! | `compile` | Compiles the IR to a tape of steps and to closures. |
//! | `interpret` | Runs a syntax tree on Rhai's engine. |
//! | `ops`, `builtins` | Implement the operators and the functions, for all the stages. |
//! | `runtime` | Defines the interface through which the pipeline runs the result. |

mod backend;
mod builtins;
mod check;
mod compile;
mod interpret;
mod ir;
mod ops;
pub(crate) mod runtime;
mod syntax;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use self::backend::{Backend, Build};
use self::check::{Checker, Options, history_bounds};
use self::ir::Checked;
use self::ir::thresholds::Thresholds;
use self::runtime::{
    Counter, DeclarationInfo, Declared, Extensions, Formula, Input, Native, OptionTable, Reads, ScoredOption,
};
use self::syntax::{CounterSyntax, Module, Stage};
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
    pub interpret: bool,
}

impl Environment<'_> {
    /// The number of state fields that have their own slots, which is 0 unless the state has a fixed layout.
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

/// A policy's rule files, ready to run.
pub(crate) struct Program {
    pub extensions: Extensions,
    pub option_table: Arc<OptionTable>,
    pub slots: usize,
    /// Every path that any declaration reads.
    pub reads: Reads,
    /// One entry for each declaration, except rewards, measures and alerts.
    pub thresholds: Vec<Thresholds>,
    /// Warnings, and a note for each declaration that had to be interpreted.
    pub remarks: Vec<Diagnostic>,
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
        let (mut module, mut found) = (Module::default(), Vec::new());
        syntax::parse(sources, &mut module, &mut found);
        module.add_natives(env.natives, &mut found);
        let module = Arc::new(module);
        let mut checker = Checker::new(&module, env, constants);
        let options = checker.check_all();
        let periods: Vec<_> = module.counters.iter().map(|counter| checker.check_counter(counter)).collect();
        let Checker { diagnostics, mut checked, inputs, layout, .. } = checker;
        found.extend(diagnostics);

        let option_table = Arc::new(option_table(env, &options, constants)?);
        found.extend(history_bounds::check(&checked, (&module, &inputs), (env, &option_table), constants));
        let is_bool_feature = |it: &&Checked| {
            module.declarations[it.index].stage == Stage::Feature
                && it.body.ty == Type::Bool
                && it.foreign.is_none()
        };
        let bool_features =
            Arc::new(checked.iter().filter(is_bool_feature).map(|it| (it.index, it.body.clone())).collect());
        let backend = Backend {
            module,
            inputs: Arc::new(inputs),
            option_table,
            bool_features,
            layout,
            interprets_all: env.interpret,
        };
        checked.sort_by_key(|it| Reverse(backend.module.declarations[it.index].priority));
        let (mut extensions, mut reads, mut thresholds) =
            (Extensions::default(), Reads::default(), Vec::new());
        let mut counter_parts = HashMap::new();
        for declaration in checked.iter().filter(|it| it.is_sound) {
            let mut build = Build { constants, diagnostics: &mut found, comparisons: Vec::new() };
            counter_parts.extend(install(declaration, &backend, &mut build, &mut extensions));
            let (written, comparisons) = (&backend.module.declarations[declaration.index], build.comparisons);
            if !written.stage.follows_outcome() {
                let feature = (written.stage == Stage::Feature).then(|| written.name.text.clone());
                thresholds.push(Thresholds::new(
                    comparisons,
                    feature,
                    &declaration.reads,
                    (env.state, constants.view()),
                ));
            }
            reads.extend(&declaration.reads);
        }
        let found = found.into_iter().map(|it| it.under_format(env.format));
        let (errors, remarks): (Vec<_>, Vec<_>) = found.partition(Diagnostic::is_error);
        Error::unless_empty(errors)?;
        let assemble = |(syntax, period): (&CounterSyntax, Option<Period>)| {
            let find = |index: &usize| checked.iter().find(|it| it.index == *index);
            let (key, mut part) = (find(&syntax.key)?, |at: &usize| counter_parts.remove(at));
            Some(Counter {
                info: declaration_info(key, &backend.module),
                period: period?,
                key_parts: syntax.key_parts.iter().map(&mut part).collect::<Option<_>>()?,
                key_kinds: syntax.key_parts.iter().filter_map(find).map(|it| it.body.ty.kinds()).collect(),
                key_is_list: syntax.key_is_list,
                reported: syntax.reported.as_ref().and_then(&mut part),
                amount: part(&syntax.amount)?,
            })
        };
        extensions.counters = backend.module.counters.iter().zip(periods).filter_map(assemble).collect();
        backend::join_features(&mut extensions);
        let slots = layout.first_local
            + compile::SLOTS_PER_LOCAL * checked.iter().map(|it| it.locals).max().unwrap_or(0);
        Ok(Program { extensions, option_table: backend.option_table, slots, reads, thresholds, remarks })
    })
}

/// Runs `work` with a large stack. The passes recurse over trees whose depth limit is too high for a small one.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    const NEEDED: usize = if cfg!(debug_assertions) { 64 << 20 } else { 6 << 20 };
    stacker::maybe_grow(NEEDED, 4 * NEEDED, work)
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
        option_table.listed.push(ScoredOption {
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

/// Builds a declaration's code, and adds it to the list for its stage. A part of a counter has no list
/// of its own, so it is returned with its index.
fn install(
    checked: &Checked,
    backend: &Backend,
    build: &mut Build<'_>,
    extensions: &mut Extensions,
) -> Option<(usize, Declared<dyn Formula>)> {
    let declaration = &backend.module.declarations[checked.index];
    let info = declaration_info(checked, &backend.module);
    if let Some((what, span)) = checked.foreign.as_ref().filter(|_| declaration.stage != Stage::Const) {
        let message = format!("{} is interpreted, because it uses {what}", info.title());
        let hint = "the result is the same, but it takes many times as long as compiled code";
        build.diagnostics.push(Diagnostic::note("interpreted", message).at(span).with_hint(hint));
    }
    match declaration.stage {
        Stage::Const => {}
        Stage::Require => extensions.requires.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::CounterPart => {
            return Some((checked.index, Declared { info, code: backend.formula(checked, build) }));
        }
        Stage::Feature | Stage::Counter => {
            let input = backend.inputs.get(&format!("{}s.{}", info.keyword, info.name));
            let feature = Declared { info, code: backend.formula(checked, build) };
            match input {
                Some(Input::Slot(slot)) => extensions.features.push((*slot, feature)),
                Some(Input::OptionFeature(row)) => extensions.option_features.push((*row, feature)),
                _ => {}
            }
        }
        Stage::Offer => extensions.offers.push(Declared { info, code: backend.formula(checked, build) }),
        Stage::Scorer => extensions.scorers.push(Declared { info, code: backend.scorer(checked, build) }),
        Stage::Rule => extensions.rules.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::Confidence => {
            extensions.confidence = Some(Declared { info, code: backend.formula(checked, build) })
        }
        Stage::Review => extensions.reviews.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::Reward => extensions.rewards.push(Declared { info, code: backend.formula(checked, build) }),
        Stage::Measure => extensions.measures.push(Declared { info, code: backend.formula(checked, build) }),
        Stage::Alert if info.reads.overlaps(&["graph"]) => {
            extensions.graph_alerts.push(Declared { info, code: backend.rule(checked, build) })
        }
        Stage::Invariant if info.reads.overlaps(&["graph"]) => {
            extensions.graph_invariants.push(Declared { info, code: backend.rule(checked, build) })
        }
        Stage::Invariant => extensions.invariants.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::Action => extensions.actions.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::Alert => extensions.alerts.push(Declared { info, code: backend.rule(checked, build) }),
        Stage::Output => extensions.outputs.push(Declared { info, code: backend.formula(checked, build) }),
    }
    None
}
