//! Joins the facts of related sessions into invocations.
//!
//! `calls` finds the runs that a call started, `claims` gives each its messages, `uncalled` adds the
//! runs with no call, and `finalize` gives each run its outcome and its share of the tokens. `failure` decides whether it failed.

pub mod calls;
pub mod claims;
pub mod failure;
mod finalize;
pub mod uncalled;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::config::prices::Prices;
use crate::model::Actor;
use crate::model::invocation::{Invocation, Status, Via};
use crate::sys::clock::{DAY, Millis};
use crate::transcripts::claude::facts::{Answer, Call, Facts, Span, Work, is_internal_helper};
use crate::transcripts::claude::uses::Target;

/// A session with no new record for this long is over.
pub const SESSION_TIMEOUT: Millis = DAY;

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub id: String,
    pub span: Span,
    /// The newest record's time when SessionEnd last came.
    pub ended_at: Option<Millis>,
    pub transcripts: BTreeMap<Actor, Facts>,
}

#[derive(Default)]
pub struct Joined {
    pub runs: Vec<Run>,
    pub uncounted: Vec<UncountedUse>,
}

#[derive(Clone, Default)]
pub struct Run {
    /// Without what only history knows: origin, project, and the home folder.
    pub invocation: Invocation,
    /// The session whose facts hold it, which differs from its own where that one is gone.
    pub holder: String,
    /// Its call, its session's transcript or its meta file is gone, so a ledger's line may know more.
    pub is_orphan: bool,
    pub extent: Extent,
    /// The skill that forked it, where no call says so.
    pub typed_skill: Option<Target>,
}

/// Which records are a run's own. History stores this as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    pub agents: Vec<String>,
    /// Uuid hashes of messages in the main transcript.
    pub inline: Vec<u64>,
    /// The session of a teammate in a pane.
    pub own_session: Option<String>,
    pub time: Range<Millis>,
    /// The response that made the call, which a fork's transcript repeats.
    pub inherited: Option<u64>,
}

/// Proof that an agent was at work, where no invocation says so.
#[derive(Debug, PartialEq)]
pub struct UncountedUse {
    pub session: String,
    pub agent: String,
    pub ts: Millis,
    /// An agent transcript that nothing accounts for, rather than a long `--agent` session.
    pub is_unclaimed: bool,
}

/// One transcript's facts, and where they are from.
#[derive(Clone, Copy)]
struct Part<'a> {
    session: &'a Session,
    actor: &'a Actor,
    facts: &'a Facts,
}

/// The start of a run, with all that belongs to it.
struct Start<'a> {
    /// Made up from the agent's own files where there was no call.
    call: Call,
    via: Via,
    session: &'a str,
    holder: &'a Session,
    /// The agent whose transcript holds the call.
    caller: Option<&'a str>,
    answers: Vec<&'a Answer>,
    agent_id: Option<&'a str>,
    parts: Vec<Part<'a>>,
    inline: Option<Chain>,
    is_orphan: bool,
}

/// One subagent's messages in a 1.x main transcript.
#[derive(Default)]
struct Chain {
    uuids: Vec<u64>,
    work: Work,
}

impl Session {
    pub fn main(&self) -> Option<&Facts> {
        self.transcripts.get(&Actor::Main)
    }

    fn launched_skill(&self, agent_id: &str) -> Option<&String> {
        self.main()?.launched_skills.get(agent_id)
    }

    /// Whether Claude Code is known to have exited, and nothing has been written since.
    fn has_ended(&self) -> bool {
        self.ended_at.is_some() && self.ended_at >= self.span.newest
    }

    /// The time after which it counts as over.
    pub fn deadline(&self) -> Millis {
        match self.span.newest {
            Some(newest) if self.ended_at.is_none_or(|ended| newest > ended) => newest + SESSION_TIMEOUT,
            _ => Millis::MIN,
        }
    }

    /// Whether `other` may have been copied from it.
    pub fn may_be_origin_of(&self, other: &Self) -> bool {
        let mut calls = self.transcripts.values().flat_map(|facts| facts.calls.iter());
        let is_pane = other.main().is_some_and(|main| main.pane.is_some());
        !is_pane
            && self.original_first() < other.original_first()
            && !calls.any(|call| call.copied_from.as_ref() == Some(&other.id))
    }

