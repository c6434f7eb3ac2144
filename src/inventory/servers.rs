//! MCP servers, by name alone. None is ever started.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::plugins::Plugin;
use super::unreadable::{Affects, Unreadable};
use super::{Definition, Details, Inventory, Scope, Source};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::config::servers::{ClientState, DefinedServers};
use crate::model::{Id, Kind};
use crate::sys::files;

pub fn load(inventory: &mut Inventory, places: &Places, state: &ClientState, reach: FolderAccess) {
    let mut found = FoundServers::default();
    let managed = Source::new(Scope::Managed, places.managed.clone());
    found.add_file(&places.managed.join("managed-mcp.json"), "", &managed);

    found.add_state(state, places);
    if reach == FolderAccess::Projects {
        // Unlike `.claude`, it is also read from above the repository's root.
        let mut folders: BTreeSet<&Path> = places.home.ancestors().collect();
        folders.extend(inventory.project_folders.iter().flat_map(|project| project.ancestors()));
        for folder in folders {
            let source =
                Source { project: Some(folder.into()), ..Source::new(Scope::Project, folder.into()) };
            found.add_file(&folder.join(".mcp.json"), "", &source);
        }
    }
    for plugin in &inventory.plugins {
        found.add_plugin(plugin);
    }
    inventory.definitions.extend(found.definitions);
    inventory.unreadable.extend(found.unreadable);
}

/// The raw names of the user's servers and of the plugins'. It opens no project folder.
pub fn names(places: &Places, plugins: &[Plugin]) -> Vec<String> {
    let mut found = FoundServers::default();
    found.add_state(&ClientState::read(&places.client_state).unwrap_or_default(), places);
    for plugin in plugins {
        found.add_plugin(plugin);
    }
    found.definitions.into_iter().map(|definition| definition.key.id.name).collect()
}

#[derive(Default)]
struct FoundServers {
    definitions: Vec<Definition>,
    unreadable: Vec<Unreadable>,
}

impl FoundServers {
    fn add_state(&mut self, state: &ClientState, places: &Places) {
        let user = Source::new(Scope::User, places.claude.clone());
        self.add(&state.mcp_servers, "", &places.client_state, &user);
        for (root, project) in &state.projects {
            let source = Source { project: Some(root.clone()), ..Source::new(Scope::Local, root.clone()) };
            self.add(&project.mcp_servers, "", &places.client_state, &source);
        }
    }

    fn add_plugin(&mut self, plugin: &Plugin) {
        let source = plugin.source();
        let prefix = format!("plugin:{}:", plugin.prefix);
        let start = self.definitions.len();
        let mut paths: Vec<PathBuf> = vec![plugin.folder.join(".mcp.json")];
        for declared in plugin.declared("mcpServers") {
            match declared {
                Value::String(path) if path.ends_with(".json") => paths.push(plugin.folder.join(path)),
                inline => {
                    let servers = DefinedServers::in_value(inline).unwrap_or_default();
                    self.add(&servers, &prefix, &plugin.manifest_path(), &source);
                }
            }
        }
        for path in paths {
            self.add_file(&path, &prefix, &source);
        }
        // A manifest often names the default file, or repeats its servers.
        let mut names = BTreeSet::new();
        let mut added = self.definitions.split_off(start);
        added.retain(|server| names.insert(server.name().to_owned()));
        self.definitions.extend(added);
    }

    fn add_file(&mut self, path: &Path, prefix: &str, source: &Source) {
        match DefinedServers::in_file(path, source.plugin.is_some()) {
            Ok(servers) => self.add(&servers, prefix, path, source),
            Err(cause) => {
                let affects = source.plugin.clone().map_or(Affects::Servers, Affects::Plugin);
                self.unreadable.push(Unreadable::new(path, cause, affects));
            }
        }
    }

    fn add(&mut self, servers: &DefinedServers, prefix: &str, path: &Path, source: &Source) {
        for (name, launch) in servers.iter() {
            let id = Id::new(Kind::Mcp, format!("{prefix}{name}"));
            let mut definition = Definition::new(id, path.into(), source.clone());
            definition.modified = files::modified(path);
            definition.details = Details::Server(*launch);
            if source.scope == Scope::Local {
                definition.key.section = source.project.clone();
            }
            self.definitions.push(definition);
        }
    }
}

/// The entries that start servers. They hold secrets, so they are only ever compared in memory.
#[derive(Default)]
pub struct ServerEntries(HashMap<PathBuf, Value>);

impl ServerEntries {
    pub fn entry_for(&mut self, server: &Definition) -> Option<&Value> {
        let read = |path: &PathBuf| {
            serde_json::from_str(&files::read_text(path).ok().flatten().unwrap_or_default())
                .unwrap_or_default()
        };
        let file: &Value = self.0.entry(server.path().into()).or_insert_with_key(read);
        let section = match &server.key.section {
            Some(project) => &file["projects"][project.to_str()?],
            None => file,
        };
        let name = if server.source.scope == Scope::Plugin {
            server.name().splitn(3, ':').last()?
        } else {
            server.name()
        };
        section.get("mcpServers").unwrap_or(section).get(name)
    }
}
