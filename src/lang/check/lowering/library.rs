//! Calls that the interpreter leaves to Rhai: of its library, through `call`, and of a policy's function as a method.

use super::arguments::{Argument, root_variable};
use super::build::Builder;
use crate::data::schema::Type;
use crate::lang::builtins::library::{self, Call, Form, Function, MAX_ARGUMENTS, Part};
use crate::lang::check::body::Body;
use crate::lang::check::lowered_locals::{Callable, Known};
use crate::lang::ir::{Node, Primitive, resolve};
use crate::lang::syntax::{Expr, Name, Style};

/// What a lowered call gives, once its steps have run.
pub(super) struct Outcome {
    pub result: Node,
    /// The value to assign to the receiver.
    pub receiver: Option<Node>,
}

impl Outcome {
    pub fn giving(result: Node) -> Self {
        Self { result, receiver: None }
    }
}

impl Body<'_, '_> {
    /// Returns `None` if the call can't be lowered.
    pub(super) fn library_call(
        &mut self,
        call: &Expr,
        name: &Name,
        written: &[Expr],
        style: Style,
    ) -> Option<Node> {
        let (ir, mut steps) = (Builder::new(call), Vec::new());
        let arguments = self.arguments(&ir, written, true, &mut steps);
        let is_own =
            style == Style::Method && self.checker.module.function(&name.text, written.len() - 1).is_some();
        let is_function = |argument: &Argument| matches!(argument, Argument::Known(Known::Function(_)));
        let Outcome { result, receiver } = match (name.text.as_str(), arguments.as_slice()) {
            (name, [Argument::Value(this), rest @ ..]) if is_own => {
                self.method_call(&ir, &Callable::Named(name.to_owned()), this, rest, &mut steps)?
            }
            _ if is_own => return None,
            ("call", [Argument::Known(Known::Function(callable)), rest @ ..]) => {
                Outcome::giving(self.invoke(&ir, callable, None, rest.to_vec())?.into_node(&ir))
            }
            ("call", [Argument::Value(this), Argument::Known(Known::Function(callable)), rest @ ..]) => {
                self.method_call(&ir, callable, this, rest, &mut steps)?
            }
            (name, [Argument::Known(Known::Range(range))]) => Outcome::giving(range.property(&ir, name)?),
            (name, _) if arguments.iter().any(is_function) => {
                self.array_method(&ir, name, &arguments, &mut steps)?
            }
            // Text in the place of a function names one, which only the interpreter can look up.
            ("dedup" | "drain" | "order" | "retain", [_, Argument::Value(_)]) => return None,
            (name, _) => self.data_call(&ir, library::find(name)?, &arguments, &mut steps)?,
        };
        let mut result = self.keep(result, &mut steps).get();
        if let Some(receiver) = receiver.filter(|_| is_own || !resolve::keeps_receiver(name)) {
            steps.push(self.write_back(call, written.first()?, receiver)?);
        }
        // A fault about the result quotes the function's name, as it does in an interpreted declaration.
        result.span = name.span.clone();
        Some(ir.block(steps, result))
    }

    fn method_call(
        &mut self,
        ir: &Builder,
        callable: &Callable,
        this: &Node,
        arguments: &[Argument],
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        let inlined = self.invoke(ir, callable, Some(this.clone()), arguments.to_vec())?;
        steps.extend(inlined.steps);
        Some(Outcome { result: inlined.body, receiver: Some(self.read(inlined.this?, &ir.span)) })
    }

    fn data_call(
        &mut self,
        ir: &Builder,
        function: &'static Function,
        arguments: &[Argument],
        steps: &mut Vec<Node>,
    ) -> Option<Outcome> {
        let result = self.apply_library(ir, function, Part::Result, arguments)?;
        if function.receiver.is_none() {
            return Some(Outcome::giving(result));
        }
        // The receiver is computed even if it isn't assigned, because that may fail.
        let receiver = self.apply_library(ir, function, Part::Receiver, arguments)?;
        let receiver = Some(self.keep(receiver, steps).get());
        Some(Outcome { result: if result.ty == Type::Unit { ir.unit() } else { result }, receiver })
    }

    /// Applies a function of the library to arguments that have been evaluated.
    pub(super) fn apply_library(
        &self,
        ir: &Builder,
        function: &'static Function,
        part: Part,
        arguments: &[Argument],
    ) -> Option<Node> {
        let (mut forms, mut operands, mut types) = ([Form::Value; MAX_ARGUMENTS], Vec::new(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let (form, ty) = match argument {
                Argument::Value(value) => {
                    operands.push(value.clone());
                    let form = match self.character(value) {
                        None => Form::Value,
                        Some(is_certain) => is_certain.then_some(Form::Character)?,
                    };
                    (form, if position == 0 { value.ty.present() } else { &value.ty })
                }
                Argument::Known(Known::Range(range)) => {
                    operands.extend([range.from.get(), range.to.get()]);
                    (Form::Range { inclusive: range.inclusive }, &Type::Dynamic)
                }
                Argument::Known(Known::Function(_)) => (Form::Function, &Type::Dynamic),
            };
            *forms.get_mut(position)? = form;
            types.push(ty.clone());
        }
        let call = Call { function, part, forms };
        Some(ir.apply(Primitive::Library(call), operands, (call.outcome().ty)(&types).bounded()))
    }

    /// Assigns to the receiver if it is a variable or a part of one. As in the interpreter, its keys are
    /// evaluated again.
    fn write_back(&mut self, call: &Expr, place: &Expr, value: Node) -> Option<Node> {
        let Some(variable) = root_variable(place) else { return Some(Node::unit(&call.span)) };
        let local = *self.pass.variables.get(&variable)?;
        let keys = self.exprs(place.place().1);
        Some(self.assign_to(local, keys, value, call))
    }
}
