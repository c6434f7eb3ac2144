//! A plugin, and where it keeps its parts.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::{Definition, Details, Inventory, Scope, Source, folder};
use crate::config::project::normalize;
use crate::config::settings;
use crate::config::settings::Settings;
use crate::model::listing::replace_special_characters;
use crate::model::{Id, Kind};
use crate::sys::text::counted;

/// Ends the id of a plugin that no marketplace installed.
pub(super) const IN_SKILLS_FOLDER: &str = "@skills-dir";

/// One version of a plugin. Where projects run different ones, several share an `id`.
pub struct Plugin {
    /// `name@marketplace`, as `claude plugin` wants it.
    pub id: String,
    /// What the names of its parts start with, before the colon.
    pub prefix: String,
    /// Where it runs from.
    pub folder: PathBuf,
    /// The project in whose skills folder it lies.
    pub project: Option<PathBuf>,
    /// The projects whose record names this version.
    pub installed_for: Vec<PathBuf>,
    pub(super) manifest: Value,
    /// What the marketplace's entry declares.
    pub(super) entry: Value,
}

/// Leaves one definition of a part that several versions of its plugin have.
pub(super) fn merge_versions(inventory: &mut Inventory) {
    let mut versions: HashMap<&str, Vec<&PathBuf>> = HashMap::new();
    for plugin in inventory.plugins.iter().filter(|plugin| !plugin.is_in_skills_folder()) {
        versions.entry(&plugin.id).or_default().push(&plugin.folder);
    }
    versions.retain(|_, folders| folders.len() > 1);
    let mut found_in: HashMap<(String, Id), Vec<PathBuf>> = HashMap::new();
    let part_of = |definition: &Definition| {
        let plugin = definition.source.plugin.as_ref().filter(|id| versions.contains_key(id.as_str()))?;
        (!definition.is_broken()).then(|| (plugin.clone(), definition.key.id.clone()))
    };
    inventory.definitions.retain(|definition| {
        let Some(part) = part_of(definition) else { return true };
        let folders = found_in.entry(part).or_default();
        folders.push(definition.source.folder.clone());
        folders[0] == definition.source.folder
    });
    for definition in &mut inventory.definitions {
        if let Some(part) = part_of(definition)
            && !versions[part.0.as_str()].iter().all(|folder| found_in[&part].contains(folder))
        {
            definition.only_in_versions = found_in[&part].clone();
        }
    }
}

/// Adds a definition for each plugin. Its parts must be there, and indexed.
pub(super) fn define(inventory: &Inventory) -> Vec<Definition> {
    let mut all = Vec::new();
    for plugin in inventory.distinct_plugins() {
        let parts = inventory.parts_of(&plugin.id);
        let mut needs = Vec::new();
        let mut unseen_parts = Vec::new();
        for version in inventory.plugins.iter().filter(|other| other.is_version_of(plugin)) {
            needs.extend(version.dependencies());
            unseen_parts.extend(version.unseen_parts());
        }
        let mut seen = HashSet::new();
        unseen_parts.retain(|label| seen.insert(*label));
        all.push(Definition {
            context_tokens: parts.iter().map(|part| part.context_tokens).sum(),
            modified: parts.iter().map(|part| part.modified).min().unwrap_or(0),
            needs,
            details: Details::Plugin { unseen_parts },
            ..Definition::new(Id::new(Kind::Plugin, &plugin.id), plugin.folder.clone(), plugin.source())
        });
    }
    all
}

impl Plugin {
    pub fn source(&self) -> Source {
        Source {
            project: self.project.clone(),
            plugin: Some(self.id.clone()),
            ..Source::new(Scope::Plugin, self.folder.clone())
        }
    }

    pub fn is_in_skills_folder(&self) -> bool {
        self.id.ends_with(IN_SKILLS_FOLDER)
    }

    pub fn is_version_of(&self, other: &Self) -> bool {
        self.id == other.id && self.project == other.project
    }

    pub fn is_on_without_setting(&self) -> bool {
        self.is_in_skills_folder() && self.manifest["defaultEnabled"] != false
    }

    pub fn is_on(&self, settings: &Settings) -> bool {
        let setting = settings.get(&["enabledPlugins", &self.id]);
        setting.map_or(self.is_on_without_setting(), |(value, _)| settings::enables_plugin(value))
    }

    /// The name of its skill in this folder. Each character outside `A-Za-z0-9_-` becomes `-`.
    pub fn skill_name(&self, folder: &str) -> String {
        format!("{}:{}", self.prefix, replace_special_characters(folder, "-"))
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.folder.join(".claude-plugin").join("plugin.json")
    }

