//! Reads what was spent from history, which outlives the transcripts.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;

use super::billing::{self, Wanted};
use super::spend::{OwnCost, Spend};
use crate::history::parts::Part;
use crate::history::requests::{self, Family};
use crate::history::run_cost::RunCost;
use crate::history::sync;
use crate::model::Actor;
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
    let mut spend = Spend::new(index.env.prices);
    let mut adviser = Adviser::new(index.env.prices);
    let keys: HashSet<(&str, &str)> = runs.iter().map(|run| (&*run.tool_use_id, &*run.session_id)).collect();
    if let Some(first) = runs.iter().map(|run| run.ts).min() {
        let is_one = |run: &Invocation| keys.contains(&(&*run.tool_use_id, &*run.session_id));
        let wanted = Wanted { time: first..=Millis::MAX, run: &is_one, own: &|_| false };
        requests::each_family(index.store, index.env.prices, wanted.time.clone(), |family| {
            billing::add_family(&mut spend, family, &wanted, |run, cost| adviser.add_run(index, run, cost));
        })?;
    }
    let advice = adviser.finish(spend.totals.subagents_usd().unwrap_or(0.0));
    Ok(Account { spend, previous: None, advice })
}

/// What was spent in each window.
pub fn spends_in<'a>(index: &'a UsageIndex<'_>, windows: &[Window]) -> Result<Vec<Spend<'a>>> {
    let times: Vec<_> = windows.iter().map(|window| window.range(index.env.now)).collect();
    spends(index, &times, Selection::default(), |_, _| {})
}

/// One pass over history for all of the `times`.
fn spends<'a>(
    index: &'a UsageIndex<'_>,
    times: &[RangeInclusive<Millis>],
    selection: Selection<'_>,
    mut each_run: impl FnMut(&Invocation, &RunCost<'_>),
) -> Result<Vec<Spend<'a>>> {
    let (store, env) = (index.store, index.env);
    let masked = |project: &str| env.config.redactor.mask(project).into_owned();
    let project = selection.project.map(|root| masked(&env.places.shorten(root)));
    let is_in_project = |own: Option<&str>| project.is_none() || own.map(masked) == project;
    // Only this machine's sessions are known whole.
    let is_this_machine = selection.origin.is_none() || selection.origin == Some(&sync::origin(store, env)?);
    let is_own_wanted = |project: Option<&str>| is_this_machine && is_in_project(project);
    let is_run_wanted = |run: &Invocation| {
        is_in_project(run.project.as_deref().or(run.cwd.as_deref()))
            && selection.origin.is_none_or(|origin| run.origin.as_deref() == Some(origin))
    };
    let mut all: Vec<Spend> = times.iter().map(|_| Spend::new(env.prices)).collect();
    let mut unseen: Vec<HashSet<String>> = vec![HashSet::new(); times.len()];
    let start = times.iter().map(|time| *time.start()).min().unwrap_or(env.now);
    requests::each_family(store, env.prices, start..=env.now, |family| {
        for ((spend, time), unseen) in all.iter_mut().zip(times).zip(&mut unseen) {
            let wanted = Wanted { time: time.clone(), run: &is_run_wanted, own: &is_own_wanted };
            billing::add_family(spend, family, &wanted, &mut each_run);
            add_sessions_without_requests(spend, family, &wanted, index);
            let runs = family.runs.iter().filter(|run| time.contains(&run.ts) && is_run_wanted(run));
            unseen.extend(runs.map(|run| run.session_id.clone()));
        }
    })?;
    // Sessions that are known only by their runs, as imported ones are.
    let answered = store.answered_sessions()?;
    for (spend, sessions) in all.iter_mut().zip(unseen) {
        spend.totals.gaps.unrecorded_sessions += sessions.difference(&answered).count() as u64;
    }
    Ok(all)
}

/// The first release stored no request of a main conversation, but a session's summary has its total.
fn add_sessions_without_requests(
    spend: &mut Spend<'_>,
    family: &Family,
    wanted: &Wanted<'_>,
    index: &UsageIndex<'_>,
) {
    for (at, session) in family.sessions.iter().enumerate() {
        let project = session.project.as_deref();
        if !session.lacks_requests
            || !wanted.time.contains(&session.newest.min(index.env.now))
            || !(wanted.own)(project)
        {
            continue;
        }
        let mut own = OwnCost { ts: session.newest, session: &session.id, project, ..OwnCost::default() };
        let has_some = family
            .conversations
            .iter()
            .any(|conversation| conversation.session == at && conversation.actor == Actor::Main);
        let summary: Option<Summary> =
            index.store.summary(Harness::Claude.into_str(), &session.id).ok().flatten();
        match summary.as_ref().filter(|_| !has_some).and_then(|summary| Some((summary, summary.cost_usd?))) {
            Some((summary, whole)) => {
                let subagents: f64 = summary.agents.iter().filter_map(|run| run.cost_usd).sum();
                own.parts.get_or_insert_default()[Part::Other] = (whole - subagents).max(0.0);
                own.gaps.partly_counted_requests = (!summary.tokens_complete).into();
            }
            None => own.gaps.unrecorded_sessions = 1,
        }
        spend.add_own(&own);
    }
}
