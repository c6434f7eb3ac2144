//! What a session had listed, and the size of the text that offered it. The text is not kept.

use std::collections::HashSet;

use super::record::Attachment;
use crate::model::listing::{Channel, Listed, Listing, ServerState};
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;

json_fields! {
    /// An object with a name, or one that holds tools.
    struct Named {
        name = "name",
        defer_loading = "defer_loading",
        tools = "tools",
    }
}

pub fn of_attachment(kind: &str, attachment: &Attachment<'_>) -> Option<Listing> {
    let (channel, added, removed) = match kind {
        "agent_listing_delta" => (
            Channel::Agents,
            with_texts(attachment.added_types, attachment.added_lines),
            attachment.removed_types,
        ),
        "skill_listing" => (Channel::Skills, skills(attachment), Raw::default()),
        "mcp_instructions_delta" => {
            let added = with_texts(attachment.added_names, attachment.added_blocks);
            (Channel::Instructions, added, attachment.removed_names)
        }
        "deferred_tools_delta" => {
            let mut added = with_texts(attachment.added_names, attachment.added_lines);
            added.retain(|tool| is_mcp(&tool.name));
            (Channel::ToolNames, added, attachment.removed_names)
        }
        "deferred_tools_record" => {
            (Channel::LoadedSchemas, schemas(attachment.entries, true), Raw::default())
        }
        "prompt_snapshot" => return whole_schemas(attachment.tools),
        _ => return None,
    };
    let mut failing = Vec::new();
    for (servers, state) in [
        (attachment.failed_mcp_servers, ServerState::Failed),
        (attachment.needs_auth_mcp_servers, ServerState::NeedsAuth),
    ] {
        for server in servers.items() {
            let name = server.string().or_else(|| server.split::<Named>().name.string());
            failing.extend(name.map(|name| (name, state)));
        }
    }
    Some(Listing {
        channel,
        is_initial: attachment.is_initial.is_true(),
        added,
        removed: strings(removed),
        failing,
    })
}

pub fn of_request_shape(shape: Raw<'_>) -> Option<Listing> {
    whole_schemas(shape.split::<Named>().tools)
}

/// The MCP tools that are not deferred. A side request has no tools, and says nothing of the session.
fn whole_schemas(tools: Raw<'_>) -> Option<Listing> {
    if !tools.json().contains("\"name\"") {
        return None;
    }
    Some(Listing {
        channel: Channel::Schemas,
        is_initial: true,
        added: schemas(tools, false),
        ..Listing::default()
    })
}

fn schemas(tools: Raw<'_>, with_deferred: bool) -> Vec<Listed> {
    let mut listed = Vec::new();
    if !tools.json().contains("\"mcp__") {
        return listed;
    }
    for tool in tools.items() {
        let Named { name, defer_loading, .. } = tool.split();
        if let Some(name) = name.string()
            && is_mcp(&name)
            && (with_deferred || !defer_loading.is_true())
        {
            listed.push(Listed { name, bytes: tool.json().len(), ..Listed::default() });
        }
    }
    listed
}

fn is_mcp(tool: &str) -> bool {
    tool.starts_with("mcp__")
}

fn strings(list: Raw<'_>) -> Vec<String> {
    list.items().into_iter().filter_map(Raw::string).collect()
}

fn with_texts(names: Raw<'_>, texts: Raw<'_>) -> Vec<Listed> {
    let texts = texts.items();
    let mut listed = Vec::new();
    for (at, name) in names.items().into_iter().enumerate() {
        let Some(name) = name.string() else { continue };
        let bytes = texts.get(at).and_then(|text| text.text()).map_or(0, |text| text.len() + 1);
        listed.push(Listed { name, bytes, ..Listed::default() });
    }
    listed
}

fn skills(attachment: &Attachment<'_>) -> Vec<Listed> {
    skill_entries(
        &attachment.content.text().unwrap_or_default(),
        strings(attachment.names).into_iter().collect(),
    )
}

/// An entry is `- name (alias): text`. Its text can go on over lines that look like entries.
fn skill_entries(content: &str, mut names: HashSet<String>) -> Vec<Listed> {
    let has_names = !names.is_empty();
    let mut entries: Vec<Listed> = Vec::new();
    for line in content.lines() {
        let entry = skill_entry(line).filter(|entry| {
            if has_names {
                names.remove(&entry.name)
            } else {
                entry.name.matches(' ').count() < 3 && !entry.name.contains(['`', '"', '*', ','])
            }
        });
        match (entry, entries.last_mut()) {
            (Some(entry), _) => entries.push(entry),
            (None, Some(last)) => last.bytes += line.len() + 1,
            (None, None) => {}
        }
    }
    // A name in a form that we cannot read was listed all the same.
    let mut unread: Vec<String> = names.into_iter().collect();
    unread.sort();
    entries.extend(unread.into_iter().map(|name| Listed { name, ..Listed::default() }));
    entries
}

fn skill_entry(line: &str) -> Option<Listed> {
    let rest = line.strip_prefix("- ")?;
    let head = rest.split(": ").next()?;
    let (name, alias) = match head.strip_suffix(')').and_then(|head| head.rsplit_once(" (")) {
        Some((name, alias)) => (name, Some(alias.into())),
        None => (head, None),
    };
    if name.is_empty() {
        return None;
    }
    Some(Listed { name: name.into(), alias, bytes: line.len() + 1, is_bare: head.len() == rest.len() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_without_a_name_is_none_and_shifts_no_other() {
        assert_eq!(skill_entries("- \n- : text\n-  (alias)", HashSet::new()), []);
        let listed = with_texts(Raw::new(r#"["", null, "a"]"#), Raw::new(r#"["", "", "- a"]"#));
        assert_eq!(listed, [Listed { name: "a".into(), bytes: 4, ..Listed::default() }]);
    }

    #[test]
    fn a_bullet_inside_a_description_is_no_skill() {
        let content = "- kit:a (kit:front): One\n- tip: not a skill\n- bare";
        let entries = skill_entries(content, ["kit:a".into(), "bare".into()].into());
        let seen: Vec<_> = entries
            .iter()
            .map(|entry| (&*entry.name, entry.alias.as_deref(), entry.bytes, entry.is_bare))
            .collect();
        assert_eq!(seen, [("kit:a", Some("kit:front"), 44, false), ("bare", None, 7, true)]);
    }
}
