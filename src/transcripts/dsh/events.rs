//! Turns the rows of one DeepSeek Harness log into events.

use std::collections::HashMap;
use std::io;

use serde::Deserialize;
use serde_json::Value;

use super::results::text_blocks;
use super::{Log, decoded, results};
use crate::model::event::{Capture, Event, EventKind, Response};
use crate::model::{Cause, Outcome, Request, Tokens};
use crate::sys::clock::Millis;
use crate::sys::jsonl::Skips;
use crate::sys::lines::Lines;
use crate::sys::raw::Raw;
use crate::sys::{jsonl, stable_hash};

#[derive(Default)]
pub struct SessionLog {
    pub events: Vec<Event>,
    /// Hashes of the first prompt: of each text block, since a subagent's gains one, and of the whole.
    pub prompt: Vec<u64>,
    /// Every call, in order, with what could tie a subagent to it.
    pub launches: Vec<SubagentLaunch>,
    pub inherited_events: u64,
    pub repeated_records: u64,
}

pub struct SubagentLaunch {
    pub call: String,
    /// A hash of the call's `prompt` argument.
    pub prompt: Option<u64>,
    /// Subagents that were announced while the call was waiting for its result.
    pub children: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct LogRow<'a> {
    #[serde(rename = "type")]
    kind: Raw<'a>,
    seq: Raw<'a>,
    seq0: Raw<'a>,
    time: Raw<'a>,
    surface_op: Raw<'a>,
    data: Raw<'a>,
}

struct OpenCall {
    id: String,
    tool: String,
    /// Its place among the session's launches.
    launch: usize,
}

struct LogReader<'a> {
    log: &'a Log,
    file: usize,
    capture: Capture<'a>,
    skips: &'a mut Skips,
    session: SessionLog,
    ts: Millis,
    line: u64,
    next_seq: u64,
    has_context: bool,
    /// A step has started, and its response has not been seen.
    awaits_response: bool,
    /// The calls of this step that have no result yet, oldest first.
    open_calls: Vec<OpenCall>,
    /// A failed attempt is a retry only once another attempt follows it.
    failed_attempt: Option<Event>,
    /// A hook's verdict names no call, and is about the newest.
    last_call: Option<String>,
    /// The call that each question to the user is about.
    approvals: HashMap<String, String>,
    refusals: HashMap<String, Outcome>,
}

/// `file` is the log's index among the trace's files.
pub fn read(log: &Log, file: usize, capture: Capture<'_>, skips: &mut Skips) -> io::Result<SessionLog> {
    let mut reader = LogReader {
        log,
        file,
        capture,
        skips,
        session: SessionLog::default(),
        ts: 0,
        line: 0,
        next_seq: 0,
        has_context: false,
        awaits_response: false,
        open_calls: Vec::new(),
        failed_attempt: None,
        last_call: None,
        approvals: HashMap::new(),
        refusals: HashMap::new(),
    };
    let mut lines = Lines::new(decoded(&log.path)?);
    loop {
        match lines.next() {
            Ok(None) => return Ok(reader.session),
            Ok(Some(line)) => {
                reader.line = line.number;
                let mut take = |text: &str| serde_json::from_str(text).map(|row| reader.take_row(&row));
                if let Some(damage) = jsonl::read(&line, "seq", &mut take) {
                    reader.add_gap(damage.to_string());
                }
            }
            // A crash leaves a torn last frame.
            Err(error) => {
                reader.line += 1;
                reader.add_gap(format!("the rest cannot be read: {error}"));
                return Ok(reader.session);
            }
        }
    }
}

