//! The host functions that an extension can call.

use std::ffi::c_char;
use std::marker::PhantomData;

use super::abi::{self, Handle, Host, Text};
use super::bridge::c_string;

/// The context of one call to an extension. Misusing it makes the call fail after the extension returns.
pub struct Call {
    pub(super) host: &'static Host,
    pub(super) raw: abi::Call,
}

/// Calls one of the host's functions.
macro_rules! ask {
    ($call:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: a `Call` exists only inside the callback that it was made for, on that thread, and
        // every pointer among the arguments is to text that outlives this expression.
        unsafe { ($call.host.$function)($call.raw $(, $argument)*) }
    };
}

/// The context in which an extension is created, when a policy is loaded.
pub struct Setup(pub(super) Call);

/// A handle to an input. It is declared at load, and read in each call with [`Call::get`].
pub struct Field<T>(Handle, PhantomData<fn() -> T>);

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl Setup {
    /// Declares an input by its path in the rule language: `state.user.tier`, `option.price`,
    /// `features.long`, `outcome.correct`. `state.turns[].question` is a list of that field of each item.
    pub fn field<T: Kind>(&self, path: &str) -> Field<T> {
        Field(self.name::<T>(self.0.host.field, path), PhantomData)
    }

    /// Declares a function's next parameter.
    pub fn parameter<T: Kind>(&self, name: &str) -> Field<T> {
        Field(self.name::<T>(self.0.host.parameter, name), PhantomData)
    }

    /// Reads one setting, such as `limits.words`, with the schema's defaults applied.
    pub fn setting<T: Kind>(&self, path: &str) -> T::Read<'_> {
        T::read(&self.0, self.name::<T>(self.0.host.setting, path))
    }

    /// Returns all the settings as JSON, as they are written in the policy.
    pub fn settings_json(&self) -> &str {
        self.0.borrow(ask!(self.0, settings_json))
    }

    fn name<T: Kind>(
        &self,
        declare: unsafe extern "C" fn(abi::Call, *const c_char, u32) -> Handle,
        name: &str,
    ) -> Handle {
        // SAFETY: as in `ask!`.
        unsafe { declare(self.0.raw, c_string(name).as_ptr(), T::TYPE) }
    }
}

fn option(id: Option<&str>) -> Text {
    id.map_or(Text::NONE, Text::from)
}

/// For the effects on an option, an id of `None` means the option that a per-option rule is running for.
impl Call {
    /// Returns a field's value in this call.
    #[inline]
    pub fn get<T: Kind>(&self, field: Field<T>) -> T::Read<'_> {
        T::read(self, field.0)
    }

    /// Adds to an option's score.
    pub fn add(&self, id: Option<&str>, amount: f64) {
        ask!(self, add, option(id), amount);
    }

    /// Multiplies an option's score.
    pub fn scale(&self, id: Option<&str>, factor: f64) {
        ask!(self, scale, option(id), factor);
    }

    /// Rules an option out.
    pub fn veto(&self, id: Option<&str>) {
        ask!(self, veto, option(id));
    }

    /// Chooses an option, whatever the scores.
    pub fn force(&self, id: Option<&str>, confidence: Option<f64>) {
        ask!(self, force, option(id), confidence.unwrap_or(abi::NO_CONFIDENCE));
    }

    /// Gives a reason.
    pub fn because(&self, reason: &str) {
        ask!(self, because, reason.into());
    }

    /// Adds a node, unless one has the label.
    pub fn add_node(&self, label: &str) {
        ask!(self, add_node, label.into());
    }

    /// Adds an edge between the nodes with these labels, or reinforces it.
    pub fn add_edge(&self, source: &str, relation: &str, target: &str) {
        ask!(self, add_edge, source.into(), relation.into(), target.into());
    }

    /// Removes a node, with its edges.
    pub fn remove_node(&self, label: &str) {
        ask!(self, remove_node, label.into());
    }

    /// Removes an edge.
    pub fn remove_edge(&self, source: &str, relation: &str, target: &str) {
        ask!(self, remove_edge, source.into(), relation.into(), target.into());
    }

    /// Merges the second node into the first.
    pub fn merge_nodes(&self, kept: &str, merged: &str) {
        ask!(self, merge_nodes, kept.into(), merged.into());
    }

    pub(super) fn fail(&self, message: &str) {
        ask!(self, fail, message.into());
    }

    fn borrow(&self, text: Text) -> &str {
        // SAFETY: the host gives UTF-8, never a null pointer, and keeps it until the callback returns.
        unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(text.data, text.length)) }
    }
}

/// A type that can be read or returned: `f64`, `i64`, `bool`, `String`, a `Vec` of one, or an `Option` of any
/// of those.
pub trait Kind: Sealed + 'static {
    /// The type that reading returns. Text is borrowed.
    type Read<'a>;
    #[doc(hidden)]
    const TYPE: u32;
    #[doc(hidden)]
    fn read(call: &Call, handle: Handle) -> Self::Read<'_>;
    #[doc(hidden)]
    fn give(self, call: &Call);
}

/// Prevents other crates from implementing [`Kind`] for types that the host doesn't support.
pub trait Sealed {}

impl Sealed for f64 {}
impl Sealed for i64 {}
impl Sealed for bool {}
impl Sealed for String {}
impl<T: Kind> Sealed for Vec<T> {}
impl<T: Kind> Sealed for Option<T> {}

macro_rules! scalars {
    ($($scalar:ty: $code:ident, $read:ident, $give:ident;)*) => {$(
        impl Kind for $scalar {
            type Read<'a> = Self;
            const TYPE: u32 = abi::$code;

            #[inline]
            fn read(call: &Call, handle: Handle) -> Self {
                ask!(call, $read, handle)
            }

            #[inline]
            fn give(self, call: &Call) {
                ask!(call, $give, self);
            }
        }
    )*};
}

scalars! {
    f64: NUMBER, number, give_number;
    i64: INTEGER, integer, give_integer;
    bool: BOOLEAN, boolean, give_boolean;
}

impl Kind for String {
    type Read<'a> = &'a str;
    const TYPE: u32 = abi::TEXT;

    fn read(call: &Call, handle: Handle) -> &str {
        call.borrow(ask!(call, text, handle))
    }

    fn give(self, call: &Call) {
        ask!(call, give_text, self.as_str().into());
    }
}

impl<T: Kind> Kind for Vec<T> {
    type Read<'a> = Vec<T::Read<'a>>;
    const TYPE: u32 = {
        assert!(T::TYPE < abi::LIST, "a list holds numbers, truths or text");
        abi::LIST | T::TYPE
    };

    fn read(call: &Call, handle: Handle) -> Self::Read<'_> {
        (0..ask!(call, length, handle))
            .map(|position| T::read(call, ask!(call, item, handle, position)))
            .collect()
    }

    fn give(self, call: &Call) {
        self.into_iter().for_each(|item| item.give(call));
    }
}

impl<T: Kind> Kind for Option<T> {
    type Read<'a> = Option<T::Read<'a>>;
    const TYPE: u32 = abi::OPTIONAL | T::TYPE;

    fn read(call: &Call, handle: Handle) -> Self::Read<'_> {
        ask!(call, present, handle).then(|| T::read(call, handle))
    }

    fn give(self, call: &Call) {
        self.into_iter().for_each(|value| value.give(call));
    }
}
