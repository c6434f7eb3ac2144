//! Walks an `agents` folder as Claude Code does: every `*.md`, at any depth, through symlinks.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::agent_file;
use super::agent_file::{Flaw, Reading};
use crate::sys::clock::Millis;
use crate::sys::files::Resolve;
use crate::sys::{files, protected};

const MAX_AGENT_FILE: u64 = 1 << 20;
/// Other people's code, which a skill or hook installs beside itself.
pub const VENDORED: [&str; 5] = [".git", "node_modules", ".venv", "site-packages", "__pycache__"];

#[derive(Clone, Debug)]
pub struct FolderEntry {
    pub path: PathBuf,
    pub reading: Reading,
    pub modified: Millis,
    /// The file behind a symlink, or under a symlinked folder.
    pub link_target: Option<PathBuf>,
    pub is_under_link: bool,
}

pub struct Walked {
    pub path: PathBuf,
    pub is_under_link: bool,
    /// Why a folder could not be entered.
    pub flaw: Option<Flaw>,
}

pub fn read(folder: &Path) -> Vec<FolderEntry> {
    read_with(folder, agent_file::read)
}

/// `root` may also be a single file.
pub fn read_with(root: &Path, interpret: impl Fn(&str, &str) -> Reading) -> Vec<FolderEntry> {
    let is_markdown =
        |found: &Walked| found.flaw.is_some() || found.path.extension().is_some_and(|ending| ending == "md");
    let entry = |Walked { path, is_under_link, flaw }| {
        if let Some(flaw) = flaw {
            let reading = Reading::PassedOver(flaw);
            return FolderEntry { path, reading, modified: 0, link_target: None, is_under_link };
        }
        let modified = files::modified(&path);
        let link_target = (is_under_link || path.is_symlink()).then(|| path.resolved().ok()).flatten();
        let reading = read_file(&path, &interpret);
        FolderEntry { path, reading, modified, link_target, is_under_link }
    };
    walk(root, &[".git"]).into_iter().filter(is_markdown).map(entry).collect()
}

fn read_file(path: &Path, interpret: impl Fn(&str, &str) -> Reading) -> Reading {
    let passed_over = |rule, message: String, fix| Reading::PassedOver(Flaw::new(rule, 1, message, fix));
    let bytes = match files::read_bounded(path, MAX_AGENT_FILE) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            return passed_over(
                "oversized",
                format!("it was not read: {error}"),
                "move long material out of the agent's file",
            );
        }
        Err(error) => return Reading::PassedOver(Flaw::unreadable(&error)),
    };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match interpret(&files::decode(&bytes), &stem) {
        Reading::Loads(agent) if files::is_utf16(&bytes) => {
            Reading::Broken(Flaw { name: Some(agent.name), ..Flaw::utf16() })
        }
        Reading::NoAgent if bytes.contains(&0) && !files::is_utf16(&bytes) => {
            passed_over("binary", "it is not a text file".into(), "remove it from the agents folder")
        }
        reading => reading,
    }
}

/// Every file under `root`, in order, each folder once. Folders with a `skipped` name are not entered.
pub fn walk(root: &Path, skipped: &[&str]) -> Vec<Walked> {
    let mut found = Vec::new();
    let mut visited = HashSet::new();
    if protected::allows(root) && root.is_file() {
        return vec![Walked { path: root.into(), is_under_link: false, flaw: None }];
    }
    // Linked folders are walked last, so that a file reachable both ways is known by its real path.
    let mut waiting = VecDeque::from([(root.to_path_buf(), root.is_symlink())]);
    while let Some((folder, is_under_link)) = waiting.pop_front() {
        let mut refuse = |flaw| found.push(Walked { path: folder.clone(), is_under_link, flaw: Some(flaw) });
        let (real, entries) =
            match files::list_folder(&folder).and_then(|entries| Ok((folder.resolved()?, entries))) {
                Ok(opened) => opened,
                Err(error) if files::is_absent(&error) => continue,
                Err(error) => {
                    refuse(Flaw::new(
                        "unreadable",
                        1,
                        format!("the folder cannot be read: {error}"),
                        "fix its permissions",
                    ));
                    continue;
                }
            };
        let leads_up = || {
            folder
                .parent()
                .and_then(|above| above.resolved().ok())
                .is_some_and(|above| above.starts_with(&real))
        };
        if !visited.insert(real.clone()) {
            if leads_up() {
                refuse(Flaw::new(
                    "symlink-loop",
                    1,
                    "the link leads back to a folder above it",
                    "remove the link",
                ));
            }
            continue;
        }
        let mut entries: Vec<fs::DirEntry> = entries
            .flatten()
            .filter(|entry| !skipped.iter().any(|name| entry.file_name() == *name))
            .collect();
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries.into_iter().rev() {
            match (entry.file_type(), entry.path()) {
                (Ok(kind), path) if kind.is_dir() => waiting.push_front((path, is_under_link)),
                // It may be a folder. Opening it as one is refused, and that is reported like any closed folder.
                (Ok(kind), path) if kind.is_symlink() && !protected::allows(&path) => {
                    waiting.push_back((path, true));
                }
                (Ok(kind), path) if kind.is_symlink() && path.is_dir() => waiting.push_back((path, true)),
                (_, path) => found.push(Walked { path, is_under_link, flaw: None }),
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}
