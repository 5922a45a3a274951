//! Prints an expression, and the functions that it uses, as Rhai for the interpreter.

use std::collections::BTreeSet;

use super::Request;
use crate::data::value::{Kinds, Value};
use crate::lang::Inputs;
use crate::lang::builtins::DEBUG;
use crate::lang::ir::resolve::{self, Callee, site};
use crate::lang::ir::{Primitive, Site};
use crate::lang::runtime::Input;
use crate::lang::syntax::{Expr, Kind, Literal, Module, Name, Style, Variable};

pub(super) fn print(expr: &Expr, module: &Module, inputs: &Inputs) -> (String, Vec<(Request, Site)>) {
    let mut printer = Printer { module, inputs, requests: Vec::new(), used_functions: BTreeSet::new() };
    let mut source = printer.expr(expr);
    let mut printed = BTreeSet::new();
    while let Some(&index) = printer.used_functions.difference(&printed).next() {
        printed.insert(index);
        let function = &module.functions[index];
        let (parameters, body) = (variables(&function.parameters), printer.expr(&function.body));
        source = format!("fn {}({parameters}) {{ {body} }}\n{source}", own_name(&function.name.text));
    }
    (source, printer.requests)
}

/// A prefix keeps the policy's functions apart from Rhai's and the host's.
fn own_name(name: &str) -> String {
    format!("own_{name}")
}

fn variable(variable: Variable) -> String {
    if variable == Variable::THIS { "this".to_owned() } else { format!("v{}", variable.0) }
}

fn variables(all: &[Variable]) -> String {
    all.iter().map(|each| variable(*each)).collect::<Vec<_>>().join(", ")
}

fn escaped(text: &str) -> String {
    let escape = |it: char| {
        if it.is_ascii_alphanumeric() { it.to_string() } else { format!("\\U{:08X}", u32::from(it)) }
    };
    text.chars().map(escape).collect()
}

struct Printer<'a> {
    module: &'a Module,
    inputs: &'a Inputs,
    requests: Vec<(Request, Site)>,
    /// The indexes of the functions that are called or used as values, which must be printed too.
    used_functions: BTreeSet<usize>,
}

