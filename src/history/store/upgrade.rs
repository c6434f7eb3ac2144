//! The part of the migration to version 4 that SQL cannot do. Earlier forms of the stored data are read here,
//! once, and nowhere else.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::listings::KnownEntries;
use super::requests::Requests;
use super::{Store, json_column};
use crate::model::listing::{Channel, Listed, Listing};
use crate::model::traces::{Trace, Traces};
use crate::model::{Actor, Id, Kind, Outcome, Request, Tokens};
use crate::sys::clock::Millis;
use crate::transcripts::claude::facts::{Facts, message_times};

/// How version 2 wrote a request: key, time, model, tokens, whether its output is counted, the whole of an unusual
/// one, and its tools.
#[derive(Deserialize)]
struct JsonRequest(
    u64,
    Millis,
    SmolStr,
    Tokens,
    bool,
    Option<Box<Request>>,
    #[serde(default)] Vec<(u64, SmolStr)>,
);

impl Store {
    /// A row that cannot be decoded stays as it is, and is then reported like any other. Returns the traces that
    /// the database held, which belong in `traces.jsonl`.
    pub(super) fn upgrade_to_version_4(&self) -> Result<Traces> {
        self.pack_json_requests()?;
        self.move_requests_out_of_facts()?;
        self.store_listings_once()?;
        self.take_stray_uses()
    }

    /// Each listing had its entries in full, and the table `listings` had each session's agents a second time. In
    /// version 1 that table was all there was.
    fn store_listings_once(&self) -> Result<()> {
        let mut numbers = KnownEntries::default();
        self.execute("CREATE TEMP TABLE new_keys (old INTEGER PRIMARY KEY, new INTEGER)", ())?;
        for old in
            self.select::<i64, Vec<_>>("listing_changes", "SELECT id FROM listing_changes", (), |row| {
                row.get(0)
            })?
        {
            let sql = "SELECT json FROM listing_changes WHERE id = ?";
            let listing: Option<Listing> =
                self.select_one("listing_changes", sql, [old], |row| Ok(json_column(row, 0).ok()))?.flatten();
            let Some(listing) = listing else { continue };
            self.execute("DELETE FROM listing_changes WHERE id = ?", [old])?;
            self.execute(
                "INSERT INTO new_keys VALUES (?, ?)",
                (old, self.save_listing(&listing, &mut numbers)?),
            )?;
        }
        self.execute("UPDATE OR REPLACE offers SET listing = new FROM new_keys WHERE listing = old", ())?;

        let sql =
            "SELECT sessions.id, began, listings.offers FROM sessions JOIN listings ON listings.id = listing
                   WHERE began IS NOT NULL AND sessions.id NOT IN (SELECT session FROM offers)";
        let only_there: Vec<(String, Millis, Option<Vec<String>>)> =
            self.select("sessions", sql, (), |row| Ok((row.get(0)?, row.get(1)?, json_column(row, 2).ok())))?;
        for (session, began, names) in only_there {
            let Some(names) = names else { continue };
            let added = names.into_iter().map(|name| Listed { name, ..Listed::default() }).collect();
            let listing = Listing { channel: Channel::Agents, is_initial: true, added, ..Listing::default() };
            // Before any record, so that the real listing replaces it if the transcript is read again.
            self.add_offer(&session, &Actor::Main, began - 1, self.save_listing(&listing, &mut numbers)?)?;
        }
        Ok(self.db.execute_batch(
            "DROP TABLE new_keys; DROP TABLE listings; ALTER TABLE sessions DROP COLUMN listing",
        )?)
    }

    fn pack_json_requests(&self) -> Result<()> {
        let sql = "SELECT rowid FROM requests WHERE typeof(json) = 'text'";
        for row in self.select::<i64, Vec<_>>("requests", sql, (), |row| row.get(0))? {
            let Some((session, actor, json)) = self.transcript_row("requests", row)? else { continue };
            let Ok(stored) = serde_json::from_str::<Vec<JsonRequest>>(&json) else { continue };
            let mut requests = Requests::new();
            for JsonRequest(key, ts, model, tokens, counted, whole, tools) in stored {
                let tools = tools.into_iter().collect();
                let plain = Request { ts, model, tokens, counted, tools, ..Request::default() };
                requests.insert(key, whole.map_or(plain, |whole| *whole));
            }
            self.execute("DELETE FROM requests WHERE rowid = ?", [row])?;
            self.add_requests(&session, &actor, requests)?;
        }
        Ok(())
    }

    /// An agent's facts repeated its requests, and in version 1 were the only place that had them.
    fn move_requests_out_of_facts(&self) -> Result<()> {
        for row in self.select::<i64, Vec<_>>("facts", "SELECT rowid FROM facts", (), |row| row.get(0))? {
            let Some((session, actor, json)) = self.transcript_row("facts", row)? else { continue };
            let Some(mut facts) = decode_old_facts(&json) else { continue };
            if !facts.work.requests.is_empty() {
                // Only the facts know whether a response said anything, so theirs come last.
                let mut requests = self.take_requests(&session, &actor)?;
                requests.append(&mut facts.work.requests);
                self.add_requests(&session, &actor, requests)?;
            }
            self.save_facts(&session, &actor, &facts)?;
        }
        Ok(())
    }

    fn transcript_row(&self, table: &str, row: i64) -> Result<Option<(String, Actor, String)>> {
        let sql = format!("SELECT session, agent, json FROM {table} WHERE rowid = ?");
        Ok(self.select_one(table, &sql, [row], |row| Ok(row.try_into().ok()))?.flatten())
    }

    fn take_stray_uses(&self) -> Result<Traces> {
        let mut traces = Traces::default();
        self.each_row("stray_uses", "SELECT kind, name, nullif(cwd, ''), ts FROM stray_uses", (), |row| {
            let (kind, name, cwd, ts): (String, String, _, _) = row.try_into()?;
            let kind = Kind::ALL.into_iter().find(|known| known.into_str() == kind).unwrap_or(Kind::Agent);
            traces.add(Trace::Use(Id::new(kind, name)), cwd, ts, None);
            Ok(())
        })?;
        self.execute("DROP TABLE stray_uses", ())?;
        Ok(traces)
    }
}

fn decode_old_facts(json: &str) -> Option<Facts> {
    let mut facts: Value = serde_json::from_str(json).ok()?;
    if let Some(work) = facts.get_mut("work") {
        shorten_messages(work)?;
    }
    for message in
        facts.get_mut("inline").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        shorten_messages(message.get_mut("work")?)?;
    }
    serde_json::from_value(facts).ok()
}

/// Each message was a pair of its whole time and its outcome.
fn shorten_messages(work: &mut Value) -> Option<()> {
    let work = work.as_object_mut()?;
    if let Some(old) = work.remove("messages") {
        let messages: BTreeSet<(Millis, Option<Outcome>)> = serde_json::from_value(old).ok()?;
        work.insert(
            "message_times".into(),
            message_times::serialize(&messages, serde_json::value::Serializer).ok()?,
        );
    }
    Some(())
}
