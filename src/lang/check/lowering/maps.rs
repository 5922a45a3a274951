//! Rhai's map methods that take a function, as loops over the keys and the values.

use std::sync::Arc;

use super::build::Builder;
use super::library::Outcome;
use super::methods::Method;
use crate::data::schema::{Object, Type};
use crate::lang::builtins::library::Helper;
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::{Callable, Temporary};
use crate::lang::ir::Node;

impl Body<'_, '_> {
    pub(super) fn map_method(
        &mut self,
        ir: &Builder,
        name: &str,
        (map, callable): (&Node, &Callable),
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        // The function takes the key, and the value unless that is `this`. There is no index.
        if !self.takes(callable, 1) && !self.takes(callable, 2) {
            return None;
        }
        let keys = self.keep(ir.builtin("keys", [map.clone()], Type::array(Type::Text)), steps);
        let array = self.keep(ir.builtin("values", [map.clone()], Type::array(map.ty.item())), steps);
        let method = Method { ir, array, callable, index: self.counter(&ir.span) };
        let key = ir.item(&keys, method.index.value.get());
        let result = self.visit(&method, vec![key.clone()], method.index.value.get())?;
        let assemble =
            |[keys, values]: &[Temporary; 2], ty| ir.helper(Helper::MapOf, [keys.get(), values.get()], ty);
        if name == "map" {
            let ty = Type::Object(Arc::new(Object { rest: Some(result.ty.clone()), ..Object::default() }));
            let results = self.collection(ir, &result.ty, steps);
            steps.push(method.for_all(ir.push(&results, result)));
            return Some(Outcome {
                result: assemble(&[keys, results], ty.bounded()),
                receiver: Some(map.clone()),
            });
        }
        let [passed, failed] =
            [(); 2].map(|()| [&key, &method.item()].map(|it| self.collection(ir, &it.ty, steps)));
        let add_to = |[keys, values]: &[Temporary; 2]| {
            ir.statements(vec![ir.push(keys, key.clone()), ir.push(values, method.item())])
        };
        steps.push(method.for_all(ir.choose(ir.is_true(result), add_to(&passed), add_to(&failed))));
        let part = map.ty.join(&Type::Object(Arc::default()));
        let [passed, failed] = [passed, failed].map(|entries| assemble(&entries, part.clone()));
        let (result, receiver) = match name {
            "filter" => (passed, map.clone()),
            "retain" => (failed, passed),
            _ => (passed, failed),
        };
        Some(Outcome { result, receiver: Some(receiver) })
    }
}
