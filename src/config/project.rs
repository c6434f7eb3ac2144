//! Which project a working folder belongs to. Worktrees fold into their main checkout.

use std::path::{Component, Path, PathBuf};

use crate::sys::{files, platform, program, protected};

/// Whether a command may open project folders. A scheduled job on macOS is denied or hangs there.
#[derive(Clone, Copy, PartialEq)]
pub enum FolderAccess {
    Projects,
    ClaudeFolderOnly,
}

impl FolderAccess {
    /// For a skill's or a command's path. The daily job follows no link there: it may lead into a project, where
    /// the job could not see the uses of its files.
    pub fn may_open(self, path: &Path) -> bool {
        if self == Self::Projects {
            return true;
        }
        if !protected::allows(path) {
            return false;
        }
        let is_link = path.is_symlink();
        if is_link {
            protected::leave_out(path);
        }
        !is_link
    }
}

/// A working folder, placed in its project.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// The working folder itself.
    pub cwd: PathBuf,
    /// The main checkout, or the folder itself outside a repository.
    pub root: PathBuf,
    /// The folder's counterpart in the main checkout.
    pub folder: PathBuf,
    pub in_repository: bool,
    /// The bare repository, if `root` is one of its worktrees and there is no main checkout.
    pub bare_repository: Option<PathBuf>,
}

impl Located {
    fn outside_repository(cwd: &Path, root: &Path) -> Self {
        Self {
            cwd: cwd.into(),
            root: root.into(),
            folder: root.into(),
            in_repository: false,
            bare_repository: None,
        }
    }

    /// Where the session's own checkout has this file of the main checkout.
    pub fn in_own_checkout(&self, file: &Path) -> Option<PathBuf> {
        let depth = self.folder.strip_prefix(&self.root).ok()?.components().count();
        Some(self.cwd.ancestors().nth(depth)?.join(file.strip_prefix(&self.root).ok()?))
    }
}

pub fn locate(cwd: &Path, home: &Path, reach: FolderAccess) -> Located {
    let cwd = &platform::usual_spelling(cwd);
    if !cwd.is_absolute()
        && let Some(root) = windows_project(&cwd.to_string_lossy())
    {
        return match through_wsl(&cwd.to_string_lossy(), Path::new("/mnt")) {
            Some(mounted) => locate(&mounted, home, reach),
            None => Located::outside_repository(cwd, root.as_ref()),
        };
    }
    if reach == FolderAccess::ClaudeFolderOnly || !is_on_this_machine(cwd) {
        return fold_claude_worktree(cwd);
    }
    let cwd = &as_on_disk(cwd, home);
    let by_name = fold_claude_worktree(cwd);
    // A dotfile repository in the home folder does not make everything under it one project.
    let mut above = by_name.folder.ancestors().take_while(|folder| *folder != home);
    let Some(checkout) = above.find(|folder| folder.join(".git").exists()) else { return by_name };
    let shared = shared_git_folder(checkout);
    let main = shared.as_deref().filter(|git| git.ends_with(".git")).and_then(Path::parent);
    let root = main.map_or_else(|| checkout.into(), |main| as_on_disk(main, home));
    let inside = by_name.folder.strip_prefix(checkout).unwrap_or(Path::new(""));
    Located {
        cwd: cwd.into(),
        folder: root.components().chain(inside.components()).collect(),
        root,
        in_repository: true,
        bare_repository: shared.filter(|git| !git.ends_with(".git")),
    }
}

/// Whether a file is in a repository that does not ignore it. Without git, none is.
pub fn would_track(root: &Path, file: &str) -> bool {
    let output = program::git_in(root).args(["check-ignore", "-q", file]).output();
    output.is_ok_and(|output| output.status.code() == Some(1))
}

/// One spelling for a folder, which may be reached through a link, and on macOS in any case and with
/// its accents composed or not. Two spellings would make two projects, one of them never used.
fn as_on_disk(folder: &Path, home: &Path) -> PathBuf {
    let real = files::real_path(folder);
    match real.strip_prefix(files::real_path(home)) {
        Ok(inside) => home.components().chain(inside.components()).collect(),
        Err(_) => real,
    }
}

