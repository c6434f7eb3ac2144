//! What whole sessions cost. `sessions`, `report`, the dashboard and OTLP take their figures from here, so that they
//! agree with `cost`.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;

use super::billing::{self, ChargedSession};
use super::cache;
use super::spend::Spend;
use super::totals::Totals;
use crate::config::Env;
use crate::history::store::Store;
use crate::history::store::spend::BilledSession;
use crate::sys::clock::Millis;

#[derive(Clone, Default)]
pub struct SessionBill {
    pub totals: Totals,
    /// What each of its runs cost, by the id of its call.
    pub runs: HashMap<String, Option<f64>>,
    /// The key of the last response that it took over from the session that it is a copy of.
    pub last_inherited: Option<u64>,
    /// It is a teammate's pane, so its requests are those of a run in the session that started it.
    pub is_paid_by_its_lead: bool,
    /// Its transcript expired under the first release, which stored no request of a main conversation.
    pub lacks_requests: bool,
}

/// The bills of these sessions and their relatives, by id.
pub fn bills(
    store: &Store,
    env: Env<'_>,
    sessions: Vec<BilledSession>,
) -> Result<HashMap<String, SessionBill>> {
    let mut spend = Spend::new(env.prices);
    let mut bills: HashMap<String, SessionBill> = HashMap::default();
    let found = store.in_snapshot(|| {
        let found = cache::find(store, env, sessions, &[])?;
        let run_charges = found.run_charges();
        for family in &found.charges {
            let ids: BTreeSet<&str> = family.sessions.iter().map(|charges| charges.id.as_str()).collect();
            for charges in &family.sessions {
                let session =
                    ChargedSession { stored: &found.sessions[&charges.id], charges, family, project: None };
                billing::add_session(&mut spend, &session, &(Millis::MIN..=Millis::MAX), env.now);
                let bill = bills.entry(charges.id.clone()).or_default();
                bill.last_inherited = charges.last_inherited;
                bill.lacks_requests = session.stored.lacks_requests && !charges.has_main_requests;
                bill.is_paid_by_its_lead = charges.is_paid_by_its_lead;

                let held = store.runs_held_by(&charges.id)?.into_iter().map(|row| row.invocation);
                for run in held.chain(store.ledger_only_runs(&charges.id)?) {
                    if ids.contains(run.session_id.as_str()) {
                        billing::add_run(&mut spend, &run, None, run_charges.get(&run.key()).copied());
                        bills.entry(run.session_id).or_default().runs.insert(run.tool_use_id, run.cost_usd);
                    }
                }
            }
        }
        Ok(found)
    })?;
    found.save(store, env);
    for (id, totals) in spend.into_sessions() {
        bills.entry(id).or_default().totals = totals;
    }
    Ok(bills)
}
