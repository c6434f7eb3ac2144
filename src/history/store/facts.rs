//! Each transcript's facts, and the links between sessions that share some.

use std::collections::{BTreeMap, BTreeSet};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;

use super::{Store, json_column};
use crate::history::join::Session;
use crate::model::Actor;
use crate::sys::stable_hash;
use crate::transcripts::claude::facts::Facts;

const SHARED_LINKS: &str = "SELECT key FROM links AS own WHERE session = ?1
                            AND EXISTS (SELECT 1 FROM links WHERE key = own.key AND session != ?1)";

impl Store {
    /// A session with all its facts, for a join.
    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        let Some(head) = self.session_head(id)? else { return Ok(None) };
        let sql = "SELECT agent, json FROM facts WHERE session = ?";
        let mut transcripts: BTreeMap<Actor, Facts> =
            self.select("facts", sql, [id], |row| Ok((row.get(0)?, json_column(row, 1)?)))?;
        // The session's own agent has no messages in its facts, and the join needs none of its many requests.
        for (actor, facts) in transcripts.iter_mut().filter(|(_, facts)| !facts.work.messages.is_empty()) {
            facts.work.requests = self.requests(id, actor)?;
        }
        Ok(Some(Session { transcripts, ..head }))
    }

    pub fn facts(&self, id: &str, actor: &Actor) -> Result<Facts> {
        let sql = "SELECT json FROM facts WHERE session = ? AND agent = ?";
        Ok(self.select_one("facts", sql, (id, actor), |row| json_column(row, 0))?.unwrap_or_default())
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
        let mut all = BTreeSet::from([id.to_owned()]);
        let mut waiting = vec![id.to_owned()];
        // A hundred copies share the same few links, so each link is followed once.
        let mut followed = HashSet::new();
        while let Some(id) = waiting.pop() {
            let keys: Vec<i64> = self.select("links", SHARED_LINKS, [id], |row| row.get(0))?;
            for key in keys.into_iter().filter(|key| followed.insert(*key)) {
                let linked: Vec<String> =
                    self.select("links", "SELECT session FROM links WHERE key = ?", [key], |row| row.get(0))?;
                waiting.extend(linked.into_iter().filter(|other| all.insert(other.clone())));
            }
        }
        Ok(all)
    }

    pub fn has_relatives(&self, id: &str) -> Result<bool> {
        Ok(self.select_one("links", SHARED_LINKS, [id], |_| Ok(()))?.is_some())
    }

    /// The same as [`Self::relatives`], for each of `ids` and its relatives. One without any may be left out.
    pub fn relatives_of_each(&self, mut ids: Vec<String>) -> Result<HashMap<String, Rc<BTreeSet<String>>>> {
        // For many, one pass over all links is quicker.
        if ids.len() > 200 {
            let sql = "SELECT DISTINCT min(session) FROM links GROUP BY key HAVING count(*) > 1";
            ids = self.select("links", sql, (), |row| row.get(0))?;
        }
        let mut all = HashMap::new();
        for id in ids {
            if !all.contains_key(&id) {
                let family = Rc::new(self.relatives(&id)?);
                all.extend(family.iter().map(|member| (member.clone(), family.clone())));
            }
        }
        Ok(all)
    }
}
