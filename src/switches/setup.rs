//! What a name stands for in a switch, and whether there can be one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::reach::Readers;
use super::savings::{Latest, MOST_SESSIONS};
use crate::config::client::Client;
use crate::config::places::Places;
use crate::config::project;
use crate::config::project::FolderAccess;
use crate::config::settings::Switch;
use crate::config::switched::{Setting, Switched, settings_file};
use crate::inventory::agents::BUILT_IN;
use crate::inventory::mentions::Mention;
use crate::inventory::names::NameIndex;
use crate::inventory::{Definition, Inventory, Scope};
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::shell;
use crate::usage::UsageIndex;

/// All that deciding on a switch needs.
pub struct Setup<'a> {
    pub inventory: &'a Inventory,
    pub places: &'a Places,
    pub readers: Readers,
    pub latest: Latest,
    pub client: Client,
    pub now: Millis,
}

/// A switch to set, with the reviewed definitions that it reaches.
pub struct Order<'a> {
    pub switch: Switched,
    /// Each with the places that name it.
    pub items: Vec<(&'a Definition, &'a [Mention])>,
}

impl<'s> Setup<'s> {
    /// For switches of these kinds. An agent's size is known from its file, so for agents alone no session
    /// is read.
    pub fn gather(index: &'s UsageIndex<'_>, kinds: &[Kind]) -> Result<Self> {
        let mut latest = Latest::default();
        if kinds != [Kind::Agent] {
            let sessions = index.sessions()?;
            for session in sessions.newest_with_listings().take(MOST_SESSIONS) {
                latest.0.push(sessions.listed_in(session));
            }
        }
        Ok(Self {
            inventory: index.inventory,
            places: index.env.places,
            readers: Readers::new(index.inventory, index.env),
            latest,
            client: Client(index.store.last_client()?),
            now: index.env.now,
        })
    }

    pub fn order<'a>(
        &self,
        id: &Id,
        project: Option<&Path>,
        items: Vec<(&'a Definition, &'a [Mention])>,
    ) -> Result<Order<'a>> {
        self.check(id)?;
        Ok(Order { switch: self.switch(id, project), items })
    }

    /// The lookup for these names, which also knows those of them that can be switched off without a file.
    pub fn names(&self, wanted: &[String], cwd: &'s Path) -> NameIndex<'s> {
        let names = wanted.iter().map(|name| name.strip_prefix('/').unwrap_or(name));
        NameIndex::new(self.inventory, names.flat_map(|name| self.without_a_file(name)), cwd, self.places)
    }

    /// What comes with Claude Code or from an account, and is known from what sessions were offered.
    fn without_a_file(&self, name: &str) -> Vec<Id> {
        let mut found = Vec::new();
        if BUILT_IN.contains(&name) {
            found.push(Id::new(Kind::Agent, name));
        }
        for id in [Id::new(Kind::Skill, name), Id::new(Kind::Mcp, name)] {
            // A name with a prefix belongs to a plugin, whose files would be known. A server's name is known only
            // from its tools, where `_` stands for any odd character, and a switch needs the exact name.
            let may_be_misspelt = name.contains(':') || (id.kind == Kind::Mcp && name.contains('_'));
            if !may_be_misspelt && self.latest.has(&id) {
                found.push(id);
            }
        }
        found
    }

    /// Fails where no switch exists, or where writing it could do harm.
    pub fn check(&self, id: &Id) -> Result<()> {
        let name = &id.name;
        let definitions: Vec<&Definition> = self.inventory.named(id).collect();
        let plugin = definitions.iter().find_map(|definition| definition.source.plugin.as_ref());
        let whole_plugin = plugin.map(|id| {
            format!(
                "switch off its whole plugin: {}",
                self.places.command(&shell::with_name("disable", id, ""))
            )
        });
        if id.kind.namespace() == Kind::Skill
            && definitions.iter().all(|definition| definition.source.scope == Scope::Plugin)
            && let Some(hint) = whole_plugin
        {
            return Err(fault(
                format!("Claude Code has no switch for one {} of a plugin, such as `{name}`", id.kind.noun()),
                hint,
            ));
        }
        if id.kind == Kind::Agent && name.contains(['(', ')', '*', '\\', ',']) {
            let hint =
                whole_plugin.unwrap_or("rename it, or archive it with `agentctl prune NAME --apply`".into());
            return Err(fault(format!("a deny rule cannot safely hold the name `{name}`"), hint));
        }
        if self.client.may_invalidate_settings_for(id) == Some(true) {
            let version = self.client.version();
            let other = whole_plugin.unwrap_or("switch it off in /mcp".into());
            return Err(fault(
                format!(
                    "Claude Code {version} may skip the whole settings file if it denies the server `{name}`"
                ),
                format!("upgrade Claude Code and run one session, or {other}"),
            ));
        }
        Ok(())
    }

    pub fn root_of(&self, folder: &Path) -> PathBuf {
        project::locate(folder, &self.places.home, FolderAccess::Projects).root
    }

    /// The entry for a switch that is set now.
    fn switch(&self, id: &Id, project: Option<&Path>) -> Switched {
        let definitions: Vec<&Definition> = self.inventory.named(id).collect();
        let mut loaded_in = Vec::new();
        if !definitions.iter().any(|definition| definition.is_everywhere()) {
            for definition in &definitions {
                let folders = definition.source.project.iter().chain(&definition.only_in);
                loaded_in.extend(folders.map(|folder| self.places.shorten(folder)));
            }
        }
        let mut parts = self.inventory.parts_of(&id.name);
        parts.retain(|part| id.kind == Kind::Plugin && !part.is_broken());
        let by_file =
            definitions.iter().map(|definition| self.latest.saving(definition, self.inventory)).max();
        let saving = by_file.or_else(|| self.latest.saving_as_sent(id, self.inventory.scale)).unwrap_or(0);
        // A project's own value for a skill or a plugin beats the user's. So where only projects' settings
        // switch the item on, a switch in the user's settings changes nothing.
        let is_overridden = project.is_none()
            && matches!(Setting::for_item(id), Setting::Property { .. })
            && !definitions.is_empty()
            && definitions.iter().all(|definition| !definition.only_in.is_empty());
        let has_effect = !is_overridden && !self.client.ignores_switch_of(id.kind);
        Switched {
            kind: id.kind,
            name: id.name.clone(),
            project: project.map(|root| self.places.shorten(root)),
            file: self.places.shorten(settings_file(self.places, project)),
            since: self.now,
            tokens: if has_effect { saving } else { 0 },
            replaced: None,
            loaded_in,
            parts: parts.iter().map(|part| part.key.id.clone()).collect(),
        }
    }
}

/// The line that switches something of this name off, in this project or else wherever it would load.
pub fn set_by_hand(name: &str, kind: Option<Kind>, folder: &Path, inventory: &Inventory) -> Option<Switch> {
    let here = inventory.switches.at(Some(folder));
    for kind in Kind::ALL.into_iter().filter(|other| kind.is_none_or(|kind| kind == *other)) {
        let id = Id::new(kind, name);
        for definition in inventory.named(&id) {
            let at_home = inventory.switches.at(definition.source.project.as_deref());
            if let Some(switch) = here.switch_for(definition).or(at_home.switch_for(definition)) {
                return Some(switch.clone());
            }
        }
        // Some items have no file: a bundled skill, an account's server, or a built-in agent.
        let may_lack_a_file = kind != Kind::Agent || BUILT_IN.contains(&name);
        if may_lack_a_file && let Some(switch) = here.switch_of(&id) {
            return Some(switch.clone());
        }
    }
    None
}
