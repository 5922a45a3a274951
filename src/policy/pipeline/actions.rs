//! Applies an observation to a graph by running a policy's actions.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::evaluation::Evaluation;
use super::recording::Recording;
use super::rewards::AlertResult;
use crate::data::document::{self, Node, Path};
use crate::data::schema::report;
use crate::data::value::{Value, View};
use crate::diagnostic::table::printable;
use crate::diagnostic::{Diagnostic, Error};
use crate::graph::{self, Graph};
use crate::lang::runtime::{Declared, slot};
use crate::policy::{BrokenInvariant, Decision, Event, Policy, State};

/// The fields of `graph`, in the order of their names.
pub(in crate::policy) const GRAPH_FIELDS: [&str; 3] = ["new_period", "observations", "time"];

/// What an observation did to a graph. `Display` renders it for a person; it serializes as `graph apply --json`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GraphUpdate {
    /// The observation's time, in Unix seconds.
    pub time: Option<f64>,
    /// How many edges had decayed away by then.
    pub expired: usize,
    pub(crate) actions: Vec<FiredAction>,
    /// The alerts that were raised or cleared.
    pub alerts: Vec<Event>,
}

/// An action whose condition held.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FiredAction {
    pub action: String,
    /// Its `because`, or else its description.
    pub why: String,
    /// The action's condition, with its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    pub changes: Vec<graph::Event>,
    #[serde(skip)]
    actor: usize,
}

impl fmt::Display for GraphUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |indent: usize, text: String| {
            writeln!(f, "{:indent$}{}", "", printable(text.trim_end_matches([':', ' '])))
        };
        if self.expired > 0 {
            line(2, format!("{} decayed away", crate::diagnostic::count(self.expired, "edge")))?;
        }
        for action in self.actions.iter().filter(|action| !action.changes.is_empty()) {
            line(2, format!("{}: {}", action.action, action.why))?;
            action.condition.iter().try_for_each(|condition| line(4, format!("when {condition}")))?;
            action.changes.iter().try_for_each(|change| line(4, change.to_string()))?;
        }
        self.alerts.iter().try_for_each(|alert| {
            let texts: Vec<&str> =
                [&alert.reason, &alert.advice].into_iter().filter_map(Option::as_deref).collect();
            line(2, format!("alert {} {}: {}", alert.name, alert.event, texts.join("; ")))
        })
    }
}

/// Applies observations to graphs. Reused, it allocates only for what it reports.
pub(crate) struct Observer {
    pub policy: Policy,
    /// Whether to record the values in each fired condition, which takes far longer than the rest.
    pub gives_conditions: bool,
    /// Whether to refuse a time that is far from the graph's. Test cases start from an empty graph, so they may skip
    /// years.
    pub checks_gaps: bool,
    time: Path,
    state: State,
    decision: Decision,
}

impl Policy {
    pub(crate) fn graph_settings(&self) -> &graph::Settings {
        graph::Settings::of(&self.0.constants)
    }

    /// The actions, and the alerts about the graph.
    pub(crate) fn observing(&self) -> impl Iterator<Item = &crate::lang::runtime::DeclarationInfo> {
        let extensions = &self.0.program.extensions;
        extensions.actions.iter().chain(&extensions.graph_alerts).map(|it| &it.info)
    }

    pub(crate) fn observation_type(&self) -> Result<&crate::data::schema::Type, Diagnostic> {
        self.observation().map(|schema| &schema.ty)
    }

    pub(crate) fn observation(&self) -> Result<&crate::data::schema::Schema, Diagnostic> {
        self.0.observation.as_ref().ok_or_else(|| {
            Diagnostic::error("schema", format!("the policy `{}` takes no observations", self.name()))
                .with_hint("give their schema under `observation`, and `action`s in its rules")
        })
    }
}

impl Observer {
    pub fn new(policy: &Policy) -> Self {
        let (time, state) = (document::pointer_path(&policy.graph_settings().time), State::blank(0.0));
        Self {
            policy: policy.clone(),
            gives_conditions: false,
            checks_gaps: false,
            time,
            state,
            decision: Decision::default(),
        }
    }

    /// Applies one observation. `text` is its JSON, if available. `node` is called only without `text`, or to position
    /// an error.
    ///
    /// After an error the graph is as it was.
    pub fn apply(
        &mut self,
        graph: &mut Arc<Graph>,
        text: Option<&str>,
        node: impl Fn() -> Result<Node, Diagnostic>,
    ) -> Result<GraphUpdate, Error> {
        let (schema, heap) = (self.policy.observation()?, Arc::make_mut(&mut self.state.heaps[0]));
        heap.clear();
        let observation = match text.and_then(|text| schema.read_text(text, heap)) {
            Some(observation) => observation,
            None => {
                let node = node()?;
                schema
                    .read(node.json(), heap)
                    .map_err(|violations| report(violations, "the observation", &node))?
            }
        };
        let view = View { borrowed: &self.state.heaps, ..self.policy.0.constants.view() };
        let time = self.time.iter().try_fold(observation, |map, key| view.field(map, key));
        let checked = |time| {
            let time = view.time(time)?;
            if self.checks_gaps { graph.check_time(time).map(|()| time) } else { Ok(time) }
        };
        let time = match time.map(checked).transpose() {
            Ok(time) => time.or(graph.ledger.time),
            Err(cause) => return Err(node()?.descendant(&self.time).error("schema", cause).into()),
        };
        Ok(graph.atomically(|graph| self.act(graph, observation, time))?)
    }

