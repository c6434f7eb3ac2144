//! Each transcript's facts, and the links between sessions that share some.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Store, json_column};
use crate::history::join::Session;
use crate::model::Actor;
use crate::sys::stable_hash;
use crate::transcripts::claude::facts::Facts;

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        let Some(head) = self.session_head(id)? else { return Ok(None) };
        let sql = "SELECT agent, json FROM facts WHERE session = ?";
        let transcripts = self.select(sql, [id], |row| Ok((row.get(0)?, json_column(row, 1)?)))?;
        Ok(Some(Session { transcripts, ..head }))
    }

    pub fn facts(&self, id: &str, actor: &Actor) -> Result<Facts> {
        let sql = "SELECT json FROM facts WHERE session = ? AND agent = ?";
        Ok(self.select_one(sql, (id, actor), |row| json_column(row, 0))?.unwrap_or_default())
    }

    /// Says whether they differ from what was stored.
    pub fn save_facts(&self, id: &str, actor: &Actor, facts: &Facts) -> Result<bool> {
        let sql =
            "INSERT INTO facts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET json = ?3 WHERE json != ?3";
        Ok(self.execute(sql, (id, actor, serde_json::to_string(facts)?))? > 0)
    }

    pub fn add_links(&self, id: &str, keys: impl IntoIterator<Item = String>) -> Result<()> {
        for key in keys.into_iter().map(|key| stable_hash(key) as i64).collect::<BTreeSet<_>>() {
            self.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (key, id))?;
        }
        Ok(())
    }

    /// A session, with its copies and every session that shares an agent with one of them.
    pub fn relatives(&self, id: &str) -> Result<BTreeSet<String>> {
        let sql = "SELECT other.session FROM links AS own JOIN links AS other USING (key)
                   WHERE own.session = ?1 AND other.session != ?1";
        let mut all = BTreeSet::from([id.to_owned()]);
        let mut waiting = vec![id.to_owned()];
        while let Some(id) = waiting.pop() {
            let linked: Vec<String> = self.select(sql, [id], |row| row.get(0))?;
            waiting.extend(linked.into_iter().filter(|other| all.insert(other.clone())));
        }
        Ok(all)
    }
}
