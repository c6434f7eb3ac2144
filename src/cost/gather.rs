//! Reads what was spent from history, which outlives the transcripts.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::advice::{Advice, Adviser, ModelSource};
use super::run_cost::RunCost;
use super::spend::{OwnAmount, OwnCost, Spend, Totals};
use crate::history::requests::{self, Family, Payer};
use crate::history::store::spend::BilledSession;
use crate::history::tally::RunStats;
use crate::model::invocation::Invocation;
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
    let time = window.range(index.env.now);
    let mut accountant = Accountant::new(index);
    requests::each_family(index.store, index.env.prices, time.clone(), |family| {
        each_own_cost(family, &time, index, |cost| accountant.spend.add_own(cost));
        accountant.add_runs(family, |run| time.contains(&run.ts));
    })?;
    accountant.spend.totals.unrecorded_sessions += index.store.count_unseen_sessions(time)?;
    Ok(accountant.finish())
}

/// The account of these runs alone.
pub fn account_of<'a>(index: &'a UsageIndex<'_>, runs: &[Invocation]) -> Result<Account<'a>> {
    let mut accountant = Accountant::new(index);
    let wanted: HashSet<(&str, &str)> =
        runs.iter().map(|run| (&*run.tool_use_id, &*run.session_id)).collect();
    if let Some(first) = runs.iter().map(|run| run.ts).min() {
        requests::each_family(index.store, index.env.prices, first..=Millis::MAX, |family| {
            accountant.add_runs(family, |run| wanted.contains(&(&*run.tool_use_id, &*run.session_id)));
        })?;
    }
    Ok(accountant.finish())
}

/// What whole sessions cost in each window.
pub fn totals(index: &UsageIndex<'_>, windows: &[Window]) -> Result<Vec<Totals>> {
    let times: Vec<_> = windows.iter().map(|window| window.range(index.env.now)).collect();
    let start = times.iter().map(|time| *time.start()).min().unwrap_or(index.env.now);
    let mut all = vec![Totals::default(); windows.len()];
    requests::each_family(index.store, index.env.prices, start..=index.env.now, |family| {
        for (totals, time) in all.iter_mut().zip(&times) {
            each_own_cost(family, time, index, |cost| totals.add_own(cost.amount));
            for run in family.runs.iter().filter(|run| time.contains(&run.ts)) {
                totals.subagents.add(&run.into());
            }
        }
    })?;
    for (totals, time) in all.iter_mut().zip(times) {
        totals.unrecorded_sessions += index.store.count_unseen_sessions(time)?;
    }
    Ok(all)
}

/// Visits what was spent outside runs.
fn each_own_cost(
    family: &Family,
    time: &RangeInclusive<Millis>,
    index: &UsageIndex<'_>,
    mut visit: impl FnMut(&OwnCost<'_>),
) {
    for (at, session) in family
        .sessions
        .iter()
        .enumerate()
        .filter(|(_, session)| session.lacks_requests && session.newest >= *time.start())
    {
        let has_some = family
            .conversations
            .iter()
            .any(|conversation| conversation.session == at && conversation.actor == Actor::Main);
        let amount = own_by_summary(index, session).filter(|_| !has_some).unwrap_or(OwnAmount::Unrecorded);
        visit(&OwnCost { project: session.project.as_deref(), model: None, amount });
    }
    for conversation in &family.conversations {
        let project = family.sessions[conversation.session].project.as_deref();
        for priced in &conversation.requests {
            if priced.payer == Payer::Main && family.billed_at(priced).is_some_and(|ts| time.contains(&ts)) {
                let amount = match &priced.usd {
                    Ok(usd) if priced.is_exact() => OwnAmount::Exact(*usd),
                    Ok(usd) => OwnAmount::AtLeast(*usd),
                    Err(model) => OwnAmount::Unpriced(model),
                };
                let model = Some(priced.request.model.as_str()).filter(|model| !model.is_empty());
                visit(&OwnCost { project, model, amount });
            }
        }
    }
}

/// The first release stored no request of a main conversation, but a session's summary has its total.
fn own_by_summary(index: &UsageIndex<'_>, session: &BilledSession) -> Option<OwnAmount<'static>> {
    let summary: Summary = index.store.summary(Harness::Claude.into_str(), &session.id).ok()??;
    let subagents: f64 = summary.agents.iter().filter_map(|run| run.cost_usd).sum();
    let own = (summary.cost_usd? - subagents).max(0.0);
    Some(if summary.tokens_complete { OwnAmount::Exact(own) } else { OwnAmount::AtLeast(own) })
}

impl<'a, 'i> Accountant<'a, 'i> {
    fn new(index: &'a UsageIndex<'i>) -> Self {
        Self { index, spend: Spend::new(index.env.prices), adviser: Adviser::new(index.env.prices) }
    }

    fn add_runs(&mut self, family: &Family, counts: impl Fn(&Invocation) -> bool) {
        for (run, requests) in family.runs.iter().zip(family.requests_by_run()).filter(|(run, _)| counts(run))
        {
            let cost = RunCost::new(run, &requests);
            self.spend.add_run(run, cost.as_ref());
            if let Some(cost) = &cost
                && let Some(model_source) = self.model_source(&run.into())
            {
                self.adviser.add(run, cost, model_source);
            }
        }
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
