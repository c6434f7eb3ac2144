//! Clears what a killed change left behind.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::archive::{self, MANIFEST};
use crate::config::places::Places;
use crate::sys::files;

/// Removes half-written files, spare copies of files that are in their place, and the folders of the
/// archive that hold no agent any more. The lock must be held.
pub fn clear(places: &Places) {
    for entry in archive::list(places).0 {
        for file in &entry.manifest.files {
            if is_copy(&entry.stored(file), &places.expand(&file.path)) {
                drop(fs::remove_file(entry.stored(file)));
            }
        }
    }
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

/// Whether these are two files with the same bytes, or two links to the same place. One file that is
/// reached by two paths is no copy of itself.
fn is_copy(a: &Path, b: &Path) -> bool {
    if !files::is_there(b) || a.parent().map(files::real_path) == b.parent().map(files::real_path) {
        return false;
    }
    if a.is_symlink() || b.is_symlink() {
        return fs::read_link(a).ok() == fs::read_link(b).ok();
    }
    matches!((files::read_bytes(a), files::read_bytes(b)), (Ok(Some(a)), Ok(Some(b))) if a == b)
}
