//! What would flip a decision: the nearest change of one field that alters the choice.
//!
//! In each direction from a number's value, the search tries the rules' own thresholds and growing steps, and then
//! bisects the last gap. It can miss a narrow range that no constant marks, but each flip that it reports is verified.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use crate::data::schema::{Allowed, Leaf};
use crate::data::value::{Limit, Value, View};
use crate::diagnostic::table::brief;
use crate::diagnostic::{abridge, rounded, to_digits};
use crate::policy::{Decision, Policy, State};

/// The search stops when its decisions have used this many operations, counting a fixed overhead for each decision.
pub(super) const MOST_OPERATIONS: usize = 4 * Limit::OPERATIONS;
pub(super) const OPERATIONS_PER_DECISION: usize = 1000;
const MOST_THRESHOLDS: usize = 24;
const MOST_WORDS: usize = 64;
/// Each step is 4 times the last, from a 16th of the value.
const STEPS: i32 = 14;
/// Integers past this can't all be told apart as floats.
const LARGEST: f64 = 9e15;

/// A change to one field of a state, which gives another choice.
#[derive(Clone, Debug, JsonSchema, Serialize)]
#[non_exhaustive]
pub struct Flip {
    /// A JSON pointer into the state.
    pub field: String,
    /// What it would have to be.
    pub value: Json,
    /// What would then be chosen.
    pub choice: Option<String>,
    /// The change as text, such as `count ≤ 412`.
    #[serde(skip)]
    pub(super) change: String,
    /// A value close to `value` that gives the same choice and has fewer digits, such as 4.9 for 4.999999999999999.
    #[serde(skip)]
    pub(super) shorter: Option<Json>,
    /// The relative size of the change, from 0 to 1.
    #[serde(skip)]
    distance: f64,
}

impl fmt::Display for Flip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} gives {}", self.change, self.choice.as_deref().unwrap_or("nothing"))
    }
}

struct Search<'a> {
    policy: &'a Policy,
    original: &'a State,
    is_wanted: &'a dyn Fn(Option<&str>) -> bool,
    state: State,
    decision: Decision,
    operations: usize,
}

impl Policy {
    /// The changes of one scalar field that would alter the choice for a state, the nearest first.
    ///
    /// Fields inside arrays and graphs aren't tried. It takes a few hundred decisions.
    pub fn flips(&self, state: &State) -> Vec<Flip> {
        let (mut decision, with_counters) = (Decision::default(), self.with_memory_counters(state));
        let state = with_counters.as_ref().unwrap_or(state);
        let Ok(()) = self.decide_into(state, &mut decision) else { return Vec::new() };
        self.flips_to(state, &|choice| choice != decision.choice())
    }

    pub(in crate::policy) fn flips_to(
        &self,
        state: &State,
        is_wanted: &dyn Fn(Option<&str>) -> bool,
    ) -> Vec<Flip> {
        let mut search = Search {
            policy: self,
            original: state,
            is_wanted,
            state: state.clone(),
            decision: Decision::default(),
            operations: 0,
        };
        let leaves = self.0.state.leaves_of(search.view(), state.root);
        let mut flips: Vec<Flip> = leaves.iter().flat_map(|leaf| search.field(leaf)).collect();
        flips.sort_by(|left, right| left.distance.total_cmp(&right.distance));
        flips
    }
}