    /// What its manifest and its marketplace's entry have under a key, with lists taken apart.
    pub fn declared(&self, key: &str) -> Vec<&Value> {
        let mut values = Vec::new();
        for value in [&self.manifest[key], &self.entry[key], &self.manifest["experimental"][key]] {
            match value {
                Value::Null => {}
                Value::Array(items) => values.extend(items),
                value => values.push(value),
            }
        }
        values
    }

    /// The plugins without which Claude Code does not load it. A bare name is of its own marketplace.
    fn dependencies(&self) -> Vec<Id> {
        let own_market = self.id.rsplit('@').next().unwrap_or_default();
        let mut ids = Vec::new();
        for dependency in self.declared("dependencies") {
            let Some(written) = dependency.as_str().or(dependency["name"].as_str()) else { continue };
            // A range of versions may follow, as in `name@market@^1`.
            let mut words = written.split('@');
            let name = words.next().unwrap_or_default();
            let market = words.next().filter(|word| word.starts_with(char::is_alphanumeric));
            let market = market.or(dependency["marketplace"].as_str()).unwrap_or(own_market);
            ids.push(Id::new(Kind::Plugin, format!("{name}@{market}")));
        }
        ids
    }

    /// The parts that can run without leaving a trace that names the plugin.
    fn unseen_parts(&self) -> Vec<&'static str> {
        let mut parts = Vec::new();
        for (key, file, label) in [
            ("hooks", "hooks/hooks.json", "hooks"),
            ("bin", "bin", "programs in bin/"),
            ("lspServers", ".lsp.json", "a language server"),
            ("outputStyles", "output-styles", "output styles"),
            ("workflows", "workflows", "workflows"),
            ("monitors", "monitors", "monitors"),
            ("themes", "themes", "themes"),
            ("settings", "settings.json", "settings"),
        ] {
            if !self.declared(key).is_empty() || self.folder.join(file).exists() {
                parts.push(label);
            }
        }
        if !self.declared("channels").is_empty() {
            parts.push("channels");
        }
        if self.declared("commands").iter().any(|commands| commands.is_object()) {
            parts.push("commands inside its manifest");
        }
        let is_bundle = |server: &&Value| server.as_str().is_some_and(|path| !path.ends_with(".json"));
        if self.declared("mcpServers").iter().any(is_bundle) {
            parts.push("a packed MCP server");
        }
        parts
    }

    /// The files and folders that hold its `agents`, `commands`, `skills` or the like. One may lie inside another.
    pub fn listed_paths(&self, key: &str) -> Vec<PathBuf> {
        let in_manifest = listed(&self.manifest[key]);
        let in_entry = listed(&self.entry[key]);
        let replaces_folder = if key == "skills" {
            // Plugins that share their marketplace's root would otherwise all have every skill.
            in_entry.is_some() && matches!(self.entry["relativeSource"].as_str(), Some("./" | "."))
        } else {
            in_manifest.is_some()
        };
        let mut names = if replaces_folder { Vec::new() } else { vec![key] };
        names.extend(in_manifest.unwrap_or_default());
        names.extend(in_entry.unwrap_or_default());
        names.iter().map(|name| normalize(&self.folder.join(name))).collect()
    }

    /// The outermost of [`Self::listed_paths`], for a search at any depth that meets each file once.
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for path in self.listed_paths(key) {
            if !paths.iter().any(|known| path.starts_with(known)) {
                paths.retain(|known| !known.starts_with(&path));
                paths.push(path);
            }
        }
        paths
    }

    /// What else would be removed if the plugin were disabled.
    pub fn other_parts(&self) -> Vec<String> {
        let mut parts = Vec::new();
        for (key, ending, noun) in [
            ("skills", "SKILL.md", "skill"),
            ("commands", ".md", "command"),
            ("workflows", ".js", "workflow"),
        ] {
            let mut count = usize::from(key == "skills" && self.folder.join("SKILL.md").is_file());
            for root in self.paths(key) {
                let mut files = folder::walk(&root, &folder::VENDORED);
                files.retain(|file| file.path != self.folder.join("SKILL.md"));
                count += files.iter().filter(|file| file.path.to_string_lossy().ends_with(ending)).count();
            }
            if count > 0 {
                parts.push(counted(count, noun));
            }
        }
        for (key, file, label) in [
            ("hooks", "hooks/hooks.json", "hooks"),
            ("mcpServers", ".mcp.json", "MCP servers"),
            ("lspServers", ".lsp.json", "LSP servers"),
            ("outputStyles", "output-styles", "output styles"),
        ] {
            if !self.manifest[key].is_null() || !self.entry[key].is_null() || self.folder.join(file).exists()
            {
                parts.push(label.into());
            }
        }
        parts
    }
}

/// A path, or a list of paths.
fn listed(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(path) => Some(vec![path]),
        Value::Array(paths) => Some(paths.iter().filter_map(Value::as_str).collect()),
        _ => None,
    }
}
