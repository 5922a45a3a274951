//! The store as one SQLite file, in WAL mode, which several processes may share.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod locks;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};

use super::interface::{
    BucketRow, MOST_EXPIRED, NewDecision, Range, Retention, Row, Store, Stored, TakePart, failure, number,
    too_new,
};
use crate::data::document::json::to_text;
use crate::data::period::Micros;
use crate::diagnostic::Diagnostic;

/// "OUTW", in the header of every store.
const APPLICATION_ID: i32 = 0x4F55_5457;
/// How long a writer waits for the lock. It retries every millisecond, because SQLite's own handler
/// backs off and so loses to busier writers.
const LOCK_TIMEOUT_MS: i32 = 10_000;

/// The step at each position makes a store of that format into one of the next. Steps are only ever added.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    INSERT INTO facts VALUES ('tag', lower(hex(randomblob(4))));
    CREATE TABLE decisions (
        sequence INTEGER PRIMARY KEY, policy TEXT NOT NULL, time REAL NOT NULL, decision TEXT NOT NULL, outcome TEXT
    );
    CREATE INDEX decisions_by_policy ON decisions (policy);
    CREATE TABLE views (
        policy TEXT NOT NULL, key TEXT NOT NULL, sequence INTEGER NOT NULL, PRIMARY KEY (policy, key, sequence)
    ) WITHOUT ROWID;
    CREATE INDEX views_by_sequence ON views (sequence);
", "
    CREATE TABLE parts (
        name TEXT NOT NULL, shelf INTEGER NOT NULL, number INTEGER NOT NULL, part TEXT NOT NULL,
        PRIMARY KEY (name, shelf, number)
    );
", "
    -- The key comes first, so that the counters of one tenant share a page.
    CREATE TABLE buckets (
        counter TEXT NOT NULL, key TEXT NOT NULL, start INTEGER NOT NULL, expires INTEGER NOT NULL,
        sum TEXT NOT NULL, label TEXT NOT NULL, PRIMARY KEY (key, counter, start)
    ) WITHOUT ROWID;
"];

/// The least number of buckets that one sweep for expired ones looks at.
const LEAST_SWEPT: usize = 500;

pub(super) struct Sqlite {
    /// The number since the last sweep for expired ones. `None` until this connection has written one.
    buckets_written: Option<usize>,
    connection: Connection,
    name: String,
}

fn explain(name: &str, error: &rusqlite::Error) -> Diagnostic {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => failure(name, "it isn't an Outweigh store"),
        Some(ErrorCode::DiskFull) => {
            failure(name, "the disk is full").with_hint("what was stored before is intact")
        }
        Some(ErrorCode::ReadOnly) => failure(name, "it is read-only")
            .with_hint("the file, its folder, and any `-wal` and `-shm` files beside it must be writable"),
        Some(ErrorCode::DatabaseCorrupt) => {
            failure(name, "the file is damaged").with_hint("restore it from a backup")
        }
        Some(ErrorCode::SystemIoFailure) => {
            failure(name, "it couldn't be written or read").with_hint("is the disk full?")
        }
        Some(ErrorCode::DatabaseBusy) => failure(
            name,
            format_args!("another process has kept it locked for {} seconds", LOCK_TIMEOUT_MS / 1000),
        ),
        Some(ErrorCode::CannotOpen) if Path::new(name).is_file() => {
            failure(name, "it is on a read-only disk, or this user may not open it")
                .with_hint("even reading it needs a folder that can be written, so copy it to one")
        }
        Some(ErrorCode::CannotOpen) => {
            failure(name, "there is no such file or folder, or it can't be opened")
        }
        _ => failure(name, error),
    }
}

fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    tries < LOCK_TIMEOUT_MS
}

