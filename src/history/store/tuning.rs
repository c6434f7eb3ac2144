//! What `tune` asks about the sessions that an edit would apply to.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::Store;
use crate::sys::clock::Millis;

impl Store {
    /// The versions of Claude Code that ran the sessions which were alive during `time`.
    pub fn client_versions(&self, time: RangeInclusive<Millis>) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT version FROM sessions WHERE version IS NOT NULL AND newest >= ? AND began <= ?";
        self.select("sessions", sql, time.into_inner(), |row| row.get(0))
    }

    /// The folder that each session started in, by the session's id, for those that were alive since then.
    pub fn start_folders(&self, since: Millis) -> Result<HashMap<String, String>> {
        let sql = "SELECT id, cwd FROM sessions WHERE cwd IS NOT NULL AND newest >= ?";
        self.select("sessions", sql, [since], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The agents that have been a session's own. Such a run has its session's id in place of a call's, and is
    /// all that is left of the session once history has been restored from the ledger.
    pub fn session_agents(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT agent FROM sightings WHERE NOT unclaimed
                   UNION SELECT agent FROM invocations WHERE tool_use_id = session_id AND NOT imported";
        self.select("sightings", sql, (), |row| row.get(0))
    }
}
