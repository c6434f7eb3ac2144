//! Reads what was spent from history, which outlives the transcripts.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;

use super::billing::ChargedSession;
use super::charges::RunCharges;
use super::spend::Spend;
use super::{billing, cache, limits};
use crate::history::projects::ProjectNames;
use crate::history::sync;
use crate::history::tally::RunStats;
use crate::model::invocation::Invocation;
use crate::sys::clock::{DAY, Millis, Window};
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

/// How much of an account a command shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only sums. [`Account::advice`] stays empty.
    Totals,
    /// With [`Spend::add_details`], and with advice.
    Details,
}

pub fn account<'a>(
    index: &'a UsageIndex<'_>,
    window: &Window,
    selection: Selection<'_>,
    depth: Depth,
) -> Result<Account<'a>> {
    let time = window.range(index.env.now);
    let mut times = vec![time.clone()];
    if !window.is_all() {
        let start = time.start().saturating_sub(
            time.end().saturating_sub(*time.start()).saturating_add(window.length.is_none().into()),
        );
        if is_history_whole_since(start, index)? {
            times.push(start..=time.start() - 1);
        }
    }
    let mut adviser = (depth == Depth::Details).then(|| Adviser::new(index));
    let mut spends = spends(index, &times, selection, |spend, run, charges| {
        if let Some(adviser) = &mut adviser
            && time.contains(&run.ts)
            && let Some(cost) = spend.add_details(run, charges)
        {
            adviser.add_run(run, &cost);
        }
    })?;
    let spend = spends.remove(0);
    let subagents_usd = spend.totals.subagents_usd().unwrap_or(0.0);
    let advice = adviser.map(|adviser| adviser.finish(subagents_usd)).unwrap_or_default();
    Ok(Account { spend, previous: spends.pop(), advice })
}

/// Claude Code deletes a transcript some days after its last record. What is left from before that, such as the start
/// of a session that was resumed later or an agent's file, is no sign that the other sessions of its time were read.
fn is_history_whole_since(start: Millis, index: &UsageIndex<'_>) -> Result<bool> {
    let (store, env) = (index.store, index.env);
    if store.reaches_back_to()?.is_none_or(|first| first > start) {
        return Ok(false);
    }
    let kept_for = index.inventory.global_settings.cleanup_days().saturating_mul(DAY);
    Ok(start >= env.now.saturating_sub(kept_for) || store.has_anything_that_ended_by(start)?)
}

/// The account of these runs alone.
pub fn account_of<'a>(index: &'a UsageIndex<'_>, runs: &[Invocation]) -> Result<Account<'a>> {
    let (store, env) = (index.store, index.env);
    let mut spend = Spend::new(env.prices);
    let mut adviser = Adviser::new(index);
    if let Some(first) = runs.iter().map(|run| run.ts).min() {
        let found = store.in_snapshot(|| cache::find(store, env, store.billed_sessions(first)?, &[]))?;
        found.save(store, env);
        let charges = found.run_charges();
        for run in runs {
            let charges = charges.get(&run.key()).copied();
            billing::add_run(&mut spend, run, None, charges);
            if let Some(cost) = spend.add_details(run, charges) {
                adviser.add_run(run, &cost);
            }
        }
    }
    let advice = adviser.finish(spend.totals.subagents_usd().unwrap_or(0.0));
    Ok(Account { spend, previous: None, advice })
}

/// What was spent in each window, without [`Spend::add_details`].
pub fn spends_in<'a>(
    index: &'a UsageIndex<'_>,
    windows: &[Window],
    mut each_run: impl FnMut(&Invocation),
) -> Result<Vec<Spend<'a>>> {
    let times: Vec<_> = windows.iter().map(|window| window.range(index.env.now)).collect();
    spends(index, &times, Selection::default(), |_, run, _| each_run(run))
}

/// One pass over history for all of the `times`. `each_run` is told once of every run that is added. It is given the
/// bill of the first of the `times` that holds the run.
fn spends<'a>(
    index: &'a UsageIndex<'_>,
    times: &[RangeInclusive<Millis>],
    selection: Selection<'_>,
    mut each_run: impl FnMut(&mut Spend<'a>, &Invocation, Option<&RunCharges>),
) -> Result<Vec<Spend<'a>>> {
    let (store, env) = (index.store, index.env);
    let mut projects = ProjectNames::new(env);
    let wanted_project = selection.project.map(|root| projects.of_root(root));
    // Only this machine's sessions are known whole.
    let is_this_machine = selection.origin.is_none() || selection.origin == Some(&sync::origin(store, env)?);
    let mut all: Vec<Spend> = times.iter().map(|_| Spend::new(env.prices)).collect();
    // Sessions that are known only by their runs, as imported ones are.
    let mut unrecorded: Vec<HashSet<String>> = vec![HashSet::default(); times.len()];
    let start = times.iter().map(|time| *time.start()).min().unwrap_or(env.now);
    let found = store.in_snapshot(|| {
        let found = cache::find(store, env, store.billed_sessions(start)?, times)?;
        let charges = found.run_charges();
        store.each_run_unordered(start..=env.now, |run| {
            let stats = RunStats::from(&run);
            let is_wanted = wanted_project.as_ref().is_none_or(|project| projects.is_in(&stats, project))
                && selection.origin.is_none_or(|origin| stats.origin == Some(origin));
            let (project, charges) = (projects.of_run(&stats), charges.get(&run.key()).copied());
            let mut is_told = false;
            for at in (0..times.len()).filter(|at| is_wanted && times[*at].contains(&run.ts)) {
                billing::add_run(&mut all[at], &run, project.as_deref(), charges);
                if !is_told {
                    each_run(&mut all[at], &run, charges);
                    is_told = true;
                }
                if !found.sessions.get(&run.session_id).is_some_and(|session| session.is_answered) {
                    unrecorded[at].insert(run.session_id.clone());
                }
            }
        })?;
        Ok(found)
    })?;
    found.save(store, env);

    for family in found.charges.iter().filter(|_| is_this_machine) {
        for charges in &family.sessions {
            let stored = &found.sessions[&charges.id];
            let project = stored.project.as_deref().map(|project| projects.of_stored(project));
            if wanted_project.is_some() && project != wanted_project {
                continue;
            }
            let session = ChargedSession { stored, charges, family, project: project.as_deref() };
            for (spend, time) in all.iter_mut().zip(times) {
                billing::add_session(spend, &session, time, env.now);
            }
        }
    }
    let limits_hit = if is_this_machine { limits::hits(store)? } else { Vec::new() };
    for ((spend, time), unrecorded) in all.iter_mut().zip(times).zip(unrecorded) {
        spend.totals.gaps.unrecorded_sessions += unrecorded.len() as u64;
        spend.limits_hit = limits_hit.iter().filter(|hit| time.contains(&hit.at)).cloned().collect();
    }
    Ok(all)
}
