//! Opening history: the data folder, the lock, and a database that is damaged or cannot be written.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{Store, gitignore, schema};
use crate::config::places::Places;
use crate::history::traces;
use crate::sys::fault::fault_from;
use crate::sys::files::{Access, Stamp};
use crate::sys::{files, platform};

pub(super) const USE_WAL: &str = "PRAGMA journal_mode = WAL";
pub(super) const COMMANDS_WAIT: Duration = Duration::from_secs(600);
const READ_ONLY: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_URI);
const NEEDS_CHECK: &str = "needs_check";

/// How long to wait for another agentctl.
#[derive(Clone, Copy, PartialEq)]
pub enum LockWait {
    /// A reader's, which goes on with what is stored.
    None,
    /// The hook's: it must not hold up a turn.
    OneSecond,
    Unlimited,
}

impl Store {
    pub fn open(places: &Places, wait: LockWait) -> Result<Self> {
        let is_command = wait != LockWait::OneSecond;
        let lock = match open_lock(places) {
            Ok(lock) => lock,
            Err(error) if is_refusal(&error) && is_command => return Self::open_read_only(places),
            Err(error) => {
                let message = format!("cannot use the data folder {}", places.data.display());
                return Err(fault_from(
                    error,
                    message,
                    "make it a writable folder, or choose another with --data-dir",
                ));
            }
        };
        if wait != LockWait::None {
            wait_for(&lock, wait)?;
        } else if lock.try_lock().is_err() {
            return Self::open_read_only(places);
        }
        let path = places.database();
        Self::open_locked(places, lock, is_command).with_context(|| format!("cannot open {}", path.display()))
    }

    fn open_locked(places: &Places, lock: File, is_command: bool) -> Result<Self> {
        let path = places.database();
        let [journal, index] = sidecars(&path);
        for file in [&path, &journal, &index] {
            files::check_regular(file)?;
        }
        let is_new = !path.exists();
        if is_new {
            // A journal without its database would be replayed into the new one.
            drop(fs::remove_file(&journal));
            drop(fs::remove_file(&index));
            files::open_to_append(&path)?;
        }
        let has_old_journal = Stamp::read(&journal).is_some_and(|stamp| stamp.size > 0);
        let db = Connection::open(&path)?;
        if db.is_readonly(rusqlite::MAIN_DB)? && is_command {
            return Self::open_read_only(places);
        }
        db.busy_timeout(if is_command { COMMANDS_WAIT } else { Duration::from_millis(200) })?;
        db.set_prepared_statement_cache_capacity(96);
        let is_upgraded = !schema::is_current(schema::check_version(&db, &path)?);
        if is_upgraded {
            // A `.gitignore` that cannot be written is no reason to stop recording.
            drop(gitignore::refresh(&places.data, is_new));
        }
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64000")?;
        // A new database holds nothing that the transcripts and ledgers do not, so its first sync need not
        // wait for the disk. In WAL mode it would also be written twice; `unlock` switches to that.
        db.execute_batch(if is_new && is_command { "PRAGMA synchronous = OFF" } else { USE_WAL })?;
        let mut store = Self::new(db, Some(lock));
        store.is_upgraded = is_upgraded;
        store.migrate(&path, |found| traces::append_as_they_are(found, places))?;

        // A journal that was left behind may belong to another database than the one now in its place.
        // The hook has no time to check, and leaves that to the next command.
        if !is_command && has_old_journal {
            store.remember(NEEDS_CHECK, true)?;
        } else if is_command && (has_old_journal || store.remembered(NEEDS_CHECK)? == Some(true)) {
            verify(&store.db, "integrity_check")?;
            store.remember(NEEDS_CHECK, false)?;
        }
        Ok(store)
    }

    /// What is stored, or an empty store where there is nothing that can be read.
    fn open_read_only(places: &Places) -> Result<Self> {
        let path = places.database();
        files::check_regular(&path)?;
        // Reading in WAL mode wants to create files. With no journal there, nothing is missed without them.
        let mut opened = Self::open_snapshot(&path, &path);
        if opened.is_err() {
            opened = Self::open_snapshot(&without_journal(&path), &path);
        }
        match opened {
            Err(error) if path.exists() && !is_corruption(&error) => {
                Err(error.context(format!("cannot open {}", path.display())))
            }
            Err(_) => Self::in_memory(),
            opened => opened,
        }
    }

    /// For a quick look at old rows, by a caller that can do without them. It takes no lock and leaves the journal
    /// alone, so it never holds up a hook, but it misses what is being written, and a query may fail meanwhile.
    pub fn glance(places: &Places) -> Option<Self> {
        let path = places.database();
        files::check_regular(&path).ok()?;
        let db = Connection::open_with_flags(without_journal(&path), READ_ONLY).ok()?;
        schema::is_current(schema::check_version(&db, &path).ok()?).then(|| Self::new(db, None))
    }

