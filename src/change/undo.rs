//! `restore --last`: undoes the newest change that is still in effect.
//!
//! The user takes whatever is undone for their last change. So a later change is passed over only where it is
//! known to be gone, and where that cannot be told, nothing is undone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::archive::{self, Archived};
use super::draft::Draft;
use super::journal::{Journal, JournalEntry, KeepKey};
use super::json_file::{JsonFile, is_blank};
use super::key_edit::KeyEdit;
use crate::config::keep::{KeepList, Kept};
use crate::config::places::Places;
use crate::config::project::FolderAccess;
use crate::config::switched::{Presence, SwitchKey, SwitchList, Switched};
use crate::sys::clock::Millis;
use crate::sys::fault::fault;
use crate::sys::files;

/// The command of an entry that was made up for a change from before the journal.
const UNRECORDED: &str = "";

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<Archived>,
    pub enabled: Vec<Switched>,
    pub no_longer_kept: Vec<Kept>,
    pub reverted: Vec<KeyEdit>,
    /// The parts of that change and of later ones that are no longer as agentctl wrote them.
    pub passed_over: Vec<ChangePart>,
    /// The parts of that change of which it cannot be told whether they are in effect.
    pub in_doubt: Vec<ChangePart>,
    /// The switches among those.
    pub switches_in_doubt: Vec<Switched>,
}

pub struct ChangePart {
    /// Such as "the switch of `notes`".
    pub what: String,
    /// With the home folder as `~`.
    pub file: String,
}

/// What is archived and switched off today, for looking up the parts of each entry.
struct Records<'a> {
    places: &'a Places,
    archived: HashMap<String, Archived>,
    switches: HashMap<SwitchKey, (Switched, Presence)>,
}

impl Draft<'_> {
    /// With `forgets_doubts`, the parts in doubt are dropped from the records and the others are undone.
    /// Without it, such a part is an error.
    pub fn undo_last(&mut self, forgets_doubts: bool) -> Result<Undone> {
        let places = self.places;
        let mut records = Records::read(places)?;
        let mut journal = Journal::read(places)?;
        add_unrecorded_changes(&mut journal.entries, &records.archived, &records.switches);

        let mut undone = Undone::default();
        while undone.is_empty()
            && let Some(entry) = journal.entries.pop()
        {
            records.sort_parts(entry, &mut undone)?;
        }
        if let Some(part) = undone.in_doubt.first().filter(|_| !forgets_doubts) {
            return Err(refusal(part, places));
        }

        self.unset_keys(&undone.reverted)?;
        self.restore(&undone.restored)?;
        self.switch_on_and_forget(&undone.enabled, &undone.switches_in_doubt)?;
        if !undone.no_longer_kept.is_empty() {
            self.remove_keeps(|kept| undone.no_longer_kept.contains(kept))?;
        }
        // Here the journal is written last, so that an interrupted undo can be run again. It must forget the
        // entry, or the same value, typed by hand later, would pass for ours.
        journal.entries.retain(|entry| entry.command != UNRECORDED);
        self.affects_journal = false;
        self.steps.extend(journal.save(places)?);
        Ok(undone)
    }

    /// Drops the switches and the edits in these settings files from the records, and touches no file of the
    /// user's.
    pub(super) fn forget_changes_in(&mut self, settings: &[PathBuf]) -> Result<()> {
        let places = self.places;
        let real: HashSet<PathBuf> = settings.iter().map(|path| files::real_path(path)).collect();
        let is_meant = |file: &String| real.contains(&files::real_path(&places.expand(file)));

        let mut switches = SwitchList::load(places)?.switches;
        switches.retain(|switch| is_meant(&switch.file));
        self.switch_on_and_forget(&[], &switches)?;

        let mut journal = Journal::read(places)?;
        for entry in &mut journal.entries {
            entry.edited.retain(|edit| !is_meant(&edit.file));
        }
        self.steps.extend(journal.save(places)?);
        Ok(())
    }
}

impl Undone {
    /// Whether nothing has been found so far that is, or may be, in effect.
    pub fn is_empty(&self) -> bool {
        self.restored.is_empty()
            && self.enabled.is_empty()
            && self.no_longer_kept.is_empty()
            && self.reverted.is_empty()
            && self.in_doubt.is_empty()
    }
}

