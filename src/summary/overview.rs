//! The summary's numbers: calls per agent, and the agents with none.

use std::cmp::Reverse;
use std::path::Path;

use foldhash::HashMap;

use crate::history::tally::{RunStats, Tally};
use crate::inventory::Definition;
use crate::sys::clock::{Millis, Window};

pub struct Overview<'a> {
    pub window: Window,
    pub total: Tally,
    /// The most called first.
    pub agents: Vec<(String, Tally)>,
    pub unused: Vec<&'a Definition>,
    /// Where history starts, if that is inside the window.
    pub history_starts: Option<Millis>,
    /// The title of the column that the agents are in the order of.
    pub sorted_by: &'static str,
}

/// Narrows the table. The 0-call list always counts every call, or it would name agents in use.
#[derive(Default)]
pub struct Narrowing<'a> {
    pub project: Option<&'a Path>,
    pub origin: Option<&'a str>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sort {
    Calls,
    Errors,
    Duration,
    Tokens,
    Cost,
    Last,
    Name,
}

/// The runs of one window, as they are added up.
#[derive(Default)]
pub struct RunTotals {
    pub all: Tally,
    pub by_agent: HashMap<String, Tally>,
}

impl RunTotals {
    pub fn add(&mut self, run: &RunStats<'_>) {
        self.all.add(run);
        match self.by_agent.get_mut(run.agent) {
            Some(tally) => tally.add(run),
            None => self.by_agent.entry(run.agent.into()).or_default().add(run),
        }
    }
}

impl<'a> Overview<'a> {
    pub fn new(
        window: Window,
        totals: RunTotals,
        mut unused: Vec<&'a Definition>,
        history_starts: Option<Millis>,
    ) -> Self {
        let mut agents: Vec<(String, Tally)> = totals.by_agent.into_iter().collect();
        agents.sort_by_cached_key(|(name, tally)| (Reverse(tally.calls), name.clone()));
        unused.dedup_by(|a, b| a.is_duplicate_of(b));
        Self { window, total: totals.all, agents, unused, history_starts, sorted_by: "calls" }
    }

    pub fn sort(&mut self, sort: Sort) {
        self.sorted_by = match sort {
            Sort::Duration => "median",
            Sort::Tokens => "tokens",
            Sort::Cost => "cost",
            _ => "calls",
        };
        let agents = &mut self.agents;
        match sort {
            Sort::Calls => agents.sort_by_key(|(_, tally)| Reverse(tally.calls)),
            Sort::Errors => agents.sort_by_key(|(_, tally)| Reverse((tally.own_failures(), tally.cut_off))),
            Sort::Duration => agents.sort_by_cached_key(|(_, tally)| Reverse(tally.median_ms())),
            Sort::Tokens => agents.sort_by_key(|(_, tally)| Reverse(tally.tokens)),
            Sort::Cost => {
                agents.sort_by_key(|(_, tally)| Reverse(tally.cost_usd().map(|usd| (usd * 1e9) as u64)))
            }
            Sort::Last => agents.sort_by_key(|(_, tally)| Reverse(tally.last_used)),
            Sort::Name => agents.sort_by_cached_key(|(name, _)| name.to_lowercase()),
        }
    }

    pub fn idle_context_tokens(&self) -> u64 {
        self.unused.iter().map(|definition| definition.context_tokens).sum()
    }
}
