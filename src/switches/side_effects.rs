//! Finds the side effects of a switch in the settings and the definitions.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::cautions::Caution;
use super::setup::{Order, Setup};
use crate::config::settings::{Layer, Settings};
use crate::config::switched::Setting;
use crate::inventory::servers::ServerEntries;
use crate::inventory::{Definition, Scope};
use crate::model::{Id, Kind};

/// What is looked up for every switch, worked out once.
struct Surroundings<'a> {
    going: HashSet<&'a Id>,
    /// The global settings, and then those of each project.
    settings: Vec<Settings>,
    /// By [`Id::in_namespace`] of what they need.
    callers: HashMap<Id, Vec<&'a Definition>>,
    /// Of each server and plugin. Claude Code loads only one of those that share it.
    identities: HashMap<&'a Id, String>,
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
            if let Some((_, name)) =
                id.name.split_once(':').filter(|_| self.inventory.named(&id).next().is_none())
            {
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
                Kind::Mcp => entries.of(definition).map(what_runs),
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
        let mut all = Vec::new();
        if self.client.ignores_switch_of(id.kind) {
            all.push(Caution::ClientIgnoresIt);
        } else if project.is_some() && self.client.ignores_settings_above_its_folder() {
            all.push(Caution::NotInSubfolders);
        }
        if self.client.may_invalidate_settings_for(&id).is_none() {
            all.push(Caution::ClientNotKnown);
        }
        if id == Id::new(Kind::Skill, "workflow-authoring") && items.is_empty() {
            all.push(Caution::CostsMore);
        }
        all.extend(overriding(&id, if project.is_some() { &around.settings[..1] } else { &around.settings }));

        let reached = self.readers.of_switch_in(project.as_deref());
        let mut others: Vec<PathBuf> = reached.unread_profile.iter().cloned().collect();
        others.extend(
            reached
                .projects
                .iter()
                .filter(|folder| project.as_ref().is_some_and(|root| !folder.starts_with(root)))
                .cloned(),
        );
        if project.is_some() && reached.is_everywhere {
            all.push(Caution::SharedSettings(Vec::new()));
        } else if !others.is_empty() {
            all.push(Caution::SharedSettings(others));
        }
        let files = self.inventory.named(&id).filter(|definition| reached.has(definition));
        let mut reached_items: Vec<String> =
            files.map(|definition| self.places.shorten(definition.path())).collect();
        if reached_items.len() == 1 {
            reached_items.clear();
        }
        if id.kind.namespace() == Kind::Skill {
            reached_items.extend(around.nested.get(id.name.as_str()).into_iter().flatten().cloned());
        }
        if !reached_items.is_empty() {
            all.push(Caution::AlsoSwitchesOff(reached_items));
        }

        let here = self.inventory.switches.at(project.as_deref());
        let stays = |definition: &&&Definition| {
            let plugin = definition.source.plugin.as_ref().map(|plugin| Id::new(Kind::Plugin, plugin));
            let is_on = match &project {
                Some(root) => here.is_on(definition) && definition.is_in_project(root),
                None => !definition.is_disabled(),
            };
            is_on && !plugin.iter().chain([&definition.key.id]).any(|id| around.going.contains(id))
        };
        for going in switch.parts.iter().chain([&id]) {
            for caller in around.callers.get(&going.in_namespace()).into_iter().flatten().filter(stays) {
                all.push(Caution::NeededBy(caller.key.id.clone()));
            }
        }
        let alike = around.identities.get(&id).and_then(|identity| around.by_identity.get(identity));
        for other in alike.into_iter().flatten().filter(stays) {
            all.push(Caution::TakesOver(other.key.id.clone()));
        }
        for (definition, mentions) in items {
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
}

/// Nothing overrides a deny rule, but for a skill or a plugin the file of higher precedence wins.
fn overriding(id: &Id, everywhere: &[Settings]) -> Option<Caution> {
    let Setting::Property { object, key, value } = Setting::of(id) else { return None };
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
