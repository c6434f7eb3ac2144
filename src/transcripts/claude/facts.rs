//! What a transcript says about agents, small enough to keep for good.
//!
//! Each fact has an identity and the time of its record. Reading records again or in another order
//! changes nothing, and a newer parser can delete what an older one made of them. History stores
//! these types as JSON: a new field needs a default, and none may be renamed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::model::problem::Problem;
use crate::model::{Cause, Outcome, Request};
use crate::sys::clock::Millis;
use crate::sys::is_default;
use crate::sys::keyed::{Key, Keyed};

/// How the id of an agent file starts in which some versions of Claude Code write a compaction's summary.
pub const COMPACTION_HELPER: &str = "acompact-";

/// The facts of one transcript: a session's main one, or one agent's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Keyed<Call>,
    #[serde(skip_serializing_if = "is_default")]
    pub answers: Keyed<Answer>,
    #[serde(skip_serializing_if = "is_default")]
    pub notices: Keyed<Notice>,
    /// What workflows' journals say of their agents, by agent id.
    #[serde(skip_serializing_if = "is_default")]
    pub workflow_outcomes: BTreeMap<String, Outcome>,
    /// The typed skills that ran in the background, by their agents' ids.
    #[serde(skip_serializing_if = "is_default")]
    pub launched_skills: BTreeMap<String, String>,
    /// The script of each workflow that was launched, by the workflow's id.
    #[serde(skip_serializing_if = "is_default")]
    pub workflow_scripts: BTreeMap<String, String>,
    /// The names given to `claude --agent`, first one first.
    #[serde(skip_serializing_if = "is_default")]
    pub session_agents: Vec<String>,
    /// Subagent messages that Claude Code 1.x wrote into the main transcript, by uuid.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: BTreeMap<u64, InlineMessage>,
    /// The rest is about the agent whose transcript this is.
    pub work: Work,
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Option<Meta>,
    /// `name@team`, for a teammate whose transcript is a session of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub pane: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub in_skill: bool,
    /// The skill that its first response is put down to, and the folder that its prompt names.
    #[serde(skip_serializing_if = "is_default")]
    pub skill: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub skill_folder: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub in_workflow: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub damaged: bool,
    /// The time of the record before its last damaged line.
    #[serde(skip_serializing_if = "is_default")]
    pub last_gap: Option<Millis>,
}

/// A tool call that starts an agent, or may wake one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: String,
    pub ts: Millis,
    pub uuid: String,
    pub response: u64,
    /// A `SendMessage`, which is a run only if its answer says that it woke an agent.
    #[serde(skip_serializing_if = "is_default")]
    pub is_message: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub agent_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub resumes: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub teammate: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub background: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// JSON, kept as written.
    #[serde(skip_serializing_if = "is_default")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub copied_from: Option<String>,
    /// The skill or command that was in effect.
    #[serde(skip_serializing_if = "is_default")]
    pub skill: Option<String>,
}

/// The result of such a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub call: String,
    pub ts: Millis,
    /// `None` where it only says that the agent was launched.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub teammate: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pane: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub from_skill: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_empty: bool,
}

/// Word that a background task has ended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    pub task: String,
    pub ts: Millis,
    pub call: Option<String>,
    pub outcome: Outcome,
    /// A later delivery of the news, whose time is not the task's end.
    pub repeated: bool,
    pub cause: Option<Cause>,
    /// Set where `task` is a teammate's name: a teammate does not end, but goes idle.
    pub idle_since: Option<Millis>,
}

impl Notice {
    pub fn new(task: String, ts: Millis, outcome: Outcome) -> Self {
        Self { task, ts, call: None, outcome, repeated: true, cause: None, idle_since: None }
    }
}

impl Key for Call {
    type Key = (String, Millis, String);

    fn key(&self) -> Self::Key {
        (self.id.clone(), self.ts, self.uuid.clone())
    }
}

impl Key for Answer {
    type Key = (String, Millis);

    fn key(&self) -> Self::Key {
        (self.call.clone(), self.ts)
    }
}

impl Key for Notice {
    type Key = (String, Millis, bool);

