//! Shows the progress of long work on standard error, if that is a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::diagnostic::count;

const TICK: Duration = Duration::from_millis(100);

static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes any progress off the terminal while `print` writes to it.
pub(super) fn suspended<T>(print: impl FnOnce() -> T) -> T {
    DISPLAY.suspend(print)
}

/// One line of progress, which is removed when this is dropped.
pub(super) struct Progress(ProgressBar);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

impl Progress {
    /// Shows that work of an unknown length is going on.
    pub fn new(what: &'static str) -> Self {
        Self::showing(ProgressBar::hidden(), what)
    }

    pub fn during<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
        let _progress = Self::new(what);
        work()
    }

    /// Shows a bar that others advance. If it has a length, it shows how much of that is done.
    pub fn showing(bar: ProgressBar, what: &'static str) -> Self {
        bar.set_style(style(match bar.length() {
            Some(_) => "{spinner} {prefix} {bar:24} {percent}%  {msg}  {eta} left",
            None => "{spinner} {prefix}  {msg}  {elapsed}",
        }));
        let bar = DISPLAY.add(bar.with_prefix(what));
        if !bar.is_hidden() {
            bar.tick();
            bar.enable_steady_tick(TICK);
        }
        Self(bar)
    }

    /// Shows that `done` of the `total` steps of something are done.
    pub fn set(&self, what: &str, done: usize, total: usize) {
        let Self(bar) = self;
        if bar.is_hidden() {
            return;
        }
        let is_new =
            bar.prefix() != what || bar.length() != Some(total as u64) || bar.position() > done as u64;
        if is_new {
            bar.set_style(style("{spinner} {prefix} {bar:24} {human_pos}/{human_len}  {eta} left"));
            bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
            bar.reset_eta();
            bar.set_prefix(what.to_owned());
        }
        bar.set_position(done as u64);
    }

    /// Shows how many records have been read, where there is no telling how many will come.
    pub fn set_records(&self, number: usize) {
        show_records(&self.0, number);
    }
}

pub(super) fn show_records(bar: &ProgressBar, number: usize) {
    if !bar.is_hidden() {
        bar.set_message(count(number, "record"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        DISPLAY.remove(&self.0);
    }
}
