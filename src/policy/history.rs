//! Earlier decisions as rules see them: bounded windows in memory, with no I/O.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};

use crate::data::schema::Lenient;
use crate::data::time::read_time;
use crate::data::value::{Constants, Heap, Space, Value};
use crate::lang::runtime::OptionTable;

/// The part of a log's line that history needs.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub sequence: u64,
    pub session: Option<String>,
    pub time: f64,
    pub state: Option<Box<RawValue>>,
    pub choice: Option<String>,
    pub option: Option<Box<RawValue>>,
    pub confidence: Option<f64>,
    pub outcome: Option<Box<RawValue>>,
    /// The option that ran in place of the choice.
    pub used: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
    pub outcome_sequence: u64,
}

impl Entry {
    /// From a line of any log. Without sequence numbers, each outcome is taken to follow its decision at once.
    pub fn from_line(line: &Json, number: usize) -> Self {
        let raw =
            |key: &str| Some(&line[key]).filter(|it| !it.is_null()).and_then(|it| to_raw_value(it).ok());
        let sequence = line["sequence"].as_u64().unwrap_or(2 * number as u64);
        Self {
            sequence,
            session: label(&line["session"]),
            time: time_of(line).unwrap_or_default(),
            state: raw("state"),
            choice: label(&line["choice"]),
            option: raw("option"),
            confidence: line["confidence"].as_f64(),
            outcome: raw("outcome"),
            used: label(&line["used"]),
            reward: line["reward"].as_f64(),
            outcome_sequence: line["outcome_sequence"].as_u64().unwrap_or(sequence.saturating_add(1)),
        }
    }
}

/// In Unix seconds, whether the line gives those or a date; 0 if it gives none.
pub(crate) fn time_of(line: &Json) -> Result<f64, String> {
    match &line["time"] {
        Json::Null => Ok(0.0),
        time => time.as_f64().map_or_else(|| read_time(None, label(time).unwrap_or_default().trim()), Ok),
    }
}

/// A name as text, whether it was written as text or as a number.
pub(crate) fn label(name: &Json) -> Option<String> {
    (!name.is_null()).then(|| name.as_str().map_or_else(|| name.to_string(), str::to_owned))
}

/// How one policy lays entries out.
#[derive(Debug)]
pub(crate) struct Layout {
    pub keys: Value,
    pub state: Lenient,
    pub outcome: Lenient,
    pub option_table: Arc<OptionTable>,
    /// Options then have no one type, and are dynamic in history.
    pub has_offers: bool,
    pub constants: Arc<Constants>,
}

impl Layout {
    /// The id and the record of the option that ran. `None` if this policy has no such option.
    pub fn option(&self, entry: &Entry, knows_outcome: bool, heap: &mut Heap) -> Option<(Value, Value)> {
        let used = entry.used.as_ref().filter(|_| knows_outcome);
        let Some(id) = used.or(entry.choice.as_ref()) else { return Some((Value::Unit, Value::Unit)) };
        let position = self.constants.symbol(id).and_then(|id| self.option_table.positions.get(&id));
        let listed = position.map(|position| self.option_table.listed[*position]);
        if !self.has_offers {
            return listed.map(|option| (option.id, option.record));
        }
        let data = entry
            .option
            .as_deref()
            .filter(|_| used.is_none())
            .and_then(|it| Lenient::ANY.read(Some(it), heap));
        Some((Value::Text(heap.add_text(id)), data.or(listed.map(|it| it.record)).unwrap_or(Value::Missing)))
    }

    /// `None` for an entry from another version of the policy that this one's types can't hold.
    fn entry(&self, entry: &Entry, knows_outcome: bool, heap: &mut Heap) -> Option<Value> {
        let (choice, option) = self.option(entry, knows_outcome, heap)?;
        let number = |number: Option<f64>| number.map_or(Value::Unit, Value::Float);
        let outcome = entry
            .outcome
            .as_deref()
            .filter(|_| knows_outcome)
            .and_then(|it| self.outcome.read(Some(it), heap));
        let fields = [
            choice,
            number(entry.confidence),
            option,
            outcome.unwrap_or_default(),
            number(entry.reward.filter(|_| knows_outcome)),
            // A log may have no states; only a rule that reads one then fails.
            entry.state.as_deref().map_or(Some(Value::Missing), |it| self.state.read(Some(it), heap))?,
            Value::Float(entry.time),
        ];
        Some(Value::Map(heap.add_map(self.keys, &fields)))
    }
}

/// A point in the one sequence that decisions and outcomes share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cutoff {
    /// `history.all` starts after this: the last rollback or resumption.
    pub epoch: u64,
    /// Decisions up to and including this are seen.
    pub decisions: u64,
    /// And so are outcomes up to this.
    pub outcomes: u64,
}

/// The latest entries of one view. Each is laid out once, and again only when its outcome comes.
pub(crate) struct Window {
    bound: usize,
    held: VecDeque<Held>,
    heap: Arc<Heap>,
    /// The heap's size when it last held no garbage.
    live_size: usize,
}

struct Held {
    entry: Arc<Entry>,
    /// Whether the outcome was known, and the value.
    laid_out: Option<(bool, Option<Value>)>,
}

impl Window {
    /// For the view at this position among a policy's.
    pub fn new(view: usize, bound: usize, entries: impl IntoIterator<Item = Entry>) -> Self {
        let heap = Arc::new(Heap::new(Space::lent(1 + view as u8)));
        let mut window = Self { bound, held: VecDeque::new(), heap, live_size: 0 };
        entries.into_iter().for_each(|entry| window.push(&Arc::new(entry)));
        window
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn push(&mut self, entry: &Arc<Entry>) {
        self.held.push_back(Held { entry: Arc::clone(entry), laid_out: None });
        if self.held.len() > self.bound {
            self.held.pop_front();
        }
    }

    /// Replaces the entry with the same sequence number, if it is here.
    pub fn update(&mut self, entry: &Arc<Entry>) {
        if let Ok(position) = self.held.binary_search_by_key(&entry.sequence, |held| held.entry.sequence) {
            self.held[position] = Held { entry: Arc::clone(entry), laid_out: None };
        }
    }

    /// Whether it holds all that a window which ends at this decision would.
    pub fn covers(&self, sequence: u64) -> bool {
        self.held.len() < self.bound || self.held.back().is_none_or(|last| last.entry.sequence <= sequence)
    }

    pub fn oldest(&self) -> Option<u64> {
        self.held.front().map(|held| held.entry.sequence)
    }

    /// A heap whose root is the array of the entries that could be seen at a moment.
    pub fn heap(&mut self, layout: &Layout, cutoff: Cutoff) -> Arc<Heap> {
        let heap = Arc::make_mut(&mut self.heap);
        let starts_afresh = heap.size() > 4 * self.live_size + 4096;
        if starts_afresh {
            heap.clear();
        }
        let mut values = Vec::with_capacity(self.held.len());
        for held in &mut self.held {
            let knows_outcome =
                held.entry.outcome.is_some() && held.entry.outcome_sequence <= cutoff.outcomes;
            if starts_afresh || held.laid_out.is_none_or(|(knew, _)| knew != knows_outcome) {
                held.laid_out = Some((knows_outcome, layout.entry(&held.entry, knows_outcome, heap)));
            }
            values.extend(
                held.laid_out
                    .and_then(|(_, value)| value)
                    .filter(|_| held.entry.sequence <= cutoff.decisions),
            );
        }
        heap.root = Value::Array(heap.add_items(&values));
        if starts_afresh {
            self.live_size = heap.size();
        }
        Arc::clone(&self.heap)
    }
}