    /// Orders a session before its copies. Where a copy keeps the first time, it is the one that goes on.
    pub fn original_first(&self) -> impl Ord + '_ {
        (self.span.began.unwrap_or(Millis::MAX), self.span.newest, &self.id)
    }
}

impl Extent {
    pub fn holds(&self, response: Option<u64>, time: Millis) -> bool {
        self.time.contains(&time) && (response.is_none() || response != self.inherited)
    }
}

impl<'a> Part<'a> {
    /// Its agent's id, unless it is the main transcript or one of Claude Code's own helpers.
    fn agent_id(&self) -> Option<&'a str> {
        self.actor.id().filter(|id| !is_internal_helper(id))
    }
}

impl Start<'_> {
    /// The name of the teammate that it spawned.
    fn teammate(&self) -> Option<&str> {
        let given = self.answers.iter().find_map(|answer| answer.teammate.as_deref());
        let was_launched = self.answers.iter().all(|answer| answer.outcome.is_none());
        given.or(self.call.teammate.as_deref()).filter(|_| was_launched)
    }
}

/// `sessions` must hold every session that shares a call or an agent with one of them.
pub fn join(sessions: &[Session], prices: &Prices, now: Millis) -> Joined {
    let mut sessions: Vec<&Session> = sessions.iter().collect();
    sessions.sort_by_key(|session| session.original_first());
    let mut parts = Vec::new();
    for session in &sessions {
        parts.extend(session.transcripts.iter().map(|(actor, facts)| Part { session, actor, facts }));
    }

    let mut starts = calls::starts(&parts);
    claims::claim_all(&mut starts, &parts);
    let mut uncounted = calls::hidden(&starts, &parts);
    uncounted.extend(uncalled::add_starts(&mut starts, &parts));
    starts.sort_by(|a, b| (a.call.ts, &a.call.id).cmp(&(b.call.ts, &b.call.id)));

    let mut joined = Joined { runs: finalize::all(&starts, &parts, prices, now), uncounted };
    for session in sessions {
        add_session_agents(session, &mut joined);
    }
    joined
}

/// `claude --agent NAME` is a run of its own, except in a teammate's pane: the lead's call is that run.
fn add_session_agents(session: &Session, joined: &mut Joined) {
    let (Some(main), Some(began), Some(newest)) = (session.main(), session.span.began, session.span.newest)
    else {
        return;
    };
    for agent in &main.session_agents {
        let session = session.id.clone();
        joined.uncounted.push(UncountedUse {
            session,
            agent: agent.clone(),
            ts: newest,
            is_unclaimed: false,
        });
    }
    if let Some(first) = main.session_agents.first().filter(|_| main.pane.is_none()) {
        let invocation = Invocation {
            ts: began,
            session_id: session.id.clone(),
            cwd: session.span.cwd.clone(),
            tool_use_id: session.id.clone(),
            subagent_type: first.clone(),
            status: Status::Ok,
            via: Some(Via::Session),
            ..Invocation::default()
        };
        joined.runs.push(Run { invocation, holder: session.id.clone(), ..Run::default() });
    }
}

/// Keys that two sessions share when they must be joined together.
pub fn link_keys(session: &str, actor: &Actor, facts: &Facts) -> Vec<String> {
    let mut keys = Vec::new();
    for call in facts.calls.iter() {
        // Some gateways number their tool calls, so the id alone proves nothing; a copy keeps the uuid too.
        if !call.uuid.is_empty() {
            keys.push(format!("call {} {}", call.id, call.uuid));
        }
        keys.push(format!("session {}", call.copied_from.as_deref().unwrap_or(session)));
    }
    let answered = facts.answers.iter().filter_map(|answer| answer.agent_id.as_deref());
    for id in answered.chain(actor.id()).chain(facts.notices.iter().map(|notice| &*notice.task)) {
        // A short id can recur by chance; a teammate's is only its name.
        if id.len() >= 7 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            keys.push(format!("agent {id}"));
        }
    }
    for pane in facts.answers.iter().filter_map(|answer| answer.pane.as_ref()).chain(&facts.pane) {
        keys.push(format!("pane {pane}"));
    }
    keys
}
