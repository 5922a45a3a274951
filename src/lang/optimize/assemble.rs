//! Joins a policy's declarations into one tree, in the order in which a decision runs them.
//!
//! Features become locals. Each is also written to its usual place, and `prune` drops the writes that nothing needs.

use std::collections::HashMap;

use super::Plan;
use crate::data::schema::Type;
use crate::data::value::Constants;
use crate::lang::ir::{Locals, Node, Op};
use crate::lang::ops::Binary;
use crate::lang::runtime::{Effect, Input, Task, slot};
use crate::lang::syntax::Stage;

/// Per-option code is repeated for each option if that takes at most this many nodes.
const MOST_UNROLLED: usize = 2000;
/// Declarations share a loop over the options up to this many nodes, beyond which registers run out.
const MOST_FUSED: usize = 400;

/// A declaration that runs in a decision.
pub(in crate::lang) struct Part {
    pub stage: Stage,
    pub is_per_option: bool,
    /// Where a feature or a counter keeps its value.
    pub place: Option<Input>,
    /// The folded tree. That of a rule or a review is an `Op::Rule`.
    pub tree: Node,
    /// The tree as it is folded for each listed option, if there are few.
    pub by_option: Vec<Node>,
}

pub(super) fn assemble(parts: Vec<Part>, plan: &Plan<'_>, constants: &Constants) -> Node {
    let listed = plan.options.listed.len();
    let unrolled_size = |part: &Part| match part.stage {
        Stage::Counter => Some(0),
        _ if part.is_per_option => {
            (part.by_option.len() == listed).then(|| part.by_option.iter().map(Node::size).sum())
        }
        Stage::Scorer => Some(listed * (1 + part.tree.size())),
        _ => Some(0),
    };
    let size: Option<usize> = parts.iter().map(unrolled_size).sum();
    let is_unrolled = plan.options.is_closed() && size.is_some_and(|size| size <= MOST_UNROLLED);
    let id_field =
        constants.view().items(plan.options.keys).iter().position(|key| *key == plan.options.id_key);
    let mut assembler = Assembler {
        plan,
        is_unrolled,
        id_field,
        statements: Vec::new(),
        open_loop: OptionLoop::default(),
        features: HashMap::new(),
        next_local: 0,
        actors: 0,
    };
    let mut by_stage: [Vec<Part>; 8] = Default::default();
    for part in parts {
        let position = match part.stage {
            Stage::Feature | Stage::Counter => 2 * usize::from(part.is_per_option),
            Stage::Offer => 1,
            Stage::Scorer => 3,
            Stage::Rule => 4,
            Stage::Confidence => 5,
            Stage::Review => 6,
            Stage::Output => 7,
            _ => continue,
        };
        by_stage[position].push(part);
    }
    assembler.all(by_stage);
    Node::block(assembler.statements, plan.span)
}

/// A feature's slot or row, with the position of its option if the options are unrolled.
#[derive(PartialEq, Eq, Hash)]
enum Feature {
    Slot(usize),
    Row(usize, Option<usize>),
}

impl Feature {
    fn at(input: Input, option: Option<usize>) -> Option<Self> {
        match input {
            Input::Slot(slot) => Some(Self::Slot(slot)),
            Input::OptionFeature(row) => Some(Self::Row(row, option)),
            _ => None,
        }
    }
}

/// The declarations that run together for each option.
#[derive(Default)]
struct OptionLoop {
    body: Vec<Node>,
    size: usize,
    /// Whether one of them adds to a list whose order matters, such as the reasons.
    has_ordered_effects: bool,
}

struct Assembler<'a> {
    plan: &'a Plan<'a>,
    is_unrolled: bool,
    /// The position of `id` in an option's record.
    id_field: Option<usize>,
    statements: Vec<Node>,
    open_loop: OptionLoop,
    /// The local of each feature that is in scope.
    features: HashMap<Feature, usize>,
    next_local: usize,
    actors: usize,
}

