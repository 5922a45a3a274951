//! Answering a repeated request. The answer isn't kept, since it may hold masked values that the
//! journal must not store. The decision is made again from the first request's inputs instead.

use std::collections::HashMap;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::masking::mask;
use super::replay::Replay;
use super::request::{Request, Workspace};
use super::response::{Metadata, Response};
use crate::data::document::Path;
use crate::data::document::json::canonical;
use crate::diagnostic::{Diagnostic, Error};
use crate::policy::Decision;

/// Without a store, at least this many of the latest keys are remembered, and at most twice as many.
const KEYS_KEPT: usize = 100_000;

type Hash = [u8; 32];

/// What is known of the first request that had an idempotency key.
#[derive(Clone)]
pub(super) struct FirstRequest {
    pub fingerprint: Hash,
    /// The parts of the state that the fingerprint leaves out.
    pub masks: Vec<Path>,
    /// The choice, and then that of each inner decision.
    pub choices: Vec<Option<String>>,
    pub metadata: Metadata<'static>,
    pub replay: Replay,
}

/// A hash of what must be the same in a repeated request.
pub(super) fn fingerprint(session: Option<&str>, state: &Json) -> Hash {
    Sha256::digest(json!([session, canonical(state)]).to_string()).into()
}

impl FirstRequest {
    /// Gives the first request's answer, or refuses a request that isn't the same.
    pub fn repeat<'a>(self, request: &Request<'_>, work: &'a mut Workspace) -> Result<Response<'a>, Error> {
        let conflict = || {
            Diagnostic::error("conflict", "this idempotency key was used for another request")
                .with_hint("give each request a key of its own, and repeat it only in a retry")
        };
        if fingerprint(request.session(), &mask(request.json(), &self.masks)?) != self.fingerprint {
            return Err(conflict().into());
        }
        request.read_state(&self.replay.policy, &mut work.state)?;
        let policy = self.replay.apply(&mut work.state);
        policy.decide_into(&work.state, &mut work.decision)?;
        // The two states can still differ in a masked field.
        if !work.decision.levels().map(Decision::choice).eq(self.choices.iter().map(Option::as_deref)) {
            return Err(conflict().into());
        }
        Ok(Response {
            metadata: self.metadata,
            decision: &work.decision,
            role: None,
            shadow: None,
            stored: None,
        })
    }
}

/// The first requests of recent idempotency keys, for decisions that no store holds.
#[derive(Default)]
pub(super) struct RecentKeys {
    newer: HashMap<Hash, FirstRequest>,
    older: HashMap<Hash, FirstRequest>,
}

impl RecentKeys {
    pub fn get(&self, key: &str) -> Option<FirstRequest> {
        let key: Hash = Sha256::digest(key).into();
        self.newer.get(&key).or(self.older.get(&key)).cloned()
    }

    pub fn insert(&mut self, key: &str, first: FirstRequest) {
        if self.newer.len() >= KEYS_KEPT {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(Sha256::digest(key).into(), first);
    }
}
