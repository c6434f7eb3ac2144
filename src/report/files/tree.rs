//! `trace.json`. It is written piece by piece: a value that held a large session whole would not fit in memory.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::Report;
use crate::config::prices;
use crate::model::Cause;
use crate::model::event::Ending;
use crate::model::invocation::Status;
use crate::output::inert_json;
use crate::report::trace::{At, Harness, ModelStep, SessionTrace, TracedAgent, TracedCall, outcome_word};
use crate::sys::clock;

#[derive(Serialize)]
struct SessionHead<'a> {
    schema: u32,
    session_id: &'a str,
    source: Harness,
    has_content: bool,
}

#[derive(Serialize)]
struct AgentHead<'a> {
    index: usize,
    name: &'a str,
    parent: Option<usize>,
    tool_use_id: Option<&'a str>,
    status: Option<Status>,
}

#[derive(Serialize)]
struct TurnHead<'a> {
    seq: usize,
    ending: Option<Ending>,
    prompt: Option<&'a str>,
    /// Those with no response before them, which was lost or inherited.
    calls: Vec<CallRow<'a>>,
}

#[derive(Serialize)]
struct StepRow<'a> {
    seq: usize,
    ts: String,
    model: &'a str,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cost_usd: Option<f64>,
    text: Option<&'a str>,
    calls: Vec<CallRow<'a>>,
}

#[derive(Serialize)]
struct CallRow<'a> {
    seq: usize,
    id: &'a str,
    tool: &'a str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    duration_ms: Option<u64>,
    result_seqs: Vec<usize>,
    arguments: Option<&'a str>,
    result: Option<&'a str>,
}

pub fn write(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let trace = report.trace;
    let head = SessionHead {
        schema: 1,
        session_id: &trace.session_id,
        source: trace.harness,
        has_content: report.has_content,
    };
    open_list(out, &head, "agents")?;
    for (index, agent) in trace.agents.iter().enumerate() {
        if index > 0 {
            writeln!(out, ",")?;
        }
        write_agent(trace, index, agent, out)?;
    }
    Ok(writeln!(out, "]}}")?)
}

/// Writes an object's fields, and opens a list as its last.
fn open_list(out: &mut dyn Write, fields: &impl Serialize, key: &str) -> Result<()> {
    let object = inert_json(serde_json::to_string(fields)?);
    Ok(writeln!(out, "{},\"{key}\":[", object.strip_suffix('}').unwrap_or_default())?)
}

fn write_agent(trace: &SessionTrace, index: usize, agent: &TracedAgent, out: &mut dyn Write) -> Result<()> {
    let run = agent.run.as_ref();
    let head = AgentHead {
        index,
        name: agent.name(),
        parent: agent.parent,
        tool_use_id: run.map(|run| run.tool_use_id.as_str()),
        status: run.map(|run| run.status),
    };
    open_list(out, &head, "turns")?;
    let mut steps = agent.steps.iter().enumerate().peekable();
    let mut calls = agent.calls.iter().peekable();
    let mut calls_of = |turn: usize, step: Option<usize>| {
        let mut rows = Vec::new();
        while let Some(call) = calls.next_if(|call| call.turn == turn && call.step == step) {
            rows.push(call_row(trace, call));
        }
        rows
    };
    for (number, turn) in agent.turns.iter().enumerate() {
        if number > 0 {
            writeln!(out, ",")?;
        }
        let head = TurnHead {
            seq: turn.start + 1,
            ending: turn.end.map(|(ending, _)| ending),
            prompt: content(trace, turn.start),
            calls: calls_of(number, None),
        };
        open_list(out, &head, "steps")?;
        let mut separator = "";
        while let Some((at, step)) = steps.next_if(|(_, step)| step.turn == number) {
            let row = step_row(trace, step, calls_of(number, Some(at)));
            write!(out, "{separator}{}", inert_json(serde_json::to_string(&row)?))?;
            separator = ",\n";
        }
        write!(out, "]}}")?;
    }
    Ok(write!(out, "]}}")?)
}

fn step_row<'a>(trace: &'a SessionTrace, step: &'a ModelStep, calls: Vec<CallRow<'a>>) -> StepRow<'a> {
    let request = &step.response.request;
    StepRow {
        seq: step.at + 1,
        ts: clock::iso(step.ended),
        model: &request.model,
        input_tokens: request.tokens.input,
        output_tokens: request.tokens.output,
        cache_read_tokens: request.tokens.cache_read,
        cache_write_tokens: request.tokens.cache_write,
        cost_usd: step.cost_usd().map(prices::round),
        text: content(trace, step.at),
        calls,
    }
}

fn call_row<'a>(trace: &'a SessionTrace, call: &'a TracedCall) -> CallRow<'a> {
    let result = call.results.first().copied();
    CallRow {
        seq: call.at + 1,
        id: &call.id,
        tool: &call.tool,
        status: outcome_word(call.outcome),
        cause: result.and_then(|at| trace.timeline[at].event.cause),
        duration_ms: call.duration_ms(),
        result_seqs: call.results.iter().map(|at| at + 1).collect(),
        arguments: content(trace, call.at),
        result: result.and_then(|at| content(trace, at)),
    }
}

fn content(trace: &SessionTrace, at: At) -> Option<&str> {
    trace.timeline[at].event.content.as_deref()
}
