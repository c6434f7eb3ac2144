//! Why a session cost what it did: the parts of `cost`, worked out from its trace.

use std::collections::BTreeMap;

use super::trace::{ModelStep, SessionTrace, TracedAgent};
use crate::history::parts::{self, Part, Parts};
use crate::history::requests::{Payer, PricedRequest};
use crate::model::{Actor, call_key};

pub fn parts(trace: &SessionTrace) -> Parts {
    // An agent that was continued has several runs, but one conversation.
    let mut conversations: BTreeMap<(Option<&str>, usize), Vec<PricedRequest>> = BTreeMap::new();
    let mut sum = Parts::default();
    for (at, agent) in trace.agents.iter().enumerate() {
        let id = agent.run.as_ref().and_then(|run| run.agent_id.as_deref());
        conversations.entry((id, if id.is_some() { 0 } else { at })).or_default().extend(requests(agent));
        sum[Part::Other] += agent.summaries.iter().filter_map(|step| step.cost_usd).sum::<f64>();
    }
    for ((id, at), requests) in &mut conversations {
        let actor = id.map(|id| Actor::Agent(id.into())).or((*at == 0).then_some(Actor::Main));
        for (key, request) in
            actor.and_then(|actor| trace.inherited_requests.get(&actor)).into_iter().flatten()
        {
            // Without rates it pays for nothing, and is only context.
            requests.push(PricedRequest {
                request: request.clone(),
                payer: Payer::Copy,
                rates: None,
                usd: Ok(0.0),
                key: *key,
            });
        }
        requests.sort_by_key(|priced| (priced.request.ts, priced.request.tokens.prompt()));
        parts::each_request(requests, |_, paid| sum.add(&paid.parts, 1.0));
    }
    sum
}

/// One for each of its steps.
pub fn requests(agent: &TracedAgent) -> Vec<PricedRequest> {
    let priced = |step: &ModelStep| PricedRequest {
        request: step.response.request.clone(),
        payer: Payer::Main,
        rates: step.rates,
        usd: step.cost_usd.ok_or_else(|| step.unpriced_model.clone().unwrap_or_default()),
        key: step.response.key,
    };
    let mut requests: Vec<PricedRequest> = agent.steps.iter().map(priced).collect();
    for call in &agent.calls {
        if let Some(step) = call.step {
            requests[step].request.tools.insert(call_key(&call.id), call.tool.as_str().into());
        }
    }
    requests
}
