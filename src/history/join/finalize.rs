//! Turns each `RunStart`, which is a launch or a continuation of an agent, into a `Run`: how and when it ended,
//! and which of the agent's requests it pays for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::failure::{self, EndEvidence};
use super::{Extent, Run, RunStart, TranscriptFacts};
use crate::config::prices::Prices;
use crate::model::invocation::{DEFAULT_AGENT, Invocation, Status, Via};
use crate::model::{Cause, Outcome, Request, Tokens};
use crate::sys::clock::{MINUTE, Millis};
use crate::transcripts::claude::facts::{Meta, Notice, Work};
use crate::transcripts::claude::uses::UseTarget;

#[derive(Clone, Copy)]
struct End {
    ts: Millis,
    outcome: Outcome,
    cause: Option<Cause>,
}

impl End {
    /// Whether Claude Code quit during the run. It records that only when the session is resumed, so `ts` is then
    /// the time of the resume.
    fn is_session_exit(self) -> bool {
        self.cause == Some(Cause::SessionEnded)
    }

    fn status(self) -> Status {
        if self.is_session_exit() && self.outcome == Outcome::Cancelled {
            Status::Unfinished
        } else {
            self.outcome.into()
        }
    }
}

struct RunLookup<'a> {
    /// The runs of each agent, in time order.
    by_agent: HashMap<&'a str, Vec<&'a RunStart<'a>>>,
    /// The notice that ends each call.
    notices: HashMap<&'a str, &'a Notice>,
    /// By the hash of a prompt, the times at which a workflow started an agent with it.
    workflow_starts: HashMap<u64, Vec<Millis>>,
}

