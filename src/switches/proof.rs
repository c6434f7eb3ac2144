//! What later sessions show about a switch: that the item is no longer listed, or that something still calls
//! it.

use crate::config::switched::{Setting, Switched};
use crate::model::listing::tool_prefix;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;

pub struct Proof {
    pub switch: Switched,
    /// Whether it was absent from the newest session that could have listed it.
    pub confirmed: Option<bool>,
    /// That session.
    pub session: Option<String>,
    /// For each session. Until it is confirmed, the estimate from when it was switched off.
    pub tokens_saved: u64,
}

/// A call that Claude Code refused because it did not have what was asked for.
pub struct Miss {
    pub id: Id,
    pub ts: Millis,
    pub project: Option<String>,
}

impl Miss {
    pub fn is_due_to(&self, switch: &Switched) -> bool {
        let is_asked_for = |item: &Id| match (item.kind, self.id.kind) {
            // A server that is off is known only by how its tools spell it.
            (Kind::Mcp, Kind::Mcp) => tool_prefix(&item.name) == tool_prefix(&self.id.name),
            _ => Setting::of(item) == Setting::of(&self.id),
        };
        self.ts > switch.since
            && (switch.project.is_none() || switch.project == self.project)
            && (is_asked_for(&switch.id()) || switch.parts.iter().any(is_asked_for))
    }
}
