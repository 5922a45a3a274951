//! A flat run of steps on one accumulator: the top of a compiled declaration.
//!
//! Most rules compare fields with thresholds and add up floats. On a tape that takes a few machine
//! instructions a step. Whatever else a declaration does is a closure that a step calls.

use std::sync::Arc;

use super::code::{Code, Flow, fail};
use crate::extension::{Change, Frame, Test};
use crate::script::primitive::Site;
use crate::value::Value;

pub(in crate::script) struct Tape {
    steps: Vec<Step>,
    /// Where it starts: past the first step, once that has become a gate.
    start: usize,
}

/// A `u8` is a register, and an `f64` a constant. A plain tag makes each dispatch a few instructions shorter.
#[repr(u8)]
pub(super) enum Step {
    Load(u8),
    Constant(f64),
    Save(u8),
    /// Saves a local, to its register and to its slot.
    Bind(u8, usize),
    /// The product of the two.
    Scaled(u8, f64),
    AddScaled(u8, f64),
    /// Adds the first constant times the second less the register, as in `0.2 * (1.0 - x)`.
    AddComplement(u8, f64, f64),
    /// Of the two constants, the second if the test passes.
    Select(Box<(Test, [f64; 2])>),
    AddSelected(Box<(Test, [f64; 2])>),
    Add(u8),
    AddConstant(f64),
    Multiply(u8),
    MultiplyConstant(f64),
    Subtract(u8),
    SubtractFrom(u8),
    SubtractFromConstant(f64),
    Divide(u8),
    DivideConstant(f64),
    DivideInto(u8),
    /// Neither constant is NaN, and NaN stays as it is.
    AtMost(f64),
    AtLeast(f64),
    /// The entry for the symbol in a register, counting from the symbol with this number.
    Table(u8, u32, Box<[f64]>),
    JumpIf(Test, u32),
    Jump(u32),
    /// Jumps if the code gives this truth.
    JumpOn(Box<Code<bool>>, bool, u32),
    Number(Box<Code<f64>>),
    Statement(Box<Code<()>>),
    AddTo(Whom, Arc<Site>),
    Scale(Whom, Arc<Site>),
    Veto(Whom, Arc<Site>),
    /// Ends the tape, with this value.
    Give(f64),
}

/// The option that an effect is for.
#[derive(Clone, Copy)]
pub(super) enum Whom {
    Own,
    At(u32),
    /// At the position in a register.
    In(u8),
}

impl Tape {
    pub(super) fn new(steps: Vec<Step>) -> Self {
        Self { steps, start: 0 }
    }

    pub fn calling(code: Code<f64>) -> Self {
        Self::new(vec![Step::Number(Box::new(code))])
    }

    /// Takes a rule's first clause off the tape, if that is a test which must pass for the rule to fire.
    pub fn take_gate(&mut self) -> Test {
        let leaves = |target: &u32| *target as usize == self.steps.len();
        let gate = match self.steps.as_slice() {
            [Step::JumpIf(test, target), .., Step::Give(_)] if leaves(target) => test.negated(),
            [Step::Jump(target), .., Step::Give(_)] if leaves(target) => Test::NEVER,
            _ => return Test::ALWAYS,
        };
        self.start = 1;
        gate
    }

    #[inline(always)]
    pub fn run(&self, frame: &mut Frame<'_>) -> Flow<f64> {
        let (mut steps, mut value) = (self.steps[self.start..].iter(), 0.0);
        let from = |target: &u32| self.steps.get(*target as usize..).unwrap_or_default().iter();
        while let Some(step) = steps.next() {
            let registers = &mut frame.board.registers;
            match step {
                Step::Load(register) => value = registers[*register],
                Step::Constant(constant) => value = *constant,
                Step::Save(register) => registers[*register] = value,
                Step::Bind(register, slot) => {
                    (registers[*register], frame.slots[*slot]) = (value, Value::Float(value))
                }
                Step::Scaled(register, factor) => value = registers[*register] * factor,
                Step::AddScaled(register, factor) => value += registers[*register] * factor,
                Step::AddComplement(register, factor, whole) => {
                    value += factor * (whole - registers[*register])
                }
                Step::Select(choice) => value = choice.1[usize::from(choice.0.passes(registers))],
                Step::AddSelected(choice) => value += choice.1[usize::from(choice.0.passes(registers))],
                Step::Add(register) => value += registers[*register],
                Step::AddConstant(constant) => value += constant,
                Step::Multiply(register) => value *= registers[*register],
                Step::MultiplyConstant(constant) => value *= constant,
                Step::Subtract(register) => value -= registers[*register],
                Step::SubtractFrom(register) => value = registers[*register] - value,
                Step::SubtractFromConstant(constant) => value = constant - value,
                Step::Divide(register) => value /= registers[*register],
                Step::DivideConstant(constant) => value /= constant,
                Step::DivideInto(register) => value = registers[*register] / value,
                Step::AtMost(most) => value = if *most < value { *most } else { value },
                Step::AtLeast(least) => value = if *least > value { *least } else { value },
                Step::Table(register, first, table) => {
                    let entry = (registers[*register] as u32).wrapping_sub(*first);
                    value = table.get(entry as usize).copied().unwrap_or(f64::NAN);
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
                Step::Give(constant) => return Ok(*constant),
                Step::Number(code) => value = code.run(frame)?,
                Step::Statement(code) => code.run(frame)?,
                Step::AddTo(whom, site) => change(frame, *whom, Change::Added(value), site)?,
                Step::Scale(whom, site) => change(frame, *whom, Change::Scaled(value), site)?,
                Step::Veto(whom, site) => change(frame, *whom, Change::Vetoed, site)?,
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
        Whom::In(register) => frame.board.registers[register] as u32 as usize,
    };
    frame.board.change(option, change).map_err(|trouble| fail(frame, site, trouble))
}
