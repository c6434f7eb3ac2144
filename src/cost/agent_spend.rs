//! What one agent's runs cost, what they would have cost on a cheaper model, and which of them stand out.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::totals::{Amount, RunBill, UNKNOWN, entry};
use crate::config::families::{Families, Family};
use crate::config::prices::{self, Prices};
use crate::history::parts::Parts;
use crate::history::run_cost::{RunCost, Split, tokens_of};
use crate::history::tally::Tally;
use crate::model::Tokens;
use crate::model::invocation::Invocation;
use crate::sys::clock;
use crate::tune::WORTH_READING_USD;

/// An outlier costs this many times its agent's median.
const OUTLIER_FACTOR: f64 = 4.0;
const FEWEST_RUNS_FOR_A_MEDIAN: usize = 4;
const MOST_OUTLIERS_AN_AGENT: usize = 20;

/// One agent's runs on one day.
#[derive(Clone, Copy, Default)]
pub struct AgentDay {
    pub calls: u64,
    pub amount: Amount,
}

#[derive(Default)]
pub struct AgentSpend {
    pub tally: Tally,
    pub tokens: Tokens,
    pub split: Split,
    pub parts: Parts,
    /// By [`clock::local_day`].
    pub by_day: BTreeMap<i64, AgentDay>,
    /// Of each priced run.
    costs: Vec<f64>,
    /// The most expensive first.
    most_expensive: Vec<Invocation>,
    by_model: HashMap<String, f64>,
    /// The priced runs' tokens on the newest model of each family.
    on_family: HashMap<String, f64>,
}

pub struct Alternative {
    pub family: Family,
    pub usd: f64,
    pub usd_per_run: f64,
}

pub struct Outlier<'a> {
    pub run: &'a Invocation,
    pub usd: f64,
    pub median_usd: f64,
}

impl AgentSpend {
    pub(super) fn add_run(&mut self, run: &Invocation, bill: &RunBill<'_>) {
        self.tally.add(&bill.stats);
        self.tokens = [self.tokens, tokens_of(run)].into_iter().sum();
        self.parts.add(&bill.parts, 1.0);
        self.costs.extend(bill.stats.cost_usd);
        if run.cost_usd.is_none() {
            // A request of it has no price. What the others cost, if anything, is not split by kind of token.
            self.split.other += bill.stats.cost_usd.unwrap_or(0.0);
        }
        let day = self.by_day.entry(clock::local_day(run.ts)).or_default();
        day.calls += 1;
        day.amount.add(Amount {
            usd: bill.stats.cost_usd,
            tokens: bill.stats.tokens.unwrap_or(0),
            is_lower_bound: false,
        });
    }

    /// Adds a run's cost by kind of token and on other models, and keeps the run if it may stand out.
    pub(super) fn add_details(
        &mut self,
        run: &Invocation,
        cost: &RunCost,
        families: &Families,
        prices: &Prices,
    ) {
        self.split.add(cost.split(prices), 1.0);
        *entry(&mut self.by_model, run.model.as_deref().unwrap_or(UNKNOWN)) += cost.usd;
        // The most expensive family is nobody's cheaper alternative.
        for family in families.all().iter().skip(1) {
            *entry(&mut self.on_family, &family.name) += cost.on(&family.newest, prices).unwrap_or(cost.usd);
        }
        let place = self.most_expensive.partition_point(|other| other.cost_usd >= run.cost_usd);
        if place < MOST_OUTLIERS_AN_AGENT {
            self.most_expensive.insert(place, run.clone());
            self.most_expensive.truncate(MOST_OUTLIERS_AN_AGENT);
        }
    }

    /// Over the runs that have a price.
    pub fn cost_per_run_usd(&self) -> Option<f64> {
        Some(prices::round(self.tally.cost_usd()? / self.costs.len() as f64))
    }

    /// Over the runs that have a transcript.
    pub fn tokens_per_run(&self) -> u64 {
        self.tokens.total() / self.tally.calls.saturating_sub(self.tally.without_transcript).max(1)
    }

    pub fn median_usd(&self) -> Option<f64> {
        prices::median(&self.costs)
    }

    /// The model that most of its money went to.
    pub fn model(&self) -> Option<&str> {
        self.by_model
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0)))
            .map(|(model, _)| model.as_str())
    }

    /// Its tokens on each family that is cheaper than its own, the most expensive first.
    pub fn alternatives(&self, families: &Families) -> Vec<Alternative> {
        let current = self.model().and_then(|model| families.family_of(model));
        let mut all = Vec::new();
        for family in families.all() {
            let Some(&usd) = self.on_family.get(&family.name) else { continue };
            if current.is_none_or(|current| family.is_cheaper_than(current))
                && Some(usd) < self.tally.cost_usd()
            {
                all.push(Alternative {
                    family: family.clone(),
                    usd: prices::round(usd),
                    usd_per_run: usd / self.costs.len() as f64,
                });
            }
        }
        all
    }

    pub(super) fn outliers(&self) -> Vec<Outlier<'_>> {
        let mut all = Vec::new();
        let Some(median_usd) = self.median_usd() else { return all };
        if self.costs.len() < FEWEST_RUNS_FOR_A_MEDIAN {
            return all;
        }
        for run in &self.most_expensive {
            let usd = run.cost_usd.unwrap_or(0.0);
            if usd >= OUTLIER_FACTOR * median_usd && usd - median_usd >= WORTH_READING_USD {
                all.push(Outlier { run, usd, median_usd });
            }
        }
        all
    }
}
