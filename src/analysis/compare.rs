//! Two logs side by side, with a cluster-robust t-test of each difference.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::clustered::{Clustered, Uncertainty};
use super::{SessionNumbers, Sessions, attempts, choice_path, figure, first_figure, ran};
use crate::data::document::JsonRef;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::table::{Cell, brief, printable, table};
use crate::policy::history::{label, levels_of};

/// Where a line may say what its decision cost, in order of preference.
const COSTS: [[&str; 2]; 4] =
    [["measures", "cost"], ["outcome", "cost"], ["option", "cost"], ["option", "price"]];
/// Further sessions share these clusters, which bounds memory. A union of independent sessions is a valid cluster.
const MAX_CLUSTERS: usize = 10_000;
/// Consecutive switches share a decision, so they are correlated even in a log without sessions. Churn in such a
/// log is clustered by blocks of this many decisions.
const CHURN_BLOCK: usize = 20;

#[derive(Default)]
struct Figures {
    /// Holds a 1 for each decision, from which an option's share is worked out.
    records: Clustered,
    reward: Clustered,
    cost: Clustered,
    churn: Clustered,
    terms: BTreeMap<String, Clustered>,
}

/// The figures of one log, or of one side of a trial.
#[derive(Default)]
pub(crate) struct Arm {
    overall: Figures,
    options: BTreeMap<String, Figures>,
    /// The choices of inner policies, each by its path from the outermost choice.
    inner: BTreeMap<String, Figures>,
    sessions: Sessions,
    session_numbers: SessionNumbers,
}

impl Arm {
    pub fn take(&mut self, line: JsonRef<'_>) {
        let option = ran(line);
        let switched = option.as_deref().and_then(|it| Some(self.sessions.previous(line, it)? != it));
        let cluster = self.session_numbers.number(line).map(|number| number % MAX_CLUSTERS);
        let block = MAX_CLUSTERS + self.overall.records.count() as usize / CHURN_BLOCK % MAX_CLUSTERS;
        let count_decision = |figures: &mut Figures| {
            figures.records.add(cluster, 1.0);
            switched.inspect(|switched| figures.churn.add(cluster.or(Some(block)), f64::from(*switched)));
        };
        count_decision(&mut self.overall);
        option.into_iter().for_each(|option| count_decision(self.options.entry(option.into()).or_default()));
        let mut costs = Vec::new();
        for (option, attempt) in attempts(line) {
            let cost = first_figure(attempt, &COSTS);
            costs.extend(cost);
            option
                .into_iter()
                .for_each(|it| self.options.entry(it.into()).or_default().add_result(cluster, attempt, cost));
        }
        let cost = costs.into_iter().reduce(|sum, cost| sum + cost).or_else(|| first_figure(line, &COSTS));
        self.overall.add_result(cluster, line, cost);
        for depth in 1..levels_of(line).count() {
            let path = choice_path(levels_of(line).take(depth + 1).map(|level| level.at("choice").label()));
            let figures = self.inner.entry(path.unwrap_or_default()).or_default();
            figures.records.add(cluster, 1.0);
            let reward = line.at("then_rewards").items().nth(depth - 1).and_then(JsonRef::as_f64);
            reward.inspect(|reward| figures.reward.add(cluster, *reward));
        }
    }
}

impl Figures {
    /// `result` is a line, or one of its attempts.
    fn add_result(&mut self, cluster: Option<usize>, result: JsonRef<'_>, cost: Option<f64>) {
        result.at("reward").as_f64().inspect(|reward| self.reward.add(cluster, *reward));
        cost.inspect(|cost| self.cost.add(cluster, *cost));
        for (name, term) in result.at("terms").entries() {
            figure(term).inspect(|term| self.terms.entry(name.to_owned()).or_default().add(cluster, *term));
        }
    }
}

/// The arms of each trial in a journal.
#[derive(Default)]
pub(crate) struct Trials {
    all: BTreeMap<String, Trial>,
    latest: String,
}

#[derive(Default)]
struct Trial {
    /// The name of the policy that was served.
    name: Option<String>,
    arms: [Arm; 2],
    shadow: Option<Agreement>,
}

/// How often a candidate in shadow agreed with the decision that was served.
#[derive(Clone, Copy, Default, Serialize)]
struct Agreement {
    same: u64,
    different: u64,
    failed: u64,
}

impl Trials {
    pub fn take(&mut self, line: &Json) {
        let (Some(candidate), shadow) = (line["trial"].as_str(), &line["shadow"]) else { return };
        self.latest = format!("{} {candidate} {}", line["name"], shadow.is_object());
        let Trial { arms, shadow: agreement, .. } = self
            .all
            .entry(self.latest.clone())
            .or_insert_with(|| Trial { name: label(&line["name"]), ..Trial::default() });
        arms[usize::from(line["arm"] == "candidate")].take(line.into());
        if !shadow.is_object() {
            return;
        }
        let agreement = agreement.get_or_insert_default();
        if shadow.get("error").is_some() {
            agreement.failed += 1;
            return;
        }
        let choices =
            |line: &Json| Vec::from_iter(levels_of(line.into()).map(|it| it.at("choice").to_json()));
        *if choices(shadow) == choices(line) { &mut agreement.same } else { &mut agreement.different } += 1;
        let in_shadow = json!({"session": line["session"], "choice": shadow["choice"], "option": shadow["option"], "then": shadow["then"]});
        arms[1].take((&in_shadow).into());
    }

    pub fn latest(mut self) -> Result<Comparison, Diagnostic> {
        let Trial { name, arms: [control, candidate], shadow } =
            self.all.remove(&self.latest).ok_or_else(|| {
                Diagnostic::error("empty", "the journal holds no trial")
                    .with_hint("`serve --candidate` starts one")
            })?;
        Ok(Comparison { name, shadow, ..Comparison::new(&control, &candidate) })
    }
}

