//! The moments at which a conversation was compacted, or refused by a usage limit.

use anyhow::Result;

use super::Store;
use crate::model::Actor;
use crate::model::limit::{Limit, LimitKind, LimitRefusal};
use crate::sys::clock::Millis;

impl Store {
    pub fn add_compaction(&self, session: &str, ts: Millis) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO compactions VALUES (?, ?)", (session, ts))?;
        Ok(())
    }

    /// Those of the session's agents too.
    pub fn compactions(&self, session: &str) -> Result<Vec<Millis>> {
        self.select("compactions", "SELECT ts FROM compactions WHERE session = ?", [session], |row| {
            row.get(0)
        })
    }

    pub fn add_limit_refusal(&self, session: &str, actor: &Actor, ts: Millis, limit: Limit) -> Result<()> {
        let values = (ts, session, actor, limit.kind.into_str(), limit.resets_at);
        self.execute("REPLACE INTO limit_refusals VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn limit_refusals(&self) -> Result<Vec<LimitRefusal>> {
        self.select(
            "limit_refusals",
            "SELECT ts, agent, kind, resets_at FROM limit_refusals ORDER BY ts",
            (),
            |row| {
                let (ts, actor, kind, resets_at): (_, _, String, _) = row.try_into()?;
                let kind = kind.parse().unwrap_or(LimitKind::Other);
                Ok(LimitRefusal { ts, actor, limit: Limit { kind, resets_at } })
            },
        )
    }
}
