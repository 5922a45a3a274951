//! The agent's loop: decide, run the action, charge its cost, apply its effects and record the outcome.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::metrics::{Figures, Transition, discount};
use super::state::{AgentState, Budget, Context, GraphFigures, Identity, Item, Layers, Progress, total};
use super::task::STOP;
use super::{Agent, Effects, Episode, Failure, Grades, Step, Task, reference};
use crate::context::{Memories, Memory, Query};
use crate::diagnostic::{Diagnostic, Error, suggest};
use crate::engine::system::now;
use crate::engine::{DecisionRecord, RequestContext};

impl Agent {
    /// Works on a query until the policy stops or a budget runs out. After each step, `watch` is called with
    /// the step and the resulting state.
    ///
    /// A failed action is recorded as a step, and the run goes on. An error means that the policy, the store
    /// or the query's embedding failed.
    pub fn run(&mut self, query: &Query, watch: impl FnMut(&Step, &AgentState)) -> Result<Episode, Error> {
        self.run_against(query, &[], watch)
    }

    /// Like [`Self::run`], and grades the answer against these right answers. A judge sees them too, but the model
    /// that answers doesn't.
    pub fn run_against(
        &mut self,
        query: &Query,
        references: &[&str],
        mut watch: impl FnMut(&Step, &AgentState),
    ) -> Result<Episode, Error> {
        if !references.iter().all(|it| reference::has_words(it)) {
            return Err(Diagnostic::error("schema", "a reference answer has no words to compare with").into());
        }
        let (query, mut state) = (self.embedded(query)?, self.start(query));
        let (mut steps, mut metrics) = (Vec::<Step>::new(), Figures::default());
        let ended = loop {
            if !state.is_valid() {
                break "a budget is exhausted";
            }
            let request = RequestContext {
                session: Some(state.identity.session.clone()),
                time: Some(state.identity.time),
                ..RequestContext::default()
            };
            let record = self.journal.decide(&state, &request)?;
            let (Some(action), Some(option)) = (record.decision.choice(), record.decision.option()) else {
                break "no action is eligible";
            };
            let estimate = Budget::deserialize(&option["estimate"]).map_err(|error| {
                Diagnostic::error("schema", format!("the option `{action}` needs an `estimate` with `tokens`, `usd`, `latency_ms` and `calls`: {error}"))
            })?;
            if !state.budget.affords(&estimate) {
                break "the policy chose an action that it can't afford";
            }
            let step = self.step(&record, (action, &option, estimate), (&query, references), &mut state)?;
            let (reward, quality) =
                (step.reward.unwrap_or(0.0), step.terms.get("quality").and_then(Json::as_f64).unwrap_or(0.0));
            let transition = Transition {
                action: step.action.clone(),
                earlier: steps.len(),
                reward,
                quality,
                cost: step.cost,
            };
            metrics.add(&transition, discount(self.journal.policy().params()));
            watch(&step, &state);
            steps.push(step);
            if action == STOP {
                break "the policy stopped";
            }
        };
        let context = state.context.items.iter().filter_map(|item| item.memory.clone()).collect();
        Ok(Episode {
            context,
            tokens: state.context.tokens,
            steps,
            answer: state.progress.answer.clone(),
            ended,
            metrics,
            state,
        })
    }

    /// Returns the query with an embedding, if it lacks one and both an embedder and embedded memories exist.
    fn embedded(&self, query: &Query) -> Result<Query, Error> {
        let mut query = query.clone();
        if let (None, Some((endpoint, model)), Some(_)) =
            (&query.embedding, &self.embedder, self.memories.dimensions())
        {
            query.embedding = endpoint.embed(model, &[&query.text])?.pop();
        }
        // An unusable embedding is the caller's mistake, so it fails the run before any step is taken.
        self.memories.check(&Memory { embedding: query.embedding.clone(), ..Memory::new("", "") })?;
        Ok(query)
    }

    fn start(&self, query: &Query) -> AgentState {
        let (time, scope) = (self.time.unwrap_or_else(now), self.scope.clone());
        let session =
            self.session.clone().unwrap_or_else(|| format!("run-{}-{:.6}", std::process::id(), now()));
        AgentState {
            identity: Identity {
                tenant: scope.tenant,
                project: scope.project,
                session,
                time,
                query: query.text.clone(),
                last_action: None,
            },
            context: Context::default(),
            memory: Layers::of(&self.memories, &Context::default(), time),
            budget: self.budget,
            graph: GraphFigures::of(&self.knowledge.graph),
            progress: Progress {
                has_model: self.has_model,
                has_router: self.router.is_some(),
                ..Progress::default()
            },
        }
    }

