//! Chooses which groups of a document break, from the outside in, and writes the text.

use unicode_width::UnicodeWidthStr;

use super::document::{Doc, Group, Prefer, find_hug};

const WIDTH: usize = 100;
const INDENT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Flat,
    /// Flat, except in the group's hug.
    Hugging,
    Broken,
    /// Only for measuring: the start of a hug, where the outermost groups break.
    Opening,
    /// Only for measuring: broken, with the groups inside it flat.
    Opened,
}

impl Mode {
    fn is_flat(self) -> bool {
        matches!(self, Self::Flat | Self::Hugging)
    }
}

/// Parts that are still to be printed.
#[derive(Clone, Copy)]
struct Run<'d> {
    parts: &'d [Doc<'d>],
    indent: usize,
    mode: Mode,
}

/// Takes the next part from a stack of runs, and returns it with the run that it was in.
fn pop<'d>(stack: &mut Vec<Run<'d>>) -> Option<(&'d Doc<'d>, Run<'d>)> {
    loop {
        let run = stack.last_mut()?;
        if let Some(part) = run.parts.split_off_first() {
            return Some((part, *run));
        }
        stack.pop();
    }
}

pub(super) fn print(doc: &Doc<'_>) -> String {
    let mut output = Output::default();
    let mut stack = vec![Run { parts: std::slice::from_ref(doc), indent: 0, mode: Mode::Broken }];
    while let Some((part, run)) = pop(&mut stack) {
        let is_broken = !run.mode.is_flat();
        match part {
            Doc::Text(text) => output.write(text),
            Doc::Comment(text) => {
                output.needs_space = true;
                output.write(text);
            }
            Doc::Line | Doc::SoftLine if is_broken => output.break_line(1, run.indent),
            Doc::HardLine => output.break_line(1, run.indent),
            Doc::BlankLine => output.break_line(2, run.indent),
            Doc::Space | Doc::Line => output.needs_space = true,
            Doc::TrailingComma if is_broken => output.write(","),
            Doc::SoftLine | Doc::TrailingComma | Doc::ForceBreak => {}
            Doc::Indent(parts) if is_broken => stack.push(Run { parts, indent: run.indent + INDENT, ..run }),
            Doc::Hug(_, parts) if run.mode == Mode::Hugging => {
                stack.push(Run { parts, mode: Mode::Broken, ..run })
            }
            Doc::Concat(parts) | Doc::Indent(parts) | Doc::Hug(_, parts) => stack.push(Run { parts, ..run }),
            Doc::Group(group) => {
                let mode =
                    if is_broken { choose(group, output.column(), run.indent, &stack) } else { Mode::Flat };
                stack.push(Run { parts: &group.parts, mode, ..run });
            }
        }
    }
    if !output.text.is_empty() {
        output.text.push('\n');
    }
    output.text
}

fn choose(group: &Group<'_>, column: usize, indent: usize, rest: &[Run<'_>]) -> Mode {
    let fits = |parts, mode, column| fits(Run { parts, indent, mode }, column, rest);
    if !group.is_multiline && fits(&group.parts, Mode::Flat, column) {
        return Mode::Flat;
    }
    let Some((prefer, hug)) = find_hug(&group.parts).filter(|_| group.can_hug) else { return Mode::Broken };
    let takes_next_line = prefer == Prefer::NextLine
        && !hug.iter().any(Doc::is_multiline)
        && fits(hug, Mode::Flat, indent + INDENT);
    if !takes_next_line && fits(&group.parts, Mode::Hugging, column) { Mode::Hugging } else { Mode::Broken }
}

/// Whether `first`, and then `rest`, stay within the width as far as the first place where the line can break.
fn fits<'d>(first: Run<'d>, mut column: usize, mut rest: &[Run<'d>]) -> bool {
    let mut stack = vec![first];
    loop {
        let Some((part, run)) = pop(&mut stack) else {
            let Some(next) = rest.split_off_last() else { return true };
            stack.push(*next);
            continue;
        };
        let mut enter = |parts, mode| stack.push(Run { parts, mode, ..run });
        match part {
            Doc::Text(text) => {
                column += text.lines().next().unwrap_or_default().width();
                if column > WIDTH || text.contains('\n') {
                    return column <= WIDTH;
                }
            }
            Doc::Comment(_) | Doc::HardLine | Doc::BlankLine => return !run.mode.is_flat(),
            Doc::Line | Doc::SoftLine if !run.mode.is_flat() => return true,
            Doc::Space | Doc::Line => column += 1,
            Doc::TrailingComma if !run.mode.is_flat() => return column < WIDTH,
            Doc::SoftLine | Doc::TrailingComma | Doc::ForceBreak => {}
            Doc::Hug(_, parts) if run.mode == Mode::Hugging => enter(parts, Mode::Opening),
            Doc::Concat(parts) | Doc::Indent(parts) | Doc::Hug(_, parts) => enter(parts, run.mode),
            Doc::Group(group) => enter(
                &group.parts,
                match run.mode {
                    Mode::Broken => Mode::Broken,
                    Mode::Opening if group.can_hug => Mode::Hugging,
                    Mode::Opening => Mode::Opened,
                    Mode::Flat | Mode::Hugging | Mode::Opened => Mode::Flat,
                },
            ),
        }
    }
}

/// White space is held back until text follows it, so none is left at the end of a line or at either end of the file.
#[derive(Default)]
struct Output {
    text: String,
    /// The width of the last line of `text`.
    width: usize,
    needs_space: bool,
    line_breaks: usize,
    indent: usize,
}

impl Output {
    /// The column at which the next text would start.
    fn column(&self) -> usize {
        if self.line_breaks > 0 { self.indent } else { self.width + usize::from(self.needs_space) }
    }

    fn break_line(&mut self, count: usize, indent: usize) {
        (self.line_breaks, self.indent) = (self.line_breaks.max(count), indent);
    }

    fn write(&mut self, text: &str) {
        let column = if self.text.is_empty() { 0 } else { self.column() };
        if self.line_breaks > 0 && !self.text.is_empty() {
            self.text.extend(std::iter::repeat_n('\n', self.line_breaks));
            self.width = 0;
        }
        self.text.extend(std::iter::repeat_n(' ', column - self.width));
        self.text.push_str(text);
        self.width = text.rsplit_once('\n').map_or_else(|| column + text.width(), |(_, last)| last.width());
        (self.needs_space, self.line_breaks) = (false, 0);
    }
}
