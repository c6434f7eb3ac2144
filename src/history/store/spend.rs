//! What the account of whole sessions asks of history.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Store;
use crate::sys::clock::Millis;

pub struct BilledSession {
    pub id: String,
    pub project: Option<String>,
    pub newest: Millis,
    /// False where the transcript was gone before a session's own requests were recorded.
    pub has_requests: bool,
}

impl Store {
    /// The sessions that the model answered in and that were alive during `time`, each before its copies.
    pub fn answered_sessions(&self, time: RangeInclusive<Millis>) -> Result<Vec<BilledSession>> {
        let sql = "SELECT id, project, newest, read_for_uses FROM sessions
                   WHERE answered AND newest >= ? AND began <= ? ORDER BY began, newest, id";
        self.select(sql, time.into_inner(), |row| {
            let (id, project, newest, has_requests) = row.try_into()?;
            Ok(BilledSession { id, project, newest, has_requests })
        })
    }

    /// How many sessions are known only by their runs, as imported ones are.
    pub fn count_unseen_sessions(&self, time: RangeInclusive<Millis>) -> Result<u64> {
        let sql = "SELECT count(DISTINCT session_id) FROM invocations WHERE ts BETWEEN ? AND ?
                   AND session_id NOT IN (SELECT id FROM sessions WHERE answered)";
        Ok(self.select_one(sql, time.into_inner(), |row| row.get(0))?.unwrap_or(0))
    }
}
