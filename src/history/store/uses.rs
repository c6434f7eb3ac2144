//! The table of uses of skills, commands and MCP servers.

use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::Row;

use super::ledgers::Ledger;
use super::{Store, json_column};
use crate::model::Actor;
use crate::model::invocation::LineSource;
use crate::model::uses::Use;
use crate::sys::clock::Millis;

const ROWS: &str = "SELECT line, holder, agent, written FROM uses";

#[derive(Clone, PartialEq)]
pub struct UseRow {
    pub line: Use,
    /// The session and agent whose transcript gives it. `None` for a line from a ledger.
    pub source_session: Option<(String, Actor)>,
    /// Whether the ledger has a line for it, current or not.
    pub written: bool,
}

impl UseRow {
    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let source_session = row.get::<_, Option<String>>(1)?.zip(row.get(2)?);
        Ok(Self { line: json_column(row, 0)?, source_session, written: row.get(3)? })
    }
}

impl Store {
    /// Visits uses in time order, refusals too.
    pub fn each_use(
        &self,
        time: RangeInclusive<Millis>,
        mut visit: impl FnMut(Use) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT line FROM uses WHERE ts BETWEEN ? AND ? ORDER BY ts, id";
        self.each_row("uses", sql, time.into_inner(), |row| visit(json_column(row, 0)?))
    }

    pub fn use_row(&self, id: &str) -> Result<Option<UseRow>> {
        self.select_one("uses", &format!("{ROWS} WHERE id = ?"), [id], UseRow::read)
    }

    pub fn uses_held_by(&self, session: &str) -> Result<Vec<UseRow>> {
        self.select("uses", &format!("{ROWS} WHERE holder = ?"), [session], UseRow::read)
    }

    /// Those that have waited for their result since before `time`.
    pub fn uses_running_since(&self, time: Millis) -> Result<Vec<UseRow>> {
        self.select(
            "uses",
            &format!("{ROWS} WHERE NOT written AND status = 'running' AND ts < ?"),
            [time],
            UseRow::read,
        )
    }

    /// Stores `row` in place of `before`, and says whether its line changed.
    pub fn put_use(&self, row: &UseRow, before: Option<&UseRow>) -> Result<bool> {
        if before == Some(row) {
            return Ok(false);
        }
        let has_changed = before.is_none_or(|before| before.line != row.line);
        if has_changed && before.is_some_and(|before| before.written) {
            self.set_stale(Ledger::Uses, true)?;
        }
        let line = &row.line;
        let (source_session, actor) = row.source_session.clone().unzip();
        let is_imported = line.source == LineSource::Import;
        let values = (
            &line.id,
            source_session,
            actor,
            row.written,
            line.ts,
            &line.origin,
            is_imported,
            line.status.into_str(),
            line.line(),
        );
        self.execute("REPLACE INTO uses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(has_changed)
    }

    pub fn delete_use(&self, row: &UseRow) -> Result<()> {
        if row.written {
            self.set_stale(Ledger::Uses, true)?;
        }
        self.execute("DELETE FROM uses WHERE id = ?", [&row.line.id])?;
        Ok(())
    }
}
