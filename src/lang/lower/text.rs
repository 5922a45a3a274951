//! Comparing text with what is known at load, and looking text up in tables.

use super::builder::{Freedom, RESULT};
use super::{Lowering, Operation};
use crate::data::schema::Type;
use crate::data::value::{Symbol, Tag, Value};
use crate::lang::bytecode::query::Query;
use crate::lang::bytecode::{Anchor, BinaryOp, Instr, Place, Reg, Repr, Table, UnaryOp};
use crate::lang::ir::{Node, Op};
use crate::lang::ops::Binary;

/// Longer literals aren't compared inline.
const LONGEST_LITERAL: usize = 48;
/// Text is compared in turn with up to this many literals, and otherwise hashed.
const FEW_LITERALS: usize = 4;
/// A table may have this many entries for symbols that aren't its keys, plus a few for each key.
const MOST_GAPS: usize = 512;

impl Lowering<'_> {
    /// Returns the values as symbols, if text of type `ty` is equal to one of them only by having the same bytes.
    /// Text that is a time or a decimal also equals other spellings of itself.
    pub(super) fn plain_symbols(&self, values: &[Value], ty: &Type) -> Option<Vec<Symbol>> {
        let is_plain = |text: &str| {
            matches!(ty.present(), Type::Enum(_))
                || !text.starts_with(|it: char| it.is_ascii_digit() || "+-.".contains(it))
        };
        let symbol = |value: &Value| match value {
            Value::Symbol(symbol) if is_plain(self.constants.view().text(*value)) => Some(*symbol),
            _ => None,
        };
        ty.present().is_text().then(|| values.iter().map(symbol).collect())?
    }

    /// Returns the number of the symbol that has the text of a value of type `ty`, or -1.
    pub(super) fn intern(&mut self, text: Reg, ty: &Type) -> Reg {
        if let Some(Value::Symbol(symbol)) = self.code.as_constant(text) {
            return self.code.int(symbol.index() as i64);
        }
        // The value of an enum is nearly always a symbol. The pipeline leaves any other to the exact code.
        match ty.present() {
            Type::Enum(_) if self.is_pipeline() => self.unary(UnaryOp::SymbolNumber, text, Repr::Int),
            _ => self.query(Query::Intern, [text, text], Repr::Int),
        }
    }

    /// Compares two texts that aren't known at load.
    pub(super) fn same_text(&mut self, operation: Operation<'_>) -> Reg {
        let (nodes, texts) = (operation.operands, self.blamed_operands(operation, |_| Repr::Any));
        [0, 1].into_iter().for_each(|side| self.require_not_missing(texts[side], &nodes[side].ty));
        if !self.is_pipeline() || nodes.iter().any(|node| !matches!(node.ty.present(), Type::Enum(_))) {
            return self.query(Query::Equals, [texts[0], texts[1]], Repr::Bool);
        }
        let [left, right] = [0, 1].map(|side| self.intern(texts[side], &nodes[side].ty));
        self.compare(Binary::Equal, left, right)
    }

    /// Compares the operand on one side with a literal or a column of them on the other.
    pub(super) fn text_equality(&mut self, operation: Operation<'_>, side: usize) -> Option<Reg> {
        let (subject, other) = (&operation.operands[side], &operation.operands[1 - side]);
        if let Op::Column(values) = &other.op {
            let symbols = self.plain_symbols(values, &subject.ty)?;
            let numbers: Vec<Value> = symbols.into_iter().map(|it| Value::count(it.index())).collect();
            let text = self.value(subject, Repr::Any);
            self.require_not_missing(text, &subject.ty);
            let (number, own) = (self.intern(text, &subject.ty), self.column(&numbers, Repr::Int));
            return Some(self.compare(Binary::Equal, number, own));
        }
        let symbols = self.plain_symbols(&[other.as_constant()?], &subject.ty)?;
        let text = self.blamed_operands(operation, |_| Repr::Any)[side];
        self.require_not_missing(text, &subject.ty);
        Some(self.is_any_of(text, subject, &symbols))
    }

    /// Whether the value of `subject`, which is in the register `text`, is one of a few symbols.
    fn is_any_of(&mut self, text: Reg, subject: &Node, symbols: &[Symbol]) -> Reg {
        let never = self.code.constant(Value::Bool(false));
        symbols.iter().fold(never, |is_any, symbol| {
            let literal = self.literal(*symbol).filter(|_| !matches!(subject.ty.present(), Type::Enum(_)));
            let is_equal = match literal {
                Some(literal) => self.has_text(text, literal, Anchor::Whole),
                None => {
                    let (number, wanted) =
                        (self.intern(text, &subject.ty), self.code.int(symbol.index() as i64));
                    self.compare(Binary::Equal, number, wanted)
                }
            };
            self.logic(BinaryOp::Or, is_any, is_equal)
        })
    }

    /// Lowers `item in container`, where the operand at `item` must be one of these symbols.
    pub(super) fn is_listed(
        &mut self,
        operation: Operation<'_>,
        item: usize,
        symbols: &[Symbol],
    ) -> Option<Reg> {
        let subject = &operation.operands[item];
        let is_few = symbols.len() <= if let Type::Enum(_) = subject.ty.present() { 1 } else { FEW_LITERALS };
        let entries = symbols.iter().map(|symbol| (*symbol, Value::Bool(true)));
        let table = if is_few { None } else { Some(self.symbol_table(entries, Value::Bool(false))?) };
        let text = self.blamed_operands(operation, |_| Repr::Any)[item];
        self.require_not_missing(text, &subject.ty);
        Some(match table {
            Some(table) => self.look_up(table, text, &subject.ty, Repr::Bool),
            None => self.is_any_of(text, subject, symbols),
        })
    }

    /// Lowers `starts_with` or `ends_with`.
    pub(super) fn affix(&mut self, operation: Operation<'_>, is_prefix: bool) -> Option<Reg> {
        let [_, affix] = operation.operands else { return None };
        operation.operands.iter().all(|operand| operand.ty.is_text()).then_some(())?;
        let (query, anchor) =
            if is_prefix { (Query::StartsWith, Anchor::Start) } else { (Query::EndsWith, Anchor::End) };
        let texts = self.blamed_operands(operation, |_| Repr::Any);
        let ask = |this: &mut Self| this.query(query, [texts[0], texts[1]], Repr::Bool);
        Some(match affix.as_constant() {
            Some(Value::Symbol(symbol)) if let Some(literal) = self.literal(symbol) => {
                let is_in_heap = self.is(texts[0], Tag::Text);
                self.either((is_in_heap, Repr::Bool), |this| this.has_text(texts[0], literal, anchor), ask)
            }
            _ => ask(self),
        })
    }

    /// Returns the number under which the function holds a symbol's text, unless that is too long.
    fn literal(&mut self, symbol: Symbol) -> Option<u32> {
        let text = Some(self.constants.view().text(Value::Symbol(symbol)))
            .filter(|it| it.len() <= LONGEST_LITERAL)?;
        let known = &mut self.code.function.literals;
        let position = known.iter().rposition(|(it, _)| *it == symbol).unwrap_or_else(|| {
            known.push((symbol, text.into()));
            known.len() - 1
        });
        Some(position as u32)
    }

    fn has_text(&mut self, text: Reg, literal: u32, anchor: Anchor) -> Reg {
        self.code.value(Instr::HasText { to: RESULT, text, literal, anchor }, Repr::Bool, Freedom::Anywhere)
    }

    /// Makes a table by the numbers of symbols, unless those are too far apart.
    pub(super) fn symbol_table(
        &mut self,
        entries: impl Iterator<Item = (Symbol, Value)> + Clone,
        default: Value,
    ) -> Option<u32> {
        let numbers = || entries.clone().map(|(symbol, _)| symbol.index());
        let (first, end) = (numbers().min().unwrap_or(0), numbers().max().map_or(0, |last| last + 1));
        if end - first > 4 * numbers().count() + MOST_GAPS {
            return None;
        }
        let mut table = vec![default; end - first + 1];
        entries.for_each(|(symbol, value)| table[symbol.index() - first] = value);
        Some(self.table(Table { first: first as i64, entries: table.into() }))
    }

    /// Loads the entry of a table for some text of type `ty`.
    pub(super) fn look_up(&mut self, table: u32, text: Reg, ty: &Type, repr: Repr) -> Reg {
        let key = self.intern(text, ty);
        self.load(Place::Table { table, key }, repr, self.by_type())
    }
}