/// `starts` come in time order.
pub(super) fn finish_runs(
    starts: &[RunStart<'_>],
    transcripts: &[TranscriptFacts<'_>],
    prices: &Prices,
    now: Millis,
) -> Vec<Run> {
    let mut lookup =
        RunLookup { by_agent: HashMap::new(), notices: HashMap::new(), workflow_starts: HashMap::new() };
    for (ts, prompt) in transcripts
        .iter()
        .filter(|transcript| transcript.facts.in_workflow)
        .filter_map(|transcript| transcript.facts.work.prompt)
    {
        lookup.workflow_starts.entry(prompt).or_default().push(ts);
    }
    for start in starts {
        if let Some(id) = start.agent_id {
            lookup.by_agent.entry(id).or_default().push(start);
        }
    }
    lookup.assign_notices(starts, transcripts);
    starts.iter().map(|start| lookup.build_run(start, prices, now)).collect()
}

impl<'a> RunLookup<'a> {
    fn assign_notices(&mut self, starts: &'a [RunStart<'a>], transcripts: &[TranscriptFacts<'a>]) {
        let mut notices = Vec::new();
        for transcript in transcripts {
            for notice in transcript.facts.notices.iter() {
                // A fork of a session reports the agents that are still at work in the original as stopped. Such
                // a notice is left out.
                let run = self.run_at(&notice.task, notice.ts);
                let is_from_copy = run.is_some_and(|run| run.source_session.id != transcript.session.id);
                if !(is_from_copy && notice.cause == Some(Cause::SessionEnded)) {
                    notices.push((is_from_copy, notice));
                }
            }
        }
        // A notice as it was queued has the true time, so those come before their later deliveries. Then the
        // original session's come before a fork's, and the earliest first. The last key only breaks ties.
        notices.sort_by_key(|&(is_from_copy, notice)| (notice.repeated, is_from_copy, notice.ts, notice));
        let by_call: HashMap<&str, &RunStart> = starts.iter().map(|start| (&*start.call.id, start)).collect();
        let mut first_queued: HashMap<&str, Millis> = HashMap::new();
        for (_, notice) in notices {
            let ended = if notice.idle_since.is_some() {
                // A teammate goes idle after every piece of work, and the last time counts.
                starts
                    .iter()
                    .rfind(|start| start.teammate() == Some(&notice.task) && start.call.ts <= notice.ts)
            } else {
                if !notice.repeated {
                    first_queued.entry(&notice.task).or_insert(notice.ts);
                }
                let was_queued = first_queued.get(&*notice.task).is_some_and(|ts| *ts <= notice.ts);
                let named = notice.call.as_deref().and_then(|call| by_call.get(call)).copied();
                self.run_ended_by(notice, named, was_queued)
            };
            if let Some(start) = ended {
                self.notices.insert(&start.call.id, notice);
            }
        }
    }

    /// Which of an agent's runs a notice ends. `named` is the run whose call the notice names. An agent that was
    /// continued has several, as here:
    ///
    /// ```text
    /// 10:00  call A starts the agent
    /// 10:05  queued: completed, call A       ends A
    /// 10:06  call B continues the agent
    /// 10:07  delivered: completed, call A    old news, which must not end B
    /// 10:09  queued: completed, call A       ends B, since some versions name the first call every time
    /// ```
    fn run_ended_by(
        &self,
        notice: &Notice,
        named: Option<&'a RunStart<'a>>,
        was_queued: bool,
    ) -> Option<&'a RunStart<'a>> {
        let is_open = |start: &RunStart<'_>| {
            end_by_answer(start).is_none() && !self.notices.contains_key(&*start.call.id)
        };
        // A call that started another agent cannot be the one that this notice ends.
        let named = named.filter(|start| start.agent_id.is_none_or(|id| id == notice.task));
        if named.is_some_and(is_open) {
            return named;
        }
        let latest = self.run_at(&notice.task, notice.ts)?;
        let is_old_news = notice.repeated && (was_queued || named.is_some());
        if is_open(latest) && !is_old_news {
            return Some(latest);
        }
        // The run already has a notice. An agent that waits for a command of its own notifies, wakes, and notifies
        // again, so this one replaces it if the agent made a request or failed between the two.
        let earlier = self.notices.get(&*latest.call.id)?.ts;
        let is_between = |ts: Millis| ts > earlier && ts <= notice.ts;
        let has_woken = latest.transcripts.iter().any(|transcript| {
            let work = &transcript.facts.work;
            work.requests.values().any(|request| is_between(request.ts))
                || work
                    .messages
                    .iter()
                    .any(|(ts, outcome)| *outcome == Some(Outcome::Failure) && is_between(*ts))
        });
        has_woken.then_some(latest)
    }

    /// The agent's last run that had begun by `time`, or else its first.
    fn run_at(&self, agent: &str, time: Millis) -> Option<&'a RunStart<'a>> {
        let runs = self.by_agent.get(agent)?;
        runs.iter().rfind(|start| start.call.ts <= time).or(runs.first()).copied()
    }

    fn build_run(&self, start: &RunStart<'_>, prices: &Prices, now: Millis) -> Run {
        let runs = start.agent_id.and_then(|id| self.by_agent.get(id)).map_or(&[][..], Vec::as_slice);
        let meta = start.transcripts.iter().find_map(|transcript| transcript.facts.meta.as_ref());
        let subagent_type = type_that_ran(start, runs, meta);
        let extent = extent(start, runs, subagent_type == "fork" || meta.is_some_and(Meta::is_of_fork));
        let mut work = Work::default();
        for transcript in &start.transcripts {
            work.merge(&transcript.facts.work);
        }
        if let Some(chain) = &start.inline {
            work.merge(&chain.work);
        }

        let call = &start.call;
        let end = self.end(start, &work, &extent.time);
        let status_without_end =
            if now > start.source_session.deadline() { Status::Unfinished } else { Status::Running };
        let began_in = start.source_session.span.cwd.clone();
        let was_called_elsewhere = call.cwd.is_some() && call.cwd != began_in;
        let mut invocation = Invocation {
            ts: call.ts,
            session_id: start.session.into(),
            cwd: call.cwd.clone().or(began_in.clone()),
            session_cwd: began_in.filter(|_| was_called_elsewhere),
            tool_use_id: call.id.clone(),
            subagent_type,
            description: call.description.clone(),
            duration_ms: end.filter(|end| !end.is_session_exit()).map(|end| (end.ts - call.ts).max(0) as u64),
            status: end.map_or(status_without_end, End::status),
            caller: call
                .caller
                .as_deref()
                .and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_default(),
            requested_model: call.model.clone(),
            effort: work.effort.clone().map(|(_, effort)| effort),
            skill: call.skill.clone().or_else(|| forked_skill(start).cloned()),
            via: Some(start.via),
            background: is_in_background(start, meta),
            agent_id: start.agent_id.map(Into::into),
            parent_tool_use_id: start
                .caller
                .and_then(|agent| self.run_at(agent, call.ts))
                .map(|run| run.call.id.clone()),
            model: start.answers.iter().find_map(|answer| answer.model.clone()),
            ..Invocation::default()
        };
        let own = work.requests.iter().filter(|(key, request)| extent.holds(Some(**key), request.ts));
        let mut requests: Vec<&Request> = own.map(|(_, request)| request).collect();
        requests.sort_by_key(|request| request.ts);
        if !work.messages.is_empty() {
            add_usage(&mut invocation, &requests, prices);
            invocation.tokens_complete &= invocation.status.has_outcome()
                && !start.transcripts.iter().any(|transcript| transcript.facts.damaged);
        }
        let reported_cause = end.and_then(|end| end.cause);
        failure::judge(
            &mut invocation,
            &EndEvidence { start, reported_cause, work: &work, requests: &requests, time: &extent.time },
        );
        Run {
            invocation,
            source_session: start.source_session.id.clone(),
            is_orphan: start.is_orphan || start.source_session.has_no_transcript(),
            extent,
            typed_skill: typed_skill(start),
        }
    }

    /// A workflow starts an agent again when it stalls, and its journal fails only the last attempt.
    fn was_retried(&self, work: &Work, interrupted: Millis) -> bool {
        let starts = work.prompt.and_then(|(_, prompt)| self.workflow_starts.get(&prompt));
        starts.into_iter().flatten().any(|ts| (interrupted..interrupted + 2 * MINUTE).contains(ts))
    }

    /// What the caller was told comes first, then the workflow's journal, then the agent's last message.
    fn end(&self, start: &RunStart<'_>, work: &Work, time: &Range<Millis>) -> Option<End> {
        let last = work.messages.iter().rfind(|(ts, _)| time.contains(ts));
        let by_message =
            last.and_then(|(ts, outcome)| Some(End { ts: *ts, outcome: (*outcome)?, cause: None }));
        // The agent may have come to its end though Claude Code died before it could tell the caller.
        let has_ended_itself = by_message.is_some_and(|end| end.outcome != Outcome::Cancelled);
        let last_interrupt = last.map(|(ts, _)| *ts).filter(|ts| work.system_interrupts.contains(ts));
        if let Some(end) = end_by_answer(start) {
            // The caller of an agent in the foreground is told that the user interrupted it, also where the watchdog
            // did. Only the agent's file tells the two apart. A nested agent may have been stopped with its caller.
            if end.status() == Status::Cancelled && last_interrupt.is_some() && start.caller.is_none() {
                return Some(End { outcome: Outcome::Failure, cause: Some(Cause::Timeout), ..end });
            }
            return if end.is_session_exit() && has_ended_itself { by_message } else { Some(end) };
        }
        if let Some(notice) = self.notices.get(&*start.call.id) {
            let end = End {
                ts: notice.idle_since.unwrap_or(notice.ts),
                outcome: notice.outcome,
                cause: notice.cause,
            };
            let has_worked_since =
                notice.idle_since.is_some() && by_message.is_some_and(|message| message.ts > end.ts);
            return if has_worked_since || (end.is_session_exit() && has_ended_itself) {
                by_message
            } else {
                Some(end)
            };
        }
        let journal =
            start.source_session.main().and_then(|main| main.workflow_outcomes.get(start.agent_id?));
        let was_interrupted = by_message.is_some_and(|end| end.outcome == Outcome::Cancelled);
        let &(ts, last_outcome) = last?;
        let has_stalled =
            last_interrupt.is_some() && (journal == Some(&Outcome::Failure) || self.was_retried(work, ts));
        if has_stalled {
            return Some(End { ts, outcome: Outcome::Failure, cause: Some(Cause::Timeout) });
        }
        if let Some(&outcome) = journal {
            return if was_interrupted { by_message } else { Some(End { ts, outcome, cause: None }) };
        }
        // The last reply often gets no finished line, and with the session's transcript gone, nothing else says how
        // the run ended.
        if last_outcome.is_none()
            && start.source_session.has_no_transcript()
            && ends_on_its_own_text(work, ts)
        {
            return Some(End { ts, outcome: Outcome::Success, cause: None });
        }
        by_message
    }
}

/// Whether the message at `last` is part of a reply that said something and called no tool.
fn ends_on_its_own_text(work: &Work, last: Millis) -> bool {
    let reply = work.requests.values().filter(|request| request.ts <= last).max_by_key(|request| request.ts);
    reply.is_some_and(|reply| !reply.is_silent && reply.tools.is_empty())
}

/// Which requests belong to the run. The file of a fork or of a continued agent also holds earlier work, so those
/// count from the call. A fork's file also repeats the response that launched it, which the caller has paid for.
fn extent(start: &RunStart<'_>, runs: &[&RunStart<'_>], is_fork: bool) -> Extent {
    let from = if is_fork || start.via == Via::Resume { start.call.ts } else { Millis::MIN };
    let next = runs.iter().map(|other| other.call.ts).find(|ts| *ts > start.call.ts);
    let pane = start.transcripts.iter().find(|transcript| transcript.facts.pane.is_some());
    Extent {
        agents: start.transcripts.iter().filter_map(TranscriptFacts::agent_id).map(Into::into).collect(),
        inline: start.inline.as_ref().map(|chain| chain.uuids.clone()).unwrap_or_default(),
        own_session: pane.map(|transcript| transcript.session.id.clone()),
        time: from..next.unwrap_or(Millis::MAX),
        inherited: (is_fork && start.via == Via::Tool).then_some(start.call.response),
    }
}

