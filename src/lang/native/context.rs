//! What native code is given when it starts, and the Rust functions that it calls.

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::data::value::{Heaps, Space, Value};
use crate::diagnostic::Diagnostic;
use crate::lang::bytecode::{Call, Callee, MathFunction};
use crate::lang::runtime::{Driver, Effect, Frame, Standing};

/// Takes a [`Context`], and returns whether it ran to the end.
pub(super) type Entry = unsafe extern "C" fn(*mut Context<'_>) -> bool;

/// How many items of each list the code indexes without a check.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub state: usize,
    pub slots: usize,
    pub fired: usize,
    /// Whether it reads from any heap.
    pub heaps: bool,
}

/// The addresses of one heap's cells and text.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Addresses {
    pub cells: *const Value,
    pub text: *const u8,
}

/// Native code reads the public fields at their offsets.
#[repr(C)]
pub(super) struct Context<'a> {
    pub state: *const Value,
    pub slots: *mut Value,
    pub standings: *mut Standing,
    pub fired: *mut bool,
    pub features: *mut Value,
    pub features_per_option: usize,
    pub operations: *mut usize,
    /// The frame's, which queries take.
    pub frame_heaps: *const Heaps<'a>,
    /// Performs a task, and returns whether it succeeded. It knows the type of `driver`.
    pub perform: unsafe extern "C" fn(&mut Self, &Call, *mut Value) -> bool,
    driver: *mut (),
    /// Borrowed from `driver`, and taken again after each use of that.
    frame: *mut Frame<'a>,
    failure: Option<Failure>,
    /// By the index of their space. Only the heaps that the frame has are filled in.
    pub heaps: [MaybeUninit<Addresses>; 256],
}

enum Failure {
    Fault(Diagnostic),
    /// A panic can't unwind through native code, so it is carried around it.
    Panic(Box<dyn Any + Send>),
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn enter<D: Driver<'a>>(
        entry: Entry,
        needs: Needs,
        driver: &mut D,
    ) -> Result<(), Option<Diagnostic>> {
        let driver: *mut D = driver;
        // SAFETY: the pointer comes from an exclusive borrow that lasts until this function returns.
        let frame = unsafe { (*driver).frame() };
        if frame.state.len() < needs.state
            || frame.slots.len() < needs.slots
            || frame.eval.fired.len() < needs.fired
        {
            return Err(None);
        }
        let mut context = Self {
            state: frame.state.as_ptr(),
            slots: std::ptr::null_mut(),
            standings: std::ptr::null_mut(),
            fired: frame.eval.fired.as_mut_ptr(),
            features: std::ptr::null_mut(),
            features_per_option: frame.eval.features_per_option,
            operations: frame.heaps.arena.operations_address(),
            frame_heaps: &raw const frame.heaps,
            perform: perform::<D>,
            driver: driver.cast(),
            frame: std::ptr::null_mut(),
            failure: None,
            heaps: [MaybeUninit::uninit(); 256],
        };
        if needs.heaps {
            let constants = frame.heaps.constants.addresses();
            let borrowed = frame.heaps.borrowed.iter().map(|heap| heap.addresses());
            let spaces = context.heaps[Space::CONSTANTS.index()..].iter_mut();
            for (space, (cells, text)) in spaces.zip([constants].into_iter().chain(borrowed)) {
                space.write(Addresses { cells, text });
            }
        }
        context.attach(frame);
        // SAFETY: the code indexes the state, the slots and the flags only within `needs`, and the standings and features
        // only by the positions of options. It follows a handle only within its length: `lower` leaves out the check
        // of the tag and the index only after an earlier one, in a loop up to that length, and in an array that it has
        // allocated. A frame's handles all point into its own heaps, which don't shrink while they are in use.
        if unsafe { entry(&raw mut context) } {
            return Ok(());
        }
        match context.failure {
            Some(Failure::Panic(panic)) => resume_unwind(panic),
            Some(Failure::Fault(fault)) => Err(Some(fault)),
            None => Err(None),
        }
    }

    /// Takes the addresses that a task may have changed.
    #[inline(always)]
    fn attach(&mut self, frame: &mut Frame<'a>) {
        self.slots = frame.slots.as_mut_ptr();
        self.standings = frame.eval.standings.as_mut_ptr();
        self.features = frame.eval.features.as_mut_ptr();
        self.attach_arena(frame);
        self.frame = frame;
    }

    /// Takes the addresses that any call may have changed.
    #[inline(always)]
    fn attach_arena(&mut self, frame: &mut Frame<'a>) {
        let (cells, text) = frame.heaps.arena.addresses();
        self.heaps[Space::ARENA.index()].write(Addresses { cells, text });
    }

    /// Runs a call's work, and returns whether it succeeded.
    #[inline(always)]
    fn guard(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Diagnostic>) -> bool {
        self.failure = Some(match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(())) => return true,
            Ok(Err(fault)) => Failure::Fault(fault),
            Err(panic) => Failure::Panic(panic),
        });
        false
    }
}

/// Makes a call, and returns whether it succeeded. The values are its arguments, and the first gets its result.
pub(super) type Host = unsafe extern "C" fn(&mut Context<'_>, &Call, *mut Value) -> bool;

/// Returns the function that makes calls of this kind. Each common kind has a copy, from which the compiler drops the
/// other kinds and the registers that they would make it save.
pub(super) fn host(callee: &Callee) -> Host {
    macro_rules! only {
        ($kind:pat) => {{
            unsafe extern "C" fn host(context: &mut Context<'_>, call: &Call, values: *mut Value) -> bool {
                context.guard(|context| match call.callee {
                    // SAFETY: nothing else uses the frame while native code waits. It has written one value for each
                    // argument, in a buffer with room for at least one.
                    $kind => unsafe {
                        let (frame, count) = (&mut *context.frame, call.arguments.len());
                        values.write(call.invoke(frame, std::slice::from_raw_parts(values, count))?);
                        context.attach_arena(frame);
                        Ok(())
                    },
                    _ => Err(Diagnostic::error("fault", "a call was made as one of another kind")),
                })
            }
            host
        }};
    }
    match callee {
        Callee::Direct(..) => only!(Callee::Direct(..)),
        Callee::Force(_) => only!(Callee::Force(_)),
        Callee::Effect(Effect::Because, _) => only!(Callee::Effect(Effect::Because, _)),
        Callee::Apply(_) => only!(Callee::Apply(_)),
        _ => only!(
            Callee::CountOptions
                | Callee::Read(_)
                | Callee::Effect(..)
                | Callee::Native(..)
                | Callee::Script(..)
        ),
    }
}

/// The [`Host`] of tasks.
unsafe extern "C" fn perform<'a, D: Driver<'a>>(
    context: &mut Context<'a>,
    call: &Call,
    values: *mut Value,
) -> bool {
    context.guard(|context| {
        let Callee::Task(task) = call.callee else { return Ok(()) };
        // SAFETY: as in `host`, and `enter` gave this function the type of its driver. The frame is borrowed from the driver again afterwards.
        let (driver, argument) = unsafe {
            (
                &mut *context.driver.cast::<D>(),
                if call.arguments.is_empty() { Value::Unit } else { values.read() },
            )
        };
        driver.perform(task, argument)?;
        context.attach(driver.frame());
        Ok(())
    })
}

pub(super) extern "C" fn math((_, function): &MathFunction, left: f64, right: f64) -> f64 {
    function(left, right)
}
