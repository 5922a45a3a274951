//! Assembles bytecode. As it does, it shares equal terms, and moves out of loops the terms that don't change in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use crate::data::value::{Tag, Value};
use crate::lang::bytecode::{Blame, Call, Function, Instr, Reg, Repr, UnaryOp};

/// Stands for the result of an instruction until it is given a register.
pub(super) const RESULT: Reg = Reg(u32::MAX);

#[derive(Clone, Copy)]
pub(super) struct Label(u32);

/// When an instruction that only gives a value may run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freedom {
    /// It is cheap, and it faults never or very seldom. It may run even where its value isn't needed.
    Anywhere,
    /// It may move out of a loop, but it costs too much to run in place of a branch.
    Costly,
    /// It may fault, so it runs only where the source says.
    Fixed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Term {
    Instr(Instr),
    Call(&'static str, Vec<Reg>),
}

enum Line {
    Instr(Instr, Option<Arc<Blame>>),
    Label(Label),
}

#[derive(Clone, Copy)]
enum Role {
    Constant,
    /// It keeps its value for as long as it is in scope. It is written inside this many loops.
    Fixed(usize),
    Mutable,
}

/// A point to which the builder can be rolled back.
pub(super) struct Mark {
    lines: Vec<usize>,
    clock: usize,
    barriers: usize,
    is_reachable: bool,
}

pub(super) struct Builder {
    pub function: Function,
    /// Whether instructions may run earlier than the source says. A fault is then no proof of an error.
    reorders: bool,
    /// The code outside all loops, and then that of each loop that is open.
    levels: Vec<Vec<Line>>,
    roles: Vec<Role>,
    constants: HashMap<(Tag, u32, u64), Reg>,
    /// The terms that have been computed on every path to here.
    terms: HashMap<Term, Reg>,
    /// The instruction that computes each register in `terms`, or that once was there.
    definitions: HashMap<Reg, Instr>,
    /// The keys of `terms`, each with the time at which it was added.
    history: Vec<(usize, Term)>,
    clock: usize,
    /// For each label, the time of the first jump to it.
    first_jumps: Vec<Option<usize>>,
    is_reachable: bool,
    /// The result of the last instruction, if nothing else refers to it yet.
    unshared: Option<Reg>,
    /// How many instructions so far could not have run in place of a branch.
    barriers: usize,
    /// The cause of any fault in the instructions that follow.
    pub blame: Option<Arc<Blame>>,
}

impl Builder {
    pub fn new(reorders: bool) -> Self {
        let mut builder = Self {
            function: Function::default(),
            reorders,
            levels: vec![Vec::new()],
            roles: Vec::new(),
            constants: HashMap::default(),
            terms: HashMap::default(),
            definitions: HashMap::default(),
            history: Vec::new(),
            clock: 0,
            first_jumps: Vec::new(),
            is_reachable: true,
            unshared: None,
            barriers: 0,
            blame: None,
        };
        builder.temporary(Repr::Int);
        builder
    }

    fn register(&mut self, repr: Repr, initial: Value, role: Role) -> Reg {
        self.function.initial.push(initial);
        self.function.reprs.push(repr);
        self.roles.push(role);
        Reg(self.roles.len() as u32 - 1)
    }

    pub fn constant(&mut self, value: Value) -> Reg {
        self.constants.get(&value.parts()).copied().unwrap_or_else(|| {
            let register = self.register(Repr::of_value(value), value, Role::Constant);
            self.constants.insert(value.parts(), register);
            register
        })
    }

    pub fn int(&mut self, number: i64) -> Reg {
        self.constant(Value::Int(number))
    }

    /// A register that doesn't change once it has been read, such as the result of an `if`.
    pub fn temporary(&mut self, repr: Repr) -> Reg {
        self.register(repr, repr.placeholder(), Role::Fixed(self.levels.len() - 1))
    }

    pub fn variable(&mut self, repr: Repr) -> Reg {
        self.register(repr, repr.placeholder(), Role::Mutable)
    }

    pub fn repr(&self, register: Reg) -> Repr {
        self.function.reprs[register.index()]
    }

    pub fn as_constant(&self, register: Reg) -> Option<Value> {
        matches!(self.roles[register.index()], Role::Constant)
            .then(|| self.function.initial[register.index()])
    }

    /// The instruction that computes a register from others that don't change.
    pub fn definition(&self, register: Reg) -> Option<Instr> {
        self.definitions.get(&register).copied()
    }

    /// Restates that a condition has a value, without any negation that the condition starts with.
    pub fn without_not(&self, condition: Reg, when: bool) -> (Reg, bool) {
        match self.definition(condition) {
            Some(Instr::Unary { op: UnaryOp::Not, operand, .. }) => self.without_not(operand, !when),
            _ => (condition, when),
        }
    }

    pub fn is_in_loop(&self) -> bool {
        self.levels.len() > 1
    }

    /// Returns a register that keeps the present value of this one, whatever is assigned later.
    pub fn snapshot(&mut self, register: Reg) -> Reg {
        self.unshared = None;
        if let Role::Mutable = self.roles[register.index()] { self.copy(register) } else { register }
    }

    /// Returns a register with the same value, on which nothing that moves out of the open loops can depend.
    pub fn pin(&mut self, register: Reg) -> Reg {
        self.barriers += 1;
        match self.roles[register.index()] {
            Role::Fixed(level) if level + 1 < self.levels.len() => self.copy(register),
            _ => register,
        }
    }

    fn copy(&mut self, from: Reg) -> Reg {
        let to = self.temporary(self.repr(from));
        self.emit_unconditional(Instr::Move { to, from });
        to
    }

    /// Emits an instruction that only gives a value, unless that value is at hand already.
    pub fn value(&mut self, instr: Instr, repr: Repr, freedom: Freedom) -> Reg {
        self.term(Term::Instr(instr), instr.operands(), repr, freedom, |_| instr)
    }

    /// Like [`Self::value`], for a call of the function with this name.
    pub fn pure_call(&mut self, name: &'static str, call: Call, freedom: Freedom) -> Reg {
        let arguments = call.arguments.clone();
        let term = Term::Call(name, arguments.clone());
        self.term(term, arguments.into_iter(), Repr::Any, freedom, |this| this.call_instr(call))
    }

    fn term(
        &mut self,
        term: Term,
        operands: impl Iterator<Item = Reg>,
        repr: Repr,
        freedom: Freedom,
        instr: impl FnOnce(&mut Self) -> Instr,
    ) -> Reg {
        if let Some(known) = self.terms.get(&term) {
            return *known;
        }
        let innermost = self.levels.len() - 1;
        let needed =
            operands.map(|operand| self.roles[operand.index()]).try_fold(0, |needed, role| match role {
                Role::Constant => Some(needed),
                Role::Fixed(level) => Some(level.clamp(needed, innermost)),
                Role::Mutable => None,
            });
        let level = needed.filter(|_| self.reorders && freedom != Freedom::Fixed).unwrap_or(innermost);
        let to = self.register(repr, repr.placeholder(), Role::Fixed(level));
        if !self.is_reachable {
            return to;
        }
        let mut instr = instr(self);
        instr.result().into_iter().for_each(|result| *result = to);
        self.levels[level].push(Line::Instr(instr, self.blame.clone()));
        self.barriers += usize::from(freedom != Freedom::Anywhere && level == innermost);
        self.unshared = needed.is_none().then_some(to);
        if needed.is_some() {
            self.clock += 1;
            self.history.push((self.clock, term.clone()));
            self.terms.insert(term, to);
            self.definitions.insert(to, instr);
        }
        to
    }

    fn call_instr(&mut self, call: Call) -> Instr {
        self.function.calls.push(call);
        Instr::Call { to: RESULT, call: self.function.calls.len() as u32 - 1 }
    }

    /// Emits a call that must be made each time that it is reached.
    pub fn call(&mut self, call: Call) -> Reg {
        let (to, mut instr) = (self.temporary(Repr::Any), self.call_instr(call));
        instr.result().into_iter().for_each(|result| *result = to);
        self.emit(instr);
        to
    }

    /// Emits an instruction that must run only where the source says.
    pub fn emit(&mut self, instr: Instr) {
        self.barriers += 1;
        self.emit_unconditional(instr);
    }

    /// Emits an instruction that does no harm if it runs in a branch that wasn't taken.
    pub fn emit_unconditional(&mut self, instr: Instr) {
        if self.is_reachable {
            self.push(Line::Instr(instr, self.blame.clone()));
            self.is_reachable = instr.falls_through();
        }
    }

    fn push(&mut self, line: Line) {
        self.unshared = None;
        self.levels.last_mut().into_iter().zip([line]).for_each(|(lines, line)| lines.push(line));
    }

    /// Copies a value. If the last instruction has just computed it, that writes to `to` instead.
    pub fn assign(&mut self, to: Reg, from: Reg) {
        let is_redirected = self.unshared.take() == Some(from) && self.repr(to) == self.repr(from);
        match self.levels.last_mut().and_then(|lines| lines.last_mut()) {
            Some(Line::Instr(last, _)) if is_redirected => last.result().into_iter().for_each(|it| *it = to),
            _ => self.emit_unconditional(Instr::Move { to, from }),
        }
    }

    pub fn label(&mut self) -> Label {
        self.first_jumps.push(None);
        Label(self.first_jumps.len() as u32 - 1)
    }

    /// Whether anything jumps to the label so far.
    pub fn is_used(&self, label: Label) -> bool {
        self.first_jumps[label.0 as usize].is_some()
    }

    pub fn emit_jump(&mut self, label: Label, instr: impl FnOnce(u32) -> Instr) {
        if self.is_reachable {
            self.first_jumps[label.0 as usize].get_or_insert(self.clock);
        }
        self.emit(instr(label.0));
    }

    pub fn jump(&mut self, label: Label) {
        self.emit_jump(label, |target| Instr::Jump { target });
    }

    /// Jumps if the condition has the value `when`.
    pub fn branch(&mut self, condition: Reg, when: bool, label: Label) {
        let (condition, when) = self.without_not(condition, when);
        match self.as_constant(condition) {
            Some(truth) if truth == Value::Bool(when) => self.jump(label),
            Some(_) => {}
            None => self.emit_jump(label, |target| Instr::Branch { condition, when, target }),
        }
    }

    /// Places a label here. The terms that were computed since the first jump to it are no longer at hand.
    pub fn bind(&mut self, label: Label) {
        if let Some(time) = self.first_jumps[label.0 as usize] {
            self.forget_terms_after(time);
            self.is_reachable = true;
        }
        self.push(Line::Label(label));
    }

    fn forget_terms_after(&mut self, time: usize) {
        while let Some((_, term)) = self.history.pop_if(|(added, _)| *added > time) {
            self.terms.remove(&term);
        }
    }

    /// Starts a loop, and returns the label of its first instruction.
    pub fn open_loop(&mut self) -> Label {
        let head = self.label();
        self.levels.push(Vec::new());
        self.push(Line::Label(head));
        head
    }

    pub fn close_loop(&mut self) {
        let lines = self.levels.pop().unwrap_or_default();
        lines.into_iter().for_each(|line| self.push(line));
    }

    /// Makes a register that is written before the innermost loop count as one that changes with each of its rounds.
    pub fn mark_as_counter(&mut self, register: Reg) {
        self.roles[register.index()] = Role::Fixed(self.levels.len() - 1);
    }

    pub fn mark(&mut self) -> Mark {
        self.unshared = None;
        let Self { clock, barriers, is_reachable, .. } = *self;
        Mark { lines: self.levels.iter().map(Vec::len).collect(), clock, barriers, is_reachable }
    }

    /// The number of instructions since the mark, if all of them may run in a branch that wasn't taken.
    pub fn unconditional_since(&self, mark: &Mark) -> Option<usize> {
        (self.barriers == mark.barriers).then_some(self.levels.last()?.len() - mark.lines.last()?)
    }

    /// Discards the instructions since the mark. They must not jump to a label from before it.
    pub fn roll_back(&mut self, mark: &Mark) {
        self.levels.iter_mut().zip(&mark.lines).for_each(|(lines, len)| lines.truncate(*len));
        self.forget_terms_after(mark.clock);
        (self.barriers, self.is_reachable, self.unshared) = (mark.barriers, mark.is_reachable, None);
    }

    pub fn finish(self) -> Function {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (mut function, mut positions) = (self.function, vec![0; self.first_jumps.len()]);
        for line in self.levels.into_iter().flatten() {
            match line {
                Line::Label(label) => positions[label.0 as usize] = function.code.len() as u32,
                Line::Instr(instr, blame) => {
                    function.blames.extend(blame.map(|blame| (function.code.len(), blame)));
                    function.code.push(instr);
                }
            }
        }
        function.code.iter_mut().filter_map(Instr::target).for_each(|it| *it = positions[*it as usize]);
        Function { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), ..function }
    }
}
