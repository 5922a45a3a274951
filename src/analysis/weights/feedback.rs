//! Reads users' feedback on a log's decisions: a rating in each outcome, or pairs of which one was preferred.

use std::collections::{BTreeSet, HashMap};

use super::regression::{Groups, Kind};
use super::terms::{Term, TermReader, is_near};
use crate::analysis::traffic::{Clusters, MIN_CLUSTERS};
use crate::analysis::{LogRecord, SessionNumbers, attempts, figure};
use crate::data::document::{JsonRef, Node, Path};
use crate::diagnostic::{Diagnostic, Error, abridge, count, suggest};
use crate::policy::Policy;

/// How many names of outcomes' fields are kept, to suggest when no outcome has a rating.
const MOST_FIELDS: usize = 50;
const PAIR_KEYS: [&str; 2] = ["preferred", "other"];

/// Where the feedback is.
pub(crate) enum Feedback {
    /// In this field of each outcome.
    Ratings(Path),
    Pairs(Vec<Pair>),
}

/// The ids of two decisions, the preferred one first.
pub(crate) struct Pair {
    ids: [String; 2],
    written: Node,
}

impl Pair {
    pub fn read(written: Node) -> Result<Self, Diagnostic> {
        let id = |key: &str| {
            let value = &written.json()[key];
            let id = JsonRef::from(value).label().filter(|_| value.is_string() || value.is_number());
            id.map(String::from).ok_or_else(|| {
                let hint = r#"a pair is `{"preferred": ID, "other": ID}`"#;
                let message = format!("this pair needs the id of a decision in `{key}`");
                written.child(key).error("schema", message).with_hint(hint)
            })
        };
        let ids = [id(PAIR_KEYS[0])?, id(PAIR_KEYS[1])?];
        if ids[0] == ids[1] {
            return Err(written.error("schema", "this pair compares a decision with itself"));
        }
        Ok(Self { ids, written })
    }
}

/// Collects the terms of the decisions that have feedback. A decision that is kept is called a row.
pub(crate) struct FeedbackReader {
    feedback: Feedback,
    terms: TermReader,
    session_numbers: SessionNumbers,
    /// The session of each row.
    sessions: Vec<Option<usize>>,
    /// The rating of each row.
    ratings: Vec<f64>,
    unrated: usize,
    /// The numeric fields of outcomes that have no rating.
    other_fields: BTreeSet<String>,
    /// What the log has for each id that a pair names.
    paired: HashMap<String, Found>,
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    NoOutcome,
    Row(usize),
}

/// The ratings or the pairs that can be used. Each is called an observation.
pub(super) struct Observations {
    pub kind: Kind,
    /// The rows of each observation. A rating has the same row twice.
    rows: Vec<[usize; 2]>,
    /// Each rating, or 1 for each pair.
    pub targets: Vec<f64>,
    pub groups: Groups,
    /// The number of records without a rating, or of pairs without both outcomes.
    pub skipped: usize,
    /// The path that a term would read the rating by.
    rating_path: Option<Path>,
}

impl FeedbackReader {
    pub fn new(policy: &Policy, feedback: Feedback) -> Result<Self, Diagnostic> {
        let terms = TermReader::new(policy);
        if terms.terms().len() < 2 {
            let message = format!(
                "the policy has {}, and weights are relative, so this needs two",
                count(terms.terms().len(), "reward term")
            );
            let hint = "declare each part on its own: `reward cost { -params.per_dollar * outcome.usd }`";
            return Err(Diagnostic::error("schema", message).with_hint(hint));
        }
        let pairs = if let Feedback::Pairs(pairs) = &feedback { &pairs[..] } else { &[] };
        Ok(Self {
            paired: pairs.iter().flat_map(|pair| &pair.ids).map(|id| (id.clone(), Found::Nothing)).collect(),
            feedback,
            terms,
            session_numbers: SessionNumbers::default(),
            sessions: Vec::new(),
            ratings: Vec::new(),
            unrated: 0,
            other_fields: BTreeSet::new(),
        })
    }

    /// An invalid record is an error, because skipping it would bias the weights.
    pub fn take(&mut self, number: usize, record: &LogRecord<'_>) -> Result<(), Error> {
        let is_kept = match &self.feedback {
            Feedback::Ratings(field) => {
                let rating = rating(record, field)?;
                let is_kept = self.terms.take(number, record, rating.is_some())?;
                self.ratings.extend(rating.filter(|_| is_kept));
                if !is_kept {
                    self.note_unrated(record.line);
                }
                is_kept
            }
            Feedback::Pairs(_) => self.take_if_paired(number, record)?,
        };
        if is_kept {
            self.sessions.push(self.session_numbers.number(record.line));
        }
        Ok(())
    }

    fn note_unrated(&mut self, line: JsonRef<'_>) {
        self.unrated += 1;
        if self.ratings.is_empty() && self.other_fields.len() < MOST_FIELDS {
            let numeric = last_outcome(line).entries().filter(|(_, value)| figure(*value).is_some());
            self.other_fields.extend(numeric.map(|(name, _)| name.to_owned()));
        }
    }

    fn take_if_paired(&mut self, number: usize, record: &LogRecord<'_>) -> Result<bool, Error> {
        let found = record.line.at("id").label().and_then(|id| self.paired.get_mut(&*id));
        let is_kept = self.terms.take(number, record, found.is_some())?;
        if let Some(found) = found {
            if *found != Found::Nothing {
                let message = "an earlier record has this id too, so a pair that names it is ambiguous";
                return Err(record.node().child("id").error("duplicate", message).into());
            }
            *found = if is_kept { Found::Row(self.sessions.len()) } else { Found::NoOutcome };
        }
        Ok(is_kept)
    }

