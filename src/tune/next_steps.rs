//! What `status` says of earlier changes and of the best proposals.

use super::{Findings, text};
use crate::config::places::Places;
use crate::model::next_step::{Concern, NextStep};
use crate::output::units;

const MOST_PROPOSALS: usize = 2;
/// A smaller share of the bill is not worth a line.
const NOTABLE_SHARE: f64 = 0.01;

pub fn of(findings: &Findings, places: &Places) -> Vec<NextStep> {
    let mut steps = Vec::new();
    if let Some(check) = findings.applied.iter().find(|check| check.has_done_harm()) {
        let message = format!("\"{}\" made things worse.", text::title(&check.edit));
        steps.push(NextStep::new(Concern::HarmfulChange, message, places.command("tune")));
    }
    let mut kinds = Vec::new();
    for proposal in &findings.proposals {
        // The step's command shows the others of its kind.
        let is_notable = proposal.saving_usd > NOTABLE_SHARE * findings.bill_usd;
        if !is_notable || kinds.contains(&proposal.edit.kind) || kinds.len() == MOST_PROPOSALS {
            continue;
        }
        kinds.push(proposal.edit.kind);
        let message = format!(
            "{} to save about {} a month ({}).",
            text::title(&proposal.edit),
            units::money(Some(proposal.saving_usd)),
            units::share(proposal.saving_usd, findings.bill_usd)
        );
        let command = places.command(&format!("tune --only {}", proposal.edit.kind.into_str()));
        steps.push(NextStep::new(Concern::Money, message, command).saving(proposal.saving_usd));
    }
    steps
}