    /// Runs the chosen action, charges it to the budget, and records its outcome in the journal.
    fn step(
        &mut self,
        record: &DecisionRecord,
        (action, option, estimate): (&str, &Json, Budget),
        (query, references): (&Query, &[&str]),
        state: &mut AgentState,
    ) -> Result<Step, Error> {
        let handler = self.handlers.get(action).ok_or_else(|| {
            let hint = suggest(action, self.handlers.keys().map(String::as_str));
            Diagnostic::error("unknown-option", format!("the policy chose `{action}`, which has no handler"))
                .with_optional_hint(hint)
        })?;
        let (started, before) =
            (Instant::now(), (state.context.tokens, state.graph.nodes + state.graph.edges));
        let task = Task {
            state,
            option,
            memories: &self.memories,
            query,
            estimate,
            graph: &self.knowledge.graph,
            model: self.model.as_ref(),
            router: self.router.as_ref(),
            deadline: Duration::try_from_secs_f64(state.budget.latency_ms / 1e3)
                .ok()
                .and_then(|left| started.checked_add(left)),
            charged: Cell::default(),
        };
        let (effects, mut cost) = (handler.run(&task), task.charged.get());
        let answers = effects.as_ref().is_ok_and(|effects| effects.answer.is_some());
        let applied = effects.and_then(|effects| self.apply(effects, state, &mut cost));
        (cost.calls, cost.latency_ms) = (cost.calls.max(1), started.elapsed().as_secs_f64() * 1e3);
        state.budget = state.budget.less(&cost);
        state.identity.time += cost.latency_ms / 1e3;
        state.identity.last_action = Some(action.to_owned());
        state.progress.tried.push(action.to_owned());

        let error = applied.as_ref().err().map(|failure| {
            failure.downcast_ref::<Error>().map_or_else(|| failure.to_string(), Error::one_line)
        });
        let mut outcome = applied.unwrap_or_else(|_| json!({"failed": true}));
        crate::data::document::overlay(&mut outcome, &json!(cost));
        outcome["saved_share"] =
            (before.0.saturating_sub(state.context.tokens) as f64 / before.0.max(1) as f64).into();
        outcome["growth"] = ((state.graph.nodes + state.graph.edges) as i64 - before.1 as i64).into();
        let grades = self.grade(action, state, references, answers && error.is_none())?;
        outcome["feedback"] = grades.as_ref().and_then(Grades::quality).into();
        if let Some(grades) = &grades {
            outcome["grades"] = json!(grades);
        }
        if action == STOP && self.knowledge.graph.ledger.time.is_some() {
            outcome["graph_converged"] = self.knowledge.convergence().converged.into();
        }
        let recorded = record
            .id
            .as_ref()
            .map(|id| self.journal.record(id, &outcome, None))
            .transpose()?
            .unwrap_or_default();
        let (step, why) = (state.progress.tried.len(), why(record, action));
        Ok(Step {
            step,
            action: action.to_owned(),
            why,
            estimate,
            cost,
            reward: recorded.reward,
            terms: recorded.terms,
            grades,
            error,
            id: record.id.clone(),
        })
    }

    /// Grades the step that led to `state`. Only the caller grades one that gave no answer.
    fn grade(
        &self,
        action: &str,
        state: &AgentState,
        references: &[&str],
        has_answered: bool,
    ) -> Result<Option<Grades>, Diagnostic> {
        let caller = self.feedback.as_ref().and_then(|score| score(action, state));
        // JSON would turn these into null, which reads as no feedback.
        if let Some(score) = caller.filter(|score| !score.is_finite()) {
            return Err(Diagnostic::error(
                "schema",
                format!("the feedback on `{action}` is {score}, not a score"),
            ));
        }
        Ok(if has_answered {
            Some(Grades::of_answer(state, caller, self.judge.as_ref(), references))
        } else {
            caller.map(|_| Grades { caller, ..Grades::default() })
        })
    }

