//! A flat run of steps on one accumulator: the top of a compiled declaration.
//!
//! Most rules compare fields with thresholds and add up floats. On a tape a whole weighted sum, with its
//! bounds, is one step. Whatever else a declaration does is a closure that a step calls.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::code::{Code, Flow, fail};
use crate::data::value::Value;
use crate::lang::ir::Site;
use crate::lang::runtime::{Change, Frame, Input, Registers, Test};

#[derive(Default)]
pub(in crate::lang) struct Tape(pub(super) Vec<Step>);

/// A `u8` is a register, and an `f64` a constant. A plain tag makes each dispatch a few instructions shorter.
#[derive(Clone)]
#[repr(u8)]
pub(super) enum Step {
    Load(u8, Then),
    /// Copies the field at a position in the option's record to a register.
    Fetch(u8, usize),
    Constant(f64),
    Save(u8),
    /// Puts a local in its slot, for closures to read.
    Publish(usize),
    /// A constant, and then each term in order.
    Sum(f64, Box<[Term]>, Then),
    /// The register over the constant.
    Ratio(u8, f64, Then),
    Multiply(u8),
    DivideInto(u8),
    /// The constant of the last test that passes, or else the first constant.
    Cases(f64, Box<[(Test, f64)]>, Then),
    /// The entry for the symbol in a register, counting from the symbol with this number.
    Table(u8, u32, Box<[f64]>, Then),
    JumpIf(Test, u32),
    Jump(u32),
    /// Jumps if the code gives this truth.
    JumpOn(Arc<Code<bool>>, bool, u32),
    Number(Arc<Code<f64>>),
    Statement(Arc<Code<()>>),
    AddTo(Whom, Arc<Site>),
    Scale(Whom, Arc<Site>),
    Veto(Whom, Arc<Site>),
    /// Ends one of several features on a tape: a number, or a truth.
    Fill(usize),
    FillTruth(usize),
}

/// `factor * (base + sign * register)`, which is exact for `2.0 * x`, `0.2 * (1.0 - x)` and a constant alike.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub factor: f64,
    pub base: f64,
    pub sign: f64,
    pub register: u8,
}

/// What becomes of a step's result. It costs less than a step of its own would, even when it does nothing.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Then {
    /// Neither bound is NaN, and NaN stays as it is.
    pub least: f64,
    pub most: f64,
    pub save: u8,
}

impl Then {
    pub const NOTHING: Self =
        Self { least: f64::NEG_INFINITY, most: f64::INFINITY, save: Registers::SCRATCH };

    #[inline(always)]
    fn finish(&self, value: f64, registers: &mut Registers) -> f64 {
        let value = if self.least > value { self.least } else { value };
        let value = if self.most < value { self.most } else { value };
        registers[self.save] = value;
        value
    }
}

/// The option that an effect is for.
#[derive(Clone, Copy)]
pub(super) enum Whom {
    Own,
    At(u32),
    /// At the position in a register.
    In(u8),
}

impl Step {
    pub fn then(&mut self) -> Option<&mut Then> {
        match self {
            Self::Load(.., then) | Self::Sum(.., then) | Self::Ratio(.., then) => Some(then),
            Self::Cases(.., then) | Self::Table(.., then) => Some(then),
            _ => None,
        }
    }

    pub fn target(&mut self) -> Option<&mut u32> {
        if let Self::Jump(target) | Self::JumpIf(_, target) | Self::JumpOn(.., target) = self {
            Some(target)
        } else {
            None
        }
    }
}

impl Tape {
    pub fn calling(code: Code<f64>) -> Self {
        Self(vec![Step::Number(Arc::new(code))])
    }

    pub fn calls_closures(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::JumpOn(..) | Step::Number(_) | Step::Statement(_)))
    }

    /// Goes on with a feature's tape, and puts its value in a slot.
    pub fn append_feature(&mut self, feature: &Self, slot: usize, is_truth: bool) {
        let offset = self.0.len();
        self.0.extend_from_slice(&feature.0);
        self.0[offset..].iter_mut().filter_map(Step::target).for_each(|target| *target += offset as u32);
        self.0.push(if is_truth { Step::FillTruth(slot) } else { Step::Fill(slot) });
    }

    #[inline(always)]
    pub fn run(&self, frame: &mut Frame<'_>) -> Flow<f64> {
        let (mut steps, mut value) = (self.0.iter(), 0.0);
        let from = |target: &u32| self.0.get(*target as usize..).unwrap_or_default().iter();
        while let Some(step) = steps.next() {
            let registers = &mut frame.eval.registers;
            match step {
                Step::Load(register, then) => value = then.finish(registers[*register], registers),
                Step::Fetch(register, position) => {
                    let field = frame.heaps.item(frame.read(Input::Option), *position);
                    frame.eval.registers[*register] = Registers::encode(field);
                }
                Step::Constant(constant) => value = *constant,
                Step::Save(register) => registers[*register] = value,
                Step::Publish(slot) => frame.slots[*slot] = Value::Float(value),
                Step::Sum(start, terms, then) => {
                    let add = |sum, it: &Term| sum + it.factor * (it.base + it.sign * registers[it.register]);
                    value = then.finish(terms.iter().fold(*start, add), registers);
                }
                Step::Ratio(register, divisor, then) => {
                    value = then.finish(registers[*register] / divisor, registers)
                }
                Step::Multiply(register) => value *= registers[*register],
                Step::DivideInto(register) => value = registers[*register] / value,
                Step::Cases(otherwise, cases, then) => {
                    let pick = |so_far, (test, case): &(Test, f64)| {
                        select_unpredictable(test.passes(registers), case.to_bits(), so_far)
                    };
                    value =
                        then.finish(f64::from_bits(cases.iter().fold(otherwise.to_bits(), pick)), registers);
                }
                Step::Table(register, first, table, then) => {
                    let entry = (registers[*register] as u32).wrapping_sub(*first);
                    value = then.finish(table.get(entry as usize).copied().unwrap_or(f64::NAN), registers);
                }
                Step::JumpIf(test, target) => {
                    if test.passes(registers) {
                        steps = from(target);
                    }
                }
                Step::Jump(target) => steps = from(target),
                Step::JumpOn(condition, wanted, target) => {
                    if condition.run(frame)? == *wanted {
                        steps = from(target);
                    }
                }
                Step::Number(code) => value = code.run(frame)?,
                Step::Statement(code) => code.run(frame)?,
                Step::AddTo(whom, site) => change(frame, *whom, Change::Added(value), site)?,
                Step::Scale(whom, site) => change(frame, *whom, Change::Scaled(value), site)?,
                Step::Veto(whom, site) => change(frame, *whom, Change::Vetoed, site)?,
                // The next feature starts from 0, as it would on its own tape.
                Step::Fill(slot) => frame.set(*slot, Value::Float(std::mem::take(&mut value))),
                Step::FillTruth(slot) => frame.set(*slot, Value::Bool(std::mem::take(&mut value) != 0.0)),
            }
        }
        Ok(value)
    }
}

#[inline(always)]
fn change(frame: &mut Frame<'_>, whom: Whom, change: Change, site: &Site) -> Flow<()> {
    let option = match whom {
        Whom::Own => frame.option,
        Whom::At(position) => position as usize,
        Whom::In(register) => frame.eval.registers[register] as u32 as usize,
    };
    frame.eval.change(option, change).map_err(|error| fail(frame, site, error))
}
