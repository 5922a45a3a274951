//! Builds a policy from its definition.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::sync::{Arc, OnceLock};

use super::definition::{Definition, Overrides};
use super::learner::Scope;
use super::params::Params;
use super::parts::{Mistakes, Parts};
use crate::data::document::{Layers, Part, Path};
use crate::data::schema::{MaskedReader, Nullable, Schema, Type, Unions};
use crate::data::value::{Arena, Constants, Heaps, Value};
use crate::diagnostic::{Diagnostic, Error, in_order, suggest};
use crate::lang::runtime::{EvalState, Frame, HISTORY_FIELDS, Reads};
use crate::lang::{self, Environment, Program};
use crate::policy::config::explore::Explore;
use crate::policy::config::file::{Combine, Weight};
use crate::policy::config::journal::EXPLORE_VIEW;
use crate::policy::config::tunable;
use crate::policy::history::Layout;
use crate::policy::pipeline::actions::GRAPH_FIELDS;
use crate::policy::{ListedOption, Loaded, Policy};

impl Definition {
    pub fn build(&mut self, overrides: &Overrides) -> Result<Policy, Error> {
        let policy = self.build_alone(overrides)?;
        let policy = self.add_inner_policies(policy)?;
        policy.check_has_rewards()?;
        Ok(policy)
    }

    /// Builds the policy without those that its options ask.
    pub(super) fn build_alone(&mut self, overrides: &Overrides) -> Result<Policy, Error> {
        if self.format() > 1 {
            return self.assemble(overrides, Unions::Typed, Vec::new());
        }
        // A policy of format 1 that loads with dynamic unions keeps them, and what their types show is only a warning.
        let dynamic = self.build_format_1(overrides, Unions::Dynamic);
        if dynamic.as_ref().is_ok_and(|policy| {
            let Loaded { state, outcome, observation, .. } = &*policy.0;
            ![state].into_iter().chain(outcome).chain(observation).any(Schema::has_dynamic_unions)
        }) {
            return dynamic;
        }
        match (dynamic, self.build_format_1(overrides, Unions::Typed)) {
            (Ok(mut policy), Err(error)) => {
                let warnings =
                    error.diagnostics().iter().map(|it| it.clone().error_only_from(2).under_format(1));
                if let Some(loaded) = Arc::get_mut(&mut policy.0) {
                    loaded.program.remarks.extend(warnings);
                }
                Ok(policy)
            }
            (Err(_), typed) => typed,
            (dynamic, Ok(_)) => dynamic,
        }
    }

    fn build_format_1(&mut self, overrides: &Overrides, unions: Unions) -> Result<Policy, Error> {
        let error = match self.assemble(overrides, unions, Vec::new()) {
            Err(error) if error.diagnostics().iter().any(|it| it.code() == "optional") => error,
            built => return built,
        };
        // A policy of format 1 may use a `nullable` field unguarded, and then keeps refusing null for it.
        let warning = |unguarded: &Diagnostic| {
            unguarded.clone().error_only_from(2).with_note(
                "until every use is guarded, the schemas' `nullable` is ignored, and null is refused",
            )
        };
        let warnings = error.diagnostics().iter().map(warning).collect();
        self.nullable = Nullable::Ignored;
        let built = self.assemble(overrides, unions, warnings);
        self.nullable = Nullable::AllowsNull;
        built.map_err(|_| error)
    }

