//! The settings that `tune` writes, and the keys and variables that a session gets beside them.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::config::settings::{Layer, Settings};
use crate::inventory::Inventory;

/// A key that `tune` writes into the user's settings. One inside another comes after a dot.
#[derive(Clone, Copy, PartialEq)]
pub struct TunedSetting {
    pub key: &'static str,
    pub subject: Subject,
    /// The variable that sets the same thing, and wins.
    variable: &'static str,
}

pub const SUBAGENT_MODEL: TunedSetting = TunedSetting {
    key: "env.CLAUDE_CODE_SUBAGENT_MODEL",
    subject: Subject::Model,
    variable: "CLAUDE_CODE_SUBAGENT_MODEL",
};
pub const MAIN_CACHE: TunedSetting =
    TunedSetting { key: "promptCacheTtl", subject: Subject::Cache, variable: "CLAUDE_CODE_PROMPT_CACHE_TTL" };
pub const SUBAGENT_CACHE: TunedSetting = TunedSetting {
    key: "subagentPromptCacheTtl",
    subject: Subject::Cache,
    variable: "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL",
};
pub const COMPACTION: TunedSetting = TunedSetting {
    key: "autoCompactWindow",
    subject: Subject::Compaction,
    variable: "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
};

/// The only keys on these subjects whose meaning is known not to get in an edit's way: those that `tune`
/// writes, and the two that choose the main conversation's own model.
const UNDERSTOOD: [&str; 6] =
    [SUBAGENT_MODEL.key, MAIN_CACHE.key, SUBAGENT_CACHE.key, COMPACTION.key, "model", "env.ANTHROPIC_MODEL"];

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Model,
    Compaction,
    Cache,
}

impl Subject {
    /// Claude Code gains settings all the time, so a key's name alone decides, whether we know it or not.
    fn is_in_name(self, name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        match self {
            Self::Model => name.contains("MODEL"),
            Self::Compaction => name.contains("COMPACT"),
            Self::Cache => name.contains("PROMPT_CACH") || name.contains("PROMPTCACH"),
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Model => "which model runs",
            Self::Compaction => "compaction",
            Self::Cache => "the cache",
        }
    }
}

/// One key or variable that is set.
pub struct SetKey {
    /// A variable's starts with `env.`, wherever it is set.
    key: String,
    /// Empty for a list or an object. It may be a secret, so it is never printed.
    pub value: String,
    /// The settings file, with its layer. `None` for a variable of agentctl's own environment.
    file: Option<(Layer, String)>,
}

impl SetKey {
    pub fn variable_name(&self) -> Option<&str> {
        self.key.strip_prefix("env.")
    }

    /// Such as "`availableModels` in ~/.claude/settings.json".
    pub fn in_words(&self) -> String {
        let place = self.file.as_ref().map_or("your environment", |(_, path)| path);
        format!("`{}` in {place}", self.variable_name().unwrap_or(&self.key))
    }

    fn is_in_user_settings(&self) -> bool {
        matches!(self.file, Some((Layer::User, _)))
    }
}

/// All that is set for a session that starts in one folder.
pub struct FolderSettings {
    /// The strongest file first, and agentctl's own environment last.
    keys: Vec<SetKey>,
    /// The files that might hold anything, since they cannot be read.
    pub unreadable: Vec<String>,
}

impl FolderSettings {
    fn new(settings: &Settings, env: Env<'_>) -> Self {
        let mut keys = Vec::new();
        let mut unreadable: Vec<String> =
            settings.half_written.iter().map(|path| env.places.shorten(path)).collect();
        for file in &settings.files {
            let path = env.places.shorten(&file.path);
            for (key, value) in keys_in(&file.value) {
                let value = match value {
                    Value::String(text) => text.clone(),
                    Value::Array(_) | Value::Object(_) => String::new(),
                    other => other.to_string(),
                };
                keys.push(SetKey { key, value, file: Some((file.layer, path.clone())) });
            }
            if file.problem.is_some() {
                unreadable.push(path);
            }
        }
        for (name, value) in env.variables {
            keys.push(SetKey { key: format!("env.{name}"), value: value.clone(), file: None });
        }
        Self { keys, unreadable }
    }

