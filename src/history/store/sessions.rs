//! Sessions: when and where they ran, and what is still to be done about each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Store, json_column};
use crate::history::join::{Session, UncountedUse};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::Span;

pub(super) const HEAD_COLUMNS: &str = "id, began, newest, cwd, checkout, answered, version, title, title_is_chosen, ended_at, counted_tokens, origins";

pub struct SessionRow {
    pub id: String,
    pub project: Option<String>,
    pub is_answered: bool,
    pub has_transcript: bool,
}

/// What could change a session's invocations without a new fact.
pub struct Waiting {
    /// Set while a run has no outcome.
    pub deadline: Option<Millis>,
    pub is_expired: bool,
    /// Whether any new record may change its runs, even one that adds no fact. That is so among relatives, whose
    /// times decide which is the original, and under `claude --agent`, where the session is itself a run.
    pub is_watched: bool,
}

impl Store {
    /// Sessions whose id starts with `prefix` and that were alive during `time`, the newest last.
    pub fn sessions(&self, prefix: &str, time: RangeInclusive<Millis>) -> Result<Vec<SessionRow>> {
        let sql = "SELECT id, project, answered,
                       EXISTS (SELECT 1 FROM cursors WHERE session = id AND substr(path, -length(id) - 6) = id || '.jsonl')
                   FROM sessions WHERE substr(id, 1, length(?1)) = ?1 AND newest >= ?2 AND coalesce(began, newest) <= ?3 ORDER BY newest, id";
        self.select("sessions", sql, (prefix, time.start(), time.end()), |row| {
            let (id, project, is_answered, has_transcript) = row.try_into()?;
            Ok(SessionRow { id, project, is_answered, has_transcript })
        })
    }

    /// A session without its facts.
    pub fn session_head(&self, id: &str) -> Result<Option<Session>> {
        self.select_one(
            "sessions",
            &format!("SELECT {HEAD_COLUMNS} FROM sessions WHERE id = ?"),
            [id],
            read_head,
        )
    }

    /// A session in which any new record may change an invocation is marked as changed.
    pub fn save_span(&self, id: &str, span: &Span, is_read_whole: bool) -> Result<()> {
        let sql = "INSERT INTO sessions (id, began, newest, answered, cwd, checkout, version, title, title_is_chosen, read_for_uses, counted_tokens, origins, placed, revision)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 1, random()) ON CONFLICT DO UPDATE
                   SET began = ?2, newest = ?3, answered = ?4, cwd = ?5, checkout = ?6, version = ?7, title = ?8,
                       title_is_chosen = ?9, read_for_uses = read_for_uses OR ?10, counted_tokens = ?11, origins = ?12,
                       changed = changed OR watched OR deadline IS NOT NULL, revision = random()";
        let Span { began, newest, answered, cwd, checkout, version, title, title_is_chosen, .. } = span;
        let values = (
            id,
            began,
            newest,
            answered,
            cwd,
            checkout,
            version,
            title,
            title_is_chosen,
            is_read_whole,
            span.counted_tokens.min(i64::MAX as u64),
            serde_json::to_string(&span.origins)?,
        );
        self.execute(sql, values)?;
        Ok(())
    }

    pub fn project_of(&self, id: &str) -> Result<Option<String>> {
        Ok(self
            .select_one("sessions", "SELECT project FROM sessions WHERE id = ?", [id], |row| row.get(0))?
            .flatten())
    }

    /// `is_final` is false where the project's folder could not be looked at.
    pub fn set_project(&self, id: &str, project: Option<&str>, is_final: bool) -> Result<()> {
        self.execute("UPDATE sessions SET project = ?, placed = ? WHERE id = ?", (project, is_final, id))?;
        Ok(())
    }

    pub fn unplaced_sessions(&self) -> Result<Vec<String>> {
        self.select("sessions", "SELECT id FROM sessions WHERE NOT placed", (), |row| row.get(0))
    }

    /// The sessions that have a run with no outcome, and are not known to have ended.
    pub fn sessions_with_open_runs(&self) -> Result<Vec<String>> {
        let sql =
            "SELECT id FROM sessions WHERE deadline IS NOT NULL AND (ended_at IS NULL OR newest > ended_at)";
        self.select("sessions", sql, (), |row| row.get(0))
    }

    pub fn end_session(&self, id: &str) -> Result<()> {
        self.execute(
            "UPDATE sessions SET ended_at = newest, changed = changed OR deadline IS NOT NULL WHERE id = ?",
            [id],
        )?;
        Ok(())
    }

    pub fn mark_changed(&self, id: &str) -> Result<()> {
        self.execute("UPDATE sessions SET changed = 1 WHERE id = ? AND NOT changed", [id])?;
        Ok(())
    }

    pub fn mark_damaged(&self, id: &str) -> Result<()> {
        self.execute("UPDATE sessions SET damaged = 1 WHERE id = ?", [id])?;
        Ok(())
    }

    pub fn mark_all_changed(&self) -> Result<()> {
        self.execute("UPDATE sessions SET changed = 1 WHERE id IN (SELECT session FROM facts)", ())?;
        Ok(())
    }

    /// Marks the sessions whose open runs have come to be over, or ceased to be.
    pub fn mark_expired(&self, now: Millis) -> Result<()> {
        self.execute(
            "UPDATE sessions SET changed = 1 WHERE deadline IS NOT NULL AND (? > deadline) != expired",
            [now],
        )?;
        Ok(())
    }

    pub fn is_changed(&self, id: &str) -> Result<bool> {
        Ok(self
            .select_one("sessions", "SELECT changed FROM sessions WHERE id = ?", [id], |row| row.get(0))?
            == Some(true))
    }

    pub fn changed_sessions(&self) -> Result<BTreeSet<String>> {
        self.select("sessions", "SELECT id FROM sessions WHERE changed", (), |row| row.get(0))
    }

    /// Replaces what the last join said of a session besides its invocations.
    pub fn mark_joined(&self, id: &str, waiting: &Waiting, uncounted: &[UncountedUse]) -> Result<()> {
        let sql = "UPDATE sessions SET changed = 0, deadline = ?, expired = ?, watched = ?, revision = random() WHERE id = ?";
        self.execute(sql, (waiting.deadline, waiting.is_expired, waiting.is_watched, id))?;
        self.execute("DELETE FROM sightings WHERE session = ?", [id])?;
        for seen in uncounted.iter().filter(|seen| seen.session == id) {
            self.execute(
                "REPLACE INTO sightings VALUES (?, ?, ?, ?)",
                (id, &seen.agent, seen.ts, seen.is_unclaimed),
            )?;
        }
        Ok(())
    }
}

/// Reads [`HEAD_COLUMNS`].
pub(super) fn read_head(row: &rusqlite::Row<'_>) -> rusqlite::Result<Session> {
    let span = Span {
        began: row.get(1)?,
        newest: row.get(2)?,
        cwd: row.get(3)?,
        checkout: row.get(4)?,
        answered: row.get(5)?,
        version: row.get(6)?,
        title: row.get(7)?,
        title_is_chosen: row.get(8)?,
        counted_tokens: row.get(10)?,
        origins: json_column(row, 11)?,
        roots: BTreeSet::new(),
    };
    Ok(Session { id: row.get(0)?, span, ended_at: row.get(9)?, transcripts: BTreeMap::new() })
}
