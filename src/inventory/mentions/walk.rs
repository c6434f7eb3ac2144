//! The files to search under one root.

use std::fs;
use std::path::Path;

use crate::inventory::agent_file::Flaw;
use crate::inventory::folder;
use crate::inventory::folder::{VENDORED, Walked};

pub fn files_under(root: &Path) -> Vec<Walked> {
    if !root.ends_with("skills") || !root.is_dir() {
        return folder::walk(root, &VENDORED);
    }
    let mut found = Vec::new();
    add_skill_files(root, 0, &mut found);
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// A skill's folder may be a link. A link inside it may lead to a whole repository, or to an uninstalled
/// Python, and neither is part of the skill.
fn add_skill_files(folder: &Path, depth: usize, found: &mut Vec<Walked>) {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries.flatten(),
        Err(error) => {
            return found.push(Walked {
                path: folder.into(),
                is_under_link: false,
                flaw: Some(Flaw::unreadable(&error)),
            });
        }
    };
    for entry in entries.filter(|entry| !VENDORED.iter().any(|name| entry.file_name() == *name)) {
        let path = entry.path();
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if !path.is_dir() {
            if depth == 0 || path.ends_with("SKILL.md") || path.exists() {
                found.push(Walked { path, is_under_link: false, flaw: None });
            }
        } else if !is_link || depth == 0 || depth == 1 && path.join("SKILL.md").is_file() {
            add_skill_files(&path, depth + 1, found);
        } else {
            // Only the link's own target is searched.
            found.push(Walked { path, is_under_link: false, flaw: None });
        }
    }
}
