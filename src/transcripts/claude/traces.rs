//! The traces in a record, and in a line that is too damaged to be one.

use std::collections::BTreeSet;

use serde_json::Value;
use smallvec::{SmallVec, smallvec};

use super::paths::PathFinder;
use super::record::Record;
use super::uses;
use crate::model::traces::{Trace, hash_of_word, words_in};
use crate::model::{Id, Kind};
use crate::sys::clock;
use crate::sys::clock::Millis;
use crate::sys::raw::Raw;

/// A call names what it uses before its arguments, which can be of any length.
const SEARCHED_BYTES: usize = 16 << 10;
const LONGEST_NAME: usize = 300;

pub(super) fn of_record(record: &Record<'_>, finder: &PathFinder) -> Vec<Trace> {
    let mut traces = Vec::new();
    let mut paths = BTreeSet::new();
    let mut names: SmallVec<[_; 4]> = smallvec![
        (Kind::Skill, record.attribution_skill.string()),
        (Kind::Mcp, record.attribution_mcp_server.string()),
        (Kind::Mcp, channel(record.origin).or_else(|| channel(record.attachment.origin))),
    ];
    for block in record.blocks("tool_use") {
        paths.append(&mut finder.in_input(block.input, record.cwd));
        if block.input.json().contains(".claude") || record.cwd.json().contains(".claude") {
            traces.extend(of_command(block.input, record.cwd, finder));
        }
    }
    let attachment = &record.attachment;
    if attachment.command.is_present() && attachment.hook_name.is_present() {
        names.push((Kind::Mcp, server_of_hook(attachment.command)));
        paths.append(&mut finder.in_input(attachment.command, record.cwd));
    } else if attachment.filename.is_present() {
        paths.append(&mut finder.in_input(attachment.filename, record.cwd));
    }
    for hook in record.hook_infos.items() {
        let command = hook.fields().into_iter().find(|(key, _)| *key == "command");
        names.push((Kind::Mcp, command.and_then(|(_, command)| server_of_hook(command))));
    }
    for text in record.raw_texts().filter(|_| record.kind.is("user")) {
        let opens_with = |words: &str| text.escaped_text().is_some_and(|text| text.starts_with(words));
        if opens_with("<bash-input>") {
            paths.append(&mut finder.in_input(text, record.cwd));
        } else if opens_with("Base directory") {
            // However a later Claude Code comes to call a skill, its text says where it is from.
            let folder = text.text().and_then(|text| uses::skill_folder(&text));
            paths.extend(folder.and_then(|folder| finder.shortened(&folder.replace('\\', "/"))));
        }
    }
    if attachment.kind.is("nested_memory") {
        traces.extend(attachment.path.string().map(|path| Trace::Instructions { path }));
    }
    traces.extend(paths.into_iter().map(|path| Trace::Path { path }));
    for (kind, name) in names {
        traces.extend(
            name.filter(|name| name.len() <= LONGEST_NAME).map(|name| Trace::Activity(Id::new(kind, name))),
        );
    }
    traces
}

fn of_command(input: Raw<'_>, cwd: Raw<'_>, finder: &PathFinder) -> Option<Trace> {
    let command = input.fields().into_iter().find(|(key, _)| *key == "command")?.1.text()?;
    let command = &command[..command.floor_char_boundary(SEARCHED_BYTES)];
    let words = || words_in(command).map(hash_of_word).collect();
    finder
        .may_pick_an_item(command, &cwd.text().unwrap_or_default())
        .then(|| Trace::Command { words: words() })
}

fn channel(origin: Raw<'_>) -> Option<String> {
    let origin: Value = Some(origin).filter(|origin| origin.json().contains("channel"))?.parse()?;
    origin["server"].as_str().map(Into::into)
}

/// A hook of the type `mcp_tool` is recorded with the command `server/tool`.
fn server_of_hook(command: Raw<'_>) -> Option<String> {
    let command = command.text()?;
    let (server, tool) = command.split_once('/')?;
    let is_program = server.is_empty()
        || server.starts_with(['.', '~', '$', '"'])
        || server.contains(' ') && !server.starts_with("claude.ai ");
    (!is_program && !tool.contains(['/', ' '])).then(|| server.into())
}

/// With the line's own time, if that can be made out. A listing names everything and uses nothing, and
/// neither does a tool's result.
pub(super) fn of_damaged_line(line: &[u8]) -> Option<(Trace, Option<Millis>)> {
    let end = &line[line.len().saturating_sub(SEARCHED_BYTES).max(SEARCHED_BYTES).min(line.len())..];
    let text =
        String::from_utf8_lossy(&[&line[..line.len().min(SEARCHED_BYTES)], end].concat()).replace("\\n", " ");
    let is_passive = ["\"tool_result\"", "_listing", "_delta\""].iter().any(|mark| text.contains(mark));
    if is_passive && !["\"tool_use\"", "<command-"].iter().any(|mark| text.contains(mark)) {
        return None;
    }
    let mut words = BTreeSet::new();
    for word in words_in(&text).filter(|word| word.len() <= LONGEST_NAME) {
        words.insert(hash_of_word(word));
        // Either part of `mcp__server__tool` can hold `__`.
        for (at, _) in word.match_indices("__").filter(|_| word.starts_with("mcp__")) {
            words.insert(hash_of_word(&word[..at]));
        }
    }
    let times = text.split("\"timestamp\"").skip(1).filter_map(|rest| clock::parse(rest.split('"').nth(1)?));
    (!words.is_empty()).then(|| (Trace::DamagedLine { words }, times.max()))
}
