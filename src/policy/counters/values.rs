//! What a decision reads from counters, and what it adds to them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::key::Key;
use super::keys::Keys;
use crate::data::period::Micros;
use crate::diagnostic::Diagnostic;
use crate::lang::runtime::Counter;

/// Looks up the present values of counters while a decision is made.
pub(crate) trait CounterSource {
    /// Appends one value for each key to `values`.
    fn read(&mut self, query: Query<'_>, values: &mut Vec<f64>) -> Result<(), Diagnostic>;
}

/// Some keys of a counter, to be read at a time.
pub(crate) struct Query<'a> {
    pub counter: &'a Counter,
    /// The counter's position in its policy.
    pub position: usize,
    pub keys: &'a Keys,
    pub time: Micros,
}

/// Each counter's value by its name. One whose key reads `option` has a map from ids to values, in which
/// an option that is left out has 0.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[schemars(inline)]
pub(crate) struct CounterValues(pub Map<String, Json>);

/// Names an option whose value differs from that of an earlier option with the same id.
fn namesake(id: &str, position: usize) -> String {
    format!("{id}#{position}")
}

impl CounterValues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `option` is the id and the position of an option. A plain number is the value for every option.
    pub fn get(&self, name: &str, option: Option<(&str, usize)>) -> f64 {
        let value = match (self.0.get(name), option) {
            (Some(Json::Object(by_id)), Some((id, position))) if !by_id.is_empty() => {
                by_id.get(&namesake(id, position)).or(by_id.get(id))
            }
            (value, _) => value,
        };
        value.and_then(Json::as_f64).unwrap_or(0.0)
    }

    /// Notes the values of a counter for some options, each with its id and its position.
    pub fn set_for_options<'a>(&mut self, name: &str, values: impl Iterator<Item = (&'a str, usize, f64)>) {
        let mut by_id =
            self.0.get_mut(name).and_then(Json::as_object_mut).map(std::mem::take).unwrap_or_default();
        let mut first = foldhash::HashMap::default();
        for (id, position, value) in values {
            let usual = *first.entry(id).or_insert(value);
            if value != usual {
                by_id.insert(namesake(id, position), value.into());
            } else if value != 0.0 {
                by_id.insert(id.to_owned(), value.into());
            }
        }
        self.0.insert(name.to_owned(), by_id.into());
    }
}

/// What a decision, or one attempt after it, adds to a counter. This is a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Counted {
    pub name: String,
    pub key: Key,
    /// 0 if the counter's condition didn't hold.
    pub amount: f64,
}
