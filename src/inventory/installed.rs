//! Finds the plugins, and the folder that each runs from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::plugins::{IN_SKILLS_FOLDER, Plugin};
use super::unreadable::{Affects, Unreadable};
use crate::config::places::Places;
use crate::config::project::{FolderAccess, normalize};
use crate::config::settings;
use crate::config::settings::{Layer, Settings};
use crate::sys::files;

/// Plugins of these marketplaces have no install record, so a missing record is not an error.
const WITHOUT_RECORD: [&str; 3] = [IN_SKILLS_FOLDER, "@builtin", "@inline"];

pub struct Installed<'a> {
    /// Of a plugin's versions, the one for every project comes first.
    pub plugins: Vec<Plugin>,
    pub unreadable: Vec<Unreadable>,
    places: &'a Places,
    reach: FolderAccess,
    markets: Value,
    /// Each `marketplace.json` that has been read, by its marketplace's name.
    catalogs: HashMap<String, Value>,
    is_list_readable: bool,
}

impl<'a> Installed<'a> {
    /// Every plugin of the user, on or off. It reads one manifest for each, and walks no folder.
    pub fn find(places: &'a Places, global: &Settings, reach: FolderAccess) -> Self {
        let mut found = Self {
            plugins: Vec::new(),
            unreadable: Vec::new(),
            places,
            reach,
            markets: Value::Null,
            catalogs: HashMap::new(),
            is_list_readable: true,
        };
        let list = found.read_json(&places.plugins.join("installed_plugins.json"), Affects::Everything);
        found.is_list_readable = found.unreadable.is_empty();
        found.markets = found.read_json(&places.plugins.join("known_marketplaces.json"), Affects::Everything);
        for (id, records) in list["plugins"].as_object().into_iter().flatten() {
            let mut records: Vec<&Value> =
                records.as_array().map_or(vec![records], |all| all.iter().collect());
            records.sort_by_key(|record| record["scope"] != "user");
            for record in records {
                found.add_record(id, record);
            }
        }
        found.add_skills_folder(&places.claude, None);
        found.add_enabled(global, None);
        found
    }

    /// Adds each folder in `skills` that has a plugin's manifest.
    pub fn add_skills_folder(&mut self, claude: &Path, project: Option<&Path>) {
        let skills = claude.join("skills");
        if !self.reach.may_open(&skills) {
            return;
        }
        for folder in files::paths_in(&skills) {
            if !self.reach.may_open(&folder)
                || !files::is_there(&folder.join(".claude-plugin").join("plugin.json"))
            {
                continue;
            }
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let mut plugin = self.read(&format!("{name}{IN_SKILLS_FOLDER}"), folder.clone(), Value::Null);
            plugin.id = format!("{}{IN_SKILLS_FOLDER}", plugin.prefix);
            plugin.project = project.map(Into::into);
            self.plugins.push(plugin);
        }
    }

    /// Adds the plugins that settings enable and no record has, and reports those that are nowhere.
    /// Without a `project`, the settings are those of every folder.
    pub fn add_enabled(&mut self, settings: &Settings, project: Option<&Path>) {
        for (id, (value, file)) in settings.merged("enabledPlugins") {
            let is_reported = project.is_some() && matches!(file.layer, Layer::Managed | Layer::User);
            if is_reported
                || !settings::enables_plugin(value)
                || WITHOUT_RECORD.iter().any(|ending| id.ends_with(ending))
                || self.plugins.iter().any(|plugin| plugin.id == id)
            {
                continue;
            }
            let is_out_of_reach = self.reach != FolderAccess::Projects && self.market_folder(id).is_some();
            if let Some((folder, entry)) = self.in_place(id, &Value::Null) {
                let plugin = self.read(id, folder, entry);
                self.plugins.push(plugin);
            } else if self.is_list_readable && !is_out_of_reach {
                // It may still run, and call anything that loads with it.
                let affects = project.map_or(Affects::Everything, |folder| Affects::Project(folder.into()));
                let cause = format!("it enables the plugin {id}, which was not found");
                self.unreadable.push(Unreadable::new(&file.path, cause, affects));
            }
        }
    }

