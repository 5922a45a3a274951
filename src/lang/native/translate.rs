//! Translates bytecode to Cranelift's IR: registers, control flow, calls and effects.

use std::collections::HashMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I32, I64};
use cranelift_codegen::ir::{
    self, AbiParam, AliasRegionData, Block, InstBuilder, InstructionData, MemFlagsData, Signature, StackSlot,
    StackSlotData, StackSlotKind, Type, Value as Ssa,
};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};

use super::context::{self, Context, Needs};
use crate::data::value::{Limit, Tag, Value};
use crate::lang::bytecode::{Adjustment, Callee, Function, Instr, Reg, Repr};
use crate::lang::runtime::Standing;

pub(super) const VALUE_SIZE: i64 = size_of::<Value>() as i64;

/// A value with its tag, in the parts of [`Value::parts`].
#[derive(Clone, Copy)]
pub(super) struct Tagged {
    pub tag: Ssa,
    pub small: Ssa,
    pub large: Ssa,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// A boolean, an integer or a float, without its tag.
    Plain(Repr, Ssa),
    Tagged(Tagged),
}

enum Register {
    Constant,
    /// One instruction writes it, so it needs no variable.
    Single(Option<Operand>),
    Variables(Vec<Variable>),
}

/// The parts of memory that never overlap, so that Cranelift can keep a load from one across a store to another.
#[derive(Clone, Copy, Debug)]
pub(super) enum Region {
    /// The context, the state and the function's tables, none of which native code writes to.
    Inputs,
    Cells,
    Slots,
    Standings,
    Fired,
    Operations,
    Arguments,
}

/// The state of translating one function. The sibling modules add its methods.
pub(super) struct Translator<'a> {
    pub builder: FunctionBuilder<'a>,
    pub function: &'a Function,
    pub context: Ssa,
    pub needs: Needs,
    /// Returns to the caller with a fault.
    fault: Block,
    registers: Vec<Register>,
    /// The block of each instruction that is jumped to.
    targets: HashMap<u32, Block>,
    /// Holds the arguments and the result of a call.
    arguments: StackSlot,
    convention: CallConv,
}

pub(super) fn translate(
    function: &Function,
    target: &mut ir::Function,
    config: TargetFrontendConfig,
) -> Needs {
    target.signature = signature(config.default_call_conv, &[I64], I8);
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(target, &mut scratch);
    let (entry, fault) = (builder.create_block(), builder.create_block());
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    builder.set_cold_block(fault);

    let (mut writes, mut targets) = (vec![0; function.reprs.len()], HashMap::new());
    for mut instr in function.code.iter().copied() {
        instr.result().into_iter().for_each(|result| writes[result.index()] += 1);
        instr
            .target()
            .into_iter()
            .for_each(|at| _ = targets.entry(*at).or_insert_with(|| builder.create_block()));
    }
    let register = |(writes, repr): (usize, &Repr)| match (writes, repr) {
        (0, _) => Register::Constant,
        (1, _) => Register::Single(None),
        (_, Repr::Any) => Register::Variables([I32, I32, I64].map(|ty| builder.declare_var(ty)).into()),
        _ => Register::Variables(vec![builder.declare_var(machine_type(*repr))]),
    };
    let registers = writes.into_iter().zip(&function.reprs).map(register).collect();
    let most = function.calls.iter().map(|call| call.arguments.len()).fold(2, usize::max);
    let buffer = StackSlotData::new(StackSlotKind::ExplicitSlot, (most * size_of::<Value>()) as u32, 4);
    let (arguments, context) = (builder.create_sized_stack_slot(buffer), builder.block_params(entry)[0]);
    let (needs, convention) = (Needs::default(), config.default_call_conv);
    let mut translator =
        Translator { builder, function, context, needs, fault, registers, targets, arguments, convention };
    translator.body();
    let Translator { mut builder, needs, .. } = translator;
    builder.seal_all_blocks();
    builder.finalize(config);
    needs
}

fn signature(convention: CallConv, parameters: &[Type], result: Type) -> Signature {
    let params = parameters.iter().map(|ty| AbiParam::new(*ty)).collect();
    Signature { params, returns: vec![AbiParam::new(result)], call_conv: convention }
}

pub(super) fn machine_type(repr: Repr) -> Type {
    match repr {
        Repr::Bool => I8,
        Repr::Float => F64,
        Repr::Int | Repr::Any => I64,
    }
}

