//! Why something went wrong, from a fixed list that holds no content.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The prefix of the budget guard's refusals, which identifies them in a transcript.
pub const BUDGET_REFUSAL: &str = "agentctl budget:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(into = "String", from = "String")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    UnknownAgent,
    UnknownSkill,
    UnknownTool,
    SwitchedOff,
    TurnLimit,
    NoAnswer,
    Budget,
    /// It called tools, and every call was denied.
    AllDenied,
    /// Claude Code exited under it.
    SessionEnded,
    /// Auto mode refused a call because its own model was not available.
    Unavailable,
    Http(u16),
    Timeout,
    Exit(i32),
    TokenLimit,
    Refusal,
    InvalidInput,
    NoSuchFile,
    StaleRead,
    NoMatch,
    ManyMatches,
    TooLarge,
    /// The connection to the model was lost.
    Connection,
    /// The prompt was too long, or compaction could not make room.
    ContextFull,
    /// One that only a newer agentctl knows.
    Other,
}

impl Cause {
    /// Whether it comes from outside a run that had started: the API, a stall, or the end of the session.
    pub fn cuts_off(self) -> bool {
        matches!(self, Self::Http(_) | Self::Connection | Self::Timeout | Self::SessionEnded)
    }

    /// Whether an agent that ended so ended itself, by its own limits or conduct. Whatever else ends one, known or
    /// not, has cut it off.
    pub fn is_the_agents_own(self) -> bool {
        matches!(
            self,
            Self::TurnLimit
                | Self::TokenLimit
                | Self::Budget
                | Self::Refusal
                | Self::NoAnswer
                | Self::AllDenied
                | Self::ContextFull
        )
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(status) => write!(out, "http-{status}"),
            Self::Exit(code) => write!(out, "exit-{code}"),
            plain => out.write_str(plain.into()),
        }
    }
}

impl From<Cause> for String {
    fn from(cause: Cause) -> Self {
        cause.to_string()
    }
}

impl From<String> for Cause {
    fn from(word: String) -> Self {
        let cause = match word.split_once('-') {
            Some(("http", status)) => status.parse().ok().map(Self::Http),
            Some(("exit", code)) => code.parse().ok().map(Self::Exit),
            _ => Self::from_str(&word).ok(),
        };
        cause.unwrap_or(Self::Other)
    }
}
