//! The steps that a change is made of. Each can be shown, and gives its inverse when it is applied.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file_edit::{ChangedMeanwhile, FileEdit, FileRole};
use super::json_file::JsonFile;
use crate::config::places::Places;
use crate::sys::fault::fault;
use crate::sys::files::Access;
use crate::sys::moving::Attributes;
use crate::sys::{files, moving, platform, program, redact, shell};

pub enum Step {
    Edit(FileEdit),
    /// Keeps a private copy of a file's bytes beside it.
    BackUp {
        path: PathBuf,
        bytes: Vec<u8>,
    },
    CopyProgram {
        from: PathBuf,
        to: PathBuf,
    },
    /// Lets only its owner write to a file.
    Protect(PathBuf),
    /// Renames a file to a backup.
    Retire(PathBuf),
    /// For a file that agentctl installed, whatever it holds by now.
    Remove(PathBuf),
    /// Puts a file in the place of a link. What the link led to stays as it is.
    ReplaceLink {
        path: PathBuf,
        text: String,
    },
    /// Makes a link. Only a rollback needs that.
    Link {
        path: PathBuf,
        to: PathBuf,
    },
    CreateFolder(PathBuf, Access),
    RemoveIfEmpty(PathBuf),
    /// Never overwrites. A missing source is skipped.
    Move {
        from: PathBuf,
        to: PathBuf,
        before: Attributes,
        after: Attributes,
    },
    /// Removes an archived file that already has a copy in its original place.
    DropCopy {
        copy: PathBuf,
        in_place: PathBuf,
    },
    Run {
        words: Vec<String>,
        on_failure: OnFailure,
    },
}

/// The lines that a step changes in one of the user's files, with secrets masked.
pub struct FileDiff {
    /// With the home folder as `~`.
    pub file: String,
    pub lines: String,
}

impl FileDiff {
    /// `verb` is such as "wrote" or "would write".
    pub fn describe(&self, verb: &str) -> String {
        format!("{verb} {}\n{}", self.file, self.lines)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    Stop,
    /// For a command that stops something, which may not be running.
    Ignore,
    /// Tries again for a few seconds, and then stops.
    Retry,
}

impl Step {
    /// For a file of the user's. `None` if it has this text already.
    pub fn write(path: PathBuf, text: String, access: Access) -> Result<Option<Self>> {
        Ok(FileEdit::to(path, Some(text), FileRole::Users(access))?.map(Self::Edit))
    }

    /// Saves edited settings after a backup of them.
    pub fn save_with_backup(json: &JsonFile) -> Vec<Self> {
        let Some(edit) = FileEdit::of_settings(json) else { return Vec::new() };
        let backup = edit.old.clone().map(|bytes| Self::BackUp { path: edit.path.clone(), bytes });
        backup.into_iter().chain([Self::Edit(edit)]).collect()
    }

    /// Saves one of agentctl's own records, or removes its file if it has no entries. A link is the user's
    /// doing, so it stays, and the file behind it gets the empty record.
    pub(super) fn record(path: PathBuf, text: String, is_empty: bool) -> Result<Option<Self>> {
        let text = Some(text).filter(|_| !is_empty || path.is_symlink());
        Ok(FileEdit::to(path, text, FileRole::Record)?.map(Self::Edit))
    }

    pub fn run(words: &[&str], on_failure: OnFailure) -> Self {
        Self::Run { words: words.iter().map(|word| word.to_string()).collect(), on_failure }
    }

    pub(super) fn destination(&self) -> Option<&Path> {
        match self {
            Self::Edit(FileEdit { path: to, .. }) | Self::Move { to, .. } | Self::CopyProgram { to, .. } => {
                Some(to)
            }
            _ => None,
        }
    }

    /// Fails for a step that is bound to be refused, so that a dry run says so too.
    pub(super) fn check(&self) -> Result<()> {
        if let Self::Edit(edit) = self { edit.check() } else { Ok(()) }
    }

