//! The trace of a DeepSeek Harness session, with each subagent nested under its call.

use anyhow::{Context, Result};

use super::{Options, empty_trace};
use crate::history::join::SESSION_TIMEOUT;
use crate::model::event::{Ending, EventKind};
use crate::model::invocation::{Invocation, Status, Via};
use crate::model::{ANSWERING_TOOLS, Cause};
use crate::report::bill;
use crate::report::trace::build::{Lane, build};
use crate::report::trace::{Harness, SessionTrace};
use crate::sys::fault::fault;
use crate::transcripts::dsh::events::{SessionLog, SubagentLaunch};
use crate::transcripts::dsh::{Log, events};

const NEWEST_FORMAT: u32 = 4;

/// `family` is a session's log, then its subagents', parents first.
pub fn read(family: &[&Log], options: Options<'_>) -> Result<SessionTrace> {
    let own = &family.first().context("no log was given")?.header;
    let mut trace = empty_trace(&own.id, Harness::Dsh);
    trace.project = own.cwd.clone();
    let mut sessions = Vec::new();
    for log in family {
        let path = log.path.display();
        if log.header.version > NEWEST_FORMAT {
            let format = log.header.version;
            let cause = format!("{path} has log format {format}; this agentctl reads up to {NEWEST_FORMAT}");
            return Err(fault(cause, "upgrade agentctl"));
        }
        let session = events::read(log, trace.files.len(), options.capture, &mut trace.integrity.skips)
            .with_context(|| format!("cannot read {path}"))?;
        trace.integrity.inherited_events += session.inherited_events;
        trace.integrity.repeated_records += session.repeated_records;
        trace.files.push(log.path.clone());
        sessions.push(session);
    }
    let newest = sessions.iter().flat_map(|session| &session.events).map(|event| event.ts).max();
    trace.is_over = options.now > newest.unwrap_or(0) + SESSION_TIMEOUT;

    let mut runs: Vec<Option<Invocation>> = vec![None];
    for (at, log) in family.iter().enumerate().skip(1) {
        let is_parent = |other: &&Log| Some(&other.header.id) == log.header.parent_session.as_ref();
        let parent = family[..at].iter().position(is_parent).unwrap_or(0);
        let mut run = subagent_run(log, &sessions[at], trace.is_over);
        run.parent_tool_use_id = runs[parent].as_ref().map(|run| run.tool_use_id.clone());
        run.tool_use_id = match find_launch(&sessions[parent].launches, &log.header.id, &sessions[at].prompt)
        {
            Some(launch) => sessions[parent].launches.remove(launch).call,
            None => format!("agent-{}", log.header.id),
        };
        runs.push(Some(run));
    }
    let lanes = runs.into_iter().zip(sessions).map(|(run, session)| Lane {
        run,
        events: session.events,
        ..Lane::default()
    });
    let mut trace = build(trace, lanes.collect(), options.prices);
    trace.bill = bill::of_unknown_log(&trace);
    Ok(trace)
}

/// The call that was waiting when the subagent was announced. The prompt decides between several such
/// calls, and is all that older formats have.
fn find_launch(launches: &[SubagentLaunch], child: &String, prompt: &[u64]) -> Option<usize> {
    let was_waiting = |launch: &SubagentLaunch| launch.children.contains(child);
    let has_prompt = |launch: &SubagentLaunch| launch.prompt.is_some_and(|given| prompt.contains(&given));
    let mut all = launches.iter();
    if !launches.iter().any(was_waiting) {
        return all.position(has_prompt);
    }
    // The newest is likeliest: a call from code mode comes after the call that runs the code.
    all.clone()
        .position(|launch| was_waiting(launch) && has_prompt(launch))
        .or_else(|| all.rposition(was_waiting))
}

fn subagent_run(log: &Log, session: &SessionLog, is_over: bool) -> Invocation {
    let last = session
        .events
        .iter()
        .rfind(|event| matches!(event.kind, EventKind::TurnEnd(_) | EventKind::Prompt { .. }));
    let status = match last.map(|event| &event.kind) {
        Some(EventKind::TurnEnd(Ending::Completed)) => Status::Ok,
        Some(EventKind::TurnEnd(Ending::Cancelled)) => Status::Cancelled,
        Some(EventKind::TurnEnd(_)) => Status::Error,
        _ if is_over => Status::Unfinished,
        _ => Status::Running,
    };
    let ts = session.events.first().map_or(log.header.created_at.clamp(0, 1 << 47), |event| event.ts);
    let cause = (status == Status::Ok && gave_no_answer(session)).then_some(Cause::NoAnswer);
    let mut run = Invocation {
        cause,
        ts,
        subagent_type: "subagent".into(),
        status,
        via: Some(Via::Tool),
        duration_ms: last.filter(|_| status.has_outcome()).map(|event| (event.ts - ts).max(0) as u64),
        agent_id: Some(log.header.id.clone()),
        ..Invocation::default()
    };
    // A damaged last line may have held its outcome.
    let has_gap = session.events.last().is_some_and(|event| matches!(event.kind, EventKind::Gap));
    run.failed = run.fails_by_status_and_cause() && !(has_gap && status == Status::Unfinished);
    run
}

fn gave_no_answer(session: &SessionLog) -> bool {
    let mut kinds = session.events.iter().map(|event| &event.kind);
    let last = kinds
        .clone()
        .rfind(|kind| matches!(kind, EventKind::Response(_) | EventKind::Call { .. } | EventKind::Gap));
    matches!(last, Some(EventKind::Response(response)) if !response.has_text)
        && !kinds
            .any(|kind| matches!(kind, EventKind::Call { tool, .. } if ANSWERING_TOOLS.contains(&&**tool)))
}
