//! `history.db`: SQL and nothing else, a file for each group of tables.

pub mod cursors;
pub mod evidence;
pub mod facts;
pub mod gitignore;
pub mod interruptions;
pub mod ledgers;
pub mod listings;
pub mod open;
pub mod packing;
pub mod repair;
pub mod requests;
pub mod rewrite;
pub mod runs;
pub mod schema;
pub mod searches;
pub mod sessions;
pub mod spend;
pub mod startup;
pub mod summaries;
mod tuning;
mod upgrade;
pub mod uses;

use std::fs::File;

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior};

use crate::model::Actor;
use crate::model::traces::Traces;
pub use open::{LockWait, damaged_name, is_corruption, set_aside};
pub use runs::Filter;

pub struct Store {
    db: Connection,
    /// Held while history is written. Readers go on without it, on a snapshot.
    lock: Option<File>,
    /// Nothing may be written: the folder refuses it, or a writer is at work and we do not wait.
    pub is_read_only: bool,
    /// Opening it created the database or moved it to today's format, which an older agentctl cannot open.
    pub is_upgraded: bool,
    /// The traces of an older database that cannot be written, and so could not be moved to their file.
    pub unmoved_traces: Traces,
    /// The file of a scratch copy, which goes when the store does.
    _copy: Option<tempfile::TempPath>,
}

impl Store {
    fn new(db: Connection, lock: Option<File>) -> Self {
        Self {
            db,
            is_read_only: lock.is_none(),
            is_upgraded: false,
            lock,
            unmoved_traces: Traces::default(),
            _copy: None,
        }
    }

    /// Lets hooks and other commands write again.
    pub fn unlock(&mut self) {
        // A new database is filled without WAL, in which a reader would hold up the next writer. If this
        // fails, the next to open the store does it.
        if self.lock.is_some() {
            drop(self.db.execute_batch(open::USE_WAL));
            // A reader sees most pages once, and using the same memory again is quicker than getting more.
            drop(self.db.execute_batch("PRAGMA cache_size = -1500"));
        }
        self.lock = None;
    }

    pub fn remembered<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.select_one(
            "settings",
            "SELECT value FROM settings WHERE key = ? AND value IS NOT NULL",
            [key],
            |row| row.get(0),
        )
    }

    pub fn remember(&self, key: &str, value: impl ToSql) -> Result<()> {
        let sql =
            "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value IS NOT ?2";
        self.execute(sql, (key, value))?;
        Ok(())
    }

    pub fn in_transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let was_edited = self.was_edited()?;
        let value = work()?;
        // Triggers note every change to a ledger's table, and our own are no edits.
        if !was_edited {
            self.clear_edited()?;
        }
        transaction.commit()?;
        Ok(value)
    }

    /// Many queries see one state of history, and take SQLite's lock only once.
    pub fn in_snapshot<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.execute_batch("SAVEPOINT reading")?;
        let done = work();
        let released = self.db.execute_batch("RELEASE reading");
        done.and_then(|value| Ok(released.map(|()| value)?))
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(values)?)
    }

    /// `table` is where the rows come from. It decides what happens to a row that cannot be decoded.
    fn select<T, C: FromIterator<T>>(
        &self,
        table: &str,
        sql: &str,
        values: impl Params,
        mut read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<C> {
        let mut all = Vec::new();
        self.each_row(table, sql, values, |row| {
            all.push(read(row)?);
            Ok(())
        })?;
        Ok(all.into_iter().collect())
    }

    fn select_one<T>(
        &self,
        table: &str,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let found = self.db.prepare_cached(sql)?.query_row(values, read).optional();
        found.or_else(|error| self.pass_over(table, error.into()).map(|()| None))
    }

    /// For results too many to hold.
    fn each_row(
        &self,
        table: &str,
        sql: &str,
        values: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.db.prepare_cached(sql)?;
        let mut rows = query.query(values)?;
        while let Some(row) = rows.next()? {
            visit(row).or_else(|error| self.pass_over(table, error))?;
        }
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// Reads a column of JSON that agentctl wrote.
fn json_column<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

/// In a column, the session's own agent is the empty text.
impl ToSql for Actor {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.id().unwrap_or_default().to_sql(column)
    }
}

impl FromSql for Actor {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value.as_str()? {
            "" => Self::Main,
            id => Self::Agent(id.into()),
        })
    }
}
