//! `switches.toml`: what `disable` wrote into Claude Code's settings, so that `enable` removes only that.
//!
//! An entry is written before its setting and removed after it. It is dropped if its setting is not in the
//! file, after an interruption or the user's own edit. It is kept if the whole file is missing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::places::Places;
use super::project::FolderAccess;
use super::{FormatVersion, read_toml};
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::{clock, files, shell};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwitchList {
    version: FormatVersion,
    #[serde(rename = "switch", skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<Switched>,
    #[serde(rename = "file", skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Created>,
}

/// Paths have the home folder as `~`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switched {
    pub kind: Kind,
    pub name: String,
    /// The main checkout in which it is off. Without one, it is off everywhere.
    pub project: Option<String>,
    pub file: String,
    #[serde(with = "clock::as_iso")]
    pub since: Millis,
    /// The estimate when it was switched off.
    #[serde(default)]
    pub tokens: u64,
    /// The JSON text of the value that the switch replaced.
    pub replaced: Option<String>,
    /// The projects that loaded it, unless all did. A session elsewhere proves nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loaded_in: Vec<String>,
    /// A plugin's parts, since sessions list those and not the plugin.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Id>,
}

/// What had to be created to hold our values in one settings file. Each is removed once it is empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Created {
    pub path: String,
    pub created_folder: bool,
    pub created_file: bool,
    /// The text of a file that had nothing but spaces.
    pub blank_text: Option<String>,
    /// Such as `permissions.deny`.
    pub created_keys: Vec<String>,
}

/// Identifies an entry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SwitchKey {
    kind: Kind,
    name: String,
    file: String,
}

/// The current state of a switch in its settings file.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    InFile,
    TakenOut,
    /// The file is missing or empty, perhaps only for a moment.
    FileAway,
    /// The project may be on a disk that is not mounted today.
    ProjectAway,
    /// The file is not valid JSON, or is a link that leads nowhere, or may not be opened.
    Unreadable,
}

/// How settings switch one item off.
#[derive(PartialEq)]
pub enum Setting {
    Item { list: &'static [&'static str], item: Value },
    Property { object: &'static str, key: String, value: Value },
}

impl Setting {
    pub fn for_item(id: &Id) -> Self {
        let name = id.name.clone();
        match id.kind {
            Kind::Agent => {
                Self::Item { list: &["permissions", "deny"], item: json!(format!("Agent({name})")) }
            }
            Kind::Tool => Self::Item { list: &["permissions", "deny"], item: json!(name) },
            Kind::Mcp => Self::Item { list: &["deniedMcpServers"], item: json!({"serverName": name}) },
            Kind::Skill | Kind::Command => {
                Self::Property { object: "skillOverrides", key: name, value: json!("off") }
            }
            Kind::Plugin => Self::Property { object: "enabledPlugins", key: name, value: json!(false) },
        }
    }

    /// The keys of the list or object that holds it.
    pub fn parent(&self) -> Vec<&'static str> {
        match self {
            Self::Item { list, .. } => list.to_vec(),
            Self::Property { object, .. } => vec![object],
        }
    }

    /// The items that these settings switch off as agentctl would, by [`Id::in_namespace`]. Each comes
    /// with its key or index under [`Self::parent`].
    pub fn all_in(settings: &Value) -> HashMap<Id, String> {
        let mut found = HashMap::new();
        for kind in [Kind::Agent, Kind::Skill, Kind::Mcp, Kind::Plugin, Kind::Tool] {
            let parent =
                Self::for_item(&Id::new(kind, "")).parent().iter().fold(settings, |value, key| &value[key]);
            for (at, item) in parent.as_array().into_iter().flatten().enumerate() {
                let agent = || item.as_str()?.strip_prefix("Agent(")?.strip_suffix(')');
                let id = Id::new(
                    kind,
                    agent().or(item["serverName"].as_str()).or(item.as_str()).unwrap_or_default(),
                );
                if matches!(Self::for_item(&id), Self::Item { item: ours, .. } if ours == *item) {
                    found.insert(id, at.to_string());
                }
            }
            for (key, value) in parent.as_object().into_iter().flatten() {
                let id = Id::new(kind, key);
                if matches!(Self::for_item(&id), Self::Property { value: ours, .. } if ours == *value) {
                    found.insert(id, key.clone());
                }
            }
        }
        found
    }
}

