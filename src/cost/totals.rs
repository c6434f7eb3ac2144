//! One row of a bill: what some sessions cost, and what that sum leaves out.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::config::prices;
use crate::history::parts::Parts;
use crate::history::requests::PricedRequest;
use crate::history::run_cost::tokens_of;
use crate::history::tally::{RunStats, Tally};
use crate::model::Tokens;
use crate::model::invocation::Invocation;
use crate::output::units;

/// What pays for the requests that belong to no run.
pub const MAIN: &str = "(main conversation)";
pub const UNCLAIMED: &str = "(Claude Code's own helpers)";
pub const UNKNOWN: &str = "(unknown)";

/// Some requests outside any run, of one session, day and model.
#[derive(Default)]
pub struct OwnCost<'a> {
    pub model: Option<&'a str>,
    /// They are of an agent file that no call explains, and not of the main conversation.
    pub is_unclaimed: bool,
    /// Their total is the cost. `None` where none of them has a price.
    pub parts: Option<Parts>,
    pub tokens: Tokens,
    pub gaps: Gaps,
}

/// What one run adds to a bill.
pub struct RunBill<'a> {
    /// Its cost is that of the requests that have a price.
    pub stats: RunStats<'a>,
    pub parts: Parts,
    pub unpriced_tokens: u64,
}

/// What a sum leaves out, besides what [`Tally`] says of runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub partly_counted_requests: u64,
    pub unpriced_requests: u64,
    /// Those of runs too.
    pub unpriced_tokens: u64,
    /// Those of runs too.
    pub unpriced_models: BTreeSet<String>,
    /// Sessions of which only the subagents' cost is known.
    pub unrecorded_sessions: u64,
    /// Sessions in which Claude Code counted more than the transcripts hold.
    pub undercounted_sessions: u64,
    /// Compactions whose own request is in no transcript.
    pub unpaid_compactions: u64,
}

/// What sessions cost: their main conversations, and their subagents.
#[derive(Clone, Default)]
pub struct Totals {
    pub main: Amount,
    /// Of agent files that no call explains, which are mostly Claude Code's own helpers.
    pub unclaimed: Amount,
    pub subagents: Tally,
    pub tokens: Tokens,
    pub parts: Parts,
    pub gaps: Gaps,
}

/// A sum in dollars, and in tokens for when that is all that is known.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    /// `None` where none of it has a price.
    pub usd: Option<f64>,
    pub tokens: u64,
    /// Whether `usd` leaves something out.
    pub is_lower_bound: bool,
}

/// What a screen counts in.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Dollars,
    Tokens,
}

impl OwnCost<'_> {
    pub fn of_request(priced: &PricedRequest, parts: Parts) -> Self {
        let mut cost = Self {
            parts: priced.usd.is_ok().then_some(parts),
            tokens: priced.request.tokens,
            ..Self::default()
        };
        cost.gaps.add_request(priced);
        cost
    }
}

impl Gaps {
    pub fn add_request(&mut self, priced: &PricedRequest) {
        self.partly_counted_requests += u64::from(!priced.request.is_fully_known());
        if let Err(model) = &priced.usd {
            self.unpriced_requests += 1;
            self.unpriced_tokens = self.unpriced_tokens.saturating_add(priced.request.tokens.total());
            self.unpriced_models.insert(prices::name_to_show(model).into());
        }
    }

    fn add(&mut self, other: &Self) {
        self.partly_counted_requests += other.partly_counted_requests;
        self.unpriced_requests += other.unpriced_requests;
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
        self.unpriced_models.extend(other.unpriced_models.iter().cloned());
        self.unrecorded_sessions += other.unrecorded_sessions;
        self.undercounted_sessions += other.undercounted_sessions;
        self.unpaid_compactions += other.unpaid_compactions;
    }

    /// Whether Claude Code made requests that it did not record, or recorded only in part.
    pub fn has_unrecorded_requests(&self) -> bool {
        self.partly_counted_requests
            + self.unrecorded_sessions
            + self.undercounted_sessions
            + self.unpaid_compactions
            > 0
    }

    fn is_empty(&self) -> bool {
        self.unpriced_requests == 0 && !self.has_unrecorded_requests()
    }
}

