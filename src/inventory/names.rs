//! Turns what a person typed into the agent that they mean, or a helpful refusal.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Definition, Inventory};
use crate::config::places::Places;
use crate::config::project::normalize;
use crate::sys::fault::fault;
use crate::sys::text::is_same_name;

/// Something that can be named: by its name, or by its path.
pub struct Candidate<'a> {
    pub name: String,
    pub path: &'a Path,
    /// Files with one name in one folder are one agent.
    pub folder: &'a Path,
}

/// What the candidates are, for a refusal.
#[derive(Clone, Copy)]
pub struct Among {
    noun: &'static str,
    listed_by: &'static str,
}

const DEFINED: Among = Among { noun: "agent", listed_by: "prune" };
pub const ARCHIVED: Among = Among { noun: "archived agent", listed_by: "restore" };

/// Indexes of the candidates that make up the one agent that `wanted` names.
pub fn resolve_among(
    among: Among,
    wanted: &str,
    candidates: &[Candidate<'_>],
    cwd: &Path,
    places: &Places,
) -> Result<Vec<usize>> {
    let indexes = |fits: &dyn Fn(&Candidate<'_>) -> bool| {
        (0..candidates.len()).filter(|at| fits(&candidates[*at])).collect::<Vec<_>>()
    };
    let mut found = indexes(&|candidate| is_same_name(&candidate.name, wanted));
    if found.is_empty() {
        let path = real_place(&cwd.join(places.expand(wanted)));
        let is_at_path = |candidate: &&Candidate<'_>| {
            candidate.path.file_name() == path.file_name() && real_place(candidate.path) == path
        };
        let Some(named) = candidates.iter().find(is_at_path) else {
            return Err(unknown_among(
                among,
                wanted,
                candidates.iter().map(|candidate| candidate.name.as_str()),
            ));
        };
        found = indexes(&|candidate| candidate.name == named.name && candidate.folder == named.folder);
    }
    if found.iter().any(|at| candidates[*at].folder != candidates[found[0]].folder) {
        let paths: String =
            found.iter().map(|at| format!("\n  {}", places.shorten(candidates[*at].path))).collect();
        return Err(fault(
            format!("`{wanted}` could mean any of these:{paths}"),
            "give the path instead; nothing was changed",
        ));
    }
    Ok(found)
}

/// A path with its folder resolved, but not the file, which may be a symlink that is meant itself.
fn real_place(path: &Path) -> PathBuf {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| normalize(path), |(folder, name)| folder.join(name))
}

fn unknown_among<'a>(among: Among, wanted: &str, names: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let hint = nearest(wanted, names)
        .map_or(format!("`agentctl {}` lists them all", among.listed_by), |name| {
            format!("did you mean `{name}`?")
        });
    fault(format!("there is no {} named `{wanted}`", among.noun), hint)
}

/// The name that `wanted` is most likely a misspelling of.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let mut best = None;
    let mut best_score = 0.55;
    for name in names {
        let lower = name.to_lowercase();
        let at_least = if lower.contains(&wanted) { 0.7 } else { 0.0 };
        let score = strsim::normalized_damerau_levenshtein(&lower, &wanted).max(at_least);
        if score >= best_score {
            best = Some(name);
            best_score = score;
        }
    }
    best
}

/// The files of the one agent that `wanted` names.
pub fn find<'a>(
    wanted: &str,
    inventory: &'a Inventory,
    cwd: &Path,
    places: &Places,
) -> Result<Vec<&'a Definition>> {
    let all: Vec<&Definition> = inventory.agents().collect();
    let candidate = |definition: &'a Definition| Candidate {
        name: definition.name().into(),
        path: definition.path(),
        folder: &definition.source.folder,
    };
    let candidates: Vec<_> = all.iter().copied().map(candidate).collect();
    let mut found: Vec<_> =
        resolve_among(DEFINED, wanted, &candidates, cwd, places)?.into_iter().map(|at| all[at]).collect();
    // A broken copy and a working agent may share a name. The path picks one; the name, the agent.
    let path = real_place(&cwd.join(places.expand(wanted)));
    if let Some(broken) =
        found.iter().find(|definition| definition.is_broken() && real_place(definition.path()) == path)
    {
        return Ok(vec![*broken]);
    }
    if found.iter().any(|definition| !definition.is_broken()) {
        found.retain(|definition| !definition.is_broken());
    }
    Ok(found)
}
