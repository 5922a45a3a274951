//! The options that a policy lists or can offer.

use foldhash::{HashMap, HashSet};

use crate::value::{Kinds, Memory, Symbol, Trouble, Value};

/// An option in one decision.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub id: Value,
    /// What scripts see as `option`: the id, and every field that any option has.
    pub record: Value,
    /// An offered option's own fields, for the decision's output.
    pub data: Value,
    pub score: f64,
    /// The first rule that vetoed it.
    pub vetoed_by: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Roster {
    pub listed: Vec<Candidate>,
    pub positions: HashMap<Symbol, usize>,
    /// The ids that offers are known to give.
    pub offered: HashSet<Symbol>,
    /// An offer computes its ids, so any id may be meant.
    pub open: bool,
    /// The keys of every option's record.
    pub keys: Value,
    /// An offer computes its keys, so a record keeps those that it has beyond `keys`.
    pub keeps_other_keys: bool,
    pub id_key: Value,
}

impl Roster {
    /// The option that a map describes. Without an `id` of its own it takes `name`.
    pub fn candidate(&self, memory: &mut Memory<'_>, name: Value, map: Value) -> Result<Candidate, Trouble> {
        if !matches!(map, Value::Map(_)) {
            return Err(Trouble::other(format!("an option is a map, not {}", map.kind())));
        }
        let id = memory.view().get(map, self.id_key).filter(|id| !id.is_absent()).unwrap_or(name);
        if id.kind() != Kinds::TEXT {
            return Err(Trouble::other(format!("an option's `id` is text, not {}", id.kind())));
        }
        let id = memory.constants.symbol(memory.view().text(id)).map_or(id, Value::Symbol);
        let keys = if self.keeps_other_keys { self.keys_with_those_of(memory, map)? } else { self.keys };
        let mut fields = memory.list();
        let view = memory.view();
        fields.extend(view.items(keys).iter().map(|key| match view.get(map, *key) {
            _ if view.same_text(*key, self.id_key) => id,
            value => value.unwrap_or_default(),
        }));
        Ok(Candidate { id, record: memory.map(keys, fields)?, data: map, score: 0.0, vetoed_by: None })
    }

    fn keys_with_those_of(&self, memory: &mut Memory<'_>, map: Value) -> Result<Value, Trouble> {
        let mut keys = memory.list_of(self.keys);
        let view = memory.view();
        keys.extend(view.items(view.keys(map)));
        keys.sort_unstable_by_key(|key| view.text(*key));
        keys.dedup_by_key(|key| view.text(*key));
        Ok(memory.array(keys)?)
    }

    /// The position of the only option that can have this id, if that is known at load.
    pub fn only_position(&self, id: Symbol) -> Option<usize> {
        self.positions.get(&id).copied().filter(|_| !self.open && !self.offered.contains(&id))
    }
}
