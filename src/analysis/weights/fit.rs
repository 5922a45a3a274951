//! Decides which terms can be fitted, fits them, and says what limits the answer.

use serde_json::json;

use super::feedback::{FeedbackReader, Observations};
use super::held_out::HeldOut;
use super::intervals::Inference;
use super::regression::{Kind, Regression, Unsolvable};
use super::result::{FittedWeights, Role, Weight};
use super::terms::{Param, Term, check_weights};
use crate::analysis::evaluate::Estimate;
use crate::analysis::traffic::{MIN_CLUSTERS, MIN_RECORDS};
use crate::data::document::{nest, overlay};
use crate::diagnostic::{Diagnostic, abridge, count, list, rounded, suggest};
use crate::policy::Policy;

const OBSERVATIONS_PER_TERM: usize = 10;
/// A term that varies in fewer clusters than this can't be told from their noise.
const MIN_VARYING_CLUSTERS: usize = 3;
/// Two terms reach this variance inflation at a correlation of about 0.975.
const HIGH_INFLATION: f64 = 20.0;

/// The user's choices of terms and params.
pub(crate) struct FitOptions {
    /// The term that sets the scale.
    pub anchor: Option<String>,
    /// Other terms that keep their weights.
    pub keep: Vec<String>,
    /// The params to take as weights, where a term is proportional to several.
    pub weights: Vec<String>,
}

impl FitOptions {
    /// Fails if an option names a term that the policy doesn't have.
    pub fn check(&self, policy: &Policy) -> Result<(), Diagnostic> {
        let known = || policy.rewards().map(|term| term.name.as_str());
        match self.anchor.iter().chain(&self.keep).find(|name| known().all(|term| term != *name)) {
            None => Ok(()),
            Some(name) => Err(Diagnostic::error(
                "unknown-name",
                format!("the policy has no reward `{}`", abridge(name)),
            )
            .with_optional_hint(suggest(name, known()))),
        }
    }
}

/// A term as the regression sees it.
struct Column<'a> {
    term: &'a Term,
    param: Option<&'a Param>,
    role: Role,
    /// The value for each observation at a weight of 1.
    unweighted: Vec<f64>,
}

impl<'a> Column<'a> {
    fn new(
        term: &'a Term,
        observations: &Observations,
        options: &FitOptions,
        warnings: &mut Vec<Diagnostic>,
    ) -> Self {
        let (name, noun, params) = (&term.name, observations.kind.noun(), term.weights(&options.weights));
        let warning = |message: String| Diagnostic::warning("weight", message).at(&term.span);
        if params.len() > 1 {
            let names = list(params.iter().map(|param| param.name()), "or");
            warnings.push(
                warning(format!("the weight of `{name}` could be {names}"))
                    .with_hint("choose one with `--weight PARAM`"),
            );
        }
        let param = params.first().copied().filter(|_| params.len() == 1);
        let unweighted = observations.column(param.map_or(&term.values, |param| &param.unweighted));
        let varying = observations.varying_clusters(&unweighted);
        let role = if observations.is_read_by(term) {
            warnings.push(warning(format!("`{name}` reads the rating itself, so it is left out of the fit")));
            Role::ReadsRating
        } else if options.keep.contains(name) && options.anchor.as_ref() != Some(name) {
            Role::Kept
        } else if varying < MIN_VARYING_CLUSTERS {
            let cause = match (varying, observations.kind) {
                (0, Kind::Ratings) => "is the same in every rated record".to_owned(),
                (0, Kind::Pairs) => "is the same on both sides of every pair".to_owned(),
                _ if observations.groups.clusters.has_groups() => {
                    format!("varies in only {}", count(varying, "session"))
                }
                _ => format!("varies in only {}", count(varying, noun)),
            };
            warnings.push(warning(format!("`{name}` {cause}, so its weight can't be fitted")));
            Role::Constant
        } else {
            Role::Fitted
        };
        Self { term, param, role, unweighted }
    }

    fn weight(&self) -> f64 {
        self.param.map_or(1.0, |param| param.value)
    }
}

