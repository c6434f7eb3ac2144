//! One pass over the priced requests, for every proposal and every check.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::check::{EditCheck, LOOK_BACK};
use super::findings::{Findings, Proposal};
use super::observed::Observed;
use super::obstacles::Obstacles;
use super::{proposals, tool_proposals};
use crate::change::Change;
use crate::change::journal::Journal;
use crate::config::client::Client;
use crate::config::{Env, prices};
use crate::history::requests::{self, SessionFamily};
use crate::history::store::Store;
use crate::model::next_step::NOTABLE_SHARE;
use crate::output::View;
use crate::sys::clock::{Millis, Window};
use crate::usage::UsageIndex;

pub fn findings(index: &UsageIndex<'_>, window: &Window, view: View<'_>) -> Result<Findings> {
    findings_over(0.0, index, window, view)
}

/// For next steps, which name only a notable saving. It leaves out the smaller proposals of fewer tools, since each
/// needs every run of its agent: with a year of history, that is a tenth of the time of `status`.
pub fn notable_findings(index: &UsageIndex<'_>, view: View<'_>) -> Result<Findings> {
    findings_over(NOTABLE_SHARE, index, &super::default_window(), view)
}

fn findings_over(
    share_of_bill: f64,
    index: &UsageIndex<'_>,
    window: &Window,
    view: View<'_>,
) -> Result<Findings> {
    let (store, env) = (index.store, index.env);
    let time = window.range(env.now);
    let mut checks = edits_in_effect(index)?;
    let mut observed = Observed::new(index, time.clone(), store.start_folders(*time.start())?);
    // A check looks at the time before its edit, which may lie before the window.
    let start = checks.iter().map(|check| check.at - LOOK_BACK).fold(*time.start(), Millis::min);
    requests::each_family(store, env.prices, start..=env.now, |family| {
        add_family(family, &mut observed, &mut checks);
    })?;
    for check in &mut checks {
        check.finish(store)?;
    }

    let obstacles = Obstacles {
        observed: &observed,
        client: client(store, &time)?,
        session_agents: store.session_agents()?,
    };
    let tools = tool_proposals::for_tools(&obstacles, share_of_bill * observed.bill_usd)?;
    let mut outcomes = proposals::for_models(&obstacles, view);
    outcomes.extend(tools.judged);
    outcomes.extend(proposals::for_caches(&obstacles));
    outcomes.push(proposals::for_compaction(&obstacles));

    let (mut proposals, mut dismissals) = (Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(mut proposal) => {
                proposal.saving_usd = prices::round(proposal.saving_usd);
                check_that_it_can_be_made(&mut proposal, env);
                proposals.push(proposal);
            }
            Err(dismissal) => dismissals.push(dismissal),
        }
    }
    proposals.sort_by_key(|proposal| (proposal.edit.agent.clone(), proposal.edit.file.clone()));
    proposals.sort_by(|a, b| b.saving_usd.total_cmp(&a.saving_usd));
    let first_covered = store.reaches_back_to()?.unwrap_or(env.now).max(*time.start());
    Ok(Findings {
        window: window.clone(),
        time_covered: time.end().saturating_sub(first_covered).max(0),
        has_activity: observed.has_activity,
        bill_usd: prices::round(observed.bill_usd),
        unpriced_models: observed.unpriced_models,
        proposals,
        dismissals,
        applied: checks,
        waiting: tools.waiting,
    })
}

/// A check for each edit of `tune` that is still in its file, the newest first.
fn edits_in_effect(index: &UsageIndex<'_>) -> Result<Vec<EditCheck>> {
    let places = index.env.places;
    let mut checks = Vec::new();
    for (later_changes, entry) in Journal::load(places)?.entries.into_iter().rev().enumerate() {
        for edit in entry.edited.into_iter().filter(|edit| edit.is_in_effect(places) == Some(true)) {
            checks.push(EditCheck::new(edit, entry.at, later_changes, index));
        }
    }
    Ok(checks)
}

fn add_family(family: &SessionFamily, observed: &mut Observed<'_, '_>, checks: &mut [EditCheck]) {
    let began: HashMap<&str, Millis> =
        family.sessions.iter().map(|session| (&*session.id, session.began)).collect();
    for (run, requests) in family.runs.iter().zip(family.requests_by_run()) {
        let source = observed.adviser.source_of(run);
        let session_began = began.get(&*run.session_id).copied().unwrap_or(run.ts);
        for check in checks.iter_mut().filter(|check| check.is_about(run, source)) {
            check.add_run(run, session_began, &requests, &observed.adviser.families);
        }
        observed.add_run(run, source, &requests);
    }
    for check in checks.iter_mut().filter(|check| check.is_of_sessions()) {
        check.add_sessions(family);
    }
    for conversation in &family.conversations {
        observed.add_conversation(conversation, family);
    }
}

/// The newest version of Claude Code that ran during `time`, or else the newest in all of history. Where no
/// session gives its version, it is taken to be a current one.
fn client(store: &Store, time: &RangeInclusive<Millis>) -> Result<Client> {
    let mut versions = store.client_versions(time.clone())?;
    if versions.is_empty() {
        versions = store.client_versions(Millis::MIN..=Millis::MAX)?;
    }
    Ok(Client::newest_among(versions))
}

/// A file that cannot be edited safely gets the advice and no edit.
fn check_that_it_can_be_made(proposal: &mut Proposal, env: Env<'_>) {
    if proposal.by_hand.is_some() {
        return;
    }
    let dry_run = Change::new(env.places, "tune", env.now, true);
    if let Err(error) = dry_run.make(|draft| draft.set_keys(std::slice::from_ref(&proposal.edit))) {
        // The sentence names the file already.
        let path = env.places.expand(&proposal.edit.file);
        let cause = error
            .to_string()
            .replace(&*path.to_string_lossy(), "the file")
            .replace(&proposal.edit.file, "the file");
        proposal.by_hand = Some(format!("Set {} by hand, since {cause}.", proposal.assignment()));
    }
}
