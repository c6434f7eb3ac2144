//! Joins the facts of related sessions into invocations.
//!
//! `calls` finds the runs that a call started, `claims` gives each its messages, `uncalled` adds the
//! runs with no call, and `finalize` gives each run its outcome and its share of the tokens. `failure` decides whether it failed.

pub mod calls;
pub mod claims;
pub mod failure;
mod finalize;
pub mod uncalled;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::copies::{Age, originals_first};
use crate::config::prices::Prices;
use crate::model::Actor;
use crate::model::invocation::{Invocation, Status, Via};
use crate::sys::clock::{DAY, Millis};
use crate::sys::is_default;
use crate::transcripts::claude::facts::{Answer, Call, Facts, Span, Work, is_internal_helper};
use crate::transcripts::claude::uses::UseTarget;

/// A session with no new record for this long is over.
pub const SESSION_TIMEOUT: Millis = DAY;

#[derive(Clone, Debug, Default)]
pub struct Session {
    pub id: String,
    pub span: Span,
    /// The time of the newest record when the SessionEnd hook last ran. A newer record means that it was resumed.
    pub ended_at: Option<Millis>,
    pub transcripts: BTreeMap<Actor, Facts>,
}

#[derive(Default)]
pub struct Joined {
    pub runs: Vec<Run>,
    /// The runs that only a ledger tells of, and whose agent's file is still here. Their cost already includes
    /// that file's requests, which must not be billed again.
    pub ledger_only_runs: Vec<Run>,
    pub uncounted: Vec<UncountedUse>,
}

#[derive(Clone, Default)]
pub struct Run {
    /// Without what only history knows: origin, project, and the home folder.
    pub invocation: Invocation,
    /// The session whose facts hold it, which differs from its own where that one is gone.
    pub source_session: String,
    /// Its call, its session's transcript or its meta file is gone, so a ledger's line may know more.
    pub is_orphan: bool,
    pub extent: Extent,
    /// The skill that forked it, where no call says so.
    pub typed_skill: Option<UseTarget>,
}

/// Which records are a run's own. History stores this as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    #[serde(skip_serializing_if = "is_default")]
    pub agents: Vec<String>,
    /// Uuid hashes of messages in the main transcript.
    #[serde(skip_serializing_if = "is_default")]
    pub inline: Vec<u64>,
    /// The session of a teammate in a pane.
    #[serde(skip_serializing_if = "is_default")]
    pub own_session: Option<String>,
    pub time: Range<Millis>,
    /// The response that made the call, which a fork's transcript repeats.
    #[serde(skip_serializing_if = "is_default")]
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
struct TranscriptFacts<'a> {
    session: &'a Session,
    actor: &'a Actor,
    facts: &'a Facts,
}

/// The start of a run, with all that belongs to it.
struct RunStart<'a> {
    /// Made up from the agent's own files where there was no call.
    call: Call,
    via: Via,
    session: &'a str,
    source_session: &'a Session,
    /// The agent whose transcript holds the call.
    caller: Option<&'a str>,
    answers: Vec<&'a Answer>,
    agent_id: Option<&'a str>,
    transcripts: Vec<TranscriptFacts<'a>>,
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
    /// Whether only its agents' files are known, as when its own transcript expired before it was read.
    fn has_no_transcript(&self) -> bool {
        self.span.began.is_none()
    }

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

    pub fn age(&self) -> Age<'_> {
        Age { id: &self.id, began: self.span.began, newest: self.span.newest, origins: &self.span.origins }
    }
}

impl Extent {
    pub fn holds(&self, response: Option<u64>, time: Millis) -> bool {
        self.time.contains(&time) && (response.is_none() || response != self.inherited)
    }
}

impl<'a> TranscriptFacts<'a> {
    /// Its agent's id, unless it is the main transcript or one of Claude Code's own helpers.
    fn agent_id(&self) -> Option<&'a str> {
        self.actor.id().filter(|id| !is_internal_helper(id))
    }
}

impl RunStart<'_> {
    /// The name of the teammate that it spawned.
    fn teammate(&self) -> Option<&str> {
        let given = self.answers.iter().find_map(|answer| answer.teammate.as_deref());
        let was_launched = self.answers.iter().all(|answer| answer.outcome.is_none());
        given.or(self.call.teammate.as_deref()).filter(|_| was_launched)
    }
}

/// `sessions` must hold every session that shares a call or an agent with one of them. `in_ledgers` are
/// their runs that only a ledger tells of, in time order.
pub fn join(sessions: &[Session], in_ledgers: &[Invocation], prices: &Prices, now: Millis) -> Joined {
    let mut sessions: Vec<&Session> = sessions.iter().collect();
    originals_first(&mut sessions, |session| session.age());
    let mut transcripts = Vec::new();
    for session in &sessions {
        transcripts.extend(session.transcripts.iter().map(|(actor, facts)| TranscriptFacts {
            session,
            actor,
            facts,
        }));
    }

    let mut starts = calls::starts(&transcripts);
    claims::claim_all(&mut starts, &transcripts);
    let mut uncounted = calls::hidden(&starts, &transcripts);
    uncounted.extend(uncalled::add_starts(&mut starts, &transcripts, in_ledgers));
    starts.sort_by(|a, b| (a.call.ts, &a.call.id).cmp(&(b.call.ts, &b.call.id)));

    let runs = finalize::finish_runs(&starts, &transcripts, prices, now);
    let ledger_only_runs = extents_of_ledger_runs(in_ledgers, &runs, &transcripts);
    let mut joined = Joined { runs, ledger_only_runs, uncounted };
    for session in sessions {
        add_session_agents(session, &mut joined);
    }
    joined
}

fn extents_of_ledger_runs(
    in_ledgers: &[Invocation],
    runs: &[Run],
    transcripts: &[TranscriptFacts<'_>],
) -> Vec<Run> {
    let mut found = Vec::new();
    if in_ledgers.is_empty() {
        return found;
    }
    let claimed: HashSet<&String> = runs.iter().flat_map(|run| &run.extent.agents).collect();
    for run in in_ledgers.iter().filter(|run| run.total_tokens().is_some()) {
        let Some(agent) = run.agent_id.as_ref().filter(|agent| !claimed.contains(agent)) else { continue };
        let Some(transcript) = transcripts.iter().find(|transcript| transcript.actor.id() == Some(agent))
        else {
            continue;
        };
        // An agent that was continued has a run for each time, and they share its file.
        let times = || in_ledgers.iter().filter(|other| other.agent_id == run.agent_id).map(|other| other.ts);
        let from = if times().any(|ts| ts < run.ts) { run.ts } else { Millis::MIN };
        let until = times().filter(|ts| *ts > run.ts).min().unwrap_or(Millis::MAX);
        let extent = Extent { agents: vec![agent.clone()], time: from..until, ..Extent::default() };
        found.push(Run {
            invocation: run.clone(),
            source_session: transcript.session.id.clone(),
            extent,
            ..Run::default()
        });
    }
    found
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
        joined.runs.push(Run { invocation, source_session: session.id.clone(), ..Run::default() });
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
