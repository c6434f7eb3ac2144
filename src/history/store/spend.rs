//! What the account of whole sessions asks of history.

use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::Store;
use super::json_column;
use crate::history::join::{Extent, Run};
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;

#[derive(Clone, Default)]
pub struct BilledSession {
    pub id: String,
    pub project: Option<String>,
    pub began: Millis,
    pub newest: Millis,
    /// The model answered in it, but the transcript was gone before a session's own requests were recorded.
    pub lacks_requests: bool,
    /// Claude Code's own count.
    pub counted_tokens: u64,
}

impl Store {
    /// Every session, each before its copies.
    pub fn billed_sessions(&self) -> Result<Vec<BilledSession>> {
        let sql = "SELECT id, project, coalesce(began, 0), coalesce(newest, 0), answered AND NOT read_for_uses, counted_tokens FROM sessions
                   ORDER BY began IS NULL, began, newest, id";
        self.select(sql, (), |row| {
            let (id, project, began, newest, lacks_requests, counted_tokens) = row.try_into()?;
            Ok(BilledSession { id, project, began, newest, lacks_requests, counted_tokens })
        })
    }

    /// Replaces what the last join said of a session's runs.
    pub fn save_extents<'a>(&self, holder: &str, runs: impl Iterator<Item = &'a Run>) -> Result<()> {
        let sql = "SELECT tool_use_id, session_id, json FROM extents WHERE holder = ?";
        let mut old: HashMap<String, (String, String)> =
            self.select(sql, [holder], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?;
        for Run { invocation, extent, .. } in runs {
            let new = (invocation.session_id.clone(), serde_json::to_string(extent)?);
            if old.remove(&invocation.tool_use_id).as_ref() != Some(&new) {
                self.execute(
                    "REPLACE INTO extents VALUES (?, ?, ?, ?)",
                    (holder, &invocation.tool_use_id, new.0, new.1),
                )?;
            }
        }
        for call in old.keys() {
            self.execute("DELETE FROM extents WHERE holder = ? AND tool_use_id = ?", (holder, call))?;
        }
        Ok(())
    }

    /// A run has no line where the ledger has it under the name of a session that is gone.
    pub fn extents(&self, holder: &str) -> Result<Vec<(Extent, Option<Invocation>)>> {
        let sql = "SELECT json, line FROM extents LEFT JOIN invocations USING (tool_use_id, session_id) WHERE extents.holder = ?";
        self.select(sql, [holder], |row| {
            let has_line = row.get_ref(1)?.as_str_or_null()?.is_some();
            Ok((json_column(row, 0)?, has_line.then(|| json_column(row, 1)).transpose()?))
        })
    }

    /// Visits the runs that only a ledger tells of.
    pub fn each_run_without_extent(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(Invocation),
    ) -> Result<()> {
        let sql = "SELECT line FROM invocations AS run WHERE ts BETWEEN ? AND ? AND NOT EXISTS
                   (SELECT 1 FROM extents WHERE tool_use_id = run.tool_use_id AND session_id = run.session_id)";
        self.each_row(sql, time.into_inner(), |row| {
            visit(json_column(row, 0)?);
            Ok(())
        })
    }

    /// The ids of the sessions in which the model answered.
    pub fn answered_sessions(&self) -> Result<HashSet<String>> {
        self.select("SELECT id FROM sessions WHERE answered", (), |row| row.get(0))
    }
}
