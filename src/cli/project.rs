//! What `--project` means.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Context;
use crate::config::project;
use crate::config::project::FolderAccess;
use crate::history::store::Store;
use crate::sys::fault::fault;
use crate::sys::text::some_of;

/// A project of history, by its folder or its name, or else any folder: it need not have had a session.
pub fn known(wanted: &Path, context: &Context, store: &Store) -> Result<PathBuf> {
    let known: Vec<PathBuf> =
        store.projects()?.iter().map(|project| context.places.expand(project)).collect();
    let folder = as_typed(wanted, context);
    let root = main_checkout(wanted, context);
    // A project from Windows has backslashes.
    let slashed = |path: &Path| PathBuf::from(path.to_string_lossy().replace('\\', "/"));
    let by_name: Vec<&PathBuf> =
        known.iter().filter(|project| slashed(project).ends_with(slashed(wanted))).collect();
    if known.contains(&root) && (folder.exists() || by_name.is_empty()) {
        return Ok(root);
    }
    let refusal = |cause: &str, choices: Vec<&PathBuf>| {
        let choices = some_of(choices.iter().map(|project| context.places.shorten(project)), 10);
        fault(
            format!("--project: {cause} called {}", wanted.display()),
            format!("give a project's folder: {choices}"),
        )
    };
    match by_name[..] {
        [only] => Ok(only.clone()),
        _ if folder.is_dir() => Ok(root),
        [] => Err(refusal("no project in history is", known.iter().collect())),
        _ => Err(refusal("several projects are", by_name)),
    }
}

/// The demo has a home and a working folder of its own.
fn as_typed(folder: &Path, context: &Context) -> PathBuf {
    project::normalize(&context.cwd.join(context.places.expand(folder)))
}

pub fn main_checkout(folder: &Path, context: &Context) -> PathBuf {
    project::locate(&as_typed(folder, context), &context.places.home, FolderAccess::Projects).root
}

/// A project whose settings can be written.
pub fn existing(folder: &Path, context: &Context) -> Result<PathBuf> {
    let root = main_checkout(folder, context);
    if context.is_demo && !root.starts_with(&context.places.home) {
        return Err(fault("--project: the demo has only its own projects", "try --project ."));
    }
    if !as_typed(folder, context).is_dir() || !root.is_dir() {
        return Err(fault(
            format!("--project: {} is not a folder", folder.display()),
            "give the project's folder",
        ));
    }
    if root.to_str().is_none() {
        return Err(fault(
            format!("--project: the name of {} is not UTF-8", root.display()),
            "rename it first",
        ));
    }
    Ok(root)
}
