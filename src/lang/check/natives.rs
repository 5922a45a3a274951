//! Calls of native code, whose inputs have the types that its plugin declared.

use std::sync::Arc;

use super::body::Body;
use crate::data::schema::Type;
use crate::diagnostic::count;
use crate::lang::ir::resolve::site;
use crate::lang::ir::{Node, Op};
use crate::lang::syntax::Expr;
use crate::lang::syntax::natives::Callback;

impl Body<'_, '_> {
    pub fn native(&mut self, callback: Callback, call: &Expr, arguments: &[Expr]) -> Node {
        let (native, first_new) = (Arc::clone(&callback.native), self.pass.diagnostics.len());
        let nodes = self.exprs(arguments);
        if nodes.len() != native.inputs.len() {
            let names: Vec<&str> = native.inputs.iter().map(|(name, _)| name.as_str()).collect();
            let message = format!("`{}` takes {}", native.name, count(names.len(), "argument"));
            return self.fail(
                "unknown-function",
                message,
                &call.span,
                Some(format!("write `{}({})`", native.name, names.join(", "))),
            );
        }
        for (node, (_, wanted)) in nodes.iter().zip(&native.inputs) {
            let is_absent = wanted.is_optional && node.ty == Type::Unit;
            let item = node.ty.item();
            if !is_absent
                && self.need(node, wanted.outer())
                && wanted.is_list
                && (matches!(item, Type::Optional(_)) || !item.kinds().overlaps(wanted.kinds))
            {
                let message =
                    format!("the items of `{}` are {item}, not {}", node.span.quote(), wanted.kinds);
                self.fail("type", message, &node.span, None);
            }
        }
        let note = format!("the {native:?} reads this; the policy names it at {}", native.entry);
        let found = self.pass.diagnostics.split_off(first_new);
        self.pass.diagnostics.extend(found.into_iter().map(|error| error.with_note(&note)));
        self.pass.vetoes.computed |= native.vetoes;
        let ty = if callback.is_condition {
            Type::Bool
        } else {
            native.gives.map_or(Type::Unit, |gives| gives.ty())
        };
        Node::new(Op::Native(callback, Arc::new(site(call, &call.children()))), nodes, ty, &call.span)
    }
}
