//! What Claude Code's settings switch on and off, everywhere and in each project.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use serde_json::Value;

use super::plugins::Plugin;
use super::server_rules::ServerRules;
use super::unreadable::{Affects, Unreadable};
use super::{Definition, Details, Scope, Source, State};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::config::servers::ClientState;
use crate::config::settings::{Settings, Switch};
use crate::config::{project, settings};
use crate::model::listing::tokens;
use crate::model::{Id, Kind};

#[derive(Default)]
pub struct Switches {
    global: InFolder,
    /// Only for folders that have settings, or a plugin's version, of their own.
    local: BTreeMap<PathBuf, InFolder>,
}

/// The switches that apply to a session in one folder.
#[derive(Default)]
pub struct InFolder {
    off: HashMap<Id, Switch>,
    all_agents_off: Option<Switch>,
    /// These reach only the servers of a `.mcp.json`.
    project_servers_off: HashMap<String, Switch>,
    servers: ServerRules,
    /// The skills that `skillOverrides` leaves on, but lists with less text.
    shortened: HashMap<String, Shortened>,
    /// Whether each plugin is on, and the line that says so.
    plugins: HashMap<String, (bool, Switch)>,
    /// Where a plugin that no setting names would be switched on.
    user_settings: Switch,
    on_without_setting: HashSet<String>,
    /// The folder of the version of each plugin that runs here.
    versions: HashMap<String, PathBuf>,
    /// The file that chooses those versions.
    plugin_records: Switch,
}

/// The one that lists the most comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shortened {
    NameOnly,
    Unlisted,
}

/// The settings files that could not be read, and may hold more switches.
pub(super) fn unreadable(global: &Settings, local: &[(&Path, Settings)]) -> Vec<Unreadable> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let in_folders = local.iter().map(|(folder, settings)| (Some(*folder), settings));
    for (folder, settings) in [(None, global)].into_iter().chain(in_folders) {
        let broken = settings.files.iter().filter_map(|file| Some((&file.path, file.problem.as_deref()?)));
        let empty = settings.half_written.iter().map(|path| (path, "it is empty, and may be half written"));
        for (path, cause) in broken.chain(empty).filter(|(path, _)| seen.insert(*path)) {
            let project = folder.map(|folder| path.ancestors().nth(2).unwrap_or(folder));
            let affects = project.map_or(Affects::Everything, |project| Affects::Project(project.into()));
            found.push(Unreadable::new(path, cause, affects));
        }
    }
    found
}

impl Switches {
    pub(super) fn new(
        places: &Places,
        global: &Settings,
        in_folders: &[(&Path, Settings)],
        state: &ClientState,
        plugins: &[Plugin],
    ) -> Self {
        let mut local = BTreeMap::new();
        for (folder, settings) in in_folders {
            // Claude Code keeps a project's state under its root, wherever in it the session runs.
            let root = project::locate(folder, &places.home, FolderAccess::Projects).root;
            let by_menu = state.projects.get(&root).map_or(&[][..], |project| &project.disabled_mcp_servers);
            let mut own_versions = Vec::new();
            for project in [root.as_path(), folder] {
                own_versions.extend(
                    plugins.iter().filter(|plugin| plugin.installed_for.iter().any(|path| path == project)),
                );
            }
            if settings.files.len() == global.files.len() && by_menu.is_empty() && own_versions.is_empty() {
                continue;
            }
            let mut here = InFolder::new(settings, places, plugins);
            for name in by_menu {
                let switch = Switch { path: places.client_state.clone(), line: 1 };
                here.off.entry(Id::new(Kind::Mcp, name)).or_insert(switch);
            }
            for plugin in own_versions {
                here.versions.insert(plugin.id.clone(), plugin.folder.clone());
            }
            local.insert(folder.to_path_buf(), here);
        }
        Self { global: InFolder::new(global, places, plugins), local }
    }

    /// `None` is a folder that is not known.
    pub fn at(&self, folder: Option<&Path>) -> &InFolder {
        folder.and_then(|folder| self.local.get(folder)).unwrap_or(&self.global)
    }

    /// Each set of switches that can apply to an item, given the project that it belongs to.
    fn within(&self, project: Option<&Path>) -> Vec<&InFolder> {
        let mut all = vec![self.at(project)];
        for (folder, switches) in &self.local {
            if project.is_none_or(|project| folder.starts_with(project)) {
                all.push(switches);
            }
        }
        all
    }

    pub fn is_on_somewhere(&self, plugin: &Plugin) -> bool {
        self.within(plugin.project.as_deref()).iter().any(|here| here.has_plugin(&plugin.id))
    }

    pub fn is_off_everywhere(&self, id: &Id, project: Option<&Path>) -> bool {
        self.within(project).iter().all(|here| here.switch_of(id).is_some())
    }

