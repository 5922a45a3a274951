//! Compiles bytecode to machine code with Cranelift.
//!
//! Native code only has to notice a fault. The interpreter then makes the decision again, and words the error.
#![expect(unsafe_code, reason = "this is the boundary with generated code")]

mod context;
mod memory;
mod operators;
mod translate;

use std::sync::{Arc, Mutex, PoisonError};

use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use self::context::{Context, Entry, Needs};
use super::bytecode::Function;
use super::runtime::Driver;
use crate::diagnostic::Diagnostic;

/// Longer functions stay as bytecode, since compiling them would take many seconds and much memory.
const MOST_INSTRUCTIONS: usize = 200_000;

/// The machine code of one function. It is freed when this is dropped.
pub(super) struct Compiled {
    entry: Entry,
    needs: Needs,
    /// The code holds the addresses of the function's tables and calls.
    _function: Arc<Function>,
    _memory: Memory,
}

/// The lock is never contended. It only makes the module `Sync`.
struct Memory(Mutex<Option<JITModule>>);

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(module) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: the code is only reached through a borrow of its `Compiled`, so no thread is running it.
            unsafe { module.free_memory() }
        }
    }
}

/// The error says why there is no native code, such as that the system refuses executable memory.
pub(super) fn compile(function: &Arc<Function>) -> Result<Compiled, String> {
    if function.code.len() > MOST_INSTRUCTIONS {
        return Err(format!("the policy has over {MOST_INSTRUCTIONS} instructions"));
    }
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?
        .finish(settings::Flags::new(flags))
        .map_err(|error| error.to_string())?;
    let mut memory = Memory(Mutex::new(None));
    let slot = memory.0.get_mut().unwrap_or_else(PoisonError::into_inner);
    let module = slot.insert(JITModule::new(JITBuilder::with_isa(isa, default_libcall_names())));

    let mut context = module.make_context();
    let needs = translate::translate(function, &mut context.func, module.target_config());
    let id = module.declare_anonymous_function(&context.func.signature).map_err(|error| error.to_string())?;
    module.define_function(id, &mut context).map_err(|error| format!("{error:?}"))?;
    module.finalize_definitions().map_err(|error| error.to_string())?;
    // SAFETY: `translate` gave the function the signature of `Entry`, in the platform's C calling convention.
    let entry = unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    Ok(Compiled { entry, needs, _function: Arc::clone(function), _memory: memory })
}

impl Compiled {
    /// The error is `None` unless a call gave one.
    #[inline]
    pub fn run<'a>(&self, driver: &mut impl Driver<'a>) -> Result<(), Option<Diagnostic>> {
        Context::enter(self.entry, self.needs, driver)
    }
}
