//! Claude Code's settings, layered as it layers them.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::OnceLock;

use serde_json::{Map, Value, json};

use super::invalid_settings::invalid_value;
use super::places::Places;
use super::project;
use super::project::FolderAccess;
use crate::sys::{files, platform};

/// Highest precedence first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Managed,
    Local,
    Project,
    User,
}

#[derive(Debug)]
pub struct SettingsFile {
    pub layer: Layer,
    pub path: PathBuf,
    pub text: String,
    /// `Null` where the file cannot be used, and `problem` says why.
    pub value: Value,
    pub problem: Option<String>,
    /// The first line of each quoted string.
    lines: OnceLock<HashMap<String, usize>>,
}

/// The files that apply in one folder, highest precedence first.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub files: Vec<Arc<SettingsFile>>,
    /// Files that may be empty only because another program is writing them.
    pub half_written: Vec<PathBuf>,
}

impl Settings {
    /// What applies in every folder.
    pub fn global(places: &Places) -> Self {
        let mut settings = Self::from_managed_sources(places);
        settings.add(Layer::User, places.settings());
        settings
    }

    /// Claude Code uses the first managed source that holds any key. From the later ones it takes only `env`,
    /// unless the first asks for all of them to be merged.
    fn from_managed_sources(places: &Places) -> Self {
        let mut managed = Self::default();
        for paths in managed_sources(places) {
            let is_decided = managed.files.iter().any(|file| file.holds_a_key());
            let merges = managed.get(&["managedSourcesBehavior"]).is_some_and(|(value, _)| value == "merge");
            let mut source = Self::default();
            for path in paths {
                source.add(Layer::Managed, path);
            }
            if is_decided && !merges {
                managed
                    .files
                    .extend(source.files.iter().filter_map(|file| file.with_only_env()).map(Arc::new));
            } else {
                managed.files.extend(source.files);
                managed.half_written.extend(source.half_written);
            }
        }
        managed
    }

    /// These settings, with those of a session that starts in `folder`.
    pub fn in_folder(&self, places: &Places, folder: &Path) -> Self {
        let mut settings = self.clone();
        if platform::READS_LOCAL_SETTINGS_OF_ROOT {
            let root = project::locate(folder, &places.home, FolderAccess::Projects).root;
            settings.add(Layer::Local, root.join(".claude").join("settings.local.json"));
        }
        settings.add(Layer::Local, folder.join(".claude").join("settings.local.json"));
        settings.add(Layer::Project, folder.join(".claude").join("settings.json"));
        settings.files.sort_by_key(|file| file.layer);
        settings
    }

    fn add(&mut self, layer: Layer, path: PathBuf) {
        if self.files.iter().any(|file| file.path == path) {
            return;
        }
        let (text, parsed) = match read_as_json(&path) {
            Ok(None) => return,
            Ok(Some(text)) if text.trim().is_empty() => {
                // The writer may also have finished since the file was read.
                let has_grown = || files::Stamp::read(&path).is_some_and(|stamp| stamp.size > 3);
                if text.is_empty() && (files::may_be_half_written(&path) || has_grown()) {
                    self.half_written.push(path);
                }
                return;
            }
            Ok(Some(text)) => {
                let parsed = parse(&text);
                (text, parsed)
            }
            Err(error) => (String::new(), Err(error.root_cause().to_string())),
        };
        let problem = parsed.as_ref().err().cloned();
        self.files.push(Arc::new(SettingsFile {
            layer,
            path,
            text,
            value: parsed.unwrap_or_default(),
            problem,
            lines: OnceLock::new(),
        }));
    }

    /// Each file's value under a path of keys. Lists such as `permissions.deny` add up across files.
    pub fn all<'a>(&'a self, keys: &[&str]) -> Vec<(&'a Value, &'a SettingsFile)> {
        let mut found = Vec::new();
        for file in &self.files {
            let value = keys.iter().fold(&file.value, |value, key| &value[key]);
            if !value.is_null() {
                found.push((value, &**file));
            }
        }
        found
    }

    /// The entries of an object such as `enabledPlugins`, each from the strongest file that has it.
    pub fn merged(&self, key: &str) -> BTreeMap<&str, (&Value, &SettingsFile)> {
        let mut entries = BTreeMap::new();
        for (object, file) in self.all(&[key]) {
            for (name, value) in object.as_object().into_iter().flatten() {
                entries.entry(name.as_str()).or_insert((value, file));
            }
        }
        entries
    }

    /// For how long Claude Code keeps transcripts.
    pub fn cleanup_days(&self) -> i64 {
        self.get(&["cleanupPeriodDays"]).and_then(|(days, _)| days.as_i64()).unwrap_or(30)
    }

    /// The administrator's files alone.
    pub fn managed(&self) -> Self {
        let mut managed = self.clone();
        managed.files.retain(|file| file.layer == Layer::Managed);
        managed
    }

    /// The files that count, given a managed flag such as `allowManagedPermissionRulesOnly`.
    pub fn limited_by(&self, flag: &str) -> Self {
        let managed = self.managed();
        if managed.get(&[flag]).is_some_and(|(value, _)| value == true) { managed } else { self.clone() }
    }

    /// The value that wins, and the file that sets it.
    pub fn get(&self, keys: &[&str]) -> Option<(&Value, &SettingsFile)> {
        self.all(keys).into_iter().next()
    }
}

