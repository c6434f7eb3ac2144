//! Adds runs and sessions, with what they were charged, to a [`Spend`].

use std::ops::RangeInclusive;

use super::charges::{Charges, RunCharges, SessionCharges};
use super::spend::{OwnCost, Spend};
use crate::history::parts::{Part, Parts};
use crate::history::run_cost::RunCost;
use crate::history::store::spend::BilledSession;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;

/// Claude Code's own count may pass ours by this factor before that is worth a word.
const COUNTING_TOLERANCE: f64 = 1.01;

/// A run that is known only from a ledger has no `charges`. Returns its cost, if it has a price.
pub fn add_run(spend: &mut Spend<'_>, run: &Invocation, charges: Option<&RunCharges>) -> Option<RunCost> {
    let stretches = charges.map_or(&[][..], |charges| &charges.stretches);
    let sum: f64 = stretches.iter().map(|stretch| stretch.parts.total()).sum();
    // A line that was restored from the ledger may know a smaller sum than the requests that are left.
    let factor = run.cost_usd.map_or(0.0, |usd| if sum > usd { usd / sum } else { 1.0 });
    let mut parts = Parts::default();
    for stretch in stretches.iter().filter(|_| factor > 0.0) {
        parts.add(&stretch.parts, factor);
        spend.add_tools_and_rebuilds(stretch, factor);
    }
    parts[Part::Other] += (run.cost_usd.unwrap_or(0.0) - parts.total()).max(0.0);
    let cost = RunCost::new(run, charges.map(|charges| charges.tokens.clone()).unwrap_or_default());
    spend.add_run(run, cost.as_ref(), &parts);
    cost
}

/// What a session spent outside its runs during `time`. `is_in_a_run` tells of agents that a ledger's run has
/// paid for: the file may still be there, though its call has gone.
pub fn add_session(
    spend: &mut Spend<'_>,
    session: &BilledSession,
    (own, family): (&SessionCharges, &Charges),
    time: &RangeInclusive<Millis>,
    is_in_a_run: impl Fn(&str) -> bool,
) {
    for (agent, stretch) in &own.own {
        if time.contains(&stretch.first) && !agent.as_deref().is_some_and(&is_in_a_run) {
            spend.add_tools_and_rebuilds(stretch, 1.0);
            spend.add_own(&OwnCost {
                model: Some(stretch.model.as_str()).filter(|model| !model.is_empty()),
                is_unclaimed: agent.is_some(),
                parts: stretch.has_a_price.then_some(stretch.parts),
                gaps: stretch.gaps.clone(),
                ..OwnCost::of(session, stretch.first)
            });
        }
    }
    // What a hook's own agent or a side request spends is only in Claude Code's count. A copy may have taken
    // over the count of its original, whose agents' files it lacks.
    let is_undercounted =
        session.counted_tokens as f64 > COUNTING_TOLERANCE * own.tokens.max(family.paid_tokens);
    if is_undercounted && time.contains(&session.newest) {
        let mut cost = OwnCost::of(session, session.newest);
        cost.gaps.undercounted_sessions = 1;
        spend.add_own(&cost);
    }
}