    /// Applies an action's effects and returns its outcome. Everything that can fail happens before `state`
    /// changes.
    fn apply(
        &mut self,
        effects: Effects,
        state: &mut AgentState,
        cost: &mut Budget,
    ) -> Result<Json, Failure> {
        let Effects { context, found, mut memories, answer, scores, changes, selection } = effects;
        let mut items = context.unwrap_or_else(|| state.context.items.clone());
        let held = items.len();
        for item in found {
            let is_new = item.memory.is_none() || items.iter().all(|other| other.memory != item.memory);
            items.extend(is_new.then_some(item));
        }
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        if !items.iter().flat_map(|item| [&item.importance, &item.relevance]).chain(&scores).all(is_share) {
            return Err("an importance, a relevance or a score isn't between 0 and 1".into());
        }
        let (found, stored) = (&items[held..], memories.len());
        self.embed_new(&mut memories)?;
        if !changes.is_empty() {
            self.knowledge
                .transaction(|knowledge| {
                    let applied = knowledge.graph.atomically(|graph| {
                        let graph = Arc::make_mut(graph);
                        changes
                            .into_iter()
                            .try_for_each(|change| graph.apply(change, graph.ledger.time, &mut Vec::new()))
                    });
                    applied.map_err(|cause| Diagnostic::error("graph", cause))
                })
                .map_err(Error::from)?;
            state.graph = GraphFigures::of(&self.knowledge.graph);
        }
        self.remember(memories, found).map_err(Error::from)?;

        let outcome = json!({
            "found": found.len(),
            "relevance": found.iter().map(|item| item.relevance).sum::<f64>() / found.len().max(1) as f64 + 0.0,
            "stored": stored,
            "scores": scores,
            "written_chars": answer.as_ref().map(|text| text.trim().chars().count()),
            "selection": selection.map(|it| json!({
                "relevance": it.relevance,
                "retention": it.retention,
                "relevance_per_token": it.relevance_per_token,
                "benefit": it.benefit,
                "size": it.size,
            })),
        });
        cost.tokens = cost.tokens.saturating_add(total(found));
        state.context = Context { tokens: total(&items), items };
        state.progress.answer = answer.or(state.progress.answer.take());
        state.memory = Layers::of(&self.memories, &state.context, state.identity.time);
        Ok(outcome)
    }

    /// Embeds the new or rewritten memories that lack an embedding, and validates all of them.
    fn embed_new(&self, changed: &mut [Memory]) -> Result<(), Error> {
        if let Some((endpoint, model)) =
            self.embedder.as_ref().filter(|_| self.memories.dimensions().is_some())
        {
            let is_new = |memory: &&mut Memory| {
                memory.embedding.is_none()
                    && self.memories.get(&memory.id).is_none_or(|old| old.content != memory.content)
            };
            let new: Vec<&mut Memory> = changed.iter_mut().filter(is_new).collect();
            let embeddings = endpoint
                .embed(model, &new.iter().map(|memory| memory.content.as_str()).collect::<Vec<_>>())?;
            new.into_iter()
                .zip(embeddings)
                .for_each(|(memory, embedding)| memory.embedding = Some(embedding));
        }
        let mut lengths = changed.iter().filter_map(|memory| memory.embedding.as_ref().map(Vec::len));
        if lengths.next().is_some_and(|first| lengths.any(|other| other != first)) {
            return Err(Diagnostic::error(
                "embedding",
                "the new memories' embeddings have different dimensions",
            )
            .into());
        }
        Ok(changed.iter().try_for_each(|memory| self.memories.check(memory))?)
    }

    /// Stores the changed memories, and increments the access count of each memory that was retrieved.
    fn remember(&mut self, changed: Vec<Memory>, found: &[Item]) -> Result<(), Diagnostic> {
        let is_idle = changed.is_empty() && found.is_empty();
        let change = |memories: &Memories| {
            let accessed =
                found.iter().filter_map(|item| memories.get(item.memory.as_deref()?)).map(|memory| {
                    let mut counted = memory.clone();
                    counted.metadata.insert(
                        "accesses".to_owned(),
                        (memory.metadata_number("accesses").unwrap_or(0.0) as u64).saturating_add(1).into(),
                    );
                    counted
                });
            accessed.chain(changed).collect::<Vec<_>>()
        };
        match self.memory_store.as_mut().filter(|_| !is_idle) {
            Some(store) => store.save(&mut self.memories, |memories| Ok(change(memories)))?,
            None => {
                for memory in change(&self.memories) {
                    self.memories.put(memory);
                }
            }
        }
        Ok(())
    }
}

/// Joins the decision's reasons, leaving out those that concern other options.
fn why(record: &DecisionRecord, action: &str) -> String {
    let json = json!(record.decision);
    let reasons = json["reasons"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["option"].is_null() || it["option"] == action);
    let texts: Vec<&str> = reasons.filter_map(|reason| reason["text"].as_str()).collect();
    if texts.is_empty() { "it scored highest".to_owned() } else { texts.join("; ") }
}
