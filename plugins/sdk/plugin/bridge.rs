//! Adapts a [`Plugin`] to the C interface. Every callback catches panics, which would otherwise abort the host.

use std::any::Any;
use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::abi::{self, Host};
use super::{Call, Formula, Kind, Make, Plugin, Result, Rule, Setup};

/// A definition, and the closure that its `context` points to.
pub(super) type Bridged = (abi::Definition, Box<dyn Any + Send + Sync>);

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

#[inline]
fn guarded<T>(call: &Call, work: impl FnOnce() -> Result<T>) -> Option<T> {
    match catch_unwind(AssertUnwindSafe(|| work().map_err(|error| call.fail(&error.to_string())))) {
        Ok(done) => done.ok(),
        Err(panic) => {
            let message =
                panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            call.fail(&format!("it panicked: {}", message.unwrap_or("with no message")));
            None
        }
    }
}

// SAFETY, for each callback below: the host passes `open` the definition's own context, which is an `M`. It
// passes the others only the `T` that `open` returned, and never after `close`.

unsafe extern "C" fn open<T, M: Make<T>>(
    context: *const c_void,
    host: &'static Host,
    raw: abi::Call,
) -> *mut c_void {
    // SAFETY: see above.
    let (make, setup) = (unsafe { &*context.cast::<M>() }, Setup(Call { host, raw }));
    guarded(&setup.0, || make(&setup)).map_or(ptr::null_mut(), |made| Box::into_raw(Box::new(made)).cast())
}

unsafe extern "C" fn close<T>(this: *mut c_void) {
    // SAFETY: see above. A panic is ignored, because `close` has no way to report it.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(this.cast::<T>()) })));
}

unsafe extern "C" fn evaluate<V: Kind, T: Formula<V>>(
    this: *const c_void,
    host: &'static Host,
    raw: abi::Call,
) {
    // SAFETY: see above.
    let (formula, call) = (unsafe { &*this.cast::<T>() }, Call { host, raw });
    guarded(&call, || formula.evaluate(&call).map(|value| value.give(&call)));
}

unsafe extern "C" fn when<T: Rule>(this: *const c_void, host: &'static Host, raw: abi::Call) -> bool {
    // SAFETY: see above.
    let (rule, call) = (unsafe { &*this.cast::<T>() }, Call { host, raw });
    guarded(&call, || rule.when(&call)).unwrap_or(false)
}

unsafe extern "C" fn run<T: Rule>(this: *const c_void, host: &'static Host, raw: abi::Call) {
    // SAFETY: see above.
    let (rule, call) = (unsafe { &*this.cast::<T>() }, Call { host, raw });
    guarded(&call, || rule.run(&call));
}

fn definition<T, M: Make<T>>(
    role: u32,
    make: M,
    finish: impl FnOnce(abi::Definition) -> abi::Definition,
) -> Bridged {
    let started = abi::Definition {
        size: size_of::<abi::Definition>(),
        name: ptr::null(),
        description: ptr::null(),
        role,
        flags: 0,
        gives: 0,
        priority: 0,
        context: ptr::null(),
        open: Some(open::<T, M>),
        when: None,
        run: None,
        close: Some(close::<T>),
    };
    (finish(started), Box::new(make))
}

pub(super) fn formula<V: Kind, T: Formula<V>>(role: u32, make: impl Make<T>) -> Bridged {
    definition(role, make, |started| abi::Definition {
        gives: V::TYPE,
        run: Some(evaluate::<V, T>),
        ..started
    })
}

pub(super) fn rule<T: Rule>(role: u32, make: impl Make<T>) -> Bridged {
    let flags = if T::VETOES { abi::VETOES } else { 0 };
    definition(role, make, |started| abi::Definition {
        flags,
        priority: T::PRIORITY,
        when: Some(when::<T>),
        run: Some(run::<T>),
        ..started
    })
}

/// A plugin's descriptor, and the data that it points to.
pub struct Exported {
    descriptor: abi::Plugin,
    _held: (Plugin, Vec<CString>, Vec<*const abi::Definition>),
}

// SAFETY: the pointers refer to data in `_held`, which never changes and is itself `Send` and `Sync`.
unsafe impl Send for Exported {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exported {}

impl Exported {
    /// Returns a pointer to the descriptor, which is valid until `self` is moved or dropped.
    pub fn descriptor(&self) -> *const abi::Plugin {
        &self.descriptor
    }
}

impl Plugin {
    #[doc(hidden)]
    pub fn export(mut self) -> Exported {
        let mut strings = Vec::new();
        let mut keep = |text: &str| {
            strings.push(c_string(text));
            strings[strings.len() - 1].as_ptr()
        };
        for definition in &mut self.definitions {
            (definition.raw.name, definition.raw.description) =
                (keep(&definition.name), keep(&definition.description));
            definition.raw.context = ptr::from_ref(&*definition.make).cast();
        }
        let definitions: Vec<_> =
            self.definitions.iter().map(|it| ptr::from_ref(&it.raw)).chain([ptr::null()]).collect();
        let descriptor = abi::Plugin {
            abi: abi::ABI,
            size: size_of::<abi::Plugin>(),
            host_size: size_of::<Host>(),
            name: keep(&self.name),
            version: keep(&self.version),
            settings_schema: self.settings_schema.as_deref().map_or(ptr::null(), keep),
            definitions: definitions.as_ptr(),
        };
        Exported { descriptor, _held: (self, strings, definitions) }
    }
}
