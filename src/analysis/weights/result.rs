//! The fitted weights, as JSON and as text.

use std::fmt;

use serde::Serialize;
use serde_json::Value as Json;

use super::held_out::{HeldOut, InOrder};
use super::regression::Kind;
use crate::analysis::evaluate::Estimate;
use crate::diagnostic::table::{brief, plain_table};
use crate::diagnostic::{Diagnostic, count};

#[derive(Serialize)]
pub(crate) struct FittedWeights {
    pub(super) feedback: Kind,
    /// The number of ratings or pairs that were used.
    pub(super) used: usize,
    pub(super) skipped: usize,
    /// The term whose weight sets the scale.
    pub(super) anchor: String,
    /// The weights after fitting to all the feedback.
    pub(super) weights: Vec<Weight>,
    #[serde(flatten)]
    pub check: HeldOut,
    /// The weights that are params.
    pub params: Json,
    #[serde(serialize_with = "messages")]
    pub warnings: Vec<Diagnostic>,
}

fn messages<S: serde::Serializer>(warnings: &[Diagnostic], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(warnings.iter().map(Diagnostic::message))
}

#[derive(Serialize)]
pub(super) struct Weight {
    pub term: String,
    /// Without a param, the weight is a factor on the term as it is written, so it was 1 before.
    pub param: Option<String>,
    pub role: Role,
    pub before: f64,
    /// Unless the weight was fitted, its interval has no width.
    #[serde(flatten)]
    pub after: Estimate,
}

/// What part a term has in the fit.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    /// It keeps its weight, and so sets the scale of the others.
    Anchor,
    Fitted,
    /// The user asked for it to keep its weight.
    Kept,
    /// It varies too little to be fitted, so it keeps its weight.
    Constant,
    /// It reads the rating, which it would predict perfectly, so it is left out.
    ReadsRating,
}

impl FittedWeights {
    /// Whether any weight that was fitted is a param.
    pub fn changes_params(&self) -> bool {
        self.weights.iter().any(|weight| weight.role == Role::Fitted && weight.param.is_some())
    }

    /// Returns a term whose weight is a param, and has no finite interval.
    pub fn unbounded(&self) -> Option<&str> {
        let weight = self.weights.iter().find(|it| it.param.is_some() && !it.after.low.is_finite())?;
        Some(&weight.term)
    }

    /// Warnings for the fitted weights that a file of params can't hold.
    pub fn unwritten(&self) -> impl Iterator<Item = Diagnostic> {
        self.weights.iter().filter(|it| it.role == Role::Fitted && it.param.is_none()).map(|weight| {
            let (term, factor) = (&weight.term, brief(weight.after.value));
            Diagnostic::warning(
                "weight",
                format!("the weight of `{term}` isn't a param, so it wasn't written"),
            )
            .with_hint(format!("multiply the term by {factor}, or fit the others with `--keep {term}`"))
        })
    }
}

impl Weight {
    fn cells(&self) -> Vec<String> {
        let remark = match self.role {
            Role::Fitted if self.after.low.is_finite() => None,
            Role::Fitted => Some("unbounded"),
            Role::Anchor => Some("sets the scale"),
            Role::Kept => Some("kept"),
            Role::Constant => Some("varies too little"),
            Role::ReadsRating => Some("reads the rating"),
        };
        let mut cells = self.after.cells(&self.term);
        cells.splice(1..1, [self.param.clone().unwrap_or_else(|| "-".to_owned()), brief(self.before)]);
        if let Some((interval, remark)) = cells.last_mut().zip(remark) {
            remark.clone_into(interval);
        }
        cells
    }
}

impl fmt::Display for FittedWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, check) = (self.feedback.noun(), &self.check);
        write!(f, "Fitted to {}", count(self.used, noun))?;
        if self.skipped > 0 && self.feedback == Kind::Ratings {
            write!(f, ", leaving out {} without one", count(self.skipped, "record"))?;
        }
        let heading = ["term", "weight", "before", "after", "95% interval"].map(str::to_owned).into();
        let rows: Vec<_> = [heading].into_iter().chain(self.weights.iter().map(Weight::cells)).collect();
        writeln!(f, "\n{}\n", plain_table(&rows, 5))?;

        let rows = [
            ["", "explained", "95% interval"].map(str::to_owned).into(),
            check.before.cells("before"),
            check.after.cells("after"),
            check.gain.cells("gain"),
        ];
        let (fitted, table) = (count(check.fitted, noun), plain_table(&rows, 3));
        writeln!(f, "Fitted again to {fitted}, and judged on {} others\n{table}", check.held_out)?;
        if let Some(InOrder { before, after }) = check.in_order {
            let [before, after] = [before, after].map(|share| 100.0 * share);
            writeln!(
                f,
                "The reward agrees with {after:.1}% of those pairs, and did with {before:.1}% before."
            )?;
        }
        f.write_str(match (check.within_noise, check.did_worse) {
            (_, true) => "The fitted weights did worse than those it has. Don't use them.",
            (true, _) => {
                "The gain is within noise: this feedback doesn't show that the fitted weights are better."
            }
            _ => "The gain is beyond noise.",
        })
    }
}
