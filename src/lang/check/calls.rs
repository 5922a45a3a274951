//! Calls of the policy's functions, of methods that take closures, and of Rhai's library.

use std::sync::Arc;

use super::body::{Body, Opaque};
use super::operators::stored;
use crate::data::schema::Type;
use crate::data::value::Kinds;
use crate::diagnostic::{Span, closest, count};
use crate::lang::ir::resolve::{self, Callee};
use crate::lang::ir::{Node, Op};
use crate::lang::ops::each::Each;
use crate::lang::runtime::Effect;
use crate::lang::syntax::{Expr, Kind, Name, Style, Variable};
use crate::lang::{builtins, interpret};

impl Body<'_, '_> {
    pub fn call(&mut self, expr: &Expr, name: &Name, arguments: &[Expr], style: Style) -> Node {
        match (resolve::callee(self.checker.module, name, arguments, style), arguments) {
            (Callee::Function(function), _) => {
                let arguments = self.exprs(arguments);
                self.inline(function, arguments, &expr.span)
            }
            (Callee::Native(callback), _) => self.native(callback, expr, arguments),
            (Callee::Effect(effect), _) => self.effect(effect, expr, name, arguments),
            (
                Callee::Each(each),
                [array, Expr { kind: Kind::Closure { parameters, body }, .. }, initial @ ..],
            ) => self.each(each, expr, (array, initial.first()), (parameters, body)),
            _ => self.foreign_call(expr, name, arguments, style),
        }
    }

