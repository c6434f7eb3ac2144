//! What Claude Code would load. Each kind has a file here, whose `load` adds its definitions.

pub mod agent_file;
pub mod agents;
pub mod definition;
pub mod descriptions;
pub mod folder;
pub mod frontmatter;
pub mod installed;
pub mod links;
pub mod lint;
mod loading;
pub mod mentions;
pub mod names;
mod numbered;
pub mod owners;
pub mod plugins;
pub mod resolve;
pub mod server_rules;
pub mod servers;
pub mod skill_file;
pub mod skills;
pub mod sought;
pub mod switches;
pub mod unreadable;

use links::Link;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use foldhash::HashMap;

use std::path::{Path, PathBuf};

use crate::config::places::Places;
use crate::config::project;
use crate::config::project::FolderAccess;
use crate::config::servers::ClientState;
use crate::config::settings::Settings;
use crate::model::listing::TokenScale;
use crate::model::name_finder::SoughtItem;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::files::Resolve;
use crate::sys::protected;
use agent_file::Flaw;
pub use definition::{Definition, Details, FirstSeen, Key, Scope, Source, State};
use installed::Installed;
use plugins::Plugin;
pub use resolve::{Caller, Resolved, Resolver, is_bundled};
use switches::Switches;
use unreadable::{Affects, Unreadable};

#[derive(Default)]
pub struct Inventory {
    /// Sorted by name, then highest precedence first. Broken ones are included.
    pub definitions: Vec<Definition>,
    /// Entries that are no text file, with the cause.
    pub passed_over: Vec<(PathBuf, Flaw)>,
    /// Files that might have changed a verdict, had they been readable.
    pub unreadable: Vec<Unreadable>,
    /// On or off, and each version that some project runs.
    pub plugins: Vec<Plugin>,
    pub switches: Switches,
    /// What applies in every folder.
    pub global_settings: Settings,
    /// What applies in each of the `project_folders`.
    pub project_settings: BTreeMap<PathBuf, Settings>,
    /// Every folder whose `.claude` some session reads.
    pub project_folders: BTreeSet<PathBuf>,
    /// Only a review needs them, and they are slow to find.
    links: OnceLock<Vec<Link>>,
    /// Making them follows each definition's links, and a review asks up to three times.
    sought_items: OnceLock<Vec<SoughtItem>>,
    /// The same folders in worktrees, each with its counterpart in the main checkout.
    pub worktrees: BTreeMap<PathBuf, PathBuf>,
    /// When Claude Code itself last counted a use of each skill and plugin.
    pub counters: Vec<(Id, Millis)>,
    /// Of each definition's `context_tokens`, and of every estimate beside them.
    pub scale: TokenScale,
    /// The ids of the plugins that are off everywhere.
    plugins_off: BTreeSet<String>,
    /// Indexes of `definitions`.
    by_name: HashMap<String, Vec<usize>>,
    by_plugin: HashMap<String, Vec<usize>>,
}

impl Inventory {
    /// For a freshly loaded inventory, whose estimates are at the usual ratio.
    pub fn set_scale(&mut self, scale: TokenScale) {
        self.scale = scale;
        for definition in &mut self.definitions {
            definition.context_tokens = scale.correct(definition.context_tokens);
        }
    }

