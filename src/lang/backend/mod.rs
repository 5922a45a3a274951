//! Makes checked declarations runnable, each on its own and all together as a pipeline.

mod declaration;
mod pipeline;
mod trace;

pub(super) use self::declaration::{Compiler, Shared, evaluate_constant};
pub(crate) use self::pipeline::Pipeline;

/// What runs a policy's rules. All give the same results, except that Rhai reaches a limit at another point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Backend {
    /// Bytecode at first, and native code once the policy has made a few thousand decisions
    #[default]
    Auto,
    /// Machine code, compiled as the policy loads; bytecode where that isn't possible
    Native,
    /// An interpreter of compiled rules, which needs no executable memory
    Bytecode,
    /// Rhai's own interpreter, which is many times slower
    Rhai,
}
