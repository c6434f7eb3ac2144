//! Installing and checking: Claude Code's settings, the schedulers, and `doctor`'s checks.
//! It only plans changes; `change` applies them.

pub mod blockers;
pub mod doctor;
pub mod guard;
pub mod hooks;
pub mod lasting;
pub mod legacy;
pub mod next_steps;
pub mod plan;
pub mod plugin;
pub mod schedule;
pub mod statusline;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::sys::fault::fault;
use crate::sys::files::real_path;

/// What is being installed, and for whom.
pub struct Target<'a> {
    pub places: &'a Places,
    /// The program that the hook and the job are to run.
    pub binary: PathBuf,
    /// Set where this program is not known to last, so that `binary` must be a copy of it.
    pub copy_from: Option<PathBuf>,
    /// The data folder of a command that is given no `--data-dir`.
    pub data_without_flag: PathBuf,
    /// This shell's `XDG_CONFIG_HOME`, under which systemd may look for the user's units.
    pub config_home: PathBuf,
    /// This shell's `XDG_DATA_HOME`, under which systemd may note when a timer last ran.
    pub data_home: PathBuf,
    /// Where the command was run, whose project's settings apply.
    pub cwd: &'a Path,
    pub reach: FolderAccess,
}

impl Target<'_> {
    fn has_usual_claude_folder(&self) -> bool {
        self.places.claude == self.places.home.join(".claude")
    }

    /// Folders are named only where they are unusual, so that a hook suits a dotfile repository.
    fn folder_flags(&self) -> Vec<(&'static str, &Path)> {
        let mut flags = Vec::new();
        if !self.has_usual_claude_folder() {
            flags.push(("--claude-dir", self.places.claude.as_path()));
        }
        if self.places.data != Places::usual_data(&self.places.claude) {
            flags.push(("--data-dir", self.places.data.as_path()));
        }
        flags
    }

    /// Where a hook records, if that is not this data folder.
    fn other_data_folder(&self, call: hooks::HookCommand) -> Option<String> {
        let folder = call.data_folder?;
        let is_this_one = real_path(&folder) == real_path(&self.places.data);
        if is_this_one { None } else { Some(self.places.shorten(folder)) }
    }
}

/// A path as text that is valid in a settings file, a plist and a unit file.
fn as_text(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        fault(
            format!("the path {path:?} has a control character or is not UTF-8"),
            "move it somewhere with a plainer name",
        )
    })
}
