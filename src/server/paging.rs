//! Pages of the journal, in either direction, and by all or part of a session's name.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::reply::{self, ApiError, Reply};
use super::requests::{self, Served, query};
use super::state::Server;
use crate::data::document::json;
use crate::engine::session_key;
use crate::engine::store::{Range, Row, Store, Stored, parse};

pub(super) const LARGEST_PAGE: usize = 500;
/// No index serves a part of a name, so one request looks through at most this many decisions.
const MOST_SEARCHED: usize = 10_000;

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    before: Option<u64>,
    after: Option<u64>,
    session: Option<String>,
    search: Option<String>,
}

#[derive(Serialize)]
struct Lines {
    decisions: Vec<Box<RawValue>>,
    /// The sequence number at which a search gave up, and from which another can go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    searched_to: Option<u64>,
}

/// A sequence number, and the direction in which to read from it.
#[derive(Clone, Copy)]
pub(super) enum Cursor {
    Before(u64),
    After(u64),
}

pub(super) fn page_size(limit: Option<usize>, usual: usize) -> Result<usize, ApiError> {
    if limit > Some(LARGEST_PAGE) {
        return Err(ApiError::new("request", format!("`limit` is at most {LARGEST_PAGE}")));
    }
    Ok(limit.unwrap_or(usual))
}

/// The `limit` wanted rows that are nearest to the cursor, the nearest first, and where the search gave up, if it did.
pub(super) fn search(
    store: &mut dyn Store,
    policy: &str,
    mut cursor: Cursor,
    limit: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> Stored<(Vec<Row>, Option<u64>)> {
    let (mut found, mut last) = (Vec::new(), None);
    for _ in 0..MOST_SEARCHED / LARGEST_PAGE {
        let rows = match cursor {
            Cursor::After(sequence) => store.next(Some(policy), sequence, LARGEST_PAGE)?,
            Cursor::Before(sequence) => {
                let range = Range { through: sequence.saturating_sub(1), ..Range::all(policy) };
                store.latest(&range, LARGEST_PAGE)?.into_iter().rev().collect()
            }
        };
        last = rows.get(LARGEST_PAGE - 1).map(|row| row.sequence);
        found.extend(rows.into_iter().filter(|row| is_wanted(&row.line)).take(limit - found.len()));
        let Some(sequence) = last.filter(|_| found.len() < limit) else { return Ok((found, None)) };
        let (Cursor::After(position) | Cursor::Before(position)) = &mut cursor;
        *position = sequence;
    }
    Ok((found, last))
}

pub(super) async fn decisions(
    State(server): State<Arc<Server>>,
    Served(service, _): Served,
    uri: Uri,
) -> Reply {
    let page: Page = query(&uri)?;
    if page.before.is_some() && page.after.is_some() {
        return Err(requests::malformed("give `before` or `after`, not both"));
    }
    let limit = page_size(page.limit, 50)?;
    server
        .read(service, move |service, mut store| {
            Ok(reply::json(&page.read(&mut *store, &service.name, limit)?))
        })
        .await
}

impl Page {
    fn read(&self, store: &mut dyn Store, policy: &str, limit: usize) -> Stored<Lines> {
        // Replicas commit out of order, so a client that paged on from a later decision would miss an earlier one.
        let settled = store.settled_sequence()?;
        let before = self.before.unwrap_or(u64::MAX).min(settled.saturating_add(1));
        let part = self.search.as_deref().map(str::to_lowercase);
        let is_wanted = |line: &str| {
            let session = json::child(line, "session").and_then(|text| parse::<String>(text).ok());
            (self.session.is_none() || self.session == session)
                && part.as_ref().is_none_or(|part| session.is_some_and(|it| it.to_lowercase().contains(part)))
        };
        let (mut rows, searched_to) = match (self.after, &part) {
            (Some(after), _) => search(store, policy, Cursor::After(after), limit, is_wanted)?,
            (None, Some(_)) => search(store, policy, Cursor::Before(before), limit, is_wanted)?,
            (None, None) => {
                let key = self.session.as_deref().map(session_key);
                let range =
                    Range { policy, key: key.as_deref(), after: 0, through: before.saturating_sub(1) };
                (store.latest(&range, limit)?, None)
            }
        };
        let searched_to = searched_to.map(|sequence| sequence.min(settled));
        rows.retain(|row| row.sequence <= settled);
        rows.sort_by_key(|row| std::cmp::Reverse(row.sequence));
        Ok(Lines { decisions: rows.iter().map(|row| parse(&row.line)).collect::<Stored<_>>()?, searched_to })
    }
}
