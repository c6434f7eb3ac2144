//! Where the money goes: whole sessions, each agent, and the runs that stand out.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::charges::Stretch;
use crate::config::families::{Families, Family};
use crate::config::prices;
use crate::config::prices::Prices;
use crate::history::parts::{Parts, RebuildCause};
use crate::history::run_cost::{RunCost, Split, tokens_of};
use crate::history::store::spend::BilledSession;
use crate::history::tally::{RunStats, Tally};
use crate::model::Tokens;
use crate::model::invocation::Invocation;
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::tune::WORTH_READING_USD;

/// An outlier costs this many times its agent's median.
const OUTLIER_FACTOR: f64 = 4.0;
const FEWEST_RUNS_FOR_A_MEDIAN: usize = 4;
const MOST_OUTLIERS_AN_AGENT: usize = 20;
pub const UNKNOWN: &str = "(unknown)";

pub const MAIN: &str = "(main conversation)";
pub const UNCLAIMED: &str = "(agents that no call explains)";

/// Some requests outside any run, of one session, day and model.
#[derive(Default)]
pub struct OwnCost<'a> {
    pub ts: Millis,
    pub session: &'a str,
    pub project: Option<&'a str>,
    pub model: Option<&'a str>,
    /// They are of an agent file that no call explains, and not of the main conversation.
    pub is_unclaimed: bool,
    /// Their total is the cost. `None` where none of them has a price.
    pub parts: Option<Parts>,
    pub gaps: Gaps,
}

/// What a sum leaves out, besides what [`Tally`] says of runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub partly_counted_requests: u64,
    pub unpriced_requests: u64,
    pub unpriced_models: BTreeSet<String>,
    /// Sessions of which only the subagents' cost is known.
    pub unrecorded_sessions: u64,
    /// Sessions in which Claude Code counted more than the transcripts hold.
    pub undercounted_sessions: u64,
}

/// What sessions cost: their main conversations, and their subagents.
#[derive(Clone, Default)]
pub struct Totals {
    pub main_usd: Option<f64>,
    pub unclaimed_usd: Option<f64>,
    pub subagents: Tally,
    pub parts: Parts,
    pub gaps: Gaps,
}

#[derive(Clone, Copy, Default)]
pub struct Rebuilds {
    pub count: u64,
    pub usd: f64,
}

#[derive(Default)]
pub struct AgentSpend {
    pub tally: Tally,
    pub tokens: Tokens,
    pub split: Split,
    pub parts: Parts,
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
    pub by_agent: HashMap<String, AgentSpend>,
    /// By plain id, with the spellings that were seen.
    by_model: HashMap<String, (BTreeSet<String>, Totals)>,
    /// The plain id of each spelling.
    plain_ids: HashMap<String, String>,
    by_project: HashMap<String, Totals>,
    /// By [`clock::local_day`].
    by_day: HashMap<i64, Totals>,
    /// With its project.
    by_session: HashMap<String, (Option<String>, Box<Totals>)>,
    /// Runs alone, by the skill or command that started them.
    by_skill: BTreeMap<Option<String>, Totals>,
    pub by_tool: HashMap<String, f64>,
    pub rebuilds: BTreeMap<RebuildCause, Rebuilds>,
}

impl<'a> OwnCost<'a> {
    /// Nothing, so far.
    pub fn of(session: &'a BilledSession, ts: Millis) -> Self {
        Self { ts, session: &session.id, project: session.project.as_deref(), ..Self::default() }
    }
}

impl Totals {
    fn add_own(&mut self, cost: &OwnCost<'_>) {
        if let Some(parts) = &cost.parts {
            let sum = if cost.is_unclaimed { &mut self.unclaimed_usd } else { &mut self.main_usd };
            *sum.get_or_insert(0.0) += parts.total();
            self.parts.add(parts, 1.0);
        }
        self.gaps.partly_counted_requests += cost.gaps.partly_counted_requests;
        self.gaps.unpriced_requests += cost.gaps.unpriced_requests;
        self.gaps.unpriced_models.extend(cost.gaps.unpriced_models.iter().cloned());
        self.gaps.unrecorded_sessions += cost.gaps.unrecorded_sessions;
        self.gaps.undercounted_sessions += cost.gaps.undercounted_sessions;
    }