    /// `None` unless it writes one of the user's files.
    pub(super) fn diff(&self, places: &Places) -> Option<FileDiff> {
        let Self::Edit(edit) = self else { return None };
        if edit.kind == FileRole::Record || edit.new.is_none() {
            return None;
        }
        let lines = redact::current().mask_text(edit.preview().trim_end()).to_string();
        Some(FileDiff { file: places.shorten(&edit.path), lines })
    }

    /// What a dry run shows.
    pub(super) fn preview(&self, places: &Places) -> Option<String> {
        Some(match self {
            Self::Edit(edit) if edit.kind == FileRole::Record => return None,
            Self::Edit(FileEdit { path, new: None, .. }) | Self::Remove(path) => {
                format!("would remove {}", places.shorten(path))
            }
            Self::Edit(_) => self.diff(places)?.describe("would write"),
            Self::CopyProgram { to, .. } => format!("would copy this program to {}", places.shorten(to)),
            Self::Retire(path) => format!("would rename {} to a backup", places.shorten(path)),
            Self::Move { from, to, .. } => {
                format!("would move {}\n  to {}", places.shorten(from), places.shorten(to))
            }
            Self::DropCopy { copy, in_place } => {
                format!(
                    "would remove {}\n  since {} is the same",
                    places.shorten(copy),
                    places.shorten(in_place)
                )
            }
            Self::Run { words, .. } => format!("would run {}", shell::join(words)),
            Self::ReplaceLink { path, text } => {
                format!("would replace the link {} with a file:\n{}", places.shorten(path), text.trim_end())
            }
            Self::Link { .. } => return None,
            Self::BackUp { .. } | Self::Protect(_) | Self::CreateFolder(..) | Self::RemoveIfEmpty(_) => {
                return None;
            }
        })
    }

