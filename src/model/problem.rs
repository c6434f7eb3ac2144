//! Something that went wrong in a run because of how its agent is set up. A failing test or a missing file is
//! ordinary work, and is none.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The tool, the missing program or the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What refused the call, where the record says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<Refuser>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    Denied,
    BlockedByHook,
    MissingProgram,
    UnknownTool,
    Timeout,
    OtherModel,
    TurnLimit,
    TokenLimit,
    NoAnswer,
    ContextFull,
    Budget,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refuser {
    /// A deny rule.
    Rule,
    /// An ask rule, where nobody was there to be asked.
    AskRule,
    /// Claude Code always asks before it touches some files, such as its own settings, whatever the rules.
    SafetyCheck,
    /// No rule allows the call, and nobody was there to be asked.
    NobodyToAsk,
    AutoMode,
    /// Plan mode allows no change, whatever the rules.
    PlanMode,
    /// The command reaches outside the session's working folders.
    WorkingFolders,
    /// Claude Code cannot match the command against rules, as with `$(…)`, or `cd` before `git`.
    FormOfCommand,
    /// The hook with this command.
    Hook(String),
}

impl Problem {
    pub fn new(kind: ProblemKind) -> Self {
        Self { kind, subject: None, refused_by: None }
    }
}
