//! Where the money goes: whole sessions, each agent, and the runs that stand out.

use std::collections::{BTreeMap, BTreeSet};

use super::run_cost::{RunCost, Split, tokens_of};
use crate::config::families::{Families, Family};
use crate::config::prices;
use crate::config::prices::Prices;
use crate::history::tally::{RunStats, Tally};
use crate::model::Tokens;
use crate::model::invocation::Invocation;

/// A smaller sum is not worth a line of anyone's attention.
pub const WORTH_READING_USD: f64 = 0.25;
/// An outlier costs this many times its agent's median.
const OUTLIER_FACTOR: f64 = 4.0;
const FEWEST_RUNS_FOR_A_MEDIAN: usize = 4;
const MOST_OUTLIERS_AN_AGENT: usize = 20;
pub const UNKNOWN: &str = "(unknown)";

/// Something that a session's own agent spent.
pub struct OwnCost<'a> {
    pub project: Option<&'a str>,
    pub model: Option<&'a str>,
    pub amount: OwnAmount<'a>,
}

#[derive(Clone, Copy)]
pub enum OwnAmount<'a> {
    Exact(f64),
    AtLeast(f64),
    Unpriced(&'a str),
    /// A whole session whose requests were never recorded.
    Unrecorded,
}

/// What sessions cost: their own agents, and their subagents.
#[derive(Clone, Default)]
pub struct Totals {
    own_usd: Option<f64>,
    pub subagents: Tally,
    pub partly_counted_requests: u64,
    pub unpriced_requests: u64,
    pub unpriced_models: BTreeSet<String>,
    /// Sessions of which only the subagents' cost is known.
    pub unrecorded_sessions: u64,
}

#[derive(Default)]
pub struct AgentSpend {
    pub tally: Tally,
    pub tokens: Tokens,
    pub split: Split,
    /// Of each priced run.
    costs: Vec<f64>,
    /// The most expensive first.
    most_expensive: Vec<Invocation>,
    by_model: BTreeMap<String, f64>,
    /// The priced runs' tokens on the newest model of each family.
    on_family: BTreeMap<String, f64>,
}

pub struct Alternative {
    pub family: Family,
    pub usd: f64,
}

pub struct Outlier<'a> {
    pub run: &'a Invocation,
    pub usd: f64,
    pub median_usd: f64,
}

pub struct Spend<'a> {
    prices: &'a Prices,
    pub families: Families,
    pub totals: Totals,
    pub by_agent: BTreeMap<String, AgentSpend>,
    pub by_model: BTreeMap<String, Totals>,
    pub by_project: BTreeMap<String, Totals>,
}

impl Totals {
    pub fn add_own(&mut self, amount: OwnAmount<'_>) {
        match amount {
            OwnAmount::Exact(usd) => *self.own_usd.get_or_insert(0.0) += usd,
            OwnAmount::AtLeast(usd) => {
                *self.own_usd.get_or_insert(0.0) += usd;
                self.partly_counted_requests += 1;
            }
            OwnAmount::Unpriced(model) => {
                self.unpriced_requests += 1;
                self.unpriced_models.insert(if model.is_empty() { "(unnamed)" } else { model }.into());
            }
            OwnAmount::Unrecorded => self.unrecorded_sessions += 1,
        }
    }

    /// `None` where something was spent and none of it has a price.
    pub fn total_usd(&self) -> Option<f64> {
        if self.own_usd.is_none() && self.subagents.cost_usd().is_none() && !self.is_complete() {
            return None;
        }
        Some(prices::round(self.own_usd.unwrap_or(0.0) + self.subagents.cost_usd().unwrap_or(0.0)))
    }

    pub fn subagents_usd(&self) -> Option<f64> {
        self.subagents.cost_usd().or(self.subagents.is_complete().then_some(0.0))
    }

    /// Whether the total leaves nothing out.
    pub fn is_complete(&self) -> bool {
        self.subagents.is_complete()
            && self.partly_counted_requests + self.unpriced_requests + self.unrecorded_sessions == 0
    }
}