    fn add_run(&mut self, run: &RunStats<'_>, parts: &Parts) {
        self.subagents.add(run);
        self.parts.add(parts, 1.0);
    }

    /// `None` where something was spent and none of it has a price.
    pub fn total_usd(&self) -> Option<f64> {
        let known = [self.main_usd, self.unclaimed_usd, self.subagents.cost_usd()].into_iter().flatten();
        known.reduce(|sum, usd| sum + usd).map(prices::round).or(self.is_complete().then_some(0.0))
    }

    pub fn subagents_usd(&self) -> Option<f64> {
        self.subagents.cost_usd().or(self.subagents.is_complete().then_some(0.0))
    }

    /// Whether the total leaves nothing out.
    pub fn is_complete(&self) -> bool {
        let gaps = &self.gaps;
        self.subagents.is_complete()
            && gaps.partly_counted_requests
                + gaps.unpriced_requests
                + gaps.unrecorded_sessions
                + gaps.undercounted_sessions
                == 0
    }

    /// Whether the subagents' sum is too uncertain to give as a share.
    pub fn are_most_runs_unknown(&self) -> bool {
        2 * (self.subagents.without_transcript + self.subagents.unpriced) > self.subagents.calls
    }
}

impl AgentSpend {
    fn add(&mut self, run: &Invocation, cost: Option<&RunCost>, families: &Families, prices: &Prices) {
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
            by_agent: HashMap::default(),
            by_model: HashMap::default(),
            by_project: HashMap::default(),
            by_day: HashMap::default(),
            by_session: HashMap::default(),
            plain_ids: HashMap::default(),
            by_skill: BTreeMap::new(),
            by_tool: HashMap::default(),
            rebuilds: BTreeMap::new(),
        }
    }

    pub fn add_own(&mut self, cost: &OwnCost<'_>) {
        self.totals.add_own(cost);
        if cost.gaps.undercounted_sessions == 0 {
            self.model_totals(cost.model).add_own(cost);
        }
        entry(&mut self.by_project, cost.project.unwrap_or(UNKNOWN)).add_own(cost);
        self.by_day.entry(clock::local_day(cost.ts)).or_default().add_own(cost);
        self.session_totals(cost.session, cost.project).add_own(cost);
    }

    fn model_totals(&mut self, model: Option<&str>) -> &mut Totals {
        let model = model.unwrap_or(UNKNOWN);
        if !self.plain_ids.contains_key(model) {
            self.plain_ids.insert(model.into(), prices::plain_id(model));
            entry(&mut self.by_model, &self.plain_ids[model]).0.insert(model.into());
        }
        &mut entry(&mut self.by_model, &self.plain_ids[model]).1
    }

    fn session_totals(&mut self, session: &str, project: Option<&str>) -> &mut Totals {
        let (known, totals) = entry(&mut self.by_session, session);
        *known = known.take().or_else(|| project.map(Into::into));
        totals
    }

    /// Its parts are added with those of its run or its [`OwnCost`].
    pub fn add_tools_and_rebuilds(&mut self, stretch: &Stretch, factor: f64) {
        for (tool, usd) in &stretch.tools {
            *entry(&mut self.by_tool, tool) += usd * factor;
        }
        for (cause, usd) in &stretch.rebuilds {
            let rebuilds = self.rebuilds.entry(*cause).or_default();
            rebuilds.count += 1;
            rebuilds.usd += usd * factor;
        }
    }

    /// The total of `parts` must be the run's cost.
    pub fn add_run(&mut self, run: &Invocation, cost: Option<&RunCost>, parts: &Parts) {
        let stats = RunStats::from(run);
        let project = stats.project.or(stats.cwd);
        self.totals.add_run(&stats, parts);
        if run.did_work() {
            self.model_totals(run.model.as_deref()).add_run(&stats, parts);
        }
        entry(&mut self.by_project, project.unwrap_or(UNKNOWN)).add_run(&stats, parts);
        self.by_day.entry(clock::local_day(run.ts)).or_default().add_run(&stats, parts);
        self.session_totals(&run.session_id, project).add_run(&stats, parts);
        self.by_skill.entry(run.skill.clone()).or_default().add_run(&stats, parts);
        let agent = entry(&mut self.by_agent, &run.subagent_type);
        agent.add(run, cost, &self.families, self.prices);
        agent.parts.add(parts, 1.0);
    }

    /// The most expensive first.
    pub fn agents(&self) -> Vec<(&str, &AgentSpend)> {
        most_expensive_first(&self.by_agent, |agent| agent.tally.cost_usd())
    }

    /// A model that was spelled in several ways goes by its plain id.
    pub fn models(&self) -> Vec<(&str, &Totals)> {
        let mut all = most_expensive_first(&self.by_model, |(_, totals)| totals.total_usd());
        for (name, (spellings, _)) in &mut all {
            if let Some(only) = spellings.first().filter(|_| spellings.len() == 1) {
                *name = only;
            }
        }
        all.into_iter().map(|(name, (_, totals))| (name, totals)).collect()
    }

    /// By local date, the earliest first.
    pub fn days(&self) -> BTreeMap<String, &Totals> {
        self.by_day.iter().map(|(day, totals)| (clock::date_of_day(*day), totals)).collect()
    }

    pub fn sessions(&self) -> Vec<(&str, Option<&str>, &Totals)> {
        let all = most_expensive_first(&self.by_session, |(_, totals)| totals.total_usd());
        all.into_iter().map(|(id, (project, totals))| (id, project.as_deref(), &**totals)).collect()
    }

    pub fn session_count(&self) -> usize {
        self.by_session.len()
    }

    pub fn skills(&self) -> Vec<(Option<&str>, &Totals)> {
        let mut all: Vec<_> = self.by_skill.iter().map(|(name, totals)| (name.as_deref(), totals)).collect();
        all.sort_by(|a, b| b.1.parts.total().total_cmp(&a.1.parts.total()));
        all
    }

    pub fn tools(&self) -> Vec<(&str, f64)> {
        let all = most_expensive_first(&self.by_tool, |usd| Some(*usd));
        all.into_iter().map(|(tool, usd)| (tool, prices::round(*usd))).filter(|(_, usd)| *usd > 0.0).collect()
    }

    /// The most expensive first.
    pub fn rebuild_causes(&self) -> Vec<(RebuildCause, Rebuilds)> {
        let mut all: Vec<_> = self.rebuilds.iter().map(|(cause, rebuilds)| (*cause, *rebuilds)).collect();
        all.sort_by(|a, b| b.1.usd.total_cmp(&a.1.usd));
        all
    }

    /// How much more each agent and the main conversation cost than `before`, the largest change first.
    pub fn changes_since<'s>(&'s self, before: &'s Self) -> Vec<(&'s str, f64)> {
        let mut changes: BTreeMap<&str, f64> = BTreeMap::new();
        for (spend, sign) in [(self, 1.0), (before, -1.0)] {
            let agents = spend.by_agent.iter().map(|(name, agent)| (name.as_str(), agent.tally.cost_usd()));
            for (name, usd) in
                agents.chain([(MAIN, spend.totals.main_usd), (UNCLAIMED, spend.totals.unclaimed_usd)])
            {
                *changes.entry(name).or_default() += sign * usd.unwrap_or(0.0);
            }
        }
        let mut all: Vec<_> = changes.into_iter().map(|(name, usd)| (name, prices::round(usd))).collect();
        all.retain(|(_, usd)| *usd != 0.0);
        all.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        all
    }

    pub fn projects(&self) -> Vec<(&str, &Totals)> {
        most_expensive_first(&self.by_project, Totals::total_usd)
    }

    pub fn outliers(&self) -> Vec<Outlier<'_>> {
        let mut all: Vec<Outlier<'_>> = self.by_agent.values().flat_map(AgentSpend::outliers).collect();
        all.sort_by(|a, b| b.usd.total_cmp(&a.usd).then(a.run.subagent_type.cmp(&b.run.subagent_type)));
        all
    }
}

fn most_expensive_first<T>(all: &HashMap<String, T>, usd: impl Fn(&T) -> Option<f64>) -> Vec<(&str, &T)> {
    let mut all: Vec<_> =
        all.iter().map(|(name, value)| (usd(value).unwrap_or(-1.0), name.as_str(), value)).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    all.into_iter().map(|(_, name, value)| (name, value)).collect()
}

/// Allocates a key only the first time.
fn entry<'m, T: Default>(map: &'m mut HashMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("just inserted")
}
