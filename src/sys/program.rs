//! Running other programs: the schedulers' commands, and git.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use super::text::one_line;

/// Runs a command, and returns its error output if it fails.
pub fn run(words: &[impl AsRef<OsStr>]) -> Result<(), String> {
    let output = Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = one_line(&String::from_utf8_lossy(&output.stderr));
    Err(if complaint.is_empty() { output.status.to_string() } else { complaint })
}

pub fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A repository's own config could otherwise name a program to run.
    git.args(["-c", "core.fsmonitor=false"]).current_dir(folder).stdin(Stdio::null());
    git
}
