//! The files beside an agent's transcript: its meta file, and its workflow's journal.

use std::collections::BTreeMap;

use serde_json::Value;

use super::facts::Meta;
use crate::model::Outcome;
use crate::sys::jsonl;
use crate::sys::jsonl::Damage;
use crate::sys::lines::Line;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;

pub fn meta(text: &str) -> serde_json::Result<Meta> {
    let fields: Value = serde_json::from_str(&crate::sys::raw::without_lone_surrogates(text))?;
    let field = |key: &str| fields[key].as_str().filter(|text| !text.is_empty()).map(String::from);
    // A typed skill in the background is given a name, but is no teammate.
    let is_typed_skill =
        fields["toolUseId"].is_null() && field("description").is_some_and(|text| text.starts_with('/'));
    Ok(Meta {
        agent_type: field("agentType"),
        custom_type: field("customAgentType"),
        call: field("toolUseId"),
        teammate: field("name").filter(|_| !is_typed_skill),
        description: field("description").unwrap_or_default(),
        background: field("requestShape").map(|shape| shape == "background"),
        is_fork: fields["isFork"] == true,
        is_observer: fields["isObserver"] == true,
    })
}

/// Adds the outcomes that a line of a journal gives, by agent id.
pub fn journal_line(line: &Line<'_>, outcomes: &mut BTreeMap<String, Outcome>) -> Option<Damage> {
    json_fields! {
        struct Entry {
            kind = "type",
            agent_id = "agentId",
        }
    }

    jsonl::read(line, "agentId", &mut |text| {
        let entry: Entry = serde_json::from_str::<Raw>(text)?.split();
        let outcome = match entry.kind.text().as_deref() {
            Some("result") => Some(Outcome::Success),
            Some("failed") => Some(Outcome::Failure),
            _ => None,
        };
        outcomes.extend(entry.agent_id.string().zip(outcome));
        Ok(())
    })
}
