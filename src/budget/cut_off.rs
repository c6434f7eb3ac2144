//! Counts a live session's cut-off runs as `rescue` does, but from its transcripts, without history.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Cause, Outcome};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::{Facts, Work};

/// How far one agent has got.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub agent: String,
    /// The call that started it.
    pub call: Option<String>,
    /// The run id of its workflow.
    pub workflow: Option<String>,
    /// When it was given its task, and a hash of that.
    prompt: Option<(Millis, u64)>,
    has_worked: bool,
    /// Its last message's time, and what that message means.
    last: Millis,
    outcome: Option<Outcome>,
    cause: Option<Cause>,
    /// Claude Code itself ended it, for a stall or because its caller asked. Its file does not say which.
    was_interrupted: bool,
}

/// What the main transcript says of how agents ended. Each time is the latest, by the id of an agent or of a call.
#[derive(Default, Serialize, Deserialize)]
pub struct Exits {
    /// Claude Code exited under it, or it failed for a cause that is not its own.
    cut_off: BTreeMap<String, Millis>,
    /// A call in the foreground was interrupted.
    interrupted: BTreeMap<String, Millis>,
}

impl Standing {
    /// `work` is the next part of its transcript.
    pub fn add(&mut self, work: &Work) {
        self.prompt = self.prompt.or(work.prompt);
        self.has_worked |= !work.requests.is_empty();
        if let Some(&(ts, outcome)) = work.messages.last() {
            self.was_interrupted = work.system_interrupts.contains(&ts);
            let stall = (self.was_interrupted && self.workflow.is_some()).then_some(Cause::Timeout);
            self.last = ts;
            self.outcome = outcome;
            self.cause = work.causes.get(&ts).copied().or(stall);
        }
    }

    /// Only the main transcript can tell whether such an agent is still at work, or what ended it.
    pub fn is_undecided(&self) -> bool {
        self.has_worked && (self.outcome.is_none() || self.was_interrupted && self.cause.is_none())
    }

    fn is_cut_off(&self, exits: &Exits) -> bool {
        if self.is_undecided() {
            let is_in = |times: &BTreeMap<String, Millis>| {
                self.call
                    .iter()
                    .chain([&self.agent])
                    .filter_map(|id| times.get(id))
                    .any(|ts| *ts >= self.last)
            };
            return is_in(&exits.cut_off) || self.was_interrupted && is_in(&exits.interrupted);
        }
        let has_failed = self.outcome == Some(Outcome::Failure) || self.cause.is_some();
        self.has_worked && has_failed && !self.cause.is_some_and(Cause::is_the_agents_own)
    }

    fn has_finished_task_of(&self, earlier: &Self) -> bool {
        let Some(((began, task), (_, same))) = self.prompt.zip(earlier.prompt) else { return false };
        self.outcome == Some(Outcome::Success) && began >= earlier.last && task == same
    }
}

impl Exits {
    pub fn add(&mut self, facts: &Facts) {
        let cuts_off = |outcome: Option<Outcome>, cause: Option<Cause>| {
            let has_failed = outcome == Some(Outcome::Failure) || cause == Some(Cause::SessionEnded);
            has_failed && !cause.is_some_and(Cause::is_the_agents_own)
        };
        for notice in facts.notices.iter().filter(|notice| cuts_off(Some(notice.outcome), notice.cause)) {
            self.cut_off.insert(notice.task.clone(), notice.ts);
        }
        for answer in facts.answers.iter() {
            if cuts_off(answer.outcome, answer.cause) {
                self.cut_off.insert(answer.call.clone(), answer.ts);
            } else if answer.outcome == Some(Outcome::Cancelled) {
                self.interrupted.insert(answer.call.clone(), answer.ts);
            }
        }
    }
}

/// A workflow counts once.
pub fn count(agents: &[Standing], exits: &Exits) -> u64 {
    let mut runs = BTreeSet::new();
    for agent in agents {
        if agent.is_cut_off(exits) && !agents.iter().any(|other| other.has_finished_task_of(agent)) {
            runs.insert(agent.workflow.as_ref().unwrap_or(&agent.agent));
        }
    }
    runs.len() as u64
}
