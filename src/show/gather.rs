//! Reads what `show` prints about one item.

use std::path::Path;

use anyhow::Result;

use super::agent::AgentDetails;
use super::extension::ExtensionDetails;
use super::obstacles;
use super::obstacles::{Circumstances, Obstacle};
use crate::change::archive;
use crate::config::PruneLimits;
use crate::config::families::Families;
use crate::config::project;
use crate::context::listing_cost::Sent;
use crate::context::rows::{ContextCosts, Row};
use crate::history::store::Filter;
use crate::inventory::Definition;
use crate::inventory::agents::BUILT_IN;
use crate::inventory::unreadable::Unreadable;
use crate::model::invocation::Invocation;
use crate::model::uses::Use;
use crate::model::{Actor, Id, Kind};
use crate::problems::similar::DescribedRuns;
use crate::prune::Item;
use crate::sys::clock::Millis;
use crate::tune::profile::Profile;
use crate::usage::UsageIndex;
use crate::{cost, history, problems};

/// The latest runs may have failed before their first request.
const RUNS_TRIED: usize = 20;

/// The agents that are built in, archived or in history. Some of them have a file as well.
pub fn agents_without_file(index: &UsageIndex<'_>) -> Result<Vec<Id>> {
    let mut names = archived_names(index);
    names.extend(BUILT_IN.map(String::from));
    names.extend(index.store.agent_names()?);
    Ok(names.into_iter().map(|name| Id::new(Kind::Agent, name)).collect())
}

pub fn archived_names(index: &UsageIndex<'_>) -> Vec<String> {
    archive::list(index.env.places).0.into_iter().map(|entry| entry.manifest.name).collect()
}

/// An agent without a working file has the runs that carry its name.
pub fn runs_of(index: &UsageIndex<'_>, name: &str, item: Option<&Item<'_>>) -> Result<Vec<Invocation>> {
    match item {
        Some(item) if !item.definition.is_broken() => index.runs_of(item.definition, Millis::MIN),
        _ => index
            .store
            .invocations(&Filter { agents: &[name.into()], ..Filter::during(Millis::MIN..=index.env.now) }),
    }
}

pub fn agent<'a>(
    index: &'a UsageIndex<'_>,
    name: &'a str,
    item: Option<&'a Item<'a>>,
    runs: &'a [Invocation],
    limits: PruneLimits,
    cwd: &Path,
) -> Result<AgentDetails<'a>> {
    let profile = Profile::from_runs(item.and_then(|item| item.definition.agent()), runs);
    let account = cost::gather::account_of(index, runs)?;
    let obstacles = match item {
        Some(item) => obstacles(index, item.definition, None, cwd)?,
        None => Vec::new(),
    };
    let mut startup = None;
    for run in runs.iter().rev().take(RUNS_TRIED) {
        if let Some(id) = run.agent_id.clone().filter(|_| startup.is_none()) {
            startup = history::startup::load(index.store, &run.session_id, &Actor::Agent(id))?;
        }
    }
    let (env, definition) = (index.env, item.map(|item| item.definition));
    let mut problems = Vec::new();
    for problem in problems::find(runs, definition, &Families::new(env.prices), env.now) {
        let fix = problems::text::fix(&problem, definition, env);
        problems.push((problem, fix));
    }
    let similar_runs =
        DescribedRuns::new(index.store.descriptions(problems::since(env.now)..=env.now)?).similar_to(name);
    Ok(AgentDetails {
        name,
        item,
        runs,
        profile,
        account,
        startup,
        obstacles,
        problems,
        similar_runs,
        limits,
    })
}

pub fn extension<'a>(
    index: &'a UsageIndex<'_>,
    row: &'a Row<'a>,
    costs: &'a ContextCosts<'a>,
    limits: PruneLimits,
    cwd: &Path,
) -> Result<ExtensionDetails<'a>> {
    let obstacles = match row.definition() {
        Some(definition) => obstacles(index, definition, row.sent, cwd)?,
        None => obstacles::of_listing(&row.id, row.sent, index.sessions()?).into_iter().collect(),
    };
    let uses = uses_of(index, &row.id, row.definition())?;
    Ok(ExtensionDetails { row, footprint: costs, uses, obstacles, limits })
}

/// The unreadable files that matter to a definition. Where none was found, any of them may be the reason.
pub fn unreadable_for(definition: Option<&Definition>, all: &[Unreadable]) -> Vec<Unreadable> {
    let mut files = all.to_vec();
    if let Some(definition) = definition {
        let is_inside =
            |path: &Path| definition.kind() == Kind::Plugin && path.starts_with(definition.path());
        files.retain(|file| file.affects.includes(definition) || is_inside(&file.path));
    }
    files
}

/// Of several definitions of a name, those that a session started in `cwd` would get.
pub fn loaded_in<'a>(index: &'a UsageIndex<'_>, all: &[&'a Definition], cwd: &Path) -> Vec<&'a Definition> {
    let here = project::locate(cwd, &index.env.places.home, index.env.reach);
    all.iter()
        .copied()
        .filter(|definition| !definition.is_broken() && index.inventory.wins_at(definition, Some(&here)))
        .collect()
}

fn obstacles<'a>(
    index: &'a UsageIndex<'_>,
    definition: &'a Definition,
    sent: Option<Sent>,
    cwd: &Path,
) -> Result<Vec<Obstacle>> {
    let folder = project::locate(cwd, &index.env.places.home, index.env.reach).folder;
    let is_here = definition.is_loaded_in(&folder);
    let stronger: Vec<&Definition> =
        index.inventory.named(&definition.key.id).filter(|other| other.hides(definition)).collect();
    let winner_here = loaded_in(index, &stronger, cwd).first().copied().filter(|_| is_here);
    let uses = index.uses()?;
    let mut overlaps = Vec::new();
    for other in obstacles::overlapping(definition, index.inventory) {
        overlaps.push((other, uses.usage_of(other).map_or(0, |usage| usage.recorded.len() as u64)));
    }
    let known = Circumstances {
        switch: index.inventory.switches.at(Some(&folder)).switch_for(definition).filter(|_| is_here),
        winner: winner_here.or(index.inventory.shadowed_by(definition)),
        in_listings: obstacles::of_listing(&definition.key.id, sent, index.sessions()?),
        overlaps,
        unknown_names: &uses.unknown_names,
    };
    Ok(obstacles::find(definition, index.inventory, known))
}

/// The uses and refusals of a definition, or of a name that has none.
fn uses_of(index: &UsageIndex<'_>, id: &Id, definition: Option<&Definition>) -> Result<Vec<Use>> {
    let mut uses = Vec::new();
    index.each_use(Millis::MIN..=index.env.now, |line, used, resolved| {
        let is_its_own = match definition {
            Some(definition) => resolved.definitions.iter().any(|meant| meant.key == definition.key),
            None => used.in_namespace() == id.in_namespace(),
        };
        if is_its_own {
            uses.push(line.clone());
        }
    })?;
    Ok(uses)
}
