//! What many sessions add up to, and what fails most across them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::summary::SessionSummary;
use crate::config::prices;
use crate::config::rule_limits::Rule;
use crate::cost::totals::{Amount, Unit};

#[derive(serde::Serialize)]
pub struct RuleCount {
    pub rule: Rule,
    pub sessions: usize,
    pub findings: usize,
}

#[derive(serde::Serialize)]
pub struct ToolCount<'a> {
    pub name: &'a str,
    pub failures: usize,
    pub calls: usize,
}

pub fn rules_by_sessions(all: &[SessionSummary]) -> Vec<RuleCount> {
    let mut counts: BTreeMap<Rule, RuleCount> = BTreeMap::new();
    for session in all {
        let mut fired = BTreeSet::new();
        for finding in &session.findings {
            let rule = finding.failure_type;
            let count = counts.entry(rule).or_insert(RuleCount { rule, sessions: 0, findings: 0 });
            count.findings += 1;
            count.sessions += usize::from(fired.insert(rule));
        }
    }
    let mut ranked: Vec<RuleCount> = counts.into_values().collect();
    ranked.sort_by_key(|count| Reverse((count.sessions, count.findings)));
    ranked
}

pub fn tools_by_failures(all: &[SessionSummary]) -> Vec<ToolCount<'_>> {
    let mut counts: BTreeMap<&str, ToolCount> = BTreeMap::new();
    for tool in all.iter().flat_map(|session| &session.tools) {
        let count = counts.entry(&tool.name).or_insert(ToolCount { name: &tool.name, failures: 0, calls: 0 });
        count.failures += tool.failures;
        count.calls += tool.calls;
    }
    let mut ranked: Vec<ToolCount> = counts.into_values().filter(|count| count.failures > 0).collect();
    ranked.sort_by_key(|count| Reverse(count.failures));
    ranked
}

/// Its `usd` is `None` if nothing in any session has a price.
pub fn total(all: &[SessionSummary]) -> Amount {
    let mut total = Amount { usd: all.is_empty().then_some(0.0), ..Amount::default() };
    for session in all {
        total.add(session.amount());
    }
    Amount { usd: total.usd.map(prices::round), ..total }
}

pub fn unit(all: &[SessionSummary]) -> Unit {
    let unpriced = all.iter().map(|session| session.unpriced_tokens).fold(0, u64::saturating_add);
    Unit::fitting(unpriced, total(all).tokens)
}
