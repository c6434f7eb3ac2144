//! The one way to give a window.

use anyhow::Result;
use clap::{Arg, ArgAction};

use crate::sys::clock::{Millis, Window, WindowEnd, local_date};
use crate::sys::fault::fault;

#[derive(Clone, clap::Args)]
pub struct WindowArgs {
    /// The same as --since
    #[arg(value_name = "WINDOW", action = ArgAction::Set, num_args = 1, conflicts_with = "since")]
    window: Vec<Window>,
    #[arg(long, value_name = "WINDOW")]
    since: Option<Window>,
    /// The last day to include (2026-05-31), or how long ago to stop (7d)
    #[arg(long, value_name = "WHEN")]
    until: Option<WindowEnd>,
}

/// The help of `--since`, which names the command's own default.
pub fn since_help(default: Window) -> impl FnOnce(Arg) -> Arg {
    let help = "How far back (24h, 7d, 12w, all), or the first day (2026-05-01)";
    move |arg| arg.help(format!("{help} [default: {}]", default.label))
}

/// Lets a command take several windows.
pub fn several(arg: Arg) -> Arg {
    arg.action(ArgAction::Append).num_args(1..).help("The same as --since, but there may be several")
}

impl WindowArgs {
    /// These arguments with `word` as their window. `None` if it is no window, or if they have one already.
    pub fn with_window(&self, word: &str) -> Option<Self> {
        let has_one = !self.window.is_empty() || self.since.is_some();
        let window = word.parse().ok().filter(|_| !has_one)?;
        Some(Self { window: vec![window], ..self.clone() })
    }

    pub fn one(&self, default: Window, now: Millis) -> Result<Window> {
        Ok(self.all(default, now)?.swap_remove(0))
    }

    /// At least one window. With only `--until`, the default length counts back from that end.
    pub fn all(&self, default: Window, now: Millis) -> Result<Vec<Window>> {
        let mut windows: Vec<Window> = self.window.iter().chain(&self.since).cloned().collect();
        if let Some(window) = windows.iter().find(|window| window.start(now) > now) {
            let cause = format!("the first day, {}, is in the future", local_date(window.start(now)));
            return Err(fault(cause, format!("give a day up to today, which is {}", local_date(now))));
        }
        let Some(end) = &self.until else {
            return Ok(if windows.is_empty() { vec![default] } else { windows });
        };
        if windows.is_empty() {
            return Ok(vec![default.moved_to(end, now)]);
        }
        for window in &mut windows {
            *window = window.until(end, now);
            if window.range(now).is_empty() {
                let cause = format!("the window from {} is empty", window.label);
                return Err(fault(cause, "give an earlier --since, or a later --until"));
            }
        }
        Ok(windows)
    }
}
