//! Who reads the file that a switch is written to. Projects can share one, through a link.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::config::project::FolderAccess;
use crate::config::switched::settings_file;
use crate::config::{Env, profiles};
use crate::inventory::{Definition, Inventory};
use crate::sys::files::real_path;

pub struct Readers {
    user_settings: PathBuf,
    /// By the real path of a settings file.
    by_file: HashMap<PathBuf, Reached>,
}

/// All that one switch applies to.
#[derive(Clone, Default)]
pub struct Reached {
    pub is_everywhere: bool,
    pub projects: BTreeSet<PathBuf>,
    /// A Claude folder whose transcripts are not read.
    pub unread_profile: Option<PathBuf>,
}

impl Readers {
    pub fn new(inventory: &Inventory, env: Env<'_>) -> Self {
        let mut readers = Self { user_settings: settings_file(env.places, None), by_file: HashMap::new() };
        if env.reach != FolderAccess::Projects {
            return readers;
        }
        readers.entry(&env.places.settings()).is_everywhere = true;
        for claude in profiles::unread(env.places, env.config) {
            let file = claude.join("settings.json");
            readers.entry(&file).unread_profile = Some(claude);
        }
        for folder in &inventory.project_folders {
            for name in [".claude/settings.local.json", ".claude/settings.json"] {
                readers.entry(&folder.join(name)).projects.insert(folder.clone());
            }
        }
        readers
    }

    fn entry(&mut self, file: &Path) -> &mut Reached {
        self.by_file.entry(real_path(file)).or_default()
    }

    /// What a switch for this project reaches. With no project, the switch is in the user's own settings.
    pub fn of_switch_in(&self, project: Option<&Path>) -> Reached {
        let file = project
            .map_or(self.user_settings.clone(), |root| root.join(".claude").join("settings.local.json"));
        let mut reached = self.by_file.get(&real_path(&file)).cloned().unwrap_or_default();
        reached.is_everywhere |= project.is_none();
        reached.projects.extend(project.map(Into::into));
        reached
    }
}

impl Reached {
    pub fn includes(&self, project: &Path) -> bool {
        self.is_everywhere || self.projects.iter().any(|reader| reader.starts_with(project))
    }

    pub fn has(&self, definition: &Definition) -> bool {
        self.is_everywhere || self.projects.iter().any(|root| definition.is_in_project(root))
    }
}
