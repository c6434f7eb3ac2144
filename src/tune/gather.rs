//! One pass over the priced requests, for every proposal and every check.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::check::{Check, LOOK_BACK};
use super::models::{Adviser, ModelSource, chooses_its_model};
use super::overrides::{COMPACTION, MAIN_CACHE, Overrides, SUBAGENT_CACHE, SUBAGENT_MODEL};
use super::replay::{self, Savings};
use super::{Findings, proposals};
use crate::change::journal::Journal;
use crate::config::families::Families;
use crate::config::prices;
use crate::history::requests::{self, Family, Payer, PricedRequest};
use crate::history::run_cost::{RunCost, RunTokens};
use crate::history::tally::RunStats;
use crate::inventory::{Definition, Key};
use crate::model::Actor;
use crate::model::invocation::Invocation;
use crate::output::View;
use crate::sys::clock::{Millis, Window};
use crate::usage::UsageIndex;

/// What the window's requests add up to.
#[derive(Default)]
pub struct Replayed<'a> {
    pub bill_usd: f64,
    pub subagents_usd: f64,
    pub main_cache: Savings,
    pub subagent_cache: Savings,
    pub by_compacting_usd: f64,
    /// Each agent file that ran, with what a token at its start cost over all of its runs.
    pub files: HashMap<&'a Key, (&'a Definition, f64)>,
}

struct Pass<'a, 'e> {
    index: &'a UsageIndex<'e>,
    time: RangeInclusive<Millis>,
    overrides: Overrides<'e>,
    families: Families,
    adviser: Adviser<'a>,
    replayed: Replayed<'a>,
    checks: Vec<Check>,
}

pub fn findings<'e>(
    index: &UsageIndex<'e>,
    window: &Window,
    overrides: Overrides<'e>,
    view: View<'_>,
) -> Result<Findings> {
    let env = index.env;
    let mut checks = Vec::new();
    for (later_changes, entry) in Journal::load(env.places)?.entries.into_iter().rev().enumerate() {
        let in_effect = entry.edited.into_iter().filter(|edit| edit.is_in_effect(env.places) == Some(true));
        checks.extend(in_effect.map(|edit| Check::new(edit, entry.at, later_changes)));
    }
    let time = window.range(env.now);
    let start = checks.iter().map(|check| check.at - LOOK_BACK).fold(*time.start(), Millis::min);
    let (families, adviser) = (Families::new(env.prices), Adviser::new(env.prices));
    let mut pass = Pass { index, time, overrides, families, adviser, replayed: Replayed::default(), checks };
    requests::each_family(index.store, env.prices, start..=env.now, |family| {
        pass.add_runs(family);
        pass.add_conversations(family);
    })?;

    let Pass { overrides, adviser, replayed, mut checks, .. } = pass;
    for check in &mut checks {
        check.finish(index.store)?;
    }
    let (mut all, waiting) = proposals::for_tools(index, &replayed)?;
    for advice in adviser.finish(replayed.subagents_usd) {
        all.extend(proposals::for_model(&advice, index, view));
    }
    all.extend(proposals::for_settings(&replayed, index, &overrides)?);
    for proposal in &mut all {
        proposal.saving_usd = prices::round(proposal.saving_usd);
        proposals::check_that_it_can_be_made(proposal, index);
    }
    all.sort_by_key(|proposal| (proposal.edit.agent.clone(), proposal.edit.file.clone()));
    all.sort_by(|a, b| b.saving_usd.total_cmp(&a.saving_usd));
    Ok(Findings {
        window: window.clone(),
        bill_usd: prices::round(replayed.bill_usd),
        proposals: all,
        applied: checks,
        waiting,
    })
}

impl Pass<'_, '_> {
    fn add_runs(&mut self, family: &Family) {
        let began: HashMap<&str, Millis> =
            family.sessions.iter().map(|session| (&*session.id, session.began)).collect();
        for (run, requests) in family.runs.iter().zip(family.requests_by_run()) {
            let source = ModelSource::of(run, self.index);
            for check in self.checks.iter_mut().filter(|check| !check.is_of_sessions()) {
                if is_about(check, run, source, self.index) {
                    check.add_run(
                        run,
                        began.get(&*run.session_id).copied().unwrap_or(run.ts),
                        &requests,
                        &self.families,
                    );
                }
            }
            if !self.time.contains(&run.ts) {
                continue;
            }
            self.replayed.bill_usd += run.cost_usd.unwrap_or(0.0);
            self.replayed.subagents_usd += run.cost_usd.unwrap_or(0.0);
            let Some(source) = source else { continue };
            if let Some(file) = source.definition() {
                self.replayed.files.entry(&file.key).or_insert((file, 0.0)).1 +=
                    replay::usd_per_start_token(&requests);
            }
            let is_decided = source.follows_the_variable()
                && !chooses_its_model(run)
                && self.overrides.is_decided(SUBAGENT_MODEL, run.project.as_deref());
            if let Some(cost) =
                RunCost::new(run, RunTokens::new(&requests, self.index.env.prices)).filter(|_| !is_decided)
            {
                self.adviser.add(run, &cost, source);
            }
        }
    }

    fn add_conversations(&mut self, family: &Family) {
        for check in self.checks.iter_mut().filter(|check| check.is_of_sessions()) {
            check.add_sessions(family);
        }
        let counts =
            |priced: &PricedRequest| family.billed_at(priced).is_some_and(|ts| self.time.contains(&ts));
        for conversation in
            family.conversations.iter().filter(|conversation| conversation.requests.iter().any(counts))
        {
            let outside_runs = conversation
                .requests
                .iter()
                .filter(|priced| counts(priced) && !matches!(priced.payer, Payer::Run(_)));
            self.replayed.bill_usd += outside_runs.filter_map(|priced| priced.usd.as_ref().ok()).sum::<f64>();
            let saved = replay::savings(&conversation.requests, counts);
            let project = family.sessions[conversation.session].project.as_deref();
            let (setting, sum) = match conversation.actor {
                Actor::Main => (MAIN_CACHE, &mut self.replayed.main_cache),
                Actor::Agent(_) => (SUBAGENT_CACHE, &mut self.replayed.subagent_cache),
            };
            if !self.overrides.is_decided(setting, project) {
                sum.with_an_hour += saved.with_an_hour;
                sum.with_five_minutes += saved.with_five_minutes;
            }
            if !self.overrides.is_decided(COMPACTION, project) {
                self.replayed.by_compacting_usd += saved.by_compacting;
            }
        }
    }
}

fn is_about(
    check: &Check,
    run: &Invocation,
    source: Option<ModelSource<'_>>,
    index: &UsageIndex<'_>,
) -> bool {
    let edit = &check.edit;
    match source {
        _ if edit.agent.is_none() => !RunStats::from(run).is_imported,
        Some(source) if edit.key == SUBAGENT_MODEL.key => source.follows_the_variable(),
        Some(ModelSource::File(file)) => file.path() == index.env.places.expand(&edit.file),
        _ => false,
    }
}
