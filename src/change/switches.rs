//! Switching items off and on: the edits to settings, and to the list of what was edited.
//!
//! Ordered so that an interruption never leaves a switch without its entry in the list.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::draft::Draft;
use super::settings_file::{SettingsEdit, SwitchedOff, created_by_changes_in_effect};
use super::step::Step;
use crate::config::places::Places;
use crate::config::switched::{Created, SwitchKey, SwitchList, Switched};
use crate::sys::files::real_path;

impl Draft<'_> {
    pub fn switch_off(&mut self, wanted: &[Switched]) -> Result<SwitchedOff> {
        let mut done = SwitchedOff::default();
        if wanted.is_empty() {
            return Ok(done);
        }
        let mut list = SwitchList::load_current(self.places)?;
        let created_earlier = created_by_changes_in_effect(self.places)?;
        let mut edits = Vec::new();
        for (path, switches) in by_file(wanted, self.places) {
            let mut file = open(&path, switches[0], &mut list, self.places)?;
            file.inherit(&created_earlier, self.places);
            file.add(&switches, &mut done)?;
            edits.extend(file.steps());
            list.files.push(file.created);
        }
        let keys: HashSet<SwitchKey> = done.changed.iter().map(Switched::key).collect();
        list.switches.retain(|known| !keys.contains(&known.key()));
        list.switches.extend(done.changed.iter().cloned());

        self.steps.extend(save(list, self.places)?);
        self.steps.append(&mut edits);
        self.entry.switched.extend(done.changed.iter().map(Switched::key));
        self.affects_journal = true;
        Ok(done)
    }

    /// Returns the switches that were still in effect. One whose project no longer exists is only dropped
    /// from the list. Switches that the user removed by hand are always dropped, so that one they add later
    /// is not mistaken for ours.
    pub fn switch_on(&mut self, wanted: &[Switched]) -> Result<Vec<Switched>> {
        self.switch_on_and_forget(wanted, &[])
    }

    /// The same, but the `forgotten` switches also leave the list, without a look at their files.
    pub(super) fn switch_on_and_forget(
        &mut self,
        wanted: &[Switched],
        forgotten: &[Switched],
    ) -> Result<Vec<Switched>> {
        let places = self.places;
        let mut list = SwitchList::load_current(places)?;
        list.switches.retain(|known| forgotten.iter().all(|switch| switch.key() != known.key()));
        let keys: HashSet<SwitchKey> = wanted.iter().map(Switched::key).collect();
        let found: Vec<Switched> =
            list.switches.extract_if(.., |known| keys.contains(&known.key())).collect();
        for (path, switches) in by_file(&found, places) {
            if !switches[0].is_out_of_reach(places) {
                let mut file = open(&path, switches[0], &mut list, places)?;
                file.remove(&switches)?;
                self.steps.extend(file.steps());
                list.files.push(file.created);
            }
        }
        if !found.is_empty() || list.switches.len() < SwitchList::load(places)?.switches.len() {
            self.steps.extend(save(list, places)?);
        }
        Ok(found)
    }
}

/// By real path, since projects can share one file through a link.
fn by_file<'a>(switches: &'a [Switched], places: &Places) -> BTreeMap<PathBuf, Vec<&'a Switched>> {
    let mut real: HashMap<&str, PathBuf> = HashMap::new();
    let mut groups: BTreeMap<PathBuf, Vec<&Switched>> = BTreeMap::new();
    for switch in switches {
        let path = real.entry(&switch.file).or_insert_with(|| real_path(&places.expand(&switch.file)));
        groups.entry(path.clone()).or_default().push(switch);
    }
    groups
}

/// Opens a settings file for editing. The record of what was created in it moves from the list to the edit,
/// which keeps it up to date, and the caller puts it back.
fn open(real: &Path, switch: &Switched, list: &mut SwitchList, places: &Places) -> Result<SettingsEdit> {
    let created = match list.files.iter().position(|file| real_path(&places.expand(&file.path)) == real) {
        Some(at) => list.files.remove(at),
        None => Created { path: switch.file.clone(), ..Created::default() },
    };
    SettingsEdit::load(&places.expand(&switch.file), created)
}

fn save(mut list: SwitchList, places: &Places) -> Result<Option<Step>> {
    list.forget_unused_files(places);
    Step::record(places.switch_list(), toml::to_string(&list)?, list.switches.is_empty())
}
