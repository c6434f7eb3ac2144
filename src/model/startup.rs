//! What a conversation's first request held, and what its hooks did: sizes and counts, never the text.

use super::listing::TokenScale;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::sys::clock::Millis;

/// Outside this, something that the transcript does not show was in the request.
const LIKELY_BYTES_PER_TOKEN: std::ops::RangeInclusive<f64> = 1.5..=6.0;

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

/// A real first request, in tokens.
#[derive(Clone, Debug, Serialize)]
pub struct Startup {
    pub tokens: u64,
    /// They add up to `tokens`.
    pub parts: Vec<PartSize>,
    #[serde(skip)]
    pub instructions: Vec<(String, u64)>,
    #[serde(skip)]
    pub tools: Vec<(String, u64)>,
    /// `None` where the transcript does not explain the request.
    #[serde(skip)]
    pub scale: Option<TokenScale>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PartSize {
    pub name: StartupPart,
    pub tokens: u64,
}

/// What one hook did over some time.
#[derive(Clone, Default, Serialize)]
pub struct HookTotals {
    pub event: String,
    pub command: String,
    pub runs: u64,
    pub failures: u64,
    pub timeouts: u64,
    pub total_ms: u64,
    /// Of one of its failures.
    pub exit_code: Option<i32>,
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
    pub exit_code: Option<i32>,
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

impl Startup {
    /// `tokens` is the size that the server counted.
    pub fn new(opening: Opening, tokens: u64) -> Self {
        let measured = opening.parts.values().sum::<usize>() as f64 / tokens.max(1) as f64;
        let is_explained = opening.has_snapshot && LIKELY_BYTES_PER_TOKEN.contains(&measured);
        let scale = is_explained.then_some(TokenScale { bytes_per_token: measured });
        let each = scale.unwrap_or_default();
        // The parts may not come to more than the whole.
        let bytes_per_token = each.bytes_per_token.max(measured);
        let mut parts = Vec::new();
        for (name, bytes) in opening.parts.into_iter().filter(|(name, _)| *name != StartupPart::Other) {
            parts.push(PartSize { name, tokens: (bytes as f64 / bytes_per_token) as u64 });
        }
        let known: u64 = parts.iter().map(|part| part.tokens).sum();
        parts.push(PartSize { name: StartupPart::Other, tokens: tokens.saturating_sub(known) });
        parts.sort_by_key(|part| std::cmp::Reverse(part.tokens));
        let largest_first = |sizes: Vec<(String, usize)>| {
            let mut all: Vec<_> = sizes.into_iter().map(|(name, bytes)| (name, each.tokens(bytes))).collect();
            all.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
            all
        };
        let tools = largest_first(opening.tools.into_iter().collect());
        Self { tokens, parts, instructions: largest_first(opening.instructions), tools, scale }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(has_snapshot: bool, tokens: u64) -> Vec<u64> {
        let parts = [(StartupPart::Tools, 8000), (StartupPart::Skills, 2000)].into();
        let startup = Startup::new(Opening { parts, has_snapshot, ..Opening::default() }, tokens);
        startup.parts.iter().map(|part| part.tokens).collect()
    }

    #[test]
    fn the_parts_add_up_whether_or_not_the_transcript_explains_the_request() {
        assert_eq!(sizes(true, 4000), [3200, 800, 0]);
        assert_eq!(sizes(false, 4000), [2000, 1500, 500]);
        assert_eq!(sizes(true, 50_000), [47_500, 2000, 500]);
        assert_eq!(sizes(true, 100), [80, 20, 0]);
    }
}
