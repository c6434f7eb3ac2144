//! Rules about subagents: S01 and S02.

use super::{Case, Finding, causes, finding};
use crate::config::rule_limits::Rule;
use crate::model::invocation::Status;
use crate::model::{Cause, Severity};
use crate::report::trace::{At, TracedAgent};

pub(super) fn failed(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let Some(run) = agent.run.as_ref().filter(|run| run.failed) else { return Vec::new() };
    let call = case.trace.starting_call(agent);
    let last = agent.events.last().copied();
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
        _ if cause == Some(Cause::TurnLimit) => "reached its turn limit",
        _ if cause == Some(Cause::NoAnswer) => "finished with no answer",
        Status::Unfinished => "never finished",
        _ if run.is_cut_off() => "was cut off",
        _ if run.did_work() || last.is_some() => "failed",
        _ if cause == Some(Cause::UnknownAgent) => "could not start",
        _ => "failed or could not start",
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