    /// `working_folders` are where sessions run. They are not opened unless `reach` allows it.
    pub fn load(
        places: &Places,
        working_folders: impl IntoIterator<Item = PathBuf>,
        reach: FolderAccess,
    ) -> Self {
        let mut inventory = Self::default();
        if reach == FolderAccess::Projects {
            inventory.find_projects(working_folders, places);
        }
        // A session in the home folder has no project, but reads `settings.local.json` there.
        let folders =
            inventory.project_folders.iter().chain((reach == FolderAccess::Projects).then_some(&places.home));
        let state = ClientState::read(&places.client_state).unwrap_or_else(|cause| {
            inventory.unreadable.push(Unreadable::new(&places.client_state, cause, Affects::AllButAgents));
            ClientState::default()
        });
        let global = Settings::global(places);
        let local: Vec<_> =
            folders.map(|folder| (folder.as_path(), global.in_folder(places, folder))).collect();
        let mut installed = Installed::find(places, &global, reach);
        for project in &inventory.project_folders {
            installed.add_skills_folder(&project.join(".claude"), Some(project));
        }
        for (folder, settings) in &local {
            installed.add_enabled(settings, Some(folder));
        }
        inventory.unreadable.extend(switches::unreadable(&global, &local));
        inventory.switches = Switches::new(places, &global, &local, &state, &installed.plugins);
        let in_projects = local.into_iter().filter(|(folder, _)| *folder != places.home);
        inventory.project_settings =
            in_projects.map(|(folder, settings)| (folder.into(), settings)).collect();
        inventory.global_settings = global;
        inventory.plugins = installed.plugins;
        inventory.unreadable.extend(installed.unreadable);

        for plugin in inventory.plugins.iter().filter(|plugin| !inventory.switches.is_on_somewhere(plugin)) {
            inventory.plugins_off.insert(plugin.id.clone());
        }
        for (kind, counters) in [(Kind::Skill, &state.skill_usage), (Kind::Plugin, &state.plugin_usage)] {
            for (name, counter) in counters {
                inventory.counters.extend(counter.last_used().map(|time| (Id::new(kind, name), time)));
            }
        }

        for (name, time) in state.agent_last_used.as_object().into_iter().flatten() {
            inventory.counters.extend(time.as_i64().map(|time| (Id::new(Kind::Agent, name), time)));
        }

        agents::load(&mut inventory, places);
        skills::load(&mut inventory, places, reach);
        servers::load(&mut inventory, places, &state, reach);
        plugins::merge_versions(&mut inventory);
        inventory.index();
        for definition in inventory.definitions.iter_mut().filter(|definition| !definition.is_broken()) {
            inventory.switches.apply(definition);
        }

        // A plugin's size is that of the parts that are still on.
        for mut plugin in plugins::define(&inventory) {
            inventory.switches.apply(&mut plugin);
            inventory.definitions.push(plugin);
        }
        inventory.index();
        inventory
    }

    /// The settings of a session that starts in `folder`.
    pub fn settings_in(&self, folder: &Path, places: &Places) -> Settings {
        match self.project_settings.get(folder) {
            Some(settings) => settings.clone(),
            None => self.global_settings.in_folder(places, folder),
        }
    }

    /// A session reads `.claude` from its folder up to the repository's root, but never the home folder's.
    fn find_projects(&mut self, working_folders: impl IntoIterator<Item = PathBuf>, places: &Places) {
        for cwd in working_folders.into_iter().filter(|cwd| project::is_on_this_machine(cwd)) {
            let located = project::locate(&cwd, &places.home, FolderAccess::Projects);
            for (folder, actual) in located.folder.ancestors().zip(located.cwd.ancestors()) {
                if folder == places.home || (located.in_repository && !folder.starts_with(&located.root)) {
                    break;
                }
                self.project_folders.insert(folder.into());
                if actual != folder && actual.join(".claude").is_dir() {
                    self.worktrees.insert(actual.into(), folder.into());
                }
            }
        }
        let claude = places.claude.resolved().ok();
        self.project_folders.retain(|folder| {
            folder.is_dir() && (claude.is_none() || folder.join(".claude").resolved().ok() != claude)
        });
    }

    /// Where folders of a project share a skill's name, Claude Code calls one `apps/web:deploy`.
    pub fn named_with_folder(&self, id: &Id) -> Vec<&Definition> {
        let parts = id.name.split_once(':').filter(|_| id.kind.namespace() == Kind::Skill);
        let Some((folder, name)) = parts else { return Vec::new() };
        let is_there = |skill: &&Definition| {
            skill.source.project.as_ref().is_some_and(|project| project.ends_with(folder))
        };
        self.named(&Id::new(id.kind, name)).filter(is_there).collect()
    }

    /// The first version of each plugin.
    pub fn distinct_plugins(&self) -> impl Iterator<Item = &Plugin> {
        let mut seen = BTreeSet::new();
        self.plugins.iter().filter(move |plugin| seen.insert((&plugin.id, &plugin.project)))
    }

