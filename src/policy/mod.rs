//! A loaded policy, and the calls that make decisions with it.

mod config;
pub(crate) mod counters;
mod explain;
pub(crate) mod history;
mod inner;
mod learner;
pub(crate) mod learning;
mod load;
mod options;
mod pipeline;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde_json::Value as Json;

use self::config::explore::Explore;
#[cfg(feature = "cli")]
pub(crate) use self::config::file::PolicyFile;
use self::config::file::{Combine, Select};
pub(crate) use self::config::journal::{
    Figure, HistoryView, Included, JournalConfig, JournalSettings, OnFailure, Phase, Target, reads_any,
};
pub(crate) use self::config::tunable::Tunable;
pub(crate) use self::explain::annotations::Annotation;
pub use self::explain::explanation::Explanation;
pub use self::explain::flips::Flip;
#[cfg(feature = "cli")]
pub(crate) use self::explain::json::ExplanationJson;
use self::history::Layout;
pub(crate) use self::load::bundle::Bundle;
pub(crate) use self::load::bundle_file::BundleFile;
#[cfg(feature = "cli")]
pub(crate) use self::load::definition::LATEST_FORMAT;
pub(crate) use self::load::definition::{Definition, Overlay, Overrides};
pub(crate) use self::load::draft::Draft;
pub(crate) use self::load::host::{Host, Libraries};
pub use self::load::host_scorer::HostScorer;
pub use self::load::loader::Loader;
use self::load::params::Params;
pub use self::pipeline::actions::GraphUpdate;
pub(crate) use self::pipeline::actions::Observer;
pub(crate) use self::pipeline::counting::{Earlier, Ran};
pub use self::pipeline::decision::{Decision, Ranked};
pub(crate) use self::pipeline::invariants::BrokenInvariant;
pub(crate) use self::pipeline::json::DecisionJson;
pub use self::pipeline::rewards::Event;
pub(crate) use self::pipeline::rewards::{AlertResult, Assessment};
pub(crate) use self::pipeline::state::Draw;
pub use self::pipeline::state::State;
use crate::data::document::Files;
use crate::data::schema::{Schema, Type};
use crate::data::value::{Constants, Value};
use crate::data::world::World;
use crate::diagnostic::{Diagnostic, Error, Span};
use crate::lang::runtime::{DeclarationInfo, Reads};
use crate::lang::{Backend, Program};

/// A checked and compiled policy. Load it once, and share it: it is `Send + Sync`, and cheap to clone.
#[derive(Clone)]
pub struct Policy(Arc<Loaded>);

/// The contents of a [`Policy`].
struct Loaded {
    definition: Definition,
    /// The definition's files, but still able to read from their folder, as loading the baseline needs.
    live_files: Files,
    overrides: Overrides,
    name: String,
    profile: Option<String>,
    constants: Arc<Constants>,
    state: Schema,
    state_fields: usize,
    state_fingerprint: u64,
    outcome: Option<Schema>,
    observation: Option<Schema>,
    /// The keys of the map that actions see as `graph`.
    graph_keys: Value,
    views: Vec<HistoryView>,
    layout: Layout,
    /// What the declarations of each phase read.
    reads: [Reads; 3],
    params: Params,
    listed: Vec<ListedOption>,
    /// Each file that an option names as its `policy`, with the first place that names it.
    named_files: BTreeMap<String, Span>,
    /// The policies that options ask, by the position of the option.
    inner: BTreeMap<usize, Policy>,
    /// The views of history that the inner policies have, at any depth.
    inner_views: Vec<HistoryView>,
    /// Whether a state keeps its JSON, as it must if an inner policy has another state schema.
    keeps_state_json: bool,
    json_pieces: OnceLock<pipeline::json::JsonPieces>,
    program: Program,
    /// The weight of each scorer.
    weights: Vec<f64>,
    combine: Combine,
    select: Select,
    /// How many options a decision lists.
    top: Option<usize>,
    /// The position of the `on_error` option among the listed options.
    on_error: Option<usize>,
    explore: Option<Explore>,
    learner: Option<learner::Learner>,
    tunables: Vec<Tunable>,
    memory_counters: Arc<Mutex<counters::MemoryCounters>>,
}

