//! Works out the summary's numbers from history.

use anyhow::Result;
use foldhash::HashMap;

use super::overview::{Narrowing, Overview, RunTotals};
use crate::history::projects::ProjectNames;
use crate::inventory::{Definition, Key};
use crate::sys::clock::{Millis, Window};
use crate::usage::UsageIndex;

pub fn overviews<'a>(
    index: &'a UsageIndex<'_>,
    windows: &[Window],
    selection: &Narrowing<'_>,
) -> Result<Vec<Overview<'a>>> {
    let now = index.env.now;
    let mut projects = ProjectNames::new(index.env);
    let project = selection.project.map(|root| projects.of_root(root));
    // A use after an earlier end is outside the window. One that is dated after the clock still counts.
    let end = windows.iter().map(|window| window.end(now)).max().unwrap_or(now);
    let latest = if end < now { end } else { index.env.horizon };
    let mut last_used = HashMap::default();
    index.each_unrecorded_use(|ts, resolved| {
        for definition in resolved.definitions.iter().filter(|_| ts <= latest) {
            keep_latest(&mut last_used, &definition.key, ts);
        }
    });
    let mut totals: Vec<_> = windows.iter().map(|window| (window, RunTotals::default())).collect();
    let earliest = windows.iter().map(|window| window.start(now)).min().unwrap_or(now);
    index.each_run(earliest..=latest, |run, resolved| {
        for definition in resolved.definitions {
            keep_latest(&mut last_used, &definition.key, run.ts);
        }
        let is_selected = project.as_ref().is_none_or(|project| projects.is_in(run, project))
            && selection.origin.is_none_or(|origin| run.origin == Some(origin));
        for (window, totals) in &mut totals {
            if is_selected && window.range(now).contains(&run.ts) {
                totals.add(run);
            }
        }
    })?;

    let history_starts = index.store.reaches_back_to()?;
    let mut agents: Vec<&Definition> =
        index.inventory.agents().filter(|definition| definition.agent().is_some()).collect();
    if let Some(project) = selection.project {
        let switches = index.inventory.switches.at(Some(project));
        agents.retain(|definition| {
            (definition.is_loaded_in(project) && switches.is_on(definition))
                || definition.path().starts_with(project)
        });
    }
    let mut overviews = Vec::new();
    for (window, totals) in totals {
        let start = window.start(now);
        let mut unused = agents.clone();
        unused.retain(|definition| last_used.get(&definition.key).is_none_or(|last| *last < start));
        let history_starts = history_starts.filter(|first| window.range(now).contains(first));
        overviews.push(Overview::new(window.clone(), totals, unused, history_starts));
    }
    Ok(overviews)
}

fn keep_latest<'a>(last: &mut HashMap<&'a Key, Millis>, key: &'a Key, time: Millis) {
    let known = last.entry(key).or_insert(time);
    *known = time.max(*known);
}
