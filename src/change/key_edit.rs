//! An edit of `tune`, as the journal records it: one key of an agent's frontmatter or of the settings, with
//! what it replaced.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::frontmatter_edit;
use super::json_file::{JsonFile, is_blank};
use crate::config::places::Places;
use crate::config::switched::Created;
use crate::sys::files;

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
    /// An edit that is yet to be made.
    pub fn new(kind: Tuning, agent: Option<&str>, file: String, key: &str, value: Value) -> Self {
        let agent = agent.map(String::from);
        Self { kind, agent, file, key: key.into(), value, replaced: None, created: None }
    }

    pub fn is_of_frontmatter(&self) -> bool {
        !self.file.ends_with(".json")
    }

    /// Whether the key still has the value that was written. `None` where that cannot be told, because the
    /// file is missing, empty or unreadable, or no longer loads.
    pub fn is_in_effect(&self, places: &Places) -> Option<bool> {
        let path = places.expand(&self.file);
        files::check_regular(&path).ok()?;
        if self.is_of_frontmatter() {
            let text = files::read_text(&path).ok()??;
            return Some(frontmatter_edit::value_of(&text, &self.key)? == self.value);
        }
        let json = JsonFile::load(&path).ok()?;
        if is_blank(json.on_disk()) {
            return None;
        }
        Some(*json.get(&self.keys()) == self.value)
    }

    /// The folder whose INDEX.md lists the agent.
    pub fn agents_folder(&self, places: &Places) -> Option<PathBuf> {
        places.expand(&self.file).ancestors().find(|folder| folder.ends_with("agents")).map(Into::into)
    }

    pub(super) fn keys(&self) -> Vec<&str> {
        self.key.split('.').collect()
    }
}
