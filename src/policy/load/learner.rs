//! Checks the `learn` key against the state's type and the rules, and reads a model's file.

use std::sync::Arc;

use super::definition::Definition;
use crate::data::document::{Layers, Node, Part, Path};
use crate::data::schema::Type;
use crate::data::time::parse_duration;
use crate::data::value::View;
use crate::diagnostic::{Diagnostic, Error, abridge, suggest};
use crate::lang::Program;
use crate::lang::runtime::{DeclarationInfo, Input, Reads, Vetoes, slot};
use crate::policy::config::learn::{self, Learn};
use crate::policy::learner::{InputSource, Learner};
use crate::policy::learning::{FitSettings, HalfLife, ModelFile};
use crate::policy::{Policy, reads_any};

const DEFAULT_WINDOW: usize = 20_000;

/// What the entries of `from` are looked up in.
pub(super) struct Scope<'a> {
    pub state: &'a Type,
    pub program: &'a Program,
    pub constants: View<'a>,
    pub masks: &'a [Path],
}

impl Definition {
    pub(super) fn learner(
        &mut self,
        learn: Learn,
        layers: &Layers,
        scope: &Scope<'_>,
    ) -> Result<Learner, Error> {
        check_other_keys(layers)?;
        let (place, mut sources, mut mistakes) =
            (|key: &str| layers.at(&["learn", key]), Vec::new(), Vec::new());
        for (name, written) in learn.from.iter().flatten().zip(place("from").items()) {
            match scope.source(name, &written) {
                Ok(source) if sources.iter().any(|known: &InputSource| known.name == source.name) => {}
                Ok(source) => sources.push(source),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        Error::unless_empty(mistakes)?;
        if sources.iter().all(|source| source.input != Input::Option) {
            sources.push(scope.source("option", &place("from"))?);
        }
        let half_life = match learn.half_life {
            None => None,
            Some(learn::HalfLife::Outcomes(count)) => Some(HalfLife::Outcomes(count)),
            Some(learn::HalfLife::Duration(text)) => {
                let positive =
                    |seconds: f64| (seconds > 0.0).then_some(seconds).ok_or("it must be over 0".to_owned());
                let seconds = parse_duration(&text).and_then(positive);
                Some(HalfLife::Seconds(seconds.map_err(|cause| place("half_life").error("schema", cause))?))
            }
        };
        let read_model = |file: String| {
            let document =
                self.files.document(&self.resolve(&file)).map_err(|it| place("model").annotate(it))?;
            ModelFile::read(&document, self.name()).map(Arc::new)
        };
        let span = layers.at(&["learn"]).span(Part::Key);
        let mut reads = Reads::default();
        sources.iter().for_each(|source| reads.extend(&source.reads));
        Ok(Learner {
            fixed: learn.model.map(read_model).transpose()?,
            settings: FitSettings {
                window: learn.window.unwrap_or(DEFAULT_WINDOW),
                half_life,
                discount: learn.discount.unwrap_or(0.0),
            },
            exploration: learn.exploration.unwrap_or(1.0) as f32,
            info: DeclarationInfo {
                keyword: "step",
                name: "learned".to_owned(),
                description: String::new(),
                source: span.clone(),
                span,
                is_per_option: true,
                reads,
                vetoes: Vetoes::default(),
            },
            sources,
        })
    }
}

fn check_other_keys(layers: &Layers) -> Result<(), Diagnostic> {
    if layers.json["select"] == "first" {
        let message = "`select: first` ignores scores, so what is learned would change nothing";
        return Err(layers.at(&["select"]).error("schema", message));
    }
    match ["ucb", "thompson"].into_iter().find(|kind| !layers.json["explore"][kind].is_null()) {
        None => Ok(()),
        Some(kind) => Err(layers
            .at(&["explore", kind])
            .error("schema", format!("`{kind}` ignores scores, so what is learned would change nothing"))
            .with_hint("`learn` explores by itself")),
    }
}

impl Scope<'_> {
    fn source(&self, name: &str, written: &Node) -> Result<InputSource, Diagnostic> {
        let path: Vec<String> = name.split('.').map(str::to_owned).collect();
        let unknown = |owner: &str, key: &str, known: Vec<&str>| {
            let mistake = written.error("unknown-field", format!("`{owner}` has no `{}`", abridge(key)));
            mistake.with_optional_hint(suggest(key, known))
        };
        let extensions = &self.program.extensions;
        let (input, keys, reads) = match (path[0].as_str(), &path[1..]) {
            ("state", keys) => {
                (1..path.len()).try_fold(self.state, |ty, depth| match ty.present() {
                    Type::Dynamic => Ok(ty),
                    Type::Object(map) => (map.fields.get(path[depth].as_str()).or(map.rest.as_ref()))
                        .ok_or_else(|| {
                            unknown(&path[..depth].join("."), &path[depth], map.names().collect())
                        }),
                    _ => Err(unknown(&path[..depth].join("."), &path[depth], Vec::new())),
                })?;
                let reads = Reads { paths: [path.clone()].into() };
                if reads_any(&reads, self.masks) {
                    let message = format!(
                        "the journal keeps what is learned from, and `{name}` is masked or has a masked part"
                    );
                    let hint = "name a feature that gives only what matters of it, such as its length";
                    return Err(written.error("masked", message).with_hint(hint));
                }
                (Input::Slot(slot::STATE), keys, reads)
            }
            ("option", keys) => {
                let table = &self.program.option_table;
                let known = Vec::from_iter(
                    self.constants.items(table.keys).iter().map(|it| self.constants.text(*it)),
                );
                if let Some(key) =
                    keys.first().filter(|key| !table.keeps_other_keys && !known.contains(&key.as_str()))
                {
                    return Err(unknown("option", key, known));
                }
                (Input::Option, keys, Reads::of(extensions.offers.iter().map(|offer| &offer.info)))
            }
            (kind @ ("features" | "counters"), [wanted]) => {
                let shared = extensions.features.iter().map(|(slot, it)| (Input::Slot(*slot), &it.info));
                let own =
                    extensions.option_features.iter().map(|(row, it)| (Input::OptionFeature(*row), &it.info));
                let all = shared.chain(own).filter(|(_, info)| kind.strip_suffix('s') == Some(info.keyword));
                let (input, info) =
                    (all.clone().find(|(_, info)| info.name == *wanted)).ok_or_else(|| {
                        unknown(kind, wanted, all.map(|(_, info)| info.name.as_str()).collect())
                    })?;
                // A counter's value says nothing of its key, and a replay has the value.
                let mut reads = if kind == "features" { info.reads.clone() } else { Reads::default() };
                reads.paths.insert(path.clone());
                (input, &[][..], reads)
            }
            _ => {
                let hint = "write `state.FIELD`, `features.NAME`, `counters.NAME` or `option.FIELD`";
                return Err(written
                    .error("unknown-name", format!("`{}` isn't an input", abridge(name)))
                    .with_hint(hint));
            }
        };
        let is_masked = reads_any(&reads, self.masks);
        Ok(InputSource { name: name.to_owned(), input, keys: keys.to_vec(), reads, is_masked })
    }
}

impl Policy {
    /// Refuses a learner that would never see a reward. An inner policy may have that of a policy around it.
    pub(super) fn check_has_rewards(&self) -> Result<(), Diagnostic> {
        if !self.0.program.extensions.rewards.is_empty() {
            return Ok(());
        }
        if let Some(learner) = self.0.live_learner() {
            return Err(Diagnostic::error(
                "no-reward",
                "the policy learns, but its rules declare no `reward`",
            )
            .at(&learner.info.span)
            .with_hint(
                "say what an outcome is worth, as in `reward right = if outcome.correct { 1 } else { 0 };`. An inner policy may rely on the reward of one around it, and is then checked through that one",
            ));
        }
        self.0.inner.values().try_for_each(Self::check_has_rewards)
    }
}
