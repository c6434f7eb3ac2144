//! The symlinks by which a command can reach an item's files without spelling their path.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folder::VENDORED;
use crate::sys::files;
use crate::sys::files::Resolve;

/// A project is searched level by level, until this many of its files and folders have been seen.
const MOST_ENTRIES: usize = 50_000;
/// The folders in a home that are usually on `PATH`.
const PROGRAM_FOLDERS: [&str; 2] = ["bin", ".local/bin"];

pub struct Link {
    pub path: PathBuf,
    /// The real path of what it leads to.
    pub target: PathBuf,
}

impl Link {
    fn at(path: PathBuf) -> Option<Self> {
        Some(Self { target: path.resolved().ok()?, path })
    }

    /// The shortest path through this link that is sure to lie in `item`, which must be a real path.
    pub fn path_into(&self, item: &Path) -> Option<PathBuf> {
        if self.target.starts_with(item) {
            return Some(self.path.clone());
        }
        Some(self.path.join(item.strip_prefix(&self.target).ok()?))
    }
}

pub fn in_projects(projects: &BTreeSet<PathBuf>) -> Vec<Link> {
    projects.par_iter().flat_map(|project| in_project(project, projects)).collect()
}

fn in_project(project: &Path, projects: &BTreeSet<PathBuf>) -> Vec<Link> {
    let mut links = Vec::new();
    let mut waiting = VecDeque::from([project.to_path_buf()]);
    let mut seen = 0;
    while let Some(folder) = waiting.pop_front().filter(|_| seen < MOST_ENTRIES) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_symlink() {
                links.extend(Link::at(entry.path()));
            } else if kind.is_dir() && !VENDORED.iter().any(|name| entry.file_name() == *name) {
                // A project inside this one has a search of its own.
                waiting.extend(Some(entry.path()).filter(|folder| !projects.contains(folder)));
            }
        }
    }
    links
}

/// These run by their bare names, so no command shows a path.
pub fn among_programs(home: &Path) -> Vec<Link> {
    let programs = PROGRAM_FOLDERS.iter().flat_map(|folder| files::paths_in(&home.join(folder)));
    programs.filter(|path| path.is_symlink()).filter_map(Link::at).collect()
}
