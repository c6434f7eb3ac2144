//! The tables of `history.db`. Migrations are only ever added; `user_version` counts them.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use super::Store;
use crate::model::traces::Traces;
use crate::sys::fault::fault;

const MIGRATIONS: &[&str] = &[
    include_str!("schema/1.sql"),
    include_str!("schema/2.sql"),
    include_str!("schema/3.sql"),
    include_str!("schema/4.sql"),
];

impl Store {
    /// Brings the database to today's format. Older ones held some traces, which `keep_traces` is given before
    /// they are dropped.
    pub(super) fn migrate(
        &self,
        path: &Path,
        mut keep_traces: impl FnMut(Traces) -> Result<()>,
    ) -> Result<()> {
        let version = check_version(&self.db, path)?;
        for (at, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            let step = self.db.unchecked_transaction()?;
            step.execute_batch(migration)?;
            if at + 1 == 4 {
                keep_traces(self.upgrade_to_version_4()?)?;
            }
            step.pragma_update(None, "user_version", at + 1)?;
            step.commit()?;
        }
        Ok(())
    }
}

pub fn check_version(db: &Connection, path: &Path) -> Result<usize> {
    let version: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or_else(|| {
        let cause = format!(
            "{} is from a newer agentctl (format {version}; this one reads {})",
            path.display(),
            MIGRATIONS.len()
        );
        fault(cause, "upgrade agentctl; the database was not touched")
    })
}

pub fn is_current(version: usize) -> bool {
    version == MIGRATIONS.len()
}
