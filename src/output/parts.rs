//! The parts of a bill in words, which are the same wherever a cost is explained.

use super::units;
use crate::history::parts::{Part, Parts, RebuildCause};

/// What a part is, and what a user can do about it.
pub fn about_part(part: Part) -> &'static str {
    match part {
        Part::StartUp => "Tools, CLAUDE.md: see `agentctl context`",
        Part::Replies => "Old replies, read again: /compact sooner",
        Part::ToolResults => "Tool output, read again: ask for less",
        Part::Prompts => "What you typed or attached: paste less",
        Part::Output => "Replies and thinking: lower effort or model",
        Part::CacheRebuilds => "Context written anew: /clear after a pause",
        Part::Other => "Searches, advisors, runs with no detail",
    }
}

/// What a user can do about it.
pub fn about_rebuild(cause: RebuildCause) -> &'static str {
    match cause {
        RebuildCause::ModelChanged => "Choose the model at the start",
        RebuildCause::Expired => "A pause: /compact before, or /clear",
        RebuildCause::ToolsChanged => "Connect servers before you start",
        RebuildCause::SystemChanged => "Change settings between sessions",
        RebuildCause::MessagesChanged => "History changed: rewind less often",
        RebuildCause::Unknown => "No reason given; check any gateway",
    }
}

/// Such as "tool-results 43%, start-up 20%", the largest first.
pub fn shares(parts: &Parts, most: usize) -> String {
    let share =
        |(part, usd): (Part, f64)| format!("{} {}", part.into_str(), units::share(usd, parts.total()));
    parts.ranked().into_iter().take(most).map(share).collect::<Vec<_>>().join(", ")
}