impl LogReader<'_> {
    fn event(&self, kind: EventKind, content: Option<String>) -> Event {
        Event { ts: self.ts, file: self.file, line: self.line, kind, cause: None, limit: None, content }
    }

    fn add(&mut self, kind: EventKind, content: Option<String>) {
        self.session.events.push(self.event(kind, content));
    }

    fn add_gap(&mut self, cause: String) {
        self.skips.add(&self.log.path, self.line, cause);
        self.failed_attempt = None;
        self.awaits_response = false;
        self.add(EventKind::Gap, None);
    }

    fn take_row(&mut self, row: &LogRow<'_>) {
        let kind = row.kind.text().unwrap_or_default();
        let data = if kind == "assistant/chunk" { Value::Null } else { row.data.parse().unwrap_or_default() };
        self.ts = row.time.count().map_or(self.ts, |time| time as Millis);
        if let Some(seq) = row.seq.count().or(row.seq0.count()) {
            if seq < self.next_seq {
                self.session.repeated_records += 1;
                return;
            }
            let follows_gap = matches!(self.session.events.last(), Some(Event { kind: EventKind::Gap, .. }));
            if seq > self.next_seq && !follows_gap {
                self.add_gap(format!("events {} to {} are missing", self.next_seq, seq - 1));
            }
            let packed =
                data["texts"].as_array().or(data["args"].as_array()).filter(|_| row.seq0.is_present());
            self.next_seq = seq + packed.map_or(1, |items| items.len() as u64);
            if seq < self.log.header.seed_length {
                self.session.inherited_events += 1;
                return;
            }
        }
        // An event that rewrites history repeats an earlier one.
        if !row.surface_op.json().starts_with('{') {
            self.take_event(&kind, &data);
        }
    }

    fn take_event(&mut self, kind: &str, data: &Value) {
        match kind {
            "session/end-seed" if data["inherited"] == true => self.forget_inherited(),
            "turn/start" => {
                self.failed_attempt = None;
                self.add(EventKind::Prompt { may_be_local: false }, None);
            }
            "user/message" if data["source"]["kind"] == "user" => self.take_prompt(data),
            "turn/end" => self.take_turn_end(data),
            "assistant/message" => self.take_response(data),
            "assistant/attempt" => self.take_failed_attempt(results::failure_of_attempt(data)),
            // From format 2 this repeats the attempt before it.
            "llm/retry" if self.log.header.version < 2 => self.take_failed_attempt(&data["failure"]),
            "llm/retry-started" => self.confirm_retry(),
            "step/start" => self.awaits_response = true,
            "tool/call" => {
                // A call proves that the model answered, and rules about steps need one for it.
                if self.awaits_response {
                    self.take_response(&Value::Null);
                }
                self.take_call(self.call_id(data, text(data, "callId")), data);
            }
            "tool/result" => {
                if let Some((result, id)) = results::locate(data) {
                    let refusal = self.refusals.remove(id);
                    self.take_result(self.call_id(data, id), result, &data["error"], refusal);
                }
            }
            "tool/code-dispatch-start" | "tool/ptc-dispatch-start" => {
                self.take_call(self.code_call_id(data), data)
            }
            "tool/code-dispatch" | "tool/ptc-dispatch" => {
                let id = self.code_call_id(data);
                if !self.open_calls.iter().any(|call| call.id == id) {
                    self.take_call(id.clone(), data);
                }
                let refusal = self.refusals.remove(text(data, "subCallId"));
                self.take_result(id, data, &data["error"], refusal);
            }
            "subagent/catalog" => {
                for call in &self.open_calls {
                    self.session.launches[call.launch].children.push(text(data, "childId").into());
                }
            }
            "request/header" if data["reason"] == "change" => {
                self.add(EventKind::Change("request header"), None)
            }
            "request/context" if self.has_context => self.add(EventKind::Change("context"), None),
            "request/context" => self.has_context = true,
            "compaction/summary" if data["usage"].is_object() => {
                let response = self.response(data, &data["usage"]);
                self.add(EventKind::Summary(Box::new(response)), None);
            }
            "compaction/end" if !data["error"].is_null() => {
                let error = &data["error"];
                let said = self.capture.text(|| error.as_str().unwrap_or(text(error, "message")));
                let event = self.event(EventKind::FailedCompaction, said);
                self.session.events.push(Event { cause: results::error_cause(error), ..event });
            }
            "compaction/end" => {
                self.add(EventKind::Compaction { is_automatic: data["turn"].is_number() }, None)
            }
            "approval/asked" => {
                self.approvals.insert(text(data, "id").into(), text(data, "callId").into());
            }
            "approval/decided" if data["outcome"] == "rejected" => {
                if let Some(call) = self.approvals.remove(text(data, "id")) {
                    self.refusals.insert(call, Outcome::Cancelled);
                }
            }
            "hook/result" => self.take_hook(data),
            _ => {}
        }
    }

    fn forget_inherited(&mut self) {
        let old = std::mem::take(&mut self.session);
        self.session.inherited_events = old.inherited_events + old.events.len() as u64;
        self.session.repeated_records = old.repeated_records;
        self.has_context = false;
        self.open_calls.clear();
        self.failed_attempt = None;
    }

    fn take_failed_attempt(&mut self, failure: &Value) {
        self.confirm_retry();
        self.failed_attempt =
            Some(Event { cause: results::error_cause(failure), ..self.event(EventKind::Retry, None) });
    }

    fn confirm_retry(&mut self) {
        self.session.events.extend(self.failed_attempt.take());
    }

    /// An id is unique only within its step.
    fn call_id(&self, data: &Value, id: &str) -> String {
        format!("{id}@{}.{}.{}", self.file, data["turn"], data["step"])
    }

    /// A call from code mode names no step, so it is known by the call that runs the code.
    fn code_call_id(&self, data: &Value) -> String {
        let prefix = format!("{}@", text(data, "parentCallId"));
        let parent = self.open_calls.iter().rfind(|call| call.id.starts_with(&prefix));
        let own = data["subCallId"].as_str().map_or_else(|| self.line.to_string(), String::from);
        format!("{own}@{}", parent.map_or("", |call| &call.id))
    }

    fn take_prompt(&mut self, data: &Value) {
        let blocks = text_blocks(&data["content"]);
        let whole = blocks.join("\n");
        if self.session.prompt.is_empty() {
            self.session.prompt = blocks.iter().map(|block| stable_hash(block.trim())).collect();
            self.session.prompt.push(stable_hash(whole.trim()));
        }
        if let Some(last) = self.session.events.last_mut()
            && matches!(last.kind, EventKind::Prompt { .. })
            && last.content.is_none()
        {
            last.content = self.capture.text(|| whole);
        }
    }

    fn take_turn_end(&mut self, data: &Value) {
        // Before format 2 the last attempt has no row of its own, so the turn's error is used instead.
        if self.log.header.version < 2 && data["reason"]["kind"] == "error" {
            self.confirm_retry();
        }
        self.failed_attempt = None;
        if let Some(ending) = results::ending(&data["reason"]["kind"]) {
            let reason = &data["reason"];
            let error = reason.get("error").unwrap_or(&reason["failure"]);
            let event = self.event(EventKind::TurnEnd(ending), self.capture.text(|| text(error, "message")));
            self.session.events.push(Event { cause: results::error_cause(error), ..event });
        }
    }

    fn take_hook(&mut self, data: &Value) {
        let point = text(data, "point");
        match (point, text(data, "decision")) {
            ("Stop", "block") => self.add(EventKind::StopBlocked, None),
            ("PreToolUse", "block" | "deny") => {
                self.refusals.extend(self.last_call.clone().map(|call| (call, Outcome::Denied)));
            }
            _ if data["exitCode"].as_i64().is_some_and(|code| code != 0 && code != 2) => {
                let cause = data["exitCode"].as_i64().and_then(|code| code.try_into().ok()).map(Cause::Exit);
                let event = self.event(EventKind::HookFailure(point.into()), None);
                self.session.events.push(Event { cause, ..event });
            }
            _ => {}
        }
    }

    fn take_response(&mut self, data: &Value) {
        self.confirm_retry();
        self.awaits_response = false;
        self.open_calls.clear();
        let said = text_blocks(data["message"].get("content").unwrap_or(&data["content"])).join("\n");
        let response = Response {
            has_text: !said.trim().is_empty(),
            ..self.response(&data["message"]["source"], &data["usage"])
        };
        self.add(EventKind::Response(Box::new(response)), self.capture.text(|| said));
    }

    /// `source` names the model and its provider.
    fn response(&self, source: &Value, usage: &Value) -> Response {
        let count = |key: &str| usage[key].as_u64().unwrap_or(0).min(1 << 44);
        let tokens = Tokens {
            input: count("inputTokens"),
            output: count("outputTokens"),
            cache_read: count("cacheReadTokens"),
            cache_write: count("cacheWriteTokens"),
            ..Tokens::default()
        };
        let model = text(source, "model").into();
        Response {
            key: stable_hash(format!("{} {}", self.log.header.id, self.session.events.len())),
            request: Request { ts: self.ts, model, tokens, counted: usage.is_object(), ..Request::default() },
            has_usage: usage.is_object(),
            has_text: false,
            ending: None,
            provider: source["provider"].as_str().map(Into::into),
        }
    }

    fn take_call(&mut self, id: String, data: &Value) {
        let tool = text(data, "name").to_owned();
        let input =
            serde_json::from_str(text(data, "arguments")).unwrap_or_else(|_| data["arguments"].clone());
        let prompt = input["prompt"].as_str().map(|prompt| stable_hash(prompt.trim()));
        self.open_calls.push(OpenCall {
            id: id.clone(),
            tool: tool.clone(),
            launch: self.session.launches.len(),
        });
        self.session.launches.push(SubagentLaunch { call: id.clone(), prompt, children: Vec::new() });
        self.last_call = data["callId"].as_str().or(data["subCallId"].as_str()).map(String::from);
        let input = input.to_string();
        let input = Raw::new(&input);
        self.add(EventKind::call(id, tool, input), self.capture.arguments(input));
    }

    fn take_result(&mut self, call: String, result: &Value, error: &Value, refusal: Option<Outcome>) {
        let at = self.open_calls.iter().position(|open| open.id == call);
        let tool = at.map(|at| self.open_calls.remove(at).tool).unwrap_or_default();
        let outcome = results::outcome(&tool, result, error, refusal);
        let said = text_blocks(&result["content"]).join("\n");
        let kind = EventKind::Result { call, outcome, body: stable_hash(&said) };
        let cause = results::call_cause(&said, error).filter(|_| outcome == Outcome::Failure);
        let event = self.event(kind, self.capture.text(|| said));
        self.session.events.push(Event { cause, ..event });
    }
}

fn text<'a>(data: &'a Value, key: &str) -> &'a str {
    data[key].as_str().unwrap_or_default()
}
