//! `tune --json`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::check::{EditCheck, Figures};
use super::findings::{Findings, Proposal};
use super::significance::Trend;
use crate::change::key_edit::{KeyEdit, Tuning};
use crate::config::places::Places;
use crate::sys::clock;

#[derive(Serialize)]
pub struct Tune<'a> {
    window: &'a str,
    total_usd: f64,
    is_lower_bound: bool,
    proposals: Vec<ProposalJson<'a>>,
    applied: Vec<CheckJson<'a>>,
    waiting: Vec<WaitingJson<'a>>,
    /// What `--apply` wrote.
    edited: Vec<EditJson>,
}

#[derive(Serialize)]
pub struct EditJson {
    agent: Option<String>,
    kind: Tuning,
    path: Option<String>,
    key: String,
    value: Value,
}

#[derive(Serialize)]
struct ProposalJson<'a> {
    #[serde(flatten)]
    edit: EditJson,
    saving_usd: f64,
    saving_share: Option<f64>,
    is_lower_bound: bool,
    tokens_saved: Option<u64>,
    also_affects: &'a [String],
    assumes: &'a str,
    risk: &'a str,
    by_hand: Option<&'a str>,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    #[serde(flatten)]
    edit: EditJson,
    at: String,
    took_effect: Option<bool>,
    before: Figures,
    after: Figures,
    cost: Trend,
    failures: Trend,
    missing_tools: &'a BTreeSet<String>,
}

#[derive(Serialize)]
struct WaitingJson<'a> {
    agent: &'a str,
    runs_needed: usize,
}

impl EditJson {
    pub fn new(edit: &KeyEdit, places: &Places) -> Self {
        let path = Some(places.expand(&edit.file).to_string_lossy().into());
        Self {
            agent: edit.agent.clone(),
            kind: edit.kind,
            path,
            key: edit.key.clone(),
            value: edit.value.clone(),
        }
    }
}

impl<'a> Tune<'a> {
    pub fn new(findings: &'a Findings, is_lower_bound: bool, edited: &[KeyEdit], places: &Places) -> Self {
        let proposal = |proposal: &'a Proposal| {
            let mut edit = EditJson::new(&proposal.edit, places);
            if proposal.by_hand.is_some() {
                edit.path = None;
            }
            ProposalJson {
                edit,
                saving_usd: proposal.saving_usd,
                saving_share: (findings.bill_usd > 0.0)
                    .then(|| (proposal.saving_usd / findings.bill_usd * 1e4).round() / 1e4),
                is_lower_bound: proposal.is_lower_bound,
                tokens_saved: proposal.tokens_saved,
                also_affects: &proposal.also_affects,
                assumes: &proposal.assumes,
                risk: proposal.risk,
                by_hand: proposal.by_hand.as_deref(),
            }
        };
        let check = |check: &'a EditCheck| CheckJson {
            edit: EditJson::new(&check.edit, places),
            at: clock::iso(check.at),
            took_effect: check.took_effect(),
            before: check.before.figures(),
            after: check.after.figures(),
            cost: check.cost(),
            failures: check.failures(),
            missing_tools: &check.missing_tools,
        };
        Self {
            window: &findings.window.label,
            total_usd: findings.bill_usd,
            is_lower_bound,
            proposals: findings.proposals.iter().map(proposal).collect(),
            applied: findings.applied.iter().map(check).collect(),
            waiting: findings
                .waiting
                .iter()
                .map(|(agent, more)| WaitingJson { agent, runs_needed: *more })
                .collect(),
            edited: edited.iter().map(|edit| EditJson::new(edit, places)).collect(),
        }
    }
}
