//! Which definitions a path belongs to: an agent's or a command's file, or anything in a skill's or a
//! plugin's folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Definition, Inventory};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::model::traces::stored_name;
use crate::model::{Id, Kind};
use crate::sys::files::real_path;
use crate::sys::{files, redact};

pub struct Owners<'a> {
    inventory: &'a Inventory,
    places: &'a Places,
    reach: FolderAccess,
    /// By [`comparable`] path, as written and as it really is.
    by_path: HashMap<String, Vec<&'a Definition>>,
    /// By the end that a path has under any home, in any worktree and at any version, such as `skills/pdf`.
    by_ending: HashMap<String, Vec<&'a Definition>>,
}

impl Definition {
    /// Its file, or its folder if it owns the whole folder. A server has neither.
    pub fn own_path(&self) -> Option<&Path> {
        match self.kind() {
            Kind::Mcp => None,
            _ if self.path().ends_with("SKILL.md") => self.path().parent(),
            _ => Some(self.path()),
        }
    }

    /// The same, with links followed.
    pub fn real_own_path(&self, reach: FolderAccess) -> Option<PathBuf> {
        let path = self.own_path()?;
        Some(if reach == FolderAccess::Projects { real_path(path) } else { path.into() })
    }
}

impl<'a> Owners<'a> {
    pub fn new(inventory: &'a Inventory, places: &'a Places, reach: FolderAccess) -> Self {
        let mut owners =
            Self { inventory, places, reach, by_path: HashMap::new(), by_ending: HashMap::new() };
        for definition in inventory.working() {
            let (Some(own), Some(real)) = (definition.own_path(), definition.real_own_path(reach)) else {
                continue;
            };
            // A plugin that is its marketplace's root may be the home folder's repository, and so hold everything.
            if places.claude.starts_with(own) {
                continue;
            }
            let masked = redact::current().mask(&own.to_string_lossy()).into_owned();
            let mut paths = vec![comparable(own), comparable(&real), comparable(masked.as_ref())];
            paths.sort();
            paths.dedup();
            for path in paths {
                owners.by_path.entry(path).or_default().push(definition);
            }
            if let Some(ending) = ending_of(definition, own) {
                owners.by_ending.entry(ending).or_default().push(definition);
            }
        }
        owners
    }

    /// The definition that a file of the setup is part of: a skill rather than its plugin.
    pub fn nearest(&self, file: &Path) -> Option<&'a Definition> {
        file.ancestors().find_map(|path| {
            let all = self.by_path.get(&comparable(path))?.iter().copied();
            all.filter(|definition| definition.own_path() == Some(path))
                .min_by_key(|definition| definition.kind())
        })
    }

    /// For a path as a tool was given it, which may start with `~` or a variable, and may hold wildcards.
    pub fn of_written_path(&self, written: &str) -> Vec<&'a Definition> {
        let path = self.places.expand(written);
        let mut found = self.holding(&path);
        if self.reach == FolderAccess::Projects && path.is_absolute() {
            found.extend(self.holding(&real_path(&without_hashes(&path))));
        }
        if written.contains(['*', '?']) {
            found.extend(self.matching(&comparable(&path)));
        }
        if found.is_empty() {
            found = self.with_ending_in(&comparable(&path));
        }
        let plugins: Vec<Id> = found
            .iter()
            .filter_map(|part| Some(Id::new(Kind::Plugin, part.source.plugin.as_ref()?)))
            .collect();
        found.extend(plugins.iter().flat_map(|id| self.inventory.named(id)));
        found
    }

    pub fn holding(&self, path: &Path) -> Vec<&'a Definition> {
        path.ancestors().filter_map(|above| self.by_path.get(&comparable(above))).flatten().copied().collect()
    }

    /// A wildcard that matches every name, as in `skills/*/SKILL.md`, does not count as a use of any.
    fn matching(&self, pattern: &str) -> Vec<&'a Definition> {
        let parts: Vec<&str> = pattern.split('/').collect();
        let mut found = Vec::new();
        for (path, definitions) in &self.by_path {
            let Some(start) = parts.get(..path.split('/').count()) else { continue };
            let is_named = start.iter().rev().take(2).any(|part| part.contains(['*', '?']))
                && !start
                    .last()
                    .is_some_and(|last| last.trim_end_matches(".md").trim_matches('*').is_empty());
            if is_named && glob::Pattern::new(&start.join("/")).is_ok_and(|pattern| pattern.matches(path)) {
                found.extend(definitions);
            }
        }
        found
    }

    fn with_ending_in(&self, path: &str) -> Vec<&'a Definition> {
        let parts: Vec<&str> = path.split('/').collect();
        let mut found = Vec::new();
        for start in 1..parts.len() {
            // A project's own `src/commands` belongs to no definition.
            if parts[start - 1].starts_with(".claude")
                || parts[start - 1] == "plugins"
                || parts[0].starts_with(['$', '%'])
            {
                for end in start + 1..=parts.len() {
                    found.extend(self.by_ending.get(&parts[start..end].join("/")).into_iter().flatten());
                }
            }
        }
        found
    }
}

/// A trace has a hash in place of a name such as `My Shop`. The folder above tells which name that was.
fn without_hashes(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in path {
        let hash = part.to_string_lossy();
        let is_named = |entry: &PathBuf| {
            entry.file_name().is_some_and(|name| stored_name(&name.to_string_lossy()) == hash)
        };
        let found = hash.starts_with('#').then(|| files::paths_in(&whole).into_iter().find(is_named));
        whole = found.flatten().unwrap_or_else(|| whole.join(part));
    }
    whole
}

/// A path as traces have it. macOS and Windows ignore case.
fn comparable(path: &Path) -> String {
    path.to_string_lossy().split(['/', '\\']).map(stored_name).collect::<Vec<_>>().join("/").to_lowercase()
}

fn ending_of(definition: &Definition, own: &Path) -> Option<String> {
    if definition.kind() == Kind::Plugin {
        let (name, market) = definition.name().split_once('@')?;
        return Some(format!("cache/{market}/{name}").to_lowercase());
    }
    let folder = &definition.source.folder;
    let base = if definition.source.plugin.is_some() { folder } else { folder.parent()? };
    Some(comparable(own.strip_prefix(base).ok()?))
}
