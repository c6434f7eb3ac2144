//! `status --json`.

use serde::Serialize;

use super::Standing;
use crate::cost::spend::Spend;
use crate::model::next_step::NextStep;

#[derive(Serialize)]
pub struct StatusJson<'a> {
    last_7_days: WeekJson,
    /// Null where history does not cover it.
    previous: Option<WeekJson>,
    agents: Vec<TopAgent<'a>>,
    next_steps: &'a [NextStep],
}

#[derive(Serialize)]
struct WeekJson {
    runs: u64,
    failed: u64,
    total_usd: Option<f64>,
    subagents_usd: Option<f64>,
    cost_complete: bool,
    cut_off: u64,
    tokens: u64,
    limits_hit: usize,
}

#[derive(Serialize)]
struct TopAgent<'a> {
    name: &'a str,
    runs: u64,
    failed: u64,
    cut_off: u64,
    cost_usd: Option<f64>,
}

impl<'a> StatusJson<'a> {
    pub fn new(status: &'a Standing<'_>) -> Self {
        let mut agents = Vec::new();
        for (name, agent) in status.top_agents() {
            let tally = &agent.tally;
            agents.push(TopAgent {
                name,
                runs: tally.calls,
                failed: tally.failed,
                cut_off: tally.cut_off,
                cost_usd: tally.cost_usd(),
            });
        }
        Self {
            last_7_days: WeekJson::new(&status.account.spend),
            previous: status.account.previous.as_ref().map(WeekJson::new),
            agents,
            next_steps: status.next_steps(),
        }
    }
}

impl WeekJson {
    fn new(spend: &Spend<'_>) -> Self {
        let totals = &spend.totals;
        Self {
            runs: totals.subagents.calls,
            failed: totals.subagents.failed,
            total_usd: totals.total_usd(),
            subagents_usd: totals.subagents_usd(),
            cost_complete: totals.is_complete(),
            cut_off: totals.subagents.cut_off,
            tokens: totals.tokens.total(),
            limits_hit: spend.limits_hit.len(),
        }
    }
}
