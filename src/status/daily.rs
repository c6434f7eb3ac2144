//! The opening of the daily summary: what is new since yesterday.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Standing;
use crate::cost::spend::Spend;
use crate::cost::{self, limit_text};
use crate::sys::clock::{DAY, HOUR, Millis, Window};
use crate::sys::stable_hash;
use crate::sys::text::{counted, listed_with_and};
use crate::usage::UsageIndex;

/// For each subject of the summary's steps, when a summary first had it.
const STEPS_SEEN: &str = "daily_steps";
/// A step stays new when the job runs again on the same day, but not for the next morning's run, which may be early.
const NEW_FOR: Millis = DAY - 4 * HOUR;

pub fn since_yesterday(status: &Standing<'_>, index: &UsageIndex<'_>) -> Result<String> {
    let spend = cost::gather::spends_in(index, &[Window::days(1)], |_| {})?.remove(0);
    let mut sentences = vec![work(&spend)];
    sentences.extend(limit_text::how_often(&spend.limits_hit).map(|words| words + "."));
    let numbers = new_steps(status, index)?;
    sentences.extend(match &numbers[..] {
        [] if status.next_steps().is_empty() => None,
        [] => Some("No step below is new.".into()),
        [only] => Some(format!("Step {only} below is new.")),
        several => Some(format!("Steps {} below are new.", listed_with_and(several))),
    });
    Ok(sentences.join(" "))
}

fn work(spend: &Spend<'_>) -> String {
    if spend.session_count() == 0 {
        return "Since yesterday, no session ran.".into();
    }
    let (unit, runs) = (spend.totals.unit(), &spend.totals.subagents);
    let mut words = format!("Since yesterday, {}", counted(spend.session_count(), "session"));
    if spend.totals.amount().is_nothing() {
        words += " ran";
    } else {
        words += &format!(" {} {}", unit.verb(), unit.words(spend.totals.amount()));
    }
    if runs.calls > 0 {
        words += &format!(", with {}", counted(runs.calls, "subagent run"));
    }
    let outcomes = [(runs.own_failures(), "failed"), (runs.cut_off, "cut off")];
    let outcomes: Vec<String> = outcomes
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    if !outcomes.is_empty() {
        words += &format!(" ({})", outcomes.join(", "));
    }
    words + "."
}

/// The numbers of the steps that yesterday's summary did not have.
fn new_steps(status: &Standing<'_>, index: &UsageIndex<'_>) -> Result<Vec<String>> {
    let (store, now) = (index.store, index.env.now);
    let before: BTreeMap<u64, Millis> =
        serde_json::from_str(&store.remembered::<String>(STEPS_SEEN)?.unwrap_or_default())
            .unwrap_or_default();
    let mut seen = BTreeMap::new();
    let mut numbers = Vec::new();
    for (at, step) in status.next_steps().iter().enumerate() {
        let mut is_new = false;
        for subject in &step.subjects {
            // A subject may hold a name that the user's patterns mask, so only its hash is stored.
            let key = stable_hash(format!("{:?} {subject}", step.concern));
            let first_seen = before.get(&key).copied().unwrap_or(now).min(now);
            seen.insert(key, first_seen);
            is_new |= now - first_seen < NEW_FOR;
        }
        if is_new {
            numbers.push((at + 1).to_string());
        }
    }
    // If history is busy, the only loss is that a step is called new twice.
    drop(store.write_if_free(index.env.places, || store.remember(STEPS_SEEN, serde_json::to_string(&seen)?)));
    Ok(numbers)
}