/// False if even its top folder is missing, as for `/Users/…` on Linux. That saves a check of each parent
/// folder.
pub fn is_on_this_machine(path: &Path) -> bool {
    path.is_absolute() && path.components().take(2).collect::<PathBuf>().exists()
}

/// The project of a Windows path, in one spelling. Such paths come through WSL and imports.
pub fn windows_project(path: &str) -> Option<String> {
    let has_drive =
        matches!(path.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    if !has_drive && !path.starts_with(r"\\") {
        return None;
    }
    let mut path = path.replace('/', r"\");
    path[..1].make_ascii_uppercase();
    let project = path.split(r"\.claude\worktrees\").next()?;
    Some(if project.len() > 3 { project.trim_end_matches('\\') } else { project }.into())
}

/// WSL has `C:\a` as `/mnt/c/a`. `None` where that drive is not mounted.
fn through_wsl(path: &str, mounts: &Path) -> Option<PathBuf> {
    let (letter, rest) = path.split_once(':').filter(|(letter, _)| letter.len() == 1)?;
    let drive = mounts.join(letter.to_lowercase());
    drive.is_dir().then(|| drive.join(rest.replace('\\', "/").trim_start_matches('/')))
}

/// Claude Code's own worktrees are `<project>/.claude/worktrees/<name>`, and are often gone by now.
fn fold_claude_worktree(cwd: &Path) -> Located {
    let parts: Vec<Component> = cwd.components().collect();
    let marker =
        parts.windows(3).position(|w| w[0].as_os_str() == ".claude" && w[1].as_os_str() == "worktrees");
    match marker {
        Some(at) => Located {
            cwd: cwd.into(),
            root: parts[..at].iter().collect(),
            folder: parts[..at].iter().chain(&parts[at + 3..]).collect(),
            in_repository: true,
            bare_repository: None,
        },
        None => Located::outside_repository(cwd, cwd),
    }
}

/// A linked worktree's `.git` is a file that names `<main>/.git/worktrees/<name>`.
fn shared_git_folder(checkout: &Path) -> Option<PathBuf> {
    let pointer = files::read_text(&checkout.join(".git")).ok()??;
    let target = normalize(&checkout.join(pointer.strip_prefix("gitdir:")?.trim()));
    Some(target.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?.into())
}

/// Resolves `.` and `..` without touching the disk.
pub fn normalize(path: &Path) -> PathBuf {
    platform::usual_spelling(path).components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            part => plain.push(part),
        }
        plain
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_windows_path_is_found_on_its_mounted_drive() {
        let mounts = tempfile::tempdir().unwrap();
        fs::create_dir(mounts.path().join("c")).unwrap();
        assert_eq!(
            through_wsl(r"C:\Users\a\shop", mounts.path()),
            Some(mounts.path().join("c/Users/a/shop"))
        );
        assert_eq!(through_wsl(r"D:\shop", mounts.path()), None);
        assert_eq!(through_wsl(r"\\server\shop", mounts.path()), None);
    }

    #[test]
    fn subfolders_and_worktrees_fold_into_the_main_checkout() {
        let home = tempfile::tempdir().unwrap();
        let at = |relative: &str| home.path().join(relative);
        for folder in [".git", "shop/.git/worktrees/fix", "fix/api", "notes"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("fix/.git"), "gitdir: ../shop/.git/worktrees/fix\n").unwrap();
        for cwd in ["shop/api", "fix/api", "shop/.claude/worktrees/gone/api"] {
            let located = locate(&at(cwd), home.path(), FolderAccess::Projects);
            assert_eq!((located.root, located.folder), (at("shop"), at("shop/api")), "{cwd}");
        }
        assert_eq!(locate(&at("notes"), home.path(), FolderAccess::Projects).root, at("notes"));
        assert_eq!(locate(&at("fix/api"), home.path(), FolderAccess::ClaudeFolderOnly).root, at("fix/api"));
    }
}
