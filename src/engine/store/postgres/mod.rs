//! The store as tables in a PostgreSQL database, which processes on several machines may share.

mod link;
mod parameters;
mod passfile;
mod settings;
mod sharing;
mod tls;
mod url;

use sha2::{Digest, Sha256};
use tokio_postgres::types::FromSqlOwned;

use self::link::{ConnectError, Link, Linked, Parameter, Write, describe, is_out_of_locks};
use self::settings::Settings;
use self::sharing::{Held, Resource};
use super::interface::{
    BucketRow, Claim, MOST_EXPIRED, NewDecision, Range, Retention, Row, Store, Stored, TakePart, failure,
    number, too_new,
};
use crate::data::period::Micros;
use crate::diagnostic::hex;

/// The step at each position makes a store of that format into one of the next. Steps are only ever added.
///
/// A decision's `position` is the bytes of all decisions so far, since a table's size never shrinks.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE outweigh_facts (name text PRIMARY KEY, value text NOT NULL);
    INSERT INTO outweigh_facts VALUES ('tag', left(md5(random()::text), 8)), ('format', '0');
    CREATE TABLE outweigh_decisions (
        sequence bigint PRIMARY KEY, policy text NOT NULL, time float8 NOT NULL, keys text[] NOT NULL,
        position bigint NOT NULL, decision text NOT NULL, outcome text
    );
    CREATE INDEX ON outweigh_decisions (policy, sequence);
    CREATE TABLE outweigh_views (policy text, key text, sequence bigint, PRIMARY KEY (policy, key, sequence));
    CREATE TABLE outweigh_parts (
        name text, shelf smallint, number bigint, part text NOT NULL, PRIMARY KEY (name, shelf, number)
    );
",
    "
    CREATE TABLE outweigh_buckets (
        counter text, key text, start bigint, expires bigint NOT NULL, sum text NOT NULL, label text NOT NULL,
        PRIMARY KEY (counter, key, start)
    );
    CREATE INDEX ON outweigh_buckets (counter, expires);
",
];

/// Each statement must see what was committed while its transaction waited for a lock.
const WRITING: &str = "ISOLATION LEVEL READ COMMITTED";
const ROWS_AT_ONCE: usize = 1000;
/// An index entry holds about 2,700 bytes, and has two names at most.
const LONGEST_NAME: usize = 1000;

macro_rules! values {
    ($($value:expr),*) => { vec![$(Box::new($value)),*] };
}

pub(super) struct Postgres {
    settings: Settings,
    /// `None` after a failure, until the next transaction starts.
    link: Option<Link>,
    unsent: Vec<Write>,
    /// The connection that reserves sequence numbers. It is opened for the first shared transaction.
    numbering: Option<Link>,
    /// `None` outside a shared transaction.
    held: Option<Held>,
}

/// The name itself, unless PostgreSQL's text or its index couldn't hold it.
fn indexable(name: &str) -> String {
    if name.len() > LONGEST_NAME || name.contains('\0') {
        format!("#{}", hex(&Sha256::digest(name)))
    } else {
        name.to_owned()
    }
}

fn read_settings(url: &str) -> Stored<Settings> {
    Settings::read(url).map_err(|cause| failure("postgres://…", cause))
}

/// Opens the store once, unless the server is down. The URL and the certificate files are checked anyway.
pub(super) fn check(url: &str) -> Stored {
    let settings = read_settings(url)?;
    settings.tls.connector().map_err(|cause| failure(&settings.name, cause))?;
    match Link::open(&settings) {
        Ok(link) => Postgres::over(settings, Some(link), true).map(drop),
        Err(error) if error.downcast_ref().is_some_and(|it: &ConnectError| it.is_down) => Ok(()),
        Err(error) => Err(failure(&settings.name, describe(&*error))),
    }
}

impl Postgres {
    pub fn open(url: &str, may_create: bool) -> Stored<Self> {
        Self::over(read_settings(url)?, None, may_create)
    }