    fn key(&self) -> Self::Key {
        (self.task.clone(), self.ts, self.repeated)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InlineMessage {
    pub parent: Option<u64>,
    pub work: Work,
}

/// What one agent did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// When it was first spoken to, and a hash of what was said.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: Option<(Millis, u64)>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// History keeps a transcript's requests in a table of their own, and puts them here for a join.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: BTreeMap<u64, Request>,
    /// Each message's time, with the outcome that it means if it is the last.
    #[serde(rename = "message_times", with = "message_times")]
    pub messages: BTreeSet<(Millis, Option<Outcome>)>,
    /// What stopped it, by the time of the message that says so.
    #[serde(skip_serializing_if = "is_default")]
    pub causes: BTreeMap<Millis, Cause>,
    /// How each call ended that did not succeed, by [`crate::model::call_key`].
    #[serde(skip_serializing_if = "is_default")]
    pub bad_results: BTreeMap<u64, Outcome>,
    /// Of those calls, the ones that met a problem.
    #[serde(skip_serializing_if = "is_default")]
    pub problems: BTreeMap<u64, Problem>,
    /// The effort of its latest response, with that one's time.
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<(Millis, String)>,
    /// When Claude Code itself interrupted it, as for a stall.
    #[serde(skip_serializing_if = "is_default")]
    pub system_interrupts: BTreeSet<Millis>,
}

/// `agent-<id>.meta.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    #[serde(skip_serializing_if = "is_default")]
    pub agent_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub custom_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub teammate: Option<String>,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub background: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_fork: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_observer: bool,
}

/// What any record says about its session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    /// The first time in the main transcript.
    pub began: Option<Millis>,
    pub newest: Option<Millis>,
    pub cwd: Option<String>,
    /// The checkout that a worktree session left.
    pub checkout: Option<String>,
    pub answered: bool,
    /// The most that Claude Code's own count has come to. It includes requests that no transcript holds.
    pub counted_tokens: u64,
    /// Claude Code's version, as the newest record gives it.
    pub version: Option<String>,
    pub title: Option<String>,
    /// Whether the user gave the title, which then outranks the model's.
    pub title_is_chosen: bool,
    /// Uuids that open a stretch of conversation. A copy of the session repeats one of them.
    pub roots: BTreeSet<String>,
    /// The sessions that its records say they were copied from.
    pub origins: BTreeSet<String>,
}

impl Facts {
    pub fn merge(&mut self, other: Self) {
        self.calls.extend(other.calls);
        self.answers.extend(other.answers);
        self.notices.extend(other.notices);
        self.workflow_outcomes.extend(other.workflow_outcomes);
        self.workflow_scripts.extend(other.workflow_scripts);
        self.launched_skills.extend(other.launched_skills);
        for name in other.session_agents {
            self.add_session_agent(name);
        }
        for (uuid, message) in other.inline {
            let known = self.inline.entry(uuid).or_default();
            known.parent = known.parent.or(message.parent);
            known.work.merge(&message.work);
        }
        self.work.merge(&other.work);
        self.meta = other.meta.or(self.meta.take());
        self.pane = other.pane.or(self.pane.take());
        self.in_skill |= other.in_skill;
        self.skill = self.skill.take().or(other.skill);
        self.skill_folder = self.skill_folder.take().or(other.skill_folder);
        self.in_workflow |= other.in_workflow;
        self.damaged |= other.damaged;
        self.last_gap = self.last_gap.max(other.last_gap);
    }

    /// Forgets what came from the records of these times, which have been read anew.
    pub fn delete_at(&mut self, times: &HashSet<Millis>) {
        self.calls.retain(|call| !times.contains(&call.ts));
        self.answers.retain(|answer| !times.contains(&answer.ts));
        self.notices.retain(|notice| !times.contains(&notice.ts));
        self.inline.retain(|_, message| !message.work.began().is_some_and(|ts| times.contains(&ts)));
        let work = &mut self.work;
        if work.began().is_some_and(|ts| times.contains(&ts)) {
            work.prompt = None;
            self.in_skill = false;
            self.skill = None;
            self.skill_folder = None;
        }
        work.messages.retain(|(ts, _)| !times.contains(ts));
        work.causes.retain(|ts, _| !times.contains(ts));
        // The new read finds any damage again. Keep the mark only if older records remain that it did not cover.
        self.damaged &= !work.messages.is_empty();
    }

    pub(super) fn add_session_agent(&mut self, name: String) {
        if !self.session_agents.contains(&name) {
            self.session_agents.push(name);
        }
    }
}

