//! What a session was offered, held against serde_json.
//!
//! The input is an attachment if it is a JSON object, and else the text of a skill listing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::listing::{Channel, Listed, Listing};
use crate::scratch::Scratch;
use crate::transcripts::claude::discover::FileKind;
use crate::transcripts::claude::scan::ReadFrom;

pub fn check(input: &[u8]) {
    let attachment = match serde_json::from_slice(input) {
        Ok(Value::Object(fields)) => Value::Object(fields),
        _ => json!({"type": "skill_listing", "content": String::from_utf8_lossy(input)}),
    };
    let Some(listing) = read(&attachment) else {
        let kind = attachment["type"].as_str().unwrap_or_default();
        assert!(!["agent_listing_delta", "skill_listing", "deferred_tools_delta"].contains(&kind));
        return;
    };
    assert_eq!(serde_json::from_value::<Listing>(json!(listing)).unwrap(), listing);

    let mut expected = match listing.channel {
        Channel::Skills => return check_skills(&attachment, &listing.added),
        Channel::Agents => with_texts(&attachment["addedTypes"], &attachment["addedLines"]),
        Channel::Instructions => with_texts(&attachment["addedNames"], &attachment["addedBlocks"]),
        Channel::ToolNames => with_texts(&attachment["addedNames"], &attachment["addedLines"]),
        Channel::Schemas => schemas(&attachment["tools"], false),
        Channel::LoadedSchemas => schemas(&attachment["entries"], true),
    };
    if !matches!(listing.channel, Channel::Agents | Channel::Instructions) {
        expected.retain(|tool| tool.name.starts_with("mcp__"));
    }
    assert_eq!(listing.added, expected);
}

fn read(attachment: &Value) -> Option<Listing> {
    let record = json!({"type": "attachment", "timestamp": "2026-01-01T00:00:00Z", "attachment": attachment});
    let mut scan = Scratch::new(format!("{record}\n")).scan(FileKind::Main, ReadFrom::Beginning);
    assert_eq!(scan.skips.count, 0);
    scan.found.listings.pop().map(|(_, listing)| listing)
}

/// Every name is listed once, and no byte is counted twice.
fn check_skills(attachment: &Value, skills: &[Listed]) {
    let content = attachment["content"].as_str().unwrap_or_default();
    assert!(skills.iter().map(|skill| skill.bytes).sum::<usize>() <= content.len() + 1);

    let names: BTreeSet<&str> = items(&attachment["names"]).iter().filter_map(name).collect();
    let listed: BTreeSet<&str> = skills.iter().map(|skill| &*skill.name).collect();
    assert!(!listed.contains(""), "a skill has no name");
    if !names.is_empty() {
        assert_eq!(listed, names);
        assert_eq!(skills.len(), names.len());
    } else if listed.len() == skills.len() {
        let with_names = json!({"type": "skill_listing", "content": content, "names": listed});
        assert_eq!(read(&with_names).unwrap().added, skills, "the names that were guessed read otherwise");
    }
}

fn with_texts(names: &Value, texts: &Value) -> Vec<Listed> {
    let mut listed = Vec::new();
    for (at, item) in items(names).iter().enumerate() {
        if let Some(name) = name(item) {
            let bytes = texts[at].as_str().map_or(0, |text| text.len() + 1);
            listed.push(Listed { name: name.into(), bytes, ..Listed::default() });
        }
    }
    listed
}

fn schemas(tools: &Value, with_deferred: bool) -> Vec<Listed> {
    let mut listed = Vec::new();
    for tool in items(tools) {
        if let Some(name) = name(&tool["name"])
            && (with_deferred || tool["defer_loading"] != true)
        {
            listed.push(Listed { name: name.into(), bytes: tool.to_string().len(), ..Listed::default() });
        }
    }
    listed
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| !name.is_empty())
}
