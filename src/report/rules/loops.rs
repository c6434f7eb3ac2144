//! Rules about an agent going round in circles: F03, F04, L01 and L02.

use std::collections::{BTreeMap, HashMap};

use super::{Case, Finding, edits, finding, within};
use crate::config::rule_limits::Rule;
use crate::model::Severity::Warning;
use crate::model::{Cause, Outcome};
use crate::report::trace::{TracedAgent, TracedCall};
use crate::sys::clock::SECOND;

/// Calls of one turn with nothing missing between them.
fn unbroken(agent: &TracedAgent) -> impl Iterator<Item = &[TracedCall]> {
    agent.calls.chunk_by(|a, b| (a.turn, a.stretch) == (b.turn, b.stretch))
}

pub(super) fn repeated(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let limits = &case.limits.repeats;
    let is_quick = |calls: &[TracedCall]| {
        calls[calls.len() - 1].began - calls[0].began <= i64::from(limits.within_seconds) * SECOND
    };
    let runs = unbroken(agent).flat_map(|calls| calls.chunk_by(|a, b| a.input == b.input));
    let report = |calls: &[TracedCall]| {
        let message = format!(
            "The same call of {} was made {} times in a row{}",
            calls[0].tool,
            calls.len(),
            within(agent)
        );
        finding(Rule::F03, Warning, &calls[0].tool, message, calls.iter().map(|call| call.at))
    };
    runs.filter(|calls| !case.polls(&calls[0]) && calls.windows(limits.calls.get()).any(is_quick))
        .map(report)
        .collect()
}

pub(super) fn failing_steps(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let mut by_tool: BTreeMap<&str, Vec<(usize, &TracedCall)>> = BTreeMap::new();
    for call in agent.calls.iter().filter(|call| call.has_failed()) {
        by_tool.entry(&call.tool).or_default().extend(call.step.map(|step| (step, call)));
    }
    let runs = by_tool.values().flat_map(|calls| {
        calls.chunk_by(|(a, first), (b, second)| b - a <= 1 && first.stretch == second.stretch)
    });
    let report = |calls: &[(usize, &TracedCall)]| {
        let steps = calls[calls.len() - 1].0 - calls[0].0 + 1;
        let tool = &calls[0].1.tool;
        let message = format!("{tool} failed in {steps} steps in a row{}", within(agent));
        (steps >= case.limits.failing_steps.steps.get()).then(|| {
            finding(Rule::F04, Warning, tool, message, calls.iter().flat_map(|(_, call)| call.evidence()))
        })
    };
    runs.filter_map(report).collect()
}

pub(super) fn cycles(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let limits = &case.limits.cycles;
    let breaks_cycle = |call: &TracedCall| match call.outcome {
        None | Some(Outcome::Cancelled) => true,
        outcome => case.polls(call) || edits(call) && outcome == Some(Outcome::Success),
    };
    let mut findings = Vec::new();
    for mut rest in unbroken(agent).flat_map(|calls| calls.split(breaks_cycle)) {
        while !rest.is_empty() {
            let cycle = (1..=usize::from(limits.longest).min(rest.len())).find_map(|length| {
                let echoes = rest
                    .iter()
                    .zip(&rest[length..])
                    .take_while(|(a, b)| (a.input, a.body) == (b.input, b.body))
                    .count();
                let needed = if length == 1 { limits.times_alone } else { limits.times_as_group };
                Some((length, 1 + echoes / length)).filter(|(_, times)| *times >= needed.get().max(2))
            });
            let (calls, after) = rest.split_at(cycle.map_or(1, |(length, times)| length * times));
            if let Some((length, times)) = cycle {
                let tools: Vec<&str> = calls[..length].iter().map(|call| &*call.tool).collect();
                let message =
                    format!("{} ran {times} times with the same results{}", tools.join(" → "), within(agent));
                findings.push(finding(
                    Rule::L01,
                    Warning,
                    tools[0],
                    message,
                    calls.iter().map(|call| call.at),
                ));
            }
            rest = after;
        }
    }
    findings
}

pub(super) fn denials(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    // When auto mode's model is unavailable nobody has said no, and trying again is right.
    let is_denied = |call: &TracedCall| {
        let cause = call.results.first().and_then(|at| case.trace.timeline[*at].event.cause);
        call.outcome == Some(Outcome::Denied) && cause != Some(Cause::Unavailable)
    };
    let mut findings = Vec::new();
    for calls in unbroken(agent) {
        let mut denied: HashMap<u64, &TracedCall> = HashMap::new();
        for run in calls.chunk_by(|a, b| is_denied(a) && is_denied(b)) {
            if is_denied(&run[0]) && run.len() >= case.limits.denials.denials.get() {
                let message = format!("{} calls were denied in a row{}", run.len(), within(agent));
                findings.push(finding(
                    Rule::L02,
                    Warning,
                    &run[0].tool,
                    message,
                    run.iter().flat_map(TracedCall::evidence),
                ));
                denied.extend(run.iter().map(|call| (call.input, call)));
                continue;
            }
            for call in run {
                if let Some(first) = denied.remove(&call.input).filter(|first| first.step != call.step) {
                    let message =
                        format!("A denied call of {} was tried again unchanged{}", call.tool, within(agent));
                    findings.push(finding(
                        Rule::L02,
                        Warning,
                        &call.tool,
                        message,
                        first.evidence().chain([call.at]),
                    ));
                }
                denied.extend(is_denied(call).then_some((call.input, call)));
            }
        }
    }
    findings
}
