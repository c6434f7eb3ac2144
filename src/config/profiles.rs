//! Other Claude folders. People keep one for each account, and often share their agents between them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Config;
use super::places::Places;
use crate::sys::files;
use crate::sys::files::Resolve;

/// The folders of `other_claude_dirs`. A relative one starts in the home folder.
pub fn configured(places: &Places, config: &Config) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in &config.other_claude_dirs {
        let mut folder = places.home.join(places.expand(folder));
        // People often name the `projects` folder itself, which would look like a profile with no uses.
        if folder.ends_with("projects") && !folder.join("projects").is_dir() {
            folder.pop();
        }
        folders.push(folder);
    }
    folders
}

/// Every `projects` folder that is read, each once.
pub fn transcript_folders(places: &Places, config: &Config) -> Vec<PathBuf> {
    let mut folders = vec![places.projects()];
    folders.extend(configured(places, config).iter().map(|claude| claude.join("projects")));
    let mut seen = BTreeSet::new();
    folders.retain(|folder| seen.insert(folder.resolved().unwrap_or(folder.clone())));
    folders
}

/// The Claude folders in the usual places that have transcripts which are not read.
pub fn unread(places: &Places, config: &Config) -> Vec<PathBuf> {
    let mut found = vec![places.home.join(".config/claude")];
    for path in files::paths_in(&places.home) {
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".claude")) {
            found.push(path);
        }
    }
    found.sort();
    let mut seen: BTreeSet<PathBuf> =
        transcript_folders(places, config).iter().filter_map(|folder| folder.resolved().ok()).collect();
    found.retain(|claude| claude.join("projects").resolved().is_ok_and(|real| seen.insert(real)));
    found
}