fn type_that_ran(start: &RunStart<'_>, runs: &[&RunStart<'_>], meta: Option<&Meta>) -> String {
    let starts = || std::iter::once(start).chain(runs.iter().copied());
    let reported =
        || starts().flat_map(|start| &start.answers).find_map(|answer| answer.agent_type.as_deref());
    let asked = || starts().find_map(|start| start.call.agent_type.as_deref());
    let fallback = if start.via == Via::Workflow { "workflow-subagent" } else { DEFAULT_AGENT };
    meta.and_then(Meta::definition).or_else(reported).or_else(asked).unwrap_or(fallback).into()
}

fn is_in_background(start: &RunStart<'_>, meta: Option<&Meta>) -> Option<bool> {
    // An answer without an outcome only confirms a launch in the background.
    if start.answers.iter().any(|answer| answer.outcome.is_none()) {
        Some(true)
    } else if start.answers.iter().any(|answer| answer.outcome == Some(Outcome::Success)) {
        Some(false)
    } else {
        meta.and_then(|meta| meta.background).filter(|_| start.via != Via::Resume).or(start.call.background)
    }
}

fn end_by_answer(start: &RunStart<'_>) -> Option<End> {
    start
        .answers
        .iter()
        .find_map(|answer| Some(End { ts: answer.ts, outcome: answer.outcome?, cause: answer.cause }))
}

