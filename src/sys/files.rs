//! Reads files in any common encoding, and replaces them atomically.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::{platform, protected};
use anyhow::{Context, Result};
use std::time::Duration;

/// The prefix of temporary files, which an interrupted replacement leaves behind.
const PARTIAL_PREFIX: &str = ".agentctl-partial-";

/// Who may read a file that did not exist before. An existing file keeps its permissions.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Private,
    Shared,
    /// Private, even where the file that it replaces was not.
    Secret,
}

pub fn replace(path: &Path, access: Access, content: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    replace_with(path, access, |out| Ok(out.write_all(content.as_ref())?))
}

/// Replaces a file atomically, through its symlink.
pub fn replace_with(
    path: &Path,
    access: Access,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let attempt = || -> Result<()> {
        let target = link_target(path);
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(|meta| !meta.is_file()) {
            anyhow::bail!("it is not a regular file");
        }
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        create_folder(folder, access)?;
        let partial = partial_in(folder, access)?;
        if let Some(meta) = existing.filter(|_| access != Access::Secret) {
            drop(platform::copy_owner(&meta, partial.as_file()));
            drop(platform::copy_extended_attributes(&target, partial.as_file()));
            partial.as_file().set_permissions(meta.permissions())?;
        }
        let mut out = BufWriter::with_capacity(1 << 16, partial.as_file());
        fill(&mut out)?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_data()?;
        platform::put_in_place(partial, &target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// A new file to fill and then rename. It is locked, which distinguishes it from one left by a killed
/// process.
pub fn partial_in(folder: &Path, access: Access) -> io::Result<tempfile::NamedTempFile> {
    loop {
        let create = |path: &Path| options(access).write(true).create_new(true).open(path);
        let partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder, create)?;
        // It may have been cleared away in the moment before the lock.
        if partial.as_file().lock().is_err() || partial.path().exists() {
            platform::give_to_folders_owner(partial.path());
            return Ok(partial);
        }
    }
}

pub fn is_partial(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL_PREFIX))
}

/// Removes the half-written files that nobody is writing any more.
pub fn clear_partials(folder: &Path) {
    for path in paths_in(folder).iter().filter(|path| is_partial(path)) {
        if let Ok(file) = open_regular(path, File::options().read(true))
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}

/// `fs::read_dir`, for a folder that the daily job may have to keep out of.
pub fn list_folder(folder: &Path) -> io::Result<fs::ReadDir> {
    protected::check(folder)?;
    fs::read_dir(folder)
}

/// What a folder holds, sorted. Nothing if it cannot be read.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = list_folder(folder) else { return Vec::new() };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn mode_if_others_may_write(path: &Path) -> Option<u32> {
    platform::mode_of(&fs::metadata(path).ok()?).filter(|mode| mode & 0o022 != 0)
}

/// Unlike `exists`, true of a dangling link.
pub fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether one folder is, or holds, the other.
pub fn are_nested(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// 0 where it is not known.
pub fn modified(path: &Path) -> super::clock::Millis {
    fs::metadata(path).and_then(|meta| meta.modified()).map_or(0, super::clock::from_system)
}

/// The time since it last changed, by the real clock. `None` where that is unknown, or lies ahead.
pub fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Whether a file is empty only because another program has yet to write it. A writer in another
/// container cannot be seen, so a file that was emptied a moment ago counts too.
pub fn may_be_half_written(path: &Path) -> bool {
    let is_fresh = || age(&link_target(path)).is_some_and(|age| age < Duration::from_secs(1));
    Stamp::read(path).is_some_and(|stamp| stamp.size == 0)
        && (is_fresh() || platform::is_open_elsewhere(path))
}

pub trait Resolve {
    /// The path with its links resolved. Use it for `canonicalize`, whose `\\?\` on Windows nothing else spells.
    fn resolved(&self) -> io::Result<PathBuf>;
}

impl Resolve for Path {
    fn resolved(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}

/// A path with its links resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    path.resolved().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => path.into(),
    })
}

