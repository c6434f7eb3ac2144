//! Changing text that is already stored, for when more of it has to be masked.

use anyhow::Result;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use super::packing::Encoded;
use super::runs::RunRow;
use super::uses::UseRow;
use super::{Store, open, packing};
use crate::model::Request;
use crate::model::invocation::Invocation;
use crate::model::uses::Use;

impl Store {
    /// Returns how many changed, as the others here do.
    pub fn rewrite_runs(&self, rewrite: impl Fn(&mut Invocation)) -> Result<usize> {
        let mut changed = Vec::new();
        self.each_row("invocations", "SELECT line, holder, written FROM invocations", (), |row| {
            let before = RunRow::read(row)?;
            let mut after = before.clone();
            rewrite(&mut after.invocation);
            changed.extend((after != before).then_some((after, before)));
            Ok(())
        })?;
        for (after, before) in &changed {
            self.put_run(after, Some(before))?;
        }
        Ok(changed.len())
    }

    pub fn rewrite_uses(&self, rewrite: impl Fn(&mut Use)) -> Result<usize> {
        let mut changed = Vec::new();
        self.each_row("uses", "SELECT line, holder, agent, written FROM uses", (), |row| {
            let before = UseRow::read(row)?;
            let mut after = before.clone();
            rewrite(&mut after.line);
            changed.extend((after != before).then_some((after, before)));
            Ok(())
        })?;
        for (after, before) in &changed {
            self.put_use(after, Some(before))?;
        }
        Ok(changed.len())
    }

    pub fn rewrite_requests(&self, rewrite: impl Fn(&mut Request)) -> Result<usize> {
        let mut changed: Vec<(i64, Vec<u8>)> = Vec::new();
        self.each_row("requests", "SELECT rowid, json FROM requests", (), |row| {
            let before = Encoded(row.get(1)?).decode(|key, request| (key, request)).unwrap_or_default();
            let mut after = before.clone();
            for (_, request) in &mut after {
                rewrite(request);
            }
            if after != before {
                changed
                    .push((row.get(0)?, packing::pack(after.iter().map(|(key, request)| (key, request)))?));
            }
            Ok(())
        })?;
        for (row, packed) in &changed {
            self.execute("UPDATE requests SET json = ? WHERE rowid = ?", (packed, row))?;
        }
        Ok(changed.len())
    }

    /// Passes every text of a column through `rewrite`.
    pub fn rewrite_column(
        &self,
        table: &str,
        column: &str,
        rewrite: impl Fn(&str) -> String + Send + 'static,
    ) -> Result<usize> {
        self.db.create_scalar_function("rewrite", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            Ok(match call.get_raw(0) {
                ValueRef::Text(bytes) => Some(rewrite(&String::from_utf8_lossy(bytes))),
                _ => None,
            })
        })?;
        let sql = format!(
            "UPDATE OR REPLACE {table} SET {column} = rewrite({column}) WHERE {column} != rewrite({column})"
        );
        Ok(self.db.execute(&sql, ())?)
    }

    /// What was overwritten stays in free pages and in the journal until they are written anew.
    pub fn erase_old_text(&self) -> Result<()> {
        self.db.execute_batch("VACUUM")?;
        // A reader that is paused can keep the journal from being emptied, and is not waited for.
        self.db.busy_timeout(std::time::Duration::from_secs(1))?;
        self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(self.db.busy_timeout(open::COMMANDS_WAIT)?)
    }
}
