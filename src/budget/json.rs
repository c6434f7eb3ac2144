//! `statusline --json`, and the guard's answer to Claude Code.

use serde::Serialize;

use super::meter::Spent;
use crate::config::NonNegative;
use crate::config::budget::Budget;
use crate::install::hooks;

#[derive(Serialize)]
pub struct BudgetJson {
    subagents: u64,
    cost_usd: f64,
    is_lower_bound: bool,
    stopped: u64,
    cut_off: u64,
    run_usd: Option<NonNegative>,
    session_usd: Option<NonNegative>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    hook_specific_output: Decision,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    hook_event_name: &'static str,
    permission_decision: &'static str,
    permission_decision_reason: String,
}

impl BudgetJson {
    pub fn new(spent: Spent, budget: Option<&Budget>) -> Self {
        Self {
            subagents: spent.agents,
            cost_usd: spent.usd,
            is_lower_bound: spent.is_lower_bound,
            stopped: spent.stopped,
            cut_off: spent.cut_off,
            run_usd: budget.and_then(|budget| budget.run_usd),
            session_usd: budget.and_then(|budget| budget.session_usd),
        }
    }
}

impl Denial {
    pub fn new(reason: String) -> Self {
        let decision = Decision {
            hook_event_name: hooks::GUARD_EVENT,
            permission_decision: "deny",
            permission_decision_reason: reason,
        };
        Self { hook_specific_output: decision }
    }
}

/// Has Claude Code show the reason, and make no model request.
#[derive(Serialize)]
pub struct Block<'a> {
    decision: &'static str,
    reason: &'a str,
}

impl<'a> Block<'a> {
    pub fn new(reason: &'a str) -> Self {
        Self { decision: "block", reason }
    }
}
