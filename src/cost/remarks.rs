//! What every view of a bill says around its figures: the subagents' share, and what is left out.

use super::totals::{Amount, Totals, Unit};
use crate::output::html::stat;
use crate::output::units;
use crate::sys::text::{counted, some_of};

/// The dashboard's figures.
pub fn stats(totals: &Totals) -> maud::Markup {
    let unit = totals.unit();
    let remark = match share(totals) {
        Some(share) => format!("{share} of that"),
        None if totals.subagents.calls == 0 => "no subagent ran".into(),
        None => "not known".into(),
    };
    maud::html! {
        (stat(&format!("Sessions' {}", unit.title()), &unit.cell(totals.amount()), "see agentctl cost"))
        (stat(&format!("Subagents' {}", unit.title()), &unit.cell((&totals.subagents).into()), &remark))
    }
}

/// The subagents' share of the total, where most of their runs have a known cost.
fn share(totals: &Totals) -> Option<String> {
    let (unit, subagents) = (totals.unit(), Amount::from(&totals.subagents));
    let is_known =
        unit.size(totals.amount()) > 0.0 && !subagents.is_nothing() && !totals.are_most_runs_unknown(unit);
    is_known.then(|| unit.share(subagents, totals.amount()))
}

pub fn subagents_part(totals: &Totals) -> String {
    let runs = counted(totals.subagents.calls, "run");
    match share(totals) {
        _ if totals.subagents.calls == 0 => "No subagent ran.".into(),
        Some(share) => {
            format!(
                "Subagents: {} of that ({share}), in {runs}.",
                totals.unit().cell((&totals.subagents).into())
            )
        }
        None if totals.subagents.cost_usd().is_some() => {
            format!("Subagents: {runs}, most with no known cost.")
        }
        None => format!("Subagents: {runs}, with no known cost."),
    }
}

/// The line under a table that shows only its first `top` rows.
pub fn more(count: usize, top: usize) -> String {
    if count > top {
        format!("  and {} more; --top {count} shows them\n", count - top)
    } else {
        String::new()
    }
}

/// What a total leaves out. `label` says how a model's id is shown.
pub fn gaps(totals: &Totals, label: impl Fn(&str) -> String) -> Option<String> {
    let (gaps, runs) = (&totals.gaps, &totals.subagents);
    let models = some_of(gaps.unpriced_models.union(&runs.unpriced_models).map(|model| label(model)), 3);
    if totals.unit() == Unit::Tokens {
        return Some(format!(
            "These are tokens, since there is no price for {models}. `prices` in config.toml can give one."
        ));
    }
    let mut reasons = Vec::new();
    if gaps.partly_counted_requests + runs.lower_bounds + gaps.undercounted_sessions > 0 {
        reasons.push("Claude Code did not record every request in full".into());
    } else if gaps.unpaid_compactions > 0 {
        reasons.push(format!(
            "Claude Code did not record the cost of {}",
            counted(gaps.unpaid_compactions, "compaction")
        ));
    }
    if gaps.unrecorded_sessions > 0 {
        reasons.push(format!(
            "for {} only the subagents' cost is known",
            counted(gaps.unrecorded_sessions, "session")
        ));
    }
    reasons.extend(units::runs_without_transcript(runs));
    if !models.is_empty() {
        reasons.push(units::no_price_for(&models));
    }
    units::what_is_left_out(totals.total_usd(), &reasons)
}
