//! The one decision of whether a run failed, and why.

use super::RunStart;
use crate::model::invocation::{Invocation, Status, Via};
use crate::model::{ANSWERING_TOOLS, Cause, Outcome, Request};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::Work;

/// What is known of how a run ended.
pub(super) struct EndEvidence<'a> {
    pub start: &'a RunStart<'a>,
    /// The cause that its caller was told.
    pub reported_cause: Option<Cause>,
    pub work: &'a Work,
    /// The run's own, in time order.
    pub requests: &'a [&'a Request],
    pub time: &'a std::ops::Range<Millis>,
}

/// Fills in `cause`, `failed` and what went wrong with its tool calls. The run's status must be known.
pub(super) fn judge(run: &mut Invocation, evidence: &EndEvidence<'_>) {
    let outcomes = || evidence.calls().filter_map(|(key, _)| evidence.work.bad_results.get(&key));
    run.failed_tool_calls = outcomes().filter(|outcome| **outcome == Outcome::Failure).count() as u64;
    run.denied_tool_calls = outcomes().filter(|outcome| **outcome == Outcome::Denied).count() as u64;
    for (key, tool) in evidence.calls() {
        if let Some(mut problem) = evidence.work.problems.get(&key).cloned() {
            problem.subject.get_or_insert_with(|| tool.into());
            run.tool_problems.insert(problem);
        }
    }
    run.cause = evidence.cause(run);
    run.failed = match run.status {
        // An API error is a failure whatever the caller recorded, and even if it names no cause.
        Status::Ok => run.cause.is_some() || evidence.last_outcome() == Some(Outcome::Failure),
        // A run that never ended has failed, unless the record of its end may be missing.
        Status::Unfinished if evidence.reported_cause.is_none() => !evidence.may_have_lost_its_end(run),
        _ => run.fails_by_status_and_cause(),
    };
    if run.status == Status::Unfinished && !run.failed {
        run.cause = None;
    }
}

impl EndEvidence<'_> {
    fn calls(&self) -> impl Iterator<Item = (u64, &str)> {
        self.requests.iter().flat_map(|request| request.tools.iter())
    }

    fn last_outcome(&self) -> Option<Outcome> {
        self.work.messages.iter().rfind(|(ts, _)| self.time.contains(ts))?.1
    }

    fn cause(&self, run: &Invocation) -> Option<Cause> {
        let stated = || self.work.causes.iter().rev().filter(|(ts, _)| self.time.contains(ts));
        if stated().any(|(_, cause)| *cause == Cause::Budget) {
            return Some(Cause::Budget);
        }
        // What the agent got past is not why it ended.
        let last_request = self.requests.last().map_or(Millis::MIN, |request| request.ts);
        let last_stated = stated().next().filter(|(ts, _)| **ts >= last_request).map(|(_, cause)| *cause);
        let reported_cause = self.reported_cause.filter(|cause| *cause != Cause::NoAnswer);
        match run.status {
            // An API error that names no cause has still ended it, and is why it gave no answer.
            Status::Ok if self.last_outcome() == Some(Outcome::Failure) => reported_cause.or(last_stated),
            Status::Ok => reported_cause.or(last_stated).or_else(|| self.cause_of_no_result(run)),
            // For a prompt that was too long, the caller is told only an HTTP status. The agent's file says more.
            Status::Error if last_stated == Some(Cause::ContextFull) => last_stated,
            Status::Error => reported_cause.or(last_stated),
            Status::Unfinished => {
                reported_cause.or(self.start.source_session.has_ended().then_some(Cause::SessionEnded))
            }
            Status::Cancelled | Status::Denied | Status::Running => reported_cause,
        }
    }

    /// For a run that its caller took for a success.
    fn cause_of_no_result(&self, run: &Invocation) -> Option<Cause> {
        let answers = self.calls().filter(|(_, tool)| ANSWERING_TOOLS.contains(tool)).count();
        if run.denied_tool_calls > 0 && run.denied_tool_calls as usize >= self.calls().count() - answers {
            return Some(Cause::AllDenied);
        }
        let said_nothing = match self.requests.last() {
            Some(last) => last.is_silent && last.tools.is_empty(),
            None => self.start.answers.iter().any(|answer| answer.is_empty && answer.outcome.is_some()),
        };
        // An observer is meant to be silent unless it has seen something.
        let is_seen_to_be_silent = said_nothing && run.via != Some(Via::Observer) && !self.has_gap_at_end();
        (answers == 0 && (self.reported_cause == Some(Cause::NoAnswer) || is_seen_to_be_silent))
            .then_some(Cause::NoAnswer)
    }

    fn has_gap_at_end(&self) -> bool {
        let last_request = self.requests.last().map_or(Millis::MIN, |request| request.ts);
        self.start.transcripts.iter().any(|transcript| transcript.facts.last_gap >= Some(last_request))
    }

    /// A damaged line may have held its outcome. A teammate in a session of its own leaves none here at all.
    fn may_have_lost_its_end(&self, run: &Invocation) -> bool {
        let start = self.start;
        let caller = start.source_session.transcripts.iter().find(|(actor, _)| actor.id() == start.caller);
        let is_out_of_sight =
            self.work.messages.is_empty() && run.agent_id.is_none() && run.background == Some(true);
        is_out_of_sight
            || self.has_gap_at_end()
            || caller.is_some_and(|(_, facts)| facts.last_gap >= Some(start.call.ts))
    }
}
