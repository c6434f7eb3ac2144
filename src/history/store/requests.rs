//! Every request of every transcript, and what each transcript had listed along the way.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Store, json_column};
use crate::model::listing::Listing;
use crate::model::{Actor, Request, Tokens};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

/// By the key of each one's response.
pub type Requests = BTreeMap<u64, Request>;

/// A request as it is stored: key, time, model, tokens, whether its output is counted, the whole of an unusual
/// one, and its tools. There are many, so the fields go unnamed.
#[derive(Serialize, Deserialize)]
struct Stored(u64, Millis, String, Tokens, bool, Option<Box<Request>>, #[serde(default)] Vec<(u64, String)>);

impl Stored {
    fn new(key: u64, request: Request) -> Self {
        let is_plain =
            !request.fast && !request.us_only && request.web_searches == 0 && request.advisors.is_empty();
        if is_plain && request.cache_miss.is_none() {
            return Self(
                key,
                request.ts,
                request.model,
                request.tokens,
                request.counted,
                None,
                request.tools.into_iter().collect(),
            );
        }
        Self(key, request.ts, String::new(), Tokens::default(), false, Some(Box::new(request)), Vec::new())
    }

    fn into_request(self) -> (u64, Request) {
        let Self(key, ts, model, tokens, counted, whole, tools) = self;
        let plain = || Request {
            ts,
            model,
            tokens,
            counted,
            tools: tools.into_iter().collect(),
            ..Request::default()
        };
        (key, whole.map_or_else(plain, |whole| *whole))
    }
}

/// A transcript's requests as they are stored: a text for each read that found some.
#[derive(Default)]
pub struct Encoded(Vec<String>);

impl Encoded {
    /// Apart from reading, so that another thread can do it. It leaves out a text that cannot be decoded, and
    /// says whether there was none.
    pub fn decode(&self) -> (Vec<(u64, Request)>, bool) {
        let mut all = Vec::new();
        let mut is_whole = true;
        for text in &self.0 {
            match serde_json::from_str::<Vec<Stored>>(text) {
                Ok(stored) => all.extend(stored.into_iter().map(Stored::into_request)),
                Err(_) => is_whole = false,
            }
        }
        if self.0.len() > 1 {
            let mut merged = Requests::new();
            for (key, request) in all.drain(..) {
                request.merge_into(&mut merged, key);
            }
            all.extend(merged);
        }
        (all, is_whole)
    }
}

impl Store {
    /// A request that two reads both found is merged when it is read back.
    pub fn add_requests(&self, session: &str, actor: &Actor, requests: Requests) -> Result<()> {
        if !requests.is_empty() {
            let mut stored: Vec<Stored> =
                requests.into_iter().map(|(key, request)| Stored::new(key, request)).collect();
            // Every reader wants them in time order.
            stored.sort_by_key(|Stored(_, ts, ..)| *ts);
            self.execute(
                "INSERT INTO requests VALUES (?, ?, ?)",
                (session, actor, serde_json::to_string(&stored)?),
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
        let mut requests = Requests::new();
        self.each_row(
            "SELECT json FROM requests WHERE session = ? AND agent = ?",
            (session, actor),
            |row| {
                for stored in json_column::<Vec<Stored>>(row, 0)? {
                    let (key, request) = stored.into_request();
                    request.merge_into(&mut requests, key);
                }
                Ok(())
            },
        )?;
        Ok(requests)
    }

    /// Those of all of a session's transcripts.
    pub fn requests_by_actor(&self, session: &str) -> Result<BTreeMap<Actor, Encoded>> {
        let mut all: BTreeMap<Actor, Encoded> = BTreeMap::new();
        self.each_row("SELECT agent, json FROM requests WHERE session = ?", [session], |row| {
            let text = row.get(1)?;
            all.entry(row.get(0)?).or_default().0.push(text);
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
