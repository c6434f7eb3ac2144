//! `rescue --json`.

use serde::Serialize;

use super::CutOff;
use crate::model::Cause;
use crate::sys::clock;

#[derive(Serialize)]
pub struct Rescue<'a> {
    runs: Vec<Run<'a>>,
}

#[derive(Serialize)]
struct Run<'a> {
    ts: String,
    agent: &'a str,
    agent_id: &'a str,
    session_id: &'a str,
    description: &'a str,
    cause: Cause,
    tool_calls: u64,
    cost_usd: Option<f64>,
    command: &'a str,
    prompt: &'a str,
    session_open: bool,
}

impl<'a> Rescue<'a> {
    pub fn new(runs: &'a [CutOff]) -> Self {
        let run = |run: &'a CutOff| Run {
            ts: clock::iso(run.ts),
            agent: &run.agent,
            agent_id: &run.agent_id,
            session_id: &run.session_id,
            description: &run.description,
            cause: run.cause,
            tool_calls: run.tool_calls,
            cost_usd: run.cost_usd,
            command: &run.command,
            prompt: &run.prompt,
            session_open: run.is_session_open,
        };
        Self { runs: runs.iter().map(run).collect() }
    }
}
