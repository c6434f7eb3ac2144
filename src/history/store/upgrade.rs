//! The part of the migration to version 4 that SQL cannot do. Earlier forms of the stored data are read here,
//! once, and nowhere else.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::Store;
use super::requests::Requests;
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
        self.take_stray_uses()
    }

    fn pack_json_requests(&self) -> Result<()> {
        let sql = "SELECT rowid FROM requests WHERE typeof(json) = 'text'";
        for row in self.select::<i64, Vec<_>>(sql, (), |row| row.get(0))? {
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
        for row in self.select::<i64, Vec<_>>("SELECT rowid FROM facts", (), |row| row.get(0))? {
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
        Ok(self.select_one(&sql, [row], |row| Ok(row.try_into().ok()))?.flatten())
    }

    fn take_stray_uses(&self) -> Result<Traces> {
        let mut traces = Traces::default();
        self.each_row("SELECT kind, name, nullif(cwd, ''), ts FROM stray_uses", (), |row| {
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
