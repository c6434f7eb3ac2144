//! Agents that are one file, which several projects link to.
//!
//! The inventory has a definition for each link, and a run counts for the one in its own project. An edit
//! changes them all, so it must be judged by the runs of all, and proposed once.

use std::collections::HashMap;

use crate::inventory::{Definition, Inventory, Key};
use crate::model::Kind;
use crate::sys::files::real_path;

/// For each agent that shares its name with another, the first definition that is the same file.
pub struct LinkedFiles<'a>(HashMap<&'a Key, &'a Definition>);

impl<'a> LinkedFiles<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut by_real_path = HashMap::new();
        let mut firsts = HashMap::new();
        for definition in inventory.working().filter(|definition| definition.kind() == Kind::Agent) {
            if inventory.named(&definition.key.id).count() > 1 {
                let file = (definition.name(), real_path(definition.path()));
                firsts.insert(&definition.key, *by_real_path.entry(file).or_insert(definition));
            }
        }
        Self(firsts)
    }

    /// The definition that stands for this one's file.
    pub fn representative(&self, definition: &'a Definition) -> &'a Definition {
        self.0.get(&definition.key).copied().unwrap_or(definition)
    }

    /// The agent files among these definitions, each once.
    pub fn distinct(&self, definitions: &[&'a Definition]) -> Vec<&'a Definition> {
        let mut files: Vec<&Definition> = Vec::new();
        for definition in definitions.iter().filter(|definition| definition.kind() == Kind::Agent) {
            let file = self.representative(definition);
            if files.iter().all(|known| known.key != file.key) {
                files.push(file);
            }
        }
        files
    }
}