impl<'a> Records<'a> {
    fn read(places: &'a Places) -> Result<Self> {
        let (entries, _) = archive::list(places);
        let archived = entries.into_iter().map(|entry| (entry.folder_name(), entry)).collect();
        let mut switches = HashMap::new();
        for (switch, presence) in SwitchList::load(places)?.with_presence(places, FolderAccess::Projects) {
            switches.insert(switch.key(), (switch, presence));
        }
        Ok(Self { places, archived, switches })
    }

    /// Adds each part of an entry to the list of `undone` that it belongs in. A switch that `enable` has taken
    /// back already belongs in none.
    fn sort_parts(&mut self, entry: JournalEntry, undone: &mut Undone) -> Result<()> {
        for edit in entry.edited {
            let part = ChangePart { what: format!("the edit of `{}`", edit.key), file: edit.file.clone() };
            match edit.is_in_effect(self.places) {
                Some(true) => undone.reverted.push(edit),
                Some(false) => undone.passed_over.push(part),
                None => undone.in_doubt.push(part),
            }
        }
        for (switch, presence) in entry.switched.iter().filter_map(|key| self.switches.remove(key)) {
            let part =
                ChangePart { what: format!("the switch of `{}`", switch.name), file: switch.file.clone() };
            match presence {
                Presence::InFile => undone.enabled.push(switch),
                Presence::TakenOut => undone.passed_over.push(part),
                Presence::FileAway | Presence::ProjectAway | Presence::Unreadable => {
                    undone.in_doubt.push(part);
                    undone.switches_in_doubt.push(switch);
                }
            }
        }
        for name in &entry.archived {
            let folder = self.places.archive().join(name);
            if let Some(archived) = self.archived.remove(name) {
                undone.restored.push(archived);
            } else if archive::holds_a_file(&folder) {
                // The agent's files are there, but its manifest does not say where they belong.
                let file = self.places.shorten(folder.join(archive::MANIFEST));
                undone.in_doubt.push(ChangePart { what: "an archived agent's record".into(), file });
            } else {
                let (what, file) =
                    (format!("the archived `{name}`"), self.places.shorten(self.places.archive()));
                undone.passed_over.push(ChangePart { what, file });
            }
        }
        if !entry.kept.is_empty() {
            let mut kept = KeepList::load(self.places)?.keep;
            kept.retain(|kept| KeepKey::new(kept).is_some_and(|key| entry.kept.contains(&key)));
            if kept.len() < entry.kept.len() {
                let file = self.places.shorten(self.places.keep_list());
                undone.passed_over.push(ChangePart { what: "an entry that `keep` wrote".into(), file });
            }
            undone.no_longer_kept = kept;
        }
        Ok(())
    }
}

fn refusal(part: &ChangePart, places: &Places) -> anyhow::Error {
    let trouble = trouble_with(&places.expand(&part.file));
    let forget = places.command("restore --last --forget");
    fault(
        format!("cannot tell whether the last change is still in effect: {}{trouble}", part.file),
        format!(
            "nothing was changed; put that right and try again, or give up {} with `{forget}`",
            part.what
        ),
    )
}

/// Why a file does not show whether a change is in effect, in words that follow its path.
fn trouble_with(path: &Path) -> String {
    let ending = path.extension().unwrap_or_default();
    match files::read_bytes(path) {
        Err(error) => format!(" cannot be read ({})", error.root_cause()),
        Ok(None) => " is not there".into(),
        Ok(bytes) if is_blank(bytes.as_deref()) => " is empty".into(),
        Ok(_) if ending == "md" => " no longer loads as an agent".into(),
        Ok(_) => match JsonFile::load(path) {
            // The error starts with the path, and goes on with the line and the cause.
            Err(error) if ending == "json" => error.to_string().replacen(&*path.to_string_lossy(), "", 1),
            _ => " is damaged".into(),
        },
    }
}

/// Makes entries for the archived agents and switches that no entry names. Earlier releases kept no journal,
/// but gave everything in one command the same time, so the time tells their changes apart.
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
        by_time.entry(at).or_insert_with(|| JournalEntry::new(UNRECORDED, at)).archived.push(folder.clone());
    }
    for (key, at) in keys {
        by_time.entry(at).or_insert_with(|| JournalEntry::new(UNRECORDED, at)).switched.push(key.clone());
    }
    for (at, entry) in by_time {
        let before = entries.iter().position(|recorded| recorded.at >= at).unwrap_or(entries.len());
        entries.insert(before, entry);
    }
}
