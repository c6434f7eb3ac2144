//! Folds the meanings of one transcript's records into what history keeps.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::facts::{Facts, Span, Work};
use super::meaning;
use super::meaning::{Meaning, Purpose, ToolCall};
use super::record::Record;
use super::results::ToolResult;
use super::startup;
use super::uses::{FoundUse, Tracker, UseTarget};
use crate::model::call_key;
use crate::model::event::{Ending, Response};
use crate::model::invocation::Status;
use crate::model::limit::Limit;
use crate::model::listing::Listing;
use crate::model::startup::{HookRun, Opening};
use crate::model::traces::{Trace, Traces};
use crate::model::uses::How;
use crate::model::{Cause, Outcome, Request, is_unique_call_id};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

const LONGEST_EFFORT: usize = 20;

/// What one read of one file found.
#[derive(Default)]
pub struct Collected {
    pub facts: Facts,
    pub span: Span,
    /// The first session that a record names.
    pub session: Option<String>,
    /// Every request of the file's own agent, by its response's key.
    pub requests: BTreeMap<u64, Request>,
    pub listings: Vec<(Millis, Listing)>,
    pub uses: Vec<FoundUse>,
    pub opening: Opening,
    pub hook_runs: Vec<HookRun>,
    pub traces: Traces,
    pub compactions: Vec<Millis>,
    pub limits: Vec<(Millis, Limit)>,
}

/// What the next read of a file must know of the part before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Whether the session's opening, up to the first response, has been read.
    pub past_opening: bool,
    /// Whether its own agent has replied, and whether the snapshot of the first request has come since.
    has_replied: bool,
    has_snapshot: bool,
    /// A teammate in a pane is an agent, though its transcript is a session's.
    is_teammate: bool,
    /// Hashes of the ids of calls whose results matter.
    agent_calls: BTreeSet<u64>,
    status_calls: BTreeSet<u64>,
    pub open_uses: Vec<FoundUse>,
}

#[derive(Default)]
pub struct Collector {
    pub found: Collected,
    pub memory: Memory,
    /// For each result that no known call explains, the offset of its line.
    pub early_results: HashMap<u64, u64>,
    is_agent_file: bool,
    uses: Tracker,
}

impl Collector {
    pub fn new(is_agent_file: bool, mut memory: Memory) -> Self {
        let uses = Tracker { open: std::mem::take(&mut memory.open_uses), closed: Vec::new() };
        Self { memory, is_agent_file, uses, ..Self::default() }
    }

    pub fn finish(mut self) -> (Collected, Memory) {
        self.found.uses = [self.uses.closed, self.uses.open.clone()].concat();
        self.memory.open_uses = self.uses.open;
        (self.found, self.memory)
    }

    /// `call` is a hash of the call's id.
    pub fn awaits(&self, call: u64) -> bool {
        self.memory.agent_calls.contains(&call)
            || self.memory.status_calls.contains(&call)
            || self.uses.awaited_calls().any(|id| stable_hash(id) == call)
    }

    /// `offset` is where the record's line starts.
    pub fn take(&mut self, record: &Record<'_>, offset: u64) {
        let time = record.time();
        self.place_session(record, time);
        // A call with a spoiled time is still a use of its agent.
        let known_time = time.or(self.found.span.newest);
        let ts = known_time.unwrap_or_default();
        let mut outcome = None;
        self.measure_opening(record);
        self.found.hook_runs.extend(startup::hook_runs(record, ts));
        meaning::read(record, ts, &mut |meaning| match meaning {
            Meaning::SessionAgent(name) if !self.is_agent_file => self.found.facts.add_session_agent(name),
            Meaning::Checkout(folder) if !self.is_agent_file => {
                self.found.span.checkout.get_or_insert(folder);
            }
            Meaning::CountedTokens(tokens) => {
                self.found.span.counted_tokens = tokens.max(self.found.span.counted_tokens)
            }
            Meaning::NestedInstructions(path) => {
                self.found.traces.add(Trace::Instructions { path }, None, ts, None);
            }
            Meaning::Title { text, is_chosen } => self.found.span.add_title(text, is_chosen),
            meaning if known_time.is_some() => {
                outcome = outcome.or(outcome_if_last(&meaning));
                self.take_meaning(meaning, record, ts, offset);
            }
            _ => {}
        });
        if known_time.is_some()
            && record.is_message()
            && let Some(work) = self.work_of(record)
        {
            work.add_message(ts, outcome);
            if record.interrupted_by_system.is_true() {
                work.system_interrupts.insert(ts);
            }
            if work.cwd.is_none() {
                work.cwd = record.cwd.string();
            }
            if record.kind.is("user")
                && let Some(text) = record.texts().next()
            {
                work.add_prompt((ts, stable_hash(text.trim())));
            }
        }
    }