    /// Marks a definition that is off wherever it would load, or that only some projects switch on.
    pub fn apply(&self, definition: &mut Definition) {
        let mut places = self.within(definition.source.project.as_deref());
        // Prefer its own switch to a switch of its plugin in other folders.
        places.sort_by_key(|here| !here.loads(&definition.source));
        let switches: Option<Vec<&Switch>> = places.iter().map(|here| here.switch_for(definition)).collect();
        if let Some(switch) = switches.unwrap_or_default().first() {
            definition.state = State::Disabled(Switch::clone(switch));
            definition.context_tokens = 0;
            return;
        }
        // The folder that lists the most of it decides.
        let on = places.iter().filter(|here| here.is_on(definition));
        match on.map(|here| here.shortening_of(definition)).min().flatten() {
            Some(Shortened::Unlisted) => {
                definition.is_unlisted = true;
                definition.context_tokens = 0;
            }
            Some(Shortened::NameOnly) if definition.is_listed_when_loaded() => {
                definition.context_tokens = tokens(format!("- {}\n", definition.name()).len());
            }
            _ => {}
        }
        if definition.source.project.is_none() && !self.global.is_on(definition) {
            let on = self.local.iter().filter(|(_, here)| here.is_on(definition));
            definition.only_in = on.map(|(folder, _)| folder.clone()).collect();
        }
    }
}

impl InFolder {
    fn new(settings: &Settings, places: &Places, plugins: &[Plugin]) -> Self {
        let mut here = Self {
            user_settings: Switch { path: places.settings(), line: 1 },
            plugin_records: Switch { path: places.plugins.join("installed_plugins.json"), line: 1 },
            servers: ServerRules::new(settings),
            ..Self::default()
        };
        for plugin in plugins {
            here.versions.entry(plugin.id.clone()).or_insert_with(|| plugin.folder.clone());
            if plugin.is_on_without_setting() {
                here.on_without_setting.insert(plugin.id.clone());
            }
        }
        let switch = Switch::at;
        for (rules, file) in
            settings.limited_by("allowManagedPermissionRulesOnly").all(&["permissions", "deny"])
        {
            for rule in rules.as_array().into_iter().flatten().filter_map(Value::as_str) {
                let Some(rest) = rule.strip_prefix("Agent").or(rule.strip_prefix("Task")) else { continue };
                if rest.is_empty() || rest == "(*)" {
                    here.all_agents_off = Some(switch(file, rule));
                } else if let Some(name) = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
                    here.off.insert(Id::new(Kind::Agent, name), switch(file, rule));
                }
            }
        }
        for (name, (value, file)) in settings.merged("skillOverrides") {
            if value == "off" {
                here.off.insert(Id::new(Kind::Skill, name), switch(file, name));
                here.off.insert(Id::new(Kind::Command, name), switch(file, name));
            } else if value == "name-only" {
                here.shortened.insert(name.into(), Shortened::NameOnly);
            } else if value == "user-invocable-only" {
                here.shortened.insert(name.into(), Shortened::Unlisted);
            }
        }
        for (servers, file) in settings.all(&["deniedMcpServers"]) {
            for name in
                servers.as_array().into_iter().flatten().filter_map(|server| server["serverName"].as_str())
            {
                here.off.insert(Id::new(Kind::Mcp, name), switch(file, name));
            }
        }
        for (servers, file) in settings.all(&["disabledMcpjsonServers"]) {
            for name in servers.as_array().into_iter().flatten().filter_map(Value::as_str) {
                here.project_servers_off.insert(name.into(), switch(file, name));
            }
        }
        for (id, (value, file)) in settings.merged("enabledPlugins") {
            here.plugins.insert(id.into(), (settings::enables_plugin(value), switch(file, id)));
        }
        here
    }

    pub fn is_on(&self, definition: &Definition) -> bool {
        self.switch_for(definition).is_none()
    }

    /// The line that keeps it off here: its plugin's, or its own.
    pub fn switch_for(&self, definition: &Definition) -> Option<&Switch> {
        if let Some(plugin) = definition.source.plugin.as_ref().filter(|_| !self.loads(&definition.source)) {
            return Some(self.plugins.get(plugin).map_or(&self.user_settings, |(_, switch)| switch));
        }
        if !definition.only_in_versions.is_empty()
            && let Some(version) = definition.source.plugin.as_ref().and_then(|id| self.versions.get(id))
            && !definition.only_in_versions.contains(version)
        {
            return Some(&self.plugin_records);
        }
        let by_name = match (definition.kind(), definition.source.scope) {
            // `skillOverrides` skips a plugin's skills.
            (Kind::Skill | Kind::Command, Scope::Plugin) => None,
            (Kind::Mcp, Scope::Project) => {
                self.switch_of(&definition.key.id).or(self.project_servers_off.get(definition.name()))
            }
            _ => self.switch_of(&definition.key.id),
        };
        match definition.details {
            Details::Server(launch) => by_name.or_else(|| self.servers.switch_for(definition.name(), launch)),
            _ => by_name,
        }
    }

    fn shortening_of(&self, definition: &Definition) -> Option<Shortened> {
        let is_reached = definition.skill().is_some() && definition.source.scope != Scope::Plugin;
        self.shortened.get(definition.name()).copied().filter(|_| is_reached)
    }

    fn loads(&self, source: &Source) -> bool {
        let Some(id) = &source.plugin else { return true };
        // The root skill of a plugin in the skills folder loads unless a setting names the plugin.
        self.has_plugin(id) || source.scope != Scope::Plugin && !self.plugins.contains_key(id)
    }

    fn has_plugin(&self, id: &str) -> bool {
        self.plugins.get(id).map_or(self.on_without_setting.contains(id), |(is_on, _)| *is_on)
    }

    pub fn switch_of(&self, id: &Id) -> Option<&Switch> {
        self.off.get(id).or(self.all_agents_off.as_ref().filter(|_| id.kind == Kind::Agent))
    }
}
