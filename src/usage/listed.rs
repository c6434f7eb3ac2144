//! What a session listed, by name and size, across all channels.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::listing::{Channel, Listed, Listing, server_of, tool_prefix};
use crate::model::{Id, Kind};
use crate::sys::redact;

/// Tells which server a tool belongs to.
#[derive(Default)]
pub struct Servers {
    by_prefix: HashMap<String, String>,
}

/// The contents of some listings, by the item that each text belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ListedItems {
    /// The channels that were recorded. An older client does not record all of them.
    pub channels: BTreeSet<Channel>,
    /// The size of each item's text, by kind and name. Commands are among the skills.
    bytes: BTreeMap<Kind, BTreeMap<String, usize>>,
    /// The skills that were listed without their description.
    pub bare_skills: BTreeSet<String>,
    /// The servers that failed to provide tools at some time.
    pub failing: BTreeSet<String>,
}

impl Servers {
    /// Knows these raw names, and those that the listings spell out.
    pub fn new<'a>(
        names: impl IntoIterator<Item = &'a str>,
        listings: impl IntoIterator<Item = &'a Listing>,
    ) -> Self {
        let mut names: BTreeSet<&str> = names.into_iter().collect();
        for listing in listings {
            names.extend(listing.failing.iter().map(|(name, _)| name.as_str()));
            if listing.channel == Channel::Instructions {
                names.extend(listing.added.iter().map(|listed| listed.name.as_str()));
            }
        }
        Self { by_prefix: names.into_iter().map(|name| (tool_prefix(name), name.into())).collect() }
    }

    /// The longest known server that fits, or else the name as the tool spells it.
    pub fn of_tool<'a>(&'a self, tool: &'a str) -> &'a str {
        let mut ends = tool.rmatch_indices('_').map(|(at, _)| at + 1);
        let known = ends.find_map(|end| self.by_prefix.get(&tool[..end]));
        known.map_or_else(|| server_of(tool, []), String::as_str)
    }

    /// The item that a listed name belongs to. A command is listed as a skill.
    pub fn owner(&self, channel: Channel, name: &str) -> Id {
        match channel {
            Channel::Agents => Id::new(Kind::Agent, name),
            Channel::Skills => Id::new(Kind::Skill, name),
            Channel::Instructions => Id::new(Kind::Mcp, name),
            Channel::ToolNames | Channel::Schemas | Channel::LoadedSchemas => {
                Id::new(Kind::Mcp, self.of_tool(name))
            }
        }
    }
}

impl ListedItems {
    /// All that they listed at any time. Of two texts for one name, the later counts.
    pub fn of<'a>(listings: impl IntoIterator<Item = &'a Listing>, servers: &Servers) -> Self {
        let mut items = Self::default();
        let mut entries = HashMap::new();
        for listing in listings {
            items.channels.insert(listing.channel);
            items.failing.extend(listing.failing.iter().map(|(name, _)| name.clone()));
            for listed in &listing.added {
                entries.insert((listing.channel, &listed.name), listed);
                if listed.is_bare {
                    items.bare_skills.insert(listed.name.clone());
                }
            }
        }
        for ((channel, _), listed) in entries {
            items.add(channel, listed, servers);
        }
        items
    }

    pub fn add(&mut self, channel: Channel, listed: &Listed, servers: &Servers) {
        let id = servers.owner(channel, &listed.name);
        if listed.is_bare {
            self.bare_skills.insert(id.name.clone());
        }
        *self.bytes.entry(id.kind).or_default().entry(id.name).or_default() += listed.bytes;
    }

    /// `None` if it was not listed. A plugin is listed only through its parts.
    pub fn size_of(&self, id: &Id) -> Option<usize> {
        let names = self.bytes.get(&id.kind.namespace())?;
        // History has a name that looks like a secret only in its masked form.
        names.get(&id.name).or_else(|| names.get(&*redact::current().mask(&id.name))).copied()
    }

    pub fn has(&self, id: &Id) -> bool {
        self.size_of(id).is_some()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.bytes.iter().flat_map(|(kind, names)| names.keys().map(|name| Id::new(*kind, name)))
    }

    pub fn sizes(&self) -> Vec<(Id, usize)> {
        let mut sizes = Vec::new();
        for (kind, names) in &self.bytes {
            sizes.extend(names.iter().map(|(name, bytes)| (Id::new(*kind, name), *bytes)));
        }
        sizes
    }

    /// Whether removing a skill only makes room for another's description.
    pub fn is_over_budget(&self) -> bool {
        !self.bare_skills.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_known_by_its_tools() {
        let tool = |name: &str, bytes| Listed { name: name.into(), bytes, ..Listed::default() };
        let added =
            vec![tool("mcp__plugin_p_s__x", 20), tool("mcp__plugin_p_s__y", 5), tool("mcp__db2__y", 30)];
        let listing = Listing { channel: Channel::ToolNames, added, ..Listing::default() };
        let items = ListedItems::of([&listing, &listing], &Servers::new(["plugin:p:s", "db"], []));
        assert_eq!(items.size_of(&Id::new(Kind::Mcp, "plugin:p:s")), Some(25));
        assert_eq!(items.size_of(&Id::new(Kind::Mcp, "db")), None);
    }
}