impl Work {
    pub fn merge(&mut self, other: &Self) {
        if let Some(prompt) = other.prompt {
            self.add_prompt(prompt);
        }
        self.cwd = self.cwd.take().or_else(|| other.cwd.clone());
        self.messages.extend(&other.messages);
        self.causes.extend(&other.causes);
        self.bad_results.extend(&other.bad_results);
        self.problems.extend(other.problems.clone());
        self.add_effort(other.effort.clone());
        self.system_interrupts.extend(&other.system_interrupts);
        for (key, request) in &other.requests {
            request.clone().merge_into(&mut self.requests, *key);
        }
    }

    pub(super) fn add_prompt(&mut self, prompt: (Millis, u64)) {
        self.prompt = Some(self.prompt.map_or(prompt, |earlier| earlier.min(prompt)));
    }

    pub(super) fn add_effort(&mut self, effort: Option<(Millis, String)>) {
        self.effort = self.effort.take().max(effort);
    }

    pub(super) fn add_message(&mut self, ts: Millis, outcome: Option<Outcome>) {
        self.messages.insert((ts, outcome));
    }

    pub fn began(&self) -> Option<Millis> {
        self.messages.first().map(|(ts, _)| *ts)
    }
}

impl Meta {
    pub fn is_of_fork(&self) -> bool {
        self.is_fork || self.agent_type.as_deref() == Some("fork")
    }

    /// The definition that ran. A teammate's `agentType` may be just its name.
    pub fn definition(&self) -> Option<&str> {
        let is_just_a_name = self.call.is_none() && self.teammate == self.agent_type;
        self.custom_type.as_deref().or(self.agent_type.as_deref().filter(|_| !is_just_a_name))
    }
}

impl Span {
    pub fn merge(&mut self, other: Self) {
        self.began = self.began.into_iter().chain(other.began).min();
        self.newest = self.newest.max(other.newest);
        self.cwd = self.cwd.take().or(other.cwd);
        self.checkout = self.checkout.take().or(other.checkout);
        self.answered |= other.answered;
        self.counted_tokens = self.counted_tokens.max(other.counted_tokens);
        self.roots.extend(other.roots);
        self.origins.extend(other.origins);
        self.version = other.version.or(self.version.take());
        if let Some(title) = other.title {
            self.add_title(title, other.title_is_chosen);
        }
    }

    pub(super) fn add_title(&mut self, title: String, is_chosen: bool) {
        if is_chosen || !self.title_is_chosen {
            self.title = Some(title);
            self.title_is_chosen = is_chosen;
        }
    }
}

/// How [`Work::messages`] is stored. A whole time for each message would take more room than all other facts, so
/// each is the pause since the one before, and only the few with an outcome are listed again.
pub mod message_times {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, BTreeSet, Deserialize, Millis, Outcome, Serialize};

    type Messages = BTreeSet<(Millis, Option<Outcome>)>;

    pub fn serialize<S: Serializer>(messages: &Messages, out: S) -> Result<S::Ok, S::Error> {
        let mut pauses = Vec::new();
        let mut outcomes = BTreeMap::new();
        let mut before = 0;
        for (at, (ts, outcome)) in messages.iter().enumerate() {
            pauses.push(ts.wrapping_sub(before));
            outcomes.extend(outcome.map(|outcome| (at, outcome)));
            before = *ts;
        }
        (pauses, outcomes).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Messages, D::Error> {
        let (pauses, outcomes) = <(Vec<Millis>, BTreeMap<usize, Outcome>)>::deserialize(input)?;
        let mut messages = Vec::new();
        let mut ts: Millis = 0;
        for (at, pause) in pauses.into_iter().enumerate() {
            ts = ts.wrapping_add(pause);
            messages.push((ts, outcomes.get(&at).copied()));
        }
        Ok(messages.into_iter().collect())
    }
}

/// Claude Code 2.0's agent ids, which are short enough to recur in an unrelated session.
pub fn is_short_id(agent_id: &str) -> bool {
    agent_id.len() < 12
}

/// Compaction, side questions and suggestions run in agent files named `a<purpose>-<hex>`.
pub fn is_internal_helper(agent_id: &str) -> bool {
    [COMPACTION_HELPER, "aside_question", "aprompt_suggestion"]
        .iter()
        .any(|prefix| agent_id.starts_with(prefix))
}
