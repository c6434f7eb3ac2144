//! Traces: signs that an item is in use which are in no ledger.
//!
//! A trace holds the item, the time, the working folder and the sort of place. It never holds the text in which
//! the item turned up, since that may be a password or a file's content.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use super::{Id, Kind};
use crate::sys::clock::Millis;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case")]
pub enum Trace {
    /// A use that is missing from the ledgers, or that they credit to another folder.
    Use(Id),
    /// One of the item's names turned up.
    Named(Id),
    /// A path to the item's file, or into its folder, turned up. A file can be read from anywhere, so this also
    /// counts for a definition that does not load in the working folder.
    File {
        #[serde(flatten)]
        id: Id,
        /// The folder that the item is defined in, where the path was complete enough to tell it from others of
        /// its name.
        folder: Option<String>,
    },
    /// A session was given this CLAUDE.md of a subfolder. It says nothing of use, but may name what is needed.
    Instructions { path: String },
}

/// The sort of place in a transcript where a name or a path turned up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Prompt,
    ToolInput,
    AttachedFile,
    DamagedLine,
    /// Any other record, with its type if that is known.
    Record(Option<String>),
}

/// The latest time at which a trace was left.
#[derive(Clone, Debug, PartialEq)]
pub struct LastSeen {
    pub ts: Millis,
    /// Only a name or a path has one.
    pub place: Option<Place>,
}

/// The latest of each trace in each working folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traces(pub BTreeMap<(Trace, Option<String>), LastSeen>);

impl Trace {
    pub fn agent_use(name: impl Into<String>) -> Self {
        Self::Use(Id::new(Kind::Agent, name))
    }
}

impl Traces {
    pub fn one(trace: Trace, cwd: Option<String>, ts: Millis) -> Self {
        let mut traces = Self::default();
        traces.add(trace, cwd, ts, None);
        traces
    }

    pub fn add(&mut self, trace: Trace, cwd: Option<String>, ts: Millis, place: Option<Place>) {
        match self.0.entry((trace, cwd)) {
            Entry::Vacant(free) => _ = free.insert(LastSeen { ts, place }),
            Entry::Occupied(mut known) if known.get().ts < ts => _ = known.insert(LastSeen { ts, place }),
            Entry::Occupied(_) => {}
        }
    }

    pub fn add_all(&mut self, others: Self) {
        for ((trace, cwd), seen) in others.0 {
            self.add(trace, cwd, seen.ts, seen.place);
        }
    }
}
