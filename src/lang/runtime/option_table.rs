//! The options that a policy lists or can offer.

use foldhash::{HashMap, HashSet};

use crate::data::value::{EvalError, Heaps, Kinds, Symbol, Value};

/// An option that is listed, or that has been offered in one decision.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub id: Value,
    /// What scripts see as `option`: the id, and every field that any option has.
    pub record: Value,
    /// An offered option's own fields, for the decision's output.
    pub data: Value,
}

#[derive(Debug, Default)]
pub(crate) struct OptionTable {
    pub listed: Vec<Candidate>,
    pub positions: HashMap<Symbol, usize>,
    /// The ids that offers are known to give.
    pub offered: HashSet<Symbol>,
    /// Whether any offer computes its ids at run time, in which case every id is valid.
    pub open: bool,
    /// The keys of every option's record.
    pub keys: Value,
    /// Whether any offer computes its keys at run time. A record then also keeps keys that aren't in `keys`.
    pub keeps_other_keys: bool,
    pub id_key: Value,
}

impl OptionTable {
    /// Builds an option from a map. Its id is the map's `id`, or `name` if the map has none.
    pub fn candidate(&self, heaps: &mut Heaps<'_>, name: Value, map: Value) -> Result<Candidate, EvalError> {
        if !matches!(map, Value::Map(_)) {
            return Err(EvalError::other(format!("an option is a map, not {}", map.kind())));
        }
        let id = heaps.view().get(map, self.id_key).filter(|id| !id.is_absent()).unwrap_or(name);
        if id.kind() != Kinds::TEXT {
            return Err(EvalError::other(format!("an option's `id` is text, not {}", id.kind())));
        }
        let id = heaps.constants.symbol(heaps.view().text(id)).map_or(id, Value::Symbol);
        let keys = if self.keeps_other_keys { self.keys_with_those_of(heaps, map)? } else { self.keys };
        let mut fields = heaps.list();
        let view = heaps.view();
        fields.extend(view.items(keys).iter().map(|key| match view.get(map, *key) {
            _ if view.same_text(*key, self.id_key) => id,
            value => value.unwrap_or_default(),
        }));
        Ok(Candidate { id, record: heaps.map(keys, fields)?, data: map })
    }

    fn keys_with_those_of(&self, heaps: &mut Heaps<'_>, map: Value) -> Result<Value, EvalError> {
        let mut keys = heaps.list_of(self.keys);
        let view = heaps.view();
        keys.extend(view.items(view.keys(map)));
        keys.sort_unstable_by_key(|key| view.text(*key));
        keys.dedup_by_key(|key| view.text(*key));
        Ok(heaps.array(keys)?)
    }

    /// Whether the listed options are the only ones that a decision can have.
    pub fn is_closed(&self) -> bool {
        !self.open && self.offered.is_empty()
    }

    /// The position of the only option that can have this id, if that is known at load.
    pub fn only_position(&self, id: Symbol) -> Option<usize> {
        self.positions.get(&id).copied().filter(|_| !self.open && !self.offered.contains(&id))
    }
}
