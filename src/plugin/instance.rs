//! An instance of a plugin's definition for one policy: calls it, and applies its results and effects.

use std::ffi::c_void;
use std::sync::Arc;

use super::Library;
use super::host::{CallContext, Command, HOST, OpenState};
use super::library::Definition;
use crate::data::value::{EvalError, Kinds, Value, View};
use crate::lang::runtime::{Effect, ExpectedType, Frame, NativeCode};
use crate::sdk::abi;

pub(super) struct Instance {
    library: Arc<Library>,
    position: usize,
    /// The pointer that the definition's `open` returned.
    this: *mut c_void,
}

// SAFETY: `outweigh.h` requires the plugin's `self` to be usable from many threads at once.
unsafe impl Send for Instance {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance {}

/// Calls the definition's `open`. Returns the inputs that it declared, and the instance.
pub(super) fn open(
    library: &Arc<Library>,
    position: usize,
    (view, settings): (View<'_>, Value),
    settings_json: String,
) -> Result<(Vec<(String, ExpectedType)>, Instance), String> {
    let raw = &library.definitions[position].raw;
    let mut call = CallContext::new(view, &[]);
    let is_function = raw.role == abi::FUNCTION;
    call.extras().open_state =
        Some(OpenState { settings, settings_json, is_function, inputs: Vec::new(), read: Vec::new() });
    // SAFETY: the callback gets its own context, and a call that outlives it.
    let this = raw.open.map_or(std::ptr::null_mut(), |open| unsafe { open(raw.context, &HOST, call.raw()) });
    let (instance, extras) = (Instance { library: Arc::clone(library), position, this }, call.extras());
    match extras.error.take() {
        Some(error) => Err(error.describe(|_| "a setting".to_owned())),
        None => {
            Ok((extras.open_state.take().map(|open_state| open_state.inputs).unwrap_or_default(), instance))
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(close) = self.definition().raw.close.filter(|_| !self.this.is_null()) {
            // SAFETY: `this` came from the definition's `open`, and is not used again.
            unsafe { close(self.this) }
        }
    }
}

impl NativeCode for Instance {
    fn call(&self, is_condition: bool, frame: &mut Frame<'_>, inputs: &[Value]) -> Result<Value, EvalError> {
        let (definition, mut call) = (self.definition(), CallContext::new(frame.heaps.view(), inputs));
        let mut holds = None;
        // SAFETY: each callback gets the pointer that `open` returned, and a call that outlives the callback.
        match (definition.raw.when, definition.raw.run) {
            (Some(when), _) if is_condition => {
                holds = Some(Value::Bool(unsafe { when(self.this, &HOST, call.raw()) }))
            }
            (_, Some(run)) => unsafe { run(self.this, &HOST, call.raw()) },
            _ => {}
        }
        match (call.first_result, call.extras, holds) {
            (Some(number @ Value::Float(_)), None, None) if definition.raw.role == abi::SCORER => Ok(number),
            (None, None, Some(holds)) => Ok(holds),
            (first, extras, _) => {
                let extras = extras.unwrap_or_default();
                extras.error.map_or(Ok(()), Err)?;
                self.apply_commands(frame, first.map(Command::Give).into_iter().chain(extras.commands), holds)
            }
        }
    }
}

impl Instance {
    #[inline]
    fn definition(&self) -> &Definition {
        &self.library.definitions[self.position]
    }

    /// Applies what the plugin queued. This waits until the callback has returned, because the plugin may
    /// hold pointers to text that an allocation would move.
    #[inline(never)]
    fn apply_commands(
        &self,
        frame: &mut Frame<'_>,
        commands: impl Iterator<Item = Command>,
        holds: Option<Value>,
    ) -> Result<Value, EvalError> {
        let (definition, mut results) = (self.definition(), frame.heaps.list());
        for command in commands {
            match (command, definition.raw.role) {
                _ if holds.is_some() => return Err(EvalError::other("a condition only reads")),
                (Command::Give(value), _) => results.push(value),
                (Command::GiveText(text), _) => results.push(frame.heaps.word(&text)?),
                (Command::Because(reason), abi::RULE | abi::ACTION) => {
                    let reason = frame.heaps.text(&reason)?;
                    frame.effect(Effect::Because, &[reason])?;
                }
                (Command::Effect(Effect::Veto, ..), abi::RULE) if !definition.vetoes() => {
                    return Err(EvalError::other("it vetoes, but its definition doesn't say that it may"));
                }
                (Command::Effect(_, None, _), abi::RULE) if !frame.eval.actor_is_per_option => {
                    return Err(EvalError::other("it names no option, and it doesn't read `option`"));
                }
                (Command::Effect(effect, id, number), abi::RULE) => {
                    let id = id.map(|id| frame.heaps.word(&id)).transpose()?;
                    frame.effect(
                        effect,
                        &id.into_iter().chain(number.map(Value::Float)).collect::<Vec<_>>(),
                    )?;
                }
                (Command::Change(change), abi::ACTION) => frame.stage(change)?,
                _ => {
                    return Err(EvalError::other(format!(
                        "a plugin's {} can't have this effect",
                        definition.keyword
                    )));
                }
            }
        }
        let kinds = definition.gives.map_or(Kinds::NONE, |gives| gives.kinds);
        for value in &mut results {
            if !value.kind().overlaps(kinds) {
                let expected = definition.gives.map_or("nothing".to_owned(), |gives| gives.kinds.to_string());
                return Err(EvalError::other(format!("it gives {}, and must give {expected}", value.kind())));
            }
            *value = value.number().filter(|_| kinds == Kinds::NUMBER).map_or(*value, Value::Float);
        }
        let result = match (definition.gives, results.as_slice()) {
            (None, _) => holds.unwrap_or_default(),
            (Some(gives), []) if gives.is_optional => Value::Unit,
            (Some(gives), _) if gives.is_list => return Ok(frame.heaps.array(results)?),
            (_, [only]) => *only,
            (_, all) => {
                return Err(EvalError::other(format!("it gives {} values, and must give one", all.len())));
            }
        };
        frame.heaps.recycle(results);
        Ok(result)
    }
}
