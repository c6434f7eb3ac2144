//! What history knows about agents besides their runs. It outlives the transcripts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Store, json_column};
use crate::inventory::FirstSeen;
use crate::model::{Id, Kind};
use crate::sys::clock::Millis;
use crate::sys::redact;

/// Something at work with no ledger line to show for it, or none for that place.
pub struct UncountedUse {
    pub id: Id,
    pub ts: Millis,
    pub cwd: Option<String>,
    pub project: Option<String>,
    pub is_unclaimed: bool,
}

/// A session in which the model answered, and so could have called an agent.
pub struct Exposure {
    pub id: String,
    /// False where its transcript was gone before uses of other kinds than agents were recorded.
    pub is_read_for_uses: bool,
    /// Some of its lines were skipped, and any of those might have been a use.
    pub is_damaged: bool,
    pub began: Millis,
    pub newest: Millis,
    pub cwd: Option<String>,
    pub project: Option<String>,
    /// A key of [`Exposures::listings`], where the transcript says what was on offer.
    pub listing: Option<i64>,
}

pub struct Exposures {
    pub sessions: Vec<Exposure>,
    pub listings: BTreeMap<i64, BTreeSet<String>>,
}

impl Store {
    pub fn uncounted_uses(&self, now: Millis) -> Result<Vec<UncountedUse>> {
        let sql = "SELECT 'agent', agent, ts, cwd, project, unclaimed FROM sightings
                   LEFT JOIN sessions ON id = session WHERE ts <= ?1
                   UNION ALL SELECT kind, name, ts, nullif(cwd, ''), NULL, 0 FROM stray_uses WHERE ts <= ?1";
        self.select(sql, [now], |row| {
            let (kind, name, ts, cwd, project, is_unclaimed): (String, String, _, _, _, _) =
                row.try_into()?;
            let kind = Kind::ALL.into_iter().find(|known| known.into_str() == kind).unwrap_or(Kind::Agent);
            Ok(UncountedUse { id: Id::new(kind, name), ts, cwd, project, is_unclaimed })
        })
    }

    pub fn add_stray_use(&self, id: &Id, cwd: Option<&str>, ts: Millis) -> Result<()> {
        let sql =
            "INSERT INTO stray_uses VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET ts = ?4 WHERE ts < ?4";
        self.execute(sql, (id.kind.into_str(), redact::current().mask(&id.name), cwd.unwrap_or_default(), ts))
            .map(drop)
    }

    /// Transcripts of some size in which no record had a time: likely a format that we cannot read.
    pub fn files_not_understood(&self) -> Result<Vec<String>> {
        let sql = "SELECT path FROM cursors JOIN sessions ON id = session WHERE newest IS NULL AND size > 50000 AND lines > 50";
        self.select(sql, (), |row| row.get(0))
    }

    pub fn files_with_skips(&self) -> Result<u64> {
        Ok(self
            .select_one("SELECT count(*) FROM cursors WHERE skipped > 0", (), |row| row.get(0))?
            .unwrap_or(0))
    }

    /// The folders that sessions were started in, and their projects. Uses restored from their ledger
    /// know of sessions that history has lost.
    pub fn working_folders(&self) -> Result<BTreeSet<String>> {
        let sql = "SELECT cwd FROM sessions WHERE cwd IS NOT NULL UNION SELECT project FROM sessions WHERE project IS NOT NULL
                   UNION SELECT line ->> 'cwd' FROM uses WHERE holder IS NULL AND NOT imported AND line ->> 'cwd' IS NOT NULL
                   UNION SELECT cwd FROM stray_uses WHERE cwd != ''";
        self.select(sql, (), |row| row.get(0))
    }

    pub fn exposures(&self, now: Millis) -> Result<Exposures> {
        let sql =
            "SELECT began, min(newest, ?1), cwd, project, listing, id, read_for_uses, damaged FROM sessions
                   WHERE (answered OR listing IS NOT NULL) AND began <= ?1";
        let sessions = self.select(sql, [now], |row| {
            let (began, newest, cwd, project, listing, id, is_read_for_uses, is_damaged) = row.try_into()?;
            Ok(Exposure { id, is_read_for_uses, is_damaged, began, newest, cwd, project, listing })
        })?;
        let sql = "SELECT id, offers FROM listings WHERE id IN (SELECT listing FROM sessions)";
        Ok(Exposures {
            sessions,
            listings: self.select(sql, (), |row| Ok((row.get(0)?, json_column(row, 1)?)))?,
        })
    }

    pub fn first_seen(&self) -> Result<FirstSeen> {
        let sql = "SELECT path, name, first_seen FROM agent_files";
        self.select(sql, (), |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))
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