    /// Adds the steps that would undo it to `inverses`. Returns a line that reports it.
    pub(super) fn apply(&self, places: &Places, inverses: &mut Vec<Self>) -> Result<Option<String>> {
        let cannot = |verb: &str, path: &Path| format!("cannot {verb} {}", path.display());
        let did = |words: &str, path: &Path| Ok(Some(format!("{words} {}", places.shorten(path))));
        if let Some(folder) = self.destination().and_then(Path::parent) {
            create_folders(folder, Access::Shared, inverses)?;
        }
        match self {
            Self::Edit(edit) => {
                edit.apply(&places.data)?;
                inverses.push(Self::Edit(edit.inverse()));
                did(if edit.new.is_some() { "wrote" } else { "removed" }, &edit.path)
            }
            Self::BackUp { path, bytes } => {
                let backup = next_backup(path);
                files::replace(&backup, Access::Private, bytes)?;
                inverses.push(Self::Remove(backup.clone()));
                did("saved a backup as", &backup)
            }
            Self::CopyProgram { from, to } => {
                let is_new = !files::is_there(to);
                program::copy(from, to).with_context(|| cannot("copy this program to", to))?;
                inverses.extend(is_new.then(|| Self::Remove(to.clone())));
                did("copied this program to", to)
            }
            Self::Protect(path) => {
                let Some(mode) = files::mode_if_others_may_write(path) else { return Ok(None) };
                let protect = |file| platform::set_mode(&file, mode & !0o022);
                fs::File::open(path).and_then(protect).with_context(|| cannot("change the mode of", path))?;
                did("let only you write to", path)
            }
            Self::Retire(path) => {
                let backup = next_backup(path);
                let same = Attributes::from_metadata(&fs::symlink_metadata(path)?)?;
                Self::Move { from: path.clone(), to: backup.clone(), before: same, after: same }
                    .apply(places, inverses)?;
                did("retired", &backup)
            }
            Self::ReplaceLink { path, text } => {
                Self::Remove(path.clone()).apply(places, inverses)?;
                files::replace(path, Access::Shared, text)?;
                inverses.push(Self::Remove(path.clone()));
                did("wrote a file in place of the link", path)
            }
            Self::Link { path, to } => {
                platform::symlink(to, path).with_context(|| cannot("create", path))?;
                Ok(None)
            }
            Self::Remove(path) if let Ok(to) = path.read_link() => {
                fs::remove_file(path).with_context(|| cannot("remove", path))?;
                inverses.push(Self::Link { path: path.clone(), to });
                did("removed", path)
            }
            Self::Remove(path) => {
                // The contents are kept for a rollback, unless the file is large. Only the copy of the program
                // is, and `install` makes that again.
                let bytes = files::read_bounded(path, 1 << 20).ok();
                fs::remove_file(path).with_context(|| cannot("remove", path))?;
                let kind = FileRole::Users(Access::Shared);
                let inverse = FileEdit { path: path.clone(), old: None, new: bytes, kind, summary: None };
                inverses.extend(inverse.new.is_some().then_some(Self::Edit(inverse)));
                did("removed", path)
            }
            Self::CreateFolder(folder, access) => create_folders(folder, *access, inverses).map(|()| None),
            Self::RemoveIfEmpty(folder) => {
                if fs::remove_dir(folder).is_ok() {
                    inverses.push(Self::CreateFolder(folder.clone(), Access::Shared));
                }
                Ok(None)
            }
            Self::Move { from, to, before, after } => {
                moving::move_file(from, to, *after)
                    .with_context(|| format!("{} to {}", cannot("move", from), to.display()))?;
                inverses.push(Self::Move {
                    from: to.clone(),
                    to: from.clone(),
                    before: *after,
                    after: *before,
                });
                Ok(None)
            }
            Self::DropCopy { copy, in_place } => {
                if !moving::is_copy(copy, in_place) {
                    return Err(ChangedMeanwhile(in_place.clone()).into());
                }
                fs::remove_file(copy).with_context(|| cannot("remove", copy))?;
                Ok(None)
            }
            Self::Run { words, on_failure } => run(words, *on_failure),
        }
    }
}

/// Creates a folder and those above it, each with its inverse.
fn create_folders(folder: &Path, access: Access, inverses: &mut Vec<Step>) -> Result<()> {
    if files::is_there(folder) {
        return Ok(());
    }
    if let Some(parent) = folder.parent() {
        create_folders(parent, Access::Shared, inverses)?;
    }
    files::create_folder(folder, access).with_context(|| format!("cannot create {}", folder.display()))?;
    inverses.push(Step::RemoveIfEmpty(folder.into()));
    Ok(())
}

fn run(words: &[String], on_failure: OnFailure) -> Result<Option<String>> {
    let mut ran = program::run(words);
    for pause in [100, 200, 400, 800, 1600] {
        if ran.is_err() && on_failure == OnFailure::Retry {
            std::thread::sleep(std::time::Duration::from_millis(pause));
            ran = program::run(words);
        }
    }
    match ran {
        Ok(_) => Ok(Some(format!("ran {}", shell::join(words)))),
        Err(_) if on_failure == OnFailure::Ignore => Ok(None),
        Err(cause) => {
            let mut hint = String::from(
                "the hook and the job's files are in place; run install again in a login session, or with --scheduler none",
            );
            if words[0] == "launchctl" {
                hint += "; agentctl must also be allowed under System Settings > General > Login Items";
            }
            Err(fault(format!("`{}` failed: {cause}", shell::join(words)), hint))
        }
    }
}

fn backup_path(path: &Path, number: usize) -> PathBuf {
    path.with_added_extension(format!("agentctl-backup-{number}"))
}

fn next_backup(path: &Path) -> PathBuf {
    backup_path(path, backups(path).len() + 1)
}

/// The backups of a file, oldest first.
pub fn backups(path: &Path) -> Vec<PathBuf> {
    (1..).map(|number| backup_path(path, number)).take_while(|backup| files::is_there(backup)).collect()
}
