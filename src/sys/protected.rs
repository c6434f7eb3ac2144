//! Keeps the daily job out of the folders that macOS protects, such as `~/Documents`. A scheduled job that opens
//! one is denied, or hangs on a question that nobody sees.
//!
//! Like the system's own rule, this one holds for the whole process, whichever part of it reads a file. It is the
//! same on every system, so that the job gives the same summary everywhere.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock};

const IN_HOME: [&str; 5] =
    ["Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];
/// Where macOS mounts external and network disks.
const VOLUMES: &str = "/Volumes";
/// The system gives up on a longer chain of links, and so the search for a loop's end can too.
const MOST_LINKS: usize = 40;

static PROTECTION: OnceLock<Protection> = OnceLock::new();
static LEFT_OUT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

struct Protection {
    folders: Vec<PathBuf>,
    /// Paths that are followed wherever they lead.
    needed: Vec<PathBuf>,
}

/// Starts the rule. The job can do nothing without the `claude` folder or the `needed` ones, so it still opens those.
pub fn keep_out(home: &Path, claude: &Path, needed: Vec<PathBuf>) {
    PROTECTION.get_or_init(|| Protection::new(home, claude, needed));
}

/// Whether `path` may be opened. If not, it is noted as left out.
pub fn allows(path: &Path) -> bool {
    let Some(way_in) = PROTECTION.get().and_then(|protection| protection.way_in(path)) else { return true };
    leave_out(&way_in);
    false
}

/// [`allows`], for a function that is about to open the path.
pub fn check(path: &Path) -> io::Result<()> {
    if allows(path) {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::PermissionDenied,
        "it lies in a folder that the daily job does not open",
    ))
}

/// Notes a path that the job passes over.
pub fn leave_out(path: &Path) {
    if let Ok(mut paths) = LEFT_OUT.lock() {
        paths.insert(path.into());
    }
}

pub fn left_out() -> Vec<PathBuf> {
    LEFT_OUT.lock().map(|paths| paths.iter().cloned().collect()).unwrap_or_default()
}

impl Protection {
    fn new(home: &Path, claude: &Path, needed: Vec<PathBuf>) -> Self {
        let real_home = follow(PathBuf::new(), home, &[], &mut 0).unwrap_or_else(|| home.into());
        let mut folders = Vec::from(IN_HOME.map(|name| real_home.join(name)));
        folders.push(VOLUMES.into());
        // A Claude folder inside one of them means that the job has been allowed in there.
        folders
            .retain(|folder| follow(PathBuf::new(), claude, std::slice::from_ref(folder), &mut 0).is_some());
        Self { folders, needed }
    }

    /// The link by which `path` leads into a protected folder, or `path` itself if it names one outright.
    fn way_in(&self, path: &Path) -> Option<PathBuf> {
        if self.needed.iter().any(|needed| path.starts_with(needed)) {
            return None;
        }
        let mut spelled = PathBuf::new();
        let mut real = PathBuf::new();
        for part in path.components() {
            spelled.push(part);
            match follow(real, part.as_ref(), &self.folders, &mut 0) {
                Some(next) => real = next,
                None if spelled.is_symlink() => return Some(spelled),
                None => return Some(path.into()),
            }
        }
        None
    }
}

/// Where `path` leads from the folder `real`, or `None` as soon as it enters one of `folders`. It reads one link at
/// a time, since having the system resolve the whole path would already look inside.
fn follow(mut real: PathBuf, path: &Path, folders: &[PathBuf], links_read: &mut usize) -> Option<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => continue,
            Component::ParentDir => {
                real.pop();
                continue;
            }
            _ => real.push(part),
        }
        // macOS ignores the case of a name.
        if folders.iter().any(|folder| folder.as_os_str().eq_ignore_ascii_case(&real)) {
            return None;
        }
        if *links_read < MOST_LINKS
            && let Ok(target) = real.read_link()
        {
            *links_read += 1;
            real.pop();
            real = follow(real, &target, folders, links_read)?;
        }
    }
    Some(real)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_way_in_is_found_through_any_chain_of_links() {
        let home = tempfile::tempdir().unwrap();
        let at = |relative: &str| home.path().join(relative);
        for folder in [".claude", "Documents/kit", "Documents-old", "dotfiles"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for (link, target) in [
            ("notes", "documents"),
            (".claude/agents", "../notes/kit"),
            (".claude/rules", "../Documents-old"),
            (".claude/hooks", "../dotfiles"),
            (".claude/loop", "loop"),
            (".claude/projects", "../Documents/kit"),
            ("work", "Documents/kit"),
        ] {
            symlink(target, at(link)).unwrap();
        }
        let protection = Protection::new(home.path(), &at(".claude"), vec![at(".claude/projects")]);
        for (path, way_in) in [
            (".claude/agents/team/a.md", Some(".claude/agents")),
            ("Documents/kit/a.md", Some("Documents/kit/a.md")),
            (".claude/rules/a.md", None),
            (".claude/hooks/a.sh", None),
            (".claude/loop/a.md", None),
            (".claude/projects/p/s.jsonl", None),
        ] {
            assert_eq!(protection.way_in(&at(path)), way_in.map(at), "{path}");
        }
        assert_eq!(Protection::new(home.path(), &at("work"), Vec::new()).way_in(&at("work/a.md")), None);
    }
}
