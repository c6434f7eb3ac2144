//! How each version of Claude Code handles the settings that agentctl writes.

use crate::model::{Id, Kind};
use crate::sys::text;

/// The newest version seen to ignore `skillOverrides`, and `settings.local.json` above its own folder.
const OLD: [u32; 3] = [2, 1, 100];
/// The oldest seen to accept any name in `deniedMcpServers`. One that does not skips the whole file.
const TAKES_ANY_SERVER: [u32; 3] = [2, 1, 358];
/// Before it, a hook for an event that it does not know makes it skip the whole settings file.
const TAKES_ANY_HOOK: [u32; 3] = [2, 1, 101];
/// The first that runs a hook with `args` without a shell.
const KNOWS_HOOK_ARGS: [u32; 3] = [2, 1, 139];
/// Before it, the tool that runs an agent was `Task`.
const KNOWS_AGENT_RULES: [u32; 3] = [2, 1, 63];
/// The first that reads `promptCacheTtl` and `subagentPromptCacheTtl`.
pub const KNOWS_CACHE_LIFETIMES: &str = "2.1.242";
/// Before it, `CLAUDE_CODE_SUBAGENT_MODEL` also beats the `model` of an agent's file and of a call.
pub const FILE_BEATS_SUBAGENT_MODEL: &str = "2.1.251";
/// The oldest seen to mean the newest models by aliases such as `sonnet`.
pub const KNOWS_NEWEST_MODELS: &str = "2.1.358";

/// The version of Claude Code that the user runs, if history tells.
#[derive(Clone, Debug)]
pub struct Client(pub Option<String>);

impl Client {
    pub fn newest_among(versions: Vec<String>) -> Self {
        Self(versions.into_iter().max_by_key(|version| text::version_numbers(version)))
    }

    pub fn version(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    fn numbers(&self) -> Option<[u32; 3]> {
        text::version_numbers(self.version())
    }

    /// `None` where its version is not known.
    pub fn may_invalidate_settings_for(&self, id: &Id) -> Option<bool> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if id.kind != Kind::Mcp || id.name.chars().all(is_plain) {
            return Some(false);
        }
        Some(self.numbers()? < TAKES_ANY_SERVER)
    }

    pub fn skips_settings_with_an_unknown_hook(&self) -> bool {
        self.numbers().is_some_and(|version| version < TAKES_ANY_HOOK)
    }

    pub fn needs_a_shell_for_hooks(&self) -> bool {
        self.numbers().is_some_and(|version| version < KNOWS_HOOK_ARGS)
    }

    /// False where its version is not known.
    pub fn is_before(&self, version: &str) -> bool {
        self.numbers().is_some_and(|own| Some(own) < text::version_numbers(version))
    }

    pub fn ignores_switch_of(&self, kind: Kind) -> bool {
        self.numbers().is_some_and(|version| match kind {
            Kind::Skill | Kind::Command => version <= OLD,
            Kind::Agent => version < KNOWS_AGENT_RULES,
            Kind::Mcp | Kind::Plugin | Kind::Tool => false,
        })
    }

    pub fn ignores_settings_above_its_folder(&self) -> bool {
        self.numbers().is_some_and(|version| version <= OLD)
    }
}
