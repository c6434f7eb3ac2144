//! How an agent's own tool calls went.

use crate::model::invocation::Invocation;

#[derive(Default, serde::Serialize)]
pub struct ToolCalls {
    pub failed_tool_calls: u64,
    pub denied_tool_calls: u64,
    /// Of all its calls. `None` where it is not known to have made any.
    pub bad_tool_call_share: Option<f64>,
    pub runs_without_tools: u64,
}

impl ToolCalls {
    pub fn of(runs: &[Invocation]) -> Self {
        let sum = |count: fn(&Invocation) -> u64| runs.iter().map(count).fold(0, u64::saturating_add);
        let (failed, denied) = (sum(|run| run.failed_tool_calls), sum(|run| run.denied_tool_calls));
        let all = sum(|run| run.tool_calls.unwrap_or(0));
        Self {
            failed_tool_calls: failed,
            denied_tool_calls: denied,
            bad_tool_call_share: (all > 0).then(|| failed.saturating_add(denied) as f64 / all as f64),
            runs_without_tools: sum(|run| (run.tool_calls == Some(0)).into()),
        }
    }
}
