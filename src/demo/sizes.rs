//! Gives the demo's conversations sizes like those of real ones: a context that grows, a cache that expires.

use serde_json::json;

use crate::sys::clock::{self, MINUTE};
use crate::sys::stable_hash;
use crate::transcripts::claude::compose::Script;

pub const MAIN_START_TOKENS: u64 = 24_000;
pub const AGENT_START_TOKENS: u64 = 13_000;

const TOOLS: [(&str, usize); 11] = [
    ("Bash", 10_400),
    ("Workflow", 9_300),
    ("Agent", 6_100),
    ("ScheduleWakeup", 3_200),
    ("Grep", 3_100),
    ("Read", 2_500),
    ("WebFetch", 2_200),
    ("Skill", 1_800),
    ("Edit", 1_700),
    ("Write", 1_100),
    ("Glob", 1_000),
];

/// What the first request held. It is large, so only recent conversations get it.
pub fn add_opening(script: &mut Script, home: &str, listed_tools: Option<&[&str]>) {
    for record in &mut script.records {
        let listing = &record["attachment"];
        let text = ["content", "addedLines", "addedBlocks"]
            .iter()
            .find_map(|key| listing.get(key))
            .map(ToString::to_string);
        if let Some(text) = text {
            record["rendered"] = json!([{"content": text}]);
        }
    }
    let (own, project) = (format!("{home}/.claude/CLAUDE.md"), format!("{}/CLAUDE.md", script.cwd));
    script.instructions(&[(&own, 2_900), (&project, 14_600)]);
    let mut tools = TOOLS.to_vec();
    tools.retain(|(tool, _)| listed_tools.is_none_or(|listed| listed.contains(tool)));
    script.snapshot(9_800, &tools);
}

/// Writes the usage of every response. `most_read` is the largest tool result, in tokens.
pub fn set_usage(script: &mut Script, start: u64, most_read: u64) {
    let (mut size, mut added, mut last_time) = (0, start, 0);
    for record in script.records.iter_mut().filter(|record| record["message"]["usage"].is_object()) {
        let time = record["timestamp"].as_str().and_then(clock::parse).unwrap_or(last_time);
        let roll = stable_hash(record["message"]["id"].to_string());
        let read = if time - last_time > 5 * MINUTE { 0 } else { size };
        size += added;
        let output = 120 + roll % 900;
        record["message"]["usage"] = json!({"input_tokens": 3, "output_tokens": output,
            "cache_read_input_tokens": read, "cache_creation_input_tokens": size - read});
        let has_called = record["message"]["stop_reason"] == "tool_use";
        added = output + (roll >> 32) % if has_called { most_read } else { 600 };
        last_time = time;
    }
}