/// Follows symlinks to the file that they name, whether or not it exists yet.
pub fn link_target(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..40 {
        let Ok(next) = fs::read_link(&path) else { break };
        path = path.parent().unwrap_or(Path::new("")).join(next);
    }
    path
}

fn options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    if access != Access::Shared {
        platform::make_file_private(&mut options);
    }
    options
}

/// Creates a folder and its parents. Only the folder itself is private.
pub fn create_folder(path: &Path, access: Access) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut builder = fs::DirBuilder::new();
    if access != Access::Shared {
        platform::make_folder_private(&mut builder);
    }
    builder.recursive(true).create(path)?;
    platform::give_to_folders_owner(path);
    Ok(())
}

/// Opens a regular file, or creates one if the options say so.
pub fn open_regular(path: &Path, options: &OpenOptions) -> io::Result<File> {
    check_regular(path)?;
    options.open(path)
}

/// Opens a private file of ours for appending, and creates it if it is missing.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    open_or_create(path, options(Access::Private).read(true).append(true))
}

/// The same, for one that is locked and then written over.
pub fn open_to_rewrite(path: &Path) -> io::Result<File> {
    open_or_create(path, options(Access::Private).read(true).write(true))
}

fn open_or_create(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let is_new = !is_there(path);
    let file = open_regular(path, options.create(true))?;
    if is_new {
        platform::give_to_folders_owner(path);
    }
    Ok(file)
}

/// Opening a pipe would hang, and creating through a dangling link would write somewhere unexpected,
/// so both give an error that names the path.
pub fn check_regular(path: &Path) -> io::Result<()> {
    protected::check(path)?;
    let problem = match fs::metadata(path) {
        Ok(meta) if !meta.is_file() => "is not a regular file",
        Err(_) if path.is_symlink() => "is a link that leads nowhere",
        _ => return Ok(()),
    };
    Err(io::Error::other(format!("{} {problem}", path.display())))
}

/// Reads a regular file of at most `limit` bytes. Opening a pipe would hang, so it is refused.
pub fn read_bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    protected::check(path)?;
    let meta = fs::metadata(path)?;
    if !meta.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if meta.len() > limit {
        let cause = format!("it is larger than {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let mut bytes = Vec::with_capacity(meta.len() as usize + 1);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of a small file that a user may have saved, or `None` where there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    Ok(read_bytes(path)?.map(|bytes| decode(&bytes)))
}

pub fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match read_bounded(path, 16 << 20) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// UTF-8, or the UTF-16 that PowerShell writes, without its byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A file's size and time: enough to tell that it has not changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified_ns: i64,
}

impl From<&fs::Metadata> for Stamp {
    fn from(meta: &fs::Metadata) -> Self {
        let since_epoch =
            meta.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self { size: meta.len(), modified_ns: since_epoch.map_or(0, |since| since.as_nanos() as i64) }
    }
}

impl Stamp {
    pub fn modified(self) -> super::clock::Millis {
        self.modified_ns / 1_000_000
    }

    /// `None` unless a regular file is there.
    pub fn read(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|meta| Self::from(&meta))
    }
}

/// Also true of an empty file.
pub fn ends_with_newline(file: &mut File) -> io::Result<bool> {
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        io::Seek::seek(file, io::SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last == [b'\n'])
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_replacement_keeps_the_link_and_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        fs::write(&real, "old").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("real", &link).unwrap();
        replace(&link, Access::Private, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&real).unwrap(), "new");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_failed_replacement_leaves_only_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        assert!(replace_with(&path, Access::Shared, |_| anyhow::bail!("no space")).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn marks_and_utf16_read_as_plain_text() {
        for bytes in [&b"\xef\xbb\xbfok"[..], b"\xff\xfeo\0k\0", b"\xfe\xff\0o\0k"] {
            assert_eq!(decode(bytes), "ok");
        }
    }
}