    fn assemble(
        &mut self,
        overrides: &Overrides,
        unions: Unions,
        warnings: Vec<Diagnostic>,
    ) -> Result<Policy, Error> {
        let (mut mistakes, file) = (Mistakes::default(), Arc::clone(&self.file));
        let parts = self.parts(overrides, unions, &mut mistakes)?;
        let natives = mistakes.keep(self.natives(overrides));
        let (Some(mut parts), Some(natives)) = (parts, natives) else { return Err(mistakes.0.into()) };
        let Parts { layers, settings, state, outcome, params, constants, .. } = &mut parts;

        let journal_config = &file.journal_config;
        let mut masks = journal_config.journal.masks();
        let is_known = |mask: &&Path| state.masked_reader(std::slice::from_ref(mask)).is_ok();
        masks.extend(overrides.outer_masks.iter().filter(is_known).cloned());
        let past_state = state.masked_reader(&masks).map_err(|position| {
            let place = self.root.descendant(&["journal", "mask"]).child(position);
            place
                .error("unknown-field", "the state has no field here")
                .with_hint("a mask names a field; `*` stands for every item of an array")
        })?;
        let past_outcome =
            outcome.as_ref().and_then(|schema| schema.masked_reader(&[]).ok()).unwrap_or(MaskedReader::ANY);
        let (mut views, entry_keys) = (journal_config.views(), constants.keys(HISTORY_FIELDS));
        let explore = (settings.explore.take())
            .filter(|it| mistakes.keep(it.check(layers, &journal_config.journal, &state.ty)).is_some());
        views.extend(explore.as_ref().and_then(Explore::view));
        let tunables = mistakes.keep(tunable::tunables(
            &file.tune,
            &self.root.child("tune"),
            params.json(),
            &params.schema.ty,
        ));
        let graph_keys = constants.keys(GRAPH_FIELDS);
        let constants = Arc::new(std::mem::take(constants));
        let environment = Environment {
            past_state: past_state.ty(),
            outcome: past_outcome.ty(),
            backend: overrides.backend,
            ..parts.environment(&file, &views, &natives)
        };
        let (state_fields, mut constants) = (environment.state_fields(), constants);
        let loaded = lang::load(&parts.sources, &environment, &mut constants);
        let Parts {
            profile, layers, settings, origins, state, outcome, observation, params, options, ..
        } = parts;
        let on_error = mistakes.keep(fallback(settings.on_error, &options.values, &layers));
        let Some(mut program) = mistakes.keep(loaded) else {
            mistakes.0.extend(options.causes_of(&mistakes.0));
            return Err(mistakes.0.into());
        };
        program.remarks.extend(options.warnings());
        for (key, schema) in
            [("state", Some(&state)), ("outcome", outcome.as_ref()), ("observation", observation.as_ref())]
        {
            if let Some((schema, origin)) = schema.zip(origins.get(key)) {
                program.remarks.extend(schema.near_unions(key, origin, |path| program.reads.overlaps(path)));
            }
        }
        for found in
            warnings.into_iter().chain(self.whole_api(&state)).map(|it| it.under_format(self.format()))
        {
            if found.is_error() { &mut mistakes.0 } else { &mut program.remarks }.push(found);
        }
        let weights =
            weights(settings.weights.unwrap_or_default(), &layers, &params, &constants, &mut program);
        let mut weights = mistakes.keep(weights).unwrap_or_default();
        mistakes.keep(requirements(&program, &constants));
        let scope = Scope { state: &state.ty, program: &program, constants: constants.view(), masks: &masks };
        let learn = settings.learn.filter(|_| !overrides.is_baseline);
        let learner = learn.and_then(|learn| mistakes.keep(self.learner(learn, &layers, &scope)));
        mistakes.0.extend(journal_config.check(&self.root, &program.extensions, program.option_table.open));
        Error::unless_empty(mistakes.0)?;
        match overrides.disabled {
            Some(scorer) if scorer < weights.len() => weights[scorer] = 0.0,
            Some(actor) => program.disable(actor - weights.len()),
            None => {}
        }
        let combine = settings.combine.unwrap_or(Combine::Sum);
        let learned_from = learner.as_ref().map(|it| it.sources.iter().map(|source| source.input).collect());
        program.compile(
            &weights,
            combine == Combine::Product,
            learned_from,
            overrides.backend,
            &mut constants,
        );
        let extensions = &program.extensions;
        let rewards = extensions.rewards.iter().chain(&extensions.measures).map(|it| &it.info);
        let mut reads = [
            extensions.decision_reads(),
            Reads::of(rewards),
            Reads::of(extensions.alerts.iter().map(|it| &it.info)),
        ];
        learner.iter().for_each(|learner| reads[0].extend(&learner.info.reads));
        if explore.as_ref().is_some_and(Explore::learns) {
            reads[0].paths.insert(["history", EXPLORE_VIEW].map(str::to_owned).into());
        }
        for view in &mut views {
            view.default = view
                .field
                .as_ref()
                .and_then(|field| state.default_at(field, constants.view()))
                .map(|it| it.to_string());
            view.is_read = reads.each_ref().map(|reads| reads.overlaps(&["history", &view.name]));
        }
        let layout = Layout {
            keys: entry_keys,
            state: past_state,
            outcome: past_outcome,
            option_table: Arc::clone(&program.option_table),
            has_offers: !extensions.offers.is_empty(),
            constants: Arc::clone(&constants),
        };

        let ids =
            program.option_table.listed.iter().map(|option| constants.view().text(option.id).to_owned());
        let listed = ids.zip(options.data).map(|(id, data)| ListedOption { id, data }).collect();
        let mut fingerprint = foldhash::quality::FixedState::default().build_hasher();
        fingerprint.write(state.json().to_string().as_bytes());
        fingerprint.write_u8(state.has_dynamic_unions().into());
        let policy = Policy(Arc::new(Loaded {
            definition: Definition {
                files: self.files.snapshot(),
                nullable: Nullable::AllowsNull,
                ..self.clone()
            },
            live_files: self.files.clone(),
            outcome,
            observation,
            graph_keys,
            views,
            layout,
            reads,
            overrides: overrides.clone(),
            name: self.name().to_owned(),
            profile,
            constants,
            state,
            state_fields,
            state_fingerprint: fingerprint.finish(),
            params,
            listed,
            named_files: options.named_files,
            inner: BTreeMap::new(),
            inner_views: Vec::new(),
            keeps_state_json: false,
            json_pieces: OnceLock::new(),
            program,
            weights,
            combine,
            select: settings.select.unwrap_or_default(),
            top: settings.top,
            on_error: on_error.flatten(),
            explore,
            learner,
            tunables: tunables.unwrap_or_default(),
            memory_counters: Arc::default(),
        }));
        policy.check_counters(&journal_config.journal.masks())?;
        Ok(policy)
    }