    fn inline(&mut self, index: usize, arguments: Vec<Node>, span: &Span) -> Node {
        let function = &self.checker.module.functions[index];
        self.checker.called.insert(index);
        if let Some((_, outer)) = self.pass.calls.iter().find(|(called, _)| *called == index).cloned() {
            // A recursive call may pass other types, so the outer call's parameters become `Dynamic`.
            outer.into_iter().for_each(|parameter| self.widen(parameter, &Type::Dynamic));
            return self.foreign(format!("recursion, in `{}`", function.name.text), arguments, span);
        }
        self.note_assignments(&function.body);
        let callers = std::mem::take(&mut self.pass.variables);
        let (mut nodes, mut locals) = (Vec::new(), Vec::new());
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            let local = self.new_local(Some(*parameter), argument.ty.clone());
            nodes.push(self.set(local, argument, span));
            locals.push(local);
        }
        self.pass.calls.push((index, locals));
        let first_new = self.pass.diagnostics.len();
        let body = self.conditionally(|this| this.returning(&function.body));
        self.pass.calls.pop();
        self.pass.variables = callers;
        if self.pass.calls.is_empty() && function.name.span != *span {
            let note = format!("`{}` is called at {span}", function.name.text);
            let inside = self.pass.diagnostics.split_off(first_new);
            self.pass.diagnostics.extend(inside.into_iter().map(|error| error.with_note(&note)));
        }
        let ty = body.ty.clone();
        nodes.push(body);
        Node::new(Op::Block, nodes, ty, span)
    }

    /// Checks a function with `Dynamic` parameters, for when no call supplies their types.
    pub fn inline_dynamically(&mut self, index: usize) -> Node {
        let function = &self.checker.module.functions[index];
        let unknown = Node::new(Op::Foreign, Vec::new(), Type::Dynamic, &function.name.span);
        self.inline(index, vec![unknown; function.parameters.len()], &function.name.span)
    }

    /// Checks a function's name used as a value. Returns `None` if there is no such function.
    pub fn function_pointer(&mut self, name: &str, span: &Span) -> Option<Node> {
        let functions = self.checker.module.functions.iter().enumerate();
        let named: Vec<usize> =
            functions.filter(|(_, it)| it.name.text == name).map(|(index, _)| index).collect();
        let bodies: Vec<Node> = named.into_iter().map(|function| self.inline_dynamically(function)).collect();
        let node =
            (!bodies.is_empty()).then(|| self.foreign(format!("`{name}` as a value"), bodies, span))?;
        Some(self.opaque(Opaque::Function, node))
    }

    /// Checks a closure, and returns its parameters' locals and its body. Parameters beyond `types` are `Dynamic`.
    pub fn closure(&mut self, parameters: &[Variable], types: &[Type], body: &Expr) -> (Vec<usize>, Node) {
        let types = types.iter().cloned().chain(std::iter::repeat(Type::Dynamic));
        let locals = parameters
            .iter()
            .zip(types)
            .map(|(parameter, ty)| self.new_local(Some(*parameter), ty))
            .collect();
        // A closure doesn't capture `this`.
        let outer = self.pass.variables.remove_entry(&Variable::THIS);
        let body = self.repeatedly(body, |this| this.returning(body));
        self.pass.variables.extend(outer);
        (locals, body)
    }

    fn each(
        &mut self,
        each: Each,
        call: &Expr,
        (array_expr, initial): (&Expr, Option<&Expr>),
        (parameters, body_expr): (&[Variable], &Expr),
    ) -> Node {
        let array = self.expr(array_expr);
        let initial = initial.map_or_else(|| Node::unit(&call.span), |initial| self.expr(initial));
        let item = self.type_if_valid([&array], Kinds::ARRAY, array.ty.item());
        let types = [initial.ty.clone(), item.clone(), Type::Int];
        let (parameters, body) = self.closure(parameters, &types[2 - each.arity()..], body_expr);
        self.need(&body, each.needs());
        self.must_not_be_lacking(&body);
        let item = match (each, parameters.first()) {
            (Each::Filter | Each::Find, Some(&parameter)) => self.passing_variants(item, parameter, &body),
            _ => item,
        };
        let mut result = stored(&body.ty);
        if each == Each::Reduce {
            self.widen(parameters[0], &result);
            result = result.join(&initial.ty);
        }
        let ty = if array.ty == Type::Never { Type::Never } else { each.returns(item, result).bounded() };
        let site = Arc::new(resolve::site(call, &[array_expr, body_expr]));
        Node::new(Op::Each { each, parameters, site }, vec![array, initial, body], ty, &call.span)
    }

    fn foreign_call(&mut self, call: &Expr, name: &Name, arguments: &[Expr], style: Style) -> Node {
        if let Some(pointer) =
            resolve::function_pointer(call).and_then(|it| self.function_pointer(it, &call.span))
        {
            return pointer;
        }
        self.function_named_by_text(name, arguments);
        let mut parts = self.exprs(arguments);
        let module = self.checker.module;
        let method =
            if style == Style::Method { module.function(&name.text, arguments.len() - 1) } else { None };
        if method.is_none() && !interpret::has_function(&name.text, arguments.len()) {
            let (message, hint) = self.no_such_function(&name.text, arguments.len());
            return self.fail("unknown-function", message, &name.span, hint);
        }
        // Rhai's functions may change their first argument in any way.
        if let Some(Kind::Variable(variable)) = arguments.first().map(|receiver| &receiver.place().0.kind)
            && let Some(&local) = self.pass.variables.get(variable)
            && (method.is_some() || !self.locals[local].is_number())
        {
            self.widen(local, &Type::Dynamic);
        }
        if method.is_none() && name.text != "call" {
            self.type_if_valid(
                parts.iter().filter(|part| matches!(part.ty, Type::Optional(_))),
                Kinds::PRESENT,
                Type::Unit,
            );
        }
        parts.extend(method.map(|function| self.inline_dynamically(function)));
        let what =
            if method.is_some() { "a function called as a method" } else { "a function that only Rhai has" };
        self.foreign(format!("`{}`, {what}", name.text), parts, &name.span)
    }

    fn no_such_function(&self, name: &str, arity: usize) -> (String, Option<String>) {
        let functions = &self.checker.module.functions;
        let signatures: Vec<String> =
            builtins::all().filter(|it| it.name == name).map(|it| it.signature()).collect();
        let hint = match name {
            _ if let Some(own) = functions.iter().find(|function| function.name.text == name) => {
                let takes = count(own.parameters.len(), "argument");
                let message = format!("`{name}` takes {takes}, and is called as `{name}(…)`");
                return (message, Some(format!("it is defined at {}", own.name.span)));
            }
            _ if !signatures.is_empty() => {
                let message = format!("`{name}` doesn't take {}", count(arity, "argument"));
                return (message, Some(format!("write {}", signatures.join(" or "))));
            }
            _ if Each::NAMES.iter().any(|(known, _)| *known == name) => {
                return (
                    format!("`{name}` takes a closure"),
                    Some(format!("write `array.{name}(|item| …)`")),
                );
            }
            "print" => {
                Some("rules can't print; `because` gives a reason, and `debug(x)` shows a value".to_owned())
            }
            "timestamp" | "sleep" => {
                Some("rules have no clock; `now` is the time of the decision".to_owned())
            }
            "eval" | "exit" | "blob" | "is_def_fn" | "is_def_var" => Some(format!("rules have no `{name}`")),
            "Fn" => Some("`Fn` takes the name of one of the policy's functions, written out".to_owned()),
            "curry" => Some("call the function from a closure, as in `|x| add(10, x)`".to_owned()),
            "ceil" => Some("did you mean `ceiling`?".to_owned()),
            "any" => Some("did you mean `some`?".to_owned()),
            "pow" => Some("write `x ** y`".to_owned()),
            _ => {
                let known = (builtins::all().map(|builtin| builtin.name))
                    .chain(Each::NAMES.map(|(name, _)| name))
                    .chain(Effect::NAMES.map(|(name, _)| name))
                    .chain(functions.iter().map(|function| function.name.text.as_str()))
                    .chain(
                        self.checker
                            .module
                            .natives
                            .iter()
                            .filter(|(_, source)| source.is_none())
                            .map(|(it, _)| it.name.as_str()),
                    );
                closest(name, known).map(|close| format!("did you mean `{close}`?"))
            }
        };
        (format!("there is no function `{name}`"), hint)
    }
}
