//! Where a store is, and connecting to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interface::{Store, Stored, failure};
use super::memory::SharedMemory;
use super::outage::Outage;
#[cfg(feature = "store")]
use super::sqlite::Sqlite;

const MEMORY: &str = ":memory:";

/// A place that connections can be made to. Its clones share a store in memory, and the record of failures.
#[derive(Clone)]
pub(crate) struct Database {
    location: Location,
    /// False for the store in memory that stands in when the user has named none.
    is_named: bool,
    outage: Arc<Outage>,
}

#[derive(Clone)]
enum Location {
    File(PathBuf),
    Postgres(String),
    Memory(SharedMemory),
}

impl Database {
    /// `name` is a SQLite file's path, a `postgres://` URL, or `:memory:`.
    pub fn new(name: &Path) -> Self {
        let location = match name.to_str() {
            Some(MEMORY) => Location::Memory(SharedMemory::default()),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Location::Postgres(url.to_owned())
            }
            _ => Location::File(name.to_owned()),
        };
        Self { location, is_named: true, outage: Arc::default() }
    }

    pub fn in_memory() -> Self {
        Self::new(Path::new(MEMORY))
    }

    /// The store with this name, or else one in memory that holds only what can't work without a store.
    pub fn optional(name: Option<&Path>) -> Self {
        name.map_or_else(|| Self { is_named: false, ..Self::in_memory() }, Self::new)
    }

    /// After a failure that took some time, the store is left alone for as long again. A server needs
    /// that, or each request in its queue would wait for a timeout of its own.
    pub fn with_backoff(self) -> Self {
        Self { outage: Arc::new(Outage::with_backoff()), ..self }
    }

    pub fn is_named(&self) -> bool {
        self.is_named
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.location, Location::Memory(_))
    }

    /// False for a file that isn't there.
    pub fn may_exist(&self) -> bool {
        !matches!(&self.location, Location::File(path) if !path.exists())
    }

    pub fn outage(&self) -> &Outage {
        &self.outage
    }

    /// Connects once, and fails if the store could never be used. A database server that is down may
    /// come up later, so that is no error.
    pub fn check(&self) -> Stored {
        match &self.location {
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => super::postgres::check(url),
            _ => self.connect().map(drop),
        }
    }

    /// Makes the store if it isn't there.
    pub fn connect(&self) -> Stored<Box<dyn Store>> {
        self.open(true)
    }

    pub fn connect_existing(&self) -> Stored<Box<dyn Store>> {
        self.open(false)
    }

    #[cfg_attr(not(feature = "store"), expect(unused_variables, reason = "a store in memory always exists"))]
    fn open(&self, may_create: bool) -> Stored<Box<dyn Store>> {
        match &self.location {
            #[cfg(not(feature = "store"))]
            Location::File(path) => Err(not_built(&path.display().to_string(), "store")),
            #[cfg(feature = "store")]
            Location::File(path) => Ok(Box::new(Sqlite::open(path, may_create)?)),
            Location::Memory(memory) => Ok(Box::new(memory.connect())),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => Ok(Box::new(super::postgres::Postgres::open(url, may_create)?)),
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => Err(not_built("postgres://…", "postgres")),
        }
    }
}

#[cfg(not(feature = "postgres"))]
fn not_built(name: &str, feature: &str) -> crate::diagnostic::Diagnostic {
    failure(name, format_args!("this program was built without Outweigh's `{feature}` feature"))
}

/// Connects to a store that an earlier process has made.
pub(crate) fn open_existing(name: &Path) -> Stored<Box<dyn Store>> {
    let database = Database::new(name);
    if database.is_in_memory() {
        return Err(failure(MEMORY, "a store in memory ends with its process, so there is nothing to read"));
    }
    database.connect_existing()
}

/// A store in a file that only this connection sees, and that is deleted with it.
#[cfg(feature = "store")]
pub(crate) fn temporary() -> Stored<Box<dyn Store>> {
    Ok(Box::new(Sqlite::temporary()?))
}
