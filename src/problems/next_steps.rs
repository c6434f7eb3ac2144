//! What `status` says of the agent whose problem is in the most runs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::{AgentProblem, text};
use crate::config::families::Families;
use crate::history::store::Filter;
use crate::inventory::Definition;
use crate::model::invocation::Invocation;
use crate::model::next_step::{Concern, NextStep};
use crate::model::{Id, Kind};
use crate::sys::shell;
use crate::usage::UsageIndex;

type AgentWithRuns<'a> = (Option<&'a Definition>, Vec<&'a Invocation>);

pub fn worst(index: &UsageIndex<'_>) -> Result<Option<NextStep>> {
    let (env, families) = (index.env, Families::new(index.env.prices));
    let runs = index.store.invocations(&Filter::during(super::since(env.now)..=env.now))?;
    let mut by_agent: BTreeMap<(&str, Option<&Path>), AgentWithRuns> = BTreeMap::new();
    for run in &runs {
        let definition = index.definitions_of(&run.into(), run.ts).first().copied();
        let name = definition.map_or(run.subagent_type.as_str(), Definition::name);
        by_agent
            .entry((name, definition.map(Definition::path)))
            .or_insert((definition, Vec::new()))
            .1
            .push(run);
    }

    let mut worst: Option<(AgentProblem, &str, String)> = None;
    for ((name, _), (definition, runs)) in by_agent {
        let Some(problem) = super::find(runs, definition, &families, env.now).into_iter().next() else {
            continue;
        };
        // `show` must find these very runs, so where several files have the name it is given the path.
        let files = index.inventory.named(&Id::new(Kind::Agent, name)).count();
        let words = match (definition, files) {
            (None, 0) | (Some(_), 1) => shell::with_name("show", name, ""),
            (Some(definition), _) => format!("show {}", env.places.for_shell(definition.path())),
            (None, _) => continue,
        };
        if worst.as_ref().is_none_or(|(known, ..)| problem.runs > known.runs) {
            worst = Some((problem, name, words));
        }
    }
    Ok(worst.map(|(problem, name, words)| {
        let message = format!("{name} has a problem: {}.", text::summary(&problem));
        NextStep::new(Concern::AgentProblem, message, env.places.command(&words))
            .about([format!("{name} {:?} {:?}", problem.kind, problem.subject)])
    }))
}
