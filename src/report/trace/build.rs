//! Arranges each agent's events into turns, steps and calls. Pure, and the same for every harness.

use std::collections::{HashMap, HashSet};

use super::{At, ModelStep, Retried, SessionTrace, TimelineEntry, TracedAgent, TracedCall, Turn};
use crate::config::prices::Prices;
use crate::history::requests::PricedRequest;
use crate::model::Outcome;
use crate::model::event::{Ending, Event, EventKind, Response, bounded};
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;

/// One agent's events, in the order of its log.
#[derive(Default)]
pub struct Lane {
    /// `None` for the first lane, which is the session's own.
    pub run: Option<Invocation>,
    pub events: Vec<Event>,
    pub has_own_session: bool,
}

/// Fills the events and agents of `trace`.
pub fn build(mut trace: SessionTrace, lanes: Vec<Lane>, prices: &Prices) -> SessionTrace {
    let mut timed: Vec<(Millis, TimelineEntry)> = Vec::new();
    let mut response_ends = Vec::new();
    for (lane, parent) in in_tree_order(lanes) {
        let depth = parent.map_or(0, |parent| trace.agents[parent].depth + 1);
        let agent = trace.agents.len();
        trace.agents.push(TracedAgent {
            run: lane.run,
            has_own_session: lane.has_own_session,
            parent,
            depth,
            ..TracedAgent::default()
        });
        let (events, ends) = merge_parts(lane.events);
        response_ends.push(ends);
        // Times can step backwards; an agent's own order never does.
        let mut clock = Millis::MIN;
        for event in events {
            clock = clock.max(event.ts);
            timed.push((clock, TimelineEntry { event, agent, turn: None, step: None, call: None }));
        }
    }
    timed.sort_by_key(|(clock, _)| *clock);
    trace.timeline = timed.into_iter().map(|(_, entry)| entry).collect();
    for (at, entry) in trace.timeline.iter().enumerate() {
        trace.agents[entry.agent].events.push(at);
    }
    for (agent, response_ends) in trace.agents.iter_mut().zip(response_ends) {
        let mut walk =
            Walk { agent, timeline: &mut trace.timeline, prompt: None, retries: Vec::new(), clock: None };
        for at in walk.agent.events.clone() {
            walk.take(at, &response_ends, prices);
        }
        walk.finish();
        trace.integrity.results_without_call += walk.attach_results();
    }
    link_calls(&mut trace);
    trace
}

/// Depth first, each lane with the new index of its parent. A lane whose parent is unknown is attached to the
/// first.
fn in_tree_order(lanes: Vec<Lane>) -> Vec<(Lane, Option<usize>)> {
    let by_id: HashMap<&str, usize> = lanes
        .iter()
        .enumerate()
        .filter_map(|(at, lane)| Some((&*lane.run.as_ref()?.tool_use_id, at)))
        .collect();
    let mut children = vec![Vec::new(); lanes.len()];
    for (at, lane) in lanes.iter().enumerate().skip(1) {
        let parent = lane.run.as_ref().and_then(|run| by_id.get(run.parent_tool_use_id.as_deref()?));
        children[parent.copied().unwrap_or(0)].push(at);
    }
    let mut waiting: Vec<(usize, Option<usize>)> =
        (0..lanes.len()).rev().map(|at| (at, (at > 0).then_some(0))).collect();
    let mut lanes: Vec<Option<Lane>> = lanes.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    while let Some((at, parent)) = waiting.pop() {
        let Some(lane) = lanes[at].take() else { continue };
        waiting.extend(children[at].iter().rev().map(|child| (*child, Some(ordered.len()))));
        ordered.push((lane, parent));
    }
    ordered
}

/// Folds the lines of one response into its first, and drops a call that was written again.
/// Also returns when each response's last line was written.
fn merge_parts(events: Vec<Event>) -> (Vec<Event>, HashMap<u64, Millis>) {
    let mut merged: Vec<Event> = Vec::with_capacity(events.len());
    let mut calls = HashSet::new();
    let mut firsts = HashMap::new();
    let mut ends = HashMap::new();
    for event in events {
        let first = match &event.kind {
            EventKind::Call { id, .. } if !calls.insert(id.clone()) => continue,
            EventKind::Response(part) => {
                ends.insert(part.key, event.ts);
                *firsts.entry(part.key).or_insert(merged.len())
            }
            _ => merged.len(),
        };
        match (merged.get_mut(first), event) {
            (
                Some(Event { kind: EventKind::Response(whole), content, .. }),
                Event { kind: EventKind::Response(part), content: more, .. },
            ) => {
                whole.request.merge(part.request);
                whole.has_usage |= part.has_usage;
                whole.has_text |= part.has_text;
                whole.ending = part.ending.or(whole.ending);
                *content = match (content.take(), more) {
                    (Some(before), Some(after)) => Some(bounded(before + "\n" + &after)),
                    (before, after) => before.or(after),
                };
            }
            (_, event) => merged.push(event),
        }
    }
    (merged, ends)
}

struct Walk<'a> {
    agent: &'a mut TracedAgent,
    timeline: &'a mut [TimelineEntry],
    /// A prompt that nothing has answered yet, and whether it may be a local command.
    prompt: Option<(At, bool)>,
    retries: Vec<At>,
    clock: Option<Millis>,
}

