//! Reads the value of each reward term from a log, and finds the param that is each term's weight.
//!
//! A term is any code, so a weight is found by experiment. The rewards are also worked out with other values of
//! each param that the term reads. The param is a weight if that scales the term in every record, and changes no other.

use serde_json::{Value as Json, json};

use crate::analysis::{LogRecord, Rewarder};
use crate::data::document::{Path, descend, nest};
use crate::diagnostic::{Diagnostic, Error, Span, abridge, suggest};
use crate::lang::runtime::{DeclarationInfo, Reads};
use crate::policy::{Assessment, Phase, Policy};

/// What a param is multiplied by on trial. The large factor finds a term that is capped.
const FACTORS: [f64; 3] = [2.0, 0.5, 1000.0];
/// A map with more numbers than this is a table of data. Its numbers aren't tried, since each trial is a compilation.
const LARGEST_MAP: usize = 64;
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// One `reward` declaration, with its value in each record that was kept.
pub(super) struct Term {
    pub name: String,
    pub span: Span,
    pub reads: Reads,
    pub values: Vec<f64>,
    /// The params that the term is proportional to.
    candidates: Vec<Param>,
}

/// A numeric param.
#[derive(Clone)]
pub(super) struct Param {
    pub path: Path,
    pub value: f64,
    /// The term's value in each record, if this param were 1.
    pub unweighted: Vec<f64>,
}

/// The trial of one param as the weight of one term.
struct Probe {
    term: usize,
    param: Param,
    /// Each other value of the param, with the rewards that follow from it.
    trials: Vec<(f64, Rewarder)>,
}

pub(super) struct TermReader {
    rewarder: Rewarder,
    reads_history: bool,
    terms: Vec<Term>,
    probes: Vec<Probe>,
}

impl TermReader {
    pub fn new(policy: &Policy) -> Self {
        let term = |info: &DeclarationInfo| Term {
            name: info.name.clone(),
            span: info.span.clone(),
            reads: info.reads.clone(),
            values: Vec::new(),
            candidates: Vec::new(),
        };
        let terms: Vec<Term> = policy.rewards().map(term).collect();
        let mut probes = Vec::new();
        for (position, term) in terms.iter().enumerate() {
            let params = params_read(policy.params(), &term.reads);
            probes.extend(params.into_iter().filter_map(|param| Probe::new(policy, position, param)));
        }
        let reads_history = policy.reads(Phase::Reward).overlaps(&["history"]);
        Self { rewarder: Rewarder::new(policy), reads_history, terms, probes }
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Reads the log's next record, and keeps its terms if it is wanted and has an outcome. Returns whether it did.
    pub fn take(&mut self, number: usize, record: &LogRecord<'_>, is_wanted: bool) -> Result<bool, Error> {
        if !is_wanted && !self.reads_history {
            return Ok(false);
        }
        let values = term_values(&mut self.rewarder, record, number)?;
        let is_kept = is_wanted && !values.is_empty();
        self.probes.retain_mut(|probe| probe.holds(record, number, &values, is_kept));
        if is_kept {
            self.terms.iter_mut().zip(values).for_each(|(term, value)| term.values.push(value));
        }
        Ok(is_kept)
    }

    pub fn finish(mut self) -> Vec<Term> {
        // A term that is always 0 is proportional to anything.
        for probe in
            self.probes.into_iter().filter(|it| it.param.unweighted.iter().any(|value| *value != 0.0))
        {
            self.terms[probe.term].candidates.push(probe.param);
        }
        self.terms
    }
}

/// Returns the terms of a record in the order of their declarations, or none if it has no outcome.
fn term_values(rewarder: &mut Rewarder, record: &LogRecord<'_>, number: usize) -> Result<Vec<f64>, Error> {
    let total = Assessment::total(&rewarder.assess(record, number)?);
    Ok(total.terms.values().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect())
}

/// Returns each number in the params that lies at or below a path that is read.
fn params_read(params: &Json, reads: &Reads) -> Vec<Param> {
    let mut found = Vec::<Param>::new();
    for read in &reads.paths {
        let Some((_, path)) = read.split_first().filter(|(root, _)| *root == "params") else { continue };
        let mut numbers = Vec::new();
        gather_numbers(descend(params, path).unwrap_or(&Json::Null), path.to_vec(), &mut numbers);
        if numbers.len() <= LARGEST_MAP {
            numbers.retain(|number| found.iter().all(|known| known.path != number.path));
            found.extend(numbers);
        }
    }
    found
}

fn gather_numbers(json: &Json, path: Path, numbers: &mut Vec<Param>) {
    for (key, inner) in json.as_object().into_iter().flatten() {
        gather_numbers(inner, [&path[..], std::slice::from_ref(key)].concat(), numbers);
    }
    numbers.extend(json.as_f64().map(|value| Param { path, value, unweighted: Vec::new() }));
}

impl Param {
    pub fn name(&self) -> String {
        format!("params.{}", self.path.join("."))
    }

