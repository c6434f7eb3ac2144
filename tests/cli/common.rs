//! What the tests of recording and history share.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::clock::{HOUR, Millis};
use crate::support::compose::Script;
use crate::support::{Home, hook_event};

pub const CONFIG: &str = ".claude/agentctl/config.toml";
pub const DATA: &str = ".claude/agentctl";
pub const DATABASE: &str = ".claude/agentctl/history.db";
pub const LEDGER: &str = ".claude/agentctl/agent-invocations.jsonl";
pub const OLDER_LEDGER: &str = ".claude/logs/agent-invocations.jsonl";
pub const PROJECTS: &str = ".claude/projects";

/// Some fields of each line, as one text a line.
pub fn columns(lines: &[Value], keys: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    let row = |line: &Value| keys.split(' ').map(|key| text(&line[key])).collect::<Vec<_>>().join(" ");
    lines.iter().map(row).collect()
}

/// The ledger as a set, since the order of its lines follows their arrival.
pub fn sorted_ledger(home: &Home) -> Vec<String> {
    let mut lines: Vec<String> = home.ledger().iter().map(Value::to_string).collect();
    lines.sort();
    lines
}

pub fn unused(home: &Home) -> Vec<String> {
    columns(home.json(&["summary"])["windows"][0]["unused"].as_array().unwrap(), "name")
}

pub fn append(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::File::options().append(true).create(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

pub fn forget_transcripts(home: &Home) {
    fs::remove_dir_all(home.path(PROJECTS)).unwrap();
}

/// Saves a session in which each of these agents ran, and returns its Stop event.
pub fn session_with(home: &Home, id: &str, agents: &[&str]) -> String {
    let mut main = home.session(id, HOUR);
    agents.iter().for_each(|agent| drop(home.delegate(&mut main, agent)));
    hook_event(&home.save(&main), "Stop")
}

/// Calls an agent in the background. Returns the call, and the agent's transcript with its prompt.
pub fn launch(parent: &mut Script, agent_type: &str, id: &str) -> (String, Script) {
    let call = parent.call_agent(agent_type, "Work");
    let mut own = parent.subagent(id);
    parent.launched(&call, id);
    own.prompt("Work");
    (call, own)
}

/// Has `parent` wake a finished agent, and returns the call.
pub fn wake(parent: &mut Script, id: &str) -> String {
    let call = parent.call("SendMessage", json!({"to": id, "summary": "Once more"}));
    parent.result(&call, "Resumed.")["toolUseResult"] = json!({"resumedAgentId": id});
    call
}

/// A copy of a session as it stands, which goes on `later`.
pub fn branch(original: &Script, id: &str, later: Millis) -> Script {
    let mut copy = Script::new(id, &original.cwd, original.now + later);
    copy.records = original.records.clone();
    copy.records.iter_mut().for_each(|record| record["sessionId"] = id.into());
    copy
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| {
        assert!(
            text.contains(part) || crate::support::with_slashes(text).contains(part),
            "no {part:?} in:\n{text}"
        )
    });
}
