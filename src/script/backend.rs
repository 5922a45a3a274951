//! Makes checked declarations runnable, on one tier or the other, as the pipeline's extensions.

use std::sync::Arc;

use super::Inputs;
use super::account::Accountant;
use super::check::Checked;
use super::compile::{Code, Compiler, Repr, SLOTS_PER_LOCAL, interrupt};
use super::fold::Folder;
use super::interpret::Script;
use super::ir::Node;
use super::primitive::Site;
use super::syntax::{Expr, Kind, Module, Stage};
use crate::diagnostic::Diagnostic;
use crate::extension::{Board, Formula, Frame, Interruption, Roster, Rule, Scorer};
use crate::types::Type;
use crate::value::{Arena, Constants, Kinds, Memory, Trouble, Value};

/// With up to this many listed options, per-option code is compiled for each, with its fields folded in.
const MOST_SPECIALISED: usize = 16;

#[derive(Clone)]
pub(super) struct Backend {
    pub module: Arc<Module>,
    pub inputs: Arc<Inputs>,
    pub roster: Arc<Roster>,
    /// The compiled features that are true or false: each one's index, and its body before folding.
    pub flags: Arc<Vec<(usize, Node)>>,
    pub first_local: usize,
    pub interprets_all: bool,
}

/// Where a build puts what it makes along the way.
pub(super) struct Build<'a> {
    pub constants: &'a mut Arc<Constants>,
    pub mistakes: &'a mut Vec<Diagnostic>,
}

impl Backend {
    pub fn for_constants(module: &Arc<Module>, inputs: &Inputs, interprets_all: bool) -> Self {
        let (module, inputs) = (Arc::clone(module), Arc::new(inputs.clone()));
        Self { module, inputs, roster: Arc::default(), flags: Arc::default(), first_local: 0, interprets_all }
    }

    /// Runs a `const` now, and makes its value a constant.
    pub fn evaluate(&self, checked: &Checked, constants: &mut Arc<Constants>) -> Result<Value, Diagnostic> {
        let mut mistakes = Vec::new();
        let formula = self.formula(checked, &mut Build { constants, mistakes: &mut mistakes });
        mistakes.pop().map_or(Ok(()), Err)?;
        let (mut arena, mut board) = (Arena::default(), Board::default());
        let mut slots = vec![Value::Unit; SLOTS_PER_LOCAL * checked.locals];
        let mut frame =
            Frame::new(Memory { constants, lent: &[], arena: &mut arena }, &mut slots, &mut board);
        let value = formula.evaluate(&mut frame).and_then(|value| Ok(frame.memory.keep(value)?));
        let value = value
            .map_err(|fault| if fault.span().is_some() { fault } else { fault.at(&checked.body.span) })?;
        Ok(Arc::make_mut(constants).adopt(value, arena.heap()))
    }

