//! What a session's cost came from, for the top of its report: a large context, cache rebuilds or a usage limit.

use std::collections::BTreeMap;

use super::Report;
use crate::cost::limits;
use crate::history::parts::RebuildCause;
use crate::model::Actor;
use crate::model::limit::LimitRefusal;
use crate::output::parts::{about_rebuild, advice_for_rebuild};
use crate::output::units;
use crate::report::bill::{self, ContextStep};
use crate::sys::clock::Millis;

/// A smaller context is ordinary.
const LARGE_CONTEXT: u64 = 150_000;
/// Rebuilds are part of the story from this share of the session's cost, and from this sum.
const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_USD: f64 = 0.25;

/// `None` where none of it stands out.
pub fn story(report: &Report<'_>, show_time: impl Fn(Millis) -> String) -> Option<String> {
    let steps = bill::context_steps(report.trace);
    let sentences = [
        growth(&steps, bill::compaction_times(report.trace).len()),
        rebuilds(&steps, report.summary.parts.total()),
        limit(report, show_time),
    ];
    let story = sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
    (!story.is_empty()).then_some(story)
}

fn growth(steps: &[ContextStep], compactions: usize) -> Option<String> {
    let peak = steps.iter().map(|step| step.tokens).max().filter(|peak| *peak >= LARGE_CONTEXT)?;
    let mean = steps.iter().map(|step| step.tokens).fold(0, u64::saturating_add) / steps.len() as u64;
    let compactions = match compactions {
        0 => "was never compacted".into(),
        count => format!("was compacted {}", units::times(count)),
    };
    Some(format!(
        "The context grew to {} tokens and {compactions}. Each step read it again, {} on average.",
        units::count(Some(peak)),
        units::count(Some(mean))
    ))
}

fn rebuilds(steps: &[ContextStep], whole_usd: f64) -> Option<String> {
    let mut by_cause: BTreeMap<RebuildCause, f64> = BTreeMap::new();
    let mut count = 0;
    for (cause, usd) in steps.iter().filter_map(|step| step.rebuild) {
        *by_cause.entry(cause).or_default() += usd;
        count += 1;
    }
    let usd: f64 = by_cause.values().sum();
    let (cause, usd_of_cause) = by_cause.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    if usd < NOTABLE_USD.max(NOTABLE_SHARE * whole_usd) {
        return None;
    }
    let is_most = *usd_of_cause > usd / 2.0;
    let when = match by_cause.len() {
        1 => format!(", {},", about_rebuild(*cause)),
        _ if is_most => format!(", mostly {},", about_rebuild(*cause)),
        _ => String::new(),
    };
    let (sum, share) = (units::money(Some(usd)), units::share(usd, whole_usd));
    let advice =
        advice_for_rebuild(*cause).filter(|_| is_most).map_or(String::new(), |advice| format!(" {advice}"));
    Some(format!("The cache had to be rebuilt {}{when} for {sum} ({share}).{advice}", units::times(count)))
}

fn limit(report: &Report<'_>, show_time: impl Fn(Millis) -> String) -> Option<String> {
    let mut refusals = Vec::new();
    for entry in &report.trace.timeline {
        refusals.extend(entry.event.limit.map(|limit| LimitRefusal {
            ts: entry.event.ts,
            actor: Actor::Main,
            limit,
        }));
    }
    // Of several stops, the last is the one that the heading names.
    let limit = limits::group(refusals).pop()?;
    let until = limit.resets_at.map_or(String::new(), |reset| format!(", until {}", show_time(reset)));
    Some(format!("The {} stopped it at {}{until}.", limit.kind.noun(), show_time(limit.at)))
}
