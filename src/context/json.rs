//! `context --json`.

use serde::Serialize;

use super::rows::{ContextCosts, LoadState, Row};
use super::startup::StartupContext;
use super::text;
use crate::config::{PruneLimits, prices};
use crate::model::Kind;
use crate::output::View;
use crate::prune::reason::Verdict;
use crate::prune::text::reasons;
use crate::sys::clock;

#[derive(Serialize)]
pub struct ContextJson<'a> {
    window: &'a str,
    folder: String,
    sessions: u64,
    context_tokens: u64,
    idle_tokens: u64,
    idle_usd: f64,
    is_lower_bound: bool,
    warnings: Vec<String>,
    items: Vec<ItemJson<'a>>,
    #[serde(flatten)]
    startup: &'a StartupContext,
}

#[derive(Serialize)]
pub struct ItemJson<'a> {
    kind: Kind,
    name: &'a str,
    scope: &'static str,
    plugin: Option<&'a str>,
    path: Option<String>,
    state: LoadState,
    uses: u64,
    last_used: Option<String>,
    verdict: Option<Verdict>,
    reason: Option<String>,
    idle_in: Vec<String>,
    context_tokens: u64,
    carrying_usd: f64,
}

impl<'a> ContextJson<'a> {
    pub fn new(
        all: &'a ContextCosts<'a>,
        startup: &'a StartupContext,
        kind: Option<Kind>,
        limits: PruneLimits,
        view: View<'_>,
    ) -> Self {
        let load = all.load(kind);
        let rows = all.rows.iter().filter(|row| kind.is_none_or(|kind| row.id.kind == kind));
        Self {
            window: &all.window.label,
            folder: all.folder.to_string_lossy().into(),
            sessions: all.sessions,
            startup,
            context_tokens: load.tokens,
            idle_tokens: load.idle_tokens,
            idle_usd: prices::round(load.idle_usd),
            is_lower_bound: all.is_lower_bound,
            warnings: all.warnings().iter().map(text::warning).collect(),
            items: rows.map(|row| ItemJson::new(row, limits, view)).collect(),
        }
    }
}

impl<'a> ItemJson<'a> {
    pub fn new(row: &'a Row<'a>, limits: PruneLimits, view: View<'_>) -> Self {
        Self {
            kind: row.id.kind,
            name: &row.id.name,
            scope: row.scope(),
            plugin: row.plugin(),
            path: row.definition().map(|definition| definition.path().to_string_lossy().into()),
            state: row.state,
            uses: row.uses,
            last_used: row.last_used.map(clock::iso),
            verdict: row.verdict(),
            reason: row.item.map(|item| reasons::reason(item, limits, view)),
            idle_in: row.idle_in.iter().map(|project| project.to_string_lossy().into()).collect(),
            context_tokens: row.context_tokens,
            carrying_usd: row.carrying_usd,
        }
    }
}
