//! What the archive holds: a private folder for each agent, with its files and a manifest of where they were.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::places::Places;
use crate::config::{FormatVersion, read_toml};
use crate::inventory::agent_file::Reading;
use crate::inventory::names::ArchivedName;
use crate::inventory::{folder, names};
use crate::sys::clock::Millis;
use crate::sys::files::{is_there, real_path};
use crate::sys::moving::{Attributes, is_copy};
use crate::sys::{clock, files};

pub(super) const MANIFEST: &str = "manifest.toml";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) version: FormatVersion,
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
    pub(super) stored_as: String,
    #[serde(flatten)]
    pub(super) attributes: Attributes,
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
    /// `None` for a folder that has no manifest, or none of its files any more.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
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

    /// Where one of its files lies in the archive.
    pub(super) fn stored(&self, file: &ArchivedFile) -> PathBuf {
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

/// The entries that match these names, old paths or archive folders.
pub fn find<'a>(
    wanted: &[String],
    entries: &'a [Archived],
    cwd: &Path,
    places: &Places,
) -> Result<Vec<&'a Archived>> {
    let in_doubt = paths_with_versions(entries);
    // Each entry's index, with the path and the folder that identify it. Where one path was archived twice
    // with different contents, only the folder in the archive tells the two apart.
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
            // The name is ambiguous, so this fails with a list of the versions to choose from.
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