impl Translator<'_> {
    fn body(&mut self) {
        let mut falls_through = true;
        for (position, instr) in self.function.code.iter().enumerate() {
            if let Some(block) = self.targets.get(&(position as u32)).copied() {
                if falls_through {
                    self.builder.ins().jump(block, []);
                }
                self.builder.switch_to_block(block);
            }
            self.instr(*instr);
            falls_through = instr.falls_through();
        }
        self.builder.switch_to_block(self.fault);
        self.give_back(false);
    }

    fn give_back(&mut self, has_finished: bool) {
        let status = self.builder.ins().iconst(I8, i64::from(has_finished));
        self.builder.ins().return_(&[status]);
    }

    fn instr(&mut self, instr: Instr) {
        let (to, result) = match instr {
            Instr::Move { to, from } => (to, self.operand(from)),
            Instr::Load { to, repr, place } => (to, self.load(place, repr)),
            Instr::Unary { op, to, operand } => (to, self.as_result(to, |this| this.unary(op, operand))),
            Instr::Binary { op, to, left, right } => {
                (to, self.as_result(to, |this| this.binary(op, left, right)))
            }
            Instr::Math { function, to, left, right } => {
                (to, self.as_result(to, |this| this.math(function, left, right)))
            }
            Instr::Select { to, condition, then, otherwise } => {
                (to, self.select(to, condition, [then, otherwise]))
            }
            Instr::Query { query, to, left, right, is_truth } => {
                (to, self.as_result(to, |this| this.query(query, [left, right], is_truth)))
            }
            Instr::Record { to, record, fields } => (to, self.record(record, fields)),
            Instr::Is { to, value, tags } => {
                let tag = self.tagged(value).tag;
                (to, Operand::Plain(Repr::Bool, self.has_tag(tag, tags)))
            }
            Instr::HasText { to, text, literal, anchor } => {
                (to, self.as_result(to, |this| this.has_text(text, literal, anchor)))
            }
            Instr::Call { to, call } => (to, self.call(call)),
            _ => return self.statement(instr),
        };
        self.define(to, result);
    }

    fn statement(&mut self, instr: Instr) {
        match instr {
            Instr::Write { place, from } => self.write(place, from),
            Instr::Put { array, index, item } => self.put(array, index, item),
            Instr::Charge { times, cost } => self.charge(times, cost),
            Instr::Adjust { how, option, amount, condition } => self.adjust(how, option, amount, condition),
            Instr::Fire { actor, condition } => {
                self.needs.fired = self.needs.fired.max(actor as usize + 1);
                let (fired, flags) = (self.field(offset_of!(Context, fired)), self.flags(Region::Fired));
                let mut holds = self.plain(condition);
                if self.as_constant(condition) != Some(Value::Bool(true)) {
                    let before = self.builder.ins().load(I8, flags, fired, actor as i32);
                    holds = self.builder.ins().bor(before, holds);
                }
                self.builder.ins().store(flags, holds, fired, actor as i32);
            }
            Instr::Require { condition, when } => {
                let holds = self.plain(condition);
                self.branch(holds, !when, self.fault);
            }
            Instr::Jump { target } => _ = self.builder.ins().jump(self.targets[&target], []),
            Instr::Branch { condition, when, target } => {
                let holds = self.plain(condition);
                self.branch(holds, when, self.targets[&target]);
            }
            Instr::Next { counter, end, target } => {
                let (count, end) = (self.plain(counter), self.plain(end));
                let count = self.builder.ins().iadd_imm_s(count, 1);
                self.define(counter, Operand::Plain(Repr::Int, count));
                let goes_on = self.builder.ins().icmp(IntCC::SignedLessThan, count, end);
                self.branch(goes_on, true, self.targets[&target]);
            }
            Instr::Return { .. } => self.give_back(true),
            _ => _ = self.builder.ins().jump(self.fault, []),
        }
    }

    /// Jumps if the condition has the value `when`, and otherwise goes on in a new block.
    pub fn branch(&mut self, condition: Ssa, when: bool, target: Block) {
        let next = self.builder.create_block();
        let (if_true, if_false) = if when { (target, next) } else { (next, target) };
        self.builder.ins().brif(condition, if_true, [], if_false, []);
        self.builder.switch_to_block(next);
        self.builder.seal_block(next);
    }

    pub fn require(&mut self, condition: Ssa) {
        self.branch(condition, false, self.fault);
    }

    pub fn fail_if(&mut self, condition: Ssa) {
        self.branch(condition, true, self.fault);
    }

    fn as_result(&mut self, to: Reg, compute: impl FnOnce(&mut Self) -> Ssa) -> Operand {
        Operand::Plain(self.function.reprs[to.index()], compute(self))
    }

    fn define(&mut self, register: Reg, value: Operand) {
        let value = if self.function.reprs[register.index()] == Repr::Any {
            Operand::Tagged(self.tag(value))
        } else {
            value
        };
        let parts = match value {
            Operand::Plain(_, only) => vec![only],
            Operand::Tagged(Tagged { tag, small, large }) => vec![tag, small, large],
        };
        match &mut self.registers[register.index()] {
            Register::Variables(all) => {
                all.iter().zip(parts).for_each(|(it, part)| self.builder.def_var(*it, part))
            }
            single => *single = Register::Single(Some(value)),
        }
    }

    pub fn as_constant(&self, register: Reg) -> Option<Value> {
        matches!(self.registers[register.index()], Register::Constant)
            .then(|| self.function.initial[register.index()])
    }

    pub fn operand(&mut self, register: Reg) -> Operand {
        let repr = self.function.reprs[register.index()];
        match &self.registers[register.index()] {
            Register::Single(Some(value)) => *value,
            Register::Variables(variables) => {
                match variables.iter().map(|it| self.builder.use_var(*it)).collect::<Vec<_>>()[..] {
                    [tag, small, large] => Operand::Tagged(Tagged { tag, small, large }),
                    ref only => Operand::Plain(repr, only[0]),
                }
            }
            _ => self.constant(self.function.initial[register.index()]),
        }
    }

    fn constant(&mut self, value: Value) -> Operand {
        let (tag, small, large) = value.parts();
        match value {
            Value::Bool(truth) => Operand::Plain(Repr::Bool, self.builder.ins().iconst(I8, i64::from(truth))),
            Value::Int(number) => Operand::Plain(Repr::Int, self.int(number)),
            Value::Float(number) => Operand::Plain(Repr::Float, self.builder.ins().f64const(number)),
            _ => Operand::Tagged(Tagged {
                tag: self.builder.ins().iconst(I32, tag as i64),
                small: self.builder.ins().iconst(I32, i64::from(small)),
                large: self.int(large.cast_signed()),
            }),
        }
    }

    pub fn int(&mut self, number: i64) -> Ssa {
        self.builder.ins().iconst(I64, number)
    }

    pub fn address<T: ?Sized>(&mut self, pointer: *const T) -> Ssa {
        self.int(pointer.cast::<u8>().expose_provenance() as i64)
    }

    /// The value of a register whose representation isn't `Any`.
    pub fn plain(&mut self, register: Reg) -> Ssa {
        let (Operand::Plain(_, value) | Operand::Tagged(Tagged { large: value, .. })) =
            self.operand(register);
        value
    }

    pub fn tagged(&mut self, register: Reg) -> Tagged {
        let operand = self.operand(register);
        self.tag(operand)
    }

    fn tag(&mut self, operand: Operand) -> Tagged {
        let (zero, no_bits) = (self.builder.ins().iconst(I32, 0), self.int(0));
        let (tag, small, large) = match operand {
            Operand::Tagged(tagged) => return tagged,
            Operand::Plain(Repr::Bool, truth) => (Tag::Bool, self.builder.ins().uextend(I32, truth), no_bits),
            Operand::Plain(Repr::Float, number) => (Tag::Float, zero, self.cast(I64, number)),
            Operand::Plain(_, number) => (Tag::Int, zero, number),
        };
        Tagged { tag: self.builder.ins().iconst(I32, tag as i64), small, large }
    }

    /// Moves bits between an integer and a float.
    pub fn cast(&mut self, ty: Type, value: Ssa) -> Ssa {
        let dfg = &self.builder.func.dfg;
        match dfg.value_def(value).inst().map(|inst| dfg.insts[inst]) {
            Some(InstructionData::UnaryIeee64 { imm, .. }) => self.int(imm.bits().cast_signed()),
            _ => self.builder.ins().bitcast(ty, MemFlagsData::new(), value),
        }
    }

    pub fn flags(&mut self, region: Region) -> MemFlagsData {
        let data = AliasRegionData { user_id: region as u32, description: "".into() };
        MemFlagsData::trusted().with_alias_region(Some(self.builder.func.dfg.alias_regions.insert(data)))
    }

    /// Loads one of the context's fields.
    pub fn field(&mut self, offset: usize) -> Ssa {
        let flags = self.flags(Region::Inputs);
        self.builder.ins().load(I64, flags, self.context, offset as i32)
    }

    /// Calls a Rust function by its address, which may be too far away for a relative call.
    pub fn call_host(&mut self, function: Ssa, arguments: &[Ssa], result: Type) -> Ssa {
        let types: Vec<Type> = arguments.iter().map(|it| self.builder.func.dfg.value_type(*it)).collect();
        let signature = self.builder.import_signature(signature(self.convention, &types, result));
        let call = self.builder.ins().call_indirect(signature, function, arguments);
        self.builder.inst_results(call)[0]
    }

    /// Writes values to the buffer for calls, and returns its address.
    pub fn pass(&mut self, registers: &[Reg]) -> Ssa {
        let buffer = self.builder.ins().stack_addr(I64, self.arguments, 0);
        for (position, register) in registers.iter().enumerate() {
            self.store_whole(*register, (buffer, position as i32 * VALUE_SIZE as i32), Region::Arguments);
        }
        buffer
    }

    fn call(&mut self, call: u32) -> Operand {
        let call = &self.function.calls[call as usize];
        let host = match call.callee {
            Callee::Task(_) => self.field(offset_of!(Context, perform)),
            _ => self.address(context::host(&call.callee) as *const ()),
        };
        let (buffer, address) = (self.pass(&call.arguments), self.address(call));
        let has_succeeded = self.call_host(host, &[self.context, address, buffer], I8);
        self.require(has_succeeded);
        match call.callee {
            Callee::Task(_) | Callee::Force(_) | Callee::Effect(..) => self.constant(Value::Unit),
            _ => Operand::Tagged(self.load_tagged((buffer, 0), Region::Arguments)),
        }
    }

    fn charge(&mut self, times: Reg, cost: u32) {
        let (count, flags) = (self.field(offset_of!(Context, operations)), self.flags(Region::Operations));
        let (before, times) = (self.builder.ins().load(I64, flags, count, 0), self.plain(times));
        let most = self.int(Limit::OPERATIONS as i64 + 1);
        let times = self.builder.ins().umin(times, most);
        let amount = self.builder.ins().imul_imm_u(times, i64::from(cost));
        let after = self.builder.ins().iadd(before, amount);
        self.builder.ins().store(flags, after, count, 0);
        let is_over =
            self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, after, Limit::OPERATIONS as i64);
        self.fail_if(is_over);
    }

    /// Where the condition doesn't hold, it applies the amount that changes nothing.
    fn adjust(&mut self, how: Adjustment, option: Reg, amount: Reg, condition: Reg) {
        let (neutral, offset) = match how {
            Adjustment::Add => (Value::Float(-0.0), offset_of!(Standing, score)),
            Adjustment::Scale => (Value::Float(1.0), offset_of!(Standing, score)),
            Adjustment::Veto => (Value::Int(Standing::NO_VETO.cast_signed()), offset_of!(Standing, veto)),
        };
        let (standings, flags) = (self.field(offset_of!(Context, standings)), self.flags(Region::Standings));
        let (address, at) = self.element(standings, option, size_of::<Standing>() as i64);
        let (mut amount, at) = (self.plain(amount), at + offset as i32);
        if self.as_constant(condition) != Some(Value::Bool(true))
            && let Operand::Plain(_, neutral) = self.constant(neutral)
        {
            let holds = self.plain(condition);
            amount = self.select_plain(holds, amount, neutral);
        }
        let before =
            self.builder.ins().load(if how == Adjustment::Veto { I64 } else { F64 }, flags, address, at);
        let after = match how {
            Adjustment::Add => self.builder.ins().fadd(before, amount),
            Adjustment::Scale => self.builder.ins().fmul(before, amount),
            Adjustment::Veto => self.builder.ins().umin(before, amount),
        };
        self.builder.ins().store(flags, after, address, at);
    }
}
