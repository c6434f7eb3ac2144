//! Gives a finding the cause that its events agree on, and says what to do about each cause.

use super::Finding;
use crate::config::rule_limits::Rule;
use crate::model::Cause;
use crate::model::event::{Ending, EventKind};
use crate::model::limit::LimitKind;
use crate::report::trace::{At, SessionTrace};
use crate::sys::clock::Millis;

pub fn shared_by_events(finding: &Finding, trace: &SessionTrace) -> Option<Cause> {
    let causes: Vec<Option<Cause>> = finding.evidence.iter().filter_map(|at| stated_at(*at, trace)).collect();
    let shared =
        causes.first().copied().flatten().filter(|first| causes.iter().all(|cause| *cause == Some(*first)));
    match finding.rule {
        // These rules are about lost, duplicated or repeated calls, which the calls' own errors do not
        // explain.
        Rule::F01 | Rule::F02 | Rule::S02 => None,
        Rule::F08 => shared.filter(|cause| *cause == Cause::Timeout),
        Rule::S01 => finding.cause,
        _ => shared,
    }
}

/// `None` for an event that could have no cause, and `Some(None)` for one whose cause is not stated.
pub fn stated_at(at: At, trace: &SessionTrace) -> Option<Option<Cause>> {
    let event = &trace.timeline[at].event;
    match event.kind {
        EventKind::Call { .. } => Some(trace.timeline[*trace.call_at(at)?.results.first()?].event.cause),
        EventKind::TurnEnd(Ending::TokenLimit) => Some(Some(Cause::TokenLimit)),
        EventKind::TurnEnd(Ending::Refusal) => Some(Some(Cause::Refusal)),
        EventKind::Result { .. } | EventKind::Retry | EventKind::TurnEnd(_) | EventKind::HookFailure(_) => {
            Some(event.cause)
        }
        EventKind::Response(ref response) => match response.ending {
            Some(Ending::TokenLimit) => Some(Some(Cause::TokenLimit)),
            Some(Ending::Refusal) => Some(Some(Cause::Refusal)),
            _ => None,
        },
        _ => None,
    }
}

pub fn limit_behind(finding: &Finding, trace: &SessionTrace) -> Option<LimitKind> {
    let limit = finding.evidence.iter().find_map(|at| trace.timeline[*at].event.limit)?;
    matches!(finding.rule, Rule::F05 | Rule::F07 | Rule::S01).then_some(limit.kind)
}

/// One line on what to do, where the finding has a cause.
pub fn advice(finding: &Finding, trace: &SessionTrace) -> Option<&'static str> {
    if finding.limit.is_some() {
        return Some("`agentctl cost all --by limit` shows what used it up.");
    }
    let cause = finding.cause?;
    if cause == Cause::Http(429) && agents_at_work(trace, trace.timeline[finding.evidence[0]].event.ts) > 1 {
        return Some("The API asked to slow down. Run fewer agents at once.");
    }
    Some(advice_for(cause))
}

fn agents_at_work(trace: &SessionTrace, time: Millis) -> usize {
    let times = trace.agents[1..].iter().map(|agent| trace.time_span_of(agent));
    times.filter(|(began, ended)| (*began..=*ended).contains(&time)).count()
}

fn advice_for(cause: Cause) -> &'static str {
    match cause {
        Cause::UnknownAgent => "Check the name; `agentctl lint` finds files that do not load.",
        Cause::UnknownSkill => "Check the skill's name, and that it is installed here.",
        Cause::UnknownTool => "Check the agent's `tools`, and that the MCP server connects.",
        Cause::SwitchedOff => "A setting forbids it. Allow it, or stop asking for it.",
        Cause::TurnLimit => "Raise the agent's `maxTurns`, or give it a smaller task.",
        Cause::NoAnswer => "Have its prompt ask for a final report.",
        Cause::Budget => "Give it a smaller task, or raise `[budget]` in config.toml.",
        Cause::AllDenied => "Allow the tools that it needs, or give the task to another agent.",
        Cause::SessionEnded => "`agentctl rescue` has the command that continues it.",
        Cause::Connection => "The connection was lost. Check the network, and try again.",
        Cause::ContextFull => "Its context was full. Give it a smaller task, or less to read.",
        Cause::Unavailable => "Auto mode's own model did not answer. Try again later.",
        Cause::Http(400) => "The API refused the request. Try /rewind, or a new session.",
        Cause::Http(401) => "Log in again with /login, or check the API key.",
        Cause::Http(402) => "Check the account's credit and billing.",
        Cause::Http(403) => "Check that the account may use this model.",
        Cause::Http(404) => "Check the model's name, and the gateway's address.",
        Cause::Http(413) => "Attach less, or /compact.",
        Cause::Http(429) => "The API asked to slow down. Try again later.",
        Cause::Http(500..) => "The service had trouble. Try again later.",
        Cause::Http(_) => "The API, or a gateway before it, refused the request.",
        Cause::Timeout => "Allow more time, or do less in one go.",
        Cause::Exit(126) => "The program may not be run. Check its permissions.",
        Cause::Exit(127) => "A program was not found. Install it, or correct PATH.",
        Cause::Exit(129..=159) => "A signal ended the command. Check memory and time limits.",
        Cause::Exit(_) => "Run the command yourself; if it is wrong, say so in CLAUDE.md.",
        Cause::TokenLimit => "Ask for less at a time, or /compact sooner.",
        Cause::Refusal => "The model declined. Reword the request.",
        Cause::InvalidInput => "The call's arguments were wrong. Spell them out in the prompt.",
        Cause::NoSuchFile => "Correct the path in the prompt or in CLAUDE.md.",
        Cause::StaleRead => "Read before editing; a formatter may be changing the file.",
        Cause::NoMatch => "The text to replace was not there. Read the file again first.",
        Cause::ManyMatches => "Give more of the text around it, or replace all.",
        Cause::TooLarge => "Read it in parts, or search it instead.",
        Cause::Other => "A newer agentctl knows this cause.",
    }
}
