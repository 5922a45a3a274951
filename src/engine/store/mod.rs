//! Where the journal, graphs and an agent's memories are kept: in memory, in SQLite or in PostgreSQL.

mod database;
mod interface;
mod memory;
mod outage;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "store")]
mod sqlite;

#[cfg(feature = "store")]
pub(crate) use self::database::temporary;
pub(crate) use self::database::{Database, open_existing};
pub(crate) use self::interface::{
    BucketRow, Claim, NewDecision, Range, Retention, Row, Store, Stored, damaged, damaged_at,
    is_store_failure, parse, read_json,
};
pub(crate) use self::outage::Started;
