//! Why the bill is not what it was in the period before, in a sentence or two.

use std::collections::BTreeMap;

use super::spend::Spend;
use super::totals::{MAIN, UNKNOWN, Unit};
use crate::output::units;
use crate::sys::text::{capitalised, counted, last_part};

/// Two figures that differ by a smaller factor are about the same.
const NOTABLE_FACTOR: f64 = 1.15;
/// A model is worth naming when its share of the bill has grown by this much.
const NOTABLE_SHIFT: f64 = 0.2;

/// `None` where the two periods cannot be compared.
pub fn sentences(now: &Spend<'_>, before: &Spend<'_>) -> Option<String> {
    let unit = now.totals.unit();
    if before.session_count() == 0 {
        return (now.session_count() > 0).then(|| "No session ran in the period before.".into());
    }
    let (sum, sum_before) = (unit.size(now.totals.amount()), unit.size(before.totals.amount()));
    let is_priced_before = unit == Unit::Tokens || before.totals.unit() == Unit::Dollars;
    if sum_before <= 0.0 || !is_priced_before {
        return None;
    }
    let mut sentences = vec![format!(
        "In the period before, sessions {} {}.",
        unit.verb(),
        unit.words(before.totals.amount())
    )];
    if now.session_count() > 0 && !is_about_one(sum / sum_before) {
        sentences.push(sessions(now.session_count(), before.session_count(), sum / sum_before, unit));
        sentences.extend(shift_of_model(now, before, unit));
        sentences.extend(agent_behind(now, before, sum - sum_before).filter(|_| unit == Unit::Dollars));
    }
    Some(sentences.join(" "))
}

fn is_about_one(factor: f64) -> bool {
    (1.0 / NOTABLE_FACTOR..=NOTABLE_FACTOR).contains(&factor)
}

/// A bill is the number of sessions times what each costs, so this names the one that moved, or both.
fn sessions(count: usize, count_before: usize, bill_factor: f64, unit: Unit) -> String {
    let counts = match count.cmp(&count_before) {
        std::cmp::Ordering::Greater => format!("{}, up from {count_before}", counted(count, "session")),
        std::cmp::Ordering::Less => format!("{}, down from {count_before}", counted(count, "session")),
        std::cmp::Ordering::Equal => format!("{}, as before", counted(count, "session")),
    };
    let factor = bill_factor * count_before as f64 / count as f64;
    let each = if is_about_one(factor) {
        "about the same".into()
    } else if factor >= 1.95 {
        let rounded = if factor < 5.0 { (factor * 10.0).round() / 10.0 } else { factor.round() };
        format!("{rounded} times as much")
    } else {
        format!("{} {}", units::share((factor - 1.0).abs(), 1.0), if factor > 1.0 { "more" } else { "less" })
    };
    format!("You ran {counts}, and on average each {} {each}.", unit.verb())
}

/// The model whose share grew most, where that is enough to matter.
fn shift_of_model(now: &Spend<'_>, before: &Spend<'_>, unit: Unit) -> Option<String> {
    let earlier = shares_by_model(before, unit);
    let earlier_share = |model: &String| earlier.get(model).copied().unwrap_or(0.0);
    let growth = |(model, share): &(String, f64)| share - earlier_share(model);
    let largest = shares_by_model(now, unit).into_iter().max_by(|a, b| growth(a).total_cmp(&growth(b)));
    let (model, share) = largest.filter(|model| growth(model) >= NOTABLE_SHIFT)?;
    Some(format!(
        "{} was {model}, up from {}.",
        units::share(share, 1.0),
        units::share(earlier_share(&model), 1.0)
    ))
}

/// Claude's models go by their family, since a new version of one is no change of the user's.
fn shares_by_model(spend: &Spend<'_>, unit: Unit) -> BTreeMap<String, f64> {
    let whole = unit.size(spend.totals.amount());
    let mut shares = BTreeMap::new();
    for (model, totals) in spend.models().into_iter().filter(|(model, _)| *model != UNKNOWN) {
        let family = spend.families.family_of(model);
        let name = family.map_or_else(|| last_part(model).into(), |family| capitalised(&family.name));
        *shares.entry(name).or_default() += unit.size(totals.amount()) / whole;
    }
    shares
}

/// The agent that accounts for at least half of the change, if one does.
fn agent_behind(now: &Spend<'_>, before: &Spend<'_>, change: f64) -> Option<String> {
    let (name, usd) = now.changes_since(before).into_iter().find(|(_, usd)| usd / change >= 0.5)?;
    let direction = if usd > 0.0 { "more" } else { "less" };
    (name != MAIN).then(|| format!("{name} cost {} {direction}.", units::money(Some(usd.abs()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sentence_tells_more_sessions_from_more_expensive_ones() {
        let said = |count, before, factor| sessions(count, before, factor, Unit::Dollars);
        assert_eq!(
            said(29, 12, 18.47),
            "You ran 29 sessions, up from 12, and on average each cost 8 times as much."
        );
        assert_eq!(
            said(20, 10, 2.0),
            "You ran 20 sessions, up from 10, and on average each cost about the same."
        );
        assert_eq!(said(4, 4, 0.6), "You ran 4 sessions, as before, and on average each cost 40% less.");
        assert_eq!(said(1, 2, 0.75), "You ran 1 session, down from 2, and on average each cost 50% more.");
    }
}
