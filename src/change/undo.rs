//! `restore --last`: undoes the newest change that is still in effect.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::archive::Archived;
use super::journal::{Journal, JournalEntry, KeepKey};
use super::key_edit::KeyEdit;
use super::{Draft, archive};
use crate::config::keep::{KeepList, Kept};
use crate::config::project::FolderAccess;
use crate::config::switched::{Presence, SwitchKey, SwitchList, Switched};
use crate::sys::clock::Millis;

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<Archived>,
    pub enabled: Vec<Switched>,
    pub no_longer_kept: Vec<Kept>,
    pub reverted: Vec<KeyEdit>,
    /// Switches of that change or a later one whose settings file is currently missing. They stay in the
    /// list.
    pub out_of_reach: Vec<Switched>,
}

impl Draft<'_> {
    pub fn undo_last(&mut self) -> Result<Undone> {
        let places = self.places;
        let mut archived: HashMap<String, Archived> =
            archive::list(places).0.into_iter().map(|entry| (entry.folder_name(), entry)).collect();
        let mut switches: HashMap<SwitchKey, (Switched, Presence)> = HashMap::new();
        for (switch, presence) in SwitchList::load(places)?.with_presence(places, FolderAccess::Projects) {
            switches.insert(switch.key(), (switch, presence));
        }
        let mut entries = Journal::load(places)?.entries;
        add_unrecorded_changes(&mut entries, &archived, &switches);

        let mut undone = Undone::default();
        for entry in entries.into_iter().rev() {
            undone
                .reverted
                .extend(entry.edited.iter().filter(|edit| edit.is_in_effect(places) == Some(true)).cloned());
            if !undone.reverted.is_empty() {
                self.revert(entry.at, &undone.reverted)?;
                return Ok(undone);
            }
            for (switch, presence) in entry.switched.iter().filter_map(|key| switches.remove(key)) {
                match presence {
                    Presence::InFile | Presence::Unreadable => undone.enabled.push(switch),
                    Presence::FileAway | Presence::ProjectAway => undone.out_of_reach.push(switch),
                    Presence::TakenOut => {}
                }
            }
            undone.restored.extend(entry.archived.iter().filter_map(|folder| archived.remove(folder)));
            if !entry.kept.is_empty() {
                undone.no_longer_kept = KeepList::load(places)?.keep;
                undone
                    .no_longer_kept
                    .retain(|kept| KeepKey::of(kept).is_some_and(|key| entry.kept.contains(&key)));
            }
            if !(undone.enabled.is_empty() && undone.restored.is_empty() && undone.no_longer_kept.is_empty())
            {
                break;
            }
        }
        self.restore(&undone.restored)?;
        self.switch_on(&undone.enabled)?;
        if !undone.no_longer_kept.is_empty() {
            self.remove_keeps(|kept| undone.no_longer_kept.contains(kept))?;
        }
        Ok(undone)
    }

    /// The journal forgets them last, so that the same value, typed by hand later, does not pass for ours.
    fn revert(&mut self, at: Millis, edits: &[KeyEdit]) -> Result<()> {
        self.unset_keys(edits)?;
        let mut journal = Journal::load(self.places)?;
        for entry in journal.entries.iter_mut().filter(|entry| entry.at == at) {
            entry.edited.retain(|edit| !edits.contains(edit));
        }
        journal.entries.retain(|entry| !entry.is_empty());
        self.steps.extend(journal.save(self.places)?);
        Ok(())
    }
}

/// Earlier releases kept no journal, so their changes are grouped by timestamp: each command used just
/// one.
fn add_unrecorded_changes(
    entries: &mut Vec<JournalEntry>,
    archived: &HashMap<String, Archived>,
    switches: &HashMap<SwitchKey, (Switched, Presence)>,
) {
    let mut folders: BTreeMap<&String, Millis> =
        archived.iter().map(|(folder, entry)| (folder, entry.manifest.archived_at)).collect();
    let mut keys: BTreeMap<&SwitchKey, Millis> =
        switches.iter().map(|(key, (switch, _))| (key, switch.since)).collect();
    for entry in entries.iter() {
        for folder in &entry.archived {
            folders.remove(folder);
        }
        for key in &entry.switched {
            keys.remove(key);
        }
    }
    let mut by_time: BTreeMap<Millis, JournalEntry> = BTreeMap::new();
    for (folder, at) in folders {
        by_time.entry(at).or_insert_with(|| JournalEntry::new("", at)).archived.push(folder.clone());
    }
    for (key, at) in keys {
        by_time.entry(at).or_insert_with(|| JournalEntry::new("", at)).switched.push(key.clone());
    }
    for (at, entry) in by_time {
        let before = entries.iter().position(|recorded| recorded.at >= at).unwrap_or(entries.len());
        entries.insert(before, entry);
    }
}
