//! The demo's skills, commands, MCP servers and plugins: their files, listings and uses.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use crate::model::Kind;
use crate::model::listing::tool_prefix;
use crate::sys::stable_hash;
use crate::transcripts::claude::compose::Script;

#[derive(Deserialize)]
pub struct Extensions {
    extensions: Vec<SampleExtension>,
}

#[derive(Deserialize)]
struct SampleExtension {
    kind: Kind,
    name: String,
    /// A description, or a server's instructions.
    about: String,
    /// It is used once in this many turns.
    one_in: Option<u64>,
    /// The only project in which it is used.
    only_in: Option<String>,
    /// A server's tools.
    #[serde(default)]
    tools: Vec<String>,
}

/// The plugins have the marketplace's name after theirs.
const MARKET: &str = "example";

fn plugin_folder(plugin: &str) -> String {
    format!(".claude/plugins/cache/{plugin}")
}

impl SampleExtension {
    /// Its folder or file under the home folder, without an ending.
    fn place(&self) -> String {
        let folder = if self.kind == Kind::Skill { "skills" } else { "commands" };
        match self.name.split_once(':') {
            Some((plugin, name)) => format!("{}/{folder}/{name}", plugin_folder(plugin)),
            None => format!(".claude/{folder}/{}", self.name),
        }
    }
}

impl Extensions {
    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &SampleExtension> {
        self.extensions.iter().filter(move |extension| extension.kind.namespace() == kind)
    }

    /// Files by their path under the home folder. `plugins` are those that only agents belong to.
    pub fn files<'a>(&'a self, mut plugins: BTreeSet<&'a str>) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for extension in self.of_kind(Kind::Skill) {
            plugins.extend(extension.name.split_once(':').map(|(plugin, _)| plugin));
            let ending = if extension.kind == Kind::Skill { "/SKILL.md" } else { ".md" };
            files.push((
                extension.place() + ending,
                format!("---\ndescription: {}\n---\nFollow the steps.\n", extension.about),
            ));
        }
        let mut state = json!({"mcpServers": {}});
        for extension in self.of_kind(Kind::Mcp) {
            state["mcpServers"][&extension.name] = json!({"command": "npx"});
        }
        let mut installed = json!({"version": 2, "plugins": {}});
        let mut settings = json!({"enabledPlugins": {}});
        for plugin in plugins {
            let id = format!("{plugin}@{MARKET}");
            installed["plugins"][&id] =
                json!([{"scope": "user", "installPath": format!("~/{}", plugin_folder(plugin))}]);
            settings["enabledPlugins"][&id] = true.into();
        }
        files.push((".claude.json".into(), state.to_string()));
        files.push((".claude/plugins/installed_plugins.json".into(), installed.to_string()));
        files.push((".claude/settings.json".into(), format!("{settings:#}\n")));
        files
    }

    pub fn offer(&self, script: &mut Script) {
        let skills: Vec<(&str, &str)> =
            self.of_kind(Kind::Skill).map(|extension| (&*extension.name, &*extension.about)).collect();
        script.offer_skills(&skills);
        for extension in self.of_kind(Kind::Mcp) {
            let tools: Vec<String> =
                extension.tools.iter().map(|tool| tool_prefix(&extension.name) + tool).collect();
            script.offer_server(&extension.name, &extension.about, &tools);
        }
    }

    pub fn use_some(&self, script: &mut Script) {
        for extension in &self.extensions {
            let roll = stable_hash(format!("{} {} {}", script.session, script.records.len(), extension.name));
            let is_here = extension.only_in.as_ref().is_none_or(|project| script.cwd.ends_with(project));
            if !is_here || extension.one_in.is_none_or(|turns| !roll.is_multiple_of(turns)) {
                continue;
            }
            match extension.kind {
                Kind::Skill => script.call_skill(&extension.name, Some(&extension.place())),
                Kind::Mcp => {
                    let tool = &extension.tools[(roll / 1000) as usize % extension.tools.len()];
                    let call = script.call(&(tool_prefix(&extension.name) + tool), json!({}));
                    script.result(&call, "(output)");
                }
                _ => script.type_command(&extension.name, None),
            }
        }
    }
}
