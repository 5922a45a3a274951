//! Reading memories and queries, and the flags that name a model's endpoint.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::answers::{Answers, Printer};
use super::output::{self, CliResult};
use super::progress::Progress;
use super::records::{Record, Records};
use crate::agent::model::Endpoint;
use crate::context::{Memories, Memory, Query};
use crate::data::schema::Type;
use crate::diagnostic::{Diagnostic, Error, abridge, count};

const MOST_REPORTED: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Endpoint options")]
pub(super) struct EndpointArgs {
    /// An OpenAI-compatible endpoint, for memories and queries that have no embedding
    #[arg(long, value_name = "URL", visible_alias = "embeddings-url")]
    embed_url: Option<String>,
    /// The model to ask for there
    #[arg(long, value_name = "NAME", default_value = "default")]
    embed_model: String,
    /// The environment variable that holds the endpoints' key, if they need one
    #[arg(long, value_name = "NAME", default_value = "OPENAI_API_KEY")]
    key_env: String,
    /// The most that one request may take
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "it is a number of seconds, over 0".to_owned())
}

impl EndpointArgs {
    pub fn at(&self, url: &str) -> Result<Endpoint, Error> {
        self.with_key_from(url, None)
    }

    /// `variable` holds the key, in place of the one that `--key-env` names.
    pub fn with_key_from(&self, url: &str, variable: Option<&str>) -> Result<Endpoint, Error> {
        Ok(Endpoint::new(url)?.key_from(variable.unwrap_or(&self.key_env)).timeout(self.timeout))
    }

    pub fn embedder(&self) -> Result<Option<(Endpoint, &str)>, Error> {
        self.embed_url.as_ref().map(|url| Ok((self.at(url)?, self.embed_model.as_str()))).transpose()
    }
}

/// Opens a file of memories or queries. In CSV, the known columns have fixed types, whatever their cells look
/// like.
fn open(path: Option<&Path>) -> Result<Records, Diagnostic> {
    let cells = |column: &[String], cell: &str| {
        let ty = match column {
            [name] if ["id", "content", "thread", "query", "reference", "time"].contains(&name.as_str()) => {
                Type::Text
            }
            [name] if name == "importance" || name == "tokens" => Type::Float,
            _ => Type::Dynamic,
        };
        ty.read_cell(&[], cell)
    };
    let fields = "id content embedding importance layer tokens time thread metadata query reference";
    let fields = fields.split(' ').map(|name| vec![name.to_owned()]).collect();
    Ok(Records::open(path, Box::new(cells))?.expecting(fields).with_time_at(vec!["time".to_owned()]))
}

fn parse<T: DeserializeOwned>(record: &Record<'_>, what: &str) -> Result<T, Diagnostic> {
    let text = record.text(&[]).unwrap_or_default();
    serde_json::from_str(text).or_else(|_| {
        let is_from_python = ["NaN", "Infinity"].iter().any(|word| text.contains(word));
        let hint =
            is_from_python.then(|| "JSON has no NaN or Infinity, and an embedding can't use them".to_owned());
        let node = record
            .node(&[])
            .map_err(|mistake| if is_from_python { mistake.with_optional_hint(hint) } else { mistake })?;
        let stray =
            node.json()["embedding"].as_array().and_then(|all| all.iter().position(|it| !it.is_number()));
        serde_path_to_error::deserialize(node.json()).map_err(|error| match stray {
            Some(at) => {
                node.child("embedding").child(at).error("embedding", "an embedding holds only finite numbers")
            }
            None => match error.path().iter().next().map(ToString::to_string) {
                Some(key) => {
                    node.child(&key).error("schema", format!("`{key}` can't be read: {}", error.inner()))
                }
                None => node.error("schema", format!("this isn't {what}: {}", error.inner())),
            },
        })
    })
}

/// A memory, whose unknown fields are kept as metadata.
#[derive(Deserialize)]
struct MemoryRecord {
    #[serde(flatten)]
    memory: Memory,
    #[serde(flatten)]
    others: serde_json::Map<String, Json>,
}

/// Calls `take` with each memory in a file. Unless `will_embed` is set, either all must have an embedding or
/// none.
pub(super) fn each_memory(
    path: Option<&Path>,
    will_embed: bool,
    mut take: impl FnMut(Memory) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut errors, mut first, mut ids) = (Vec::new(), None, std::collections::HashSet::new());
    let records = open(path)?;
    let _progress = records.show_progress("Reading memories");
    for batch in records {
        let batch = batch?;
        let mut read = Vec::new();
        for record in batch.records() {
            // `#[serde(flatten)]` loses the path of an error, so the record is parsed again without it.
            let placed = |mistake| parse::<Memory>(&record, "a memory").err().unwrap_or(mistake);
            match parse::<MemoryRecord>(&record, "a memory").map_err(placed) {
                Ok(MemoryRecord { mut memory, others }) => {
                    memory.metadata.extend(others);
                    read.push((record, memory));
                }
                Err(mistake) => errors.push(mistake),
            }
        }
        for (record, memory) in read {
            let length = memory.embedding.as_ref().map(Vec::len);
            let own = (record.number, length);
            let (number, expected) =
                if will_embed && length.is_none() { own } else { *first.get_or_insert(own) };
            let describe = |length: Option<usize>| {
                length.map_or("no embedding".to_owned(), |it| {
                    format!("an embedding of {}", count(it, "dimension"))
                })
            };
            let taken = if length != expected {
                Err(Diagnostic::error(
                    "embedding",
                    format!(
                        "this memory has {}, and record {number} has {}",
                        describe(length),
                        describe(expected)
                    ),
                )
                .into())
            } else if !ids.insert(memory.id.clone()) {
                Err(Diagnostic::error(
                    "duplicate",
                    format!("another memory has the id `{}`", abridge(&memory.id)),
                )
                .into())
            } else {
                take(memory)
            };
            let place =
                |mistake: Diagnostic| record.node(&[]).map_or(mistake.clone(), |node| node.annotate(mistake));
            errors.extend(taken.err().into_iter().flatten().map(place));
        }
        if errors.len() >= MOST_REPORTED {
            break;
        }
    }
    errors.truncate(MOST_REPORTED);
    if ids.is_empty() && errors.is_empty() {
        output::show(&[Diagnostic::warning("empty", "there are no memories")]);
    }
    Error::unless_empty(errors)
}

