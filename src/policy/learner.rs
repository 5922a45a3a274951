//! A policy's `learn` key once it is loaded: where its inputs are read, and the examples that its decisions give.

use std::sync::Arc;

use super::history::{Attempt, Entry};
use super::learning::{Beliefs, Datum, Example, FitSettings, Inputs, Model, digest};
use super::{Loaded, Policy, reads_any};
use crate::data::document::Path;
use crate::data::value::{Kinds, Value, View};
use crate::diagnostic::{Diagnostic, to_digits};
use crate::lang::runtime::{DeclarationInfo, Input, Reads};

/// One entry of `from` gives at most this many values, however large a map or an array it names.
const MOST_VALUES: usize = 64;
/// Longer text is kept as a digest.
const LONGEST_TEXT: usize = 64;

pub(in crate::policy) struct Learner {
    pub sources: Vec<InputSource>,
    pub settings: FitSettings,
    pub exploration: f32,
    /// The model from a file, which takes the place of learning.
    pub fixed: Option<Arc<Model>>,
    /// Stands for the `learned` step among the scorers and rules.
    pub info: DeclarationInfo,
}

/// One entry of `from`.
pub(in crate::policy) struct InputSource {
    pub name: String,
    pub input: Input,
    /// The keys that lead from that input to the value.
    pub keys: Vec<String>,
    pub reads: Reads,
    /// Whether it is worked out from a masked field, so that its text and its exact numbers must not be stored.
    pub is_masked: bool,
}

impl InputSource {
    pub fn is_per_option(&self) -> bool {
        matches!(self.input, Input::Option | Input::OptionFeature(_))
    }

    /// Calls `take` with the name and the value of each number, boolean and text in the input. `name` is a buffer.
    #[inline]
    pub fn read(
        &self,
        view: View<'_>,
        root: Value,
        name: &mut String,
        take: &mut dyn FnMut(&str, Datum<'_>),
    ) {
        if let Some(value) = self.keys.iter().try_fold(root, |value, key| view.field(value, key)) {
            name.clone_from(&self.name);
            Flattener { view, name, take, is_masked: self.is_masked, left: MOST_VALUES }.value(value);
        }
    }

    pub fn read_into(&self, view: View<'_>, root: Value, inputs: &mut Inputs) {
        self.read(view, root, &mut String::new(), &mut |name, value| {
            _ = inputs.insert(name.to_owned(), value.to_json())
        });
    }
}

struct Flattener<'a> {
    view: View<'a>,
    name: &'a mut String,
    take: &'a mut dyn FnMut(&str, Datum<'_>),
    is_masked: bool,
    left: usize,
}

impl Flattener<'_> {
    fn value(&mut self, value: Value) {
        let view = self.view;
        match value {
            Value::Bool(truth) => self.give(Datum::Bool(truth)),
            Value::Map(_) => {
                view.entries(value).take(MOST_VALUES).for_each(|(key, item)| self.under(key, item))
            }
            // Texts in an array are tags, each of which is there or isn't. Other items count by their positions.
            Value::Array(_) => {
                for (position, item) in view.items(value).iter().enumerate().take(MOST_VALUES) {
                    match item.kind() == Kinds::TEXT {
                        true => self.under(view.text(*item), Value::Bool(true)),
                        false => self.under(&position.to_string(), *item),
                    }
                }
            }
            _ => match (view.quantity(value), view.text(value)) {
                (Some(number), _) if !number.is_finite() => {}
                (Some(number), _) if self.is_masked => {
                    self.give(Datum::Number(to_digits(number, 2)));
                }
                (Some(number), _) => self.give(Datum::Number(number)),
                (None, _) if value.kind() != Kinds::TEXT => {}
                (None, text) if self.hides(text) => self.give(Datum::Text(&digest(text))),
                (None, text) => self.give(Datum::Text(text)),
            },
        }
    }

    fn hides(&self, text: &str) -> bool {
        self.is_masked || text.len() > LONGEST_TEXT
    }

    fn give(&mut self, value: Datum<'_>) {
        (self.take)(self.name, value);
        self.left -= 1;
    }

    fn under(&mut self, key: &str, value: Value) {
        let length = self.name.len();
        // The learner has the option's id already.
        if self.left == 0 || key == "id" && self.name == "option" {
            return;
        }
        self.name.push('.');
        if self.hides(key) {
            self.name.push_str(&digest(key))
        } else {
            self.name.push_str(key)
        }
        self.value(value);
        self.name.truncate(length);
    }
}

/// An example for the learner of the policy that these options lead to.
pub(crate) type InnerExample = (Vec<String>, Example);

impl Loaded {
    /// Its learner, unless that uses a model from a file.
    #[inline]
    pub(super) fn live_learner(&self) -> Option<&Learner> {
        self.learner.as_ref().filter(|learner| learner.fixed.is_none())
    }

