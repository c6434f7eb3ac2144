//! Writes and removes a scheduler's file without losing what the user put there.
//!
//! Each scheduler supplies `is_unedited`, which says whether a text is its shipped file, or one that `install`
//! would write for some time and some folders.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::change::step::Step;
use crate::sys::files::{self, Access};

/// Empty if the file is missing or cannot be read.
pub fn text(path: &Path) -> String {
    files::read_text(path).ok().flatten().unwrap_or_default()
}

/// No steps if the file has this text already.
pub fn write(path: PathBuf, new: String, is_unedited: impl Fn(&str) -> bool) -> Result<Vec<Step>> {
    if text(&path) == new {
        return Ok(Vec::new());
    }
    // The file behind a link belongs to a checkout or a dotfile repository, so it stays as it is.
    if path.is_symlink() {
        return Ok(vec![Step::ReplaceLink { path, text: new }]);
    }
    let mut steps = Vec::new();
    if let Some(bytes) = files::read_bytes(&path)?
        && !is_unedited(&files::decode(&bytes))
    {
        steps.push(Step::BackUp { path: path.clone(), bytes });
    }
    steps.extend(Step::write(path, new, Access::Shared)?);
    Ok(steps)
}

/// `None` if there is no such file.
pub fn remove(path: PathBuf, is_unedited: impl Fn(&str) -> bool) -> Option<Step> {
    if !files::is_there(&path) {
        None
    } else if path.is_symlink() || is_unedited(&text(&path)) {
        Some(Step::Remove(path))
    } else {
        Some(Step::Retire(path))
    }
}
