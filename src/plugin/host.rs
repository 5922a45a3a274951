//! The host functions that a plugin calls. None can panic, and none modifies data that the plugin may be reading.
//!
//! A handle is an input's position in its low half, and an item's position, from 1, in its high half.

use std::ffi::c_char;
use std::sync::Arc;

use super::library::{decode_type, string};
use crate::data::value::{EvalError, Kinds, Limit, Value, View};
use crate::graph::{Change, Name};
use crate::lang::runtime::{Effect, ExpectedType};
use crate::sdk::abi::{self, Handle, Text};

/// The bit that is set in the handle of a setting.
const SETTING: Handle = 1 << 31;

/// The state behind an `ow_call` pointer. The most common calls don't need `extras`, and so don't allocate.
pub(super) struct CallContext<'a> {
    view: View<'a>,
    inputs: &'a [Value],
    pub first_result: Option<Value>,
    pub extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub(super) struct Extras {
    pub commands: Vec<Command>,
    /// The first error of this call.
    pub error: Option<EvalError>,
    pub open_state: Option<OpenState>,
}

/// The state that exists only during a definition's `open` callback.
pub(super) struct OpenState {
    pub settings: Value,
    pub settings_json: String,
    pub is_function: bool,
    pub inputs: Vec<(String, ExpectedType)>,
    /// The settings that the plugin has requested, each with its path.
    pub read: Vec<(String, Value)>,
}

/// A result or an effect that the plugin has queued. It is applied after the callback returns.
pub(super) enum Command {
    Give(Value),
    GiveText(Arc<str>),
    Effect(Effect, Option<Arc<str>>, Option<f64>),
    Because(Arc<str>),
    Change(Change),
}

impl<'a> CallContext<'a> {
    #[inline]
    pub fn new(view: View<'a>, inputs: &'a [Value]) -> Self {
        Self { view, inputs, first_result: None, extras: None }
    }

