//! Loops over arrays, ranges and options.

use super::Lowering;
use super::builder::Freedom;
use crate::data::value::Value;
use crate::lang::bytecode::{BinaryOp, Bounds, Call, Callee, Instr, Place, Reg, Repr};
use crate::lang::ir::{Node, Op};

impl Lowering<'_> {
    pub(super) fn repetition(&mut self, node: &Node, repr: Option<Repr>) -> Reg {
        let (exit, next) = (self.exit(repr), self.code.label());
        let round = |this: &mut Self, body: &Node| {
            this.loops.push((exit, next));
            this.statement(body);
            this.loops.pop();
            this.code.bind(next);
        };
        match (&node.op, node.args.as_slice()) {
            (&Op::For { item, index }, [source, body]) => {
                let array = self.value(source, Repr::Any);
                let array = self.code.snapshot(array);
                let len = self.len(array);
                self.count_up_to(len, |this, position| {
                    if this.variables.is_read(item) {
                        let place = Place::Item { collection: array, index: position, bounds: Bounds::Known };
                        let value = this.load(place, Repr::of(&source.ty.item()), Freedom::Fixed);
                        this.assign_local(item, value);
                    }
                    this.assign_local(index, position);
                    round(this, body);
                });
            }
            (&Op::Count { item, index, inclusive }, [_, _, body]) => {
                let ends = self.operands(&node.args[..2], None, |_| Repr::Int);
                let (from, zero, one) = (self.code.snapshot(ends[0]), self.code.int(0), self.code.int(1));
                let mut len = self.binary(BinaryOp::DistanceInt, ends[1], from, Repr::Int);
                if inclusive {
                    len = self.binary(BinaryOp::AddInt, len, one, Repr::Int);
                }
                self.count_up_to(len, |this, position| {
                    let value = if from == zero {
                        position
                    } else {
                        this.binary(BinaryOp::AddInt, from, position, Repr::Int)
                    };
                    this.assign_local(item, value);
                    this.assign_local(index, position);
                    round(this, body);
                });
            }
            (_, body) => {
                let head = self.code.open_loop();
                body.iter().for_each(|body| round(self, body));
                self.code.jump(head);
                self.code.close_loop();
            }
        }
        self.give(exit, &Node::unit(&node.span));
        self.finish(exit)
    }

    /// Runs `round` with each position below `len`.
    fn count_up_to(&mut self, len: Reg, round: impl FnOnce(&mut Self, Reg)) {
        let (counter, zero, done) = (self.code.temporary(Repr::Int), self.code.int(0), self.code.label());
        let end = self.code.snapshot(len);
        let has_rounds = match self.code.as_constant(end) {
            Some(known) => self.code.constant(Value::Bool(known != Value::Int(0))),
            None => self.binary(BinaryOp::LessInt, zero, end, Repr::Bool),
        };
        self.code.branch(has_rounds, false, done);
        self.code.emit(Instr::Move { to: counter, from: zero });
        let head = self.code.open_loop();
        self.code.mark_as_counter(counter);
        round(self, counter);
        self.code.emit_jump(head, |target| Instr::Next { counter, end, target });
        self.code.close_loop();
        self.code.bind(done);
    }

    pub(super) fn for_options(&mut self, body: &Node) {
        let count = if self.options.is_closed() {
            self.code.int(self.options.listed.len() as i64)
        } else {
            let count =
                self.code.call(Call { callee: Callee::CountOptions, arguments: Vec::new(), site: None });
            self.load(Place::Register(count), Repr::Int, Freedom::Fixed)
        };
        self.count_up_to(count, |this, position| this.with_option(position, body));
    }

    pub(super) fn with_option(&mut self, position: Reg, body: &Node) {
        let outer = std::mem::replace(&mut self.option, position);
        self.statement(body);
        self.option = outer;
    }
}
