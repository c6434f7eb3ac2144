//! Reads what was spent from history, which outlives the transcripts.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::charges::{Charges, RunCharges, SessionCharges};
use super::spend::{OwnCost, Spend};
use super::{billing, cache};
use crate::history::parts::Part;
use crate::history::run_cost::RunCost;
use crate::history::store::Store;
use crate::history::store::spend::BilledSession;
use crate::history::sync;
use crate::model::invocation::Invocation;
use crate::report::summary::Summary;
use crate::report::trace::Harness;
use crate::sys::clock::{Millis, Window};
use crate::tune::models::{Advice, Adviser};
use crate::usage::UsageIndex;

/// What was spent, and what to change.
pub struct Account<'a> {
    pub spend: Spend<'a>,
    /// The window before. `None` where history does not cover it.
    pub previous: Option<Spend<'a>>,
    pub advice: Vec<Advice<'a>>,
}

/// Narrows an account to one project or one machine.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub project: Option<&'a Path>,
    pub origin: Option<&'a str>,
}

pub fn account<'a>(
    index: &'a UsageIndex<'_>,
    window: &Window,
    selection: Selection<'_>,
) -> Result<Account<'a>> {
    let time = window.range(index.env.now);
    let mut times = vec![time.clone()];
    if !window.is_all() {
        let start = time.start().saturating_sub(
            time.end().saturating_sub(*time.start()).saturating_add(window.length.is_none().into()),
        );
        if index.store.reaches_back_to()?.is_some_and(|first| first <= start) {
            times.push(start..=time.start() - 1);
        }
    }
    let mut adviser = Adviser::new(index.env.prices);
    let mut spends = spends(index, &times, selection, |run, cost| {
        if time.contains(&run.ts) {
            adviser.add_run(index, run, cost);
        }
    })?;
    let spend = spends.remove(0);
    let advice = adviser.finish(spend.totals.subagents_usd().unwrap_or(0.0));
    Ok(Account { spend, previous: spends.pop(), advice })
}

/// The account of these runs alone.
pub fn account_of<'a>(index: &'a UsageIndex<'_>, runs: &[Invocation]) -> Result<Account<'a>> {
    let (store, env) = (index.store, index.env);
    let mut spend = Spend::new(env.prices);
    let mut adviser = Adviser::new(env.prices);
    if let Some(first) = runs.iter().map(|run| run.ts).min() {
        let found = store.in_snapshot(|| cache::find(store, env, first, &[]))?;
        found.save(store, env);
        let charges = by_run(&found.charges);
        for run in runs {
            if let Some(cost) = billing::add_run(&mut spend, run, charges.get(&run.key()).copied()) {
                adviser.add_run(index, run, &cost);
            }
        }
    }
    let advice = adviser.finish(spend.totals.subagents_usd().unwrap_or(0.0));
    Ok(Account { spend, previous: None, advice })
}

/// What was spent in each window.
pub fn spends_in<'a>(index: &'a UsageIndex<'_>, windows: &[Window]) -> Result<Vec<Spend<'a>>> {
    let times: Vec<_> = windows.iter().map(|window| window.range(index.env.now)).collect();
    spends(index, &times, Selection::default(), |_, _| {})
}

/// One pass over history for all of the `times`. `each_run` is told of every run that is added and has a price.
fn spends<'a>(
    index: &'a UsageIndex<'_>,
    times: &[RangeInclusive<Millis>],
    selection: Selection<'_>,
    mut each_run: impl FnMut(&Invocation, &RunCost),
) -> Result<Vec<Spend<'a>>> {
    let (store, env) = (index.store, index.env);
    let masked = |project: &str| env.config.redactor.mask(project).into_owned();
    let project = selection.project.map(|root| masked(&env.places.shorten(root)));
    let is_in_project = |own: Option<&str>| project.is_none() || own.map(masked) == project;
    // Only this machine's sessions are known whole.
    let is_this_machine = selection.origin.is_none() || selection.origin == Some(&sync::origin(store, env)?);
    let mut all: Vec<Spend> = times.iter().map(|_| Spend::new(env.prices)).collect();
    // Sessions that are known only by their runs, as imported ones are.
    let mut unrecorded: Vec<HashSet<String>> = vec![HashSet::default(); times.len()];
    let mut agents_in_ledgers = HashSet::default();
    let start = times.iter().map(|time| *time.start()).min().unwrap_or(env.now);

    let found = store.in_snapshot(|| {
        let found = cache::find(store, env, start, times)?;
        let charges = by_run(&found.charges);
        store.each_run_unordered(start..=env.now, |run| {
            let charges = charges.get(&run.key()).copied();
            if charges.is_none() && run.cost_usd.is_some() {
                agents_in_ledgers.extend(run.agent_id.clone());
            }
            let is_wanted = is_in_project(run.project.as_deref().or(run.cwd.as_deref()))
                && selection.origin.is_none_or(|origin| run.origin.as_deref() == Some(origin));
            for at in (0..times.len()).filter(|at| is_wanted && times[*at].contains(&run.ts)) {
                if let Some(cost) = billing::add_run(&mut all[at], &run, charges) {
                    each_run(&run, &cost);
                }
                if !found.sessions.get(&run.session_id).is_some_and(|session| session.is_answered) {
                    unrecorded[at].insert(run.session_id.clone());
                }
            }
        })?;
        Ok(found)
    })?;
    found.save(store, env);

    for ((spend, time), unrecorded) in all.iter_mut().zip(times).zip(unrecorded) {
        spend.totals.gaps.unrecorded_sessions += unrecorded.len() as u64;
        for family in found.charges.iter().filter(|_| is_this_machine) {
            for own in &family.sessions {
                let session = &found.sessions[&own.id];
                if !is_in_project(session.project.as_deref()) {
                    continue;
                }
                billing::add_session(spend, session, (own, family), time, |id| {
                    agents_in_ledgers.contains(id)
                });
                if session.lacks_requests && time.contains(&session.newest.min(env.now)) {
                    spend.add_own(&cost_without_requests(session, own, store));
                }
            }
        }
    }
    Ok(all)
}

fn by_run(charges: &[Charges]) -> HashMap<(&str, &str), &RunCharges> {
    let runs = charges.iter().flat_map(|family| &family.runs);
    runs.map(|run| ((&*run.tool_use_id, &*run.session_id), run)).collect()
}

/// The first release stored no request of a main conversation, but a session's summary has its total.
fn cost_without_requests<'a>(
    session: &'a BilledSession,
    charges: &SessionCharges,
    store: &Store,
) -> OwnCost<'a> {
    let mut own = OwnCost::of(session, session.newest);
    let summary: Option<Summary> = store.summary(Harness::Claude.into_str(), &session.id).ok().flatten();
    match summary
        .filter(|_| !charges.has_main_requests)
        .and_then(|summary| Some((summary.cost_usd?, summary)))
    {
        Some((whole, summary)) => {
            let subagents: f64 = summary.agents.iter().filter_map(|run| run.cost_usd).sum();
            own.parts.get_or_insert_default()[Part::Other] = (whole - subagents).max(0.0);
            own.gaps.partly_counted_requests = (!summary.tokens_complete).into();
        }
        None => own.gaps.unrecorded_sessions = 1,
    }
    own
}
