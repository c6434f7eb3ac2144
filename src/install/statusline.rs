//! Our `statusLine` in Claude Code's settings.json. The user's own is never touched.

use anyhow::Result;
use serde_json::json;

use super::hooks::{HookCommand, HookFile};
use super::{Target, hooks};

pub(super) const KEY: &str = "statusLine";
const SUBCOMMAND: &str = "statusline";
/// Without it, Claude Code does not refresh the line while a session waits for background agents.
pub(super) const REFRESH: &str = "refreshInterval";
const REFRESH_SECONDS: u32 = 5;

pub(super) fn ours(file: &HookFile<'_>, target: &Target<'_>) -> Option<HookCommand> {
    hooks::call_of(SUBCOMMAND, file.json.get(&[KEY]), target)
}

/// Adds it if it is wanted and there is none, and points one of ours at this binary.
pub fn install(file: &mut HookFile<'_>, is_wanted: bool, target: &Target<'_>) -> Result<()> {
    let command = json!(hooks::shell_line(&hooks::command_words(SUBCOMMAND, target)?));
    if ours(file, target).is_some() {
        file.json.set(&[KEY, "command"], &command)?;
    } else if is_wanted && file.json.get(&[KEY]).is_null() {
        file.json.set(&[KEY], &json!({"type": "command", "command": command}))?;
    }
    if ours(file, target).is_some() && file.json.get(&[KEY, REFRESH]).is_null() {
        file.json.set(&[KEY, REFRESH], &json!(REFRESH_SECONDS))?;
    }
    Ok(())
}

pub fn remove(file: &mut HookFile<'_>, target: &Target<'_>) -> Result<()> {
    if ours(file, target).is_some() {
        file.json.remove(&[KEY])?;
    }
    Ok(())
}

/// Why `install` will not add it.
pub fn obstacle(file: &HookFile<'_>, target: &Target<'_>) -> Option<String> {
    if file.json.get(&[KEY]).is_null() || ours(file, target).is_some() {
        return None;
    }
    let command = target.places.command(SUBCOMMAND);
    Some(format!("your own status line stays; to add ours to it, pipe its input to `{command}`"))
}
