//! Checks the arguments of the built-ins that read graphs, and of the effects that change them.

use super::body::Body;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::diagnostic::{Span, suggest};
use crate::lang::builtins::{Builtin, graph_part};
use crate::lang::ir::Node;
use crate::lang::runtime::Edit;
use crate::lang::syntax::{Expr, Name, Stage};

/// The type of the global `graph`. Its nodes and edges are accessible only through built-ins.
pub(super) fn stored_graph_type() -> Type {
    Type::record([("new_period", Type::Bool), ("observations", Type::Int), ("time", Type::Float.optional())])
}

impl Body<'_, '_> {
    /// Checks a built-in's graph and node type arguments. Returns false if the first argument is not a graph.
    pub fn graph_arguments(&mut self, builtin: &Builtin, arguments: &[Node]) -> bool {
        let ([("graph", _), others @ ..], [graph, given @ ..]) = (builtin.parameters, arguments) else {
            return true;
        };
        if let Type::Object(map) = graph.ty.present()
            && map.rest.is_none()
            && *graph.ty.present() != stored_graph_type()
            && !["nodes", "edges"].iter().all(|list| map.fields.contains_key(*list))
        {
            let hint = "give the field `format: graph` in its schema".to_owned();
            self.fail("type", format!("`{}` isn't a graph", graph.span.quote()), &graph.span, Some(hint));
            return false;
        }
        if let ([("type", _)], [wanted], Type::Object(node)) = (others, given, graph_part(&graph.ty, "nodes"))
            && let (Some(Type::Enum(known)), Type::Enum(words)) =
                (node.fields.get("type").map(Type::present), &wanted.ty)
            && let Some(word) =
                words.words.first().filter(|_| known.declared && known.words.is_disjoint(&words.words))
        {
            let hint = suggest(word, known.words.iter().map(|word| &**word));
            self.fail("unknown-value", format!("no node can have the type \"{word}\""), &wanted.span, hint);
        }
        true
    }

    /// Actions, and alerts and invariants that read `graph`, run after an observation. This checks that the
    /// policy takes observations, and that such an alert or invariant doesn't also use a decision.
    pub fn check_graph_declaration(&mut self, name: &Span) {
        let reads = |root: &str| self.pass.reads.overlaps(&[root]);
        let is_about_graph = self.stage == Some(Stage::Action)
            || matches!(self.stage, Some(Stage::Alert | Stage::Invariant)) && reads("graph");
        let (message, hint) = if !is_about_graph {
            return;
        } else if self.checker.env.observation.is_none() {
            ("this policy takes no observations", "give their schema under `observation` in the policy file")
        } else if self.stage == Some(Stage::Invariant) {
            if !["state", "features", "counters", "history", "decision", "ranking"].into_iter().any(reads) {
                return;
            }
            ("an invariant about the graph has no decision to read", "make two invariants of it")
        } else if self.pass.changes_rollback
            || ["state", "features", "counters", "history", "decision", "outcome", "rolled_back"]
                .into_iter()
                .any(reads)
        {
            ("an alert about the graph has no decision to read, or to roll back", "make two alerts of it")
        } else {
            return;
        };
        self.fail("out-of-reach", message.to_owned(), name, Some(hint.to_owned()));
    }

    pub fn edit(&mut self, edit: Edit, call: &Expr, name: &Name, arguments: &[Node]) {
        let (parameters, details) = (edit.parameters(), edit.details());
        if !(parameters.len()..=parameters.len() + usize::from(!details.is_empty()))
            .contains(&arguments.len())
        {
            let names: Vec<&str> = parameters.iter().map(|(name, _)| *name).collect();
            let more = if details.is_empty() { "" } else { ", perhaps with a map of details last" };
            let hint = format!("write `{}({})`{more}", name.text, names.join(", "));
            self.fail(
                "effect",
                format!("`{}` doesn't take these arguments", name.text),
                &call.span,
                Some(hint),
            );
            return;
        }
        let needs = parameters.iter().map(|(_, kinds)| *kinds).chain([Kinds::MAP]);
        for (argument, needs) in arguments.iter().zip(needs) {
            self.need(argument, needs);
        }
        let Some((given, Type::Object(map))) =
            arguments.get(parameters.len()).map(|it| (it, it.ty.present()))
        else {
            return;
        };
        for (key, ty) in &map.fields {
            match details.iter().find(|(known, _)| *known == &**key) {
                Some((_, needs)) if ty.present().kinds().overlaps(*needs) => {}
                Some((_, needs)) => {
                    drop(self.fail("type", format!("`{key}` is {ty}, not {needs}"), &given.span, None))
                }
                None => {
                    let hint = suggest(key, details.iter().map(|(known, _)| *known));
                    self.fail(
                        "unknown-field",
                        format!("`{}` takes no `{key}`", name.text),
                        &given.span,
                        hint,
                    );
                }
            }
        }
    }
}
