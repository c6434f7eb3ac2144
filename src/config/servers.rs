//! The files that define MCP servers. They hold secrets, so only names, counters and hashes are taken
//! from them, and no error quotes them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sys::clock::Millis;
use crate::sys::files;

/// `~/.claude.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientState {
    pub mcp_servers: DefinedServers,
    pub projects: BTreeMap<PathBuf, ProjectState>,
    pub skill_usage: BTreeMap<String, Counter>,
    pub plugin_usage: BTreeMap<String, Counter>,
    /// Times by name, which the agents view writes.
    pub agent_last_used: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectState {
    pub mcp_servers: DefinedServers,
    /// What `/mcp disable` has switched off.
    pub disabled_mcp_servers: Vec<String>,
}

/// By name.
#[derive(Default, Deserialize)]
pub struct DefinedServers(Option<BTreeMap<String, Launch>>);

/// How a server is started or reached, as a hash that serves only to compare it with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Value")]
pub enum Launch {
    Command(u64),
    Address(u64),
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counter {
    usage_count: f64,
    last_used_at: f64,
}

impl DefinedServers {
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Launch)> {
        self.0.iter().flatten()
    }

    /// The servers of an object, with or without the `mcpServers` around them.
    pub fn in_value(value: &Value) -> Option<Self> {
        let mut servers = BTreeMap::new();
        for (name, server) in value.get("mcpServers").unwrap_or(value).as_object()? {
            if server.is_object() {
                servers.insert(name.clone(), Launch::from(server.clone()));
            }
        }
        Some(Self(Some(servers)))
    }

    /// Only a plugin's file may leave out the `mcpServers` around its servers.
    pub fn in_file(path: &Path, is_plugins: bool) -> Result<Self, String> {
        let Some(value) = read::<Option<Value>>(path)? else { return Ok(Self::default()) };
        if !is_plugins && value.is_object() && value.get("mcpServers").is_none() {
            return Ok(Self::default());
        }
        Self::in_value(&value).ok_or_else(|| "it holds no object of servers".into())
    }
}

impl From<Value> for Launch {
    fn from(server: Value) -> Self {
        if server["command"].is_string() {
            let arguments = server["args"].as_array().into_iter().flatten();
            Self::Command(hash([&server["command"]].into_iter().chain(arguments)))
        } else if server["url"].is_string() {
            Self::Address(hash([&server["url"]]))
        } else {
            Self::Unknown
        }
    }
}

impl Launch {
    /// What an entry of `deniedMcpServers` or `allowedMcpServers` picks, unless it goes by name.
    pub fn in_rule(rule: &Value) -> Option<Self> {
        if let Some(words) = rule["serverCommand"].as_array() {
            return Some(Self::Command(hash(words)));
        }
        rule.get("serverUrl").map(|address| Self::Address(hash([address])))
    }
}

fn hash<'a>(words: impl IntoIterator<Item = &'a Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for word in words {
        word.as_str().hash(&mut hasher);
    }
    hasher.finish()
}

impl Counter {
    /// The time is set on installation too, so it means nothing without a count.
    pub fn last_used(&self) -> Option<Millis> {
        (self.usage_count > 0.0).then_some(self.last_used_at as Millis)
    }
}

impl ClientState {
    pub fn read(path: &Path) -> Result<Self, String> {
        read(path)
    }
}

fn read<T: Default + DeserializeOwned>(path: &Path) -> Result<T, String> {
    let Some(text) = files::read_text(path).map_err(|error| error.root_cause().to_string())? else {
        return Ok(T::default());
    };
    serde_json::from_str(&text).map_err(|error| {
        let what = if error.is_data() { "an unexpected value" } else { "not valid JSON" };
        format!("{what} at line {} column {}", error.line(), error.column())
    })
}
