//! When a folder's index may be replaced, and when it needs to be. It is derived, so it takes no lock.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::sys::fault::fault;
use crate::sys::files;

pub const MARKDOWN: &str = "INDEX.md";
pub const JSON: &str = ".index.json";
pub const MARK: &str = "AUTO-GENERATED";
pub const TITLE: &str = "# Agents Index (";

pub fn is_generated(folder: &Path) -> Result<bool> {
    let text = files::read_text(&folder.join(MARKDOWN))?.unwrap_or_default();
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    Ok(first_line.starts_with("<!--") && first_line.contains(MARK))
}

pub fn refuse_handwritten(folder: &Path) -> Result<()> {
    let path = folder.join(MARKDOWN);
    if !is_generated(folder)? && files::read_text(&path)?.is_some_and(|text| !text.trim().is_empty()) {
        let cause = format!("{} was not written by agentctl", path.display());
        return Err(fault(cause, "move it away, or pass --force to replace it"));
    }
    Ok(())
}

/// Filters these files and their new texts to those that are missing or differ in more than the date.
pub fn stale(wanted: Vec<(PathBuf, &str)>) -> Result<Vec<(PathBuf, &str)>> {
    let mut stale = Vec::new();
    for (path, text) in wanted {
        if files::read_text(&path)?.is_none_or(|old| undated(&old).ne(undated(text))) {
            stale.push((path, text));
        }
    }
    Ok(stale)
}

fn undated(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    lines.map(|line| if line.starts_with(TITLE) { line.split('·').next().unwrap_or(line) } else { line })
}
