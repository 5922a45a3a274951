//! Text together with the places where its lines may break, after Wadler's "A prettier printer".

pub(super) enum Doc<'a> {
    Text(&'a str),
    /// A comment that ends its line. It takes up no width, so it never makes the code before it break.
    Comment(&'a str),
    /// A space, except at the start or the end of a line.
    Space,
    /// A line break if the group is broken, and otherwise a space.
    Line,
    /// A line break if the group is broken, and otherwise nothing.
    SoftLine,
    /// A line break that breaks every group around it. Several breaks in a row count as one.
    HardLine,
    BlankLine,
    /// Prints nothing, but breaks every group around it.
    ForceBreak,
    /// A comma if the group is broken.
    TrailingComma,
    Concat(Vec<Doc<'a>>),
    /// Indented if the group is broken.
    Indent(Vec<Doc<'a>>),
    Group(Group<'a>),
    /// The last part of a group, which may break while the group stays on one line, as the map does in `f(a, #{`.
    Hug(Prefer, Vec<Doc<'a>>),
}

/// What to do with a [`Doc::Hug`] that doesn't fit on its group's line, but would fit on the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefer {
    SameLine,
    NextLine,
}

/// Parts whose lines either all break or all don't. A group inside it chooses for itself.
pub(super) struct Group<'a> {
    pub parts: Vec<Doc<'a>>,
    /// Whether it can't be printed on one line.
    pub is_multiline: bool,
    /// Whether it has a [`Doc::Hug`], and everything else can be printed on one line.
    pub can_hug: bool,
}

impl<'a> Doc<'a> {
    pub const EMPTY: Self = Self::Concat(Vec::new());

    pub fn group(parts: Vec<Self>) -> Self {
        let is_multiline = parts.iter().any(Self::is_multiline);
        let can_hug = find_hug(&parts).is_some() && !parts.iter().any(Self::breaks_outside_hug);
        Self::Group(Group { parts, is_multiline, can_hug })
    }

    pub fn is_multiline(&self) -> bool {
        match self {
            Self::Text(text) => text.contains('\n'),
            Self::Comment(_) | Self::HardLine | Self::BlankLine | Self::ForceBreak => true,
            Self::Space | Self::Line | Self::SoftLine | Self::TrailingComma => false,
            Self::Concat(parts) | Self::Indent(parts) | Self::Hug(_, parts) => {
                parts.iter().any(Self::is_multiline)
            }
            Self::Group(group) => group.is_multiline,
        }
    }

    fn breaks_outside_hug(&self) -> bool {
        match self {
            Self::Hug(..) => false,
            Self::Concat(parts) | Self::Indent(parts) => parts.iter().any(Self::breaks_outside_hug),
            _ => self.is_multiline(),
        }
    }
}

/// Finds the hug among a group's parts. One inside an inner group belongs to that group.
pub(super) fn find_hug<'d, 'a>(parts: &'d [Doc<'a>]) -> Option<(Prefer, &'d [Doc<'a>])> {
    parts.iter().rev().find_map(|part| match part {
        Doc::Hug(prefer, parts) => Some((*prefer, parts.as_slice())),
        Doc::Concat(parts) | Doc::Indent(parts) => find_hug(parts),
        _ => None,
    })
}
