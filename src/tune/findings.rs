//! What `tune` has found: its proposals, why it has no others, and what earlier changes did.

use std::collections::BTreeSet;

use serde_json::Value;

use super::check::EditCheck;
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::sys::clock::{Millis, Window};

pub struct Findings {
    pub window: Window,
    /// How much of the window has passed since history's first record.
    pub time_covered: Millis,
    /// Whether any session or run lies in the window.
    pub has_activity: bool,
    pub bill_usd: f64,
    /// The models that ran in the window and have no price.
    pub unpriced_models: BTreeSet<String>,
    /// The largest saving first.
    pub proposals: Vec<Proposal>,
    pub dismissals: Vec<Dismissal>,
    pub applied: Vec<EditCheck>,
    /// Agents whose tools cannot be judged yet, with how many more runs each needs.
    pub waiting: Vec<(String, usize)>,
}

pub struct Proposal {
    pub edit: KeyEdit,
    /// What to check and to do, where agentctl does not make the edit itself.
    pub by_hand: Option<String>,
    pub saving_usd: f64,
    /// Some of the tokens that the saving comes from were not recorded.
    pub is_lower_bound: bool,
    /// In each request of a run.
    pub tokens_saved: Option<u64>,
    /// The other agents that the edit changes.
    pub also_affects: Vec<String>,
    /// What the saving rests on.
    pub assumes: String,
    pub risk: &'static str,
}

/// Why there is no proposal of one kind, for one agent or for a general setting.
pub struct Dismissal {
    pub kind: Tuning,
    pub agent: Option<String>,
    /// For an agent, words that follow its name. They are in the past tense, so that they can follow several
    /// names as well. For a setting, a whole sentence.
    pub reason: String,
}

impl Proposal {
    pub fn new(edit: KeyEdit, saving_usd: f64, assumes: String, risk: &'static str) -> Self {
        Self {
            edit,
            by_hand: None,
            saving_usd,
            is_lower_bound: false,
            tokens_saved: None,
            also_affects: Vec::new(),
            assumes,
            risk,
        }
    }

    /// Leaves the edit to the user if there is any obstacle. Each is a sentence that says what to check.
    pub fn hold_back_for(&mut self, obstacles: &[String]) {
        if obstacles.is_empty() {
            return;
        }
        let usual = format!("Once that is settled, set {}.", self.assignment());
        self.by_hand = Some(format!("{} {}", obstacles.join(" "), self.by_hand.take().unwrap_or(usual)));
    }

    /// Such as "`model: sonnet` in ~/.claude/agents/scout.md".
    pub fn assignment(&self) -> String {
        let value = match &self.edit.value {
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        format!("`{}: {value}` in {}", self.edit.key, self.edit.file)
    }
}

impl Dismissal {
    pub fn for_agent(kind: Tuning, agent: &str, reason: impl Into<String>) -> Self {
        Self { kind, agent: Some(agent.into()), reason: reason.into() }
    }

    pub fn in_general(kind: Tuning, reason: impl Into<String>) -> Self {
        Self { kind, agent: None, reason: reason.into() }
    }
}