    #[inline]
    pub(super) fn learns(&self) -> bool {
        self.live_learner().is_some() || !self.inner.is_empty() && self.inner.values().any(Policy::learns)
    }
}

impl Policy {
    /// Whether it, or a policy inside it, learns from outcomes.
    #[inline]
    pub(crate) fn learns(&self) -> bool {
        self.0.learns()
    }

    /// Each policy that learns, among this one and those inside it, with the ids of the options that lead to it.
    pub(crate) fn learners(&self) -> Vec<(Vec<String>, FitSettings)> {
        let owned = |path: Vec<&str>| path.into_iter().map(str::to_owned).collect();
        let all = if self.learns() { self.with_all_inner() } else { Vec::new() };
        all.into_iter()
            .filter_map(|(path, policy)| Some((owned(path), policy.0.live_learner()?.settings)))
            .collect()
    }

    /// Refuses a learner that would store what these masks hide. They may be those of another policy.
    pub(crate) fn check_learner(&self, masks: &[Path]) -> Result<(), Diagnostic> {
        let Some(learner) = self.0.live_learner() else {
            return Ok(());
        };
        match learner.sources.iter().find(|source| !source.is_masked && reads_any(&source.reads, masks)) {
            None => Ok(()),
            Some(source) => Err(Diagnostic::error(
                "masked",
                format!("`{}` would store what the served policy masks", source.name),
            )
            .at(&learner.info.span)
            .with_hint("mask the field in both policies")),
        }
    }

    /// The examples that a decision gives at each of its levels, from its attempt at position `first` on. `beliefs`
    /// has an item for each level.
    pub(crate) fn examples(
        &self,
        id: &str,
        entry: &Entry,
        beliefs: &[Option<Beliefs>],
        first: usize,
    ) -> Vec<InnerExample> {
        let session = entry.session.as_deref().filter(|name| !name.is_empty()).map(digest);
        let common = Example {
            id: id.to_owned(),
            sequence: entry.sequence,
            time: entry.time,
            session,
            ..Example::default()
        };
        let (mut policy, mut level, mut path, mut all) = (self, entry.clone(), Vec::new(), Vec::new());
        for beliefs in beliefs {
            let first = if path.is_empty() { first } else { 0 };
            let own = beliefs.iter().flat_map(|beliefs| policy.own_examples(&common, &level, beliefs, first));
            all.extend(own.map(|example| (path.clone(), example)));
            let Some((choice, inner)) = level.choice.clone().zip(level.inner()) else { break };
            let Some(inner_policy) = policy.inner(&choice) else { break };
            (policy, level) = (inner_policy, inner);
            path.push(choice);
        }
        all
    }

    fn own_examples(&self, common: &Example, entry: &Entry, beliefs: &Beliefs, first: usize) -> Vec<Example> {
        let Some(learner) = self.0.live_learner() else { return Vec::new() };
        let example = |option: &str| {
            let belief = beliefs.options.iter().find(|belief| belief.id == option);
            let mut option_inputs = belief.map(|belief| belief.inputs.clone()).unwrap_or_default();
            self.read_listed_data(option, &mut option_inputs);
            Example {
                option: option.to_owned(),
                inputs: beliefs.inputs.clone(),
                option_inputs,
                score: belief.map_or(beliefs.scores.mean, |belief| belief.score),
                scores: beliefs.scores,
                ..common.clone()
            }
        };
        let attempts = entry.all_attempts();
        if attempts.is_empty() {
            let awaits_credit = learner.settings.discount > 0.0 && common.session.is_some();
            return entry.choice.iter().filter(|_| awaits_credit).map(|choice| example(choice)).collect();
        }
        let replaces = entry.superseded.last().and_then(|earlier| earlier.reward);
        let rewarded = attempts.iter().enumerate().skip(first).filter(|(_, it)| it.reward.is_some());
        let of_attempt = |(attempt, ran): (usize, &Attempt)| Example {
            attempt,
            reward: ran.reward,
            replaces: replaces.filter(|_| attempt + 1 == attempts.len()),
            ..example(&ran.option)
        };
        rewarded.map(of_attempt).collect()
    }

    /// The journal leaves a listed option's data out of its beliefs, since the policy has it.
    fn read_listed_data(&self, id: &str, inputs: &mut Inputs) {
        let (table, constants) = (&self.0.program.option_table, &self.0.constants);
        let Some(position) = constants.symbol(id).and_then(|id| table.only_position(id)) else { return };
        let sources = self.0.learner.iter().flat_map(|learner| &learner.sources);
        for source in sources.filter(|source| source.input == Input::Option) {
            source.read_into(constants.view(), table.listed[position].record, inputs);
        }
    }
}
