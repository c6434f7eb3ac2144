//! Makes the edits of `tune`, and takes them back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::draft::Draft;
use super::file_edit::{FileEdit, FileRole};
use super::frontmatter_edit;
use super::key_edit::KeyEdit;
use super::settings_file::{SettingsEdit, created_by_changes_in_effect};
use super::step::Step;
use crate::config::places::Places;
use crate::config::switched::Created;
use crate::sys::fault::fault;
use crate::sys::files::{self, Access};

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
                file.inherit(&created_by_changes_in_effect(self.places)?, self.places);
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

    /// `edit` returns `None` where it cannot change the text safely.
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

/// Groups the edits by the file that they really change, which several links may lead to. Several built-in
/// agents share one setting, so a key that is edited twice is written once.
fn by_file(edits: &[KeyEdit], places: &Places) -> Vec<(PathBuf, Vec<KeyEdit>)> {
    let mut groups: BTreeMap<PathBuf, (PathBuf, Vec<KeyEdit>)> = BTreeMap::new();
    for edit in edits {
        let path = places.expand(&edit.file);
        let (_, group) = groups.entry(files::real_path(&path)).or_insert((path, Vec::new()));
        if group.iter().all(|other| other.key != edit.key) {
            group.push(edit.clone());
        }
    }
    groups.into_values().collect()
}
