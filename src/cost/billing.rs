//! Adds what a family of sessions paid for to a [`Spend`].

use std::ops::RangeInclusive;

use super::spend::{OwnCost, Spend};
use crate::history::parts::{self, Part, Parts};
use crate::history::requests::{Conversation, Family, Payer, PricedRequest};
use crate::history::run_cost::RunCost;
use crate::model::invocation::Invocation;
use crate::sys::clock::{MINUTE, Millis};

/// No local day begins inside such a stretch of time.
const QUARTER_HOUR: Millis = 15 * MINUTE;
/// Claude Code's own count may pass ours by this factor before that is worth a word.
const COUNTING_TOLERANCE: f64 = 1.01;

/// Which spending is of interest.
pub struct Wanted<'a> {
    pub time: RangeInclusive<Millis>,
    pub run: &'a dyn Fn(&Invocation) -> bool,
    /// By the project of its session: a main conversation, or an agent that no call explains.
    pub own: &'a dyn Fn(Option<&str>) -> bool,
}

/// `each_run` is told of every run that is added and has a price.
pub fn add_family(
    spend: &mut Spend<'_>,
    family: &Family,
    wanted: &Wanted<'_>,
    mut each_run: impl FnMut(&Invocation, &RunCost<'_>),
) {
    let is_wanted: Vec<bool> =
        family.runs.iter().map(|run| wanted.time.contains(&run.ts) && (wanted.run)(run)).collect();
    let requests = family.requests_by_run();
    // A line that was restored from the ledger may know a smaller sum than the requests that are left.
    let factors: Vec<f64> = (family.runs.iter().zip(&requests))
        .map(|(run, requests)| {
            let sum: f64 = requests.iter().filter_map(|priced| priced.usd.as_ref().ok()).sum();
            run.cost_usd.map_or(0.0, |usd| if sum > usd { usd / sum } else { 1.0 })
        })
        .collect();
    let mut parts_by_run = vec![Parts::default(); family.runs.len()];
    for conversation in &family.conversations {
        let is_own_wanted = (wanted.own)(family.sessions[conversation.session].project.as_deref());
        let counts = |priced: &PricedRequest| match priced.payer {
            Payer::Run(at) => is_wanted[at],
            _ => is_own_wanted && family.billed_at(priced).is_some_and(|ts| wanted.time.contains(&ts)),
        };
        if !conversation.requests.iter().any(counts) {
            continue;
        }
        let mut tools: Vec<(&str, f64)> = Vec::new();
        let mut own: Option<OwnCost> = None;
        parts::each_request(&conversation.requests, |priced, paid| {
            if !counts(priced) {
                return;
            }
            let factor = if let Payer::Run(at) = priced.payer { factors[at] } else { 1.0 };
            if factor > 0.0 {
                spend.add_any_rebuild(paid, factor);
                tools.extend(paid.tools.iter().skip(tools.len()).map(|(tool, _)| (*tool, 0.0)));
                for ((_, sum), (_, usd)) in tools.iter_mut().zip(&paid.tools) {
                    *sum += usd * factor;
                }
            }
            if let Payer::Run(at) = priced.payer {
                return parts_by_run[at].add(&paid.parts, factor);
            }
            if let Some(done) = own.take_if(|own| !belongs_with(own, priced)) {
                spend.add_own(&done);
            }
            add_request(
                own.get_or_insert_with(|| own_cost(family, conversation, priced)),
                priced,
                &paid.parts,
            );
        });
        spend.add_tools(&tools);
        if let Some(own) = &own {
            spend.add_own(own);
        }
    }
    for (at, run) in family.runs.iter().enumerate().filter(|(at, _)| is_wanted[*at]) {
        let parts = &mut parts_by_run[at];
        parts[Part::Other] += (run.cost_usd.unwrap_or(0.0) - parts.total()).max(0.0);
        let cost = RunCost::new(run, &requests[at]);
        spend.add_run(run, cost.as_ref(), parts);
        if let Some(cost) = &cost {
            each_run(run, cost);
        }
    }
    add_undercounted_sessions(spend, family, wanted);
}

/// Most requests go into the same rows as the one before, so they are added up first.
fn belongs_with(own: &OwnCost<'_>, priced: &PricedRequest) -> bool {
    own.model.unwrap_or_default() == priced.request.model
        && own.ts.div_euclid(QUARTER_HOUR) == priced.request.ts.div_euclid(QUARTER_HOUR)
}

fn own_cost<'a>(family: &'a Family, conversation: &Conversation, first: &'a PricedRequest) -> OwnCost<'a> {
    let session = &family.sessions[conversation.session];
    OwnCost {
        ts: first.request.ts,
        session: &session.id,
        project: session.project.as_deref(),
        model: Some(first.request.model.as_str()).filter(|model| !model.is_empty()),
        is_unclaimed: first.payer == Payer::Unclaimed,
        ..OwnCost::default()
    }
}

fn add_request(own: &mut OwnCost<'_>, priced: &PricedRequest, parts: &Parts) {
    match &priced.usd {
        Ok(_) => {
            own.parts.get_or_insert_default().add(parts, 1.0);
            own.gaps.partly_counted_requests += u64::from(!priced.is_exact());
        }
        Err(model) => {
            own.gaps.unpriced_requests += 1;
            own.gaps.unpriced_models.insert(if model.is_empty() { "(unnamed)" } else { model }.into());
        }
    }
}

/// What a hook's own agent or a side request spends is only in Claude Code's count.
fn add_undercounted_sessions(spend: &mut Spend<'_>, family: &Family, wanted: &Wanted<'_>) {
    let mut tokens = vec![0.0; family.sessions.len()];
    let mut paid_tokens = 0.0;
    for conversation in &family.conversations {
        for priced in &conversation.requests {
            let advisors = priced.request.advisors.iter().map(|(_, tokens)| tokens);
            let sum: f64 = advisors.chain([&priced.request.tokens]).map(|tokens| tokens.total() as f64).sum();
            tokens[conversation.session] += sum;
            paid_tokens += if priced.payer == Payer::Copy { 0.0 } else { sum };
        }
    }
    for (session, tokens) in family.sessions.iter().zip(tokens) {
        // A copy may have taken over the count of its original, whose agents' files it lacks.
        let is_undercounted =
            session.counted_tokens as f64 > COUNTING_TOLERANCE * f64::max(tokens, paid_tokens);
        if is_undercounted
            && wanted.time.contains(&session.newest)
            && (wanted.own)(session.project.as_deref())
        {
            let mut own = OwnCost {
                ts: session.newest,
                session: &session.id,
                project: session.project.as_deref(),
                ..OwnCost::default()
            };
            own.gaps.undercounted_sessions = 1;
            spend.add_own(&own);
        }
    }
}
