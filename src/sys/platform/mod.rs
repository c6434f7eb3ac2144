//! What differs between operating systems. `unix` and `windows` offer the same names, and no other folder asks
//! which system it is on.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_files;
#[cfg(unix)]
mod unix_processes;
#[cfg(windows)]
mod windows;

#[cfg(windows)]
pub use windows::*;
#[cfg(unix)]
pub use {unix::*, unix_files::*, unix_processes::*};

use super::clock::{MINUTE, Millis};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Linux,
    MacOs,
    Windows,
}

/// Any other Unix counts as Linux.
pub const SYSTEM: System = if cfg!(windows) {
    System::Windows
} else if cfg!(target_os = "macos") {
    System::MacOs
} else {
    System::Linux
};

/// Where an administrator puts Claude Code's settings and agents.
pub const MANAGED_FOLDER: &str = match SYSTEM {
    System::Linux => "/etc/claude-code",
    System::MacOs => "/Library/Application Support/ClaudeCode",
    System::Windows => r"C:\Program Files\ClaudeCode",
};

/// Where a configuration profile puts its preferences.
pub const MANAGED_PREFERENCES: Option<&str> =
    if cfg!(target_os = "macos") { Some("/Library/Managed Preferences") } else { None };

/// Whether Claude Code, started in a subfolder, reads the `settings.local.json` of the project's root.
pub const READS_LOCAL_SETTINGS_OF_ROOT: bool = !cfg!(windows);

/// Whether a hook's command is sure to run in a POSIX shell. On Windows it may be Git Bash or PowerShell.
pub const HAS_POSIX_SHELL: bool = !cfg!(windows);

/// What a process wrote down about its own start. That tells it apart from a later process with the same pid.
#[derive(Clone, Copy, Default)]
pub struct Birth {
    /// Clock ticks since boot, as Linux counts them.
    #[cfg_attr(windows, allow(dead_code))]
    pub ticks: Option<u64>,
    /// A time at which it was already running.
    pub by: Option<Millis>,
}

impl Birth {
    /// Whether this process was running well before `start`. One that started then must be a different process.
    fn is_before(self, start: Millis) -> bool {
        // This allows for a coarse start time, and for a clock that has been put right since.
        self.by.is_some_and(|by| start - 5 * MINUTE > by)
    }
}

/// Whether `domain`, as Claude Code spells it on a system with one set of pids, is this machine.
fn is_domain_of(system: &str, domain: &str, host: &str) -> bool {
    domain == system || domain.eq_ignore_ascii_case(&format!("{system}:{host}"))
}