/// The files of each managed source. Both the sources and their files come strongest first.
fn managed_sources(places: &Places) -> Vec<Vec<PathBuf>> {
    let mut on_disk = files::paths_in(&places.managed.join("managed-settings.d"));
    on_disk.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".json") && !name.starts_with('.')
    });
    // A later name overrides an earlier one, and all override the main file.
    on_disk.reverse();
    on_disk.push(places.managed.join("managed-settings.json"));

    let mut sources = vec![vec![places.claude.join("remote-settings.json")]];
    sources.extend(places.managed_preferences.iter().map(|profile| vec![profile.clone()]));
    sources.push(on_disk);
    sources
}

/// The line of a settings file that switches something off.
#[derive(Clone, Debug, Default)]
pub struct Switch {
    pub path: PathBuf,
    pub line: usize,
}

impl Switch {
    pub fn at(file: &SettingsFile, text: &str) -> Self {
        Self { path: file.path.clone(), line: file.line_of(text) }
    }
}

/// An entry of `enabledPlugins` may also be a list of versions.
pub fn enables_plugin(value: &Value) -> bool {
    value == true || value.is_array()
}

/// A configuration profile has the same keys, in a property list.
fn read_as_json(path: &Path) -> anyhow::Result<Option<String>> {
    if path.extension().is_none_or(|ending| ending != "plist") {
        return files::read_text(path);
    }
    let Some(bytes) = files::read_bytes(path)? else { return Ok(None) };
    Ok(Some(serde_json::to_string(&plist::from_bytes::<plist::Value>(&bytes)?)?))
}

fn parse(text: &str) -> Result<Value, String> {
    let value: Value = serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?;
    match invalid_value(&value) {
        Some(bad) => Err(format!("`{}` {}", bad.keys.join("."), bad.cause)),
        None => Ok(value),
    }
}

impl SettingsFile {
    /// This goes by the text, since a managed file with one invalid value is still the one that is used.
    fn holds_a_key(&self) -> bool {
        serde_json::from_str::<Map<String, Value>>(&self.text).is_ok_and(|keys| !keys.is_empty())
    }

    /// `None` if it sets no variables.
    fn with_only_env(&self) -> Option<Self> {
        Some(Self {
            layer: self.layer,
            path: self.path.clone(),
            text: self.text.clone(),
            value: json!({"env": self.value.get("env")?}),
            problem: None,
            lines: OnceLock::new(),
        })
    }

    /// The first line that holds this key or string.
    pub fn line_of(&self, text: &str) -> usize {
        let lines = self.lines.get_or_init(|| {
            let quoted = regex::Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("a fixed pattern");
            let mut lines = HashMap::new();
            for (line, number) in self.text.lines().zip(1..) {
                for found in quoted.find_iter(line) {
                    lines.entry(serde_json::from_str(found.as_str()).unwrap_or_default()).or_insert(number);
                }
            }
            lines
        });
        lines.get(text).copied().unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_managed_source_that_is_passed_over_gives_its_variables_and_no_problem() {
        let home = tempfile::tempdir().unwrap();
        let places = Places::under(home.path());
        for (path, text) in [
            (places.claude.join("remote-settings.json"), r#"{"env": {"A": "remote"}}"#),
            (places.managed.join("managed-settings.json"), r#"{"model": "m", "env": {"A": "a", "B": "b"}}"#),
            (places.managed.join("managed-settings.d/torn.json"), "{"),
        ] {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let settings = Settings::global(&places);
        let value = |keys: &[&str]| settings.get(keys).and_then(|(value, _)| value.as_str());
        assert_eq!(
            [value(&["env", "A"]), value(&["env", "B"]), value(&["model"])],
            [Some("remote"), Some("b"), None]
        );
        assert!(settings.files.iter().all(|file| file.problem.is_none()));
    }
}
