//! Rules about requests, turns and hooks: F05, F07, F10, L03 and H01.

use std::collections::BTreeMap;

use super::{Case, Finding, finding, within};
use crate::config::rule_limits::Rule;
use crate::model::Cause;
use crate::model::Severity;
use crate::model::event::{Ending, EventKind};
use crate::report::trace::{At, Retried, TracedAgent};
use crate::sys::text::counted;

pub(super) fn retried(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let report = |request: &Retried| {
        let attempts: Vec<At> = request.retries.iter().copied().chain(request.last_attempt).collect();
        let message = format!("A model request took {} attempts{}", attempts.len(), within(agent));
        (attempts.len() > case.limits.attempts.attempts)
            .then(|| finding(Rule::F05, Severity::Warning, "", message, attempts))
    };
    agent.retried.iter().filter_map(report).collect()
}

pub(super) fn ended_badly(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    // S01 already reports a subagent that failed.
    let is_told = agent.run.as_ref().is_some_and(|run| run.failed);
    let report = |number: usize| {
        let (ending, at) = agent.turns[number].end?;
        let (severity, cause) = match ending {
            Ending::Completed | Ending::Cancelled => return None,
            Ending::Error => (Severity::Error, "an error"),
            Ending::Crash => (Severity::Error, "a crash"),
            Ending::TokenLimit => (Severity::Warning, "the token limit"),
            Ending::Refusal => (Severity::Warning, "a refusal"),
        };
        let cause = match case.trace.timeline[at].event.limit {
            Some(limit) => format!("the {}", limit.kind.noun()),
            None => cause.into(),
        };
        let is_certain = !agent.has_gap(at..agent.turns.get(number + 1).map_or(At::MAX, |next| next.start));
        is_certain.then(|| {
            finding(
                Rule::F07,
                severity,
                ending.into_str(),
                format!("Turn {}{} ended on {cause}", number + 1, within(agent)),
                [at],
            )
        })
    };
    (0..agent.turns.len().saturating_sub(usize::from(is_told))).filter_map(report).collect()
}

pub(super) fn changes(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let changes: Vec<At> = case.trace.marks(agent, |kind| matches!(kind, EventKind::Change(_))).collect();
    if changes.len() < case.limits.changes.changes.get() {
        return Vec::new();
    }
    let message = format!("The model, tool set or context changed {} times{}", changes.len(), within(agent));
    vec![finding(Rule::F10, Severity::Info, "", message, changes)]
}

pub(super) fn compactions(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let limits = &case.limits.compactions;
    let all: Vec<At> = case
        .trace
        .marks(agent, |kind| matches!(kind, EventKind::Compaction { is_automatic: true }))
        .collect();
    let steps_before = |at: At| agent.steps.partition_point(|step| step.at < at);
    let runs = all.chunk_by(|a, b| {
        steps_before(*b) - steps_before(*a) <= limits.within_steps && !agent.has_gap(*a..*b)
    });
    let report = |run: &[At]| {
        let message =
            format!("{} automatic compactions came in quick succession{}", run.len(), within(agent));
        finding(Rule::L03, Severity::Warning, "", message, run.iter().copied())
    };
    runs.filter(|run| run.len() >= limits.compactions.get()).map(report).collect()
}

pub(super) fn blocked_stops(case: Case<'_>, agent: &TracedAgent) -> Vec<Finding> {
    let all: Vec<At> = case.trace.marks(agent, |kind| matches!(kind, EventKind::StopBlocked)).collect();
    let runs = all.chunk_by(|a, b| {
        case.trace.timeline[*a].turn == case.trace.timeline[*b].turn && !agent.has_gap(*a..*b)
    });
    let report = |run: &[At]| {
        let message = format!("A hook blocked the stop {} times in a row{}", run.len(), within(agent));
        finding(Rule::H01, Severity::Warning, "blocked stop", message, run.iter().copied())
    };
    runs.filter(|run| run.len() >= case.limits.stop_blocks.blocks.get()).map(report).collect()
}

pub(super) fn failed_hooks(case: Case<'_>) -> Vec<Finding> {
    // Hooks of one event share a name, and only the cause tells them apart.
    let mut by_hook: BTreeMap<(&str, Option<Cause>), Vec<At>> = BTreeMap::new();
    for (at, entry) in case.trace.timeline.iter().enumerate() {
        if let EventKind::HookFailure(hook) = &entry.event.kind {
            by_hook.entry((hook, entry.event.cause)).or_default().push(at);
        }
    }
    let report = |((hook, _), events): ((&str, Option<Cause>), Vec<At>)| {
        finding(
            Rule::H01,
            Severity::Warning,
            hook,
            format!("A {hook} hook failed {}", counted(events.len(), "time")),
            events,
        )
    };
    by_hook.into_iter().map(report).collect()
}
