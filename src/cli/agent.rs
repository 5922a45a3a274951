//! `agent run`, `agent remember` and `agent metrics`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use super::args::PolicyArgs;
use super::logs::LogArgs;
use super::memories::{EndpointArgs, QueryArgs, each_memory, embed, read_memories};
use super::output::{self, CliResult, Failure};
use crate::agent::memory_store::MemoryStore;
use crate::agent::{self, Agent, Episode};
use crate::context::Memory;
use crate::data::document::Document;
use crate::data::time::parse_time;
use crate::diagnostic::table::{plain_table, printable};
use crate::diagnostic::{Diagnostic, Error, abridge_to, count};
use crate::engine::{store, system};
use crate::policy::{Definition, Overlay, Policy};

const LONGEST_SHOWN: usize = 100;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Gather a context for a query, step by step, and answer it if there is a model
    Run(Box<Run>),
    /// Add the memories in a file to a store, each in place of any with its id
    Remember(Remember),
    /// Sum up the steps in a journal, as JSON
    Metrics(Metrics),
}

impl Verb {
    pub fn run(self) -> CliResult {
        match self {
            Self::Run(verb) => verb.run(),
            Self::Remember(verb) => verb.run(),
            Self::Metrics(verb) => verb.run(),
        }
    }
}

#[derive(Args)]
pub(super) struct Run {
    /// The policy file
    policy: PathBuf,
    /// Memories as JSON, JSON Lines, YAML or CSV, in place of the store's
    #[arg(long, value_name = "FILE", required_unless_present = "store")]
    memories: Option<PathBuf>,
    /// The store that has the memories and the graph, and keeps the steps
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    #[command(flatten)]
    queries: QueryArgs,
    #[command(flatten)]
    scope: crate::cli::args::ScopeArgs,
    /// The session that the steps are stored under; a new one for each query if left out
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// When the run starts: Unix seconds, or `2030-01-31T09:00:00Z`; the present if left out
    #[arg(long, value_parser = parse_time)]
    time: Option<f64>,
    /// An OpenAI-compatible endpoint, such as `http://localhost:8080/v1`
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    /// The model to ask for there, in place of `params.model`
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Its dollars for a million tokens, read and written, in place of those in `params.rates`
    #[arg(long, value_name = "IN,OUT", value_parser = rates, requires = "model")]
    rates: Option<[f64; 2]>,
    /// The policy that picks the model
    #[arg(long, value_name = "POLICY", requires = "model_url")]
    router: Option<PathBuf>,
    /// A right answer to `--query`, to grade the model's against; in `--queries`, a record's `reference`
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        requires = "model_url",
        conflicts_with = "queries"
    )]
    reference: Vec<String>,
    /// Print each step, and then the result, as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    endpoints: EndpointArgs,
    #[command(flatten)]
    options: PolicyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Judge options")]
struct JudgeArgs {
    /// A model that grades each answer; `default` if only `--judge-url` is given
    #[arg(long, value_name = "NAME", requires = "model_url")]
    judge_model: Option<String>,
    /// The judge's endpoint; that of `--model-url` if left out
    #[arg(long, value_name = "URL", requires = "model_url")]
    judge_url: Option<String>,
    /// The judge's dollars for a million tokens, read and written, in place of those in `params.rates`
    #[arg(long, value_name = "IN,OUT", value_parser = rates, requires = "judge_model")]
    judge_rates: Option<[f64; 2]>,
    /// The environment variable that holds the key for `--judge-url`; that of `--key-env` if left out
    #[arg(long, value_name = "NAME", requires = "judge_url")]
    judge_key_env: Option<String>,
}

/// The entry of `params.rates` that a flag gives, if it gives one.
fn rates_of(model: &str, rates: Option<[f64; 2]>) -> Json {
    rates.map_or(json!({}), |[input, output]| json!({model: {"input": input, "output": output}}))
}

