//! Avoids conflicts with other programs that write Claude Code's settings.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::sys::fault::fault;
use crate::sys::files;

/// A lock of this age was left by a program that died.
const STALE_AFTER: Duration = Duration::from_secs(10);
const GIVE_UP_AFTER: Duration = Duration::from_secs(12);
const PAUSE: Duration = Duration::from_millis(25);

/// The folder that Claude Code makes beside a settings file while it writes it. Claude Code waits for
/// under a second, so this is held for one replacement only.
pub struct ClientLock(PathBuf);

impl ClientLock {
    fn folder_for(settings: &Path) -> PathBuf {
        settings.with_added_extension("lock")
    }

    /// Removes the lock that a killed change may have left. Claude Code's own looks the same, so this waits
    /// until the lock is given up or stale.
    pub fn clear(settings: &Path) {
        if files::is_there(&Self::folder_for(settings)) {
            drop(Self::take(settings));
        }
    }

    pub fn take(settings: &Path) -> Result<Self> {
        let folder = Self::folder_for(settings);
        let began = Instant::now();
        loop {
            match fs::create_dir(&folder) {
                Ok(()) => return Ok(Self(folder)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot create {}", folder.display()));
                }
            }
            let is_stale = files::age(&folder).is_some_and(|age| age >= STALE_AFTER);
            if is_stale && fs::remove_dir(&folder).is_ok() {
                continue;
            }
            if began.elapsed() > GIVE_UP_AFTER || is_stale && files::is_there(&folder) {
                let cause = format!("another program has locked the settings with {}", folder.display());
                return Err(fault(
                    cause,
                    "try again, or remove it if no program is writing; nothing was changed",
                ));
            }
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for ClientLock {
    fn drop(&mut self) {
        drop(fs::remove_dir(&self.0));
    }
}

/// Waits while the file is empty only because it is being written. With `render > settings.json`, the shell
/// empties the file before it starts the program whose output is to fill it.
pub fn wait_until_written(settings: &Path) -> Result<()> {
    let began = Instant::now();
    while files::may_be_half_written(settings) {
        if began.elapsed() > GIVE_UP_AFTER {
            let cause = format!("{} is empty, and another program has it open", settings.display());
            return Err(fault(cause, "try again when that has finished; nothing was changed"));
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}
