//! Prints bytecode, one instruction to a line.

use std::collections::HashSet;
use std::fmt::Write;

use super::{Callee, Function, Instr, Place, Reg};
use crate::data::value::View;
use crate::diagnostic::abridge;

impl Function {
    pub fn print(&self, view: View<'_>) -> String {
        let written: HashSet<Reg> =
            self.code.iter().filter_map(|instr| { *instr }.result().copied()).collect();
        let printer = Printer { function: self, view, written };
        let mut text = String::new();
        for (position, instr) in self.code.iter().enumerate() {
            let result = { *instr }.result().filter(|_| !matches!(instr, Instr::Next { .. })).map(|to| {
                format!("r{}: {} = ", to.0, format!("{:?}", self.reprs[to.index()]).to_lowercase())
            });
            // Writing to a string can't fail.
            let _ = writeln!(text, "{position:4}  {}{}", result.unwrap_or_default(), printer.instr(*instr));
        }
        text
    }
}

struct Printer<'a> {
    function: &'a Function,
    view: View<'a>,
    /// The registers that aren't constants.
    written: HashSet<Reg>,
}

impl Printer<'_> {
    fn list(&self, registers: &[Reg]) -> String {
        let one = |register: &Reg| match self.function.initial[register.index()] {
            _ if self.written.contains(register) => format!("r{}", register.0),
            constant => abridge(&format!("{:#}", self.view.show(constant))),
        };
        registers.iter().map(one).collect::<Vec<_>>().join(", ")
    }

    fn place(&self, place: Place) -> String {
        match place {
            Place::Register(from) => self.list(&[from]),
            Place::State(position) => format!("state[{position}]"),
            Place::Slot(slot) => format!("slots[{slot}]"),
            Place::Feature { row, option } => format!("features[{}][{row}]", self.list(&[option])),
            Place::Column { table, option: key } | Place::Table { table, key } => {
                format!("table{table}[{}]", self.list(&[key]))
            }
            Place::Item { collection, index, bounds } => {
                format!("{}[{}] {bounds:?}", self.list(&[collection]), self.list(&[index]))
            }
        }
    }

    fn instr(&self, instr: Instr) -> String {
        let function = self.function;
        let (name, operands) = match instr {
            Instr::Move { from, .. } => ("Move".to_owned(), vec![from]),
            Instr::Load { place, .. } => return format!("Load {}", self.place(place)),
            Instr::Write { place, from } => (format!("Write {},", self.place(place)), vec![from]),
            Instr::Put { array, index, item } => ("Put".to_owned(), vec![array, index, item]),
            Instr::Unary { op, operand, .. } => (format!("{op:?}"), vec![operand]),
            Instr::Binary { op, left, right, .. } => (format!("{op:?}"), vec![left, right]),
            Instr::Math { function: at, left, right, .. } => {
                (format!("Math {}", function.math[at as usize].0), vec![left, right])
            }
            Instr::Query { query, left, right, .. } => (format!("{query:?}"), vec![left, right]),
            Instr::Record { record, fields, .. } => (format!("Record of {fields}"), vec![record]),
            Instr::Select { .. } => ("Select".to_owned(), instr.operands().collect()),
            Instr::Is { value, tags, .. } => (format!("Is {tags}"), vec![value]),
            Instr::HasText { text, literal, anchor, .. } => {
                (format!("HasText {anchor:?} {:?}", function.literals[literal as usize].1), vec![text])
            }
            Instr::Call { call, .. } => {
                let call = &function.calls[call as usize];
                (format!("Call {}", callee(&call.callee)), call.arguments.clone())
            }
            Instr::Charge { times, cost } => (format!("Charge {cost} times"), vec![times]),
            Instr::Adjust { how, option, amount, condition } => {
                (format!("{how:?} option {} if", self.list(&[option, amount])), vec![condition])
            }
            Instr::Fire { actor, condition } => (format!("Fire {actor} if"), vec![condition]),
            Instr::Require { condition, when } => (format!("Require {when}"), vec![condition]),
            Instr::Jump { target } => return format!("Jump {target}"),
            Instr::Branch { condition, when, target } => {
                (format!("Jump {target} {}", if when { "if" } else { "unless" }), vec![condition])
            }
            Instr::Next { counter, end, target } => (format!("Next {target} for"), vec![counter, end]),
            Instr::Return { value } => ("Return".to_owned(), vec![value]),
            Instr::Fail => return "Fail".to_owned(),
        };
        format!("{name} {}", self.list(&operands)).trim_end().to_owned()
    }
}

fn callee(callee: &Callee) -> String {
    match callee {
        Callee::Apply(primitive) => format!("checked {}", primitive.name()),
        Callee::Direct(name, _) => (*name).to_owned(),
        Callee::CountOptions => "CountOptions".to_owned(),
        Callee::Force(force) => format!("Force {:?}", force.target),
        Callee::Task(task) => format!("{task:?}"),
        Callee::Read(input) => format!("{input:?}"),
        Callee::Effect(effect, _) => format!("{effect:?}"),
        Callee::Native(callback, _) => format!("plugin {}", callback.native.name),
        Callee::Script(..) => "Rhai".to_owned(),
    }
}