impl Sqlite {
    pub fn open(path: &Path, may_create: bool) -> Stored<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
        // With a folder in front, the file's name can't be one that SQLite gives a special meaning.
        let connect = || Connection::open_with_flags(Path::new(".").join(path), flags);
        let open = || Self::over(connect(), path.display().to_string());
        std::cfg_select! {
            all(target_os = "linux", target_pointer_width = "64") => locks::protect(open),
            _ => open(),
        }
    }

    pub fn temporary() -> Stored<Self> {
        Self::over(Connection::open(""), "a temporary file".to_owned())
    }

    fn over(opened: rusqlite::Result<Connection>, name: String) -> Stored<Self> {
        let mut store =
            Self { connection: opened.map_err(|error| explain(&name, &error))?, name, buckets_written: None };
        store.connection.set_prepared_statement_cache_capacity(32);
        store.connection.busy_handler(Some(wait_for_lock)).map_err(|error| explain(&store.name, &error))?;
        // Nothing is written until the file is known to be a store, or empty.
        let format = store.format()?;
        // A file that can't be written, such as an old backup, is read as it is.
        if !store.run(|sql| sql.is_readonly(rusqlite::MAIN_DB))? {
            store.use_write_ahead_log()?;
            (format < MIGRATIONS.len()).then(|| store.migrate()).transpose()?;
        }
        // In WAL mode, commits at this level survive a crash of the process. A power cut can lose the last ones.
        store.run(|sql| sql.pragma_update(None, "synchronous", "NORMAL"))?;
        Ok(store)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Stored<T> {
        work(&self.connection).map_err(|error| explain(&self.name, &error))
    }

    fn format(&self) -> Stored<usize> {
        let query =
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (owner, format, tables): (i32, i32, i32) =
            self.run(|sql| sql.query_row(query, [], |row| row.try_into()))?;
        match (owner, format as usize, tables) {
            (0, 0, 0) => Ok(0),
            (APPLICATION_ID, format, _) if format <= MIGRATIONS.len() => Ok(format),
            (APPLICATION_ID, format, _) => Err(too_new(&self.name, format, MIGRATIONS.len())),
            _ => Err(failure(&self.name, "it is a database, but it isn't an Outweigh store")),
        }
    }

    /// A copy made by `VACUUM INTO` is a whole store, but not in WAL mode.
    fn use_write_ahead_log(&self) -> Stored {
        // SQLite doesn't call the busy handler when it changes the journal mode.
        let mut tries = 0;
        while let Err(error) = self.connection.pragma_update(None, "journal_mode", "WAL") {
            tries += 1;
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || !wait_for_lock(tries) {
                return Err(explain(&self.name, &error));
            }
        }
        Ok(())
    }

    fn migrate(&mut self) -> Stored {
        self.begin()?;
        // The format is read again under the lock, because another process may have migrated the store.
        let steps = MIGRATIONS[self.format()?..].concat();
        let stamp =
            format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {};", MIGRATIONS.len());
        self.run(|sql| sql.execute_batch(&format!("{steps}{stamp}")))?;
        self.commit()
    }

    fn execute(&self, statement: &str, parameters: impl rusqlite::Params) -> Stored<usize> {
        self.run(|sql| sql.prepare_cached(statement)?.execute(parameters))
    }

    fn value<T: rusqlite::types::FromSql>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
    ) -> Stored<Option<T>> {
        self.run(|sql| sql.prepare_cached(query)?.query_row(parameters, |row| row.get(0)).optional())
    }

    fn rows(&self, selection: &str, parameters: impl rusqlite::Params) -> Stored<Vec<Row>> {
        let row = |row: &rusqlite::Row<'_>| Ok(Row::new(row.get(0)?, row.get(1)?, row.get(2)?));
        let query = format!("SELECT sequence, decision, outcome FROM {selection}");
        self.run(|sql| sql.prepare_cached(&query)?.query_map(parameters, row)?.collect())
    }

    fn delete_before(&self, policy: &str, sequence: Option<i64>) -> Stored<bool> {
        let before = params![policy, sequence.unwrap_or(i64::MAX)];
        let deleted = self.execute("DELETE FROM decisions WHERE policy = ? AND sequence < ?", before)?;
        if deleted > 0 {
            self.execute(
                "DELETE FROM views INDEXED BY views_by_sequence WHERE policy = ? AND sequence < ?",
                before,
            )?;
        }
        Ok(deleted > 0)
    }
}

