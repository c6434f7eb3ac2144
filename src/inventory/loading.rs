//! Which definitions a session in one folder loads.

use super::{Definition, Inventory, Scope};
use crate::config::project::Located;
use crate::model::Kind;

impl Inventory {
    /// Whether it is the definition of its name that a session gets. `None` is an unknown folder.
    pub fn wins_at(&self, definition: &Definition, here: Option<&Located>) -> bool {
        let loads = |other: &Definition| match here {
            Some(here) => loads_at(other, here),
            None => other.source.project.is_none(),
        };
        loads(definition)
            && !self.named(&definition.key.id).any(|other| other.hides(definition) && loads(other))
    }
}

/// A worktree without the whole folder uses the main checkout's.
pub(super) fn may_be_missing_at(definition: &Definition, here: &Located) -> bool {
    let is_in_main_checkout =
        definition.source.scope == Scope::Project && definition.source.worktree.is_none();
    is_in_main_checkout
        && here.cwd != here.folder
        && here.in_own_checkout(&definition.source.folder).is_some_and(|folder| folder.is_dir())
        && here.in_own_checkout(definition.path()).is_some_and(|file| !file.exists())
}

pub(super) fn loads_at(definition: &Definition, here: &Located) -> bool {
    let Some(project) = &definition.source.project else { return true };
    if definition.source.scope == Scope::Local {
        return *project == here.root || *project == here.cwd;
    }
    if definition.kind() == Kind::Mcp {
        return here.folder.starts_with(project);
    }
    definition.source.worktree.as_ref().is_none_or(|worktree| here.cwd.starts_with(worktree))
        && here.folder.starts_with(project)
        && (!here.in_repository || project.starts_with(&here.root))
}
