//! Converts between our values and Rhai's. Text, arrays and maps are passed as opaque handles, and are copied
//! only for Rhai's library functions.

use rhai::Dynamic;

use crate::data::value::{EvalError, Heaps, Limit, Value};

pub(in crate::lang) fn handle(value: Value) -> Dynamic {
    match value {
        Value::Unit => Dynamic::UNIT,
        Value::Bool(truth) => truth.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        _ => Dynamic::from(value),
    }
}

/// Deep-copies a value into Rhai's own types.
pub(in crate::lang) fn native(heaps: &Heaps<'_>, value: Value) -> Result<Dynamic, EvalError> {
    fn copy(heaps: &Heaps<'_>, value: Value) -> Dynamic {
        let view = heaps.view();
        match value {
            Value::Symbol(_) | Value::Text(_) => view.text(value).into(),
            Value::Array(_) => {
                Dynamic::from_array(view.items(value).iter().map(|item| copy(heaps, *item)).collect())
            }
            Value::Map(_) => Dynamic::from_map(
                view.entries(value).map(|(key, it)| (key.into(), copy(heaps, it))).collect(),
            ),
            Value::Missing => Dynamic::UNIT,
            scalar => handle(scalar),
        }
    }
    heaps.visit_scalars(value, &mut |_| Ok(()))?;
    Ok(copy(heaps, value))
}

pub(in crate::lang) fn value(heaps: &mut Heaps<'_>, dynamic: &Dynamic) -> Result<Value, EvalError> {
    value_within(heaps, dynamic, Limit::NESTING)
}

fn value_within(heaps: &mut Heaps<'_>, dynamic: &Dynamic, depth: usize) -> Result<Value, EvalError> {
    let depth = depth.checked_sub(1).ok_or(Limit::Nesting)?;
    let scalar = (dynamic.as_int().map(Value::Int))
        .or_else(|_| dynamic.as_float().map(Value::Float))
        .or_else(|_| dynamic.as_bool().map(Value::Bool))
        .or_else(|_| dynamic.as_unit().map(|()| Value::Unit));
    let all =
        |heaps: &mut Heaps<'_>, items: &mut dyn Iterator<Item = &Dynamic>| -> Result<Vec<Value>, EvalError> {
            let mut list = heaps.list();
            for item in items {
                heaps.charge(1)?;
                list.push(value_within(heaps, item, depth)?);
            }
            Ok(list)
        };
    Ok(if let Some(value) = scalar.ok().or_else(|| dynamic.read_lock::<Value>().map(|value| *value)) {
        value
    } else if let Ok(text) = dynamic.as_immutable_string_ref() {
        heaps.word(&text)?
    } else if let Ok(character) = dynamic.as_char() {
        heaps.word(&character.to_string())?
    } else if let Ok(array) = dynamic.as_array_ref() {
        let items = all(heaps, &mut array.iter())?;
        heaps.array(items)?
    } else if let Ok(map) = dynamic.as_map_ref() {
        let keys = map.keys().map(|key| heaps.word(key)).collect::<Result<Vec<_>, _>>()?;
        let (keys, values) = (heaps.array(keys)?, all(heaps, &mut map.values())?);
        heaps.map(keys, values)?
    } else {
        let what = if dynamic.is_fnptr() { "a function" } else { "a range or another of Rhai's own types" };
        return Err(EvalError::other(format!(
            "{what} can only be kept in a variable or passed to a function"
        )));
    })
}
