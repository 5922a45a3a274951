//! The effects of actions: changes to a graph, which are queued until every action has run.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Edit, Frame};
use crate::data::value::{EvalError, Kinds, Value};
use crate::graph::{Change, Name};

const OPERATIONS_PER_CHANGE: usize = 50;

/// A list of names, each with the kinds of value that it accepts.
type Parameters = &'static [(&'static str, Kinds)];

/// A node is given by its label or as a map.
const NODE: Kinds = Kinds::TEXT.or(Kinds::MAP);

impl Edit {
    pub fn parameters(self) -> Parameters {
        match self {
            Self::AddNode => &[("label", Kinds::TEXT)],
            Self::AddEdge | Self::RemoveEdge => {
                &[("source", NODE), ("relation", Kinds::TEXT), ("target", NODE)]
            }
            Self::RemoveNode => &[("node", NODE)],
            Self::MergeNodes => &[("kept", NODE), ("merged", NODE)],
            Self::MergeAlike => &[("likeness", Kinds::NUMBER)],
            Self::SweepOrphans => &[],
        }
    }

    /// The keys of the map that may follow the parameters.
    pub fn details(self) -> Parameters {
        match self {
            Self::AddNode => &[
                ("type", Kinds::TEXT),
                ("importance", Kinds::NUMBER),
                ("properties", Kinds::MAP),
                ("memories", Kinds::ARRAY),
                ("embedding", Kinds::ARRAY),
            ],
            Self::AddEdge => {
                &[("weight", Kinds::NUMBER), ("confidence", Kinds::NUMBER), ("properties", Kinds::MAP)]
            }
            _ => &[],
        }
    }
}

impl Frame<'_> {
    /// Validates the arguments and queues the change. The type checker has verified their number.
    pub(super) fn edit(&mut self, edit: Edit, arguments: &[Value]) -> Result<(), EvalError> {
        let mut needs = edit.parameters().iter().map(|(_, kinds)| *kinds);
        for (position, argument) in arguments.iter().enumerate() {
            EvalError::unless(position, needs.next().unwrap_or(Kinds::MAP), *argument)?;
        }
        let (heaps, argument) = (&self.heaps, |at: usize| arguments.get(at).copied().unwrap_or_default());
        let text = |at: usize| heaps.scan(argument(at)).map(Arc::from);
        let name = |at: usize| match argument(at) {
            node @ Value::Map(_) => {
                let id =
                    heaps.view().field(node, "id").ok_or_else(|| EvalError::other("a node has an `id`"))?;
                Ok::<_, EvalError>(Name::Id(heaps.scan(id)?.into()))
            }
            _ => Ok(Name::Label(text(at)?)),
        };
        let change = match edit {
            Edit::AddNode => Change::AddNode(text(0)?, self.details(arguments.get(1))?),
            Edit::AddEdge => Change::AddEdge(name(0)?, text(1)?, name(2)?, self.details(arguments.get(3))?),
            Edit::RemoveNode => Change::RemoveNode(name(0)?),
            Edit::RemoveEdge => Change::RemoveEdge(name(0)?, text(1)?, name(2)?),
            Edit::MergeNodes => Change::Merge(name(0)?, name(1)?),
            Edit::MergeAlike => Change::MergeAlike(argument(0).number().unwrap_or_default()),
            Edit::SweepOrphans => Change::SweepOrphans,
        };
        self.stage(change)
    }

    pub fn stage(&mut self, change: Change) -> Result<(), EvalError> {
        self.heaps.charge(OPERATIONS_PER_CHANGE)?;
        self.eval.changes.push((self.eval.actor, change));
        Ok(())
    }

    fn details<T: DeserializeOwned>(&self, map: Option<&Value>) -> Result<Option<Box<T>>, EvalError> {
        let Some(map) = map else { return Ok(None) };
        self.heaps.check_json(*map)?;
        let json = serde_json::to_value(self.heaps.view().show(*map));
        json.and_then(serde_json::from_value)
            .map_err(|error| EvalError::other(format!("in its details: {error}")))
    }
}
