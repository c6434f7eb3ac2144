//! The edits of `tune`: one key of an agent's frontmatter or of the settings, with what it replaced.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file_edit::{FileEdit, FileRole};
use super::json_file::JsonFile;
use super::settings_file::SettingsEdit;
use super::step::Step;
use super::{Draft, frontmatter_edit};
use crate::config::places::Places;
use crate::config::switched::Created;
use crate::sys::fault::fault;
use crate::sys::files::{self, Access};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Tuning {
    Model,
    Tools,
    CacheTtl,
    CompactEarlier,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyEdit {
    pub kind: Tuning,
    /// `None` for a general setting.
    pub agent: Option<String>,
    /// With the home folder as `~`.
    pub file: String,
    /// In settings, a key inside another comes after a dot.
    pub key: String,
    pub value: Value,
    /// The old lines of frontmatter, or the JSON text of the old value.
    pub replaced: Option<String>,
    /// What had to be created in the settings.
    pub created: Option<Created>,
}

impl KeyEdit {
    pub fn is_of_frontmatter(&self) -> bool {
        !self.file.ends_with(".json")
    }

    /// Whether the key still has the value that was written. `None` while its file is away or unreadable.
    pub fn is_in_effect(&self, places: &Places) -> Option<bool> {
        let path = places.expand(&self.file);
        files::check_regular(&path).ok()?;
        if self.is_of_frontmatter() {
            return Some(
                frontmatter_edit::value_of(&files::read_text(&path).ok()??, &self.key)? == self.value,
            );
        }
        let json = JsonFile::load(&path).ok()?;
        json.on_disk().filter(|bytes| !bytes.trim_ascii().is_empty())?;
        Some(*json.get(&self.keys()) == self.value)
    }

    /// The folder whose INDEX.md lists the agent.
    pub fn agents_folder(&self, places: &Places) -> Option<PathBuf> {
        places.expand(&self.file).ancestors().find(|folder| folder.ends_with("agents")).map(Into::into)
    }

    fn keys(&self) -> Vec<&str> {
        self.key.split('.').collect()
    }
}

impl Draft<'_> {
    pub fn set_keys(&mut self, wanted: &[KeyEdit]) -> Result<()> {
        for (path, mut edits) in by_file(wanted, self.places) {
            if edits[0].is_of_frontmatter() {
                self.edit_text(&path, |mut text| {
                    for edit in &mut edits {
                        let edited = frontmatter_edit::set(&text, &edit.key, &edit.value)?;
                        (text, edit.replaced) = (edited.text, Some(edited.replaced));
                    }
                    Some(text)
                })?;
            } else {
                let mut file = SettingsEdit::load(&path, Created::default())?;
                for edit in &mut edits {
                    edit.replaced = file.set(&edit.keys(), &edit.value)?;
                }
                for edit in &mut edits {
                    edit.created = Some(file.created.clone());
                }
                self.steps.extend(file.steps());
            }
            self.entry.edited.append(&mut edits);
            self.affects_journal = true;
        }
        Ok(())
    }

    pub(super) fn unset_keys(&mut self, done: &[KeyEdit]) -> Result<()> {
        for (path, edits) in by_file(done, self.places) {
            if edits[0].is_of_frontmatter() {
                self.edit_text(&path, |mut text| {
                    for edit in edits.iter().rev() {
                        text = frontmatter_edit::put_back(&text, &edit.key, edit.replaced.as_deref()?)?;
                    }
                    Some(text)
                })?;
            } else {
                let mut file = SettingsEdit::load(&path, edits[0].created.clone().unwrap_or_default())?;
                for edit in edits.iter().rev() {
                    file.unset(&edit.keys(), edit.replaced.as_deref())?;
                }
                self.steps.extend(file.steps());
            }
        }
        Ok(())
    }

    fn edit_text(&mut self, path: &Path, edit: impl FnOnce(String) -> Option<String>) -> Result<()> {
        let old = files::read_bytes(path)?;
        let text = old.clone().and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(new) = text.and_then(edit) else {
            let cause = format!("the frontmatter of {} cannot be edited safely", self.places.shorten(path));
            return Err(fault(cause, "make the change by hand; nothing was changed"));
        };
        let kind = FileRole::Users(Access::Shared);
        self.steps.push(Step::Edit(FileEdit {
            path: path.into(),
            old,
            new: Some(new.into()),
            kind,
            summary: None,
        }));
        Ok(())
    }
}

/// Several built-in agents share one setting, which is written once.
fn by_file(edits: &[KeyEdit], places: &Places) -> BTreeMap<PathBuf, Vec<KeyEdit>> {
    let mut groups: BTreeMap<PathBuf, Vec<KeyEdit>> = BTreeMap::new();
    for edit in edits {
        let group = groups.entry(places.expand(&edit.file)).or_default();
        if group.iter().all(|other| other.key != edit.key) {
            group.push(edit.clone());
        }
    }
    groups
}