impl Printer<'_> {
    fn number(&mut self, request: Request, site: Site) -> usize {
        self.requests.push((request, site));
        self.requests.len() - 1
    }

    fn host_call(&mut self, request: Request, site: Site, operands: &str) -> String {
        format!("host_ask({}, [{operands}])", self.number(request, site))
    }

    fn list<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    fn expect(&mut self, expr: &Expr, kinds: Kinds) -> String {
        let value = self.expr(expr);
        self.host_call(Request::Apply(Primitive::Expect(kinds)), site(expr, &[]), &value)
    }

    fn input(&self, expr: &Expr) -> Option<Input> {
        match &expr.kind {
            Kind::Name(name) => self.inputs.get(name).copied(),
            Kind::Access { base, key, .. } if let Kind::Name(group) = &base.kind => {
                self.inputs.get(&format!("{group}.{}", key.text()?)).copied()
            }
            // Numbers are passed as constants, because some, such as `i64::MIN`, have no Rhai literal.
            Kind::Literal(Literal::Int(number)) => Some(Input::Constant(Value::Int(*number))),
            Kind::Literal(Literal::Float(number)) => Some(Input::Constant(Value::Float(*number))),
            _ => None,
        }
    }

    /// Prints `expr` so that it can be used as an operand: anything but a call, a variable or a literal is
    /// parenthesised.
    fn expr(&mut self, expr: &Expr) -> String {
        if let Some(input) = self.input(expr) {
            return self.host_call(Request::Read(input), site(expr, &[]), "");
        }
        if let Some((primitive, operands)) = resolve::primitive(self.module, expr) {
            let values = self.list(operands.iter().copied());
            if matches!(primitive, Primitive::Call(builtin) if builtin.name == DEBUG) {
                let number = self.number(Request::Debug(expr.span.clone()), site(expr, &[]));
                return format!("host_debug({number}, ({{ {values} }}))");
            }
            return self.host_call(Request::Apply(primitive), site(expr, &operands), &values);
        }
        if let Some(name) = resolve::function_pointer(expr) {
            let functions = self.module.functions.iter().enumerate();
            self.used_functions
                .extend(functions.filter(|(_, it)| it.name.text == name).map(|(index, _)| index));
            return format!("Fn(\"{}\")", own_name(name));
        }
        match &expr.kind {
            Kind::Literal(Literal::Bool(truth)) => truth.to_string(),
            Kind::Literal(Literal::Text(text)) => format!("\"{}\"", escaped(text)),
            Kind::Literal(Literal::Char(character)) => format!("'{}'", escaped(&character.to_string())),
            Kind::Variable(it) => variable(*it),
            Kind::This => variable(Variable::THIS),
            Kind::Call { name, arguments, style } => self.call(expr, name, arguments, *style),
            Kind::And(clauses) | Kind::Or(clauses) => {
                let clauses: Vec<String> =
                    clauses.iter().map(|clause| self.expect(clause, Kinds::BOOL)).collect();
                format!("({})", clauses.join(if let Kind::And(_) = expr.kind { " && " } else { " || " }))
            }
            Kind::Coalesce(value, fallback) => {
                format!("(host_or_unit({}) ?? {})", self.expr(value), self.expr(fallback))
            }
            Kind::Range { from, to, inclusive } => {
                let (from, to) = (self.expect(from, Kinds::INT), self.expect(to, Kinds::INT));
                format!("({from} {} {to})", if *inclusive { "..=" } else { ".." })
            }
            Kind::Closure { parameters, body } => {
                format!("({{ host_closure(); (|{}| {}) }})", variables(parameters), self.expr(body))
            }
            Kind::Block(statements) => {
                let statements: Vec<String> =
                    statements.iter().map(|statement| self.statement(statement)).collect();
                format!("({{ {} }})", statements.join("; "))
            }
            Kind::Literal(_) | Kind::Invalid => "()".to_owned(),
            _ => format!("({{ {} }})", self.statement(expr)),
        }
    }

    fn statement(&mut self, expr: &Expr) -> String {
        match &expr.kind {
            Kind::Let(it, value) => format!("let {} = {}", variable(*it), self.expr(value)),
            Kind::Assign { variable, keys, value } => {
                let value = self.expr(value);
                self.assignment(expr, *variable, &keys.iter().collect::<Vec<_>>(), &value)
            }
            Kind::If { arms, otherwise } => {
                let mut chain = String::new();
                for (condition, body) in arms {
                    chain += &format!(
                        "if {} {{ {} }} else ",
                        self.expect(condition, Kinds::BOOL),
                        self.expr(body)
                    );
                }
                format!("{chain}{{ {} }}", self.list(otherwise.as_deref()))
            }
            Kind::Loop(body) => format!("loop {{ {} }}", self.expr(body)),
            Kind::For { item, index, source, body } => {
                let names =
                    index.map_or(variable(*item), |index| format!("({})", variables(&[*item, index])));
                let number = self.number(Request::Apply(Primitive::Items), site(source, &[]));
                format!(
                    "for {names} in host_items({number}, {}) {{ {} }}",
                    self.expr(source),
                    self.expr(body)
                )
            }
            Kind::Break(value) => format!("break {}", self.expr(value)),
            Kind::Continue => "continue".to_owned(),
            Kind::Return(value) => format!("return {}", self.expr(value)),
            Kind::Try { body, caught, handler } => {
                let caught = caught
                    .map(|it| format!("let {} = host_caught(caught); ", variable(it)))
                    .unwrap_or_default();
                let (body, handler) = (self.expr(body), self.expr(handler));
                // Rhai's `try` discards its handler's value, so the result is kept in a variable.
                format!(
                    "let tried = (); try {{ tried = {body}; }} catch (caught) {{ {caught}tried = {handler}; }} tried"
                )
            }
            _ => self.expr(expr),
        }
    }

    fn assignment(&mut self, expr: &Expr, target: Variable, keys: &[&Expr], value: &str) -> String {
        let target = variable(target);
        if keys.is_empty() {
            return format!("{target} = {value}");
        }
        let operands = format!("{}, {value}, {target}", self.list(keys.iter().copied()));
        format!("{target} = {}", self.host_call(Request::Store, site(expr, &[]), &operands))
    }

    fn call(&mut self, call: &Expr, name: &Name, arguments: &[Expr], style: Style) -> String {
        match (resolve::callee(self.module, name, arguments, style), arguments) {
            (Callee::Function(function), _) => {
                self.used_functions.insert(function);
                // Each argument is wrapped in a block, because Rhai reads a bare variable in first position
                // after the others.
                let copies: Vec<String> =
                    arguments.iter().map(|it| format!("({{ {} }})", self.expr(it))).collect();
                format!("{}({})", own_name(&name.text), copies.join(", "))
            }
            (Callee::Native(callback), _) => {
                let values = self.list(arguments);
                self.host_call(Request::Native(callback), site(call, &call.children()), &values)
            }
            (Callee::Effect(effect), _) => {
                let operands = resolve::effect_operands(effect, arguments);
                let values = self.list(operands.iter().copied());
                self.host_call(Request::Effect(effect), site(call, &operands), &values)
            }
            (
                Callee::Each(each),
                [array, Expr { kind: Kind::Closure { parameters, body }, .. }, initial @ ..],
            ) => {
                let number = self.number(Request::Each(each, parameters.len()), site(call, &[array, body]));
                format!(
                    "host_each({number}, [{}], (|{}| {}))",
                    self.list([array].into_iter().chain(initial)),
                    variables(parameters),
                    self.expr(body)
                )
            }
            _ => self.foreign_call(call, name, arguments, style),
        }
    }

    /// Prints a call that Rhai resolves. Arguments are converted to Rhai's types, and changes to the receiver
    /// are written back.
    fn foreign_call(&mut self, call: &Expr, name: &Name, arguments: &[Expr], style: Style) -> String {
        let number = self.number(Request::Foreign, site(call, &[]));
        let method =
            if style == Style::Method { self.module.function(&name.text, arguments.len() - 1) } else { None };
        self.used_functions.extend(method);
        let function = if method.is_some() { own_name(&name.text) } else { name.text.clone() };
        let natives: Vec<String> =
            arguments.iter().map(|it| format!("host_native({number}, {})", self.expr(it))).collect();
        let (Some(receiver), [first, rest @ ..]) = (arguments.first(), natives.as_slice()) else {
            return format!("host_take({number}, {function}())");
        };
        let (root, keys) = receiver.place();
        let changed = format!("host_take({number}, receiver)");
        let write_back = match root.kind {
            _ if method.is_none() && resolve::keeps_receiver(name) => "()".to_owned(),
            Kind::Variable(target) => self.assignment(call, target, &keys, &changed),
            Kind::This => self.assignment(call, Variable::THIS, &keys, &changed),
            _ => "()".to_owned(),
        };
        let result = format!("host_take({number}, receiver.{function}({}))", rest.join(", "));
        format!("({{ let receiver = {first}; let result = {result}; {write_back}; result }})")
    }
}