impl SwitchList {
    pub fn load(places: &Places) -> Result<Self> {
        Ok(read_toml(&places.switch_list())?.unwrap_or_default())
    }

    /// The list without the switches that have been taken out of their files, as by the user's own hand.
    pub fn load_current(places: &Places) -> Result<Self> {
        let mut list = Self::load(places)?;
        let mut all = list.with_presence(places, FolderAccess::Projects);
        all.retain(|(_, presence)| *presence != Presence::TakenOut);
        list.switches = all.into_iter().map(|(switch, _)| switch).collect();
        list.forget_unused_files(places);
        Ok(list)
    }

    /// Drops the record of what was created for each file that no listed switch is in. Paths are compared
    /// with their links resolved, since projects can share one file.
    pub fn forget_unused_files(&mut self, places: &Places) {
        let real_path = |file: &String| files::real_path(&places.expand(file));
        let named: HashSet<&String> = self.switches.iter().map(|switch| &switch.file).collect();
        let in_use: HashSet<PathBuf> = named.into_iter().map(real_path).collect();
        self.files.retain(|file| in_use.contains(&real_path(&file.path)));
    }

    /// The switches that are, or may be, in effect, oldest first.
    pub fn in_effect(places: &Places, reach: FolderAccess) -> Result<Vec<Switched>> {
        let mut all = Self::load(places)?.with_presence(places, reach);
        all.retain(|(_, presence)| !matches!(presence, Presence::TakenOut | Presence::FileAway));
        Ok(all.into_iter().map(|(switch, _)| switch).collect())
    }

    pub fn with_presence(&self, places: &Places, reach: FolderAccess) -> Vec<(Switched, Presence)> {
        let mut read = HashMap::new();
        let mut all = Vec::new();
        for switch in &self.switches {
            let presence = match read.entry(&switch.file).or_insert_with(|| switch.read_file(places, reach)) {
                Ok(found) if found.contains_key(&switch.id().in_namespace()) => Presence::InFile,
                Ok(_) => Presence::TakenOut,
                Err(presence) => *presence,
            };
            all.push((switch.clone(), presence));
        }
        all
    }
}

impl Switched {
    pub fn id(&self) -> Id {
        Id::new(self.kind, &self.name)
    }

    pub fn key(&self) -> SwitchKey {
        SwitchKey { kind: self.kind.namespace(), name: self.name.clone(), file: self.file.clone() }
    }

    pub fn setting(&self) -> Setting {
        Setting::for_item(&self.id())
    }

    /// The command that undoes it.
    pub fn enable_command(&self, places: &Places) -> String {
        let mut options = format!("--kind {}", self.kind.into_str());
        if let Some(project) = &self.project {
            options += &format!(" --project {}", places.for_shell(&places.expand(project)));
        }
        places.command(&shell::with_name("enable", &self.name, &options))
    }

    /// Whether its project's folder is missing. It may be on a disk that is not mounted today.
    pub fn is_out_of_reach(&self, places: &Places) -> bool {
        self.project.as_ref().is_some_and(|project| !places.expand(project).is_dir())
    }

    /// The switches in its file, or why they cannot be determined.
    fn read_file(&self, places: &Places, reach: FolderAccess) -> Result<HashMap<Id, String>, Presence> {
        if self.project.is_some() && reach != FolderAccess::Projects || self.is_out_of_reach(places) {
            return Err(Presence::ProjectAway);
        }
        let path = places.expand(&self.file);
        files::check_regular(&path).map_err(|_| Presence::Unreadable)?;
        let text = files::read_text(&path).map_err(|_| Presence::Unreadable)?.unwrap_or_default();
        if text.trim().is_empty() {
            return Err(Presence::FileAway);
        }
        Ok(Setting::all_in(&serde_json::from_str(&text).map_err(|_| Presence::Unreadable)?))
    }
}

/// Where a switch is written.
pub fn settings_file(places: &Places, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| places.settings(), |root| root.join(".claude").join("settings.local.json"))
}