    fn open_snapshot(uri: &Path, path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(uri, READ_ONLY)?;
        let is_current = schema::is_current(schema::check_version(&db, path)?);
        // Damage that showed later could not be set aside here.
        verify(&db, "quick_check")?;
        let store = Self::new(db, None);
        if is_current { Ok(store) } else { store.scratch_copy() }
    }

    /// A private copy in today's format, which can be changed and is never saved.
    pub fn scratch_copy(&self) -> Result<Self> {
        let copy = tempfile::NamedTempFile::new()?.into_temp_path();
        self.db.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        let mut store = Self::new(Connection::open(&copy)?, None);
        let mut unmoved = self.unmoved_traces.clone();
        store.migrate(&copy, |found| {
            unmoved.add_all(found);
            Ok(())
        })?;
        store.unmoved_traces = unmoved;
        store._copy = Some(copy);
        Ok(store)
    }

    /// An empty store that is never saved.
    pub fn in_memory() -> Result<Self> {
        let store = Self::new(Connection::open_in_memory()?, None);
        store.migrate(Path::new(":memory:"), |_| Ok(()))?;
        Ok(store)
    }

    /// For saving a cache. It does nothing where another agentctl is writing.
    pub fn write_if_free(&self, places: &Places, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_read_only {
            return Ok(());
        }
        let lock = open_lock(places)?;
        if self.lock.is_some() || lock.try_lock().is_ok() { self.in_transaction(work) } else { Ok(()) }
    }

    /// Whether the data folder refuses changes, as opposed to being busy.
    pub fn is_refused(&self, places: &Places) -> bool {
        let database = places.database();
        let is_unwritable = database.exists() && !platform::may_write(&database);
        self.is_read_only && places.data.exists() && (open_lock(places).is_err() || is_unwritable)
    }
}

/// The URI that has SQLite read the database's file alone.
fn without_journal(database: &Path) -> PathBuf {
    let escaped = database.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    format!("file:{escaped}?immutable=1").into()
}

fn open_lock(places: &Places) -> io::Result<File> {
    files::create_folder(&places.data, Access::Private)?;
    let path = places.data.join("lock");
    let lock = files::open_to_append(&path)?;
    // The lock file may be writable in a folder that is not.
    if fs::metadata(&places.data)?.permissions().readonly() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    Ok(lock)
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

fn wait_for(lock: &File, wait: LockWait) -> Result<()> {
    if wait != LockWait::OneSecond {
        return lock.lock().context("cannot lock the data folder");
    }
    let began = Instant::now();
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if began.elapsed() < Duration::from_millis(900) => {
                std::thread::sleep(Duration::from_millis(5));
            }
            locked => return locked.context("history is busy; the next hook or sync catches up"),
        }
    }
}

fn sidecars(database: &Path) -> [PathBuf; 2] {
    ["-wal", "-shm"].map(|suffix| with_suffix(database, suffix))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A name beside `path` that nothing has yet.
pub fn damaged_name(path: &Path) -> PathBuf {
    (1..).map(|n| with_suffix(path, &format!(".damaged-{n}"))).find(|name| !name.exists()).unwrap_or_default()
}

/// Runs one of SQLite's checks, and fails as a query on a damaged database does.
pub(super) fn verify(db: &Connection, check: &str) -> rusqlite::Result<()> {
    let finding: String = db.query_row(&format!("PRAGMA {check}"), (), |row| row.get(0))?;
    let damaged = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
    if finding == "ok" { Ok(()) } else { Err(rusqlite::Error::SqliteFailure(damaged, Some(finding))) }
}

/// Whether SQLite says that the file is corrupt. A full disk, a lock or a bad row does not mean that.
pub fn is_corruption(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<rusqlite::Error>()).any(|error| {
        matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            || error.to_string().contains("unsupported file format")
    })
}

/// Moves a damaged database out of the way. `seen` is its creation time when the damage was met:
/// another process may have replaced it since.
pub fn set_aside(
    places: &Places,
    wait: LockWait,
    seen: Option<std::time::SystemTime>,
) -> Result<Option<PathBuf>> {
    let path = places.database();
    let lock = open_lock(places).context("history.db is damaged, and its folder is read-only")?;
    wait_for(&lock, wait)?;
    let Ok(meta) = fs::metadata(&path) else { return Ok(None) };
    // Some file systems change that time with each write, so another time proves nothing.
    let is_sound = || Connection::open(&path).and_then(|db| verify(&db, "integrity_check")).is_ok();
    if seen.is_some() && meta.created().ok() != seen && is_sound() {
        return Ok(None);
    }
    let aside = damaged_name(&path);
    fs::rename(&path, &aside).with_context(|| format!("cannot set {} aside", path.display()))?;
    for (from, to) in sidecars(&path).into_iter().zip(sidecars(&aside)) {
        drop(fs::rename(from, to));
    }
    Ok(Some(aside))
}
