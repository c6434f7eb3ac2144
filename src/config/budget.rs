//! The `[budget]` part of `config.toml`, and what it forbids.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::NonNegative;
use crate::config;
use crate::model::ANSWERING_TOOLS;

const STARTING_TOOLS: [&str; 3] = ["Agent", "Task", "Workflow"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub run_usd: Option<NonNegative>,
    /// For all of a session's subagents together.
    pub session_usd: Option<NonNegative>,
    /// An agent's own `run_usd`.
    pub agents: BTreeMap<String, NonNegative>,
}

impl Budget {
    pub fn limits_runs(&self) -> bool {
        self.run_usd.is_some() || !self.agents.is_empty()
    }

    pub fn is_set(&self) -> bool {
        self.limits_runs() || self.session_usd.is_some()
    }

    /// `names` are the agent's names, the most reliable first.
    pub fn for_run<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<f64> {
        let own = names.into_iter().find_map(|name| self.agents.get(name)).copied();
        own.or(self.run_usd).map(|limit| limit.0)
    }
}

/// For commands that need no config, so that the user still learns of a budget that is not enforced.
pub fn check(path: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct BudgetPart {
        #[serde(rename = "budget")]
        _budget: Option<Budget>,
    }
    if config::toml_text(path).ok().flatten().is_some_and(|text| text.contains("budget")) {
        config::read_toml::<BudgetPart>(path)?;
    }
    Ok(())
}

pub fn starts_agents(tool: &str) -> bool {
    STARTING_TOOLS.contains(&tool)
}

/// An agent that is told to report its results must be able to, even if it has to load the tool first.
pub fn is_for_answering(tool: &str) -> bool {
    ANSWERING_TOOLS.contains(&tool) || tool == "ToolSearch"
}
