//! What `status` says of a usage limit, and of a week whose bill stands out.

use super::gather::Account;
use super::limit_text;
use super::totals::Unit;
use crate::config::places::Places;
use crate::model::next_step::{Concern, NextStep};
use crate::output::units;
use crate::sys::clock::{self, Window};

/// A smaller sum needs no explaining.
const NOTABLE_USD: f64 = 5.0;
/// A rise, or one session, stands out from this share of the bill.
const NOTABLE_SHARE: f64 = 0.25;
/// Among fewer sessions, one is bound to have a large share.
const FEWEST_SESSIONS: usize = 8;

pub fn limits_hit(account: &Account<'_>, window: &Window, places: &Places) -> Option<NextStep> {
    let hits = &account.spend.limits_hit;
    let message = format!("{}. See what used it up.", limit_text::how_often(hits)?);
    let command = places.command(&format!("cost {} --by limit", window.label));
    Some(NextStep::new(Concern::UsageLimit, message, command).about(hits.iter().map(|hit| hit.at)))
}

pub fn unusual_bill(account: &Account<'_>, window: &Window, places: &Places) -> Option<NextStep> {
    let totals = &account.spend.totals;
    let total = totals.total_usd().filter(|_| totals.unit() == Unit::Dollars)?;
    let stands_out = |usd: f64| usd >= NOTABLE_USD.max(NOTABLE_SHARE * total);
    let sessions = account.spend.sessions();
    let (_, largest) = sessions.first()?;
    let before = account
        .previous
        .as_ref()
        .map(|previous| &previous.totals)
        .filter(|totals| totals.unit() == Unit::Dollars);
    let rise = before.and_then(|totals| totals.total_usd()).filter(|usd| *usd > 0.0).map(|usd| total - usd);
    let message = if sessions.len() >= FEWEST_SESSIONS && stands_out(largest.totals.parts.total()) {
        let share = units::share(largest.totals.parts.total(), total);
        format!("One session, on {}, was {share} of the bill. See why.", clock::local_date(largest.last))
    } else {
        format!("The bill rose by {}. See why.", units::money(Some(rise.filter(|usd| stands_out(*usd))?)))
    };
    Some(NextStep::new(Concern::Money, message, places.command(&format!("cost {}", window.label))))
}
