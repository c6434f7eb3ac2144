//! Archived agents: a private folder each, with a manifest and the files. The manifest is written first.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Draft;
use super::step::Step;
use crate::config::places::Places;
use crate::config::{FormatVersion, read_toml};
use crate::inventory::agent_file::Reading;
use crate::inventory::names::ArchivedName;
use crate::inventory::{folder, names};
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::files::{Access, is_there, real_path};
use crate::sys::moving::{Attributes, is_copy};
use crate::sys::{clock, files};

pub(super) const MANIFEST: &str = "manifest.toml";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    version: FormatVersion,
    pub name: String,
    #[serde(with = "clock::as_iso")]
    pub archived_at: Millis,
    /// The `agents` folder. Like each file's path, it has the home folder as `~`.
    pub folder: String,
    pub files: Vec<ArchivedFile>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivedFile {
    pub path: String,
    /// Its name beside the manifest.
    stored_as: String,
    #[serde(flatten)]
    attributes: Attributes,
}

#[derive(Clone)]
pub struct Archived {
    pub folder: PathBuf,
    /// Lists only the files that are really in the archive.
    pub manifest: Manifest,
}

/// One agent to archive: its files, and the agents folder that they are in.
pub struct ArchiveRequest {
    pub name: String,
    pub folder: PathBuf,
    pub paths: Vec<PathBuf>,
}

impl Archived {
    fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(mut manifest) = read_toml::<Manifest>(&folder.join(MANIFEST))? else { return Ok(None) };
        let is_stored = |name: &str| !name.contains(['/', '\\']) && is_there(&folder.join(name));
        manifest.files.retain(|file| is_stored(&file.stored_as));
        Ok((!manifest.files.is_empty()).then(|| Self { folder: folder.into(), manifest }))
    }

    /// Its context cost per session before it was archived.
    pub fn context_tokens(&self) -> u64 {
        let tokens = |entry: &folder::FolderEntry| match &entry.reading {
            Reading::Loads(agent) => agent.context_tokens(),
            _ => 0,
        };
        folder::read(&self.folder).iter().map(tokens).max().unwrap_or(0)
    }

    pub(super) fn folder_name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn stored(&self, file: &ArchivedFile) -> PathBuf {
        self.folder.join(&file.stored_as)
    }
}

/// The archive's entries, oldest first, and an error for each that cannot be read.
pub fn list(places: &Places) -> (Vec<Archived>, Vec<anyhow::Error>) {
    let mut entries = Vec::new();
    let mut errors = Vec::new();
    for folder in files::paths_in(&places.archive()) {
        match Archived::read(&folder) {
            Ok(entry) => entries.extend(entry),
            Err(error) => errors.push(error),
        }
    }
    entries.sort_by_key(|entry| entry.manifest.archived_at);
    (entries, errors)
}

/// Fails if something is at the archive's path that cannot be read as a folder.
pub fn check_folder(places: &Places) -> Result<()> {
    let folder = places.archive();
    if is_there(&folder) {
        fs::read_dir(&folder).with_context(|| format!("cannot open the archive {}", folder.display()))?;
    }
    Ok(())
}

/// Whether a folder of the archive has more than its manifest.
pub(super) fn holds_a_file(folder: &Path) -> bool {
    files::paths_in(folder).iter().any(|path| !path.ends_with(MANIFEST) && !files::is_partial(path))
}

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
            let attributes = Attributes::of(&meta)?;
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

/// The entries that match these names, old paths or archive folders.
pub fn find<'a>(
    wanted: &[String],
    entries: &'a [Archived],
    cwd: &Path,
    places: &Places,
) -> Result<Vec<&'a Archived>> {
    let in_doubt = paths_with_versions(entries);
    // Each entry's index, with the path and the folder that identify it.
    let mut known = Vec::new();
    for (at, Archived { folder, manifest }) in entries.iter().enumerate() {
        for file in &manifest.files {
            if in_doubt.contains(file.path.as_str()) {
                known.push((at, folder.clone(), folder.clone()));
            } else {
                known.push((at, places.expand(&file.path), places.expand(&manifest.folder)));
            }
        }
    }
    let mut candidates = Vec::new();
    for (at, path, folder) in &known {
        candidates.push(ArchivedName { name: entries[*at].manifest.name.clone(), path, folder });
    }
    let folders: HashMap<PathBuf, usize> =
        entries.iter().map(|entry| real_path(&entry.folder)).zip(0..).collect();
    let mut chosen = std::collections::BTreeSet::new();
    for name in wanted {
        if let Some(at) = folders.get(&real_path(&cwd.join(places.expand(name)))) {
            chosen.insert(*at);
        } else {
            let found = names::find_archived(name, &candidates, cwd, places)?;
            chosen.extend(found.into_iter().map(|candidate| known[candidate].0));
        }
    }
    Ok(chosen.into_iter().map(|at| &entries[at]).collect())
}

/// Every entry. Two versions of one file need a choice, so they are refused.
pub fn all<'a>(entries: &'a [Archived], cwd: &Path, places: &Places) -> Result<Vec<&'a Archived>> {
    let in_doubt = paths_with_versions(entries);
    for entry in entries {
        if entry.manifest.files.iter().any(|file| in_doubt.contains(file.path.as_str())) {
            find(std::slice::from_ref(&entry.manifest.name), entries, cwd, places)?;
        }
    }
    Ok(entries.iter().collect())
}

/// The paths that were archived more than once, with different contents.
fn paths_with_versions(entries: &[Archived]) -> HashSet<&str> {
    let mut first: HashMap<&str, PathBuf> = HashMap::new();
    let mut paths = HashSet::new();
    for entry in entries {
        for file in &entry.manifest.files {
            let stored = entry.stored(file);
            let earlier = first.entry(&file.path).or_insert_with(|| stored.clone());
            if *earlier != stored && !is_copy(earlier, &stored) {
                paths.insert(file.path.as_str());
            }
        }
    }
    paths
}
