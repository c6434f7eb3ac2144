//! `agentctl rescue`: runs that were cut off with work done, and the commands that continue them.

pub mod choose;
pub mod command;
pub mod gather;
pub mod json;
pub mod next_steps;
pub mod text;

use crate::model::Cause;
use crate::sys::clock::{Millis, Window};

/// A run that can be continued. A workflow is one of these, however many of its agents were cut off.
pub struct CutOff {
    pub ts: Millis,
    pub agent: String,
    pub agent_id: String,
    pub session_id: String,
    pub description: String,
    pub cause: Cause,
    pub tool_calls: u64,
    pub cost_usd: Option<f64>,
    /// The workflow's run id.
    pub workflow: Option<String>,
    /// What to tell Claude Code in that session.
    pub prompt: String,
    pub command: String,
    pub is_session_open: bool,
}

pub fn default_window() -> Window {
    Window::days(7)
}

/// Whether a run that ended so was stopped from outside, by something that nobody chose.
pub fn cuts_off(cause: Cause) -> bool {
    matches!(cause, Cause::Http(429 | 500..=599) | Cause::Timeout | Cause::SessionEnded)
}
