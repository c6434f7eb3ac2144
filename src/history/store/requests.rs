//! Every request of every transcript, and what each transcript had listed along the way.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::packing::Encoded;
use super::{Store, json_column, packing, repair};
use crate::model::listing::Listing;
use crate::model::{Actor, Request};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

/// By the key of each one's response.
pub type Requests = BTreeMap<u64, Request>;

/// A transcript's requests, from each of the reads that found some. A damaged row is passed over.
pub fn decode<T>(reads: &[Encoded], mut make: impl FnMut(u64, Request) -> T) -> Vec<T> {
    fn or_passed_over<T>(decoded: Option<Vec<T>>) -> Vec<T> {
        decoded.unwrap_or_else(|| {
            repair::note_bad_row("requests");
            Vec::new()
        })
    }
    if let [only] = reads {
        return or_passed_over(only.decode(make));
    }
    let mut merged = Requests::new();
    for read in reads {
        for (key, request) in or_passed_over(read.decode(|key, request| (key, request))) {
            request.merge_into(&mut merged, key);
        }
    }
    merged.into_iter().map(|(key, request)| make(key, request)).collect()
}

impl Store {
    /// A request that two reads both found is merged when it is read back.
    pub fn add_requests(&self, session: &str, actor: &Actor, requests: Requests) -> Result<()> {
        if !requests.is_empty() {
            self.execute(
                "INSERT INTO requests VALUES (?, ?, ?)",
                (session, actor, packing::pack(&requests)?),
            )?;
        }
        Ok(())
    }

    /// Removes a transcript's requests, and returns them.
    pub fn take_requests(&self, session: &str, actor: &Actor) -> Result<Requests> {
        let requests = self.requests(session, actor)?;
        if !requests.is_empty() {
            self.execute("DELETE FROM requests WHERE session = ? AND agent = ?", (session, actor))?;
        }
        Ok(requests)
    }

    pub fn requests(&self, session: &str, actor: &Actor) -> Result<Requests> {
        let sql = "SELECT json FROM requests WHERE session = ? AND agent = ?";
        let reads: Vec<Encoded> = self.select(sql, (session, actor), |row| row.get(0).map(Encoded))?;
        Ok(decode(&reads, |key, request| (key, request)).into_iter().collect())
    }

    /// Those of all of a session's transcripts.
    pub fn requests_by_actor(&self, session: &str) -> Result<BTreeMap<Actor, Vec<Encoded>>> {
        let mut all: BTreeMap<Actor, Vec<Encoded>> = BTreeMap::new();
        self.each_row("SELECT agent, json FROM requests WHERE session = ?", [session], |row| {
            let read = Encoded(row.get(1)?);
            all.entry(row.get(0)?).or_default().push(read);
            Ok(())
        })?;
        Ok(all)
    }

    pub fn add_listing(&self, session: &str, actor: &Actor, ts: Millis, listing: &Listing) -> Result<()> {
        let json = serde_json::to_string(listing)?;
        let id = stable_hash(&json) as i64;
        self.execute("INSERT OR IGNORE INTO listing_changes VALUES (?, ?)", (id, json))?;
        self.execute("INSERT OR IGNORE INTO offers VALUES (?, ?, ?, ?)", (session, actor, ts, id))?;
        Ok(())
    }

    pub fn delete_listings(&self, session: &str, actor: &Actor, times: &HashSet<Millis>) -> Result<()> {
        let sql = "SELECT DISTINCT ts FROM offers WHERE session = ? AND agent = ?";
        let stored: Vec<Millis> = self.select(sql, (session, actor), |row| row.get(0))?;
        for ts in stored.into_iter().filter(|ts| times.contains(ts)) {
            self.execute(
                "DELETE FROM offers WHERE session = ? AND agent = ? AND ts = ?",
                (session, actor, ts),
            )?;
        }
        Ok(())
    }

    pub fn listings_of(&self, session: &str) -> Result<Vec<i64>> {
        self.select("SELECT DISTINCT listing FROM offers WHERE session = ?", [session], |row| row.get(0))
    }

    /// `None` for one that only a newer agentctl can decode.
    pub fn listing(&self, id: i64) -> Result<Option<Listing>> {
        let sql = "SELECT json FROM listing_changes WHERE id = ?";
        Ok(self.select_one(sql, [id], |row| Ok(json_column(row, 0).ok()))?.flatten())
    }
}
