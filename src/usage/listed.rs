//! What sessions listed: every listing of history with the item that each entry belongs to, and one session's
//! listings by name and size.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::listing::{Channel, Listed, Listing, StoredListing, server_of, tool_prefix};
use crate::model::{Id, Kind};
use crate::sys::redact;

/// Tells which server a tool belongs to.
#[derive(Default)]
pub struct Servers {
    by_prefix: HashMap<String, String>,
}

/// Every listing of history. The items are numbered, since a year has millions of entries to go through, and only a
/// few thousand items: comparing their names would be most of the time of `status`.
#[derive(Default)]
pub struct Listings {
    changes: foldhash::HashMap<i64, StoredListing>,
    /// By its number in history.
    entries: Vec<Option<ListedEntry>>,
    /// By number. Commands are among the skills.
    pub items: Vec<Id>,
    numbers: foldhash::HashMap<Id, usize>,
    pub servers: Servers,
}

pub struct ListedEntry {
    pub listed: Listed,
    /// An index of [`Listings::items`].
    pub item: usize,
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
    /// Knows these raw names.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: BTreeSet<&str> = names.into_iter().collect();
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

impl Listings {
    /// `configured` are the raw names of the servers that are defined. The listings may spell out more.
    pub fn new<'a>(
        changes: foldhash::HashMap<i64, StoredListing>,
        entries: Vec<(usize, Channel, Listed)>,
        configured: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let mut names: Vec<&str> = configured.into_iter().collect();
        names.extend(changes.values().flat_map(|listing| &listing.failing).map(|(name, _)| name.as_str()));
        let with_instructions = entries.iter().filter(|(_, channel, _)| *channel == Channel::Instructions);
        names.extend(with_instructions.map(|(_, _, listed)| listed.name.as_str()));
        let mut all = Self { servers: Servers::new(names), changes, ..Self::default() };
        // Numbers are given in order, so one that is far beyond their count comes from a damaged row.
        all.entries.resize_with(2 * entries.len() + 1, || None);
        for (number, channel, listed) in entries {
            let id = all.servers.owner(channel, &listed.name);
            let item = *all.numbers.entry(id.clone()).or_insert(all.items.len());
            if item == all.items.len() {
                all.items.push(id);
            }
            if let Some(slot) = all.entries.get_mut(number) {
                *slot = Some(ListedEntry { listed, item });
            }
        }
        all
    }

    pub fn get(&self, key: i64) -> Option<&StoredListing> {
        self.changes.get(&key)
    }

    pub fn added<'a>(&'a self, listing: &'a StoredListing) -> impl Iterator<Item = &'a ListedEntry> {
        listing.added.iter().filter_map(|numbers| self.entries.get(numbers.range())).flatten().flatten()
    }

    /// The numbers that an item has. History has a name that looks like a secret only in its masked form.
    pub fn numbers_of(&self, id: &Id) -> Vec<usize> {
        let names = BTreeSet::from([id.name.as_str().into(), redact::current().mask(&id.name).into_owned()]);
        names
            .into_iter()
            .filter_map(|name: String| self.numbers.get(&Id::new(id.kind.namespace(), name)).copied())
            .collect()
    }

    /// Each size that the text of an agent or a skill had in these listings, where that is known.
    pub fn sizes_of(&self, id: &Id, keys: &BTreeSet<i64>) -> BTreeSet<usize> {
        let numbers = self.numbers_of(id);
        let entries = keys.iter().filter_map(|key| self.get(*key)).flat_map(|listing| self.added(listing));
        let own = entries.filter(|entry| numbers.contains(&entry.item));
        own.map(|entry| entry.listed.bytes).filter(|bytes| *bytes > 0).collect()
    }

    /// All that these listed at any time, by name.
    pub fn expand<'a>(&'a self, listings: impl IntoIterator<Item = &'a StoredListing>) -> ListedItems {
        let whole = |listing: &StoredListing| {
            listing.with_entries(self.added(listing).map(|entry| entry.listed.clone()).collect())
        };
        ListedItems::new(&listings.into_iter().map(whole).collect::<Vec<Listing>>(), &self.servers)
    }
}

impl ListedItems {
    /// All that they listed at any time. Of two texts for one name, the later counts.
    pub fn new<'a>(listings: impl IntoIterator<Item = &'a Listing>, servers: &Servers) -> Self {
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

    fn add(&mut self, channel: Channel, listed: &Listed, servers: &Servers) {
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
        let items = ListedItems::new([&listing, &listing], &Servers::new(["plugin:p:s", "db"]));
        assert_eq!(items.size_of(&Id::new(Kind::Mcp, "plugin:p:s")), Some(25));
        assert_eq!(items.size_of(&Id::new(Kind::Mcp, "db")), None);
    }
}
