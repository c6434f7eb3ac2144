//! Rules about single tool calls: F01, F02, F08, F09 and T01.

use std::collections::BTreeMap;

use super::{Case, Finding, asks_user, edits, finding, within};
use crate::config::rule_limits::Rule;
use crate::model::event::{Ending, EventKind};
use crate::model::invocation::Status;
use crate::model::{Outcome, Severity};
use crate::report::trace::{At, TracedAgent, TracedCall};
use crate::sys::clock::{Millis, SECOND};
use crate::sys::text::counted;

/// What stopping a command that timed out may add to its duration.
const TIME_TO_STOP: Millis = 10 * SECOND;

pub(super) fn unanswered(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let compactions: Vec<At> =
        case.trace.marks(agent, |kind| matches!(kind, EventKind::Compaction { .. })).collect();
    let was_stopped = agent.run.as_ref().is_some_and(|run| run.status == Status::Cancelled);
    let is_lost = |call: &&TracedCall| {
        let is_last_turn = call.turn + 1 == agent.turns.len();
        let was_cancelled =
            matches!(agent.turns[call.turn].end, Some((Ending::Cancelled, _))) || is_last_turn && was_stopped;
        // Its result belongs between its own response and the next.
        let from = call.step.map_or(call.at, |step| agent.steps[step].at);
        let until = agent
            .steps
            .get(agent.steps.partition_point(|step| step.at < call.at))
            .map_or(At::MAX, |step| step.at);
        let may_be_in_gap = agent.has_gap(from.saturating_sub(1)..until)
            || compactions.iter().any(|at| (from..until).contains(at));
        let was_left_open = is_last_turn && (!case.trace.is_over || asks_user(call));
        !was_left_open && !was_cancelled && !may_be_in_gap
    };
    let report = |call: &TracedCall| {
        finding(
            Rule::F01,
            Severity::Error,
            &call.tool,
            format!("A call of {}{} never got a result", call.tool, within(agent)),
            [call.at],
        )
    };
    agent.calls.iter().filter(|call| call.results.is_empty()).filter(is_lost).map(report).collect()
}

pub(super) fn answered_twice(_: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let report = |call: &TracedCall| {
        let message = format!("A call of {}{} got {} results", call.tool, within(agent), call.results.len());
        finding(
            Rule::F02,
            Severity::Error,
            &call.tool,
            message,
            call.results.iter().copied().chain([call.at]),
        )
    };
    agent.calls.iter().filter(|call| call.results.len() > 1).map(report).collect()
}

pub(super) fn failed(_: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let report = |call: &TracedCall| {
        finding(
            Rule::T01,
            Severity::Info,
            &call.tool,
            format!("{} failed{}", call.tool, within(agent)),
            call.evidence(),
        )
    };
    agent.calls.iter().filter(|call| call.has_failed()).map(report).collect()
}

pub(super) fn slow(case: Case<'_>) -> Vec<Finding> {
    let limits = &case.limits.slow_calls;
    let limit = |tool: &str| limits.tools.get(tool).copied().unwrap_or(limits.seconds);
    let mut by_tool: BTreeMap<&str, Vec<(&TracedCall, i64)>> = BTreeMap::new();
    for batch in case.trace.agents.iter().flat_map(|agent| agent.calls.chunk_by(|a, b| a.step == b.step)) {
        let waits: Vec<i64> =
            batch.iter().filter(|call| case.waits(call)).filter_map(|call| call.ended).collect();
        for call in batch.iter().filter(|call| ran(call) && !case.waits(call)) {
            let Some(ended) = call.ended else { continue };
            // A call that waited behind an agent or a question was not slow itself.
            let began =
                waits.iter().copied().filter(|wait| *wait <= ended + SECOND).fold(call.began, i64::max);
            if ended - began > i64::from(limit(&call.tool)) * SECOND {
                by_tool.entry(&call.tool).or_default().push((call, ended - began));
            }
        }
    }
    let report = |(tool, calls): (&str, Vec<(&TracedCall, i64)>)| {
        let longest = calls.iter().map(|(_, took)| *took).max().unwrap_or(0);
        let is_file_tool = edits(calls[0].0)
            || ["Read", "Glob", "Grep", "LS"].iter().any(|name| tool.eq_ignore_ascii_case(name));
        // A command is stopped at its timeout, so one that took far longer spent the time waiting.
        let waited = |call: &TracedCall, took: i64| {
            is_file_tool || call.timeout.is_some_and(|timeout| took - TIME_TO_STOP > timeout)
        };
        let longest_run =
            calls.iter().filter(|(call, took)| !waited(call, *took)).map(|(_, took)| *took).max();
        let too_long = longest_run.filter(|took| *took > i64::from(limits.warn_seconds) * SECOND);
        let severity = if too_long.is_some() { Severity::Warning } else { Severity::Info };
        let remark = match too_long {
            _ if longest_run == Some(longest) => String::new(),
            Some(took) => format!(" (likely a permission prompt); another ran for {} s", took / SECOND),
            None => " (likely a permission prompt)".into(),
        };
        let message = format!(
            "{} of {tool} took over {} s, the longest {} s{remark}",
            counted(calls.len(), "call"),
            limit(tool),
            longest / SECOND
        );
        finding(Rule::F08, severity, tool, message, calls.iter().flat_map(|(call, _)| call.evidence()))
    };
    by_tool.into_iter().map(report).collect()
}

pub(super) fn failure_rate(case: Case<'_>) -> Vec<Finding> {
    let limits = &case.limits.failure_rate;
    let finished = case.trace.calls().filter(|call| ran(call)).count();
    let failures: Vec<&TracedCall> = case.trace.calls().filter(|call| call.has_failed()).collect();
    if finished < limits.min_calls || failures.len() * 100 <= finished * usize::from(limits.percent) {
        return Vec::new();
    }
    let message = format!("{} of {finished} finished calls failed", failures.len());
    vec![finding(Rule::F09, Severity::Warning, "", message, failures.iter().flat_map(|call| call.evidence()))]
}

fn ran(call: &TracedCall) -> bool {
    matches!(call.outcome, Some(Outcome::Success | Outcome::Failure))
}
