//! Gives a use its true kind and name. A transcript may spell an alias, drop a plugin's prefix, or
//! mangle a server's name. This runs in the hook, so it reads no skill and walks no folder.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::config::settings::Settings;
use crate::history::store::Store;
use crate::inventory::installed::Installed;
use crate::inventory::plugins::Plugin;
use crate::inventory::servers;
use crate::model::listing::{Channel, Listing, server_of, tool_prefix};
use crate::model::{Id, Kind};
use crate::transcripts::claude::uses::{FoundUse, UseTarget};

pub struct Named {
    pub id: Id,
    /// `name@marketplace`.
    pub plugin: Option<String>,
}

/// What has been loaded so far. Nothing is, until a use needs it.
#[derive(Default)]
pub struct Naming {
    plugins: OnceCell<Vec<Plugin>>,
    listings: HashMap<i64, Listing>,
    configured_servers: OnceCell<Vec<String>>,
}

/// What one session's uses can mean.
pub struct Names<'a> {
    plugins: &'a OnceCell<Vec<Plugin>>,
    /// True names, by alias.
    aliases: HashMap<&'a str, &'a str>,
    skills: Vec<&'a str>,
    servers: Vec<&'a str>,
    configured_servers: &'a OnceCell<Vec<String>>,
    env: Env<'a>,
}

impl Naming {
    pub fn in_session<'a>(&'a mut self, session: &str, store: &Store, env: Env<'a>) -> Result<Names<'a>> {
        let ids = store.listings_of(session)?;
        for id in &ids {
            if !self.listings.contains_key(id) {
                self.listings.insert(*id, store.listing(*id)?.unwrap_or_default());
            }
        }
        let mut names = Names {
            plugins: &self.plugins,
            aliases: HashMap::new(),
            skills: Vec::new(),
            servers: Vec::new(),
            configured_servers: &self.configured_servers,
            env,
        };
        for listing in ids.iter().map(|id| &self.listings[id]) {
            names.servers.extend(listing.failing.iter().map(|(server, _)| &**server));
            for listed in &listing.added {
                match listing.channel {
                    Channel::Skills => names.skills.push(&listed.name),
                    Channel::Instructions => names.servers.push(&listed.name),
                    _ => {}
                }
                names.aliases.extend(listed.alias.as_deref().map(|alias| (alias, &*listed.name)));
            }
        }
        Ok(names)
    }
}

