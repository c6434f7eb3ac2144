//! The one way to give a window.

use anyhow::Result;
use clap::{Arg, ArgAction};

use crate::sys::clock::{Millis, Window, WindowEnd};
use crate::sys::fault::fault;

#[derive(clap::Args)]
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
    pub fn one(&self, default: Window, now: Millis) -> Result<Window> {
        Ok(self.all(default, now)?.swap_remove(0))
    }

    /// At least one window. With only `--until`, the default length counts back from that end.
    pub fn all(&self, default: Window, now: Millis) -> Result<Vec<Window>> {
        let mut windows: Vec<Window> = self.window.iter().chain(&self.since).cloned().collect();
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
