//! Compiled code: a tree of closures that pass numbers and truths unboxed.

use crate::data::value::{EvalError, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::ir::Site;
use crate::lang::runtime::{Frame, Interruption};

/// Code stopped early; the frame's `interruption` says why.
pub(in crate::lang) struct Stop;

pub(in crate::lang) type Flow<T> = Result<T, Stop>;

/// How a result is passed.
pub(in crate::lang) trait Repr: Copy + Send + Sync + 'static {
    fn unbox(value: Value) -> Option<Self>;

    #[inline(always)]
    fn of(value: Value) -> Flow<Self> {
        Self::unbox(value).ok_or(Stop)
    }
}

macro_rules! reprs {
    ($($repr:ty: $($pattern:pat => $unboxed:expr),+;)*) => {$(
        impl Repr for $repr {
            #[inline(always)]
            #[allow(unreachable_patterns, reason = "some reprs take every value")]
            fn unbox(value: Value) -> Option<Self> {
                match value {
                    $($pattern => Some($unboxed),)+
                    _ => None,
                }
            }
        }
    )*};
}

reprs! {
    f64: Value::Float(number) => number, Value::Int(number) => number as f64;
    i64: Value::Int(number) => number;
    bool: Value::Bool(truth) => truth;
    Value: value => value;
    (): _ => ();
}

type Closure<T> = Box<dyn Fn(&mut Frame<'_>) -> Flow<T> + Send + Sync>;

/// The two kinds of leaf are read in place by the closure above them, which saves a call each.
pub(in crate::lang) enum Code<T> {
    Constant(T),
    Slot(usize),
    Closure(Closure<T>),
}

impl<T: Repr> Code<T> {
    pub fn new(closure: impl Fn(&mut Frame<'_>) -> Flow<T> + Send + Sync + 'static) -> Self {
        Self::Closure(Box::new(closure))
    }

    #[inline(always)]
    pub fn run(&self, frame: &mut Frame<'_>) -> Flow<T> {
        match self {
            Self::Closure(closure) => closure(frame),
            Self::Constant(value) => Ok(*value),
            Self::Slot(slot) => T::of(*frame.slots.get(*slot).ok_or(Stop)?),
        }
    }

    /// Runs a whole declaration.
    #[inline(always)]
    pub fn finish(&self, frame: &mut Frame<'_>) -> Result<T, Diagnostic> {
        self.run(frame).map_err(|Stop| take_fault(frame))
    }
}

#[cold]
pub(in crate::lang) fn take_fault(frame: &mut Frame<'_>) -> Diagnostic {
    match frame.interruption.take() {
        Some(Interruption::Fault(fault)) => fault,
        _ => Diagnostic::error("fault", "a value doesn't have the type that it was checked for"),
    }
}

pub(in crate::lang) fn interrupt(frame: &mut Frame<'_>, interruption: Interruption) -> Stop {
    frame.interruption = Some(interruption);
    Stop
}

#[cold]
pub(super) fn fail(frame: &mut Frame<'_>, site: &Site, error: EvalError) -> Stop {
    interrupt(frame, Interruption::Fault(site.fault(&error)))
}
