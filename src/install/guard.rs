//! The budget guard's limits in words, for `install` and `doctor`.

use super::Target;
use crate::config::budget::Budget;
use crate::sys::text;

/// The limits in words, or `None` if there are none.
pub fn describe(budget: &Budget) -> Option<String> {
    let mut limits = Vec::new();
    limits.extend(budget.run_usd.map(|limit| format!("${:.2} a run", limit.0)));
    limits.extend(budget.session_usd.map(|limit| format!("${:.2} a session", limit.0)));
    limits.extend(budget.agents.iter().map(|(name, limit)| format!("${:.2} a run of {name}", limit.0)));
    budget.is_set().then(|| text::some_of(limits, 5))
}

pub fn how_to_set(target: &Target<'_>) -> String {
    format!("set run_usd or session_usd under [budget] in {}", target.places.shorten(target.places.config()))
}
