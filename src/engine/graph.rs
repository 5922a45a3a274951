//! A graph that a policy keeps up: in memory, or in a store, to which only its changes are written.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::store::{Database, Store, Stored, damaged_at, read_json};
use crate::data::document::Document;
use crate::diagnostic::{Diagnostic, Error, Source};
use crate::graph::{Convergence, Graph, GraphLoader, GraphMeta, Settings, Statistics, Table, Walk};
use crate::policy::{GraphUpdate, Observer, Policy, to_json};

/// A knowledge graph, and the policy whose actions change it.
///
/// Any number of these, in any processes, may share one store. Each sees the others' changes when it next
/// applies an observation.
pub struct KnowledgeGraph {
    pub(crate) observer: Observer,
    pub(crate) graph: Arc<Graph>,
    /// How many records of each recent input have been applied, so that an import can be resumed.
    pub(crate) bookmarks: Vec<Bookmark>,
    store: Option<Box<dyn Store>>,
    name: String,
    /// The version of the stored graph that the one in memory equals. `None` if it must be read again.
    version: Option<u64>,
    /// Another policy maintains the graph, so the settings that are stored with it apply.
    is_shared: bool,
}

/// The tenant and the project that a graph or a set of memories in a store belongs to.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Scope {
    pub(crate) tenant: String,
    pub(crate) project: String,
}

impl Scope {
    /// For one project of one tenant. The default of each is `default`.
    pub fn new(tenant: impl Into<String>, project: impl Into<String>) -> Self {
        Self { tenant: tenant.into(), project: project.into() }
    }

    /// The name under which a store keeps something of this scope, such as its `graph`.
    pub(crate) fn name(&self, what: &str) -> String {
        format!("{what} {}", json!([self.tenant, self.project]))
    }
}

impl Default for Scope {
    fn default() -> Self {
        Self::new("default", "default")
    }
}

/// The records of an input that have been applied or refused.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Bookmark {
    /// The hash of the first record, which identifies the input.
    pub first: String,
    pub records: usize,
    pub hash: String,
}

/// What is stored of a graph beside its rows.
#[derive(Default, Deserialize, Serialize)]
struct Head {
    version: u64,
    ledger: GraphMeta,
    /// The settings that the graph was last written under, for a reader that has no policy.
    settings: Settings,
    bookmarks: Vec<Bookmark>,
}

fn head(store: &mut dyn Store, name: &str) -> Stored<Head> {
    read_json(store, name)
}

fn rows(store: &mut dyn Store, name: &str) -> Stored<GraphLoader> {
    let mut loading = GraphLoader::default();
    for table in [Table::Nodes, Table::Edges, Table::Snapshots] {
        store.each_part(name, table as u8, &mut |number, row| {
            let place = || format!("row {number} of table {} of `{name}`", table as u8);
            loading.take(table, number, row).map_err(|cause| damaged_at(place(), cause))
        })?;
    }
    Ok(loading)
}

/// Reads a stored graph, under the given settings or else those that it was written under.
pub(crate) fn stored_graph(
    store: &mut dyn Store,
    scope: &Scope,
    settings: Option<&Settings>,
) -> Stored<Graph> {
    let name = scope.name("graph");
    store.begin_reading()?;
    let read = head(store, &name).and_then(|head| {
        Ok(rows(store, &name)?.finish(head.ledger, settings.cloned().unwrap_or(head.settings)))
    });
    store.abandon();
    read
}

impl KnowledgeGraph {
    /// An empty graph that lasts only while this does.
    pub fn in_memory(policy: &Policy) -> Self {
        let graph = Arc::new(Graph::new(policy.graph_settings().clone()));
        let mut observer = Observer::new(policy);
        observer.checks_gaps = true;
        Self {
            observer,
            graph,
            bookmarks: Vec::new(),
            store: None,
            name: String::new(),
            version: None,
            is_shared: false,
        }
    }

