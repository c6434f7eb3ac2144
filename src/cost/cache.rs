//! Keeps each family's [`Charges`] in history, so that a later bill reads only the requests of what has changed.

use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::charges::{self, Charges};
use crate::config::Env;
use crate::history::store::spend::BilledSession;
use crate::history::store::{Store, repair};
use crate::history::{requests, sync};
use crate::sys::clock::Millis;
use crate::sys::stable_hash;

pub struct Found {
    pub sessions: HashMap<String, BilledSession>,
    /// Of every family that may have spent anything during the times asked for.
    pub charges: Vec<Charges>,
    /// The indices of those that history lacked.
    unsaved: Vec<usize>,
}

fn made_with(env: Env<'_>) -> i64 {
    stable_hash(format!("{} {}", charges::VERSION, sync::fingerprint(env))) as i64
}

/// `start` is the earliest of the `times`.
pub fn find(store: &Store, env: Env<'_>, start: Millis, times: &[RangeInclusive<Millis>]) -> Result<Found> {
    let sessions = store.billed_sessions()?;
    let mut missing: HashMap<&str, &BilledSession> =
        sessions.iter().map(|session| (session.id.as_str(), session)).collect();
    let mut charges = Vec::new();
    let mut cut_anew: HashSet<String> = HashSet::default();
    for stored in store.charges::<Charges>(made_with(env), start)? {
        let is_fresh = (stored.sessions.iter())
            .all(|then| missing.get(then.id.as_str()).is_some_and(|now| now.revision == then.revision));
        if is_fresh && stored.suit(times) {
            for session in &stored.sessions {
                missing.remove(session.id.as_str());
            }
            charges.push(stored);
        } else if is_fresh {
            // Windows move with the clock, so this cut is not worth keeping.
            cut_anew.extend(stored.sessions.into_iter().map(|session| session.id));
        }
    }
    missing.retain(|_, session| session.newest >= start);
    let mut unsaved = Vec::new();
    if !missing.is_empty() {
        let families =
            requests::families(store, &sessions, |session| missing.contains_key(session.id.as_str()))?;
        // A stored family may have gained a member.
        let read_again: HashSet<&String> = families.iter().flatten().map(|session| &session.id).collect();
        charges.retain(|stored| !stored.sessions.iter().any(|session| read_again.contains(&session.id)));
        requests::each_of(store, env.prices, families, &HashSet::default(), |family| {
            if !family.sessions.iter().all(|session| cut_anew.contains(&session.id)) {
                unsaved.push(charges.len());
            }
            charges.push(Charges::of(family, times, env.prices));
        })?;
    }
    let sessions = sessions.into_iter().map(|session| (session.id.clone(), session)).collect();
    Ok(Found { sessions, charges, unsaved })
}

impl Found {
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
