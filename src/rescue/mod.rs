//! `agentctl rescue`: runs that were cut off with work done, and the commands that continue them.

pub mod choose;
pub mod command;
pub mod gather;
pub mod json;
pub mod next_steps;
pub mod text;

use crate::model::Cause;
use crate::model::limit::Limit;
use crate::sys::clock::{Millis, Window};
use command::Resume;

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
    pub resume: Resume,
    /// The usage limit that cut it off.
    pub limit: Option<Limit>,
    pub is_session_open: bool,
}

pub fn default_window() -> Window {
    Window::days(7)
}
