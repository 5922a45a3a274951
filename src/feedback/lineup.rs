//! The policies that decide under one name: the primary, its baseline, and a candidate that is on trial.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::masking::Masking;
use crate::diagnostic::{Diagnostic, Error, hex};
use crate::policy::{Decision, Phase, Policy, to_json};
use crate::random::fresh_seed;

/// Which of them decides.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Seat {
    #[default]
    Primary,
    Baseline,
    Candidate,
}

impl Seat {
    pub fn name(self) -> &'static str {
        ["primary", "baseline", "candidate"][self as usize]
    }
}

/// Each has windows of its own, since each lays entries out in its own way.
#[derive(Clone)]
pub(crate) struct Deciders {
    pub primary: Policy,
    pub baseline: Option<Policy>,
    pub candidate: Option<Policy>,
}

impl Deciders {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        Ok(Self { baseline: policy.baseline()?, ..Self::alone(policy) })
    }

    pub fn alone(policy: &Policy) -> Self {
        Self { primary: policy.clone(), baseline: None, candidate: None }
    }

    /// The primary, for a seat that is empty.
    pub fn get(&self, seat: Seat) -> &Policy {
        let other = match seat {
            Seat::Primary => &None,
            Seat::Baseline => &self.baseline,
            Seat::Candidate => &self.candidate,
        };
        other.as_ref().unwrap_or(&self.primary)
    }

    pub fn all(&self) -> impl Iterator<Item = &Policy> {
        [&self.primary].into_iter().chain(&self.baseline).chain(&self.candidate)
    }

    pub fn read_history(&self, phase: Phase) -> bool {
        self.all().any(|policy| policy.reads(phase).touch(&["history"]))
    }
}

/// A policy's sources as JSON, and the hash that names them.
pub(crate) struct Version {
    pub hash: String,
    pub recipe: String,
}

impl Version {
    fn of(deciders: &Deciders) -> Result<Self, Error> {
        let recipe = to_json(&deciders.primary.recipe(deciders.baseline.as_ref()))?.to_string();
        Ok(Self { hash: hex(&Sha256::digest(&recipe)[..16]), recipe })
    }
}

pub(crate) struct Trial {
    pub version: Version,
    /// The percentage of sessions that the candidate decides for. `None` in shadow.
    pub share: Option<f64>,
}

pub(crate) struct Lineup {
    pub deciders: Deciders,
    pub version: Version,
    pub trial: Option<Trial>,
    /// By seat.
    pub(super) masking: [Masking; 3],
}

/// Which side of a trial a decision is on.
#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Arm {
    Control,
    Candidate,
}

/// What a candidate in shadow made of a state.
#[derive(Default, Serialize)]
pub(crate) struct Shadow {
    pub choice: Option<String>,
    option: Option<Json>,
    confidence: Option<f64>,
    /// Only the code: a message can quote a field that is masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Lineup {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let deciders = Deciders::new(policy)?;
        let masking = |seat| Masking::new(&policy.remembering().journal, deciders.get(seat));
        let masking = [masking(Seat::Primary)?, masking(Seat::Baseline)?, masking(Seat::Candidate)?];
        Ok(Self { version: Version::of(&deciders)?, deciders, trial: None, masking })
    }

    /// The primary's settings, rewards and alerts hold for both arms, so that they can be compared.
    pub fn trying(mut self, candidate: &Policy, share: Option<f64>) -> Result<Self, Error> {
        let settings = &self.deciders.primary.remembering().journal;
        if candidate.remembering().journal.masks().iter().any(|field| !settings.covers(field)) {
            let message = format!("the candidate masks a field that `{}` stores", self.name());
            return Err(Diagnostic::error("masked", message).with_hint("mask it in both").into());
        }
        self.masking[Seat::Candidate as usize] = Masking::new(settings, candidate)?;
        self.trial = Some(Trial { version: Version::of(&Deciders::new(candidate)?)?, share });
        self.deciders.candidate = Some(candidate.clone());
        Ok(self)
    }

    pub fn name(&self) -> &str {
        self.deciders.primary.name()
    }

    pub fn hash(&self, seat: Seat) -> &str {
        &self.trial.as_ref().filter(|_| seat == Seat::Candidate).map_or(&self.version, |it| &it.version).hash
    }

    /// A rollback suspends any trial.
    pub fn seat(&self, session: Option<&str>, rolled_back: bool) -> (Seat, Option<Arm>) {
        match self.arm(session) {
            _ if rolled_back => (Seat::Baseline, None),
            arm @ Some(Arm::Candidate) => (Seat::Candidate, arm),
            arm => (Seat::Primary, arm),
        }
    }

    /// A session that has the candidate keeps it as the share grows. Without a session it is left to chance.
    fn arm(&self, session: Option<&str>) -> Option<Arm> {
        let share = self.trial.as_ref()?.share?;
        let ticket = session.map_or_else(fresh_seed, |session| {
            let digest = Sha256::new().chain_update(self.name()).chain_update(session).finalize();
            digest[..8].iter().fold(0, |ticket, byte| ticket << 8 | u64::from(*byte))
        });
        Some(if ((ticket % 10_000) as f64) < share * 100.0 { Arm::Candidate } else { Arm::Control })
    }

    pub fn has_shadow(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.share.is_none())
    }

    pub fn shadow(&self, decided: Result<&Decision, Error>) -> Shadow {
        match decided {
            Ok(decision) => Shadow {
                choice: decision.choice().map(str::to_owned),
                option: decision.option().filter(|_| !self.masking[Seat::Candidate as usize].taints_offers()),
                confidence: decision.confidence(),
                error: None,
            },
            Err(error) => Shadow { error: Some(error.code().to_owned()), ..Shadow::default() },
        }
    }
}
