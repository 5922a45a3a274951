//! Loops, and the array methods that take a closure. Each round pays for its body in advance.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::code::{Code, Flow, Stop, fail};
use super::{Compiler, bind};
use crate::data::value::Value;
use crate::lang::ir::{Node, Op, Site};
use crate::lang::ops::each::{Each, Pass};
use crate::lang::runtime::{Frame, Interruption};

struct Round {
    body: Code<()>,
    cost: usize,
    site: Site,
}

impl Round {
    #[inline(always)]
    fn run(&self, frame: &mut Frame<'_>) -> Flow<ControlFlow<Value>> {
        frame.heaps.charge(self.cost).map_err(|limit| fail(frame, &self.site, limit.into()))?;
        if self.body.run(frame).is_ok() {
            return Ok(ControlFlow::Continue(()));
        }
        match frame.interruption.take() {
            Some(Interruption::Continue) => Ok(ControlFlow::Continue(())),
            Some(Interruption::Break(value)) => Ok(ControlFlow::Break(value)),
            other => {
                frame.interruption = other;
                Err(Stop)
            }
        }
    }

    /// Runs once for each item that `next` gives, with the item and its index in `slots`.
    #[inline(always)]
    fn over(
        &self,
        frame: &mut Frame<'_>,
        slots: [usize; 2],
        next: impl Fn(&Frame<'_>, usize) -> Option<Value>,
    ) -> Flow<Value> {
        let mut index = 0;
        while let Some(item) = next(frame, index) {
            bind(frame, slots[0], item);
            bind(frame, slots[1], Value::count(index));
            if let ControlFlow::Break(value) = self.run(frame)? {
                return Ok(value);
            }
            index += 1;
        }
        Ok(Value::Unit)
    }
}

impl Compiler<'_> {
    pub(super) fn repetition(&self, node: &Node) -> Code<Value> {
        let round =
            |body: &Node| Round { body: self.code(body), cost: body.size(), site: Site::new(&node.span, []) };
        match (&node.op, node.args.as_slice()) {
            (Op::Loop, [body]) => {
                let round = round(body);
                Code::new(move |frame| {
                    loop {
                        if let ControlFlow::Break(value) = round.run(frame)? {
                            return Ok(value);
                        }
                    }
                })
            }
            (&Op::For { item, index }, [array, body]) => {
                let (array, round) = (self.code::<Value>(array), round(body));
                let slots = [self.slot(item), self.slot(index)];
                Code::new(move |frame| {
                    let array = array.run(frame)?;
                    round.over(frame, slots, |frame, index| {
                        frame.heaps.view().items(array).get(index).copied()
                    })
                })
            }
            (&Op::Count { item, index, inclusive }, [from, to, body]) => {
                let (from, to, round) = (self.code::<i64>(from), self.code::<i64>(to), round(body));
                let slots = [self.slot(item), self.slot(index)];
                Code::new(move |frame| {
                    let (from, to) = (from.run(frame)?, to.run(frame)?);
                    let is_within = |item: &i64| *item < to || inclusive && *item == to;
                    round.over(frame, slots, |_, index| {
                        from.checked_add(index as i64).filter(is_within).map(Value::Int)
                    })
                })
            }
            (Op::Each { each, parameters, site }, [array, initial, body]) => {
                self.each(*each, parameters, site, [array, initial, body])
            }
            // Nothing foreign is given to the compiler.
            _ => Code::new(|_| Err(Stop)),
        }
    }

    fn each(&self, each: Each, parameters: &[usize], site: &Arc<Site>, nodes: [&Node; 3]) -> Code<Value> {
        let (cost, site) = (nodes[2].size(), Arc::clone(site));
        let [array, initial, body] = nodes.map(|node| self.code::<Value>(node));
        let slots: Vec<usize> = parameters.iter().map(|local| self.slot(*local)).collect();
        Code::new(move |frame| {
            let (array, initial) = (array.run(frame)?, initial.run(frame)?);
            let mut pass =
                Pass::start(each, &mut frame.heaps, array, initial).map_err(|it| fail(frame, &site, it))?;
            for position in 0..frame.heaps.view().items(array).len() {
                frame.heaps.charge(cost).map_err(|limit| fail(frame, &site, limit.into()))?;
                let item = frame.heaps.item(array, position);
                for (slot, argument) in slots.iter().zip(pass.arguments(position, item)) {
                    bind(frame, *slot, argument);
                }
                let result = body.run(frame)?;
                if pass.take(position, item, result).map_err(|it| fail(frame, &site, it))?.is_break() {
                    break;
                }
            }
            pass.finish(&mut frame.heaps).map_err(|error| fail(frame, &site, error))
        })
    }
}
