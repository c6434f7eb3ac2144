//! Puts switches and other values into a settings file, and takes them out again.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::file_edit::FileEdit;
use super::journal::Journal;
use super::json_file::{JsonFile, is_blank};
use super::step::Step;
use crate::config::invalid_settings::invalid_value;
use crate::config::places::Places;
use crate::config::switched::{Created, Setting, SwitchList, Switched};
use crate::sys::fault::fault;
use crate::sys::files;

pub struct SettingsEdit {
    path: PathBuf,
    json: JsonFile,
    pub created: Created,
}

#[derive(Default)]
pub struct SwitchedOff {
    pub changed: Vec<Switched>,
    /// The items that their settings file already switches off, with the line.
    pub already_off: Vec<(Switched, usize)>,
}

impl SettingsEdit {
    pub fn load(path: &Path, created: Created) -> Result<Self> {
        Ok(Self { path: path.into(), json: JsonFile::load(path)?, created })
    }

    /// Takes over what earlier changes know of how the file came to be. Changes can be undone in any order, and
    /// whichever is undone last has to remove the file: say `disable` creates it, `tune` adds a key, `enable`
    /// takes the switch out, and then `restore --last` takes the key out.
    pub fn inherit(&mut self, earlier: &[Created], places: &Places) {
        let real = files::real_path(&self.path);
        for other in earlier.iter().filter(|other| files::real_path(&places.expand(&other.path)) == real) {
            self.created.created_file |= other.created_file;
            self.created.created_folder |= other.created_folder;
            if self.created.blank_text.is_none() {
                self.created.blank_text = other.blank_text.clone();
            }
        }
    }

    /// Adds each to `done`, with the text of the value that it replaces.
    pub fn add(&mut self, switches: &[&Switched], done: &mut SwitchedOff) -> Result<()> {
        let mut seen = HashSet::new();
        let present = Setting::all_in(self.json.get(&[]));
        for (parent, switches) in by_parent(switches) {
            let children = self.json.children(&parent);
            let mut added = Vec::new();
            let mut replaced = HashMap::new();
            for switch in switches.into_iter().filter(|switch| seen.insert(switch.id().in_namespace())) {
                let existing = present.get(&switch.id().in_namespace()).and_then(|key| children.get(key));
                if let Some(child) = existing {
                    done.already_off.push((switch.clone(), child.line));
                    continue;
                }
                let mut entry = switch.clone();
                match switch.setting() {
                    Setting::Item { item, .. } => added.push((None, item)),
                    Setting::Property { key, value, .. } => match children.get(&key) {
                        Some(child) => {
                            entry.replaced = Some(child.text.clone());
                            replaced.insert(key, value.to_string());
                        }
                        None => added.push((Some(key), value)),
                    },
                }
                done.changed.push(entry);
            }
            if !added.is_empty() || !replaced.is_empty() {
                check(&self.json)?;
                self.note_what_is_missing(&parent);
                self.json.replace_all(&parent, &replaced)?;
                self.json.append_all(&parent, added)?;
            }
        }
        Ok(())
    }

    /// Returns the text of the value that it replaces.
    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<Option<String>> {
        check(&self.json)?;
        self.note_what_is_missing(&keys[..keys.len() - 1]);
        let replaced = self.json.text_of(keys).map(String::from);
        self.json.set(keys, value)?;
        Ok(replaced)
    }

    /// Takes back [`Self::set`], given the text that it returned.
    pub fn unset(&mut self, keys: &[&str], replaced: Option<&str>) -> Result<()> {
        let Some((key, parent)) = keys.split_last() else { return Ok(()) };
        match replaced {
            Some(text) => self.json.replace_all(parent, &[(key.to_string(), text.into())].into())?,
            None => self.json.remove(keys)?,
        }
        self.remove_created_keys(parent)
    }

    /// Records what an addition under `parent` is about to create, so that its undo can remove just that.
    fn note_what_is_missing(&mut self, parent: &[&str]) {
        match self.json.on_disk().map(String::from_utf8_lossy) {
            None => {
                self.created.created_file = true;
                self.created.created_folder |=
                    self.path.parent().is_some_and(|folder| !files::is_there(folder));
            }
            Some(text) if text.trim_start_matches('\u{feff}').trim().is_empty() => {
                self.created.blank_text = Some(text.into());
            }
            Some(_) => {}
        }
        for depth in 1..=parent.len() {
            let keys = parent[..depth].join(".");
            if self.json.get(&parent[..depth]).is_null() && !self.created.created_keys.contains(&keys) {
                self.created.created_keys.push(keys);
            }
        }
    }