/// Reads a query's `reference`: an answer, or a list of them.
fn references(written: &Json) -> Result<Vec<String>, Diagnostic> {
    let one = |answer: &Json| match answer {
        Json::String(text) => Ok(text.clone()),
        Json::Number(number) => Ok(number.to_string()),
        _ => Err(Diagnostic::error("schema", "`reference` is text, a number or a list of them")),
    };
    match written {
        Json::Null => Ok(Vec::new()),
        Json::Array(answers) => answers.iter().map(one).collect(),
        answer => Ok(vec![one(answer)?]),
    }
}

impl Run {
    fn agent(&self) -> Result<Agent, Error> {
        let mut overrides = self.options.overrides()?;
        let JudgeArgs { judge_model, judge_url, judge_rates, judge_key_env } = &self.judge;
        let mut lay =
            |flag, params| overrides.overlays.push(Overlay::Params(Document::from_json(flag, params).into()));
        if let Some(model) = judge_model {
            lay("--judge-rates", json!({"rates": rates_of(model, *judge_rates)}));
        }
        if let Some(model) = &self.model {
            lay("--model", json!({"model": model, "rates": rates_of(model, self.rates)}));
        }
        let policy = Definition::open(&system::host(), &self.policy)?.build(&overrides)?;
        let given = self.memories.as_ref().map(|path| read_memories(path, &self.endpoints)).transpose()?;
        let mut agent = match (&self.store, given) {
            (Some(store), Some(given)) => Agent::open(&policy, store, &self.scope.scope())?.over(given),
            // Without `--memories`, a store that doesn't exist is probably a mistyped name, so it isn't
            // created.
            (Some(store), None) => store::open_existing(store)
                .map_err(Error::from)
                .and_then(|_| Agent::open(&policy, store, &self.scope.scope()))?,
            (None, given) => Agent::new(&policy, given.unwrap_or_default())?,
        };
        if let Some(url) = &self.model_url {
            agent = agent.model(self.endpoints.at(url)?);
        }
        if let Some((endpoint, model)) = self.endpoints.embedder()? {
            agent = agent.embedder(endpoint, model);
        }
        if let Some(url) = judge_url.as_ref().or(judge_model.as_ref().and(self.model_url.as_ref())) {
            let endpoint = self.endpoints.with_key_from(url, judge_key_env.as_deref())?;
            agent = agent.judge(endpoint, judge_model.as_deref().unwrap_or("default"))?;
        }
        if let Some(path) = &self.router {
            agent = agent.router(Policy::load(path)?);
        }
        (agent.session, agent.time) = (self.session.clone(), self.time);
        Ok(agent)
    }

    fn run(self) -> CliResult {
        let (mut agent, mut failures) = (self.agent()?, Vec::new());
        self.queries.each(
            &self.endpoints,
            agent.memories().dimensions().is_some(),
            |query, written, answers| {
                let written = references(written)?;
                let references = Vec::from_iter(self.reference.iter().chain(&written).map(String::as_str));
                // A write error is ignored here, because printing the result will report it.
                let episode = agent.run_against(&query, &references, |step, _| {
                    drop(if self.json { output::print_json(step) } else { output::print(step) })
                })?;
                failures.extend(
                    episode.steps.iter().filter_map(|step| {
                        Some(format!("`{}` failed: {}", step.action, step.error.as_ref()?))
                    }),
                );
                let judge_errors =
                    episode.steps.iter().filter_map(|step| step.grades.as_ref()?.judge_error.as_ref());
                failures.extend(judge_errors.map(|error| format!("the judge gave no score: {error}")));
                if self.json {
                    answers.add(&episode)
                } else {
                    answers.add_line(&self.ending(&episode))
                }
                Ok(())
            },
        )?;
        failures.iter().for_each(|failure| output::show(&[Diagnostic::error("action", failure)]));
        Failure::unless(failures.is_empty())
    }