impl Store for Sqlite {
    fn begin(&mut self) -> Stored {
        self.execute("BEGIN IMMEDIATE", []).map(drop)
    }

    fn begin_reading(&mut self) -> Stored {
        self.execute("BEGIN", []).map(drop)
    }

    fn commit(&mut self) -> Stored {
        self.execute("COMMIT", []).map(drop)
    }

    fn abandon(&mut self) {
        // After some errors SQLite has rolled back already, and then refuses this.
        let _ = self.execute("ROLLBACK", []);
    }

    fn get(&mut self, name: &str) -> Stored<Option<String>> {
        self.value("SELECT value FROM facts WHERE name = ?", [name])
    }

    fn put(&mut self, name: &str, value: Option<&str>) -> Stored {
        match value {
            Some(value) => self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value]),
            None => self.execute("DELETE FROM facts WHERE name = ?", [name]),
        }
        .map(drop)
    }

    fn put_part(&mut self, name: &str, table: u8, at: u64, part: Option<&str>) -> Stored {
        let upsert = "INSERT INTO parts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET part = excluded.part";
        match part {
            Some(part) => self.execute(upsert, params![name, table, number(at), part]),
            None => self.execute(
                "DELETE FROM parts WHERE name = ? AND shelf = ? AND number = ?",
                params![name, table, number(at)],
            ),
        }
        .map(drop)
    }

    fn each_part_from(&mut self, name: &str, table: u8, first: u64, take: &mut TakePart<'_>) -> Stored {
        self.run(|sql| {
            let mut query = sql.prepare_cached(
                "SELECT number, part FROM parts WHERE name = ? AND shelf = ? AND number >= ? ORDER BY number",
            )?;
            let mut rows = query.query(params![name, table, number(first)])?;
            while let Some(row) = rows.next()? {
                if let refused @ Err(_) = take(row.get::<_, i64>(0)? as u64, row.get_ref(1)?.as_str()?) {
                    return Ok(refused);
                }
            }
            Ok(Ok(()))
        })?
    }

    fn insert(&mut self, new: &NewDecision<'_>) -> Stored {
        let (sequence, policy) = (number(new.sequence), new.policy);
        self.execute(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, NULL)",
            params![sequence, policy, new.time, new.decision],
        )?;
        new.keys.iter().try_for_each(|key| {
            self.execute("INSERT INTO views VALUES (?, ?, ?)", params![policy, key, sequence]).map(drop)
        })
    }

    fn complete(&mut self, sequence: u64, outcome: &str) -> Stored {
        self.execute(
            "UPDATE decisions SET outcome = ? WHERE sequence = ?",
            params![outcome, number(sequence)],
        )
        .map(drop)
    }

    fn latest(&mut self, range: &Range<'_>, count: usize) -> Stored<Vec<Row>> {
        let (after, through, count) = (number(range.after), number(range.through), count as i64);
        let rest = "sequence > ? AND sequence <= ? ORDER BY sequence DESC LIMIT ?";
        let mut rows = match range.key {
            None => self.rows(&format!("decisions WHERE policy = ? AND {rest}"), params![range.policy, after, through, count]),
            Some(key) => self.rows(
                &format!("views CROSS JOIN decisions USING (sequence) WHERE views.policy = ? AND key = ? AND {rest}"),
                params![range.policy, key, after, through, count],
            ),
        }?;
        rows.reverse();
        Ok(rows)
    }

    fn next(&mut self, policy: Option<&str>, after: u64, count: usize) -> Stored<Vec<Row>> {
        let selection =
            "decisions WHERE sequence > ?2 AND (?1 IS NULL OR policy = ?1) ORDER BY sequence LIMIT ?3";
        self.rows(selection, params![policy, number(after), count as i64])
    }

    fn latest_time(&mut self, policy: &str) -> Stored<Option<f64>> {
        self.value("SELECT time FROM decisions WHERE policy = ? ORDER BY sequence DESC LIMIT 1", [policy])
    }

    /// A query needs no round trip, and the memory of a few rows is reused rather than given back to the system.
    fn rows_at_once(&self) -> usize {
        100
    }

    fn prune(&mut self, policy: &str, retention: &Retention) -> Stored<bool> {
        const DELETED_AT_ONCE: i64 = 200;
        let mut has_deleted = false;
        if let Some(oldest) = retention.oldest_time {
            let query =
                "SELECT sequence FROM decisions WHERE policy = ? AND time >= ? ORDER BY sequence LIMIT 1";
            has_deleted = self.delete_before(policy, self.value(query, params![policy, oldest])?)?;
        }
        let size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        while let Some(most) = retention.most_bytes
            && self.value::<i64>(size, [])?.is_some_and(|bytes| bytes > number(most))
        {
            let query = "SELECT sequence FROM decisions WHERE policy = ? ORDER BY sequence LIMIT 1 OFFSET ?";
            // The newest decisions are kept whatever the size, because the space may be another policy's.
            let Some(first_kept) = self.value(query, params![policy, DELETED_AT_ONCE])? else { break };
            has_deleted |= self.delete_before(policy, Some(first_kept))?;
        }
        Ok(has_deleted)
    }

    fn buckets(&mut self, counter: &str, keys: Option<&[String]>, from: Micros) -> Stored<Vec<BucketRow>> {
        let all = "SELECT key, start, expires, sum, label FROM buckets WHERE counter = ? AND start >= ?";
        let keyed = "SELECT key, start, expires, sum, label FROM buckets WHERE counter = ? AND start >= ? AND key = ?";
        let bucket = |row: &rusqlite::Row<'_>| {
            let (key, start, expires, sum, label) = row.try_into()?;
            Ok(BucketRow { key, start, expires, sum, label })
        };
        self.run(|sql| {
            let Some(keys) = keys else {
                return sql.prepare_cached(all)?.query_map(params![counter, from], bucket)?.collect();
            };
            let (mut query, mut found) = (sql.prepare_cached(keyed)?, Vec::new());
            for key in keys {
                query
                    .query_map(params![counter, from, key], bucket)?
                    .try_for_each(|row| row.map(|it| found.push(it)))?;
            }
            Ok(found)
        })
    }

    fn put_bucket(
        &mut self,
        counter: &str,
        BucketRow { key, start, expires, sum, label }: BucketRow,
    ) -> Stored {
        let upsert = "INSERT INTO buckets VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET expires = ?4, sum = ?5, label = ?6";
        if self.buckets_written.is_none() {
            // Buckets lie all over the file, so a longer log lets one checkpoint write many changes to a page.
            self.run(|sql| sql.pragma_update(None, "wal_autocheckpoint", 8000))?;
        }
        *self.buckets_written.get_or_insert(0) += 1;
        self.execute(upsert, params![counter, key, start, expires, sum, label]).map(drop)
    }

    /// An index by expiry would add half to the pages that a decision writes. Each call instead sweeps the next
    /// stretch of the table, which is longer than what has been written since the last.
    fn expire_buckets(&mut self, counters: &[String], time: Micros) -> Stored {
        let name = format!("swept {}", counters.join(" "));
        let after = self.get(&name)?.unwrap_or_default();
        let length = (2 * self.buckets_written.as_mut().map_or(0, std::mem::take))
            .clamp(LEAST_SWEPT, MOST_EXPIRED) as i64;
        let find_last = "SELECT key FROM buckets WHERE key > ? ORDER BY key LIMIT 1 OFFSET ?";
        let last: Option<String> = self.run(|sql| {
            sql.prepare_cached(find_last)?.query_row(params![after, length], |row| row.get(0)).optional()
        })?;
        let delete = "DELETE FROM buckets WHERE key > ? AND key <= ? AND expires < ? AND counter IN (SELECT value FROM json_each(?))";
        // A key is hexadecimal, so `g` follows them all.
        self.execute(delete, params![after, last.as_deref().unwrap_or("g"), time, to_text(&counters)])?;
        self.put(&name, last.as_deref())
    }
}
