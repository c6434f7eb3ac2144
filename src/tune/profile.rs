//! How one agent has behaved: the material for `show`, `refine` and the proposal of fewer tools.

use std::collections::BTreeMap;

use crate::inventory::agent_file::AgentSpec;
use crate::inventory::lint::tool_name;
use crate::model::invocation::Invocation;
use crate::sys::clock::{DAY, Millis};

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Runs per model, the most first.
    pub models: Vec<(String, u64)>,
    /// Calls per tool, the most first.
    pub tools_used: Vec<(String, u64)>,
    /// Empty where no run's transcript was seen, since nothing is then known.
    pub tools_never_used: Vec<String>,
}

impl Profile {
    pub fn from_runs(agent: Option<&AgentSpec>, runs: &[Invocation]) -> Self {
        let tools_used = ranked(
            runs.iter()
                .flat_map(|run| run.tools_used.iter().flatten())
                .map(|(tool, count)| (tool.as_str(), *count)),
        );
        let mut tools_never_used = Vec::new();
        if runs.iter().any(|run| run.tools_used.is_some()) {
            tools_never_used = agent.and_then(|agent| agent.tools.clone()).unwrap_or_default();
            tools_never_used.retain(|entry| !tools_used.iter().any(|(tool, _)| grants(entry, tool)));
        }
        let models = ranked(runs.iter().filter_map(|run| Some((run.model.as_deref()?, 1))));
        Self { models, tools_used, tools_never_used }
    }
}

/// Whether an entry of an agent's `tools` gives it this tool.
pub fn grants(entry: &str, tool: &str) -> bool {
    let entry = tool_name(entry);
    let is_agent_tool = |name| ["Agent", "Task"].contains(&name);
    let whole_server =
        entry.starts_with("mcp__") && tool.starts_with(&format!("{}__", entry.trim_end_matches("__*")));
    entry == tool || whole_server || is_agent_tool(entry) && is_agent_tool(tool)
}

/// Each name's sum, the largest first, and equal ones by name.
pub fn ranked<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> Vec<(String, u64)> {
    let mut sums: BTreeMap<&str, u64> = BTreeMap::new();
    for (name, count) in counts {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
    let mut ranked: Vec<(String, u64)> = sums.into_iter().map(|(name, sum)| (name.into(), sum)).collect();
    ranked.sort_by_key(|(_, sum)| std::cmp::Reverse(*sum));
    ranked
}

pub const WEEKS: usize = 12;

/// Calls in each of the last weeks, the oldest first.
pub fn weekly_calls(runs: &[Invocation], now: Millis) -> [u64; WEEKS] {
    let mut weeks = [0; WEEKS];
    for age in runs.iter().map(|run| ((now - run.ts) / (7 * DAY)) as usize).filter(|age| *age < WEEKS) {
        weeks[WEEKS - 1 - age] += 1;
    }
    weeks
}
