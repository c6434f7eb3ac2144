//! What a conversation's first request held, and what its hooks did: sizes and counts, never the text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::sys::clock::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum StartupPart {
    System,
    Tools,
    Instructions,
    Agents,
    Skills,
    Mcp,
    Hooks,
    Other,
}

/// Sizes in bytes. History stores this as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    pub parts: BTreeMap<StartupPart, usize>,
    /// Each CLAUDE.md, import, rule and memory file, by its path.
    pub instructions: Vec<(String, usize)>,
    /// Built-in tools. One that is deferred has only the size of its name.
    pub tools: BTreeMap<String, usize>,
    /// Whether the transcript has the system prompt and the tools, without which it explains little.
    pub has_snapshot: bool,
}

/// What one record says of a hook. A Stop hook's run and its failure come in two records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookRun {
    /// The same in every copy of the session.
    pub id: u64,
    pub ts: Millis,
    pub event: String,
    pub command: String,
    pub is_run: bool,
    pub has_failed: bool,
    pub has_timed_out: bool,
    pub duration_ms: u64,
}

impl Opening {
    pub fn add_bytes(&mut self, part: StartupPart, bytes: usize) {
        if bytes > 0 {
            *self.parts.entry(part).or_default() += bytes;
        }
    }

    /// Adds what a later read of the same transcript found.
    pub fn merge(&mut self, later: Self) {
        for (part, bytes) in later.parts {
            self.add_bytes(part, bytes);
        }
        self.instructions.extend(later.instructions);
        self.tools.extend(later.tools);
        self.has_snapshot |= later.has_snapshot;
    }
}