    #[inline]
    pub fn raw(&mut self) -> abi::Call {
        std::ptr::from_mut(self).cast()
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[cold]
    fn fail<T: Default>(&mut self, error: EvalError) -> T {
        self.extras().error.get_or_insert(error);
        T::default()
    }

    fn queue(&mut self, command: Command) {
        let all = &mut self.extras().commands;
        if all.len() < Limit::CELLS { all.push(command) } else { self.fail(Limit::Cells.into()) }
    }

    #[inline]
    fn give(&mut self, value: Value) {
        if self.first_result.is_none() && self.extras.is_none() {
            self.first_result = Some(value)
        } else {
            self.queue(Command::Give(value))
        }
    }

    /// Returns the value behind a handle. If it is not one of these kinds, records an error and returns a default.
    #[inline]
    fn read(&mut self, handle: Handle, needs: Kinds) -> Value {
        match usize::try_from(handle).ok().and_then(|position| self.inputs.get(position)) {
            Some(value) if value.kind().overlaps(needs) => *value,
            _ => self.read_other(handle, needs),
        }
    }

    #[inline(never)]
    fn read_other(&mut self, handle: Handle, needs: Kinds) -> Value {
        let (position, item) = ((handle & (SETTING - 1)) as usize, (handle >> 32) as usize);
        let setting = self
            .extras
            .as_ref()
            .and_then(|it| it.open_state.as_ref()?.read.get(position))
            .filter(|_| handle & SETTING != 0);
        let whole = if handle & SETTING == 0 {
            self.inputs.get(position).copied()
        } else {
            setting.map(|(_, value)| *value)
        };
        let found = whole.and_then(|whole| {
            item.checked_sub(1).map_or(Some(whole), |at| self.view.items(whole).get(at).copied())
        });
        let error = match (found, setting) {
            (Some(value), _) if value.kind().overlaps(needs) || needs == Kinds::ANY => return value,
            (Some(value), Some((path, _))) => EvalError::other(
                EvalError::operand(0, needs, value).describe(|_| format!("the setting `{path}`")),
            ),
            (Some(value), None) if item > 0 => {
                EvalError::other(format!("it reads an item that is {} as {needs}", value.kind()))
            }
            (Some(value), None) => EvalError::operand(position, needs, value),
            (None, _) if whole.is_some() => EvalError::other("it reads past the end of a list"),
            (None, _) => EvalError::other(
                "it reads by a handle that isn't valid here: settings are read in `open`, and fields later",
            ),
        };
        self.fail(error)
    }

    fn name(
        &mut self,
        name: *const c_char,
        code: u32,
        add: impl FnOnce(&mut OpenState, String, ExpectedType) -> Result<Handle, String>,
    ) -> Handle {
        // SAFETY: `outweigh.h` requires the plugin to pass a NUL-terminated string.
        let name = unsafe { string(name) }.ok_or_else(|| "a name is NULL".to_owned());
        let open_state =
            self.extras().open_state.as_mut().ok_or_else(|| "values are named only in `open`".to_owned());
        let added = open_state.and_then(|open_state| add(open_state, name?, decode_type(code)?));
        added.unwrap_or_else(|cause| self.fail(EvalError::other(cause)))
    }

    fn input(&mut self, name: *const c_char, code: u32, is_parameter: bool) -> Handle {
        self.name(name, code, |open_state, name, expected| {
            if open_state.is_function != is_parameter {
                return Err(
                    "a function has parameters and no fields, and anything else the reverse".to_owned()
                );
            }
            open_state.inputs.push((name, expected));
            Ok(open_state.inputs.len() as Handle - 1)
        })
    }

    fn copy(&mut self, text: Text) -> Arc<str> {
        if text.data.is_null() || text.length > Limit::TEXT_BYTES {
            return if text.length == 0 {
                Arc::default()
            } else {
                self.fail(EvalError::other("it passes text that is NULL, or too long"))
            };
        }
        // SAFETY: `outweigh.h` requires `data` to point to `length` bytes.
        let bytes = unsafe { std::slice::from_raw_parts(text.data, text.length) };
        std::str::from_utf8(bytes)
            .map_or_else(|_| self.fail(EvalError::other("it passes text that isn't UTF-8")), Arc::from)
    }

    fn effect(&mut self, effect: Effect, option: Text, number: Option<f64>) {
        let id = (!option.data.is_null()).then(|| self.copy(option));
        self.queue(Command::Effect(effect, id, number));
    }

    fn change<const N: usize>(&mut self, texts: [Text; N], change: impl FnOnce([Arc<str>; N]) -> Change) {
        let texts = texts.map(|text| self.copy(text));
        self.queue(Command::Change(change(texts)));
    }
}

/// Defines the `extern "C"` functions and the `HOST` table. Each body receives the `CallContext` behind its
/// first argument.
macro_rules! host {
    ($(fn $name:ident($call:ident $(, $parameter:ident: $ty:ty)*) $(-> $result:ty)? $body:block)*) => {
        $(unsafe extern "C" fn $name(call: abi::Call $(, $parameter: $ty)*) $(-> $result)? {
            // SAFETY: `outweigh.h` requires the plugin to pass the call pointer that it received, on the same
            // thread, before its callback returns.
            let $call = unsafe { &mut *call.cast::<CallContext<'_>>() };
            $body
        })*

        pub(super) static HOST: abi::Host = abi::Host { size: size_of::<abi::Host>(), $($name),* };
    };
}

host! {
    fn field(call, path: *const c_char, code: u32) -> Handle {
        call.input(path, code, false)
    }
    fn parameter(call, name: *const c_char, code: u32) -> Handle {
        call.input(name, code, true)
    }
    fn setting(call, path: *const c_char, code: u32) -> Handle {
        let view = call.view;
        call.name(path, code, |open_state, path, _| {
            let value = path.split('.').try_fold(open_state.settings, |map, key| view.field(map, key));
            open_state.read.push((path, value.unwrap_or(Value::Missing)));
            Ok(SETTING | (open_state.read.len() as Handle - 1))
        })
    }
    fn settings_json(call) -> Text {
        let json = call.extras().open_state.as_ref().map(|open_state| Text::from(open_state.settings_json.as_str()));
        json.unwrap_or_else(|| call.fail::<&str>(EvalError::other("settings are read only in `open`")).into())
    }
    fn present(call, value: Handle) -> bool {
        !call.read(value, Kinds::ANY).is_absent()
    }
    fn number(call, value: Handle) -> f64 {
        call.read(value, Kinds::NUMBER).number().unwrap_or_default()
    }
    fn integer(call, value: Handle) -> i64 {
        if let Value::Int(integer) = call.read(value, Kinds::INT) { integer } else { 0 }
    }
    fn boolean(call, value: Handle) -> bool {
        call.read(value, Kinds::BOOL) == Value::Bool(true)
    }
    fn text(call, value: Handle) -> Text {
        call.view.text(call.read(value, Kinds::TEXT)).into()
    }
    fn length(call, list: Handle) -> usize {
        call.view.items(call.read(list, Kinds::ARRAY)).len()
    }
    fn item(call, list: Handle, position: usize) -> Handle {
        call.read(list, Kinds::ARRAY);
        list | Handle::from(u32::try_from(position).unwrap_or(u32::MAX).saturating_add(1)) << 32
    }
    fn give_number(call, number: f64) {
        call.give(Value::Float(number));
    }
    fn give_integer(call, integer: i64) {
        call.give(Value::Int(integer));
    }
    fn give_boolean(call, truth: bool) {
        call.give(Value::Bool(truth));
    }
    fn give_text(call, text: Text) {
        let text = call.copy(text);
        call.queue(Command::GiveText(text));
    }
    fn add(call, option: Text, amount: f64) {
        call.effect(Effect::Add, option, Some(amount));
    }
    fn scale(call, option: Text, factor: f64) {
        call.effect(Effect::Scale, option, Some(factor));
    }
    fn veto(call, option: Text) {
        call.effect(Effect::Veto, option, None);
    }
    fn force(call, option: Text, confidence: f64) {
        call.effect(Effect::Force, option, (confidence != abi::NO_CONFIDENCE).then_some(confidence));
    }
    fn because(call, reason: Text) {
        let reason = call.copy(reason);
        call.queue(Command::Because(reason));
    }
    fn add_node(call, label: Text) {
        call.change([label], |[label]| Change::AddNode(label, None));
    }
    fn add_edge(call, source: Text, relation: Text, target: Text) {
        call.change([source, relation, target], |[source, relation, target]| {
            Change::AddEdge(Name::Label(source), relation, Name::Label(target), None)
        });
    }
    fn remove_node(call, label: Text) {
        call.change([label], |[label]| Change::RemoveNode(Name::Label(label)));
    }
    fn remove_edge(call, source: Text, relation: Text, target: Text) {
        call.change([source, relation, target], |[source, relation, target]| {
            Change::RemoveEdge(Name::Label(source), relation, Name::Label(target))
        });
    }
    fn merge_nodes(call, kept: Text, merged: Text) {
        call.change([kept, merged], |[kept, merged]| Change::Merge(Name::Label(kept), Name::Label(merged)));
    }
    fn fail(call, message: Text) {
        let message = call.copy(message);
        call.fail::<()>(EvalError::other(&*message));
    }
}
