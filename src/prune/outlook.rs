//! When an item would get the verdict `remove` if it stays unused.

use super::Item;
use super::evidence::Availability;
use super::reason::Reason;
use crate::config::PruneLimits;
use crate::sys::clock::{DAY, Millis};

/// At the pace of its sessions so far, or one a day. `None` where waiting changes nothing.
pub fn ready_at(item: &Item<'_>, limits: PruneLimits, now: Millis) -> Option<Millis> {
    let evidence = &item.evidence;
    if !item.definition.unseen_parts().is_empty() {
        return None;
    }
    match item.reason {
        Reason::Idle => return Some(now),
        Reason::TooFewSessions { .. } if !evidence.is_failing => {}
        Reason::InUse | Reason::UsedLately | Reason::Traced(..) | Reason::MostCalled(_)
            if evidence.kept.is_none() && evidence.mentions.is_empty() && evidence.links.is_empty() => {}
        _ => return None,
    }
    let Availability { days, sessions } = evidence.missing_availability(limits);
    let days_for_sessions = match (evidence.available.days, evidence.available.sessions) {
        (0, _) | (_, 0) => sessions,
        (days, so_far) => sessions.saturating_mul(days).div_ceil(so_far),
    };
    let listed_long_enough = now + i64::from(days.max(days_for_sessions)) * DAY;
    let past_hold = evidence.last_seen().map_or(now, |last| last + (i64::from(limits.hold_days) + 1) * DAY);
    Some(listed_long_enough.max(past_hold))
}
