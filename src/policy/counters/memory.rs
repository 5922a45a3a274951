//! The counters of a policy that decides without an engine, which live as long as the policy does.

use foldhash::HashMap;

use super::keys::Keys;
use super::series::Series;
use super::sum::Sum;
use super::values::CounterSource;
use crate::data::period::{CachedPeriod, Micros, micros};
use crate::data::world::World;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Counter;

/// Expired buckets are looked for after at least this many additions.
const LEAST_BETWEEN_SWEEPS: usize = 1024;

#[derive(Default)]
pub(in crate::policy) struct MemoryCounters {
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
    /// Policies that differ in their params share their counters by name, and may give one another period.
    #[inline]
    fn table(&mut self, counter: &Counter) -> &mut Table {
        let name = &counter.info.name;
        let position = self.tables.iter().position(|table| table.name == *name).unwrap_or_else(|| {
            let period = CachedPeriod::new(&counter.period);
            self.tables.push(Table { name: name.clone(), period, series: HashMap::default() });
            self.tables.len() - 1
        });
        let table = &mut self.tables[position];
        table.period.set(&counter.period);
        table
    }

    /// The world's clock bounds how far a wrong `time` can expire buckets.
    pub fn add(&mut self, counter: &Counter, key: &[u8], amount: f64, time: f64, world: &dyn World) {
        let table = self.table(counter);
        let (bucket, amount) = (table.period.bucket(micros(time)), Sum::of(amount));
        match table.series.get_mut(key) {
            Some(series) => series.add(bucket, amount),
            None => table.series.entry(key.into()).or_default().add(bucket, amount),
        };
        match self.additions_until_sweep.checked_sub(1) {
            Some(fewer) => self.additions_until_sweep = fewer,
            None => self.sweep(micros(time.min(world.now()))),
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
    fn read(
        &mut self,
        counter: &Counter,
        keys: &Keys,
        time: f64,
        values: &mut Vec<f64>,
    ) -> Result<(), Diagnostic> {
        let table = self.table(counter);
        let starts = table.period.starts(micros(time));
        for key in keys.iter() {
            values.push(table.series.get_mut(key).map_or(0.0, |series| series.value(&starts)));
        }
        Ok(())
    }
}
