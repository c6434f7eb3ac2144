//! The sizes in a conversation's first request, and the records of hooks.

use super::record::{Record, text_of};
use crate::model::startup::{HookRun, Opening, StartupPart};
use crate::sys::clock::Millis;
use crate::sys::raw::Raw;
use crate::sys::raw::json_fields;
use crate::sys::stable_hash;

json_fields! {
    /// An entry of any of the lists that are read here.
    struct ListEntry {
        name = "name",
        path = "path",
        content = "content",
        schema = "schema",
        command = "command",
        duration_ms = "durationMs",
    }
}

/// For a record from before the first reply. An attachment reached the model only if it has `rendered`.
pub(super) fn add_record(opening: &mut Opening, record: &Record<'_>) {
    if record.kind.is("user") {
        return opening.add_bytes(StartupPart::Other, record.texts().map(|text| text.len()).sum());
    }
    let attachment = &record.attachment;
    let mut bytes: usize = entries(record.rendered).map(|entry| text_of(entry.content).len()).sum();
    if bytes == 0 {
        return;
    }
    let part = match attachment.kind.text().as_deref().unwrap_or_default() {
        "agent_listing_delta" => StartupPart::Agents,
        "skill_listing" => StartupPart::Skills,
        "mcp_instructions_delta" => StartupPart::Mcp,
        "instructions" => {
            for file in entries(attachment.files) {
                opening.instructions.extend(file.path.string().map(|path| (path, length(file.content))));
            }
            StartupPart::Instructions
        }
        "deferred_tools_delta" => {
            for name in attachment.added_names.items().into_iter().filter_map(Raw::string) {
                let line = bytes.min(name.len() + 1);
                if name.starts_with("mcp__") {
                    opening.add_bytes(StartupPart::Mcp, line);
                    bytes -= line;
                } else {
                    opening.tools.insert(name, line);
                }
            }
            StartupPart::Tools
        }
        kind if kind.starts_with("hook_") => StartupPart::Hooks,
        _ => StartupPart::Other,
    };
    opening.add_bytes(part, bytes);
}

/// The snapshot is written twice, and only the copy after the first reply has the tools. Says whether this is it.
pub(super) fn add_snapshot(opening: &mut Opening, record: &Record<'_>) -> bool {
    let snapshot = &record.attachment;
    if !snapshot.tools.is_present() || !snapshot.kind.is("prompt_snapshot") {
        return false;
    }
    let prompt: usize = snapshot.system_prompt.items().into_iter().map(length).sum();
    opening.add_bytes(StartupPart::System, prompt + length(snapshot.cli_prefix));
    for tool in entries(snapshot.tools) {
        let (name, bytes) = (tool.name.string().unwrap_or_default(), tool.schema.json().len());
        if name.starts_with("mcp__") {
            opening.add_bytes(StartupPart::Mcp, bytes);
        } else {
            opening.add_bytes(StartupPart::Tools, bytes);
            opening.tools.insert(name, bytes);
        }
    }
    opening.has_snapshot = true;
    true
}

pub(super) fn hook_runs(record: &Record<'_>, ts: Millis) -> Vec<HookRun> {
    let id = |at: usize| stable_hash(format!("{} {ts} {at}", record.uuid.json()));
    let mut runs = Vec::new();
    if record.hook_infos.is_present() {
        for (at, hook) in entries(record.hook_infos).enumerate() {
            let (command, duration_ms) =
                (hook.command.string().unwrap_or_default(), hook.duration_ms.count().unwrap_or(0));
            runs.push(HookRun {
                id: id(at),
                ts,
                event: "Stop".into(),
                command,
                is_run: true,
                duration_ms,
                ..HookRun::default()
            });
        }
    }
    let hook = &record.attachment;
    let Some(event) = hook.hook_event.string() else { return runs };
    let has_failed = hook.kind.is("hook_non_blocking_error") || hook.kind.is("hook_error_during_execution");
    let has_timed_out = hook.kind.is("hook_cancelled") && hook.timed_out.is_true();
    // The summary of a turn's Stop hooks repeats their runs, but not how each ended.
    let is_run = event != "Stop" && (has_failed || has_timed_out || hook.kind.is("hook_success"));
    if is_run || has_failed || has_timed_out {
        let command = hook.command.string().or(hook.hook_name.string()).unwrap_or_default();
        let duration_ms = hook.duration_ms.count().filter(|_| is_run).unwrap_or(0);
        let exit_code = hook.exit_code.parse().filter(|_| has_failed);
        runs.push(HookRun {
            id: id(0),
            ts,
            event,
            command,
            is_run,
            has_failed,
            has_timed_out,
            duration_ms,
            exit_code,
        });
    }
    runs
}

fn entries(list: Raw<'_>) -> impl Iterator<Item = ListEntry<'_>> {
    list.items().into_iter().map(Raw::split)
}

fn length(text: Raw<'_>) -> usize {
    text.text().map_or(0, |text| text.len())
}
