//! One connection to PostgreSQL, as blocking calls that give up in time.
//!
//! A thread of its own drives the socket, so a caller may itself be inside any async runtime.

use std::collections::HashMap;
use std::error::Error;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage, Statement};

use super::settings::Settings;

/// This is longer than a writer waits for a lock.
const TO_ANSWER: Duration = Duration::from_secs(15);

/// The timeouts release the lock of a writer that has gone silent. The planner's settings are needed because
/// plans are cached, often from when the tables were empty.
const SETTINGS: [&str; 5] = [
    "lock_timeout = '10s'",
    "idle_in_transaction_session_timeout = '60s'",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "jit = off",
];

pub(super) type Linked<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
pub(super) type Write = (&'static str, Vec<Box<dyn Parameter>>);

/// A statement's parameter. A statement that isn't prepared must be sent with its parameters' types.
pub(super) trait Parameter: ToSql + Send + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident),*) => {
        $(impl Parameter for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        })*
    };
}

parameters! {
    i16 => INT2, i64 => INT8, f64 => FLOAT8,
    &str => TEXT, String => TEXT, Option<String> => TEXT, Vec<String> => TEXT_ARRAY,
    Vec<i64> => INT8_ARRAY
}

fn typed(value: &dyn Parameter) -> (&(dyn ToSql + Sync), Type) {
    (value, value.sql_type())
}

pub(super) struct Link {
    client: Client,
    /// A pooler may give each transaction a different session, which other clients use in between. So
    /// nothing may be left in a pooled session: no setting, no lock and no prepared statement.
    is_pooled: bool,
    statements: HashMap<&'static str, Statement>,
    _alive: oneshot::Sender<()>,
}

impl Link {
    pub fn open(settings: &Settings) -> Linked<Self> {
        let (owned, (opened, client)) = (settings.clone(), mpsc::channel());
        let (_alive, dropped) = oneshot::channel();
        let runtime = move || tokio::runtime::Builder::new_current_thread().enable_all().build();
        thread::Builder::new().name("postgres".to_owned()).spawn(move || match runtime() {
            Ok(runtime) => runtime.block_on(drive(&owned, &opened, dropped)),
            Err(error) => drop(opened.send(Err(error.into()))),
        })?;
        let mut link = Self { client: client.recv()??, is_pooled: true, statements: HashMap::new(), _alive };
        // A pooler opens its own sessions, and passes a client's name on with `SET`. So the name has the
        // source `client` only if the server itself received this connection's startup message.
        let query = "SELECT 1 FROM pg_settings WHERE name = 'application_name' AND source = 'client' AND setting = $1";
        link.is_pooled = link.query(query, &[&settings.application_name])?.is_empty();
        if !link.is_pooled {
            link.script(&SETTINGS.map(|setting| format!("SET {setting};")).concat())?;
        }
        Ok(link)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub fn is_pooled(&self) -> bool {
        self.is_pooled
    }

    /// Starts a transaction in this mode, and runs `first` in it, in one round trip.
    pub fn begin(&self, mode: &str, first: &str) -> Linked {
        let settings = SETTINGS.iter().filter(|_| self.is_pooled);
        let settings: String = settings.map(|setting| format!("SET LOCAL {setting};")).collect();
        self.script(&format!("BEGIN {mode}; {settings} {first}"))
    }

    /// Runs statements that have no parameters.
    pub fn script(&self, script: &str) -> Linked {
        wait(self.client.batch_execute(script))
    }

    /// Runs statements that have no parameters, and returns the first value that any of them gives.
    pub fn script_value(&self, script: &str) -> Linked<Option<String>> {
        Ok(wait(self.client.simple_query(script))?.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(str::to_owned),
            _ => None,
        }))
    }

    pub fn query(&mut self, query: &'static str, values: &[&dyn Parameter]) -> Linked<Vec<Row>> {
        self.query_after(&[], query, values).map(|(_, rows)| rows)
    }

    /// Runs writes and then a query, in one round trip. Also returns the last write's count of rows.
    pub fn query_after(
        &mut self,
        writes: &[Write],
        query: &'static str,
        values: &[&dyn Parameter],
    ) -> Linked<(u64, Vec<Row>)> {
        writes.iter().map(|write| write.0).chain([query]).try_for_each(|it| self.prepare(it))?;
        let (count, rows) = (self.send_all(writes), send(self.fetch(query, values)));
        Ok((count()?, rows()?))
    }

    /// Sends every write before it waits for any.
    pub fn write(&mut self, writes: &[Write]) -> Linked {
        writes.iter().try_for_each(|(statement, _)| self.prepare(statement))?;
        self.send_all(writes)().map(drop)
    }

    /// The result waits for the answers in order, because after a failure each later one only says that there was one.
    fn send_all<'a>(&'a self, writes: &'a [Write]) -> impl FnOnce() -> Linked<u64> + 'a {
        let sent: Vec<_> = writes.iter().map(|write| send(self.execute(write))).collect();
        move || sent.into_iter().try_fold(0, |_, answer| answer())
    }

    async fn fetch(
        &self,
        query: &'static str,
        values: &[&dyn Parameter],
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let values = values.iter().map(|value| typed(*value));
        match self.statements.get(query) {
            Some(prepared) => self.client.query(prepared, &values.map(|it| it.0).collect::<Vec<_>>()).await,
            None => self.client.query_typed(query, &values.collect::<Vec<_>>()).await,
        }
    }

    async fn execute(&self, (statement, values): &Write) -> Result<u64, tokio_postgres::Error> {
        let values = values.iter().map(|value| typed(&**value));
        match self.statements.get(statement) {
            Some(prepared) => self.client.execute_raw(prepared, values.map(|it| it.0)).await,
            None => self.client.execute_typed(statement, &values.collect::<Vec<_>>()).await,
        }
    }

    fn prepare(&mut self, statement: &'static str) -> Linked {
        if !self.is_pooled && !self.statements.contains_key(statement) {
            self.statements.insert(statement, wait(self.client.prepare(statement))?);
        }
        Ok(())
    }
}

