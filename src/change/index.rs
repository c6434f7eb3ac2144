//! When a folder's index may be replaced, and when it needs to be. It is derived, so it takes no lock.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::file_edit::{FileEdit, FileRole};
use crate::config::places::Places;
use crate::sys::fault::fault;
use crate::sys::files::{self, Access};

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

/// Saves one of the index's files. The text waits in the data folder, so that a kill leaves nothing
/// half-written in a project. `index` also runs with no data folder, as in CI, and then writes beside the file.
pub fn save(path: &Path, text: &str, places: &Places) -> Result<()> {
    let edit = FileEdit::to(path.into(), Some(text.into()), FileRole::Users(Access::Shared));
    if let Ok(Some(edit)) = edit
        && edit.apply(&places.data).is_ok()
    {
        return Ok(());
    }
    files::replace(path, Access::Shared, text)
}

/// The lines that say something, with the date left out of the title.
fn undated(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    lines.map(|line| if line.starts_with(TITLE) { line.split('·').next().unwrap_or(line) } else { line })
}
