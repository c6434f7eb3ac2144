//! Adds runs and sessions, with what they were charged, to a [`Spend`].

use std::ops::RangeInclusive;

use super::charges::{Charges, RunCharges, SessionCharges};
use super::spend::{Occasion, Spend};
use super::totals::{OwnCost, RunBill};
use crate::history::parts::{Part, Parts};
use crate::history::store::spend::BilledSession;
use crate::history::tally::RunStats;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;

/// Claude Code's own count may pass ours by this factor before that is worth a word.
const COUNTING_TOLERANCE: f64 = 1.01;

/// A run that is known only from a ledger has no `charges`.
pub fn add_run(spend: &mut Spend<'_>, run: &Invocation, project: Option<&str>, charges: Option<&RunCharges>) {
    let stretches = charges.map_or(&[][..], |charges| &charges.stretches);
    let sum: f64 = stretches.iter().map(|stretch| stretch.parts.total()).sum();
    let mut bill = RunBill { stats: RunStats::from(run), parts: Parts::default(), unpriced_tokens: 0 };
    if run.cost_usd.is_none() {
        bill.unpriced_tokens = bill.stats.tokens.unwrap_or(0);
        // The ledger gives a run no cost if any of its requests has no price. The others still count.
        if stretches.iter().any(|stretch| stretch.has_a_price) {
            bill.stats.cost_usd = Some(sum);
            bill.unpriced_tokens =
                stretches.iter().map(|stretch| stretch.gaps.unpriced_tokens).fold(0, u64::saturating_add);
        }
    }
    let usd = bill.stats.cost_usd.unwrap_or(0.0);
    // A line that was restored from the ledger may know a smaller sum than the requests that are left.
    let factor = if sum > usd { usd / sum } else { 1.0 };
    for stretch in stretches.iter().filter(|_| factor > 0.0) {
        bill.parts.add(&stretch.parts, factor);
        spend.add_tools_and_rebuilds(stretch, factor, false);
    }
    bill.parts[Part::Other] += (usd - bill.parts.total()).max(0.0);
    spend.add_run(run, project, &bill);
}

/// One session of a family, with the name of its project.
pub struct ChargedSession<'a> {
    pub stored: &'a BilledSession,
    pub charges: &'a SessionCharges,
    pub family: &'a Charges,
    pub project: Option<&'a str>,
}

/// Adds what a session spent outside its runs during `time`.
pub fn add_session(
    spend: &mut Spend<'_>,
    session: &ChargedSession<'_>,
    time: &RangeInclusive<Millis>,
    now: Millis,
) {
    let ChargedSession { stored, charges, family, project } = *session;
    let at = |ts: Millis| Occasion { ts, session: &stored.id, project };
    for (agent, stretch) in charges.own.iter().filter(|(_, stretch)| time.contains(&stretch.first)) {
        spend.add_tools_and_rebuilds(stretch, 1.0, agent.is_none());
        let cost = OwnCost {
            model: Some(stretch.model.as_str()).filter(|model| !model.is_empty()),
            is_unclaimed: agent.is_some(),
            parts: stretch.has_a_price.then_some(stretch.parts),
            tokens: stretch.tokens,
            gaps: stretch.gaps.clone(),
        };
        spend.add_own(at(stretch.first), &cost);
    }
    if charges.own.iter().any(|(_, stretch)| !time.contains(&stretch.first)) {
        spend.note_spending_outside(&stored.id);
    }
    for ts in charges.unpaid_compactions.iter().filter(|ts| time.contains(ts)) {
        let mut cost = OwnCost::default();
        cost.gaps.unpaid_compactions = 1;
        spend.add_own(at(*ts), &cost);
    }
    // What a hook's own agent or a side request spends is only in Claude Code's count. A copy may have taken
    // over the count of its original, whose agents' files it lacks.
    let is_undercounted =
        stored.counted_tokens as f64 > COUNTING_TOLERANCE * charges.tokens.max(family.paid_tokens);
    if is_undercounted && time.contains(&stored.newest) {
        let mut cost = OwnCost::default();
        cost.gaps.undercounted_sessions = 1;
        spend.add_own(at(stored.newest), &cost);
    }
    if stored.lacks_requests && time.contains(&stored.newest.min(now)) {
        spend.add_own(at(stored.newest), &cost_without_requests(stored, charges));
    }
}

/// The first release stored no request of a main conversation, but a session's summary had their total.
fn cost_without_requests(stored: &BilledSession, charges: &SessionCharges) -> OwnCost<'static> {
    let mut cost = OwnCost::default();
    match stored.summarised_usd.filter(|_| !charges.has_main_requests) {
        Some(usd) => {
            cost.parts = Some(Parts::only(Part::Other, usd));
            cost.gaps.partly_counted_requests = (!stored.summary_is_complete).into();
        }
        None => cost.gaps.unrecorded_sessions = 1,
    }
    cost
}
