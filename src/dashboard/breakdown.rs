//! The dashboard's periods, each agent's share of them, and which agents work together.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::cost::agent_spend::AgentDay;
use crate::cost::spend::Spend;
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;
use crate::sys::{clock, stable_hash};

/// More days than this are drawn several to a bar.
const MOST_PERIODS: i64 = 92;
/// Pairs grow with the square of this.
const MOST_AGENTS_A_SESSION: usize = 40;

pub struct Breakdown {
    pub from: Millis,
    first_day: i64,
    days: i64,
    pub days_a_period: i64,
    pub periods: usize,
    /// Each agent's amounts in each period.
    pub by_agent: BTreeMap<String, Vec<AgentDay>>,
    names: Vec<String>,
    numbers: HashMap<String, u32>,
    /// Sessions and calls are known by their hashes, and agents by their numbers.
    agents_by_session: HashMap<u64, BTreeSet<u32>>,
    agent_of_call: HashMap<u64, u32>,
    nested: Vec<(u64, u32)>,
}

/// Two agents, and how often.
pub type Pair<'a> = (&'a str, &'a str, u64);

impl Breakdown {
    pub fn new(from: Millis, now: Millis) -> Self {
        let first_day = clock::local_day(from);
        let days = clock::local_day(now) - first_day + 1;
        let days_a_period = if days <= MOST_PERIODS { 1 } else { 7 * ((days - 1) / (7 * MOST_PERIODS) + 1) };
        Self {
            from,
            first_day,
            days,
            days_a_period,
            periods: ((days - 1) / days_a_period + 1) as usize,
            by_agent: BTreeMap::new(),
            names: Vec::new(),
            numbers: HashMap::default(),
            agents_by_session: HashMap::default(),
            agent_of_call: HashMap::default(),
            nested: Vec::new(),
        }
    }

    /// Puts each agent's days of the bill into the periods. `rename` may hide a name.
    pub fn add_bill(&mut self, spend: &Spend<'_>, mut rename: impl FnMut(&mut String)) {
        for (name, agent) in spend.agents() {
            let mut periods = vec![AgentDay::default(); self.periods];
            for (day, runs) in &agent.by_day {
                let period = &mut periods[self.period_of(*day)];
                period.calls += runs.calls;
                period.amount.add(runs.amount);
            }
            let mut name = name.to_owned();
            rename(&mut name);
            self.by_agent.insert(name, periods);
        }
    }

    /// `day` is a [`clock::local_day`].
    pub fn period_of(&self, day: i64) -> usize {
        ((day - self.first_day) / self.days_a_period).clamp(0, self.periods as i64 - 1) as usize
    }

    /// Notes which session a run was in, and which agent called it. `name` is how its own agent is shown.
    pub fn add_run(&mut self, run: &Invocation, name: &str) {
        if run.ts < self.from {
            return;
        }
        if !self.numbers.contains_key(name) {
            self.numbers.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
        }
        let agent = self.numbers[name];
        let session = stable_hash(&run.session_id);
        let agents = self.agents_by_session.entry(session).or_default();
        if agents.len() < MOST_AGENTS_A_SESSION {
            agents.insert(agent);
        }
        self.agent_of_call.insert(session ^ stable_hash(&run.tool_use_id), agent);
        self.nested
            .extend(run.parent_tool_use_id.as_ref().map(|parent| (session ^ stable_hash(parent), agent)));
    }

    /// The first day of a period.
    pub fn date(&self, period: usize) -> String {
        clock::date_of_day(self.first_day + period as i64 * self.days_a_period)
    }

    /// Every date, with its period.
    pub fn dates(&self) -> impl Iterator<Item = (usize, String)> {
        (0..self.days)
            .map(|day| ((day / self.days_a_period) as usize, clock::date_of_day(self.first_day + day)))
    }

    /// Today, which may be in the middle of the last period.
    pub fn last_date(&self) -> String {
        clock::date_of_day(self.first_day + self.days - 1)
    }

    /// Agents that ran in the same session, with the number of sessions.
    pub fn used_together(&self) -> Vec<Pair<'_>> {
        self.ranked(
            self.agents_by_session
                .values()
                .flat_map(|agents| agents.iter().flat_map(|a| agents.range(a + 1..).map(|b| (*a, *b)))),
        )
    }

    /// Callers and callees, with the number of calls.
    pub fn calls_between(&self) -> Vec<Pair<'_>> {
        self.ranked(
            self.nested
                .iter()
                .filter_map(|(parent, callee)| Some((*self.agent_of_call.get(parent)?, *callee))),
        )
    }

    fn ranked(&self, pairs: impl Iterator<Item = (u32, u32)>) -> Vec<Pair<'_>> {
        let mut counts: HashMap<(u32, u32), u64> = HashMap::default();
        pairs.for_each(|pair| *counts.entry(pair).or_default() += 1);
        let mut ranked: Vec<Pair> = counts
            .into_iter()
            .map(|((a, b), count)| (&*self.names[a as usize], &*self.names[b as usize], count))
            .collect();
        ranked.sort_by_key(|(a, b, count)| (std::cmp::Reverse(*count), *a, *b));
        ranked
    }
}
