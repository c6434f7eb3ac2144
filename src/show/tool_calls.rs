//! How an agent's own tool calls went.

use crate::history::tally::Tally;
use crate::model::invocation::Invocation;

#[derive(Default, serde::Serialize)]
pub struct ToolCallCounts {
    pub failed_tool_calls: u64,
    pub denied_tool_calls: u64,
    /// Of all its calls. `None` where it is not known to have made any.
    #[serde(skip)]
    pub bad_tool_call_share: Option<f64>,
    pub runs_without_tools: u64,
}

impl ToolCallCounts {
    pub fn new(runs: &[Invocation]) -> Self {
        let sum = |count: fn(&Invocation) -> u64| runs.iter().map(count).fold(0, u64::saturating_add);
        let (failed, denied) = (sum(|run| run.failed_tool_calls), sum(|run| run.denied_tool_calls));
        Self {
            failed_tool_calls: failed,
            denied_tool_calls: denied,
            bad_tool_call_share: runs.iter().collect::<Tally>().bad_tool_call_share(),
            runs_without_tools: sum(|run| (run.tool_calls == Some(0)).into()),
        }
    }
}
