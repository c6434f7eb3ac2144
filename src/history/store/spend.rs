//! What the account of whole sessions asks of history.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json_column, repair};
use crate::history::copies::Age;
use crate::history::join::{Extent, Run};
use crate::model::invocation::Invocation;
use crate::sys::clock::Millis;

const BILLED_SESSIONS: &str = "SELECT id, project, coalesce(began, 0), coalesce(newest, 0), answered AND NOT read_for_uses,
    summarised_usd, summary_is_complete, origins, counted_tokens, answered, CAST(revision AS INTEGER) FROM sessions";

#[derive(Clone, Default)]
pub struct BilledSession {
    pub id: String,
    pub project: Option<String>,
    /// 0 where no record has a time.
    pub began: Millis,
    pub newest: Millis,
    /// The model answered in it, but the transcript was gone before a session's own requests were recorded.
    pub lacks_requests: bool,
    /// For such a session, what its summary said that its main conversation cost, and whether that was all.
    pub summarised_usd: Option<f64>,
    pub summary_is_complete: bool,
    /// The sessions that it says it was copied from.
    pub origins: BTreeSet<String>,
    /// Claude Code's own count.
    pub counted_tokens: u64,
    pub is_answered: bool,
    /// It is another whenever its requests or runs may have changed.
    pub revision: i64,
}

/// A run with its extent. Its line is decoded later, on another thread.
pub struct StoredRun {
    pub tool_use_id: String,
    pub extent: Extent,
    /// `None` where the ledger has it under the name of a session that is gone.
    line: Option<String>,
}

impl BilledSession {
    pub fn age(&self) -> Age<'_> {
        let began = Some(self.began).filter(|began| *began != 0);
        Age { id: &self.id, began, newest: Some(self.newest), origins: &self.origins }
    }
}

fn read_billed_session(row: &rusqlite::Row<'_>) -> rusqlite::Result<BilledSession> {
    Ok(BilledSession {
        id: row.get(0)?,
        project: row.get(1)?,
        began: row.get(2)?,
        newest: row.get(3)?,
        lacks_requests: row.get(4)?,
        summarised_usd: row.get(5)?,
        summary_is_complete: row.get(6)?,
        origins: json_column(row, 7)?,
        counted_tokens: row.get(8)?,
        is_answered: row.get(9)?,
        revision: row.get(10)?,
    })
}

impl StoredRun {
    pub fn invocation(&self) -> Option<Invocation> {
        serde_json::from_str(self.line.as_ref()?).inspect_err(|_| repair::note_bad_row("extents")).ok()
    }
}

impl Store {
    /// The sessions that were active from `start` on.
    pub fn billed_sessions(&self, start: Millis) -> Result<Vec<BilledSession>> {
        self.select(
            "sessions",
            &format!("{BILLED_SESSIONS} WHERE coalesce(newest, 0) >= ?"),
            [start],
            read_billed_session,
        )
    }

    pub fn billed_session(&self, id: &str) -> Result<Option<BilledSession>> {
        self.select_one("sessions", &format!("{BILLED_SESSIONS} WHERE id = ?"), [id], read_billed_session)
    }

    /// The stored sums of the families that were active from `start` on. One that cannot be decoded is left out.
    pub fn charges<T: DeserializeOwned>(&self, made_with: i64, start: Millis) -> Result<Vec<T>> {
        let sql = "SELECT packed FROM charges WHERE made_with = ? AND newest >= ?";
        let all: Vec<Option<T>> = self.select("charges", sql, (made_with, start), |row| {
            Ok(row.get_ref(0)?.as_blob().ok().and_then(|bytes| postcard::from_bytes(bytes).ok()))
        })?;
        Ok(all.into_iter().flatten().collect())
    }

    pub fn save_charges(
        &self,
        family: &[&BilledSession],
        made_with: i64,
        charges: &impl Serialize,
    ) -> Result<()> {
        let Some((first, others)) = family.split_first() else { return Ok(()) };
        for session in others {
            self.execute("DELETE FROM charges WHERE session = ?", [&session.id])?;
        }
        let newest = family.iter().map(|session| session.newest).max();
        self.execute(
            "REPLACE INTO charges VALUES (?, ?, ?, ?)",
            (&first.id, made_with, newest, postcard::to_stdvec(charges)?),
        )?;
        Ok(())
    }

    pub fn forget_charges(&self) -> Result<usize> {
        self.execute("DELETE FROM charges", ())
    }

    /// Replaces what the last join said of a session's runs.
    pub fn save_extents<'a>(&self, source_session: &str, runs: impl Iterator<Item = &'a Run>) -> Result<()> {
        let sql = "SELECT tool_use_id, session_id, json FROM extents WHERE holder = ?";
        let mut old: HashMap<String, (String, String)> =
            self.select("extents", sql, [source_session], |row| {
                Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
            })?;
        for Run { invocation, extent, .. } in runs {
            let new = (invocation.session_id.clone(), serde_json::to_string(extent)?);
            if old.remove(&invocation.tool_use_id).as_ref() != Some(&new) {
                self.execute(
                    "REPLACE INTO extents VALUES (?, ?, ?, ?)",
                    (source_session, &invocation.tool_use_id, new.0, new.1),
                )?;
            }
        }
        for call in old.keys() {
            self.execute("DELETE FROM extents WHERE holder = ? AND tool_use_id = ?", (source_session, call))?;
        }
        Ok(())
    }

    pub fn extents(&self, source_session: &str) -> Result<Vec<StoredRun>> {
        let sql = "SELECT json, tool_use_id, line
                   FROM extents LEFT JOIN invocations USING (tool_use_id, session_id) WHERE extents.holder = ?";
        self.select("extents", sql, [source_session], |row| {
            Ok(StoredRun { extent: json_column(row, 0)?, tool_use_id: row.get(1)?, line: row.get(2)? })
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
        self.each_row("invocations", sql, time.into_inner(), |row| {
            visit(json_column(row, 0)?);
            Ok(())
        })
    }

    /// Visits every run, in the order that is quickest to read.
    pub fn each_run_unordered(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(Invocation),
    ) -> Result<()> {
        self.each_row(
            "invocations",
            "SELECT line FROM invocations WHERE ts BETWEEN ? AND ?",
            time.into_inner(),
            |row| {
                visit(json_column(row, 0)?);
                Ok(())
            },
        )
    }
}