    /// The graph in a store, which is made on first use: a SQLite file's path, or a `postgres://` URL.
    pub fn open(policy: &Policy, path: impl AsRef<Path>, scope: &Scope) -> Result<Self, Error> {
        Self::over(policy, &Database::new(path.as_ref()), scope)
    }

    pub(crate) fn over(policy: &Policy, database: &Database, scope: &Scope) -> Result<Self, Error> {
        Ok(Self::in_memory(policy).stored_in(database.connect()?, scope)?)
    }

    pub(crate) fn open_shared(policy: &Policy, store: Box<dyn Store>, scope: &Scope) -> Stored<Self> {
        Self { is_shared: true, ..Self::in_memory(policy) }.stored_in(store, scope)
    }

    fn stored_in(self, mut store: Box<dyn Store>, scope: &Scope) -> Stored<Self> {
        let mut knowledge = Self { name: scope.name("graph"), ..self };
        store.begin_reading()?;
        knowledge.catch_up(&mut *store)?;
        store.abandon();
        Ok(Self { store: Some(store), ..knowledge })
    }

    /// The same graph, whose changes are no longer stored.
    pub(crate) fn unstored(self) -> Self {
        Self { store: None, ..self }
    }

    /// Runs the policy's actions on an observation, and makes all their changes or none.
    ///
    /// An observation is refused if its time is further from the graph's than the policy's `graph.max_gap_days`.
    pub fn apply(&mut self, observation: &(impl Serialize + ?Sized)) -> Result<GraphUpdate, Error> {
        self.apply_json(&to_json(observation)?.to_string())
    }

    /// The same for an observation that is JSON text already.
    pub fn apply_json(&mut self, json: &str) -> Result<GraphUpdate, Error> {
        let node = || Ok(Document::parse_json(&Source::new("observation", json))?.into());
        self.transaction(|this| Ok(this.observer.apply(&mut this.graph, Some(json), node)))?
    }

    /// Figures about the graph. On a million edges they take seconds.
    pub fn statistics(&self) -> Statistics {
        self.graph.statistics()
    }

    /// The memories that a query leads to.
    pub fn walk(&self, query: &str) -> Walk {
        self.graph.walk(query, self.graph.settings.walk)
    }

    /// Whether the graph has settled, over all its snapshots.
    pub fn convergence(&self) -> Convergence {
        self.graph.convergence(usize::MAX)
    }

    fn catch_up(&mut self, store: &mut dyn Store) -> Stored {
        let head = head(store, &self.name)?;
        if self.version != Some(head.version) {
            // The old graph is dropped first, so that there are never two in memory.
            self.graph = Arc::default();
            let settings = if self.is_shared && head.version > 0 {
                head.settings
            } else {
                self.observer.policy.graph_settings().clone()
            };
            self.graph = Arc::new(rows(store, &self.name)?.finish(head.ledger, settings));
            (self.version, self.bookmarks) = (Some(head.version), head.bookmarks);
        }
        Ok(())
    }

    /// Stores all of `work` or none of it, with no other writer in between.
    pub(crate) fn transaction<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let Some(mut store) = self.store.take() else { return work(self) };
        let result = (store.begin().and_then(|()| self.catch_up(&mut *store)))
            .and_then(|()| work(self))
            .and_then(|done| self.save(&mut *store).map(|()| done));
        if result.is_err() {
            store.abandon();
            self.version = None;
        }
        self.store = Some(store);
        result
    }

    fn save(&mut self, store: &mut dyn Store) -> Stored {
        let (graph, version) = (Arc::make_mut(&mut self.graph), self.version.unwrap_or(0) + 1);
        graph.save(|table, number, row| store.put_part(&self.name, table as u8, number, row))?;
        let head = Head {
            version,
            ledger: graph.ledger.clone(),
            settings: graph.settings.clone(),
            bookmarks: self.bookmarks.clone(),
        };
        store.put(&self.name, Some(&json!(head).to_string()))?;
        self.version = Some(version);
        store.commit()
    }
}
