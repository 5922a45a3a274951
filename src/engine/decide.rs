//! The path of one request, from its state to the journal. Every adapter's decisions are made here.

use super::deployment::{Deployment, Role};
use super::history::{HistoryKey, Views};
use super::idempotency::{FirstRequest, RecentKeys, fingerprint};
use super::journal::{JournalWriter, NewEntry};
use super::masking::{mask, mask_keys};
use super::replay::{Recorded, Replay};
use super::request::{Inputs, Request, Workspace};
use super::response::{Metadata, Response};
use super::store::is_store_failure;
use crate::diagnostic::Error;
use crate::lang::runtime::Counter;
use crate::policy::counters::Counted;
use crate::policy::learning::Beliefs;
use crate::policy::{Earlier, Policy, Ran, State};

/// What a decision learns the past from, and where it is kept.
pub(super) enum Backend<'a> {
    /// A journal, within a transaction.
    Journal(&'a mut JournalWriter),
    /// There is no history. `rolled_back` is as a journal last had it, and `keys` is given for a
    /// request that has an idempotency key.
    Stateless { rolled_back: bool, keys: Option<&'a mut RecentKeys> },
}

/// What one policy is run with, apart from the state.
#[derive(Clone, Copy)]
struct Run<'a> {
    role: Role,
    key: HistoryKey<'a>,
    inputs: Inputs,
    /// Whether the time is the clock's, and not one that the request gave.
    looks_ahead: bool,
}

/// What the journal keeps of a run, beside the decision itself.
#[derive(Default)]
struct Trace {
    /// The sequence number of the oldest decision that the policy saw in its history.
    history_from: Option<u64>,
    counted: Vec<Counted>,
    beliefs: Vec<Option<Beliefs>>,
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
    let run = Run { role, key: history_key, inputs, looks_ahead: request.context.time.is_none() };
    let Trace { history_from, mut counted, beliefs } = backend.run(deployment, run, true, work)?;
    if role != Role::Primary
        && let Backend::Journal(journal) = &mut backend
    {
        counted.extend(count_for_primary(deployment, journal, request, run, work)?);
    }
    let mut shadow = None;
    if deployment.has_shadow() && !rolled_back {
        let served = &work.decision;
        let (candidate, work) = (policies.get(Role::Candidate), work.shadow.get_or_insert_default());
        let result = (request.read_state(candidate, &mut work.state))
            .and_then(|()| backend.run(deployment, Run { role: Role::Candidate, ..run }, false, work));
        match result {
            Err(failure) if is_store_failure(&failure) => return Err(failure),
            result => shadow = Some(deployment.shadow(result.map(|_| &work.decision), served)),
        }
    }

    let metadata = Metadata { id: None, policy: deployment.hash(role).into(), rolled_back, arm };
    let mut response =
        Response { metadata, decision: &work.decision, role: Some(role), shadow, stored: None };
    match (backend, key.as_deref()) {
        (Backend::Journal(journal), key) => {
            let masking = deployment.masking(role);
            let decision = masking.decision(response.decision)?;
            let entry = NewEntry {
                response: &response,
                decision: &decision,
                role,
                inputs,
                history_key,
                history_from,
                counted: &counted,
                beliefs: &beliefs,
                key,
            };
            response.metadata.id = Some(journal.append(&entry)?);
            response.stored = masking.keeps_all().then_some(decision);
        }
        (Backend::Stateless { keys: Some(keys), .. }, Some(key)) => {
            let first = FirstRequest {
                fingerprint: fingerprint(request.session(), &mask(request.json(), &[])?),
                masks: Vec::new(),
                choices: response.decision.levels().map(|it| it.choice().map(str::to_owned)).collect(),
                metadata: response.metadata.clone().into_owned(),
                replay: Replay {
                    policy: policies.get(role).clone(),
                    inputs,
                    history: Views::default(),
                    recorded: Recorded::of_decision(&work.decision),
                },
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

    /// Decides for the state in `work`. Amounts for counters and beliefs are worked out only if it `counts`.
    #[inline]
    fn run(
        &mut self,
        deployment: &Deployment,
        run: Run<'_>,
        counts: bool,
        Workspace { state, decision, .. }: &mut Workspace,
    ) -> Result<Trace, Error> {
        let policy = deployment.policies.get(run.role);
        run.inputs.apply(state);
        state.set_counters(None);
        let Self::Journal(journal) = self else {
            // A policy with counters gets here only while the store is failing, and then uses its own memory.
            let shadowed = (!counts).then(|| policy.with_memory_counters(state)).flatten();
            policy.decide_into(shadowed.as_ref().unwrap_or(state), decision)?;
            state.set_counters((!decision.counters().is_empty()).then(|| decision.counters().clone()));
            return Ok(Trace::default());
        };
        let views = journal.history(run.role, run.key)?;
        let history_from = views.oldest;
        views.apply(state);
        journal.learners().give(policy, state)?;
        let decided = policy.decide_reading(state, decision, Some(&mut journal.counters(run.looks_ahead)));
        let kept = decided.and_then(|()| match counts {
            true => Ok((decision.journal_beliefs(state)?, policy.count(state, decision)?)),
            false => Ok(Default::default()),
        });
        // A window's heap or a model would have to be copied at its next change if the state still shared it.
        state.set_learned(None);
        state.set_history(Vec::new());
        state.clear_inner();
        let (beliefs, counted) = kept?;
        Ok(Trace {
            history_from,
            counted: mask_keys(counted, policy, &deployment.masking(run.role).masks),
            beliefs,
        })
    }
}

/// What the primary's counters get from another policy's decision, so that a budget goes on being spent
/// through a rollback or a trial. Counters that the other policy declares too are its own to count.
#[cold]
fn count_for_primary(
    deployment: &Deployment,
    journal: &mut JournalWriter,
    request: &Request<'_>,
    run: Run<'_>,
    work: &Workspace,
) -> Result<Vec<Counted>, Error> {
    let (primary, decider) = (&deployment.policies.primary, deployment.policies.get(run.role));
    let is_wanted = |counter: &Counter| decider.counter(&counter.info.name).is_none();
    let Some(id) = work.decision.choice().filter(|_| primary.counters().iter().any(is_wanted)) else {
        return Ok(Vec::new());
    };
    let (mut state, data) = (State::blank(run.inputs.time), work.decision.option());
    request.read_state(primary, &mut state)?;
    state.set_history(journal.history(Role::Primary, run.key)?.heaps);
    let ran = Ran { id, data: data.as_ref(), confidence: work.decision.confidence(), outcome: None };
    let counted =
        primary.count_for(&mut state, &ran, Earlier::default(), is_wanted).unwrap_or_else(|fault| {
            // The primary may have been rolled back for such faults, so they must not stop its baseline.
            tracing::warn!(
                policy = deployment.name(),
                code = fault.code(),
                "a counter of the primary has failed"
            );
            Vec::new()
        });
    Ok(mask_keys(counted, primary, &deployment.masking(Role::Primary).masks))
}
