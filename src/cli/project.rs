//! What `--project` means.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::context::Loaded;
use super::{Context, console};
use crate::config::project;
use crate::config::project::FolderAccess;
use crate::config::switched::SwitchList;
use crate::history::projects::ProjectNames;
use crate::sys::fault::fault;
use crate::sys::redact::MASK;
use crate::sys::text::some_of;

/// The root of the project that is meant. A folder that exists means its own project, even one without
/// a session. Anything else is the path or the folder's name of a project that history or a switch knows.
pub fn resolve(wanted: &Path, context: &Context) -> Result<PathBuf> {
    let places = &context.places;
    let folder = as_typed(wanted, context);
    if folder.is_dir() {
        return Ok(main_checkout(wanted, context));
    }
    // A damaged list of switches is reported by the commands that need it.
    let switches = SwitchList::load(places).map(|list| list.switches).unwrap_or_default();
    let mut known: BTreeSet<PathBuf> =
        switches.iter().filter_map(|switch| Some(places.expand(switch.project.as_ref()?))).collect();
    if !known.contains(&folder) {
        let store = context.store(context.env(FolderAccess::Projects)?)?;
        known.extend(store.projects()?.iter().map(|project| places.expand(project)));
    }
    if known.contains(&folder) {
        return Ok(folder);
    }
    // A project from Windows has backslashes.
    let slashed = |path: &Path| PathBuf::from(path.to_string_lossy().replace('\\', "/"));
    let by_name: Vec<&PathBuf> =
        known.iter().filter(|project| slashed(project).ends_with(slashed(wanted))).collect();
    let name = wanted.display();
    let (cause, choices) = match by_name[..] {
        [only] => return Ok(only.clone()),
        [] => (
            format!("{name} is not a folder, and no project in history is called {name}"),
            known.iter().collect(),
        ),
        _ => (format!("several projects are called {name}"), by_name),
    };
    let mut hint = "give a project's folder".to_owned();
    if !choices.is_empty() {
        hint += &format!(": {}", some_of(choices.iter().map(|project| places.shorten(project)), 10));
    }
    Err(fault(format!("--project: {cause}"), hint))
}

/// For a command that adds up the runs of the project at `root`. History has a run's project only as the user's
/// patterns masked it, so projects that they mask alike cannot be told apart.
pub fn warn_if_masked_like_another(root: &Path, loaded: &Loaded<'_>) -> Result<()> {
    let mut names = ProjectNames::new(loaded.env);
    let (stored, name) = (loaded.env.places.shorten(root), names.of_root(root));
    if !name.contains(MASK) {
        return Ok(());
    }
    let projects = loaded.store.projects()?;
    if projects.iter().any(|other| *other != stored && **other != *name && names.of_stored(other) == name) {
        console::warning(&format!(
            "your `redact` patterns give several projects the name {name}, so all of them are counted"
        ));
    }
    Ok(())
}

/// The demo has a home and a working folder of its own.
fn as_typed(folder: &Path, context: &Context) -> PathBuf {
    project::normalize(&context.cwd.join(context.places.expand(folder)))
}

pub fn main_checkout(folder: &Path, context: &Context) -> PathBuf {
    project::locate(&as_typed(folder, context), &context.places.home, FolderAccess::Projects).root
}

/// As [`resolve`], for a command that may write the project's settings.
pub fn resolve_writable(wanted: &Path, context: &Context) -> Result<PathBuf> {
    let root = resolve(wanted, context)?;
    if context.is_demo && !root.starts_with(&context.places.home) {
        return Err(fault("--project: the demo has only its own projects", "try --project ."));
    }
    if !root.is_dir() {
        return Err(fault(
            format!("--project: {} is not a folder", root.display()),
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
