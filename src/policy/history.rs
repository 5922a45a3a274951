//! Past decisions as rules see them: bounded windows in memory, with no I/O.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::counters::CounterValues;
use crate::data::document::JsonRef;
use crate::data::schema::MaskedReader;
use crate::data::time::read_time;
use crate::data::value::{Constants, Heap, Space, Value};
use crate::lang::runtime::OptionTable;

/// The fields of a logged decision that history needs.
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
    /// With `attempts`, this and `used` are those of the last one, and `reward` is their sum.
    pub outcome: Option<Box<RawValue>>,
    /// The option that ran in place of the choice.
    pub used: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
    pub outcome_sequence: u64,
    /// Empty unless the outcome was reported as attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// What the last outcome was before each amendment, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<Superseded>,
    #[serde(skip_serializing_if = "CounterValues::is_empty")]
    pub counters: CounterValues,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then: Option<Box<InnerChoice>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub then_rewards: Vec<Option<f64>>,
}

/// The fields of a decision under `then` that history needs.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct InnerChoice {
    choice: Option<String>,
    option: Option<Box<RawValue>>,
    confidence: Option<f64>,
    then: Option<Box<Self>>,
}

impl InnerChoice {
    /// Reads the `then` of a line, or of an inner decision.
    fn inside(outer: JsonRef<'_>) -> Option<Box<Self>> {
        let level = levels_of(outer).nth(1)?;
        Some(Box::new(Self {
            choice: level.at("choice").label().map(Cow::into_owned),
            option: level.get("option").filter(|it| !it.is_null()).and_then(JsonRef::to_raw),
            confidence: level.at("confidence").as_f64(),
            then: Self::inside(level),
        }))
    }
}

/// One option that was tried after a decision.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Attempt {
    pub option: String,
    pub outcome: Option<Box<RawValue>>,
    pub reward: Option<f64>,
}

/// An outcome that has been amended. Decisions from before the amendment must still see it in replay.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Superseded {
    /// The sequence number of the amendment.
    pub until: u64,
    pub outcome: Box<RawValue>,
    pub reward: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub then_rewards: Vec<Option<f64>>,
}

/// What one entry of a view of history shows: the option that was `used`, its outcome and its reward.
type Shown<'a> = (Option<&'a str>, Option<&'a RawValue>, Option<f64>);