/// The skill that this run is the fork of.
fn forked_skill<'a>(start: &RunStart<'a>) -> Option<&'a String> {
    let facts = start.transcripts.first().filter(|_| start.via == Via::Skill)?.facts;
    facts.skill.as_ref().or_else(|| start.source_session.launched_skill(start.agent_id?))
}

/// The skill that the user started by typing `/name`. One that the model called would have an answer.
fn typed_skill(start: &RunStart<'_>) -> Option<UseTarget> {
    let name = forked_skill(start).filter(|_| start.answers.is_empty())?.clone();
    let folder = start.transcripts.first()?.facts.skill_folder.clone();
    Some(UseTarget::Skill { name, is_command: folder.is_none(), folder })
}

fn add_usage(invocation: &mut Invocation, requests: &[&Request], prices: &Prices) {
    let tokens: Tokens = requests.iter().map(|request| request.tokens).sum();
    let mut tools = BTreeMap::new();
    let mut models = BTreeMap::new();
    for request in requests {
        *models.entry(&request.model).or_insert(0) += 1;
        for tool in request.tools.names() {
            *tools.entry(tool.to_owned()).or_insert(0) += 1;
        }
    }
    let most_used = models.into_iter().filter(|(model, _)| !model.is_empty()).max_by_key(|(_, count)| *count);
    invocation.model = most_used.map(|(model, _)| model.to_string()).or(invocation.model.take());
    invocation.cloud = requests.iter().find_map(|request| request.cloud);
    invocation.tool_calls = Some(tools.values().sum());
    invocation.tools_used = Some(tools);
    invocation.input_tokens = Some(tokens.input);
    invocation.output_tokens = Some(tokens.output);
    invocation.cache_read_tokens = Some(tokens.cache_read);
    invocation.cache_write_tokens = Some(tokens.cache_write);
    invocation.tokens_complete = requests.iter().all(|request| request.is_fully_known());
    match prices.total(requests.iter().copied()) {
        Ok(cost) => invocation.cost_usd = Some(cost),
        Err(models) => invocation.unpriced_models = models,
    }
}
