//! One request to a model, and its tokens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::sys::clock::Millis;
use crate::sys::is_default;

pub const WEB_SEARCH: &str = "WebSearch";
const CALL_KEY_BITS: u64 = 0xffff_ffff;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub ts: Millis,
    pub model: SmolStr,
    pub tokens: Tokens,
    /// Whether a finished line, one with a `stop_reason`, gave its usage. Until then the output may be a placeholder.
    pub counted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fast: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub us_only: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub web_searches: u64,
    /// Other models that it consulted, which are charged on top.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advisors: Vec<(String, Tokens)>,
    #[serde(skip_serializing_if = "ToolCalls::is_empty")]
    pub tools: ToolCalls,
    /// It said nothing, whatever it thought or called.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_silent: bool,
    /// Why the server says that it missed the cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_miss: Option<CacheMiss>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<Cloud>,
}

/// Who served a Claude model in place of Anthropic. The model's id need not show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cloud {
    Bedrock,
    Vertex,
}

/// The name of each tool that a request called, in the order of [`call_key`]. A bill goes through every request,
/// so the usual one, with one call and short names, allocates nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCalls(SmallVec<[(u64, SmolStr); 1]>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheMiss {
    ToolsChanged,
    SystemChanged,
    MessagesChanged,
    #[serde(other)]
    Other,
}

/// Tells one call from the others of its conversation. It is short, since history holds one for every call.
pub fn call_key(id: &str) -> u64 {
    crate::sys::stable_hash(id) & CALL_KEY_BITS
}

impl ToolCalls {
    pub fn insert(&mut self, key: u64, tool: SmolStr) {
        match self.0.binary_search_by_key(&key, |(known, _)| *known) {
            Ok(at) => self.0[at].1 = tool,
            Err(at) => self.0.insert(at, (key, tool)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &str)> {
        self.0.iter().map(|(key, tool)| (*key, tool.as_str()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, tool)| tool.as_str())
    }

    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut SmolStr> {
        self.0.iter_mut().map(|(_, tool)| tool)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(u64, SmolStr)> for ToolCalls {
    fn from_iter<I: IntoIterator<Item = (u64, SmolStr)>>(all: I) -> Self {
        let mut calls = Self::default();
        for (key, tool) in all {
            // Earlier releases stored the whole hash. A call that is read again must get the same key, or it
            // counts twice.
            calls.insert(key & CALL_KEY_BITS, tool);
        }
        calls
    }
}

impl Serialize for ToolCalls {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for ToolCalls {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(BTreeMap::<u64, SmolStr>::deserialize(input)?.into_iter().collect())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u64; 5]", into = "[u64; 5]")]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
}

impl Request {
    /// False where its cost is a lower bound. `WebSearch` makes a request that no transcript holds.
    pub fn is_fully_known(&self) -> bool {
        self.counted && !self.tools.names().any(|tool| tool == WEB_SEARCH)
    }

    /// Adds one line of a response to the requests known so far.
    pub fn merge_into(self, requests: &mut BTreeMap<u64, Self>, key: u64) {
        if let Some(known) = requests.get_mut(&key) {
            known.merge(self);
        } else {
            requests.insert(key, self);
        }
    }

    /// Every line of a response repeats its usage. An early line holds a placeholder, or behind a proxy an estimate
    /// that may be far too high, so the finished lines decide wherever there is one.
    pub fn merge(&mut self, other: Self) {
        self.ts = self.ts.min(other.ts);
        if self.counted == other.counted {
            self.tokens = self.tokens.combine(other.tokens, u64::max);
        } else if other.counted {
            self.tokens = other.tokens;
        }
        self.counted |= other.counted;
        self.fast |= other.fast;
        self.us_only |= other.us_only;
        self.web_searches = self.web_searches.max(other.web_searches);
        if other.advisors.len() >= self.advisors.len() {
            self.advisors = other.advisors;
        }
        for (key, tool) in other.tools.0 {
            self.tools.insert(key, tool);
        }
        self.is_silent &= other.is_silent;
        self.cache_miss = self.cache_miss.or(other.cache_miss);
        self.cloud = self.cloud.or(other.cloud);
        if other.model > self.model {
            self.model = other.model;
        }
    }
}

impl Tokens {
    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        let (own, other): ([u64; 5], [u64; 5]) = (self.into(), other.into());
        std::array::from_fn(|at| by(own[at], other[at])).into()
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// Of most of what it wrote to the cache.
    pub fn is_kept_for_an_hour(&self) -> bool {
        self.cache_write_1h > self.cache_write / 2
    }

    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, tokens| sum.combine(tokens, u64::saturating_add))
    }
}

impl From<[u64; 5]> for Tokens {
    fn from([input, output, cache_read, cache_write, cache_write_1h]: [u64; 5]) -> Self {
        Self { input, output, cache_read, cache_write, cache_write_1h }
    }
}

impl From<Tokens> for [u64; 5] {
    fn from(tokens: Tokens) -> Self {
        [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, tokens.cache_write_1h]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_an_earlier_release_stored_counts_once_when_it_is_read_again() {
        let stored = format!(r#"{{"tools": {{"{}": "Read"}}}}"#, crate::sys::stable_hash("toolu_1"));
        let mut request: Request = serde_json::from_str(&stored).unwrap();
        request.merge(Request {
            tools: [(call_key("toolu_1"), "Read".into())].into_iter().collect(),
            ..Request::default()
        });
        assert_eq!(request.tools.len(), 1);
    }
}
