//! Rules about subagents: S01 and S02.

use super::{Case, Finding, causes, finding};
use crate::config::rule_limits::Rule;
use crate::model::event::EventKind;
use crate::model::invocation::{Status, Via};
use crate::model::{ANSWERING_TOOLS, Cause, Severity};
use crate::report::trace::{At, TracedAgent};

pub(super) fn failed(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let Some(run) = &agent.run else { return Vec::new() };
    let call = case.trace.starting_call(agent);
    let last = agent.events.last().copied();
    let gap_in_parent = agent
        .parent
        .zip(call)
        .is_some_and(|(parent, call)| case.trace.agents[parent].has_gap(call.at..At::MAX));
    let gap_at_end = agent.has_gap(agent.steps.last().map_or(0, |step| step.at)..At::MAX);
    let has_no_answer = || match agent.steps.last() {
        Some(step) => {
            !step.response.has_text
                && !step.has_calls
                && !agent.calls.iter().any(|call| ANSWERING_TOOLS.contains(&&*call.tool))
        }
        None => call.and_then(|call| call.results.first()).is_some_and(|at| {
            matches!(case.trace.timeline[*at].event.kind, EventKind::Result { is_empty: true, .. })
        }),
    };
    // A teammate in a session of its own leaves neither a transcript nor an outcome here.
    let is_out_of_sight = agent.events.is_empty() && run.agent_id.is_none() && run.background == Some(true);
    let evidence: Vec<At> = call.into_iter().flat_map(|call| call.evidence()).chain(last).collect();
    // The last tool to fail inside an agent is not why the agent did.
    let mut endings = evidence.iter().filter(|at| Some(**at) != last || case.trace.call_at(**at).is_none());
    let mut cause = run.cause;
    if run.status == Status::Error && cause.is_none() {
        cause = endings.find_map(|at| causes::stated_at(*at, case.trace).flatten());
    }
    let what = match run.status {
        _ if cause == Some(Cause::Budget) && last.is_some() => "was stopped by the budget guard",
        _ if cause == Some(Cause::Budget) => "was refused by the budget guard",
        Status::Ok | Status::Error if run.cause == Some(Cause::TurnLimit) => "was cut off at its turn limit",
        Status::Ok if run.cause == Some(Cause::NoAnswer) => "finished with no answer",
        Status::Error if run.did_work() || last.is_some() => "failed",
        Status::Error if cause == Some(Cause::UnknownAgent) => "could not start",
        Status::Error => "failed or could not start",
        Status::Unfinished if !gap_in_parent && !gap_at_end && !is_out_of_sight => "never finished",
        // An observer is meant to be silent unless it has seen something.
        Status::Ok if !gap_at_end && run.via != Some(Via::Observer) && has_no_answer() => {
            cause = Some(Cause::NoAnswer);
            "finished with no answer"
        }
        _ => return Vec::new(),
    };
    let message = format!("{} {what}", named(agent));
    vec![Finding { cause, ..finding(Rule::S01, Severity::Error, agent.name(), message, evidence) }]
}

pub(super) fn ran_away(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let Some(one_too_many) = agent.calls.get(case.limits.runaway.tool_calls).filter(|_| agent.run.is_some())
    else {
        return Vec::new();
    };
    let evidence = [case.trace.starting_call(agent), Some(one_too_many), agent.calls.last()]
        .into_iter()
        .flatten()
        .map(|call| call.at);
    vec![finding(
        Rule::S02,
        Severity::Warning,
        agent.name(),
        format!("{} made {} tool calls", named(agent), agent.calls.len()),
        evidence,
    )]
}

/// DeepSeek Harness gives its subagents no names.
fn named(agent: &TracedAgent) -> String {
    match agent.name() {
        "subagent" => "A subagent".into(),
        name => format!("The subagent {name}"),
    }
}
