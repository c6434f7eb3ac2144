//! Files, processes and the console, on Windows.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
pub use std::os::windows::fs::symlink_file as symlink;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate};
use tempfile::NamedTempFile;
/// For a detached child. The standard library's would get a copy of this process's own pipes, whatever its stdout
/// is set to, and so keep Claude Code waiting until it has ended.
pub use windows_spawn as process;

use super::Birth;
use crate::sys::clock::{Millis, SECOND};
pub use crate::sys::shell::quote_for_windows as quote;

pub const USUAL_EDITOR: &str = "notepad";
/// Both cmd.exe and PowerShell know this one.
pub const REMOVE_COMMAND: &str = "del";

/// Claude Code goes by `USERPROFILE` where that is set, and so does this.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir()
}

/// Only launchd asks for it.
pub fn user_id() -> u32 {
    0
}

/// `editor` is a command line by convention. cmd does not expand a variable's value again, so the path is never code.
pub fn editor_command(editor: &str, file: &Path) -> Command {
    let mut command = Command::new("cmd");
    command.env("AGENTCTL_FILE", file).raw_arg(format!("/d /s /c \"{editor} \"%AGENTCTL_FILE%\"\""));
    command
}

/// Starts a child that goes on when its parent's console is closed, and has no window.
pub fn spawn_detached(command: &mut process::Command) -> io::Result<process::Child> {
    let flags = process::CreationFlags::NEW_PROCESS_GROUP | process::CreationFlags::NO_WINDOW;
    command.spawn_with(process::SpawnOptions::new().creation_flags(flags))
}

/// True only where that is certain.
pub fn is_gone(pid: u32, birth: Birth) -> bool {
    let (theirs, own) = (Pid::from_u32(pid), Pid::from_u32(std::process::id()));
    let Ok(mut system) = sysinfo::System::new() else { return false };
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[theirs, own]),
        false,
        ProcessRefreshKind::nothing(),
    );
    match system.process(theirs) {
        Some(process) => birth.is_before(process.start_time() as Millis * SECOND),
        // A list that lacks this very process is not whole.
        None => system.process(own).is_some(),
    }
}

/// Whether the pids of `domain`, as Claude Code spells it, are those that this process sees.
pub fn is_own_domain(domain: &str, host: &str) -> bool {
    super::is_domain_of("win32", domain, host)
}

/// `c:/a/b` is `C:\a\b`. History compares paths as text. One without a drive may be from another system, and stays.
pub fn usual_spelling(path: &Path) -> PathBuf {
    let text = dunce::simplified(path).to_str().unwrap_or_default();
    let has_drive = matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if !has_drive {
        return path.into();
    }
    let (drive, rest) = text.split_at(1);
    (drive.to_ascii_uppercase() + &rest.replace('/', "\\")).into()
}

/// A file takes its rights from its folder, and only its user can open a profile's folder.
pub fn make_file_private(_options: &mut OpenOptions) {}

pub fn make_folder_private(_builder: &mut DirBuilder) {}

pub fn mode_of(_meta: &Metadata) -> Option<u32> {
    None
}

pub fn set_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn copy_extended_attributes(_from: &Path, _to: &File) -> io::Result<()> {
    Ok(())
}

/// Renames a finished file, over any that is there. That fails while a reader or a virus scanner has either open,
/// so it is tried for a moment.
pub fn put_in_place(partial: NamedTempFile, to: &Path) -> io::Result<()> {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    // Closed first, since its lock would keep readers out.
    let mut partial = partial.into_temp_path();
    for pause in [2, 5, 10, 20, 50, 100, 200, 400] {
        let Err(failure) = partial.persist(to) else { return Ok(()) };
        let error = failure.error;
        if error.kind() != io::ErrorKind::PermissionDenied
            && error.raw_os_error() != Some(ERROR_SHARING_VIOLATION)
        {
            return Err(error);
        }
        partial = failure.path;
        std::thread::sleep(std::time::Duration::from_millis(pause));
    }
    Ok(partial.persist(to)?)
}

/// The standard library's rename would replace `to`.
pub fn rename_to_new(_from: &Path, _to: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// NTFS writes a folder's entries to its journal.
pub fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// A running program cannot be replaced or removed, but it can be renamed.
pub fn make_way_for_program(path: &Path) {
    let aside = path.with_added_extension("old");
    drop(fs::remove_file(&aside));
    if fs::rename(path, &aside).is_ok() {
        drop(fs::remove_file(aside));
    }
}

/// The console echoes no key that is read by itself.
pub struct QuietKeyboard;

impl QuietKeyboard {
    pub fn start() -> Self {
        Self
    }
}

/// There is nothing to put back, but callers drop it as they do on Unix.
impl Drop for QuietKeyboard {
    fn drop(&mut self) {}
}

pub fn copy_owner(_from: &Metadata, _to: &File) -> io::Result<()> {
    Ok(())
}

/// A new file inherits its folder's ACL, which is not read here.
pub fn give_same_access(_a: &Path, _b: &Path) -> bool {
    false
}

pub fn give_to_folders_owner(_path: &Path) {}

/// The standard library cannot tell.
pub fn has_other_hard_links(_meta: &Metadata) -> bool {
    false
}

pub fn may_write(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| !meta.permissions().readonly())
}

/// A file that another process has open cannot be opened alone.
pub fn is_open_elsewhere(path: &Path) -> bool {
    path.exists() && File::options().read(true).share_mode(0).open(path).is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_editor_gets_the_file_whatever_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a & b (1).md");
        fs::write(&file, "Body.").unwrap();
        assert_eq!(editor_command("type", &file).output().unwrap().stdout, b"Body.");
    }
}
