//! What history knows about agents besides their runs. It outlives the transcripts.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Store;
use crate::inventory::FirstSeen;
use crate::sys::clock::Millis;

/// Sessions that began before this time prove no disuse, since others may have expired unread. A key of settings.
pub const UNREAD_UNTIL: &str = "unread_until";

/// A session in which the model answered, or which listed something to it.
pub struct AnsweredSession {
    pub id: String,
    /// False where its transcript was gone before uses of other kinds than agents were recorded.
    pub is_read_for_uses: bool,
    /// Some of its lines were skipped, and any of those might have been a use.
    pub is_damaged: bool,
    /// It ran under another Claude folder, which has settings of its own.
    pub is_of_other_profile: bool,
    pub began: Millis,
    pub newest: Millis,
    pub cwd: Option<String>,
    pub project: Option<String>,
    /// Whether the model answered in it.
    pub is_answered: bool,
}

impl Store {
    /// The agents of transcripts that no call accounts for.
    pub fn unclaimed_agents(&self) -> Result<Vec<String>> {
        self.select("sightings", "SELECT agent FROM sightings WHERE unclaimed", (), |row| row.get(0))
    }

    pub fn newest_record(&self) -> Result<Option<Millis>> {
        Ok(self.select_one("sessions", "SELECT max(newest) FROM sessions", (), |row| row.get(0))?.flatten())
    }

    /// The version of Claude Code that ran the newest session.
    pub fn last_client(&self) -> Result<Option<String>> {
        let sql = "SELECT version FROM sessions WHERE version IS NOT NULL ORDER BY newest DESC LIMIT 1";
        self.select_one("sessions", sql, (), |row| row.get(0))
    }

    /// Transcripts of some size in which no record had a time: likely a format that we cannot read.
    pub fn files_not_understood(&self) -> Result<Vec<String>> {
        let sql = "SELECT path FROM cursors JOIN sessions ON id = session WHERE newest IS NULL AND size > 50000 AND lines > 50";
        self.select("cursors", sql, (), |row| row.get(0))
    }

    pub fn files_with_skips(&self) -> Result<u64> {
        Ok(self
            .select_one("cursors", "SELECT count(*) FROM cursors WHERE skipped > 0", (), |row| row.get(0))?
            .unwrap_or(0))
    }

    /// The folders that sessions were started in, and their projects. Runs and uses that were restored from the
    /// ledgers know of sessions that history has lost.
    pub fn working_folders(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT DISTINCT cwd, project FROM sessions
                   UNION SELECT cwd, project FROM invocations WHERE holder IS NULL AND NOT imported
                   UNION SELECT line ->> 'cwd', line ->> 'project' FROM uses WHERE holder IS NULL AND NOT imported";
        let pairs: Vec<[Option<String>; 2]> =
            self.select("sessions", sql, (), |row| Ok([row.get(0)?, row.get(1)?]))?;
        Ok(pairs.into_iter().flatten().flatten().collect())
    }

    /// The oldest first. `transcripts` is this profile's `projects` folder.
    pub fn sessions_with_answers(&self, transcripts: &str, now: Millis) -> Result<Vec<AnsweredSession>> {
        let sql = "SELECT began, min(newest, ?2), cwd, project, answered, id, read_for_uses, damaged,
                       id IN (SELECT session FROM cursors WHERE session IS NOT NULL AND substr(path, 1, length(?1)) != ?1)
                   FROM sessions WHERE (answered OR id IN (SELECT session FROM offers)) AND began <= ?2 ORDER BY began, id DESC";
        self.select("sessions", sql, (transcripts, now), |row| {
            let (
                began,
                newest,
                cwd,
                project,
                is_answered,
                id,
                is_read_for_uses,
                is_damaged,
                is_of_other_profile,
            ) = row.try_into()?;
            Ok(AnsweredSession {
                id,
                is_read_for_uses,
                is_damaged,
                is_of_other_profile,
                began,
                newest,
                cwd,
                project,
                is_answered,
            })
        })
    }

    pub fn first_seen(&self) -> Result<FirstSeen> {
        let sql = "SELECT path, name, first_seen FROM agent_files";
        self.select("agent_files", sql, (), |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))
    }

    pub fn set_first_seen(&self, files: &[((String, String), Millis)]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.in_transaction(|| {
            for ((path, name), time) in files {
                self.execute("REPLACE INTO agent_files VALUES (?, ?, ?)", (path, name, time))?;
            }
            Ok(())
        })
    }
}