struct ListedOption {
    id: String,
    /// Its other fields.
    data: Json,
}

impl ListedOption {
    /// The file that an option's data names as its `policy`. Any other value of that field is ordinary data.
    fn named_file(data: &Json) -> Option<&str> {
        let file = data.get("policy")?.as_str()?;
        [".yaml", ".yml", ".json"].iter().any(|ending| file.ends_with(ending)).then_some(file)
    }
}

impl Loaded {
    /// The scorers, rules and reviews. A declaration's position in this order is its actor number.
    fn actors(&self) -> impl Iterator<Item = &DeclarationInfo> {
        let extensions = &self.program.extensions;
        let rules = extensions.rules.iter().chain(&extensions.reviews).map(|rule| &rule.info);
        extensions.scorers.iter().map(|scorer| &scorer.info).chain(rules)
    }

    /// The actor number of the `learned` step, which follows those of all the declarations.
    fn learned_actor(&self) -> usize {
        let extensions = &self.program.extensions;
        extensions.scorers.len() + extensions.rules.len() + extensions.reviews.len()
    }

    fn actor(&self, number: usize) -> &DeclarationInfo {
        if let Some(learner) = self.learner.as_ref().filter(|_| number == self.learned_actor()) {
            return &learner.info;
        }
        let extensions = &self.program.extensions;
        match number.checked_sub(extensions.scorers.len()) {
            None => &extensions.scorers[number].info,
            Some(rule) => {
                &extensions
                    .rules
                    .get(rule)
                    .unwrap_or_else(|| &extensions.reviews[rule - extensions.rules.len()])
                    .info
            }
        }
    }
}

impl Policy {
    /// The `name` in the policy file.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What runs its decisions at present. Under [`Backend::Auto`] that changes from bytecode to native code.
    pub fn backend(&self) -> Backend {
        match &self.0.program.pipeline {
            Some(pipeline) if pipeline.is_native() => Backend::Native,
            Some(_) => Backend::Bytecode,
            None => Backend::Rhai,
        }
    }

    /// Starts compiling to native code now, for a policy that is sure to make many decisions.
    pub(crate) fn compile_soon(&self) {
        self.0.program.pipeline.iter().for_each(|pipeline| pipeline.compile_soon(self.world()));
        self.0.inner.values().for_each(Self::compile_soon);
    }

    /// The optimised IR of a whole decision, as text. `None` on Rhai's interpreter.
    pub(crate) fn print_ir(&self) -> Option<String> {
        self.0.program.print_ir(&self.0.state.ty, self.0.constants.view())
    }

    /// The bytecode of a whole decision, as text. `None` on Rhai's interpreter.
    pub(crate) fn print_bytecode(&self) -> Option<String> {
        Some(self.0.program.pipeline.as_ref()?.print_bytecode(self.0.constants.view()))
    }

    /// The `format` in the policy file.
    pub(crate) fn format(&self) -> u32 {
        self.0.definition.format()
    }

    /// Decides for a state, at the present time.
    pub fn decide(&self, state: &(impl Serialize + ?Sized)) -> Result<Decision, Error> {
        let mut decision = Decision::default();
        self.decide_into(&self.prepare(state)?, &mut decision)?;
        Ok(decision)
    }

    /// Decides for a prepared state, reusing the buffers of `decision`. It soon stops allocating.
    ///
    /// After an error, `decision` is empty. Any counters are kept in the policy's own memory, which its clones
    /// share. A [`Journal`](crate::Journal) keeps them in a store, and replaces their estimates with outcomes.
    #[inline]
    pub fn decide_into(&self, state: &State, decision: &mut Decision) -> Result<(), Error> {
        if state.counters.is_none() && !self.counters().is_empty() {
            return Ok(self.decide_counting(state, decision)?);
        }
        Ok(self.decide_reading(state, decision, None)?)
    }