    fn over(settings: Settings, link: Option<Link>, may_create: bool) -> Stored<Self> {
        let mut store = Self { settings, link, unsent: Vec::new(), numbering: None, held: None };
        store.connect()?;
        let encoding =
            store.value::<String>("SELECT current_setting('server_encoding')", &[])?.unwrap_or_default();
        if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
            return Err(failure(
                &store.settings.name,
                format_args!("its encoding is {encoding}, and must be UTF8"),
            ));
        }
        match store.format()? {
            0 if !may_create => {
                return Err(failure(&store.settings.name, "the database holds no Outweigh store"));
            }
            format if format < MIGRATIONS.len() => store.migrate()?,
            _ => {}
        }
        Ok(store)
    }

    /// Reconnects if need be. This must not be called within a transaction, whose later statements would
    /// then run outside it.
    fn connect(&mut self) -> Stored {
        if self.link.as_ref().is_none_or(Link::is_closed) {
            // After a failover, both connections must go to the new server.
            self.numbering = None;
            let link = Link::open(&self.settings);
            self.link = Some(link.map_err(|error| failure(&self.settings.name, describe(&*error)))?);
        }
        Ok(())
    }

    /// Sends the queued writes, and then runs `work`.
    fn run<T>(&mut self, work: impl FnOnce(&mut Link) -> Linked<T>) -> Stored<T> {
        self.run_with_unsent(|link, unsent| link.write(unsent).and_then(|()| work(link)))
    }

    /// `work` must send the queued writes. A failure drops the connection, which rolls back.
    fn run_with_unsent<T>(&mut self, work: impl FnOnce(&mut Link, &[Write]) -> Linked<T>) -> Stored<T> {
        let (link, unsent) = (self.link.take(), std::mem::take(&mut self.unsent));
        let mut link = link.ok_or_else(|| failure(&self.settings.name, "the connection was lost"))?;
        let done = work(&mut link, &unsent);
        if let (Some(held), Err(error)) = (&mut self.held, &done) {
            held.has_conflict |= is_out_of_locks(&**error);
        }
        done.inspect(|_| self.link = Some(link))
            .map_err(|error| failure(&self.settings.name, describe(&*error)))
    }

    /// Writes wait for the next read, so that many share one round trip.
    fn write(&mut self, write: Write) -> Stored {
        self.unsent.push(write);
        if self.unsent.len() < ROWS_AT_ONCE { Ok(()) } else { self.run(|_| Ok(())) }
    }

    fn value<T: FromSqlOwned>(
        &mut self,
        query: &'static str,
        values: &[&dyn Parameter],
    ) -> Stored<Option<T>> {
        self.run_with_unsent(|link, unsent| {
            Ok(link.query_after(unsent, query, values)?.1.first().map(|row| row.try_get(0)).transpose()?)
        })
    }

    fn rows(&mut self, query: &'static str, values: &[&dyn Parameter]) -> Stored<Vec<Row>> {
        let row = |row: &tokio_postgres::Row| Ok(Row::new(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
        self.run_with_unsent(|link, unsent| {
            link.query_after(unsent, query, values)?.1.iter().map(row).collect()
        })
    }

    fn format(&mut self) -> Stored<usize> {
        let query = "SELECT 1 FROM pg_class WHERE relname = 'outweigh_facts' AND pg_table_is_visible(oid)";
        if self.value::<i32>(query, &[])?.is_none() {
            return Ok(0);
        }
        let format = super::parse(&self.get("format")?.unwrap_or_default())?;
        if format > MIGRATIONS.len() {
            Err(too_new(&self.settings.name, format, MIGRATIONS.len()))
        } else {
            Ok(format)
        }
    }

    fn migrate(&mut self) -> Stored {
        // Replicas often start together, and there is no table to lock yet. The number spells "OUTW".
        self.run(|link| link.begin(WRITING, "SELECT pg_advisory_xact_lock(1330992215)"))?;
        let steps = MIGRATIONS[self.format()?..].concat();
        let stamp = format!("UPDATE outweigh_facts SET value = '{}' WHERE name = 'format'", MIGRATIONS.len());
        self.run(|link| link.script(&format!("{steps} {stamp}; COMMIT")))
    }

    /// Deletes a bounded number of decisions in one call, so that a long backlog can't time out.
    fn delete_before(&mut self, policy: &str, sequence: Option<i64>) -> Stored<bool> {
        let query = "
            WITH gone AS (
                DELETE FROM outweigh_decisions WHERE sequence = ANY (ARRAY(
                    SELECT sequence FROM outweigh_decisions WHERE policy = $1 AND sequence < $2 ORDER BY sequence LIMIT 20000
                )) RETURNING keys, sequence
            ),
            unseen AS (
                DELETE FROM outweigh_views WHERE (policy, key, sequence) IN (SELECT $1, unnest(keys), sequence FROM gone)
            )
            SELECT 1 FROM gone LIMIT 1";
        Ok(self.value::<i32>(query, &[&policy, &sequence.unwrap_or(i64::MAX)])?.is_some())
    }
}

impl Store for Postgres {
    fn begin(&mut self) -> Stored {
        self.connect()?;
        self.begin_exclusive()
    }

    /// Through a pooler, writers that each held one session and needed a second could wait for each other for ever.
    fn has_shared_transactions(&self) -> bool {
        self.link.as_ref().is_some_and(|link| !link.is_pooled())
    }

    fn begin_shared(&mut self, claim: &Claim<'_>) -> Stored<Option<u64>> {
        self.connect()?;
        self.begin_claiming(claim)
    }

    fn has_conflict(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.has_conflict)
    }

    fn settled_sequence(&mut self) -> Stored<u64> {
        self.wait_for_shared()
    }

    fn begin_reading(&mut self) -> Stored {
        self.connect()?;
        self.run(|link| link.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY", ""))
    }

    fn commit(&mut self) -> Stored {
        if self.has_conflict() {
            return self.require_exclusive();
        }
        self.held = None;
        self.run(|link| link.script("COMMIT"))
    }

    fn abandon(&mut self) {
        self.unsent.clear();
        self.held = None;
        // If this fails the connection is dropped, with the same effect.
        let _ = self.run(|link| link.script("ROLLBACK"));
    }

    fn get(&mut self, name: &str) -> Stored<Option<String>> {
        self.value("SELECT value FROM outweigh_facts WHERE name = $1", &[&indexable(name)])
    }

    fn put(&mut self, name: &str, value: Option<&str>) -> Stored {
        self.require_exclusive()?;
        let upsert = "INSERT INTO outweigh_facts VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.write(match value {
            Some(value) => (upsert, values![indexable(name), value.to_owned()]),
            None => ("DELETE FROM outweigh_facts WHERE name = $1", values![indexable(name)]),
        })
    }

    fn put_part(&mut self, name: &str, table: u8, at: u64, part: Option<&str>) -> Stored {
        self.require_exclusive()?;
        let upsert = "INSERT INTO outweigh_parts VALUES ($1, $2, $3, $4)
            ON CONFLICT (name, shelf, number) DO UPDATE SET part = $4";
        let delete = "DELETE FROM outweigh_parts WHERE name = $1 AND shelf = $2 AND number = $3";
        self.write(match part {
            Some(part) => (upsert, values![indexable(name), i16::from(table), number(at), part.to_owned()]),
            None => (delete, values![indexable(name), i16::from(table), number(at)]),
        })
    }

    fn each_part_from(&mut self, name: &str, table: u8, first: u64, take: &mut TakePart<'_>) -> Stored {
        let query = "SELECT number, part, NULL FROM outweigh_parts
            WHERE name = $1 AND shelf = $2 AND number > $3 ORDER BY number LIMIT $4";
        let (name, table, count, mut after) =
            (indexable(name), i16::from(table), ROWS_AT_ONCE as i64, number(first) - 1);
        while let rows @ [.., last] = &*self.rows(query, &[&name, &table, &after, &count])? {
            rows.iter().try_for_each(|row| take(row.sequence, &row.line))?;
            after = number(last.sequence);
        }
        Ok(())
    }

    fn insert(&mut self, new: &NewDecision<'_>) -> Stored {
        new.keys.iter().try_for_each(|key| self.require(Resource::IndexKey { policy: new.policy, key }))?;
        let statement = "
            WITH seen AS (INSERT INTO outweigh_views SELECT $2::text, unnest($4::text[]), $1::bigint)
            INSERT INTO outweigh_decisions VALUES ($1, $2, $3, $4, octet_length($5::text)
                + coalesce((SELECT position FROM outweigh_decisions ORDER BY sequence DESC LIMIT 1), 0), $5)";
        let keys: Vec<String> = new.keys.iter().map(|key| indexable(key)).collect();
        self.write((
            statement,
            values![number(new.sequence), indexable(new.policy), new.time, keys, new.decision.to_owned()],
        ))
    }

    fn complete(&mut self, sequence: u64, outcome: &str) -> Stored {
        self.require(Resource::Decision(number(sequence)))?;
        let statement = "UPDATE outweigh_decisions SET outcome = $2 WHERE sequence = $1";
        self.write((statement, values![number(sequence), outcome.to_owned()]))
    }

    fn latest(&mut self, range: &Range<'_>, count: usize) -> Stored<Vec<Row>> {
        match range.key {
            Some(key) => self.require(Resource::IndexKey { policy: range.policy, key }),
            None => self.require_exclusive(),
        }?;
        let all = "SELECT sequence, decision, outcome FROM outweigh_decisions
            WHERE policy = $1 AND sequence > $2 AND sequence <= $3 ORDER BY sequence DESC LIMIT $4";
        // The inner limit makes each decision a lookup, whatever the planner believes of the tables' sizes.
        let keyed = "SELECT seen.sequence, decision, outcome FROM outweigh_views seen,
            LATERAL (SELECT decision, outcome FROM outweigh_decisions WHERE sequence = seen.sequence LIMIT 1) own
            WHERE policy = $1 AND key = $5 AND sequence > $2 AND sequence <= $3 ORDER BY sequence DESC LIMIT $4";
        let (policy, after, through) = (indexable(range.policy), number(range.after), number(range.through));
        let mut rows = match range.key.map(indexable) {
            None => self.rows(all, &[&policy, &after, &through, &(count as i64)]),
            Some(key) => self.rows(keyed, &[&policy, &after, &through, &(count as i64), &key]),
        }?;
        rows.reverse();
        Ok(rows)
    }

    fn next(&mut self, policy: Option<&str>, after: u64, count: usize) -> Stored<Vec<Row>> {
        let query = "SELECT sequence, decision, outcome FROM outweigh_decisions
            WHERE sequence > $2 AND ($1::text IS NULL OR policy = $1) ORDER BY sequence LIMIT $3";
        self.rows(query, &[&policy.map(indexable), &number(after), &(count as i64)])
    }

    fn latest_time(&mut self, policy: &str) -> Stored<Option<f64>> {
        let query = "SELECT time FROM outweigh_decisions WHERE policy = $1 ORDER BY sequence DESC LIMIT 1";
        self.value(query, &[&indexable(policy)])
    }

    fn prune(&mut self, policy: &str, retention: &Retention) -> Stored<bool> {
        self.require_exclusive()?;
        let (policy, mut has_deleted) = (indexable(policy), false);
        if let Some(oldest) = retention.oldest_time {
            let query = "SELECT sequence FROM outweigh_decisions WHERE policy = $1 AND time >= $2 ORDER BY sequence LIMIT 1";
            let first_kept = self.value(query, &[&policy, &oldest])?;
            has_deleted = self.delete_before(&policy, first_kept)?;
        }
        if let Some(most) = retention.most_bytes {
            let query = "SELECT sequence FROM outweigh_decisions WHERE policy = $1
                AND position >= (SELECT position FROM outweigh_decisions ORDER BY sequence DESC LIMIT 1) - $2
                ORDER BY sequence LIMIT 1";
            let first_kept = self.value(query, &[&policy, &number(most)])?;
            has_deleted |= self.delete_before(&policy, first_kept)?;
        }
        Ok(has_deleted)
    }

    fn buckets(&mut self, counter: &str, keys: Option<&[String]>, from: Micros) -> Stored<Vec<BucketRow>> {
        let is_locking = match keys {
            Some(keys) => self.queue_counter_locks(counter, keys)?,
            None => self.require_exclusive().map(|()| false)?,
        };
        let all =
            "SELECT key, start, expires, sum, label FROM outweigh_buckets WHERE counter = $1 AND start >= $2";
        let keyed = "SELECT key, start, expires, sum, label FROM outweigh_buckets
            WHERE counter = $1 AND key = ANY ($3) AND start >= $2";
        let bucket = |row: &tokio_postgres::Row| {
            let (key, start, expires) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            Ok(BucketRow { key, start, expires, sum: row.try_get(3)?, label: row.try_get(4)? })
        };
        let counter = indexable(counter);
        let (refused_locks, buckets) = self.run_with_unsent(|link, unsent| {
            let (count, rows) = match keys {
                None => link.query_after(unsent, all, &[&counter, &from]),
                Some(keys) => link.query_after(unsent, keyed, &[&counter, &from, &keys.to_vec()]),
            }?;
            Ok((count, rows.iter().map(bucket).collect::<Linked<_>>()?))
        })?;
        if is_locking && refused_locks > 0 {
            self.require_exclusive()?;
        }
        Ok(buckets)
    }

    fn put_bucket(
        &mut self,
        counter: &str,
        BucketRow { key, start, expires, sum, label }: BucketRow,
    ) -> Stored {
        self.require(Resource::CounterKey { counter, key: &key })?;
        let upsert = "INSERT INTO outweigh_buckets VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (counter, key, start) DO UPDATE SET expires = $4, sum = $5, label = $6";
        self.write((upsert, values![indexable(counter), key, start, expires, sum, label]))
    }

    fn expire_buckets(&mut self, counters: &[String], time: Micros) -> Stored {
        self.require_exclusive()?;
        let statement = "DELETE FROM outweigh_buckets WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM outweigh_buckets WHERE counter = $1 AND expires < $2 ORDER BY expires LIMIT $3
        ))";
        counters
            .iter()
            .try_for_each(|it| self.write((statement, values![indexable(it), time, MOST_EXPIRED as i64])))
    }
}
