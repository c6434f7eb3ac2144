//! Creates, replaces or removes one file, without overwriting another program's save.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::client_lock;
use super::client_lock::ClientLock;
use super::json_file::JsonFile;
use crate::sys::fault::{fault, fault_from};
use crate::sys::files::Access;
use crate::sys::{files, platform};

#[derive(Clone)]
pub struct FileEdit {
    pub path: PathBuf,
    /// The contents when the plan was made. `None` means no file, here and in `new`.
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    pub kind: FileRole,
    /// What a dry run shows in place of a diff, whose lines could hold a secret.
    pub summary: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileRole {
    /// The journal, the switch list or a manifest. A dry run does not show these.
    Record,
    /// One that the user may edit too, with the access that it gets if it is new.
    Users(Access),
    /// Claude Code writes these too, under a lock of its own.
    Settings,
}

/// The file has changed since the plan was made.
#[derive(Debug)]
pub struct ChangedMeanwhile(pub(super) PathBuf);

impl std::fmt::Display for ChangedMeanwhile {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "another program keeps changing {}; nothing was changed", self.0.display())
    }
}

impl std::error::Error for ChangedMeanwhile {}

impl FileEdit {
    /// `None` if the file is like this already. Without a text, the file is removed.
    pub fn to(path: PathBuf, text: Option<String>, kind: FileRole) -> Result<Option<Self>> {
        files::check_regular(&path)?;
        let old = files::read_bytes(&path)?;
        let new = text.map(String::into_bytes);
        let is_same = old.as_deref().map(files::decode) == new.as_deref().map(files::decode);
        Ok((!is_same).then_some(Self { path, old, new, kind, summary: None }))
    }

    /// `None` if nothing was edited.
    pub fn of_settings(json: &JsonFile) -> Option<Self> {
        Some(Self {
            path: json.path().into(),
            old: json.on_disk().map(Vec::from),
            new: Some(json.edited_text()?.into()),
            kind: FileRole::Settings,
            summary: Some(json.summary_of_edits()),
        })
    }

    pub fn inverse(&self) -> Self {
        Self { old: self.new.clone(), new: self.old.clone(), ..self.clone() }
    }

    /// Refuses a file that its owner has protected, or whose links a replacement would break.
    pub fn check(&self) -> Result<()> {
        let path = self.path.display();
        let target = files::link_target(&self.path);
        let Ok(meta) = fs::metadata(&target) else { return self.check_links_to_new_file(&target) };
        if self.kind == FileRole::Record {
            return Ok(());
        }
        if meta.permissions().readonly() || !platform::may_write(&target) {
            let hint = "make it writable, or make the change where it is generated; nothing was changed";
            return Err(fault(format!("{path} is read-only"), hint));
        }
        if platform::has_other_hard_links(&meta) {
            let cause = format!("{path} has another hard link, which would not get the change");
            return Err(fault(cause, "use a symbolic link for it; nothing was changed"));
        }
        Ok(())
    }

    /// A link whose folder is missing may lead to a disk that is not mounted, so no folder is made behind it.
    /// A link to a missing file in a folder that exists is fine.
    fn check_links_to_new_file(&self, target: &Path) -> Result<()> {
        let link = if target != self.path && !target.parent().is_some_and(Path::is_dir) {
            Some(self.path.as_path())
        } else {
            target.ancestors().find(|above| above.is_symlink() && !above.exists())
        };
        let Some(link) = link else { return Ok(()) };
        let cause = format!("{} is a link that leads nowhere", link.display());
        Err(fault(cause, "bring back what it leads to, or remove it; nothing was changed"))
    }

    /// `staging` is a private folder in which the new text waits, so that a kill leaves no copy of the
    /// file in a project or a dotfile repository.
    pub fn apply(&self, staging: &Path) -> Result<()> {
        if self.kind == FileRole::Settings {
            client_lock::wait_until_written(&self.path)?;
        }
        let Some(new) = &self.new else {
            let _lock = self.lock_and_compare()?;
            return fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()));
        };
        let target = files::link_target(&self.path);
        let own_folder = target.parent().unwrap_or(Path::new("."));
        // A replacement copies its owner, group and ACL from the old file. A new file gets them from the
        // folder that it is made in, so it can wait elsewhere only if that makes no difference.
        let can_wait_elsewhere = self.old.is_some() || platform::give_same_access(staging, own_folder);
        match self.replace(&target, new, if can_wait_elsewhere { staging } else { own_folder }) {
            // A rename cannot cross to another disk, and the staging disk may have no extended attributes.
            Err(error)
                if matches!(io_kind(&error), Some(ErrorKind::CrossesDevices | ErrorKind::Unsupported)) =>
            {
                self.replace(&target, new, own_folder)
            }
            done => done,
        }
    }

    fn replace(&self, target: &Path, new: &[u8], staging: &Path) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.path.display());
        let existing = fs::metadata(target).ok();
        let access = match (self.kind, &existing) {
            (FileRole::Settings, None) => Access::Shared,
            (FileRole::Users(access), None) => access,
            _ => Access::Private,
        };
        let mut partial = files::partial_in(staging, access).with_context(cannot_write)?;
        if let Some(meta) = &existing {
            if platform::copy_owner(meta, partial.as_file()).is_err() && self.kind != FileRole::Record {
                let cause = format!("{} would lose its owner or group", self.path.display());
                return Err(fault(cause, "run this as its owner; nothing was changed"));
            }
            if let Err(error) = platform::copy_extended_attributes(target, partial.as_file())
                && self.kind != FileRole::Record
            {
                let cause = format!("{} would lose its ACL or extended attributes", self.path.display());
                return Err(fault_from(error, cause, "make the change by hand; nothing was changed"));
            }
            partial.as_file().set_permissions(meta.permissions()).with_context(cannot_write)?;
        }
        partial.write_all(new).and_then(|()| partial.as_file().sync_data()).with_context(cannot_write)?;

        let _lock = self.lock_and_compare()?;
        platform::put_in_place(partial, target).with_context(cannot_write)?;
        Ok(())
    }

    /// The last check before the file is replaced.
    fn lock_and_compare(&self) -> Result<Option<ClientLock>> {
        let lock = (self.kind == FileRole::Settings).then(|| ClientLock::take(&self.path)).transpose()?;
        if files::read_bytes(&self.path)? != self.old {
            return Err(ChangedMeanwhile(self.path.clone()).into());
        }
        Ok(lock)
    }

    /// The lines that change, and none of those around them.
    pub fn preview(&self) -> String {
        let text = |bytes: &Option<Vec<u8>>| files::decode(bytes.as_deref().unwrap_or_default());
        let diff = || {
            let (old, new) = (text(&self.old), text(&self.new));
            similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(0).to_string()
        };
        self.summary.clone().unwrap_or_else(diff)
    }
}

fn io_kind(error: &anyhow::Error) -> Option<ErrorKind> {
    error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind)
}
