//! Moves agents into the archive, and back.
//!
//! The manifest is written before the files move, so that no file is ever in the archive without a record of
//! where it belongs.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::archive::{ArchiveRequest, Archived, ArchivedFile, MANIFEST, Manifest, check_folder};
use super::draft::Draft;
use super::step::Step;
use crate::config::FormatVersion;
use crate::config::places::Places;
use crate::sys::fault::fault;
use crate::sys::files::{Access, is_there, real_path};
use crate::sys::moving::{Attributes, is_copy};

impl Draft<'_> {
    /// Returns each request's folder in the archive. That exists afterwards unless the files had gone.
    pub fn archive(&mut self, requests: &[ArchiveRequest]) -> Result<Vec<PathBuf>> {
        let places = self.places;
        let mut folders = Vec::new();
        let mut last_numbers = HashMap::new();
        if !requests.is_empty() {
            check_folder(places)?;
            self.steps.push(Step::CreateFolder(places.archive(), Access::Private));
            self.affects_journal = true;
        }
        for request in requests {
            let folder = free_folder(places, &request.paths[0], &mut last_numbers);
            self.archive_one(request, &folder)?;
            folders.push(folder);
        }
        Ok(folders)
    }

    fn archive_one(&mut self, request: &ArchiveRequest, folder: &Path) -> Result<()> {
        let places = self.places;
        let mut manifest = Manifest {
            version: FormatVersion,
            name: request.name.clone(),
            archived_at: self.entry.at,
            folder: places.shorten(&request.folder),
            files: Vec::new(),
        };
        let mut moves = Vec::new();
        for (at, path) in request.paths.iter().enumerate() {
            let Ok(meta) = fs::symlink_metadata(path) else { continue };
            check_may_move(places, &request.folder, path)?;
            let attributes = Attributes::from_metadata(&meta)?;
            let name = path.file_name().unwrap_or_default().display();
            let stored_as =
                if request.paths.len() == 1 { name.to_string() } else { format!("{}-{name}", at + 1) };
            let to = folder.join(&stored_as);
            moves.push(Step::Move { from: path.into(), to, before: attributes, after: attributes.private() });
            manifest.files.push(ArchivedFile { path: places.shorten(path), stored_as, attributes });
        }
        if !moves.is_empty() {
            self.steps.push(Step::CreateFolder(folder.into(), Access::Private));
            self.steps.extend(Step::record(folder.join(MANIFEST), toml::to_string(&manifest)?, false)?);
            self.steps.append(&mut moves);
            self.entry.archived.push(Archived { folder: folder.into(), manifest }.folder_name());
        }
        Ok(())
    }

    /// Puts entries back, or none of them if another file is in the way. A file that is back
    /// already, as after `git checkout`, counts as restored.
    pub fn restore(&mut self, chosen: &[Archived]) -> Result<()> {
        // Two entries can go back to one place, so a file that an earlier step brings is in the way too.
        let mut arriving: HashMap<PathBuf, PathBuf> = HashMap::new();
        for entry in chosen {
            let Some(current) = Archived::read(&entry.folder)? else { continue };
            for file in current.manifest.files.iter().filter(|file| entry.manifest.files.contains(file)) {
                let to = self.places.expand(&file.path);
                let from = entry.stored(file);
                let occupant = if is_there(&to) { Some(&to) } else { arriving.get(&real_path(&to)) };
                if let Some(occupant) = occupant {
                    if is_copy(&from, occupant) {
                        self.steps.push(Step::DropCopy { copy: from, in_place: to });
                        continue;
                    }
                    let name = &entry.manifest.name;
                    let cause = format!("cannot restore `{name}`: another file is at {}", file.path);
                    return Err(fault(cause, "move that file away first; nothing was changed"));
                }
                let after = file.attributes;
                arriving.insert(real_path(&to), from.clone());
                self.steps.push(Step::Move { from, to, before: after.private(), after });
            }
        }
        Ok(())
    }
}

/// Refuses a move that would not put the agent out of use, or that would take a file from a plugin, from the
/// administrator or from the archive itself, as it can through a linked folder.
fn check_may_move(places: &Places, agents_folder: &Path, path: &Path) -> Result<()> {
    ensure!(path.to_str().is_some(), "the name of {} is not UTF-8; rename it first", path.display());
    let archive = real_path(&places.archive());
    let parent = real_path(path.parent().unwrap_or(path));
    let is_inside = |inner: &Path, outer: &Path| inner.starts_with(real_path(outer));
    if [agents_folder, &places.agents(), &parent].iter().any(|folder| is_inside(&archive, folder)) {
        let cause =
            format!("the archive {} is inside the agents folder, where it would load", archive.display());
        return Err(fault(cause, "choose a --data-dir outside it; nothing was changed"));
    }
    for protected in [archive, places.claude.join("plugins"), places.plugins.clone(), places.managed.clone()]
    {
        if is_inside(&parent, &protected) {
            let cause = format!("{} is really in {}", path.display(), protected.display());
            return Err(fault(cause, "remove the link that leads there instead; nothing was changed"));
        }
    }
    Ok(())
}

/// An agent's name may hold anything, so its folder is called after its file.
fn free_folder(places: &Places, file: &Path, last_numbers: &mut HashMap<String, u32>) -> PathBuf {
    let stem: String = file.file_stem().unwrap_or_default().to_string_lossy().chars().take(50).collect();
    let number = last_numbers.entry(stem.to_lowercase()).or_default();
    loop {
        *number += 1;
        let folder = places.archive().join(format!("{stem}-{number}"));
        if !is_there(&folder) {
            return folder;
        }
    }
}
