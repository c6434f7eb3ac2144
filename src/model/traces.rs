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
