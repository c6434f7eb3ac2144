//! The database's account of what each ledger holds.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::{Store, json_column, open};
use crate::sys::files::Stamp;

/// A run or use that is still going on has no line yet.
const SETTLED: &str = "status != 'running'";

#[derive(Clone, Copy, PartialEq)]
pub enum Ledger {
    Runs,
    Uses,
}

impl Ledger {
    pub const ALL: [Self; 2] = [Self::Runs, Self::Uses];

    fn table(self) -> &'static str {
        if self == Self::Runs { "invocations" } else { "uses" }
    }

    fn key(self, what: &str) -> String {
        format!("{}_{what}", if self == Self::Runs { "ledger" } else { "uses" })
    }
}

fn stamp_text(stamp: Option<Stamp>) -> Option<String> {
    stamp.map(|stamp| format!("{} {}", stamp.size, stamp.modified_ns))
}

impl Store {
    pub fn is_unchanged(&self, ledger: Ledger, stamp: Option<Stamp>) -> Result<bool> {
        Ok(self.remembered(&ledger.key("stamp"))? == stamp_text(stamp))
    }

    /// Stale means that the file holds a line that has since changed.
    pub fn is_stale(&self, ledger: Ledger) -> Result<bool> {
        Ok(self.remembered(&ledger.key("is_stale"))? == Some(true))
    }

    pub fn set_stale(&self, ledger: Ledger, is_stale: bool) -> Result<()> {
        self.remember(&ledger.key("is_stale"), is_stale)
    }

    /// Damaged means that the file has lines that cannot be read.
    pub fn is_damaged(&self, ledger: Ledger) -> Result<bool> {
        Ok(self.remembered(&ledger.key("is_damaged"))? == Some(true))
    }

    /// Notes that the file has been read whole, and is to be written anew.
    pub fn mark_read(&self, ledger: Ledger, stamp: Option<Stamp>, is_damaged: bool) -> Result<()> {
        if is_damaged {
            self.remember(&ledger.key("is_damaged"), true)?;
        }
        self.set_stale(ledger, true)?;
        self.remember(&ledger.key("stamp"), stamp_text(stamp))
    }

    pub fn mark_appended(&self, ledger: Ledger, stamp: Option<Stamp>) -> Result<()> {
        let added = self.execute(
            &format!("UPDATE {} SET written = 1 WHERE NOT written AND {SETTLED}", ledger.table()),
            (),
        )?;
        self.remember(&ledger.key("lines"), self.lines_written(ledger)? + added as u64)?;
        self.remember(&ledger.key("stamp"), stamp_text(stamp))
    }

    pub fn mark_rewritten(&self, ledger: Ledger, stamp: Option<Stamp>, lines: u64) -> Result<()> {
        self.execute(
            &format!("UPDATE {} SET written = NOT written WHERE written != ({SETTLED})", ledger.table()),
            (),
        )?;
        self.set_stale(ledger, false)?;
        self.remember(&ledger.key("is_damaged"), false)?;
        self.remember(&ledger.key("lines"), lines)?;
        self.remember(&ledger.key("stamp"), stamp_text(stamp))
    }

    pub fn mark_all_unwritten(&self, ledger: Ledger) -> Result<()> {
        self.execute(&format!("UPDATE {} SET written = 0 WHERE written", ledger.table()), ())?;
        Ok(())
    }

    pub fn delete_written(&self, ledger: Ledger) -> Result<()> {
        self.execute(&format!("DELETE FROM {} WHERE written", ledger.table()), ())?;
        Ok(())
    }

    /// How many lines the file had when it was last written.
    pub fn lines_written(&self, ledger: Ledger) -> Result<u64> {
        Ok(self.remembered(&ledger.key("lines"))?.unwrap_or(0))
    }

    pub fn count_written(&self, ledger: Ledger) -> Result<u64> {
        // SQLite counts a whole table, or a partial index, without reading rows.
        let sql = format!(
            "SELECT (SELECT count(*) FROM {0}) - (SELECT count(*) FROM {0} WHERE NOT written)",
            ledger.table()
        );
        Ok(self.select_one(ledger.table(), &sql, (), |row| row.get(0))?.unwrap_or(0))
    }

    pub fn has_unwritten(&self, ledger: Ledger) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {} WHERE NOT written AND {SETTLED}", ledger.table());
        Ok(self.select_one(ledger.table(), &sql, (), |_| Ok(()))?.is_some())
    }

    pub fn unwritten_ids(&self, ledger: Ledger) -> Result<Vec<String>> {
        let id = if ledger == Ledger::Runs { "tool_use_id" } else { "id" };
        let sql = format!("SELECT {id} FROM {} WHERE NOT written AND {SETTLED}", ledger.table());
        self.select(ledger.table(), &sql, (), |row| row.get(0))
    }

    /// Returns how many lines that was.
    pub fn write_lines(&self, ledger: Ledger, only_unwritten: bool, out: &mut dyn Write) -> Result<u64> {
        let unwritten = if only_unwritten { "NOT written AND" } else { "" };
        let order = if ledger == Ledger::Runs { "session_id, tool_use_id" } else { "id" };
        let sql =
            format!("SELECT line FROM {} WHERE {unwritten} {SETTLED} ORDER BY ts, {order}", ledger.table());
        let mut lines = 0;
        self.each_row(ledger.table(), &sql, (), |row| {
            // A database can be damaged in ways that SQLite cannot see, and must not spoil its only backup.
            json_column::<serde::de::IgnoredAny>(row, 0)?;
            out.write_all(row.get_ref(0)?.as_bytes()?)?;
            lines += 1;
            Ok(out.write_all(b"\n")?)
        })?;
        Ok(lines)
    }

    /// A damaged index can hide or double rows without an error.
    pub fn verify(&self, ledger: Ledger) -> Result<()> {
        Ok(open::verify(&self.db, &format!("integrity_check({})", ledger.table()))?)
    }

    /// Whether something other than agentctl has changed a ledger's table.
    pub fn was_edited(&self) -> Result<bool> {
        Ok(self.remembered("edited")? == Some(true))
    }

    pub fn clear_edited(&self) -> Result<()> {
        self.remember("edited", false)
    }

    pub fn imported_origins(&self) -> Result<BTreeSet<String>> {
        let sql =
            "SELECT origin FROM invocations WHERE imported UNION SELECT origin FROM uses WHERE imported";
        self.select("invocations", sql, (), |row| row.get(0))
    }

    pub fn delete_imported(&self, ledger: Ledger, origin: &str) -> Result<usize> {
        let removed =
            self.execute(&format!("DELETE FROM {} WHERE imported AND origin = ?", ledger.table()), [origin])?;
        if removed > 0 {
            self.set_stale(ledger, true)?;
        }
        Ok(removed)
    }
}
