//! The history of a log that is being read. It is kept in memory up to a bound, and beyond that in a temporary
//! file, so memory stays flat however many sessions there are.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use crate::data::document::JsonRef;
use crate::data::document::json::to_text;
use crate::data::value::Heap;
use crate::diagnostic::Diagnostic;
use crate::engine::replay::Logged;
use crate::engine::store::{self, Store, Stored};
use crate::engine::{History, HistoryKey, Policies, Reader, Views, WindowId};
use crate::policy::history::{Cutoff, Entry, Window};
use crate::policy::{HistoryView, Phase, Policy};

/// Past this many entries in memory, they are all moved to the file.
const MOST_HELD: usize = 60_000;

pub(super) struct LogHistory {
    policies: Policies,
    /// Whether the policies read history.
    is_needed: bool,
    /// The views whose entries are kept, each with the most entries that any policy reads of it.
    kept: Vec<HistoryView>,
    /// By the key of a view, such as that of one session.
    recent: HashMap<String, Recent>,
    /// The sum of the sizes in `recent`.
    held: usize,
    most_held: usize,
    /// Under each key, the earlier entries as lines of JSON. `None` until memory has filled up once.
    file: Option<Box<dyn Store>>,
    epoch: u64,
    last_sequence: Option<u64>,
    /// It stands for each view that isn't read.
    empty: Arc<Heap>,
}

/// What memory holds for one key.
#[derive(Default)]
struct Recent {
    /// The latest entries that aren't in the file.
    entries: VecDeque<Arc<Entry>>,
    /// The number of entries that are worth keeping.
    bound: usize,
    windows: Vec<(WindowId, Window)>,
}

impl Recent {
    /// The windows share their entries with `entries`, so those count once.
    fn size(&self) -> usize {
        1 + self.windows.iter().map(|(_, window)| window.len()).sum::<usize>().max(self.entries.len())
    }
}

/// Returns the last `count` lines that the file has under a key, each with its line break.
fn last_lines(file: &mut Option<Box<dyn Store>>, key: &str, count: usize) -> Stored<String> {
    let Some(file) = file.as_mut().filter(|_| count > 0) else { return Ok(String::new()) };
    let mut lines = file.get(key)?.unwrap_or_default();
    let start = memchr::memrchr_iter(b'\n', lines.as_bytes()).nth(count).map_or(0, |end| end + 1);
    lines.drain(..start);
    Ok(lines)
}

impl LogHistory {
    /// Keeps the views that the policies read in one phase.
    pub fn new(policies: Policies, phase: Phase) -> Self {
        let views = || policies.all().flat_map(Policy::all_views);
        let kept = |view: &HistoryView| {
            let is_alike =
                |it: &&HistoryView| it.field == view.field && (it.field.is_some() || it.name == view.name);
            let read = views().filter(is_alike).filter(|it| it.is_read[phase as usize]);
            Some(HistoryView { bound: read.map(|it| it.bound).max()?, ..view.clone() })
        };
        Self {
            is_needed: policies.read_history(phase),
            kept: views().filter_map(kept).collect(),
            policies,
            recent: HashMap::default(),
            held: 0,
            most_held: MOST_HELD,
            file: None,
            epoch: 0,
            last_sequence: None,
            empty: Arc::default(),
        }
    }

    /// Reads the line at index `number`. If the policy reads history, lines must come in order of `sequence`.
    pub fn next_line<'a>(&mut self, line: JsonRef<'a>, number: usize) -> Result<Logged<'a>, Diagnostic> {
        let logged = Logged::new(line, number);
        if self.is_needed && self.last_sequence.is_some_and(|last| logged.sequence <= last) {
            return Err(Diagnostic::error("schema", "its `sequence` isn't after that of the record before")
                .with_hint("history needs one store's log, in order"));
        }
        self.last_sequence = Some(logged.sequence);
        Ok(logged)
    }

    /// The distinct keys that an entry is kept under, each with its bound.
    fn keys(&self, key: HistoryKey<'_>) -> Vec<(String, usize)> {
        let mut keys = Vec::<(String, usize)>::new();
        for (key, bound) in self.kept.iter().filter_map(|view| Some((key.for_view(view)?, view.bound))) {
            if keys.iter().all(|(known, _)| *known != key) {
                keys.push((key, bound));
            }
        }
        keys
    }

    /// Adds an entry, which is made only if a view will show it.
    pub fn add(&mut self, key: HistoryKey<'_>, entry: impl FnOnce() -> Entry) -> Stored {
        if self.held > self.most_held {
            self.move_to_file()?;
        }
        let keys = self.keys(key);
        if keys.is_empty() {
            return Ok(());
        }
        let entry = Arc::new(entry());
        for (key, bound) in keys {
            let recent = self.recent.entry(key).or_insert_with(|| {
                self.held += 1;
                Recent::default()
            });
            self.held -= recent.size();
            recent.bound = bound;
            recent.entries.push_back(Arc::clone(&entry));
            if recent.entries.len() > bound {
                recent.entries.pop_front();
            }
            recent.windows.iter_mut().for_each(|(_, window)| window.push(&entry));
            self.held += recent.size();
        }
        Ok(())
    }

    /// Replaces the entry that was added last, which has gained its rewards.
    pub fn update(&mut self, entry: Entry) {
        let entry = Arc::new(entry);
        for (key, _) in self.keys((&*entry).into()) {
            let Some(Recent { entries, windows, .. }) = self.recent.get_mut(&key) else { continue };
            entries.back_mut().into_iter().for_each(|last| *last = Arc::clone(&entry));
            windows.iter_mut().for_each(|(_, window)| window.update(&entry));
        }
    }

    fn move_to_file(&mut self) -> Stored {
        let mut all: Vec<_> = self.recent.drain().filter(|(_, recent)| !recent.entries.is_empty()).collect();
        // Keys that are written in order share pages.
        all.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        self.held = 0;
        for (key, Recent { entries, bound, .. }) in all {
            let mut lines = last_lines(&mut self.file, &key, bound - entries.len())?;
            for entry in entries {
                // An entry's state is as the log wrote it, where a line break can only be white space.
                lines.extend(to_text(&*entry).split('\n').chain(["\n"]));
            }
            let file = match &mut self.file {
                Some(file) => file,
                none => {
                    let file = none.insert(store::temporary()?);
                    file.begin()?;
                    file
                }
            };
            file.put(&key, Some(&lines))?;
        }
        Ok(())
    }

    fn start_epoch(&mut self, epoch: u64) {
        self.recent.values_mut().for_each(|recent| recent.windows.clear());
        (self.epoch, self.held) = (epoch, self.recent.values().map(Recent::size).sum());
    }
}

