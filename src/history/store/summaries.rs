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

/// Which summaries a caller wants.
#[derive(Clone, Copy, PartialEq)]
pub enum WantedSummaries {
    All,
    /// Only those with a warning or an error. Reading the others and working out their costs too is a fifth of the
    /// daily job's time, with a year of history.
    WithSeriousFindings,
}

/// SQLite uses the index `summaries_with_serious_findings` only for a condition that is written as the index's own.
const HAS_A_SERIOUS_FINDING: &str =
    "CASE WHEN json_valid(json) THEN json_extract(json, '$.findings[0].severity') != 'info' ELSE TRUE END";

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
        wanted: WantedSummaries,
    ) -> Result<HashMap<String, Option<T>>> {
        let is_wanted = if wanted == WantedSummaries::All { "TRUE" } else { HAS_A_SERIOUS_FINDING };
        let sql = format!(
            "SELECT session, json FROM summaries WHERE source = ? AND coalesce(newest, 0) >= ? AND {is_wanted}"
        );
        self.select("summaries", &sql, (harness, from), |row| Ok((row.get(0)?, json_column(row, 1).ok())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_condition_for_serious_findings_is_that_of_its_index() {
        let sql = format!(
            "SELECT json FROM summaries INDEXED BY summaries_with_serious_findings WHERE {HAS_A_SERIOUS_FINDING}"
        );
        // SQLite refuses a query that cannot use the index that it names.
        assert!(Store::in_memory().unwrap().db.prepare(&sql).is_ok());
    }
}
