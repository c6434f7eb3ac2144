//! What Claude Code is told while a session runs: the status line, and the guard's refusals.

use super::guard::Refusal;
use super::meter::Spent;
use crate::config::budget::Budget;
use crate::model::BUDGET_REFUSAL;
use crate::output::units;
use crate::output::units::money;
use crate::sys::text::counted;

/// `budget` is `None` where the config cannot be read.
pub fn status_line(spent: Spent, budget: Option<&Budget>) -> String {
    let mut cost = units::cost(spent.usd, spent.is_lower_bound);
    if let Some(limit) = budget.and_then(|budget| budget.session_usd) {
        cost += &format!(" of {}", money(Some(limit.0)));
    }
    let mut parts = vec![counted(spent.agents, "subagent"), cost];
    if let Some(limit) = budget.and_then(|budget| budget.run_usd) {
        parts.push(format!("max {} a run", money(Some(limit.0))));
    }
    if spent.stopped > 0 {
        parts.push(format!("{} stopped", spent.stopped));
    }
    if spent.cut_off > 0 {
        parts.push(format!("{} cut off", spent.cut_off));
    }
    if budget.is_none() {
        parts.push("config.toml has an error".into());
    }
    parts.join(" · ") + "\n"
}

pub fn refusal(refusal: &Refusal) -> String {
    match *refusal {
        Refusal::Run { spent_usd, limit_usd } => run_refusal(spent_usd, limit_usd),
        Refusal::Session { spent_usd, limit_usd } => session_refusal(spent_usd, limit_usd),
    }
}

fn run_refusal(spent_usd: f64, limit_usd: f64) -> String {
    format!(
        "{BUDGET_REFUSAL} you have spent {} of the {} that the user allows this subagent. Further tool calls \
         will be denied too. Stop now, and report what you have and what is left to do.",
        money(Some(spent_usd)),
        money(Some(limit_usd))
    )
}

fn session_refusal(spent_usd: f64, limit_usd: f64) -> String {
    format!(
        "{BUDGET_REFUSAL} this session's subagents have spent {} of the {} that the user allows them, so no \
         new one starts. Go on without one, and tell the user.",
        money(Some(spent_usd)),
        money(Some(limit_usd))
    )
}