impl Entry {
    /// Reads the line of a log at index `number`. Without sequence numbers, each outcome is taken to follow its
    /// decision at once.
    pub fn from_line<'a>(line: impl Into<JsonRef<'a>>, number: usize) -> Self {
        let line = line.into();
        let raw = |value: JsonRef<'_>| if value.is_null() { None } else { value.to_raw() };
        let label = |value: JsonRef<'_>| value.label().map(Cow::into_owned);
        let attempt = |written: JsonRef<'_>| {
            let (outcome, reward) =
                (written.get("outcome").and_then(JsonRef::to_raw), written.at("reward").as_f64());
            Some(Attempt { option: label(written.at("option"))?, outcome, reward })
        };
        let sequence = sequence_of(line, number);
        Self {
            sequence,
            session: label(line.at("session")),
            time: time_of(line).unwrap_or_default(),
            state: raw(line.at("state")),
            choice: label(line.at("choice")),
            option: raw(line.at("option")),
            confidence: line.at("confidence").as_f64(),
            outcome: raw(line.at("outcome")),
            used: label(line.at("used")),
            reward: line.at("reward").as_f64(),
            outcome_sequence: line.at("outcome_sequence").as_u64().unwrap_or(sequence.saturating_add(1)),
            attempts: Vec::new(),
            superseded: line
                .get("superseded")
                .and_then(|it| Vec::deserialize(&it.to_json()).ok())
                .unwrap_or_default(),
            counters: counters_of(line),
            then: InnerChoice::inside(line),
            then_rewards: line.at("then_rewards").items().map(JsonRef::as_f64).collect(),
        }
        .with_attempts(line.at("attempts").items().filter_map(attempt).collect())
    }

    /// The entry with these attempts, if there are any, in place of its outcome.
    pub fn with_attempts(self, attempts: Vec<Attempt>) -> Self {
        let Some(last) = attempts.last() else { return self };
        let used = Some(last.option.clone()).filter(|option| Some(option) != self.choice.as_ref());
        let reward = attempts.iter().filter_map(|attempt| attempt.reward).reduce(|sum, reward| sum + reward);
        Self { outcome: last.outcome.clone(), used, reward, attempts, ..self }
    }

    /// Its attempts. A plain outcome is one attempt.
    pub fn all_attempts(&self) -> Vec<Attempt> {
        let option = self.used.clone().or_else(|| self.choice.clone()).unwrap_or_default();
        let only = (self.attempts.is_empty() && self.outcome.is_some()).then(|| Attempt {
            option,
            outcome: self.outcome.clone(),
            reward: self.reward,
        });
        self.attempts.iter().cloned().chain(only).collect()
    }

    /// The decision under `then` as an entry of its own. Its outcome is that of the last attempt of the chosen option,
    /// and it has none if only other options ran.
    pub fn inner(&self) -> Option<Self> {
        let InnerChoice { choice, option, confidence, then } = self.then.as_deref()?.clone();
        let own = self.all_attempts().into_iter().rfind(|it| Some(&it.option) == self.choice.as_ref());
        let outcome = own.and_then(|attempt| attempt.outcome);
        let split = |rewards: &[Option<f64>]| {
            rewards.split_first().map(|(own, deeper)| (*own, deeper.to_vec())).unwrap_or_default()
        };
        // An amendment changes only the last attempt, which may be that of another option.
        let superseded = |old: &Superseded| {
            let outcome = if self.used.is_some() { outcome.clone()? } else { old.outcome.clone() };
            let (reward, then_rewards) = split(&old.then_rewards);
            Some(Superseded { until: old.until, outcome, reward, then_rewards })
        };
        let (reward, then_rewards) = split(&self.then_rewards);
        Some(Self {
            sequence: self.sequence,
            time: self.time,
            state: self.state.clone(),
            choice,
            option,
            confidence,
            superseded: self.superseded.iter().filter_map(superseded).collect(),
            outcome,
            reward,
            outcome_sequence: self.outcome_sequence,
            then,
            then_rewards,
            ..Self::default()
        })
    }

    /// The entry of the decision that a path of chosen options leads to. `None` if other options were chosen.
    fn at(&self, path: &[String]) -> Option<Cow<'_, Self>> {
        path.iter().try_fold(Cow::Borrowed(self), |entry, id| {
            (entry.choice.as_ref() == Some(id)).then(|| entry.inner()).flatten().map(Cow::Owned)
        })
    }

    /// Which version of its outcome was known at a sequence number: `None` before the first, and then the
    /// number of amendments.
    fn version(&self, outcomes: u64) -> Option<usize> {
        let is_known =
            (self.outcome.is_some() || !self.attempts.is_empty()) && self.outcome_sequence <= outcomes;
        is_known.then(|| self.superseded.iter().filter(|old| old.until <= outcomes).count())
    }

    /// What history shows of a version: one entry for each attempt, or one for the decision until they are known.
    fn shown(&self, version: Option<usize>) -> impl Iterator<Item = Shown<'_>> {
        let (last, earlier) =
            self.attempts.split_last().map_or((None, &[][..]), |(last, rest)| (Some(last), rest));
        let last = match version.map(|version| self.superseded.get(version)) {
            None => (None, None, None),
            Some(Some(old)) => (self.used.as_deref(), Some(&*old.outcome), old.reward),
            Some(None) => {
                (self.used.as_deref(), self.outcome.as_deref(), last.map_or(self.reward, |it| it.reward))
            }
        };
        let earlier = earlier.iter().filter(move |_| version.is_some());
        earlier.map(|it| (Some(&*it.option), it.outcome.as_deref(), it.reward)).chain([last])
    }
}

