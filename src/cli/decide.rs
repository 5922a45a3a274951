//! `outweigh decide`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::answers::{Answers, Printer};
use super::args::StateArgs;
use super::output::{self, CliResult};
use super::parallel::map_in_order;
use super::records::Batch;
use crate::diagnostic::{Diagnostic, Error};
use crate::engine::{Completed, Database, Engine, RequestContext, Workspace};

#[derive(Args)]
pub(super) struct Decide {
    /// Keep each decision in this store (a SQLite file, a `postgres://` URL or `:memory:`), and give it an `id`
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    /// Give rules this session's earlier decisions as `history.session`
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Repeat the stored decisions if this input has been decided under this key before
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    states: StateArgs,
}

impl Decide {
    pub fn run(self) -> CliResult {
        let Self { store, session, idempotency_key, states } = self;
        let (policy, records) = states.open()?;
        let engine = Engine::for_policy(&policy, Database::optional(store.as_deref()), session.is_some())?;
        let context = RequestContext { session, idempotency_key, ..states.context() };
        let uses_journal = engine.uses_journal(&engine.deployment(), &context);

        // A batch is one transaction, so nothing is printed before it is stored.
        let decide = Arc::new(move |records: Result<Batch, Diagnostic>| {
            let records = records?;
            engine.batch(|batch| {
                let (mut answers, mut work) = (Answers::default(), Workspace::default());
                for record in records.records() {
                    let response = states.with_request(&record, &context, |it| batch.decide(it, &mut work));
                    let added = response.map(|response| {
                        if uses_journal {
                            answers.add_line(&response.to_json());
                        } else {
                            answers.add_decision(response.decision);
                        }
                    });
                    answers.close(record.number, added);
                }
                answers
            })
        });
        let (mut printer, mut output) = (Printer::default(), io::stdout().lock());
        let print = |completed: Result<Completed<Answers>, Error>| {
            let Completed { value, warnings } = completed?;
            output::show(&warnings);
            printer.print(value, &mut output)
        };
        // A journalled decision may depend on those before it, so batches of them can't run in parallel.
        if uses_journal {
            records.map(&*decide).try_for_each(print)?;
        } else {
            map_in_order(records, move |batch| decide(batch), print)?;
        }
        printer.finish()
    }
}
