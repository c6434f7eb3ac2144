//! The cache of session summaries, which outlives the transcripts.

use std::collections::HashMap;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{Store, json_column};
use crate::sys::clock::Millis;

/// What a summary was made from.
#[derive(Clone)]
pub struct SummaryKey {
    pub harness: &'static str,
    pub session: String,
    /// A hash of the files, the rules and the settings.
    pub inputs: i64,
    /// A summary is not made again just because agent files have been deleted.
    pub bytes: u64,
}

impl Store {
    pub fn has_summary(&self, key: &SummaryKey) -> Result<bool> {
        let sql = "SELECT 1 FROM summaries WHERE source = ? AND session = ? AND made_from = ? AND bytes >= ?";
        let values = (key.harness, &key.session, key.inputs, key.bytes);
        Ok(self.select_one("summaries", sql, values, |_| Ok(()))?.is_some())
    }

    pub fn save_summary(&self, key: &SummaryKey, json: &str, ended: Option<Millis>) -> Result<()> {
        let values = (key.harness, &key.session, key.inputs, key.bytes, ended, json);
        self.execute("REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// The sessions that were active at or after `from`, by id. `None` stands for a summary
    /// that cannot be decoded, such as one with a newer agentctl's rules.
    pub fn summaries<T: DeserializeOwned>(
        &self,
        harness: &str,
        from: Millis,
    ) -> Result<HashMap<String, Option<T>>> {
        let sql = "SELECT session, json FROM summaries WHERE source = ? AND coalesce(newest, 0) >= ?";
        self.select("summaries", sql, (harness, from), |row| Ok((row.get(0)?, json_column(row, 1).ok())))
    }
}
