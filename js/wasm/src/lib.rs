//! The WebAssembly module of the JavaScript package. Each instance of it holds one policy.
//!
//! An exported function takes its arguments as texts from the host, sends one text back, and returns whether that is a
//! result and not an error. `js/src/instance.ts` is the other side.

mod calls;
mod host;
#[cfg(target_family = "wasm")]
mod math;
mod world;

use std::cell::RefCell;

use outweigh::{Error, binding};

use self::calls::Loaded;

thread_local! {
    static LOADED: RefCell<Option<Loaded>> = const { RefCell::new(None) };
}

fn answer(result: Result<String, Error>) -> bool {
    match &result {
        Ok(text) => host::send(text),
        Err(error) => {
            let message = binding::to_text(&error.to_string());
            host::send(&format!(r#"{{"message":{message},"diagnostics":{}}}"#, binding::diagnostics(error)));
        }
    }
    result.is_ok()
}

fn with_policy(call: fn(&mut Loaded) -> Result<String, Error>) -> Result<String, Error> {
    LOADED.with_borrow_mut(|loaded| {
        call(loaded.as_mut().ok_or_else(|| binding::bad_request("no policy is loaded"))?)
    })
}

fn load() -> Result<String, Error> {
    let (loaded, description) = Loaded::new()?;
    LOADED.set(Some(loaded));
    Ok(description)
}

macro_rules! export {
    ($($name:literal $function:ident => $result:expr,)*) => {$(
        #[expect(unsafe_code, reason = "the module has no other symbol of this name")]
        #[unsafe(export_name = $name)]
        extern "C" fn $function() -> bool {
            answer($result)
        }
    )*};
}

export! {
    "load" call_load => load(),
    "check" call_check => calls::check(),
    "decide" call_decide => with_policy(Loaded::decide),
    "explain" call_explain => with_policy(Loaded::explain),
    "record" call_record => with_policy(Loaded::record),
    "counters" call_counters => with_policy(Loaded::counters),
    "setCounter" call_set_counter => with_policy(Loaded::set_counter),
}
