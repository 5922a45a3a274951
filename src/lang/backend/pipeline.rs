//! A whole decision as one function, which runs as bytecode until there is native code for it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Backend;
use crate::data::value::View;
use crate::data::world::World;
use crate::diagnostic::Diagnostic;
use crate::lang::bytecode::Function;
use crate::lang::ir::Node;
use crate::lang::native::{self, Compiled};
use crate::lang::runtime::{Driver, Registers};

/// By this many decisions, bytecode has typically cost as much more than native code as compiling does.
const HOT: usize = 2000;

pub(crate) struct Pipeline {
    /// The optimised tree, which is kept to be printed.
    pub(in crate::lang) tree: Node,
    function: Arc<Function>,
    /// `None` inside if there can be no native code.
    native: Arc<OnceLock<Option<Compiled>>>,
    /// How many more runs it takes until compiling starts. It stays at 0 once that has happened, or if it never will.
    runs_until_hot: AtomicUsize,
}

impl Pipeline {
    pub(in crate::lang) fn new(tree: Node, function: Function, backend: Backend) -> Self {
        let runs_until_hot = AtomicUsize::new(if backend == Backend::Auto { HOT } else { 0 });
        let pipeline = Self { tree, function: Arc::new(function), native: Arc::default(), runs_until_hot };
        if backend == Backend::Native {
            pipeline.native.get_or_init(|| compile(&pipeline.function));
        }
        pipeline
    }

    /// Makes a decision. An error only means that it must be made again, declaration by declaration, and it has a
    /// diagnostic only where one was at hand.
    #[inline]
    pub fn run<'a>(
        &self,
        registers: &mut Registers,
        driver: &mut impl Driver<'a>,
        world: &dyn World,
    ) -> Result<(), Option<Diagnostic>> {
        match self.native.get() {
            Some(Some(compiled)) => compiled.run(driver),
            _ => self.interpret(registers, driver, world),
        }
    }

    #[inline(never)]
    fn interpret<'a>(
        &self,
        registers: &mut Registers,
        driver: &mut impl Driver<'a>,
        world: &dyn World,
    ) -> Result<(), Option<Diagnostic>> {
        if self.runs_until_hot.try_update(Relaxed, Relaxed, |runs| runs.checked_sub(1)) == Ok(1) {
            self.spawn_compiler(world);
        }
        self.function.run(registers, driver).map(drop).map_err(Some)
    }

    /// Starts compiling without waiting for the policy to become hot, unless it is to stay as bytecode.
    pub fn compile_soon(&self, world: &dyn World) {
        if self.runs_until_hot.swap(0, Relaxed) > 0 {
            self.spawn_compiler(world);
        }
    }

    fn spawn_compiler(&self, world: &dyn World) {
        let (function, native) = (Arc::clone(&self.function), Arc::downgrade(&self.native));
        world.spawn(Box::new(move || {
            // The policy may have been dropped by now.
            if let Some(native) = native.upgrade() {
                native.get_or_init(|| compile(&function));
            }
        }));
    }

    pub fn is_native(&self) -> bool {
        matches!(self.native.get(), Some(Some(_)))
    }

    pub fn print_bytecode(&self, view: View<'_>) -> String {
        self.function.print(view)
    }
}

fn compile(function: &Arc<Function>) -> Option<Compiled> {
    native::compile(function).inspect_err(|cause| tracing::info!(cause, "a policy stays as bytecode")).ok()
}
