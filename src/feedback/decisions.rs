//! Making a decision with its history, and writing it down.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::lineup::{Arm, Seat, Shadow};
use super::outcomes::is_same;
use super::{Journal, Subject, is_store_failure, only_warns, parse};
use crate::diagnostic::{Diagnostic, Error};
use crate::document::json;
use crate::policy::{Decision, Phase, Policy, State, to_json};
use crate::time::{now, read_time};

/// The circumstances of a decision.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Occasion {
    pub(crate) session: Option<String>,
    pub(crate) time: Option<f64>,
    pub(crate) seed: Option<u64>,
    /// A second request under the same one gets the first one's decision.
    pub(crate) idempotency_key: Option<String>,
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

/// What a caller gets in front of a decision.
#[derive(JsonSchema, Serialize)]
pub(crate) struct Stamp<'a> {
    /// What to record its outcome under, if it was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a str>,
    /// The hash of the policy that made it.
    pub policy: &'a str,
    /// The baseline made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolled_back: bool,
    /// While a candidate has a share of the sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Arm>,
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
    /// The hash of the candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<Arm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shadow: Option<&'a Shadow>,
}

/// A decision as its caller gets it, and how it came about.
pub(crate) struct Answer {
    pub json: String,
    /// `None` for one that had been made before.
    pub seat: Option<Seat>,
    pub shadow: Option<Shadow>,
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

pub(crate) fn reused_key() -> Diagnostic {
    Diagnostic::error("conflict", "this idempotency key was used for another request")
        .with_hint("give each request a key of its own, and repeat it only in a retry")
}

/// Reads the state for a policy, which may be the baseline or the candidate.
pub(crate) type ReadState<'a> = &'a dyn Fn(&Policy, &mut State) -> Result<(), Error>;

impl Journal {
    /// Decides with the history so far, and stores the decision before giving it.
    pub fn decide(
        &mut self,
        state: &(impl Serialize + ?Sized),
        occasion: &Occasion,
    ) -> Result<Decided, Error> {
        self.decide_json(&to_json(state)?.to_string(), occasion)
    }

    /// The same for a state that is JSON text already.
    pub fn decide_json(&mut self, json: &str, occasion: &Occasion) -> Result<Decided, Error> {
        json::check_size(json).map_err(|cause| Diagnostic::error("too-large", cause))?;
        let (read, mut decided) =
            (|policy: &Policy, into: &mut State| policy.read_json(json, into), Decided::default());
        match self.transaction(|journal| journal.decide_within(json, &read, occasion, &mut decided)) {
            Err(failure) if only_warns(self.policy(), &failure) => {
                self.lineup.decide_unstored(json, occasion, self.is_rolled_back())
            }
            result => result.map(|_| decided),
        }
    }

    /// Within a transaction. Unless the error is the store's, nothing has changed, and others may follow.
    pub(crate) fn decide_within(
        &mut self,
        text: &str,
        read: ReadState<'_>,
        occasion: &Occasion,
        decided: &mut Decided,
    ) -> Result<Answer, Error> {
        let (lineup, session) = (self.lineup.clone(), occasion.session.as_deref());
        occasion
            .time
            .map(|time| read_time(Some(time), ""))
            .transpose()
            .map_err(|cause| Diagnostic::error("schema", cause))?;
        let retry = occasion.idempotency_key.as_ref().map(|key| format!("retry={key}"));
        if let Some(line) = retry.as_deref().map(|key| self.timeline.last_under(key)).transpose()?.flatten() {
            return self.decide_again(&parse(&line)?, text, session, &mut decided.decision);
        }
        let rolled_back = self.is_rolled_back();
        let (seat, arm) = lineup.seat(session, rolled_back);
        if seat != Seat::Primary {
            // The primary's rewards will read this state too.
            read(&lineup.deciders.primary, &mut self.state)?;
        }
        read(lineup.deciders.get(seat), &mut self.state)?;
        let masking = &lineup.masking[seat as usize];
        let kept_state = masking.state(text)?;
        let subject = Subject { session, state: kept_state.as_deref() };
        let (time, seed) =
            (occasion.time.unwrap_or_else(now), lineup.deciders.get(seat).seed_or_fresh(occasion.seed));
        let history_from = self.decide_in(seat, subject, (time, seed), &mut decided.decision)?;
        let has_shadow = lineup.has_shadow() && !rolled_back;
        let shadow = has_shadow.then(|| self.shadow(read, subject, (time, seed))).transpose()?;

        self.sequence += 1;
        let (id, policy) = (format!("{:08x}-{}", self.id_prefix, self.sequence), lineup.hash(seat));
        let decision = serde_json::to_string(&decided.decision).unwrap_or_default();
        let line = Line {
            id: &id,
            sequence: self.sequence,
            name: lineup.name(),
            policy,
            session,
            time,
            seed,
            rolled_back,
            epoch: self.status.epoch,
            history_from,
            masked: &masking.pointers,
            trial: (has_shadow || arm.is_some()).then(|| lineup.hash(Seat::Candidate)),
            arm,
            shadow: shadow.as_ref(),
        };
        let line = joined(&line, Some(subject.state.unwrap_or("null")), &masking.decision(&decision)?);
        // Retention goes by this time, and one far ahead would hold back all that follow it.
        self.timeline.append((self.sequence, time.min(now())), subject, retry, &line)?;
        self.newest_time = Some(time);
        let json = joined(&Stamp { id: Some(&id), policy, rolled_back, arm }, None, &decision);
        (decided.id, decided.rolled_back) = (Some(id), rolled_back);
        policy.clone_into(&mut decided.policy);
        Ok(Answer { json, seat: Some(seat), shadow })
    }

