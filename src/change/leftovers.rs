//! Clears what a killed change left behind.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::archive;
use super::archive::MANIFEST;
use crate::config::places::Places;
use crate::sys::files;

/// Removes half-written files, and archive folders that no longer hold an agent. An archived file is kept
/// even if a copy is back in its original place, since that copy may be deleted again. The lock must be held.
pub fn clear(places: &Places) {
    for folder in files::paths_in(&places.archive()) {
        if !folder.is_symlink() && fs::read_dir(&folder).is_ok() && !archive::holds_a_file(&folder) {
            files::clear_partials(&folder);
            drop(fs::remove_file(folder.join(MANIFEST)));
            drop(fs::remove_dir(&folder));
        }
    }
    for folder in [&places.data, &places.agents()] {
        files::clear_partials(folder);
    }
    clear_beside([&*places.settings()].into_iter());
}

/// Removes half-written files from the folders of these paths, and from those that they link to.
pub fn clear_beside<'a>(paths: impl Iterator<Item = &'a Path>) {
    let mut folders = BTreeSet::new();
    for path in paths {
        folders.extend(path.parent().map(PathBuf::from));
        folders.extend(files::link_target(path).parent().map(PathBuf::from));
    }
    for folder in folders {
        files::clear_partials(&folder);
    }
}