impl Totals {
    pub fn add_own(&mut self, cost: &OwnCost<'_>) {
        let usd = cost.parts.as_ref().map(Parts::total);
        let amount = Amount { usd, tokens: cost.tokens.total(), is_lower_bound: !cost.gaps.is_empty() };
        if cost.is_unclaimed { &mut self.unclaimed } else { &mut self.main }.add(amount);
        if let Some(parts) = &cost.parts {
            self.parts.add(parts, 1.0);
        }
        self.tokens = [self.tokens, cost.tokens].into_iter().sum();
        self.gaps.add(&cost.gaps);
    }

    pub fn add_run(&mut self, run: &Invocation, bill: &RunBill<'_>) {
        self.subagents.add(&bill.stats);
        self.parts.add(&bill.parts, 1.0);
        self.tokens = [self.tokens, tokens_of(run)].into_iter().sum();
        self.gaps.unpriced_tokens = self.gaps.unpriced_tokens.saturating_add(bill.unpriced_tokens);
        self.gaps.unpriced_models.extend(run.unpriced_models.iter().cloned());
    }

    /// `None` where something was spent and none of it has a price.
    pub fn total_usd(&self) -> Option<f64> {
        let known = [self.main.usd, self.unclaimed.usd, self.subagents.cost_usd()].into_iter().flatten();
        known.reduce(|sum, usd| sum + usd).map(prices::round).or(self.is_complete().then_some(0.0))
    }

    pub fn subagents_usd(&self) -> Option<f64> {
        self.subagents.cost_usd().or(self.subagents.is_complete().then_some(0.0))
    }

    pub fn amount(&self) -> Amount {
        Amount { usd: self.total_usd(), tokens: self.tokens.total(), is_lower_bound: !self.is_complete() }
    }

    /// Whether the total leaves nothing out.
    pub fn is_complete(&self) -> bool {
        self.subagents.is_complete() && self.gaps.is_empty()
    }

    /// Whether the subagents' sum is too uncertain to give as a share.
    pub fn are_most_runs_unknown(&self, unit: Unit) -> bool {
        let unpriced = if unit == Unit::Dollars { self.subagents.unpriced } else { 0 };
        2 * (self.subagents.without_transcript + unpriced) > self.subagents.calls
    }

    pub fn unit(&self) -> Unit {
        Unit::fitting(self.gaps.unpriced_tokens, self.tokens.total())
    }
}

impl Amount {
    pub fn add(&mut self, other: Self) {
        self.usd = self.usd.into_iter().chain(other.usd).reduce(|sum, usd| sum + usd);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.is_lower_bound |= other.is_lower_bound;
    }

    pub fn is_nothing(self) -> bool {
        self.usd.is_none() && self.tokens == 0
    }
}

impl From<&Tally> for Amount {
    fn from(runs: &Tally) -> Self {
        Self { usd: runs.cost_usd(), tokens: runs.tokens.unwrap_or(0), is_lower_bound: !runs.is_complete() }
    }
}

impl Unit {
    /// Dollars would mislead where most of the tokens have no price.
    pub fn fitting(unpriced_tokens: u64, tokens: u64) -> Self {
        if unpriced_tokens > tokens / 2 { Self::Tokens } else { Self::Dollars }
    }

    /// The title of a column.
    pub fn title(self) -> &'static str {
        if self == Self::Dollars { "cost" } else { "tokens" }
    }

    /// For shares and for sorting.
    pub fn size(self, amount: Amount) -> f64 {
        if self == Self::Dollars { amount.usd.unwrap_or(0.0) } else { amount.tokens as f64 }
    }

    /// For a table: "$1.20", "$1.20+" where it leaves something out, or "3.0M".
    pub fn cell(self, amount: Amount) -> String {
        match (self, amount.usd) {
            (Self::Dollars, Some(usd)) => units::cost(usd, amount.is_lower_bound),
            (Self::Dollars, None) => units::UNKNOWN.into(),
            (Self::Tokens, _) => units::count(Some(amount.tokens)),
        }
    }

    /// For a sentence: "$1.20" or "3.0M tokens".
    pub fn words(self, amount: Amount) -> String {
        self.cell(amount) + if self == Self::Tokens { " tokens" } else { "" }
    }

    pub fn share(self, part: Amount, whole: Amount) -> String {
        if self == Self::Dollars && part.usd.is_none() {
            return units::UNKNOWN.into();
        }
        units::share(self.size(part), self.size(whole))
    }

    /// What sessions did with it.
    pub fn verb(self) -> &'static str {
        if self == Self::Dollars { "cost" } else { "used" }
    }
}

/// A table's row. It allocates the key only the first time.
pub(super) fn entry<'m, T: Default>(map: &'m mut HashMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("just inserted")
}