    /// For the state that has been read. Gives the oldest decision in the history that it saw.
    fn decide_in(
        &mut self,
        seat: Seat,
        subject: Subject<'_>,
        (time, seed): (f64, u64),
        decision: &mut Decision,
    ) -> Result<Option<u64>, Error> {
        let past = self.timeline.past((seat, Phase::Decision), subject, self.status.moment(), None)?;
        self.state.set_time(time);
        self.state.set_draw(seed, self.sequence + 1);
        self.state.remember(past.heaps);
        let result = self.lineup.deciders.get(seat).decide_into(&self.state, decision);
        self.state.remember(Vec::new());
        result.map(|()| past.oldest)
    }

    fn shadow(
        &mut self,
        read: ReadState<'_>,
        subject: Subject<'_>,
        when: (f64, u64),
    ) -> Result<Shadow, Error> {
        let mut decision = Decision::default();
        let read = read(self.lineup.deciders.get(Seat::Candidate), &mut self.state);
        match read.and_then(|()| self.decide_in(Seat::Candidate, subject, when, &mut decision)) {
            Err(failure) if is_store_failure(&failure) => Err(failure),
            result => Ok(self.lineup.shadow(result.map(|_| &decision))),
        }
    }

    /// The line lacks whatever is masked, so the decision is made again from the same inputs.
    fn decide_again(
        &mut self,
        line: &Json,
        text: &str,
        session: Option<&str>,
        decision: &mut Decision,
    ) -> Result<Answer, Error> {
        let kept = self.lineup.masking[Seat::Primary as usize].state(text)?;
        let kept: Json = serde_json::from_str(kept.as_deref().unwrap_or("null")).unwrap_or_default();
        if line["session"].as_str() != session || !is_same(&kept, &line["state"]) {
            return Err(reused_key().into());
        }
        let (policy, state) = self.recall(line, text)?;
        policy.decide_into(&state, decision)?;
        if decision.choice() != line["choice"].as_str() {
            return Err(reused_key().into());
        }
        let stamp = Stamp {
            id: line["id"].as_str(),
            policy: line["policy"].as_str().unwrap_or_default(),
            rolled_back: line["rolled_back"] == true,
            arm: line["arm"]
                .as_str()
                .map(|arm| if arm == "candidate" { Arm::Candidate } else { Arm::Control }),
        };
        let json = joined(&stamp, None, &serde_json::to_string(decision).unwrap_or_default());
        Ok(Answer { json, seat: None, shadow: None })
    }
}

impl super::Lineup {
    /// Without history or an id.
    pub(crate) fn decide_unstored(
        &self,
        json: &str,
        occasion: &Occasion,
        rolled_back: bool,
    ) -> Result<Decided, Error> {
        let seat = if rolled_back { Seat::Baseline } else { Seat::Primary };
        let (policy, mut decided) = (self.deciders.get(seat), Decided::default());
        let mut state =
            State::blank(occasion.time.unwrap_or_else(now)).seeded(policy.seed_or_fresh(occasion.seed));
        policy.read_json(json, &mut state)?;
        policy.decide_into(&state, &mut decided.decision)?;
        Ok(Decided { policy: self.version.hash.clone(), rolled_back, ..decided })
    }
}
