//! What `status` says of earlier changes and of the best proposals.

use super::findings::Findings;
use super::text;
use crate::config::places::Places;
use crate::model::next_step::{Concern, NOTABLE_SHARE, NextStep};
use crate::output::units;
use crate::sys::clock::{DAY, Millis};
use crate::sys::text::counted;

const MOST_PROPOSALS: usize = 2;

pub fn tuning_steps(findings: &Findings, places: &Places) -> Vec<NextStep> {
    let mut steps = Vec::new();
    if let Some(check) = findings.applied.iter().find(|check| check.has_done_harm()) {
        let message = format!("\"{}\" made things worse.", text::title(&check.edit));
        steps.push(NextStep::new(Concern::HarmfulChange, &message, places.command("tune")).about([message]));
    }
    let mut kinds = Vec::new();
    for proposal in &findings.proposals {
        let is_notable =
            proposal.saving_usd > 0.0 && proposal.saving_usd >= NOTABLE_SHARE * findings.bill_usd;
        // One step for each kind is enough, since its command shows the others of that kind.
        if !is_notable || kinds.contains(&proposal.edit.kind) || kinds.len() == MOST_PROPOSALS {
            continue;
        }
        kinds.push(proposal.edit.kind);
        let message = format!(
            "{} to save {}{} {} ({}).",
            text::title(&proposal.edit),
            if proposal.is_lower_bound { "" } else { "about " },
            units::cost(proposal.saving_usd, proposal.is_lower_bound),
            period(findings.time_covered),
            units::share(proposal.saving_usd, findings.bill_usd)
        );
        let command = places.command(&format!("tune --only {}", proposal.edit.kind.into_str()));
        let step = NextStep::new(Concern::Money, message, command).saving(proposal.saving_usd);
        steps.push(step.about([text::title(&proposal.edit)]));
    }
    steps
}

/// The time in which the saving came about. A few days of history are not scaled up to a month.
fn period(covered: Millis) -> String {
    match (covered + DAY - 1) / DAY {
        30 => "a month".into(),
        days => format!("in {}", counted(days.max(1), "day")),
    }
}
