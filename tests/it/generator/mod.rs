//! Random typed policies and states, and a comparison of the back ends on them.

mod comparison;
mod declarations;
mod expressions;
mod grammar;
mod program;
mod random;
mod settings;
mod shrinking;
mod states;

pub use self::comparison::{Totals, compare};
pub use self::declarations::generate;
pub use self::shrinking::report;
pub use self::states::Pools;
