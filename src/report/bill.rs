//! A trace's requests in the terms of the bill: for a log that history does not know, and for the size of the context.

use std::collections::BTreeMap;

use super::trace::{ModelStep, SessionTrace, TracedAgent};
use crate::config::prices;
use crate::cost::sessions::SessionBill;
use crate::cost::totals::OwnCost;
use crate::history::parts::{self, Part, RebuildCause};
use crate::history::requests::{Payer, PricedRequest};
use crate::model::event::EventKind;
use crate::model::{Actor, call_key};
use crate::sys::clock::Millis;

/// One request of the main conversation.
pub struct ContextStep {
    pub ts: Millis,
    pub tokens: u64,
    pub follows_a_compaction: bool,
    /// Why the context was cached anew, and what that cost.
    pub rebuild: Option<(RebuildCause, f64)>,
}

/// Prices a log that is not in history, request by request as history does.
pub fn of_unknown_log(trace: &SessionTrace) -> SessionBill {
    let mut bill = SessionBill::default();
    // An agent that was continued has several runs, but one conversation.
    let mut conversations: BTreeMap<Actor, Vec<PricedRequest>> = BTreeMap::new();
    for agent in &trace.agents {
        let mut actor = Actor::Main;
        if let Some(run) = &agent.run {
            actor = Actor::Agent(run.agent_id.as_ref().unwrap_or(&run.tool_use_id).clone());
            let usd: Option<f64> = agent.responses().map(ModelStep::cost_usd).sum();
            bill.runs.insert(
                run.tool_use_id.clone(),
                if agent.events.is_empty() { run.cost_usd } else { usd.map(prices::round) },
            );
            bill.totals.subagents.without_transcript += u64::from(agent.lacks_its_transcript());
        }
        // The request for a summary is not part of the conversation.
        for step in &agent.summaries {
            let mut cost = OwnCost::of_request(&step.priced, Default::default());
            cost.parts = step.cost_usd().map(|usd| parts::Parts::only(Part::Other, usd));
            bill.totals.add_own(&OwnCost { is_unclaimed: actor != Actor::Main, ..cost });
        }
        conversations.entry(actor).or_default().extend(requests(agent));
    }
    for (actor, requests) in &mut conversations {
        add_inherited(requests, actor, trace);
        parts::each_request(requests, |priced, paid| {
            if priced.payer != Payer::Copy {
                let cost = OwnCost::of_request(priced, paid.parts);
                bill.totals.add_own(&OwnCost { is_unclaimed: *actor != Actor::Main, ..cost });
            }
        });
    }
    bill
}

/// The main conversation's own requests that have a size.
pub fn context_steps(trace: &SessionTrace) -> Vec<ContextStep> {
    let mut requests = requests(&trace.agents[0]);
    add_inherited(&mut requests, &Actor::Main, trace);
    requests.retain(|priced| priced.request.tokens.prompt() > 0);
    let mut steps = Vec::new();
    let compactions = compaction_times(trace);
    let mut before = Millis::MIN;
    parts::each_request(&requests, |priced, paid| {
        if priced.payer != Payer::Copy {
            steps.push(ContextStep {
                ts: priced.request.ts,
                tokens: priced.request.tokens.prompt(),
                follows_a_compaction: compactions.iter().any(|ts| before < *ts && *ts <= priced.request.ts),
                rebuild: paid.rebuild.map(|cause| (cause, paid.parts[Part::CacheRebuilds])),
            });
        }
        before = priced.request.ts;
    });
    steps
}

/// When the main conversation was compacted. Its size also falls when old results are cleared, which is none.
pub fn compaction_times(trace: &SessionTrace) -> Vec<Millis> {
    let events = trace.agents[0].events.iter().map(|at| &trace.timeline[*at].event);
    events.filter(|event| matches!(event.kind, EventKind::Compaction { .. })).map(|event| event.ts).collect()
}

/// What a fork or branch took over pays for nothing, but says what its context already held.
fn add_inherited(requests: &mut Vec<PricedRequest>, actor: &Actor, trace: &SessionTrace) {
    for (key, request) in trace.inherited_requests.get(actor).into_iter().flatten() {
        requests.push(PricedRequest {
            request: request.clone(),
            payer: Payer::Copy,
            rates: None,
            usd: Ok(0.0),
            key: *key,
        });
    }
    requests.sort_by_key(|priced| (priced.request.ts, priced.request.tokens.prompt()));
}

/// One for each of its steps, with the tools that the step called.
fn requests(agent: &TracedAgent) -> Vec<PricedRequest> {
    let own = |step: &ModelStep| PricedRequest { payer: Payer::Main, ..step.priced.clone() };
    let mut requests: Vec<PricedRequest> = agent.steps.iter().map(own).collect();
    for call in &agent.calls {
        if let Some(step) = call.step {
            requests[step].request.tools.insert(call_key(&call.id), call.tool.as_str().into());
        }
    }
    requests
}
