//! Searches the transcripts for the names of items, and stores what it finds as traces.
//!
//! This comes after the transcripts have been read, since only they say which projects there are, and so which
//! items. The hook leaves it to the next command.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::old_traces;
use crate::config::Env;
use crate::history::store::Store;
use crate::history::traces;
use crate::model::name_finder::{NameFinder, SoughtItem};
use crate::model::traces::{Trace, Traces};
use crate::model::{Id, Kind};
use crate::sys::{files, stable_hash};
use crate::transcripts::claude::names;

/// Searches what is new, and everything again if one of `items` is new. The items of earlier searches are looked
/// for too, since a scheduled job cannot open the projects that define them. Says whether the traces
/// have changed.
pub fn search_transcripts(
    store: &Store,
    items: &[SoughtItem],
    has_old_traces: bool,
    env: Env<'_>,
) -> Result<bool> {
    let mut hashes = store.sought_hashes()?;
    let mut by_hash = BTreeMap::new();
    let mut new_items = Vec::new();
    for item in items {
        let (hash, json) = hash_and_json(item);
        by_hash.insert(hash, item.clone());
        if hashes.insert(hash) {
            // An item that a pattern masks is searched for only by commands that find it defined.
            let may_be_stored = env.config.redactor.mask(&json) == json;
            new_items.push((hash, may_be_stored.then_some(json)));
        }
    }
    let sought = hashes.iter().fold(0, |all: i64, hash| all.wrapping_add(*hash));
    let unsearched = if hashes.is_empty() { Vec::new() } else { store.unsearched_files(sought)? };
    if unsearched.is_empty() && new_items.is_empty() && !has_old_traces {
        return Ok(false);
    }

    by_hash.extend(store.sought_items()?);
    let finder = NameFinder::new(by_hash.into_values().collect())?;
    if has_old_traces {
        old_traces::convert_file(&finder, env)?;
    }
    let results: Vec<_> = unsearched
        .par_iter()
        .map(|file| names::search(&file.path, file.earlier, file.session_folder.as_deref(), &finder))
        .collect();
    let mut found = Traces::default();
    let mut searched = Vec::new();
    let mut unreadable = Vec::new();
    for (file, result) in unsearched.iter().zip(results) {
        match result {
            Ok((traces, part)) => {
                found.add_all(traces);
                searched.push((file, part));
            }
            Err(error) if files::is_absent(&error) => {}
            Err(_) => unreadable.push(file.path.clone()),
        }
    }

    let found = without_recorded_calls(found, store, env)?;
    // The traces are written first, so that a kill in between loses none.
    let has_new_traces = has_old_traces || !found.0.is_empty();
    traces::append(found, env)?;
    store.in_transaction(|| {
        for (hash, json) in &new_items {
            store.add_sought_item(*hash, json.as_deref())?;
        }
        for (file, part) in searched {
            store.save_search(file, sought, part)?;
        }
        store.add_unreadable_files(&unreadable)
    })?;
    Ok(has_new_traces)
}

/// The record of an agent's call holds the agent's name, so the search finds it. Where history already has that call
/// as a run, the trace is left out, since every command would have to read it. After a year, that reading was 4% of
/// the instructions of `status`.
///
/// It stays for a worktree outside its project. Once that is removed, the run counts for the project's agent of that
/// name. Only the trace then still counts for the user's, which ran if the branch lacked the project's file.
fn without_recorded_calls(found: Traces, store: &Store, env: Env<'_>) -> Result<Traces> {
    let mut others = Traces::default();
    for ((trace, cwd), seen) in found.0 {
        let is_recorded = match (&trace, &cwd) {
            (Trace::Named(Id { kind: Kind::Agent, name }), Some(cwd)) => {
                let cwd = env.places.shorten(cwd);
                let project = store.project_of_run_at(seen.ts, name, &cwd)?;
                project.is_some_and(|project| Path::new(&cwd).starts_with(project))
            }
            _ => false,
        };
        if !is_recorded {
            others.add(trace, cwd, seen.ts, seen.place);
        }
    }
    Ok(others)
}

/// Those of `items` that no transcript has been searched for. A command that must not sync cannot judge them.
pub fn never_sought<'a>(store: &Store, items: &'a [SoughtItem]) -> Result<Vec<&'a SoughtItem>> {
    let hashes = store.sought_hashes()?;
    Ok(items.iter().filter(|item| !hashes.contains(&hash_and_json(item).0)).collect())
}

fn hash_and_json(item: &SoughtItem) -> (i64, String) {
    let json = serde_json::to_string(item).expect("string keys");
    (stable_hash(&json) as i64, json)
}
