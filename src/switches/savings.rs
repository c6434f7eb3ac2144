//! What removing an item saves, from the sizes that sessions really listed.

use crate::inventory::{Definition, Inventory};
use crate::model::listing::TokenScale;
use crate::model::{Id, Kind};
use crate::usage::listed::ListedItems;

/// How far back to search for a session that lists a kind of item.
pub const MOST_SESSIONS: usize = 20;

/// The listings of the latest sessions, the newest first.
#[derive(Default)]
pub struct Latest(pub Vec<ListedItems>);

impl Latest {
    pub fn has(&self, id: &Id) -> bool {
        self.0.iter().any(|listed| size_of(listed, id).is_some())
    }

    /// Whether removing a skill only makes room for another's description.
    pub fn is_over_budget(&self) -> bool {
        self.0.first().is_some_and(|listed| listed.is_over_budget())
    }

    /// An estimate of what each session saves without it.
    pub fn saving(&self, definition: &Definition, inventory: &Inventory) -> u64 {
        if definition.is_disabled() || definition.is_broken() {
            return 0;
        }
        match definition.kind() {
            Kind::Agent => definition.context_tokens,
            Kind::Plugin => {
                inventory.parts_of(definition.name()).iter().map(|part| self.saving(part, inventory)).sum()
            }
            _ => {
                self.saving_as_sent(&definition.key.id, inventory.scale).unwrap_or(definition.context_tokens)
            }
        }
    }

    /// What it adds to a session, which is more than it saves where skills are over their budget.
    pub fn size(&self, definition: &Definition, inventory: &Inventory) -> u64 {
        if definition.kind() == Kind::Plugin {
            return inventory.parts_of(definition.name()).iter().map(|part| self.size(part, inventory)).sum();
        }
        if definition.skill().is_none() || definition.is_disabled() {
            return self.saving(definition, inventory);
        }
        self.0
            .iter()
            .find_map(|listed| size_of(listed, &definition.key.id))
            .map_or(definition.context_tokens, |bytes| inventory.scale.tokens(bytes))
    }

    /// The saving by the size that a session listed. `None` where none of these sessions had the item.
    pub fn saving_as_sent(&self, id: &Id, scale: TokenScale) -> Option<u64> {
        if id.kind.namespace() == Kind::Skill && self.is_over_budget() {
            return Some(0);
        }
        self.0.iter().find_map(|listed| size_of(listed, id)).map(|bytes| scale.tokens(bytes))
    }
}

/// What the `items` took of a session before their switch, less what has taken their place in one after it.
/// When the skill listing is over its budget, another skill's description fills the freed space. So the
/// amount by which the listing really shrank is shared among all the skills that left it.
pub fn bytes_saved(items: &[Id], before: &ListedItems, after: &ListedItems) -> usize {
    let mut skills = 0;
    let mut others = 0;
    for item in items {
        match item.kind {
            Kind::Skill | Kind::Command => skills += before.size_of(item).unwrap_or(0),
            _ => others += before.size_of(item).unwrap_or(0),
        }
    }
    if after.is_over_budget() {
        return others;
    }
    if before.is_over_budget() {
        let shrunk = skill_bytes(before, |_| true).saturating_sub(skill_bytes(after, |_| true));
        let gone = skill_bytes(before, |id| !after.has(id));
        skills = skills * shrunk.min(gone) / gone.max(1);
    }
    skills + others
}

/// A server that failed has no text, but it was started, so it is not off.
pub fn size_of(listed: &ListedItems, item: &Id) -> Option<usize> {
    let has_failed = item.kind == Kind::Mcp && listed.failing.contains(&item.name);
    listed.size_of(item).or(has_failed.then_some(0))
}

fn skill_bytes(listed: &ListedItems, counts: impl Fn(&Id) -> bool) -> usize {
    let skills = listed.sizes().into_iter().filter(|(id, _)| id.kind == Kind::Skill && counts(id));
    skills.map(|(_, bytes)| bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::listing::{Channel, Listed, Listing};
    use crate::usage::listed::Servers;

    /// A size under 10 means a name without its description.
    fn listed(channel: Channel, entries: &[(&str, usize)]) -> ListedItems {
        let mut added = Vec::new();
        for (name, bytes) in entries {
            added.push(Listed { name: name.to_string(), bytes: *bytes, alias: None, is_bare: *bytes < 10 });
        }
        ListedItems::new([&Listing { channel, added, ..Listing::default() }], &Servers::default())
    }

    #[test]
    fn room_that_another_skill_takes_is_no_saving() {
        let saved = |before: &[(&str, usize)], after: &[(&str, usize)]| {
            let item = Id::new(Kind::Skill, "a");
            bytes_saved(&[item], &listed(Channel::Skills, before), &listed(Channel::Skills, after))
        };
        assert_eq!(saved(&[("a", 400), ("b", 100)], &[("b", 100), ("new", 900)]), 400);
        assert_eq!(saved(&[("a", 400), ("b", 4), ("c", 4)], &[("b", 400), ("c", 4)]), 0);
        assert_eq!(saved(&[("a", 400), ("b", 4)], &[("b", 104)]), 300);
    }
}
