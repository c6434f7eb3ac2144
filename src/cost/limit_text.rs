//! Usage limits in words: how often one stopped the user, and what had used it up.

use std::collections::BTreeMap;

use super::limits::{LimitHit, LimitUse};
use super::remarks::more;
use super::spend::Spend;
use super::totals::Amount;
use crate::output::{BOLD, View, units};
use crate::sys::text::{counted, last_part, short_id};

const SPENDERS_SHOWN: usize = 3;

/// Such as "The five-hour limit stopped you twice", with no full stop. `None` where no limit was hit.
pub fn how_often(hits: &[LimitHit]) -> Option<String> {
    let mut by_kind = BTreeMap::new();
    for hit in hits {
        *by_kind.entry(hit.kind).or_insert(0) += 1;
    }
    let limit = match by_kind.len() {
        0 => return None,
        1 => format!("The {}", hits[0].kind.noun()),
        _ => "A usage limit".into(),
    };
    Some(format!("{limit} stopped you {}", units::times(hits.len())))
}

/// An entry for each of the newest hits. `count` is how many there are in all.
pub fn list(uses: &[LimitUse<'_>], count: usize, spend: &Spend<'_>, view: View<'_>) -> String {
    if count == 0 {
        return "\nNo usage limit was hit.\n".into();
    }
    let mut out = String::new();
    for usage in uses.iter().rev() {
        out += &format!("\n{}", entry(usage, spend, view));
    }
    let caution = "Use on other machines and on claude.ai counts towards a limit too, and is not seen here.";
    format!("{out}{}\n{}", more(count, uses.len()), view.paragraph(0, caution))
}

fn entry(usage: &LimitUse<'_>, spend: &Spend<'_>, view: View<'_>) -> String {
    let (hit, unit) = (usage.hit, usage.unit());
    let mut title = format!("{}: hit the {}", units::moment(hit.at, view.now), hit.kind.noun());
    if let Some(reset) = hit.resets_at {
        let wait = units::hours_and_minutes(reset - hit.at);
        title += &format!(", {wait} before its reset at {}", units::moment(reset, view.now));
    }
    let mut out = view.paint(BOLD, view.paragraph(0, &title).trim_end()) + "\n";
    let since = units::moment(*hit.window().start(), view.now);
    if usage.total.is_nothing() {
        return out + &view.paragraph(2, &format!("No session here had spent anything since {since}."));
    }

    let mut spent = format!("{} since {since}", unit.words(usage.total));
    if usage.runs_cut_off > 0 {
        spent += &format!("; {} cut off", counted(usage.runs_cut_off, "run"));
    }
    let share = |amount: Amount| unit.share(amount, usage.total);
    let mut spenders = Vec::new();
    for (name, amount) in usage.spenders().into_iter().take(SPENDERS_SHOWN) {
        spenders.push(format!("{} {}", name.trim_matches(['(', ')']), share(amount)));
    }
    let mut sessions = Vec::new();
    for (id, amount) in usage.sessions().into_iter().take(SPENDERS_SHOWN) {
        let project =
            spend.project_of(id).map_or(String::new(), |project| format!(" in {}", last_part(project)));
        sessions.push(format!("{}{project} {}", short_id(id), share(amount)));
    }
    for (label, words) in [("spent", spent), ("by", spenders.join(", ")), ("sessions", sessions.join(", "))] {
        out += &view.field(&format!("  {label}"), 12, &words);
    }
    out
}
