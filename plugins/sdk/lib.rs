//! Native plugins for Outweigh, in safe Rust.

mod plugin;

pub use plugin::*;

/// Exports the plugin that a function returns as the entry point of a `cdylib`: `export!(plugin);`.
#[macro_export]
macro_rules! export {
    ($plugin:expr) => {
        // The host looks up this symbol, so nothing else in the library may use the name.
        #[unsafe(no_mangle)]
        extern "C" fn outweigh_plugin() -> *const $crate::abi::Plugin {
            static EXPORTED: std::sync::OnceLock<Option<$crate::Exported>> = std::sync::OnceLock::new();
            let exported = EXPORTED.get_or_init(|| std::panic::catch_unwind(|| $plugin().export()).ok());
            exported.as_ref().map_or(std::ptr::null(), $crate::Exported::descriptor)
        }
    };
}
