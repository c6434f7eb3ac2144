//! Where the money goes: a bill's sums by session, agent, model, project and day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::agent_spend::{AgentSpend, Outlier};
use super::charges::{RunCharges, Stretch};
use super::limits::LimitHit;
use super::totals::{Amount, MAIN, OwnCost, RunBill, Totals, UNCLAIMED, UNKNOWN, Unit, entry};
use crate::config::families::Families;
use crate::config::prices;
use crate::config::prices::Prices;
use crate::history::parts::RebuildCause;
use crate::history::run_cost::RunCost;
use crate::model::invocation::Invocation;
use crate::sys::clock;
use crate::sys::clock::Millis;

/// Where and when something was spent.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub ts: Millis,
    pub session: &'a str,
    /// As [`ProjectNames`](crate::history::projects::ProjectNames) gives it.
    pub project: Option<&'a str>,
}

#[derive(Default)]
pub struct SessionSpend {
    pub project: Option<String>,
    /// When it last spent something.
    pub last: Millis,
    /// Whether it also spent something before or after the bill's period.
    pub has_spent_outside: bool,
    pub totals: Totals,
}

#[derive(Clone, Copy, Default)]
pub struct Rebuilds {
    pub count: u64,
    pub usd: f64,
    /// The part in main conversations, which is all that the user's habits can change.
    pub main_usd: f64,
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
    by_session: HashMap<String, Box<SessionSpend>>,
    /// Runs alone, by the skill or command that started them.
    by_skill: BTreeMap<Option<String>, Totals>,
    pub by_tool: HashMap<String, f64>,
    pub rebuilds: BTreeMap<RebuildCause, Rebuilds>,
    /// The earliest first. A limit is the account's, so no choice of project narrows these.
    pub limits_hit: Vec<LimitHit>,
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
            limits_hit: Vec::new(),
        }
    }

    pub fn add_own(&mut self, occasion: Occasion<'_>, cost: &OwnCost<'_>) {
        // What Claude Code did not record has no model, and makes no row of that table.
        let is_only_a_gap = cost.model.is_none() && cost.parts.is_none() && cost.tokens.total() == 0;
        if !is_only_a_gap {
            self.model_totals(cost.model).add_own(cost);
        }
        for totals in self.rows_for(occasion) {
            totals.add_own(cost);
        }
    }

    /// The whole bill's row, and those of the project, the day and the session.
    fn rows_for(&mut self, Occasion { ts, session, project }: Occasion<'_>) -> [&mut Totals; 4] {
        let session = entry(&mut self.by_session, session);
        session.project = session.project.take().or_else(|| project.map(Into::into));
        session.last = session.last.max(ts);
        let of_project = entry(&mut self.by_project, project.unwrap_or(UNKNOWN));
        [
            &mut self.totals,
            of_project,
            self.by_day.entry(clock::local_day(ts)).or_default(),
            &mut session.totals,
        ]
    }

    fn model_totals(&mut self, model: Option<&str>) -> &mut Totals {
        let model = model.unwrap_or(UNKNOWN);
        if !self.plain_ids.contains_key(model) {
            self.plain_ids.insert(model.into(), prices::plain_id(model));
            entry(&mut self.by_model, &self.plain_ids[model]).0.insert(model.into());
        }
        &mut entry(&mut self.by_model, &self.plain_ids[model]).1
    }

    /// Its parts are added with those of its run or its [`OwnCost`].
    pub fn add_tools_and_rebuilds(&mut self, stretch: &Stretch, factor: f64, is_main: bool) {
        for (tool, usd) in &stretch.tools {
            *entry(&mut self.by_tool, tool) += usd * factor;
        }
        for (cause, usd) in &stretch.rebuilds {
            let rebuilds = self.rebuilds.entry(*cause).or_default();
            rebuilds.count += 1;
            rebuilds.usd += usd * factor;
            if is_main {
                rebuilds.main_usd += usd * factor;
            }
        }
    }

    /// Notes that a session spent more than this bill has, before or after its period.
    pub fn note_spending_outside(&mut self, session: &str) {
        if let Some(session) = self.by_session.get_mut(session) {
            session.has_spent_outside = true;
        }
    }

    pub fn add_run(&mut self, run: &Invocation, project: Option<&str>, bill: &RunBill<'_>) {
        for totals in self.rows_for(Occasion { ts: run.ts, session: &run.session_id, project }) {
            totals.add_run(run, bill);
        }
        if run.did_work() {
            self.model_totals(run.model.as_deref()).add_run(run, bill);
        }
        self.by_skill.entry(run.skill.clone()).or_default().add_run(run, bill);
        entry(&mut self.by_agent, &run.subagent_type).add_run(run, bill);
    }

    /// Adds the details of a run that only some screens show, such as its cost on a cheaper model. They are apart
    /// from [`Self::add_run`] because they double its time. Returns the run's cost, if it has a price.
    pub fn add_details(&mut self, run: &Invocation, charges: Option<&RunCharges>) -> Option<RunCost> {
        let cost = RunCost::new(run, charges.map(|charges| charges.tokens.clone()).unwrap_or_default())?;
        entry(&mut self.by_agent, &run.subagent_type).add_details(run, &cost, &self.families, self.prices);
        Some(cost)
    }

    /// The most expensive first.
    pub fn agents(&self) -> Vec<(&str, &AgentSpend)> {
        largest_first(&self.by_agent, |agent| self.size((&agent.tally).into()))
    }

    /// A model that was spelled in several ways goes by its plain id.
    pub fn models(&self) -> Vec<(&str, &Totals)> {
        let mut all = largest_first(&self.by_model, |(_, totals)| self.size(totals.amount()));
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

    pub fn sessions(&self) -> Vec<(&str, &SessionSpend)> {
        let all = largest_first(&self.by_session, |session| self.size(session.totals.amount()));
        all.into_iter().map(|(id, session)| (id, &**session)).collect()
    }

    /// What the tables are sorted by. A sum that is not known comes last.
    fn size(&self, amount: Amount) -> Option<f64> {
        if self.totals.unit() == Unit::Dollars { amount.usd } else { Some(amount.tokens as f64) }
    }

    /// Each session's totals, by its id.
    pub fn into_sessions(self) -> impl Iterator<Item = (String, Totals)> {
        self.by_session.into_iter().map(|(id, session)| (id, session.totals))
    }

    pub fn project_of(&self, session: &str) -> Option<&str> {
        self.by_session.get(session)?.project.as_deref()
    }

    /// Whether some session's last spending lies in `time`.
    pub fn has_spent_in(&self, time: &RangeInclusive<Millis>) -> bool {
        self.by_session.values().any(|session| time.contains(&session.last))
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
        let all = largest_first(&self.by_tool, |usd| Some(*usd));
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
                agents.chain([(MAIN, spend.totals.main.usd), (UNCLAIMED, spend.totals.unclaimed.usd)])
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
        largest_first(&self.by_project, |totals| self.size(totals.amount()))
    }

    pub fn outliers(&self) -> Vec<Outlier<'_>> {
        let mut all: Vec<Outlier<'_>> = self.by_agent.values().flat_map(AgentSpend::outliers).collect();
        all.sort_by(|a, b| b.usd.total_cmp(&a.usd).then(a.run.subagent_type.cmp(&b.run.subagent_type)));
        all
    }
}

fn largest_first<T>(all: &HashMap<String, T>, usd: impl Fn(&T) -> Option<f64>) -> Vec<(&str, &T)> {
    let mut all: Vec<_> =
        all.iter().map(|(name, value)| (usd(value).unwrap_or(-1.0), name.as_str(), value)).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    all.into_iter().map(|(_, name, value)| (name, value)).collect()
}
