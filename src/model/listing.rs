//! What a session listed: names and sizes, without the text. History stores these as JSON.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The usual figure, which is also Claude Code's own estimate.
const BYTES_PER_TOKEN: usize = 4;

/// Turns sizes into tokens, at the ratio that a real request had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenScale {
    pub bytes_per_token: f64,
}

impl Default for TokenScale {
    fn default() -> Self {
        Self { bytes_per_token: BYTES_PER_TOKEN as f64 }
    }
}

impl TokenScale {
    pub fn tokens(self, bytes: usize) -> u64 {
        (bytes as f64 / self.bytes_per_token).ceil() as u64
    }

    /// Corrects an estimate that [`tokens`] made.
    pub fn correct(self, usual_tokens: u64) -> u64 {
        self.tokens(usual_tokens as usize * BYTES_PER_TOKEN)
    }

    /// The reverse, for comparing with a limit of Claude Code's.
    pub fn as_usual(self, tokens: u64) -> u64 {
        (tokens as f64 * self.bytes_per_token / BYTES_PER_TOKEN as f64) as u64
    }
}

/// The ways in which items reach the model's context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Channel {
    #[default]
    Agents,
    /// Includes commands.
    Skills,
    /// By a server's raw name.
    Instructions,
    /// The rest are by `mcp__server__tool`. This one has deferred tools, a name each.
    ToolNames,
    /// Tools whose full schema is in the context from the start.
    Schemas,
    /// Deferred tools that the model has loaded.
    LoadedSchemas,
}

/// One change to what a channel holds. History has each entry once, and a [`StoredListing`] has their numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing<Entry: Default = Listed> {
    pub channel: Channel,
    /// It replaces all that the channel held.
    pub is_initial: bool,
    pub added: Vec<Entry>,
    pub removed: Vec<String>,
    /// Servers that failed to provide any tools, by their raw names.
    pub failing: Vec<(String, ServerState)>,
}

pub type StoredListing = Listing<EntryNumbers>;

/// Entries are numbered as they are first seen, so most of a listing's follow each other: `[[1, 280], 412]`. Reading
/// every number was 4% of the instructions of `status` after a year.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EntryNumbers {
    One(usize),
    FirstToLast(usize, usize),
}

impl Default for EntryNumbers {
    fn default() -> Self {
        Self::One(0)
    }
}

impl EntryNumbers {
    /// Joins the numbers that follow each other. The order of all of them stays as it is.
    pub fn join(numbers: &[usize]) -> Vec<Self> {
        let in_a_row = numbers.chunk_by(|before, after| before + 1 == *after);
        let joined = in_a_row.map(|row| match row {
            [first, .., last] => Self::FirstToLast(*first, *last),
            _ => Self::One(row[0]),
        });
        joined.collect()
    }

    pub fn range(self) -> RangeInclusive<usize> {
        match self {
            Self::One(number) => number..=number,
            Self::FirstToLast(first, last) => first..=last,
        }
    }
}

impl<Entry: Default> Listing<Entry> {
    pub fn with_entries<Other: Default>(&self, added: Vec<Other>) -> Listing<Other> {
        let (removed, failing) = (self.removed.clone(), self.failing.clone());
        Listing { channel: self.channel, is_initial: self.is_initial, added, removed, failing }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Listed {
    pub name: String,
    /// The size of its text; 0 where that is not known.
    pub bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// A skill whose description was dropped, because the listing was over its budget.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_bare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ServerState {
    Failed,
    NeedsAuth,
}

/// An estimate of what so much text adds to the context, where no request has shown the real ratio.
pub fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// Replaces each character outside `A-Za-z0-9_-`, once for each of its UTF-16 units, as Claude Code does.
pub fn replace_special_characters(name: &str, replacement: &str) -> String {
    let mut replaced = String::new();
    for c in name.chars() {
        if c.is_ascii_alphanumeric() || c == '_' || c == '-' {
            replaced.push(c);
        } else {
            replaced += &replacement.repeat(c.len_utf16());
        }
    }
    replaced
}

/// The prefix of every tool name of a server.
pub fn tool_prefix(server: &str) -> String {
    let mut spelled = replace_special_characters(server, "_");
    // Only in a connector's name do runs of `_` collapse, and the last one go.
    if server.starts_with("claude.ai ") {
        spelled = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    }
    format!("mcp__{spelled}__")
}

/// The server that a tool belongs to. Either part of its name can hold `__`, so the longest known
/// server that fits wins. An unknown one is named as the tool spells it.
pub fn server_of<'a>(tool: &'a str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let fitting = known.into_iter().filter(|server| tool.starts_with(&tool_prefix(server)));
    let spelled = tool.trim_start_matches("mcp__").split("__").next().unwrap_or_default();
    fitting.max_by_key(|server| server.len()).unwrap_or(spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_a_row_are_stored_as_their_ends() {
        let numbers = [1, 2, 3, 9, 4, 5, 5];
        let json = serde_json::to_string(&EntryNumbers::join(&numbers)).unwrap();
        assert_eq!(json, "[[1,3],9,[4,5],5]");
        let read: Vec<EntryNumbers> = serde_json::from_str(&json).unwrap();
        assert_eq!(read.into_iter().flat_map(EntryNumbers::range).collect::<Vec<_>>(), numbers);
    }
}