/// Returns the sequence number of a log's line at index `number`. A made-up one leaves room for the outcome's.
pub(crate) fn sequence_of(line: JsonRef<'_>, number: usize) -> u64 {
    line.at("sequence").as_u64().unwrap_or(2 * number as u64)
}

/// Returns a line of the log, and then each inner decision in it.
pub(crate) fn levels_of(line: JsonRef<'_>) -> impl Iterator<Item = JsonRef<'_>> {
    std::iter::successors(Some(line), |level| level.get("then").filter(|then| then.is_object()))
}

/// Returns the values of the counters that a line's decision read.
pub(crate) fn counters_of(line: JsonRef<'_>) -> CounterValues {
    let values = line.at("counters").entries().map(|(name, value)| (name.to_owned(), value.to_json()));
    CounterValues(values.collect())
}

/// Returns a line's time in Unix seconds, whether it is written as a number or a date, or 0 if it has none.
pub(crate) fn time_of(line: JsonRef<'_>) -> Result<f64, String> {
    let time = line.at("time");
    time.as_f64().map_or_else(|| time.label().map_or(Ok(0.0), |text| read_time(None, text.trim())), Ok)
}

/// Returns an id as text, whether it was written as text or as a number.
pub(crate) fn label(name: &Json) -> Option<String> {
    JsonRef::from(name).label().map(Cow::into_owned)
}

/// What a policy needs to convert history entries to values of its own types.
#[derive(Debug)]
pub(crate) struct Layout {
    pub keys: Value,
    pub state: MaskedReader,
    pub outcome: MaskedReader,
    pub option_table: Arc<OptionTable>,
    /// Whether the policy has offers. Its options then share no type, and are dynamic in history.
    pub has_offers: bool,
    pub constants: Arc<Constants>,
}

impl Layout {
    /// The id and the record of the option that was `used`, or else of the choice. `None` if this policy has no such option.
    pub fn option(&self, entry: &Entry, used: Option<&str>, heap: &mut Heap) -> Option<(Value, Value)> {
        let used = used.filter(|used| Some(*used) != entry.choice.as_deref());
        let Some(id) = used.or(entry.choice.as_deref()) else { return Some((Value::Unit, Value::Unit)) };
        let position = self.constants.symbol(id).and_then(|id| self.option_table.positions.get(&id));
        let listed = position.map(|position| self.option_table.listed[*position]);
        if !self.has_offers {
            return listed.map(|option| (option.id, option.record));
        }
        let data = entry
            .option
            .as_deref()
            .filter(|_| used.is_none())
            .and_then(|it| MaskedReader::ANY.read(Some(it), heap));
        Some((Value::Text(heap.add_text(id)), data.or(listed.map(|it| it.record)).unwrap_or(Value::Missing)))
    }

    /// Converts an entry to a value. `None` if it comes from another version of the policy and doesn't fit this one's
    /// types.
    fn entry(&self, entry: &Entry, (used, outcome, reward): Shown<'_>, heap: &mut Heap) -> Option<Value> {
        let (choice, option) = self.option(entry, used, heap)?;
        let number = |number: Option<f64>| number.map_or(Value::Unit, Value::Float);
        let outcome = outcome.and_then(|it| self.outcome.read(Some(it), heap));
        let fields = [
            choice,
            number(entry.confidence),
            option,
            outcome.unwrap_or_default(),
            number(reward),
            // A log may have no states; only a rule that reads one then fails.
            entry.state.as_deref().map_or(Some(Value::Missing), |it| self.state.read(Some(it), heap))?,
            Value::Float(entry.time),
        ];
        Some(Value::Map(heap.add_map(self.keys, &fields)))
    }
}

/// How much of the past is visible, as positions in the one sequence that decisions and outcomes share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cutoff {
    /// The sequence number of the last rollback or resumption, after which `history.all` starts.
    pub epoch: u64,
    /// The sequence number of the last visible decision.
    pub decisions: u64,
    /// The sequence number of the last visible outcome.
    pub outcomes: u64,
}

