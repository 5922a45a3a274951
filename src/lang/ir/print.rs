//! Prints the IR as text, in a notation close to that of rules.

use std::fmt::Write;

use super::{Node, Op, Primitive};
use crate::data::schema::Type;
use crate::data::value::View;
use crate::diagnostic::abridge;
use crate::lang::runtime::{Effect, Input};
use crate::lang::stack;

/// A column is shown up to this many values.
const MOST_SHOWN: usize = 4;

pub(in crate::lang) struct Printer<'a> {
    pub view: View<'a>,
    /// Gives the name under which rules know an input.
    pub input: &'a dyn Fn(Input) -> String,
    pub actor: &'a dyn Fn(usize) -> String,
}

impl Printer<'_> {
    /// Prints the statements of a tree, one to a line.
    pub fn print(&self, root: &Node) -> String {
        let mut text = String::new();
        self.statements(root, 0, &mut text);
        text
    }

    fn statements(&self, node: &Node, depth: usize, text: &mut String) {
        match node.op {
            Op::Block => node.args.iter().for_each(|statement| self.statements(statement, depth, text)),
            Op::Read(Input::Constant(_)) if node.ty == Type::Unit => {}
            // Writing to a string can't fail.
            _ => drop(writeln!(text, "{:1$}{2}", "", 4 * depth, self.node(node, depth))),
        }
    }

    fn braces(&self, node: &Node, depth: usize) -> String {
        let mut inner = String::new();
        self.statements(node, depth + 1, &mut inner);
        match inner.lines().count() {
            0 | 1 => format!("{{ {} }}", inner.trim()),
            _ => format!("{{\n{inner}{:1$}}}", "", 4 * depth),
        }
    }

    fn node(&self, node: &Node, depth: usize) -> String {
        stack::maybe_grow(128 << 10, 1 << 20, || self.operation(node, depth))
    }

    fn operation(&self, node: &Node, depth: usize) -> String {
        let arg = |position: usize| self.node(&node.args[position], depth);
        let body = || node.args.last().map(|body| self.braces(body, depth)).unwrap_or_default();
        let list = |separator: &str| (0..node.args.len()).map(arg).collect::<Vec<_>>().join(separator);
        let shown = |value| abridge(&format!("{:#}", self.view.show(value)));
        match &node.op {
            Op::Read(Input::Constant(value)) => shown(*value),
            Op::Read(input) => (self.input)(*input),
            Op::Column(values) => {
                let first: Vec<String> = values.iter().take(MOST_SHOWN).map(|value| shown(*value)).collect();
                format!("column[{}{}]", first.join(", "), if values.len() > MOST_SHOWN { ", …" } else { "" })
            }
            Op::Local(local) => format!("%{local}"),
            Op::Set(local) => format!("%{local}: {} = {}", type_name(&node.args[0].ty), arg(0)),
            Op::Store(local, _) => format!("@store(%{local}, {})", list(", ")),
            Op::Write(input) => format!("{} = {}", (self.input)(*input), arg(0)),
            Op::Field(position) => match &node.args[0].ty {
                Type::Object(record) => {
                    format!("{}.{}", arg(0), record.names().nth(*position).unwrap_or("?"))
                }
                _ => format!("{}.{position}", arg(0)),
            },
            Op::Apply(Primitive::Access { optional }, _) => {
                format!("{}{}[{}]", arg(0), if *optional { "?" } else { "" }, arg(1))
            }
            Op::Apply(primitive @ Primitive::Binary(_), _) => {
                format!("({})", list(&format!(" {} ", primitive.name())))
            }
            Op::Apply(primitive @ Primitive::Unary(_), _) => format!("{}{}", primitive.name(), arg(0)),
            Op::Apply(Primitive::Expect(kinds), _) if node.args[0].ty.guarantees(*kinds) => arg(0),
            Op::Apply(primitive, _) => format!("{}({})", primitive.name(), list(", ")),
            Op::Effect(effect, _) => {
                let name = Effect::NAMES.iter().find(|(_, it)| it == effect).map_or("", |(name, _)| name);
                format!("{name}({})", list(", "))
            }
            Op::Native(callback, _) => format!("@plugin {}({})", callback.native.name, list(", ")),
            Op::Each { each, parameters, .. } => format!("@{each:?}{parameters:?}({})", list(", ")),
            Op::And => format!("({})", list(" && ")),
            Op::Or => format!("({})", list(" || ")),
            Op::Coalesce => format!("({})", list(" ?? ")),
            Op::If => {
                let arm = |arm: &[Node]| match arm {
                    [condition, then] => {
                        Some(format!("if {} {}", self.node(condition, depth), self.braces(then, depth)))
                    }
                    _ => (arm[0].ty != Type::Unit || arm[0].as_constant().is_none())
                        .then(|| self.braces(&arm[0], depth)),
                };
                node.args.chunks(2).filter_map(arm).collect::<Vec<_>>().join(" else ")
            }
            Op::Block => self.braces(node, depth),
            Op::Loop => format!("loop {}", body()),
            Op::For { item, index } => format!("for (%{item}, %{index}) in {} {}", arg(0), body()),
            Op::Count { item, index, inclusive } => {
                format!(
                    "for (%{item}, %{index}) in {}{}{} {}",
                    arg(0),
                    if *inclusive { "..=" } else { ".." },
                    arg(1),
                    body()
                )
            }
            Op::Break => format!("break {}", arg(0)),
            Op::Continue => "continue".to_owned(),
            Op::Return => format!("return {}", arg(0)),
            Op::Body => format!("fn {}", body()),
            Op::Foreign => "@fail".to_owned(),
            Op::Script(_) => "@rhai".to_owned(),
            Op::Charge(cost, _) => format!("@charge({cost} * {})", arg(0)),
            Op::Allocate(_) => format!("@allocate({})", arg(0)),
            Op::Put => format!("@put({})", list(", ")),
            Op::Shrink => format!("@shrink({})", list(", ")),
            Op::Task(task) => format!("@{task:?} {}", list(", ")).trim_end().to_owned(),
            Op::Score(weight) => format!("@score({}, weight {weight:?})", arg(0)),
            Op::Rule { actor, .. } => format!("{} when {} {}", (self.actor)(*actor), arg(0), body()),
            Op::ForOptions => format!("for each option {}", body()),
            Op::AtOption(position) => format!("option {position}: {}", arg(0)),
        }
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Array(item) => format!("[{}]", type_name(item)),
        Type::Optional(present) | Type::Lookup(present) => format!("{}?", type_name(present)),
        Type::Object(record) => if record.fixed { "record" } else { "map" }.to_owned(),
        Type::Enum(_) => "enum".to_owned(),
        _ => format!("{ty:?}").to_lowercase(),
    }
}