impl Assembler<'_> {
    fn all(&mut self, stages: [Vec<Part>; 8]) {
        let [features, offers, option_features, scorers, rules, confidence, reviews, outputs] = stages;
        let (span, first_output) = (self.plan.span, self.plan.first_output);
        self.features(features, Task::ReadCounter);
        for (position, offer) in offers.into_iter().enumerate() {
            self.add(offer, |_, value| {
                vec![Node::statement(Op::Task(Task::Offer(position)), vec![value], span)]
            });
        }
        self.features(option_features, Task::ReadOptionCounter);
        self.actors = scorers.len();
        for (scorer, &weight) in
            scorers.into_iter().zip(self.plan.weights).filter(|(_, weight)| **weight != 0.0)
        {
            let score = |_: &mut Self, value| vec![Node::statement(Op::Score(weight), vec![value], span)];
            self.add(Part { is_per_option: true, ..scorer }, score);
        }
        if self.plan.learns {
            self.task(Task::AddLearned);
        }
        rules.into_iter().for_each(|rule| self.rule(rule));
        self.task(Task::Rank);

        let read = |slot: usize, ty: Type| Node::new(Op::Read(Input::Slot(slot)), Vec::new(), ty, span);
        let test =
            |operator, slot| Node::binary(operator, read(slot, Type::Dynamic), Node::unit(span), Type::Bool);
        let earlier = std::mem::take(&mut self.statements);
        for formula in confidence {
            let lacks_one = test(Binary::Equal, slot::CONFIDENCE);
            self.add(formula, |_, value| {
                let number = Node::call("to_float", vec![value], Type::Float);
                vec![Node::when(lacks_one.clone(), vec![write(Input::Slot(slot::CONFIDENCE), number)])]
            });
        }
        let first_review = self.statements.len();
        reviews.into_iter().for_each(|review| self.rule(review));
        let is_free = read(slot::FORCED, Type::Bool).not();
        let reviews = self.statements.split_off(first_review);
        self.statements.extend((!reviews.is_empty()).then(|| Node::when(is_free, reviews)));
        let once_chosen = std::mem::replace(&mut self.statements, earlier);
        if !once_chosen.is_empty() {
            self.statements.push(Node::when(test(Binary::NotEqual, slot::CHOICE), once_chosen));
        }
        self.task(Task::Conclude);
        for (position, output) in outputs.into_iter().enumerate() {
            self.add(output, |_, value| vec![write(Input::Slot(first_output + position), value)]);
        }
    }

    fn task(&mut self, task: Task) {
        self.close_loop();
        self.statements.push(Node::statement(Op::Task(task), Vec::new(), self.plan.span));
    }

    fn features(&mut self, features: Vec<Part>, read_counter: fn(usize) -> Task) {
        for (position, feature) in features.into_iter().enumerate() {
            let Some(place) = feature.place.filter(|_| feature.stage == Stage::Feature) else {
                self.task(read_counter(position));
                continue;
            };
            let mut options = (feature.is_per_option && self.is_unrolled).then_some(0..);
            self.add(feature, |this, value| {
                let (local, read) =
                    (this.next_local, Node::local(this.next_local, value.ty.clone(), &value.span));
                this.next_local += 1;
                let option = options.as_mut().and_then(Iterator::next);
                this.features.extend(Feature::at(place, option).map(|feature| (feature, local)));
                vec![Node::set(local, value), write(place, read)]
            });
        }
    }

    fn rule(&mut self, mut rule: Part) {
        for tree in rule.by_option.iter_mut().chain([&mut rule.tree]) {
            if let Op::Rule { actor, .. } = &mut tree.op {
                *actor = self.actors;
            }
        }
        if self.plan.options.is_closed() {
            rule.tree.rewrite(&mut |node| self.drop_own_id(node));
        }
        self.actors += 1;
        self.add(rule, |_, tree| vec![tree]);
    }

    /// Turns `veto(option.id)` into `veto()`, which is the same where no two options have one id.
    fn drop_own_id(&self, node: &mut Node) {
        let takes_id = match node.op {
            Op::Effect(Effect::Veto, _) => node.args.len() == 1,
            Op::Effect(Effect::Add | Effect::Scale, _) => node.args.len() == 2,
            _ => false,
        };
        if takes_id
            && matches!(node.args[0].op, Op::Field(position) if Some(position) == self.id_field)
            && matches!(node.args[0].args[0].op, Op::Read(Input::Option))
        {
            node.args.remove(0);
        }
    }

    /// Adds a declaration. `wrap` makes the statements that use its tree, once for each copy.
    fn add(&mut self, part: Part, mut wrap: impl FnMut(&mut Self, Node) -> Vec<Node>) {
        let Part { is_per_option, tree, mut by_option, .. } = part;
        if is_per_option && self.is_unrolled {
            by_option.resize(self.plan.options.listed.len(), tree);
            for (option, tree) in by_option.into_iter().enumerate() {
                let tree = self.link(tree, Some(option));
                // The statements aren't wrapped in a block, so that a feature's local stays in scope.
                let at_option = |it: Node| Node::statement(Op::AtOption(option), vec![it], self.plan.span);
                let statements: Vec<Node> = wrap(self, tree).into_iter().map(at_option).collect();
                self.statements.extend(statements);
            }
            return;
        }
        let (size, is_ordered) = (tree.size(), tree.any(&is_ordered_effect));
        let is_alone = !is_per_option || tree.any(&reaches_other_options);
        if is_alone
            || self.open_loop.size + size > MOST_FUSED
            || is_ordered && self.open_loop.has_ordered_effects
        {
            self.close_loop();
        }
        let tree = self.link(tree, None);
        let statements = wrap(self, tree);
        if !is_per_option {
            return self.statements.extend(statements);
        }
        self.open_loop.body.extend(statements);
        self.open_loop.size += size;
        self.open_loop.has_ordered_effects |= is_ordered;
        if is_alone {
            self.close_loop();
        }
    }

    fn close_loop(&mut self) {
        let body = std::mem::take(&mut self.open_loop).body;
        if !body.is_empty() {
            self.features.retain(|feature, _| !matches!(feature, Feature::Row(_, None)));
            let span = self.plan.span;
            self.statements.push(Node::statement(Op::ForOptions, vec![Node::block(body, span)], span));
        }
    }

    /// Gives a tree locals of its own, and makes it read features from theirs.
    fn link(&mut self, mut tree: Node, option: Option<usize>) -> Node {
        let first = self.next_local;
        self.next_local += Locals::of(&tree).end();
        tree.shift_locals(first);
        tree.rewrite(&mut |node| {
            if let Op::Read(input) = node.op
                && let Some(local) =
                    Feature::at(input, option).and_then(|feature| self.features.get(&feature))
            {
                node.op = Op::Local(*local);
            }
        });
        tree
    }
}

fn write(place: Input, value: Node) -> Node {
    let span = value.span.clone();
    Node::statement(Op::Write(place), vec![value], &span)
}

fn is_ordered_effect(node: &Node) -> bool {
    matches!(node.op, Op::Effect(Effect::Force | Effect::Because, _))
}

/// Whether the node may change another option than the current one, or calls code that has an order of its own.
fn reaches_other_options(node: &Node) -> bool {
    match node.op {
        Op::Effect(Effect::Veto, _) => !node.args.is_empty(),
        Op::Effect(Effect::Add | Effect::Scale, _) => node.args.len() > 1,
        Op::Native(..) | Op::Script(_) => true,
        _ => false,
    }
}
