//! What `status` says of work that was cut off.

use super::CutOff;
use crate::config::places::Places;
use crate::model::next_step::{Concern, NextStep};
use crate::output::units;
use crate::sys::text::counted;

pub fn rescue_step(runs: &[CutOff], places: &Places) -> Option<NextStep> {
    if runs.is_empty() {
        return None;
    }
    let mut message = format!("You can continue {}", counted(runs.len(), "cut-off run"));
    if let Some(usd) = runs.iter().filter_map(|run| run.cost_usd).reduce(|sum, usd| sum + usd) {
        message += &format!(", with {} of work done", units::money(Some(usd)));
    }
    let step = NextStep::new(Concern::CutOffWork, message + ".", places.command("rescue"));
    Some(step.about(runs.iter().map(|run| format!("{} {}", run.agent_id, run.ts))))
}