    /// Decides for a prepared state, and records every step. It reads counters, but adds nothing to them.
    pub fn explain(&self, state: &State) -> Result<Explanation, Error> {
        Ok(Explanation::record(&self.0, self.with_memory_counters(state).as_ref().unwrap_or(state), true)?)
    }

    /// Like [`Self::explain`], but after a fault it returns what ran until then, with an empty decision.
    pub(crate) fn explain_attempt(&self, state: &State) -> Explanation {
        Explanation::attempt(&self.0, state, true).0
    }

    /// Like [`Self::explain`], but without the values of conditions, which take far longer to record.
    pub(crate) fn trace(&self, state: &State) -> Result<Explanation, Diagnostic> {
        Explanation::record(&self.0, state, false)
    }

    pub(crate) fn world(&self) -> &dyn World {
        &*self.0.definition.host.world
    }

    /// A random number with 53 bits, which JSON readers that have only floats can hold.
    pub(crate) fn random_seed(&self) -> u64 {
        self.world().random_seed() >> 11
    }

    /// Whether it, or a policy inside it, needs a seed.
    #[inline]
    pub(crate) fn explores(&self) -> bool {
        self.0.explore.is_some()
            || self.0.live_learner().is_some()
            || self.is_nesting() && self.0.inner.values().any(Self::explores)
    }

    pub(crate) fn journal_config(&self) -> &JournalConfig {
        &self.0.definition.file.journal_config
    }

    pub(crate) fn views(&self) -> &[HistoryView] {
        &self.0.views
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn reads(&self, phase: Phase) -> &Reads {
        &self.0.reads[phase as usize]
    }

    /// Every declaration that runs in a decision.
    pub(crate) fn deciding(&self) -> impl Iterator<Item = &DeclarationInfo> {
        self.0.program.extensions.deciding()
    }

    pub(crate) fn alerts(&self) -> impl Iterator<Item = &DeclarationInfo> {
        let extensions = &self.0.program.extensions;
        extensions.alerts.iter().chain(&extensions.graph_alerts).map(|alert| &alert.info)
    }

    /// The params, with the profile and every overlay applied.
    pub(crate) fn params(&self) -> &Json {
        self.0.params.json()
    }

    pub(crate) fn description(&self) -> Option<&str> {
        self.0.definition.file.settings.description.as_deref()
    }

    /// The policy's schemas, each with its key in the policy file.
    pub(crate) fn schemas(&self) -> [(&str, Option<&Json>); 3] {
        let [outcome, observation] =
            [&self.0.outcome, &self.0.observation].map(|it| it.as_ref().map(Schema::json));
        [("state", Some(self.0.state.json())), ("outcome", outcome), ("observation", observation)]
    }

    /// Each output with its type. Under `on_error`, an output that faults is null.
    pub(crate) fn output_types(&self) -> impl Iterator<Item = (&DeclarationInfo, Type)> {
        let program = &self.0.program;
        program.extensions.outputs.iter().zip(&program.output_types).map(|(output, ty)| {
            (&output.info, if self.0.on_error.is_some() { ty.clone().optional() } else { ty.clone() })
        })
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.0.profile.as_deref()
    }

    /// The scorers, rules and reviews.
    pub(crate) fn actors(&self) -> impl Iterator<Item = &DeclarationInfo> {
        self.0.actors()
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("name", &self.0.name)
            .field("format", &self.format())
            .field("profile", &self.0.profile)
            .finish_non_exhaustive()
    }
}

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Json, Diagnostic> {
    serde_json::to_value(value)
        .map_err(|error| Diagnostic::error("syntax", format!("this has no JSON form: {error}")))
}
