//! Loading a served policy again when its files have changed.

use std::io;
use std::sync::{Arc, mpsc};

use super::service::{Load, Loaded, Service};
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::system::WatchedFiles;
use crate::engine::{Deployment, Role};

pub(super) struct Watch {
    pub service: Arc<Service>,
    pub load: Load,
    /// Those of the last attempt to load.
    pub files: WatchedFiles,
}

/// Polls until the result is dropped.
pub(super) fn start(mut watches: Vec<Watch>) -> io::Result<impl Sized> {
    let (stop, stopped) = mpsc::channel::<()>();
    let thread = std::thread::Builder::new().name("reload".to_owned()).spawn(move || {
        while stopped.recv_timeout(WatchedFiles::POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            watches.iter_mut().for_each(Watch::poll);
        }
    })?;
    Ok(Polling(Some((stop, thread))))
}

struct Polling(Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>);

impl Drop for Polling {
    /// The thread shares the engines, which must be dropped before the process ends to close the store.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Watch {
    fn poll(&mut self) {
        if !self.files.poll() {
            return;
        }
        let files = WatchedFiles::default();
        let loaded = (self.load)(&files.host());
        // If a file changed while it was being loaded, a later poll tries again.
        if files.are_unchanged() {
            self.files = files;
            self.report(loaded.and_then(|loaded| self.deploy(loaded)));
        }
    }

    fn deploy(&self, Loaded { deployment: next, suite }: Loaded) -> Result<(), Error> {
        let Service { name: policy, engine, metrics, .. } = &*self.service;
        if next.name() != policy {
            let error = Diagnostic::error("reload", format!("`{policy}` has been renamed `{}`", next.name()));
            return Err(error.with_hint("restart the server to rename it").into());
        }
        let hashes = |it: &Deployment| [Role::Primary, Role::Candidate].map(|role| it.hash(role).to_owned());
        if hashes(&next) != hashes(&engine.deployment()) {
            engine.reload(next)?;
            tracing::info!(policy, hash = engine.deployment().version.hash, "reloaded");
            metrics.count_reload(policy, "loaded");
            metrics.initialize(&engine.deployment());
        }
        self.service.suite.store(Arc::new(suite));
        Ok(())
    }

    fn report(&self, result: Result<(), Error>) {
        let Service { name: policy, problem, metrics, .. } = &*self.service;
        metrics.set_stale(policy, result.is_err());
        if let Err(error) = &result {
            tracing::error!(policy, "the edit doesn't load, so the last good policy serves\n{error}\n");
            metrics.count_reload(policy, "refused");
        }
        problem.store(result.err().map(|error| Arc::new(error.to_string())));
    }
}
