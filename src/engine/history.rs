//! A cache of a policy's history: windows of recent decisions in memory, over a store that has them all.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::deployment::{Policies, Role};
use super::store::{NewDecision, Range, Store, Stored, parse};
use crate::data::document::json;
use crate::data::value::Heap;
use crate::policy::history::{Cutoff, Entry, Window};
use crate::policy::{HistoryView, Phase, Policy, State};

/// Past this many entries the cache is emptied, and windows are read again as they are needed.
const MOST_CACHED: usize = 60_000;

/// The parts of a request that say which earlier decisions are in each view of its history.
#[derive(Clone, Copy)]
pub(crate) struct HistoryKey<'a> {
    pub session: Option<&'a str>,
    /// As JSON.
    pub state: Option<&'a str>,
}

impl<'a> From<&'a Entry> for HistoryKey<'a> {
    fn from(entry: &'a Entry) -> Self {
        Self { session: entry.session.as_deref(), state: entry.state.as_deref().map(|state| state.get()) }
    }
}

/// The key under which the store indexes a session's decisions.
pub(crate) fn session_key(session: &str) -> String {
    ["session=", session].concat()
}

impl HistoryKey<'_> {
    /// The store's index key for a view. It is empty for `all`, and `None` if the request lacks the
    /// session or the field that the view is keyed by.
    pub fn for_view(self, view: &HistoryView) -> Option<String> {
        match &view.field {
            None if view.is_all() => Some(String::new()),
            None => self.session.map(session_key),
            Some(field) => {
                let value = field.iter().try_fold(self.state?, |text, step| json::child(text, step));
                let value = value.or(view.default.as_deref())?;
                let value: Json = serde_json::from_str(value).ok().filter(|value: &Json| !value.is_null())?;
                Some(format!("/{}={value}", field.join("/")))
            }
        }
    }
}

/// One heap for each view of history, and the sequence number of the oldest decision in them.
#[derive(Clone, Default)]
pub(crate) struct Views {
    pub heaps: Vec<Arc<Heap>>,
    pub oldest: Option<u64>,
    /// The heaps of each inner policy that reads history, with the ids of the options that lead to it.
    inner: Vec<(Vec<String>, Vec<Arc<Heap>>)>,
}

impl Views {
    /// Gives a state these views, in place of any earlier ones.
    pub fn apply(self, state: &mut State) {
        state.set_history(self.heaps);
        self.inner.into_iter().for_each(|(path, heaps)| state.inner_mut(&path).set_history(heaps));
    }

    /// Adds the part of a window that is visible at `cutoff`, as the next view.
    pub fn add(
        &mut self,
        window: &mut Window,
        policy: &Policy,
        cutoff: Cutoff,
        pending: Option<&Arc<Entry>>,
    ) {
        pending.into_iter().for_each(|entry| window.update(entry));
        let oldest = window.oldest().filter(|sequence| *sequence <= cutoff.decisions);
        self.oldest = self.oldest.into_iter().chain(oldest).min();
        self.heaps.push(window.heap(policy.layout(), cutoff));
    }
}

/// Identifies a policy by its role, and by its position among the outermost policy and those inside that.
type ReaderId = (Role, usize);

/// The policy that a window is for, and the position of the view among that policy's. Policies can't
/// share windows, because each lays an entry out by its own schemas.
pub(crate) type WindowId = (ReaderId, usize);

/// A policy that reads history, which may be an inner one.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub id: ReaderId,
    pub policy: &'a Policy,
    /// The ids of the options that lead to it.
    pub path: &'a [&'a str],
    pub phase: Phase,
}

/// The earlier decisions of some policies, as those policies see them.
pub(crate) trait History {
    fn policies(&self) -> &Policies;

    /// The views that one policy reads, without those of the policies inside it.
    fn own_views(
        &mut self,
        reader: Reader<'_>,
        key: HistoryKey<'_>,
        cutoff: Cutoff,
        pending: Option<&Arc<Entry>>,
    ) -> Stored<Views>;

    /// The views that a policy, and those inside it, read in a phase. `pending` is an entry whose outcome isn't
    /// stored yet.
    fn views(
        &mut self,
        (role, phase): (Role, Phase),
        key: HistoryKey<'_>,
        cutoff: Cutoff,
        pending: Option<&Arc<Entry>>,
    ) -> Stored<Views> {
        let policy = &self.policies().get(role).clone();
        let mut views =
            self.own_views(Reader { id: (role, 0), policy, path: &[], phase }, key, cutoff, pending)?;
        let is_read = |policy: &Policy| policy.reads(phase).overlaps(&["history"]);
        if !policy.is_nesting() || !is_read(policy) {
            return Ok(views);
        }
        let all = policy.with_all_inner();
        for (position, (path, policy)) in all.iter().enumerate().skip(1).filter(|(_, it)| is_read(it.1)) {
            let inner =
                self.own_views(Reader { id: (role, position), policy, path, phase }, key, cutoff, pending)?;
            views.oldest = views.oldest.into_iter().chain(inner.oldest).min();
            views.inner.push((path.iter().map(|id| (*id).to_owned()).collect(), inner.heaps));
        }
        Ok(views)
    }
}