    pub(super) fn finish(self) -> Result<(Vec<Term>, Observations), Diagnostic> {
        let observations = match &self.feedback {
            Feedback::Ratings(field) => self.rated(field)?,
            Feedback::Pairs(pairs) => self.compared(pairs)?,
        };
        Ok((self.terms.finish(), observations))
    }

    fn rated(&self, field: &Path) -> Result<Observations, Diagnostic> {
        if self.ratings.is_empty() {
            let (name, known) = (field.join("."), self.other_fields.iter().map(String::as_str));
            let flags = "`--rating FIELD` names another field, and `--pairs FILE` takes preferences";
            let hint = suggest(&name, known).map_or(flags.to_owned(), |fields| format!("{flags}; {fields}"));
            let message = format!("no outcome in the log has a `{}`", abridge(&name));
            return Err(Diagnostic::error("empty", message).with_hint(hint));
        }
        let rows = Vec::from_iter((0..self.ratings.len()).map(|row| [row; 2]));
        Ok(Observations {
            kind: Kind::Ratings,
            groups: groups(&rows, &self.sessions),
            rows,
            targets: self.ratings.clone(),
            skipped: self.unrated,
            rating_path: Some([&["outcome".to_owned()], &field[..]].concat()),
        })
    }

    fn compared(&self, pairs: &[Pair]) -> Result<Observations, Diagnostic> {
        let mut rows = Vec::new();
        for Pair { ids, written } in pairs {
            let row = |side: usize| match self.paired.get(&ids[side]) {
                Some(Found::Row(row)) => Ok(Some(*row)),
                Some(Found::NoOutcome) => Ok(None),
                _ => {
                    let message = format!("the log has no decision with the id `{}`", abridge(&ids[side]));
                    Err(written.child(PAIR_KEYS[side]).error("unknown-id", message))
                }
            };
            rows.extend(row(0)?.zip(row(1)?).map(<[usize; 2]>::from));
        }
        Ok(Observations {
            kind: Kind::Pairs,
            groups: groups(&rows, &self.sessions),
            targets: vec![1.0; rows.len()],
            skipped: pairs.len() - rows.len(),
            rows,
            rating_path: None,
        })
    }
}

/// An amendment goes to the last attempt, so that is where a rating is.
fn last_outcome(line: JsonRef<'_>) -> JsonRef<'_> {
    attempts(line).last().map_or(line, |(_, attempt)| attempt).at("outcome")
}

fn rating(record: &LogRecord<'_>, field: &Path) -> Result<Option<f64>, Diagnostic> {
    let Some(written) = last_outcome(record.line).descend(field).filter(|it| !it.is_null()) else {
        return Ok(None);
    };
    figure(written).map(Some).ok_or_else(|| {
        let holder = record.node().child("attempts").items().pop().unwrap_or_else(|| record.node().clone());
        let message = format!("a rating is a number or a boolean, not {}", abridge(&written.to_text()));
        holder.child("outcome").descendant(field).error("schema", message)
    })
}

/// Groups observations by the sessions of their rows. With too few sessions, each row counts as a session.
fn groups(rows: &[[usize; 2]], sessions: &[Option<usize>]) -> Groups {
    let by = |source: &dyn Fn(usize) -> Result<usize, usize>| {
        let (mut source_numbers, mut cluster_numbers) = (HashMap::new(), HashMap::new());
        let (mut of_sample, mut sources) = (Vec::new(), Vec::new());
        for observation in rows {
            let mut both = observation.map(|row| {
                let next = source_numbers.len();
                *source_numbers.entry(source(row)).or_insert(next)
            });
            both.sort_unstable();
            of_sample.push(*cluster_numbers.entry(both).or_insert_with(|| {
                sources.push(both);
                sources.len() - 1
            }));
        }
        let clusters = Clusters { of_sample, count: sources.len(), warning: None };
        Groups { clusters, sources, source_count: source_numbers.len() }
    };
    let by_session = by(&|row| sessions[row].ok_or(row));
    if by_session.source_count.min(by_session.clusters.count) >= MIN_CLUSTERS {
        return by_session;
    }
    let mut by_row = by(&Err);
    by_row.clusters.warning = (by_row.source_count > by_session.source_count).then(|| {
        format!(
            "the feedback is on only {}, so decisions are treated as independent, and the result may not hold for other sessions",
            count(by_session.source_count, "session")
        )
    });
    by_row
}

impl Observations {
    /// Converts a value for each row into one for each observation. That of a pair is the difference.
    pub fn column(&self, values: &[f64]) -> Vec<f64> {
        let value = |&[first, second]: &[usize; 2]| match self.kind {
            Kind::Ratings => values[first],
            Kind::Pairs if is_near(values[first], values[second]) => 0.0,
            Kind::Pairs => values[first] - values[second],
        };
        self.rows.iter().map(value).collect()
    }

    /// The number of clusters in which a column departs from its usual value.
    pub fn varying_clusters(&self, column: &[f64]) -> usize {
        let mut sorted = column.to_vec();
        sorted.sort_by(f64::total_cmp);
        let median = sorted.get(sorted.len() / 2).filter(|_| self.kind == Kind::Ratings);
        let usual = median.copied().unwrap_or(0.0);
        let unusual =
            column.iter().zip(&self.groups.clusters.of_sample).filter(|(it, _)| !is_near(**it, usual));
        unusual.map(|(_, cluster)| cluster).collect::<BTreeSet<_>>().len()
    }

    pub fn is_read_by(&self, term: &Term) -> bool {
        self.rating_path.as_ref().is_some_and(|path| term.reads.paths.contains(path))
    }
}
