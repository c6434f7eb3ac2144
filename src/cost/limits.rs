//! The times at which a subscription's usage limit stopped the user, and what had used it up.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::totals::{Amount, Unit};
use super::totals::{MAIN, UNCLAIMED};
use crate::config::Env;
use crate::history::requests::{self, Payer, SessionFamily};
use crate::history::store::Store;
use crate::model::limit::{Limit, LimitKind, LimitRefusal};
use crate::sys::clock::{HOUR, Millis};

/// Two times of a reset that are closer than this are the same, rounded in another way.
const SAME_RESET: Millis = HOUR;

/// One time that a limit stopped the user, however many sessions and agents met it.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitHit {
    pub kind: LimitKind,
    /// The first refusal.
    pub at: Millis,
    pub resets_at: Option<Millis>,
    last_refusal: Millis,
    /// The ids of the agents that were refused.
    agents: BTreeSet<String>,
}

/// What was spent in a limit's window, each request by its own time.
pub struct LimitUse<'a> {
    pub hit: &'a LimitHit,
    pub total: Amount,
    pub subagents: Amount,
    unpriced_tokens: u64,
    by_session: BTreeMap<String, Amount>,
    /// By the name of each agent, with the main conversation as one more.
    by_spender: BTreeMap<String, Amount>,
    pub runs_cut_off: u64,
}

/// Every hit, the earliest first. Callers filter by date afterwards: if the refusals were filtered, a repeated one
/// would look like a new hit.
pub fn hits(store: &Store) -> Result<Vec<LimitHit>> {
    Ok(group(store.limit_refusals()?))
}

/// The stops that these refusals belong to. `refusals` are in time order.
pub fn group(refusals: Vec<LimitRefusal>) -> Vec<LimitHit> {
    let mut hits: Vec<LimitHit> = Vec::new();
    for LimitRefusal { ts, actor, limit } in refusals {
        let agent = actor.id().map(String::from);
        match hits.iter_mut().rfind(|hit| hit.kind == limit.kind && hit.covers(ts, limit)) {
            Some(hit) => {
                hit.resets_at = hit.resets_at.or(limit.resets_at);
                hit.last_refusal = ts;
                hit.agents.extend(agent);
            }
            None => hits.push(LimitHit {
                kind: limit.kind,
                at: ts,
                resets_at: limit.resets_at,
                last_refusal: ts,
                agents: agent.into_iter().collect(),
            }),
        }
    }
    hits
}

impl LimitHit {
    /// Whether a later refusal of the same kind belongs to this stop.
    fn covers(&self, ts: Millis, limit: Limit) -> bool {
        let length = self.kind.length();
        if let Some(reset) = self.resets_at {
            // Several limits can be of one kind, such as the weekly ones for Opus and for all models.
            let is_same_limit = match limit.resets_at {
                Some(other) => (other - reset).abs() < SAME_RESET,
                None => ts < self.last_refusal.saturating_add(length),
            };
            return ts < reset && is_same_limit;
        }
        // This stop ended at an unknown time within one window. It must have ended if the later refusal's window
        // began after it, which can be told only for the kinds whose length is known.
        let is_of_later_window =
            self.kind != LimitKind::Other && limit.resets_at.is_some_and(|reset| reset - length > self.at);
        ts < self.at.saturating_add(length) && !is_of_later_window
    }

    /// From when use counted towards the limit, until the first refusal.
    pub fn window(&self) -> RangeInclusive<Millis> {
        let length = self.kind.length();
        // Where the reset is more than one window away, as with a monthly cap, count back from the refusal.
        let start = self.resets_at.map(|reset| reset - length).filter(|start| *start <= self.at);
        start.unwrap_or(self.at - length)..=self.at
    }

    /// Whether it refused this agent at or after `began`.
    pub fn has_refused(&self, agent_id: &str, began: Millis) -> bool {
        self.agents.contains(agent_id) && began <= self.last_refusal
    }
}

/// Reads the requests of each hit's window.
pub fn uses<'a>(hits: &'a [LimitHit], store: &Store, env: Env<'_>) -> Result<Vec<LimitUse<'a>>> {
    let mut uses: Vec<LimitUse> = hits.iter().map(LimitUse::new).collect();
    let Some(start) = hits.iter().map(|hit| *hit.window().start()).min() else { return Ok(uses) };
    let mut sessions = store.billed_sessions(start)?;
    // A session that began after the first refusal spent nothing in the window, but its runs may have been cut off.
    sessions.retain(|session| {
        hits.iter().any(|hit| session.newest >= *hit.window().start() && session.began <= hit.last_refusal)
    });
    requests::each_of(store, env.prices, requests::families(store, sessions)?, |family| {
        for usage in &mut uses {
            usage.add(family);
        }
    })?;
    Ok(uses)
}

