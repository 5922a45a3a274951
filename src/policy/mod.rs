//! A loaded policy, and the calls that make decisions with it.

mod assessment;
mod build;
mod decision;
mod definition;
mod explanation;
mod explore;
mod fallback;
mod file;
mod flips;
mod host;
mod invariants;
mod loader;
mod memory;
mod observer;
mod obstacles;
mod params;
mod pipeline;
mod plugins;
mod ranking;
mod recipe;
mod schedule;
mod sources;
mod state;
mod telling;
mod tunable;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value as Json;

pub use self::assessment::Event;
pub(crate) use self::assessment::{Assessment, Phase, Signal};
pub use self::decision::{Decision, Ranked};
pub(crate) use self::definition::{Adjustments, Definition, Overlay};
pub use self::explanation::Explanation;
use self::explore::Explore;
use self::file::{Combine, Select};
pub use self::flips::Flip;
pub use self::host::HostScorer;
pub(crate) use self::invariants::Breach;
pub use self::loader::Loader;
pub(crate) use self::memory::{
    Figure, Included, JournalSettings, OnFailure, Remembering, Target, View, reads_any,
};
pub use self::observer::Applied;
pub(crate) use self::observer::Observer;
use self::params::Params;
pub(crate) use self::recipe::Recipe;
use self::schedule::Schedule;
pub use self::state::State;
pub(crate) use self::tunable::Tunable;
#[cfg(feature = "cli")]
pub(crate) use self::{
    decision::DecisionJson, definition::LATEST_FORMAT, explanation::ExplanationJson, file::PolicyFile,
};
use crate::diagnostic::{Diagnostic, Error};
use crate::document::{Document, Files};
use crate::extension::{About, Reads};
use crate::history::Layout;
use crate::script::Program;
use crate::types::Schema;
use crate::value::{Constants, Value};

/// A checked and compiled policy. Load it once, and share it: it is `Send + Sync`, and cheap to clone.
#[derive(Clone)]
pub struct Policy(Arc<Loaded>);

struct Loaded {
    definition: Definition,
    /// The same files, still joined to their folder, to read the baseline from.
    disk: Files,
    adjustments: Adjustments,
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
    remembering: Remembering,
    views: Vec<View>,
    layout: Layout,
    /// What the declarations of each phase read.
    reads: [Reads; 3],
    params: Params,
    option_data: Vec<Json>,
    program: Program,
    /// One for each scorer.
    weights: Vec<f64>,
    rules: Schedule,
    reviews: Schedule,
    combine: Combine,
    select: Select,
    /// The position of a listed option.
    on_error: Option<usize>,
    explore: Option<Explore>,
    tunables: Vec<Tunable>,
}

impl Loaded {
    /// Scorers, rules and reviews, in the order that numbers them as actors on the board.
    fn actors(&self) -> impl Iterator<Item = &About> {
        let extensions = &self.program.extensions;
        let rules = extensions.rules.iter().chain(&extensions.reviews).map(|rule| &rule.about);
        extensions.scorers.iter().map(|scorer| &scorer.about).chain(rules)
    }

    fn actor(&self, number: usize) -> &About {
        let extensions = &self.program.extensions;
        match number.checked_sub(extensions.scorers.len()) {
            None => &extensions.scorers[number].about,
            Some(rule) => {
                &extensions
                    .rules
                    .get(rule)
                    .unwrap_or_else(|| &extensions.reviews[rule - extensions.rules.len()])
                    .about
            }
        }
    }
}

impl Policy {
    /// Loads the policy file at `path`, in its default profile. [`Loader`] offers more.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Loader::new(path).load()
    }

    /// The `name` in the policy file.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The `format` in the policy file.
    pub(crate) fn format(&self) -> u32 {
        self.0.definition.format()
    }

    /// The same policy with `params` laid over its own. No file is read.
    pub fn with_params(&self, params: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        self.rebuilt(Some(Overlay::Params(Document::from_json("params", to_json(params)?).into())))
    }

    fn rebuilt(&self, overlay: Option<Overlay>) -> Result<Self, Error> {
        let mut adjustments = self.0.adjustments.clone();
        adjustments.overlays.extend(overlay);
        let mut policy = self.0.definition.clone().build(&adjustments)?;
        if let Some(loaded) = Arc::get_mut(&mut policy.0) {
            loaded.disk = self.0.disk.clone();
        }
        Ok(policy)
    }

    /// Decides for a state, at the present time.
    pub fn decide(&self, state: &(impl Serialize + ?Sized)) -> Result<Decision, Error> {
        let mut decision = Decision::default();
        self.decide_into(&self.prepare(state)?, &mut decision)?;
        Ok(decision)
    }

    /// Decides for a prepared state, in the memory of an earlier decision. It soon stops allocating.
    ///
    /// After an error, `decision` is empty.
    pub fn decide_into(&self, state: &State, decision: &mut Decision) -> Result<(), Error> {
        Ok(pipeline::decide(&self.0, state, decision, None)?)
    }

    /// Decides for a prepared state, and records every step.
    pub fn explain(&self, state: &State) -> Result<Explanation, Error> {
        Ok(Explanation::record(&self.0, state, true)?)
    }

    /// An explanation with its steps, but without the conditions' values, which take far longer.
    pub(crate) fn trace(&self, state: &State) -> Result<Explanation, Diagnostic> {
        Explanation::record(&self.0, state, false)
    }

    pub(crate) fn explores(&self) -> bool {
        self.0.explore.is_some()
    }

    pub(crate) fn remembering(&self) -> &Remembering {
        &self.0.remembering
    }

    pub(crate) fn views(&self) -> &[View] {
        &self.0.views
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn reads(&self, phase: Phase) -> &Reads {
        &self.0.reads[phase as usize]
    }

    /// Every declaration that runs in a decision.
    pub(crate) fn deciding(&self) -> impl Iterator<Item = &About> {
        self.0.program.extensions.deciding()
    }

    pub(crate) fn alerts(&self) -> impl Iterator<Item = &About> {
        let extensions = &self.0.program.extensions;
        extensions.alerts.iter().chain(&extensions.graph_alerts).map(|alert| &alert.about)
    }

    /// With every overlay.
    pub(crate) fn params(&self) -> &Json {
        self.0.params.json()
    }

    pub(crate) fn description(&self) -> Option<&str> {
        self.0.definition.root.json()["description"].as_str()
    }

    /// By their keys in the policy file.
    pub(crate) fn schemas(&self) -> [(&str, Option<&Json>); 3] {
        let [outcome, observation] =
            [&self.0.outcome, &self.0.observation].map(|it| it.as_ref().map(Schema::json));
        [("state", Some(self.0.state.json())), ("outcome", outcome), ("observation", observation)]
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.0.profile.as_deref()
    }

    /// The scorers, rules and reviews.
    pub(crate) fn actors(&self) -> impl Iterator<Item = &About> {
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
