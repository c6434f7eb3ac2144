//! Clears what a killed change left behind.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::archive;
use super::archive::MANIFEST;
use super::client_lock::ClientLock;
use super::file_edit::FileRole;
use super::json_file::is_blank;
use super::step::Step;
use crate::config::places::Places;
use crate::sys::files;

/// Where a change is at work. This is written into the lock file before the first step and erased after the
/// last, so a change that finds it there knows that the one before was killed, and where to clear up.
#[derive(Default, Serialize, Deserialize)]
pub struct Underway {
    /// Beside each of these there may be a half-written file, or our hold on Claude Code's lock.
    files: BTreeSet<String>,
    /// The folders that it creates or removes. One that is empty after a kill is ours to remove.
    folders: BTreeSet<String>,
    /// The settings files that are missing or blank either before the change or after it.
    blank_settings: BTreeSet<String>,
}

impl Underway {
    pub fn new(steps: &[Step], places: &Places) -> Self {
        let mut underway = Self::default();
        for step in steps {
            if let Some(path) = step.destination() {
                underway.files.insert(places.shorten(path));
                let new_folders = path.ancestors().skip(1).take_while(|folder| !files::is_there(folder));
                underway.folders.extend(new_folders.map(|folder| places.shorten(folder)));
            }
            if let Step::RemoveIfEmpty(folder) = step {
                underway.folders.insert(places.shorten(folder));
            }
            if let Step::Edit(edit) = step
                && edit.kind == FileRole::Settings
                && (is_blank(edit.old.as_deref()) || is_blank(edit.new.as_deref()))
            {
                underway.blank_settings.insert(places.shorten(&edit.path));
            }
        }
        underway
    }

    /// A failure is ignored. The note only helps to tidy up, and a full disk must not stop a restore.
    pub fn write_to(&self, mut lock: &File) {
        let text = serde_json::to_vec(self).unwrap_or_default();
        drop(lock.rewind().and_then(|()| lock.write_all(&text)));
    }

    pub fn read_from(mut lock: &File) -> Option<Self> {
        lock.rewind().ok()?;
        serde_json::from_str(&std::io::read_to_string(lock).ok()?).ok()
    }

    pub fn erase(lock: &File) {
        drop(lock.set_len(0));
    }

    /// Removes the half-written files, the locks and the empty folders that the change left.
    pub fn clear(&self, places: &Places) {
        let paths: Vec<PathBuf> = self.files.iter().map(|file| places.expand(file)).collect();
        clear_beside(paths.iter().map(PathBuf::as_path));
        for settings in paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
            ClientLock::clear(settings);
        }
        // In reverse order, a folder comes before the one that holds it.
        for folder in self.folders.iter().rev() {
            drop(fs::remove_dir(places.expand(folder)));
        }
    }

    /// The settings files that the change had not yet filled, or had already emptied. Records can still name
    /// such a file, and would pass for those of a file that is only away for a while.
    pub fn settings_left_blank(&self, places: &Places) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = self.blank_settings.iter().map(|file| places.expand(file)).collect();
        paths.retain(|path| files::read_bytes(path).is_ok_and(|bytes| is_blank(bytes.as_deref())));
        paths
    }
}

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
