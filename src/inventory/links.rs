//! The symlinks by which a command can reach an item's files without spelling their path.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Definition;
use super::folder::VENDORED;
use crate::config::places::Places;
use crate::sys::files;
use crate::sys::files::Resolve;

/// A folder is searched level by level, until this many of its files and folders have been seen.
const MOST_ENTRIES: usize = 50_000;
/// Folders in a home whose own entries are looked at.
const IN_HOME: [&str; 3] = ["", "bin", ".local/bin"];
/// The same in a project, whose search passes over the folders above these.
const IN_PROJECT: [&str; 3] = [".git/hooks", "node_modules/.bin", ".venv/bin"];
/// Files by which a build tool marks a folder as its own output, as Cargo does with `target`. Nobody keeps a link there.
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", ".rustc_info.json", "pyvenv.cfg"];
/// What Claude Code itself fills in its folder.
const NOT_THE_USERS: [&str; 4] = ["projects", "plugins", "file-history", "session-env"];

pub struct Link {
    pub path: PathBuf,
    /// The real path of what it leads to.
    pub target: PathBuf,
}

impl Link {
    fn at(path: PathBuf) -> Option<Self> {
        Some(Self { target: path.resolved().ok()?, path })
    }

    /// Whether it only gives the whole item to another program, and would go on working without the item.
    /// Archiving moves a file, but not one behind a link or in a plugin. A link under another name is more than
    /// that: a command can use the item through it, and no transcript would have the item's name.
    pub fn only_shares(&self, item: &Definition) -> bool {
        let Some(own) = item.own_path().filter(|own| files::real_path(own) == self.target) else {
            return false;
        };
        let stays = own.is_dir() || own.is_symlink() || item.source.plugin.is_some();
        let name = self.path.file_name();
        stays && (name == own.file_name() || name == self.target.file_name())
    }

    /// Whether it is a folder of items, or lies in one. A plugin's skills may be linked there.
    pub fn holds_items(&self) -> bool {
        ["agents", "skills", "commands"]
            .iter()
            .any(|name| self.path.ancestors().any(|above| above.ends_with(Path::new(".claude").join(name))))
    }
}

pub fn find(places: &Places, projects: &BTreeSet<PathBuf>) -> Vec<Link> {
    // A folder inside another has a search of its own.
    let mut roots = projects.clone();
    roots.insert(places.claude.clone());
    let mut not_entered = roots.clone();
    not_entered.extend(NOT_THE_USERS.map(|name| places.claude.join(name)));
    not_entered.insert(places.data.clone());
    let mut links: Vec<Link> = roots.par_iter().flat_map(|root| under(root, &not_entered)).collect();

    let mut folders = Vec::from(IN_HOME.map(|name| places.home.join(name)));
    folders.extend(projects.iter().flat_map(|project| IN_PROJECT.map(|name| project.join(name))));
    let entries = folders.iter().flat_map(|folder| files::paths_in(folder));
    links.extend(entries.filter(|path| path.is_symlink()).filter_map(Link::at));
    links
}

fn under(root: &Path, not_entered: &BTreeSet<PathBuf>) -> Vec<Link> {
    let mut links = Vec::new();
    let mut waiting = VecDeque::from([root.to_path_buf()]);
    let mut seen = 0;
    while let Some(folder) = waiting.pop_front().filter(|_| seen < MOST_ENTRIES) {
        let entries: Vec<fs::DirEntry> = fs::read_dir(&folder).into_iter().flatten().flatten().collect();
        if folder != root
            && entries.iter().any(|entry| CACHE_MARKS.iter().any(|mark| entry.file_name() == *mark))
        {
            continue;
        }
        for entry in entries {
            seen += 1;
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_symlink() {
                links.extend(Link::at(entry.path()));
            } else if kind.is_dir() && !VENDORED.iter().any(|name| entry.file_name() == *name) {
                waiting.extend(Some(entry.path()).filter(|folder| !not_entered.contains(folder)));
            }
        }
    }
    links
}
