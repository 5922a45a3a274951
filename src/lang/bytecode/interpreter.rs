//! Runs bytecode.

use std::hint::select_unpredictable;

use super::query::FAILED;
use super::{Adjustment, Anchor, BinaryOp, Blame, Bounds, Callee, Function, Instr, Place, Reg, UnaryOp};
use crate::data::value::{Heaps, Value, whole};
use crate::diagnostic::Diagnostic;
use crate::lang::ops::{greater, lesser};
use crate::lang::runtime::{Driver, Frame, Registers};

/// Up to this many arguments of a call are passed on the stack.
const FEW_ARGUMENTS: usize = 4;

impl Function {
    pub fn run<'a>(
        &self,
        registers: &mut Registers,
        driver: &mut dyn Driver<'a>,
    ) -> Result<Value, Diagnostic> {
        if registers.owner != self.id {
            registers.owner = self.id;
            registers.values.clone_from(&self.initial);
        }
        let (registers, mut frame, mut next) = (registers.values.as_mut_slice(), driver.frame(), 0);
        registers[Reg::OPTION.index()] = Value::count(frame.option);

        // Each register always holds its own representation, so these never meet another.
        macro_rules! read {
            ($variant:ident $register:expr) => {
                if let Value::$variant(it) = registers[$register.index()] { it } else { break }
            };
            ($register:expr) => {
                registers[$register.index()]
            };
        }
        macro_rules! or_fault {
            ($option:expr) => {
                if let Some(it) = $option { it } else { break }
            };
        }

        while let Some(instr) = self.code.get(next) {
            next += 1;
            match *instr {
                Instr::Move { to, from } => read!(to) = read!(from),
                Instr::Load { to, repr, place } => {
                    let value = match place {
                        Place::Register(from) => read!(from),
                        Place::State(position) => {
                            frame.state.get(position as usize).copied().unwrap_or_default()
                        }
                        Place::Slot(slot) => frame.slots.get(slot as usize).copied().unwrap_or_default(),
                        Place::Feature { row, option } => {
                            let position = frame.eval.feature_at(row as usize, read!(Int option) as usize);
                            frame.eval.features.get(position).copied().unwrap_or_default()
                        }
                        Place::Column { table, option: key } | Place::Table { table, key } => {
                            let table = &self.tables[table as usize];
                            let entry = table.entries.get(read!(Int key).wrapping_sub(table.first) as usize);
                            *or_fault!(entry.or(table.entries.last()))
                        }
                        Place::Item { collection, index, bounds } => {
                            match frame.heaps.view().items(read!(collection)).get(read!(Int index) as usize) {
                                Some(item) => *item,
                                None if bounds == Bounds::Missing => Value::Missing,
                                None => break,
                            }
                        }
                    };
                    read!(to) = or_fault!(repr.fit(value));
                }
                Instr::Write { place, from } => {
                    let cell = match place {
                        Place::Slot(slot) => frame.slots.get_mut(slot as usize),
                        Place::Feature { row, option } => {
                            let position = frame.eval.feature_at(row as usize, read!(Int option) as usize);
                            frame.eval.features.get_mut(position)
                        }
                        _ => None,
                    };
                    *or_fault!(cell) = read!(from);
                }
                Instr::Put { array, index, item } => {
                    frame.heaps.overwrite(read!(array), read!(Int index) as usize, read!(item))
                }
                Instr::Unary { op, to, operand } => {
                    read!(to) = match op {
                        UnaryOp::Not => Value::Bool(!read!(Bool operand)),
                        UnaryOp::Negate => Value::Float(-read!(Float operand)),
                        UnaryOp::Abs => Value::Float(read!(Float operand).abs()),
                        UnaryOp::Sqrt => Value::Float(read!(Float operand).sqrt()),
                        UnaryOp::Floor => Value::Float(read!(Float operand).floor()),
                        UnaryOp::Ceiling => Value::Float(read!(Float operand).ceil()),
                        UnaryOp::ToFloat => Value::Float(or_fault!(read!(operand).number())),
                        UnaryOp::ToInt => Value::Int(or_fault!(whole(read!(Float operand).trunc()))),
                        UnaryOp::Len => match read!(operand) {
                            Value::Array(items) | Value::Map(items) => Value::count(items.len()),
                            _ => break,
                        },
                        UnaryOp::SymbolNumber => match read!(operand) {
                            Value::Symbol(symbol) => Value::count(symbol.index()),
                            Value::Text(_) => break,
                            _ => Value::Int(-1),
                        },
                        UnaryOp::IsTrue => Value::Bool(matches!(read!(operand), Value::Bool(true))),
                        UnaryOp::IsFalse => Value::Bool(matches!(read!(operand), Value::Bool(false))),
                    }
                }
                Instr::Binary { op, to, left, right } => {
                    macro_rules! apply {
                        ($operands:ident -> $result:ident, |$a:ident, $b:ident| $body:expr) => {{
                            let ($a, $b) = (read!($operands left), read!($operands right));
                            read!(to) = Value::$result($body)
                        }};
                    }
                    match op {
                        BinaryOp::Add => apply!(Float -> Float, |a, b| a + b),
                        BinaryOp::Subtract => apply!(Float -> Float, |a, b| a - b),
                        BinaryOp::Multiply => apply!(Float -> Float, |a, b| a * b),
                        BinaryOp::Divide => apply!(Float -> Float, |a, b| a / b),
                        BinaryOp::Min => apply!(Float -> Float, |a, b| lesser(a, b)),
                        BinaryOp::Max => apply!(Float -> Float, |a, b| greater(a, b)),
                        BinaryOp::Equal => apply!(Float -> Bool, |a, b| a == b),
                        BinaryOp::Less => apply!(Float -> Bool, |a, b| a < b),
                        BinaryOp::LessOrEqual => apply!(Float -> Bool, |a, b| a <= b),
                        BinaryOp::AddInt => apply!(Int -> Int, |a, b| or_fault!(a.checked_add(b))),
                        BinaryOp::SubtractInt => apply!(Int -> Int, |a, b| or_fault!(a.checked_sub(b))),
                        BinaryOp::MultiplyInt => apply!(Int -> Int, |a, b| or_fault!(a.checked_mul(b))),
                        BinaryOp::RemainderInt => apply!(Int -> Int, |a, b| or_fault!(a.checked_rem(b))),
                        BinaryOp::MinInt => apply!(Int -> Int, |a, b| a.min(b)),
                        BinaryOp::MaxInt => apply!(Int -> Int, |a, b| a.max(b)),
                        BinaryOp::EqualInt => apply!(Int -> Bool, |a, b| a == b),
                        BinaryOp::LessInt => apply!(Int -> Bool, |a, b| a < b),
                        BinaryOp::LessOrEqualInt => apply!(Int -> Bool, |a, b| a <= b),
                        BinaryOp::DistanceInt => {
                            apply!(Int -> Int, |a, b| a.saturating_sub(b).clamp(-1, BinaryOp::LONGEST_DISTANCE))
                        }
                        BinaryOp::And => apply!(Bool -> Bool, |a, b| a & b),
                        BinaryOp::Or => apply!(Bool -> Bool, |a, b| a | b),
                        BinaryOp::Xor => apply!(Bool -> Bool, |a, b| a ^ b),
                    }
                }
                Instr::Math { function, to, left, right } => {
                    read!(to) =
                        Value::Float(self.math[function as usize].1(read!(Float left), read!(Float right)))
                }
                Instr::Query { query, to, left, right, is_truth } => {
                    read!(to) = match query.function()(&frame.heaps, &read!(left), &read!(right)) {
                        FAILED => break,
                        answer if is_truth => Value::Bool(answer != 0),
                        answer => Value::Int(answer),
                    }
                }
                Instr::Record { to, record, fields } => match read!(record) {
                    Value::Map(values) if values.len() >= fields as usize => read!(to) = read!(record),
                    _ => break,
                },
                Instr::Select { to, condition, then, otherwise } => {
                    let from = select_unpredictable(read!(Bool condition), then, otherwise);
                    read!(to) = read!(from)
                }
                Instr::Is { to, value, tags } => read!(to) = Value::Bool(tags.include(read!(value))),
                Instr::HasText { to, text, literal, anchor } => {
                    read!(to) = Value::Bool(self.has_text(&frame.heaps, read!(text), literal, anchor))
                }
                Instr::Call { to, call } => {
                    let call = &self.calls[call as usize];
                    let mut few = [Value::Unit; FEW_ARGUMENTS];
                    few.iter_mut().zip(&call.arguments).for_each(|(value, from)| *value = read!(from));
                    read!(to) = match (&call.callee, few.get(..call.arguments.len())) {
                        (Callee::Task(task), _) => {
                            driver.perform(*task, few[0])?;
                            frame = driver.frame();
                            Value::Unit
                        }
                        (_, Some(arguments)) => call.invoke(frame, arguments)?,
                        (_, None) => {
                            let mut arguments = frame.heaps.list();
                            arguments.extend(call.arguments.iter().map(|from| read!(from)));
                            let result = call.invoke(frame, &arguments);
                            frame.heaps.recycle(arguments);
                            result?
                        }
                    };
                }
                Instr::Charge { times, cost } => {
                    or_fault!(
                        frame.heaps.charge((read!(Int times) as usize).saturating_mul(cost as usize)).ok()
                    )
                }
                Instr::Adjust { how, option, amount, condition } => {
                    if read!(Bool condition) {
                        let standing = or_fault!(frame.eval.standings.get_mut(read!(Int option) as usize));
                        match how {
                            Adjustment::Add => standing.score += read!(Float amount),
                            Adjustment::Scale => standing.score *= read!(Float amount),
                            Adjustment::Veto => standing.veto = standing.veto.min(read!(Int amount) as u64),
                        }
                    }
                }
                Instr::Fire { actor, condition } => {
                    *or_fault!(frame.eval.fired.get_mut(actor as usize)) |= read!(Bool condition)
                }
                Instr::Require { condition, when } => {
                    or_fault!((read!(Bool condition) == when).then_some(()))
                }
                Instr::Jump { target } => next = target as usize,
                Instr::Branch { condition, when, target } => {
                    if read!(Bool condition) == when {
                        next = target as usize;
                    }
                }
                Instr::Next { counter, end, target } => {
                    let count = read!(Int counter) + 1;
                    read!(counter) = Value::Int(count);
                    if count < read!(Int end) {
                        next = target as usize;
                    }
                }
                Instr::Return { value } => return Ok(read!(value)),
                Instr::Fail => break,
            }
        }
        Err(self.fault(next.saturating_sub(1), registers, frame))
    }

    #[inline]
    fn has_text(&self, heaps: &Heaps<'_>, text: Value, literal: u32, anchor: Anchor) -> bool {
        let (symbol, literal) = &self.literals[literal as usize];
        match (text, anchor) {
            (Value::Symbol(own), Anchor::Whole) => own == *symbol,
            (Value::Text(_), Anchor::Whole) => heaps.view().text(text) == &**literal,
            (Value::Text(_), Anchor::Start) => heaps.view().text(text).starts_with(&**literal),
            (Value::Text(_), Anchor::End) => heaps.view().text(text).ends_with(&**literal),
            _ => false,
        }
    }

    /// Words the fault of the instruction at `position`.
    #[cold]
    fn fault(&self, position: usize, registers: &[Value], frame: &mut Frame<'_>) -> Diagnostic {
        let found = self.blames.binary_search_by_key(&position, |(at, _)| *at);
        let worded = found.ok().and_then(|at| match &*self.blames[at].1 {
            Blame::Error(error, site) => Some(site.fault(error)),
            Blame::Apply(primitive, operands, site) => {
                let operands: Vec<Value> = operands.iter().map(|from| registers[from.index()]).collect();
                primitive.apply(&mut frame.heaps, &operands).err().map(|error| site.fault(&error))
            }
        });
        let limit = || frame.heaps.charge(0).err().map(|limit| Diagnostic::error("limit", limit.to_string()));
        worded.or_else(limit).unwrap_or_else(|| {
            Diagnostic::error("fault", "a value doesn't have the type that it was checked for")
        })
    }
}
