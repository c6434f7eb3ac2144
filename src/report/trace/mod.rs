//! One session as turns, steps and calls, whatever harness wrote it, and the rules that judge it.

pub mod build;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::cost::sessions::SessionBill;
use crate::history::requests::PricedRequest;
use crate::model::Outcome;
use crate::model::event::{Ending, Event, EventKind, Response};
use crate::model::invocation::Invocation;
use crate::model::{Actor, Request};
use crate::sys::clock::Millis;
use crate::sys::jsonl::Skips;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Harness {
    Claude,
    Dsh,
}

pub struct SessionTrace {
    pub session_id: String,
    pub harness: Harness,
    pub project: Option<String>,
    pub files: Vec<PathBuf>,
    /// In time order. An event's sequence number is its index plus one.
    pub timeline: Vec<TimelineEntry>,
    /// The session's own agent first; every other comes after its parent.
    pub agents: Vec<TracedAgent>,
    /// Whether nothing more is expected of the session.
    pub is_over: bool,
    pub integrity: Integrity,
    pub bill: SessionBill,
    /// What a fork or branch took over, by the key of each response.
    pub inherited_requests: BTreeMap<Actor, BTreeMap<u64, Request>>,
}

#[derive(Default)]
pub struct Integrity {
    pub skips: Skips,
    pub repeated_records: u64,
    /// Events that a fork or branch inherited, left out of every count.
    pub inherited_events: u64,
    pub results_without_call: u64,
}

pub struct TimelineEntry {
    pub event: Event,
    pub agent: usize,
    /// Indexes into the agent's turns, steps and calls.
    pub turn: Option<usize>,
    pub step: Option<usize>,
    pub call: Option<usize>,
}

/// An index into [`SessionTrace::timeline`].
pub type At = usize;

/// The session's own agent, or one run of a subagent.
#[derive(Default)]
pub struct TracedAgent {
    /// As the ledger has it. `None` for the session's own agent.
    pub run: Option<Invocation>,
    /// A teammate in a pane. Its events are in the report of that session.
    pub has_own_session: bool,
    pub parent: Option<usize>,
    /// An index into the parent's calls.
    pub parent_call: Option<usize>,
    pub depth: usize,
    pub events: Vec<At>,
    pub turns: Vec<Turn>,
    pub steps: Vec<ModelStep>,
    /// The requests that wrote its compactions' summaries.
    pub summaries: Vec<ModelStep>,
    pub calls: Vec<TracedCall>,
    /// Requests that needed more than one attempt: each retry, then how it came out.
    pub retried: Vec<Retried>,
    pub gaps: Vec<At>,
}

pub struct Turn {
    pub start: At,
    pub end: Option<(Ending, At)>,
}

/// One model response.
pub struct ModelStep {
    pub at: At,
    pub turn: usize,
    pub began: Millis,
    pub ended: Millis,
    pub response: Response,
    pub priced: PricedRequest,
    pub has_calls: bool,
}

pub struct TracedCall {
    pub id: String,
    pub tool: String,
    pub at: At,
    pub turn: usize,
    pub step: Option<usize>,
    /// How many gaps came before it. Calls on two sides of a gap were not next to each other.
    pub stretch: usize,
    pub input: u64,
    pub sleeps: bool,
    pub timeout: Option<Millis>,
    pub results: Vec<At>,
    /// Of the first result.
    pub outcome: Option<Outcome>,
    pub body: u64,
    pub began: Millis,
    pub ended: Option<Millis>,
}

pub struct Retried {
    pub retries: Vec<At>,
    pub last_attempt: Option<At>,
}

impl ModelStep {
    pub fn cost_usd(&self) -> Option<f64> {
        self.priced.usd.as_ref().ok().copied()
    }
}

impl SessionTrace {
    pub fn calls(&self) -> impl Iterator<Item = &TracedCall> {
        self.agents.iter().flat_map(|agent| &agent.calls)
    }

    pub fn steps(&self) -> impl Iterator<Item = &ModelStep> {
        self.agents.iter().flat_map(|agent| &agent.steps)
    }

    pub fn responses(&self) -> impl Iterator<Item = &ModelStep> {
        self.agents.iter().flat_map(TracedAgent::responses)
    }

    /// An agent's events of one kind.
    pub fn marks<'a>(
        &'a self,
        agent: &'a TracedAgent,
        is_wanted: impl Fn(&EventKind) -> bool + 'a,
    ) -> impl Iterator<Item = At> + 'a {
        agent.events.iter().copied().filter(move |at| is_wanted(&self.timeline[*at].event.kind))
    }

    /// The call that an event makes or answers.
    pub fn call_at(&self, at: At) -> Option<&TracedCall> {
        let entry = &self.timeline[at];
        Some(&self.agents[entry.agent].calls[entry.call?])
    }

    pub fn starting_call(&self, agent: &TracedAgent) -> Option<&TracedCall> {
        Some(&self.agents[agent.parent?].calls[agent.parent_call?])
    }

    /// The first and last times that the log gives.
    pub fn time_span(&self) -> Option<(Millis, Millis)> {
        let times = || self.timeline.iter().map(|entry| entry.event.ts).filter(|ts| *ts > 0);
        times().min().zip(times().max())
    }

    /// From an agent's start to its outcome, or to its last event.
    pub fn time_span_of(&self, agent: &TracedAgent) -> (Millis, Millis) {
        let Some(run) = &agent.run else { return self.time_span().unwrap_or_default() };
        let last = agent.events.last().map_or(run.ts, |at| self.timeline[*at].event.ts);
        (run.ts, run.duration_ms.map_or(last, |took| run.ts + took as i64).max(run.ts))
    }
}

impl TracedAgent {
    pub fn lacks_its_transcript(&self) -> bool {
        !self.has_own_session && self.events.is_empty() && self.run.as_ref().is_some_and(|run| run.did_work())
    }

    pub fn name(&self) -> &str {
        self.run.as_ref().map_or("main", |run| &run.subagent_type)
    }

    /// Everything that was paid for.
    pub fn responses(&self) -> impl Iterator<Item = &ModelStep> {
        self.steps.iter().chain(&self.summaries)
    }

    pub fn has_gap(&self, within: std::ops::Range<At>) -> bool {
        self.gaps
            .get(self.gaps.partition_point(|gap| *gap < within.start))
            .is_some_and(|gap| *gap < within.end)
    }
}

impl TracedCall {
    pub fn duration_ms(&self) -> Option<u64> {
        self.ended.map(|ended| (ended - self.began).max(0) as u64)
    }

    pub fn has_failed(&self) -> bool {
        self.outcome == Some(Outcome::Failure)
    }

    /// The call and its first result.
    pub fn evidence(&self) -> impl Iterator<Item = At> + '_ {
        std::iter::once(self.at).chain(self.results.first().copied())
    }
}

/// "success", "failure", "cancelled", "denied" or "pending".
pub fn outcome_word(outcome: Option<Outcome>) -> &'static str {
    match outcome {
        Some(Outcome::Success) => "success",
        Some(Outcome::Failure) => "failure",
        Some(Outcome::Cancelled) => "cancelled",
        Some(Outcome::Denied) => "denied",
        None => "pending",
    }
}