impl History for LogHistory {
    fn policies(&self) -> &Policies {
        &self.policies
    }

    /// A log is read in order, so a cutoff is never before the last entry that was added.
    fn own_views(
        &mut self,
        Reader { id: reader, policy, path, phase }: Reader<'_>,
        key: HistoryKey<'_>,
        cutoff: Cutoff,
        pending: Option<&Arc<Entry>>,
    ) -> Stored<Views> {
        if self.epoch != cutoff.epoch {
            self.start_epoch(cutoff.epoch);
        }
        let mut views = Views::default();
        for (position, view) in policy.views().iter().enumerate() {
            let Some(key) = view.is_read[phase as usize].then(|| key.for_view(view)).flatten() else {
                views.heaps.push(Arc::clone(&self.empty));
                continue;
            };
            let recent = match self.recent.get_mut(&key) {
                Some(recent) => recent,
                None => {
                    self.held += 1;
                    self.recent.entry(key.clone()).or_default()
                }
            };
            let found = recent.windows.iter().position(|(id, _)| *id == (reader, position));
            let found = found.unwrap_or(recent.windows.len());
            if found == recent.windows.len() {
                let earlier =
                    last_lines(&mut self.file, &key, view.bound.saturating_sub(recent.entries.len()))?;
                let earlier = earlier.lines().map(store::parse).collect::<Stored<Vec<Arc<Entry>>>>()?;
                let after = if key.is_empty() { cutoff.epoch } else { 0 };
                let mut window = Window::new(position, view.bound, []).within(path);
                let entries = earlier.iter().chain(&recent.entries).filter(|entry| entry.sequence > after);
                entries.for_each(|entry| window.push(entry));
                self.held -= recent.size();
                recent.windows.push(((reader, position), window));
                self.held += recent.size();
            }
            views.add(&mut recent.windows[found].1, policy, cutoff, pending);
        }
        Ok(views)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::data::document::FlatJson;
    use crate::engine::replay::restore_logged;
    use crate::policy::{Decision, Loader, State};

    const POLICY: &str = "{format: 2, name: demo, options: [a], rules: [rules.rhai], history: {session: 3, all: 5}, \
        state: {type: object, properties: {n: {type: integer}}, required: [n]}}";
    const RULES: &str =
        "output seen = [history.session.map(|it| it.state.n), history.all.map(|it| it.state.n)];";

    #[test]
    fn history_is_the_same_however_often_it_moves_to_the_file() {
        let policy = Loader::from_sources("policy.yaml", [("policy.yaml", POLICY), ("rules.rhai", RULES)])
            .load()
            .unwrap();
        for most_held in [0, 12, MOST_HELD] {
            let mut history =
                LogHistory { most_held, ..LogHistory::new(Policies::primary_only(&policy), Phase::Decision) };
            let (mut random, mut sessions) = (fastrand::Rng::with_seed(1), Vec::new());
            let (mut state, mut decision) = (State::blank(0.0), Decision::default());
            for n in 1..300 {
                let (session, epoch) = (random.u8(..8), (n - 1) / 40 * 40);
                let line = json!({"sequence": n, "epoch": epoch, "session": session, "choice": "a", "state": {"n": n}});
                let (text, mut values) = (format!("{line:#}"), FlatJson::default());
                let root = values.parse(&text).unwrap();
                let parsed = values.parsed(root, &text);
                let logged = history.next_line((&parsed).into(), n).unwrap();
                restore_logged(&logged, 1, &mut history, &mut state).unwrap();
                policy.decide_into(&state, &mut decision).unwrap();
                history.add(logged.key(), || Entry::from_line(logged.line, n)).unwrap();

                let own = Vec::from_iter((1..n).filter(|earlier| sessions[earlier - 1] == session));
                let all = Vec::from_iter(n.saturating_sub(5).max(epoch + 1)..n);
                let decision: Json = serde_json::to_value(&decision).unwrap();
                assert_eq!(decision["outputs"]["seen"], json!([own[own.len().saturating_sub(3)..], all]));
                sessions.push(session);
            }
            assert_eq!(history.file.is_some(), most_held < MOST_HELD);
        }
    }
}
