//! Reads what might keep one definition from being picked.

use std::path::Path;

use anyhow::Result;

use super::obstacles;
use super::obstacles::{Circumstances, Obstacle};
use crate::config::project;
use crate::context::listing_cost::Sent;
use crate::inventory::Definition;
use crate::model::Id;
use crate::model::uses::Use;
use crate::sys::clock::Millis;
use crate::usage::UsageIndex;

/// Of several definitions of a name, those that a session started in `cwd` would get.
pub fn loaded_in<'a>(index: &'a UsageIndex<'_>, all: &[&'a Definition], cwd: &Path) -> Vec<&'a Definition> {
    let here = project::locate(cwd, &index.env.places.home, index.env.reach);
    all.iter()
        .copied()
        .filter(|definition| !definition.is_broken() && index.inventory.wins_at(definition, Some(&here)))
        .collect()
}

pub fn obstacles<'a>(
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
        overlaps.push((other, uses.of(other).map_or(0, |usage| usage.recorded.len() as u64)));
    }
    let known = Circumstances {
        switch: index.inventory.switches.at(Some(&folder)).switch_for(definition).filter(|_| is_here),
        winner: winner_here.or(index.inventory.shadowed_by(definition)),
        sent,
        overlaps,
        unknown_names: &uses.unknown_names,
    };
    Ok(obstacles::find(definition, index.inventory, &known))
}

/// The uses and refusals of a definition, or of a name that has none.
pub fn uses_of(index: &UsageIndex<'_>, id: &Id, definition: Option<&Definition>) -> Result<Vec<Use>> {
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
