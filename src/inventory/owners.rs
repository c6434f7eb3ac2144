//! Which definitions a path belongs to: an agent's or a command's file, or anything in a skill's or a
//! plugin's folder.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{Definition, Inventory};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::model::Kind;
use crate::sys::files::real_path;
use crate::sys::text::composed;

pub struct Owners<'a> {
    /// By [`comparable`] path, as written and as it really is.
    by_path: HashMap<String, Vec<&'a Definition>>,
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
    pub fn new(inventory: &'a Inventory, places: &Places, reach: FolderAccess) -> Self {
        let mut by_path: HashMap<String, Vec<&Definition>> = HashMap::new();
        for definition in inventory.working() {
            let (Some(own), Some(real)) = (definition.own_path(), definition.real_own_path(reach)) else {
                continue;
            };
            // A plugin that is its marketplace's root may be the home folder's repository, and so hold everything.
            if places.claude.starts_with(own) {
                continue;
            }
            for path in BTreeSet::from([comparable(own), comparable(&real)]) {
                by_path.entry(path).or_default().push(definition);
            }
        }
        Self { by_path }
    }

    /// The definition that a file of the setup is part of: a skill rather than its plugin.
    pub fn nearest(&self, file: &Path) -> Option<&'a Definition> {
        file.ancestors().find_map(|path| {
            let all = self.by_path.get(&comparable(path))?.iter().copied();
            all.filter(|definition| definition.own_path() == Some(path))
                .min_by_key(|definition| definition.kind())
        })
    }

    pub fn holding(&self, path: &Path) -> Vec<&'a Definition> {
        path.ancestors().filter_map(|above| self.by_path.get(&comparable(above))).flatten().copied().collect()
    }
}

/// macOS and Windows ignore case, and macOS how an accent is written.
fn comparable(path: &Path) -> String {
    composed(&path.to_string_lossy()).replace('\\', "/").to_lowercase()
}