    fn measure_opening(&mut self, record: &Record<'_>) {
        let memory = &mut self.memory;
        if memory.has_snapshot && memory.has_replied || !self.is_agent_file && record.is_sidechain.is_true() {
            return;
        }
        memory.has_replied |= record.kind.is("assistant");
        if !memory.has_replied {
            startup::add_record(&mut self.found.opening, record);
        }
        memory.has_snapshot = memory.has_snapshot || startup::add_snapshot(&mut self.found.opening, record);
    }

    fn take_meaning(&mut self, meaning: Meaning<'_>, record: &Record<'_>, ts: Millis, offset: u64) {
        match meaning {
            Meaning::Response(response) => self.take_response(response, record),
            Meaning::Call(call) => self.take_call(call, record, ts),
            Meaning::Result(result) => {
                if !self.awaits(stable_hash(&result.call)) {
                    self.early_results.entry(stable_hash(&result.call)).or_insert(offset);
                }
                self.take_result(&result, ts);
                if result.outcome != Outcome::Success
                    && let Some(work) = self.work_of(record)
                {
                    work.bad_results.insert(call_key(&result.call), result.outcome);
                    work.problems.extend(result.problem.map(|problem| (call_key(&result.call), problem)));
                    work.causes.extend(
                        result.cause.filter(|cause| *cause == Cause::Budget).map(|cause| (ts, cause)),
                    );
                }
            }
            Meaning::ApiError { cause, limit, .. } => {
                self.found.limits.extend(limit.map(|limit| (ts, limit)));
                if let Some(work) = self.work_of(record) {
                    work.causes.extend(cause.map(|cause| (ts, cause)));
                }
            }
            Meaning::Compaction { .. } => self.found.compactions.push(ts),
            Meaning::SkillLaunch { agent_id, skill } => {
                drop(self.found.facts.launched_skills.insert(agent_id, skill))
            }
            Meaning::Notice(notice) => self.found.facts.notices.insert(notice),
            Meaning::Listing(listing) => self.found.listings.push((ts, listing)),
            Meaning::Use(target, how) => self.uses.add(found_use(record, ts, target, how, None)),
            Meaning::Refusal(target) => {
                self.uses.add(FoundUse {
                    status: Status::Denied,
                    ..found_use(record, ts, target, How::Typed, None)
                });
            }
            Meaning::Body { call, folder } => {
                if self.is_agent_file && self.found.facts.work.messages.is_empty() && offset == 0 {
                    self.found.facts.skill_folder.clone_from(&folder);
                }
                self.uses.add_body(call.as_deref(), folder);
            }
            _ => {}
        }
    }

    fn take_response(&mut self, response: Response, record: &Record<'_>) {
        self.uses.close_finished();
        if self.is_agent_file && self.found.facts.skill.is_none() {
            self.found.facts.skill = record.attribution_skill.string();
            self.found.facts.in_skill = self.found.facts.skill.is_some();
        }
        if let Some(work) = self.work_of(record) {
            response.request.clone().merge_into(&mut work.requests, response.key);
            // It is a word, or a number of tokens.
            let effort = record.effort.string().or_else(|| Some(record.effort.count()?.to_string()));
            work.add_effort(
                effort
                    .filter(|effort| effort.len() <= LONGEST_EFFORT)
                    .map(|effort| (response.request.ts, effort)),
            );
            match response.ending {
                Some(Ending::TokenLimit) => work.causes.extend([(response.request.ts, Cause::TokenLimit)]),
                Some(Ending::Refusal) => work.causes.extend([(response.request.ts, Cause::Refusal)]),
                _ => {}
            }
        }
        if self.is_agent_file || !record.is_sidechain.is_true() {
            response.request.merge_into(&mut self.found.requests, response.key);
        }
    }

    fn take_call(&mut self, call: ToolCall<'_>, record: &Record<'_>, ts: Millis) {
        let hash = stable_hash(&call.id);
        match call.purpose {
            Purpose::Agent(agent_call) => {
                self.memory.agent_calls.insert(hash);
                self.found.facts.calls.insert(*agent_call);
            }
            Purpose::TaskStatus | Purpose::Workflow => {
                self.memory.status_calls.insert(hash);
            }
            Purpose::Use(target, how) => self.uses.add(found_use(record, ts, target, how, Some(call.id))),
            Purpose::Other => {}
        }
    }

