//! The counters of a policy that decides without an engine, which live as long as the policy does.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::series::Series;
use super::sum::Sum;
use super::values::{CounterSource, Query};
use crate::data::period::{CachedPeriod, Micros, micros};
use crate::data::world::World;
use crate::diagnostic::Diagnostic;
use crate::policy::Loaded;

/// Expired buckets are looked for after at least this many additions.
const LEAST_BETWEEN_SWEEPS: usize = 1024;

#[derive(Default)]
pub(in crate::policy) struct MemoryCounters {
    /// The policy that used them last. The first tables are those of its counters, in their order.
    policy: Weak<Loaded>,
    tables: Vec<Table>,
    additions_until_sweep: usize,
}

/// The sums of one counter.
struct Table {
    name: String,
    period: CachedPeriod,
    /// By the key's bytes.
    series: HashMap<Box<[u8]>, Series>,
}

impl MemoryCounters {
    /// Must be called before a policy reads or adds. Policies that differ in their params share counters by name.
    #[inline]
    pub fn bind(&mut self, policy: &Arc<Loaded>) {
        if self.policy.as_ptr() != Arc::as_ptr(policy) {
            self.rebind(policy);
        }
    }

    fn rebind(&mut self, policy: &Arc<Loaded>) {
        self.policy = Arc::downgrade(policy);
        for (position, counter) in policy.program.extensions.counters.iter().enumerate() {
            let (name, period) = (&counter.info.name, &counter.period);
            let found = self.tables.iter().position(|table| table.name == *name).unwrap_or_else(|| {
                let period = CachedPeriod::new(period);
                self.tables.push(Table { name: name.clone(), period, series: HashMap::default() });
                self.tables.len() - 1
            });
            self.tables.swap(position, found);
            self.tables[position].period.set(period);
        }
    }

    /// Adds to the counter at a position. The world's clock bounds how far a wrong `time` can expire buckets.
    #[inline]
    pub fn add(&mut self, counter: usize, key: &[u8], amount: f64, time: Micros, world: &dyn World) {
        let table = &mut self.tables[counter];
        let (bucket, amount) = (table.period.bucket(time), Sum::of(amount));
        match table.series.get_mut(key) {
            Some(series) => series.add(bucket, amount),
            None => table.series.entry(key.into()).or_default().add(bucket, amount),
        };
        match self.additions_until_sweep.checked_sub(1) {
            Some(fewer) => self.additions_until_sweep = fewer,
            None => self.sweep(time.min(micros(world.now()))),
        }
    }

    #[inline(never)]
    fn sweep(&mut self, time: Micros) {
        let mut buckets = 0;
        for table in &mut self.tables {
            table.series.retain(|_, series| {
                series.retain(|bucket| bucket.expires > time);
                buckets += series.len();
                series.len() > 0
            });
        }
        // Waiting for as many additions as there are buckets keeps the cost of each constant.
        self.additions_until_sweep = buckets.max(LEAST_BETWEEN_SWEEPS);
    }
}

impl CounterSource for MemoryCounters {
    fn read(&mut self, query: Query<'_>, values: &mut Vec<f64>) -> Result<(), Diagnostic> {
        let table = &mut self.tables[query.position];
        let starts = table.period.starts(query.time);
        let value = |key| table.series.get_mut(key).map_or(0.0, |series| series.value(&starts));
        values.extend(query.keys.iter().map(value));
        Ok(())
    }
}
