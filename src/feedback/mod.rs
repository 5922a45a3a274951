//! The journal: decisions with their history, outcomes, alerts and rollback.

mod masking;
mod outcomes;
mod recall;
mod timeline;

use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::masking::Masking;
pub use self::outcomes::Recorded;
pub(crate) use self::recall::{explain, latest_policy, state_of};
pub(crate) use self::timeline::{Deciders, Subject, Timeline};
use crate::diagnostic::{Error, hex};
use crate::history::Moment;
use crate::policy::{Decision, OnFailure, Phase, Policy, State, now, to_json};
pub(crate) use crate::store::parse;
use crate::store::{Place, Retention, Sqlite, Stored};

const SECONDS_A_DAY: f64 = 86_400.0;
/// What a journal in memory keeps, unless the policy says otherwise.
const MEMORY_MB: f64 = 256.0;

/// A policy with a memory: it gives rules their `history`, takes outcomes, raises alerts and rolls back.
///
/// Any number of journals, in any processes, may share one file.
pub struct Journal {
    timeline: Timeline,
    /// The start of every id from this store.
    tag: String,
    hash: String,
    /// The policy's sources, until they are stored.
    recipe: Option<String>,
    masking: [Masking; 2],
    keep_mb: Option<f64>,
    /// The last number that was given to a decision or an outcome.
    sequence: u64,
    status: Status,
    newest_time: Option<f64>,
    state: State,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
struct Status {
    rolled_back: bool,
    epoch: u64,
}

/// The circumstances of a decision.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Occasion {
    pub(crate) session: Option<String>,
    pub(crate) time: Option<f64>,
    pub(crate) seed: Option<u64>,
}

impl Occasion {
    /// In the session with this name, whose earlier decisions are `history.session`.
    pub fn session(name: impl Into<String>) -> Self {
        Self { session: Some(name.into()), ..Self::default() }
    }

    /// At this time, in Unix seconds, and not the present.
    pub fn at(self, time: f64) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Explores by this seed, and not a random one. Each decision in the journal still draws anew.
    pub fn seeded(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }
}

/// A decision that went through a [`Journal`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Decided {
    /// What to record its outcome under. `None` if the store failed and the policy says only to warn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hash of the policy's sources, params, profile and baseline.
    pub policy: String,
    /// The baseline made it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// The decision itself.
    #[serde(flatten)]
    pub decision: Decision,
}

/// What a line of the log has in front of its decision.
#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    sequence: u64,
    name: &'a str,
    policy: &'a str,
    session: Option<&'a str>,
    time: f64,
    seed: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rolled_back: bool,
    epoch: u64,
    /// The oldest decision in the history that it saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    history_from: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    masked: &'a [String],
}

/// One JSON object of all three. A decision's JSON is made once, to be both stored and printed.
fn joined(head: &impl Serialize, state: Option<&str>, rest: &str) -> String {
    let mut bytes = Vec::with_capacity(2 * rest.len());
    // Neither head has anything that can fail to serialize.
    let _ = serde_json::to_writer(&mut bytes, head);
    bytes.pop();
    if let Some(state) = state {
        bytes.extend_from_slice(b",\"state\":");
        bytes.extend_from_slice(state.as_bytes());
    }
    bytes.push(b',');
    bytes.extend_from_slice(&rest.as_bytes()[1..]);
    String::from_utf8(bytes).unwrap_or_default()
}

/// What a [`Decided`] has in front of its decision.
#[derive(Serialize)]
struct Stamp<'a> {
    id: &'a str,
    policy: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rolled_back: bool,
}

/// Reads the state for a policy, which may be the baseline.
pub(crate) type ReadState<'a> = &'a dyn Fn(&Policy, &mut State) -> Result<(), Error>;

impl Journal {
    /// Keeps decisions in the SQLite file at `path`, which is made on first use.
    pub fn open(policy: &Policy, path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::at(policy, Place::Any(path.as_ref()))
    }

    /// Keeps decisions only while it lives, and by default only the newest 256 MB of them.
    pub fn in_memory(policy: &Policy) -> Result<Self, Error> {
        Self::at(policy, Place::Memory)
            .map(|journal| Self { keep_mb: journal.keep_mb.or(Some(MEMORY_MB)), ..journal })
    }

    pub(crate) fn at(policy: &Policy, place: Place<'_>) -> Result<Self, Error> {
        let deciders = Deciders::new(policy)?;
        let recipe = to_json(&policy.recipe(deciders.baseline()))?.to_string();
        let hash = hex(&Sha256::digest(&recipe)[..16]);
        let settings = &policy.remembering().journal;
        let masking = [false, true].map(|rolled_back| Masking::new(settings, deciders.get(rolled_back)));
        let mut timeline = Timeline::new(Sqlite::open(place)?, deciders, policy.name());
        let tag = timeline.store.get("tag")?.unwrap_or_default();
        let (recipe, status, state) = (Some(recipe), Status::default(), State::blank(0.0));
        Ok(Self {
            timeline,
            tag,
            hash,
            recipe,
            masking,
            keep_mb: settings.keep_mb,
            sequence: 0,
            status,
            newest_time: None,
            state,
        })
    }