impl Search<'_> {
    fn view(&self) -> View<'_> {
        View { borrowed: &self.state.heaps, ..self.policy.0.constants.view() }
    }

    fn field(&mut self, leaf: &Leaf) -> Vec<Flip> {
        let path: Vec<&str> = ["state"].into_iter().chain(leaf.path.iter().map(String::as_str)).collect();
        // Another key would have another value, and only the values that were read are known.
        let is_key = self.policy.counters().iter().any(|counter| counter.info.reads.overlaps(&path));
        if is_key || !self.policy.reads(crate::policy::Phase::Decision).overlaps(&path) {
            return Vec::new();
        }
        let current = leaf
            .path
            .iter()
            .try_fold(self.original.root, |map, key| self.view().field(map, key))
            .unwrap_or_default();
        let all = self.policy.0.program.thresholds.iter().flat_map(|declared| &declared.values);
        let thresholds = all.filter(|(field, _)| *field == path).map(|(_, value)| *value);
        let (mut flips, mut others) = (Vec::new(), Vec::new());
        match (&leaf.allowed, current.number()) {
            (Allowed::Only(values), _) => others.extend(values),
            (Allowed::Text, _) => {
                others.extend(thresholds.filter(|value| self.view().text_slice(*value).is_some()))
            }
            (&Allowed::Numbers { least, most, are_whole }, start) => {
                let domain = Domain { least: least.max(-LARGEST), most: most.min(LARGEST), are_whole };
                let thresholds: Vec<f64> =
                    thresholds.filter_map(Value::number).filter(|it| it.is_finite()).collect();
                // A field that is absent has no value to start from, so it starts as near 0 as it may be.
                let from = start.unwrap_or(domain.clamp(0.0));
                if start.is_none() && self.is_flipped_by(leaf, domain.value(from)) {
                    others.push(domain.value(from));
                } else {
                    flips.extend([-1.0, 1.0].into_iter().filter_map(|direction| {
                        self.nearest_flip(leaf, &domain, (from, direction), &thresholds)
                    }));
                }
            }
        }
        others.extend(leaf.is_nullable.then_some(Value::Unit));
        let mut seen = vec![self.view().show(current).to_string()];
        for value in others.into_iter().take(MOST_WORDS) {
            let shown = self.view().show(value).to_string();
            if !seen.contains(&shown) && self.is_flipped_by(leaf, value) {
                flips.extend(
                    self.confirmed(leaf, value, |json| (format!("= {}", abridge(&json.to_string())), 1.0)),
                );
            }
            seen.push(shown);
        }
        flips
    }

    /// Finds the nearest flip from the value `from` in one direction, which is -1 or 1.
    fn nearest_flip(
        &mut self,
        leaf: &Leaf,
        domain: &Domain,
        (from, direction): (f64, f64),
        thresholds: &[f64],
    ) -> Option<Flip> {
        let mut marks: Vec<f64> =
            thresholds.iter().copied().filter(|it| direction * (it - from) >= 0.0).collect();
        marks.sort_by(|left, right| (direction * left).total_cmp(&(direction * right)));
        marks.dedup();
        let size = if from == 0.0 { 1.0 } else { from.abs() };
        let steps = (0..STEPS).map(|step| from + direction * size * 4_f64.powi(step - 2));
        let around = marks
            .iter()
            .take(MOST_THRESHOLDS)
            .flat_map(|mark| [domain.next(*mark, -direction), *mark, domain.next(*mark, direction)]);
        let end =
            Some(if direction < 0.0 { domain.least } else { domain.most }).filter(|end| end.abs() < LARGEST);
        let mut probes: Vec<f64> = around
            .chain(steps)
            .chain(end)
            .map(|it| domain.clamp(it))
            .filter(|it| direction * (it - from) > 0.0)
            .collect();
        probes.sort_by(|left, right| (direction * left).total_cmp(&(direction * right)));
        probes.dedup();

        let first = probes.iter().position(|probe| self.is_flipped_by(leaf, domain.value(*probe)))?;
        let (mut same, mut other) =
            (first.checked_sub(1).map_or(from, |before| probes[before]), probes[first]);
        // Bisect until the two are adjacent integers, or floats that agree to the six digits that are shown.
        while let Some(middle) = Some(domain.clamp(rounded_between(same, other, domain.are_whole)))
            .filter(|it| *it != same && *it != other)
        {
            *(if self.is_flipped_by(leaf, domain.value(middle)) { &mut other } else { &mut same }) = middle;
        }
        let is_long = !domain.are_whole && (rounded(other) != other || other.is_subnormal());
        let is_just_past = is_long
            && domain.next(same, direction) == other
            && same.to_string().len() <= other.to_string().len();
        let sign = [["≤", "<"], ["≥", ">"]][usize::from(direction > 0.0)][usize::from(is_just_past)];
        let shown = if is_just_past { same } else { other };
        let shown = if rounded(shown) == shown { brief(shown) } else { shown.to_string() };
        let scale = if domain.most - domain.least < LARGEST {
            domain.most - domain.least
        } else {
            from.abs() + other.abs()
        };
        let mut flip = self.confirmed(leaf, domain.value(other), |_| {
            (format!("{sign} {shown}"), ((other - from).abs() / scale).min(1.0))
        })?;
        // A bisection that ends at 0.899999 has as many digits as it may.
        if is_long || !domain.are_whole && to_digits(other, 5) != other {
            let size = if same == 0.0 { size } else { same.abs() };
            flip.shorter = short_numbers_past(other, direction, size).find_map(|number| {
                let tried = self.confirmed(leaf, domain.value(number), |_| Default::default())?;
                (tried.choice == flip.choice).then_some(tried.value)
            });
        }
        Some(flip)
    }

    /// Whether the policy makes a wanted choice when the field has this value. False after a fault.
    fn is_flipped_by(&mut self, leaf: &Leaf, value: Value) -> bool {
        let Some(root) = (self.operations < MOST_OPERATIONS)
            .then(|| self.with(self.original.root, &leaf.path, value))
            .flatten()
        else {
            return false;
        };
        self.state.set_root(self.policy, root);
        let is_decided = self.policy.decide_reading(&self.state, &mut self.decision, None).is_ok()
            && self.decision.error().is_none();
        self.operations += OPERATIONS_PER_DECISION + self.decision.arena.operations();
        is_decided && (self.is_wanted)(self.decision.choice())
    }

    /// A copy of a map with another value at a path. `None` if a map on the way is absent.
    fn with(&mut self, map: Value, path: &[String], value: Value) -> Option<Value> {
        let Some((key, rest)) = path.split_first() else { return Some(value) };
        let view = self.view();
        let (position, keys, mut items) = (
            view.entries(map).position(|(known, _)| known == key)?,
            view.keys(map),
            view.items(map).to_vec(),
        );
        items[position] = self.with(items[position], rest, value)?;
        Some(Value::Map(Arc::make_mut(&mut self.state.heaps[0]).add_map(keys, &items)))
    }

    /// Verifies a flip by validating the changed state against the whole schema and deciding again.
    fn confirmed(
        &mut self,
        leaf: &Leaf,
        value: Value,
        describe: impl FnOnce(&Json) -> (String, f64),
    ) -> Option<Flip> {
        let root = self.with(self.original.root, &leaf.path, value)?;
        let (json, mut fresh) = (self.policy.0.state.json_of(self.view(), root), self.original.clone());
        fresh.heaps = [State::blank(0.0).heaps.as_slice(), &self.original.heaps[1..]].concat();
        self.policy.read_valid(&json, &mut fresh).ok()?;
        let value = crate::data::document::descend(&json, &leaf.path)?.clone();
        fresh.copy_original(self.original, &leaf.path, &value);
        self.policy
            .decide_reading(&fresh, &mut self.decision, None)
            .ok()
            .filter(|()| (self.is_wanted)(self.decision.choice()))?;
        let ((change, distance), choice) = (describe(&value), self.decision.choice().map(str::to_owned));
        let field =
            leaf.path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
        let name = if leaf.path.is_empty() { "the state".to_owned() } else { leaf.path.join(".") };
        Some(Flip { field, value, choice, change: format!("{name} {change}"), shorter: None, distance })
    }
}

