//! What `status` says of a week whose bill stands out.

use super::gather::Account;
use crate::config::places::Places;
use crate::model::next_step::{Concern, NextStep};
use crate::output::units;
use crate::sys::clock::Window;
use crate::sys::text::short_id;

/// A smaller sum needs no explaining.
const NOTABLE_USD: f64 = 5.0;
/// A rise, or one session, stands out from this share of the bill.
const NOTABLE_SHARE: f64 = 0.25;
/// Among fewer sessions, one is bound to have a large share.
const FEWEST_SESSIONS: usize = 8;

pub fn of(account: &Account<'_>, window: &Window, places: &Places) -> Option<NextStep> {
    let total = account.spend.totals.total_usd()?;
    let stands_out = |usd: f64| usd >= NOTABLE_USD.max(NOTABLE_SHARE * total);
    let sessions = account.spend.sessions();
    let (id, _, largest) = sessions.first()?;
    let before = account.previous.as_ref().and_then(|previous| previous.totals.total_usd());
    let rise = before.filter(|usd| *usd > 0.0).map(|usd| total - usd);
    let message = if sessions.len() >= FEWEST_SESSIONS && stands_out(largest.parts.total()) {
        format!(
            "One session, {}, was {} of the bill. See why.",
            short_id(id),
            units::share(largest.parts.total(), total)
        )
    } else {
        format!("The bill rose by {}. See why.", units::money(Some(rise.filter(|usd| stands_out(*usd))?)))
    };
    Some(NextStep::new(Concern::Money, message, places.command(&format!("cost {}", window.label))))
}
