//! agentctl's own Claude Code plugin, which supplies the hooks and `/observe`.

use std::path::PathBuf;

use serde_json::Value;

use super::Target;
use super::hooks::EVENTS;
use crate::config::settings::Settings;
use crate::inventory::installed::Installed;
use crate::inventory::plugins::Plugin;
use crate::sys::files;
use crate::sys::files::real_path;

const NAME: &str = "agentctl";
/// How Claude Code names the plugin's `/observe` in an event.
pub const OBSERVE_COMMAND: &str = "agentctl:observe";

pub struct OwnPlugin {
    pub id: String,
    pub program: PathBuf,
    /// By the user's or the managed settings, rather than a project's.
    pub is_on_by_default: bool,
    pub is_on_here: bool,
}

/// The plugin, if it is whole, is switched on, and records in this data folder.
pub fn find(target: &Target<'_>) -> Option<OwnPlugin> {
    // Its hooks take no folder flags.
    if real_path(&target.places.data) != real_path(&target.data_without_flag) {
        return None;
    }
    let global = Settings::global(target.places);
    let here = global.in_folder(target.places, target.cwd);
    let mut found = Vec::new();
    for plugin in Installed::find(target.places, &global, target.reach).plugins {
        let program = plugin.folder.join("bin").join(NAME);
        if plugin.prefix == NAME && has_hooks(&plugin) && which::which(&program).is_ok() {
            found.push(OwnPlugin {
                is_on_by_default: plugin.is_on(&global),
                is_on_here: plugin.is_on(&here),
                id: plugin.id,
                program,
            });
        }
    }
    found.retain(|plugin| plugin.is_on_by_default || plugin.is_on_here);
    found.into_iter().max_by_key(|plugin| plugin.is_on_by_default)
}

/// The plugin, if it makes hooks in the user's settings unnecessary.
pub fn supplier(target: &Target<'_>) -> Option<OwnPlugin> {
    find(target).filter(|plugin| plugin.is_on_by_default)
}

fn has_hooks(plugin: &Plugin) -> bool {
    let Ok(Some(text)) = files::read_text(&plugin.folder.join("hooks/hooks.json")) else { return false };
    let file: Value = serde_json::from_str(&text).unwrap_or_default();
    EVENTS.iter().all(|event| file["hooks"][event].to_string().contains("bin/agentctl"))
}
