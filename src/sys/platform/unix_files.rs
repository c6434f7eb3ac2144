//! Modes, owners, links and extended attributes, on Linux and macOS.

use crate::sys::files::Resolve;
use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr, renameat_with};
use rustix::io::Errno;
use tempfile::NamedTempFile;

/// Linux allows no longer value, and no longer list of names.
const LONGEST: usize = 1 << 16;
const ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";

/// Gives a new file the extended attributes of the one that it replaces. On Linux, those hold its ACL.
pub fn copy_extended_attributes(from: &Path, to: &File) -> io::Result<()> {
    // The new file may have taken an ACL from its folder, which the old one did not have.
    let _ = fremovexattr(to, ACL);
    let (mut names, mut value) = (vec![0; LONGEST], vec![0; LONGEST]);
    let length = match listxattr(from, &mut names[..]) {
        Err(Errno::NOTSUP | Errno::NOSYS) => return Ok(()),
        listed => listed?,
    };
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let copied = getxattr(from, name, &mut value[..])
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
        // The system gives each file its own labels, and may let nobody else set them.
        if !name.starts_with(b"security.") && !name.starts_with(b"com.apple.") {
            copied?;
        }
    }
    Ok(())
}

/// A path has only one spelling here.
pub fn usual_spelling(path: &Path) -> PathBuf {
    path.into()
}

pub fn make_file_private(options: &mut OpenOptions) {
    options.mode(0o600);
}

pub fn make_folder_private(builder: &mut DirBuilder) {
    builder.mode(0o700);
}

pub fn mode_of(meta: &Metadata) -> Option<u32> {
    Some(meta.permissions().mode() & 0o777)
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Renames a finished file, over any that is there.
pub fn put_in_place(partial: NamedTempFile, to: &Path) -> io::Result<()> {
    Ok(partial.persist(to).map(drop)?)
}

/// Fails if `to` exists, and where the file system cannot promise that.
pub fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

/// Makes a folder's new entries survive a loss of power.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A running program can simply be replaced.
pub fn make_way_for_program(_path: &Path) {}

/// Gives a new file the owner and group of the one that it replaces.
pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
    let own = to.metadata()?;
    if (own.uid(), own.gid()) == (from.uid(), from.gid()) {
        return Ok(());
    }
    fchown(to, Some(from.uid()), Some(from.gid()))
}

/// Whether a new file gets the same owner, group and ACL in one of these folders as in the other.
pub fn give_same_access(a: &Path, b: &Path) -> bool {
    let owner = |folder: &Path| folder.metadata().ok().map(|meta| (meta.uid(), meta.gid()));
    let hands_down_an_acl = |folder: &Path| getxattr(folder, DEFAULT_ACL, &mut [0u8; 0][..]).is_ok();
    owner(a) == owner(b) && !hands_down_an_acl(a) && !hands_down_an_acl(b)
}

/// What is made under sudo in a user's folder must still belong to that user.
pub fn give_to_folders_owner(path: &Path) {
    if rustix::process::geteuid().is_root()
        && let Some(folder) = path.parent().and_then(|folder| folder.metadata().ok())
        && folder.uid() != 0
    {
        drop(lchown(path, Some(folder.uid()), Some(folder.gid())));
    }
}

pub fn has_other_hard_links(meta: &Metadata) -> bool {
    meta.nlink() > 1
}

/// Asks without opening it: closing a file would cancel SQLite's locks on it.
pub fn may_write(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// Whether some process that we can see has this file open.
pub fn is_open_elsewhere(path: &Path) -> bool {
    let Ok(real) = path.resolved() else { return false };
    if !cfg!(target_os = "linux") {
        // By its full path, since the PATH of cron has no /usr/sbin.
        return crate::sys::program::run(&[Path::new("/usr/sbin/lsof"), Path::new("-t"), &real]).is_ok();
    }
    let processes = crate::sys::files::paths_in(Path::new("/proc"));
    let mut open = processes.iter().flat_map(|process| crate::sys::files::paths_in(&process.join("fd")));
    open.any(|link| link.read_link().is_ok_and(|file| file == real))
}
