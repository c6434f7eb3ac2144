//! Traces: signs that an item was used which are not in the ledgers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case")]
pub enum Trace {
    /// A use that is missing from the ledgers, or that they credit to another folder.
    Use(Id),
    /// A hook or a channel used this server, or a reply was attributed to this skill or server.
    Activity(Id),
    /// A tool was given this path.
    Path { path: String },
    /// The words of a command that works in a folder of items, in a way that we cannot follow, by [`hash_of_word`].
    Command { words: BTreeSet<u32> },
    /// A session was given this CLAUDE.md of a subfolder. It says nothing of use, but may name what is needed.
    Instructions { path: String },
    /// The words of a damaged line, by [`hash_of_word`].
    DamagedLine { words: BTreeSet<u32> },
}

/// The latest time of each trace in each working folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traces(pub BTreeMap<(Trace, Option<String>), Millis>);

impl Trace {
    pub fn agent_use(name: impl Into<String>) -> Self {
        Self::Use(Id::new(Kind::Agent, name))
    }
}

impl Traces {
    pub fn add(&mut self, trace: Trace, cwd: Option<String>, ts: Millis) {
        let latest = self.0.entry((trace, cwd)).or_insert(ts);
        *latest = ts.max(*latest);
    }

    pub fn one(trace: Trace, cwd: Option<String>, ts: Millis) -> Self {
        Self([((trace, cwd), ts)].into())
    }
}

pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').filter(|word| !word.is_empty())
}

/// Long enough to recognise a name by, and too short to get a secret back from.
pub fn hash_of_word(word: &str) -> u32 {
    (stable_hash(word.to_lowercase()) & 0xff_ffff) as u32
}

/// A part of a path as it is stored. What looks like a path may run on into a sentence, so only a plain file
/// name stays readable.
pub fn stored_name(part: &str) -> String {
    let is_plain =
        part.len() <= 64 && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-~$*?%{}:@".contains(c));
    if is_plain || part.starts_with('#') && part.len() == 7 {
        return part.into();
    }
    format!("#{:06x}", hash_of_word(&crate::sys::text::composed(part)))
}