impl AgentSpend {
    fn add(&mut self, run: &Invocation, cost: Option<&RunCost<'_>>, families: &Families, prices: &Prices) {
        self.tally.add(&run.into());
        self.tokens = [self.tokens, tokens_of(run)].into_iter().sum();
        let Some(cost) = cost else { return };
        self.costs.push(cost.usd);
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

    pub fn median_usd(&self) -> Option<f64> {
        let mut costs = self.costs.clone();
        costs.sort_by(f64::total_cmp);
        let lower = costs.get(costs.len().checked_sub(1)? / 2)?;
        Some(prices::round(lower.midpoint(costs[costs.len() / 2])))
    }

    /// The model that most of its money went to.
    pub fn model(&self) -> Option<&str> {
        self.by_model.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(model, _)| model.as_str())
    }

    /// Its tokens on each family that is cheaper than its own, the most expensive first.
    pub fn alternatives(&self, families: &Families) -> Vec<Alternative> {
        let current = self.model().and_then(|model| families.of(model));
        let mut all = Vec::new();
        for family in families.all() {
            let Some(&usd) = self.on_family.get(&family.name) else { continue };
            if current.is_none_or(|current| family.is_cheaper_than(current))
                && Some(usd) < self.tally.cost_usd()
            {
                all.push(Alternative { family: family.clone(), usd: prices::round(usd) });
            }
        }
        all
    }

    fn outliers(&self) -> Vec<Outlier<'_>> {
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

impl<'a> Spend<'a> {
    pub fn new(prices: &'a Prices) -> Self {
        Self {
            prices,
            families: Families::new(prices),
            totals: Totals::default(),
            by_agent: BTreeMap::new(),
            by_model: BTreeMap::new(),
            by_project: BTreeMap::new(),
        }
    }

    pub fn add_own(&mut self, cost: &OwnCost<'_>) {
        self.totals.add_own(cost.amount);
        entry(&mut self.by_model, cost.model.unwrap_or(UNKNOWN)).add_own(cost.amount);
        entry(&mut self.by_project, cost.project.unwrap_or(UNKNOWN)).add_own(cost.amount);
    }

    pub fn add_run(&mut self, run: &Invocation, cost: Option<&RunCost<'_>>) {
        let stats = RunStats::from(run);
        self.totals.subagents.add(&stats);
        if run.did_work() {
            entry(&mut self.by_model, run.model.as_deref().unwrap_or(UNKNOWN)).subagents.add(&stats);
        }
        entry(&mut self.by_project, stats.project.or(stats.cwd).unwrap_or(UNKNOWN)).subagents.add(&stats);
        entry(&mut self.by_agent, &run.subagent_type).add(run, cost, &self.families, self.prices);
    }

    /// The most expensive first.
    pub fn agents(&self) -> Vec<(&str, &AgentSpend)> {
        most_expensive_first(&self.by_agent, |agent| agent.tally.cost_usd())
    }

    pub fn models(&self) -> Vec<(&str, &Totals)> {
        most_expensive_first(&self.by_model, Totals::total_usd)
    }

    pub fn projects(&self) -> Vec<(&str, &Totals)> {
        most_expensive_first(&self.by_project, Totals::total_usd)
    }

    pub fn outliers(&self) -> Vec<Outlier<'_>> {
        let mut all: Vec<Outlier<'_>> = self.by_agent.values().flat_map(AgentSpend::outliers).collect();
        all.sort_by(|a, b| b.usd.total_cmp(&a.usd));
        all
    }
}

fn most_expensive_first<T>(all: &BTreeMap<String, T>, usd: impl Fn(&T) -> Option<f64>) -> Vec<(&str, &T)> {
    let mut all: Vec<(&str, &T)> = all.iter().map(|(name, value)| (name.as_str(), value)).collect();
    all.sort_by(|a, b| usd(b.1).unwrap_or(-1.0).total_cmp(&usd(a.1).unwrap_or(-1.0)));
    all
}

/// Allocates a key only the first time.
fn entry<'m, T: Default>(map: &'m mut BTreeMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("just inserted")
}
