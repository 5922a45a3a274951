//! Rhai's engine with its library and our limits, and the conversion of values to and from it.
//!
//! The interpreter runs scripts on it, and compiled code calls it for the library functions that have no direct form.

mod comparators;
mod convert;

use rhai::packages::{self, Package};
use rhai::{Dynamic, Engine, EvalAltResult};

pub(super) use self::convert::{handle, native, value};
use crate::data::value::{EvalError, Limit};

pub(super) type RhaiResult<T = Dynamic> = Result<T, Box<EvalAltResult>>;

pub(super) fn engine() -> Engine {
    let mut engine = Engine::new_raw();
    // The standard library without its clock.
    packages::CorePackage::new().register_into_engine(&mut engine);
    packages::LogicPackage::new().register_into_engine(&mut engine);
    packages::BitFieldPackage::new().register_into_engine(&mut engine);
    packages::BasicMathPackage::new().register_into_engine(&mut engine);
    packages::BasicArrayPackage::new().register_into_engine(&mut engine);
    packages::BasicMapPackage::new().register_into_engine(&mut engine);
    packages::MoreStringPackage::new().register_into_engine(&mut engine);
    comparators::register(&mut engine);
    engine
        .set_optimization_level(rhai::OptimizationLevel::None)
        .disable_symbol("eval")
        // The parser has bounded the depth already.
        .set_max_expr_depths(0, 0)
        .set_max_call_levels(Limit::CALLS)
        .set_max_array_size(Limit::CELLS)
        .set_max_map_size(Limit::CELLS)
        .set_max_string_size(Limit::TEXT_BYTES)
        // Some of Rhai's methods call a function by name, so `sleep` is replaced with a no-op.
        .register_fn("sleep", |_: i64| ())
        .register_fn("sleep", |_: f64| ());
    engine
}

/// Converts an error that Rhai's library raised.
pub(super) fn cause(error: &EvalAltResult) -> EvalError {
    match error.unwrap_inner() {
        EvalAltResult::ErrorRuntime(payload, _) | EvalAltResult::ErrorTerminated(payload, _) => {
            let limit = payload.read_lock::<Limit>().map(|limit| EvalError::from(*limit));
            limit.unwrap_or_else(|| EvalError::other(payload.to_string()))
        }
        EvalAltResult::ErrorDataTooLarge(what, _) if what.contains("string") => Limit::Text.into(),
        EvalAltResult::ErrorDataTooLarge(..) => Limit::Cells.into(),
        other => {
            // Rhai's position refers to the generated source, which the user never sees.
            let message = other.to_string();
            EvalError::other(format!(
                "Rhai says: {}",
                message.rsplit_once(" (line ").map_or(&*message, |(cause, _)| cause)
            ))
        }
    }
}
