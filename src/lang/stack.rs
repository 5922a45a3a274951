//! Room on the stack, for the passes and the interpreter that recurse.

#[cfg(not(target_family = "wasm"))]
pub(super) use self::native::{is_low, maybe_grow};
#[cfg(target_family = "wasm")]
pub(super) use self::wasm::{is_low, maybe_grow};

#[cfg(not(target_family = "wasm"))]
mod native {
    pub use stacker::maybe_grow;

    pub fn is_low(reserve: usize) -> bool {
        stacker::remaining_stack().is_some_and(|left| left < reserve)
    }
}

/// A module's call stack belongs to its runtime, and can be neither grown nor measured. The second stack that holds
/// its larger variables can be measured, and grows at a similar rate.
#[cfg(target_family = "wasm")]
mod wasm {
    use std::sync::atomic::{AtomicUsize, Ordering};

    /// Enough for the deepest recursion that rules may use. V8's call stack of about 1 MB lasts beyond 1,000 KiB of this.
    const MOST_USED: usize = 700 << 10;

    /// The highest address at which work has started. The stack grows downwards.
    static TOP: AtomicUsize = AtomicUsize::new(0);

    fn position() -> usize {
        let marker = 0_u8;
        std::ptr::from_ref(std::hint::black_box(&marker)).addr()
    }

    pub fn maybe_grow<T>(_reserve: usize, _size: usize, work: impl FnOnce() -> T) -> T {
        TOP.fetch_max(position(), Ordering::Relaxed);
        work()
    }

    pub fn is_low(_reserve: usize) -> bool {
        TOP.load(Ordering::Relaxed).saturating_sub(position()) > MOST_USED
    }
}