/// Gives each of these memories an embedding, in order. Those before a failure keep theirs.
pub(super) fn embed(mut memories: Vec<&mut Memory>, endpoint: &Endpoint, model: &str) -> Result<(), Error> {
    let (contents, slots): (Vec<&str>, Vec<_>) = memories
        .iter_mut()
        .map(|memory| (memory.content.as_str(), (&memory.id, &mut memory.embedding)))
        .unzip();
    let (mut slots, mut done) = (slots.into_iter().peekable(), 0);
    let progress = Progress::new("Embedding");
    while let Some((id, _)) = slots.peek() {
        progress.set("Embedding", done, contents.len());
        let embeddings = (endpoint.embed_some(model, &contents[done..]))
            .map_err(|error| error.with_note(format!("embedding stopped at the memory `{}`", abridge(id))))?;
        done += embeddings.len();
        embeddings.into_iter().zip(&mut slots).for_each(|(embedding, (_, slot))| *slot = Some(embedding));
    }
    Ok(())
}

pub(super) fn read_memories(path: &Path, endpoints: &EndpointArgs) -> Result<Memories, Error> {
    let (mut memories, mut read) = (Memories::default(), Vec::new());
    let Some((endpoint, model)) = endpoints.embedder()? else {
        return each_memory(Some(path), false, |memory| memories.add(memory)).map(|()| memories);
    };
    // The whole file is checked first, so that a mistake near its end wastes no paid requests.
    each_memory(Some(path), true, |memory| Ok(memories.check(&memory).map(|()| read.push(memory))?))?;
    embed(read.iter_mut().filter(|memory| memory.embedding.is_none()).collect(), &endpoint, model)?;
    for memory in read {
        let subject = format!("the memory `{}`", abridge(&memory.id));
        memories.add(memory).map_err(|error| error.map(|mistake| mistake.within(&subject)))?;
    }
    Ok(memories)
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(super) struct QueryArgs {
    /// What is asked
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    query: Option<String>,
    /// Records of `query` and perhaps `embedding`; `-` for standard input
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
}

#[derive(Deserialize)]
struct QueryRecord {
    query: String,
    embedding: Option<Vec<f32>>,
    /// Only the agent reads this, so only the agent checks its type.
    #[serde(default)]
    reference: Json,
}

impl QueryArgs {
    /// Calls `answer` for each query and its `reference`, embedding it first if that is needed and possible. An
    /// invalid query gets an error in place of its answer.
    pub fn each(
        &self,
        endpoints: &EndpointArgs,
        has_embeddings: bool,
        mut answer: impl FnMut(Query, &Json, &mut Answers) -> Result<(), Error>,
    ) -> CliResult {
        let (embedder, mut printer, mut has_warned) =
            (endpoints.embedder()?.filter(|_| has_embeddings), Printer::default(), false);
        let mut one = |number: usize, record: Result<QueryRecord, Diagnostic>| {
            let mut answers = Answers::default();
            let result =
                record.map_err(Error::from).and_then(|QueryRecord { query, mut embedding, reference }| {
                    if let (None, Some((endpoint, model))) = (&embedding, &embedder) {
                        embedding = endpoint.embed(model, &[&query])?.pop();
                    }
                    if has_embeddings && embedding.is_none() && !std::mem::replace(&mut has_warned, true) {
                        let warning = Diagnostic::warning(
                            "embedding",
                            "the memories have embeddings and a query has none, so its words are matched",
                        );
                        output::show(&[
                            warning.with_hint("give it one in `--queries`, or name `--embed-url`")
                        ]);
                    }
                    answer(Query { embedding, ..Query::new(query) }, &reference, &mut answers)
                });
            answers.close(number, result);
            printer.print(answers, &mut std::io::stdout())
        };
        match &self.query {
            Some(query) => {
                one(1, Ok(QueryRecord { query: query.clone(), embedding: None, reference: Json::Null }))?
            }
            None => open(self.queries.as_deref())?.try_for_each(|batch| {
                batch?.records().try_for_each(|it| one(it.number, parse(&it, "a query")))
            })?,
        }
        printer.finish()
    }
}