    /// Builds the requested profile, or else every profile. Returns the policies and their warnings and notes.
    pub fn check(&mut self, overrides: &Overrides) -> Result<(Vec<Policy>, Vec<Diagnostic>), Error> {
        let variants =
            if overrides.profile.is_some() { vec![overrides.profile.clone()] } else { self.variants() };
        let (mut policies, mut mistakes) = (Vec::new(), Vec::<Diagnostic>::new());
        for profile in variants {
            let built = self.build(&Overrides { profile: profile.clone(), ..overrides.clone() });
            match built.and_then(|policy| policy.baseline().map(|_| policy)) {
                Ok(policy) => policies.push(policy),
                Err(error) => mistakes.extend(error.into_iter().map(|mistake| match &profile {
                    Some(name) => mistake.with_note(format!("in the profile `{name}`")),
                    None => mistake,
                })),
            }
        }
        Error::unless_empty(mistakes)?;
        // A param that only one profile's rules read is still in use.
        let mut reads = Reads::default();
        policies.iter().for_each(|policy| reads.extend(&policy.0.program.reads));
        let remarks =
            |policy: &Policy| [policy.0.program.remarks.clone(), policy.0.params.remarks(&reads)].concat();
        let inner = policies.iter().flat_map(|policy| policy.with_all_inner().into_iter().skip(1));
        // An inner policy is built in one profile only, which can't show that a param is unused.
        let inner = inner.flat_map(|(_, inner)| inner.0.program.remarks.clone());
        let dead_code = super::dead_code::warnings(&policies, self.variants().len());
        let remarks = in_order(policies.iter().flat_map(remarks).chain(inner).chain(dead_code).collect());
        Ok((policies, remarks))
    }

