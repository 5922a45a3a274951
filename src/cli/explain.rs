//! `outweigh explain`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use serde_json::Value as Json;

use super::answers::{Answers, Printer};
use super::args::StateArgs;
use super::output::{self, CliResult};
use super::parallel::map_in_order;
use super::records::Batch;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::table::printable;
use crate::engine::{Engine, RequestContext, replay, store};
use crate::policy::{Policy, State, to_json};

#[derive(Args)]
#[command(mut_arg("policy", |policy| policy.required(false).required_unless_present("id")))]
pub(super) struct Explain {
    /// The store that holds the decision to explain, or else the history and counters for rules to read
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    /// Explain this stored decision, under the policy that made it
    #[arg(long, requires = "store")]
    id: Option<String>,
    /// Give rules this session's stored decisions as `history.session`
    #[arg(long, value_name = "NAME", requires = "store", conflicts_with = "id")]
    session: Option<String>,
    /// Say what stands in the way of this option
    #[arg(long, value_name = "ID")]
    why_not: Option<String>,
    /// Print one JSON explanation a line, with every step
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    states: StateArgs,
}

impl Explain {
    pub fn run(self) -> CliResult {
        match (&self.store, &self.id) {
            (Some(store), Some(id)) => self.explain_stored(store, id),
            _ => self.explain_states(),
        }
    }

    fn explain_stored(&self, store: &Path, id: &str) -> CliResult {
        // A store never loads code, so a stored policy finds its plugins among those that this has loaded.
        self.states.names_policy().then(|| self.states.load()?.baseline()).transpose()?;
        let mut store = store::open_existing(store)?;
        let line: Json = store::parse(&replay::find(&mut *store, id)?)?;
        let (policy, state) = replay::restore_stored(store, &line)?;
        let explanation = policy.explain_fully(&state, self.why_not.as_deref())?;
        if self.json {
            let mut json = to_json(&explanation)?;
            for key in ["id", "policy", "rolled_back"].into_iter().filter(|key| !line[key].is_null()) {
                json[key] = line[key].clone();
            }
            return output::print_json(&json);
        }
        let note = if line["rolled_back"] == true {
            "The policy had rolled back, so its baseline decided.\n"
        } else {
            ""
        };
        output::print(format_args!("{note}{}", explanation.render(true).trim_end()))
    }

    fn explain_states(self) -> CliResult {
        let (policy, records) = self.states.open()?;
        self.why_not.as_deref().map(|id| policy.check_id(id)).transpose()?;
        // Only text for people has styles, which are dropped unless the output is a terminal.
        let mut output: Box<dyn Write> =
            if self.json { Box::new(io::stdout().lock()) } else { Box::new(anstream::stdout()) };
        let engine =
            self.store.as_deref().map(|store| Engine::on_existing_store(&policy, store).map(Arc::new));
        let (engine, this, mut printer) = (engine.transpose()?, Arc::new(self), Printer::default());
        let explain = move |batch: Result<Batch, Diagnostic>| {
            batch.map(|it| this.explain_batch(&policy, engine.as_deref(), &it))
        };
        map_in_order(records, explain, |answers| printer.print(answers?, &mut output))?;
        printer.finish()
    }

    fn explain_batch(&self, policy: &Policy, engine: Option<&Engine>, batch: &Batch) -> Answers {
        let (mut answers, mut state) = (Answers::default(), State::blank(0.0));
        let context = RequestContext { session: self.session.clone(), ..self.states.context() };
        for record in batch.records() {
            let read = self.states.with_request(&record, &context, |request| match engine {
                Some(engine) => engine.preview(policy, request).map(|previewed| state = previewed),
                None => request.prepare(policy, &mut state),
            });
            let number = record.number;
            if read.is_ok() {
                answers.warn(self.states.misspelled_keys(policy, &record));
            }
            let explanation = read.and_then(|()| Ok(policy.explain_fully(&state, self.why_not.as_deref())?));
            if self.json {
                answers.answer(number, explanation);
                continue;
            }
            let heading =
                if number == 1 { String::new() } else { format!("\n── record {number} ──\n\n") };
            let text = match &explanation {
                Ok(explanation) => explanation.render(true),
                Err(error) => format!("No decision: {}\n", printable(&error.one_line())),
            };
            answers.add_line(&format!("{heading}{}", text.strip_suffix('\n').unwrap_or(&text)));
            answers.count(number, explanation.err());
        }
        answers
    }
}