/// The latest entries of one view. Each entry's value is cached, and rebuilt when its outcome arrives or the heap is
/// compacted.
pub(crate) struct Window {
    bound: usize,
    /// For an inner policy, the ids of the options that lead to it.
    path: Vec<String>,
    held: VecDeque<CachedEntry>,
    heap: Arc<Heap>,
    /// The heap's size when it last held no garbage.
    live_size: usize,
}

struct CachedEntry {
    entry: Arc<Entry>,
    /// The version of the outcome that is cached, and one value for each of its attempts.
    value: Option<(Option<usize>, Vec<Value>)>,
}

impl Window {
    /// `view` is the position of the view among the policy's views.
    pub fn new(view: usize, bound: usize, entries: impl IntoIterator<Item = Entry>) -> Self {
        let heap = Arc::new(Heap::new(Space::borrowed(1 + view as u8)));
        let mut window = Self { bound, path: Vec::new(), held: VecDeque::new(), heap, live_size: 0 };
        entries.into_iter().for_each(|entry| window.push(&Arc::new(entry)));
        window
    }

    /// Makes it show the inner decisions at the end of a path of options, and leave out entries that have none there.
    pub fn within(self, path: &[&str]) -> Self {
        Self { path: path.iter().map(|id| (*id).to_owned()).collect(), ..self }
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn push(&mut self, entry: &Arc<Entry>) {
        self.held.push_back(CachedEntry { entry: Arc::clone(entry), value: None });
        if self.held.len() > self.bound {
            self.held.pop_front();
        }
    }

    /// Replaces the entry with the same sequence number, if it is here.
    pub fn update(&mut self, entry: &Arc<Entry>) {
        if let Ok(position) = self.held.binary_search_by_key(&entry.sequence, |held| held.entry.sequence) {
            self.held[position] = CachedEntry { entry: Arc::clone(entry), value: None };
        }
    }

    /// Whether this window holds every entry that a window ending at the decision `sequence` would hold.
    pub fn covers(&self, sequence: u64) -> bool {
        self.held.len() < self.bound || self.held.back().is_none_or(|last| last.entry.sequence <= sequence)
    }

    pub fn oldest(&self) -> Option<u64> {
        self.held.front().map(|held| held.entry.sequence)
    }

    /// Returns a heap whose root is the array of the entries that are visible at `cutoff`.
    pub fn heap(&mut self, layout: &Layout, cutoff: Cutoff) -> Arc<Heap> {
        let heap = Arc::make_mut(&mut self.heap);
        let compacts = heap.size() > 4 * self.live_size + 4096;
        if compacts {
            heap.clear();
        }
        let mut values = Vec::with_capacity(self.held.len());
        for held in &mut self.held {
            let (entry, version) = (&held.entry, held.entry.version(cutoff.outcomes));
            if compacts || held.value.as_ref().is_none_or(|(cached, _)| *cached != version) {
                let shown = entry.at(&self.path).map(|entry| {
                    let shown = entry.shown(entry.version(cutoff.outcomes));
                    shown.filter_map(|shown| layout.entry(&entry, shown, heap)).collect()
                });
                held.value = Some((version, shown.unwrap_or_default()));
            }
            if let Some((_, shown)) = held.value.as_ref().filter(|_| entry.sequence <= cutoff.decisions) {
                values.extend_from_slice(shown);
            }
        }
        heap.root = Value::Array(heap.add_items(&values[values.len().saturating_sub(self.bound)..]));
        if compacts {
            self.live_size = heap.size();
        }
        Arc::clone(&self.heap)
    }
}
