//! The path of one request, from its state to the journal. Every adapter's decisions are made here.

use super::deployment::{Deployment, Role};
use super::history::HistoryKey;
use super::idempotency::{FirstRequest, RecentKeys, fingerprint};
use super::journal::{JournalWriter, NewEntry};
use super::masking::mask;
use super::replay::Replay;
use super::request::{Inputs, Request, Workspace};
use super::response::{Metadata, Response};
use super::store::is_store_failure;
use crate::diagnostic::Error;
use crate::policy::Policy;

/// What a decision learns the past from, and where it is kept.
pub(super) enum Backend<'a> {
    /// A journal, within a transaction.
    Journal(&'a mut JournalWriter),
    /// There is no history. `rolled_back` is as a journal last had it, and `keys` is given for a
    /// request that has an idempotency key.
    Stateless { rolled_back: bool, keys: Option<&'a mut RecentKeys> },
}

/// Unless the error is the store's, a request that fails changes nothing, and others may follow it.
#[inline]
pub(super) fn decide<'a>(
    deployment: &'a Deployment,
    mut backend: Backend<'_>,
    request: &Request<'_>,
    work: &'a mut Workspace,
) -> Result<Response<'a>, Error> {
    let (policies, key) = (&deployment.policies, request.idempotency_key());
    if let Some(key) = &key
        && let Some(first) = backend.first_request(key)?
    {
        return first.repeat(request, work);
    }

    let (rolled_back, sequence) = match &backend {
        Backend::Journal(journal) => (journal.is_rolled_back(), Some(journal.next_sequence())),
        Backend::Stateless { rolled_back, .. } => (*rolled_back && policies.baseline.is_some(), None),
    };
    let (role, arm) = deployment.assign(request.session(), rolled_back);
    let inputs = request.inputs(&policies.primary, policies.all().any(Policy::explores), sequence)?;
    // The state must suit the primary whoever decides, since the primary's rewards will read it.
    request.read_state(&policies.primary, &mut work.state)?;
    let stored_state =
        sequence.map(|_| deployment.masking(role).state(request.json())).transpose()?.flatten();
    let history_key = HistoryKey { session: request.session(), state: stored_state.as_deref() };

    if role != Role::Primary {
        request.read_state(policies.get(role), &mut work.state)?;
    }
    let history_from = backend.run(policies.get(role), role, history_key, inputs, work)?;
    let mut shadow = None;
    if deployment.has_shadow() && !rolled_back {
        let (candidate, work) = (policies.get(Role::Candidate), work.shadow.get_or_insert_default());
        let result = (request.read_state(candidate, &mut work.state))
            .and_then(|()| backend.run(candidate, Role::Candidate, history_key, inputs, work));
        match result {
            Err(failure) if is_store_failure(&failure) => return Err(failure),
            result => shadow = Some(deployment.shadow(result.map(|_| &work.decision))),
        }
    }

    let metadata = Metadata { id: None, policy: deployment.hash(role).into(), rolled_back, arm };
    let mut response = Response { metadata, decision: &work.decision, role: Some(role), shadow };
    match (backend, key.as_deref()) {
        (Backend::Journal(journal), key) => {
            let entry = NewEntry { response: &response, role, inputs, history_key, history_from, key };
            response.metadata.id = Some(journal.append(&entry)?);
        }
        (Backend::Stateless { keys: Some(keys), .. }, Some(key)) => {
            let first = FirstRequest {
                fingerprint: fingerprint(request.session(), &mask(request.json(), &[])?),
                masks: Vec::new(),
                choice: response.decision.choice().map(str::to_owned),
                metadata: response.metadata.clone().into_owned(),
                replay: Replay { policy: policies.get(role).clone(), inputs, history: Vec::new() },
            };
            keys.insert(key, first);
        }
        (Backend::Stateless { .. }, _) => {}
    }
    Ok(response)
}

impl Backend<'_> {
    fn first_request(&mut self, key: &str) -> Result<Option<FirstRequest>, Error> {
        match self {
            Self::Journal(journal) => journal.first_request(key),
            Self::Stateless { keys, .. } => Ok(keys.as_ref().and_then(|keys| keys.get(key))),
        }
    }

    /// Decides for the state in `work`. Returns the sequence number of the oldest decision that the
    /// policy saw in its history.
    #[inline]
    fn run(
        &mut self,
        policy: &Policy,
        role: Role,
        key: HistoryKey<'_>,
        inputs: Inputs,
        work: &mut Workspace,
    ) -> Result<Option<u64>, Error> {
        inputs.apply(&mut work.state);
        let Self::Journal(journal) = self else {
            return policy.decide_into(&work.state, &mut work.decision).map(|()| None);
        };
        let views = journal.history(role, key)?;
        work.state.set_history(views.heaps);
        let result = policy.decide_into(&work.state, &mut work.decision);
        // A window's heap would have to be copied for the next decision if the state still shared it.
        work.state.set_history(Vec::new());
        result.map(|()| views.oldest)
    }
}
