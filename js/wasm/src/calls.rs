//! What each exported function does: it reads its arguments and passes them to the engine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use outweigh::binding::{self, Engine, HostScorer, Work, bad_request, to_text};
use outweigh::{Error, Loader, RequestContext};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::host;
use crate::world::{JavaScript, scorer};

#[derive(Deserialize)]
struct LoadOptions {
    path: PathBuf,
    /// Without them, files are read through the host.
    files: Option<BTreeMap<PathBuf, String>>,
    profile: Option<String>,
    params: Option<Json>,
    store: Option<String>,
    scorers: Vec<String>,
}

/// The options of any other call. JavaScript has checked which of them that call takes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    session: Option<String>,
    /// Unix seconds, or a date as text.
    time: Json,
    seed: Option<u64>,
    idempotency_key: Option<String>,
    why_not: Option<String>,
    /// The stored decision to explain.
    id: Option<String>,
    /// Whether an explanation is wanted as text, and not as JSON.
    as_text: bool,
    /// The counter to list.
    name: Option<String>,
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(bad_request)
}

impl LoadOptions {
    fn receive() -> Result<Self, Error> {
        host::report_panics();
        parse(&host::receive())
    }

    fn loader(self) -> (Loader, Vec<HostScorer>) {
        let loader = match self.files {
            Some(files) => Loader::with_world(self.path, binding::in_memory(files.into_iter(), JavaScript)),
            None => Loader::with_world(self.path, JavaScript),
        };
        let loader =
            self.params.iter().fold(self.profile.into_iter().fold(loader, Loader::profile), Loader::params);
        (
            loader,
            self.scorers.into_iter().enumerate().map(|(position, name)| scorer(position, name)).collect(),
        )
    }
}

impl Options {
    /// Empty text stands for no options, which is the usual case.
    fn receive() -> Result<Self, Error> {
        let json = host::receive();
        if json.is_empty() { Ok(Self::default()) } else { parse(&json) }
    }

    fn time(&self) -> Result<Option<f64>, Error> {
        match &self.time {
            Json::String(text) => binding::parse_time(text).map(Some).map_err(bad_request),
            other => Ok(other.as_f64()),
        }
    }

    fn context(&mut self) -> Result<RequestContext, Error> {
        Ok(binding::context(self.session.take(), self.time()?, self.seed, self.idempotency_key.take()))
    }
}

pub fn check() -> Result<String, Error> {
    let (loader, scorers) = LoadOptions::receive()?.loader();
    binding::check(loader, scorers)
}

pub struct Loaded {
    engine: Engine,
    work: Box<Work>,
}

impl Loaded {
    /// Also returns what JavaScript keeps of the policy, as JSON.
    pub fn new() -> Result<(Self, String), Error> {
        let mut options = LoadOptions::receive()?;
        let store = options.store.take();
        let (loader, scorers) = options.loader();
        let policy = binding::load(loader, scorers)?;
        let engine = Engine::new(&policy, store.as_deref().map(Path::new))?;
        let description = json!({"name": policy.name(), "params": binding::params(&policy), "takesOutcomes": engine.takes_outcomes()});
        Ok((Self { work: engine.work(None), engine }, description.to_string()))
    }

    pub fn decide(&mut self) -> Result<String, Error> {
        let (state, context) = (host::receive(), Options::receive()?.context()?);
        let (json, warnings) = self.engine.decide(&mut self.work, &state, &context, 0)?;
        for warning in warnings {
            host::send(&warning);
            host::warn();
        }
        Ok(json)
    }

    pub fn explain(&mut self) -> Result<String, Error> {
        let (state, mut options) = (host::receive(), Options::receive()?);
        let (context, why_not) = (options.context()?, options.why_not.as_deref());
        let explanation = match &options.id {
            Some(id) => self.engine.explain(id, &state, why_not)?,
            None => self.engine.preview(&state, &context, why_not)?,
        };
        Ok(if options.as_text { explanation.to_string() } else { to_text(&explanation) })
    }

    pub fn record(&mut self) -> Result<String, Error> {
        self.engine.record(&host::receive())
    }

    pub fn counters(&mut self) -> Result<String, Error> {
        let mut options = Options::receive()?;
        self.engine.counters(options.name.take(), options.time()?)
    }

    pub fn set_counter(&mut self) -> Result<String, Error> {
        self.engine.set_counter(&host::receive()).map(|before| to_text(&before))
    }
}