    fn add_record(&mut self, id: &str, record: &Value) {
        let declared = &record["entryDeclarations"];
        let in_place = self.in_place(id, declared);
        let Some((folder, entry)) = in_place.or_else(|| Some((self.in_cache(record)?, declared.clone())))
        else {
            return;
        };
        let is_same = |plugin: &Plugin| plugin.id == id && plugin.folder == folder;
        if !self.plugins.iter().any(is_same) {
            let plugin = self.read(id, folder.clone(), entry);
            self.plugins.push(plugin);
        }
        if let Some(project) = record["projectPath"].as_str()
            && let Some(plugin) = self.plugins.iter_mut().find(|plugin| is_same(plugin))
        {
            plugin.installed_for.push(self.places.expand(project));
        }
    }

    /// A record that was written under another home, as in a container, is looked for in this home's cache.
    fn in_cache(&self, record: &Value) -> Option<PathBuf> {
        let written = record["installPath"].as_str()?;
        let mut folders = vec![self.places.expand(written)];
        let parts: Vec<&str> = written.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        // Below the cache come the marketplace, the plugin and its version.
        if let Some(at) = parts.iter().rposition(|part| *part == "cache").filter(|at| at + 2 < parts.len()) {
            folders.insert(0, self.places.plugins.join(parts[at..].join("/")));
        }
        folders.into_iter().find(|folder| folder.is_dir())
    }

    /// The plugins of a marketplace that is a folder run in place, not from their copy in the cache.
    fn in_place(&mut self, id: &str, declared: &Value) -> Option<(PathBuf, Value)> {
        let root = self.market_folder(id).filter(|_| self.reach == FolderAccess::Projects)?;
        let mut entry = declared.clone();
        if !entry["relativeSource"].is_string() {
            let (name, market) = id.rsplit_once('@')?;
            if !self.catalogs.contains_key(market) {
                let path = root.join(".claude-plugin").join("marketplace.json");
                let catalog = self.read_json(&path, Affects::Plugin(id.into()));
                self.catalogs.insert(market.into(), catalog);
            }
            entry = self.catalogs[market]["plugins"]
                .as_array()?
                .iter()
                .find(|entry| entry["name"] == name)?
                .clone();
            entry["relativeSource"] = entry["source"].clone();
        }
        let folder = normalize(&root.join(entry["relativeSource"].as_str()?));
        folder.is_dir().then_some((folder, entry))
    }

    fn market_folder(&self, id: &str) -> Option<PathBuf> {
        let market = &self.markets[id.rsplit('@').next()?];
        let is_local = matches!(market["source"]["source"].as_str(), Some("directory" | "file"));
        Some(self.places.expand(market["installLocation"].as_str().filter(|_| is_local)?))
    }

    fn read(&mut self, id: &str, folder: PathBuf, entry: Value) -> Plugin {
        let manifest =
            self.read_json(&folder.join(".claude-plugin").join("plugin.json"), Affects::Plugin(id.into()));
        let prefix = manifest["name"].as_str().or(id.split('@').next()).unwrap_or_default().into();
        Plugin { id: id.into(), prefix, folder, project: None, installed_for: Vec::new(), manifest, entry }
    }

    /// `Null` where the file is missing or unreadable.
    fn read_json(&mut self, path: &Path, affects: Affects) -> Value {
        let cause = match files::read_text(path) {
            Ok(None) => return Value::Null,
            Ok(Some(text)) => match serde_json::from_str(&text) {
                Ok(Value::Object(fields)) => return fields.into(),
                Ok(_) => "it holds no JSON object".into(),
                Err(error) => format!("not valid JSON: {error}"),
            },
            Err(error) => error.root_cause().to_string(),
        };
        self.unreadable.push(Unreadable::new(path, cause, affects));
        Value::Null
    }
}
