//! What `status` says of the context: hooks that fail, and what is sent for nothing.

use super::hooks::TimedHook;
use super::rows::ContextCosts;
use super::text::{PARTS, plural};
use crate::config::places::Places;
use crate::model::next_step::{Concern, NOTABLE_SHARE, NextStep};
use crate::output::units;
use crate::sys::clock::Window;
use crate::sys::text::listed_with_and;

/// Less than this is not worth a line.
const NOTABLE_TOKENS: u64 = 100;
/// A hook counts as failing if one of this many recorded runs failed.
const RUNS_PER_FAILURE: u64 = 10;

/// `hooks` are those of the `window`, the ones that failed most first.
pub fn failing_hook(hooks: &[TimedHook], window: &Window, places: &Places) -> Option<NextStep> {
    let is_failing = |hook: &&TimedHook| {
        let failures = hook.totals.failures + hook.totals.timeouts;
        failures > 0 && failures * RUNS_PER_FAILURE >= hook.totals.runs
    };
    let hook = hooks.iter().find(is_failing)?;
    let totals = &hook.totals;
    let what = match totals.exit_code {
        _ if totals.timeouts > totals.failures => {
            format!("timed out {}", units::times(totals.timeouts as usize))
        }
        Some(code) => format!("failed {}, with exit code {code}", units::times(totals.failures as usize)),
        None => format!("failed {}", units::times(totals.failures as usize)),
    };
    let message = format!("The {} hook {} {what}.", totals.event, hook.name());
    let command = places.command(&format!("context {}", window.label));
    Some(NextStep::new(Concern::FailingHookOrServer, message, command).about([&totals.command]))
}

/// For while the review has nothing to take. `bill_usd` is over the same window as `costs`.
pub fn idle_context(costs: &ContextCosts<'_>, bill_usd: f64, places: &Places) -> Option<NextStep> {
    let load = costs.load(None);
    let is_use_known = costs.sessions > 0;
    let tokens_of = |kind| if is_use_known { costs.load(kind).idle_tokens } else { costs.load(kind).tokens };
    let is_too_cheap =
        load.idle_usd > 0.0 && !costs.is_lower_bound && load.idle_usd < NOTABLE_SHARE * bill_usd;
    if tokens_of(None) < NOTABLE_TOKENS || is_too_cheap {
        return None;
    }
    let kinds: Vec<String> =
        PARTS.into_iter().filter(|kind| tokens_of(Some(*kind)) > 0).map(plural).collect();
    let message = format!(
        "{} {} add about {} tokens to every session.",
        if is_use_known { "Unused" } else { "Your" },
        listed_with_and(&kinds),
        units::count(Some(tokens_of(None)))
    );
    Some(NextStep::new(Concern::Money, message, places.command("context")))
}
