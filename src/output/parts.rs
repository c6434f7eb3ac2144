//! The parts of a bill in words, which are the same wherever a cost is explained.

use super::units;
use crate::history::parts::{Part, Parts, RebuildCause};

/// What a part is. It gives no advice, since that would be the same for every user.
pub fn about_part(part: Part) -> &'static str {
    match part {
        Part::StartUp => "Tools and CLAUDE.md: see `agentctl context`",
        Part::Replies => "Earlier replies, read again",
        Part::ToolResults => "Tools' output",
        Part::Prompts => "What you typed or attached",
        Part::Output => "New replies and thinking",
        Part::CacheRebuilds => "Context cached again",
        Part::Other => "Searches, advisors, runs with no detail",
    }
}

/// When the context had to be cached anew.
pub fn about_rebuild(cause: RebuildCause) -> &'static str {
    match cause {
        RebuildCause::ModelChanged => "after a change of model",
        RebuildCause::Expired => "after a pause",
        RebuildCause::ToolsChanged => "when the tools changed",
        RebuildCause::SystemChanged => "when the system prompt changed",
        RebuildCause::MessagesChanged => "when earlier messages changed",
        RebuildCause::Unknown => "with no reason given",
    }
}

/// Only for the causes where the transcript shows what the user did. For the others the server names what changed,
/// but not who changed it, and Claude Code often does that itself.
pub fn advice_for_rebuild(cause: RebuildCause) -> Option<&'static str> {
    match cause {
        RebuildCause::ModelChanged => {
            Some("Choose the model at the start of a session, while its context is small.")
        }
        RebuildCause::Expired => {
            Some("To make that cheaper, run /compact before a long pause, or /clear after one.")
        }
        _ => None,
    }
}

/// Such as "tool-results 43%, start-up 20%", the largest first.
pub fn shares(parts: &Parts, most: usize) -> String {
    let share =
        |(part, usd): (Part, f64)| format!("{} {}", part.into_str(), units::share(usd, parts.total()));
    parts.ranked().into_iter().take(most).map(share).collect::<Vec<_>>().join(", ")
}