    pub fn remove(&mut self, switches: &[&Switched]) -> Result<()> {
        if is_blank(self.json.on_disk()) {
            let cause = format!("{} is empty or not there", self.path.display());
            return Err(fault(cause, "try again when it is back; nothing was changed"));
        }
        let present = Setting::all_in(self.json.get(&[]));
        for (parent, switches) in by_parent(switches) {
            let mut removed = HashSet::new();
            let mut replaced = HashMap::new();
            for switch in switches {
                let Some(key) = present.get(&switch.id().in_namespace()) else { continue };
                if let Some(text) = &switch.replaced {
                    replaced.insert(key.clone(), text.clone());
                } else {
                    removed.insert(key.clone());
                }
            }
            self.json.replace_all(&parent, &replaced)?;
            self.json.remove_all(&parent, &removed)?;
            self.remove_created_keys(&parent)?;
        }
        Ok(())
    }

    fn remove_created_keys(&mut self, parent: &[&str]) -> Result<()> {
        for depth in (1..=parent.len()).rev() {
            let keys = &parent[..depth];
            let is_empty = *self.json.get(keys) == json!([]) || *self.json.get(keys) == json!({});
            if is_empty && self.created.created_keys.contains(&keys.join(".")) {
                self.json.remove(keys)?;
                self.created.created_keys.retain(|created| *created != keys.join("."));
            }
        }
        Ok(())
    }

    /// The steps that save the edits. A file that we created goes again once it is empty.
    ///
    /// No backup is made: in a project it would be a copy of private settings that git does not ignore.
    pub fn steps(&self) -> Vec<Step> {
        let Some(mut edit) = FileEdit::of_settings(&self.json) else { return Vec::new() };
        let mut folder = None;
        if *self.json.get(&[]) == json!({}) {
            if self.created.created_file && !self.path.is_symlink() {
                edit.new = None;
                folder = self.path.parent().filter(|_| self.created.created_folder);
            } else if let Some(text) = &self.created.blank_text {
                edit.new = Some(text.clone().into());
            }
        }
        [Step::Edit(edit)]
            .into_iter()
            .chain(folder.map(|folder| Step::RemoveIfEmpty(folder.into())))
            .collect()
    }
}

/// For `install`: notes it if the user's settings file is agentctl's creation, so that whichever change is undone last
/// can remove it.
pub fn note_if_created(places: &Places) -> Result<Option<Step>> {
    let settings = places.settings();
    if files::is_there(&settings) && !is_created(places) {
        return Ok(None);
    }
    Step::record(places.created_settings_mark(), places.shorten(&settings), false)
}

/// For `uninstall`: the steps that save the user's settings, or remove them if they are agentctl's creation and empty.
pub fn save_or_remove(json: &JsonFile, places: &Places) -> Vec<Step> {
    let settings = places.settings();
    let is_empty = *json.get(&[]) == json!({}) && !settings.is_symlink();
    let mut steps = Step::save_with_backup(json);
    if let Some(Step::Edit(edit)) = steps.last_mut()
        && is_empty
        && is_created(places)
    {
        edit.new = None;
    }
    steps.extend(Some(places.created_settings_mark()).filter(|mark| mark.exists()).map(Step::Remove));
    steps
}

/// Where a record cannot be read, the file is taken to be the user's, and stays.
fn is_created(places: &Places) -> bool {
    let all = created_by_changes_in_effect(places).unwrap_or_default();
    all.iter().any(|created| created.created_file && places.expand(&created.path) == places.settings())
}

/// What `install`, the switches and the edits of `tune` that are still in effect had to create, each with its file.
pub fn created_by_changes_in_effect(places: &Places) -> Result<Vec<Created>> {
    let mut all = SwitchList::load_current(places)?.files;
    for edit in Journal::load(places)?.entries.into_iter().flat_map(|entry| entry.edited) {
        if let Some(created) = edit.created {
            all.push(Created { path: edit.file, ..created });
        }
    }
    if let Some(path) = files::read_text(&places.created_settings_mark())? {
        all.push(Created { path, created_file: true, ..Created::default() });
    }
    // Only the origin of the file itself is handed on, and most files were there before.
    all.retain(|created| created.created_file || created.blank_text.is_some());
    Ok(all)
}

/// By the list or object that holds them, since each of those is edited in one pass.
fn by_parent<'a>(switches: &[&'a Switched]) -> Vec<(Vec<&'static str>, Vec<&'a Switched>)> {
    let mut groups: Vec<(Vec<&str>, Vec<&Switched>)> = Vec::new();
    for &switch in switches {
        let parent = switch.setting().parent();
        match groups.iter_mut().find(|(known, _)| *known == parent) {
            Some((_, group)) => group.push(switch),
            None => groups.push((parent, vec![switch])),
        }
    }
    groups
}

/// Refuses settings that Claude Code would ignore entirely, or whose structure cannot hold the switches.
pub fn check(json: &JsonFile) -> Result<()> {
    if !json.get(&[]).is_object() && json.text_of(&[]).is_some() {
        return Err(json.refusal_at(&[], "must be an object"));
    }
    let servers = ["deniedMcpServers"];
    if json.text_of(&servers).is_some() && !json.get(&servers).is_array() {
        return Err(json.refusal_at(&servers, "must be a list"));
    }
    if let Some(bad) = invalid_value(json.get(&[])) {
        return Err(json.refusal_at(&bad.keys, &bad.cause));
    }
    Ok(())
}
