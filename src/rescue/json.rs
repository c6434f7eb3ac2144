//! `rescue --json`.

use serde::Serialize;

use super::CutOff;
use crate::config::places::Places;
use crate::model::Cause;
use crate::sys::clock;

#[derive(Serialize)]
pub struct Rescue<'a> {
    runs: Vec<CutOffJson<'a>>,
}

#[derive(Serialize)]
struct CutOffJson<'a> {
    ts: String,
    agent: &'a str,
    agent_id: &'a str,
    session_id: &'a str,
    description: &'a str,
    cause: Cause,
    tool_calls: u64,
    cost_usd: Option<f64>,
    command: String,
    prompt: &'a str,
    session_open: bool,
    resets_at: Option<String>,
}

impl<'a> Rescue<'a> {
    pub fn new(runs: &'a [CutOff], places: &Places) -> Self {
        let run = |run: &'a CutOff| CutOffJson {
            ts: clock::iso(run.ts),
            agent: &run.agent,
            agent_id: &run.agent_id,
            session_id: &run.session_id,
            description: &run.description,
            cause: run.cause,
            tool_calls: run.tool_calls,
            cost_usd: run.cost_usd,
            command: run.resume.command(&run.prompt, places),
            prompt: &run.prompt,
            session_open: run.is_session_open,
            resets_at: run.limit.and_then(|limit| limit.resets_at).map(clock::iso),
        };
        Self { runs: runs.iter().map(run).collect() }
    }
}