    fn take_result(&mut self, result: &ToolResult<'_>, ts: Millis) {
        let call = stable_hash(&result.call);
        let facts = &mut self.found.facts;
        if self.memory.agent_calls.contains(&call) {
            facts.answers.insert(result.answer(ts));
        } else if self.memory.status_calls.remove(&call) {
            facts.notices.extend(result.task_notice(ts));
            facts.workflow_scripts.extend(result.workflow());
        } else if self.uses.add_result(result) {
            facts.answers.extend(Some(result.answer(ts)).filter(|answer| answer.from_skill));
        }
    }

    /// The agent whose message this is, unless that is the session's own.
    fn work_of(&mut self, record: &Record<'_>) -> Option<&mut Work> {
        let facts = &mut self.found.facts;
        if self.is_agent_file || self.memory.is_teammate {
            return Some(&mut facts.work);
        }
        if !record.is_sidechain.is_true() {
            return None;
        }
        let uuid = record.uuid.text()?;
        let message = facts.inline.entry(stable_hash(&*uuid)).or_default();
        message.parent = record.parent_uuid.text().map(|parent| stable_hash(&*parent));
        Some(&mut message.work)
    }

    fn place_session(&mut self, record: &Record<'_>, time: Option<Millis>) {
        let span = &mut self.found.span;
        span.newest = span.newest.max(time);
        if self.found.session.is_none() {
            self.found.session = record.session_id.string();
        }
        if self.is_agent_file {
            return;
        }
        if record.version.is_present() && !span.version.as_ref().is_some_and(|known| record.version.is(known))
        {
            span.version = record.version.string();
        }
        span.origins.extend(record.copied_from().filter(|origin| !record.session_id.is(origin)));
        let is_opening = !self.memory.past_opening;
        let opens_conversation = is_opening && record.kind.is("user") && !record.is_sidechain.is_true();
        if opens_conversation || record.subtype.is("compact_boundary") {
            // Anything shorter than a real uuid is too likely to recur by chance.
            span.roots.extend(record.uuid.string().filter(|uuid| uuid.len() >= 32));
        }
        if is_opening {
            span.began = span.began.or(time);
            span.cwd = span.cwd.take().or_else(|| record.cwd.string());
            span.answered |= record.kind.is("assistant");
            self.memory.past_opening = span.answered;
            if let Some(pane) = record.pane() {
                self.found.facts.pane = Some(pane);
                self.memory.is_teammate = true;
            }
        }
    }
}

/// How an agent's run ended, if nothing follows.
fn outcome_if_last(meaning: &Meaning<'_>) -> Option<Outcome> {
    match meaning {
        Meaning::ApiError { .. } => Some(Outcome::Failure),
        Meaning::Interrupt => Some(Outcome::Cancelled),
        Meaning::Response(response) if response.ending == Some(Ending::Completed) => Some(Outcome::Success),
        Meaning::Result(result) if result.ends_turn => Some(result.outcome),
        _ => None,
    }
}

fn found_use(record: &Record<'_>, ts: Millis, target: UseTarget, how: How, call: Option<String>) -> FoundUse {
    let id = match &call {
        Some(call) if is_unique_call_id(call) => call.clone(),
        _ => {
            let name = match &target {
                UseTarget::Skill { name, .. } | UseTarget::Tool(name) | UseTarget::Server(name) => name,
            };
            let place = record.uuid.string().unwrap_or_else(|| format!("{} {ts}", record.session_id.json()));
            format!(
                "use-{:016x}",
                stable_hash(format!("{place} {} {name}", call.as_deref().unwrap_or_default()))
            )
        }
    };
    let status = if call.is_some() { Status::Running } else { Status::Ok };
    FoundUse {
        id,
        call,
        ts,
        target,
        how,
        status,
        cause: None,
        copied_from: record.copied_from(),
        cwd: record.cwd.string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sys::raw::Raw;
    use crate::transcripts::claude::compose::Script;

    #[test]
    fn a_second_result_of_a_use_changes_nothing() {
        let mut script = Script::new("s", "/", 0);
        let call = script.call("mcp__db__ask", json!({}));
        script.result(&call, "Done.");
        script.error(&call, "Failed.");
        let mut collector = Collector::default();
        for line in script.text().lines() {
            collector.take(&Raw::new(line).split(), 0);
        }
        assert_eq!(collector.finish().0.uses[0].status, Status::Ok);
    }
}