    pub fn is_named(&self, name: &str) -> bool {
        name.strip_prefix("params.").unwrap_or(name) == self.path.join(".")
    }
}

impl Probe {
    /// Returns `None` if the policy refuses so many other values of the param that nothing can be learned about it.
    fn new(policy: &Policy, term: usize, param: Param) -> Option<Self> {
        let trial = |factor: &f64| {
            let value = factor * if param.value == 0.0 { 1.0 } else { param.value };
            let changed = policy.with_params(&nest(&param.path, json!(value))).ok()?;
            Some((value, Rewarder::new(&changed)))
        };
        let trials: Vec<_> = FACTORS.iter().filter_map(trial).collect();
        // Proportion takes two values other than 0 to show.
        (trials.len() + usize::from(param.value != 0.0) >= 2).then_some(Self { term, param, trials })
    }

    /// Whether the param acts as the term's weight in this record, whose terms are `values`.
    fn holds(&mut self, record: &LogRecord<'_>, number: usize, values: &[f64], is_kept: bool) -> bool {
        let mut unweighted = None;
        for (weight, rewarder) in &mut self.trials {
            // A value that makes a term fault is no weight.
            let Ok(tried) = term_values(rewarder, record, number) else { return false };
            let Some((own, actual)) = tried.get(self.term).zip(values.get(self.term)) else { continue };
            let unit = *unweighted.get_or_insert(own / *weight);
            let keeps_others =
                tried.iter().zip(values).enumerate().all(|(at, (new, old))| at == self.term || new == old);
            if !(keeps_others && is_near(*own, unit * *weight) && is_near(*actual, unit * self.param.value)) {
                return false;
            }
        }
        self.param.unweighted.extend(unweighted.filter(|_| is_kept));
        true
    }
}

/// Whether two numbers differ by no more than rounding.
pub(super) fn is_near(left: f64, right: f64) -> bool {
    (left - right).abs() <= RELATIVE_TOLERANCE * left.abs().max(right.abs())
}

impl Term {
    /// Returns the params that could be the weight. If there is more than one, the user must choose.
    ///
    /// It prefers a param that the user has `named`, and then one that has the term's own name.
    pub fn weights(&self, named: &[String]) -> Vec<&Param> {
        let such_that = |test: &dyn Fn(&Param) -> bool| {
            Some(Vec::from_iter(self.candidates.iter().filter(|it| test(it)))).filter(|it| !it.is_empty())
        };
        such_that(&|param| named.iter().any(|name| param.is_named(name)))
            .or_else(|| such_that(&|param| param.path.last() == Some(&self.name)))
            .unwrap_or_else(|| self.candidates.iter().collect())
    }
}

/// Fails unless each of these names is that of a param that some term is proportional to.
pub(super) fn check_weights(terms: &[Term], named: &[String]) -> Result<(), Diagnostic> {
    let candidates = || terms.iter().flat_map(|term| &term.candidates);
    let Some(unknown) = named.iter().find(|name| candidates().all(|param| !param.is_named(name))) else {
        return Ok(());
    };
    let known: Vec<String> = candidates().map(Param::name).collect();
    let message = format!("`--weight` names `{}`, but no term is proportional to it alone", abridge(unknown));
    Err(Diagnostic::error("unknown-param", message)
        .with_optional_hint(suggest(unknown, known.iter().map(String::as_str))))
}