    fn act(
        &mut self,
        graph: &mut Arc<Graph>,
        observation: Value,
        time: Option<f64>,
    ) -> Result<GraphUpdate, Diagnostic> {
        let (policy, owned) = (self.policy.clone(), Arc::make_mut(graph));
        let is_new_period = time.is_some_and(|time| owned.close_period(time));
        let expired = time.map_or(0, |time| owned.advance(time));
        self.state.time = time.unwrap_or_default();
        let actions = &policy.0.program.extensions.actions;
        let mut fired = self.run(actions, graph, (observation, is_new_period))?;

        let owned = Arc::make_mut(graph);
        for (actor, change) in self.decision.eval.changes.drain(..) {
            let Some(action) = fired.iter_mut().find(|action| action.actor == actor) else {
                continue;
            };
            let applied = owned.apply(change, time, &mut action.changes);
            applied.map_err(|cause| actions[actor].info.annotate(Diagnostic::error("graph", cause)))?;
        }
        owned.ledger.observations += 1;
        let alerts = if is_new_period { self.alerts(graph)? } else { Vec::new() };
        Ok(GraphUpdate { time, expired, actions: fired, alerts })
    }

    /// Runs the alerts that read `graph`, and returns an event for each that is raised or cleared.
    pub fn alerts(&mut self, graph: &mut Arc<Graph>) -> Result<Vec<Event>, Diagnostic> {
        let policy = self.policy.clone();
        let alerts = &policy.0.program.extensions.graph_alerts;
        self.state.time = graph.ledger.time.unwrap_or_default();
        self.run(alerts, graph, (Value::Unit, false))?;
        let raised = &mut Arc::make_mut(graph).ledger.raised;
        let event = |result: AlertResult| {
            let has_changed =
                if result.holds { raised.insert(result.name.clone()) } else { raised.remove(&result.name) };
            has_changed.then(|| Event::new(if result.holds { "raised" } else { "cleared" }, &result, None))
        };
        Ok(AlertResult::all(alerts, &self.decision).into_iter().filter_map(event).collect())
    }

    /// The invariants that a graph breaks.
    pub fn broken_invariants(&mut self, graph: &Arc<Graph>) -> Vec<BrokenInvariant> {
        self.state.time = graph.ledger.time.unwrap_or_default();
        self.with_graph(graph, (Value::Unit, false), None, |evaluation| {
            evaluation.broken_invariants(&evaluation.policy.program.extensions.graph_invariants)
        })
    }

    /// Runs `work` in an evaluation in which rules can read `graph` and `observation`.
    fn with_graph<T>(
        &mut self,
        graph: &Arc<Graph>,
        (observation, is_new_period): (Value, bool),
        recording: Option<&mut Recording>,
        work: impl FnOnce(&mut Evaluation<'_>) -> T,
    ) -> T {
        let (heap, ledger) = (Arc::make_mut(&mut self.state.heaps[0]), &graph.ledger);
        let fields = [
            Value::Bool(is_new_period),
            Value::Int(ledger.observations as i64),
            ledger.time.map_or(Value::Unit, Value::Float),
        ];
        let map = Value::Map(heap.add_map(self.policy.0.graph_keys, &fields));
        heap.attach(map, graph.clone());
        let mut evaluation = Evaluation::new(&self.policy.0, &self.state, &mut self.decision, recording);
        evaluation.begin();
        evaluation.frame.slots[slot::OBSERVATION] = observation;
        evaluation.frame.slots[slot::GRAPH] = map;
        let result = work(&mut evaluation);
        Arc::make_mut(&mut self.state.heaps[0]).detach();
        result
    }

    /// Runs rules on the graph, and returns those that fired.
    fn run(
        &mut self,
        rules: &[Declared],
        graph: &Arc<Graph>,
        observed: (Value, bool),
    ) -> Result<Vec<FiredAction>, Diagnostic> {
        let mut recording = Recording::default();
        self.with_graph(graph, observed, self.gives_conditions.then_some(&mut recording), |evaluation| {
            rules.iter().enumerate().try_for_each(|(actor, rule)| evaluation.apply(actor, rule, 0..1))
        })?;

        let action = |actor: usize| {
            let (info, reasons) = (&rules[actor].info, self.decision.eval.reasons.iter());
            let reasons: Vec<String> =
                reasons.filter(|it| it.actor == actor).map(|it| self.decision.text(it).to_string()).collect();
            FiredAction {
                action: info.name.clone(),
                why: if reasons.is_empty() { info.description.clone() } else { reasons.join("; ") },
                condition: recording
                    .conditions
                    .iter()
                    .find(|trace| trace.actor == actor)
                    .and_then(|it| it.clause.clone()),
                changes: Vec::new(),
                actor,
            }
        };
        Ok(self.decision.fired_actors().map(action).collect())
    }
}