/// B's mean minus A's, with its 95% interval. A figure is null if the samples are too small to give it.
#[derive(Serialize)]
struct Difference {
    a: Option<f64>,
    b: Option<f64>,
    counts: [u64; 2],
    /// The number of independent clusters on each side.
    clusters: [u64; 2],
    difference: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    p_value: Option<f64>,
}

impl Difference {
    fn new(a: &Clustered, b: &Clustered) -> Self {
        let difference = b.mean().zip(a.mean()).map(|(b, a)| b - a);
        let test = || {
            let (difference, uncertainty) =
                (difference?, Uncertainty::of_difference(a.uncertainty()?, b.uncertainty()?));
            let (p_value, margin) = (uncertainty.p_value(difference)?, uncertainty.margin()?);
            Some([difference - margin, difference + margin, p_value])
        };
        let [low, high, p_value] = test().map_or([None; 3], |figures| figures.map(Some));
        Self {
            a: a.mean(),
            b: b.mean(),
            counts: [a.count(), b.count()],
            clusters: [a.cluster_count(), b.cluster_count()],
            difference,
            low,
            high,
            p_value,
        }
    }
}

#[derive(Serialize)]
struct Differences {
    records: [u64; 2],
    /// An option's share of all the decisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<Difference>,
    reward: Difference,
    terms: BTreeMap<String, Difference>,
    cost: Difference,
    churn: Difference,
}

/// Compares the two values of each name that is in either map. A missing value counts as empty.
fn paired<V: Default, T>(
    a: &BTreeMap<String, V>,
    b: &BTreeMap<String, V>,
    compare: impl Fn(&V, &V) -> T,
) -> BTreeMap<String, T> {
    let (names, empty): (BTreeSet<&String>, V) = (a.keys().chain(b.keys()).collect(), V::default());
    let pair = |name: &String| compare(a.get(name).unwrap_or(&empty), b.get(name).unwrap_or(&empty));
    names.into_iter().map(|name| (name.clone(), pair(name))).collect()
}

impl Differences {
    fn new(a: &Figures, b: &Figures) -> Self {
        Self {
            records: [a.records.count(), b.records.count()],
            share: None,
            reward: Difference::new(&a.reward, &b.reward),
            terms: paired(&a.terms, &b.terms, Difference::new),
            cost: Difference::new(&a.cost, &b.cost),
            churn: Difference::new(&a.churn, &b.churn),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    /// For a trial, the name of the policy that was served.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(flatten)]
    overall: Differences,
    options: BTreeMap<String, Differences>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    then: BTreeMap<String, Differences>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shadow: Option<Agreement>,
}

impl Comparison {
    pub fn new(a: &Arm, b: &Arm) -> Self {
        let option = |in_a: &Figures, in_b: &Figures| {
            let shares =
                (in_a.records.share_of(&a.overall.records), in_b.records.share_of(&b.overall.records));
            Differences { share: Some(Difference::new(&shares.0, &shares.1)), ..Differences::new(in_a, in_b) }
        };
        Self {
            name: None,
            overall: Differences::new(&a.overall, &b.overall),
            options: paired(&a.options, &b.options, option),
            then: paired(&a.inner, &b.inner, option),
            shadow: None,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |number: Option<f64>| number.map_or("-".to_owned(), brief);
        let mut rows = vec![["", "A", "B", "B - A", "95% from", "to", "p"].map(Cell::plain).to_vec()];
        let groups = self.options.iter().chain(&self.then).map(|(option, it)| (option.as_str(), it));
        for (title, all) in [("all", &self.overall)].into_iter().chain(groups) {
            rows.push(
                [format!("{title}: decisions"), all.records[0].to_string(), all.records[1].to_string()]
                    .map(Cell::plain)
                    .to_vec(),
            );
            let terms = all.terms.iter().map(|(name, it)| (format!("    {name}"), it));
            let others = [("  cost".to_owned(), &all.cost), ("  churn".to_owned(), &all.churn)];
            for (name, it) in (all.share.iter().map(|it| ("  share".to_owned(), it)))
                .chain([("  reward".to_owned(), &all.reward)])
                .chain(terms)
                .chain(others)
                .filter(|(_, it)| it.counts != [0, 0])
            {
                let figures = [it.a, it.b, it.difference, it.low, it.high, it.p_value].map(shown);
                rows.push([name].into_iter().chain(figures).map(Cell::plain).collect());
            }
        }
        let reward = &self.overall.reward;
        let has_one_session = (0..2).any(|side| reward.counts[side] > 1 && reward.clusters[side] == 1);
        let verdict = match (reward.difference, reward.p_value) {
            (Some(difference), Some(..0.05)) => {
                format!("B's reward is {} than A's", if difference > 0.0 { "higher" } else { "lower" })
            }
            (_, Some(_)) => "The difference in reward is within noise".to_owned(),
            _ if has_one_session => {
                "A test needs rewards from at least two sessions on each side, and one side has only one"
                    .to_owned()
            }
            _ => "There are too few rewards, or too little spread in them, to test".to_owned(),
        };
        let verdict = self.shadow.map_or(verdict, |Agreement { same, different, failed }| {
            format!("B ran in shadow, so it has no rewards: {same} the same, {different} different, {failed} failed")
        });
        if let Some(name) = &self.name {
            writeln!(f, "The latest trial of `{}`: A is the control, and B the candidate.", printable(name))?;
        }
        write!(f, "{verdict}.\n\n{}", table(&rows, 1, false).trim_end())
    }
}