    /// Reports a state schema that is an OpenAPI document, since JSON Schema ignores all of its keys.
    fn whole_api(&self, state: &Schema) -> Option<Diagnostic> {
        let is_api = ["openapi", "swagger"].iter().any(|key| state.json().get(key).is_some());
        (is_api && state.ty == Type::Dynamic).then(|| {
            Diagnostic::error_from(2, "schema", "this is a whole OpenAPI document, so it accepts any state")
                .at(&self.root.child("state").span(Part::Value))
                .with_hint("name one of its schemas, as in `api.yaml#/components/schemas/NAME`")
        })
    }
}

/// Returns the position of the `on_error` option among the listed options.
fn fallback(
    on_error: Option<String>,
    listed: &[(String, Value)],
    layers: &Layers,
) -> Result<Option<usize>, Diagnostic> {
    let Some(id) = on_error else { return Ok(None) };
    listed.iter().position(|(known, _)| *known == id).map(Some).ok_or_else(|| {
        let hint = suggest(&id, listed.iter().map(|(id, _)| id.as_str()));
        layers
            .at(&["on_error"])
            .error("unknown-option", format!("`{id}` isn't a listed option"))
            .with_optional_hint(hint)
    })
}

/// Returns each scorer's weight, and marks the params that supply weights as read.
fn weights(
    written: BTreeMap<String, Weight>,
    layers: &Layers,
    params: &Params,
    constants: &Constants,
    program: &mut Program,
) -> Result<Vec<f64>, Error> {
    let scorers: Vec<&str> =
        program.extensions.scorers.iter().map(|scorer| scorer.info.name.as_str()).collect();
    let (mut weights, mut mistakes) = (vec![1.0; scorers.len()], Vec::new());
    for (name, weight) in written {
        let place = layers.at(&["weights", &name]);
        let Some(position) = scorers.iter().position(|scorer| *scorer == name) else {
            let mistake = Diagnostic::error("unknown-scorer", format!("there is no scorer `{name}`"));
            mistakes.push(
                mistake
                    .at(&place.span(Part::Key))
                    .with_optional_hint(suggest(&name, scorers.iter().copied())),
            );
            continue;
        };
        match weight {
            Weight::Number(number) => weights[position] = number,
            Weight::Param(path) => match params.number(&path, constants) {
                Ok((number, steps)) => {
                    weights[position] = number;
                    program.reads.paths.insert([vec!["params".to_owned()], steps].concat());
                }
                Err((message, hint)) => {
                    mistakes.push(place.error("unknown-param", message).with_optional_hint(hint))
                }
            },
        }
    }
    Error::unless_empty(mistakes).map(|()| weights)
}

/// Checks the params against each `require` declaration.
fn requirements(program: &Program, constants: &Arc<Constants>) -> Result<(), Error> {
    let (mut arena, mut eval) = (Arena::default(), EvalState::default());
    let unmet = program.extensions.requires.iter().filter_map(|requirement| {
        let info = &requirement.info;
        arena.reset();
        let mut frame = Frame::at_load(Heaps { constants, borrowed: &[], arena: &mut arena }, &mut eval);
        match requirement.holds(&mut frame) {
            Ok(true) => None,
            Ok(false) => Some(
                Diagnostic::error(
                    "require",
                    format!("the params don't meet the requirement `{}`", info.name),
                )
                .at(&info.span)
                .with_note(format!(
                    "this is false: {}",
                    requirement.code.trace(&mut frame).unwrap_or_default()
                ))
                .with_optional_hint(Some(info.description.clone()).filter(|text| !text.is_empty())),
            ),
            Err(fault) => Some(info.annotate(fault)),
        }
    });
    Error::unless_empty(unmet.collect())
}
