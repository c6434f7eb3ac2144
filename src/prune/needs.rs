//! Keeps unused items that kept items depend on. An item that is itself being removed keeps nothing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use super::Item;
use super::evidence::{Dependent, Evidence};
use super::reason::{Reason, Verdict};
use crate::inventory::mentions::Mention;
use crate::inventory::{Definition, Key, Scope};
use crate::model::{Id, Kind};

/// `applies` says whether a mention is of a place that is being judged.
pub fn spare(items: &mut [Item<'_>], applies: impl Fn(&Mention) -> bool) {
    spare_callees(items, &applies);
    // A plugin that is kept for one part keeps its other parts, which may depend on further items.
    while spare_plugins(items) {
        spare_callees(items, &applies);
    }
}

/// Adds what frontmatter and manifests ask for. The parts of a plugin that nobody uses do not keep each other.
pub fn add_declared_callers(items: &mut [Item<'_>], used_plugins: &HashSet<&String>) {
    let mut callers: HashMap<&Id, Vec<&Definition>> = HashMap::new();
    for caller in items.iter().map(|item| item.definition) {
        for id in caller.needs.iter().filter(|id| **id != caller.key.id) {
            callers.entry(id).or_default().push(caller);
        }
    }
    for item in items {
        let plugin = item.definition.source.plugin.as_ref().filter(|plugin| !used_plugins.contains(plugin));
        for caller in callers.get(&item.definition.key.id).into_iter().flatten() {
            if plugin.is_none() || caller.source.plugin.as_ref() != plugin {
                item.evidence.idle_callers.push(Dependent::new(caller, None));
            }
        }
    }
}

/// The ids of the plugins of which any part was ever used.
pub fn used_plugins<'a, 'e>(
    all: impl Iterator<Item = (&'a Definition, &'e Evidence)>,
) -> HashSet<&'a String> {
    let used = all.filter(|(_, evidence)| evidence.last_seen().is_some());
    used.filter_map(|(definition, _)| definition.source.plugin.as_ref()).collect()
}

/// Two files with one name in one folder are archived together, so both get the same verdict. The items must
/// be in the inventory's order, in which items of the same name are adjacent.
pub fn spare_duplicates(items: &mut [Item<'_>]) {
    for same_name in items.chunk_by_mut(|a, b| a.definition.key.id == b.definition.key.id) {
        for at in 0..same_name.len() {
            let item = &same_name[at];
            let stays = |other: &&Item<'_>| {
                other.verdict() != Verdict::Remove && other.definition.is_duplicate_of(item.definition)
            };
            if item.verdict() == Verdict::Remove
                && let Some(duplicate) = same_name.iter().find(stays)
            {
                same_name[at] = Item {
                    definition: item.definition,
                    evidence: duplicate.evidence.clone(),
                    reason: duplicate.reason.clone(),
                    notes: Vec::new(),
                    problems: Vec::new(),
                };
            }
        }
    }
}

/// Kept items may call others, which are then kept too, and so on.
fn spare_callees(items: &mut [Item<'_>], applies: impl Fn(&Mention) -> bool) {
    let is_idle_plugin =
        |item: &&Item<'_>| item.definition.kind() == Kind::Plugin && item.verdict() == Verdict::Remove;
    let idle_plugins: HashSet<&str> =
        items.iter().filter(is_idle_plugin).map(|item| item.definition.name()).collect();
    let can_go = |item: &Item<'_>| match &item.definition.source.plugin {
        Some(plugin) if idle_plugins.contains(plugin.as_str()) => true,
        Some(_) => item.verdict() == Verdict::Remove && item.definition.skill().is_none(),
        None => item.verdict() == Verdict::Remove && item.definition.source.scope != Scope::Managed,
    };
    let mut callees: HashMap<Key, Vec<(usize, Dependent)>> = HashMap::new();
    for (at, item) in items.iter_mut().enumerate() {
        // The verdicts may have changed since they were sorted.
        item.evidence.idle_callers.append(&mut item.evidence.staying_callers);
        for caller in
            item.evidence.idle_callers.drain(..).filter(|caller| caller.mention.as_ref().is_none_or(&applies))
        {
            callees.entry(caller.key.clone()).or_default().push((at, caller));
        }
    }
    let stays = |item: &&Item<'_>| item.verdict() != Verdict::Disabled && !can_go(item);
    let mut staying: VecDeque<&Key> = items.iter().filter(stays).map(|item| &item.definition.key).collect();
    while let Some(key) = staying.pop_front() {
        for (at, caller) in callees.remove(key).unwrap_or_default() {
            let callee = &mut items[at];
            if matches!(callee.verdict(), Verdict::Remove | Verdict::TooEarly) {
                callee.reason = Reason::Needed { callers: Vec::new() };
                staying.push_back(&callee.definition.key);
            }
            if caller.mention.is_none() {
                callee.evidence.staying_callers.push(caller.clone());
            }
            match (caller.mention, &mut callee.reason) {
                (Some(mention), _) => callee.evidence.mentions.push(mention),
                (None, Reason::Needed { callers }) if !callers.contains(&key.id) => {
                    callers.push(key.id.clone())
                }
                (None, _) => {}
            }
        }
    }
    // The user may still keep an unused caller, or remove only its callee.
    let idle: Vec<&Key> = items
        .iter()
        .filter(|item| item.verdict() != Verdict::Disabled)
        .map(|item| &item.definition.key)
        .collect();
    for (at, caller) in idle.into_iter().filter_map(|key| callees.remove(key)).flatten() {
        items[at].evidence.idle_callers.push(caller);
    }
}

/// A plugin is removed as a whole, so it is kept if any part is. Returns whether that kept another plugin.
fn spare_plugins(items: &mut [Item<'_>]) -> bool {
    let mut has_spared = false;
    let mut staying: HashMap<&str, &Id> = HashMap::new();
    let mut unreadable: HashMap<&str, PathBuf> = HashMap::new();
    for item in items.iter() {
        let part = item.definition;
        let Some(plugin) = part.source.plugin.as_deref() else { continue };
        if part.kind() == Kind::Plugin || part.is_disabled() {
            continue;
        }
        let is_named = item.evidence.mentions.iter().any(|mention| mention.plugin.as_deref() != Some(plugin));
        let is_called = matches!(&item.reason, Reason::Needed { callers } if !callers.is_empty());
        if item.evidence.kept.is_some() || is_named || is_called || !item.evidence.links.is_empty() {
            staying.entry(plugin).or_insert(&part.key.id);
        }
        if part.is_broken() {
            unreadable.insert(plugin, part.path().into());
        } else if let Some(path) = &item.evidence.unreadable {
            unreadable.insert(plugin, path.clone());
        }
    }
    for item in items.iter_mut().filter(|item| item.definition.kind() == Kind::Plugin) {
        let plugin = item.definition;
        item.evidence.staying_part = staying.get(plugin.name()).map(|id| Id::clone(id));
        if let Some(path) = unreadable.remove(plugin.name()) {
            item.evidence.unreadable = Some(path);
        }
        if !matches!(item.verdict(), Verdict::Remove | Verdict::TooEarly) {
            continue;
        }
        let was_idle = item.verdict() == Verdict::Remove;
        if !plugin.unseen_parts().is_empty() {
            item.reason = Reason::UseCannotBeSeen(plugin.unseen_parts().to_vec());
        } else if let Some(part) = &item.evidence.staying_part {
            item.reason = Reason::PartStays(part.clone());
        } else if let (Reason::Idle, Some(path)) = (&item.reason, &item.evidence.unreadable) {
            item.reason = Reason::Unreadable(path.clone());
        }
        has_spared |= was_idle && item.verdict() != Verdict::Remove;
    }
    has_spared
}