pub(crate) struct HistoryCache {
    pub store: Box<dyn Store>,
    pub policies: Policies,
    /// The name that the decisions are stored under.
    pub(super) name: String,
    /// By the store's index key.
    windows: HashMap<String, Vec<(WindowId, Window)>>,
    cached_entries: usize,
    epoch: u64,
    /// It stands for each view that isn't read.
    empty: Arc<Heap>,
}

impl HistoryCache {
    pub fn new(store: Box<dyn Store>, policies: Policies, name: &str) -> Self {
        let (name, windows) = (name.to_owned(), HashMap::new());
        Self { store, policies, name, windows, cached_entries: 0, epoch: 0, empty: Arc::default() }
    }

    /// Must be called whenever the store has changed other than through this cache.
    pub fn clear(&mut self) {
        self.windows.clear();
        self.cached_entries = 0;
    }

    /// Returns the policies that it had before.
    pub fn replace_policies(&mut self, policies: Policies) -> Policies {
        self.clear();
        std::mem::replace(&mut self.policies, policies)
    }

    /// Sorted, so the first is the empty key of `all`.
    pub(super) fn index_keys(&self, key: HistoryKey<'_>) -> Vec<String> {
        let views = self.policies.all().flat_map(Policy::all_views);
        let mut keys: Vec<String> = views.filter_map(|view| key.for_view(view)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Stores a line of the log, indexed under each of its views and under any `extra_key`.
    pub fn append(
        &mut self,
        (sequence, time): (u64, f64),
        key: HistoryKey<'_>,
        extra_key: Option<String>,
        line: &str,
    ) -> Stored {
        let mut keys = self.index_keys(key);
        keys.extend(extra_key);
        // The view `all` needs no index of its own.
        let new = NewDecision { sequence, policy: &self.name, time, keys: &keys[1..], decision: line };
        self.store.insert(&new)?;
        if keys.iter().any(|key| self.windows.contains_key(key)) {
            let entry = Arc::new(parse(line)?);
            for key in &keys {
                for (_, window) in self.windows.get_mut(key).into_iter().flatten() {
                    self.cached_entries -= window.len();
                    window.push(&entry);
                    self.cached_entries += window.len();
                }
            }
        }
        Ok(())
    }

    /// Replaces an entry, which has gained its outcome, in the windows that hold it.
    pub fn update(&mut self, entry: &Arc<Entry>) {
        for key in self.index_keys((&**entry).into()) {
            self.windows.get_mut(&key).into_iter().flatten().for_each(|(_, window)| window.update(entry));
        }
    }
}

impl History for HistoryCache {
    fn policies(&self) -> &Policies {
        &self.policies
    }

    fn own_views(
        &mut self,
        Reader { id: reader, policy, path, phase }: Reader<'_>,
        key: HistoryKey<'_>,
        cutoff: Cutoff,
        pending: Option<&Arc<Entry>>,
    ) -> Stored<Views> {
        if self.cached_entries > MOST_CACHED || self.epoch != cutoff.epoch {
            self.clear();
            self.epoch = cutoff.epoch;
        }
        let mut views = Views::default();
        for (position, view) in policy.views().iter().enumerate() {
            let Some(key) = view.is_read[phase as usize].then(|| key.for_view(view)).flatten() else {
                views.heaps.push(Arc::clone(&self.empty));
                continue;
            };
            let mut load = |through: u64| -> Stored<Window> {
                let (key, after) = if key.is_empty() { (None, cutoff.epoch) } else { (Some(&*key), 0) };
                let rows =
                    self.store.latest(&Range { policy: &self.name, key, after, through }, view.bound)?;
                let entries = rows.iter().map(|row| parse(&row.line)).collect::<Stored<Vec<_>>>()?;
                Ok(Window::new(position, view.bound, entries).within(path))
            };
            let windows = self.windows.entry(key.clone()).or_default();
            let found = windows.iter().position(|(id, _)| *id == (reader, position)).unwrap_or(windows.len());
            if found == windows.len() {
                windows.push(((reader, position), load(u64::MAX)?));
                self.cached_entries += 1 + windows[found].1.len();
            }
            // The cached window ends at the latest decision, so an earlier cutoff may need its own.
            let is_cached = windows[found].1.covers(cutoff.decisions);
            let mut earlier = (!is_cached).then(|| load(cutoff.decisions)).transpose()?;
            views.add(earlier.as_mut().unwrap_or(&mut windows[found].1), policy, cutoff, pending);
        }
        Ok(views)
    }
}
