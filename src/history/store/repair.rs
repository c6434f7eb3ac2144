//! Rows that cannot be decoded, and tables that have gone, in a database that SQLite finds sound.
//!
//! Such a database is never set aside, since it alone holds the bill. Most bad rows are passed over. Those
//! that the ledgers or the transcripts can give again are removed, and the command starts afresh.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;
use rusqlite::{Error, Row};

use super::runs::{RunRow, STATS_COLUMNS, read_stats};
use super::sessions::{HEAD_COLUMNS, read_head};
use super::uses::UseRow;
use super::{Store, json_column};
use crate::transcripts::claude::facts::Facts;

/// Passing over a row of these would lose a run or a use.
const REBUILT_TABLES: [&str; 4] = ["invocations", "uses", "facts", "sessions"];

#[derive(Debug)]
pub struct BadRow(String);

impl std::fmt::Display for BadRow {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "a row of the table `{}` in history.db cannot be decoded", self.0)
    }
}

impl std::error::Error for BadRow {}

/// Whether [`Store::repair`] can mend what caused this error.
pub fn is_repairable(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause.is::<BadRow>() || cause.is::<Error>() && cause.to_string().contains("no such table")
    })
}

impl Store {
    /// For an error from reading one row of a query. Notes the row as passed over, or else fails.
    pub(super) fn pass_over(&self, table: &str, error: anyhow::Error) -> Result<()> {
        let is_undecodable = matches!(
            error.downcast_ref(),
            Some(
                Error::FromSqlConversionFailure(..)
                    | Error::InvalidColumnType(..)
                    | Error::IntegralValueOutOfRange(..)
                    | Error::Utf8Error(..)
            )
        );
        if !is_undecodable {
            return Err(error);
        }
        if REBUILT_TABLES.contains(&table) && !self.is_read_only {
            return Err(BadRow(table.into()).into());
        }
        note_bad_row(table);
        Ok(())
    }

    pub fn repair(&self) -> Result<()> {
        let repair =
            rusqlite::Transaction::new_unchecked(&self.db, rusqlite::TransactionBehavior::Immediate)?;
        let mut has_lost_rows = self.create_missing_tables()?;
        let sql = format!("SELECT {STATS_COLUMNS}, rowid FROM invocations");
        let mut runs: Vec<i64> =
            self.keys_of_bad_rows("invocations", &sql, |row| read_stats(row).map(drop))?;
        let sql = "SELECT line, holder, written, rowid FROM invocations";
        runs.extend(self.keys_of_bad_rows::<i64>("invocations", sql, |row| RunRow::read(row).map(drop))?);
        for run in runs {
            self.execute("DELETE FROM invocations WHERE rowid = ?", [run])?;
        }
        let sql = "SELECT line, holder, agent, written, rowid FROM uses";
        for row in self.keys_of_bad_rows::<i64>("uses", sql, |row| UseRow::read(row).map(drop))? {
            has_lost_rows |= self.execute("DELETE FROM uses WHERE rowid = ? AND NOT written", [row])? > 0;
            self.execute("DELETE FROM uses WHERE rowid = ?", [row])?;
        }
        let sql = "SELECT json, session, rowid FROM facts";
        for row in self.keys_of_bad_rows::<i64>("facts", sql, |row| json_column::<Facts>(row, 0).map(drop))? {
            let session = self.select_one(
                "facts",
                "DELETE FROM facts WHERE rowid = ? RETURNING session",
                [row],
                |row| row.get(0),
            )?;
            self.read_again(session)?;
        }
        let sql = format!("SELECT {HEAD_COLUMNS}, project, read_for_uses, damaged, id FROM sessions");
        let read = |row: &Row<'_>| {
            read_head(row)?;
            row.get::<_, Option<String>>("project")?;
            row.get::<_, bool>("read_for_uses")?;
            row.get::<_, bool>("damaged").map(drop)
        };
        for session in self.keys_of_bad_rows::<String>("sessions", &sql, read)? {
            self.execute("DELETE FROM sessions WHERE id = ?", [&session])?;
            self.read_again(Some(session))?;
        }
        if has_lost_rows {
            self.read_again(None)?;
        }
        self.forget_charges()?;
        // The next sync then reads the ledgers.
        self.remember("edited", true)?;
        Ok(repair.commit()?)
    }

    /// The last column of each row that `read` fails on.
    fn keys_of_bad_rows<K: rusqlite::types::FromSql>(
        &self,
        table: &str,
        sql: &str,
        read: impl Fn(&Row<'_>) -> rusqlite::Result<()>,
    ) -> Result<Vec<K>> {
        let mut keys = Vec::new();
        self.each_row(table, sql, (), |row| {
            if read(row).is_err() {
                keys.push(row.get(row.as_ref().column_count() - 1)?);
            }
            Ok(())
        })?;
        Ok(keys)
    }

    /// Has one session's transcripts read anew, or all. Where they are gone, its runs stay as the ledger has them.
    fn read_again(&self, session: Option<String>) -> Result<()> {
        self.execute("UPDATE invocations SET holder = NULL WHERE holder = coalesce(?, holder)", [&session])?;
        self.execute("UPDATE cursors SET parser = 0 WHERE session = coalesce(?, session)", [&session])?;
        Ok(())
    }

    fn create_missing_tables(&self) -> Result<bool> {
        const SCHEMA: &str =
            "SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY type != 'table'";
        let present: Vec<String> = self.select("sqlite_schema", SCHEMA, (), |row| row.get(0))?;
        let mut wanted: Vec<(String, String)> =
            Self::in_memory()?.select("sqlite_schema", SCHEMA, (), |row| row.try_into())?;
        wanted.retain(|(name, _)| !present.contains(name));
        for (_, sql) in &wanted {
            self.db.execute_batch(sql)?;
        }
        Ok(!wanted.is_empty())
    }
}

/// The tables in which this process has passed over a row, for it to report when it ends.
static PASSED_OVER: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn note_bad_row(table: &str) {
    PASSED_OVER.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).insert(table.into());
}

pub fn tables_with_bad_rows() -> Vec<String> {
    PASSED_OVER.lock().map(|tables| tables.iter().cloned().collect()).unwrap_or_default()
}