    /// The strongest place that sets this key.
    pub fn get(&self, key: &str) -> Option<&SetKey> {
        self.keys.iter().find(|set| set.key == key)
    }

    /// Each variable once, from the strongest place that sets it.
    pub fn variables(&self) -> impl Iterator<Item = &SetKey> {
        let is_strongest = |set: &&SetKey| self.get(&set.key).is_some_and(|first| std::ptr::eq(first, *set));
        self.keys.iter().filter(|set| set.variable_name().is_some()).filter(is_strongest)
    }

    /// What a setting comes to here.
    pub fn in_effect(&self, setting: TunedSetting) -> Option<&SetKey> {
        self.get(&format!("env.{}", setting.variable)).or_else(|| self.get(setting.key))
    }

    /// The same key in a place that beats the user's settings, so that an edit would change nothing here.
    pub fn override_of(&self, setting: TunedSetting) -> Option<&SetKey> {
        let all = || self.keys.iter().filter(|set| set.key == setting.key);
        let own = all().find(|set| set.is_in_user_settings());
        // Claude Code hands the variables of its settings on to what it runs, and that may be agentctl.
        let is_handed_on = |set: &SetKey| set.file.is_none() && own.is_some_and(|own| own.value == set.value);
        all().find(|set| !set.is_in_user_settings() && !is_handed_on(set))
    }

    /// The keys and variables on this subject whose effect on an edit is not known.
    pub fn others_with_a_say(&self, subject: Subject) -> impl Iterator<Item = &SetKey> {
        self.keys
            .iter()
            .filter(move |set| subject.is_in_name(&set.key) && !UNDERSTOOD.contains(&set.key.as_str()))
    }
}

/// The top-level keys, the variables under `env`, and each model's own keys under `modelSettings`. One of
/// those, such as `autoCompactWindow`, beats the top-level key of the same name.
fn keys_in(settings: &Value) -> Vec<(String, &Value)> {
    let mut keys = children("", settings);
    keys.extend(children("env.", &settings["env"]));
    for (model, own) in children("modelSettings.", &settings["modelSettings"]) {
        keys.extend(children(&format!("{model}."), own));
    }
    keys
}

fn children<'a>(prefix: &str, object: &'a Value) -> Vec<(String, &'a Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (format!("{prefix}{key}"), value)).collect()
}

/// A position in [`Folders`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FolderId(usize);

/// The settings of each folder that has been asked about, read once.
pub struct Folders<'a> {
    env: Env<'a>,
    inventory: &'a Inventory,
    /// The first is for a session outside any project.
    all: Vec<FolderSettings>,
    by_name: HashMap<String, FolderId>,
}

impl<'a> Folders<'a> {
    const OUTSIDE_PROJECTS: FolderId = FolderId(0);

    pub fn new(inventory: &'a Inventory, env: Env<'a>) -> Self {
        let all = vec![FolderSettings::new(&inventory.global_settings, env)];
        Self { env, inventory, all, by_name: HashMap::new() }
    }

    /// For a session that started in `cwd`. Where that has gone, as a worktree does, its project stands in.
    pub fn find(&mut self, cwd: Option<&str>, project: Option<&str>) -> FolderId {
        let Some(name) = cwd.or(project) else { return Self::OUTSIDE_PROJECTS };
        if self.env.reach != FolderAccess::Projects {
            return Self::OUTSIDE_PROJECTS;
        }
        if let Some(known) = self.by_name.get(name) {
            return *known;
        }
        let places = self.env.places;
        let candidates: Vec<PathBuf> =
            cwd.into_iter().chain(project).map(|path| places.expand(path)).collect();
        let mut id = Self::OUTSIDE_PROJECTS;
        if let Some(folder) = candidates.iter().find(|folder| folder.is_dir()) {
            id = FolderId(self.all.len());
            self.all.push(FolderSettings::new(&self.inventory.settings_in(folder, places), self.env));
        }
        self.by_name.insert(name.into(), id);
        id
    }

    pub fn get(&self, id: FolderId) -> &FolderSettings {
        &self.all[id.0]
    }

    pub fn all(&self) -> &[FolderSettings] {
        &self.all
    }
}
