//! What differs between operating systems.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub use extended::copy_extended_attributes;
pub use system::*;

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod extended {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};
    use rustix::io::Errno;

    use super::*;

    /// Linux allows no longer value, and no longer list of names.
    const LONGEST: usize = 1 << 16;
    const ACL: &str = "system.posix_acl_access";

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
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod extended {
    use super::*;

    pub fn copy_extended_attributes(_from: &Path, _to: &File) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{MetadataExt, fchown, lchown};

    use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

    use super::*;

    /// While this lives, a key that comes between two reads is neither echoed nor turned into a signal.
    pub struct QuietKeyboard(Option<Termios>);

    impl QuietKeyboard {
        pub fn start() -> Self {
            let before = tcgetattr(io::stdin()).ok();
            if let Some(mut quiet) = before.clone() {
                quiet.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
                let _ = tcsetattr(io::stdin(), OptionalActions::Now, &quiet);
            }
            Self(before)
        }
    }

    impl Drop for QuietKeyboard {
        fn drop(&mut self) {
            if let Some(before) = &self.0 {
                let _ = tcsetattr(io::stdin(), OptionalActions::Now, before);
            }
        }
    }

    /// Gives a new file the owner and group of the one that it replaces.
    pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
        let own = to.metadata()?;
        if (own.uid(), own.gid()) == (from.uid(), from.gid()) {
            return Ok(());
        }
        fchown(to, Some(from.uid()), Some(from.gid()))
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
        let Ok(real) = path.canonicalize() else { return false };
        if !cfg!(target_os = "linux") {
            return crate::sys::program::run(&[Path::new("lsof"), Path::new("-t"), &real]).is_ok();
        }
        let processes = crate::sys::files::paths_in(Path::new("/proc"));
        let mut open = processes.iter().flat_map(|process| crate::sys::files::paths_in(&process.join("fd")));
        open.any(|link| link.read_link().is_ok_and(|file| file == real))
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::fs::OpenOptionsExt;

    use super::*;

    /// The console echoes no key that is read by itself.
    pub struct QuietKeyboard;

    impl QuietKeyboard {
        pub fn start() -> Self {
            Self
        }
    }

    /// A file takes its rights from its folder.
    pub fn copy_owner(_from: &Metadata, _to: &File) -> io::Result<()> {
        Ok(())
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
}
