//! Finds code that can't affect a decision: a rule that never fires, a force that always loses, and a feature that
//! nothing reads. Whatever can't be proved gets no warning.
//!
//! `conditions` turns the IR's conditions into the formulas of `logic`, which decides whether they can be true.

mod conditions;
mod forces;
mod logic;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use self::conditions::Conditions;
use self::logic::Formula;
use super::ir::{Checked, Node, Op};
use super::program::Program;
use super::runtime::Reads;
use super::syntax::{Declaration, Kind, Module, Stage};
use crate::data::schema::Schema;
use crate::data::value::Constants;
use crate::diagnostic::{Diagnostic, Span};

/// A policy in one of its profiles.
pub(crate) struct Variant<'a> {
    pub program: &'a Program,
    pub constants: &'a Arc<Constants>,
    pub state: &'a Schema,
    /// The paths of the params that may have other values than they do here, such as those that are tuned.
    pub variable_params: Vec<Vec<&'a str>>,
    /// What the policy file reads, under `learn`.
    pub other_reads: Option<&'a Reads>,
}

/// A place that was examined, with a warning if the code there is dead.
type Verdict = (Span, Option<Diagnostic>);

/// Warns of the code that is dead in every variant that has it. Unless `are_all_profiles`, a feature may be read by
/// one that is left out.
pub(crate) fn dead_code(variants: &[Variant<'_>], are_all_profiles: bool) -> Vec<Diagnostic> {
    let mut warnings = HashMap::new();
    for variant in variants {
        let mut verdicts = super::with_stack(|| dead_rules(variant));
        if are_all_profiles {
            verdicts.extend(unused_features(variant));
        }
        for (span, warning) in verdicts {
            let is_dead = warning.is_some();
            let place = (span.source().name.clone(), span.range());
            warnings.entry(place).or_insert(warning).take_if(|_| !is_dead);
        }
    }
    warnings.into_values().flatten().collect()
}

fn dead_rules(variant: &Variant<'_>) -> Vec<Verdict> {
    let module = &variant.program.shared.module;
    let of_stage = |stage| {
        let all = variant.program.checked.iter().map(|it| (&module.declarations[it.index], it));
        all.filter(move |(written, _)| written.stage == stage)
    };
    let mut conditions = Conditions::new(variant);
    of_stage(Stage::Const).for_each(|(written, checked)| conditions.add_constant(written, checked));
    of_stage(Stage::Feature).for_each(|(written, checked)| conditions.add_feature(written, checked));

    let (mut verdicts, mut effects) = (Vec::new(), forces::Effects::default());
    for (written, checked) in of_stage(Stage::Rule).chain(of_stage(Stage::Review)) {
        conditions.enter(checked);
        let clauses: Vec<_> = clauses(checked).iter().map(|it| (conditions.formula(it), &it.span)).collect();
        let condition = conditions.logic.all(clauses.iter().map(|(formula, _)| *formula));
        let can_fire = conditions.logic.is_possible(&[condition]);
        verdicts.push((
            written.name.span.clone(),
            (!can_fire).then(|| never_fires(written, &clauses, &conditions)),
        ));
        if can_fire {
            effects.add(written, checked, condition, &mut conditions);
        }
    }
    verdicts.extend(effects.beaten_forces(&mut conditions));
    verdicts
}

/// The operands of the `&&` that is the rule's condition.
fn clauses(rule: &Checked) -> &[Node] {
    match &rule.condition {
        Some(Node { op: Op::And, args, .. }) => args,
        condition => condition.as_slice(),
    }
}

/// Blames one clause or two, if they are enough to keep the rule from firing.
fn never_fires(rule: &Declaration, clauses: &[(Formula, &Span)], conditions: &Conditions<'_>) -> Diagnostic {
    const MAX_CLAUSES: usize = 20;
    let (logic, clauses) = (&conditions.logic, &clauses[..clauses.len().min(MAX_CLAUSES)]);
    let alone = clauses.iter().find(|(clause, _)| !logic.is_possible(&[*clause]));
    let mut pairs = clauses
        .iter()
        .enumerate()
        .flat_map(|(at, it)| clauses[..at].iter().map(move |earlier| (earlier, it)));
    let hint = if let Some((_, span)) = alone {
        format!("`{}` is false for every state that the schema allows", span.quote())
    } else if let Some((first, second)) =
        pairs.find(|(first, second)| !logic.is_possible(&[first.0, second.0]))
    {
        format!("`{}` and `{}` can't both be true", first.1.quote(), second.1.quote())
    } else {
        "the parts of its condition can't all be true".to_owned()
    };
    let message = format!("{} `{}` can never fire", rule.stage.keyword(), rule.name.text);
    Diagnostic::warning("never-fires", message).at(&rule.name.span).with_hint(hint)
}

fn unused_features(variant: &Variant<'_>) -> Vec<Verdict> {
    let module = &variant.program.shared.module;
    let paths = variant.other_reads.into_iter().chain([&variant.program.reads]).flat_map(|it| &it.paths);
    let mut read = features_in_functions(module);
    read.extend(paths.filter(|path| path[0] == "features").filter_map(|path| Some(path.get(1)?.as_str())));
    let features = module.declarations.iter().filter(|it| it.stage == Stage::Feature);
    let verdict = |Declaration { name, .. }: &Declaration| {
        let warning = (!read.contains(name.text.as_str())).then(|| {
            Diagnostic::warning("unused-feature", format!("nothing reads `features.{}`", name.text))
                .at(&name.span)
                .with_hint("remove it, or make it an `output` to see its value in each decision")
        });
        (name.span.clone(), warning)
    };
    // A plugin may offer more features than one policy needs.
    let is_from_plugin = |feature: &Declaration| {
        let mut sources = module.natives.iter().filter_map(|(_, source)| source.as_ref());
        sources.any(|source| Arc::ptr_eq(source, feature.name.span.source()))
    };
    features.filter(|it| !is_from_plugin(it)).map(verdict).collect()
}

/// A function that nothing calls has no recorded reads, but it would be refused without its features.
fn features_in_functions(module: &Module) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for function in &module.functions {
        function.body.walk(&mut |expr| {
            if let Kind::Access { base, key, .. } = &expr.kind
                && matches!(&base.kind, Kind::Name(name) if name == "features")
            {
                names.extend(key.text());
            }
        });
    }
    names
}