impl<'a> LimitUse<'a> {
    fn new(hit: &'a LimitHit) -> Self {
        Self {
            hit,
            total: Amount::default(),
            subagents: Amount::default(),
            unpriced_tokens: 0,
            by_session: BTreeMap::new(),
            by_spender: BTreeMap::new(),
            runs_cut_off: 0,
        }
    }

    fn add(&mut self, family: &SessionFamily) {
        let window = self.hit.window();
        for conversation in &family.conversations {
            let first = conversation.requests.partition_point(|priced| priced.request.ts < *window.start());
            for priced in
                conversation.requests[first..].iter().take_while(|priced| priced.request.ts <= *window.end())
            {
                let own_session = &family.sessions[conversation.session].id;
                let (session, spender) = match priced.payer {
                    Payer::Copy => continue,
                    Payer::Main => (own_session, MAIN),
                    Payer::Unclaimed => (own_session, UNCLAIMED),
                    Payer::Run(at) => (&family.runs[at].session_id, family.runs[at].subagent_type.as_str()),
                };
                let tokens = priced.request.tokens.total();
                let amount =
                    Amount { usd: priced.usd.clone().ok(), tokens, is_lower_bound: !priced.is_exact() };
                self.total.add(amount);
                self.by_session.entry(session.clone()).or_default().add(amount);
                self.by_spender.entry(spender.into()).or_default().add(amount);
                if matches!(priced.payer, Payer::Run(_)) {
                    self.subagents.add(amount);
                }
                if amount.usd.is_none() {
                    self.unpriced_tokens = self.unpriced_tokens.saturating_add(tokens);
                }
            }
        }
        // An agent that was continued has several runs, of which this limit ended the last that had begun.
        for agent in &self.hit.agents {
            let own = family.runs.iter().filter(|run| run.agent_id.as_ref() == Some(agent));
            let refused = own.filter(|run| run.ts <= self.hit.last_refusal).max_by_key(|run| run.ts);
            self.runs_cut_off += u64::from(refused.is_some_and(|run| run.is_cut_off()));
        }
    }

    pub fn unit(&self) -> Unit {
        Unit::fitting(self.unpriced_tokens, self.total.tokens)
    }

    /// By id, the one that spent most first.
    pub fn sessions(&self) -> Vec<(&str, Amount)> {
        self.largest_first(&self.by_session)
    }

    /// The agents and the main conversation, the one that spent most first.
    pub fn spenders(&self) -> Vec<(&str, Amount)> {
        self.largest_first(&self.by_spender)
    }

    fn largest_first<'m>(&self, amounts: &'m BTreeMap<String, Amount>) -> Vec<(&'m str, Amount)> {
        let mut all: Vec<_> = amounts.iter().map(|(name, amount)| (name.as_str(), *amount)).collect();
        let unit = self.unit();
        all.sort_by(|(_, a), (_, b)| unit.size(*b).total_cmp(&unit.size(*a)));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Actor;

    fn windows(refusals: &[(i64, LimitKind, Option<i64>)]) -> Vec<(i64, i64)> {
        let refusal = |&(hour, kind, reset): &(i64, LimitKind, Option<i64>)| LimitRefusal {
            ts: hour * HOUR,
            actor: Actor::Main,
            limit: Limit { kind, resets_at: reset.map(|hour| hour * HOUR) },
        };
        let hits = group(refusals.iter().map(refusal).collect());
        hits.iter().map(|hit| (hit.window().start() / HOUR, hit.window().end() / HOUR)).collect()
    }

    #[test]
    fn refusals_are_one_stop_until_the_reset() {
        use LimitKind::*;
        assert_eq!(
            windows(&[(13, FiveHour, Some(15)), (14, FiveHour, Some(15)), (16, FiveHour, Some(20))]),
            [(10, 13), (15, 16)]
        );
        assert_eq!(windows(&[(8, Other, None), (12, Other, None), (13, Other, None)]), [(3, 8), (8, 13)]);
        assert_eq!(
            windows(&[(200, FiveHour, None), (201, Weekly, Some(250)), (202, FiveHour, Some(203))]),
            [(198, 200), (82, 201)]
        );
    }

    #[test]
    fn a_refusal_from_a_later_window_is_a_stop_of_its_own() {
        let refusals = [(200, LimitKind::Weekly, None), (320, LimitKind::Weekly, Some(392))];
        assert_eq!(windows(&refusals), [(32, 200), (224, 320)]);
    }

    #[test]
    fn a_stop_with_a_distant_reset_hides_no_other() {
        use LimitKind::Other;
        let refusals =
            [(10, Other, Some(500)), (100, Other, None), (200, Other, Some(203)), (300, Other, Some(500))];
        assert_eq!(windows(&refusals), [(5, 10), (95, 100), (198, 200)]);
    }

    #[test]
    fn a_distant_reset_gives_no_negative_window() {
        assert_eq!(windows(&[(10, LimitKind::Other, Some(500))]), [(5, 10)]);
    }
}