    /// Decides with the history so far, and stores the decision before giving it.
    pub fn decide(
        &mut self,
        state: &(impl Serialize + ?Sized),
        occasion: &Occasion,
    ) -> Result<Decided, Error> {
        let (text, mut decided) = (to_json(state)?.to_string(), Decided::default());
        let read = |policy: &Policy, into: &mut State| policy.read_json(&text, into);
        match self.transaction(|journal| journal.decide_within(&text, &read, occasion, &mut decided)) {
            Err(failure) if only_warns(self.policy(), &failure) => {
                let seed = self.policy().seed_or_fresh(occasion.seed);
                let mut state = State::blank(occasion.time.unwrap_or_else(now)).seeded(seed);
                read(self.policy(), &mut state)?;
                self.policy().decide_into(&state, &mut decided.decision)?;
                Ok(Decided { id: None, policy: self.hash.clone(), rolled_back: false, ..decided })
            }
            result => result.map(|_| decided),
        }
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.timeline.deciders.primary()
    }

    /// Does all of `work` or none of it, with no other writer in between.
    pub(crate) fn transaction<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = self
            .begin()
            .map_err(Error::from)
            .and_then(|()| work(self))
            .and_then(|done| Ok(self.commit().map(|()| done)?));
        if result.is_err() {
            self.timeline.store.abandon();
            self.timeline.forget();
        }
        result
    }

    fn status_name(&self) -> String {
        format!("status {}", self.policy().name())
    }

    fn begin(&mut self) -> Stored {
        let name = self.status_name();
        let store = &mut self.timeline.store;
        store.begin()?;
        let sequence = store.get("sequence")?.map_or(Ok(0), |text| parse(&text))?;
        self.status = store.get(&name)?.map_or(Ok(Status::default()), |text| parse(&text))?;
        if let Some(recipe) = &self.recipe {
            store.put(&format!("policy {}", self.hash), Some(recipe))?;
        }
        if std::mem::replace(&mut self.sequence, sequence) != sequence {
            self.timeline.forget();
        }
        Ok(())
    }

    fn commit(&mut self) -> Stored {
        let policy = self.policy().clone();
        if let Some(time) = self.newest_time.take() {
            // A wrong time far ahead must not empty the journal.
            let oldest_time =
                policy.remembering().journal.keep_days.map(|days| time.min(now()) - days * SECONDS_A_DAY);
            let retention =
                Retention { oldest_time, most_bytes: self.keep_mb.map(|megabytes| (megabytes * 1e6) as u64) };
            if self.timeline.store.prune(policy.name(), &retention)? {
                self.timeline.forget();
            }
        }
        self.timeline.store.put("sequence", Some(&self.sequence.to_string()))?;
        self.timeline.store.commit()?;
        self.recipe = None;
        Ok(())
    }

    fn moment(&self) -> Moment {
        Moment { epoch: self.status.epoch, decisions: u64::MAX, outcomes: u64::MAX }
    }

    /// Within a transaction; gives `decided` as JSON. Unless the error is the store's, nothing has changed, and others may follow.
    pub(crate) fn decide_within(
        &mut self,
        text: &str,
        read: ReadState<'_>,
        occasion: &Occasion,
        decided: &mut Decided,
    ) -> Result<String, Error> {
        let rolled_back = self.status.rolled_back && self.timeline.deciders.baseline().is_some();
        let (policy, time) =
            (self.timeline.deciders.get(rolled_back).clone(), occasion.time.unwrap_or_else(now));
        if rolled_back {
            // The primary's rewards will read this state too.
            read(self.timeline.deciders.primary(), &mut self.state)?;
        }
        read(&policy, &mut self.state)?;
        let masking = &self.masking[usize::from(rolled_back)];
        let kept_state = masking.state(text)?;
        let subject = Subject { session: occasion.session.as_deref(), state: kept_state.as_deref() };
        let moment = self.moment();
        let past = self.timeline.past((rolled_back, Phase::Decision), subject, moment, None)?;
        let seed = policy.seed_or_fresh(occasion.seed);
        self.state.set_time(time);
        self.state.set_draw(seed, self.sequence + 1);
        self.state.remember(past.heaps);
        let result = policy.decide_into(&self.state, &mut decided.decision);
        self.state.remember(Vec::new());
        result?;

        self.sequence += 1;
        let id = format!("{}-{}", self.tag, self.sequence);
        let decision = serde_json::to_string(&decided.decision).unwrap_or_default();
        let line = Line {
            id: &id,
            sequence: self.sequence,
            name: self.timeline.deciders.primary().name(),
            policy: &self.hash,
            session: subject.session,
            time,
            seed,
            rolled_back,
            epoch: self.status.epoch,
            history_from: past.oldest,
            masked: &masking.pointers,
        };
        let line = joined(&line, Some(subject.state.unwrap_or("null")), &masking.decision(&decision)?);
        self.timeline.append(self.sequence, time, subject, &line)?;
        self.newest_time = Some(time);
        let printed = joined(&Stamp { id: &id, policy: &self.hash, rolled_back }, None, &decision);
        (decided.id, decided.rolled_back) = (Some(id), rolled_back);
        decided.policy.clone_from(&self.hash);
        Ok(printed)
    }
}

pub(crate) fn is_store_failure(error: &Error) -> bool {
    error.diagnostics().iter().any(|found| found.code() == "store")
}

/// Whether the policy lets a decision go on without its store. If so, this is the warning.
pub(crate) fn only_warns(policy: &Policy, failure: &Error) -> bool {
    let goes_on = is_store_failure(failure) && policy.remembering().journal.on_failure == OnFailure::Warn;
    if goes_on {
        tracing::warn!(policy = policy.name(), cause = failure.one_line(), "deciding without the store");
    }
    goes_on
}
