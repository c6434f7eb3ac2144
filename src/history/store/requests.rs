//! Every request of every transcript.

use std::collections::BTreeMap;

use anyhow::Result;

use super::packing::Encoded;
use super::{Store, packing, repair};
use crate::model::{Actor, Request};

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
        let reads: Vec<Encoded> =
            self.select("requests", sql, (session, actor), |row| row.get(0).map(Encoded))?;
        Ok(decode(&reads, |key, request| (key, request)).into_iter().collect())
    }

    /// Those of all of a session's transcripts.
    pub fn requests_by_actor(&self, session: &str) -> Result<BTreeMap<Actor, Vec<Encoded>>> {
        let mut all: BTreeMap<Actor, Vec<Encoded>> = BTreeMap::new();
        self.each_row("requests", "SELECT agent, json FROM requests WHERE session = ?", [session], |row| {
            let read = Encoded(row.get(1)?);
            all.entry(row.get(0)?).or_default().push(read);
            Ok(())
        })?;
        Ok(all)
    }
}
