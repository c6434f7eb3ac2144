//! What `status` says of the context: hooks that fail, and what is sent for nothing.

use std::collections::BTreeMap;

use super::rows::ContextCosts;
use crate::config::places::Places;
use crate::model::next_step::{Concern, NextStep};
use crate::model::startup::HookTotals;
use crate::output::units;
use crate::sys::text::counted;

/// Less than this is not worth a line.
const NOTABLE_TOKENS: u64 = 100;
/// A hook counts as failing if one of this many recorded runs failed.
const RUNS_PER_FAILURE: u64 = 10;

/// `hooks` has an entry for each hook in each session.
pub fn failing_hooks(hooks: &[(String, HookTotals)], places: &Places) -> Option<NextStep> {
    let mut counts: BTreeMap<(&str, &str), (u64, u64)> = BTreeMap::new();
    for (_, hook) in hooks {
        let (failures, runs) = counts.entry((&hook.event, &hook.command)).or_default();
        *failures += hook.failures + hook.timeouts;
        *runs += hook.runs;
    }
    counts.retain(|_, (failures, runs)| *failures > 0 && *failures * RUNS_PER_FAILURE >= *runs);
    let ((event, _), (failures, _)) = counts.iter().max_by_key(|(_, (failures, _))| *failures)?;
    let message = format!("One of your {event} hooks failed {} in 7 days.", counted(*failures, "time"));
    Some(NextStep::new(Concern::FailingHookOrServer, message, places.command("context")))
}

/// For while the review has nothing to take.
pub fn idle_context(costs: &ContextCosts<'_>, places: &Places) -> Option<NextStep> {
    let load = costs.load(None);
    let (what, tokens) = if costs.sessions > 0 {
        (format!("What your last {} did not use", counted(costs.sessions, "session")), load.idle_tokens)
    } else {
        ("What you have installed".into(), load.tokens)
    };
    let message = format!("{what} takes about {} tokens a session.", units::count(Some(tokens)));
    (tokens >= NOTABLE_TOKENS).then(|| NextStep::new(Concern::Money, message, places.command("context")))
}