/// Hands the client over, and then serves it until the link is dropped.
async fn drive(settings: &Settings, opened: &mpsc::Sender<Linked<Client>>, dropped: oneshot::Receiver<()>) {
    match connect(settings).await {
        Ok((client, connection)) => {
            let _ = opened.send(Ok(client));
            // The client reports any failure. While an answer is due the connection would outlive the link,
            // so it is closed when the link is dropped.
            tokio::select! { biased; _ = connection => {}, _ = dropped => {} }
        }
        Err(error) => drop(opened.send(Err(error))),
    }
}

/// Tries each server in each of its TLS modes. The error lists the distinct causes.
async fn connect(settings: &Settings) -> Linked<(Client, impl Future + use<>)> {
    let (tls, mut causes, mut is_down) = (settings.tls.connector()?, Vec::new(), false);
    for server in settings.servers() {
        for mode in server.modes {
            let mut config = server.config.clone();
            match tokio::time::timeout(settings.timeout, config.ssl_mode(*mode).connect(tls.clone())).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(error)) => {
                    causes.push(describe(&error));
                    is_down |= means_down(&error);
                    if error.code() == Some(&SqlState::INVALID_PASSWORD) {
                        break;
                    }
                }
                Err(_) => {
                    causes.push(silence(settings.timeout).to_string());
                    is_down = true;
                    break;
                }
            }
        }
    }
    causes.dedup();
    Err(Box::new(ConnectError { is_down, causes: causes.join("; then ") }))
}

#[derive(Debug)]
pub(super) struct ConnectError {
    /// A server couldn't be reached or wasn't ready, so a later attempt may succeed.
    pub is_down: bool,
    causes: String,
}

impl std::fmt::Display for ConnectError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.causes)
    }
}

impl Error for ConnectError {}

fn means_down(error: &tokio_postgres::Error) -> bool {
    // These classes are a failed connection, a lack of resources, and starting up or shutting down.
    let is_passing = |code: &SqlState| ["08", "53", "57"].iter().any(|class| code.code().starts_with(class));
    // TLS reports a certificate that it refuses as invalid data.
    let io_error = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    error.is_closed()
        || error.code().is_some_and(is_passing)
        || io_error.is_some_and(|error| error.kind() != std::io::ErrorKind::InvalidData)
}

/// The server reports a full table of locks as a lack of memory.
pub(super) fn is_out_of_locks(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref().and_then(tokio_postgres::Error::code) == Some(&SqlState::OUT_OF_MEMORY)
}

/// Returns the server's own message if there is one, or else the chain of causes.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) {
        Some(refusal) if *refusal.code() == SqlState::LOCK_NOT_AVAILABLE => {
            "another process has kept it locked for 10 seconds".to_owned()
        }
        Some(refusal) if *refusal.code() == SqlState::DISK_FULL => {
            format!("its disk is full ({})", refusal.message())
        }
        Some(refusal) if *refusal.code() == SqlState::READ_ONLY_SQL_TRANSACTION => {
            format!("it is read-only ({})", refusal.message())
        }
        Some(refusal) => refusal.message().to_owned(),
        None => {
            let causes = std::iter::successors(Some(error), |error| (*error).source());
            causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
        }
    }
}

fn silence(waited: Duration) -> Box<dyn Error + Send + Sync> {
    format!("it didn't answer in {} seconds", waited.as_secs()).into()
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Sends a request, which goes out when it is first polled. The result waits for the answer.
fn send<T>(request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> impl FnOnce() -> Linked<T> {
    let mut request = Box::pin(request);
    let polled = request.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    move || match polled {
        Poll::Ready(answer) => Ok(answer?),
        Poll::Pending => wait(request),
    }
}

fn wait<T>(answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Linked<T> {
    let (mut answer, deadline) = (pin!(answer), Instant::now() + TO_ANSWER);
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        if let Poll::Ready(result) = answer.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(result?);
        }
        thread::park_timeout(
            deadline.checked_duration_since(Instant::now()).ok_or_else(|| silence(TO_ANSWER))?,
        );
    }
}