impl Walk<'_> {
    fn take(&mut self, at: At, response_ends: &HashMap<u64, Millis>, prices: &Prices) {
        let ts = self.timeline[at].event.ts;
        match self.timeline[at].event.kind.clone() {
            EventKind::Prompt { may_be_local } => {
                self.end_request(None);
                let follows_real_prompt = matches!(self.prompt, Some((_, false)));
                if !(may_be_local && follows_real_prompt) {
                    self.prompt = Some((at, may_be_local));
                }
            }
            EventKind::Response(response) => {
                self.end_request(Some(at));
                let turn = self.turn(at);
                // Older versions record no stop reason, so words with no call after them end the turn.
                self.agent.turns[turn].end = response
                    .ending
                    .or(response.has_text.then_some(Ending::Completed))
                    .map(|ending| (ending, at));
                let ended = response_ends.get(&response.key).map_or(ts, |end| ts.max(*end));
                let step = self.priced(at, turn, ended, *response, prices);
                self.agent.steps.push(step);
            }
            // One that the user asks for comes between turns, and must not open one.
            EventKind::Summary(response) => {
                let turn = self.agent.turns.len().saturating_sub(1);
                let summary = self.priced(at, turn, ts, *response, prices);
                self.agent.summaries.push(summary);
            }
            EventKind::Call { id, tool, input, sleeps, timeout } => {
                let turn = self.turn(at);
                self.agent.turns[turn].end.take_if(|(ending, _)| *ending == Ending::Completed);
                let step = self.step();
                if let Some(step) = step {
                    self.agent.steps[step].has_calls = true;
                }
                self.timeline[at].call = Some(self.agent.calls.len());
                let stretch = self.agent.gaps.len();

                self.agent.calls.push(TracedCall {
                    id,
                    tool,
                    at,
                    turn,
                    step,
                    stretch,
                    input,
                    sleeps,
                    timeout,
                    results: Vec::new(),
                    outcome: None,
                    body: 0,
                    began: ts,
                    ended: None,
                });
            }
            EventKind::Result { outcome: Outcome::Cancelled, .. } => {
                if let Some(turn) = self.agent.turns.last_mut() {
                    turn.end.get_or_insert((Ending::Cancelled, at));
                }
            }
            EventKind::Retry => {
                self.turn(at);
                self.retries.push(at);
            }
            EventKind::TurnEnd(ending) => {
                self.end_request((ending == Ending::Error).then_some(at));
                let turn = self.turn(at);
                self.agent.turns[turn].end = Some((ending, at));
            }
            EventKind::Gap => {
                self.end_request(None);
                self.agent.gaps.push(at);
            }
            _ => {}
        }
        self.clock = Some(ts);
        if self.prompt.is_none() {
            self.timeline[at].turn = self.agent.turns.len().checked_sub(1);
            self.timeline[at].step = self.step();
        }
    }

    fn priced(&self, at: At, turn: usize, ended: Millis, response: Response, prices: &Prices) -> ModelStep {
        let ts = self.timeline[at].event.ts;
        let priced = PricedRequest::new(response.key, response.request.clone(), prices);
        ModelStep {
            at,
            turn,
            began: self.clock.map_or(ts, |clock| clock.min(ts)),
            ended,
            response,
            priced,
            has_calls: false,
        }
    }

    /// The current turn, which starts now if a prompt was waiting.
    fn turn(&mut self, at: At) -> usize {
        let start =
            self.prompt.take().map(|(prompt, _)| prompt).or(self.agent.turns.is_empty().then_some(at));
        if let Some(start) = start {
            self.timeline[start].turn = Some(self.agent.turns.len());
            self.agent.turns.push(Turn { start, end: None });
        }
        self.agent.turns.len() - 1
    }

    fn step(&self) -> Option<usize> {
        self.agent
            .steps
            .last()
            .filter(|step| step.turn + 1 == self.agent.turns.len())
            .map(|_| self.agent.steps.len() - 1)
    }

    fn end_request(&mut self, last_attempt: Option<At>) {
        if !self.retries.is_empty() {
            self.agent.retried.push(Retried { retries: std::mem::take(&mut self.retries), last_attempt });
        }
    }

    fn finish(&mut self) {
        self.end_request(None);
        if let Some((at, false)) = self.prompt {
            self.turn(at);
        }
    }

    /// A result may be written before its call. Returns how many have none.
    fn attach_results(&mut self) -> u64 {
        let by_id: HashMap<String, usize> =
            self.agent.calls.iter().enumerate().map(|(at, call)| (call.id.clone(), at)).collect();
        let mut orphans = 0;
        for &at in &self.agent.events {
            let entry = &mut self.timeline[at];
            let EventKind::Result { call, outcome, body, .. } = &entry.event.kind else { continue };
            entry.call = by_id.get(call).copied();
            let Some(call) = entry.call.map(|call| &mut self.agent.calls[call]) else {
                orphans += 1;
                continue;
            };
            if call.results.is_empty() {
                call.outcome = Some(*outcome);
                call.body = *body;
                call.ended = Some(entry.event.ts);
            }
            call.results.push(at);
            entry.turn = Some(call.turn);
            entry.step = call.step;
        }
        orphans
    }
}

fn link_calls(trace: &mut SessionTrace) {
    let calls = trace.agents.iter().enumerate().flat_map(|(agent, record)| {
        record.calls.iter().enumerate().map(move |(at, call)| ((agent, &*call.id), at))
    });
    let calls: HashMap<(usize, &str), usize> = calls.collect();
    let call_of =
        |agent: &TracedAgent| calls.get(&(agent.parent?, &*agent.run.as_ref()?.tool_use_id)).copied();
    let links: Vec<Option<usize>> = trace.agents.iter().map(call_of).collect();
    for (agent, call) in trace.agents.iter_mut().zip(links) {
        agent.parent_call = call;
    }
}
