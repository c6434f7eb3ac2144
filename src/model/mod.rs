//! The types that every other folder shares. No I/O.

mod cause;
pub mod event;
pub mod invocation;
pub mod limit;
pub mod listing;
pub mod name_finder;
pub mod next_step;
pub mod problem;
mod request;
pub mod startup;
pub mod traces;
pub mod uses;
pub mod words;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

pub use cause::{BUDGET_REFUSAL, Cause};
pub use request::{CacheMiss, Cloud, Request, Tokens, call_key};

/// What can be added to Claude Code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Kind {
    Agent,
    Skill,
    Command,
    Mcp,
    Plugin,
    // A built-in tool. It has no definition and no verdict, and only `disable` and `enable` take it.
    #[value(skip)]
    Tool,
}

impl Kind {
    /// The kinds that have definitions.
    pub const ALL: [Self; 5] = [Self::Agent, Self::Skill, Self::Command, Self::Mcp, Self::Plugin];

    pub fn noun(self) -> &'static str {
        if self == Self::Mcp { "MCP server" } else { self.into_str() }
    }

    /// The kind whose names it shares: a command is listed and called as a skill.
    pub fn namespace(self) -> Self {
        if self == Self::Command { Self::Skill } else { self }
    }
}

/// An item as Claude Code names it. Several definitions can share one id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id {
    pub kind: Kind,
    pub name: String,
}

impl Id {
    /// A plugin can be named without its marketplace.
    pub fn has_short_name(&self, name: &str) -> bool {
        self.kind == Kind::Plugin && self.name.split('@').next() == Some(name)
    }

    /// The same for a skill and a command of one name.
    pub fn in_namespace(&self) -> Self {
        Self::new(self.kind.namespace(), &self.name)
    }

    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// How a call or an agent's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Success,
    Failure,
    Cancelled,
    Denied,
}

/// Whose transcript it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    /// The session's own agent.
    Main,
    /// A subagent, by the id that Claude Code gave it.
    Agent(String),
}

impl Actor {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Main => None,
            Self::Agent(id) => Some(id),
        }
    }
}

/// Some gateways number their tool calls, so a short id can recur in an unrelated session.
pub fn is_unique_call_id(id: &str) -> bool {
    id.len() >= 20
}

/// Tools through which an agent can return its result instead of writing it as text.
pub const ANSWERING_TOOLS: [&str; 5] =
    ["StructuredOutput", "SendMessage", "send_message", "SubagentHandback", "ObserverReport"];
