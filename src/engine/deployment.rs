//! The policies that are served under one name: the primary, its baseline, and a candidate on trial.

use std::sync::atomic::{AtomicBool, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::masking::Masking;
use crate::diagnostic::{Diagnostic, Error, hex};
use crate::policy::{Decision, Phase, Policy, to_json};

/// The role of a policy in a deployment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Role {
    #[default]
    Primary,
    /// It decides in place of the primary after a rollback.
    Baseline,
    /// It is on trial, either in shadow or for a share of the sessions.
    Candidate,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Primary, Self::Baseline, Self::Candidate];

    pub fn name(self) -> &'static str {
        ["primary", "baseline", "candidate"][self as usize]
    }
}

/// A policy for each role that is filled.
#[derive(Clone)]
pub(crate) struct Policies {
    pub primary: Policy,
    pub baseline: Option<Policy>,
    pub candidate: Option<Policy>,
}

impl Policies {
    /// Loads the baseline too, if the policy names one.
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        Ok(Self { baseline: policy.baseline()?, ..Self::primary_only(policy) })
    }

    pub fn primary_only(policy: &Policy) -> Self {
        Self { primary: policy.clone(), baseline: None, candidate: None }
    }

    /// Returns the policy in this role, or the primary if there is none.
    #[inline]
    pub fn get(&self, role: Role) -> &Policy {
        let other = match role {
            Role::Primary => &None,
            Role::Baseline => &self.baseline,
            Role::Candidate => &self.candidate,
        };
        other.as_ref().unwrap_or(&self.primary)
    }

    pub fn all(&self) -> impl Iterator<Item = &Policy> {
        [&self.primary].into_iter().chain(&self.baseline).chain(&self.candidate)
    }

    pub fn read_history(&self, phase: Phase) -> bool {
        self.all().any(|policy| policy.reads(phase).overlaps(&["history"]))
    }
}

/// A policy's bundle of sources as JSON, and the hash that names it.
#[derive(Default)]
pub(crate) struct Version {
    pub hash: String,
    pub bundle: String,
}

impl Version {
    fn of(policies: &Policies) -> Result<Self, Error> {
        let bundle = to_json(&policies.primary.bundle(policies.baseline.as_ref()))?.to_string();
        Ok(Self { hash: hex(&Sha256::digest(&bundle)[..16]), bundle })
    }
}

pub(crate) struct Trial {
    pub version: Version,
    /// The percentage of sessions that the candidate decides for. `None` if it runs in shadow.
    pub share: Option<f64>,
    /// Release 0.1 sampled sessions without regard to the candidate. The journal sets this when it
    /// finds a trial from that release still under way, so that the trial keeps its sessions.
    pub is_unsalted: AtomicBool,
}

pub(crate) struct Deployment {
    pub policies: Policies,
    pub version: Version,
    pub trial: Option<Trial>,
    /// Whether any of its policies counts or learns, so that every request needs a journal.
    pub needs_journal: bool,
    /// Whether any of them learns with a `discount`, so that a decision is learned from even without an outcome.
    pub has_discount: bool,
    /// One for each role.
    masking: [Masking; 3],
}

/// Which side of a trial a decision is on.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Arm {
    Control,
    Candidate,
}

/// What a candidate in shadow would have decided.
#[derive(Default, Serialize)]
pub(crate) struct Shadow {
    choice: Option<String>,
    option: Option<Json>,
    confidence: Option<f64>,
    /// Only the error's code is kept, because a message can quote a masked field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<Box<Self>>,
    /// Whether it made the served decision's choice at every level.
    #[serde(skip)]
    pub agrees: bool,
}

impl Shadow {
    fn of(decision: &Decision, masking: &Masking, agrees: bool) -> Self {
        let then = decision.then().zip(masking.inner(decision.choice()));
        Self {
            choice: decision.choice().map(str::to_owned),
            option: decision.option().filter(|_| !masking.hides_offers()),
            confidence: decision.confidence(),
            error: None,
            then: then.map(|(inner, masking)| Box::new(Self::of(inner, masking, agrees))),
            agrees,
        }
    }
}

pub(super) fn needs_journal(policy: &Policy) -> bool {
    !policy.counters().is_empty() || policy.learns()
}