/// The numbers that a field may hold.
struct Domain {
    least: f64,
    most: f64,
    are_whole: bool,
}

impl Domain {
    fn clamp(&self, number: f64) -> f64 {
        (if self.are_whole { number.round() } else { number }).max(self.least).min(self.most)
    }

    fn next(&self, number: f64, direction: f64) -> f64 {
        match (self.are_whole, direction > 0.0) {
            (true, _) => number + direction,
            (false, true) => number.next_up(),
            (false, false) => number.next_down(),
        }
    }

    fn value(&self, number: f64) -> Value {
        if self.are_whole { Value::Int(number as i64) } else { Value::Float(number) }
    }
}

/// Returns the rounded midpoint, or `other` if no rounded value lies between the two.
fn rounded_between(same: f64, other: f64, is_whole: bool) -> f64 {
    let middle = if is_whole { same.midpoint(other).floor() } else { rounded(same.midpoint(other)) };
    let is_between = same.min(other) < middle && middle < same.max(other);
    if is_between && (same - other).abs() > 1e-12 { middle } else { other }
}

/// Numbers just past `bound` in a direction, with two significant digits of `size` at first, and then ever more.
fn short_numbers_past(bound: f64, direction: f64, size: f64) -> impl Iterator<Item = f64> {
    (1..12).filter_map(move |digits| {
        let step = 10_f64.powi(size.log10().floor() as i32 - digits);
        let near = [0.0, direction].map(|more| to_digits(((bound / step).round() + more) * step, 15));
        near.into_iter().find(|number| direction * (number - bound) >= 0.0)
    })
}