    /// Formats the final context, and the answer or the reason why there is none.
    fn ending(&self, episode: &Episode) -> String {
        let row = |item: &agent::Item| {
            vec![item.memory.clone().unwrap_or_default(), abridge_to(&item.content, LONGEST_SHOWN)]
        };
        let rows: Vec<_> = episode.state.context.items.iter().map(row).collect();
        let answer = episode
            .answer
            .as_ref()
            .map(|text| text.trim().lines().map(printable).collect::<Vec<_>>().join("\n"));
        let stop = episode.steps.last().filter(|step| step.action == agent::STOP);
        let cause = stop.map_or(episode.ended.into(), |step| printable(&step.why));
        let missing = self.model_url.as_ref().map(|_| format!("There is no answer: {cause}."));
        let context =
            format!("\nContext, of {}\n{}", count(episode.tokens as usize, "token"), plain_table(&rows, 2));
        format!(
            "{}{}",
            context.trim_end(),
            answer.or(missing).map(|text| format!("\n\n{text}")).unwrap_or_default()
        )
    }
}

#[derive(Args)]
pub(super) struct Remember {
    /// Memories as JSON, JSON Lines, YAML or CSV; JSON on standard input if left out. A policy may come first, as for `run`
    #[arg(value_name = "FILE", num_args = 0..=2)]
    files: Vec<PathBuf>,
    /// The same, as a flag
    #[arg(long, value_name = "FILE")]
    memories: Option<PathBuf>,
    /// The store to keep them in, which is made on first use
    #[arg(long, value_name = "STORE")]
    store: PathBuf,
    /// Don't embed a memory again if the store has it with the same content and an embedding
    #[arg(long, requires = "embed_url")]
    resume: bool,
    #[command(flatten)]
    scope: crate::cli::args::ScopeArgs,
    #[command(flatten)]
    endpoints: EndpointArgs,
}

impl Remember {
    fn run(mut self) -> CliResult {
        let file = self.memories.take().or_else(|| self.files.pop());
        // The policy isn't needed, but it is opened so that a second file of memories isn't silently ignored.
        self.files.iter().try_for_each(|policy| Definition::open(&system::host(), policy).map(drop))?;
        let (mut store, mut memories) =
            MemoryStore::open(store::Database::new(&self.store).connect()?, &self.scope.scope())?;
        let (embedder, mut read) = (self.endpoints.embedder()?, Vec::new());
        each_memory(file.as_deref(), embedder.is_some(), |memory| {
            Ok(memories.check(&memory).map(|()| read.push(memory))?)
        })?;
        let kept = if self.resume { store.embedded()? } else { Default::default() };
        let needs_embedding = |memory: &Memory| {
            let is_kept = |at: usize| kept.contains(&at) && memories.all()[at].content == memory.content;
            memory.embedding.is_none() && !memories.position(&memory.id).is_some_and(is_kept)
        };
        let embedded = embedder.map_or(Ok(()), |(endpoint, model)| {
            embed(read.iter_mut().filter(|memory| needs_embedding(memory)).collect(), &endpoint, model)
        });
        // The embeddings before a failure have been paid for, so their memories are stored all the same.
        if embedded.is_err() {
            read.truncate(read.iter().position(needs_embedding).unwrap_or(read.len()));
            if read.is_empty() {
                return Ok(embedded?);
            }
        }
        let (given, mut before) = (read.len(), 0);
        store.save(&mut memories, |memories| {
            before = memories.len();
            Ok(read)
        })?;
        let added = memories.len() - before;
        output::print(format_args!(
            "{added} added, {} replaced; there are {}",
            given - added,
            memories.len()
        ))?;
        let hint =
            format!("the first {given} are stored; run it again with `--resume` to embed only the rest");
        Ok(embedded.map_err(|error| error.map(|failure| failure.with_hint(&hint)))?)
    }
}

#[derive(Args)]
pub(super) struct Metrics {
    /// The policy file
    policy: PathBuf,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    options: PolicyArgs,
}

impl Metrics {
    fn run(self) -> CliResult {
        let policy = self.options.load(&self.policy)?;
        let mut metrics = agent::Metrics::new(policy.params());
        self.log.each(Some(&policy), |_, record| Ok(record.map(|record| metrics.take(record.json()))?))?;
        output::print(format_args!("{:#}", metrics.json()))
    }
}

fn rates(argument: &str) -> Result<[f64; 2], &'static str> {
    let both = argument
        .split_once(',')
        .and_then(|(input, output)| Some([input.trim().parse().ok()?, output.trim().parse().ok()?]));
    both.ok_or("it takes two numbers, as in `0.15,0.6`")
}
