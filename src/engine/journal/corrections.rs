//! Listing counters, and setting one by hand.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::writer::JournalWriter;
use crate::data::document::json::to_text;
use crate::data::time::optional_time;
use crate::diagnostic::{Diagnostic, Error, abridge, suggest};
use crate::engine::counters::{CounterCache, CounterValue, Counters};
use crate::engine::deployment::{Deployment, Role};
use crate::engine::masking::mask_key;
use crate::engine::store::{Store, Stored, parse};
use crate::lang::runtime::Counter;
use crate::policy::Policy;
use crate::policy::counters::{Key, Sum};

/// Which values to list.
#[derive(Default)]
pub(crate) struct CounterQuery {
    pub name: Option<String>,
    /// It is read as the counter's type of key, so `7` is text for a counter whose keys are text.
    pub key: Option<String>,
    pub time: Option<f64>,
    /// The most keys of each counter.
    pub limit: Option<usize>,
}

/// A counter's value, set by hand.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name`, `key` and `value`")]
pub(crate) struct Correction {
    pub name: String,
    /// Left out for a counter without `by`.
    #[serde(default)]
    pub key: Key,
    pub value: f64,
    /// The time at which the counter has this value. The present if left out.
    #[serde(default, deserialize_with = "optional_time")]
    #[schemars(extend("type" = ["number", "string", "null"]))]
    pub time: Option<f64>,
    /// Why it was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// In an answer, the value that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<f64>,
    /// In an answer, its place among the journal's decisions and outcomes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<u64>,
}

impl Correction {
    pub fn new(name: String, key: Json, value: f64) -> Self {
        Self { name, key: Key(key), value, time: None, reason: None, before: None, sequence: None }
    }
}

fn corrections_name(deployment: &Deployment) -> String {
    format!("corrections {}", deployment.name())
}

impl Deployment {
    /// Each counter of any of its policies, once.
    pub(super) fn counters(&self) -> Vec<&Counter> {
        let mut all = Vec::<&Counter>::new();
        for counter in self.policies.all().flat_map(Policy::counters) {
            all.extend(all.iter().all(|it| it.info.name != counter.info.name).then_some(counter));
        }
        all
    }

    pub(crate) fn counter(&self, name: &str) -> Result<&Counter, Diagnostic> {
        let all = self.counters();
        all.iter().copied().find(|counter| counter.info.name == name).ok_or_else(|| {
            Diagnostic::error("unknown-name", format!("`{}` has no counter `{}`", self.name(), abridge(name)))
                .with_optional_hint(suggest(name, all.iter().map(|counter| &*counter.info.name)))
        })
    }
}

/// Reads the counters in a snapshot of the store, so that no writer is held up.
pub(in crate::engine) fn list_counters(
    store: &mut dyn Store,
    deployment: &Deployment,
    query: &CounterQuery,
) -> Result<Vec<CounterValue>, Error> {
    let wanted = query
        .name
        .as_deref()
        .map_or(Ok(deployment.counters()), |name| deployment.counter(name).map(|it| vec![it]))?;
    let time = query.time.unwrap_or_else(|| deployment.policies.primary.world().now());
    store.begin_reading()?;
    let (cache, looks_ahead) = (&mut CounterCache::default(), query.time.is_none());
    let (mut counters, mut values) =
        (Counters { store, cache, policy: deployment.name(), looks_ahead }, Vec::new());
    for counter in wanted {
        let key = query.key.as_deref().map(|key| Key::parse(key, counter));
        key.as_ref().filter(|_| query.name.is_some()).map(|key| key.check(counter)).transpose()?;
        values.extend(
            counters.list(counter, key.as_ref(), time)?.into_iter().take(query.limit.unwrap_or(usize::MAX)),
        );
    }
    Ok(values)
}

/// Oldest first.
pub(in crate::engine) fn list_corrections(
    store: &mut dyn Store,
    deployment: &Deployment,
) -> Stored<Vec<Correction>> {
    let mut all = Vec::new();
    store.each_part(&corrections_name(deployment), 0, &mut |_, row| parse(row).map(|it| all.push(it)))?;
    Ok(all)
}

impl JournalWriter {
    /// Sets a counter, and journals the correction with the value that it replaced.
    pub(in crate::engine) fn correct(&mut self, given: &Correction) -> Result<Correction, Error> {
        let deployment = self.deployment.clone();
        let (counter, mut key) = (deployment.counter(&given.name)?, given.key.clone());
        key.check(counter)?;
        if given.value.is_nan() || given.value.abs() > Sum::LARGEST_AMOUNT {
            let message = format!("a counter's value must lie within ±{:e}", Sum::LARGEST_AMOUNT);
            return Err(Diagnostic::error("schema", message).into());
        }
        mask_key(&mut key, counter, &deployment.masking(Role::Primary).masks);
        let time = given.time.unwrap_or_else(|| self.primary().world().now());
        let before = self.counters(given.time.is_none()).set(counter, &key, time, Sum::of(given.value))?;
        self.sequence = self.next_sequence();
        let (name, reason) = (given.name.clone(), given.reason.clone());
        let correction = Correction {
            name,
            key,
            time: Some(time),
            reason,
            before: Some(before),
            sequence: Some(self.sequence),
            ..*given
        };
        let row = to_text(&correction);
        self.cache.store.put_part(&corrections_name(&deployment), 0, self.sequence, Some(&row))?;
        Ok(correction)
    }
}