    pub fn formula(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Formula> {
        Box::new(self.guarded(checked, None, build))
    }

    pub fn scorer(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Scorer> {
        Box::new(self.guarded::<f64>(checked, Some(Kinds::NUMBER), build))
    }

    pub fn rule(&self, checked: &Checked, build: &mut Build<'_>) -> Box<dyn Rule> {
        let declaration = &self.module.declarations[checked.index];
        // A requirement is all condition.
        let (variants, condition) = if declaration.stage == Stage::Require {
            let condition =
                self.code(checked, (&declaration.body, &checked.body), Some(Kinds::BOOL), None, build);
            let general = Guarded { condition, body: Code::Constant(()) };
            (Variants { general, by_option: Vec::new() }, Some(checked.body.clone()))
        } else {
            (self.guarded(checked, None, build), checked.condition.clone())
        };
        let is_foreign = checked.foreign.is_some();
        Box::new(ScriptRule { variants, condition, backend: self.clone(), index: checked.index, is_foreign })
    }

    fn guarded<T: Repr>(
        &self,
        checked: &Checked,
        gives: Option<Kinds>,
        build: &mut Build<'_>,
    ) -> Variants<T> {
        let declaration = &self.module.declarations[checked.index];
        let mut variant = |option: Option<Value>| Guarded {
            condition: match declaration.condition.as_ref().zip(checked.condition.as_ref()) {
                Some(condition) => self.code(checked, condition, Some(Kinds::BOOL), option, build),
                None => Code::Constant(true),
            },
            body: self.code(checked, (&declaration.body, &checked.body), gives, option, build),
        };
        let listed = self.roster.listed.as_slice();
        let specialises =
            checked.is_per_option() && !self.interprets(checked) && listed.len() <= MOST_SPECIALISED;
        let by_option =
            listed.iter().filter(|_| specialises).map(|option| variant(Some(option.record))).collect();
        Variants { general: variant(None), by_option }
    }

    fn interprets(&self, checked: &Checked) -> bool {
        self.interprets_all || checked.foreign.is_some()
    }

    /// Code for a condition or a body. If it must give certain kinds, another is a fault.
    fn code<T: Repr>(
        &self,
        checked: &Checked,
        (expr, node): (&Expr, &Node),
        gives: Option<Kinds>,
        option: Option<Value>,
        build: &mut Build<'_>,
    ) -> Code<T> {
        // Folding also readies patterns and zones, which the interpreter needs as much.
        let folded = Folder::fold(node, option, build.constants, build.mistakes);
        let is_settled = gives.is_none() || node.ty.is_number() || node.ty == Type::Bool;
        let untested = match self.interprets(checked) {
            false if is_settled => {
                return Compiler::compile(&folded, build.constants, &self.roster, self.first_local);
            }
            false => Compiler::compile(&folded, build.constants, &self.roster, self.first_local),
            true => self.interpreted(expr).unwrap_or_else(|mistake| {
                build.mistakes.push(mistake);
                Code::Constant(Value::Unit)
            }),
        };
        let results = node.results();
        let site = Site::new(if let [only] = results.as_slice() { &only.span } else { &node.span }, []);
        Code::new(move |frame| {
            let value = untested.run(frame)?;
            match gives.map(|kinds| Trouble::unless(0, kinds, value)) {
                Some(Err(trouble)) => Err(interrupt(frame, Interruption::Fault(site.fault(&trouble)))),
                _ => T::of(value),
            }
        })
    }

    fn interpreted(&self, expr: &Expr) -> Result<Code<Value>, Diagnostic> {
        let script = Script::new(expr, &self.module, &self.inputs)?;
        Ok(Code::new(move |frame| {
            script.run(frame).map_err(|fault| interrupt(frame, Interruption::Fault(fault)))
        }))
    }
}

struct Guarded<T> {
    condition: Code<bool>,
    body: Code<T>,
}

struct Variants<T> {
    general: Guarded<T>,
    by_option: Vec<Guarded<T>>,
}

impl<T: Repr> Variants<T> {
    #[inline(always)]
    fn pick(&self, frame: &Frame<'_>) -> &Guarded<T> {
        self.by_option.get(frame.option).unwrap_or(&self.general)
    }
}

impl Formula for Variants<Value> {
    fn evaluate(&self, frame: &mut Frame<'_>) -> Result<Value, Diagnostic> {
        let Guarded { condition, body } = self.pick(frame);
        if condition.finish(frame)? { body.finish(frame) } else { Ok(Value::Unit) }
    }
}

impl Scorer for Variants<f64> {
    fn score(&self, frame: &mut Frame<'_>) -> Result<f64, Diagnostic> {
        self.pick(frame).body.finish(frame)
    }
}

struct ScriptRule {
    variants: Variants<()>,
    /// The condition before folding, in which each part that the user wrote can still be found.
    condition: Option<Node>,
    backend: Backend,
    index: usize,
    is_foreign: bool,
}

impl ScriptRule {
    fn value_of(&self, part: &Expr, frame: &mut Frame<'_>) -> Option<Value> {
        let Backend { roster, first_local, flags, .. } = &self.backend;
        let code = if self.is_foreign {
            self.backend.interpreted(part).ok()?
        } else {
            let mut found = None;
            for root in self.condition.iter().chain(flags.iter().map(|(_, body)| body)) {
                root.walk(&mut |node| found = found.or((node.span == part.span).then_some(node)));
            }
            Compiler::compile(found?, frame.memory.constants, roster, *first_local)
        };
        frame.memory.replace_operations(0);
        code.finish(frame).ok()
    }
}

impl Rule for ScriptRule {
    fn apply(&self, frame: &mut Frame<'_>) -> Result<bool, Diagnostic> {
        let Guarded { condition, body } = self.variants.pick(frame);
        if condition.finish(frame)? { body.finish(frame).map(|()| true) } else { Ok(false) }
    }

    fn account(&self, frame: &mut Frame<'_>) -> Option<String> {
        let declaration = &self.backend.module.declarations[self.index];
        let names_params = declaration.stage == Stage::Require;
        let condition = if names_params { &declaration.body } else { declaration.condition.as_ref()? };
        // The account works in a copy of the arena, so that the decision pays nothing for it.
        let mut arena = frame.memory.arena.clone();
        let memory = Memory { constants: frame.memory.constants, lent: frame.memory.lent, arena: &mut arena };
        let mut copy = Frame { option: frame.option, ..Frame::new(memory, frame.slots, frame.board) };
        let evaluate = |part: &Expr, frame: &mut Frame<'_>| self.value_of(part, frame);
        let flags = |name: &str| {
            let mut flags =
                self.backend.flags.iter().map(|(index, _)| &self.backend.module.declarations[*index]);
            let body = &flags.find(|flag| flag.name.text == name)?.body;
            matches!(body.kind, Kind::Binary(..) | Kind::And(_) | Kind::Or(_) | Kind::Unary(..))
                .then_some(body)
        };
        let mut accountant =
            Accountant { frame: &mut copy, evaluate: &evaluate, names_params, flags: &flags };
        Some(accountant.account(condition, 0))
    }
}
