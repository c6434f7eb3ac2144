//! A transcript, from its lines to the ledger's runs.
//!
//! The input is a main transcript. Form feeds set off an agent's transcript and its `meta.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::config::prices::Prices;
use crate::history::join::{self, Session};
use crate::model::Actor;
use crate::model::event::EventKind;
use crate::model::invocation::{Invocation, Via};
use crate::scratch::Scratch;
use crate::sys::{clock, stable_hash};
use crate::transcripts::claude::discover::FileKind;
use crate::transcripts::claude::facts::Facts;
use crate::transcripts::claude::scan::{Collected, ReadFrom, Scan};

static PRICES: LazyLock<Prices> = LazyLock::new(|| Prices::with_overrides(&BTreeMap::new()).unwrap());

pub fn check(input: &[u8]) {
    let mut files = input.split(|byte| *byte == b'\x0c');
    let main = files.next().unwrap_or_default();
    let scan = Scratch::new(main).scan(FileKind::Main, ReadFrom::WithEvents);
    check_events(&scan, main);

    let mut session = Session { id: "s".into(), span: scan.found.span, ..Session::default() };
    session.transcripts.insert(Actor::Main, scan.found.facts);
    for (bytes, kind) in files.zip([FileKind::Agent, FileKind::Meta]) {
        let facts = Scratch::new(bytes).scan(kind, ReadFrom::Beginning).found.facts;
        session.transcripts.entry(Actor::Agent("a1".into())).or_default().merge(facts);
    }
    for facts in session.transcripts.values() {
        check_stored(facts);
    }
    check_join(session);

    let records = well_formed(main);
    if !records.is_empty() {
        check_ways_of_reading(&records, stable_hash(input) as usize);
    }
}

/// Every event points at a line, and all damage leaves a gap.
fn check_events(scan: &Scan, bytes: &[u8]) {
    let lines = 1..=bytes.split(|byte| *byte == b'\n').count() as u64;
    let mut gaps = 0;
    for (_, event) in &scan.events.as_ref().unwrap().events {
        assert!(lines.contains(&event.line));
        gaps += u64::from(matches!(event.kind, EventKind::Gap));
    }
    assert_eq!(gaps, scan.skips.count);
}

/// Facts survive the store, and learning them again changes nothing.
fn check_stored(facts: &Facts) {
    let mut stored: Facts = serde_json::from_str(&serde_json::to_string(facts).unwrap()).unwrap();
    assert_eq!(stored, *facts);
    stored.merge(facts.clone());
    assert_eq!(stored, *facts);
}

/// Each call is one run, even where a copy of the session repeats it, and each run fits the ledger.
fn check_join(session: Session) {
    let mut calls = BTreeSet::new();
    let mut messages = BTreeSet::new();
    for call in session.transcripts.values().flat_map(|facts| facts.calls.iter()) {
        if call.is_message { &mut messages } else { &mut calls }.insert(call.id.clone());
    }
    let mut copy = Session { id: "t".into(), ..session.clone() };
    copy.transcripts.retain(|actor, _| *actor == Actor::Main);

    let with_copy = runs(&[session.clone(), copy.clone()]);
    assert_eq!(with_copy, runs(&[copy, session.clone()]), "the order of sessions matters");
    for runs in [runs(&[session]), with_copy] {
        for id in calls.difference(&messages) {
            let called = runs.iter().filter(|run| matches!(run.via, Some(Via::Tool | Via::Resume)));
            assert_eq!(called.filter(|run| run.tool_use_id == *id).count(), 1, "{id}");
        }
        for run in runs {
            let line = serde_json::to_string(&run).unwrap();
            assert_eq!(serde_json::from_str::<Invocation>(&line).unwrap(), run);
        }
    }
}

fn runs(sessions: &[Session]) -> Vec<Invocation> {
    join::join(sessions, &[], &PRICES, 0).runs.into_iter().map(|run| run.invocation).collect()
}

/// The records of the input, made to keep the habits of Claude Code that reading counts on: a time
/// of their own, a parent at the start of a conversation's records, and results alone in theirs.
fn well_formed(bytes: &[u8]) -> Vec<Value> {
    let mut records = Vec::new();
    for line in bytes.split(|byte| *byte == b'\n') {
        let Ok(Value::Object(mut fields)) = serde_json::from_slice(line) else { continue };
        let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
        if ["user", "assistant", "system", "attachment", "progress"].contains(&kind) {
            let parent = fields.get("parentUuid").cloned().unwrap_or_default();
            fields.shift_insert(0, "parentUuid".into(), parent);
        }
        fields.insert("timestamp".into(), json!(clock::iso(1000 * records.len() as i64)));
        let record = Value::Object(fields);
        let only_results = record["type"] == "user"
            && !blocks(&record).is_empty()
            && blocks(&record).iter().all(|block| block["type"] == "tool_result");
        let may_name_a_call = only_results || record["type"] == "progress" || record["type"] == "assistant";
        if may_name_a_call || !record.to_string().contains("\"tool_use_id\"") {
            records.push(record);
        }
    }
    records
}

fn blocks(record: &Value) -> &[Value] {
    record["message"]["content"].as_array().map_or(&[], Vec::as_slice)
}

/// For the first time or as a correction, at once or as it grows, whole or torn. `choice` picks the places.
fn check_ways_of_reading(records: &[Value], choice: usize) {
    let mut lines: Vec<String> = records.iter().map(|record| format!("{record}\n")).collect();
    let at = choice % lines.len();

    let mut file = Scratch::new(lines[..at].concat());
    let first = file.scan(FileKind::Main, ReadFrom::Beginning);
    file.append(&lines[at..].concat());
    let second = file.scan(FileKind::Main, ReadFrom::After(first.cursor));
    let whole = check_correction(&file);
    assert_eq!(whole.facts.calls.iter().map(|call| &*call.id).collect::<BTreeSet<_>>(), agent_calls(records));

    let mut pieces = first.found;
    pieces.facts.merge(second.found.facts);
    pieces.uses.extend(second.found.uses);
    assert_eq!(pieces.facts.calls, whole.facts.calls, "resumed at line {at}");
    assert_eq!(use_ids(&pieces), use_ids(&whole), "resumed at line {at}");

    let cut = lines[at].floor_char_boundary((choice >> 16) % lines[at].len());
    lines[at].truncate(cut);
    check_correction(&Scratch::new(lines.concat()));
}

fn check_correction(file: &Scratch) -> Collected {
    let first = file.scan(FileKind::Main, ReadFrom::Beginning).found;
    let again = file.scan(FileKind::Main, ReadFrom::Correction).found;
    assert_eq!(first.facts, again.facts);
    assert_eq!(first.uses, again.uses);
    assert_eq!(first.requests, again.requests);
    assert_eq!(first.listings, again.listings);
    again
}

fn use_ids(found: &Collected) -> BTreeSet<&str> {
    found.uses.iter().map(|found| &*found.id).collect()
}

/// The calls that serde_json sees.
fn agent_calls(records: &[Value]) -> BTreeSet<&str> {
    let mut ids = BTreeSet::new();
    for record in records {
        let is_notice = record["isApiErrorMessage"] == true || record["message"]["model"] == "<synthetic>";
        if record["type"] != "assistant" || is_notice {
            continue;
        }
        for block in blocks(record) {
            let is_agent = matches!(block["name"].as_str(), Some("Agent" | "Task" | "SendMessage"));
            if is_agent && block["type"] == "tool_use" {
                ids.extend(block["id"].as_str().filter(|id| !id.is_empty()));
            }
        }
    }
    ids
}
