//! The effects that rules, reviews, alerts and actions can have.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Add,
    Scale,
    Veto,
    Force,
    Because,
    Severity,
    Advise,
    Rollback,
    Resume,
    Edit(Edit),
}

impl Effect {
    pub const NAMES: [(&str, Self); 16] = [
        ("add", Self::Add),
        ("scale", Self::Scale),
        ("veto", Self::Veto),
        ("force", Self::Force),
        ("because", Self::Because),
        ("severity", Self::Severity),
        ("advise", Self::Advise),
        ("rollback", Self::Rollback),
        ("resume", Self::Resume),
        ("add_node", Self::Edit(Edit::AddNode)),
        ("add_edge", Self::Edit(Edit::AddEdge)),
        ("remove_node", Self::Edit(Edit::RemoveNode)),
        ("remove_edge", Self::Edit(Edit::RemoveEdge)),
        ("merge_nodes", Self::Edit(Edit::MergeNodes)),
        ("merge_alike", Self::Edit(Edit::MergeAlike)),
        ("sweep_orphans", Self::Edit(Edit::SweepOrphans)),
    ];

    /// Whether the effect is only recorded as a [`Reason`], and changes neither an option nor the graph.
    pub fn is_remark(self) -> bool {
        !matches!(self, Self::Add | Self::Scale | Self::Veto | Self::Force | Self::Edit(_))
    }
}

/// A change to a graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edit {
    AddNode,
    AddEdge,
    RemoveNode,
    RemoveEdge,
    MergeNodes,
    MergeAlike,
    SweepOrphans,
}
