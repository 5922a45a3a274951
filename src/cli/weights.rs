//! `tune --reward`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::analyse::print;
use super::files;
use super::logs::LogArgs;
use super::output::{self, CliResult, Failure};
use super::records::Records;
use crate::analysis::weights::{Feedback, FeedbackReader, FitOptions, FittedWeights, Pair};
use crate::data::schema::Type;
use crate::diagnostic::Diagnostic;
use crate::policy::Policy;

#[derive(Args)]
#[command(next_help_heading = "Reward options")]
pub(super) struct WeightArgs {
    /// Fit the weights of the reward's terms to ratings or preferences, in place of the search
    #[arg(long)]
    pub reward: bool,
    /// The field of the outcome that holds a rating, such as `survey.stars`; `rating` if left out
    #[arg(long, value_name = "FIELD", requires = "reward", conflicts_with = "pairs")]
    rating: Option<String>,
    /// Records of `preferred` and `other`, each the id of a decision, in place of ratings
    #[arg(long, value_name = "FILE", requires = "reward")]
    pub pairs: Option<PathBuf>,
    /// The term that keeps its weight, and so sets the scale of the others
    #[arg(long, value_name = "TERM", requires = "reward")]
    anchor: Option<String>,
    /// Another term that keeps its weight
    #[arg(long, value_name = "TERM", value_delimiter = ',', requires = "reward")]
    keep: Vec<String>,
    /// The param that is a term's weight, if the term is proportional to several
    #[arg(long, value_name = "PARAM", value_delimiter = ',', requires = "reward")]
    weight: Vec<String>,
}

impl WeightArgs {
    pub fn run(&self, policy: &Policy, log: &LogArgs, out: Option<&Path>, as_json: bool) -> CliResult {
        let options =
            FitOptions { anchor: self.anchor.clone(), keep: self.keep.clone(), weights: self.weight.clone() };
        options.check(policy)?;
        let mut reader = FeedbackReader::new(policy, self.feedback(log)?)?;
        log.each_to_try(policy, |number, record| Ok(reader.take(number, &record?)?))?;
        let fitted = reader.fit(&options).map_err(|diagnostics| {
            output::show(&diagnostics);
            Failure::Reported
        })?;
        output::show(&fitted.warnings);
        // The file comes first, so that it is written even if the reader of the output has closed the pipe.
        let written = out.map_or(Ok(()), |out| write(&fitted, policy, out));
        let printed = print(&fitted, as_json);
        written.and(printed)
    }

    fn feedback(&self, log: &LogArgs) -> Result<Feedback, Diagnostic> {
        let Some(path) = &self.pairs else {
            let field = self.rating.as_deref().unwrap_or("rating");
            let field = field.strip_prefix("outcome.").unwrap_or(field);
            return Ok(Feedback::Ratings(field.split('.').map(str::to_owned).collect()));
        };
        let stdin = Path::new("-");
        if path == stdin && log.store.is_none() && log.log.as_deref().is_none_or(|log| log == stdin) {
            return Err(Diagnostic::error("file", "the log and the pairs can't both be on standard input"));
        }
        let cells = |_: &[String], cell: &str| Type::Text.read_cell(&[], cell.trim());
        let fields = ["preferred", "other"].map(|name| vec![name.to_owned()]).into();
        let mut pairs = Vec::new();
        for batch in Records::open(Some(path), Box::new(cells))?.expecting(fields) {
            for record in batch?.records() {
                pairs.push(Pair::read(record.node(&[])?)?);
            }
        }
        Ok(Feedback::Pairs(pairs))
    }
}

/// Writes the weights that are params, unless they shouldn't or can't be used.
fn write(fitted: &FittedWeights, policy: &Policy, out: &Path) -> CliResult {
    let refusal = |cause: &str, hint: &str| {
        let message = format!("`{}` wasn't written, because {cause}", out.display());
        Err(Diagnostic::error("weight", message).with_hint(hint).into())
    };
    if fitted.check.did_worse {
        let hint = "keep the present weights, and fit again to more feedback";
        return refusal("the fitted weights did worse on the held-out feedback", hint);
    }
    if let Some(term) = fitted.unbounded() {
        let hint = format!("fit the others with `--keep {term}`");
        return refusal(&format!("the weight of `{term}` is unbounded"), &hint);
    }
    if !fitted.changes_params() {
        let hint =
            "multiply each term by a param of its own: `reward cost { -params.per_dollar * outcome.usd }`";
        return refusal("no fitted weight is a param", hint);
    }
    if let Err(error) = policy.with_params(&fitted.params) {
        output::show(error.diagnostics());
        let hint = "allow such values, or give a weight one with `--set` and hold it with `--keep TERM`";
        return refusal("the policy refuses the fitted weights", hint);
    }
    files::write(out, format!("{:#}\n", fitted.params))?;
    output::show(&Vec::from_iter(fitted.unwritten()));
    Ok(())
}
