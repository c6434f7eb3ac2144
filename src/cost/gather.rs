//! Reads what was spent from history, which outlives the transcripts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::advice::{Advice, Adviser, ModelSource};
use super::run_cost::RunCost;
use super::spend::{OwnAmount, OwnCost, Spend, Totals};
use crate::history::store::Filter;
use crate::history::store::spend::BilledSession;
use crate::history::tally::RunStats;
use crate::model::invocation::{Invocation, Source};
use crate::model::{Actor, Kind};
use crate::report::summary::Summary;
use crate::report::trace::Harness;
use crate::sys::clock::{Millis, Window};
use crate::usage::UsageIndex;

/// What was spent, and what to change.
pub struct Account<'a> {
    pub spend: Spend<'a>,
    pub advice: Vec<Advice<'a>>,
}

struct Accountant<'a, 'i> {
    index: &'a UsageIndex<'i>,
    spend: Spend<'a>,
    adviser: Adviser<'a>,
}

pub fn account<'a>(index: &'a UsageIndex<'_>, window: &Window) -> Result<Account<'a>> {
    let time = window.start(index.env.now)..=index.env.now;
    let mut accountant = Accountant::new(index);
    each_own_cost(index, time.clone(), |cost| accountant.spend.add_own(cost))?;
    accountant.spend.totals.unrecorded_sessions += index.store.count_unseen_sessions(time.clone())?;
    index.store.each_invocation(&Filter::during(time), |run| accountant.add(&run))?;
    Ok(accountant.finish())
}

/// The account of these runs alone.
pub fn account_of<'a>(index: &'a UsageIndex<'_>, runs: &[Invocation]) -> Result<Account<'a>> {
    let mut accountant = Accountant::new(index);
    for run in runs {
        accountant.add(run)?;
    }
    Ok(accountant.finish())
}

/// What whole sessions cost in each window.
pub fn totals(index: &UsageIndex<'_>, windows: &[Window]) -> Result<Vec<Totals>> {
    let now = index.env.now;
    let starts: Vec<Millis> = windows.iter().map(|window| window.start(now)).collect();
    let time = starts.iter().copied().min().unwrap_or(now)..=now;
    let mut all = vec![Totals::default(); windows.len()];
    each_own_cost(index, time.clone(), |cost| {
        for (totals, start) in all.iter_mut().zip(&starts) {
            if cost.ts >= *start {
                totals.add_own(cost.amount);
            }
        }
    })?;
    index.store.each_run(time, |run| {
        for (totals, start) in all.iter_mut().zip(&starts) {
            if run.ts >= *start {
                totals.subagents.add(run);
            }
        }
    })?;
    for (totals, start) in all.iter_mut().zip(starts) {
        totals.unrecorded_sessions += index.store.count_unseen_sessions(start..=now)?;
    }
    Ok(all)
}

fn each_own_cost(
    index: &UsageIndex<'_>,
    time: RangeInclusive<Millis>,
    mut visit: impl FnMut(&OwnCost<'_>),
) -> Result<()> {
    // A branch repeats its origin's requests. Unrelated sessions can share a key too, through a gateway.
    let mut counted_in_family: HashMap<BTreeSet<String>, HashSet<u64>> = HashMap::new();
    for session in index.store.answered_sessions(time.clone())? {
        let family = index.store.relatives(&session.id)?;
        if is_a_run(index, &session.id, &family)? {
            continue;
        }
        let project = session.project.as_deref();
        let mut requests = index.store.requests(&session.id, &Actor::Main)?;
        if !session.has_requests {
            let amount = if requests.is_empty() { own_by_summary(index, &session)? } else { None };
            let amount = amount.unwrap_or(OwnAmount::Unrecorded);
            visit(&OwnCost { ts: session.newest.min(*time.end()), project, model: None, amount });
        }
        if family.len() > 1 {
            let counted = counted_in_family.entry(family).or_default();
            requests.retain(|key, _| counted.insert(*key));
        }
        for request in requests.values().filter(|request| time.contains(&request.ts)) {
            let amount = match index.env.prices.cost(request) {
                Ok(usd) if request.is_fully_known() => OwnAmount::Exact(usd),
                Ok(usd) => OwnAmount::AtLeast(usd),
                Err(model) => OwnAmount::Unpriced(model),
            };
            let model = Some(request.model.as_str()).filter(|model| !model.is_empty());
            visit(&OwnCost { ts: request.ts, project, model, amount });
        }
    }
    Ok(())
}

/// A teammate in a pane has a session of its own, whose cost is that of its lead's run.
fn is_a_run(index: &UsageIndex<'_>, id: &str, family: &BTreeSet<String>) -> Result<bool> {
    if family.len() == 1 {
        return Ok(false);
    }
    let Some(pane) = index.store.facts(id, &Actor::Main)?.pane else { return Ok(false) };
    for relative in family {
        let answers = index.store.facts(relative, &Actor::Main)?.answers;
        if answers.iter().any(|answer| answer.pane.as_ref() == Some(&pane)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn own_by_summary(index: &UsageIndex<'_>, session: &BilledSession) -> Result<Option<OwnAmount<'static>>> {
    let Some(summary) = index.store.summary::<Summary>(Harness::Claude.into_str(), &session.id)? else {
        return Ok(None);
    };
    let Some(whole) = summary.cost_usd else { return Ok(None) };
    let subagents: f64 = summary.agents.iter().filter_map(|run| run.cost_usd).sum();
    let own = (whole - subagents).max(0.0);
    Ok(Some(if summary.tokens_complete { OwnAmount::Exact(own) } else { OwnAmount::AtLeast(own) }))
}

impl<'a, 'i> Accountant<'a, 'i> {
    fn new(index: &'a UsageIndex<'i>) -> Self {
        Self { index, spend: Spend::new(index.env.prices), adviser: Adviser::new(index.env.prices) }
    }

    fn add(&mut self, run: &Invocation) -> Result<()> {
        let mut requests = Vec::new();
        if let Some(id) = run.agent_id.as_ref().filter(|_| run.source == Source::Transcript) {
            let stored = self.index.store.requests(&run.session_id, &Actor::Agent(id.clone()))?;
            requests.extend(stored.into_values());
        }
        let cost = RunCost::new(run, requests);
        self.spend.add_run(run, cost.as_ref());
        if let Some(cost) = &cost
            && let Some(model_source) = self.model_source(&run.into())
        {
            self.adviser.add(run, cost, model_source);
        }
        Ok(())
    }

    /// `None` unless it is sure which file a run came from. Another machine's runs came from its files.
    fn model_source(&mut self, run: &RunStats<'_>) -> Option<ModelSource<'a>> {
        if run.is_imported {
            return None;
        }
        // Advice is about the file that would be picked today.
        let mut files = self.index.definitions_of(run, Millis::MAX);
        files.retain(|definition| definition.kind() == Kind::Agent);
        match files[..] {
            [] => ModelSource::of_built_in(run.agent),
            [only] if !only.is_disabled() => Some(ModelSource::File(only)),
            _ => None,
        }
    }

    fn finish(self) -> Account<'a> {
        let advice = self.adviser.finish(self.spend.totals.subagents_usd().unwrap_or(0.0));
        Account { spend: self.spend, advice }
    }
}