impl Names<'_> {
    pub fn name_for(&self, found: &FoundUse) -> Named {
        let mut named = match &found.target {
            UseTarget::Skill { name, folder: Some(folder), .. } => return self.skill_in(folder, name),
            UseTarget::Skill { name, is_command, .. } => self.by_spelling(name, *is_command),
            UseTarget::Tool(tool) => self.server(self.server_of(tool)),
            UseTarget::Server(server) => self.server(server),
        };
        if let (Some(id), Some(cwd)) = (&named.plugin, &found.cwd)
            && let Some(twin) = self.duplicate_on_in(id, cwd)
        {
            named.plugin = Some(twin);
        }
        named
    }

    /// A project may enable the same plugin from another marketplace.
    fn duplicate_on_in(&self, id: &str, cwd: &str) -> Option<String> {
        let Env { places, reach, .. } = self.env;
        let prefix = &self.plugins().iter().find(|plugin| plugin.id == id)?.prefix;
        let twins = || self.plugins().iter().filter(|plugin| plugin.prefix == *prefix);
        if reach != FolderAccess::Projects || twins().all(|plugin| plugin.id == id) {
            return None;
        }
        let settings = Settings::global(places).in_folder(places, &places.expand(cwd));
        twins().find(|plugin| plugin.is_on(&settings)).map(|plugin| plugin.id.clone())
    }

    /// A server without instructions is listed only by its tools, which may not spell its name.
    fn server_of<'t>(&'t self, tool: &'t str) -> &'t str {
        let listed = server_of(tool, self.servers.iter().copied());
        let rest = tool.strip_prefix(&tool_prefix(listed)).unwrap_or(tool);
        let is_plain = self.servers.contains(&listed) || !listed.contains('_');
        if is_plain && !rest.contains("__") && !rest.starts_with('_') {
            return listed;
        }
        let configured =
            self.configured_servers.get_or_init(|| servers::names(self.env.places, self.plugins()));
        server_of(tool, configured.iter().map(String::as_str).chain(self.servers.iter().copied()))
    }

    fn server(&self, name: &str) -> Named {
        let prefix = name.strip_prefix("plugin:").and_then(|rest| rest.split(':').next());
        Named { id: Id::new(Kind::Mcp, name), plugin: prefix.and_then(|prefix| self.plugin_named(prefix)) }
    }

    /// A skill's true name is its folder's.
    fn skill_in(&self, folder: &str, spelled: &str) -> Named {
        let last = folder.rsplit(['/', '\\']).next().unwrap_or_default();
        let path = Path::new(folder);
        let plugin = self
            .plugins()
            .iter()
            .rev()
            .filter(|plugin| path.starts_with(&plugin.folder))
            .max_by_key(|plugin| &plugin.folder);
        if let Some(plugin) = plugin.filter(|plugin| plugin.folder != path) {
            return Named {
                id: Id::new(Kind::Skill, plugin.skill_name(last)),
                plugin: Some(plugin.id.clone()),
            };
        }
        let is_own = path.parent().is_some_and(|above| {
            above.ends_with(".claude/skills") || above == self.env.places.claude.join("skills")
        });
        if is_own && !spelled.contains(':') {
            return Named { id: Id::new(Kind::Skill, last), plugin: plugin.map(|plugin| plugin.id.clone()) };
        }
        // An older version of a plugin, or one that is gone: the session's listing still knows.
        let ending = format!(":{last}");
        let is_here = |name: &&&str| {
            name.strip_suffix(&ending).is_some_and(|prefix| path.iter().any(|part| part == prefix))
        };
        self.by_spelling(self.skills.iter().find(is_here).unwrap_or(&spelled), false)
    }

    fn by_spelling(&self, spelled: &str, is_command: bool) -> Named {
        let mut name = spelled;
        if !self.skills.contains(&spelled) {
            let is_alias = |alias: &str| {
                alias == spelled || alias.split_once(':').is_some_and(|(_, bare)| bare == spelled)
            };
            name = self
                .aliases
                .iter()
                .filter(|(alias, _)| is_alias(alias))
                .map(|(_, name)| *name)
                .min()
                .unwrap_or(spelled);
        }
        // The user's own `a:b` is commands/a/b.md, whatever plugin is called `a`.
        let own_file = self.env.places.claude.join("commands").join(format!("{}.md", name.replace(':', "/")));
        let is_own_command = own_file.is_file();
        let prefix = name.split_once(':').filter(|_| !is_own_command).map(|(prefix, _)| prefix);
        let kind = if is_command || is_own_command { Kind::Command } else { Kind::Skill };
        Named { id: Id::new(kind, name), plugin: prefix.and_then(|prefix| self.plugin_named(prefix)) }
    }

    fn plugin_named(&self, prefix: &str) -> Option<String> {
        self.plugins().iter().find(|plugin| plugin.prefix == prefix).map(|plugin| plugin.id.clone())
    }

    fn plugins(&self) -> &[Plugin] {
        self.plugins.get_or_init(|| {
            let Env { places, reach, .. } = self.env;
            let global = Settings::global(places);
            let mut plugins = Installed::find(places, &global, reach).plugins;
            // Of one plugin in two marketplaces, the enabled one runs, so it must be found first.
            plugins.sort_by_cached_key(|plugin| !plugin.is_on(&global));
            plugins
        })
    }
}
