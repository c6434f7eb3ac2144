//! The budget guard: whether a tool call that is about to run is past a budget.

use std::path::Path;

use anyhow::{Context, Result};

use super::meter::Meter;
use crate::config;
use crate::config::places::Places;
use crate::config::prices::Prices;
use crate::config::{Config, budget};

/// A tool call that is about to run.
pub struct PendingCall<'a> {
    pub session: &'a str,
    pub transcript: Option<&'a Path>,
    pub tool: String,
    /// Set inside a subagent.
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
}

/// The budget that has been used up.
pub enum Refusal {
    Run { spent_usd: f64, limit_usd: f64 },
    Session { spent_usd: f64, limit_usd: f64 },
}

pub fn refusal(call: &PendingCall<'_>, places: &Places) -> Result<Option<Refusal>> {
    let starts_agents = budget::starts_agents(&call.tool);
    if call.tool.is_empty()
        || budget::is_for_answering(&call.tool)
        || call.agent_id.is_none() && !starts_agents
    {
        return Ok(None);
    }
    // `Config::load` would compile the user's patterns, and nothing here is masked.
    let config: Config = config::read_toml(&places.config())?.unwrap_or_default();
    let agent_id = call.agent_id.as_deref().filter(|_| config.budget.limits_runs());
    let session_limit = config.budget.session_usd.filter(|_| starts_agents);
    if agent_id.is_none() && session_limit.is_none() {
        return Ok(None);
    }

    let prices = Prices::with_overrides(&config.prices)?;
    let meter = Meter::new(call.session, call.transcript, places, &prices).context("a bad session id")?;
    if let Some(id) = agent_id {
        let (spent, definition) = meter.agent(id).context("cannot read the subagent's transcript")?;
        let limit = config.budget.for_run(definition.iter().chain(&call.agent_type).map(String::as_str));
        if let Some(limit) = limit.filter(|limit| spent.usd >= *limit) {
            return Ok(Some(Refusal::Run { spent_usd: spent.usd, limit_usd: limit }));
        }
    }
    if let Some(limit) = session_limit {
        let spent = meter.session();
        if spent.usd >= limit.0 {
            return Ok(Some(Refusal::Session { spent_usd: spent.usd, limit_usd: limit.0 }));
        }
    }
    Ok(None)
}
