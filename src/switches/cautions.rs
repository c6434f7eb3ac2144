//! The side effects of switching something off, found in the settings and the definitions. None of them stops
//! the switch.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::setup::{Order, Setup};
use crate::config::settings::{Layer, Settings};
use crate::config::switched::{Setting, Switched};
use crate::inventory::servers::ServerEntries;
use crate::inventory::{Definition, Scope};
use crate::model::{Id, Kind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caution {
    ClientIgnoresIt,
    /// Some versions of Claude Code skip a settings file that denies this server, and no session gives ours.
    ClientNotKnown,
    /// This version reads a project's switch only in sessions that start at the project's root.
    NotInSubfolders,
    /// A settings file of higher precedence switches it on.
    Overridden(PathBuf, Layer),
    /// A duplicate that Claude Code had dropped will load in its place.
    TakesOver(Id),
    NeededBy(Id),
    /// A file, with the line, that still tells the model to use it.
    NamedIn(PathBuf, usize),
    /// The parts of a plugin whose use cannot be seen, such as "hooks".
    AlsoStops(Vec<&'static str>),
    /// Without the skill `workflow-authoring`, its text moves into the `Workflow` tool of every request.
    CostsMore,
    /// Other projects or profiles read the same settings file. With none, every project does.
    SharedSettings(Vec<PathBuf>),
    /// Further files with the name, or skills of subfolders that Claude Code matches by it.
    AlsoSwitchesOff(Vec<String>),
}

/// What is looked up for every switch, worked out once.
struct Surroundings<'a> {
    /// All that the same change removes or switches off.
    going: HashSet<&'a Id>,
    /// The global settings, and then those of each project.
    settings: Vec<Settings>,
    /// The definitions that need an item, by the item's [`Id::in_namespace`].
    callers: HashMap<Id, Vec<&'a Definition>>,
    /// What makes two servers or two plugins duplicates: a server's command, or a plugin's prefix. Claude Code
    /// loads only one of them.
    identities: HashMap<&'a Id, String>,
    /// The duplicates that would load once another with that identity is off.
    by_identity: HashMap<String, Vec<&'a Definition>>,
    /// Listed skills such as `web:deploy` that no file explains, by their own name.
    nested: HashMap<String, BTreeSet<String>>,
}

impl Setup<'_> {
    /// Each side effect, with the names that it applies to. `going` is everything switched off in the same
    /// change.
    pub fn cautions<'o>(&self, orders: &'o [Order<'_>], going: &[Id]) -> Vec<(Caution, Vec<&'o str>)> {
        let mut all: Vec<(Caution, Vec<&str>)> = Vec::new();
        if orders.is_empty() {
            return all;
        }
        let around = self.surroundings(going);
        let mut positions = HashMap::new();
        for order in orders {
            for caution in self.cautions_of(order, &around) {
                let at = *positions.entry(caution.clone()).or_insert(all.len());
                if at == all.len() {
                    all.push((caution, Vec::new()));
                }
                all[at].1.push(&order.switch.name);
            }
        }
        all
    }

    fn surroundings<'s>(&'s self, going: &'s [Id]) -> Surroundings<'s> {
        // The switches may have been written since the inventory read these files.
        let global = Settings::global(self.places);
        let folders = self.inventory.project_folders.iter();
        let in_projects: Vec<Settings> =
            folders.map(|folder| global.in_folder(self.places, folder)).collect();
        let mut around = Surroundings {
            going: going.iter().collect(),
            settings: [vec![global], in_projects].concat(),
            callers: HashMap::new(),
            identities: HashMap::new(),
            by_identity: HashMap::new(),
            nested: HashMap::new(),
        };
        for id in self.latest.0.iter().flat_map(|listed| listed.ids()).filter(|id| id.kind == Kind::Skill) {
            let has_file = self.inventory.named(&id).next().is_some();
            if !has_file && let Some((_, name)) = id.name.split_once(':') {
                around.nested.entry(name.into()).or_default().insert(id.name.clone());
            }
        }
        let prefixes: HashMap<&str, &String> =
            self.inventory.plugins.iter().map(|plugin| (plugin.id.as_str(), &plugin.prefix)).collect();
        let mut entries = ServerEntries::default();
        for definition in self.inventory.working() {
            for needed in &definition.needs {
                around.callers.entry(needed.in_namespace()).or_default().push(definition);
            }
            let identity = match definition.kind() {
                Kind::Plugin => prefixes.get(definition.name()).map(|prefix| prefix.to_string()),
                Kind::Mcp => entries.entry_for(definition).map(what_runs),
                _ => None,
            };
            if let Some(identity) = identity {
                // Only a plugin's server is dropped while another runs the same command.
                if definition.source.scope == Scope::Plugin || definition.kind() == Kind::Plugin {
                    around.by_identity.entry(identity.clone()).or_default().push(definition);
                }
                around.identities.insert(&definition.key.id, identity);
            }
        }
        around
    }

    fn cautions_of(&self, Order { switch, items }: &Order<'_>, around: &Surroundings<'_>) -> Vec<Caution> {
        let id = switch.id();
        let project = switch.project.as_ref().map(|root| self.places.expand(root));
        let project = project.as_deref();
        let mut all = self.cautions_about_the_client(&id, project);
        // With no file of that name, it is the skill that comes with Claude Code.
        if id == Id::new(Kind::Skill, "workflow-authoring") && items.is_empty() {
            all.push(Caution::CostsMore);
        }
        // Only the administrator's settings outrank a project's switch, and those are among the global ones.
        let rivals = if project.is_some() { &around.settings[..1] } else { &around.settings };
        all.extend(overriding(&id, rivals));
        all.extend(self.cautions_about_reach(&id, project, around));
        all.extend(self.cautions_about_what_stays(switch, project, around));
        for (definition, mentions) in items {
            // A plugin's own files go with it, so what they name does not matter.
            if let Some(mention) = mentions.iter().find(|mention| mention.plugin.as_ref() != Some(&id.name)) {
                all.push(Caution::NamedIn(mention.path.clone(), mention.line));
            }
            if !definition.unseen_parts().is_empty() {
                all.push(Caution::AlsoStops(definition.unseen_parts().to_vec()));
            }
        }
        all.dedup();
        all
    }

    fn cautions_about_the_client(&self, id: &Id, project: Option<&Path>) -> Vec<Caution> {
        let mut all = Vec::new();
        if self.client.ignores_switch_of(id.kind) {
            all.push(Caution::ClientIgnoresIt);
        } else if project.is_some() && self.client.ignores_settings_above_its_folder() {
            all.push(Caution::NotInSubfolders);
        }
        if self.client.may_invalidate_settings_for(id).is_none() {
            all.push(Caution::ClientNotKnown);
        }
        all
    }

    /// The other projects that read the switch's file, and the other items that go by the same name.
    fn cautions_about_reach(
        &self,
        id: &Id,
        project: Option<&Path>,
        around: &Surroundings<'_>,
    ) -> Vec<Caution> {
        let mut all = Vec::new();
        let reached = self.readers.of_switch_in(project);
        let mut other_folders: Vec<PathBuf> = reached.unread_profile.iter().cloned().collect();
        if let Some(root) = project {
            other_folders.extend(reached.projects.iter().filter(|folder| !folder.starts_with(root)).cloned());
        }
        if project.is_some() && reached.is_everywhere {
            all.push(Caution::SharedSettings(Vec::new()));
        } else if !other_folders.is_empty() {
            all.push(Caution::SharedSettings(other_folders));
        }

        let files = self.inventory.named(id).filter(|definition| reached.has(definition));
        let mut items: Vec<String> = files.map(|definition| self.places.shorten(definition.path())).collect();
        // A single file is the one that the user meant.
        if items.len() == 1 {
            items.clear();
        }
        if id.kind.namespace() == Kind::Skill {
            items.extend(around.nested.get(id.name.as_str()).into_iter().flatten().cloned());
        }
        if !items.is_empty() {
            all.push(Caution::AlsoSwitchesOff(items));
        }
        all
    }

    /// The definitions that stay on and need the item, or that will load in its place.
    fn cautions_about_what_stays(
        &self,
        switch: &Switched,
        project: Option<&Path>,
        around: &Surroundings<'_>,
    ) -> Vec<Caution> {
        let id = switch.id();
        let here = self.inventory.switches.at(project);
        let stays = |definition: &Definition| {
            let is_on = match project {
                Some(root) => here.is_on(definition) && definition.is_in_project(root),
                None => !definition.is_disabled(),
            };
            let plugin = definition.source.plugin.as_ref().map(|plugin| Id::new(Kind::Plugin, plugin));
            let goes_with_its_plugin = plugin.is_some_and(|plugin| around.going.contains(&plugin));
            is_on && !goes_with_its_plugin && !around.going.contains(&definition.key.id)
        };
        let mut all = Vec::new();
        for going in switch.parts.iter().chain([&id]) {
            let callers = around.callers.get(&going.in_namespace()).into_iter().flatten();
            for caller in callers.filter(|caller| stays(caller)) {
                all.push(Caution::NeededBy(caller.key.id.clone()));
            }
        }
        let duplicates = around.identities.get(&id).and_then(|identity| around.by_identity.get(identity));
        for duplicate in duplicates.into_iter().flatten().filter(|duplicate| stays(duplicate)) {
            all.push(Caution::TakesOver(duplicate.key.id.clone()));
        }
        all
    }
}

/// Nothing overrides a deny rule, but for a skill or a plugin the file of higher precedence wins.
fn overriding(id: &Id, everywhere: &[Settings]) -> Option<Caution> {
    let Setting::Property { object, key, value } = Setting::for_item(id) else { return None };
    everywhere.iter().find_map(|settings| {
        let (winner, file) = settings.get(&[object, &key])?;
        (file.layer != Layer::User && *winner != value)
            .then(|| Caution::Overridden(file.path.clone(), file.layer))
    })
}

/// A server's command and arguments, or its address.
fn what_runs(entry: &Value) -> String {
    let arguments = entry.get("args").cloned().unwrap_or(Value::Array(Vec::new()));
    format!("{} {arguments} {}", entry["command"], entry["url"])
}
