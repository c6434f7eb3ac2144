//! The settings that `tune` may write, and what beats a value in the user's own file.

use std::collections::HashMap;

use serde_json::Value;

use crate::config::Env;
use crate::config::project::FolderAccess;
use crate::config::settings::{Layer, Settings};

#[derive(Clone, Copy, PartialEq)]
pub struct Setting {
    pub key: &'static str,
    /// Environment variables that win over it.
    variables: &'static [&'static str],
}

pub const SUBAGENT_MODEL: Setting =
    Setting { key: "env.CLAUDE_CODE_SUBAGENT_MODEL", variables: &["CLAUDE_CODE_SUBAGENT_MODEL"] };
pub const MAIN_CACHE: Setting = Setting {
    key: "promptCacheTtl",
    variables: &["FORCE_PROMPT_CACHING_5M", "CLAUDE_CODE_PROMPT_CACHE_TTL"],
};
pub const SUBAGENT_CACHE: Setting = Setting {
    key: "subagentPromptCacheTtl",
    variables: &["FORCE_PROMPT_CACHING_5M", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"],
};
pub const COMPACTION: Setting =
    Setting { key: "autoCompactWindow", variables: &["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] };
const ALL: [Setting; 4] = [SUBAGENT_MODEL, MAIN_CACHE, SUBAGENT_CACHE, COMPACTION];

impl Setting {
    fn keys(self) -> Vec<&'static str> {
        self.key.split('.').collect()
    }
}

pub struct Overrides<'a> {
    env: Env<'a>,
    global: Settings,
    /// Those that a variable of agentctl's own environment decides.
    by_shell: Vec<Setting>,
    by_project: HashMap<Option<String>, Vec<Setting>>,
}

impl<'a> Overrides<'a> {
    pub fn new(env: Env<'a>, is_variable_set: impl Fn(&str) -> bool) -> Self {
        let by_shell = ALL
            .into_iter()
            .filter(|setting| setting.variables.iter().any(|name| is_variable_set(name)))
            .collect();
        Self { env, global: Settings::global(env.places), by_shell, by_project: HashMap::new() }
    }

    /// The value that applies outside any project.
    pub fn value(&self, setting: Setting) -> Option<&Value> {
        self.global.get(&setting.keys()).map(|(value, _)| value)
    }

    /// Whether an edit of the user's settings would change nothing in this project.
    pub fn is_decided(&mut self, setting: Setting, project: Option<&str>) -> bool {
        let decided = self.by_project.entry(project.map(Into::into)).or_insert_with(|| {
            let folder = project
                .filter(|_| self.env.reach == FolderAccess::Projects)
                .map(|root| self.env.places.expand(root));
            let settings =
                folder.map_or(self.global.clone(), |folder| self.global.in_folder(self.env.places, &folder));
            let is_beaten = |setting: &Setting| {
                let winner = settings.get(&setting.keys());
                winner.is_some_and(|(_, file)| file.layer != Layer::User)
                    || setting.variables.iter().any(|name| settings.get(&["env", name]).is_some())
            };
            ALL.into_iter().filter(is_beaten).collect()
        });
        decided.contains(&setting) || self.by_shell.contains(&setting)
    }
}