/// Adds up the columns that pass a test, at their present weights.
fn weighted_sum(columns: &[Column<'_>], length: usize, test: impl Fn(Role) -> bool) -> Vec<f64> {
    let mut sums = vec![0.0; length];
    for column in columns.iter().filter(|column| test(column.role)) {
        sums.iter_mut().zip(&column.unweighted).for_each(|(sum, value)| *sum += column.weight() * value);
    }
    sums
}

/// Returns the position of the anchor. By default that is a term without a param, since `--out` can't change one.
fn choose_anchor(columns: &[Column<'_>], named: Option<&str>) -> Result<usize, Diagnostic> {
    let can_anchor = |column: &Column<'_>| column.role == Role::Fitted && column.weight() != 0.0;
    let found = match named {
        Some(name) => columns.iter().position(|it| it.term.name == name && can_anchor(it)),
        None => (columns.iter().position(|it| can_anchor(it) && it.param.is_none()))
            .or_else(|| columns.iter().position(can_anchor)),
    };
    let needs = "a term that varies, and whose weight isn't 0";
    let message = match (found, named) {
        (Some(anchor), _) if columns.iter().filter(|it| it.role == Role::Fitted).count() > 1 => {
            return Ok(anchor);
        }
        (Some(anchor), _) => format!(
            "there is no weight to fit, since `{}` sets the scale and every other term keeps its own",
            columns[anchor].term.name
        ),
        (None, Some(name)) => format!("`{name}` can't set the scale, which takes {needs}"),
        (None, None) => format!("no term can set the scale, which takes {needs}"),
    };
    Err(Diagnostic::error("weight", message))
}

fn check_enough(observations: &Observations, terms: usize) -> Result<(), Diagnostic> {
    let Observations { kind, targets, skipped, groups, .. } = observations;
    let least = MIN_RECORDS.max(OBSERVATIONS_PER_TERM * terms);
    let message = if targets.len() < least {
        let left_out = match kind {
            _ if *skipped == 0 => String::new(),
            Kind::Ratings => format!("; it left out {} without one", count(*skipped, "record")),
            Kind::Pairs => format!("; it left out {skipped} without both outcomes"),
        };
        format!("this needs {}, and has {}{left_out}", count(least, kind.noun()), targets.len())
    } else if groups.clusters.count < MIN_CLUSTERS {
        format!("this needs {MIN_CLUSTERS} different pairs, and has {}", groups.clusters.count)
    } else if *kind == Kind::Ratings && observations.varying_clusters(targets) == 0 {
        "every rating is the same, so they say nothing about the weights".to_owned()
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("empty", message))
}

/// `names` has the name of each column of the regression.
fn unsolvable(cause: Unsolvable, names: &[&str]) -> Diagnostic {
    match cause {
        Unsolvable::Collinear(columns) if columns.len() < 2 => {
            Diagnostic::error("weight", "the terms that keep their weights cancel out, so they set no scale")
        }
        Unsolvable::Collinear(columns) => {
            let collinear: Vec<&str> = columns.iter().map(|column| names[*column]).collect();
            let message = format!(
                "{} are collinear in this log, so the feedback can't tell their weights apart",
                list(&collinear, "and")
            );
            let last = collinear.last().unwrap_or(&"");
            Diagnostic::error("weight", message)
                .with_hint(format!("hold one at its present weight, as with `--keep {last}`"))
        }
        Unsolvable::Overflow => Diagnostic::error("weight", "the terms are too large or too uneven to fit"),
    }
}

/// Fails unless the feedback clearly rises with the anchor, since every other weight is divided by its coefficient.
fn check_anchor(coefficient: Estimate, anchor: &Term) -> Result<(), Diagnostic> {
    let name = &anchor.name;
    let (message, hint) = if coefficient.low > 0.0 {
        return Ok(());
    } else if coefficient.high < 0.0 {
        (
            format!("the feedback gets worse as `{name}` rises, so that term can't set the scale"),
            "a higher rating must be a better one; if it is, name another term with `--anchor`",
        )
    } else {
        (
            format!("the feedback doesn't clearly rise with `{name}`, so that term can't set the scale"),
            "collect more feedback, or name another term with `--anchor`",
        )
    };
    Err(Diagnostic::error("weight", message).at(&anchor.span).with_hint(hint))
}

/// Says why a fitted weight shouldn't be taken at face value, if there is a reason.
fn doubt(column: &Column<'_>, after: Estimate) -> Option<Diagnostic> {
    let (name, sign) = (&column.term.name, column.weight().signum());
    let message = if !after.low.is_finite() {
        format!("the weight of `{name}` rests on too few records to bound, as when one has a wild value")
    } else if after.low <= 0.0 && after.high >= 0.0 {
        format!("the feedback doesn't show that `{name}` matters: its interval includes 0")
    } else if after.value * sign < 0.0 {
        format!(
            "the feedback reverses the sign of `{name}`, which may stand in for something that no term measures"
        )
    } else {
        return None;
    };
    Some(Diagnostic::warning("weight", message).at(&column.term.span))
}

impl FeedbackReader {
    /// Fits the weights. Warnings that explain a failure come with it.
    pub fn fit(self, options: &FitOptions) -> Result<FittedWeights, Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        match self.fit_warning(options, &mut warnings) {
            Ok(fitted) => Ok(FittedWeights { warnings, ..fitted }),
            Err(error) => Err(warnings.into_iter().chain([error]).collect()),
        }
    }

    fn fit_warning(
        self,
        options: &FitOptions,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<FittedWeights, Diagnostic> {
        let (terms, observations) = self.finish()?;
        let Observations { kind, ref targets, ref groups, skipped, .. } = observations;
        check_enough(&observations, terms.len())?;
        check_weights(&terms, &options.weights)?;
        warnings
            .extend(groups.clusters.warning.iter().map(|message| Diagnostic::warning("support", message)));
        if kind == Kind::Pairs && skipped > 0 {
            let message = format!("this left out {} without both outcomes", count(skipped, "pair"));
            warnings.push(Diagnostic::warning("support", message));
        }
        let mut columns =
            Vec::from_iter(terms.iter().map(|it| Column::new(it, &observations, options, warnings)));
        let anchor = choose_anchor(&columns, options.anchor.as_deref())?;
        columns[anchor].role = Role::Anchor;

        // The terms that keep their weights are fitted as one column, which is the first.
        let is_held = |role| matches!(role, Role::Anchor | Role::Kept | Role::Constant);
        let (mut names, mut values) =
            (vec![terms[anchor].name.as_str()], vec![weighted_sum(&columns, targets.len(), is_held)]);
        for column in columns.iter().filter(|column| column.role == Role::Fitted) {
            names.push(&column.term.name);
            values.push(column.unweighted.clone());
        }
        let failed = |cause| unsolvable(cause, &names);
        let regression = Regression::new(kind, &values, targets).map_err(failed)?;
        let entangled = (0..names.len()).filter(|at| regression.variance_inflation(*at) > HIGH_INFLATION);
        let entangled: Vec<&str> = entangled.map(|at| names[at]).collect();
        if !entangled.is_empty() {
            let message = format!(
                "the terms nearly move together, which blurs the weight of {}",
                list(entangled, "and")
            );
            warnings
                .push(Diagnostic::warning("weight", message).with_hint("`--keep TERM` holds one as it is"));
        }
        let inference = Inference::new(&regression, groups).map_err(failed)?;
        check_anchor(inference.coefficient(0), &terms[anchor])?;

        let (mut weights, mut params) = (Vec::new(), json!({}));
        for column in &columns {
            let (term, before) = (column.term.name.clone(), column.weight());
            let mut after = Estimate { value: before, low: before, high: before };
            if let Some(position) = names.iter().position(|name| *name == term).filter(|at| *at > 0) {
                after = Some(inference.ratio(position))
                    .filter(|ratio| ratio.value.is_finite())
                    .ok_or_else(|| failed(Unsolvable::Overflow))?;
                warnings.extend(doubt(column, after));
            }
            if let Some(param) = column.param {
                let value = if column.role == Role::Fitted { rounded(after.value) } else { before };
                overlay(&mut params, &nest(&param.path, json!(value)));
            }
            weights.push(Weight {
                term,
                param: column.param.map(Param::name),
                role: column.role,
                before,
                after,
            });
        }
        let present = weighted_sum(&columns, targets.len(), |role| role != Role::ReadsRating);
        Ok(FittedWeights {
            feedback: kind,
            used: targets.len(),
            skipped,
            anchor: terms[anchor].name.clone(),
            weights,
            check: HeldOut::new(&observations, &regression, present).map_err(failed)?,
            params,
            warnings: Vec::new(),
        })
    }
}
