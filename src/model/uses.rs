//! One use of a skill, command or MCP server, as written in its ledger. The fields are a stable interface.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::invocation::{LineSource, SCHEMA, Status};
use super::{Cause, Kind};
use crate::sys::clock::{self, Millis};
use crate::sys::stable_hash;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    #[serde(default)]
    pub schema: u32,
    #[serde(with = "clock::as_iso")]
    pub ts: Millis,
    pub session_id: String,
    pub kind: Kind,
    pub name: String,
    pub how: How,
    pub status: Status,
    /// `name@marketplace`.
    pub plugin: Option<String>,
    pub project: Option<String>,
    pub origin: Option<String>,
    /// The same in every copy of the session.
    #[serde(default)]
    pub id: String,
    /// Where the session was started.
    pub cwd: Option<String>,
    /// An MCP tool's whole name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default)]
    pub source: LineSource,
    /// Fields that this version does not know.
    #[serde(flatten)]
    pub extra: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum How {
    Tool,
    Typed,
    Preload,
    Read,
    Resource,
    Prompt,
}

impl Use {
    /// A refusal is recorded, but does not count as a use. Anything that may have run does.
    pub fn counts(&self) -> bool {
        self.status != Status::Denied
    }

    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("string keys")
    }

    /// Reads a line that another machine or a user may have written.
    pub fn from_outside(fields: serde_json::Map<String, Value>) -> serde_json::Result<Self> {
        let mut line = Self::deserialize(fields)?;
        if line.schema > SCHEMA {
            return Err(Error::custom("its `schema` is newer than this agentctl reads"));
        }
        line.schema = SCHEMA;
        if line.id.is_empty() {
            let whole = format!("{} {} {} {}", line.session_id, line.ts, line.name, line.how.into_str());
            line.id = format!("use-{:016x}", stable_hash(whole));
        }
        if line.status == Status::Running {
            line.status = Status::Unfinished;
        }
        Ok(line)
    }
}
