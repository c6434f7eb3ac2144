//! Moving a file so that it is always in at least one place, and nothing is overwritten.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::clock::{self, Millis};
use super::files::{self, Access};
use super::platform;

/// The metadata that a plain copy would lose.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    /// Unix permissions.
    mode: Option<u32>,
    modified_ms: Millis,
}

impl Attributes {
    pub fn from_metadata(meta: &fs::Metadata) -> io::Result<Self> {
        Ok(Self { mode: platform::mode_of(meta), modified_ms: clock::from_system(meta.modified()?) })
    }

    pub fn private(self) -> Self {
        Self { mode: Some(0o600), ..self }
    }

    fn is_private(self) -> bool {
        self == self.private()
    }

    fn give_to(self, file: &File) -> io::Result<()> {
        if let Some(mode) = self.mode {
            platform::set_mode(file, mode)?;
        }
        file.set_modified(UNIX_EPOCH + Duration::from_millis(self.modified_ms.max(0) as u64))
    }
}

/// Moves a file, or a symlink itself, and gives it these attributes. It is no error if another program
/// has taken the source away.
pub fn move_file(from: &Path, to: &Path, attributes: Attributes) -> io::Result<()> {
    let Ok(meta) = fs::symlink_metadata(from) else { return Ok(()) };
    // Another hard link would change too. Only the file's owner may do it, so it can fail.
    let set_attributes = |path: &Path| {
        if meta.is_file() && !platform::has_other_hard_links(&meta) {
            drop(File::open(path).and_then(|file| attributes.give_to(&file)));
        }
    };
    // Set before the rename, so that a restored file has its original permissions even if we are killed.
    if !attributes.is_private() {
        set_attributes(from);
    }
    // With a rename there is no moment with two copies, of which two programs could each remove one.
    if platform::rename_to_new(from, to).is_ok() {
        set_attributes(to);
        return Ok(());
    }
    match copy_to_new(from, to, &meta, attributes) {
        Err(_) if !files::is_there(from) => return Ok(()),
        copied => copied?,
    }
    match fs::remove_file(from) {
        Err(error) if files::is_there(from) => fs::remove_file(to).and(Err(error)),
        _ => Ok(()),
    }
}

fn copy_to_new(from: &Path, to: &Path, meta: &fs::Metadata, attributes: Attributes) -> io::Result<()> {
    let folder = to.parent().unwrap_or(Path::new("."));
    if meta.is_symlink() {
        platform::symlink(fs::read_link(from)?, to)?;
    } else {
        let mut partial = files::partial_in(folder, Access::Private)?;
        partial.write_all(&files::read_bounded(from, u64::MAX)?)?;
        drop(platform::copy_owner(meta, partial.as_file()));
        drop(platform::copy_extended_attributes(from, partial.as_file()));
        attributes.give_to(partial.as_file())?;
        partial.as_file().sync_all()?;
        partial.persist_noclobber(to)?;
    }
    platform::sync_folder(folder)
}

/// Whether these are two files with the same bytes, or two links to the same place. One file that is
/// reached by two paths is no copy of itself.
pub fn is_copy(a: &Path, b: &Path) -> bool {
    if !files::is_there(b) || a.parent().map(files::real_path) == b.parent().map(files::real_path) {
        return false;
    }
    if a.is_symlink() || b.is_symlink() {
        return fs::read_link(a).ok() == fs::read_link(b).ok();
    }
    matches!((files::read_bytes(a), files::read_bytes(b)), (Ok(Some(a)), Ok(Some(b))) if a == b)
}
