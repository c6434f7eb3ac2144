//! Keeps each family's [`Charges`] in history, so that a later bill reads only the requests of what has changed.

use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::charges::{self, Charges, RunCharges};
use crate::config::Env;
use crate::history::store::spend::BilledSession;
use crate::history::store::{Store, repair};
use crate::history::{requests, sync};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

pub struct FoundCharges {
    pub sessions: HashMap<String, BilledSession>,
    /// Of every family that may have spent anything during the times asked for.
    pub charges: Vec<Charges>,
    /// The indices of those that history lacked.
    unsaved: Vec<usize>,
}

fn made_with(env: Env<'_>) -> i64 {
    stable_hash(format!("{} {}", charges::VERSION, sync::fingerprint(env))) as i64
}

/// The charges of these sessions and their relatives. Each subtotal lies wholly inside or wholly outside each of the
/// `times`, so that a period's bill is a plain sum of some of them.
pub fn find(
    store: &Store,
    env: Env<'_>,
    wanted: Vec<BilledSession>,
    times: &[RangeInclusive<Millis>],
) -> Result<FoundCharges> {
    // For one session it is quicker to read its requests than to decode the sums of all that came after it.
    let stored: Vec<Charges> = match wanted.iter().map(|session| session.newest).min() {
        Some(start) if wanted.len() > 1 => store.charges(made_with(env), start)?,
        _ => Vec::new(),
    };
    let mut missing: HashSet<String> = wanted.iter().map(|session| session.id.clone()).collect();
    let sessions = wanted.into_iter().map(|session| (session.id.clone(), session)).collect();
    let mut found = FoundCharges { sessions, charges: Vec::new(), unsaved: Vec::new() };
    let mut only_for_these_times: HashSet<String> = HashSet::default();
    for family in stored {
        if !family.sessions.iter().any(|session| missing.contains(&session.id))
            || !found.is_fresh(&family, store)?
        {
            continue;
        }
        if family.fits_periods(times) {
            for session in &family.sessions {
                missing.remove(&session.id);
            }
            found.charges.push(family);
        } else {
            // A period begins or ends within one of its subtotals, so they are worked out again. The new ones are not
            // saved, since the periods move with the clock.
            only_for_these_times.extend(family.sessions.into_iter().map(|session| session.id));
        }
    }
    if missing.is_empty() {
        return Ok(found);
    }

    let families = requests::families(store, missing.iter().map(|id| found.sessions[id].clone()).collect())?;
    // A stored family may have gained a member.
    let read_again: HashSet<&String> = families.iter().flatten().map(|session| &session.id).collect();
    found.charges.retain(|family| !family.sessions.iter().any(|session| read_again.contains(&session.id)));
    requests::each_of(store, env.prices, families, |family| {
        if !family.sessions.iter().all(|session| only_for_these_times.contains(&session.id)) {
            found.unsaved.push(found.charges.len());
        }
        found.sessions.extend(family.sessions.iter().map(|session| (session.id.clone(), session.clone())));
        found.charges.push(Charges::new(family, times, env.prices));
    })?;
    Ok(found)
}

impl FoundCharges {
    /// Whether none of the family's sessions has changed since its sums were stored.
    fn is_fresh(&mut self, family: &Charges, store: &Store) -> Result<bool> {
        for then in &family.sessions {
            if !self.sessions.contains_key(&then.id) {
                self.sessions
                    .extend(store.billed_session(&then.id)?.map(|session| (then.id.clone(), session)));
            }
            if self.sessions.get(&then.id).is_none_or(|now| now.revision != then.revision) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// By the key of each run.
    pub fn run_charges(&self) -> HashMap<(&str, &str), &RunCharges> {
        let runs = self.charges.iter().flat_map(|family| &family.runs);
        runs.map(|run| ((&*run.tool_use_id, &*run.session_id), run)).collect()
    }

    /// A failure loses only time, and so is not reported.
    pub fn save(&self, store: &Store, env: Env<'_>) {
        // Sums that lack a damaged row must not hide it from the next bill.
        if self.unsaved.is_empty() || !repair::tables_with_bad_rows().is_empty() {
            return;
        }
        let made_with = made_with(env);
        drop(store.write_if_free(env.places, || {
            for charges in self.unsaved.iter().map(|at| &self.charges[*at]) {
                let family: Vec<_> =
                    charges.sessions.iter().map(|session| &self.sessions[&session.id]).collect();
                store.save_charges(&family, made_with, charges)?;
            }
            Ok(())
        }));
    }
}
