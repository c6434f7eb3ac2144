//! `summary --json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::overview::Overview;
use crate::history::tally::Tally;
use crate::inventory::{Definition, Scope};
use crate::sys::clock;
use crate::sys::clock::Millis;

#[derive(Serialize)]
pub struct Summary<'a> {
    now: String,
    windows: Vec<WindowUsage<'a>>,
}

#[derive(Serialize)]
struct WindowUsage<'a> {
    window: &'a str,
    total: u64,
    errors: u64,
    failed: u64,
    cut_off: u64,
    running: u64,
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    cost_complete: bool,
    runs_without_tokens: u64,
    runs_with_lower_bound: u64,
    runs_unpriced: u64,
    unpriced_models: &'a BTreeSet<String>,
    history_starts: Option<String>,
    agents: Vec<Used<'a>>,
    unused: Vec<Unused<'a>>,
    unused_context_tokens_estimate: u64,
}

#[derive(Serialize)]
pub struct Used<'a> {
    name: &'a str,
    calls: u64,
    errors: u64,
    failed: u64,
    cut_off: u64,
    bad_tool_call_share: Option<f64>,
    median_duration_ms: Option<u64>,
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    cost_complete: bool,
    last_used: Option<String>,
}

#[derive(Serialize)]
pub struct Unused<'a> {
    name: &'a str,
    scope: Scope,
    path: String,
    context_tokens_estimate: u64,
}

impl<'a> Summary<'a> {
    pub fn new(overviews: &'a [Overview<'a>], now: Millis) -> Self {
        let windows = overviews.iter().map(|overview| WindowUsage {
            window: &overview.window.label,
            total: overview.total.calls,
            errors: overview.total.errors,
            failed: overview.total.failed,
            cut_off: overview.total.cut_off,
            running: overview.total.running,
            tokens: overview.total.tokens,
            cost_usd: overview.total.cost_usd(),
            cost_complete: overview.total.is_complete(),
            runs_without_tokens: overview.total.without_transcript,
            runs_with_lower_bound: overview.total.lower_bounds,
            runs_unpriced: overview.total.unpriced,
            unpriced_models: &overview.total.unpriced_models,
            history_starts: overview.history_starts.map(clock::iso),
            agents: overview.agents.iter().map(|(name, tally)| Used::new(name, tally)).collect(),
            unused: overview.unused.iter().map(|definition| Unused::new(definition)).collect(),
            unused_context_tokens_estimate: overview.idle_context_tokens(),
        });
        Self { now: clock::iso(now), windows: windows.collect() }
    }
}

impl<'a> Used<'a> {
    pub fn new(name: &'a str, tally: &Tally) -> Self {
        Self {
            name,
            calls: tally.calls,
            errors: tally.errors,
            failed: tally.failed,
            cut_off: tally.cut_off,
            bad_tool_call_share: tally.bad_tool_call_share(),
            median_duration_ms: tally.median_ms(),
            tokens: tally.tokens,
            cost_usd: tally.cost_usd(),
            cost_complete: tally.is_complete(),
            last_used: tally.last_used.map(clock::iso),
        }
    }
}

impl<'a> Unused<'a> {
    pub fn new(definition: &'a Definition) -> Self {
        let path = definition.path().to_string_lossy().into();
        Self {
            name: definition.name(),
            scope: definition.source.scope,
            path,
            context_tokens_estimate: definition.context_tokens,
        }
    }
}
