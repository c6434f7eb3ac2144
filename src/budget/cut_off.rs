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
}

/// When the main transcript last said that Claude Code had exited under an agent or a call, by their ids.
#[derive(Default, Serialize, Deserialize)]
pub struct Exits(BTreeMap<String, Millis>);

impl Standing {
    /// `work` is the next part of its transcript.
    pub fn add(&mut self, work: &Work) {
        self.prompt = self.prompt.or(work.prompt);
        self.has_worked |= !work.requests.is_empty();
        if let Some(&(ts, outcome)) = work.messages.last() {
            let stall = work.system_interrupts.contains(&ts).then_some(Cause::Timeout);
            self.last = ts;
            self.outcome = outcome;
            self.cause = work.causes.get(&ts).copied().or(stall.filter(|_| self.workflow.is_some()));
        }
    }

    /// Only the main transcript can tell whether such an agent is still at work.
    pub fn is_open(&self) -> bool {
        self.has_worked && self.outcome.is_none()
    }

    fn is_cut_off(&self, exits: &Exits) -> bool {
        if self.is_open() {
            let ids = self.call.iter().chain([&self.agent]);
            return ids.filter_map(|id| exits.0.get(id)).any(|ts| *ts >= self.last);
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
        let notices = facts.notices.iter().map(|notice| (&notice.task, notice.ts, notice.cause));
        let answers = facts.answers.iter().map(|answer| (&answer.call, answer.ts, answer.cause));
        for (id, ts, cause) in notices.chain(answers) {
            if cause == Some(Cause::SessionEnded) {
                self.0.insert(id.clone(), ts);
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