    pub fn plugins_on(&self) -> impl Iterator<Item = &Plugin> {
        self.plugins.iter().filter(|plugin| !self.plugins_off.contains(&plugin.id))
    }

    fn is_in_plugin_that_is_off(&self, source: &Source) -> bool {
        source.plugin.as_ref().is_some_and(|id| self.plugins_off.contains(id))
    }

    fn pass_over(&mut self, path: PathBuf, source: &Source, flaw: Flaw) {
        if self.is_in_plugin_that_is_off(source) {
            return;
        }
        // Nothing is wrong with a file that the daily job keeps out of, but it may call for any other item.
        if !protected::allows(&path) {
            self.unreadable.push(Unreadable::new(&path, &flaw.message, Affects::like(source)));
            return;
        }
        // Claude Code may be able to read a file that we cannot, unless it is a pipe or a dangling link.
        if matches!(flaw.rule, "unreadable" | "oversized") && (path.is_file() || path.is_dir()) {
            self.unreadable.push(Unreadable::new(&path, &flaw.message, Affects::like(source)));
        }
        self.passed_over.push((path, flaw));
    }

    fn index(&mut self) {
        self.definitions.sort_by_cached_key(|definition| {
            (
                definition.name().to_lowercase(),
                definition.key.id.clone(),
                definition.source.scope,
                definition.key.path.clone(),
            )
        });
        self.definitions.dedup_by(|a, b| a.key == b.key);
        self.by_name.clear();
        self.by_plugin.clear();
        for (at, definition) in self.definitions.iter().enumerate() {
            self.by_name.entry(definition.name().into()).or_default().push(at);
            if let Some(plugin) =
                definition.source.plugin.as_ref().filter(|_| definition.kind() != Kind::Plugin)
            {
                self.by_plugin.entry(plugin.clone()).or_default().push(at);
            }
        }
    }

    /// Broken ones too.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(move |definition| definition.kind() == kind)
    }

    /// What the commands about agents list: broken ones too, but none of a plugin that is off.
    pub fn agents(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| self.is_listed_agent(definition))
    }

    pub fn is_listed_agent(&self, definition: &Definition) -> bool {
        definition.kind() == Kind::Agent && !self.is_in_plugin_that_is_off(&definition.source)
    }

    /// A plugin's agents, skills, commands and servers, by its `name@marketplace`.
    pub fn parts_of(&self, plugin: &str) -> Vec<&Definition> {
        self.by_plugin.get(plugin).into_iter().flatten().map(|at| &self.definitions[*at]).collect()
    }

    /// The definition that overrides it wherever it would load.
    pub fn shadowed_by(&self, definition: &Definition) -> Option<&Definition> {
        let covers = |other: &Definition| match (&other.source.project, &definition.source.project) {
            (None, _) => true,
            (Some(outer), Some(inner)) => inner.starts_with(outer) && other.source.worktree.is_none(),
            (Some(_), None) => false,
        };
        self.named(&definition.key.id).find(|other| other.hides(definition) && covers(other))
    }

    /// A scheduled job has none, since they may lead into a project.
    pub fn links(&self, places: &Places, reach: FolderAccess) -> &[Link] {
        if reach != FolderAccess::Projects || self.definitions.is_empty() {
            return &[];
        }
        self.links.get_or_init(|| links::find(places, &self.project_folders))
    }

    /// The names and paths by which a transcript or a file may refer to each definition.
    pub fn sought_items(&self, places: &Places, reach: FolderAccess) -> &[SoughtItem] {
        self.sought_items.get_or_init(|| sought::sought_items(self, places, reach))
    }

    /// The definitions that are not broken.
    pub fn working(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| !definition.is_broken())
    }

    /// The definitions of one name that are not broken. Skills and commands share their names.
    pub fn named<'a>(&'a self, id: &Id) -> impl Iterator<Item = &'a Definition> + use<'a> {
        let namespace = id.kind.namespace();
        let all = self.by_name.get(&id.name).into_iter().flatten().map(|at| &self.definitions[*at]);
        all.filter(move |definition| definition.kind().namespace() == namespace && !definition.is_broken())
    }
}
