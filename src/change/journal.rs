//! `journal.toml`: the changes that `restore --last` can undo, the newest last.
//!
//! An entry holds inverse edits, never a copy of a file. It is written before its change is made, so
//! what is really in effect is always read from the disk.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::archive;
use super::key_edit::KeyEdit;
use super::step::Step;
use crate::config::keep::{KeepList, Kept};
use crate::config::places::Places;
use crate::config::switched::{SwitchKey, SwitchList, Switched};
use crate::config::{FormatVersion, read_toml};
use crate::model::Kind;
use crate::sys::clock;
use crate::sys::clock::Millis;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Journal {
    version: FormatVersion,
    #[serde(rename = "change", skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<JournalEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JournalEntry {
    pub command: String,
    #[serde(with = "clock::as_iso")]
    pub at: Millis,
    /// Folders of the archive, whose manifests say where the files go back to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub archived: Vec<String>,
    /// Entries of the switch list, which records the value that each replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub switched: Vec<SwitchKey>,
    /// Entries that were added to the keep list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<KeepKey>,
    /// Keys that `tune` set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<KeyEdit>,
}

/// Identifies an entry of the keep list. Its reason is free text, so it is not stored in the journal.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeepKey {
    kind: Option<Kind>,
    name: String,
    folder: Option<String>,
}

impl KeepKey {
    /// `None` for a keep with an end date. The checklist never creates one, so an undo never removes one.
    pub fn new(kept: &Kept) -> Option<Self> {
        let key = Self { kind: kept.kind, name: kept.name.clone(), folder: kept.folder.clone() };
        kept.until.is_none().then_some(key)
    }

    pub fn all_in(list: &KeepList) -> HashSet<Self> {
        list.keep.iter().filter_map(Self::new).collect()
    }
}

impl JournalEntry {
    pub fn new(command: &str, at: Millis) -> Self {
        Self {
            command: command.into(),
            at,
            archived: Vec::new(),
            switched: Vec::new(),
            kept: Vec::new(),
            edited: Vec::new(),
        }
    }

    fn is_empty(&self) -> bool {
        self.archived.is_empty() && self.switched.is_empty() && self.kept.is_empty() && self.edited.is_empty()
    }
}

impl Journal {
    /// The entries as they were written, some of which may no longer be in effect.
    pub(super) fn read(places: &Places) -> Result<Self> {
        Ok(read_toml(&places.journal())?.unwrap_or_default())
    }

    /// Reads it and drops what has been undone since, by any means, so that a later change to the same item
    /// is not mistaken for the earlier one.
    pub fn load(places: &Places) -> Result<Self> {
        let mut journal = Self::read(places)?;
        let mut switches = HashSet::new();
        if journal.entries.iter().any(|entry| !entry.switched.is_empty()) {
            switches.extend(SwitchList::load_current(places)?.switches.iter().map(Switched::key));
        }
        let has_keeps = journal.entries.iter().any(|entry| !entry.kept.is_empty());
        let keeps = if has_keeps { KeepKey::all_in(&KeepList::load(places)?) } else { HashSet::new() };
        // An edit that a later one replaced is in effect again once that is undone.
        let mut edited_later = HashSet::new();
        for entry in journal.entries.iter_mut().rev() {
            let place = |edit: &KeyEdit| (edit.file.clone(), edit.key.clone());
            entry.edited.retain(|edit| {
                edited_later.contains(&place(edit)) || edit.is_in_effect(places) != Some(false)
            });
            edited_later.extend(entry.edited.iter().map(place));
            entry.archived.retain(|folder| archive::holds_a_file(&places.archive().join(folder)));
            entry.switched.retain(|switch| switches.contains(switch));
            entry.kept.retain(|kept| keeps.contains(kept));
        }
        journal.entries.retain(|entry| !entry.is_empty());
        Ok(journal)
    }

    pub fn add(&mut self, entry: JournalEntry) {
        if entry.is_empty() {
            return;
        }
        // A switch whose file was deleted is still listed. If it is now set again, it belongs to the new
        // change alone.
        let switches: HashSet<&SwitchKey> = entry.switched.iter().collect();
        for earlier in &mut self.entries {
            earlier.switched.retain(|switch| !switches.contains(switch));
        }
        self.entries.push(entry);
    }

    pub fn save(mut self, places: &Places) -> Result<Option<Step>> {
        self.entries.retain(|entry| !entry.is_empty());
        Step::record(places.journal(), toml::to_string(&self)?, self.entries.is_empty())
    }
}