fn has_discount(policy: &Policy) -> bool {
    policy.learners().iter().any(|(_, settings)| settings.discount > 0.0)
}

impl Deployment {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let policies = Policies::new(policy)?;
        Self::of(Version::of(&policies)?, policies)
    }

    /// For a caller that will neither store a decision nor show the policy's hash. It saves loading
    /// the baseline and hashing the sources.
    pub fn unversioned(policy: &Policy) -> Result<Self, Error> {
        Self::of(Version::default(), Policies::primary_only(policy))
    }

    fn of(version: Version, policies: Policies) -> Result<Self, Error> {
        let masking = |role| Masking::new(&policies.primary.journal_config().journal, policies.get(role));
        let masking = [masking(Role::Primary)?, masking(Role::Baseline)?, masking(Role::Candidate)?];
        let (needs_journal, has_discount) =
            (policies.all().any(needs_journal), has_discount(&policies.primary));
        Ok(Self { version, policies, needs_journal, has_discount, trial: None, masking })
    }

    /// The primary's journal settings, rewards and alerts hold for both arms, so that they can be compared.
    pub fn with_candidate(mut self, candidate: &Policy, share: Option<f64>) -> Result<Self, Error> {
        let settings = &self.policies.primary.journal_config().journal;
        if candidate.journal_config().journal.masks().iter().any(|mask| !settings.covers(mask)) {
            let message = format!("the candidate masks a field that `{}` stores", self.name());
            return Err(Diagnostic::error("masked", message).with_hint("mask it in both").into());
        }
        self.policies.primary.check_shared_counters(candidate)?;
        self.masking[Role::Candidate as usize] = Masking::new(settings, candidate)?;
        let version = Version::of(&Policies::new(candidate)?)?;
        self.trial = Some(Trial { version, share, is_unsalted: AtomicBool::new(false) });
        self.needs_journal |= needs_journal(candidate);
        self.has_discount |= has_discount(candidate);
        self.policies.candidate = Some(candidate.clone());
        Ok(self)
    }

    pub fn name(&self) -> &str {
        self.policies.primary.name()
    }

    /// The primary's hash covers its baseline too.
    pub fn hash(&self, role: Role) -> &str {
        &self.trial.as_ref().filter(|_| role == Role::Candidate).map_or(&self.version, |it| &it.version).hash
    }

    pub(super) fn masking(&self, role: Role) -> &Masking {
        &self.masking[role as usize]
    }

    /// Picks the policy that decides a request. A rollback suspends any trial.
    #[inline]
    pub(super) fn assign(&self, session: Option<&str>, rolled_back: bool) -> (Role, Option<Arm>) {
        if rolled_back {
            return (Role::Baseline, None);
        }
        match self.trial.as_ref().and_then(|trial| self.arm(trial, session)) {
            arm @ Some(Arm::Candidate) => (Role::Candidate, arm),
            arm => (Role::Primary, arm),
        }
    }

    /// A session's arm depends only on its name and the candidate. So replicas agree, a session keeps
    /// the candidate as the share grows, and each candidate gets a sample of its own.
    fn arm(&self, trial: &Trial, session: Option<&str>) -> Option<Arm> {
        let share = trial.share?;
        let salt = if trial.is_unsalted.load(Ordering::Relaxed) { "" } else { &trial.version.hash };
        let hashed = |session: &str| {
            let digest = Sha256::new().chain_update(self.name()).chain_update(salt).chain_update(session);
            digest.finalize()[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
        };
        let number = session.map_or_else(|| self.policies.primary.random_seed(), hashed);
        Some(if ((number % 10_000) as f64) < share * 100.0 { Arm::Candidate } else { Arm::Control })
    }

    pub fn has_shadow(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.share.is_none())
    }

    pub(super) fn shadow(&self, result: Result<&Decision, Error>, served: &Decision) -> Shadow {
        match result {
            Ok(decision) => {
                let agrees =
                    decision.levels().map(Decision::choice).eq(served.levels().map(Decision::choice));
                Shadow::of(decision, self.masking(Role::Candidate), agrees)
            }
            Err(error) => Shadow { error: Some(error.code().to_owned()), ..Shadow::default() },
        }
    }
}
